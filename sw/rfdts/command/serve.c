// `rfdts serve`.
#include <signal.h>
#include <string.h>

#include "sw/rfdts/clock.h"
#include "sw/rfdts/command/command.h"
#include "sw/rfdts/command/recorder.h"

enum { STATUS_MS = 1000, PART_BYTES = 160 };

static struct recorder recorder;

static const char *describe_latency(const struct rfdts_latency *latency, char text[PART_BYTES])
{
    if (!latency->samples)
        return "latency unknown";
    snprintf(text, PART_BYTES, "latency p50 %.2f us, p99 %.2f, p99.9 %.2f, max %.2f",
             (double)latency->p50_ns / 1e3, (double)latency->p99_ns / 1e3,
             (double)latency->p999_ns / 1e3, (double)latency->max_ns / 1e3);
    return text;
}

static const char *describe_losses(const struct rfdts_status *status, char text[PART_BYTES])
{
    snprintf(text, PART_BYTES,
             "%" PRIu64 " missing in %" PRIu64 " gaps, %" PRIu64 " dropped by sources, %" PRIu64
             " lost in reconnecting",
             (uint64_t)recorder.missing, (uint64_t)recorder.gaps, status->dropped, status->lost);
    return text;
}

static enum rfdts_outcome watch(struct rfdts *end)
{
    struct rfdts_status before = {0}, now;
    char latency[PART_BYTES], losses[PART_BYTES];
    enum rfdts_outcome outcome;

    for (uint64_t then_ns = steady_ns(); !(outcome = rfdts_wait(end, STATUS_MS)); before = now) {
        const double seconds = (double)(steady_ns() - then_ns) / (double)SECOND;

        then_ns = steady_ns();
        rfdts_status(end, &now);
        if (!quiet && (now.records != before.records || now.dropped != before.dropped))
            say("%u senders, %" PRIu64 " records, %.0f a second, %.2f Mb/s; %s; %s", now.connected,
                now.records, (double)(now.records - before.records) / seconds,
                (double)(now.bytes - before.bytes) * 8e-6 / seconds,
                describe_latency(&now.recent, latency), describe_losses(&now, losses));
    }
    return outcome;
}

static void summarize(struct rfdts *end)
{
    struct rfdts_status status;
    char latency[PART_BYTES], losses[PART_BYTES];

    rfdts_status(end, &status);
    say("%" PRIu64 " records written, from %u connections; %s; %s", recorder.stored,
        status.connections, describe_latency(&status.latency, latency),
        describe_losses(&status, losses));
    if (recorder.setbacks)
        say("sequence numbers went back %" PRIu64 " times", (uint64_t)recorder.setbacks);
}

static int serve(struct rfdts_server *server, uint64_t limit)
{
    char error[RFDTS_TEXT_BYTES];

    if (limit && recorder.earlier_records)
        say("%" PRIu64 " of the %" PRIu64 " records are there already", recorder.earlier_records,
            limit);
    if (limit && recorder.earlier_records >= limit)
        return recorder_close(&recorder, true) ? EXIT_SUCCESS
                                               : fail(EXIT_FAILURE, "%s", recorder.failure);
    server->record_limit = limit ? limit - recorder.earlier_records : 0;
    server->bookmarks = recorder.bookmarks;
    server->bookmark_count = recorder.bookmark_count;
    struct rfdts *end = rfdts_serve(server, error);
    if (!end) {
        recorder_abandon(&recorder);
        return fail(EXIT_FAILURE, "%s", error);
    }

    stop_on_signals(end);
    const enum rfdts_outcome outcome = watch(end);
    const bool has_ended = outcome == RFDTS_DONE || (outcome == RFDTS_STOPPED && !limit);
    const bool succeeded = recorder_close(&recorder, has_ended) && outcome != RFDTS_FAILED;
    if (!succeeded)
        say("%s", outcome == RFDTS_FAILED ? rfdts_error(end) : recorder.failure);
    summarize(end);
    stop_on_signals(NULL);
    rfdts_close(end);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"listen", required_argument, NULL, 'l'},  {"out", required_argument, NULL, 'o'},
        {"records", required_argument, NULL, 'n'}, {"clients", required_argument, NULL, 'c'},
        {"workers", required_argument, NULL, 'w'}, COMMON_OPTIONS};
    struct rfdts_server server = {.user = &recorder,
                                  .admit = recorder_admit,
                                  .take = recorder_take,
                                  .commit = recorder_commit,
                                  .notice = pass_on_notice};
    char error[RFDTS_TEXT_BYTES];
    const char *path = NULL;
    uint64_t limit = 0;

    for (int key; (key = next_option(argc, argv, options)) != -1;) {
        if (key == 'l')
            server.address = optarg;
        else if (key == 'o')
            path = strcmp(optarg, "-") != 0 ? optarg : "/dev/stdout";
        else if (key == 'n')
            limit = option_number(1, INT64_MAX);
        else if (key == 'c')
            server.max_clients = option_number(1, RFDTS_MAX_CLIENTS);
        else
            server.workers = option_number(1, RFDTS_MAX_WORKERS);
    }
    sole_operand(argc, argv, false);
    if (!server.address || !path)
        return fail(EXIT_USAGE, "serve needs --listen ADDRESS and --out FILE");
    if (!rfdts_check_server(&server, error))
        return fail(EXIT_USAGE, "%s", error);
    signal(SIGPIPE, SIG_IGN);
    if (!recorder_open(&recorder, path, limit))
        return fail(EXIT_FAILURE, "%s", recorder.failure);
    return serve(&server, limit);
}

const struct subcommand serve_command = {
    "serve", "--listen ADDRESS --out FILE [--records N]",
    "Takes records from many senders and adds them to FILE, until it is interrupted",
    "  --listen ADDRESS    an RDMA device's, or 0.0.0.0 for all\n"
    "  --out FILE          a new file, or a recording to add to; - is standard output\n"
    "  --records N         end after N, counting those of an unfinished run with the same N\n"
    "  --clients N         the most at a time (default 256); others wait\n"
    "  --workers N         threads that poll them (default 1)\n",
    run};
