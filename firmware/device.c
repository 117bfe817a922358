// The commands that describe the adapter.
#include <string.h>

#include "address.h"
#include "command.h"
#include "port.h"

enum hca_status device_query(const struct call *call)
{
    static const char profile[] = PROFILE_NAME "\0\0\0\0\0\0\0";
    const struct function *function = call->client.function;
    const struct addresses *own = address_get(function->number);
    call->reply->device = (struct hca_device_info){
        .guid = address_guid(function->number),
        .mac = mac_from_net(own->mac),
        .function_number = function->number,
        .ip = ip_last(own->subnets->address),
        .ip_prefix = own->subnets->prefix,
        .has_ipv6 = PROFILE_HAS_IPV6,
        .has_vlan = PROFILE_HAS_VLAN,
        .infiniband = port_is_infiniband(),
        .max_addresses = object_limit(function, OBJECT_ADDRESS),
        .group_members = object_limit(function, OBJECT_MEMBER),
        .node = hw_node(),
        .data_bytes = PROFILE_DATA_BYTES,
        .vectors = function_vectors(function),
        .doorbell_pages = function_pages(function),
        .max_vfs = SKU_VFS,
        .firmware_version = FIRMWARE_VERSION,
        .max_qps = object_limit(function, OBJECT_QP),
        .max_cqs = object_limit(function, OBJECT_CQ),
        .max_mrs = object_limit(function, OBJECT_MR),
        .max_pds = object_limit(function, OBJECT_PD),
        .queue_pages = PROFILE_QUEUE_PAGES,
        .cq_pages = PROFILE_CQ_PAGES,
        .read_records = PROFILE_READ_RECORDS,
        .qp_index_bits = __builtin_ctz(PROFILE_NUM_QPS),
        .has_atomics = PROFILE_HAS_ATOMICS,
        .has_fast_keys = PROFILE_HAS_FAST_KEYS,
        .has_checksums = PROFILE_HAS_CHECKSUMS,
        .has_sharing = PROFILE_HAS_SHARING,
        .has_congestion_control = PROFILE_HAS_CONGESTION_CONTROL && !port_is_infiniband(),
        .raw_frame_bytes = port_is_infiniband() ? 0 : PROFILE_RAW_FRAME_BYTES,
        .max_srqs = object_limit(function, OBJECT_SRQ),
        .srq_entries = PROFILE_SRQ_ENTRIES,
    };
    if (PROFILE_HAS_IPV6)
        ip_write(call->reply->device.ipv6, address_gid(own, GID_IPV6));
    memcpy(&call->reply->device.profile, profile, sizeof call->reply->device.profile);
    return HCA_STATUS_OK;
}

enum hca_status device_counters(const struct call *call)
{
    static const uint8_t sizes[] = {HCA_CORE_COUNTER_COUNT, HCA_NET_COUNTER_COUNT,
                                    HCA_HOST_COUNTER_COUNT};
    if (call->handle >= HCA_COUNTERS_PER_GROUP / HCA_COUNTERS_PER_BANK)
        return HCA_STATUS_BAD_HANDLE;
    for (uint32_t group = 0, index = 0; group < sizeof sizes; group++) {
        for (uint32_t i = 0; i < sizes[group]; i++, index++) {
            if (i / HCA_COUNTERS_PER_BANK == call->handle)
                call->reply->counters[group][i % HCA_COUNTERS_PER_BANK] = hw_counter(index);
        }
    }
    return HCA_STATUS_OK;
}
