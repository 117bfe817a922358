// `rfdts send`.
#include <string.h>
#include <unistd.h>

#include "sw/rfdts/clock.h"
#include "sw/rfdts/command/beam.h"
#include "sw/rfdts/command/command.h"
#include "sw/rfdts/command/input.h"

struct call {
    struct rfdts_sender sender;
    const char *path, *beam_option;
    struct beam beam;
    struct input input;
};

static enum rfdts_method parse_method(void)
{
    for (enum rfdts_method method = RFDTS_SEND; method <= RFDTS_READ; method++) {
        if (!strcasecmp(optarg, rfdts_method_name(method)))
            return method;
    }
    exit(fail(EXIT_USAGE, "--method takes send, write-imm, write-poll or read, not '%s'", optarg));
}

static void take_source_option(struct call *call, int key)
{
    if (key == 'f') {
        call->path = optarg;
    } else if (key == 'B' || key == 'R') {
        call->input.kind = key == 'B' ? INPUT_BINARY : INPUT_RAW;
        call->input.record_bytes =
            key == 'B' ? sizeof(struct rfdts_bpm) : option_number(1, RFDTS_MAX_MESSAGE_BYTES);
    } else if (key == 'n') {
        call->beam.turns = call->input.limit = option_number(1, UINT64_MAX);
    } else if (key == 's') {
        call->beam.source = call->input.source = option_number(0, UINT32_MAX);
        call->input.renames = true;
    } else if (key == '1') {
        call->beam.by_clock = !strcmp(optarg, "clock");
        call->beam.first = call->beam.by_clock ? 0 : option_number(0, INT64_MAX);
        call->beam_option = "--first";
    } else if (key == 'r') {
        call->beam.rate = option_number(1, SECOND);
        call->beam_option = "--rate";
    } else {
        call->beam.buffer = option_number(1, UINT32_MAX);
        call->beam_option = "--buffer";
    }
}

static int parse(struct call *call, int argc, char **argv)
{
    static const struct option options[] = {{"from", required_argument, NULL, 'f'},
                                            {"binary", no_argument, NULL, 'B'},
                                            {"raw", required_argument, NULL, 'R'},
                                            {"records", required_argument, NULL, 'n'},
                                            {"source", required_argument, NULL, 's'},
                                            {"first", required_argument, NULL, '1'},
                                            {"rate", required_argument, NULL, 'r'},
                                            {"buffer", required_argument, NULL, 'u'},
                                            {"method", required_argument, NULL, 'm'},
                                            {"pack", required_argument, NULL, 'p'},
                                            {"slots", required_argument, NULL, 'S'},
                                            {"bind", required_argument, NULL, 'b'},
                                            {"wait", required_argument, NULL, 'w'},
                                            {"ack-timeout", required_argument, NULL, 'a'},
                                            COMMON_OPTIONS};
    struct rfdts_sender *sender = &call->sender;

    call->input.record_bytes = sizeof(struct rfdts_bpm);
    call->beam.source = getpid();
    for (int key; (key = next_option(argc, argv, options)) != -1;) {
        if (key == 'm')
            sender->method = parse_method();
        else if (key == 'p')
            sender->pack = option_number(1, UINT16_MAX);
        else if (key == 'S')
            sender->slots = option_number(2, RFDTS_MAX_SLOTS);
        else if (key == 'b')
            sender->local = optarg;
        else if (key == 'w')
            sender->wait_seconds = option_number(1, UINT32_MAX);
        else if (key == 'a')
            sender->tuning.ack_timeout = option_number(1, 31);
        else
            take_source_option(call, key);
    }
    sender->address = sole_operand(argc, argv, true);
    if (call->path && call->beam_option)
        return fail(EXIT_USAGE, "%s is for the simulated beam, not --from", call->beam_option);
    if (!call->path && call->input.kind != INPUT_UNKNOWN)
        return fail(EXIT_USAGE, "--binary and --raw need --from");
    if (call->input.kind == INPUT_RAW && call->input.renames)
        return fail(EXIT_USAGE, "raw records have no --source");
    if (!call->beam.rate && (call->beam.by_clock || call->beam.buffer))
        return fail(EXIT_USAGE, "--first clock and --buffer need a --rate");

    sender->record_bytes = call->input.record_bytes;
    sender->format = call->input.kind == INPUT_RAW ? RFDTS_RAW : RFDTS_BPM;
    sender->source = call->path ? input_source : beam_source;
    sender->user = call->path ? (void *)&call->input : &call->beam;
    sender->notice = pass_on_notice;
    char error[RFDTS_TEXT_BYTES];
    return rfdts_check_sender(sender, error) ? EXIT_SUCCESS : fail(EXIT_USAGE, "%s", error);
}

