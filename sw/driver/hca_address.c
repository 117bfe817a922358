// A function's addresses, address handles and multicast groups.
#include "hca_internal.h"

static void put_big_endian(uint8_t *bytes, uint64_t number, size_t size)
{
    for (; size-- > 0; number >>= 8)
        bytes[size] = (uint8_t)number;
}

enum hca_status hca_query_gid(const struct hca_device *device, uint32_t index,
                              uint8_t gid[HCA_GID_BYTES])
{
    const struct hca_device_info *info = &device->info;
    if (index >= hca_gid_count(device))
        return HCA_STATUS_BAD_ATTRIBUTE;
    if (index == HCA_GID_LINK_LOCAL) { // RFC 4291, appendix A.
        put_big_endian(gid, 0xfe80ULL << 48, 8);
        put_big_endian(gid + 8, (uint64_t)info->mac >> 24 ^ 0x020000, 3);
        put_big_endian(gid + 11, 0xfffe, 2);
        put_big_endian(gid + 13, info->mac, 3);
    } else if (index == HCA_GID_IPV4) {
        put_big_endian(gid, 0xffffULL << 32 | info->ip, HCA_GID_BYTES);
    } else {
        __builtin_memcpy(gid, info->ipv6, HCA_GID_BYTES);
    }
    return HCA_STATUS_OK;
}

uint32_t hca_gid_count(const struct hca_device *device)
{
    return device->info.has_ipv6 ? HCA_GID_COUNT : HCA_GID_IPV6;
}

enum hca_status hca_query_network(struct hca_device *device, uint32_t function,
                                  struct hca_network *network)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_QUERY_NETWORK, function,
                                               .reply = network, .reply_bytes = sizeof *network});
}

static enum hca_status change_network(struct hca_device *device, enum hca_command_op op,
                                      uint32_t function, const struct hca_network *network)
{
    enum hca_status status = hca_call(
        device, &(struct hca_call){op, function, .args = network, .args_bytes = sizeof *network});
    if (status || function != 0)
        return status;
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_QUERY_DEVICE, .reply = &device->info,
                                               .reply_bytes = sizeof device->info});
}

enum hca_status hca_set_network(struct hca_device *device, uint32_t function,
                                const struct hca_network *network)
{
    return change_network(device, HCA_COMMAND_OP_SET_NETWORK, function, network);
}

enum hca_status hca_move_network(struct hca_device *device, uint32_t function,
                                 const struct hca_network *network)
{
    return change_network(device, HCA_COMMAND_OP_MOVE_NETWORK, function, network);
}

enum hca_status hca_query_port(struct hca_device *device, uint32_t function,
                               struct hca_port_info *port)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_QUERY_PORT, function, .reply = port,
                                               .reply_bytes = sizeof *port});
}

enum hca_status hca_query_share(struct hca_device *device, uint32_t function,
                                struct hca_share *share)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_QUERY_SHARE, function, .reply = share,
                                               .reply_bytes = sizeof *share});
}

enum hca_status hca_set_share(struct hca_device *device, uint32_t function,
                              const struct hca_share *share)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_SET_SHARE, function, .args = share,
                                               .args_bytes = sizeof *share});
}

enum hca_status hca_set_subnet_manager(struct hca_device *device, bool is_sm)
{
    const struct hca_port_args args = {.is_sm = is_sm};
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_MODIFY_PORT, .args = &args,
                                               .args_bytes = sizeof args});
}

enum hca_status hca_set_partitions(struct hca_device *device, uint32_t function,
                                   const uint16_t pkeys[HCA_VF_PKEYS])
{
    return hca_call(device,
                    &(struct hca_call){HCA_COMMAND_OP_SET_PARTITIONS, function, .args = pkeys,
                                       .args_bytes = sizeof(struct hca_partitions)});
}

void hca_port_gid(const struct hca_port_info *port, uint8_t gid[HCA_GID_BYTES])
{
    put_big_endian(gid, port->gid_prefix, sizeof port->gid_prefix);
    put_big_endian(gid + sizeof port->gid_prefix, port->guid, sizeof port->guid);
}

uint16_t hca_port_pkey(const struct hca_port_info *port, uint32_t index)
{
    return index < port->pkey_count ? port->pkeys[2 * index + 1] << 8 | port->pkeys[2 * index] : 0;
}

static void release_address(struct hca_object *object)
{
    hca_free(&object->device->platform, object);
}

enum hca_status hca_create_address(struct hca_pd *pd, const struct hca_route *route,
                                   struct hca_address **result)
{
    return hca_create_address_with(pd, &(struct hca_address_args){.route = *route}, result);
}

enum hca_status hca_create_address_with(struct hca_pd *pd, const struct hca_address_args *args,
                                        struct hca_address **result)
{
    return hca_create_address_via(pd, args, 0, result);
}

enum hca_status hca_create_address_via(struct hca_pd *pd, const struct hca_address_args *args,
                                       uint64_t next_hop, struct hca_address **result)
{
    struct hca_device *device = pd->object.device;
    struct hca_address *address = hca_alloc(&device->platform, sizeof *address);
    if (!address)
        return HCA_STATUS_NO_MEMORY;
    address->object =
        (struct hca_object){device, .kind = HCA_OBJECT_ADDRESS, .release = release_address};
    address->sl = args->route.sl;
    enum hca_status status = hca_object_create(
        &address->object,
        (struct hca_call){HCA_COMMAND_OP_CREATE_ADDRESS, pd->object.handle, .args = args,
                          .args_bytes = sizeof *args, .next_hop = next_hop});
    if (status)
        release_address(&address->object);
    else
        *result = address;
    return status;
}

enum hca_status hca_destroy_address(struct hca_address *address)
{
    return hca_object_destroy(&address->object, HCA_COMMAND_OP_DESTROY_ADDRESS);
}

static enum hca_status call_group(struct hca_qp *qp, enum hca_command_op op, const uint8_t *gid)
{
    return hca_call(qp->object.device, &(struct hca_call){op, qp->object.handle, .args = gid,
                                                          .args_bytes = HCA_GID_BYTES});
}

enum hca_status hca_attach_group(struct hca_qp *qp, const uint8_t gid[HCA_GID_BYTES])
{
    return call_group(qp, HCA_COMMAND_OP_ATTACH_GROUP, gid);
}

enum hca_status hca_detach_group(struct hca_qp *qp, const uint8_t gid[HCA_GID_BYTES])
{
    return call_group(qp, HCA_COMMAND_OP_DETACH_GROUP, gid);
}
