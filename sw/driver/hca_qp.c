// Making, changing and destroying QPs.
#include "hca_internal.h"

enum { PAGE_BLOCKS = HCA_PAGE_BYTES / HCA_WQE_BLOCK_BYTES };

uint32_t hca_max_queue_depth(const struct hca_device *device)
{
    uint32_t log_fits = hca_log2_up((uint64_t)device->info.queue_pages / 2 * PAGE_BLOCKS + 1) - 1;
    return 1U << HCA_MIN(log_fits, HCA_MAX_LOG_QUEUE_ENTRIES);
}

static uint32_t blocks_for(uint32_t bytes)
{
    return (bytes + HCA_WQE_BLOCK_BYTES - 1) / HCA_WQE_BLOCK_BYTES;
}

enum hca_status hca_size_receives(struct hca_srq_caps *caps, uint32_t *log_size,
                                  uint32_t *log_blocks)
{
    if (caps->sges > HCA_MAX_SGES || caps->depth > 1U << HCA_MAX_LOG_QUEUE_ENTRIES)
        return HCA_STATUS_BAD_SIZE;
    *log_size = hca_log2_up(caps->depth);
    *log_blocks = hca_log2_up(blocks_for(caps->sges * sizeof(struct hca_sge)));
    caps->depth = 1U << *log_size;
    caps->sges =
        HCA_MIN((HCA_WQE_BLOCK_BYTES << *log_blocks) / sizeof(struct hca_sge), HCA_MAX_SGES);
    return HCA_STATUS_OK;
}

// Chooses the rings, and gives all that they hold.
static enum hca_status size_rings(const struct hca_qp_config *config, struct hca_qp_args *args,
                                  struct hca_qp_caps *caps)
{
    const struct hca_qp_caps *asked = &config->caps;
    const uint32_t sge_bytes = sizeof(struct hca_sge);
    const uint32_t header_bytes = sizeof(struct hca_send_wqe);
    if (asked->send_sges > HCA_MAX_SGES || asked->inline_bytes > HCA_MAX_INLINE_BYTES)
        return HCA_STATUS_BAD_SIZE;

    uint32_t send_blocks =
        blocks_for(header_bytes + HCA_MAX(asked->send_sges * sge_bytes, asked->inline_bytes));
    args->sq_log_size =
        hca_log2_up(HCA_MAX((uint64_t)asked->send_depth * send_blocks, PAGE_BLOCKS));
    if (args->sq_log_size > HCA_MAX_LOG_QUEUE_ENTRIES)
        return HCA_STATUS_BAD_SIZE;
    caps->send_depth = (1U << args->sq_log_size) / send_blocks;
    caps->inline_bytes = send_blocks * HCA_WQE_BLOCK_BYTES - header_bytes;
    caps->send_sges = caps->inline_bytes / sge_bytes;
    if (config->srq)
        return HCA_STATUS_OK;

    struct hca_srq_caps recv = {asked->recv_depth, asked->recv_sges};
    uint32_t log_size = 0;
    uint32_t log_blocks = 0;
    enum hca_status status = hca_size_receives(&recv, &log_size, &log_blocks);
    args->rq_log_size = log_size;
    args->rq_log_blocks = log_blocks;
    caps->recv_depth = recv.depth;
    caps->recv_sges = recv.sges;
    return status;
}

static void release(struct hca_object *object)
{
    struct hca_qp *qp = (struct hca_qp *)object;
    const struct hca_platform *platform = &object->device->platform;
    hca_buffer_free(platform, &qp->rings);
    hca_free(platform, qp->send.posted);
    hca_free(platform, qp->recv.posted);
    hca_free(platform, qp);
}

static enum hca_status alloc_rings(struct hca_qp *qp, const struct hca_qp_args *args)
{
    const struct hca_platform *platform = &qp->object.device->platform;
    size_t send_slots = (size_t)1 << args->sq_log_size;
    size_t recv_slots = (size_t)1 << args->rq_log_size;
    size_t send_bytes = send_slots * HCA_WQE_BLOCK_BYTES;
    qp->recv_wqe_bytes = qp->srq ? 0 : HCA_WQE_BLOCK_BYTES << args->rq_log_blocks;
    qp->send.slot_mask = send_slots - 1;
    qp->recv.slot_mask = recv_slots - 1;
    qp->send.posted = hca_alloc(platform, send_slots * sizeof(struct hca_posted));
    qp->recv.posted = hca_alloc(platform, recv_slots * sizeof(struct hca_posted));
    if (!qp->send.posted || !qp->recv.posted ||
        hca_buffer_alloc(platform, send_bytes + recv_slots * qp->recv_wqe_bytes, &qp->rings))
        return HCA_STATUS_NO_MEMORY;
    qp->send.ring = qp->rings.memory;
    qp->recv.ring = qp->send.ring + send_bytes;
    return HCA_STATUS_OK;
}

