#include "sw/rfdts/handling.h"

#include <string.h>

// How many of `count` records the limit leaves room for. `*fills` if they are its last.
static uint64_t claim(struct handling *handling, uint64_t count, bool *fills)
{
    const uint64_t limit = handling->options->record_limit;
    const uint64_t before = limit ? atomic_fetch_add(&handling->claimed, count) : 0;

    *fills = before < limit && count >= limit - before;
    return *fills ? limit - before : !limit || before < limit ? count : 0;
}

static bool succeeds(struct handling *handling, const char *failure)
{
    if (failure)
        rfdts_fail(handling->end, "%s", failure);
    return !failure;
}

enum handled rfdts_handle(struct handling *handling, struct rfdts_stream *stream,
                          const uint8_t *message, uint32_t bytes, uint64_t arrived_ns)
{
    const struct rfdts_server *options = handling->options;
    struct rfdts *end = handling->end;
    struct wire_trailer trailer; // A copy, since the peer may be able to write its slots.

    if (bytes < sizeof(trailer) || stream->mark.ended)
        return HANDLED_MALFORMED;
    memcpy(&trailer, message + bytes - sizeof(trailer), sizeof(trailer));
    if ((uint64_t)trailer.records * stream->record_bytes != bytes - sizeof(trailer))
        return HANDLED_MALFORMED;
    if (end->outcome != RFDTS_RUNNING)
        return HANDLED_NOT;

    bool fills;
    const uint64_t count = claim(handling, trailer.records, &fills);
    const uint32_t dropped = trailer.dropped - (uint32_t)stream->dropped;

    stream->mark.position += count;
    stream->mark.ended = trailer.ends && count == trailer.records;
    stream->dropped += dropped;
    if (dropped)
        end->dropped += dropped;
    if ((count || dropped || stream->mark.ended) &&
        !succeeds(handling, options->take(options->user, stream, message, count)))
        return HANDLED_NOT;

    if (count && trailer.ready_ns && arrived_ns >= trailer.ready_ns)
        rfdts_histogram_add(&end->latency, arrived_ns - trailer.ready_ns);
    atomic_fetch_add_explicit(&end->records, count, memory_order_relaxed);
    atomic_fetch_add_explicit(&end->bytes, count * stream->record_bytes, memory_order_relaxed);
    if (fills)
        rfdts_decide(end, RFDTS_DONE);
    return count == trailer.records ? HANDLED : HANDLED_NOT;
}

bool rfdts_commit(struct handling *handling)
{
    const struct rfdts_server *options = handling->options;

    return handling->end->outcome != RFDTS_FAILED &&
           (!options->commit || succeeds(handling, options->commit(options->user)));
}
