// The InfiniBand connection manager with rdma_cm's IP addressing, for one function of an adapter.
// It is freestanding C that allocates nothing and touches no QP: it exchanges MADs through
// `struct cm_host`, and tells its user what to set a QP to. cm_port.h carries the MADs over QP1.
//
//   active side                                      passive side
//   cm_connect          ------------ REQ ----------> admit(), CM_EVENT_REQUEST
//   CM_EVENT_REPLY      <----------- REP ----------- QP to RTS, cm_accept
//   QP to RTS, cm_establish -------- RTU ----------> CM_EVENT_ESTABLISHED
//   QP to ERROR, cm_close ---------- DREQ ---------> CM_EVENT_DISCONNECTED
//   CM_EVENT_DISCONNECTED <--------- DREP ---------- QP to ERROR, cm_close
//   CM_EVENT_FINISHED             (timewait)         CM_EVENT_FINISHED
//
// With CM_SERVICE_UD the exchange only looks up a QP (SIDR), and ends with CM_EVENT_REPLY.
//
// The caller runs one call at a time. Events come only from cm_receive and cm_run_timers, and their
// handler may make any other call.
#ifndef CM_H
#define CM_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CM_NEVER UINT64_MAX

enum { CM_MAD_BYTES = 256 };

// The most private data that each message takes. It is padded with zeros, and arrives so.
enum {
    CM_REQUEST_DATA_BYTES = 56,
    CM_REPLY_DATA_BYTES = 196,
    CM_REJECT_DATA_BYTES = 148,
    CM_UD_REQUEST_DATA_BYTES = 180,
    CM_UD_REPLY_DATA_BYTES = 136, // Also of a rejection.
};

// Timeouts are codes: 4.096 us times 2 to that power. These are Linux's.
enum { CM_USUAL_RESPONSE_TIMEOUT = 20, CM_USUAL_RETRIES = 15, CM_USUAL_ACK_TIMEOUT = 19 };

enum cm_space { CM_SPACE_TCP = 0x106, CM_SPACE_UDP = 0x111 }; // RDMA_PS_*; others work too.
enum cm_service { CM_SERVICE_RC, CM_SERVICE_UC, CM_SERVICE_UD };

// The reasons that this side gives. A peer may give others.
enum cm_reason {
    CM_REASON_UD_NO_LISTENER = 1,
    CM_REASON_UD_REFUSED = 2,
    CM_REASON_TIMEOUT = 4,
    CM_REASON_NO_LISTENER = 8,
    CM_REASON_BAD_SERVICE = 9,
    CM_REASON_STALE = 10,
    CM_REASON_BAD_GID = 12,
    CM_REASON_BAD_MTU = 26,
    CM_REASON_REFUSED = 28,
};

struct cm_ip { // As a GID: IPv6, or IPv4 as ::ffff:a.b.c.d.
    uint8_t bytes[16];
};

struct cm_endpoint {
    struct cm_ip ip;
    uint16_t port;
};

struct cm_route {
    struct cm_endpoint local, remote;
    uint16_t space;  // An enum cm_space.
    uint8_t service; // An enum cm_service.
    // 0, or above 32 bits a service that has no IP addressing. It replaces `space` and the ports.
    uint64_t service_id;
};

// A path on InfiniBand, from a path record. A request carries it, but a passive side takes it from
// the packet: its host fills it in at CM_EVENT_REQUEST. On RoCE it is all zero.
struct cm_ib_path {
    struct cm_ip local_gid, remote_gid;
    uint16_t local_lid, remote_lid, pkey;
    uint8_t sl, rate;
    bool global; // Packets have a GRH.
};

// What the active side chooses for both.
struct cm_path {
    uint32_t flow_label;
    uint8_t mtu; // 0 for 256 bytes, up to 4 for 4,096.
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t ack_timeout;
    uint8_t retry_count;
    struct cm_ib_path ib;
};

// What each side says of itself.
struct cm_offer {
    uint32_t qpn;
    uint32_t qkey;           // Of UD.
    uint8_t responder_depth; // READs and atomics that it takes at once,
    uint8_t read_depth;      // and that it sends: at most the other side's `responder_depth`.
    uint8_t rnr_retry;       // For the other side's QP.
    bool srq;
    bool flow_control;
};

// All that a QP needs, from CM_EVENT_REQUEST or CM_EVENT_REPLY on.
struct cm_terms {
    struct cm_path path;
    struct cm_offer local; // On the passive side, the most that the peer suits until cm_accept.
    struct cm_offer remote;
    uint32_t recv_psn;
    uint32_t send_psn;
};

