// Acquisition: a thread that has the source fill the sender's slots. It outlasts connections, and
// a message stays in its slot until a server has committed it.
#pragma once

#include "sw/rfdts/control.h"
#include "sw/rfdts/pool_slots.h"

struct message {       // What is in a slot.
    uint64_t position; // Of its first record.
    uint64_t ready_ns;
    uint32_t records;
    bool ends;
};

struct acquisition {
    struct ring ring;
    struct rfdts *end; // Its `acquired` is the stream's position after the last message.
    const struct rfdts_sender *options;
    struct slots slots;
    struct message *messages;
    _Atomic uint64_t wanted; // The server has the records before this one.

    pthread_t thread;
    bool started;
    atomic_bool over;               // It will publish no more,
    bool ended;                     // and if the source gave its last record,
    char failure[RFDTS_TEXT_BYTES]; // or else why it failed.
};

// Starts the thread, with slots of the hello's sizes. False with errno set. Close it either way.
bool rfdts_acquisition_open(struct acquisition *acquisition, const struct wire_hello *hello);
void rfdts_acquisition_join(struct acquisition *acquisition); // Once the end is decided.
void rfdts_acquisition_close(struct acquisition *acquisition);

static inline struct message *message_at(const struct acquisition *acquisition, uint64_t number)
{
    return &acquisition->messages[number & (acquisition->slots.count - 1)];
}
