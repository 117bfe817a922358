// Flows of raw packet QPs, which become the QP's filter and its groups.
#include <errno.h>
#include <string.h>

#include "sw/verbs/objects.h"

enum { MAC_BYTES = 6 };

struct flow {
    struct ibv_flow verbs;
    LIST_ENTRY(flow) entry;
    struct qp *qp;
    uint32_t filter; // One bit, or 0 for a group.
    uint8_t group[HCA_GID_BYTES];
};

uint32_t raw_filter(const struct qp *qp)
{
    uint32_t filter = 0;

    for (const struct flow *each = LIST_FIRST(&qp->flows); each; each = LIST_NEXT(each, entry))
        filter |= each->filter;
    return filter;
}

// Once a flow has joined its QP's list or left it. A QP in RESET gets its filter with INIT.
static enum hca_status apply(const struct flow *flow)
{
    const struct qp *qp = flow->qp;
    const struct flow *alike = LIST_FIRST(&qp->flows);

    if (flow->filter) {
        const enum hca_status status = hca_modify_qp(
            qp->driver, &(struct hca_qp_attributes){.change = HCA_QP_CHANGE_FILTER_MASK,
                                                    .filter = raw_filter(qp)});
        return status == HCA_STATUS_BAD_MASK ? HCA_STATUS_OK : status;
    }
    while (alike && memcmp(alike->group, flow->group, sizeof(flow->group)) != 0)
        alike = LIST_NEXT(alike, entry);
    return (alike ? hca_attach_group : hca_detach_group)(qp->driver, flow->group);
}

static bool read_address(const struct ibv_flow_attr *attr, uint64_t own_mac, struct flow *flow)
{
    static const struct ibv_flow_eth_filter destination = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
                                                           .vlan_tag = 0};
    const struct ibv_flow_spec_eth *spec = (const struct ibv_flow_spec_eth *)(attr + 1);
    uint64_t mac = 0;

    if (attr->num_of_specs != 1 || spec->type != IBV_FLOW_SPEC_ETH ||
        memcmp(&spec->mask, &destination, sizeof(destination)) != 0)
        return false;
    for (int i = 0; i < MAC_BYTES; i++)
        mac = mac << 8 | spec->val.dst_mac[i];
    memcpy(&flow->group[HCA_GID_BYTES - MAC_BYTES], spec->val.dst_mac, MAC_BYTES);
    if (!memcmp(spec->val.dst_mac, destination.dst_mac, MAC_BYTES))
        flow->filter = HCA_RAW_FILTER_BROADCAST_MASK;
    if (mac == own_mac)
        flow->filter = HCA_RAW_FILTER_UNICAST_MASK;
    return flow->filter || spec->val.dst_mac[0] & 1;
}

struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
    static const char action[] = "create a flow";
    const uint64_t own_mac = hca_query_device(context_of(qp->context)->driver)->mac;
    struct flow wanted = {.verbs.context = qp->context, .qp = (struct qp *)qp};

    if (attr->type == IBV_FLOW_ATTR_MC_DEFAULT)
        wanted.filter = HCA_RAW_FILTER_ALL_GROUPS_MASK;
    else if (attr->type != IBV_FLOW_ATTR_NORMAL)
        wanted.filter = HCA_RAW_FILTER_PROMISCUOUS_MASK;
    if (qp->qp_type != IBV_QPT_RAW_PACKET || attr->flags & IBV_FLOW_ATTR_FLAGS_EGRESS ||
        (!wanted.filter && !read_address(attr, own_mac, &wanted))) {
        refuse(qp->context, action,
               "a raw packet QP can match only its function's MAC address, or a group's",
               EOPNOTSUPP);
        return NULL;
    }
    struct flow *flow = object_allocate(qp->context, sizeof(*flow));
    if (!flow)
        return NULL;
    *flow = wanted;

    struct context *context = lock_context(qp->context);
    LIST_INSERT_HEAD(&flow->qp->flows, flow, entry);
    enum hca_status status = apply(flow);
    if (status != HCA_STATUS_OK)
        LIST_REMOVE(flow, entry);
    unlock_context(context);
    return check_created(qp->context, action, status, flow);
}

int destroy_flow(struct ibv_flow *verbs)
{
    struct flow *flow = (struct flow *)verbs;
    struct context *context = lock_context(verbs->context);

    LIST_REMOVE(flow, entry);
    enum hca_status status = apply(flow);
    if (status != HCA_STATUS_OK)
        LIST_INSERT_HEAD(&flow->qp->flows, flow, entry);
    unlock_context(context);
    int error = check(verbs->context, "destroy a flow", status);
    if (!error)
        object_free(flow);
    return error;
}
