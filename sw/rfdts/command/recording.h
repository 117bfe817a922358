// The file that `rfdts serve` writes, version 1: a header, and then blocks that are only ever
// added. It is little-endian. docs/rfdts-files.md describes it.
#pragma once

#include "sw/rfdts/command/reader.h"
#include "sw/rfdts/rfdts.h"

#define RECORDING_MAGIC "RFDTSREC"

enum { RECORDING_VERSION = 1, MAX_BLOCK_BYTES = 2 << 20 };

struct recording_header {
    char magic[8];
    uint32_t version, zero;
};

enum block_kind {
    BLOCK_RECORDS,
    BLOCK_RUN_BEGINS, // `position` is its --records, or 0.
    BLOCK_RUN_ENDS,   // As it was meant to.
};

struct block {
    uint32_t header_crc; // Of the rest of this header.
    uint32_t records_crc;
    uint8_t kind, format, ended, zero;
    uint32_t run;
    uint32_t record_bytes, count;
    uint64_t stream, position, dropped; // As they are after these records.
};

void block_seal(struct block *block, const void *records);

bool is_recording(const struct reader *reader); // Once it holds 8 bytes, or all that there are.

// Gives the next block; its records last until the reader is filled. After PARSED_FAULT, asking
// again goes on behind the damage. At PARSED_ALL, what is left in the reader is an unfinished
// block.
enum parsed recording_next(struct reader *reader, struct block *block, const uint8_t **records);
// The same, but it fills the reader as needed.
enum parsed recording_read(struct reader *reader, struct block *block, const uint8_t **records);
