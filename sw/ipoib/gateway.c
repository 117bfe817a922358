#include "sw/ipoib/gateway.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/ipoib/ethernet.h"

enum { IPV4_BITS = 32, IPV6_BITS = 128, FRAME_OVERHEAD = 14 };

static bool parse_prefix(char *text, struct prefix *prefix)
{
    const char *address = strsep(&text, "/");
    struct in_addr ipv4;
    char *end;

    if (!text || !isdigit((unsigned char)*text))
        return false;
    const unsigned long length = strtoul(text, &end, 10);
    const bool is_ipv4 = inet_pton(AF_INET, address, &ipv4) == 1;
    if (is_ipv4)
        prefix->ip = wire_map_ipv4(&ipv4);
    else if (inet_pton(AF_INET6, address, &prefix->ip) != 1 || IN6_IS_ADDR_V4MAPPED(&prefix->ip))
        return false;
    prefix->length = length;
    return !*end && length > 0 && length <= (is_ipv4 ? IPV4_BITS : IPV6_BITS);
}

const char *gateway_parse_side(char *text, struct side *side)
{
    strsep(&text, "=");
    if (!text)
        return "it lacks =ADDRESS/PREFIX";
    while (text) {
        if (side->address_count == MOST_SIDE_ADDRESSES)
            return "it has more than 8 addresses";
        if (!parse_prefix(strsep(&text, ","), &side->addresses[side->address_count++]))
            return "an address is not like 10.1.0.1/24 or fd01::1/64";
    }
    return NULL;
}

static bool set(const char *path, const char *value)
{
    FILE *file = fopen(path, "we");

    if (!file)
        return false;
    const bool written = fputs(value, file) >= 0;
    return fclose(file) == 0 && written;
}

static void enter_namespace(void)
{
    if (unshare(CLONE_NEWNET) && unshare(CLONE_NEWUSER | CLONE_NEWNET))
        err(EXIT_FAILURE, "cannot make a network namespace");
    if (!set("/proc/sys/net/ipv4/conf/all/forwarding", "1"))
        err(EXIT_FAILURE, "cannot turn forwarding on");
    // A kernel without IPv6 lacks these, and refuses its addresses below.
    set("/proc/sys/net/ipv6/conf/all/forwarding", "1");
    set("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
}

static void configure(const struct netdev *netdev, const struct side *side)
{
    for (size_t i = 0; i < side->address_count; i++) {
        if (!netlink_add_address(netdev->index, &side->addresses[i]))
            err(EXIT_FAILURE, "%s cannot have its address number %zu", side->adapter.function.name,
                i + 1);
    }
    if (!netlink_set_up(netdev->index))
        err(EXIT_FAILURE, "cannot bring %s up", netdev->name);
}

void gateway_start(const struct side sides[2], bool connected, unsigned ethernet_mtu)
{
    const bool first_is_ib = sides[0].adapter.function.infiniband;
    const struct side *ib = &sides[!first_is_ib], *ethernet = &sides[first_is_ib];

    if (sides[1].adapter.function.infiniband == first_is_ib)
        errx(EXIT_FAILURE, "%s and %s are both on %s: a gateway needs a device on each link",
             sides[0].adapter.function.name, sides[1].adapter.function.name,
             first_is_ib ? "InfiniBand" : "Ethernet");
    enter_namespace();

    const struct netdev *tap = ethernet_start(&ethernet->adapter, "eth0");
    const unsigned most = hca_query_device(tap->adapter->driver)->raw_frame_bytes - FRAME_OVERHEAD;
    if (ethernet_mtu > most || !netlink_set_mtu(tap->index, ethernet_mtu))
        errx(EXIT_FAILURE, "the MTU of %s is at most %u", ethernet->adapter.function.name, most);
    configure(tap, ethernet);
    configure(ipoib_start(&ib->adapter, "ib0", (struct ipoib_options){connected, true}), ib);
}
