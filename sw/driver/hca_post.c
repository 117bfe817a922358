// Posting work requests.
#include "hca_internal.h"

#define OP(name) (1U << HCA_WQE_OP_##name)

enum {
    ALL_FLAGS = HCA_SEND_SIGNALLED | HCA_SEND_SOLICITED | HCA_SEND_FENCE | HCA_SEND_INLINE |
                HCA_SEND_CHECKSUM,
    ATOMIC_BYTES = 8,

    SENDS = OP(SEND) | OP(SEND_IMM),
    WRITES = OP(WRITE) | OP(WRITE_IMM),
    ATOMICS = OP(COMPARE_SWAP) | OP(FETCH_ADD),
    LOCAL_OPS = OP(INVALIDATE) | OP(REGISTER),
    KEY_OPS = LOCAL_OPS | OP(SEND_INVALIDATE),
};

static const uint16_t operations_of[HCA_SERVICE_COUNT] = {
    [HCA_SERVICE_RC] = SENDS | WRITES | OP(READ) | ATOMICS | KEY_OPS,
    [HCA_SERVICE_UC] = SENDS | WRITES | LOCAL_OPS,
    [HCA_SERVICE_UD] = SENDS,
    [HCA_SERVICE_RAW] = OP(SEND),
};

struct wqe {
    struct hca_send_wqe header;
    union {
        struct hca_sge sges[HCA_MAX_SGES];
        uint8_t data[HCA_MAX_INLINE_BYTES];
    };
};

static uint16_t outstanding(const struct hca_work_queue *queue)
{
    return queue->head_sequence - queue->tail_sequence;
}

// While a failed queue has requests, the CQE that flushes them is in its CQ or on the way.
// Further doorbells would only fill the CQ with more.
static bool flush_is_due(const struct hca_work_queue *queue)
{
    return queue->failed && outstanding(queue);
}

static void remember(struct hca_work_queue *queue, struct hca_posted request)
{
    request.sequence = queue->head_sequence++;
    queue->posted[queue->head & queue->slot_mask] = request;
    queue->head += request.slots;
}

static enum hca_status check_register(const struct hca_qp *qp,
                                      const struct hca_send_request *request)
{
    const uint32_t remote_change = HCA_ACCESS_REMOTE_WRITE_MASK | HCA_ACCESS_REMOTE_ATOMIC_MASK;
    const struct hca_mr *mr = request->mr;
    if (!mr || mr->object.device != qp->object.device || !mr->fast.length)
        return HCA_STATUS_BAD_HANDLE;
    uint32_t allowed = HCA_ACCESS_REMOTE_READ_MASK;
    if (mr->fast.writable && request->access & HCA_ACCESS_LOCAL_WRITE_MASK)
        allowed |= HCA_ACCESS_LOCAL_WRITE_MASK | remote_change;
    return request->access & ~allowed ? HCA_STATUS_BAD_ACCESS : HCA_STATUS_OK;
}

static enum hca_status check_operation(const struct hca_qp *qp,
                                       const struct hca_send_request *request)
{
    const struct hca_device *device = qp->object.device;
    if ((uint32_t)request->op >= HCA_WQE_OP_COUNT || request->flags & ~ALL_FLAGS)
        return HCA_STATUS_BAD_REQUEST;
    uint32_t op = 1U << request->op;
    if (!(op & operations_of[qp->service]))
        return HCA_STATUS_WRONG_SERVICE;
    if ((op & ATOMICS && !device->info.has_atomics) ||
        (op & KEY_OPS && !device->info.has_fast_keys) ||
        (request->flags & HCA_SEND_CHECKSUM && !device->info.has_checksums))
        return HCA_STATUS_NOT_OFFERED;
    if (request->flags & (HCA_SEND_INLINE | HCA_SEND_CHECKSUM) &&
        op & (OP(READ) | ATOMICS | LOCAL_OPS))
        return HCA_STATUS_BAD_REQUEST;
    if (op & ATOMICS && (request->num_sges != 1 || request->sges[0].length != ATOMIC_BYTES))
        return HCA_STATUS_BAD_REQUEST;
    if (op & LOCAL_OPS && request->num_sges)
        return HCA_STATUS_BAD_REQUEST;
    if (qp->service == HCA_SERVICE_UD) {
        if (!request->address || request->address->object.device != device)
            return HCA_STATUS_BAD_HANDLE;
        if (request->remote_qpn > HCA_MULTICAST_QPN)
            return HCA_STATUS_BAD_ATTRIBUTE;
    }
    return op & OP(REGISTER) ? check_register(qp, request) : HCA_STATUS_OK;
}

