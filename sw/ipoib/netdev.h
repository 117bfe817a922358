// A TUN or TAP device that offers the kernel checksum offload. If it is moved to another network
// namespace, the process follows it.
#pragma once

#include <net/if.h>
#include <sys/types.h>

#include "sw/ipoib/adapter.h"
#include "sw/ipoib/netlink.h"

enum { MOST_ADDRESSES = 64, MOST_GROUPS = 128 };

// Fill in the members down to `changed`, and zero the rest.
struct netdev {
    struct adapter *adapter; // Whose packets it fills.
    bool is_ethernet;
    void (*transmit)(struct packet *packet);
    // Its addresses, groups or modes may have changed. Also called every tick, and only once
    // running.
    void (*changed)(void);

    char name[IFNAMSIZ];
    unsigned index;
    struct in6_addr addresses[MOST_ADDRESSES];
    size_t address_count;
    unsigned generation; // Of the namespace's routes.
    bool running;
    ino_t namespace;
    struct mnl_socket *news;
    struct watch device, changes;
};

void netdev_create(struct netdev *netdev, const char *name, unsigned mtu);
void netdev_run(struct netdev *netdev); // Until then, the kernel queues what it sends.
bool netdev_has_address(const struct netdev *netdev, const struct in6_addr *ip);

// The groups that the kernel has joined: IP addresses or, on Ethernet, ten zeros and a MAC address.
// Gives their number, which may be more than MOST_GROUPS.
size_t netdev_groups(const struct netdev *netdev, struct in6_addr groups[MOST_GROUPS]);

// The kernel verifies the packet's checksums, unless one is unfinished.
void netdev_deliver(const struct netdev *netdev, const uint8_t *data, size_t bytes,
                    struct checksum checksum);
