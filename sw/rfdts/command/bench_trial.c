// One trial: the senders flood the server, and then the first of them sends single records.
#include <string.h>

#include "sw/rfdts/command/bench.h"
#include "sw/rfdts/experiment.h"

enum {
    FEWEST_RECORDS = 64,
    RECORD_WEIGHT_BYTES = 512, // Fewer are sent of records that are longer than this.
    UNPOOLED_FRACTION = 16,
    PINGS = 15,
    PATIENCE_S = 120,
};

enum phase { CONNECTING, FLOODING, PINGING, OVER };

struct run {
    const struct site *site;
    struct trial *trial;
    uint64_t each, warm_up, total; // Records of the flood.
    _Atomic(enum phase) phase;
    _Atomic uint64_t taken, warm_ns, flooded_ns, sender_cpu_ns, server_cpu_ns;

    struct rfdts *server;
    struct client {
        struct run *run;
        struct rfdts *end;
        uint64_t made;
    } clients[BENCH_MOST_CLIENTS];
};

// Simulated time stands still once the adapters are idle.
static void await_calm(const struct site *site)
{
    for (uint64_t before_ns = 0; before_ns != stamp_ns() && site->simulated; nap(4 * MILLISECOND))
        before_ns = stamp_ns();
    nap(20 * MICROSECOND);
}

static const char *source(void *user, struct rfdts_batch *batch)
{
    struct client *client = user;
    const struct run *run = client->run;
    const enum phase phase = run->phase;
    const uint64_t pings = client->made - run->each;

    if (phase == PINGING && client == run->clients && pings < PINGS &&
        run->taken == run->total + pings) {
        await_calm(run->site);
        batch->count = 1;
    } else {
        batch->count = phase == FLOODING && client->made < run->each;
    }
    client->made += batch->count;
    memcpy(batch->records, &client->made, sizeof(client->made));
    batch->last = phase == OVER;
    return NULL;
}

static const char *take(void *user, const struct rfdts_stream *stream, const void *records,
                        size_t count)
{
    struct run *run = user;
    const uint64_t taken = atomic_load_explicit(&run->taken, memory_order_relaxed) + count;

    if (count && memcmp(records, &stream->mark.position, sizeof(stream->mark.position)) != 0)
        return "a record has come out of order";
    if (count && taken == run->warm_up)
        run->warm_ns = stamp_ns();
    if (count && taken == run->total)
        run->flooded_ns = stamp_ns();
    atomic_store_explicit(&run->taken, taken, memory_order_release);
    return NULL;
}

static bool explain(char *error, const char *cause)
{
    snprintf(error, RFDTS_TEXT_BYTES, "%s", cause);
    return false;
}

// Waits until all senders are connected and the server has this many records.
static bool await(struct run *run, uint64_t records, char *error)
{
    uint64_t seen = 0, seen_ns = steady_ns();

    for (;;) {
        struct rfdts_status status;
        unsigned connected = 0;

        for (unsigned i = 0; i < run->trial->clients; i++) {
            if (rfdts_wait(run->clients[i].end, 0))
                return explain(error, rfdts_error(run->clients[i].end));
            if (!records)
                rfdts_status(run->clients[i].end, &status);
            connected += records || status.connected;
        }
        if (connected == run->trial->clients && run->taken >= records)
            return true;
        if (rfdts_wait(run->server, 10))
            return explain(error, rfdts_error(run->server));
        if (run->taken != seen)
            seen_ns = steady_ns();
        seen = run->taken;
        if (steady_ns() - seen_ns > PATIENCE_S * SECOND)
            return explain(error, "nothing has arrived for two minutes");
    }
}

static bool measure(struct run *run, char *error)
{
    struct trial *trial = run->trial;
    struct rfdts_status status;

    if (!await(run, 0, error))
        return false;
    await_calm(run->site);
    run->phase = FLOODING;
    if (!await(run, run->total, error))
        return false;
    trial->per_second =
        (double)(run->total - run->warm_up) * 1e9 / (double)(run->flooded_ns - run->warm_ns);

    rfdts_status(run->server, &status);
    run->phase = PINGING;
    if (!await(run, run->total + PINGS, error))
        return false;
    rfdts_status(run->server, &status);
    trial->latency_ns = (double)status.recent.p50_ns;
    // Only now have the threads been idle, and so counted all of their time.
    trial->sender_cpu_ns = (double)run->sender_cpu_ns / (double)(run->total + PINGS);
    trial->server_cpu_ns = (double)run->server_cpu_ns / (double)(run->total + PINGS);
    return true;
}

static void plan(struct run *run)
{
    const struct trial *trial = run->trial;
    uint64_t records = run->site->records / (trial->unpooled ? UNPOOLED_FRACTION : 1);

    if (trial->record_bytes > RECORD_WEIGHT_BYTES)
        records /= trial->record_bytes / RECORD_WEIGHT_BYTES;
    run->each = (records < FEWEST_RECORDS ? FEWEST_RECORDS : records) / trial->clients;
    run->total = run->each * trial->clients;
    run->warm_up = run->total / 4;
}

bool bench_measure(const struct site *site, struct trial *trial, char error[RFDTS_TEXT_BYTES])
{
    struct run run = {.site = site, .trial = trial};
    const struct rfdts_experiment at_server = {false, trial->misalignment, &run.server_cpu_ns};
    const struct rfdts_experiment at_sender = {trial->unpooled, trial->misalignment,
                                               &run.sender_cpu_ns};
    // Threads that never nap would take the simulator's processor.
    const unsigned spin_us = SECOND / MICROSECOND, sender_spin_us = site->simulated ? 0 : spin_us;
    unsigned started = 0;

    plan(&run);
    run.server = rfdts_serve(
        &(struct rfdts_server){site->server, .tuning = {trial->batch, spin_us, 0, &at_server},
                               .user = &run, .take = take},
        error);
    for (; run.server && started < trial->clients; started++) {
        struct client *client = &run.clients[started];

        client->run = &run;
        client->end = rfdts_send(
            &(struct rfdts_sender){site->server, site->client, trial->record_bytes, RFDTS_RAW,
                                   trial->method, .pack = 1, .wait_seconds = PATIENCE_S / 2,
                                   .tuning = {trial->batch, sender_spin_us, 0, &at_sender},
                                   .user = client, .source = source},
            error);
        if (!client->end)
            break;
    }
    const bool measured = started == trial->clients && measure(&run, error);

    run.phase = OVER;
    while (started--)
        rfdts_close(run.clients[started].end);
    if (run.server)
        rfdts_close(run.server);
    return measured;
}
