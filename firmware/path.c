#include "path.h"

#include "command.h"
#include "lid_path.h"
#include "port.h"
#include "share.h"
#include "steering.h"

enum { DEFAULT_HOP_LIMIT = 64, SOURCE_PORT_BITS = 14, ECN_MASK = 3, ECN_CAPABLE = 2 };

static uint16_t qp0_steering[USABLE_GIDS];

static enum hca_status find_hop(struct function *function, uint32_t source_gid, struct hop *hop)
{
    const struct addresses *own = address_get(function->number);
    uint32_t peer = 0;
    hop->loopback = address_owner_in(own->vlan, hop->destination, &peer);

    // The host's choice stands, even if a sibling has taken the address of a host elsewhere.
    const bool is_chosen = PROFILE_RAW_FRAME_BYTES && mac_is_host(hop->mac);
    if (is_chosen && hop->loopback)
        hop->loopback =
            mac_equal(hop->mac, own->mac) || mac_equal(hop->mac, address_get(peer)->mac);
    if (hop->loopback)
        hop->mac = address_get(peer)->mac;
    if (hop->loopback || is_chosen)
        return HCA_STATUS_OK;

    const struct subnet *subnet = &own->subnets[ip_is_v6(hop->destination)];
    struct ip next = hop->destination;
    if (!address_on_link(subnet, next)) {
        if (!ip_is_host(next) || ip_same_prefix(subnet->address, next, subnet->prefix) ||
            !ip_is_host(subnet->gateway) || source_gid == GID_LINK_LOCAL)
            return HCA_STATUS_NO_ROUTE;
        next = subnet->gateway;
    }
    return neighbour_resolve(function, next, &hop->mac) ? HCA_STATUS_OK : STATUS_RESOLVING;
}

static enum hca_status resolve(struct function *function, const struct hca_route *route,
                               struct hop *hop, bool may_be_group)
{
    if (port_is_infiniband())
        return lid_path_resolve(function->number, route, hop, may_be_group);
    if (!PROFILE_HAS_IPV6 && route->source_gid == GID_LINK_LOCAL)
        return HCA_STATUS_NOT_OFFERED;
    if (route->source_gid > LAST_GID || !ip_read(route->destination, &hop->destination) ||
        ip_is_v6(hop->destination) != (route->source_gid != GID_IPV4))
        return HCA_STATUS_BAD_GID;
    if (!ip_is_group(hop->destination))
        return find_hop(function, route->source_gid, hop);

    if (!may_be_group)
        return HCA_STATUS_BAD_GID;
    if (!PROFILE_GROUP_MEMBERS)
        return HCA_STATUS_NOT_OFFERED;
    hop->mac = mac_of_group(hop->destination);
    hop->loopback = false;
    return HCA_STATUS_OK;
}

enum hca_status path_resolve(struct function *function, const struct hca_route *route,
                             struct hop *hop)
{
    return resolve(function, route, hop, false);
}

enum hca_status path_resolve_datagram(struct function *function, const struct hca_route *route,
                                      struct hop *hop)
{
    return resolve(function, route, hop, true);
}

// Fills in the function's part of an entry, and the IPv6 addresses.
static void write_address(uint32_t index, const struct addresses *own, struct ip local_ipv6,
                          struct ip remote_ipv6, struct hca_address_context *address)
{
    address->local_ipv4 = ip_last(address_gid(own, GID_IPV4));
    address->local_mac = mac_from_net(own->mac);
    address->vlan_tag = own->vlan;
    size_t bytes = offsetof(struct hca_address_context, local_ipv6_low);
    if (PROFILE_HAS_IPV6) {
        address->local_ipv6_low = ip_low(local_ipv6);
        address->local_ipv6_high = ip_high(local_ipv6);
        address->remote_ipv6_low = ip_low(remote_ipv6);
        address->remote_ipv6_high = ip_high(remote_ipv6);
        bytes = sizeof *address;
    }
    hw_table_write(HCA_TABLE_ID_ADDRESS, index, address, bytes);
}

