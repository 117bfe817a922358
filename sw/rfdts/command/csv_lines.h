// The text of a CSV file: its lines, in UTF-8 or UTF-16 and with any ending, and their fields.
#pragma once

#include "sw/rfdts/command/reader.h"

enum { LINE_CHARACTERS = 16384, MAX_FIELDS = 256 };

struct lines {
    uint64_t number; // Of the last line.
    char text[LINE_CHARACTERS + 1];

    unsigned unit_bytes; // 0 until the encoding is known.
    bool big_endian, after_return;
};

struct fields {
    unsigned count;  // Up to the last that is not empty.
    unsigned filled; // Those that are not empty.
    bool open_quote, too_many;
    const char *texts[MAX_FIELDS]; // Without their quotes, or the spaces around them.
    char storage[LINE_CHARACTERS + 1];
};

enum parsed lines_next(struct lines *lines, struct reader *reader);
void fields_split(struct fields *fields, const char *line, char separator);
