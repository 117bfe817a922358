#include "sw/ipoib/wire.h"

#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <string.h>

enum { IPV4_BYTES = 4, IPV4_START = 12, DISCOVERY_HOPS = 255, OPTION_UNIT = 8 };

struct arp {
    struct arphdr header;
    struct link_address sender_link;
    uint8_t sender[IPV4_BYTES];
    struct link_address target_link;
    uint8_t target[IPV4_BYTES];
};

struct link_option {
    struct nd_opt_hdr header;
    uint8_t zeros[2];
    struct link_address link;
};

struct ipv6_discovery {
    struct ip6_hdr ip;
    struct nd_neighbor_advert message; // A solicitation has the same layout.
    struct link_option option;
};
_Static_assert(sizeof(struct ipv6_discovery) == MOST_DISCOVERY_BYTES, "it is the longer one");

static uint32_t get(const uint8_t *bytes, size_t count)
{
    uint32_t value = 0;

    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

static void put(uint8_t *bytes, size_t count, uint32_t value)
{
    for (; count--; value >>= 8)
        bytes[count] = (uint8_t)value;
}

// For the few packets that are made or ended here. In network byte order.
static uint16_t checksum(uint32_t sum, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        sum += ((const uint8_t *)data)[i] << (i % 2 ? 0 : 8);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return htons(~sum);
}

// Of a whole packet. The pseudo-header's addresses lie just before the message.
static uint16_t icmp6_checksum(const void *packet, size_t bytes)
{
    const size_t first = offsetof(struct ip6_hdr, ip6_src);

    return checksum(IPPROTO_ICMPV6 + bytes - sizeof(struct ip6_hdr),
                    (const uint8_t *)packet + first, bytes - first);
}

static struct ip6_hdr icmp6_header(struct in6_addr from, struct in6_addr to, size_t bytes)
{
    struct ip6_hdr header = {.ip6_src = from, .ip6_dst = to};

    header.ip6_flow = htonl(6U << 28);
    header.ip6_plen = htons(bytes - sizeof(header));
    header.ip6_nxt = IPPROTO_ICMPV6;
    header.ip6_hlim = DISCOVERY_HOPS;
    return header;
}

struct in6_addr wire_map_ipv4(const void *four_bytes)
{
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, 0xff}};

    memcpy(&ip.s6_addr[IPV4_START], four_bytes, IPV4_BYTES);
    return ip;
}

uint32_t wire_qpn(const struct link_address *address)
{
    return get(address->qpn, sizeof(address->qpn));
}

void wire_set_qpn(struct link_address *address, uint32_t qpn)
{
    put(address->qpn, sizeof(address->qpn), qpn);
}

struct link_address wire_group(const struct in6_addr *ip, uint16_t pkey)
{
    const bool ipv4 = IN6_IS_ADDR_V4MAPPED(ip);
    const size_t first = ipv4 ? IPV4_START : 6;
    struct link_address group = {.gid = {0xff, 0x12, ipv4 ? 0x40 : 0x60, 0x1b, pkey >> 8, pkey}};

    wire_set_qpn(&group, GROUP_QPN);
    memcpy(&group.gid[first], &ip->s6_addr[first], sizeof(group.gid) - first);
    if (ipv4 && ip->s6_addr32[3] != INADDR_BROADCAST)
        group.gid[IPV4_START] &= 0x0f;
    return group;
}

struct in6_addr wire_solicited_group(const struct in6_addr *ip)
{
    const uint8_t *bytes = ip->s6_addr;

    return (struct in6_addr){
        .s6_addr = {0xff, 0x02, [11] = 0x01, 0xff, bytes[13], bytes[14], bytes[15]}};
}

size_t wire_write_header(const struct encapsulation *what, uint8_t header[EXTENDED_HEADER_BYTES])
{
    if (!what->checksum.unfinished) {
        put(header, HEADER_BYTES, (uint32_t)what->type << 16);
        return HEADER_BYTES;
    }
    put(header, 2, TYPE_EXTENDED);
    put(header + 2, 2, what->type);
    put(header + 4, 2, what->checksum.start);
    put(header + 6, 2, what->checksum.offset);
    return EXTENDED_HEADER_BYTES;
}

size_t wire_read_header(const uint8_t *message, size_t bytes, struct encapsulation *what)
{
    if (bytes < HEADER_BYTES)
        return 0;
    *what = (struct encapsulation){.type = get(message, 2)};
    if (what->type != TYPE_EXTENDED)
        return HEADER_BYTES;
    if (bytes < EXTENDED_HEADER_BYTES)
        return 0;
    *what = (struct encapsulation){get(message + 2, 2),
                                   {true, get(message + 4, 2), get(message + 6, 2)}};
    const size_t field = (size_t)what->checksum.start + what->checksum.offset;
    return EXTENDED_HEADER_BYTES + field + 2 <= bytes ? EXTENDED_HEADER_BYTES : 0;
}

