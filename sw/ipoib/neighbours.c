// From IP addresses to link addresses, by ARP and neighbour discovery.
#include <stdlib.h>

#include "sw/ipoib/ipoib.h"

enum {
    MOST_NEIGHBOURS = 1024,
    ASK_EVERY_MS = SECOND_MS,
    MOST_QUESTIONS = 10,
    TRUST_MS = 30 * SECOND_MS, // After this, one that is in use is asked again.
};

struct neighbour {
    TAILQ_ENTRY(neighbour) entry;
    struct in6_addr ip;
    struct in6_addr source; // That it is asked from.
    struct link_address link;
    bool is_known;
    unsigned questions; // Since its last answer.
    uint64_t heard_ms, asked_ms;
    struct packet_list waiting;
};

// The most recently used is the first.
static TAILQ_HEAD(neighbour_list, neighbour) neighbours = TAILQ_HEAD_INITIALIZER(neighbours);
static unsigned neighbour_count;

static struct neighbour *find(const struct in6_addr *ip)
{
    struct neighbour *each = TAILQ_FIRST(&neighbours);

    while (each && !IN6_ARE_ADDR_EQUAL(&each->ip, ip))
        each = TAILQ_NEXT(each, entry);
    return each;
}

static void forget(struct neighbour *neighbour)
{
    packet_drop_held(&neighbour->waiting);
    TAILQ_REMOVE(&neighbours, neighbour, entry);
    neighbour_count--;
    free(neighbour);
}

static struct neighbour *find_or_add(const struct in6_addr *ip)
{
    struct neighbour *neighbour = find(ip);

    if (neighbour) {
        TAILQ_REMOVE(&neighbours, neighbour, entry);
    } else {
        if (neighbour_count == MOST_NEIGHBOURS)
            forget(TAILQ_LAST(&neighbours, neighbour_list));
        neighbour = allocate(sizeof(*neighbour));
        neighbour->ip = *ip;
        STAILQ_INIT(&neighbour->waiting);
        neighbour_count++;
    }
    TAILQ_INSERT_HEAD(&neighbours, neighbour, entry);
    return neighbour;
}

// With `to` NULL, to the group that such a message is for.
static void say(struct discovery message, const struct link_address *to)
{
    const bool is_arp = IN6_IS_ADDR_V4MAPPED(&message.sender);
    const struct in6_addr everyone = is_arp ? wire_map_ipv4(&(uint32_t){INADDR_BROADCAST})
                                     : message.is_request ? wire_solicited_group(&message.target)
                                                          : message.target;
    const struct link_address group = ipoib_group(&everyone);
    struct packet *packet = packet_take(&ipoib.adapter);

    if (!packet)
        return;
    message.sender_link = ipoib.own;
    packet->what = (struct encapsulation){.type = is_arp ? TYPE_ARP : TYPE_IPV6};
    packet->bytes = wire_write_discovery(&message, packet->data);
    peers_send(to ? to : &group, packet);
}

static void ask(struct neighbour *neighbour)
{
    neighbour->questions++;
    neighbour->asked_ms = now_ms();
    say((struct discovery){true, .sender = neighbour->source, .target = neighbour->ip}, NULL);
}

// The packet's own, unless it is being forwarded.
static struct in6_addr choose_source(const struct packet *packet)
{
    const struct netdev *netdev = &ipoib.netdev;
    struct in6_addr source, destination;

    wire_read_ip(packet->data, packet->bytes, &source, &destination);
    for (size_t i = 0; i < netdev->address_count && !netdev_has_address(netdev, &source); i++) {
        if (IN6_IS_ADDR_V4MAPPED(&netdev->addresses[i]) == IN6_IS_ADDR_V4MAPPED(&source))
            source = netdev->addresses[i];
    }
    return source;
}

void neighbours_send(const struct in6_addr *hop, struct packet *packet)
{
    struct neighbour *neighbour = find_or_add(hop);

    if (!neighbour->questions &&
        (!neighbour->is_known || now_ms() - neighbour->heard_ms > TRUST_MS)) {
        neighbour->source = choose_source(packet);
        ask(neighbour);
    }
    if (neighbour->is_known)
        peers_send(&neighbour->link, packet);
    else
        packet_hold(&neighbour->waiting, packet);
}

static void announce(const struct in6_addr *ip)
{
    const struct in6_addr all_nodes = {.s6_addr = {0xff, 0x02, [15] = 1}};
    const bool is_arp = IN6_IS_ADDR_V4MAPPED(ip);

    say((struct discovery){is_arp, .sender = *ip, .target = is_arp ? *ip : all_nodes}, NULL);
}

void neighbours_hear(const struct discovery *message)
{
    const uint32_t qpn = wire_qpn(&message->sender_link);
    const bool asks_us = message->is_request && netdev_has_address(&ipoib.netdev, &message->target);
    const bool has_link = message->has_link && qpn > HCA_GENERAL_SERVICES_QPN && qpn != GROUP_QPN &&
                          message->sender_link.gid[0] != 0xff;
    struct neighbour *neighbour =
        asks_us && has_link ? find_or_add(&message->sender) : find(&message->sender);

    if (neighbour && has_link) {
        neighbour->link = message->sender_link;
        neighbour->is_known = true;
        neighbour->questions = 0;
        neighbour->heard_ms = now_ms();
    }
    if (asks_us && neighbour && neighbour->is_known)
        say((struct discovery){.sender = message->target,
                               .target = message->sender,
                               .target_link = neighbour->link},
            &neighbour->link);
    else if (asks_us) // As when the sender is about to take this address.
        announce(&message->target);
    for (struct packet *packet;
         neighbour && neighbour->is_known && (packet = packet_next_held(&neighbour->waiting));)
        peers_send(&neighbour->link, packet);
}

// Others may remember an earlier QP for them.
void neighbours_announce(void)
{
    static struct netdev before;

    for (size_t i = 0; i < ipoib.netdev.address_count; i++) {
        if (!netdev_has_address(&before, &ipoib.netdev.addresses[i]))
            announce(&ipoib.netdev.addresses[i]);
    }
    before = ipoib.netdev;
}

void neighbours_tick(void)
{
    for (struct neighbour *each = TAILQ_FIRST(&neighbours), *next; each; each = next) {
        next = TAILQ_NEXT(each, entry);
        if (!each->questions || now_ms() - each->asked_ms < ASK_EVERY_MS)
            continue;
        if (each->questions < MOST_QUESTIONS)
            ask(each);
        else
            forget(each);
    }
}
