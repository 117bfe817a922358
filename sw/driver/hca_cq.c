// Completion queues and event queues.
#include "hca_internal.h"

enum {
    PAGE_ENTRIES = HCA_PAGE_BYTES / sizeof(struct hca_cqe),
    MIN_SLACK = 64,         // Spare entries, which let the adapter hear late of those consumed.
    MAX_UNREPORTED = 16384, // Well within the 16 bits of a doorbell.
    PHASE_SHIFT = 7,        // In an entry's last byte.
};

uint32_t hca_max_cq_entries(const struct hca_device *device)
{
    uint32_t log_fits = hca_log2_up((uint64_t)device->info.cq_pages * PAGE_ENTRIES + 1) - 1;
    return (1U << HCA_MIN(log_fits, HCA_MAX_LOG_CQ_ENTRIES)) - MIN_SLACK;
}

static void release(struct hca_object *object)
{
    const struct hca_platform *platform = &object->device->platform;
    hca_buffer_free(platform, &((struct hca_cq *)object)->ring);
    hca_free(platform, object);
}

static enum hca_status create(struct hca_device *device, uint32_t entries, struct hca_cq_args args,
                              struct hca_cq **result)
{
    if (!entries || entries > hca_max_cq_entries(device))
        return HCA_STATUS_BAD_SIZE;
    struct hca_cq *cq = hca_alloc(&device->platform, sizeof *cq);
    if (!cq)
        return HCA_STATUS_NO_MEMORY;

    args.log_size = hca_log2_up(HCA_MAX(entries + MIN_SLACK, PAGE_ENTRIES));
    const struct hca_call call = {HCA_COMMAND_OP_CREATE_CQ, .args = &args,
                                  .args_bytes = sizeof args};
    cq->object = (struct hca_object){device, .kind = HCA_OBJECT_CQ, .release = release};
    cq->size = 1U << args.log_size;
    cq->report_every = HCA_MIN((cq->size - entries) / 2, MAX_UNREPORTED);
    enum hca_status status =
        hca_buffer_alloc(&device->platform, cq->size * sizeof(struct hca_cqe), &cq->ring);
    if (status == HCA_STATUS_OK)
        status = hca_object_create_with_rings(&cq->object, call, &cq->ring, &args.root);
    if (status)
        release(&cq->object);
    else
        *result = cq;
    return status;
}

static struct hca_cqe *entry_at(const struct hca_cq *cq, uint32_t position)
{
    return (struct hca_cqe *)cq->ring.memory + (position & (cq->size - 1));
}

const struct hca_cqe *hca_cq_entry(const struct hca_cq *cq, uint32_t position)
{
    const struct hca_cqe *entry = entry_at(cq, position);
    const uint8_t *last_byte = (const uint8_t *)(entry + 1) - 1;
    bool phase = __atomic_load_n(last_byte, __ATOMIC_ACQUIRE) >> PHASE_SHIFT;
    return phase == !(position & cq->size) ? entry : NULL;
}

static void report(struct hca_cq *cq, enum hca_doorbell_kind kind)
{
    cq->reported = cq->consumed;
    hca_ring_doorbell(&cq->object, kind, cq->consumed);
}

void hca_cq_consume(struct hca_cq *cq)
{
    if (++cq->consumed - cq->reported >= cq->report_every)
        report(cq, HCA_DOORBELL_KIND_CQ_CONSUMED);
}

static bool concerns(const struct hca_cqe *entry, const struct hca_object *object)
{
    bool of_cq = entry->kind == HCA_CQE_KIND_CQ_EVENT || entry->kind == HCA_CQE_KIND_CQ_OVERRUN;
    return entry->queue == object->index && of_cq == (object->kind == HCA_OBJECT_CQ);
}

// What an entry says of a shared queue outlives its QP.
static void salvage(const struct hca_cqe *entry, struct hca_srq *srq)
{
    if (entry->kind == HCA_CQE_KIND_QP_EVENTS)
        hca_raise_events(&srq->object, entry->immediate & HCA_QP_EVENTS_SRQ_LIMIT_MASK);
    else if (entry->kind != HCA_CQE_KIND_SEND && (entry->alone || !entry->status))
        hca_srq_complete(srq, entry->index);
}

