// A router between an IPoIB interface and an Ethernet one, in a network namespace of its own. Linux
// forwards there, and passes an unfinished checksum's start and offset from one to the other.
#pragma once

#include "sw/ipoib/ipoib.h"

enum { MOST_SIDE_ADDRESSES = 8 };

struct side {
    struct adapter adapter;
    struct prefix addresses[MOST_SIDE_ADDRESSES];
    size_t address_count;
};

// Of DEVICE=ADDRESS/PREFIX[,ADDRESS/PREFIX...]. It cuts the text down to the device's name, and
// gives NULL or what is wrong.
const char *gateway_parse_side(char *text, struct side *side);

void gateway_start(const struct side sides[2], bool connected, unsigned ethernet_mtu);
