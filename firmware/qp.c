// Queue pairs: what each state means to the datapath.
#include "qp.h"

#include <string.h>

#include "command.h"
#include "congestion.h"
#include "cq.h"
#include "hw_boot.h"
#include "path.h"
#include "port.h"
#include "qp_rules.h"
#include "raw.h"
#include "runs.h"
#include "srq.h"

enum { IS_QP0 = 1 << 0, IS_QP1 = 1 << 1 };

struct qp {
    struct object object;
    struct object *pd, *send_cq, *recv_cq, *events;
    struct ring send_ring;
    union {
        struct ring recv_ring;
        struct srq *srq;
    };
    struct qp_settings settings; // `state` misses a failure until note_failure.
    uint16_t read_base;          // It holds read records while responder_depth is not 0.
    uint16_t sq_log_size : 4, rq_log_size : 4, rq_log_blocks : 2, service : 2;
    uint16_t has_srq : 1, is_local : 1;
    uint16_t management : 2; // IS_QP0, IS_QP1 or neither.
    struct ip destination;   // For reports.
};

static NOINIT struct qp qps[PROFILE_NUM_QPS];
static NOINIT uint32_t records_taken[PROFILE_READ_RECORDS / RUNS_PER_WORD];
static struct runs_state records_state;
static const struct runs read_records = {records_taken, PROFILE_READ_RECORDS / RUNS_PER_WORD,
                                         &records_state};

uint32_t qp_service(const struct object *object)
{
    return ((const struct qp *)object)->service;
}

static bool is_raw(const struct qp *qp)
{
    return PROFILE_RAW_FRAME_BYTES && qp->service == HCA_SERVICE_RAW;
}

static struct srq *srq_of(const struct qp *qp)
{
    return PROFILE_NUM_SRQS && qp->has_srq ? qp->srq : NULL;
}

static uint32_t log_records(const struct qp_settings *settings)
{
    uint32_t log = 0;
    while (1U << log < settings->responder_depth)
        log++;
    return log;
}

static struct hca_qp_status control(const struct qp *qp, enum hca_control_op op, uint32_t argument)
{
    return hw_control(op, qp->object.index, argument);
}

static void write_context(const struct qp *qp)
{
    const struct qp_settings *s = &qp->settings;
    const struct srq *srq = srq_of(qp);
    uint32_t answered = s->responder_depth ? s->access : 0;
    struct hca_qp_context context = {
        .owner = qp->object.owner,
        .pd = qp->pd->index,
        .sq_page = qp->send_ring.first,
        .sq_log_size = qp->sq_log_size,
        .rq_page = srq ? srq->ring.first : qp->recv_ring.first,
        .rq_log_size = srq ? srq->log_size : qp->rq_log_size,
        .rq_log_blocks = srq ? srq->log_blocks : qp->rq_log_blocks,
        .mtu = s->mtu,
        .remote_write = !!(s->access & HCA_ACCESS_REMOTE_WRITE_MASK),
        .remote_read = !!(answered & HCA_ACCESS_REMOTE_READ_MASK),
        .remote_atomic = PROFILE_HAS_ATOMICS && answered & HCA_ACCESS_REMOTE_ATOMIC_MASK,
        .read_depth = s->read_depth ? s->read_depth : 1, // With 0, a READ would wait for ever.
        .ack_timeout = s->ack_timeout,
        .retry_count = s->retry_count,
        .rnr_retry = s->rnr_retry,
        .rnr_timer = s->rnr_timer,
        .service = qp->service,
        .send_cq = qp->send_cq->index,
        .recv_cq = qp->recv_cq->index,
        .read_base = qp->read_base,
        .read_log_records = log_records(s),
        .sl = PROFILE_DATA_VLS ? s->sl : 0,
        .subnet_management = PROFILE_DATA_VLS && qp->management == IS_QP0,
        .is_local = PROFILE_HAS_SHARING && (qp->is_local || qp->service == HCA_SERVICE_UD),
        .has_srq = srq != NULL,
        .srq = srq ? srq->object.index : 0,
        .srq_pd = srq ? srq->pd->index : 0,
        .has_event_queue = qp->events != NULL,
        .event_queue = qp->events ? qp->events->index : 0,
    };
    hw_table_write(HCA_TABLE_ID_QP, qp->object.index, &context, sizeof context);
}

