// Makes, changes and destroys queue pairs.
#include <errno.h>

#include "sw/verbs/objects.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const enum ibv_qp_state states[HCA_QP_STATE_COUNT] = {
    [HCA_QP_STATE_RESET] = IBV_QPS_RESET, [HCA_QP_STATE_INIT] = IBV_QPS_INIT,
    [HCA_QP_STATE_RTR] = IBV_QPS_RTR,     [HCA_QP_STATE_RTS] = IBV_QPS_RTS,
    [HCA_QP_STATE_ERROR] = IBV_QPS_ERR,
};

static const enum ibv_qp_type types[HCA_SERVICE_COUNT] = {[HCA_SERVICE_RC] = IBV_QPT_RC,
                                                          [HCA_SERVICE_UC] = IBV_QPT_UC,
                                                          [HCA_SERVICE_UD] = IBV_QPT_UD,
                                                          [HCA_SERVICE_RAW] = IBV_QPT_RAW_PACKET};

// Attributes that the driver lacks, as each has one legal value, or does not insist on.
enum { FIXED_ATTRIBUTES = IBV_QP_CUR_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT };

// All that the driver has.
static const struct {
    int verbs;
    uint32_t driver;
} changes[] = {
    {IBV_QP_STATE, HCA_QP_CHANGE_STATE_MASK},
    {IBV_QP_ACCESS_FLAGS, HCA_QP_CHANGE_ACCESS_MASK},
    {IBV_QP_QKEY, HCA_QP_CHANGE_QKEY_MASK},
    {IBV_QP_PKEY_INDEX, HCA_QP_CHANGE_PKEY_INDEX_MASK},
    {IBV_QP_AV, HCA_QP_CHANGE_PATH_MASK},
    {IBV_QP_PATH_MTU, HCA_QP_CHANGE_MTU_MASK},
    {IBV_QP_DEST_QPN, HCA_QP_CHANGE_REMOTE_QPN_MASK},
    {IBV_QP_RQ_PSN, HCA_QP_CHANGE_RECV_PSN_MASK},
    {IBV_QP_MAX_DEST_RD_ATOMIC, HCA_QP_CHANGE_RESPONDER_DEPTH_MASK},
    {IBV_QP_MIN_RNR_TIMER, HCA_QP_CHANGE_RNR_TIMER_MASK},
    {IBV_QP_SQ_PSN, HCA_QP_CHANGE_SEND_PSN_MASK},
    {IBV_QP_MAX_QP_RD_ATOMIC, HCA_QP_CHANGE_READ_DEPTH_MASK},
    {IBV_QP_TIMEOUT, HCA_QP_CHANGE_ACK_TIMEOUT_MASK},
    {IBV_QP_RETRY_CNT, HCA_QP_CHANGE_RETRY_COUNT_MASK},
    {IBV_QP_RNR_RETRY, HCA_QP_CHANGE_RNR_RETRY_MASK},
};

static struct ibv_qp_cap capacity(const struct qp *qp)
{
    const struct hca_qp_caps *caps = hca_qp_capacity(qp->driver);

    return (struct ibv_qp_cap){caps->send_depth, caps->recv_depth, caps->send_sges, caps->recv_sges,
                               caps->inline_bytes};
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    static const char action[] = "create a QP";
    struct ibv_cq *send_cq = qp_init_attr->send_cq, *recv_cq = qp_init_attr->recv_cq;
    struct ibv_srq *srq = qp_init_attr->srq;
    const struct ibv_qp_cap *cap = &qp_init_attr->cap;
    unsigned service = 0;

