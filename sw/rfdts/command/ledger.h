// Follows each source's sequence numbers, to find what is missing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LEDGER_SOURCES = 1 << 16 }; // Those after these are not followed.

struct ledger { // Starts as zero.
    uint32_t sources;
    struct account {
        uint64_t expected;
        uint32_t source;
        bool open;
    } accounts[2 * LEDGER_SOURCES];
};

enum entry { ENTRY_IN_ORDER, ENTRY_AFTER_GAP, ENTRY_GOES_BACK, ENTRY_NOT_FOLLOWED };

// `*expected` gets the number that would have been in order. A source may begin with any.
enum entry ledger_enter(struct ledger *ledger, uint32_t source, uint64_t sequence,
                        uint64_t *expected);
