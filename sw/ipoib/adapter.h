// A function of an adapter, with the packets that are sent through it and its queues.
#pragma once

#include <sys/queue.h>

#include "sw/ipoib/loop.h"
#include "sw/ipoib/wire.h"
#include "sw/link/link.h"

enum { PACKETS = 64, PACKET_BYTES = 65536, MOST_RECEIVES = 8000 };

struct packet {
    STAILQ_ENTRY(packet) entry;
    struct adapter *adapter;
    const struct queue *queue; // While the adapter has it.
    unsigned *tally;           // Unless NULL, counts it until it is freed.
    struct encapsulation what;
    size_t bytes;
    uint8_t header[EXTENDED_HEADER_BYTES];
    uint8_t data[PACKET_BYTES];
};

STAILQ_HEAD(packet_list, packet);

struct adapter {
    struct link_function function;
    struct link *link;
    struct hca_device *driver;
    struct hca_pd *pd;
    struct hca_eq *notices;
    struct hca_cq *cq;
    struct watch interrupts, hangup;
    struct packet *packets;
    uint32_t key; // Of those.
    struct packet_list free;
    unsigned free_count;
    unsigned held_count; // In lists of packet_hold.
};

// A QP that keeps its receive queue full. Fill in the members down to `fail`, and zero the rest.
struct queue {
    struct adapter *adapter;
    enum hca_service service;
    uint32_t depth, buffer_bytes;
    void (*receive)(struct queue *queue, const struct hca_completion *completion,
                    const uint8_t *data);
    void (*fail)(struct queue *queue); // If NULL, a failure ends the program.

    struct hca_qp *qp;
    uint8_t *buffers;
    struct hca_mr *region;
};

void adapter_find(struct adapter *adapter, const char *name); // Only fills in `function`.
void adapter_open(struct adapter *adapter);
void adapter_require(const struct adapter *adapter, const char *action, enum hca_status status);
// Whether to take another packet from the host. A few are kept back for answering neighbours.
bool adapter_has_room(const struct adapter *adapter);

struct packet *packet_take(struct adapter *adapter); // Or NULL.
void packet_free(struct packet *packet);
// Adds it to a list that waits for something, or frees it if too many do.
void packet_hold(struct packet_list *list, struct packet *packet);
struct packet *packet_next_held(struct packet_list *list); // Or NULL.
void packet_drop_held(struct packet_list *list);

// Makes the QP, with its receives posted, and takes it to INIT with `attributes`.
enum hca_status queue_open(struct queue *queue, const struct hca_qp_attributes *attributes);
enum hca_status queue_move(const struct queue *queue, enum hca_qp_state state, uint32_t change,
                           struct hca_qp_attributes attributes);
void queue_close(struct queue *queue); // Frees the packets that it was sending.

// Sends `header_bytes` of the packet's header and then its data, and frees it afterwards. The
// adapter finishes a checksum that is unfinished. `request` need only name a datagram's target.
void queue_send(const struct queue *queue, struct packet *packet, size_t header_bytes,
                struct hca_send_request request);
