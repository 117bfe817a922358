// An Ethernet interface: a TAP device on a raw queue. A process has at most one.
#pragma once

#include "sw/ipoib/netdev.h"

struct netdev *ethernet_start(const struct adapter *found, const char *name);
