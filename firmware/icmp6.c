#include "icmp6.h"

#include "neighbour.h"
#include "raw.h"
#include "sku.h"

#define LINK_GROUP 0xff020000U // Word 0 of a group that stays on the link.

enum {
    VERSION = 6,
    NEXT_HEADER_ICMP = 58,
    ECHO_HOP_LIMIT = 64,
    DISCOVERY_HOP_LIMIT = 255, // Which shows that no router has passed it on.

    ECHO_REQUEST = 128,
    ECHO_REPLY = 129,
    SOLICITATION = 135,
    ADVERTISEMENT = 136,

    FLAG_SOLICITED = 0x40,
    FLAG_OVERRIDE = 0x20,
    OPTION_SOURCE_MAC = 1,
    OPTION_TARGET_MAC = 2,

    HEADER_BYTES = offsetof(struct icmp6_frame, type),
    ECHO_BYTES = offsetof(struct icmp6_frame, target) - HEADER_BYTES,
    DISCOVERY_BYTES = offsetof(struct icmp6_frame, option) - HEADER_BYTES,
};

static struct ip read_ip(const uint8_t *bytes)
{
    struct ip ip;
    ip_read(bytes, &ip);
    return ip;
}

static struct ip all_nodes(void)
{
    return ip_make(LINK_GROUP, 0, 0, 1);
}

static struct ip solicited_group(struct ip ip)
{
    return ip_make(LINK_GROUP, 0, 1, 0xff000000 | ip_last(ip));
}

// The pseudo-header's addresses lie just before the message.
static uint16_t checksum(const struct icmp6_frame *frame)
{
    size_t first = offsetof(struct icmp6_frame, ip.source);
    return frame_checksum(frame->ip.payload_bytes + net16(NEXT_HEADER_ICMP),
                          (const uint8_t *)frame + first,
                          HEADER_BYTES - first + net16(frame->ip.payload_bytes));
}

static void send(uint32_t function, struct icmp6_frame *frame, struct ip from, struct ip to)
{
    if (ip_is_group(to))
        frame->ethernet.destination = mac_of_group(to);
    ip_write(frame->ip.source, from);
    ip_write(frame->ip.destination, to);
    frame->checksum = 0;
    frame->checksum = checksum(frame);
    frame_send(function, &frame->ethernet, HEADER_BYTES + net16(frame->ip.payload_bytes));
}

static struct icmp6_frame discovery(uint32_t function, uint8_t type, struct ip target)
{
    struct icmp6_frame frame = {
        .ethernet.type = net16(ETHERTYPE_IPV6),
        .ip = {.version_and_flow = {net16(VERSION << 12)},
               .payload_bytes = net16(DISCOVERY_BYTES + sizeof frame.option),
               .next_header = NEXT_HEADER_ICMP,
               .hop_limit = DISCOVERY_HOP_LIMIT},
        .type = type,
        .flags = type == ADVERTISEMENT ? FLAG_OVERRIDE : 0,
        .option = {type == ADVERTISEMENT ? OPTION_TARGET_MAC : OPTION_SOURCE_MAC, 1,
                   address_get(function)->mac},
    };
    ip_write(frame.target, target);
    return frame;
}

void icmp6_ask(uint32_t function, struct ip ip)
{
    struct icmp6_frame frame = discovery(function, SOLICITATION, ip);
    uint32_t gid = ip_is_link_local(ip) ? GID_LINK_LOCAL : GID_IPV6;
    send(function, &frame, address_gid(address_get(function), gid), solicited_group(ip));
}

void icmp6_announce(uint32_t function, struct ip ip)
{
    struct icmp6_frame frame = discovery(function, ADVERTISEMENT, ip);
    send(function, &frame, ip, all_nodes());
}

