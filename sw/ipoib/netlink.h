// Asks the kernel about a network interface of this process's namespace, and changes it.
// IPv4 addresses are in their mapped form.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

struct prefix {
    struct in6_addr ip;
    unsigned length; // In bits of its own version.
};

enum route_kind { ROUTE_NONE, ROUTE_UNICAST, ROUTE_BROADCAST };

// A socket that is readable when links, addresses or routes have changed.
struct mnl_socket *netlink_open_news(void);
void netlink_drain(const struct mnl_socket *news);

// Gives their number, up to `room`.
size_t netlink_addresses(unsigned index, struct in6_addr *addresses, size_t room);
// Whether the interface must take all frames, or all to groups, whoever has asked for that.
void netlink_modes(unsigned index, bool *promiscuous, bool *all_groups);
enum route_kind netlink_next_hop(unsigned index, const struct in6_addr *ip, struct in6_addr *hop);

// These give false with errno set.
bool netlink_add_address(unsigned index, const struct prefix *address);
bool netlink_set_mtu(unsigned index, unsigned mtu);
bool netlink_set_mac(unsigned index, const unsigned char mac[6]);
bool netlink_set_up(unsigned index);
