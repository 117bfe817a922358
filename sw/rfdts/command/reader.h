// A window on a file or pipe, which parsers take bytes from.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { READER_BYTES = 4 << 20, FAULT_BYTES = 240 };

enum parsed {
    PARSED,
    PARSED_NOTHING_YET, // Fill the reader and ask again.
    PARSED_ALL,
    PARSED_FAULT, // The reader's `fault` says what.
};

struct reader {
    int file;
    const char *name;
    uint8_t *buffer;
    const uint8_t *next; // The bytes that have not been taken,
    size_t left;
    uint64_t offset; // and where in the file they start.
    bool at_end;     // No more will follow them.
    char fault[FAULT_BYTES];
};

// "-" is standard input. False with `fault` set; close it either way.
bool reader_open(struct reader *reader, const char *path);
void reader_close(struct reader *reader);

// Reads more, if any comes within the time: -1 waits. False with `fault` set.
bool reader_fill(struct reader *reader, int milliseconds);
bool reader_rewind(struct reader *reader);

// Sets `fault` to the file's name and then this.
enum parsed reader_fault(struct reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline const uint8_t *reader_take(struct reader *reader, size_t bytes)
{
    reader->left -= bytes;
    reader->offset += bytes;
    return (reader->next += bytes) - bytes;
}