enum cm_state {
    CM_STATE_FREE, // The storage is its owner's. Zeroed storage is in this state.
    CM_STATE_REQ_SENT,
    CM_STATE_REQ_RECEIVED,
    CM_STATE_REP_SENT,
    CM_STATE_REP_RECEIVED,
    CM_STATE_ESTABLISHED,
    CM_STATE_DREQ_SENT,
    CM_STATE_DREQ_RECEIVED,
    CM_STATE_TIMEWAIT, // Over, but still answering duplicates.
};

// Lent to the manager from cm_connect or admit() until CM_EVENT_FINISHED or cm_forget.
struct cm_connection {
    enum cm_state state; // These three may be read.
    struct cm_route route;
    struct cm_terms terms;

    struct cm_connection *next;
    uint64_t deadline_ns;
    uint64_t transaction;
    uint32_t local_id, remote_id;
    bool passive;
    uint8_t response_timeout, max_retries;
    uint8_t timeout, retries_left; // Of `last_sent`.
    uint8_t last_sent[CM_MAD_BYTES];
};

enum cm_event_kind {
    CM_EVENT_REQUEST,      // Answer, now or later, with cm_accept or cm_reject.
    CM_EVENT_REPLY,        // Answer with cm_establish or cm_reject, unless UD.
    CM_EVENT_ESTABLISHED,  // On the passive side.
    CM_EVENT_REJECTED,     // With a `reason`.
    CM_EVENT_UNREACHABLE,  // A REQ or REP was never answered.
    CM_EVENT_DISCONNECTED, // Answer with cm_close. CM_REASON_TIMEOUT if our DREQ got no answer.
    CM_EVENT_FINISHED,     // Always the last: the storage is free.
};

struct cm_event {
    enum cm_event_kind kind;
    uint16_t reason;
    const uint8_t *data; // Private data, which lasts until the handler returns.
    size_t data_bytes;
};

enum cm_admission {
    CM_ADMIT,
    CM_NO_LISTENER, // The request is rejected.
    CM_BUSY,        // It is ignored, and the peer will repeat it.
};

struct cm_host {
    void *context; // The first argument of every call.
    // It may lose the MAD, but must not call the manager.
    void (*send)(void *context, const struct cm_ip *from, const struct cm_ip *to,
                 const uint8_t mad[CM_MAD_BYTES]);
    // A new request has come. With CM_ADMIT, `*storage` is a free connection for it.
    enum cm_admission (*admit)(void *context, const struct cm_route *route,
                               struct cm_connection **storage);
    void (*event)(void *context, struct cm_connection *connection, const struct cm_event *event);
    uint64_t (*now_ns)(void *context);
    uint32_t (*random)(void *context); // For connection IDs and first PSNs.
};

// Fill in the first six members, and zero the rest.
struct cm {
    struct cm_host host;
    uint64_t guid;
    uint8_t response_timeout; // Up to 24.
    uint8_t retries;          // Up to 15.
    bool infiniband;          // A function's GID is then not its IP address.
    bool takes_service_ids;   // Without this, a request that has one finds no listener.

    struct cm_connection *connections;
    uint32_t dropped; // MADs that were malformed, or fitted no connection in its state.
};

// Takes what came to QP1, with the addresses of its IP header. Any bytes are safe.
void cm_receive(struct cm *cm, const struct cm_ip *from, const struct cm_ip *to, const uint8_t *mad,
                size_t bytes);

// Repeats or gives up what is overdue. Call it again by cm_next_deadline, which any call may move.
void cm_run_timers(struct cm *cm);
uint64_t cm_next_deadline(const struct cm *cm); // Or CM_NEVER.

// These give false, and do nothing, in the wrong state or with too much data.
bool cm_connect(struct cm *cm, struct cm_connection *connection, const struct cm_route *route,
                const struct cm_path *path, const struct cm_offer *offer, const void *data,
                size_t bytes);
bool cm_accept(struct cm *cm, struct cm_connection *connection, const struct cm_offer *offer,
               const void *data, size_t bytes);
bool cm_reject(struct cm *cm, struct cm_connection *connection, const void *data, size_t bytes);
// After CM_EVENT_REPLY. Or on the passive side, with no event, when data has overtaken the RTU.
bool cm_establish(struct cm *cm, struct cm_connection *connection);

// Ends a connection in any state, with the REJ, DREQ or DREP that the state calls for.
void cm_close(struct cm *cm, struct cm_connection *connection);
// Takes the storage back at once and in silence, as from a connection in timewait.
void cm_forget(struct cm *cm, struct cm_connection *connection);

// Whether a MAD is a request that the manager may admit, or names one of its connections.
bool cm_claims(const struct cm *cm, const uint8_t mad[CM_MAD_BYTES]);

bool cm_is_ipv4(const struct cm_ip *ip);
bool cm_same_ip(const struct cm_ip *a, const struct cm_ip *b);

#ifdef __cplusplus
}
#endif
#endif
