#include "sw/rfdts/control_latency.h"

enum { BINS_PER_OCTAVE = 1 << LOG_BINS_PER_OCTAVE };

void rfdts_histogram_add(struct histogram *histogram, uint64_t ns)
{
    const unsigned shift = 63 - __builtin_clzll(ns | BINS_PER_OCTAVE) - LOG_BINS_PER_OCTAVE;
    const uint64_t bin = shift * BINS_PER_OCTAVE + (ns >> shift);

    atomic_fetch_add_explicit(&histogram->bins[bin < BINS ? bin : BINS - 1], 1,
                              memory_order_relaxed);
}

static uint64_t longest_in(unsigned bin)
{
    const unsigned shift = bin < BINS_PER_OCTAVE ? 0 : bin / BINS_PER_OCTAVE - 1;

    return ((uint64_t)(bin - shift * BINS_PER_OCTAVE + 1) << shift) - 1;
}

static struct rfdts_latency summarize(const uint64_t bins[BINS])
{
    struct rfdts_latency result = {0};
    uint64_t below = 0;

    for (unsigned bin = 0; bin < BINS; bin++)
        result.samples += bins[bin];
    for (unsigned bin = 0; below < result.samples; below += bins[bin++]) {
        const double part = (double)below / (double)result.samples;

        result.max_ns = longest_in(bin);
        result.p999_ns = part < 0.999 ? result.max_ns : result.p999_ns;
        result.p99_ns = part < 0.99 ? result.max_ns : result.p99_ns;
        result.p50_ns = part < 0.5 ? result.max_ns : result.p50_ns;
    }
    return result;
}

void rfdts_histogram_read(struct histogram *histogram, struct rfdts_latency *ever,
                          struct rfdts_latency *recent)
{
    uint64_t gained[BINS];

    for (unsigned bin = 0; bin < BINS; bin++) {
        gained[bin] = histogram->bins[bin] - histogram->last_read[bin];
        histogram->last_read[bin] += gained[bin];
    }
    *ever = summarize(histogram->last_read);
    *recent = summarize(gained);
}
