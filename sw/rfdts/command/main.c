// rfdts: streams records over RDMA into a file, and reads them out again.
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "sw/rfdts/command/command.h"

static const struct subcommand *const subcommands[] = {&serve_command, &send_command, &dump_command,
                                                       &bench_command, NULL};
static const struct subcommand *running;
static const char *option_name;
static struct rfdts *_Atomic signalled_end;
bool quiet;

static void say_list(const char *format, va_list arguments)
{
    char text[1024];

    vsnprintf(text, sizeof(text), format, arguments);
    fprintf(stderr, "rfdts: %s\n", text);
}

void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
}

int fail(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    return status;
}

void pass_on_notice(void *unused, const char *text)
{
    (void)unused;
    if (!quiet)
        say("%s", text);
}

static int print_help(void)
{
    if (running) {
        printf(
            "usage: rfdts %s %s\n\n%s.\n\n%s  --quiet             no progress on standard error\n",
            running->name, running->operands, running->purpose, running->options);
        return EXIT_SUCCESS;
    }
    puts("usage: rfdts SUBCOMMAND ...\n\n"
         "Streams detector records over RDMA. `rfdts SUBCOMMAND --help` lists the options.\n"
         "An ADDRESS is an RDMA device's, as HOST, HOST:PORT or [IPV6]:PORT; the port is 7176.\n");
    for (const struct subcommand *const *each = subcommands; *each; each++)
        printf("  %s %s\n      %s\n", (*each)->name, (*each)->operands, (*each)->purpose);
    return EXIT_SUCCESS;
}

static int print_version(void)
{
    puts("rfdts " HCA_VERSION);
    return EXIT_SUCCESS;
}

int next_option(int argc, char **argv, const struct option *options)
{
    for (int index = 0;;) {
        const int key = getopt_long(argc, argv, ":h", options, &index);

        option_name = options[index].name;
        if (key == 'h' || key == 'V')
            exit(key == 'h' ? print_help() : print_version());
        if (key == ':')
            exit(fail(EXIT_USAGE, "%s needs a value", argv[optind - 1]));
        if (key == '?')
            exit(fail(EXIT_USAGE, "%s takes no option '%s'; see `rfdts %s --help`", running->name,
                      optopt && argv[optind - 1][1] != '-' ? (char[]){'-', (char)optopt, 0}
                                                           : argv[optind - 1],
                      running->name));
        if (key != 'q')
            return key;
        quiet = true;
    }
}

uint64_t option_number(uint64_t least, uint64_t most)
{
    char *end;

    errno = 0;
    const uint64_t value = strtoull(optarg, &end, 10);
    if (*optarg < '0' || *optarg > '9' || *end || errno || value < least || value > most)
        exit(fail(EXIT_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                  option_name, least, most, optarg));
    return value;
}

const char *sole_operand(int argc, char **argv, bool needed)
{
    if (argc - optind != needed)
        exit(fail(EXIT_USAGE, "usage: rfdts %s %s", running->name, running->operands));
    return argv[optind];
}

static void on_signal(int number)
{
    (void)number;
    rfdts_stop(signalled_end); // NOLINT(bugprone-signal-handler): it is made for this.
}

// A second signal of the same kind kills.
void stop_on_signals(struct rfdts *end)
{
    const struct sigaction action = {.sa_handler = end ? on_signal : SIG_DFL,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};

    if (end)
        signalled_end = end;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return fail(EXIT_USAGE,
                    "name a subcommand: serve, send, dump or bench; see `rfdts --help`");
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
        return print_help();
    if (!strcmp(argv[1], "--version"))
        return print_version();
    for (const struct subcommand *const *each = subcommands; *each; each++) {
        if (!strcmp(argv[1], (*each)->name))
            return (running = *each)->run(argc - 1, argv + 1);
    }
    return fail(EXIT_USAGE, "there is no subcommand '%s'; see `rfdts --help`", argv[1]);
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); // So that a write past the limit fails like one to a full disk.
    const int status = run(argc, argv);

    if (fflush(stdout) || ferror(stdout))
        return fail(EXIT_FAILURE, "cannot write to standard output: %s", strerror(errno));
    return status;
}
