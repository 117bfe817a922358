#include "sw/ipoib/netlink.h"

#include <err.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "sw/ipoib/wire.h"

enum { IPV4_BYTES = 4, IPV4_START = 12, MAC_BYTES = 6, REQUEST_BYTES = 256, REPLY_BYTES = 32768 };

union request {
    struct nlmsghdr header;
    char bytes[REQUEST_BYTES];
};

static struct mnl_socket *open_socket(unsigned groups, int flags)
{
    struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | flags);

    if (!socket || mnl_socket_bind(socket, groups, MNL_SOCKET_AUTOPID))
        err(EXIT_FAILURE, "cannot open a netlink socket");
    return socket;
}

struct mnl_socket *netlink_open_news(void)
{
    return open_socket(RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |
                           RTMGRP_IPV6_ROUTE,
                       SOCK_NONBLOCK);
}

void netlink_drain(const struct mnl_socket *news)
{
    while (recv(mnl_socket_get_fd(news), NULL, 0, 0) >= 0 || errno == ENOBUFS)
        continue;
}

// Gives the place of the request's fixed part, which is zero.
static void *begin(union request *request, uint16_t type, uint16_t flags, size_t fixed_bytes)
{
    memset(request, 0, sizeof(*request));
    mnl_nlmsg_put_header(request);
    request->header.nlmsg_type = type;
    request->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return mnl_nlmsg_put_extra_header(&request->header, fixed_bytes);
}

static bool ask(const union request *request, mnl_cb_t take, void *context)
{
    static struct nlmsghdr reply[REPLY_BYTES / sizeof(struct nlmsghdr)];
    struct mnl_socket *socket = open_socket(0, 0);
    int state = mnl_socket_sendto(socket, request, request->header.nlmsg_len) < 0 ? MNL_CB_ERROR
                                                                                  : MNL_CB_OK;

    while (state == MNL_CB_OK) {
        const ssize_t bytes = mnl_socket_recvfrom(socket, reply, sizeof(reply));

        state = bytes < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, bytes, 0, 0, take, context);
    }
    const int error = errno;
    mnl_socket_close(socket);
    errno = error;
    return state == MNL_CB_STOP;
}

static const struct nlattr *find(const struct nlmsghdr *message, size_t fixed_bytes, uint16_t type)
{
    const char *end = mnl_nlmsg_get_payload_tail(message);
    const struct nlattr *each = mnl_nlmsg_get_payload_offset(message, fixed_bytes);

    for (; mnl_attr_ok(each, (int)(end - (const char *)each)); each = mnl_attr_next(each)) {
        if (mnl_attr_get_type(each) == type)
            return each;
    }
    return NULL;
}

static struct in6_addr read_ip(const struct nlattr *attribute)
{
    struct in6_addr ip;

    if (mnl_attr_get_payload_len(attribute) == IPV4_BYTES)
        return wire_map_ipv4(mnl_attr_get_payload(attribute));
    memcpy(&ip, mnl_attr_get_payload(attribute), sizeof(ip));
    return ip;
}

// Gives its family.
static uint8_t put_ip(union request *request, uint16_t type, const struct in6_addr *ip)
{
    const size_t first = IN6_IS_ADDR_V4MAPPED(ip) ? IPV4_START : 0;

    mnl_attr_put(&request->header, type, sizeof(*ip) - first, &ip->s6_addr[first]);
    return first ? AF_INET : AF_INET6;
}

struct address_list {
    unsigned index;
    struct in6_addr *addresses;
    size_t count, room;
};

static int take_address(const struct nlmsghdr *message, void *context)
{
    struct address_list *list = context;
    const struct ifaddrmsg *fixed = mnl_nlmsg_get_payload(message);
    const struct nlattr *ip = find(message, sizeof(*fixed), IFA_LOCAL);

    if (!ip) // Without a peer, IPv6 gives only this.
        ip = find(message, sizeof(*fixed), IFA_ADDRESS);
    if (ip && fixed->ifa_index == list->index && list->count < list->room &&
        (fixed->ifa_family == AF_INET || fixed->ifa_family == AF_INET6))
        list->addresses[list->count++] = read_ip(ip);
    return MNL_CB_OK;
}

