// What `rfdts bench` changes to see what the design's choices are worth.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "sw/rfdts/clock.h"

struct rfdts_experiment {
    bool unpooled;            // A sender allocates and registers each message. Not for READ.
    unsigned misalignment;    // Of every slot, in bytes.
    _Atomic uint64_t *cpu_ns; // Unless NULL, gains the CPU time of the turns that find work.
};

// Times one thread's runs of turns that find work. Zero all but `cpu_ns`.
struct meter {
    _Atomic uint64_t *cpu_ns;
    uint64_t began_ns;
    bool working;
};

static inline void turn_begins(struct meter *meter)
{
    if (meter->cpu_ns && !meter->working)
        meter->began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

// Reading this clock takes longer than a short turn, so a second reading finds what to take off.
static inline void turn_ends(struct meter *meter, bool worked)
{
    if (meter->cpu_ns && meter->working && !worked) {
        const uint64_t ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        const uint64_t reading_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - ended_ns;

        if (ended_ns - meter->began_ns > reading_ns)
            *meter->cpu_ns += ended_ns - meter->began_ns - reading_ns;
    }
    meter->working = worked;
}
