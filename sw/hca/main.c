// hca: administers an adapter.
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sw/hca/commands.h"

static const struct command {
    const char *name;
    int numbers; // How many follow DEVICE.
    const char *operands;
    const char *purpose;
    subcommand run;
} commands[] = {
    {"info", 0, "DEVICE", "identity and limits", show_info},
    {"counters", 0, "DEVICE", "the whole adapter's counters", show_counters},
    {"dump", 0, "DEVICE", "the function's queues, and what each is waiting for", dump_queues},
    {"config-dump", 0, "DEVICE", "a PF and its enabled VFs, or one VF, for `lspci -F`",
     dump_config},
    {"config-read", 1, "DEVICE OFFSET", "read one dword of config space", read_config},
    {"config-write", 2, "DEVICE OFFSET VALUE", "write one", write_config},
    {"reset", 0, "DEVICE", "function-level reset; a PF's takes its VFs with it", reset_function},
    {"set", 0, "DEVICE KEY=VALUE...", "addresses and shares, by the keys below", set_network},
    {"fw info", 0, "DEVICE|IMAGE", "what runs and why, both slots and the last crash; or a file",
     show_firmware},
    {"fw log", 0, "DEVICE", "the firmware's log", show_log},
    {"fw flash", 0, "DEVICE IMAGE", "write an image, which starts at the next reset",
     flash_firmware},
    {"fw restart", 0, "DEVICE", "boot from flash and enumerate again", restart_firmware},
    {"fw recover", 0, "DEVICE", "enter recovery mode, even if firmware is dead", enter_recovery},
    {0},
};

static void print_help(void)
{
    puts(
        "usage: hca SUBCOMMAND DEVICE [OPERAND...] [--json]\n\n"
        "Administers an adapter. DEVICE is a name under hca-sim, such as hca0 or hca1v3, or the\n"
        "path of a board's serial port, such as /dev/ttyUSB1. OFFSET and VALUE are hexadecimal.\n");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-13s%-21s%s\n", command->name, command->operands, command->purpose);
    puts("\nKeys of set:\n"
         "  ip=ADDRESS[/PREFIX] gateway=ADDRESS|none mac=MAC vlan=N|none pkeys=HEX,...\n"
         "  weight=N rate=MEGABITS|none\n"
         "  on a VF: qps=N|none cqs=N|none mrs=N|none, or quota=N|none for all three\n"
         "  on a PF: pfc=PRIORITY|none link_gigabits=N\n"
         "  on a board: server=ADDRESS[:PORT]|none, to which its detector streams");
    puts("\n  --activate   with fw flash: restart at once\n"
         "  --keep       with set, on a PF: also use its settings after every boot\n"
         "  --json       print JSON\n  --help\n  --version");
}

static bool parse_hex(const char *text, uint32_t *value)
{
    char *end;
    unsigned long long wide = strtoull(text, &end, 16);

    *value = (uint32_t)wide;
    return isxdigit((unsigned char)*text) && !*end && wide <= UINT32_MAX;
}

static int run_on_device(const struct command *command, const char *name, struct invocation *call)
{
    if (!strchr(name, '/'))
        return run_on_function(command->run, name, call);
    if (!strncmp(command->name, "config", strlen("config")))
        return fail(EXIT_FAILURE, "%s does not apply to a board: it has no config space",
                    command->name);
    return run_on_board(command->run, name, call);
}

// Whether the words start with a subcommand's name, which is one word or two.
static bool is_named(const struct command *command, char **words, int count)
{
    size_t first = strcspn(command->name, " ");

    if (strlen(words[0]) != first || strncmp(command->name, words[0], first) != 0)
        return false;
    return !command->name[first] || (count > 1 && !strcmp(&command->name[first + 1], words[1]));
}

// Anything that is neither a serial port nor named like a device is a file.
static bool is_device_name(const char *word)
{
    struct stat file;

    if (strchr(word, '/'))
        return !stat(word, &file) && S_ISCHR(file.st_mode);
    return !strncmp(word, "hca", 3) && word[3] && !word[3 + strspn(&word[3], "0123456789v")];
}

static int run(char **words, int count, struct invocation *call)
{
    const struct command *command = commands;

    if (count == 0)
        return fail(EXIT_USAGE, "no subcommand; see `hca --help`");
    while (command->name && !is_named(command, words, count))
        command++;
    if (!command->name && !strcmp(words[0], "fw"))
        return fail(EXIT_USAGE, "fw takes info, log, flash, restart or recover; see `hca --help`");
    if (!command->name)
        return fail(EXIT_USAGE, "no subcommand '%s' in this version; see `hca --help`", words[0]);
    if (strchr(command->name, ' '))
        words++, count--;
    if (call->activate && command->run != flash_firmware)
        return fail(EXIT_USAGE, "--activate is for fw flash");
    if (call->keep && command->run != set_network)
        return fail(EXIT_USAGE, "--keep is for set");
    if (command->run == set_network && count < (call->keep ? 2 : 3))
        return fail(EXIT_USAGE, "usage: hca set %s [--keep] [--json]", command->operands);
    if (command->run == set_network) {
        call->settings = &words[2];
        return check_settings(call) ? EXIT_USAGE : run_on_device(command, words[1], call);
    }
    if (command->run == show_firmware && count == 2 && !is_device_name(words[1])) {
        call->image = words[1];
        return show_image(call);
    }
    if (command->run == flash_firmware)
        call->image = words[--count];
    if (count != 2 + command->numbers)
        return fail(EXIT_USAGE, "usage: hca %s %s [--json]", command->name, command->operands);
    if (count > 2 && (!parse_hex(words[2], &call->offset) || call->offset % 4 != 0 ||
                      call->offset >= PCI_CFG_SPACE_EXP_SIZE))
        return fail(EXIT_USAGE, "OFFSET is a multiple of 4 from 0 to ffc, in hex, not '%s'",
                    words[2]);
    if (count > 3 && !parse_hex(words[3], &call->value))
        return fail(EXIT_USAGE, "VALUE is from 0 to ffffffff, in hex, not '%s'", words[3]);
    return run_on_device(command, words[1], call);
}

static int parse_and_run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},    {"activate", no_argument, NULL, 'a'},
        {"keep", no_argument, NULL, 'k'},    {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'}, {0}};
    struct invocation call = {0};
    int option;

    while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
        switch (option) {
        case 'j':
            call.json = true;
            break;
        case 'a':
            call.activate = true;
            break;
        case 'k':
            call.keep = true;
            break;
        case 'h':
            print_help();
            return EXIT_SUCCESS;
        case 'V':
            puts("hca " HCA_VERSION);
            return EXIT_SUCCESS;
        default:
            return EXIT_USAGE;
        }
    }
    return run(&argv[optind], argc - optind, &call);
}

int main(int argc, char **argv)
{
    int status = parse_and_run(argc, argv);

    if (fflush(stdout) || ferror(stdout))
        return fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
