// The measurements of `rfdts bench`. A trial's server and senders all run in this process.
#pragma once

#include <stdio.h>

#include "sw/rfdts/rfdts.h"

enum { BENCH_MOST_CLIENTS = 16 };

struct site {
    const char *server, *client; // Addresses.
    bool simulated;
    uint64_t records; // In a trial of short ones.
};

struct trial {
    const char *group;
    char name[24];
    enum rfdts_method method;
    uint32_t record_bytes; // Each is a message.
    unsigned clients, batch, misalignment;
    bool unpooled;

    double latency_ns;                   // The median, of one record at a time.
    double per_second;                   // With every sender at full speed, like the next two.
    double sender_cpu_ns, server_cpu_ns; // For each record.
};

// False with `error` set.
bool bench_measure(const struct site *site, struct trial *trial, char error[RFDTS_TEXT_BYTES]);

// Has gnuplot draw SVG into `file`. False after a message.
bool bench_plot(const struct trial *trials, size_t count, int file);

static inline double trial_gigabits(const struct trial *trial)
{
    return trial->per_second * trial->record_bytes * 8e-9;
}