    while (service < COUNT(types) && types[service] != qp_init_attr->qp_type)
        service++;
    if (service == COUNT(types)) {
        refuse(pd->context, action, "only RC, UC, UD and raw packets are offered", EOPNOTSUPP);
        return NULL;
    }
    if (!send_cq || !recv_cq || send_cq->context != pd->context ||
        recv_cq->context != pd->context) {
        refuse(pd->context, action, "a CQ is missing, or is another context's", EINVAL);
        return NULL;
    }
    struct qp *qp = object_allocate(pd->context, sizeof(*qp));
    if (!qp)
        return NULL;
    qp->signal_all = qp_init_attr->sq_sig_all;
    qp->verbs = (struct ibv_qp){.context = pd->context,
                                .qp_context = qp_init_attr->qp_context,
                                .pd = pd,
                                .send_cq = send_cq,
                                .recv_cq = recv_cq,
                                .srq = srq,
                                .state = IBV_QPS_RESET,
                                .qp_type = qp_init_attr->qp_type,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .cond = PTHREAD_COND_INITIALIZER};
    const struct hca_qp_config config = {
        .send_cq = ((struct cq *)send_cq)->driver,
        .recv_cq = ((struct cq *)recv_cq)->driver,
        .caps = {cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge, cap->max_recv_sge,
                 cap->max_inline_data},
        .signal_all = qp->signal_all,
        .user = qp,
        .service = service,
        .srq = srq ? ((struct srq *)srq)->driver : NULL,
    };

    struct context *context = lock_context(pd->context);
    enum hca_status status = hca_create_qp(((struct pd *)pd)->driver, &config, &qp->driver);
    unlock_context(context);
    if (status == HCA_STATUS_OK) {
        qp->verbs.handle = qp->verbs.qp_num = hca_qp_number(qp->driver);
        qp_init_attr->cap = capacity(qp);
    }
    return check_created(pd->context, action, status, qp);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    struct context *context = lock_context(qp->context);
    const struct qp *own = (struct qp *)qp;
    int error = check(qp->context, "destroy a QP",
                      LIST_EMPTY(&own->flows) ? hca_destroy_qp(own->driver) : HCA_STATUS_IN_USE);

    if (!error) {
        forget_completions(qp);
        async_retire(context, &((struct qp *)qp)->events);
    }
    unlock_context(context);
    if (!error)
        object_free(qp);
    return error;
}

static uint32_t driver_state(enum ibv_qp_state state)
{
    uint32_t found = 0;

    while (found < COUNT(states) && states[found] != state)
        found++;
    return found;
}

// Of the attributes that the driver lacks, those that a move to `state` takes.
static int fixed_attributes(enum ibv_qp_state state)
{
    switch (state) {
    case IBV_QPS_INIT:
        return IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    case IBV_QPS_RTR:
        return IBV_QP_PKEY_INDEX;
    case IBV_QPS_RTS:
        return IBV_QP_CUR_STATE;
    default:
        return 0;
    }
}

