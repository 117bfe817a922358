// The two clocks, and how a thread waits for work that nothing announces.
#pragma once

#include <sched.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

// For waits.
static inline uint64_t steady_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

// For measurements. PTP keeps it alike across computers, and under hca-sim it is simulated time.
static inline uint64_t stamp_ns(void)
{
    return clock_ns(CLOCK_TAI);
}

static inline void nap(uint64_t ns)
{
    nanosleep(&(struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)}, NULL);
}

// Call this after each look that finds nothing, and zero `*since` after one that finds work. It
// polls for `spin_ns`, and then naps for an eighth of the time so far, up to 2 ms.
static inline void rest(uint64_t *since, uint64_t spin_ns)
{
    const uint64_t now = steady_ns(), longest = 2 * MILLISECOND;

    if (!*since)
        *since = now;
    if (now - *since < spin_ns)
        sched_yield();
    else
        nap((now - *since) / 8 < longest ? (now - *since) / 8 : longest);
}