static void start(struct qp *qp)
{
    qp->settings = (struct qp_settings){.state = HCA_QP_STATE_RESET};
    qp->read_base = 0;
    if (PROFILE_HAS_SHARING)
        qp->is_local = false;
    if (PROFILE_HAS_CONGESTION_CONTROL)
        congestion_forget(qp->object.index);
    qp->destination = ip_v4(0);
    if (is_raw(qp))
        raw_start(&qp->object);
    write_context(qp);
    control(qp, HCA_CONTROL_OP_QP_INIT, 0);
    object_bind_doorbells(HCA_TABLE_ID_QP_OWNER, &qp->object);
}

static void stop(const struct qp *qp)
{
    hw_table_invalidate(HCA_TABLE_ID_QP_OWNER, qp->object.index);
    path_close(&qp->object);
    if (is_raw(qp))
        raw_close(&qp->object);
    control(qp, HCA_CONTROL_OP_QP_RESET, 0);
    if (qp->settings.responder_depth)
        runs_give(&read_records, log_records(&qp->settings), qp->read_base);
}

// Fills in what a new QP will use, without holding it yet.
static enum hca_status plan(const struct call *call, struct qp *qp)
{
    const struct hca_qp_args *args = &call->args->qp;
    *qp = (struct qp){
        .pd = call->object,
        .send_cq = object_find(&call->client, OBJECT_CQ, args->send_cq),
        .recv_cq = object_find(&call->client, OBJECT_CQ, args->recv_cq),
        .srq = args->srq ? object_find(&call->client, OBJECT_SRQ, args->srq) : NULL,
        .sq_log_size = args->sq_log_size,
        .rq_log_size = args->rq_log_size,
        .rq_log_blocks = args->rq_log_blocks,
        .service = args->service,
        .has_srq = args->srq != 0,
        .management = args->subnet_management * IS_QP0 | args->general_services * IS_QP1,
    };
    if (!qp->send_cq || !qp->recv_cq || (qp->has_srq && !qp->srq) ||
        !cq_find_events(&call->client, args->events, &qp->events))
        return HCA_STATUS_BAD_HANDLE;
    if (args->service == HCA_SERVICE_RAW && !PROFILE_RAW_FRAME_BYTES)
        return HCA_STATUS_NOT_OFFERED;
    if (qp->management && args->service != HCA_SERVICE_UD)
        return HCA_STATUS_WRONG_SERVICE;
    if (port_is_infiniband() ? is_raw(qp) : args->subnet_management)
        return HCA_STATUS_WRONG_LINK;
    if (args->subnet_management && call->client.function->number != FUNCTION_PF)
        return HCA_STATUS_PF_ONLY;
    if (args->subnet_management && args->general_services)
        return HCA_STATUS_BAD_ATTRIBUTE;
    if (port_is_infiniband() && call->client.function->number >= HCA_PORT_GUIDS)
        return HCA_STATUS_NO_GUID;
    if (qp->management & call->client.function->management_qps)
        return HCA_STATUS_QP1_TAKEN;
    if (args->sq_log_size + LOG_BLOCK_BYTES < LOG_PAGE_BYTES ||
        args->sq_log_size > HCA_MAX_LOG_QUEUE_ENTRIES ||
        !ring_holds_receives(args->rq_log_size, args->rq_log_blocks))
        return HCA_STATUS_BAD_SIZE;
    return HCA_STATUS_OK;
}

static enum hca_status create_rings(const struct call *call, struct qp *qp)
{
    uint32_t log_send_bytes = qp->sq_log_size + LOG_BLOCK_BYTES;
    uint32_t log_recv_bytes = qp->rq_log_size + qp->rq_log_blocks + LOG_BLOCK_BYTES;
    struct page_list list = {
        .function = call->client.function->number,
        .root = call->args->qp.root,
        .pages = (1U << ring_log_pages(log_send_bytes)) +
                 (srq_of(qp) ? 0 : 1U << ring_log_pages(log_recv_bytes)),
    };
    enum hca_status status =
        ring_create(HCA_TABLE_ID_QUEUE_PAGE, log_send_bytes, &list, &qp->send_ring);
    if (status || srq_of(qp))
        return status;
    status = ring_create(HCA_TABLE_ID_QUEUE_PAGE, log_recv_bytes, &list, &qp->recv_ring);
    if (status)
        ring_destroy(HCA_TABLE_ID_QUEUE_PAGE, qp->send_ring);
    return status;
}