void path_write_address(uint32_t index, uint32_t function, const struct hca_route *route,
                        const struct hop *hop, uint32_t flow)
{
    if (port_is_infiniband()) {
        lid_path_write_address(index, function, route, hop);
        return;
    }
    const struct addresses *own = address_get(function);
    if (route->flow_label)
        flow = route->flow_label;
    struct hca_address_context address = {
        .remote_ipv4 = ip_last(hop->destination),
        .source_port = flow ^ flow >> SOURCE_PORT_BITS,
        .loopback = hop->loopback,
        .remote_mac = mac_from_net(hop->mac),
        .traffic_class = route->traffic_class,
        .hop_limit = route->hop_limit ? route->hop_limit : DEFAULT_HOP_LIMIT,
        .flow_label = route->flow_label,
        .ipv6 = ip_is_v6(hop->destination),
    };
    write_address(index, own, address_gid(own, route->source_gid), hop->destination, &address);
}

static void write_path(const struct object *qp, uint32_t qpn, enum hca_service service,
                       uint32_t peer, uint16_t pkey)
{
    struct hca_path_context path = {
        .local_qpn = qpn,
        .valid = 1,
        .service = service,
        .peer = peer,
        .pkey = pkey,
        .trusted = PROFILE_RAW_FRAME_BYTES && share_may_spoof(qp->owner),
        .any_partition =
            port_is_infiniband() && qpn == HCA_MANAGEMENT_QPN && qp->owner == FUNCTION_PF};
    hw_table_write(HCA_TABLE_ID_PATH, qp->index, &path, sizeof path);
}

void path_connect(const struct object *qp, enum hca_service service, const struct hca_route *route,
                  const struct hop *hop, uint32_t remote_qpn)
{
    uint32_t flow = qp->handle * remote_qpn; // The same in both directions.
    struct hca_route marked = *route;
    if (PROFILE_HAS_CONGESTION_CONTROL && !port_is_infiniband()) {
        marked.traffic_class = (route->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
        route = &marked;
    }
    path_write_address(qp->index, qp->owner, route, hop, flow);
    write_path(qp, qp->handle, service, remote_qpn, hop->pkey);
}

// Leads packets for its function's QP 0 or QP 1 to the QP, unless they are already led there.
static enum hca_status steer(const struct object *qp, uint32_t qpn)
{
    uint16_t *entries =
        PROFILE_DATA_VLS && qpn == 0 ? qp0_steering : function_get(qp->owner)->qp1_steering;
    struct ip keys[USABLE_GIDS];
    uint32_t count = USABLE_GIDS;
    if (entries[0])
        return HCA_STATUS_OK;
    for (uint32_t i = 0; i < count; i++)
        keys[i] = address_gid(address_get(qp->owner), FIRST_GID + i);
    if (port_is_infiniband())
        count = lid_path_steering_keys(qp->owner, qpn, keys);
    if (!steering_has_room(count))
        return HCA_STATUS_EXHAUSTED;
    for (uint32_t i = 0; i < count; i++)
        entries[i] = steering_add(keys[i], qp->index);
    return HCA_STATUS_OK;
}

enum hca_status path_open_datagram(const struct object *qp, uint32_t qpn, uint32_t qkey,
                                   uint16_t pkey)
{
    const struct addresses *own = address_get(qp->owner);
    enum hca_status status = qpn <= HCA_MANAGEMENT_QPN ? steer(qp, qpn) : HCA_STATUS_OK;
    if (status)
        return status;
    if (port_is_infiniband())
        lid_path_write_own_address(qp);
    else
        write_address(qp->index, own, address_gid(own, GID_LINK_LOCAL), address_gid(own, GID_IPV6),
                      &(struct hca_address_context){0});
    write_path(qp, qpn, HCA_SERVICE_UD, qkey, pkey);
    return HCA_STATUS_OK;
}

void path_open_raw(const struct object *qp, uint32_t filter)
{
    const struct ip none = ip_make(0, 0, 0, 0);
    write_address(qp->index, address_get(qp->owner), none, none, &(struct hca_address_context){0});
    write_path(qp, qp->handle, HCA_SERVICE_RAW, filter, 0);
}

static void stop_steering(uint16_t entries[USABLE_GIDS], const struct object *qp)
{
    for (uint32_t i = 0; i < USABLE_GIDS && entries[i] && steering_qp(entries[i]) == qp->index;
         i++) {
        steering_remove(entries[i]);
        entries[i] = 0;
    }
}

void path_close(const struct object *qp)
{
    hw_table_invalidate(HCA_TABLE_ID_PATH, qp->index);
    stop_steering(function_get(qp->owner)->qp1_steering, qp);
    if (port_is_infiniband())
        stop_steering(qp0_steering, qp);
}
