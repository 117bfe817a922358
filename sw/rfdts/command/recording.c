#include "sw/rfdts/command/recording.h"

#include <inttypes.h>
#include <string.h>

#include "sw/rfdts/command/bpm.h"

enum { SLICES = 8 };

static uint32_t tables[SLICES][256];

// zlib's CRC-32, eight bytes at a time. The program depends on nothing but the RDMA libraries.
__attribute__((constructor)) static void make_tables(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;

        for (unsigned bit = 0; bit < 8 * SLICES; bit++)
            tables[bit / 8][byte] = crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
}

static uint32_t crc_of(const uint8_t *data, size_t bytes)
{
    uint32_t crc = UINT32_MAX;

    for (uint64_t word; bytes >= SLICES; data += SLICES, bytes -= SLICES) {
        memcpy(&word, data, sizeof(word));
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < SLICES; i++)
            crc ^= tables[SLICES - 1 - i][(uint8_t)(word >> 8 * i)];
    }
    while (bytes--)
        crc = crc >> 8 ^ tables[0][(uint8_t)(crc ^ *data++)];
    return ~crc;
}

static uint32_t crc_of_header(const void *block)
{
    return crc_of((const uint8_t *)block + sizeof(uint32_t),
                  sizeof(struct block) - sizeof(uint32_t));
}

static uint64_t bytes_of(const struct block *block)
{
    return (uint64_t)block->count * block->record_bytes;
}

void block_seal(struct block *block, const void *records)
{
    block->records_crc = crc_of(records, bytes_of(block));
    block->header_crc = crc_of_header(block);
}

bool is_recording(const struct reader *reader)
{
    const size_t bytes = strlen(RECORDING_MAGIC);

    return reader->left >= bytes && !memcmp(reader->next, RECORDING_MAGIC, bytes);
}

static enum parsed give_up(struct reader *reader)
{
    reader->at_end = true;
    reader_take(reader, reader->left);
    reader->offset |= !reader->offset;
    return PARSED_FAULT;
}

static enum parsed take_header(struct reader *reader)
{
    struct recording_header header;

    if (reader->left < sizeof(header) && !reader->at_end)
        return PARSED_NOTHING_YET;
    if (reader->left < sizeof(header) || !is_recording(reader)) {
        reader_fault(reader, reader->left ? " is not an RFDTS recording" : " is empty");
        return give_up(reader);
    }
    memcpy(&header, reader_take(reader, sizeof(header)), sizeof(header));
    if (header.version == RECORDING_VERSION)
        return PARSED;
    reader_fault(reader, " is a recording of version %" PRIu32 ", and this rfdts reads version %d",
                 header.version, RECORDING_VERSION);
    return give_up(reader);
}

static bool block_is_next(const struct reader *reader, struct block *block)
{
    memcpy(block, reader->next, sizeof(*block));
    return block->header_crc == crc_of_header(block) && block->kind <= BLOCK_RUN_ENDS &&
           bytes_of(block) <= MAX_BLOCK_BYTES && (!block->count || block->record_bytes) &&
           (!is_bpm(block->format) || block->record_bytes == sizeof(struct bpm_reading));
}

enum parsed recording_next(struct reader *reader, struct block *block, const uint8_t **records)
{
    const enum parsed started = reader->offset ? PARSED : take_header(reader);
    const enum parsed too_short = reader->at_end ? PARSED_ALL : PARSED_NOTHING_YET;
    const uint64_t offset = reader->offset;

    if (started != PARSED)
        return started;
    if (reader->left < sizeof(*block))
        return too_short;
    if (!block_is_next(reader, block)) {
        while (reader->left >= sizeof(*block) && !block_is_next(reader, block))
            reader_take(reader, 1);
        return reader_fault(reader, " is damaged from byte %" PRIu64 " to %" PRIu64, offset,
                            reader->offset);
    }
    if (reader->left < sizeof(*block) + bytes_of(block))
        return too_short;
    *records = reader_take(reader, sizeof(*block) + bytes_of(block)) + sizeof(*block);
    if (block->records_crc == crc_of(*records, bytes_of(block)))
        return PARSED;
    return reader_fault(reader, " has %" PRIu32 " damaged records from byte %" PRIu64, block->count,
                        offset);
}

enum parsed recording_read(struct reader *reader, struct block *block, const uint8_t **records)
{
    enum parsed result;

    while ((result = recording_next(reader, block, records)) == PARSED_NOTHING_YET) {
        if (!reader_fill(reader, -1))
            return give_up(reader);
    }
    return result;
}
