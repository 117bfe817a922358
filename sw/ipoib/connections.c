// Connected mode. As on Linux, each side opens a connection of its own for what it sends.
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "sw/ipoib/ipoib.h"

enum {
    MOST_CONNECTIONS = 128,
    RECEIVES = 32,
    RECEIVE_BYTES = CONNECTED_MTU + EXTENDED_HEADER_BYTES,
    LEAST_RECEIVE_BYTES = 1280 + EXTENDED_HEADER_BYTES, // IPv6's least MTU.
    CM_RETRIES = 3,
    ACK_TIMEOUT = 14, // 67 ms.
    RETRIES = 7,
    RNR_RETRIES = 6, // Not for ever: a peer that has stopped must give the packets back.
    RNR_TIMER = 14,  // 1.28 ms.
    NS_PER_MS = 1000000,
};
_Static_assert(MOST_CONNECTIONS *RECEIVES < MOST_RECEIVES - 1024, "the CQ holds these and UD's");

struct connection {
    struct cm_connection exchange;
    struct queue queue;
    struct peer *peer; // That it is for, if this side opened it and it is not closed.
    uint64_t used_ms;
};

// Where the manager's MADs go. To the manager it is just an address.
union endpoint {
    struct cm_ip ip;
    struct {
        __be16 lid;
        uint8_t sl;
        bool has_grh;
        uint8_t zeros[4];
        uint8_t guid[8]; // Of the GID, with a GRH.
    };
};

static struct cm manager;
static unsigned connection_count;

static ib_mad_addr_t address_of(const struct cm_ip *ip)
{
    const union endpoint endpoint = {*ip};
    ib_mad_addr_t address = {htobe32(HCA_GENERAL_SERVICES_QPN), htobe32(HCA_GENERAL_SERVICES_QKEY),
                             endpoint.lid, endpoint.sl, .grh_present = endpoint.has_grh};

    memcpy(address.gid, ipoib.own.gid, sizeof(address.gid) - sizeof(endpoint.guid));
    memcpy(&address.gid[sizeof(address.gid) - sizeof(endpoint.guid)], endpoint.guid,
           sizeof(endpoint.guid));
    return address;
}

static struct cm_ip endpoint_of(__be16 lid, uint8_t sl, const uint8_t *gid)
{
    union endpoint endpoint = {.lid = lid, .sl = sl, .has_grh = gid != NULL};

    if (gid)
        memcpy(endpoint.guid, &gid[HCA_GID_BYTES - sizeof(endpoint.guid)], sizeof(endpoint.guid));
    return endpoint.ip;
}

static void receive(struct queue *queue, const struct hca_completion *completion,
                    const uint8_t *data)
{
    struct connection *connection = OWNER(queue, struct connection, queue);

    connection->used_ms = now_ms();
    ipoib_receive(data, completion->length);
}

void connections_close(struct connection *connection)
{
    if (connection->peer) {
        connection->peer->connection = NULL;
        connection->peer->receive_bytes = 0;
        connection->peer = NULL;
    }
    queue_close(&connection->queue);
    cm_close(&manager, &connection->exchange);
}

// What waits for it gets another connection or, if this one never came about, datagrams.
static void end(struct connection *connection)
{
    struct peer *peer = connection->peer;

    if (peer && !peer->receive_bytes)
        peer->refused_ms = now_ms();
    connections_close(connection);
    if (peer)
        peers_release(peer);
}

static void fail(struct queue *queue)
{
    end(OWNER(queue, struct connection, queue));
}

static struct connection *create(uint32_t receives)
{
    const struct hca_qp_attributes attributes = {.change = HCA_QP_CHANGE_ACCESS_MASK};

    if (connection_count == MOST_CONNECTIONS) {
        WARN_ONCE("%s has its most connections, %d", ipoib.netdev.name, MOST_CONNECTIONS);
        return NULL;
    }
    struct connection *connection = allocate(sizeof(*connection));
    connection->queue = (struct queue){&ipoib.adapter, HCA_SERVICE_RC, receives,
                                       RECEIVE_BYTES,  receive,        .fail = fail};
    connection->used_ms = now_ms();
    const enum hca_status status = queue_open(&connection->queue, &attributes);
    if (status) {
        WARN_ONCE("%s cannot make a connection: %s", ipoib.netdev.name, hca_status_text(status));
        free(connection);
        return NULL;
    }
    connection_count++;
    return connection;
}

static bool start_queue(const struct connection *connection)
{
    const struct cm_terms *terms = &connection->exchange.terms;
    const ib_mad_addr_t peer = address_of(&connection->exchange.route.remote.ip);
    struct hca_qp_attributes attributes = {
        .remote_qpn = terms->remote.qpn,
        .recv_psn = terms->recv_psn,
        .send_psn = terms->send_psn,
        .mtu = terms->path.mtu,
        .dlid = be16toh(peer.lid),
        .rnr_timer = RNR_TIMER,
        .ack_timeout = terms->path.ack_timeout,
        .retry_count = terms->path.retry_count,
        .rnr_retry = RNR_RETRIES,
        .route = {.sl = peer.sl, .lacks_grh = !peer.grh_present}};

    memcpy(attributes.route.destination, peer.gid, sizeof(peer.gid));
    return !queue_move(&connection->queue, HCA_QP_STATE_RTR,
                       HCA_QP_CHANGE_PATH_MASK | HCA_QP_CHANGE_MTU_MASK |
                           HCA_QP_CHANGE_REMOTE_QPN_MASK | HCA_QP_CHANGE_RECV_PSN_MASK |
                           HCA_QP_CHANGE_RESPONDER_DEPTH_MASK | HCA_QP_CHANGE_RNR_TIMER_MASK,
                       attributes) &&
           !queue_move(&connection->queue, HCA_QP_STATE_RTS,
                       HCA_QP_CHANGE_SEND_PSN_MASK | HCA_QP_CHANGE_READ_DEPTH_MASK |
                           HCA_QP_CHANGE_ACK_TIMEOUT_MASK | HCA_QP_CHANGE_RETRY_COUNT_MASK |
                           HCA_QP_CHANGE_RNR_RETRY_MASK,
                       attributes);
}

