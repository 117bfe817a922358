// What the user and the timers do to a connection.
#include "cm_internal.h"

enum { TIMEOUT_UNIT_NS = 4096, PSN_MASK = 0xffffff };

static bool id_is_taken(const struct cm *cm, uint32_t id)
{
    for (const struct cm_connection *each = cm->connections; each; each = each->next)
        if (each->local_id == id)
            return true;
    return id == 0;
}

void cm_adopt(struct cm *cm, struct cm_connection *connection, const struct cm_route *route)
{
    uint32_t id = cm->host.random(cm->host.context);
    while (id_is_taken(cm, id))
        id++;
    *connection = (struct cm_connection){.route = *route,
                                         .next = cm->connections,
                                         .transaction = id,
                                         .local_id = id,
                                         .response_timeout = cm->response_timeout,
                                         .max_retries = cm->retries};
    connection->terms.recv_psn = cm->host.random(cm->host.context) & PSN_MASK;
    cm->connections = connection;
}

void cm_forget(struct cm *cm, struct cm_connection *connection)
{
    struct cm_connection **link = &cm->connections;
    while (*link && *link != connection)
        link = &(*link)->next;
    if (*link)
        *link = connection->next;
    connection->state = CM_STATE_FREE;
}

void cm_resend(struct cm *cm, const struct cm_connection *connection)
{
    const struct cm_route *route = &connection->route;
    cm->host.send(cm->host.context, &route->local.ip, &route->remote.ip, connection->last_sent);
}

// Completes the message with the connection's IDs, sends it, and keeps it for repeating.
static bool cm_send(struct cm *cm, struct cm_connection *connection, struct cm_message *message)
{
    message->transaction = connection->transaction;
    message->sender_id = connection->local_id;
    message->receiver_id = connection->remote_id;
    message->route = connection->route;
    message->guid = cm->guid;
    message->psn = connection->terms.recv_psn;
    if (!cm_write_mad(message, connection->last_sent))
        return false;
    cm_resend(cm, connection);
    return true;
}

void cm_start_timer(struct cm *cm, struct cm_connection *connection, uint8_t timeout)
{
    connection->timeout = CM_MIN(timeout, CM_LONGEST_TIMEOUT);
    connection->deadline_ns = cm->host.now_ns(cm->host.context) +
                              (uint64_t)TIMEOUT_UNIT_NS * (UINT32_C(1) << connection->timeout);
}

// Timewait outlasts both the QP's packets and the peer's next repetition.
void cm_enter(struct cm *cm, struct cm_connection *connection, enum cm_state state)
{
    const uint8_t response = connection->response_timeout;

    connection->state = state;
    connection->retries_left = connection->max_retries;
    if (state == CM_STATE_REQ_SENT || state == CM_STATE_REP_SENT || state == CM_STATE_DREQ_SENT)
        cm_start_timer(cm, connection, response);
    else if (state == CM_STATE_TIMEWAIT)
        cm_start_timer(cm, connection, CM_MAX(response, connection->terms.path.ack_timeout) + 1);
    else
        connection->deadline_ns = CM_NEVER;
}

bool cm_connect(struct cm *cm, struct cm_connection *connection, const struct cm_route *route,
                const struct cm_path *path, const struct cm_offer *offer, const void *data,
                size_t bytes)
{
    struct cm_message request = {route->service == CM_SERVICE_UD ? CM_SIDR_REQ : CM_REQ,
                                 .path = *path,
                                 .offer = *offer,
                                 .timeout = cm->response_timeout,
                                 .retries = cm->retries,
                                 .data = data,
                                 .data_bytes = bytes};
    if (connection->state != CM_STATE_FREE)
        return false;
    cm_adopt(cm, connection, route);
    connection->terms.path = *path;
    connection->terms.local = *offer;
    if (!cm_send(cm, connection, &request)) {
        cm_forget(cm, connection);
        return false;
    }
    cm_enter(cm, connection, CM_STATE_REQ_SENT);
    return true;
}

bool cm_accept(struct cm *cm, struct cm_connection *connection, const struct cm_offer *offer,
               const void *data, size_t bytes)
{
    struct cm_message reply = {cm_is_ud(connection) ? CM_SIDR_REP : CM_REP, .offer = *offer,
                               .data = data, .data_bytes = bytes};
    if (connection->state != CM_STATE_REQ_RECEIVED || !cm_send(cm, connection, &reply))
        return false;
    connection->terms.local = *offer;
    cm_enter(cm, connection, cm_is_ud(connection) ? CM_STATE_TIMEWAIT : CM_STATE_REP_SENT);
    return true;
}

