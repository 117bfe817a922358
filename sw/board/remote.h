// The adapter of a board with an on-chip host, driven from a PC. Only commands work, not queues.
#pragma once

#include "hca.h"
#include "sw/serial/serial_port.h"

enum { REMOTE_PAGES = HCA_BOARD_SERIAL_BYTES / HCA_PAGE_BYTES };

struct remote {
    struct serial_port port;
    bool broken; // For good. The adapter then seems to have gone, and `port.error` says why.
    // The driver works on a copy of the board's memory, which each command brings up to date.
    _Alignas(uint64_t) uint8_t pages[REMOTE_PAGES][HCA_PAGE_BYTES];
    bool taken[REMOTE_PAGES];
    uint32_t mailbox; // Its page.
    bool running;     // A command of ours.
    bool paused;      // The host.
};

bool remote_open(struct remote *remote, const char *path); // Close it even if this fails.
void remote_close(struct remote *remote);
struct hca_platform remote_platform(struct remote *remote);
uint32_t remote_board_register(struct remote *remote, uint32_t offset); // Of board.rdl.

// Stops the host and destroys its objects. remote_close starts it again. From then on, the
// program cannot be interrupted.
bool remote_pause_host(struct remote *remote);
// Stops the host and writes `function_restart`. Firmware starts its host by itself.
bool remote_restart(struct remote *remote, uint32_t request);
