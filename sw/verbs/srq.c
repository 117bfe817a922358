// Shared receive queues.
#include <errno.h>

#include "sw/verbs/objects.h"

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    struct ibv_srq_attr *attr = &srq_init_attr->attr;
    const struct hca_srq_caps caps = {attr->max_wr, attr->max_sge};
    struct srq *srq = object_allocate(pd->context, sizeof(*srq));

    if (!srq)
        return NULL;
    srq->verbs = (struct ibv_srq){.context = pd->context,
                                  .srq_context = srq_init_attr->srq_context,
                                  .pd = pd,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .cond = PTHREAD_COND_INITIALIZER};
    struct context *context = lock_context(pd->context);
    enum hca_status status = hca_create_srq(((struct pd *)pd)->driver, &caps, srq, &srq->driver);
    unlock_context(context);
    if (status == HCA_STATUS_OK) {
        attr->max_wr = hca_srq_capacity(srq->driver)->depth;
        attr->max_sge = hca_srq_capacity(srq->driver)->sges;
    }
    return check_created(pd->context, "create a shared receive queue", status, srq);
}

int ibv_destroy_srq(struct ibv_srq *verbs)
{
    struct srq *srq = (struct srq *)verbs;
    struct context *context = lock_context(verbs->context);
    int error =
        check(verbs->context, "destroy a shared receive queue", hca_destroy_srq(srq->driver));

    if (!error)
        async_retire(context, &srq->events);
    unlock_context(context);
    if (!error)
        object_free(srq);
    return error;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    static const char action[] = "modify a shared receive queue";

    if (srq_attr_mask & ~IBV_SRQ_LIMIT)
        return refuse(srq->context, action, "only its limit can change", EOPNOTSUPP);
    if (!srq_attr_mask)
        return 0;
    struct context *context = lock_context(srq->context);
    events_collect(context); // The last limit's event must not clear this one.
    enum hca_status status = hca_arm_srq(((struct srq *)srq)->driver, srq_attr->srq_limit);
    unlock_context(context);
    return check(srq->context, action, status);
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    const struct hca_srq *driver = ((struct srq *)srq)->driver;
    const struct hca_srq_caps *caps = hca_srq_capacity(driver);
    struct context *context = lock_context(srq->context);

    events_collect(context);
    *srq_attr = (struct ibv_srq_attr){caps->depth, caps->sges, hca_srq_limit(driver)};
    unlock_context(context);
    return 0;
}
