#include "sw/ipoib/loop.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <time.h>

enum { MOST_WATCHES = 16 };

static struct watch *watches[MOST_WATCHES];
static size_t watch_count;

void loop_add(struct watch *watch)
{
    assert(watch_count < MOST_WATCHES);
    watches[watch_count++] = watch;
}

static int catch_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

void loop_run(void)
{
    struct pollfd files[MOST_WATCHES + 1] = {{catch_signals(), .events = POLLIN}};

    for (uint64_t next_tick_ms = 0; !files[0].revents;) {
        const uint64_t start_ms = now_ms();

        if (start_ms >= next_tick_ms) {
            next_tick_ms = start_ms + TICK_MS;
            for (size_t i = 0; i < watch_count; i++) {
                if (watches[i]->tick)
                    watches[i]->tick(watches[i]);
            }
        }
        for (size_t i = 0; i < watch_count; i++) {
            const bool wanted = !watches[i]->wanted || watches[i]->wanted(watches[i]);

            files[i + 1] = (struct pollfd){watches[i]->file, .events = wanted ? POLLIN : 0};
        }
        if (poll(files, watch_count + 1, (int)(next_tick_ms - start_ms)) < 0 && errno != EINTR)
            err(EXIT_FAILURE, "cannot wait");
        for (size_t i = 0; i < watch_count && !files[0].revents; i++) {
            if (files[i + 1].revents)
                watches[i]->serve(watches[i]);
        }
    }
}

uint64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        err(EXIT_FAILURE, "cannot allocate");
    return memory;
}
