#include "qp_rules.h"

#include "command.h"

#define CHANGE(name) HCA_QP_CHANGE_##name##_MASK
#define STATE(name) (1U << HCA_QP_STATE_##name)

enum {
    ANY_STATE = (1 << HCA_QP_STATE_COUNT) - 1,
    MAX_TIMER = 31,
    MAX_RETRIES = 7,

    OF_ALL = CHANGE(SEND_PSN) | CHANGE(PKEY_INDEX),
    PROTECTION = CHANGE(ACCESS) | CHANGE(QKEY),
    ANY_TIME = PROTECTION | CHANGE(FILTER),
    CONNECTION = CHANGE(PATH) | CHANGE(MTU) | CHANGE(REMOTE_QPN) | CHANGE(RECV_PSN),
    RESPONDING = CHANGE(RESPONDER_DEPTH) | CHANGE(RNR_TIMER),
    RETRYING = CHANGE(READ_DEPTH) | CHANGE(ACK_TIMEOUT) | CHANGE(RETRY_COUNT) | CHANGE(RNR_RETRY),
};

// A transition needs, and takes, only those of its attributes that the QP's service has.
static const uint16_t attributes_of[HCA_SERVICE_COUNT] = {
    [HCA_SERVICE_RC] = OF_ALL | CHANGE(ACCESS) | CONNECTION | RESPONDING | RETRYING,
    [HCA_SERVICE_UC] = OF_ALL | CHANGE(ACCESS) | CONNECTION,
    [HCA_SERVICE_UD] = OF_ALL | CHANGE(QKEY),
    [HCA_SERVICE_RAW] = CHANGE(FILTER),
};

static const struct transition {
    uint8_t from; // A bit for each state.
    uint8_t to;
    uint16_t needed;
    uint16_t optional;
} transitions[] = {
    {STATE(RESET), HCA_QP_STATE_INIT, PROTECTION, CHANGE(PKEY_INDEX) | CHANGE(FILTER)},
    {STATE(INIT), HCA_QP_STATE_INIT, 0, ANY_TIME | CHANGE(PKEY_INDEX)},
    {STATE(INIT), HCA_QP_STATE_RTR, CONNECTION | RESPONDING, ANY_TIME | CHANGE(PKEY_INDEX)},
    {STATE(RTR), HCA_QP_STATE_RTS, CHANGE(SEND_PSN) | RETRYING, ANY_TIME | CHANGE(RNR_TIMER)},
    {STATE(RTR), HCA_QP_STATE_RTR, 0, CHANGE(FILTER)},
    {STATE(RTS), HCA_QP_STATE_RTS, 0, ANY_TIME | CHANGE(RNR_TIMER)},
    {ANY_STATE, HCA_QP_STATE_RESET, 0, 0},
    {ANY_STATE & ~STATE(RESET), HCA_QP_STATE_ERROR, 0, 0},
};

static enum hca_status check_transition(uint32_t has, uint32_t from, uint32_t to, uint32_t change)
{
    for (size_t i = 0; i < sizeof transitions / sizeof transitions[0]; i++) {
        const struct transition *transition = &transitions[i];
        if (transition->to != to || !(transition->from & 1U << from))
            continue;
        if (from == HCA_QP_STATE_RTR && to == from && !(has & CHANGE(FILTER)))
            break;
        change &= ~(CHANGE(STATE) | (transition->optional & has));
        return change == (transition->needed & has) ? HCA_STATUS_OK : HCA_STATUS_BAD_MASK;
    }
    return HCA_STATUS_BAD_TRANSITION;
}

// CONNECTION and RETRYING come whole, so one bit stands for each.
static void merge(struct qp_settings *next, const struct hca_qp_attributes *asked)
{
    if (asked->change & CHANGE(ACCESS))
        next->access = asked->access;
    if (asked->change & CHANGE(QKEY))
        next->peer = asked->qkey;
    if (PROFILE_RAW_FRAME_BYTES && asked->change & CHANGE(FILTER))
        next->peer = asked->filter;
    if (asked->change & CHANGE(RNR_TIMER))
        next->rnr_timer = asked->rnr_timer;
    if (asked->change & CHANGE(RESPONDER_DEPTH))
        next->responder_depth = asked->responder_depth;
    if (asked->change & CHANGE(SEND_PSN))
        next->send_psn = asked->send_psn;
    if (asked->change & CHANGE(PKEY_INDEX))
        next->pkey_index = asked->pkey_index;
    if (asked->change & CONNECTION) {
        next->sl = asked->route.sl;
        next->mtu = asked->mtu;
        next->peer = asked->remote_qpn;
        next->recv_psn = asked->recv_psn;
    }
    if (asked->change & RETRYING) {
        next->read_depth = asked->read_depth;
        next->ack_timeout = asked->ack_timeout;
        next->retry_count = asked->retry_count;
        next->rnr_retry = asked->rnr_retry;
    }
}

static bool in_range(enum hca_service service, const struct qp_settings *s)
{
    return s->mtu <= MAX_MTU && (service == HCA_SERVICE_UD || s->peer <= MAX_QPN) &&
           s->responder_depth <= HCA_MAX_READ_DEPTH && s->read_depth <= HCA_MAX_READ_DEPTH &&
           s->rnr_timer <= MAX_TIMER && s->ack_timeout <= MAX_TIMER &&
           s->retry_count <= MAX_RETRIES && s->rnr_retry <= MAX_RETRIES;
}

enum hca_status qp_rules_apply(enum hca_service service, const struct qp_settings *now,
                               const struct hca_qp_attributes *asked, struct qp_settings *next)
{
    uint32_t state = asked->change & CHANGE(STATE) ? asked->state : now->state;
    enum hca_status status =
        check_transition(attributes_of[service], now->state, state, asked->change);
    if (status)
        return status;

    *next = *now;
    next->state = state;
    merge(next, asked);
    if (service == HCA_SERVICE_UD)
        next->mtu = MAX_MTU;
    if (next->access & ~ACCESS_ALL)
        return HCA_STATUS_BAD_ACCESS;
    return in_range(service, next) ? HCA_STATUS_OK : HCA_STATUS_BAD_ATTRIBUTE;
}

void qp_rules_describe(enum hca_service service, const struct qp_settings *settings,
                       struct hca_qp_attributes *attributes)
{
    bool is_raw = PROFILE_RAW_FRAME_BYTES && service == HCA_SERVICE_RAW;
    *attributes = (struct hca_qp_attributes){
        .state = settings->state,
        .access = settings->access,
        .qkey = service == HCA_SERVICE_UD ? settings->peer : 0,
        .remote_qpn = service == HCA_SERVICE_UD || is_raw ? 0 : settings->peer,
        .filter = is_raw ? settings->peer : 0,
        .recv_psn = settings->recv_psn,
        .send_psn = settings->send_psn,
        .mtu = settings->mtu,
        .responder_depth = settings->responder_depth,
        .read_depth = settings->read_depth,
        .rnr_timer = settings->rnr_timer,
        .ack_timeout = settings->ack_timeout,
        .retry_count = settings->retry_count,
        .rnr_retry = settings->rnr_retry,
        .pkey_index = settings->pkey_index,
    };
}
