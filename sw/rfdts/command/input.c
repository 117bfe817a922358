#include "sw/rfdts/command/input.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sw/rfdts/command/bpm.h"

enum { PATIENCE_MS = 50 }; // Of one wait for a pipe, after which a stop can be heeded.

static enum parsed next_packed(struct input *input, void *record)
{
    struct reader *reader = &input->reader;

    if (reader->left < input->record_bytes && !reader->at_end)
        return PARSED_NOTHING_YET;
    if (!reader->left)
        return PARSED_ALL;
    if (reader->left < input->record_bytes)
        return reader_fault(reader,
                            ", record %" PRIu64 ": it has only %zu of its %" PRIu32 " bytes",
                            input->count + 1, reader->left, input->record_bytes);
    memcpy(record, reader_take(reader, input->record_bytes), input->record_bytes);
    return PARSED;
}

static enum parsed next_binary(struct input *input, struct rfdts_bpm *record)
{
    const enum parsed result = next_packed(input, record);

    if (result != PARSED || (!record->zero && isfinite(record->a) && isfinite(record->b) &&
                             isfinite(record->c) && isfinite(record->d)))
        return result;
    return reader_fault(&input->reader, ", record %" PRIu64 ": %s", input->count + 1,
                        record->zero ? "the four bytes after its source are not zero"
                                     : "an amplitude is not a finite number");
}

static enum parsed next_recorded(struct input *input, struct rfdts_bpm *record)
{
    struct block *block = &input->block;

    while (!block->count) {
        const enum parsed result = recording_next(&input->reader, block, &input->records);

        if (result != PARSED) {
            block->count = 0;
            return result;
        }
        if (block->count && !is_bpm(block->format))
            return reader_fault(&input->reader, " holds records that are not a BPM's");
    }
    memcpy(record, input->records, sizeof(*record));
    input->records += block->record_bytes;
    block->count--;
    return PARSED;
}

static enum parsed next_record(struct input *input, void *record)
{
    struct reader *reader = &input->reader;

    if (input->kind == INPUT_UNKNOWN && (reader->left >= strlen(RECORDING_MAGIC) || reader->at_end))
        input->kind = is_recording(reader) ? INPUT_RECORDING : INPUT_CSV;
    switch (input->kind) {
    case INPUT_CSV:
        return csv_next(&input->csv, reader, record);
    case INPUT_RECORDING:
        return next_recorded(input, record);
    case INPUT_BINARY:
        return next_binary(input, record);
    case INPUT_RAW:
        return next_packed(input, record);
    default:
        return PARSED_NOTHING_YET;
    }
}

const char *input_source(void *user, struct rfdts_batch *batch)
{
    struct input *input = user;

    for (bool has_filled = false; batch->count < batch->room && !batch->last;) {
        void *record = (uint8_t *)batch->records + batch->count * input->record_bytes;
        const enum parsed result = next_record(input, record);

        if (result == PARSED) {
            if (input->renames)
                ((struct rfdts_bpm *)record)->source = input->source;
            batch->count++;
            batch->last = ++input->count == input->limit;
        } else if (result == PARSED_ALL) {
            batch->last = true;
        } else if (result == PARSED_FAULT) {
            return input->reader.fault;
        } else if (has_filled) {
            break;
        } else {
            if (!reader_fill(&input->reader, batch->count ? 0 : PATIENCE_MS))
                return input->reader.fault;
            has_filled = true;
        }
    }
    return NULL;
}

// The same for as long as the file, and what is sent of it, stay the same.
static uint64_t name_stream(const struct input *input, const struct stat *file, uint64_t content)
{
    const uint64_t parts[] = {file->st_ino, input->count, input->record_bytes};
    uint64_t name = content;

    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
        name = (name ^ name >> 29 ^ parts[i]) * 0xbf58476d1ce4e5b9;
    return name ?: 1;
}

static bool read_through(struct input *input, const struct stat *file)
{
    uint8_t *record = calloc(1, input->record_bytes);
    struct rfdts_batch batch = {0};
    const char *fault = NULL;
    uint64_t content = 0xcbf29ce484222325;

    if (!record)
        return reader_fault(&input->reader, ": out of memory") == PARSED;
    while (!fault && !batch.last) {
        batch = (struct rfdts_batch){record, .room = 1};
        fault = input_source(input, &batch);
        for (size_t i = 0; i < batch.count * input->record_bytes; i++)
            content = (content ^ record[i]) * 0x100000001b3;
    }
    free(record);
    input->stream = name_stream(input, file, content);
    input->limit = input->count;
    input->count = input->block.count = 0;
    memset(&input->csv, 0, sizeof(input->csv));
    return !fault && reader_rewind(&input->reader);
}

bool input_open(struct input *input, const char *path)
{
    struct stat file;

    if (!reader_open(&input->reader, path) || fstat(input->reader.file, &file))
        return false;
    return !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) || read_through(input, &file);
}
