// What each message does to a connection. A handler gives false if the message fits no state.
// Only the address that a connection was made with can reach it.
#include "cm_internal.h"

static bool is_between(const struct cm_connection *connection, const struct cm_route *route)
{
    return cm_same_ip(&connection->route.remote.ip, &route->remote.ip) &&
           cm_same_ip(&connection->route.local.ip, &route->local.ip);
}

// A request, and the REJ that withdraws it, bear only their sender's ID.
static bool concerns(const struct cm_message *message, const struct cm_connection *connection)
{
    if (cm_is_ud(connection) != (message->attribute >= CM_SIDR_REQ) ||
        !is_between(connection, &message->route))
        return false;
    if (message->receiver_id == 0) {
        return connection->passive && connection->remote_id == message->sender_id &&
               (message->attribute == CM_REQ || message->attribute == CM_SIDR_REQ ||
                message->attribute == CM_REJ);
    }
    bool knows_peer = connection->passive || connection->remote_id != 0;
    return connection->local_id == message->receiver_id &&
           (!knows_peer || connection->remote_id == message->sender_id);
}

static bool report(struct cm *cm, struct cm_connection *connection, enum cm_state state,
                   enum cm_event_kind kind, const struct cm_message *message)
{
    const struct cm_event event = {kind, message->reason, message->data, message->data_bytes};
    cm_enter(cm, connection, state);
    cm->host.event(cm->host.context, connection, &event);
    return true;
}

// For an answer that is never repeated unasked, and so needs no connection.
static bool answer(struct cm *cm, const struct cm_message *message, struct cm_message *reply)
{
    uint8_t mad[CM_MAD_BYTES];

    reply->transaction = message->transaction;
    reply->receiver_id = message->sender_id;
    reply->route = message->route;
    cm_write_mad(reply, mad);
    cm->host.send(cm->host.context, &message->route.local.ip, &message->route.remote.ip, mad);
    return true;
}

static bool refuse(struct cm *cm, const struct cm_message *request, uint16_t reason)
{
    enum cm_attribute attribute = request->attribute == CM_REQ ? CM_REJ : CM_SIDR_REP;
    return answer(cm, request,
                  &(struct cm_message){attribute, .subject = CM_OF_REQ, .reason = reason});
}

static bool ask_for_patience(struct cm *cm, const struct cm_connection *connection,
                             const struct cm_message *message)
{
    return answer(cm, message,
                  &(struct cm_message){CM_MRA, .sender_id = connection->local_id,
                                       .subject = connection->passive ? CM_OF_REQ : CM_OF_REP,
                                       .timeout = CM_LONGEST_TIMEOUT});
}

// A peer that offers a QP which is already connected to us has lost that connection, as by a
// restart. Both the old one and the new one end.
static bool end_stale_connection(struct cm *cm, const struct cm_message *message)
{
    for (struct cm_connection *old = cm->connections; old; old = old->next) {
        if (old->state < CM_STATE_REQ_RECEIVED || old->state > CM_STATE_ESTABLISHED ||
            cm_is_ud(old) || old->terms.remote.qpn != message->offer.qpn ||
            !cm_same_ip(&old->route.remote.ip, &message->route.remote.ip))
            continue;
        if (old->state == CM_STATE_ESTABLISHED) {
            cm_close(cm, old);
        } else {
            cm_send_rejection(cm, old, CM_REASON_STALE, NULL, 0);
            cm->host.event(cm->host.context, old,
                           &(struct cm_event){CM_EVENT_REJECTED, .reason = CM_REASON_STALE});
        }
        return true;
    }
    return false;
}

static void take_offer(struct cm_connection *connection, const struct cm_message *message)
{
    connection->remote_id = message->sender_id;
    connection->terms.remote = message->offer;
    connection->terms.send_psn = message->psn;
}

