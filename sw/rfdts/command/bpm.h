// The records of beam position monitors, as a recording holds them.
#pragma once

#include "sw/rfdts/rfdts.h"

// Seen along the beam, electrode a is at the upper right, b upper left, c lower left and d lower
// right. x and y are differences over the sum, so the monitor's own factor makes them a length.
struct bpm_reading {
    struct rfdts_bpm record;
    double x, y, intensity;
};

static inline bool is_bpm(enum rfdts_format format)
{
    return format == RFDTS_BPM || format == RFDTS_BPM_COUNTS;
}

size_t bpm_record_bytes(enum rfdts_format format);
// Of one record of a stream that `is_bpm`, at any alignment. Without a beam, x and y are NaN.
struct bpm_reading bpm_read(const struct rfdts_stream *stream, const void *record);
