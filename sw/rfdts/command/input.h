// A source that reads a file or a pipe: CSV, a recording, or packed records.
#pragma once

#include "sw/rfdts/command/csv.h"
#include "sw/rfdts/command/recording.h"

enum input_kind { INPUT_UNKNOWN, INPUT_CSV, INPUT_RECORDING, INPUT_BINARY, INPUT_RAW };

struct input {
    enum input_kind kind;
    uint32_t record_bytes;
    uint64_t limit; // Of records, or 0.
    bool renames;   // Each BPM record gets this source.
    uint32_t source;

    struct reader reader;
    uint64_t stream; // A regular file's name as a stream, or 0.
    uint64_t count;
    struct csv csv;
    struct block block; // Its `count` is of the records that are left.
    const uint8_t *records;
};

// Takes an input with its first five members set. A regular file is read through once, so that a
// fault is found before anything is sent. False with the reader's `fault` set.
bool input_open(struct input *input, const char *path);
const char *input_source(void *input, struct rfdts_batch *batch);