// The checks that are not the firmware's: of what the driver's attributes cannot express.
static int check_change(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    static const char action[] = "modify a QP";
    const enum ibv_qp_state state = mask & IBV_QP_STATE ? attr->qp_state : qp->state;
    const int fixed = mask & FIXED_ATTRIBUTES;
    const int optional = qp->qp_type == IBV_QPT_RAW_PACKET ? IBV_QP_PKEY_INDEX : 0;
    int unknown = mask & ~fixed;

    for (size_t i = 0; i < COUNT(changes); i++)
        unknown &= ~changes[i].verbs;
    if (unknown || driver_state(state) == COUNT(states))
        return refuse(qp->context, action, "a state or an attribute is not offered", EOPNOTSUPP);
    if (fixed & ~fixed_attributes(state) || (qp->state == IBV_QPS_RESET && state == IBV_QPS_INIT &&
                                             (fixed | optional) != fixed_attributes(state)))
        return check(qp->context, action, HCA_STATUS_BAD_MASK);
    if (mask & IBV_QP_PORT && attr->port_num != ONLY_PORT)
        return refuse(qp->context, action, "there is only port 1", EINVAL);
    if (mask & IBV_QP_PKEY_INDEX && attr->pkey_index >= HCA_PORT_PKEYS)
        return check(qp->context, action, HCA_STATUS_BAD_PKEY);
    if (mask & IBV_QP_PATH_MTU && (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096))
        return check(qp->context, action, HCA_STATUS_BAD_ATTRIBUTE);
    return 0;
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int attr_mask)
{
    struct qp *qp = (struct qp *)verbs;
    struct hca_address_args address = {0};
    int error = check_change(verbs, attr, attr_mask);

    if (!error && attr_mask & IBV_QP_AV)
        error = driver_route(verbs->context, "modify a QP", &attr->ah_attr, &address);
    if (error)
        return error;
    struct hca_qp_attributes attributes = {
        .state = driver_state(attr->qp_state),
        .access = driver_access(attr->qp_access_flags),
        .qkey = attr->qkey,
        .route = address.route,
        .dlid = address.dlid,
        .pkey_index = attr->pkey_index,
        .remote_qpn = attr->dest_qp_num,
        .recv_psn = attr->rq_psn,
        .send_psn = attr->sq_psn,
        .mtu = attr->path_mtu - IBV_MTU_256,
        .responder_depth = attr->max_dest_rd_atomic,
        .read_depth = attr->max_rd_atomic,
        .rnr_timer = attr->min_rnr_timer,
        .ack_timeout = attr->timeout,
        .retry_count = attr->retry_cnt,
        .rnr_retry = attr->rnr_retry,
    };
    for (size_t i = 0; i < COUNT(changes); i++)
        attributes.change |= attr_mask & changes[i].verbs ? changes[i].driver : 0;

    struct context *context = lock_context(verbs->context);
    if (verbs->qp_type == IBV_QPT_RAW_PACKET && attr_mask & IBV_QP_STATE &&
        attr->qp_state == IBV_QPS_INIT) {
        attributes.change |= HCA_QP_CHANGE_FILTER_MASK;
        attributes.filter = raw_filter(qp);
    }
    error = check(verbs->context, "modify a QP", hca_modify_qp(qp->driver, &attributes));
    if (!error && attr_mask & IBV_QP_STATE)
        verbs->state = attr->qp_state;
    if (!error && verbs->state == IBV_QPS_RESET)
        forget_completions(verbs);
    if (!error && attr_mask & IBV_QP_AV)
        qp->path = attr->ah_attr;
    events_collect(context); // A loop that fails many QPs must not outrun the thread.
    unlock_context(context);
    return error;
}

int ibv_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    struct qp *qp = (struct qp *)verbs;
    struct hca_qp_attributes attributes;
    struct context *context = lock_context(verbs->context);
    int error = check(verbs->context, "query a QP", hca_query_qp(qp->driver, &attributes));

    (void)attr_mask;
    unlock_context(context);
    if (error)
        return error;
    verbs->state = attributes.state < COUNT(states) ? states[attributes.state] : IBV_QPS_UNKNOWN;
    *attr = (struct ibv_qp_attr){
        .qp_state = verbs->state,
        .cur_qp_state = verbs->state,
        .path_mtu = attributes.mtu + IBV_MTU_256,
        .qkey = attributes.qkey,
        .rq_psn = attributes.recv_psn,
        .sq_psn = attributes.send_psn,
        .dest_qp_num = attributes.remote_qpn,
        .qp_access_flags = verbs_access(attributes.access),
        .cap = capacity(qp),
        .ah_attr = qp->path,
        .pkey_index = attributes.pkey_index,
        .max_rd_atomic = attributes.read_depth,
        .max_dest_rd_atomic = attributes.responder_depth,
        .min_rnr_timer = attributes.rnr_timer,
        .port_num = ONLY_PORT,
        .timeout = attributes.ack_timeout,
        .retry_cnt = attributes.retry_count,
        .rnr_retry = attributes.rnr_retry,
    };
    *init_attr = (struct ibv_qp_init_attr){.qp_context = verbs->qp_context,
                                           .send_cq = verbs->send_cq,
                                           .recv_cq = verbs->recv_cq,
                                           .srq = verbs->srq,
                                           .cap = attr->cap,
                                           .qp_type = verbs->qp_type,
                                           .sq_sig_all = qp->signal_all};
    return 0;
}
