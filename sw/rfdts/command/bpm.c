#include "sw/rfdts/command/bpm.h"

#include <math.h>
#include <string.h>

enum { CHANNEL_BITS = 16 };

size_t bpm_record_bytes(enum rfdts_format format)
{
    return format == RFDTS_BPM ? sizeof(struct rfdts_bpm) : sizeof(struct rfdts_bpm_counts);
}

static struct rfdts_bpm widen(const struct rfdts_stream *stream, const void *record)
{
    struct rfdts_bpm_counts counts;

    memcpy(&counts, record, sizeof(counts));
    return (struct rfdts_bpm){.source = stream->source + (uint16_t)counts.channel_sequence,
                              .sequence = counts.channel_sequence >> CHANNEL_BITS,
                              .time_ns = counts.time_ns,
                              .a = counts.a,
                              .b = counts.b,
                              .c = counts.c,
                              .d = counts.d};
}

struct bpm_reading bpm_read(const struct rfdts_stream *stream, const void *record)
{
    struct rfdts_bpm bpm;

    if (stream->format == RFDTS_BPM)
        memcpy(&bpm, record, sizeof(bpm));
    else
        bpm = widen(stream, record);
    const double sum = bpm.a + bpm.b + bpm.c + bpm.d;

    if (sum == 0)
        return (struct bpm_reading){bpm, NAN, NAN, 0};
    return (struct bpm_reading){bpm, ((bpm.a + bpm.d) - (bpm.b + bpm.c)) / sum,
                                ((bpm.a + bpm.b) - (bpm.c + bpm.d)) / sum, sum};
}
