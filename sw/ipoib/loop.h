// The program's one loop, which waits for descriptors and ticks. A failure ends the program.
#pragma once

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

// For what may happen to every packet.
#define WARN_ONCE(...)                                                                             \
    do {                                                                                           \
        static bool warned;                                                                        \
        if (!warned)                                                                               \
            warnx(__VA_ARGS__);                                                                    \
        warned = true;                                                                             \
    } while (0)

enum { SECOND_MS = 1000, TICK_MS = 250 };

struct watch {
    int file; // It may change. With -1, only `tick` is called.
    void (*serve)(struct watch *watch);
    bool (*wanted)(struct watch *watch); // Unless NULL, whether to read now. Errors always count.
    void (*tick)(struct watch *watch);   // Unless NULL, every TICK_MS.
};

void loop_add(struct watch *watch);
void loop_run(void); // Until SIGHUP, SIGINT or SIGTERM.

uint64_t now_ms(void);
void *allocate(size_t bytes); // Zeroed.
