#include "ping.h"

#include "address.h"
#include "raw.h"

enum {
    IPV4_NO_OPTIONS = 0x45,
    FRAGMENT_MASK = 0x3fff, // More Fragments and the offset.
    PROTOCOL_ICMP = 1,
    ECHO_REPLY = 0,
    ECHO_REQUEST = 8,
    REPLY_TTL = 64,
};

static bool is_echo_request(const struct ping_frame *frame, size_t bytes)
{
    if (bytes < sizeof frame->ethernet + sizeof frame->ip)
        return false;
    size_t ip_bytes = net16(frame->ip.bytes);
    return ip_bytes >= sizeof frame->ip + sizeof frame->icmp &&
           sizeof frame->ethernet + ip_bytes <= bytes &&
           frame->ip.version_and_words == IPV4_NO_OPTIONS && frame->ip.protocol == PROTOCOL_ICMP &&
           !(frame->ip.fragment & net16(FRAGMENT_MASK)) && frame->icmp.type == ECHO_REQUEST &&
           frame->icmp.code == 0 && !frame_checksum(0, frame->ip_halves, sizeof frame->ip) &&
           !frame_checksum(0, frame->icmp_halves, ip_bytes - sizeof frame->ip);
}

void ping_receive(struct ping_frame *frame, size_t bytes, uint32_t vlan)
{
    uint32_t function = 0;
    if (!is_echo_request(frame, bytes) || !ip_is_host(ip_from_net(frame->ip.source)) ||
        !address_owner_in(vlan, ip_from_net(frame->ip.destination), &function) ||
        !mac_equal(frame->ethernet.destination, address_get(function)->mac) ||
        raw_host_answers(function, ip_from_net(frame->ip.destination)))
        return;

    struct net_ip own_ip = frame->ip.destination;
    frame->ip.destination = frame->ip.source;
    frame->ip.source = own_ip;
    frame->ip.ttl = REPLY_TTL;
    frame->ip.checksum = 0;
    frame->ip.checksum = frame_checksum(0, frame->ip_halves, sizeof frame->ip);

    size_t ip_bytes = net16(frame->ip.bytes);
    frame->icmp.type = ECHO_REPLY;
    frame->icmp.checksum = 0;
    frame->icmp.checksum = frame_checksum(0, frame->icmp_halves, ip_bytes - sizeof frame->ip);

    frame->ethernet.destination = frame->ethernet.source;
    frame_send(function, &frame->ethernet, sizeof frame->ethernet + ip_bytes);
}
