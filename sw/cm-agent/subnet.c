// The connection manager on InfiniBand: its MADs, and the peers that they go to.
//
// A peer's IPv4 address leads to its GID because the agent knows every function. On a real host
// that is the work of IPoIB's ARP. The path to the GID then comes from the subnet administrator.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sw/cm-agent/agent.h"
#include "sw/cm/cm_mad.h"
#include "sw/subnet/sa.h"

enum { CM_CLASS_VERSION = 2 };

struct peer {
    LIST_ENTRY(peer) entry;
    const struct device *device; // Whose peer it is.
    struct cm_ip ip;
    struct cm_ib_path path;
};

static LIST_HEAD(, peer) peers;

static struct peer *find_peer(const struct device *device, const struct cm_ip *ip)
{
    struct peer *peer = LIST_FIRST(&peers);

    while (peer && (peer->device != device || !cm_same_ip(&peer->ip, ip)))
        peer = LIST_NEXT(peer, entry);
    return peer;
}

void subnet_learn(const struct device *device, const struct cm_ip *ip,
                  const struct cm_ib_path *path)
{
    struct peer *peer = find_peer(device, ip);

    if (peer)
        LIST_REMOVE(peer, entry);
    else
        peer = allocate(sizeof(*peer));
    *peer = (struct peer){.device = device, .ip = *ip, .path = *path};
    LIST_INSERT_HEAD(&peers, peer, entry);
}

struct cm_ib_path subnet_path_to(const struct device *device, const struct cm_ip *ip)
{
    const struct peer *peer = find_peer(device, ip);

    return peer ? peer->path : (struct cm_ib_path){0};
}

void subnet_send(struct device *device, const struct cm_ip *to, const uint8_t mad[CM_MAD_BYTES])
{
    const struct cm_ib_path path = subnet_path_to(device, to);
    ib_mad_addr_t address = {htobe32(HCA_GENERAL_SERVICES_QPN), htobe32(HCA_GENERAL_SERVICES_QKEY),
                             htobe16(path.remote_lid), path.sl, .grh_present = path.global};

    memcpy(address.gid, &path.remote_gid, sizeof(address.gid));
    if (path.remote_lid)
        mad_port_send(device, &address, mad);
}

static bool leads_to(const struct cm_ib_path *a, const struct cm_ib_path *b)
{
    return a->remote_lid == b->remote_lid && a->global == b->global &&
           (!a->global || cm_same_ip(&a->remote_gid, &b->remote_gid));
}

// A request says its sender's IP address. Any other message must come from a peer that is known.
static void deliver(struct mad_agent *agent, const ib_user_mad_t *mad, size_t bytes, void *context)
{
    struct device *device = agent->device;
    struct cm_ib_path path = {
        .remote_lid = be16toh(mad->addr.lid), .sl = mad->addr.sl, .global = mad->addr.grh_present};
    struct cm_ip from, to;

    (void)context;
    memcpy(&path.remote_gid, mad->addr.gid, sizeof(path.remote_gid));
    if (cm_read_sender(mad->data, &from))
        subnet_learn(device, &from, &path);
    const struct peer *peer = LIST_FIRST(&peers);
    while (peer && (peer->device != device || !leads_to(&peer->path, &path)))
        peer = LIST_NEXT(peer, entry);
    if (!peer)
        return;
    from = peer->ip;
    hca_query_gid(device->driver, HCA_GID_IPV4, to.bytes);
    cm_receive(&device->cm, &from, &to, mad->data, bytes);
}

// The rest may be for a program with a manager of its own, as hca-ipoib is.
static bool claims(const struct mad_agent *agent, const ib_user_mad_t *mad)
{
    return cm_claims(&agent->device->cm, mad->data);
}

void subnet_open(struct device *device)
{
    device->connections = (struct mad_agent){
        .device = device,
        .wants = {UMAD_CLASS_CM, CM_CLASS_VERSION, .method_mask = {1 << UMAD_METHOD_SEND}},
        .deliver = deliver,
        .claims = claims};
    mad_register(&device->connections);
    administrator_open(device);
}

void subnet_close(struct device *device)
{
    mad_clients_close(device);
    if (device->connections.device) {
        mad_unregister(&device->connections);
        mad_unregister(&device->queries);
    }
    device->connections.device = NULL;
    device->mads = (struct mad_port){0};
}

int subnet_find(const struct cm_ip *ip, struct device **owner)
{
    struct hca_port_info port;

    *owner = likely_owner(ip);
    if (!*owner || !(*owner)->function.infiniband || device_open_driver(*owner) ||
        cm_gid_index((*owner)->driver, ip) != HCA_GID_IPV4)
        return ENETUNREACH;
    if (hca_query_port((*owner)->driver, 0, &port) || port.state != PORT_ACTIVE)
        return EHOSTUNREACH;
    return 0;
}