uint16_t wire_read_ip(const uint8_t *packet, size_t bytes, struct in6_addr *source,
                      struct in6_addr *destination)
{
    if (bytes >= sizeof(struct ip) && packet[0] >> 4 == 4) {
        *source = wire_map_ipv4(packet + offsetof(struct ip, ip_src));
        *destination = wire_map_ipv4(packet + offsetof(struct ip, ip_dst));
        return TYPE_IPV4;
    }
    if (bytes < sizeof(struct ip6_hdr) || packet[0] >> 4 != 6)
        return 0;
    memcpy(source, packet + offsetof(struct ip6_hdr, ip6_src), sizeof(*source));
    memcpy(destination, packet + offsetof(struct ip6_hdr, ip6_dst), sizeof(*destination));
    return TYPE_IPV6;
}

bool wire_reports_groups(const uint8_t *packet, size_t bytes)
{
    if (bytes < sizeof(struct ip))
        return false;
    if (packet[0] >> 4 == 4)
        return packet[offsetof(struct ip, ip_p)] == IPPROTO_IGMP;
    return packet[0] >> 4 == 6 && packet[offsetof(struct ip6_hdr, ip6_nxt)] == IPPROTO_HOPOPTS;
}

static struct arphdr arp_header(bool is_request)
{
    return (struct arphdr){htons(ARPHRD_INFINIBAND), htons(TYPE_IPV4), sizeof(struct link_address),
                           IPV4_BYTES, htons(is_request ? ARPOP_REQUEST : ARPOP_REPLY)};
}

static size_t write_arp(const struct discovery *message, uint8_t *packet)
{
    struct arp arp = {arp_header(message->is_request), .sender_link = message->sender_link,
                      .target_link = message->target_link};

    memcpy(arp.sender, &message->sender.s6_addr[IPV4_START], IPV4_BYTES);
    memcpy(arp.target, &message->target.s6_addr[IPV4_START], IPV4_BYTES);
    memcpy(packet, &arp, sizeof(arp));
    return sizeof(arp);
}

size_t wire_write_discovery(const struct discovery *message, uint8_t packet[MOST_DISCOVERY_BYTES])
{
    if (IN6_IS_ADDR_V4MAPPED(&message->sender))
        return write_arp(message, packet);

    const bool asks = message->is_request;
    struct ipv6_discovery all = {
        icmp6_header(message->sender,
                     asks ? wire_solicited_group(&message->target) : message->target, sizeof(all)),
        .message.nd_na_target = asks ? message->target : message->sender,
        .option = {{asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR,
                    sizeof(all.option) / OPTION_UNIT},
                   .link = message->sender_link}};

    all.message.nd_na_type = asks ? ND_NEIGHBOR_SOLICIT : ND_NEIGHBOR_ADVERT;
    if (!asks)
        all.message.nd_na_flags_reserved =
            ND_NA_FLAG_OVERRIDE |
            (IN6_IS_ADDR_MULTICAST(&message->target) ? 0 : ND_NA_FLAG_SOLICITED);
    all.message.nd_na_cksum = icmp6_checksum(&all, sizeof(all));
    memcpy(packet, &all, sizeof(all));
    return sizeof(all);
}

static enum discovery_reading read_arp(const uint8_t *packet, size_t bytes,
                                       struct discovery *message)
{
    struct arp arp;

    if (bytes < sizeof(arp))
        return DISCOVERY_MALFORMED;
    memcpy(&arp, packet, sizeof(arp));
    *message = (struct discovery){arp.header.ar_op == htons(ARPOP_REQUEST),
                                  true,
                                  wire_map_ipv4(arp.sender),
                                  arp.sender_link,
                                  wire_map_ipv4(arp.target),
                                  arp.target_link};
    const struct arphdr expected = arp_header(message->is_request);
    return memcmp(&arp.header, &expected, sizeof(expected)) ? DISCOVERY_MALFORMED : DISCOVERY_GOOD;
}