static void destroy_rings(const struct qp *qp)
{
    ring_destroy(HCA_TABLE_ID_QUEUE_PAGE, qp->send_ring);
    if (!srq_of(qp))
        ring_destroy(HCA_TABLE_ID_QUEUE_PAGE, qp->recv_ring);
}

enum hca_status qp_create(const struct call *call)
{
    struct qp planned;
    enum hca_status status = plan(call, &planned);
    if (status == HCA_STATUS_OK)
        status = create_rings(call, &planned);
    if (status)
        return status;
    struct qp *qp = object_create(&call->client, OBJECT_QP);
    if (!qp) {
        destroy_rings(&planned);
        return HCA_STATUS_EXHAUSTED;
    }

    planned.object = qp->object;
    *qp = planned;
    object_use(qp->pd);
    object_use(qp->send_cq);
    object_use(qp->recv_cq);
    object_use(qp->events);
    object_use((struct object *)srq_of(qp));
    call->client.function->management_qps |= qp->management;
    start(qp);
    call->reply->created.handle = qp->object.handle;
    return HCA_STATUS_OK;
}

static void qp_release(struct object *object)
{
    const struct qp *qp = (struct qp *)object;
    stop(qp);
    destroy_rings(qp);
    object_let_go(qp->pd);
    object_let_go(qp->send_cq);
    object_let_go(qp->recv_cq);
    object_let_go(qp->events);
    object_let_go((struct object *)srq_of(qp));
    function_get(object->owner)->management_qps &= ~qp->management;
}

// Does all of a connection's move to RTR that can fail.
static enum hca_status reserve(struct qp *qp, const struct call *call,
                               const struct qp_settings *next, struct hop *hop)
{
    const struct hca_route *route = &call->args->attributes.route;
    enum hca_status status = path_resolve(call->client.function, route, hop);
    if (status)
        return status;
    uint32_t read_base = 0;
    if (next->responder_depth && !runs_take(&read_records, log_records(next), &read_base))
        return HCA_STATUS_NO_READ_RECORDS;
    qp->read_base = read_base;
    qp->destination = hop->destination;
    if (PROFILE_HAS_SHARING)
        qp->is_local = hop->loopback;
    return HCA_STATUS_OK;
}

static enum hca_status open_datagram(const struct qp *qp, const struct qp_settings *settings)
{
    const uint32_t qpn = qp->management ? qp->management == IS_QP1 : qp->object.handle;
    return path_open_datagram(&qp->object, qpn, settings->peer,
                              port_function_pkey(qp->object.owner, settings->pkey_index));
}

// Neither can fail: each takes no more entries than it has just given up.
void qp_follow_function(uint32_t number)
{
    const struct function *function = function_find(number);
    for (struct object *object = function ? function->objects : NULL; object;
         object = object->older) {
        const struct qp *qp = (struct qp *)object;
        hw_feed_watchdog();
        if (object->kind != OBJECT_QP ||
            (qp->settings.state != HCA_QP_STATE_RTR && qp->settings.state != HCA_QP_STATE_RTS))
            continue;
        if (qp->service == HCA_SERVICE_UD) {
            path_close(object);
            open_datagram(qp, &qp->settings);
        } else if (is_raw(qp)) {
            raw_open(object, qp->settings.peer & ~HCA_RAW_FILTER_UNICAST_MASK);
            raw_open(object, qp->settings.peer);
        }
    }
}

// To RTR or RTS.
static enum hca_status activate(struct qp *qp, const struct call *call,
                                const struct qp_settings *next)
{
    uint32_t from = qp->settings.state;
    bool connects = from == HCA_QP_STATE_INIT && qp->service != HCA_SERVICE_UD && !is_raw(qp);
    struct hop hop = {.mac = call->next_hop,
                      .dlid = call->args->attributes.dlid,
                      .pkey = port_function_pkey(qp->object.owner, next->pkey_index)};
    enum hca_status status = HCA_STATUS_OK;
    if (connects)
        status = reserve(qp, call, next, &hop);
    if (qp->service == HCA_SERVICE_UD)
        status = open_datagram(qp, next);
    if (is_raw(qp))
        status = raw_open(&qp->object, next->peer);
    if (status)
        return status;

    qp->settings = *next;
    write_context(qp);
    if (from == HCA_QP_STATE_INIT)
        control(qp, HCA_CONTROL_OP_QP_START_RECV, next->recv_psn);
    if (connects)
        path_connect(&qp->object, qp->service, &call->args->attributes.route, &hop, next->peer);
    if (from == HCA_QP_STATE_RTR && next->state == HCA_QP_STATE_RTS)
        control(qp, HCA_CONTROL_OP_QP_START_SEND, next->send_psn);
    return HCA_STATUS_OK;
}

