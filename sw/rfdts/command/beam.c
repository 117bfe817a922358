#include "sw/rfdts/command/beam.h"

#include <math.h>

#include "sw/rfdts/clock.h"

// A product of times and rates needs more than 64 bits.
static uint64_t scale(uint64_t value, uint64_t times, uint64_t over)
{
    return value / over * times + value % over * times / over;
}

// From -0.5 to 0.5, and always the same for the same turn.
static double noise(uint64_t turn, unsigned electrode)
{
    uint64_t mixed = (4 * turn + electrode + 1) * 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93;
    return (double)(mixed >> 40) / (1 << 24) - 0.5;
}

// With fractional tunes of 0.31 and 0.22. Each monitor sees another phase.
static struct rfdts_bpm sample(uint32_t source, uint64_t turn, uint64_t time_ns)
{
    const double angle = 2 * M_PI * (double)(turn % 100);
    const double x = 0.05 * cos(0.31 * angle + source), y = 0.02 * cos(0.22 * angle + source);
    const double parts[] = {x + y, y - x, -x - y, x - y};
    double counts[4];

    for (unsigned i = 0; i < 4; i++)
        counts[i] = round(10000 * (1 + parts[i]) + 20 * noise(turn + ((uint64_t)source << 40), i));
    return (struct rfdts_bpm){source, 0, turn, time_ns, counts[0], counts[1], counts[2], counts[3]};
}

const char *beam_source(void *user, struct rfdts_batch *batch)
{
    struct beam *beam = user;
    struct rfdts_bpm *records = batch->records;
    const uint64_t now_ns = clock_ns(CLOCK_REALTIME);

    if (!beam->started_ns) {
        beam->started_ns = now_ns;
        beam->started_steady_ns = steady_ns();
        if (beam->by_clock)
            beam->first = scale(now_ns, beam->rate, SECOND);
    }
    uint64_t due = beam->rate ? scale(steady_ns() - beam->started_steady_ns, beam->rate, SECOND) + 1
                              : UINT64_MAX;
    if (beam->turns && due > beam->turns)
        due = beam->turns;
    if (beam->buffer && due - beam->made > beam->buffer)
        batch->dropped = due - beam->made - beam->buffer;

    for (beam->made += batch->dropped; beam->made < due && batch->count < batch->room; beam->made++)
        records[batch->count++] =
            sample(beam->source, beam->first + beam->made,
                   beam->rate ? beam->started_ns + scale(beam->made, SECOND, beam->rate) : now_ns);
    batch->last = beam->turns && beam->made == beam->turns;
    return NULL;
}