// The entries that stay move up over those that go, which leaves the gap at the consumer's end.
void hca_cq_purge(struct hca_cq *cq, struct hca_object *object)
{
    struct hca_srq *srq = object->kind == HCA_OBJECT_QP ? ((struct hca_qp *)object)->srq : NULL;
    uint32_t position = cq->consumed;
    while (hca_cq_entry(cq, position))
        position++;

    uint32_t removed = 0;
    while (position-- != cq->consumed) {
        struct hca_cqe entry = *entry_at(cq, position);
        if (concerns(&entry, object)) {
            if (srq)
                salvage(&entry, srq);
            removed++;
        } else if (removed) {
            struct hca_cqe *destination = entry_at(cq, position + removed);
            entry.phase = destination->phase;
            *destination = entry;
        }
    }
    while (removed--)
        hca_cq_consume(cq);
}

enum hca_status hca_create_eq(struct hca_device *device, uint32_t entries, uint32_t vector,
                              struct hca_eq **eq)
{
    struct hca_cq *cq = NULL;
    const struct hca_cq_args args = {.notice = vector == HCA_NO_VECTOR ? HCA_CQ_NOTICE_NONE
                                                                       : HCA_CQ_NOTICE_INTERRUPT,
                                     .target = vector};
    enum hca_status status = create(device, entries, args, &cq);
    if (status == HCA_STATUS_OK)
        *eq = (struct hca_eq *)cq;
    return status;
}

enum hca_status hca_destroy_eq(struct hca_eq *eq)
{
    return hca_destroy_cq(&eq->cq);
}

void hca_arm_eq(struct hca_eq *eq)
{
    hca_arm_cq(&eq->cq, false);
}

struct hca_cq *hca_poll_eq(struct hca_eq *eq)
{
    const struct hca_cqe *entry = hca_cq_entry(&eq->cq, eq->cq.consumed);
    if (!entry)
        return NULL;
    struct hca_cq *cq = hca_object_find(eq->cq.object.device, HCA_OBJECT_CQ, entry->queue);
    hca_cq_consume(&eq->cq);
    return cq;
}

enum hca_status hca_create_cq(struct hca_device *device, uint32_t entries, struct hca_eq *eq,
                              void *user, struct hca_cq **cq)
{
    if (eq && eq->cq.object.device != device)
        return HCA_STATUS_BAD_HANDLE;
    const struct hca_cq_args args = {.notice = eq ? HCA_CQ_NOTICE_EVENT_QUEUE : HCA_CQ_NOTICE_NONE,
                                     .target = eq ? eq->cq.object.handle : 0,
                                     .events = hca_event_queue_handle(device)};
    enum hca_status status = create(device, entries, args, cq);
    if (status == HCA_STATUS_OK) {
        (*cq)->eq = eq;
        (*cq)->user = user;
    }
    return status;
}

enum hca_status hca_destroy_cq(struct hca_cq *cq)
{
    enum hca_status status = hca_object_stop(&cq->object, HCA_COMMAND_OP_DESTROY_CQ);
    if (status)
        return status;
    if (cq->eq)
        hca_cq_purge(&cq->eq->cq, &cq->object);
    hca_drop_events(&cq->object);
    hca_object_free(&cq->object);
    return HCA_STATUS_OK;
}

void *hca_cq_user(const struct hca_cq *cq)
{
    return cq->user;
}

void hca_arm_cq(struct hca_cq *cq, bool solicited_only)
{
    report(cq, solicited_only ? HCA_DOORBELL_KIND_CQ_ARM_SOLICITED : HCA_DOORBELL_KIND_CQ_ARM);
}

enum hca_status hca_moderate_cq(struct hca_cq *cq, const struct hca_cq_moderation *moderation)
{
    const struct hca_call call = {HCA_COMMAND_OP_MODERATE_CQ, cq->object.handle, .args = moderation,
                                  .args_bytes = sizeof *moderation};
    return hca_call(cq->object.device, &call);
}

static struct hca_completion describe(struct hca_qp *qp, const struct hca_cqe *entry, uint64_t id)
{
    struct hca_datagram_source source = {.qpn = entry->source_qpn, .lacks_grh = entry->lacks_grh};
    __builtin_memcpy(&source, &entry->source, sizeof entry->source);
    return (struct hca_completion){
        .id = id,
        .qp = qp,
        .status = entry->status,
        .kind = entry->kind,
        .length = entry->length,
        .immediate = entry->immediate,
        .source_qpn = entry->source_qpn,
        .has_immediate = entry->has_immediate,
        .solicited = entry->solicited,
        .invalidated = entry->invalidated,
        .has_route = entry->has_route,
        .source = source,
        .sum = entry->sum,
    };
}

