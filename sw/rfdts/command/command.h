// What the subcommands of `rfdts` share.
#pragma once

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sw/rfdts/rfdts.h"

enum { EXIT_USAGE = 2 };

struct subcommand {
    const char *name, *operands, *purpose, *options;
    int (*run)(int argc, char **argv);
};

extern const struct subcommand serve_command, send_command, dump_command, bench_command;

// A line on standard error. `fail` gives `status` back.
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
int fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
void pass_on_notice(void *unused, const char *text); // Unless --quiet.
extern bool quiet;

// getopt_long, with `optind` at the operands after the last. It deals with the common options
// itself, and like the next two, exits on a wrong call.
int next_option(int argc, char **argv, const struct option *options);
#define COMMON_OPTIONS                                                                             \
    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'},                         \
        {"quiet", no_argument, NULL, 'q'},                                                         \
    {                                                                                              \
        0                                                                                          \
    }
uint64_t option_number(uint64_t least, uint64_t most); // Of the last option's value.
const char *sole_operand(int argc, char **argv, bool needed);

void stop_on_signals(struct rfdts *end); // NULL ends that.
