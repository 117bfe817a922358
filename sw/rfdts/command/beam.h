// A source that simulates a monitor in a storage ring: betatron oscillations, and noise.
#pragma once

#include "sw/rfdts/rfdts.h"

struct beam {
    uint32_t source;
    uint64_t first;  // Its sequence number,
    bool by_clock;   // or else the turns since 1970, so that a restart shows what it has missed.
    uint64_t turns;  // To run for, or 0.
    uint64_t rate;   // Turns a second, or 0 for as fast as they are taken.
    uint64_t buffer; // With a rate: the turns that wait, before the oldest are dropped; or 0.

    uint64_t made, started_ns, started_steady_ns;
};

const char *beam_source(void *beam, struct rfdts_batch *batch);
