// sw/link/link.h over the kernel driver. The driver core runs in the process and keeps its rings;
// each of its commands becomes one of ib_uverbs, with the additions of openhca-abi.h.
#pragma once

#include <stdatomic.h>

#include "sw/link/link.h"
#include "sw/linux/openhca-abi.h"

enum { PORT = 1, NO_FILE = -1, TEXT_BYTES = 64 };

struct link {
    struct link_function function;
    struct link_identity identity;
    int commands; // /dev/infiniband/uverbsN
    int events;
    int interrupts;
    struct openhca_context_info context;
    char *doorbells;
    void *handles; // A tree for tsearch: the kernel's handle of each object.
    atomic_bool broken;
};

// sysfs.c. Reads one line of a file of the device's folder; false if there is none.
__attribute__((format(printf, 3, 4))) bool read_attribute(const char *device, char text[TEXT_BYTES],
                                                          const char *format, ...);
bool read_gid(const char *device, uint32_t index, uint8_t gid[HCA_GID_BYTES]);

// write.c. Each gives an errno. A request whose command has a response starts with room for its
// address. Both end with the driver's part.
int uverbs_write(struct link *link, uint32_t command, void *request, size_t request_bytes,
                 void *response, size_t response_bytes);
int uverbs_write_extended(struct link *link, uint32_t command, const void *request, size_t bytes,
                          struct openhca_result *result); // Or NULL.

// port.c. Gives an errno.
int query_infiniband(struct link *link, struct hca_port_info *port);

// commands.c
enum hca_status run_command(void *link, uint32_t page, const struct hca_call *call);
void forget_handles(struct link *link);
