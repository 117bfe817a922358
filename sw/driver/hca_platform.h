// All that the driver core needs from its surroundings, for one function of one adapter.
#ifndef HCA_PLATFORM_H
#define HCA_PLATFORM_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hca_regs.h"

// A command of commands.rdl.
struct hca_call {
    enum hca_command_op op;
    uint32_t handle;
    const void *args;
    size_t args_bytes;
    void *reply; // For LOCAL_MAD it also holds the request.
    size_t reply_bytes;
    uint64_t next_hop; // A MAC address as a number, or 0 for none.
};

// Pages are 4 KiB. Register and doorbell writes reach the adapter in order, and after every
// earlier store to memory. Members that may be NULL say so.
struct hca_platform {
    void *context; // The first argument of every call.

    // The register page, at the start of BAR 0.
    uint32_t (*read_register)(void *context, uint32_t offset);
    void (*write_register)(void *context, uint32_t offset, uint32_t value);

    // Doorbell pages, in BAR 2. `push` copies whole 64-byte blocks, in order; with NULL the adapter
    // fetches every WQE.
    void (*write_doorbell)(void *context, uint32_t page, uint32_t offset, uint32_t value);
    void (*push)(void *context, uint32_t page, uint32_t offset, const void *data, size_t bytes);

    // Zeroed memory that only the driver sees, or NULL.
    void *(*alloc)(void *context, size_t bytes);
    void (*free)(void *context, void *memory);

    // Zeroed, virtually contiguous pages that the adapter may read and write, or NULL. The bus
    // address of each goes to bus[0] to bus[pages - 1], and comes back with free_dma.
    void *(*alloc_dma)(void *context, size_t pages, uint64_t *bus);
    void (*free_dma)(void *context, void *memory, size_t pages, const uint64_t *bus);

    // Lets the adapter reach one page of the caller's memory, which may be mapped already.
    bool (*map_page)(void *context, uintptr_t page, bool writable, uint64_t *bus);
    void (*unmap_page)(void *context, uintptr_t page, uint64_t bus);

    // Called between two looks at a busy mailbox: lets about `ns` of the adapter's time pass.
    void (*relax)(void *context, uint32_t ns);
    uint64_t (*now_ns)(void *context);

    // Excludes every other user of this function's mailbox. Both NULL if there is none.
    void (*lock_mailbox)(void *context);
    void (*unlock_mailbox)(void *context);

    // As map_page, for an aligned 2 MiB: false unless that is one page, with an aligned bus
    // address. Both NULL if there are no such pages.
    bool (*map_huge_page)(void *context, uintptr_t page, bool writable, uint64_t *bus);
    void (*unmap_huge_page)(void *context, uintptr_t page, uint64_t bus);

    // Unless NULL, it runs every command, and the registers, `relax`, `now_ns` and the lock are not
    // used. `map_page` may then be NULL too, as in a process whose kernel makes the page tables: a
    // command's `root` is then the address of the ring or region itself.
    enum hca_status (*run_command)(void *context, uint32_t page, const struct hca_call *call);
};

#endif
