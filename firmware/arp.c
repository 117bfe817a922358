#include "arp.h"

#include "neighbour.h"
#include "raw.h"

enum { HARDWARE_ETHERNET = 1, ADDRESS_LENGTHS = 0x0604, REQUEST = 1, REPLY = 2 };

static void send(uint32_t function, uint16_t operation, struct net_mac mac, struct net_ip ip)
{
    static const struct net_mac broadcast = {{0xffff, 0xffff, 0xffff}};
    const struct addresses *own = address_get(function);
    struct arp_frame frame = {
        .ethernet = {operation == REQUEST ? broadcast : mac, .type = net16(ETHERTYPE_ARP)},
        .hardware = net16(HARDWARE_ETHERNET),
        .protocol = net16(ETHERTYPE_IPV4),
        .lengths = net16(ADDRESS_LENGTHS),
        .operation = net16(operation),
        .sender_mac = own->mac,
        .sender_ip = ip_to_net(address_gid(own, GID_IPV4)),
        .target_mac = mac,
        .target_ip = ip,
    };
    _Static_assert(sizeof frame == MIN_FRAME_BYTES, "padded to the shortest frame");
    frame_send(function, &frame.ethernet, sizeof frame);
}

void arp_ask(uint32_t function, struct ip ip)
{
    send(function, REQUEST, (struct net_mac){{0}}, ip_to_net(ip));
}

void arp_receive(const struct arp_frame *frame, size_t bytes, uint32_t vlan)
{
    if (bytes < offsetof(struct arp_frame, pad))
        return;
    bool request = frame->operation == net16(REQUEST);
    if (frame->hardware != net16(HARDWARE_ETHERNET) || frame->protocol != net16(ETHERTYPE_IPV4) ||
        frame->lengths != net16(ADDRESS_LENGTHS) ||
        (!request && frame->operation != net16(REPLY)) || !mac_is_host(frame->sender_mac))
        return;

    struct ip sender = ip_from_net(frame->sender_ip);
    struct ip target = ip_from_net(frame->target_ip);
    uint32_t function = 0;
    if (ip_equal(sender, target))
        neighbour_doubt_all();
    if (!address_owner_in(vlan, target, &function))
        return;
    if (request && !raw_host_answers(function, target))
        send(function, REPLY, frame->sender_mac, frame->sender_ip);
    neighbour_learn(function, sender, frame->sender_mac, request);
}
