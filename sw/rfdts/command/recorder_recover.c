// What a server learns from the recording that it is to add to.
#include <string.h>
#include <unistd.h>

#include "sw/rfdts/command/bpm.h"
#include "sw/rfdts/command/command.h"
#include "sw/rfdts/command/recorder.h"

// Keeps the bookmarks in the order of their last use.
static void mark(struct recorder *recorder, const struct block *block)
{
    struct rfdts_bookmark *marks = recorder->bookmarks;
    size_t kept = recorder->bookmark_count;

    while (kept && marks[kept - 1].stream != block->stream)
        kept--;
    if (kept || recorder->bookmark_count == RECORDER_BOOKMARKS) {
        const size_t gone = kept ? kept - 1 : 0;

        memmove(&marks[gone], &marks[gone + 1],
                (--recorder->bookmark_count - gone) * sizeof(*marks));
    }
    marks[recorder->bookmark_count++] =
        (struct rfdts_bookmark){block->stream, block->position, block->run, block->ended};
}

static void review(struct recorder *recorder, const struct block *block, const uint8_t *records)
{
    mark(recorder, block);
    recorder->earlier_records += block->count;
    for (uint32_t i = 0; i < block->count && is_bpm(block->format); i++) {
        struct rfdts_bpm record;
        uint64_t expected;

        memcpy(&record, records + i * block->record_bytes, sizeof(record));
        ledger_enter(&recorder->ledger, record.source, record.sequence, &expected);
    }
}

bool recorder_recover(struct recorder *recorder, uint64_t limit, bool *goes_on)
{
    struct reader reader;
    struct block block;
    const uint8_t *records;
    enum parsed result = reader_open(&reader, recorder->path) ? PARSED : PARSED_FAULT;

    while (result == PARSED && (result = recording_read(&reader, &block, &records)) == PARSED) {
        if (block.kind == BLOCK_RECORDS) {
            review(recorder, &block, records);
        } else {
            *goes_on = block.kind == BLOCK_RUN_BEGINS && block.position == limit;
            recorder->earlier_records = 0;
        }
    }
    reader_close(&reader);
    if (result == PARSED_FAULT) {
        snprintf(recorder->failure, sizeof(recorder->failure), "%.200s, so nothing is added to it",
                 reader.fault);
        return false;
    }
    if (!*goes_on)
        recorder->earlier_records = 0;
    if (!quiet)
        say("adding to %s", recorder->path);
    // No sender was told that those records were safe.
    recorder->file_bytes = reader.offset;
    return !reader.left || !ftruncate(recorder->file, (off_t)reader.offset) ||
           recorder_fail(recorder, "repair");
}
