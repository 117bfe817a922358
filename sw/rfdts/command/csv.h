// BPM records from a CSV file as people save it. docs/rfdts-files.md says what is accepted.
#pragma once

#include "sw/rfdts/command/csv_lines.h"
#include "sw/rfdts/rfdts.h"

enum { BPM_COLUMNS = 7 };

struct csv { // Starts as zero.
    struct lines lines;
    struct fields fields;
    char separator;    // 0 until a header or record has shown it,
    char decimal_mark; // or an amplitude this.
    unsigned width, columns[BPM_COLUMNS];
    unsigned titles;
};

enum parsed csv_next(struct csv *csv, struct reader *reader, struct rfdts_bpm *record);
