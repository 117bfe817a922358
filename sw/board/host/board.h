// What the board gives its host's program: its registers, the adapter, memory, time, noise and a
// LED.
#ifndef BOARD_H
#define BOARD_H
#include "hca.h"

#define BOARD_REGISTER(name) (*board_word(HCA_BOARD_REGISTERS + HCA_##name##_OFFSET))
#define BOARD_MEMORY_BYTES (HCA_BOARD_RAM_BYTES + HCA_BOARD_RING_BYTES)

static inline volatile uint32_t *board_word(uintptr_t address)
{
    return (volatile uint32_t *)address; // NOLINT(performance-no-int-to-ptr)
}

enum board_colour { BOARD_RED = 1, BOARD_GREEN = 2, BOARD_BLUE = 4 };

extern const struct hca_platform board_platform;

// Zeroed, or NULL. The adapter can reach all of it, at the same address.
void *board_alloc(size_t bytes, size_t alignment);
void board_free(void *memory);

uint64_t board_now_ns(void *unused);
uint32_t board_random(void *unused);
void board_light(enum board_colour colour);
_Noreturn void board_halt(void); // With the LED red. A trap ends here too.

#endif
