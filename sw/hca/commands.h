// The subcommands of `hca`. Each returns an exit status, having said why if it is not 0.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "sw/board/remote.h"
#include "sw/link/link.h"

enum { EXIT_USAGE = 2 };

// For printf: a routing ID as bus, device and function.
#define PCI_ADDRESS_FORMAT "%02x:%02x.%x"
#define PCI_ADDRESS_FIELDS(id) (id) >> 8, (id) >> 3 & 0x1f, (id) % 8

struct invocation {
    const char *name; // Of the device.
    const struct link_function *function;
    struct link *link; // One of these two is NULL.
    struct remote *board;
    uint32_t offset; // The operands after DEVICE, for those that take them.
    uint32_t value;
    const char *image;     // The file that the operands name, if any.
    char *const *settings; // KEY=VALUE, up to a NULL.
    bool keep;
    bool json;
    bool activate;
};

int show_info(const struct invocation *call);
int show_counters(const struct invocation *call);
int dump_queues(const struct invocation *call);
int dump_config(const struct invocation *call);
int read_config(const struct invocation *call);
int write_config(const struct invocation *call);
int reset_function(const struct invocation *call);
int check_settings(const struct invocation *call); // Needs no device.
int set_network(const struct invocation *call);
int show_firmware(const struct invocation *call);
int show_image(const struct invocation *call); // Needs no device.
int show_log(const struct invocation *call);
int flash_firmware(const struct invocation *call);
int restart_firmware(const struct invocation *call);
int enter_recovery(const struct invocation *call);

typedef int (*subcommand)(const struct invocation *call);
int run_on_function(subcommand run, const char *name, struct invocation *call);
int run_on_board(subcommand run, const char *port, struct invocation *call);

struct hca_platform target_platform(const struct invocation *call);
int target_restart(const struct invocation *call, uint32_t request); // Gives 0 or an errno.
struct hca_device *open_driver(const struct invocation *call); // NULL, having said why, on failure.
void close_driver(const struct invocation *call, struct hca_device *device);

// The keys of `hca set` that are not addresses.
bool is_share_setting(const char *word);
int apply_share_setting(const char *word, struct hca_share *share, unsigned *changed);
int check_share(struct hca_device *pf, const struct invocation *call);
enum hca_status set_share(struct hca_device *pf, const struct invocation *call);
void add_share(json_t *result, struct hca_device *device, uint32_t function);

bool parse_decimal(const char *text, unsigned least, unsigned most, unsigned *value);
void add_network(json_t *result, const struct hca_network *network);
enum hca_status add_port(json_t *result, struct hca_device *device, uint32_t function);
bool parse_pkeys(const char *text, uint16_t pkeys[HCA_VF_PKEYS]); // In hex, joined by commas.

static inline unsigned byte_of(uint64_t number, unsigned index)
{
    return (uint8_t)(number >> 8 * index);
}

// Prints a message on standard error and returns `status`.
int fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Prints and frees `value`: as JSON, or else as a line for each member of an object.
int print_result(const struct invocation *call, json_t *value);
