#include "sw/rfdts/command/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_CHARACTERS = 80 }; // Of a longer one, only the end is shown.

enum parsed reader_fault(struct reader *reader, const char *format, ...)
{
    const size_t length = strlen(reader->name);
    const size_t cut = length > NAME_CHARACTERS ? length - NAME_CHARACTERS : 0;
    const int used = snprintf(reader->fault, sizeof(reader->fault), "%s%s", cut ? "..." : "",
                              reader->name + cut);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reader->fault + used, sizeof(reader->fault) - used, format, arguments);
    va_end(arguments);
    return PARSED_FAULT;
}

static bool cannot_read(struct reader *reader)
{
    reader_fault(reader, " cannot be read: %s", strerror(errno));
    return false;
}

static bool reader_adopt(struct reader *reader, int file, const char *name)
{
    *reader = (struct reader){.file = file, .name = name};
    if (file >= 0)
        reader->next = reader->buffer = malloc(READER_BYTES);
    return reader->buffer || cannot_read(reader);
}

bool reader_open(struct reader *reader, const char *path)
{
    if (!strcmp(path, "-"))
        return reader_adopt(reader, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input");
    return reader_adopt(reader, open(path, O_RDONLY | O_CLOEXEC), path);
}

void reader_close(struct reader *reader)
{
    if (reader->file >= 0)
        close(reader->file);
    free(reader->buffer);
}

bool reader_fill(struct reader *reader, int milliseconds)
{
    if (poll(&(struct pollfd){reader->file, POLLIN, 0}, 1, milliseconds) <= 0)
        return true;
    if (reader->next != reader->buffer)
        reader->next = memmove(reader->buffer, reader->next, reader->left);
    const ssize_t got =
        read(reader->file, reader->buffer + reader->left, READER_BYTES - reader->left);

    if (got < 0)
        return errno == EINTR || errno == EAGAIN || cannot_read(reader);
    reader->left += got;
    reader->at_end = got == 0;
    return true;
}

bool reader_rewind(struct reader *reader)
{
    const off_t read_so_far = (off_t)(reader->offset + reader->left);

    reader->offset = reader->left = 0;
    reader->at_end = false;
    return lseek(reader->file, -read_so_far, SEEK_CUR) >= 0 || cannot_read(reader);
}
