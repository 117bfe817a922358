// The subcommands that ask the firmware.
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include "sw/hca/commands.h"

static json_t *gid_text(const struct hca_device *device, uint32_t index)
{
    uint8_t gid[HCA_GID_BYTES];
    char text[INET6_ADDRSTRLEN];

    hca_query_gid(device, index, gid);
    return json_string(inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

static void add_identity(json_t *result, const struct invocation *call, struct hca_device *device,
                         const struct hca_network *network)
{
    static const char *const gids[HCA_GID_COUNT] = {"gid0", "gid1", "gid2"};
    const struct hca_device_info *info = hca_query_device(device);
    const struct link_identity *pci = call->link ? link_identity(call->link) : NULL;
    const bool on_axi = !pci || pci->on_axi;
    const uint64_t version = info->firmware_version;

    json_object_set_new(result, "device", json_string(call->name));
    json_object_set_new(result, "profile", json_sprintf("%.8s", (const char *)&info->profile));
    json_object_set_new(
        result, "firmware",
        json_sprintf("%u.%u.%u", byte_of(version, 2), byte_of(version, 1), byte_of(version, 0)));
    json_object_set_new(result, "attachment", json_string(on_axi ? "AXI" : "PCIe"));
    if (!on_axi) {
        json_object_set_new(result, "pci_address",
                            json_sprintf(PCI_ADDRESS_FORMAT, PCI_ADDRESS_FIELDS(pci->routing_id)));
        json_object_set_new(result, "pci_id",
                            json_sprintf("%04x:%04x", pci->vendor_id, pci->device_id));
    }
    json_object_set_new(result, "guid", json_sprintf("%016" PRIx64, info->guid));
    json_object_set_new(result, "link", json_string(info->infiniband ? "ib" : "roce"));
    add_network(result, network);
    if (info->infiniband && add_port(result, device, 0) == HCA_STATUS_OK)
        return;
    for (uint32_t index = 0; index < HCA_GID_COUNT && index < hca_gid_count(device); index++)
        json_object_set_new(result, gids[index], gid_text(device, index));
}

static void add_numbers(json_t *result, const struct hca_device *device)
{
    const struct hca_device_info *info = hca_query_device(device);
    const struct {
        const char *name;
        json_int_t value;
    } numbers[] = {
        {"node", info->node},
        {"function", info->function_number},
        {"datapath_bytes", info->data_bytes},
        {"interrupt_vectors", info->vectors},
        {"doorbell_pages", info->doorbell_pages},
        {"max_vfs", info->max_vfs},
        {"max_qps", info->max_qps},
        {"max_cqs", info->max_cqs},
        {"max_mrs", info->max_mrs},
        {"max_pds", info->max_pds},
        {"max_addresses", info->max_addresses},
        {"max_group_members", info->group_members},
        {"max_srqs", info->max_srqs},
        {"max_srq_depth", hca_max_srq_depth(device)},
        {"max_queue_depth", hca_max_queue_depth(device)},
        {"max_cq_entries", hca_max_cq_entries(device)},
        {"max_sges", HCA_MAX_SGES},
        {"max_inline_bytes", HCA_MAX_INLINE_BYTES},
        {"max_read_depth", HCA_MAX_READ_DEPTH},
        {"max_message_bytes", HCA_MAX_MESSAGE_BYTES},
    };

    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
        json_object_set_new(result, numbers[i].name, json_integer(numbers[i].value));
}

static void add_services(json_t *result, const struct hca_device_info *info)
{
    json_object_set_new(
        result, "services",
        json_sprintf("rc uc ud%s%s%s%s%s%s%s%s", info->max_srqs ? " srq" : "",
                     info->group_members ? " multicast" : "", info->has_atomics ? " atomics" : "",
                     info->has_fast_keys ? " fast_keys" : "", info->has_ipv6 ? " ipv6" : "",
                     info->has_vlan ? " vlan" : "", info->has_checksums ? " checksums" : "",
                     info->raw_frame_bytes ? " raw" : ""));
}

int show_info(const struct invocation *call)
{
    struct hca_device *device = open_driver(call);

    if (!device)
        return EXIT_FAILURE;
    struct hca_network network;
    enum hca_status status = hca_query_network(device, 0, &network);
    if (status != HCA_STATUS_OK) {
        close_driver(call, device);
        return fail(EXIT_FAILURE, "cannot read the addresses of %s: %s", call->name,
                    hca_status_text(status));
    }

    json_t *result = json_object();
    add_identity(result, call, device, &network);
    add_services(result, hca_query_device(device));
    add_numbers(result, device);
    add_share(result, device, 0);
    close_driver(call, device);
    return print_result(call, result);
}

static void add_counters(json_t *result, const char *const names[], const uint64_t *counts)
{
    for (size_t i = 0; i < HCA_COUNTERS_PER_GROUP; i++) {
        if (names[i])
            json_object_set_new(result, names[i], json_integer((json_int_t)counts[i]));
    }
}

static void add_stream(json_t *result, struct remote *board)
{
    static const struct {
        const char *name;
        uint32_t offset;
    } counts[] = {{"stream_written", HCA_STREAM_WRITTEN_OFFSET},
                  {"stream_freed", HCA_STREAM_FREED_OFFSET},
                  {"stream_dropped", HCA_STREAM_DROPPED_OFFSET},
                  {"stream_malformed", HCA_STREAM_MALFORMED_OFFSET}};

    for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++)
        json_object_set_new(result, counts[i].name,
                            json_integer(remote_board_register(board, counts[i].offset)));
}

int show_counters(const struct invocation *call)
{
#define NAME(index, name, description) [index] = (name),
    static const char *const core[HCA_COUNTERS_PER_GROUP] = {HCA_CORE_COUNTER_LIST(NAME)};
    static const char *const net[HCA_COUNTERS_PER_GROUP] = {HCA_NET_COUNTER_LIST(NAME)};
    static const char *const host[HCA_COUNTERS_PER_GROUP] = {HCA_HOST_COUNTER_LIST(NAME)};
#undef NAME
    struct hca_device *device = open_driver(call);
    struct hca_counters counters;

    if (!device)
        return EXIT_FAILURE;
    enum hca_status status = hca_query_counters(device, &counters);
    close_driver(call, device);
    if (status != HCA_STATUS_OK)
        return fail(EXIT_FAILURE, "cannot read the counters of %s: %s", call->name,
                    hca_status_text(status));

    json_t *result = json_object();
    add_counters(result, net, counters.net);
    add_counters(result, core, counters.core);
    add_counters(result, host, counters.host);
    if (call->board)
        add_stream(result, call->board);
    return print_result(call, result);
}
