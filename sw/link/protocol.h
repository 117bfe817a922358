// What passes between hca-sim and the programs that it runs. The simulator stands in for the
// kernel: it maps pages, delivers interrupts, guards each mailbox and cleans up after a process.
//
// The variable LINK_VARIABLE names a private folder. LINK_STATE_FILE there holds a link_state, for
// mapping. Each open function is one SOCK_SEQPACKET connection to LINK_SOCKET_FILE.
#pragma once

#include <stdint.h>

#define LINK_VARIABLE "HCA_SIM"
#define LINK_STATE_FILE "state"
#define LINK_SOCKET_FILE "socket"

enum { LINK_VERSION = 3, LINK_DATA_BYTES = 256, LINK_NAME_BYTES = 32 };

struct link_state {
    uint64_t now_ns; // Read and written atomically.
    uint32_t version;
    uint32_t nodes;
    uint32_t vfs;
    uint32_t infiniband; // A bit for each node.
    uint32_t first_node; // Those before it belong to a guest.
};

enum link_op {
    // These get a link_reply, and a connection has one of them outstanding at a time.
    LINK_ATTACH,        // First: to node `unit`, function `value`. Brings /proc/self/mem.
    LINK_READ_REGISTER, // At `offset`.
    LINK_READ_CONFIG,   // At `offset` of routing ID `unit`.
    LINK_WRITE_CONFIG,  // The same, with `value`.
    LINK_MAP_PAGE,      // At address `value`, writable if `unit`. Gives its bus address.
    LINK_UNMAP_PAGE,    // At bus address `value`.
    LINK_SLEEP,         // For `value` simulated nanoseconds.
    LINK_LOCK_MAILBOX,  // Answered when it is this connection's turn.
    LINK_WATCH_VECTOR,  // Number `unit`. Brings an eventfd to count its interrupts.
    LINK_RESET,         // Of the function. Its other connections end, as do its VFs'.
    LINK_RESTART,       // With the request `value`, then enumerate. Gives 0 or an errno.
    // These are posted.
    LINK_UNLOCK_MAILBOX,
    LINK_WRITE_REGISTER, // At `offset`, with `value`.
    LINK_WRITE_DOORBELL, // At `offset` of the owned page, with `value` bytes of `data`.
    LINK_OPENING,        // A doorbell page is about to be opened, under the lock.
    LINK_OWN_PAGE,       // It was page `unit`, which is to be closed if the connection ends;
    LINK_OWN_NO_PAGE,    // or there is none, or none any more.
    LINK_WAITING,        // The process has been waiting for a completion.
};

struct link_request { // Sent without the unused part of `data`.
    uint32_t op;
    uint32_t unit;
    uint64_t offset;
    uint64_t value;
    uint8_t data[LINK_DATA_BYTES];
};

struct link_identity {
    uint16_t routing_id;
    uint16_t vendor_id;
    uint16_t device_id;
    uint16_t on_axi; // It has no routing ID and no config space.
};

union link_reply {
    uint64_t value;
    struct link_identity identity; // For LINK_ATTACH.
};
