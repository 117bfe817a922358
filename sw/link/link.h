// How a program reaches adapters: all that the verbs library and the hca command know of what lies
// beneath the driver core. This folder's implementation talks to hca-sim. sw/uverbs talks to the
// kernel driver, and has only the calls of the verbs library. A link takes one call at a time,
// except where noted.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hca.h"
#include "sw/link/protocol.h"

struct link_function {
    char name[LINK_NAME_BYTES];
    uint32_t node;
    uint32_t number; // 0 for the PF, then the VFs.
    bool infiniband;
    uint64_t guid; // 0 if only opening it tells.
    int index;     // For ibv_get_device_index.
};

// What a network stack may have made of an Ethernet port.
struct link_ethernet {
    bool is_up;
    uint8_t mtu; // As an enum ibv_mtu.
    uint32_t gid_count;
};

struct link;

// The functions that this process may see, in an array to free(). NULL with errno set on failure:
// ENOSYS outside hca-sim, and EPROTO under one of another version.
struct link_function *link_list_functions(size_t *count);
// Whether a value of HCA_DEVICES, which may be NULL, shows this function.
bool link_list_shows(const char *list, const char *name);
// A folder that holds what sysfs would say of a device.
const char *link_attribute_folder(void);
void link_device_folder(const struct link_function *function, char *path, size_t size);
// The simulated time in nanoseconds, or NULL outside hca-sim.
const _Atomic uint64_t *link_map_clock(void);

struct link *link_open(const struct link_function *function); // NULL with errno set on failure.
void link_close(struct link *link);
const struct link_identity *link_identity(const struct link *link);
// For poll(), with no events: it hangs up when the function has gone.
int link_descriptor(const struct link *link);

// For the driver's calls that need no open device.
struct hca_platform link_platform(struct link *link);

// Writes `function_restart`, waits, and enumerates the adapter again. Gives 0, EPERM on a VF, or
// EBUSY while any other link to the adapter is open.
int link_restart(struct link *link, uint32_t request);

// hca_open and hca_close, such that the adapter keeps nothing of a process that dies.
enum hca_status link_open_driver(struct link *link, struct hca_device **device,
                                 struct hca_error *error);
enum hca_status link_close_driver(struct link *link, struct hca_device *device);

// Of any function of the same adapter. A read that fails gives all ones.
uint32_t link_read_config(struct link *link, uint16_t routing_id, uint32_t offset);
void link_write_config(struct link *link, uint16_t routing_id, uint32_t offset, uint32_t value);

// A function-level reset, after which the host restores config space. It returns once that is done.
// Whoever else has the function open, or one of its VFs, finds it gone.
void link_reset(struct link *link);

// An eventfd, to close(), that counts the interrupts of one vector; or -1 with errno set.
int link_watch_vector(struct link *link, uint32_t vector);

// Each gives an errno. A GID that is not in use is zero, and `interface` is an index, or 0.
int link_query_ethernet(struct link *link, const struct hca_device *device,
                        struct link_ethernet *port);
int link_query_gid(struct link *link, const struct hca_device *device, uint32_t index,
                   uint8_t gid[HCA_GID_BYTES], uint32_t *interface);

// The port's events, each an enum ibv_event_type. The descriptor is readable while one waits or
// once the function has gone, and is -1 if there can be none.
int link_port_descriptor(const struct link *link);
bool link_take_port_event(struct link *link, int *type);

// These three may be called at any time, from any thread.
bool link_broken(const struct link *link);   // Whether a call has found the adapter gone.
void link_report_waiting(struct link *link); // Call every second or so of a wait for a completion.
void link_yield(struct link *link);          // Call after each poll that finds nothing.
