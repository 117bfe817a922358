// Work pool: the memory of one end of a stream. It is a ring of slots, each on a cache line, and
// then buffers for statuses.
#pragma once

#include "sw/rfdts/wire.h"

enum { STATUS_BUFFERS = 2 * WIRE_STATUSES };

struct slots {
    uint8_t *memory;
    size_t bytes;
    uint8_t *first;
    uint32_t count, slot_bytes;
    struct wire_status *statuses;
};

// NULL if a hello's sizes are within the limits, or else the one that they break.
const char *rfdts_slots_check(uint64_t record_bytes, uint64_t pack, uint64_t count);
// Zeroed, and on huge pages if the system has any to give. False with errno set.
bool rfdts_slots_open(struct slots *slots, const struct wire_hello *hello, unsigned misalignment);
void rfdts_slots_close(struct slots *slots); // Also if zeroed.

static inline uint32_t slot_offset(const struct slots *slots, uint64_t number)
{
    return (uint32_t)(number & (slots->count - 1)) * slots->slot_bytes;
}

static inline uint8_t *slot_at(const struct slots *slots, uint64_t number)
{
    return slots->first + slot_offset(slots, number);
}
