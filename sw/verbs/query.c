// What a device and its port say of themselves.
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "sw/verbs/objects.h"

#undef ibv_query_port

enum {
    PHYSICAL_DISABLED = 3,
    PHYSICAL_LINK_UP = 5,
    WIDTH_1X = 1,
    WIDTH_4X = 2,
    SPEED_10_GBPS = 4,
    SPEED_25_GBPS = 32,
    FULL_RATE_DATA_BYTES = 64,
    SYSFS_GID_TYPE_IB = 0,
    SYSFS_GID_TYPE_ROCE_V2 = 1,
};

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    const struct hca_device *driver = context_of(context)->driver;
    const struct hca_device_info *info = hca_query_device(driver);
    const struct link_identity *identity = link_identity(context_of(context)->link);

    *device_attr = (struct ibv_device_attr){
        .node_guid = htobe64(info->guid),
        .sys_image_guid = htobe64(info->guid),
        .max_mr_size = UINT64_C(1) << HCA_MAX_REGION_LOG_BYTES,
        .page_size_cap = HCA_PAGE_BYTES | HCA_HUGE_PAGE_BYTES,
        .vendor_id = identity->vendor_id,
        .vendor_part_id = identity->device_id,
        .max_qp = (int)info->max_qps,
        .max_qp_wr = (int)hca_max_queue_depth(driver),
        .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SYS_IMAGE_GUID |
                            (info->raw_frame_bytes ? IBV_DEVICE_MANAGED_FLOW_STEERING : 0) |
                            (info->has_fast_keys ? IBV_DEVICE_MEM_MGT_EXTENSIONS : 0),
        .max_sge = HCA_MAX_SGES,
        .max_sge_rd = HCA_MAX_SGES,
        .max_cq = (int)MAX(info->max_cqs, 1) - 1, // One is the context's event queue.
        .max_cqe = (int)hca_max_cq_entries(driver),
        .max_mr = (int)info->max_mrs,
        .max_pd = (int)info->max_pds,
        .max_qp_rd_atom = HCA_MAX_READ_DEPTH,
        .max_res_rd_atom = (int)info->read_records,
        .max_qp_init_rd_atom = HCA_MAX_READ_DEPTH,
        .atomic_cap = info->has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
        .max_mcast_grp = (int)info->group_members,
        .max_mcast_qp_attach = (int)info->group_members,
        .max_total_mcast_qp_attach = (int)info->group_members,
        .max_ah = (int)info->max_addresses,
        .max_srq = (int)info->max_srqs,
        .max_srq_wr = (int)hca_max_srq_depth(driver),
        .max_srq_sge = info->max_srqs ? HCA_MAX_SGES : 0,
        .max_pkeys = !info->infiniband       ? 1
                     : info->function_number ? HCA_VF_PKEYS
                                             : HCA_PORT_PKEYS,
        .phys_port_cnt = 1,
    };
    snprintf(device_attr->fw_ver, sizeof(device_attr->fw_ver), "%u.%u.%u",
             info->firmware_version >> 16, info->firmware_version >> 8 & 0xff,
             info->firmware_version & 0xff);
    return 0;
}

// The caller's structure may be of an older or a newer release than ours.
static void copy_out(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, MIN(to_size, from_size));
}

int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                    struct ibv_device_attr_ex *attributes, size_t size)
{
    struct ibv_device_attr_ex all = {.cq_mod_caps = {UINT16_MAX, UINT16_MAX},
                                     .phys_port_cnt_ex = 1};

    (void)input;
    ibv_query_device(context, &all.orig_attr);
    all.device_cap_flags_ex = all.orig_attr.device_cap_flags;
    copy_out(attributes, size, &all, sizeof(all));
    return 0;
}

// Ethernet's has only the default P_Key.
static int read_port(struct ibv_context *verbs, struct hca_port_info *port)
{
    *port = (struct hca_port_info){.pkey_count = 1, .pkeys = {0xff, 0xff}};
    if (!is_infiniband(verbs))
        return 0;
    struct context *context = lock_context(verbs);
    enum hca_status status = hca_query_port(context->driver, 0, port);
    unlock_context(context);
    return check(verbs, "query the port", status);
}

static int read_ethernet(struct ibv_context *verbs, struct link_ethernet *port)
{
    struct context *context = lock_context(verbs);
    int error = link_query_ethernet(context->link, context->driver, port);

    unlock_context(context);
    return error;
}

static uint32_t gid_count(struct ibv_context *context)
{
    struct link_ethernet port;

    if (is_infiniband(context))
        return 1;
    return read_ethernet(context, &port) ? 0 : port.gid_count;
}

