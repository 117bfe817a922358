// From link addresses to paths, and the joining of groups: what the subnet administrator is asked.
#include <stdlib.h>
#include <string.h>

#include "sw/ipoib/ipoib.h"

enum {
    MOST_PEERS = 256,
    RETRY_MS = SECOND_MS / 2,
    TRUST_MS = 30 * SECOND_MS, // After this, it asks again: the subnet may have a new manager.
    REFUSAL_MS =
        10 * SECOND_MS, // Between tries to connect to a peer, which gets datagrams meanwhile.
    FULL = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER,
    SEND_ONLY = UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_NON_MEMBER,
};

static LIST_HEAD(, peer) peers;
static unsigned peer_count;

static bool is_group(const struct peer *peer)
{
    return wire_qpn(&peer->address) == GROUP_QPN;
}

static bool is_same(const struct link_address *a, const struct link_address *b)
{
    return wire_qpn(a) == wire_qpn(b) && !memcmp(a->gid, b->gid, sizeof(a->gid));
}

static struct link_address broadcast_address(void)
{
    const struct in6_addr all = wire_map_ipv4(&(uint32_t){INADDR_BROADCAST});

    return ipoib_group(&all);
}

static bool is_broadcast(const struct peer *peer)
{
    const struct link_address broadcast = broadcast_address();

    return is_same(&peer->address, &broadcast);
}

// The first full member makes a group, like the broadcast group, which the manager has made.
static uint32_t change_group(const struct peer *peer, uint8_t method, uint8_t state)
{
    const bool may_make = method == UMAD_METHOD_SET && state == FULL && !is_broadcast(peer);
    struct umad_sa_mcmember_record record = ipoib.broadcast;
    union sa_query query;

    memcpy(record.mgid, peer->address.gid, sizeof(record.mgid));
    record.mlid = 0;
    record.scope_state = state;
    sa_change_group(&query, &ipoib.port, method,
                    SA_GROUP_MEMBER | (may_make ? SA_GROUP_NEW | SA_GROUP_ALIKE : 0), record);
    return management_ask(&query);
}

static void ask_if_due(struct peer *peer)
{
    const bool is_settled = peer->handle && (peer->is_attached || !peer->is_wanted);
    union sa_query query;

    if (now_ms() - peer->asked_ms < (peer->transaction ? ANSWER_MS
                                     : is_settled      ? TRUST_MS
                                                       : RETRY_MS))
        return;
    peer->asked_ms = now_ms();
    if (is_group(peer)) {
        peer->transaction = change_group(peer, UMAD_METHOD_SET, peer->is_wanted ? FULL : SEND_ONLY);
    } else {
        sa_find_path(&query, &ipoib.port, peer->address.gid);
        peer->transaction = management_ask(&query);
    }
}

static void leave(struct peer *peer)
{
    if (peer->is_attached)
        hca_detach_group(ipoib.datagrams.qp, peer->address.gid);
    if (peer->joined)
        change_group(peer, UMAD_SA_METHOD_DELETE, peer->joined);
    peer->is_attached = false;
    peer->joined = 0;
    peer->asked_ms = 0;
}

static void forget(struct peer *peer)
{
    leave(peer);
    if (peer->connection)
        connections_close(peer->connection);
    packet_drop_held(&peer->waiting);
    if (peer->handle)
        hca_destroy_address(peer->handle);
    LIST_REMOVE(peer, entry);
    peer_count--;
    free(peer);
}

static bool can_go(const struct peer *peer)
{
    return !peer->sends && !peer->is_wanted;
}

// NULL if the table is full of peers that are in use.
static struct peer *find_or_add(const struct link_address *address)
{
    struct peer *idlest = NULL;

    for (struct peer *each = LIST_FIRST(&peers); each; each = LIST_NEXT(each, entry)) {
        if (is_same(&each->address, address))
            return each;
        if (can_go(each) && (!idlest || each->used_ms < idlest->used_ms))
            idlest = each;
    }
    if (peer_count == MOST_PEERS && !idlest)
        return NULL;
    if (peer_count == MOST_PEERS)
        forget(idlest);

    struct peer *peer = allocate(sizeof(*peer));
    peer->address = *address;
    STAILQ_INIT(&peer->waiting);
    LIST_INSERT_HEAD(&peers, peer, entry);
    peer_count++;
    return peer;
}

static bool goes_connected(const struct peer *peer, const struct packet *packet)
{
    struct discovery unused;

    return ipoib.own.flags & peer->address.flags & FLAG_CONNECTED &&
           wire_read_discovery(packet->what.type, packet->data, packet->bytes, &unused) ==
               DISCOVERY_OTHER;
}

static void send_datagram(struct peer *peer, struct packet *packet)
{
    const struct hca_send_request target = {.address = peer->handle,
                                            .remote_qpn = wire_qpn(&peer->address),
                                            .qkey = be32toh(ipoib.broadcast.qkey)};
    struct cm_path broadcast;

    sa_read_group(&ipoib.broadcast, &broadcast);
    peer->sends++;
    packet->tally = &peer->sends;
    ipoib_send(&ipoib.datagrams, peer, packet, 256U << broadcast.mtu, target);
}

