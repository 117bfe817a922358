#include "sw/rfdts/command/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEADER "source,sequence,time_ns,a,b,c,d"
#define FAULT(format, ...)                                                                         \
    reader_fault(reader, ", line %" PRIu64 ": " format, csv->lines.number, __VA_ARGS__)

enum { SOURCE, SEQUENCE, TIME, AMPLITUDES, MOST_TITLES = 100, DUMP_COLUMNS = 10 };
enum { NUMBER_CHARACTERS = 80, SHOWN_CHARACTERS = 32 };

static const char *const names[BPM_COLUMNS] = {"source", "sequence", "time_ns", "a", "b", "c", "d"};

// A copy of a field that is fit for a terminal.
static const char *shown(const char *text, char copy[SHOWN_CHARACTERS + 1])
{
    snprintf(copy, SHOWN_CHARACTERS + 1, "%s", text);
    for (char *each = copy; *each; each++)
        *each = *each >= ' ' && *each <= '~' ? *each : '?';
    return copy;
}

// Letter case does not matter, and "Time (ns)" is time_ns.
static bool is_name(const char *text, const char *name)
{
    for (;; text++, name++) {
        text += strspn(text, " _-()[]#");
        name += *name == '_';
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *name)
            return false;
        if (!*name)
            return true;
    }
}

static unsigned count_names(const struct fields *fields)
{
    unsigned count = 0;

    for (unsigned i = 0; i < fields->count * BPM_COLUMNS; i++)
        count += is_name(fields->texts[i / BPM_COLUMNS], names[i % BPM_COLUMNS]);
    return count;
}

static unsigned count_numbers(const struct fields *fields)
{
    unsigned count = 0;

    for (unsigned i = 0; i < fields->count; i++)
        count += strpbrk(fields->texts[i], DIGITS) &&
                 !fields->texts[i][strspn(fields->texts[i], DIGITS "+-.,eE")];
    return count;
}

static enum parsed take_header(struct csv *csv, struct reader *reader)
{
    csv->width = csv->fields.count;
    for (unsigned column = 0; column < BPM_COLUMNS; column++) {
        unsigned found = 0;

        for (unsigned i = 0; i < csv->fields.count; i++) {
            if (is_name(csv->fields.texts[i], names[column]) && !found++)
                csv->columns[column] = i;
        }
        if (found != 1)
            return FAULT("the header has %s column '%s'; it needs " HEADER,
                         found ? "more than one" : "no", names[column]);
    }
    return PARSED_NOTHING_YET;
}

// Splits the line with the separator that makes the most sense of it.
static char choose_separator(struct csv *csv)
{
    char best = ',';
    unsigned best_score = 0;

    for (const char *separator = ";\t|,"; *separator; separator++) {
        fields_split(&csv->fields, csv->lines.text, *separator);
        const unsigned score = count_names(&csv->fields) + count_numbers(&csv->fields);

        if (score > best_score) {
            best = *separator;
            best_score = score;
        }
    }
    fields_split(&csv->fields, csv->lines.text, best);
    return best;
}

// For a line before the first header or record. PARSED if it is a record.
static enum parsed find_layout(struct csv *csv, struct reader *reader)
{
    const char separator = choose_separator(csv);
    const struct fields *fields = &csv->fields;
    const bool is_header = count_names(fields) > BPM_COLUMNS / 2;
    const bool is_comment = csv->lines.text[strspn(csv->lines.text, " \t\"")] == '#';
    const bool is_record = !is_comment && count_numbers(fields) > BPM_COLUMNS / 2;

    if (is_header && (!is_comment || count_names(fields) == BPM_COLUMNS)) {
        csv->separator = separator;
        return take_header(csv, reader);
    }
    if (!is_record) {
        if (is_comment || !fields->filled || ++csv->titles <= MOST_TITLES)
            return PARSED_NOTHING_YET;
        return FAULT("%d lines have come without the header " HEADER, MOST_TITLES);
    }
    // What was passed over may have been a header of other names, or a damaged record.
    if (csv->titles)
        return FAULT("%s", "records begin, but no line before them is the header " HEADER);
    csv->separator = separator;
    csv->width = fields->count == DUMP_COLUMNS ? DUMP_COLUMNS : BPM_COLUMNS;
    for (unsigned column = 0; column < BPM_COLUMNS; column++)
        csv->columns[column] = column;
    return PARSED;
}

// These two give NULL, or what is wrong with the text.

