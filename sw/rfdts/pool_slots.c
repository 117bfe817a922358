#include "sw/rfdts/pool_slots.h"

#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, LOG_HUGE_PAGE_BYTES = 21 };

const char *rfdts_slots_check(uint64_t record_bytes, uint64_t pack, uint64_t count)
{
    if (!record_bytes || record_bytes > RFDTS_MAX_MESSAGE_BYTES)
        return "a record takes 1 to 1,048,576 bytes";
    if (!pack || pack > UINT16_MAX || pack * record_bytes > RFDTS_MAX_MESSAGE_BYTES)
        return "a message packs 1 to 65,535 records, of at most 1 MiB together";
    if (count < 2 || count > RFDTS_MAX_SLOTS || count & (count - 1))
        return "the number of slots is a power of two from 2 to 4,096";
    if (count * wire_slot_bytes(record_bytes, pack) > RFDTS_MAX_RING_BYTES)
        return "the slots take at most 64 MiB together";
    return NULL;
}

static void *map(size_t bytes, int flags)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

bool rfdts_slots_open(struct slots *slots, const struct wire_hello *hello, unsigned misalignment)
{
    const uint32_t slot_bytes = wire_slot_bytes(hello->record_bytes, hello->pack);
    const size_t ring_bytes = (size_t)hello->slots * slot_bytes + WIRE_SLOT_ALIGNMENT;
    const size_t bytes = ring_bytes + STATUS_BUFFERS * sizeof(struct wire_status);
    size_t mapped = (bytes + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    uint8_t *memory = map(mapped, MAP_HUGETLB | LOG_HUGE_PAGE_BYTES << MAP_HUGE_SHIFT);

    if (memory == MAP_FAILED) {
        memory = map(mapped = bytes, 0);
        if (memory == MAP_FAILED)
            return false;
        madvise(memory, mapped, MADV_HUGEPAGE);
    }
    *slots = (struct slots){.memory = memory,
                            .bytes = mapped,
                            .first = memory + misalignment % WIRE_SLOT_ALIGNMENT,
                            .count = hello->slots,
                            .slot_bytes = slot_bytes,
                            .statuses = (struct wire_status *)(memory + ring_bytes)};
    return true;
}

void rfdts_slots_close(struct slots *slots)
{
    if (slots->memory)
        munmap(slots->memory, slots->bytes);
}
