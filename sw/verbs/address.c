// Routes, address handles and multicast groups.
#include <endian.h>
#include <errno.h>
#include <netinet/ip.h>
#include <string.h>

#include "sw/verbs/objects.h"

enum { FLOW_LABEL_MASK = 0xfffff, TRAFFIC_CLASS_SHIFT = 20, REPLY_HOP_LIMIT = 0xff };

int driver_route(struct ibv_context *context, const char *action, const struct ibv_ah_attr *attr,
                 struct hca_address_args *address)
{
    const struct ibv_global_route *grh = &attr->grh;
    struct hca_route *route = &address->route;

    if (!attr->is_global && !is_infiniband(context))
        return refuse(context, action, "RoCE needs a GID: choose index 1 (-g 1)", EINVAL);
    if (grh->sgid_index == HCA_GID_LINK_LOCAL &&
        !hca_query_device(context_of(context)->driver)->has_ipv6)
        return refuse(context, action, "only IPv4 is offered: choose GID index 1 at both ends",
                      EOPNOTSUPP);
    *route = (struct hca_route){.flow_label = grh->flow_label & FLOW_LABEL_MASK,
                                .source_gid = grh->sgid_index,
                                .traffic_class = grh->traffic_class,
                                .hop_limit = grh->hop_limit};
    memcpy(route->destination, grh->dgid.raw, sizeof(route->destination));
    if (is_infiniband(context)) {
        address->dlid = attr->dlid;
        route->sl = attr->sl;
        route->path_bits = attr->src_path_bits;
        route->lacks_grh = !attr->is_global;
    }
    return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    static const char action[] = "create an address handle";
    struct hca_address_args address = {0};

    if (attr->port_num != ONLY_PORT) {
        refuse(pd->context, action, "there is only port 1", EINVAL);
        return NULL;
    }
    if (driver_route(pd->context, action, attr, &address))
        return NULL;
    struct ah *ah = object_allocate(pd->context, sizeof(*ah));
    if (!ah)
        return NULL;
    ah->verbs = (struct ibv_ah){.context = pd->context, .pd = pd};
    struct context *context = lock_context(pd->context);
    enum hca_status status =
        hca_create_address_with(((struct pd *)pd)->driver, &address, &ah->driver);
    unlock_context(context);
    return check_created(pd->context, action, status, ah);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    struct context *context = lock_context(ah->context);
    int error = check(ah->context, "destroy an address handle",
                      hca_destroy_address(((struct ah *)ah)->driver));

    unlock_context(context);
    if (!error)
        object_free(ah);
    return error;
}

static union ibv_gid ipv4_gid(uint32_t address)
{
    union ibv_gid gid;

    memcpy(gid.raw, hca_ipv4_route(be32toh(address)).destination, sizeof(gid.raw));
    return gid;
}

static bool is_ipv4_header(const struct iphdr *header)
{
    uint16_t halves[sizeof(*header) / sizeof(uint16_t)];
    uint32_t sum = 0;

    memcpy(halves, header, sizeof(halves));
    for (size_t i = 0; i < sizeof(halves) / sizeof(*halves); i++)
        sum += halves[i];
    return header->version == IPVERSION && header->protocol == IPPROTO_UDP && sum % UINT16_MAX == 0;
}

// The 40 bytes are an IPv6 header, or end with an IPv4 header. What precedes that is whatever the
// buffer held, so only its checksum tells them apart. Gives either in IPv6's terms.
static struct ibv_grh ipv6_form(const struct ibv_grh *grh)
{
    struct iphdr ipv4;

    memcpy(&ipv4, (const char *)(grh + 1) - sizeof(ipv4), sizeof(ipv4));
    if (!is_ipv4_header(&ipv4))
        return *grh;
    return (struct ibv_grh){.version_tclass_flow = htobe32(ipv4.tos << TRAFFIC_CLASS_SHIFT),
                            .sgid = ipv4_gid(ipv4.saddr),
                            .dgid = ipv4_gid(ipv4.daddr)};
}

static bool are_alike(const struct in6_addr *a, const struct in6_addr *b)
{
    return IN6_IS_ADDR_V4MAPPED(a) == IN6_IS_ADDR_V4MAPPED(b) &&
           IN6_IS_ADDR_LINKLOCAL(a) == IN6_IS_ADDR_LINKLOCAL(b);
}

// The GID that answers a datagram: the one it was sent to, or for a group one like the sender's.
static int answering_gid(struct ibv_context *context, const struct ibv_grh *header)
{
    struct in6_addr source, destination, own;
    union ibv_gid gid;

    memcpy(&source, header->sgid.raw, sizeof(source));
    memcpy(&destination, header->dgid.raw, sizeof(destination));
    const bool to_group = IN6_IS_ADDR_V4MAPPED(&destination)
                              ? IN_MULTICAST(be32toh(destination.s6_addr32[3]))
                              : IN6_IS_ADDR_MULTICAST(&destination);
    for (int index = 0; !ibv_query_gid(context, ONLY_PORT, index, &gid); index++) {
        memcpy(&own, gid.raw, sizeof(own));
        if (!IN6_IS_ADDR_UNSPECIFIED(&own) &&
            (to_group ? are_alike(&own, &source) : IN6_ARE_ADDR_EQUAL(&own, &destination)))
            return index;
    }
    return -1;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                        struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    static const char action[] = "address a reply";

    *ah_attr = (struct ibv_ah_attr){
        .dlid = wc->slid, .sl = wc->sl, .src_path_bits = wc->dlid_path_bits, .port_num = ONLY_PORT};
    if (port_num == ONLY_PORT && is_infiniband(context) && !(wc->wc_flags & IBV_WC_GRH))
        return 0;
    if (port_num != ONLY_PORT || !(wc->wc_flags & IBV_WC_GRH) || !grh) {
        refuse(context, action, "the port is not 1, or the completion is not a datagram's", EINVAL);
        return -1;
    }
    const struct ibv_grh header = is_infiniband(context) ? *grh : ipv6_form(grh);
    const uint32_t first_word = be32toh(header.version_tclass_flow);
    int index = is_infiniband(context) ? 0 : answering_gid(context, &header);
    if (index < 0) {
        refuse(context, action, "the header is of no datagram to this device", EINVAL);
        return -1;
    }
    ah_attr->grh = (struct ibv_global_route){.dgid = header.sgid,
                                             .flow_label = first_word & FLOW_LABEL_MASK,
                                             .sgid_index = (uint8_t)index,
                                             .hop_limit = REPLY_HOP_LIMIT,
                                             .traffic_class = first_word >> TRAFFIC_CLASS_SHIFT};
    ah_attr->is_global = 1;
    return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    struct ibv_ah_attr attr;

    return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr) ? NULL
                                                                      : ibv_create_ah(pd, &attr);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    struct context *context = lock_context(qp->context);
    enum hca_status status = hca_attach_group(((struct qp *)qp)->driver, gid->raw);

    (void)lid;
    unlock_context(context);
    return check(qp->context, "attach a QP to a group", status);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    struct context *context = lock_context(qp->context);
    enum hca_status status = hca_detach_group(((struct qp *)qp)->driver, gid->raw);

    (void)lid;
    unlock_context(context);
    return check(qp->context, "detach a QP from a group", status);
}
