// Completion queues.
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "sw/verbs/objects.h"

static const enum ibv_wc_status statuses[HCA_CQE_STATUS_COUNT] = {
    [HCA_CQE_STATUS_OK] = IBV_WC_SUCCESS,
    [HCA_CQE_STATUS_LOCAL_LENGTH] = IBV_WC_LOC_LEN_ERR,
    [HCA_CQE_STATUS_LOCAL_QP_OPERATION] = IBV_WC_LOC_QP_OP_ERR,
    [HCA_CQE_STATUS_LOCAL_PROTECTION] = IBV_WC_LOC_PROT_ERR,
    [HCA_CQE_STATUS_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
    [HCA_CQE_STATUS_BAD_RESPONSE] = IBV_WC_BAD_RESP_ERR,
    [HCA_CQE_STATUS_LOCAL_ACCESS] = IBV_WC_LOC_ACCESS_ERR,
    [HCA_CQE_STATUS_REMOTE_INVALID_REQUEST] = IBV_WC_REM_INV_REQ_ERR,
    [HCA_CQE_STATUS_REMOTE_ACCESS] = IBV_WC_REM_ACCESS_ERR,
    [HCA_CQE_STATUS_REMOTE_OPERATION] = IBV_WC_REM_OP_ERR,
    [HCA_CQE_STATUS_RETRY_EXCEEDED] = IBV_WC_RETRY_EXC_ERR,
    [HCA_CQE_STATUS_RNR_RETRY_EXCEEDED] = IBV_WC_RNR_RETRY_EXC_ERR,
    [HCA_CQE_STATUS_KEY_OPERATION] = IBV_WC_MW_BIND_ERR,
};

struct ibv_cq *ibv_create_cq(struct ibv_context *verbs, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    static const char action[] = "create a CQ";

    if (comp_vector != 0 || (channel && channel->context != verbs)) {
        refuse(verbs, action, "the vector is not 0, or the channel is another context's", EINVAL);
        return NULL;
    }
    if (cqe < 0 || (uint32_t)cqe > hca_max_cq_entries(context_of(verbs)->driver))
        return check_created(verbs, action, HCA_STATUS_BAD_SIZE, NULL);

    size_t held = channel ? (size_t)cqe : 0;
    struct cq *cq = object_allocate(verbs, sizeof(*cq) + held * sizeof(*cq->held));
    if (!cq)
        return NULL;
    cq->verbs = (struct ibv_cq){.context = verbs,
                                .channel = channel,
                                .cq_context = cq_context,
                                .cqe = cqe,
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .cond = PTHREAD_COND_INITIALIZER};

    struct context *context = lock_context(verbs);
    enum hca_status status = events_start(context);
    if (status == HCA_STATUS_OK && channel)
        status = channel_add_cq(context, channel);
    if (status == HCA_STATUS_OK) {
        struct hca_eq *eq = channel ? context->events.queue : NULL;

        status = hca_create_cq(context->driver, (uint32_t)cqe, eq, cq, &cq->driver);
        if (status != HCA_STATUS_OK && channel)
            channel_remove_cq(context, cq);
    }
    unlock_context(context);
    return check_created(verbs, action, status, cq);
}

int ibv_destroy_cq(struct ibv_cq *verbs)
{
    struct cq *cq = (struct cq *)verbs;
    struct context *context = lock_context(verbs->context);
    int error = check(verbs->context, "destroy a CQ", hca_destroy_cq(cq->driver));

    if (!error && verbs->channel)
        channel_remove_cq(context, cq);
    if (!error)
        async_retire(context, &cq->events);
    unlock_context(context);
    if (error)
        return error;

    pthread_mutex_lock(&verbs->mutex);
    while (verbs->comp_events_completed != cq->delivered)
        pthread_cond_wait(&verbs->cond, &verbs->mutex);
    pthread_mutex_unlock(&verbs->mutex);
    object_free(cq);
    return 0;
}

// Verbs has no flag for the adaptive mode, so the environment chooses it.
int modify_cq(struct ibv_cq *verbs, struct ibv_modify_cq_attr *attributes)
{
    static const char action[] = "modify a CQ";
    const char *mode = getenv("HCA_MODERATION");
    const struct hca_cq_moderation moderation = {.count = attributes->moderate.cq_count,
                                                 .microseconds = attributes->moderate.cq_period,
                                                 .adaptive = mode && !strcasecmp(mode, "adaptive")};

    if (attributes->attr_mask != IBV_CQ_ATTR_MODERATE)
        return refuse(verbs->context, action, "the mask is not IBV_CQ_ATTR_MODERATE", EINVAL);
    if (mode && *mode && !moderation.adaptive && strcasecmp(mode, "fixed") != 0)
        return refuse(verbs->context, action, "HCA_MODERATION is not fixed or adaptive", EINVAL);

    struct context *context = lock_context(verbs->context);
    enum hca_status status = hca_moderate_cq(((struct cq *)verbs)->driver, &moderation);
    unlock_context(context);
    return check(verbs->context, action, status);
}

static enum ibv_wc_opcode opcode_of(const struct hca_completion *completion)
{
    if (completion->kind == HCA_CQE_KIND_RECV)
        return IBV_WC_RECV;
    if (completion->kind == HCA_CQE_KIND_RECV_WRITE)
        return IBV_WC_RECV_RDMA_WITH_IMM;
    switch (completion->op) {
    case HCA_WQE_OP_WRITE:
    case HCA_WQE_OP_WRITE_IMM:
        return IBV_WC_RDMA_WRITE;
    case HCA_WQE_OP_READ:
        return IBV_WC_RDMA_READ;
    case HCA_WQE_OP_COMPARE_SWAP:
        return IBV_WC_COMP_SWAP;
    case HCA_WQE_OP_FETCH_ADD:
        return IBV_WC_FETCH_ADD;
    case HCA_WQE_OP_INVALIDATE:
        return IBV_WC_LOCAL_INV;
    default:
        return IBV_WC_SEND;
    }
}

static struct ibv_wc translate(const struct hca_completion *completion)
{
    bool known = completion->status < HCA_CQE_STATUS_COUNT;

    return (struct ibv_wc){
        .wr_id = completion->id,
        .status = known ? statuses[completion->status] : IBV_WC_GENERAL_ERR,
        .opcode = opcode_of(completion),
        .byte_len = completion->length,
        // This shares its place with `invalidated_rkey`, which is a number.
        .imm_data =
            completion->invalidated ? completion->immediate : htobe32(completion->immediate),
        .qp_num = hca_qp_number(completion->qp),
        .src_qp = completion->source_qpn,
        .wc_flags = (completion->has_immediate ? IBV_WC_WITH_IMM : 0) |
                    (completion->invalidated ? IBV_WC_WITH_INV : 0) |
                    (completion->has_route && !completion->source.lacks_grh ? IBV_WC_GRH : 0),
        .slid = completion->source.slid,
        .sl = completion->source.sl,
        .dlid_path_bits = completion->source.path_bits,
    };
}

static bool poll_ring(struct cq *cq, struct ibv_wc *result)
{
    struct hca_completion completion;

    if (!hca_poll_cq(cq->driver, &completion, 1))
        return false;
    *result = translate(&completion);
    return true;
}

static struct ibv_wc *held_at(struct cq *cq, unsigned position)
{
    return &cq->held[(cq->first_held + position) % (unsigned)cq->verbs.cqe];
}

static bool poll_held(struct cq *cq, struct ibv_wc *result)
{
    if (cq->held_count == 0)
        return false;
    *result = *held_at(cq, 0);
    cq->first_held = (unsigned)(held_at(cq, 1) - cq->held);
    cq->held_count--;
    return true;
}

static void forget_held(struct cq *cq, uint32_t qp_num)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < cq->held_count; i++) {
        if (held_at(cq, i)->qp_num != qp_num)
            *held_at(cq, kept++) = *held_at(cq, i);
    }
    cq->held_count = kept;
}

