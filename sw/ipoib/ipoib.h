// An IPoIB interface: a TUN device on a UD QP and, in connected mode, RC QPs. A process has at most
// one. A packet goes from ipoib.c by its IP address to neighbours.c, by its link address to
// peers.c, and from there to the UD QP or to connections.c. Each call that is given a packet takes
// it over.
#pragma once

#include "sw/ipoib/netdev.h"
#include "sw/subnet/sa.h"

enum {
    IDLE_MS = 120 * SECOND_MS,  // A peer or a connection that is unused for so long is given up,
    ANSWER_MS = 15 * SECOND_MS, // and so is a question, if even the news of its timeout is lost.
};

struct ipoib_options {
    bool connected;
    bool defers; // Checksums, to peers that say that they do too.
};

struct netdev *ipoib_start(const struct adapter *found, const char *name,
                           struct ipoib_options options);
void ipoib_stop(void); // Ends its connections and leaves its groups.

// The rest is for its own parts.

extern struct ipoib {
    struct adapter adapter;
    struct netdev netdev;
    struct queue datagrams;
    struct hca_port_info port;
    struct link_address own;
    struct umad_sa_mcmember_record broadcast; // Every other group copies its Q_Key and MTU.
} ipoib;

// Another interface, or a group.
struct peer {
    LIST_ENTRY(peer) entry;
    struct link_address address;
    struct cm_path path;
    struct hca_address *handle; // NULL until there is a path.
    unsigned sends;             // Datagrams that still need the handle.
    struct packet_list waiting; // For the path or the connection.
    uint32_t transaction;       // Of a question that is not yet answered, or 0.
    uint64_t asked_ms, used_ms;

    uint8_t joined;   // Of a group: the join states that the administrator has granted.
    bool is_wanted;   // The interface is to receive from it,
    bool is_attached; // and does.

    struct connection *connection; // The one that this side has opened, for sending.
    uint32_t receive_bytes;        // The longest message that it takes; 0 until it is established.
    uint64_t refused_ms;           // When one last could not be opened, or 0 once one has been.
};

// ipoib.c
void ipoib_joined(const struct umad_sa_mcmember_record *broadcast);
struct link_address ipoib_group(const struct in6_addr *ip);
// `most_bytes` is of a message, with its header.
void ipoib_send(const struct queue *queue, const struct peer *peer, struct packet *packet,
                size_t most_bytes, struct hca_send_request target);
void ipoib_receive(const uint8_t *message, size_t bytes);

// neighbours.c
void neighbours_send(const struct in6_addr *hop, struct packet *packet);
void neighbours_hear(const struct discovery *message);
void neighbours_announce(void); // The interface's addresses that are new.
void neighbours_tick(void);

// peers.c
void peers_send(const struct link_address *to, struct packet *packet);
void peers_release(struct peer *peer); // Sends what waits, if it now can.
void peers_set_groups(const struct link_address *groups, size_t count);
void peers_take_answer(const ib_user_mad_t *answer, size_t bytes);
void peers_tick(void);
void peers_leave_all(void);

// connections.c
void connections_start(void);
void connections_open(struct peer *peer);
void connections_send(struct peer *peer, struct packet *packet);
void connections_close(struct connection *connection);
void connections_take_mad(const ib_user_mad_t *mad, size_t bytes);
void connections_tick(void);
void connections_close_all(void);

// management.c
void management_start(bool connected);
uint32_t management_ask(union sa_query *query); // Gives the transaction.
void management_doubt(void);                    // The subnet may have a new manager.
void management_tell(const ib_mad_addr_t *to, const uint8_t mad[CM_MAD_BYTES]); // Of the CM.
