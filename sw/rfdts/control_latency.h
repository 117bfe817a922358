// Control: a histogram of latencies, which any thread may add to. Each power of two has 64 bins.
#pragma once

#include <stdatomic.h>

#include "sw/rfdts/rfdts.h"

enum { LOG_BINS_PER_OCTAVE = 6, LOG_LONGEST_NS = 40 };
enum { BINS = (LOG_LONGEST_NS - LOG_BINS_PER_OCTAVE + 1) << LOG_BINS_PER_OCTAVE };

struct histogram {
    _Atomic uint64_t bins[BINS];
    uint64_t last_read[BINS];
};

void rfdts_histogram_add(struct histogram *histogram, uint64_t ns);
void rfdts_histogram_read(struct histogram *histogram, struct rfdts_latency *ever,
                          struct rfdts_latency *recent);