static bool on_new_request(struct cm *cm, struct cm_message *request)
{
    const bool ud = request->attribute == CM_SIDR_REQ;
    struct cm_connection *connection = NULL;

    if (cm->infiniband && request->reason == CM_REASON_BAD_GID)
        request->reason = 0;
    if (request->route.service_id && !cm->takes_service_ids)
        request->reason = CM_REASON_NO_LISTENER;
    if (request->reason)
        return refuse(cm, request, request->reason);
    if (!ud && end_stale_connection(cm, request))
        return refuse(cm, request, CM_REASON_STALE);
    enum cm_admission admission = cm->host.admit(cm->host.context, &request->route, &connection);
    if (admission == CM_NO_LISTENER)
        return refuse(cm, request, ud ? CM_REASON_UD_NO_LISTENER : CM_REASON_NO_LISTENER);
    if (admission == CM_BUSY)
        return true;

    cm_adopt(cm, connection, &request->route);
    take_offer(connection, request);
    connection->passive = true;
    connection->transaction = request->transaction;
    connection->response_timeout = CM_MAX(cm->response_timeout, request->timeout);
    connection->max_retries = request->retries;
    connection->terms.path = request->path;
    connection->terms.local.responder_depth = request->offer.read_depth;
    connection->terms.local.read_depth = request->offer.responder_depth;
    return report(cm, connection, CM_STATE_REQ_RECEIVED, CM_EVENT_REQUEST, request);
}

static bool on_repeated_request(struct cm *cm, struct cm_connection *connection,
                                const struct cm_message *request)
{
    const enum cm_attribute last = cm_mad_attribute(connection->last_sent);

    if (connection->state == CM_STATE_REQ_RECEIVED)
        return cm_is_ud(connection) || ask_for_patience(cm, connection, request);
    if (connection->state == CM_STATE_REP_SENT || last == CM_REJ || last == CM_SIDR_REP)
        cm_resend(cm, connection);
    else if (connection->state == CM_STATE_TIMEWAIT)
        refuse(cm, request, CM_REASON_STALE);
    return true;
}

static bool on_reply(struct cm *cm, struct cm_connection *connection, struct cm_message *reply)
{
    const enum cm_attribute last = cm_mad_attribute(connection->last_sent);
    struct cm_offer *local = &connection->terms.local;

    if (connection->state == CM_STATE_REP_RECEIVED)
        return ask_for_patience(cm, connection, reply);
    if (!connection->passive && (last == CM_RTU || last == CM_REJ)) {
        cm_resend(cm, connection);
        return true;
    }
    if (connection->state != CM_STATE_REQ_SENT)
        return false;

    const bool stale = end_stale_connection(cm, reply);
    if (connection->state != CM_STATE_REQ_SENT) // The old connection's handler has ended it.
        return true;
    take_offer(connection, reply);
    if (stale) {
        connection->state = CM_STATE_REP_RECEIVED;
        cm_send_rejection(cm, connection, CM_REASON_STALE, NULL, 0);
        return report(cm, connection, CM_STATE_TIMEWAIT, CM_EVENT_REJECTED,
                      &(struct cm_message){.reason = CM_REASON_STALE});
    }
    local->responder_depth = CM_MIN(local->responder_depth, reply->offer.read_depth);
    local->read_depth = CM_MIN(local->read_depth, reply->offer.responder_depth);
    return report(cm, connection, CM_STATE_REP_RECEIVED, CM_EVENT_REPLY, reply);
}

static bool on_ready(struct cm *cm, struct cm_connection *connection,
                     const struct cm_message *ready)
{
    if (connection->state == CM_STATE_REP_SENT)
        return report(cm, connection, CM_STATE_ESTABLISHED, CM_EVENT_ESTABLISHED, ready);
    if (cm_mad_attribute(connection->last_sent) != CM_REJ)
        return false;
    cm_resend(cm, connection);
    return true;
}

// Only a longer timeout restarts the timer, so a peer cannot keep us waiting for ever.
static bool on_receipt(struct cm *cm, struct cm_connection *connection,
                       const struct cm_message *receipt)
{
    const uint8_t timeout = CM_MIN(receipt->timeout, CM_LONGEST_TIMEOUT);

    if (!(connection->state == CM_STATE_REQ_SENT && receipt->subject == CM_OF_REQ) &&
        !(connection->state == CM_STATE_REP_SENT && receipt->subject == CM_OF_REP))
        return false;
    if (timeout > connection->timeout)
        cm_start_timer(cm, connection, timeout);
    return true;
}