bool cm_establish(struct cm *cm, struct cm_connection *connection)
{
    if (connection->state == CM_STATE_REP_RECEIVED)
        cm_send(cm, connection, &(struct cm_message){.attribute = CM_RTU});
    else if (connection->state != CM_STATE_REP_SENT)
        return false;
    cm_enter(cm, connection, CM_STATE_ESTABLISHED);
    return true;
}

bool cm_send_rejection(struct cm *cm, struct cm_connection *connection, uint16_t reason,
                       const void *data, size_t bytes)
{
    struct cm_message rejection = {CM_REJ, .subject = CM_OF_OTHER, .reason = reason, .data = data,
                                   .data_bytes = bytes};
    if (connection->state == CM_STATE_REQ_RECEIVED)
        rejection.subject = CM_OF_REQ;
    if (connection->state == CM_STATE_REP_RECEIVED)
        rejection.subject = CM_OF_REP;
    if (cm_is_ud(connection)) {
        rejection.attribute = CM_SIDR_REP;
        rejection.reason = CM_REASON_UD_REFUSED;
    }
    bool silent = cm_is_ud(connection) && !connection->passive; // A look-up cannot be withdrawn.
    if (!silent && !cm_send(cm, connection, &rejection))
        return false;
    cm_enter(cm, connection, CM_STATE_TIMEWAIT);
    return true;
}

bool cm_reject(struct cm *cm, struct cm_connection *connection, const void *data, size_t bytes)
{
    const enum cm_state state = connection->state;
    return (state == CM_STATE_REQ_RECEIVED || state == CM_STATE_REP_RECEIVED) &&
           cm_send_rejection(cm, connection, CM_REASON_REFUSED, data, bytes);
}

void cm_close(struct cm *cm, struct cm_connection *connection)
{
    switch (connection->state) {
    case CM_STATE_REQ_SENT:
        cm_send_rejection(cm, connection, CM_REASON_TIMEOUT, NULL, 0);
        break;
    case CM_STATE_REQ_RECEIVED:
    case CM_STATE_REP_SENT:
    case CM_STATE_REP_RECEIVED:
        cm_send_rejection(cm, connection, CM_REASON_REFUSED, NULL, 0);
        break;
    case CM_STATE_ESTABLISHED:
        connection->transaction = UINT64_C(1) << 32 | connection->local_id;
        cm_send(cm, connection,
                &(struct cm_message){CM_DREQ, .offer.qpn = connection->terms.remote.qpn});
        cm_enter(cm, connection, CM_STATE_DREQ_SENT);
        break;
    case CM_STATE_DREQ_RECEIVED:
        cm_send(cm, connection, &(struct cm_message){.attribute = CM_DREP});
        cm_enter(cm, connection, CM_STATE_TIMEWAIT);
        break;
    default:
        break;
    }
}

static void expire(struct cm *cm, struct cm_connection *connection)
{
    struct cm_event event = {CM_EVENT_UNREACHABLE, .reason = CM_REASON_TIMEOUT};

    if (connection->state == CM_STATE_TIMEWAIT) {
        event = (struct cm_event){.kind = CM_EVENT_FINISHED};
        cm_forget(cm, connection);
    } else if (connection->retries_left > 0) {
        connection->retries_left--;
        cm_resend(cm, connection);
        cm_start_timer(cm, connection, connection->timeout);
        return;
    } else if (connection->state == CM_STATE_DREQ_SENT) {
        event.kind = CM_EVENT_DISCONNECTED;
        cm_enter(cm, connection, CM_STATE_TIMEWAIT);
    } else {
        cm_send_rejection(cm, connection, CM_REASON_TIMEOUT, NULL, 0);
    }
    cm->host.event(cm->host.context, connection, &event);
}

static struct cm_connection *most_urgent(const struct cm *cm)
{
    struct cm_connection *first = cm->connections;
    for (struct cm_connection *each = first; each; each = each->next)
        if (each->deadline_ns < first->deadline_ns)
            first = each;
    return first;
}

uint64_t cm_next_deadline(const struct cm *cm)
{
    return cm->connections ? most_urgent(cm)->deadline_ns : CM_NEVER;
}

// A handler may change the list, so each turn searches it afresh.
void cm_run_timers(struct cm *cm)
{
    const uint64_t now_ns = cm->host.now_ns(cm->host.context);
    while (cm_next_deadline(cm) <= now_ns)
        expire(cm, most_urgent(cm));
}