enum hca_status hca_create_qp(struct hca_pd *pd, const struct hca_qp_config *config,
                              struct hca_qp **result)
{
    struct hca_device *device = pd->object.device;
    if (!config->send_cq || config->send_cq->object.device != device || !config->recv_cq ||
        config->recv_cq->object.device != device ||
        (config->srq && config->srq->object.device != device))
        return HCA_STATUS_BAD_HANDLE;
    if ((uint32_t)config->service >= HCA_SERVICE_COUNT)
        return HCA_STATUS_BAD_ATTRIBUTE;
    struct hca_qp *qp = hca_alloc(&device->platform, sizeof *qp);
    if (!qp)
        return HCA_STATUS_NO_MEMORY;
    qp->object = (struct hca_object){device, .kind = HCA_OBJECT_QP, .release = release};
    qp->send.cq = config->send_cq;
    qp->recv.cq = config->recv_cq;
    qp->srq = config->srq;
    qp->service = config->service;
    qp->signal_all = config->signal_all;
    qp->user = config->user;

    struct hca_qp_args args = {.send_cq = config->send_cq->object.handle,
                               .recv_cq = config->recv_cq->object.handle,
                               .service = config->service,
                               .srq = config->srq ? config->srq->object.handle : 0,
                               .events = hca_event_queue_handle(device),
                               .general_services = config->general_services,
                               .subnet_management = config->subnet_management};
    const struct hca_call call = {HCA_COMMAND_OP_CREATE_QP, pd->object.handle, .args = &args,
                                  .args_bytes = sizeof args};
    enum hca_status status = size_rings(config, &args, &qp->caps);
    if (status == HCA_STATUS_OK)
        status = alloc_rings(qp, &args);
    if (status == HCA_STATUS_OK)
        status = hca_object_create_with_rings(&qp->object, call, &qp->rings, &args.root);
    if (status) {
        release(&qp->object);
        return status;
    }
    qp->number = config->general_services ? HCA_GENERAL_SERVICES_QPN : qp->object.handle;
    if (config->subnet_management)
        qp->number = 0;
    *result = qp;
    return HCA_STATUS_OK;
}

static void empty(struct hca_qp *qp, struct hca_work_queue *queue)
{
    hca_cq_purge(queue->cq, &qp->object);
    queue->head = queue->tail = queue->head_sequence = queue->tail_sequence = 0;
    queue->failed = false;
}

enum hca_status hca_destroy_qp(struct hca_qp *qp)
{
    enum hca_status status = hca_object_stop(&qp->object, HCA_COMMAND_OP_DESTROY_QP);
    if (status)
        return status;
    empty(qp, &qp->send);
    empty(qp, &qp->recv);
    hca_drop_events(&qp->object);
    hca_object_free(&qp->object);
    return HCA_STATUS_OK;
}

uint32_t hca_qp_number(const struct hca_qp *qp)
{
    return qp->number;
}

void *hca_qp_user(const struct hca_qp *qp)
{
    return qp->user;
}

const struct hca_qp_caps *hca_qp_capacity(const struct hca_qp *qp)
{
    return &qp->caps;
}

enum hca_status hca_modify_qp(struct hca_qp *qp, const struct hca_qp_attributes *attributes)
{
    return hca_modify_qp_via(qp, attributes, 0);
}

enum hca_status hca_modify_qp_via(struct hca_qp *qp, const struct hca_qp_attributes *attributes,
                                  uint64_t next_hop)
{
    const struct hca_call call = {HCA_COMMAND_OP_MODIFY_QP, qp->object.handle, .args = attributes,
                                  .args_bytes = sizeof *attributes, .next_hop = next_hop};
    enum hca_status status = hca_call(qp->object.device, &call);
    if (status || !(attributes->change & HCA_QP_CHANGE_STATE_MASK))
        return status;
    qp->state = attributes->state;
    if (attributes->change & HCA_QP_CHANGE_PATH_MASK) {
        qp->route = attributes->route;
        qp->dlid = attributes->dlid;
    }
    if (qp->state == HCA_QP_STATE_RESET) {
        qp->route = (struct hca_route){0};
        qp->dlid = 0;
        empty(qp, &qp->send);
        empty(qp, &qp->recv);
    }
    return HCA_STATUS_OK;
}

enum hca_status hca_query_qp(struct hca_qp *qp, struct hca_qp_attributes *attributes)
{
    const struct hca_call call = {HCA_COMMAND_OP_QUERY_QP, qp->object.handle, .reply = attributes,
                                  .reply_bytes = sizeof *attributes};
    enum hca_status status = hca_call(qp->object.device, &call);
    if (status)
        return status;
    qp->state = attributes->state;
    attributes->route = qp->route;
    attributes->dlid = qp->dlid;
    return HCA_STATUS_OK;
}
