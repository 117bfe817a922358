// IPoIB's formats (RFC 4391 and 4755), and the extension of docs/ipoib.md. Any bytes are safe to
// read.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TYPE_IPV4 = 0x0800,
    TYPE_ARP = 0x0806,
    TYPE_IPV6 = 0x86dd,
    TYPE_EXTENDED = 0x88b5, // IEEE's first for local experiments.

    HEADER_BYTES = 4,
    EXTENDED_HEADER_BYTES = 8,
    CONNECTED_MTU = 65520,
    GROUP_QPN = 0xffffff,

    FLAG_CONNECTED = 0x80,
    FLAG_DEFERS = 0x01, // It takes the extended header.

    MOST_DISCOVERY_BYTES = 88,
    TOO_BIG_BYTES = 576,
    GREETING_BYTES = 8,
};

#define SERVICE_ID_BASE 0x1000000000000000ULL // Plus the QPN of a link address.

// Wherever an IP address is a struct in6_addr, IPv4 has the form ::ffff:a.b.c.d.
struct in6_addr wire_map_ipv4(const void *four_bytes);

struct link_address {
    uint8_t flags;
    uint8_t qpn[3];
    uint8_t gid[16];
};

uint32_t wire_qpn(const struct link_address *address);
void wire_set_qpn(struct link_address *address, uint32_t qpn);

// Of the group that carries an IP multicast, or 255.255.255.255.
struct link_address wire_group(const struct in6_addr *ip, uint16_t pkey);
struct in6_addr wire_solicited_group(const struct in6_addr *ip);

// A checksum that is still to be made, as Linux's CHECKSUM_PARTIAL.
struct checksum {
    bool unfinished;
    uint16_t start, offset;
};

struct encapsulation {
    uint16_t type;
    struct checksum checksum; // An unfinished one makes the header an extended one.
};

// These give the header's size. Reading gives 0 if it is cut short, or its field is outside.
size_t wire_write_header(const struct encapsulation *what, uint8_t header[EXTENDED_HEADER_BYTES]);
size_t wire_read_header(const uint8_t *message, size_t bytes, struct encapsulation *what);

// Gives the type of an IP packet, or 0 if it is none.
uint16_t wire_read_ip(const uint8_t *packet, size_t bytes, struct in6_addr *source,
                      struct in6_addr *destination);
bool wire_reports_groups(const uint8_t *packet, size_t bytes); // It may be IGMP or MLD.

// A message of ARP or of neighbour discovery. It says that `sender` is at `sender_link`.
struct discovery {
    bool is_request;
    bool has_link; // Only IPv6 can do without.
    struct in6_addr sender;
    struct link_address sender_link;
    struct in6_addr target;          // That a request asks for, or that an answer is for.
    struct link_address target_link; // In an answer of ARP.
};

enum discovery_reading { DISCOVERY_OTHER, DISCOVERY_MALFORMED, DISCOVERY_GOOD };

// Gives the size. The type is TYPE_ARP for IPv4 addresses, and otherwise TYPE_IPV6.
size_t wire_write_discovery(const struct discovery *message, uint8_t packet[MOST_DISCOVERY_BYTES]);
enum discovery_reading wire_read_discovery(uint16_t type, const uint8_t *packet, size_t bytes,
                                           struct discovery *message);

// The ICMP error that tells an IP packet's sender of `mtu`, as if from its destination. The packet
// is no shorter than the error.
void wire_write_too_big(const uint8_t *packet, uint16_t mtu, uint8_t error[TOO_BIG_BYTES]);

// The private data of a REQ or a REP.
void wire_write_greeting(const struct link_address *own, uint32_t receive_bytes,
                         uint8_t greeting[GREETING_BYTES]);
uint32_t wire_read_greeting(const uint8_t greeting[GREETING_BYTES]); // Gives `receive_bytes`.

#ifdef __cplusplus
}
#endif
