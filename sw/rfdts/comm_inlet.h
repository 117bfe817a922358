// Communication: a server's end of one connection. As a task, it has the messages handled in
// order, and gives their slots back to the sender once they are committed.
#pragma once

#include "sw/rfdts/comm.h"
#include "sw/rfdts/handling.h"

struct inlet {
    struct comm comm;
    struct handling *handling;
    struct wire_hello hello;
    struct rfdts_stream stream;
    struct slots slots;
    uint32_t *lengths; // Of the message in each slot.

    // Messages, numbered from the hello's `first_slot`. The first two are for READ.
    uint64_t announced, requested, arrived, handled, reported;
    struct wire_status committed;
    uint32_t statuses, status_sends[WIRE_STATUSES]; // Those sent, and each buffer's request.
    uint64_t last_handled_ns, uncommitted_since_ns, leaving_since_ns;
    bool malformed, has_said_goodbye;

    // For the control thread.
    struct inlet *next;
    uint64_t first_position;
};

// Takes a zeroed inlet with `comm.id`, `handling`, and a `hello` that is within the limits. False
// with `comm.cause` set; close it either way.
bool rfdts_inlet_open(struct inlet *inlet, struct wire_welcome *welcome);
void rfdts_inlet_close(struct inlet *inlet);
