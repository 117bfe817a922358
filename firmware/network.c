#include "network.h"

#include "arp.h"
#include "command.h"
#include "icmp6.h"
#include "kept.h"
#include "log.h"
#include "port.h"
#include "qp.h"
#include "share.h"

enum { MAX_VLAN = 4094, IPV4_BITS = 32, IPV6_BITS = 128 };

// Firmware only holds this for the on-chip host.
static struct {
    uint32_t ipv4;
    uint16_t port;
} server;

static void note_server(uint32_t function, const struct hca_network *network)
{
    if (PROFILE_HAS_AXI && function == FUNCTION_PF) {
        server.ipv4 = network->server;
        server.port = network->server_port;
    }
}

static enum hca_status check_function(const struct call *call)
{
    if (call->client.function->number != FUNCTION_PF)
        return HCA_STATUS_PF_ONLY;
    return call->handle < FUNCTION_COUNT ? HCA_STATUS_OK : HCA_STATUS_NOT_IN_SKU;
}

enum hca_status network_query(const struct call *call)
{
    enum hca_status status = call->handle ? check_function(call) : HCA_STATUS_OK;
    if (status)
        return status;
    const uint32_t number = call->handle ? call->handle : call->client.function->number;
    const struct addresses *own = address_get(number);
    struct hca_network *network = &call->reply->network;
    network->mac = mac_from_net(own->mac);
    network->vlan = own->vlan;
    network->ipv4 = ip_last(own->subnets->address);
    network->ipv4_gateway = ip_last(own->subnets->gateway);
    network->ipv4_prefix = own->subnets->prefix;
    if (PROFILE_HAS_AXI && number == FUNCTION_PF) {
        network->server = server.ipv4;
        network->server_port = server.port;
    }
    if (PROFILE_HAS_IPV6) {
        const struct subnet *subnet = &own->subnets[PROFILE_HAS_IPV6];
        ip_write(network->ipv6, subnet->address);
        ip_write(network->ipv6_gateway, subnet->gateway);
        network->ipv6_prefix = subnet->prefix;
    }
    return HCA_STATUS_OK;
}

static enum hca_status check_subnet(const struct subnet *subnet, bool is_v6)
{
    if (!subnet->prefix || subnet->prefix > (is_v6 ? IPV6_BITS : IPV4_BITS))
        return HCA_STATUS_BAD_ATTRIBUTE;
    if (ip_is_v6(subnet->address) != is_v6 || ip_is_link_local(subnet->address) ||
        !address_on_link(subnet, subnet->address))
        return HCA_STATUS_NOT_A_HOST;
    if (ip_equal(subnet->gateway, is_v6 ? ip_make(0, 0, 0, 0) : ip_v4(0)))
        return HCA_STATUS_OK;
    bool usable = ip_is_v6(subnet->gateway) == is_v6 && address_on_link(subnet, subnet->gateway) &&
                  !ip_equal(subnet->gateway, subnet->address);
    return usable ? HCA_STATUS_OK : HCA_STATUS_BAD_GATEWAY;
}

static enum hca_status parse(const struct hca_network *network, struct addresses *next)
{
    *next = (struct addresses){
        .mac = mac_to_net(network->mac),
        .vlan = network->vlan,
        .subnets = {{ip_v4(network->ipv4), ip_v4(network->ipv4_gateway), network->ipv4_prefix}},
    };
    if ((!PROFILE_HAS_VLAN && network->vlan) || (!PROFILE_HAS_IPV6 && network->ipv6_prefix))
        return HCA_STATUS_NOT_OFFERED;
    if (network->vlan > MAX_VLAN)
        return HCA_STATUS_BAD_ATTRIBUTE;
    if (!mac_is_host(next->mac))
        return HCA_STATUS_NOT_A_HOST;
    enum hca_status status = check_subnet(next->subnets, false);
    if (status || !PROFILE_HAS_IPV6)
        return status;

    struct subnet *subnet = &next->subnets[PROFILE_HAS_IPV6];
    ip_read(network->ipv6, &subnet->address);
    ip_read(network->ipv6_gateway, &subnet->gateway);
    subnet->prefix = network->ipv6_prefix;
    return check_subnet(subnet, true);
}