void forget_completions(const struct ibv_qp *qp)
{
    forget_held((struct cq *)qp->send_cq, qp->qp_num);
    forget_held((struct cq *)qp->recv_cq, qp->qp_num);
}

int poll_cq(struct ibv_cq *verbs, int max, struct ibv_wc *completions)
{
    struct cq *cq = (struct cq *)verbs;
    struct context *context = lock_context(verbs->context);
    int count = 0;

    while (count < max &&
           (poll_held(cq, &completions[count]) || poll_ring(cq, &completions[count])))
        count++;
    unlock_context(context);
    if (count > 0)
        return count;

    link_yield(context->link);
    return link_broken(context->link) ? -check(verbs->context, "poll", HCA_STATUS_NO_DEVICE) : 0;
}

// The adapter gives notice of any unread completion, but verbs promise it only of a later one, and
// perftest takes an event for proof that there is one. So those already here are read first.
int request_notice(struct ibv_cq *verbs, int solicited_only)
{
    struct cq *cq = (struct cq *)verbs;

    if (!verbs->channel)
        return 0;
    struct context *context = lock_context(verbs->context);
    while (cq->held_count < (unsigned)verbs->cqe && poll_ring(cq, held_at(cq, cq->held_count)))
        cq->held_count++;
    hca_arm_cq(cq->driver, solicited_only);
    unlock_context(context);
    return 0;
}
