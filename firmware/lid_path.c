#include "lid_path.h"

#include "port.h"

// By this GUID, any port's manager can be reached with a GRH.
#define SUBNET_ADMINISTRATOR_GUID 0x0200000000000002ULL

enum hca_status lid_path_resolve(uint32_t function, const struct hca_route *route, struct hop *hop,
                                 bool for_datagrams)
{
    if (function >= HCA_PORT_GUIDS)
        return HCA_STATUS_NO_GUID;
    if (route->lacks_grh && function != FUNCTION_PF)
        return HCA_STATUS_NEEDS_GRH;
    hop->destination = ip_make(0, 0, 0, 0);
    if (!route->lacks_grh && (route->source_gid || !ip_read(route->destination, &hop->destination)))
        return HCA_STATUS_BAD_GID;

    hop->loopback = hop->dlid == 0 || (hop->dlid ^ port.address.lid) >> port.address.lmc == 0;
    const bool to_group = ip_word(hop->destination, 0) >> 24 == 0xff;
    if (to_group && !for_datagrams)
        return HCA_STATUS_BAD_GID;
    if (hop->dlid == 0 || hop->dlid == HCA_PERMISSIVE_LID)
        return for_datagrams && route->lacks_grh ? HCA_STATUS_OK : HCA_STATUS_BAD_LID;
    return to_group == (hop->dlid >= HCA_FIRST_GROUP_LID) ? HCA_STATUS_OK : HCA_STATUS_BAD_LID;
}

void lid_path_write_address(uint32_t index, uint32_t function, const struct hca_route *route,
                            const struct hop *hop)
{
    const struct hca_ib_address_context address = {
        .dlid = hop->dlid,
        .sl = route->sl,
        .path_bits = route->path_bits,
        .has_grh = !route->lacks_grh,
        .takes_local = route->lacks_grh,
        .pkey = hop->pkey,
        .traffic_class = route->traffic_class,
        .hop_limit = route->hop_limit,
        .flow_label = route->flow_label,
        .local_guid = port_function_guid(function),
        .remote_guid = ip_low(hop->destination),
        .remote_prefix = ip_high(hop->destination),
    };
    hw_table_write(HCA_TABLE_ID_ADDRESS, index, &address, sizeof address);
}

void lid_path_write_own_address(const struct object *qp)
{
    const bool is_pf = qp->owner == FUNCTION_PF;
    const struct hca_ib_address_context address = {
        .takes_local = is_pf,
        .local_guid = port_function_guid(qp->owner),
        .remote_guid = is_pf ? SUBNET_ADMINISTRATOR_GUID : 0,
    };
    hw_table_write(HCA_TABLE_ID_ADDRESS, qp->index, &address, sizeof address);
}

uint32_t lid_path_steering_keys(uint32_t function, uint32_t qpn, struct ip keys[USABLE_GIDS])
{
    const uint64_t guids[] = {qpn ? port_function_guid(function) : 0, qpn,
                              SUBNET_ADMINISTRATOR_GUID};
    const uint32_t count = qpn && function == FUNCTION_PF ? USABLE_GIDS : 1;
    for (uint32_t i = 0; i < count; i++)
        keys[i] = ip_make(0, 0, guids[i] >> 32, guids[i]);
    return count;
}