static int describe_infiniband(struct ibv_context *context, struct ibv_port_attr *attributes)
{
    static const uint8_t speeds[] = {1, 2, 4, 16, 32}; // By enum hca_lane_speed.
    const bool is_vf = hca_query_device(context_of(context)->driver)->function_number != 0;
    struct hca_port_info port;
    int error = read_port(context, &port);

    *attributes = (struct ibv_port_attr){
        .state = port.state,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = port.mtu,
        .gid_tbl_len = 1,
        .port_cap_flags = port.capabilities,
        .max_msg_sz = HCA_MAX_MESSAGE_BYTES,
        .bad_pkey_cntr = port.pkey_violations,
        .qkey_viol_cntr = port.qkey_violations,
        .pkey_tbl_len = port.pkey_count,
        .lid = port.lid,
        .sm_lid = port.sm_lid,
        .lmc = port.lmc,
        .max_vl_num = port.vls,
        .sm_sl = port.sm_sl,
        .subnet_timeout = port.subnet_timeout,
        .active_width = port.width,
        .active_speed = speeds[port.speed % HCA_LANE_SPEED_COUNT],
        .phys_state = port.physical_state,
        .link_layer = IBV_LINK_LAYER_INFINIBAND,
        .flags = is_vf ? IBV_QPF_GRH_REQUIRED : 0,
    };
    return error;
}

static int describe_ethernet(struct ibv_context *context, struct ibv_port_attr *attributes)
{
    bool fast = hca_query_device(context_of(context)->driver)->data_bytes == FULL_RATE_DATA_BYTES;
    struct link_ethernet port = {0};
    int error = read_ethernet(context, &port);

    *attributes = (struct ibv_port_attr){
        .state = port.is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = port.mtu,
        .gid_tbl_len = (int)port.gid_count,
        .port_cap_flags = IBV_PORT_IP_BASED_GIDS,
        .max_msg_sz = HCA_MAX_MESSAGE_BYTES,
        .pkey_tbl_len = 1,
        .max_vl_num = 1,
        .active_width = fast ? WIDTH_4X : WIDTH_1X,
        .active_speed = fast ? SPEED_25_GBPS : SPEED_10_GBPS,
        .phys_state = port.is_up ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
        .link_layer = IBV_LINK_LAYER_ETHERNET,
        .flags = IBV_QPF_GRH_REQUIRED,
    };
    return error;
}

int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes,
               size_t size)
{
    struct ibv_port_attr all;

    if (port != ONLY_PORT)
        return EINVAL;
    int error = (is_infiniband(context) ? describe_infiniband : describe_ethernet)(context, &all);
    copy_out(attributes, size, &all, sizeof(all));
    return error;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    return query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                      offsetof(struct ibv_port_attr, port_cap_flags2));
}

static int invalid(void)
{
    errno = EINVAL;
    return -1;
}

// Gives an errno.
static int read_gid(struct ibv_context *verbs, uint32_t index, union ibv_gid *gid,
                    uint32_t *interface)
{
    struct hca_port_info port;
    int error;

    if (is_infiniband(verbs)) {
        error = index ? EINVAL : read_port(verbs, &port);
        if (!error)
            hca_port_gid(&port, gid->raw);
        return error;
    }
    struct context *context = lock_context(verbs);
    error = link_query_gid(context->link, context->driver, index, gid->raw, interface);
    unlock_context(context);
    return error;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    uint32_t interface;
    int error =
        port_num == ONLY_PORT ? read_gid(context, (uint32_t)index, gid, &interface) : EINVAL;

    if (error)
        errno = error;
    return error ? -1 : 0;
}

// Private to rdma-core and in none of its headers, but ibv_devinfo imports it.
int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned index, int *type)
{
    union ibv_gid gid;

    *type = is_infiniband(context) ? SYSFS_GID_TYPE_IB : SYSFS_GID_TYPE_ROCE_V2;
    return ibv_query_gid(context, port_num, (int)index, &gid);
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    struct ibv_gid_entry all = {.gid_index = gid_index,
                                .port_num = port_num,
                                .gid_type = is_infiniband(context) ? IBV_GID_TYPE_IB
                                                                   : IBV_GID_TYPE_ROCE_V2};

    if (flags || port_num != ONLY_PORT || read_gid(context, gid_index, &all.gid, &all.ndev_ifindex))
        return EINVAL;
    if (!all.gid.global.subnet_prefix && !all.gid.global.interface_id)
        return ENODATA;
    copy_out(entry, entry_size, &all, sizeof(all));
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                             size_t max_entries, uint32_t flags, size_t entry_size)
{
    const uint32_t count = gid_count(context);
    size_t found = 0;

    for (uint32_t index = 0; !flags && index < count; index++) {
        struct ibv_gid_entry entry;

        if (_ibv_query_gid_ex(context, ONLY_PORT, index, &entry, 0, sizeof(entry)))
            continue;
        if (found == max_entries)
            return -EINVAL;
        copy_out((char *)entries + found++ * entry_size, entry_size, &entry, sizeof(entry));
    }
    return flags ? -EINVAL : (ssize_t)found;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    struct hca_port_info port;

    if (read_port(context, &port))
        return -1;
    *pkey = htobe16(hca_port_pkey(&port, (uint32_t)index));
    return port_num == ONLY_PORT && (uint32_t)index < port.pkey_count ? 0 : invalid();
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
    struct hca_port_info port;

    if (read_port(context, &port))
        return -1;
    for (int index = 0; port_num == ONLY_PORT && index < port.pkey_count; index++) {
        if (hca_port_pkey(&port, index) == be16toh(pkey))
            return index;
    }
    return invalid();
}