// The checks of RFC 4861, section 7.1, that both messages have. `mac` is left alone if there is no
// option of the type.
static bool parse_discovery(const struct icmp6_frame *frame, uint8_t type, struct net_mac *mac)
{
    size_t bytes = net16(frame->ip.payload_bytes);
    if (frame->ip.hop_limit != DISCOVERY_HOP_LIMIT || bytes < DISCOVERY_BYTES ||
        bytes % sizeof frame->option || !ip_is_v6(read_ip(frame->target)))
        return false;
    for (size_t at = DISCOVERY_BYTES; at != bytes;) {
        const struct link_option *option = (const void *)((const char *)frame + HEADER_BYTES + at);
        at += option->length * sizeof *option;
        if (!option->length || at > bytes)
            return false;
        if (option->type == type && (option->length != 1 || !mac_is_host(option->mac)))
            return false;
        if (option->type == type)
            *mac = option->mac;
    }
    return true;
}

static void take_solicitation(const struct icmp6_frame *frame, struct ip from, struct ip to,
                              uint32_t vlan)
{
    struct ip target = read_ip(frame->target);
    struct net_mac mac = {{0}};
    uint32_t function = 0;
    if (!parse_discovery(frame, OPTION_SOURCE_MAC, &mac) ||
        !address_owner_in(vlan, target, &function))
        return;

    bool to_group = ip_equal(to, solicited_group(target));
    if (ip_is_host(from) && (to_group || ip_equal(to, target))) {
        struct icmp6_frame reply = discovery(function, ADVERTISEMENT, target);
        reply.flags |= FLAG_SOLICITED;
        reply.ethernet.destination = mac_is_host(mac) ? mac : frame->ethernet.source;
        if (!raw_host_answers(function, target))
            send(function, &reply, target, from);
        if (mac_is_host(mac))
            neighbour_learn(function, from, mac, true);
    } else if (!ip_high(from) && !ip_low(from) && to_group && !mac_is_host(mac) &&
               !raw_host_answers(function, target)) {
        icmp6_announce(function, target); // The sender is about to take this address: RFC 4862.
    }
}

static void take_advertisement(const struct icmp6_frame *frame, struct ip to, uint32_t vlan)
{
    struct net_mac mac = {{0}};
    uint32_t function = 0;
    if (!parse_discovery(frame, OPTION_TARGET_MAC, &mac) || !mac_is_host(mac))
        return;
    if (address_owner_in(vlan, to, &function))
        neighbour_learn(function, read_ip(frame->target), mac, false);
    else if (ip_equal(to, all_nodes()) && !(frame->flags & FLAG_SOLICITED))
        neighbour_doubt_all();
}

static void take_echo(struct icmp6_frame *frame, struct ip from, struct ip to, uint32_t vlan)
{
    uint32_t function = 0;
    if (!ip_is_host(from) || !address_owner_in(vlan, to, &function) ||
        !mac_equal(frame->ethernet.destination, address_get(function)->mac) ||
        raw_host_answers(function, to))
        return;
    frame->ethernet.destination = frame->ethernet.source;
    frame->ip.hop_limit = ECHO_HOP_LIMIT;
    frame->type = ECHO_REPLY;
    send(function, frame, to, from);
}

void icmp6_receive(struct icmp6_frame *frame, size_t bytes, uint32_t vlan)
{
    size_t payload_bytes = bytes < HEADER_BYTES ? 0 : net16(frame->ip.payload_bytes);
    if (payload_bytes < ECHO_BYTES || HEADER_BYTES + payload_bytes > bytes ||
        net16(frame->ip.version_and_flow[0]) >> 12 != VERSION ||
        frame->ip.next_header != NEXT_HEADER_ICMP || frame->code || checksum(frame))
        return;

    struct ip from = read_ip(frame->ip.source);
    struct ip to = read_ip(frame->ip.destination);
    if (!ip_is_v6(from) || !ip_is_v6(to))
        return;
    if (frame->type == SOLICITATION)
        take_solicitation(frame, from, to, vlan);
    else if (frame->type == ADVERTISEMENT)
        take_advertisement(frame, to, vlan);
    else if (SKU_PING && frame->type == ECHO_REQUEST)
        take_echo(frame, from, to, vlan);
}
