// Communication: a sender's end of one connection. As a task, it posts the messages that
// acquisition publishes, and releases those that the server has committed.
#pragma once

#include "sw/rfdts/acquisition.h"
#include "sw/rfdts/comm.h"

struct outlet {
    struct comm comm;
    struct acquisition *acquisition;
    enum rfdts_method method;
    struct wire_welcome welcome;
    uint64_t first, next;  // Messages: the connection's first, and the one to post.
    struct ibv_mr **loose; // For the `unpooled` experiment, by slot.

    // Once the task is over:
    bool delivered; // Acquisition is over, and the server has all of it.
    enum wire_verdict verdict;
};

// Takes a zeroed outlet with `comm.id` and `acquisition`. It fills in the parts of the hello that
// change from one connection to the next. False with `comm.cause` set; close it either way.
bool rfdts_outlet_open(struct outlet *outlet, struct wire_hello *hello);
void rfdts_outlet_close(struct outlet *outlet);

// Copies up to `bytes` of what a peer has said, with a `?` for each byte that does not print.
void rfdts_quote_peer(char text[RFDTS_TEXT_BYTES], const char *said, size_t bytes);
