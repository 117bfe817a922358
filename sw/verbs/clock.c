// Shows simulated time to programs that measure the adapter, so that the figures they print are
// the adapter's and not this computer's. It applies to perftest and the pingpongs, by name, and
// HCA_CLOCK=simulated or HCA_CLOCK=wall overrides that for any program. With HCA_CLOCK=tai, which
// rfdts gets by name, only CLOCK_TAI is simulated, so that the program's waits keep wall time.
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "sw/link/link.h"

enum { NS_PER_US = 1000, NS_PER_S = 1000000000 };

static const _Atomic uint64_t *simulated_ns; // Null in a program that keeps the wall clock.
static const _Atomic uint64_t *tai_ns;
static _Atomic uint64_t spun_ns; // Added for callers that waited for the clock.
static _Atomic uint64_t last_seen_ns = UINT64_MAX;

static uint64_t now_ns(void)
{
    return *simulated_ns + spun_ns;
}

// Time stands still while the adapters are idle, and a program that spins until the clock moves
// would spin for ever. So a call that finds no time passed since the last one costs 1 us.
static uint64_t advancing_ns(void)
{
    uint64_t seen = *simulated_ns;

    if (atomic_exchange(&last_seen_ns, seen) == seen)
        spun_ns += NS_PER_US;
    return seen + spun_ns;
}

static bool is_elapsed_time(clockid_t id)
{
    return id == CLOCK_REALTIME || id == CLOCK_MONOTONIC || id == CLOCK_MONOTONIC_RAW;
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

int clock_gettime(clockid_t id, struct timespec *time)
{
    static int (*_Atomic next)(clockid_t, struct timespec *);

    if (tai_ns && id == CLOCK_TAI) {
        *time = timespec_of(*tai_ns);
        return 0;
    }
    if (!simulated_ns) {
        if (!next)
            next = dlsym(RTLD_NEXT, "clock_gettime");
        return next(id, time);
    }
    // The C library's own function would read the time-stamp counter, which may be ours.
    if (!is_elapsed_time(id))
        return (int)syscall(SYS_clock_gettime, id, time);

    *time = timespec_of(advancing_ns());
    return 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    static int (*_Atomic next)(struct timeval *, void *);
    struct timespec now;

    if (!simulated_ns) {
        if (!next)
            next = dlsym(RTLD_NEXT, "gettimeofday");
        return next(time, zone);
    }
    if (zone)
        memset(zone, 0, sizeof(struct timezone));
    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / NS_PER_US};
    return 0;
}

#ifdef __x86_64__
// Executes a trapped RDTSC or RDTSCP as a 1 GHz counter of simulated time.
static void emulate_cycle_counter(int signal_number, siginfo_t *info, void *context)
{
    static const uint8_t rdtsc[] = {0x0f, 0x31}, rdtscp[] = {0x0f, 0x01, 0xf9};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *code;

    memcpy(&code, &registers[REG_RIP], sizeof(code));
    if (info->si_code == SI_KERNEL && !memcmp(code, rdtsc, sizeof(rdtsc))) {
        registers[REG_RIP] += sizeof(rdtsc);
    } else if (info->si_code == SI_KERNEL && !memcmp(code, rdtscp, sizeof(rdtscp))) {
        registers[REG_RIP] += sizeof(rdtscp);
        registers[REG_RCX] = 0;
    } else {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
        return;
    }
    uint64_t ns = now_ns();
    registers[REG_RAX] = (greg_t)(ns & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(ns >> 32);
}

static bool trap_cycle_counter(void)
{
    struct sigaction action = {.sa_sigaction = emulate_cycle_counter, .sa_flags = SA_SIGINFO};

    return !sigaction(SIGSEGV, &action, NULL) && !prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}
#else
static bool trap_cycle_counter(void)
{
    return false;
}
#endif

static bool program_is(const char *pattern)
{
    return !fnmatch(pattern, program_invocation_short_name, 0);
}

__attribute__((constructor)) static void choose_clock(void)
{
    const char *choice = getenv("HCA_CLOCK");
    bool is_perftest = program_is("ib_*_bw") || program_is("ib_*_lat");
    bool simulate = is_perftest || program_is("ibv_*_pingpong");
    bool only_tai = program_is("rfdts*");

    if (choice && *choice) {
        simulate = !strcmp(choice, "simulated");
        only_tai = !strcmp(choice, "tai");
        if (!simulate && !only_tai && strcmp(choice, "wall") != 0)
            fprintf(stderr,
                    "%s: HCA_CLOCK must be 'simulated', 'tai' or 'wall', not '%s'; using wall\n",
                    program_invocation_short_name, choice);
    }
    simulated_ns = simulate ? link_map_clock() : NULL;
    tai_ns = simulate || only_tai ? link_map_clock() : NULL;

    // The trap survives exec and would kill the next program, so only perftest gets it.
    if (simulated_ns && is_perftest && !trap_cycle_counter()) {
        simulated_ns = NULL;
        fprintf(stderr, "%s: cannot trap the cycle counter here, so figures are in wall time\n",
                program_invocation_short_name);
    }
}