size_t netlink_addresses(unsigned index, struct in6_addr *addresses, size_t room)
{
    struct address_list list = {index, addresses, 0, room};
    union request request;

    begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
    while (!ask(&request, take_address, &list) && errno == EINTR) // They changed meanwhile.
        list.count = 0;
    return list.count;
}

static struct ifinfomsg *begin_link(union request *request, uint16_t type, unsigned index)
{
    struct ifinfomsg *fixed = begin(request, type, 0, sizeof(*fixed));

    fixed->ifi_index = (int)index;
    return fixed;
}

static int take_flags(const struct nlmsghdr *message, void *context)
{
    const struct ifinfomsg *fixed = mnl_nlmsg_get_payload(message);
    const struct nlattr *promiscuity = find(message, sizeof(*fixed), IFLA_PROMISCUITY);
    const struct nlattr *all_groups = find(message, sizeof(*fixed), IFLA_ALLMULTI);

    *(unsigned *)context = fixed->ifi_flags |
                           (promiscuity && mnl_attr_get_u32(promiscuity) ? IFF_PROMISC : 0) |
                           (all_groups && mnl_attr_get_u32(all_groups) ? IFF_ALLMULTI : 0);
    return MNL_CB_OK;
}

void netlink_modes(unsigned index, bool *promiscuous, bool *all_groups)
{
    union request request;
    unsigned flags = 0;

    begin_link(&request, RTM_GETLINK, index);
    ask(&request, take_flags, &flags);
    *promiscuous = flags & IFF_PROMISC;
    *all_groups = flags & IFF_ALLMULTI;
}

struct found_route {
    enum route_kind kind;
    struct in6_addr *hop;
};

static int take_route(const struct nlmsghdr *message, void *context)
{
    struct found_route *route = context;
    const struct rtmsg *fixed = mnl_nlmsg_get_payload(message);
    const struct nlattr *gateway = find(message, sizeof(*fixed), RTA_GATEWAY);

    route->kind = fixed->rtm_type == RTN_BROADCAST ? ROUTE_BROADCAST : ROUTE_UNICAST;
    if (gateway)
        *route->hop = read_ip(gateway);
    return MNL_CB_OK;
}

enum route_kind netlink_next_hop(unsigned index, const struct in6_addr *ip, struct in6_addr *hop)
{
    struct found_route route = {ROUTE_NONE, hop};
    union request request;
    struct rtmsg *fixed = begin(&request, RTM_GETROUTE, 0, sizeof(*fixed));

    fixed->rtm_family = put_ip(&request, RTA_DST, ip);
    fixed->rtm_dst_len = 8 * (fixed->rtm_family == AF_INET ? IPV4_BYTES : sizeof(*ip));
    mnl_attr_put_u32(&request.header, RTA_OIF, index);
    *hop = *ip;
    ask(&request, take_route, &route);
    return route.kind;
}

bool netlink_add_address(unsigned index, const struct prefix *address)
{
    union request request;
    struct ifaddrmsg *fixed =
        begin(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, sizeof(*fixed));

    fixed->ifa_family = put_ip(&request, IFA_LOCAL, &address->ip);
    fixed->ifa_prefixlen = address->length;
    fixed->ifa_index = index;
    return ask(&request, NULL, NULL);
}

bool netlink_set_mtu(unsigned index, unsigned mtu)
{
    union request request;

    begin_link(&request, RTM_SETLINK, index);
    mnl_attr_put_u32(&request.header, IFLA_MTU, mtu);
    return ask(&request, NULL, NULL);
}

bool netlink_set_mac(unsigned index, const unsigned char mac[6])
{
    union request request;

    begin_link(&request, RTM_SETLINK, index);
    mnl_attr_put(&request.header, IFLA_ADDRESS, MAC_BYTES, mac);
    return ask(&request, NULL, NULL);
}

bool netlink_set_up(unsigned index)
{
    union request request;
    struct ifinfomsg *fixed = begin_link(&request, RTM_SETLINK, index);

    fixed->ifi_flags = fixed->ifi_change = IFF_UP;
    return ask(&request, NULL, NULL);
}