// The datapath fails a QP without telling firmware.
static struct hca_qp_status note_failure(struct qp *qp, enum hca_control_op query)
{
    struct hca_qp_status status = control(qp, query, 0);
    if (status.failed)
        qp->settings.state = HCA_QP_STATE_ERROR;
    return status;
}

enum hca_status qp_modify(const struct call *call)
{
    struct qp *qp = call->object;
    struct qp_settings next;
    note_failure(qp, HCA_CONTROL_OP_QP_QUERY_SEND);
    enum hca_status status =
        qp_rules_apply(qp->service, &qp->settings, &call->args->attributes, &next);
    if (status == HCA_STATUS_OK && is_raw(qp))
        status = raw_check(&qp->object, next.peer);
    if (status)
        return status;

    if (call->args->attributes.change & HCA_QP_CHANGE_PKEY_INDEX_MASK &&
        !port_function_pkey(qp->object.owner, next.pkey_index))
        return HCA_STATUS_BAD_PKEY;
    if (next.state == HCA_QP_STATE_RTR || next.state == HCA_QP_STATE_RTS)
        return activate(qp, call, &next);
    if (next.state == HCA_QP_STATE_RESET) {
        stop(qp);
        start(qp);
        return HCA_STATUS_OK;
    }
    if (next.state == HCA_QP_STATE_ERROR && qp->settings.state != HCA_QP_STATE_ERROR)
        control(qp, HCA_CONTROL_OP_QP_FAIL, 0);
    qp->settings = next;
    return HCA_STATUS_OK;
}

enum hca_status qp_query(const struct call *call)
{
    struct qp *qp = call->object;
    struct hca_qp_status send = note_failure(qp, HCA_CONTROL_OP_QP_QUERY_SEND);
    struct hca_qp_status recv = note_failure(qp, HCA_CONTROL_OP_QP_QUERY_RECV);
    struct hca_qp_attributes *reply = &call->reply->attributes;
    qp_rules_describe(qp->service, &qp->settings, reply);

    // A side that has not started has no PSN.
    if (reply->state == HCA_QP_STATE_RTS)
        reply->send_psn = send.psn;
    if (reply->state == HCA_QP_STATE_RTS || reply->state == HCA_QP_STATE_RTR) {
        reply->recv_psn = recv.psn;
        reply->busy = send.busy || recv.busy;
        reply->waiting = send.waiting || recv.waiting;
    }
    return HCA_STATUS_OK;
}

enum hca_status qp_list(const struct call *call)
{
    struct hca_qp_report *report = &call->reply->qp_report;
    report->next = call->handle;
    struct qp *qp = object_next(call->client.function, OBJECT_QP, &report->next);
    if (!qp)
        return HCA_STATUS_OK;
    const struct hca_qp_status send = note_failure(qp, HCA_CONTROL_OP_QP_QUERY_SEND);
    const struct hca_qp_status recv = note_failure(qp, HCA_CONTROL_OP_QP_QUERY_RECV);
    memcpy(&report->send, &send, sizeof send);
    memcpy(&report->recv, &recv, sizeof recv);
    report->handle = qp->object.handle;
    report->page = qp->object.page;
    report->state = qp->settings.state;
    report->service = qp->service;
    report->general_services = qp->management == IS_QP1;
    report->subnet_management = qp->management == IS_QP0;
    report->has_srq = qp->has_srq;
    report->srq = srq_of(qp) ? qp->srq->object.index : 0;
    report->send_cq = qp->send_cq->index;
    report->recv_cq = qp->recv_cq->index;
    report->peer = qp->settings.peer;
    ip_write(report->destination, qp->destination);
    return HCA_STATUS_OK;
}

const struct object_class qp_class = {
    .records = qps,
    .record_bytes = sizeof qps[0],
    .count = PROFILE_NUM_QPS,
    .index_mask = PROFILE_NUM_QPS - 1,
    .handle_mask = MAX_QPN,
    .on_the_wire = true,
    .release = qp_release,
};
