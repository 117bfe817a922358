#include "sw/ipoib/ethernet.h"

#include <linux/if_ether.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RECEIVES = 256 };

static struct adapter adapter;
static struct netdev netdev;
static struct queue queue;
static uint32_t filter;
static struct in6_addr attached[MOST_GROUPS];
static size_t attached_count;

static void transmit(struct packet *packet)
{
    if (packet->bytes >= HCA_MIN_RAW_FRAME_BYTES && packet->bytes <= queue.buffer_bytes) {
        queue_send(&queue, packet, 0, (struct hca_send_request){0});
        return;
    }
    WARN_ONCE("%s drops frames of more than %u bytes", netdev.name, queue.buffer_bytes);
    packet_free(packet);
}

static void receive(struct queue *from, const struct hca_completion *completion,
                    const uint8_t *data)
{
    (void)from;
    netdev_deliver(&netdev, data, completion->length, (struct checksum){0});
}

static bool is_among(const struct in6_addr *group, const struct in6_addr *groups, size_t count)
{
    while (count && !IN6_ARE_ADDR_EQUAL(group, &groups[count - 1]))
        count--;
    return count;
}

// Gives whether the queue is now in all the kernel's groups.
static bool attach_groups(void)
{
    static size_t refused_at = SIZE_MAX; // The number of groups when the adapter had no room.
    struct in6_addr wanted[MOST_GROUPS];
    const size_t all = netdev_groups(&netdev, wanted), count = MIN(all, MOST_GROUPS);

    for (size_t i = attached_count; i--;) {
        if (!is_among(&attached[i], wanted, count)) {
            hca_detach_group(queue.qp, attached[i].s6_addr);
            attached[i] = attached[--attached_count];
        }
    }
    for (size_t i = 0; i < count && all != refused_at; i++) {
        if (is_among(&wanted[i], attached, attached_count))
            continue;
        if (hca_attach_group(queue.qp, wanted[i].s6_addr) == HCA_STATUS_OK)
            attached[attached_count++] = wanted[i];
        else
            refused_at = all;
    }
    return attached_count == all;
}

static void changed(void)
{
    uint32_t wanted = HCA_RAW_FILTER_UNICAST_MASK | HCA_RAW_FILTER_BROADCAST_MASK;
    bool promiscuous, all_groups;
    struct in6_addr gid;

    netlink_modes(netdev.index, &promiscuous, &all_groups);
    if (!attach_groups() || all_groups || promiscuous)
        wanted |= HCA_RAW_FILTER_ALL_GROUPS_MASK;
    if (promiscuous && adapter.function.number == 0)
        wanted |= HCA_RAW_FILTER_PROMISCUOUS_MASK;
    for (uint32_t index = 0; index < HCA_GID_COUNT; index++) {
        if (!hca_query_gid(adapter.driver, index, gid.s6_addr) && netdev_has_address(&netdev, &gid))
            wanted |= 1U << (HCA_RAW_FILTER_HOST_GIDS_SHIFT + index);
    }
    if (wanted != filter)
        adapter_require(&adapter, "set a filter",
                        queue_move(&queue, HCA_QP_STATE_RTS, HCA_QP_CHANGE_FILTER_MASK,
                                   (struct hca_qp_attributes){.filter = wanted}));
    filter = wanted;
}

struct netdev *ethernet_start(const struct adapter *found, const char *name)
{
    const struct hca_qp_attributes none = {0};
    unsigned char mac[ETH_ALEN];

    adapter = *found;
    adapter_open(&adapter);
    const struct hca_device_info *info = hca_query_device(adapter.driver);
    netdev = (struct netdev){&adapter, true, transmit, .changed = changed};
    netdev_create(&netdev, name, ETH_DATA_LEN);
    for (int i = 0; i < ETH_ALEN; i++)
        mac[i] = (uint64_t)info->mac >> 8 * (ETH_ALEN - 1 - i);
    if (!netlink_set_mac(netdev.index, mac))
        err(EXIT_FAILURE, "cannot set the address of %s", netdev.name);

    queue = (struct queue){&adapter, HCA_SERVICE_RAW, RECEIVES, info->raw_frame_bytes,
                           .receive = receive};
    adapter_require(&adapter, "make a raw queue", queue_open(&queue, &none));
    for (enum hca_qp_state state = HCA_QP_STATE_RTR; state <= HCA_QP_STATE_RTS; state++)
        adapter_require(&adapter, "start a raw queue", queue_move(&queue, state, 0, none));
    netdev_run(&netdev);
    return &netdev;
}