static const char *parse_whole(const char *text, uint64_t most, uint64_t *value)
{
    const char *digits = text + (*text == '+'), *rest = digits + strspn(digits, DIGITS);
    const size_t zeros = *rest == '.' || *rest == ',' ? strspn(rest + 1, "0") : 0;

    if (rest != digits && strpbrk(rest, "eE") && !rest[strspn(rest, DIGITS ".,eE+")])
        return "has been rounded, as by a spreadsheet; save that column as text";
    // Three zeros may be thousands.
    if (rest == digits || (*rest && (!zeros || zeros == 3 || rest[1 + zeros])))
        return "is not a whole number from 0 up";
    errno = 0;
    *value = strtoull(digits, NULL, 10);
    return errno || *value > most ? "is too large" : NULL;
}

// Whether a comma or point in it could as well stand between thousands.
static bool may_be_grouped(const char *text, const char *mark)
{
    text += *text == '-' || *text == '+';
    return *text != '0' && mark > text && mark - text <= 3 && strspn(mark + 1, DIGITS) == 3 &&
           !mark[4];
}

static const char *parse_real(struct csv *csv, const char *text, double *value)
{
    const char *mark = strpbrk(text, ".,");
    char copy[NUMBER_CHARACTERS], *end;

    if (text[strspn(text, DIGITS "+-.,eE")] || strlen(text) >= sizeof(copy))
        return "is not a number";
    if (mark && strpbrk(mark + 1, ".,"))
        return "has marks between its thousands";
    if (mark && csv->decimal_mark && *mark != csv->decimal_mark)
        return *mark == ',' ? "has a comma, but earlier numbers have decimal points"
                            : "has a point, but earlier numbers have decimal commas";
    if (mark && *mark == csv->separator && !csv->decimal_mark && may_be_grouped(text, mark))
        return "may have a decimal comma or one between thousands";
    memcpy(copy, text, strlen(text) + 1);
    if (mark) {
        csv->decimal_mark = *mark;
        copy[mark - text] = '.';
    }
    *value = strtod(copy, &end);
    return *end ? "is not a number" : isfinite(*value) ? NULL : "is too large";
}

static enum parsed take_record(struct csv *csv, struct reader *reader, struct rfdts_bpm *record)
{
    const struct fields *fields = &csv->fields;
    uint64_t wholes[AMPLITUDES] = {0};
    double reals[BPM_COLUMNS] = {0};
    char copy[SHOWN_CHARACTERS + 1];

    if (fields->open_quote)
        return FAULT("%s", "a quotation mark is not closed");
    if (fields->count > csv->width || fields->too_many)
        return FAULT("it has more than the %u columns that are expected", csv->width);
    for (unsigned column = 0; column < BPM_COLUMNS; column++) {
        const unsigned index = csv->columns[column];
        const char *text = index < fields->count ? fields->texts[index] : "";

        if (!*text)
            return FAULT("'%s' is missing", names[column]);
        const char *flaw =
            column >= AMPLITUDES
                ? parse_real(csv, text, &reals[column])
                : parse_whole(text, column == SOURCE ? UINT32_MAX : UINT64_MAX, &wholes[column]);
        if (flaw)
            return FAULT("%s '%s' %s", names[column], shown(text, copy), flaw);
    }
    const double *amplitudes = &reals[AMPLITUDES];
    *record = (struct rfdts_bpm){wholes[SOURCE],   0,
                                 wholes[SEQUENCE], wholes[TIME],
                                 amplitudes[0],    amplitudes[1],
                                 amplitudes[2],    amplitudes[3]};
    return PARSED;
}

// PARSED_NOTHING_YET for a line that holds no record.
static enum parsed take_line(struct csv *csv, struct reader *reader, struct rfdts_bpm *record)
{
    const struct fields *fields = &csv->fields;

    if (!csv->separator) {
        const enum parsed layout = find_layout(csv, reader);
        return layout == PARSED ? take_record(csv, reader, record) : layout;
    }
    fields_split(&csv->fields, csv->lines.text, csv->separator);
    // A first column of labels may hold anything.
    if (!fields->filled || (*fields->texts[0] == '#' && count_numbers(fields) < BPM_COLUMNS))
        return PARSED_NOTHING_YET;
    if (!count_numbers(fields) && count_names(fields) == BPM_COLUMNS) // Of a file that was joined.
        return take_header(csv, reader);
    return take_record(csv, reader, record);
}

enum parsed csv_next(struct csv *csv, struct reader *reader, struct rfdts_bpm *record)
{
    enum parsed result;

    while ((result = lines_next(&csv->lines, reader)) == PARSED) {
        result = take_line(csv, reader, record);
        if (result != PARSED_NOTHING_YET)
            return result;
    }
    if (result == PARSED_ALL && !csv->separator && csv->titles)
        return FAULT("%s", "the file ends, and no line was the header " HEADER " or a record");
    return result;
}
