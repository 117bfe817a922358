#include "board.h"

uint64_t board_now_ns(void *unused)
{
    (void)unused;
    for (;;) {
        const uint32_t high = BOARD_REGISTER(BOARD_TIME_HIGH), low = BOARD_REGISTER(BOARD_TIME_LOW);
        if (high == BOARD_REGISTER(BOARD_TIME_HIGH))
            return (uint64_t)high << 32 | low;
    }
}

uint32_t board_random(void *unused)
{
    (void)unused;
    return BOARD_REGISTER(BOARD_NOISE);
}

void board_light(enum board_colour colour)
{
    BOARD_REGISTER(BOARD_LED) = colour;
}

__attribute__((used)) void board_halt(void)
{
    BOARD_REGISTER(BOARD_LOCK) = 0;
    for (;;)
        board_light(BOARD_RED);
}

static uint32_t read_register(void *context, uint32_t offset)
{
    (void)context;
    return *board_word(HCA_BOARD_ADAPTER + offset);
}

static void write_register(void *context, uint32_t offset, uint32_t value)
{
    (void)context;
    __atomic_signal_fence(__ATOMIC_RELEASE); // The CPU itself keeps its stores in order.
    *board_word(HCA_BOARD_ADAPTER + offset) = value;
}

static void write_doorbell(void *context, uint32_t page, uint32_t offset, uint32_t value)
{
    write_register(context, HCA_AXI_DOORBELL_PAGES + page * HCA_PAGE_BYTES + offset, value);
}

static void *alloc(void *context, size_t bytes)
{
    (void)context;
    return board_alloc(bytes, sizeof(uint64_t));
}

static void release(void *context, void *memory)
{
    (void)context;
    board_free(memory);
}

static void *alloc_dma(void *context, size_t pages, uint64_t *bus)
{
    (void)context;
    void *memory = board_alloc(pages * HCA_PAGE_BYTES, HCA_PAGE_BYTES);
    for (size_t i = 0; i < pages; i++)
        bus[i] = (uintptr_t)memory + i * HCA_PAGE_BYTES;
    return memory;
}

static void free_dma(void *context, void *memory, size_t pages, const uint64_t *bus)
{
    (void)pages, (void)bus;
    release(context, memory);
}

static bool map_page(void *context, uintptr_t page, bool writable, uint64_t *bus)
{
    (void)context, (void)writable;
    *bus = page;
    return page < BOARD_MEMORY_BYTES;
}

static void unmap_page(void *context, uintptr_t page, uint64_t bus)
{
    (void)context, (void)page, (void)bus;
}

static void relax(void *context, uint32_t ns)
{
    (void)context, (void)ns;
}

static void lock_mailbox(void *context)
{
    (void)context;
    while (!BOARD_REGISTER(BOARD_LOCK))
        ;
}

static void unlock_mailbox(void *context)
{
    (void)context;
    BOARD_REGISTER(BOARD_LOCK) = 0;
}

const struct hca_platform board_platform = {
    .read_register = read_register,
    .write_register = write_register,
    .write_doorbell = write_doorbell,
    .alloc = alloc,
    .free = release,
    .alloc_dma = alloc_dma,
    .free_dma = free_dma,
    .map_page = map_page,
    .unmap_page = unmap_page,
    .relax = relax,
    .now_ns = board_now_ns,
    .lock_mailbox = lock_mailbox,
    .unlock_mailbox = unlock_mailbox,
};