static bool is_anothers(uint32_t function, const struct addresses *next)
{
    uint32_t other = 0;
    for (uint32_t gid = FIRST_GID; gid <= LAST_GID; gid++) {
        if (address_owner(address_gid(next, gid), &other) && other != function)
            return true;
    }
    // With IPv6, the link-local address has stood for the MAC.
    for (other = 0; !PROFILE_HAS_IPV6 && other < FUNCTION_COUNT; other++) {
        if (other != function && mac_equal(address_get(other)->mac, next->mac))
            return true;
    }
    return false;
}

static bool changes_link(const struct addresses *now, const struct addresses *next)
{
    return !mac_equal(now->mac, next->mac) || now->vlan != next->vlan;
}

// Whether more than prefixes and gateways differ.
static bool moves(const struct addresses *now, const struct addresses *next)
{
    return changes_link(now, next) ||
           !ip_equal(address_gid(now, GID_IPV4), address_gid(next, GID_IPV4)) ||
           !ip_equal(address_gid(now, GID_IPV6), address_gid(next, GID_IPV6));
}

static void announce(uint32_t function, const struct addresses *own)
{
    arp_ask(function, address_gid(own, GID_IPV4));
    if (PROFILE_HAS_IPV6) {
        icmp6_announce(function, address_gid(own, GID_LINK_LOCAL));
        icmp6_announce(function, address_gid(own, GID_IPV6));
    }
}

static enum hca_status check(uint32_t function, const struct hca_network *network,
                             struct addresses *next)
{
    enum hca_status status = parse(network, next);
    return status == HCA_STATUS_OK && is_anothers(function, next) ? HCA_STATUS_ADDRESS_TAKEN
                                                                  : status;
}

enum hca_status network_set(const struct call *call)
{
    const struct hca_network *network = &call->args->network;
    uint32_t number = call->handle;
    struct addresses next = {0};
    enum hca_status status = check_function(call);
    if (status == HCA_STATUS_OK)
        status = check(number, network, &next);
    if (status)
        return status;

    // Paths hold copies of the addresses, and would keep the function in its old VLAN.
    const struct function *function = function_get(number);
    bool moved = moves(address_get(number), &next);
    if (moved && (function->held[OBJECT_QP] || function->held[OBJECT_ADDRESS]))
        return HCA_STATUS_ADDRESS_IN_USE;
    if (network->keep)
        status = number == FUNCTION_PF ? kept_write(network) : HCA_STATUS_PF_ONLY;
    if (status)
        return status;

    address_set(number, &next);
    note_server(number, network);
    share_start();
    if (moved && !port_is_infiniband()) {
        neighbour_doubt_all();
        announce(number, &next);
    }
    return HCA_STATUS_OK;
}

// The host's own stack announces the change.
enum hca_status network_move(const struct call *call)
{
    const uint32_t caller = call->client.function->number;
    const uint32_t number = call->handle ? call->handle : caller;
    const bool is_pf = caller == FUNCTION_PF;
    struct addresses next = {0};
    enum hca_status status = HCA_STATUS_OK;
    if (call->handle || !share_vfs_choose_ips())
        status = check_function(call);
    if (status == HCA_STATUS_OK && port_is_infiniband())
        status = HCA_STATUS_WRONG_LINK;
    if (status == HCA_STATUS_OK && call->args->network.keep)
        status = HCA_STATUS_BAD_ATTRIBUTE;
    if (status == HCA_STATUS_OK)
        status = check(number, &call->args->network, &next);
    if (status)
        return status;

    const bool relinked = changes_link(address_get(number), &next);
    if (relinked && !is_pf)
        return HCA_STATUS_PF_ONLY;
    if (relinked && number != caller)
        function_evict(number);
    address_set(number, &next);
    qp_follow_function(number);
    if (is_pf) {
        share_start();
        neighbour_doubt_all();
    }
    return HCA_STATUS_OK;
}

void network_restore(void)
{
    struct hca_network network = {0};
    struct addresses next = {0};
    if (!kept_read(&network))
        return;
    bool usable = check(FUNCTION_PF, &network, &next) == HCA_STATUS_OK;
    if (usable) {
        address_set(FUNCTION_PF, &next);
        note_server(FUNCTION_PF, &network);
    }
    log_start("kept addresses: ");
    log_end(usable ? "in use" : "refused");
}