static struct cm_offer offer(const struct connection *connection, uint8_t greeting[GREETING_BYTES])
{
    const size_t header_bytes =
        ipoib.own.flags & FLAG_DEFERS ? EXTENDED_HEADER_BYTES : HEADER_BYTES;

    wire_write_greeting(&ipoib.own, CONNECTED_MTU + header_bytes, greeting);
    return (struct cm_offer){hca_qp_number(connection->queue.qp), .rnr_retry = RNR_RETRIES};
}

void connections_open(struct peer *peer)
{
    struct connection *connection = create(1);
    const struct cm_route route = {.remote.ip = endpoint_of(htobe16(peer->path.ib.remote_lid),
                                                            peer->path.ib.sl, peer->address.gid),
                                   .service_id = SERVICE_ID_BASE + wire_qpn(&peer->address)};
    struct cm_path path = peer->path;
    uint8_t greeting[GREETING_BYTES];

    if (!connection) {
        peer->refused_ms = now_ms();
        return;
    }
    connection->peer = peer;
    peer->connection = connection;
    path.ack_timeout = ACK_TIMEOUT;
    path.retry_count = RETRIES;
    const struct cm_offer own = offer(connection, greeting);
    cm_connect(&manager, &connection->exchange, &route, &path, &own, greeting, sizeof(greeting));
}

void connections_send(struct peer *peer, struct packet *packet)
{
    peer->connection->used_ms = now_ms();
    ipoib_send(&peer->connection->queue, peer, packet, peer->receive_bytes,
               (struct hca_send_request){0});
}

static enum cm_admission admit(void *context, const struct cm_route *route,
                               struct cm_connection **storage)
{
    (void)context;
    if (route->service_id != SERVICE_ID_BASE + wire_qpn(&ipoib.own) ||
        route->service != CM_SERVICE_RC)
        return CM_NO_LISTENER;
    struct connection *connection = create(RECEIVES);
    if (!connection)
        return CM_NO_LISTENER;
    *storage = &connection->exchange;
    return CM_ADMIT;
}

static bool accept_request(struct connection *connection)
{
    uint8_t greeting[GREETING_BYTES];
    const struct cm_offer own = offer(connection, greeting);

    return start_queue(connection) &&
           cm_accept(&manager, &connection->exchange, &own, greeting, sizeof(greeting));
}

static bool take_reply(struct connection *connection, const uint8_t *greeting)
{
    const uint32_t receive_bytes = wire_read_greeting(greeting);

    if (receive_bytes < LEAST_RECEIVE_BYTES || !start_queue(connection))
        return false;
    cm_establish(&manager, &connection->exchange);
    connection->peer->receive_bytes = MIN(receive_bytes, RECEIVE_BYTES);
    connection->peer->refused_ms = 0;
    peers_release(connection->peer);
    return true;
}

static void handle(void *context, struct cm_connection *exchange, const struct cm_event *event)
{
    struct connection *connection = OWNER(exchange, struct connection, exchange);

    (void)context;
    if (event->kind == CM_EVENT_ESTABLISHED ||
        (event->kind == CM_EVENT_REQUEST && accept_request(connection)) ||
        (event->kind == CM_EVENT_REPLY && take_reply(connection, event->data)))
        return;
    end(connection);
    if (event->kind == CM_EVENT_FINISHED) {
        connection_count--;
        free(connection);
    }
}

static void send_mad(void *context, const struct cm_ip *from, const struct cm_ip *to,
                     const uint8_t mad[CM_MAD_BYTES])
{
    const ib_mad_addr_t address = address_of(to);

    (void)context, (void)from;
    management_tell(&address, mad);
}

static uint64_t now_ns(void *context)
{
    (void)context;
    return now_ms() * NS_PER_MS;
}

static uint32_t random_number(void *context)
{
    (void)context;
    return arc4random();
}

void connections_start(void)
{
    manager = (struct cm){{NULL, send_mad, admit, handle, now_ns, random_number},
                          hca_query_device(ipoib.adapter.driver)->guid,
                          CM_USUAL_RESPONSE_TIMEOUT,
                          CM_RETRIES,
                          .infiniband = true,
                          .takes_service_ids = true};
}

void connections_take_mad(const ib_user_mad_t *mad, size_t bytes)
{
    const struct cm_ip own = {{0}};
    const struct cm_ip from =
        endpoint_of(mad->addr.lid, mad->addr.sl, mad->addr.grh_present ? mad->addr.gid : NULL);

    cm_receive(&manager, &from, &own, mad->data, bytes);
}

// A peer that is killed never says that its connection is over.
static void close_unused_since(uint64_t time_ms)
{
    for (struct cm_connection *each = manager.connections; each; each = each->next) {
        struct connection *connection = OWNER(each, struct connection, exchange);

        if (connection->queue.qp && connection->used_ms <= time_ms)
            connections_close(connection);
    }
}

void connections_tick(void)
{
    cm_run_timers(&manager);
    if (now_ms() > IDLE_MS)
        close_unused_since(now_ms() - IDLE_MS);
}

void connections_close_all(void)
{
    close_unused_since(now_ms());
}