static bool read_options(const uint8_t *option, size_t left, struct discovery *message)
{
    const uint8_t wanted = message->is_request ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;

    for (size_t bytes; left; option += bytes, left -= bytes) {
        bytes = left < OPTION_UNIT ? 0 : (size_t)option[1] * OPTION_UNIT;
        if (!bytes || bytes > left || (option[0] == wanted && bytes != sizeof(struct link_option)))
            return false;
        if (option[0] == wanted) {
            memcpy(&message->sender_link, option + offsetof(struct link_option, link),
                   sizeof(message->sender_link));
            message->has_link = true;
        }
    }
    return true;
}

enum discovery_reading wire_read_discovery(uint16_t type, const uint8_t *packet, size_t bytes,
                                           struct discovery *message)
{
    const size_t fixed = offsetof(struct ipv6_discovery, option);
    struct ipv6_discovery all;

    if (type == TYPE_ARP)
        return read_arp(packet, bytes, message);
    if (type != TYPE_IPV6 || bytes < fixed)
        return DISCOVERY_OTHER;
    memcpy(&all, packet, fixed);
    const bool asks = all.message.nd_na_type == ND_NEIGHBOR_SOLICIT;
    if (all.ip.ip6_nxt != IPPROTO_ICMPV6 || (!asks && all.message.nd_na_type != ND_NEIGHBOR_ADVERT))
        return DISCOVERY_OTHER;

    *message = (struct discovery){asks, .sender = asks ? all.ip.ip6_src : all.message.nd_na_target,
                                  .target = asks ? all.message.nd_na_target : all.ip.ip6_dst};
    const bool sound = sizeof(all.ip) + ntohs(all.ip.ip6_plen) == bytes &&
                       all.ip.ip6_hlim == DISCOVERY_HOPS && all.message.nd_na_code == 0 &&
                       !IN6_IS_ADDR_V4MAPPED(&message->sender) &&
                       !IN6_IS_ADDR_V4MAPPED(&message->target) && !icmp6_checksum(packet, bytes);
    return sound && read_options(packet + fixed, bytes - fixed, message) ? DISCOVERY_GOOD
                                                                         : DISCOVERY_MALFORMED;
}

static void write_ipv4_too_big(const uint8_t *packet, uint16_t mtu, uint8_t *error)
{
    struct {
        struct iphdr ip;
        struct icmphdr icmp;
        uint8_t quoted[TOO_BIG_BYTES - sizeof(struct iphdr) - sizeof(struct icmphdr)];
    } all;

    memset(&all, 0, sizeof(all));
    *(uint8_t *)&all.ip = IPVERSION << 4 | sizeof(all.ip) / 4;
    all.ip.tot_len = htons(sizeof(all));
    all.ip.ttl = IPDEFTTL;
    all.ip.protocol = IPPROTO_ICMP;
    all.icmp = (struct icmphdr){ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, .un.frag.mtu = htons(mtu)};
    memcpy(&all.ip.saddr, packet + offsetof(struct iphdr, daddr), IPV4_BYTES);
    memcpy(&all.ip.daddr, packet + offsetof(struct iphdr, saddr), IPV4_BYTES);
    memcpy(all.quoted, packet, sizeof(all.quoted));
    all.ip.check = checksum(0, &all.ip, sizeof(all.ip));
    all.icmp.checksum = checksum(0, (uint8_t *)&all + sizeof(all.ip), sizeof(all) - sizeof(all.ip));
    memcpy(error, &all, sizeof(all));
}

void wire_write_too_big(const uint8_t *packet, uint16_t mtu, uint8_t error[TOO_BIG_BYTES])
{
    struct in6_addr source = {0}, destination = {0};

    if (wire_read_ip(packet, TOO_BIG_BYTES, &source, &destination) == TYPE_IPV4) {
        write_ipv4_too_big(packet, mtu, error);
        return;
    }
    struct {
        struct ip6_hdr ip;
        struct icmp6_hdr icmp;
        uint8_t quoted[TOO_BIG_BYTES - sizeof(struct ip6_hdr) - sizeof(struct icmp6_hdr)];
    } all = {icmp6_header(destination, source, sizeof(all)),
             .icmp.icmp6_type = ICMP6_PACKET_TOO_BIG};

    all.icmp.icmp6_mtu = htonl(mtu);
    memcpy(all.quoted, packet, sizeof(all.quoted));
    all.icmp.icmp6_cksum = icmp6_checksum(&all, sizeof(all));
    memcpy(error, &all, sizeof(all));
}

void wire_write_greeting(const struct link_address *own, uint32_t receive_bytes,
                         uint8_t greeting[GREETING_BYTES])
{
    put(greeting, 4, wire_qpn(own));
    put(greeting + 4, 4, receive_bytes);
}

uint32_t wire_read_greeting(const uint8_t greeting[GREETING_BYTES])
{
    return get(greeting + 4, 4);
}
