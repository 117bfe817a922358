// `rfdts dump`.
#include <math.h>
#include <string.h>

#include "sw/rfdts/command/bpm.h"
#include "sw/rfdts/command/command.h"
#include "sw/rfdts/command/ledger.h"
#include "sw/rfdts/command/recording.h"

enum view { VIEW_RECORDS = 'r', VIEW_GAPS = 'g', VIEW_RAW = 'R' };

// With as few digits as give the same number back.
static void print_real(double value)
{
    char text[32] = "nan";

    for (int digits = 15; digits <= 17 && !isnan(value); digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    printf(",%s", text);
}

static void print_reading(const struct bpm_reading *reading)
{
    const struct rfdts_bpm *record = &reading->record;
    const double reals[] = {record->a,  record->b,  record->c,         record->d,
                            reading->x, reading->y, reading->intensity};

    printf("%" PRIu32 ",%" PRIu64 ",%" PRIu64, record->source, record->sequence, record->time_ns);
    for (size_t i = 0; i < sizeof(reals) / sizeof(*reals); i++)
        print_real(reals[i]);
    putchar('\n');
}

// False if the source is one too many to follow.
static bool print_gap(const struct rfdts_bpm *record)
{
    static struct ledger ledger;
    uint64_t expected;
    const enum entry entry = ledger_enter(&ledger, record->source, record->sequence, &expected);

    if (entry == ENTRY_AFTER_GAP)
        printf("%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", record->source, expected,
               record->sequence - 1, record->sequence - expected);
    return entry != ENTRY_NOT_FOLLOWED;
}

// Gives the number of records that the view cannot show.
static uint64_t print_block(enum view view, const struct block *block, const uint8_t *records)
{
    uint64_t hidden = 0;

    if (is_bpm(block->format) == (view == VIEW_RAW))
        return block->count;
    if (view == VIEW_RAW) {
        fwrite(records, block->record_bytes, block->count, stdout);
        return 0;
    }
    for (uint32_t i = 0; i < block->count; i++) {
        struct bpm_reading reading;

        memcpy(&reading, records + i * sizeof(reading), sizeof(reading));
        if (view == VIEW_GAPS)
            hidden += !print_gap(&reading.record);
        else
            print_reading(&reading);
    }
    return hidden;
}

static int dump(struct reader *reader, enum view view)
{
    int status = EXIT_SUCCESS;
    uint64_t hidden = 0;
    struct block block;
    const uint8_t *records;
    enum parsed result = recording_read(reader, &block, &records);

    if (result == PARSED_FAULT && reader->at_end && !reader->left)
        return fail(EXIT_FAILURE, "%s", reader->fault);
    if (view != VIEW_RAW)
        puts(view == VIEW_GAPS ? "source,first,last,missing"
                               : "source,sequence,time_ns,a,b,c,d,x,y,intensity");
    for (; result != PARSED_ALL && !ferror(stdout);
         result = recording_read(reader, &block, &records)) {
        if (result == PARSED_FAULT)
            status = fail(EXIT_FAILURE, "%s", reader->fault);
        else
            hidden += print_block(view, &block, records);
    }
    if (result == PARSED_ALL && reader->left && !quiet)
        say("%s ends with %zu bytes of an unfinished block", reader->name, reader->left);
    if (hidden && view == VIEW_GAPS)
        say("%" PRIu64 " records are not a BPM's, or not of the first %d sources", hidden,
            LEDGER_SOURCES);
    else if (hidden)
        say("%" PRIu64 " other records are shown %s --raw", hidden,
            view == VIEW_RAW ? "without" : "with");
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"gaps", no_argument, NULL, VIEW_GAPS},
                                            {"raw", no_argument, NULL, VIEW_RAW},
                                            COMMON_OPTIONS};
    enum view view = VIEW_RECORDS;
    struct reader reader;

    for (int key; (key = next_option(argc, argv, options)) != -1; view = key) {
        if (view != VIEW_RECORDS && view != (enum view)key)
            return fail(EXIT_USAGE, "--gaps and --raw exclude each other");
    }
    const int status = reader_open(&reader, sole_operand(argc, argv, true))
                           ? dump(&reader, view)
                           : fail(EXIT_FAILURE, "%s", reader.fault);
    reader_close(&reader);
    return status;
}

const struct subcommand dump_command = {
    "dump", "FILE [--gaps|--raw]", "Prints the BPM records of a recording as CSV",
    "  --gaps              print the sequence numbers that are missing instead\n"
    "  --raw               write the bytes of all other records instead\n",
    run};