static void dispatch(struct peer *peer, struct packet *packet)
{
    const bool connected = goes_connected(peer, packet);

    if (peer->handle && connected && !peer->connection &&
        (!peer->refused_ms || now_ms() - peer->refused_ms > REFUSAL_MS))
        connections_open(peer);
    if (peer->handle && (!connected || peer->refused_ms))
        send_datagram(peer, packet);
    else if (peer->receive_bytes)
        connections_send(peer, packet);
    else
        packet_hold(&peer->waiting, packet);
}

void peers_send(const struct link_address *to, struct packet *packet)
{
    struct peer *peer = find_or_add(to);

    if (!peer) {
        packet_free(packet);
        return;
    }
    peer->address.flags = to->flags;
    peer->used_ms = now_ms();
    ask_if_due(peer);
    dispatch(peer, packet);
}

void peers_release(struct peer *peer)
{
    struct packet_list waiting = STAILQ_HEAD_INITIALIZER(waiting);

    STAILQ_CONCAT(&waiting, &peer->waiting);
    for (struct packet *packet; (packet = packet_next_held(&waiting));)
        dispatch(peer, packet);
}

static void want(const struct link_address *group)
{
    struct peer *peer = find_or_add(group);

    if (peer) {
        peer->is_wanted = true;
        ask_if_due(peer);
    }
}

void peers_set_groups(const struct link_address *groups, size_t count)
{
    const struct link_address broadcast = broadcast_address();

    for (struct peer *each = LIST_FIRST(&peers); each; each = LIST_NEXT(each, entry)) {
        size_t index = 0;

        while (index < count && !is_same(&each->address, &groups[index]))
            index++;
        if (each->is_wanted && index == count && !is_broadcast(each)) {
            each->is_wanted = false;
            leave(each);
        }
    }
    want(&broadcast);
    for (size_t i = 0; i < count; i++)
        want(&groups[i]);
}

// Every packet has a GRH, as a link address does not tell whether its owner is a VF.
static enum hca_status take_path(struct peer *peer, struct cm_path path)
{
    struct hca_address_args args = {
        {.flow_label = path.flow_label, .sl = path.ib.sl, .hop_limit = path.hop_limit},
        .dlid = path.ib.remote_lid};

    if (peer->handle && path.ib.remote_lid == peer->path.ib.remote_lid &&
        path.ib.sl == peer->path.ib.sl)
        return HCA_STATUS_OK;
    if (peer->sends) { // The old handle is still in use.
        peer->asked_ms = 0;
        return HCA_STATUS_OK;
    }
    if (peer->handle)
        hca_destroy_address(peer->handle);
    peer->handle = NULL;
    peer->path = path;
    peer->path.ib.global = true;
    memcpy(args.route.destination, peer->address.gid, sizeof(peer->address.gid));
    return hca_create_address_with(ipoib.adapter.pd, &args, &peer->handle);
}

static enum hca_status take_membership(struct peer *peer, const void *data)
{
    struct umad_sa_mcmember_record record;
    struct cm_path path = {0};

    memcpy(&record, data, sizeof(record));
    sa_read_group(&record, &path);
    peer->joined |= record.scope_state & (FULL | SEND_ONLY);
    enum hca_status status = take_path(peer, path);
    if (!status && peer->is_wanted && peer->joined & FULL && !peer->is_attached) {
        status = hca_attach_group(ipoib.datagrams.qp, peer->address.gid);
        peer->is_attached = status == HCA_STATUS_OK;
    }
    if (!status && is_broadcast(peer))
        ipoib_joined(&record);
    return status;
}

void peers_take_answer(const ib_user_mad_t *answer, size_t bytes)
{
    const void *record = sa_record(answer, bytes);
    struct peer *peer = LIST_FIRST(&peers);
    struct cm_path path = {0};
    enum hca_status status = HCA_STATUS_OK;

    while (peer && (!peer->transaction || peer->transaction != sa_transaction(answer)))
        peer = LIST_NEXT(peer, entry);
    if (!peer)
        return;
    peer->transaction = 0;
    if (!record)
        management_doubt();
    if (record && is_group(peer)) {
        status = take_membership(peer, record);
    } else if (record) {
        sa_read_path(record, &path);
        status = take_path(peer, path);
    }
    if (status)
        WARN_ONCE("%s cannot reach a peer or a group: %s", ipoib.netdev.name,
                  hca_status_text(status));
    if (peer->handle)
        peers_release(peer);
    else
        packet_drop_held(&peer->waiting);
}

void peers_tick(void)
{
    for (struct peer *each = LIST_FIRST(&peers), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        if (each->is_wanted || !STAILQ_EMPTY(&each->waiting))
            ask_if_due(each);
        else if (can_go(each) && now_ms() - each->used_ms > IDLE_MS)
            forget(each);
    }
}

void peers_leave_all(void)
{
    for (struct peer *each = LIST_FIRST(&peers); each; each = LIST_NEXT(each, entry))
        leave(each);
}
