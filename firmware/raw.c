#include "raw.h"

#include "path.h"
#include "steering.h"

#define FILTER(name) HCA_RAW_FILTER_##name##_MASK
#define BROADCAST_MAC 0xffffffffffffULL

enum {
    OFFERED = PROFILE_RAW_FRAME_BYTES != 0,
    STEERED_FILTERS = 4, // The lowest bits of a filter each have an entry of table STEERING.
    ALL_FILTERS = FILTER(HOST_GIDS) | ((1 << STEERED_FILTERS) - 1),
    MOST_FILTERS = 32,  // Of a function. A long chain would hold up everyone's packets.
    GROUP_BIT = 1 << 8, // In the first two bytes of a MAC address.
};
_Static_assert(HCA_RAW_FILTER_HOST_GIDS_SHIFT == STEERED_FILTERS,
               "they follow those that are steered");

static NOINIT struct queue {
    uint16_t entries[STEERED_FILTERS];
    uint8_t filter;
    bool is_open;
} queues[OFFERED ? PROFILE_NUM_QPS : 1];

static uint32_t open_queues;

static struct ip key_of(uint64_t mac)
{
    return ip_make(HCA_RAW_KEY_PREFIX << 16, 0, mac >> 32, mac);
}

bool raw_read_group(const uint8_t gid[IP_BYTES], struct ip *key)
{
    if (!ip_read(gid, key) || ip_high(*key) || ip_word(*key, 2) > UINT16_MAX ||
        !(ip_word(*key, 2) & GROUP_BIT) || ip_low(*key) == BROADCAST_MAC)
        return false;
    *key = key_of(ip_low(*key));
    return true;
}

// What a function's record has for its raw QPs. Both are NULL while it has none.
struct counts {
    uint16_t *host_stacks, *filters;
};

static struct counts counts_of(uint32_t number)
{
#if PROFILE_RAW_FRAME_BYTES
    struct function *function = function_find(number);
    if (function)
        return (struct counts){function->host_stacks, &function->raw_filters};
#endif
    (void)number;
    return (struct counts){NULL, NULL};
}

bool raw_host_answers(uint32_t function, struct ip ip)
{
    const uint16_t *stacks = counts_of(function).host_stacks;
    return stacks && stacks[!ip_is_v6(ip)          ? GID_IPV4
                            : ip_is_link_local(ip) ? GID_LINK_LOCAL
                                                   : GID_IPV6];
}

void raw_start(const struct object *qp)
{
    queues[qp->index] = (struct queue){0};
}

enum hca_status raw_check(const struct object *qp, uint32_t filter)
{
    if (filter & ~ALL_FILTERS)
        return HCA_STATUS_BAD_ATTRIBUTE;
    return filter & FILTER(PROMISCUOUS) && qp->owner != FUNCTION_PF ? HCA_STATUS_PF_ONLY
                                                                    : HCA_STATUS_OK;
}

static uint32_t entries_of(uint32_t filter)
{
    return __builtin_popcount(filter & ~FILTER(HOST_GIDS));
}

static uint16_t steer(const struct object *qp, uint32_t bit)
{
    if (bit == FILTER(UNICAST))
        return steering_add(key_of(mac_from_net(address_get(qp->owner)->mac)), qp->index);
    if (bit == FILTER(BROADCAST))
        return steering_add(key_of(BROADCAST_MAC), qp->index);
    return steering_add_wildcard(bit == FILTER(PROMISCUOUS), qp->index);
}

static void add_entries(const struct object *qp, uint32_t filters)
{
    for (uint32_t i = 0; i < STEERED_FILTERS; i++) {
        if (filters >> i & 1)
            queues[qp->index].entries[i] = steer(qp, 1U << i);
    }
}

// Drops what the QP's filter has beyond `filter`, and makes that its filter.
static void settle(const struct object *qp, uint32_t filter, bool is_open)
{
    struct queue *queue = &queues[qp->index];
    for (uint32_t i = 0; i < STEERED_FILTERS; i++) {
        if ((queue->filter & ~filter) >> i & 1)
            steering_remove(queue->entries[i]);
    }
    const struct counts counts = counts_of(qp->owner);
    uint16_t *stacks = counts.host_stacks;
    if (counts.filters)
        *counts.filters += entries_of(filter) - entries_of(queue->filter);
    for (uint32_t gid = 0, bit = STEERED_FILTERS; stacks && gid < USABLE_GIDS; gid++, bit++)
        stacks[gid] += (filter >> bit & 1) - (queue->filter >> bit & 1);
    open_queues += is_open - queue->is_open;
    queue->filter = filter;
    queue->is_open = is_open;
    steering_want_raw(open_queues != 0);
}

// The path's filter decides between entries, so new ones come before it and old ones go after.
enum hca_status raw_open(const struct object *qp, uint32_t filter)
{
    uint32_t added = filter & ~queues[qp->index].filter;
    const uint16_t *held = counts_of(qp->owner).filters;
    if (!steering_has_room(entries_of(added)) || (held && *held + entries_of(added) > MOST_FILTERS))
        return HCA_STATUS_EXHAUSTED;
    add_entries(qp, added);
    path_open_raw(qp, filter);
    settle(qp, filter, true);
    return HCA_STATUS_OK;
}

void raw_close(const struct object *qp)
{
    settle(qp, 0, false);
}