static enum hca_status check_send(const struct hca_qp *qp, const struct hca_send_request *request,
                                  uint32_t *length)
{
    bool is_inline = request->flags & HCA_SEND_INLINE;
    if (qp->state != HCA_QP_STATE_RTS && qp->state != HCA_QP_STATE_ERROR)
        return HCA_STATUS_WRONG_STATE;
    enum hca_status status = check_operation(qp, request);
    if (status)
        return status;
    if (request->num_sges > qp->caps.send_sges)
        return HCA_STATUS_TOO_LONG;

    uint64_t total = 0;
    for (uint32_t i = 0; i < request->num_sges; i++)
        total += request->sges[i].length;
    if (total > (is_inline ? qp->caps.inline_bytes : HCA_MAX_MESSAGE_BYTES))
        return HCA_STATUS_TOO_LONG;
    if (request->flags & HCA_SEND_CHECKSUM && total > HCA_MAX_CHECKSUM_BYTES)
        return HCA_STATUS_TOO_LONG;
    *length = total;
    return outstanding(&qp->send) < qp->caps.send_depth ? HCA_STATUS_OK : HCA_STATUS_QUEUE_FULL;
}

// Some requests give the header's fields other meanings.
static void adapt_header(const struct hca_qp *qp, const struct hca_send_request *request,
                         struct hca_send_wqe *header)
{
    if (qp->service == HCA_SERVICE_UD) {
        const struct hca_datagram_target target = {.address = request->address->object.index,
                                                   .sl = request->address->sl,
                                                   .qpn = request->remote_qpn};
        __builtin_memcpy(&header->remote_address, &target, sizeof target);
        header->remote_key = request->qkey;
    } else if (request->op == HCA_WQE_OP_SEND_INVALIDATE) {
        header->immediate = request->remote_key;
    } else if (request->op == HCA_WQE_OP_REGISTER) {
        header->remote_key = request->mr->key;
        header->remote_address = request->mr->fast.iova;
        header->length = request->mr->fast.length;
        header->immediate = request->access;
    }
}

static void build(const struct hca_qp *qp, const struct hca_send_request *request, uint32_t length,
                  struct wqe *wqe)
{
    wqe->header = (struct hca_send_wqe){
        .op = request->op,
        .signalled = qp->signal_all || request->flags & HCA_SEND_SIGNALLED,
        .solicited = !!(request->flags & HCA_SEND_SOLICITED),
        .fence = !!(request->flags & HCA_SEND_FENCE),
        .is_inline = length && request->flags & HCA_SEND_INLINE,
        .checksum = !!(request->flags & HCA_SEND_CHECKSUM),
        .checksum_start = request->checksum_start,
        .checksum_offset = request->checksum_offset,
        .length = length,
        .immediate = request->immediate,
        .remote_key = request->remote_key,
        .remote_address = request->remote_address,
    };
    adapt_header(qp, request, &wqe->header);

    size_t bytes = 0;
    for (uint32_t i = 0; i < request->num_sges; i++) {
        const struct hca_sge *sge = &request->sges[i];
        if (!sge->length)
            continue;
        if (wqe->header.is_inline) {
            __builtin_memcpy(wqe->data + bytes, (void *)(uintptr_t)sge->address, sge->length);
            bytes += sge->length;
        } else {
            wqe->sges[wqe->header.num_sges++] = *sge;
            bytes += sizeof *sge;
        }
    }
    if (1U << request->op & ATOMICS) {
        const struct hca_atomic_operands operands = {request->swap_or_add, request->compare};
        __builtin_memcpy(wqe->data + bytes, &operands, sizeof operands);
        bytes += sizeof operands;
    }
    size_t pad = -(sizeof wqe->header + bytes) % HCA_WQE_BLOCK_BYTES;
    __builtin_memset(wqe->data + bytes, 0, pad);
    wqe->header.blocks = (sizeof wqe->header + bytes + pad) / HCA_WQE_BLOCK_BYTES;
}

static enum hca_status enqueue_send(struct hca_qp *qp, const struct hca_send_request *request,
                                    struct wqe *wqe)
{
    struct hca_work_queue *queue = &qp->send;
    uint32_t length = 0;
    enum hca_status status = check_send(qp, request, &length);
    if (status)
        return status;
    build(qp, request, length, wqe);
    for (size_t block = 0; block < wqe->header.blocks; block++) {
        size_t slot = (queue->head + block) & queue->slot_mask;
        __builtin_memcpy(queue->ring + slot * HCA_WQE_BLOCK_BYTES,
                         (const uint8_t *)wqe + block * HCA_WQE_BLOCK_BYTES, HCA_WQE_BLOCK_BYTES);
    }
    remember(queue, (struct hca_posted){request->id, length, .op = request->op,
                                        .slots = wqe->header.blocks});
    return HCA_STATUS_OK;
}

