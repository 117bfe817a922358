#include "sw/rfdts/command/csv_lines.h"

#include <inttypes.h>
#include <string.h>

enum { NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

static unsigned unit_at(const struct lines *lines, const uint8_t *bytes)
{
    if (lines->unit_bytes == 1)
        return *bytes;
    return bytes[lines->big_endian] | bytes[!lines->big_endian] << 8;
}

static char narrow(const struct lines *lines, unsigned unit)
{
    if (lines->unit_bytes == 1 || unit < 0x80)
        return (char)unit;
    return unit == NO_BREAK_SPACE || unit == BYTE_ORDER_MARK ? ' ' : '?';
}

// Files that were joined may have a byte order mark on any line.
static void blank_out(char *text, const char *sequence)
{
    while ((text = strstr(text, sequence)))
        memset(text, ' ', strlen(sequence));
}

static void learn_encoding(struct lines *lines, const struct reader *reader)
{
    const unsigned mark = reader->left >= 2 ? reader->next[0] << 8 | reader->next[1] : 0;

    lines->big_endian = mark == BYTE_ORDER_MARK;
    lines->unit_bytes = mark == BYTE_ORDER_MARK || mark == 0xfffe ? 2 : 1;
}

enum parsed lines_next(struct lines *lines, struct reader *reader)
{
    if (!lines->unit_bytes && reader->left < 2 && !reader->at_end)
        return PARSED_NOTHING_YET;
    if (!lines->unit_bytes)
        learn_encoding(lines, reader);

    const size_t step = lines->unit_bytes;
    if (lines->after_return && reader->left >= step) {
        reader_take(reader, unit_at(lines, reader->next) == '\n' ? step : 0);
        lines->after_return = false;
    }
    size_t length = 0;
    unsigned unit = 0;
    for (; (length + 1) * step <= reader->left; length++) {
        unit = unit_at(lines, reader->next + length * step);
        if (unit == '\n' || unit == '\r')
            break;
        if (!unit)
            return reader_fault(reader,
                                ", line %" PRIu64 ": this is not text; see --binary and --raw",
                                lines->number + 1);
        if (length == LINE_CHARACTERS)
            return reader_fault(reader, ", line %" PRIu64 ": it has more than %d characters",
                                lines->number + 1, LINE_CHARACTERS);
        lines->text[length] = narrow(lines, unit);
    }
    const bool ended = unit == '\n' || unit == '\r';
    if (!ended && (!reader->at_end || !length))
        return reader->at_end ? PARSED_ALL : PARSED_NOTHING_YET;

    reader_take(reader, (length + ended) * step);
    lines->text[length] = '\0';
    lines->after_return = unit == '\r';
    lines->number++;
    blank_out(lines->text, "\xef\xbb\xbf");
    blank_out(lines->text, "\xc2\xa0");
    return PARSED;
}

static bool is_blank(char character, char separator)
{
    return character != separator && (character == ' ' || character == '\t');
}

// Copies the field at `line` to `out`, and gives the separator or the end that follows it.
static const char *copy_field(struct fields *fields, const char *line, char separator, char **out)
{
    while (is_blank(*line, separator))
        line++;
    bool quoted = *line == '"';
    char *const start = *out;

    for (line += quoted; *line && (quoted || *line != separator); line++) {
        if (quoted && *line == '"' && line[1] != '"') {
            quoted = false;
            continue;
        }
        line += quoted && *line == '"';
        if (*out != start || !is_blank(*line, '\0'))
            *(*out)++ = *line;
    }
    while (*out != start && is_blank((*out)[-1], '\0'))
        --*out;
    *(*out)++ = '\0';
    fields->open_quote = quoted;
    return line;
}

void fields_split(struct fields *fields, const char *line, char separator)
{
    char *out = fields->storage;

    fields->count = fields->filled = 0;
    fields->too_many = false;
    for (unsigned index = 0;; index++) {
        const char *text = out;

        line = copy_field(fields, line, separator, &out);
        if (index < MAX_FIELDS)
            fields->texts[index] = text;
        if (*text && index < MAX_FIELDS) {
            fields->count = index + 1;
            fields->filled++;
        }
        fields->too_many |= *text && index >= MAX_FIELDS;
        if (!*line++)
            return;
    }
}