static bool on_rejection(struct cm *cm, struct cm_connection *connection,
                         const struct cm_message *rejection)
{
    if (connection->state == CM_STATE_DREQ_SENT)
        return report(cm, connection, CM_STATE_TIMEWAIT, CM_EVENT_DISCONNECTED,
                      &(struct cm_message){.reason = 0});
    return connection->state <= CM_STATE_ESTABLISHED &&
           report(cm, connection, CM_STATE_TIMEWAIT, CM_EVENT_REJECTED, rejection);
}

// With no connection left, the DREP that we sent must have been lost.
static bool on_disconnect(struct cm *cm, struct cm_connection *connection,
                          const struct cm_message *request)
{
    struct cm_message reply = {CM_DREP, .sender_id = request->receiver_id};

    if (!connection || connection->state == CM_STATE_TIMEWAIT)
        return answer(cm, request, &reply);
    if (connection->state < CM_STATE_REP_SENT || request->offer.qpn != connection->terms.local.qpn)
        return false;
    if (connection->state == CM_STATE_DREQ_RECEIVED)
        return true;
    if (connection->state == CM_STATE_DREQ_SENT) {
        answer(cm, request, &reply);
        return report(cm, connection, CM_STATE_TIMEWAIT, CM_EVENT_DISCONNECTED, request);
    }
    connection->transaction = request->transaction;
    return report(cm, connection, CM_STATE_DREQ_RECEIVED, CM_EVENT_DISCONNECTED, request);
}

static bool on_ud_reply(struct cm *cm, struct cm_connection *connection,
                        const struct cm_message *reply)
{
    if (connection->state != CM_STATE_REQ_SENT)
        return false;
    take_offer(connection, reply);
    return report(cm, connection, CM_STATE_TIMEWAIT,
                  reply->reason ? CM_EVENT_REJECTED : CM_EVENT_REPLY, reply);
}

static bool dispatch(struct cm *cm, struct cm_message *message)
{
    struct cm_connection *connection = cm->connections;
    while (connection && !concerns(message, connection))
        connection = connection->next;

    if (message->attribute == CM_DREQ)
        return on_disconnect(cm, connection, message);
    if (message->attribute == CM_REQ || message->attribute == CM_SIDR_REQ)
        return connection ? on_repeated_request(cm, connection, message)
                          : on_new_request(cm, message);
    if (!connection)
        return false;
    switch (message->attribute) {
    case CM_MRA:
        return on_receipt(cm, connection, message);
    case CM_REJ:
        return on_rejection(cm, connection, message);
    case CM_REP:
        return on_reply(cm, connection, message);
    case CM_RTU:
        return on_ready(cm, connection, message);
    case CM_DREP:
        return connection->state == CM_STATE_DREQ_SENT &&
               report(cm, connection, CM_STATE_TIMEWAIT, CM_EVENT_DISCONNECTED, message);
    case CM_SIDR_REP:
        return on_ud_reply(cm, connection, message);
    default:
        return false;
    }
}

bool cm_claims(const struct cm *cm, const uint8_t mad[CM_MAD_BYTES])
{
    const struct cm_ip nobody = {{0}};
    struct cm_message message;

    cm_read_mad(mad, CM_MAD_BYTES, &nobody, &nobody, &message);
    if (message.attribute == CM_REQ || message.attribute == CM_SIDR_REQ)
        return !message.route.service_id || cm->takes_service_ids;
    for (const struct cm_connection *each = cm->connections; each; each = each->next) {
        if (message.receiver_id ? each->local_id == message.receiver_id
                                : each->remote_id == message.sender_id)
            return true;
    }
    return false;
}

void cm_receive(struct cm *cm, const struct cm_ip *from, const struct cm_ip *to, const uint8_t *mad,
                size_t bytes)
{
    struct cm_message message;

    cm_read_mad(mad, bytes, from, to, &message);
    if (!dispatch(cm, &message))
        cm->dropped++;
}
