// Between the TUN device and the queues: next hops, the encapsulation, and who finishes a checksum.
#include "sw/ipoib/ipoib.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RECEIVES = 256,
    USUAL_DATAGRAM_BYTES = 2048,
    LONGEST_DATAGRAM_BYTES = 4096,
    GRH_SOURCE = 8,
    ROUTES = 256,
};

struct ipoib ipoib;

static unsigned mtu_for(unsigned datagram_bytes)
{
    if (ipoib.own.flags & FLAG_CONNECTED)
        return CONNECTED_MTU;
    return datagram_bytes - (ipoib.own.flags & FLAG_DEFERS ? EXTENDED_HEADER_BYTES : HEADER_BYTES);
}

struct link_address ipoib_group(const struct in6_addr *ip)
{
    return wire_group(ip, hca_port_pkey(&ipoib.port, 0) | PKEY_FULL);
}

// A TUN device does not say where the kernel has routed a packet, so this asks, and remembers.
static enum route_kind find_hop(const struct in6_addr *ip, struct in6_addr *hop)
{
    static struct cached_route {
        struct in6_addr ip, hop;
        enum route_kind kind;
        unsigned generation;
    } routes[ROUTES];
    struct cached_route *route = &routes[(ip->s6_addr[14] * 31 + ip->s6_addr[15]) % ROUTES];

    if (route->generation != ipoib.netdev.generation || !IN6_ARE_ADDR_EQUAL(&route->ip, ip)) {
        *route = (struct cached_route){*ip, .generation = ipoib.netdev.generation};
        route->kind = netlink_next_hop(ipoib.netdev.index, ip, &route->hop);
    }
    *hop = route->hop;
    return route->kind;
}

static bool is_multicast(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip) ? IN_MULTICAST(ntohl(ip->s6_addr32[3]))
                                    : IN6_IS_ADDR_MULTICAST(ip);
}

static void transmit(struct packet *packet)
{
    struct in6_addr source, destination, hop;

    packet->what.type = wire_read_ip(packet->data, packet->bytes, &source, &destination);
    if (!packet->what.type) {
        packet_free(packet);
        return;
    }
    if (!is_multicast(&destination)) {
        if (find_hop(&destination, &hop) != ROUTE_BROADCAST) {
            neighbours_send(&hop, packet);
            return;
        }
        destination = wire_map_ipv4(&(uint32_t){INADDR_BROADCAST});
    }
    const struct link_address group = ipoib_group(&destination);
    peers_send(&group, packet);
}

static void refuse(const struct peer *peer, struct packet *packet, size_t mtu)
{
    uint8_t error[TOO_BIG_BYTES];

    if (wire_qpn(&peer->address) == GROUP_QPN || packet->bytes < sizeof(error)) {
        WARN_ONCE("%s drops multicasts of more than %zu bytes", ipoib.netdev.name, mtu);
    } else {
        wire_write_too_big(packet->data, mtu, error);
        netdev_deliver(&ipoib.netdev, error, sizeof(error), (struct checksum){0});
    }
    packet_free(packet);
}

void ipoib_send(const struct queue *queue, const struct peer *peer, struct packet *packet,
                size_t most_bytes, struct hca_send_request target)
{
    const bool may_defer = ipoib.own.flags & peer->address.flags & FLAG_DEFERS;
    struct encapsulation on_wire = {.type = packet->what.type};

    if (HEADER_BYTES + packet->bytes > most_bytes) {
        refuse(peer, packet, most_bytes - (may_defer ? EXTENDED_HEADER_BYTES : HEADER_BYTES));
        return;
    }
    if (may_defer && EXTENDED_HEADER_BYTES + packet->bytes <= most_bytes) {
        on_wire.checksum = packet->what.checksum;
        packet->what.checksum.unfinished = false; // As far as the adapter is concerned.
    }
    queue_send(queue, packet, wire_write_header(&on_wire, packet->header), target);
}

void ipoib_receive(const uint8_t *message, size_t bytes)
{
    struct encapsulation what;
    struct discovery discovery;
    struct in6_addr source, destination;
    const size_t header_bytes = wire_read_header(message, bytes, &what);

    if (!header_bytes || (what.checksum.unfinished && !(ipoib.own.flags & FLAG_DEFERS))) {
        WARN_ONCE("%s drops packets whose IPoIB header is malformed, or extended unasked",
                  ipoib.netdev.name);
        return;
    }
    message += header_bytes;
    bytes -= header_bytes;
    switch (wire_read_discovery(what.type, message, bytes, &discovery)) {
    case DISCOVERY_GOOD:
        neighbours_hear(&discovery);
        break;
    case DISCOVERY_MALFORMED:
        WARN_ONCE("%s drops malformed ARP and neighbour discovery", ipoib.netdev.name);
        break;
    case DISCOVERY_OTHER:
        if (what.type && wire_read_ip(message, bytes, &source, &destination) == what.type)
            netdev_deliver(&ipoib.netdev, message, bytes, what.checksum);
        break;
    }
}