static bool complete_shared(struct hca_qp *qp, const struct hca_cqe *entry,
                            struct hca_completion *completion)
{
    const struct hca_srq_place *place =
        entry->alone || !entry->status ? hca_srq_complete(qp->srq, entry->index) : NULL;
    if (place)
        *completion = describe(qp, entry, place->id);
    return place != NULL;
}

static bool is_outstanding(const struct hca_work_queue *queue, uint16_t slot)
{
    return (uint16_t)(slot - queue->tail) < (uint16_t)(queue->head - queue->tail);
}

// With all that were posted before it.
static const struct hca_posted *retire(struct hca_work_queue *queue, uint16_t slot)
{
    const struct hca_posted *request = &queue->posted[slot & queue->slot_mask];
    queue->tail = slot + request->slots;
    queue->tail_sequence = request->sequence + 1;
    return request;
}

// Completes the request that an entry stands for next. False if there is none.
static bool complete(struct hca_qp *qp, struct hca_work_queue *queue, const struct hca_cqe *entry,
                     struct hca_completion *completion)
{
    bool named = is_outstanding(queue, entry->index) && !queue->failed;
    if (entry->status != HCA_CQE_STATUS_OK && !entry->alone) {
        if (!queue->failed && entry->index == queue->head) { // All that was posted succeeded.
            queue->tail = queue->head;
            queue->tail_sequence = queue->head_sequence;
        }
        queue->failed = true;
    }
    if (!named && (!queue->failed || queue->tail == queue->head))
        return false;

    const struct hca_posted *request = retire(queue, named ? entry->index : queue->tail);
    *completion = describe(qp, entry, request->id);
    completion->op = request->op;
    if (!named)
        completion->status = HCA_CQE_STATUS_FLUSHED;
    if (entry->kind == HCA_CQE_KIND_SEND)
        completion->length = request->length;
    return true;
}

// A failed entry stays in the ring until its work queue is empty.
size_t hca_poll_cq(struct hca_cq *cq, struct hca_completion *completions, size_t max)
{
    size_t count = 0;
    for (const struct hca_cqe *entry; count < max && (entry = hca_cq_entry(cq, cq->consumed));) {
        struct hca_qp *qp = hca_object_find(cq->object.device, HCA_OBJECT_QP, entry->queue);
        if (qp && qp->srq && entry->kind != HCA_CQE_KIND_SEND) {
            count += complete_shared(qp, entry, &completions[count]);
        } else if (qp) {
            struct hca_work_queue *queue = entry->kind == HCA_CQE_KIND_SEND ? &qp->send : &qp->recv;
            count += complete(qp, queue, entry, &completions[count]);
            if (queue->failed && queue->tail != queue->head)
                continue;
        }
        hca_cq_consume(cq);
    }
    return count;
}

static size_t flush(struct hca_qp *qp, struct hca_work_queue *queue,
                    struct hca_completion *completions, size_t max)
{
    const struct hca_cqe entry = {.index = queue->tail,
                                  .kind =
                                      queue == &qp->send ? HCA_CQE_KIND_SEND : HCA_CQE_KIND_RECV,
                                  .status = HCA_CQE_STATUS_FLUSHED};
    size_t count = 0;
    while (count < max && complete(qp, queue, &entry, &completions[count]))
        count++;
    return count;
}

size_t hca_flush_cq(struct hca_cq *cq, struct hca_completion *completions, size_t max)
{
    size_t count = hca_poll_cq(cq, completions, max);
    for (size_t i = 0; i < HCA_BUCKETS && count < max; i++) {
        for (struct hca_object *each = cq->object.device->buckets[i]; each; each = each->next) {
            struct hca_qp *qp = each->kind == HCA_OBJECT_QP ? (struct hca_qp *)each : NULL;
            if (qp && qp->send.cq == cq)
                count += flush(qp, &qp->send, completions + count, max - count);
            if (qp && qp->recv.cq == cq)
                count += flush(qp, &qp->recv, completions + count, max - count);
        }
    }
    return count;
}

enum hca_next hca_poll_sent(struct hca_qp *qp, uint64_t *id)
{
    struct hca_work_queue *queue = &qp->send;
    const struct hca_cqe *entry = hca_cq_entry(queue->cq, queue->cq->consumed);
    if (!entry)
        return HCA_NEXT_NONE;
    if (entry->queue != qp->object.index || entry->kind != HCA_CQE_KIND_SEND ||
        entry->status != HCA_CQE_STATUS_OK || queue->failed || !is_outstanding(queue, entry->index))
        return HCA_NEXT_OTHER;
    *id = retire(queue, entry->index)->id;
    hca_cq_consume(queue->cq);
    return HCA_NEXT_SENT;
}