static int conclude(const struct call *call, struct rfdts *end)
{
    const enum rfdts_outcome outcome = rfdts_wait(end, -1);
    const bool is_endless = !call->path && !call->beam.turns;
    struct rfdts_status status;

    rfdts_status(end, &status);
    if (outcome == RFDTS_FAILED)
        say("%s", rfdts_error(end));
    if (outcome == RFDTS_CUT_OFF && (!is_endless || !quiet))
        say("the server has reached its --records%s", is_endless ? "" : " before the source's end");
    if (outcome == RFDTS_STOPPED && !is_endless)
        say("stopped before the source's end");
    if (!quiet || outcome != RFDTS_DONE)
        say("the server has %" PRIu64 " records of this stream", status.records);
    if (status.dropped)
        say("%" PRIu64 " records overflowed the source's buffer", status.dropped);
    return outcome == RFDTS_DONE || (outcome != RFDTS_FAILED && is_endless) ? EXIT_SUCCESS
                                                                            : EXIT_FAILURE;
}

static int stream(struct call *call)
{
    char error[RFDTS_TEXT_BYTES];
    struct rfdts *end = rfdts_send(&call->sender, error);

    if (!end)
        return fail(EXIT_FAILURE, "%s", error);
    stop_on_signals(end);
    const int status = conclude(call, end);
    stop_on_signals(NULL);
    rfdts_close(end);
    return status;
}

static int run(int argc, char **argv)
{
    static struct call call;
    int status = parse(&call, argc, argv);

    if (status)
        return status;
    if (!call.path) {
        if (!quiet)
            say("simulating a beam, as source %" PRIu32, call.beam.source);
        return stream(&call);
    }
    if (input_open(&call.input, call.path)) {
        call.sender.stream = call.input.stream;
        call.sender.outlast_failure = !call.input.stream; // A pipe cannot be read again.
        status = stream(&call);
    } else {
        status = fail(EXIT_FAILURE, "%s", call.input.reader.fault);
    }
    reader_close(&call.input.reader);
    return status;
}

const struct subcommand send_command = {
    "send", "ADDRESS [--from FILE] [OPTION...]",
    "Waits for the server, and sends it a simulated beam or the records of FILE",
    "  --from FILE         CSV (source,sequence,time_ns,a,b,c,d) or a recording; - is standard "
    "input\n"
    "  --binary            FILE holds packed 56-byte BPM records\n"
    "  --raw BYTES         FILE holds records of any kind, of this size\n"
    "  --records N         end after N\n"
    "  --source N          the source of each record; the beam's is otherwise the process ID\n"
    "  --rate HZ           the beam's turns a second; by default as fast as they are taken\n"
    "  --first N|clock     its first sequence number (default 0), or the turns since 1970\n"
    "  --buffer N          it drops, and counts, all but the newest N turns that wait\n"
    "  --method METHOD     send, write-imm (default), write-poll or read\n"
    "  --pack N            the most records in a message (default 4 KiB of them)\n"
    "  --slots N           messages under way: a power of two (default up to 256)\n"
    "  --bind ADDRESS      send from the device with this address\n"
    "  --wait SECONDS      give up after this long without a server\n"
    "  --ack-timeout N     resend after 4.096 us times 2 to the Nth (default 17)\n",
    run};