// The adapter gives a multicast to its sender too.
static void receive_datagram(struct queue *queue, const struct hca_completion *completion,
                             const uint8_t *data)
{
    const bool is_own = !completion->source.lacks_grh &&
                        completion->source_qpn == hca_qp_number(queue->qp) &&
                        !memcmp(&data[GRH_SOURCE], ipoib.own.gid, sizeof(ipoib.own.gid));

    if (!is_own)
        ipoib_receive(data + HCA_ROUTE_BYTES, completion->length - HCA_ROUTE_BYTES);
}

// The kernel does no neighbour discovery on a TUN device, and so joins no solicited-node group.
static void changed(void)
{
    const struct netdev *netdev = &ipoib.netdev;
    struct in6_addr ips[MOST_GROUPS];
    struct link_address groups[MOST_GROUPS + MOST_ADDRESSES];
    const size_t all = netdev_groups(netdev, ips);
    size_t count = 0;

    if (all > MOST_GROUPS)
        WARN_ONCE("%s joins only %d multicast groups", netdev->name, MOST_GROUPS);
    for (size_t i = 0; i < MIN(all, MOST_GROUPS); i++) {
        if (!IN6_IS_ADDR_MC_NODELOCAL(&ips[i]))
            groups[count++] = ipoib_group(&ips[i]);
    }
    for (size_t i = 0; i < netdev->address_count; i++) {
        const struct in6_addr solicited = wire_solicited_group(&netdev->addresses[i]);

        if (!IN6_IS_ADDR_V4MAPPED(&netdev->addresses[i]))
            groups[count++] = ipoib_group(&solicited);
    }
    peers_set_groups(groups, count);
    neighbours_announce();
}

void ipoib_joined(const struct umad_sa_mcmember_record *broadcast)
{
    const struct hca_qp_attributes attributes = {.qkey = be32toh(broadcast->qkey)};
    struct cm_path path;

    ipoib.broadcast = *broadcast;
    adapter_require(
        &ipoib.adapter, "set a Q_Key",
        queue_move(&ipoib.datagrams, HCA_QP_STATE_RTS, HCA_QP_CHANGE_QKEY_MASK, attributes));
    if (ipoib.netdev.running)
        return;
    sa_read_group(broadcast, &path);
    netdev_run(&ipoib.netdev);
    if (mtu_for(256U << path.mtu) != mtu_for(USUAL_DATAGRAM_BYTES))
        netlink_set_mtu(ipoib.netdev.index, mtu_for(256U << path.mtu));
}

static void open_datagrams(void)
{
    const struct hca_qp_attributes attributes = {.change = HCA_QP_CHANGE_QKEY_MASK};
    struct queue *queue = &ipoib.datagrams;

    *queue = (struct queue){&ipoib.adapter, HCA_SERVICE_UD, RECEIVES,
                            HCA_ROUTE_BYTES + LONGEST_DATAGRAM_BYTES, .receive = receive_datagram};
    enum hca_status status = queue_open(queue, &attributes);
    if (!status)
        status = queue_move(queue, HCA_QP_STATE_RTR, 0, attributes);
    if (!status)
        status = queue_move(queue, HCA_QP_STATE_RTS, HCA_QP_CHANGE_SEND_PSN_MASK, attributes);
    adapter_require(&ipoib.adapter, "make a UD QP", status);
    wire_set_qpn(&ipoib.own, hca_qp_number(queue->qp));
}

struct netdev *ipoib_start(const struct adapter *found, const char *name,
                           struct ipoib_options options)
{
    ipoib.adapter = *found;
    ipoib.own.flags = (options.connected ? FLAG_CONNECTED : 0) | (options.defers ? FLAG_DEFERS : 0);
    ipoib.netdev = (struct netdev){&ipoib.adapter, false, transmit, .changed = changed};
    netdev_create(&ipoib.netdev, name, mtu_for(USUAL_DATAGRAM_BYTES));
    adapter_open(&ipoib.adapter);
    open_datagrams();
    connections_start();
    management_start(options.connected);
    return &ipoib.netdev;
}

void ipoib_stop(void)
{
    connections_close_all();
    peers_leave_all();
}