// A push saves the fetch's round trip, which a request that waits behind others would not notice.
static bool push(const struct hca_qp *qp, const struct wqe *wqe)
{
    const struct hca_device *device = qp->object.device;
    size_t bytes = (size_t)wqe->header.blocks * HCA_WQE_BLOCK_BYTES;
    if (!device->platform.push || bytes > HCA_PUSH_BYTES ||
        !(wqe->header.is_inline || outstanding(&qp->send) == 1))
        return false;
    device->platform.push(device->platform.context, device->page, HCA_PUSH_OFFSET, wqe, bytes);
    return true;
}

enum hca_status hca_post_send(struct hca_qp *qp, const struct hca_send_request *requests,
                              size_t count, size_t *posted)
{
    bool silent = flush_is_due(&qp->send);
    enum hca_status status = HCA_STATUS_OK;
    struct wqe wqe;
    size_t done = 0;
    while (done < count && !(status = enqueue_send(qp, &requests[done], &wqe)))
        done++;
    if (done && !silent) {
        bool pushed = done == 1 && push(qp, &wqe);
        hca_ring_doorbell(&qp->object,
                          pushed ? HCA_DOORBELL_KIND_SEND_PUSHED : HCA_DOORBELL_KIND_SEND,
                          qp->send.head);
    }
    if (posted)
        *posted = done;
    return status;
}

enum hca_status hca_prepare_send(const struct hca_qp *qp, const struct hca_send_request *request,
                                 struct hca_prepared *prepared)
{
    uint32_t length = 0;
    struct wqe wqe;
    enum hca_status status = check_send(qp, request, &length);
    if (status)
        return status;
    build(qp, request, length, &wqe);
    if (wqe.header.blocks != 1)
        return HCA_STATUS_TOO_LONG;
    __builtin_memcpy(prepared, &wqe, sizeof *prepared);
    return HCA_STATUS_OK;
}

enum hca_status hca_post_prepared(struct hca_qp *qp, const struct hca_prepared *prepared,
                                  uint64_t id)
{
    typedef uint32_t __attribute__((may_alias)) word_t;
    _Static_assert(sizeof *prepared == HCA_WQE_BLOCK_BYTES, "it is one block");
    struct hca_work_queue *queue = &qp->send;
    if (qp->state != HCA_QP_STATE_RTS || queue->failed)
        return HCA_STATUS_WRONG_STATE;
    if (outstanding(queue) >= qp->caps.send_depth)
        return HCA_STATUS_QUEUE_FULL;

    // Volatile, or it would become a call of memcpy, which does not fit a small cache beside this.
    volatile word_t *block =
        (word_t *)(queue->ring + (size_t)(queue->head & queue->slot_mask) * sizeof *prepared);
    for (size_t i = 0; i < sizeof *prepared / sizeof *block; i++)
        block[i] = ((const word_t *)prepared)[i];
    remember(queue, (struct hca_posted){id, prepared->header.length, .op = prepared->header.op,
                                        .slots = 1});
    hca_ring_doorbell(&qp->object, HCA_DOORBELL_KIND_SEND, queue->head);
    return HCA_STATUS_OK;
}

void hca_write_receive(void *wqe, size_t wqe_bytes, const struct hca_recv_request *request)
{
    struct hca_sge *sges = wqe;
    for (size_t i = 0; i < wqe_bytes / sizeof *sges; i++)
        sges[i] = i < request->num_sges ? request->sges[i] : (struct hca_sge){0};
}

static enum hca_status enqueue_recv(struct hca_qp *qp, const struct hca_recv_request *request)
{
    struct hca_work_queue *queue = &qp->recv;
    if (qp->srq)
        return HCA_STATUS_HAS_SRQ;
    if (qp->state == HCA_QP_STATE_RESET)
        return HCA_STATUS_WRONG_STATE;
    if (request->num_sges > qp->caps.recv_sges)
        return HCA_STATUS_TOO_LONG;
    if (outstanding(queue) >= qp->caps.recv_depth)
        return HCA_STATUS_QUEUE_FULL;

    size_t slot = queue->head & queue->slot_mask;
    hca_write_receive(queue->ring + slot * qp->recv_wqe_bytes, qp->recv_wqe_bytes, request);
    remember(queue, (struct hca_posted){request->id, .slots = 1});
    return HCA_STATUS_OK;
}

enum hca_status hca_post_recv(struct hca_qp *qp, const struct hca_recv_request *requests,
                              size_t count, size_t *posted)
{
    bool silent = flush_is_due(&qp->recv);
    enum hca_status status = HCA_STATUS_OK;
    size_t done = 0;
    while (done < count && !(status = enqueue_recv(qp, &requests[done])))
        done++;
    if (done && !silent)
        hca_ring_doorbell(&qp->object, HCA_DOORBELL_KIND_RECV, qp->recv.head);
    if (posted)
        *posted = done;
    return status;
}
