// Handling: checks a stream's messages, and gives their records to the server's callbacks.
#pragma once

#include "sw/rfdts/control.h"
#include "sw/rfdts/wire.h"

struct handling {
    struct rfdts *end;
    const struct rfdts_server *options;
    _Atomic uint64_t claimed; // Records that count towards the limit.
};

enum handled { HANDLED, HANDLED_NOT, HANDLED_MALFORMED };

// Takes `bytes` of a message, trailer included. It is HANDLED_NOT, or not all of it, once the
// server's end is decided.
enum handled rfdts_handle(struct handling *handling, struct rfdts_stream *stream,
                          const uint8_t *message, uint32_t bytes, uint64_t arrived_ns);
bool rfdts_commit(struct handling *handling); // False once a callback has failed.
