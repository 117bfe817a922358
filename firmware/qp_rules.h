// The QP state machine: which changes are legal, and which attributes each takes on each service.
#ifndef FIRMWARE_QP_RULES_H
#define FIRMWARE_QP_RULES_H
#include "hca_regs.h"

enum { MAX_QPN = 0xffffff, MAX_MTU = 4 };

// What a QP keeps of its `qp_attributes`. All zero in RESET.
struct qp_settings {
    uint32_t peer; // The remote QP's number, UD's Q_Key, or a raw QP's filter.
    uint32_t recv_psn : 24;
    uint32_t state : 4;
    uint32_t sl : 4;
    uint32_t send_psn : 24;
    uint32_t access : 8;
    uint8_t mtu, responder_depth, read_depth, rnr_timer, ack_timeout, retry_count, rnr_retry;
    uint8_t pkey_index;
};

// Checks `asked` against a QP's settings `now`, and gives those that it would then have.
enum hca_status qp_rules_apply(enum hca_service service, const struct qp_settings *now,
                               const struct hca_qp_attributes *asked, struct qp_settings *next);

void qp_rules_describe(enum hca_service service, const struct qp_settings *settings,
                       struct hca_qp_attributes *attributes);

#endif
