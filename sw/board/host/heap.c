// Memory. Most of it goes as whole pages, so the blocks have no headers, which would cost each a
// page more: a sorted table says what is taken. Pages go from the top and the rest from the
// bottom, so that no room is lost between them.
#include <string.h>

#include "board.h"

enum { MAX_BLOCKS = 64 };

extern char free_ram[];

static struct block {
    char *start, *end;
} blocks[MAX_BLOCKS];
static size_t count;

void *board_alloc(size_t bytes, size_t alignment)
{
    char *const ram_end =
        free_ram + (HCA_BOARD_RAM_BYTES - HCA_BOARD_SERIAL_BYTES - (uintptr_t)free_ram);
    const bool from_top = alignment == HCA_PAGE_BYTES;

    for (size_t tried = 0; tried <= count && count < MAX_BLOCKS && bytes; tried++) {
        const size_t i = from_top ? count - tried : tried;
        char *start = i ? blocks[i - 1].end : free_ram;
        const size_t gap = (i < count ? blocks[i].start : ram_end) - start;
        size_t skip = -(uintptr_t)start % alignment;
        if (skip > gap || bytes > gap - skip)
            continue;
        if (from_top)
            skip += (gap - skip - bytes) / alignment * alignment;
        memmove(&blocks[i + 1], &blocks[i], (count++ - i) * sizeof *blocks);
        blocks[i] = (struct block){start + skip, start + skip + bytes};
        return memset(blocks[i].start, 0, bytes);
    }
    return NULL;
}

void board_free(void *memory)
{
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].start == memory)
            memmove(&blocks[i], &blocks[i + 1], (--count - i) * sizeof *blocks);
    }
}
