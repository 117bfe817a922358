// `hca dump`: a function's queues, and what each is waiting for.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/hca/commands.h"

static struct hca_qp_status qp_status(uint32_t word)
{
    struct hca_qp_status status;

    memcpy(&status, &word, sizeof(status));
    return status;
}

static json_t *send_wait(enum hca_qp_state state, struct hca_qp_status status)
{
    if (state != HCA_QP_STATE_RTS)
        return json_string(state == HCA_QP_STATE_ERROR ? "a reset" : "state rts");
    if (status.waiting)
        return json_sprintf("the RNR timer, to resend PSN %u", status.psn);
    if (status.busy)
        return json_sprintf("an acknowledgement of PSN %u", status.psn);
    return json_string(status.posted ? "its turn to send" : "a request to be posted");
}

static json_t *recv_wait(const struct hca_qp_report *qp)
{
    const enum hca_qp_state state = qp->state;
    const struct hca_qp_status status = qp_status(qp->recv);
    const char *lack = status.posted || qp->has_srq ? "" : "; no receive is posted";

    if (state != HCA_QP_STATE_RTS && state != HCA_QP_STATE_RTR)
        return json_string(state == HCA_QP_STATE_ERROR ? "a reset" : "state rtr");
    if (qp->service == HCA_SERVICE_UD || qp->service == HCA_SERVICE_RAW)
        return json_sprintf("a %s%s", qp->service == HCA_SERVICE_UD ? "datagram" : "frame", lack);
    return json_sprintf("PSN %u%s%s", status.psn,
                        status.waiting ? ", which it has refused or missed"
                        : status.busy  ? ", in mid-message"
                                       : "",
                        lack);
}

static void add_peer(json_t *result, const struct hca_qp_report *qp)
{
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];

    if (qp->service == HCA_SERVICE_UD) {
        json_object_set_new(result, "qkey", json_integer(qp->peer));
        return;
    }
    if (qp->service == HCA_SERVICE_RAW) {
        json_object_set_new(result, "filter", json_integer(qp->peer));
        return;
    }
    memcpy(&address, qp->destination, sizeof(address));
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, &address.s6_addr32[3], text, sizeof(text));
    else
        inet_ntop(AF_INET6, &address, text, sizeof(text));
    json_object_set_new(result, "remote_ip", json_string(text));
    json_object_set_new(result, "remote_qp", json_integer(qp->peer));
}

static json_t *describe_qp(const struct hca_qp_report *qp)
{
#define NAME(value, name, description) [value] = (name),
    static const char *const states[] = {HCA_QP_STATE_LIST(NAME)};
    static const char *const services[] = {HCA_SERVICE_LIST(NAME)};
#undef NAME
    const char *state = qp->state < HCA_QP_STATE_COUNT ? states[qp->state] : "unknown";
    const char *service = services[qp->service];
    const bool is_special = qp->general_services || qp->subnet_management; // QP 1 or QP 0.
    json_t *result =
        json_pack("{s:i, s:i, s:s, s:s}", "qp", is_special ? qp->general_services : qp->handle,
                  "page", qp->page, "service", service, "state", state);

    add_peer(result, qp);
    json_object_set_new(result, "send_cq", json_integer(qp->send_cq));
    json_object_set_new(result, "recv_cq", json_integer(qp->recv_cq));
    if (qp->has_srq)
        json_object_set_new(result, "srq", json_integer(qp->srq));
    json_object_set_new(result, "send_waits_for", send_wait(qp->state, qp_status(qp->send)));
    json_object_set_new(result, "recv_waits_for", recv_wait(qp));
    return result;
}

static json_t *describe_cq(const struct hca_cq_report *cq)
{
    struct hca_cq_status status;

    memcpy(&status, &cq->status, sizeof(status));
    json_t *notice = cq->notice == HCA_CQ_NOTICE_NONE ? json_string("none")
                     : cq->notice == HCA_CQ_NOTICE_INTERRUPT
                         ? json_sprintf("interrupt %u", cq->target)
                         : json_sprintf("event queue %u", cq->target);
    const char *wait = status.overrun ? "its destruction, after an overrun"
                       : status.held  ? "its moderation count or time"
                       : status.armed ? "an entry, to give a notice"
                                      : "software to poll or arm it";

    return json_pack("{s:i, s:i, s:i, s:i, s:o, s:s}", "cq", (uint16_t)cq->handle, "page", cq->page,
                     "entries", 1 << cq->log_size, "unreleased", status.unread, "notice", notice,
                     "waits_for", wait);
}

static enum hca_status collect(struct hca_device *device, json_t *qps, json_t *cqs)
{
    struct hca_qp_report qp = {0};
    struct hca_cq_report cq = {0};
    enum hca_status status;

    do {
        status = hca_list_qps(device, qp.next, &qp);
        if (status != HCA_STATUS_OK)
            return status;
        if (qp.handle)
            json_array_append_new(qps, describe_qp(&qp));
    } while (qp.next);
    do {
        status = hca_list_cqs(device, cq.next, &cq);
        if (status == HCA_STATUS_OK && cq.handle)
            json_array_append_new(cqs, describe_cq(&cq));
    } while (status == HCA_STATUS_OK && cq.next);
    return status;
}

int dump_queues(const struct invocation *call)
{
    struct hca_device *device = open_driver(call);

    if (!device)
        return EXIT_FAILURE;
    json_auto_t *qps = json_array();
    json_auto_t *cqs = json_array();
    enum hca_status status = collect(device, qps, cqs);
    close_driver(call, device);
    if (status != HCA_STATUS_OK)
        return fail(EXIT_FAILURE, "cannot list the queues of %s: %s", call->name,
                    hca_status_text(status));
    if (call->json)
        return print_result(call, json_pack("{s:O, s:O}", "qps", qps, "cqs", cqs));

    printf("QPs of %s: %zu. CQs: %zu.\n", call->name, json_array_size(qps), json_array_size(cqs));
    json_array_extend(qps, cqs);
    for (size_t i = 0; i < json_array_size(qps); i++) {
        putchar('\n');
        print_result(call, json_incref(json_array_get(qps, i)));
    }
    return EXIT_SUCCESS;
}
