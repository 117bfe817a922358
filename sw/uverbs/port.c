// The port, as the kernel sees it.
#include <endian.h>
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>
#include <string.h>

#include "sw/uverbs/uverbs.h"

enum { PORT_ACTIVE = 4 };

static int query(struct link *link, struct ib_uverbs_query_port_resp *port)
{
    struct ib_uverbs_query_port request = {.port_num = PORT};

    return uverbs_write(link, IB_USER_VERBS_CMD_QUERY_PORT, &request, sizeof(request), port,
                        sizeof(*port));
}

int link_query_ethernet(struct link *link, const struct hca_device *device,
                        struct link_ethernet *port)
{
    struct ib_uverbs_query_port_resp from = {0};
    int error = query(link, &from);

    (void)device;
    *port = (struct link_ethernet){from.state == PORT_ACTIVE, from.active_mtu, from.gid_tbl_len};
    return error;
}

int query_infiniband(struct link *link, struct hca_port_info *port)
{
    static const uint8_t speeds[HCA_LANE_SPEED_COUNT] = {1, 2, 4, 16, 32};
    struct ib_uverbs_query_port_resp from;
    uint64_t gid[2];
    char text[TEXT_BYTES];
    int error = query(link, &from);

    if (error)
        return error;
    if (!read_gid(link->function.name, 0, (uint8_t *)gid))
        return ENODEV;
    *port = (struct hca_port_info){.gid_prefix = be64toh(gid[0]),
                                   .guid = be64toh(gid[1]),
                                   .lid = from.lid,
                                   .sm_lid = from.sm_lid,
                                   .capabilities = from.port_cap_flags,
                                   .state = from.state,
                                   .physical_state = from.phys_state,
                                   .lmc = from.lmc,
                                   .sm_sl = from.sm_sl,
                                   .mtu = from.active_mtu,
                                   .width = from.active_width,
                                   .vls = from.max_vl_num,
                                   .pkey_violations = from.bad_pkey_cntr,
                                   .qkey_violations = from.qkey_viol_cntr,
                                   .subnet_timeout = from.subnet_timeout};
    while (port->speed + 1 < HCA_LANE_SPEED_COUNT && speeds[port->speed] < from.active_speed)
        port->speed++;
    for (unsigned index = 0;
         index < HCA_PORT_PKEYS &&
         read_attribute(link->function.name, text, "ports/%d/pkeys/%u", PORT, index);
         index++) {
        const uint16_t pkey = htole16(strtoul(text, NULL, 16));

        memcpy(&port->pkeys[port->pkey_count++ * sizeof(pkey)], &pkey, sizeof(pkey));
    }
    return 0;
}
