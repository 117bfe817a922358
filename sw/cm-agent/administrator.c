// What the connection manager asks of the subnet administrator: paths, and joining groups.
//
// A PF asks for its VFs. The administrator knows a VF only once its GUID has been registered as an
// alias of the port's, so each question starts with that. Nothing is kept that a new manager lacks.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sw/cm-agent/agent.h"
#include "sw/subnet/sa.h"

struct question {
    uint32_t id;         // Its number, since it may be destroyed meanwhile.
    struct device *peer; // NULL for a join.
    struct cm_ip group;
    bool send_only;
    enum { OWN_ALIAS, PEER_ALIAS, RECORD } step;
};

struct membership {
    LIST_ENTRY(membership) entry;
    const struct id *id;
    struct device *device;
    struct cm_ip group;
    struct umad_sa_mcmember_record record;
};

static LIST_HEAD(, membership) memberships;

static bool query_port(struct device *device, struct hca_port_info *port)
{
    return !device_open_driver(device) && hca_query_port(device->driver, 0, port) == HCA_STATUS_OK;
}

// False, with `question` still the caller's, if there is nobody to ask.
static bool ask(struct device *device, const union sa_query *query, struct question *question)
{
    struct device *pf = device - device->function.number;

    if (!query->mad.addr.lid || (!pf->port.qp && device_open(pf)))
        return false;
    mad_send(&pf->queries, &query->mad, MAD_BYTES, question);
    return true;
}

static bool register_alias(struct device *device, struct question *question)
{
    struct hca_port_info port;
    union sa_query query;

    if (!query_port(device, &port))
        return false;
    sa_register_alias(&query, &port, device->function.number);
    return ask(device, &query, question);
}

static bool ask_for_path(struct device *device, struct question *question)
{
    struct hca_port_info own, peer;
    uint8_t gid[HCA_GID_BYTES];
    union sa_query query;

    if (!query_port(device, &own) || !query_port(question->peer, &peer))
        return false;
    hca_port_gid(&peer, gid);
    sa_find_path(&query, &own, gid);
    return ask(device, &query, question);
}

// The MGID is IPoIB's for the address, but with rdma_cm's signature. The first to join makes it.
static bool ask_to_join(struct device *device, struct question *question)
{
    struct hca_port_info own;
    union sa_query query;

    if (!query_port(device, &own))
        return false;
    const uint16_t pkey = hca_port_pkey(&own, 0) | PKEY_FULL;
    const uint8_t *ip = &question->group.bytes[12];
    struct umad_sa_mcmember_record record = {
        .mgid = {0xff, 0x12, 0x40, 0x01, pkey >> 8, pkey, [12] = ip[0] & 0xf, ip[1], ip[2], ip[3]},
        .qkey = htobe32(RDMA_UDP_QKEY),
        .mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, own.mtu),
        .scope_state = question->send_only ? UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER
                                           : UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER};
    sa_change_group(&query, &own, UMAD_METHOD_SET, SA_GROUP_MEMBER | SA_GROUP_NEW, record);
    return ask(device, &query, question);
}

static void fail(struct id *id, struct question *question, int error)
{
    if (question->peer) {
        id->state = ID_ADDRESS_RESOLVED;
        channel_report(id, RDMA_CM_EVENT_ROUTE_ERROR, -error);
    } else {
        channel_report(id, RDMA_CM_EVENT_MULTICAST_ERROR, -error)->group = question->group;
    }
    free(question);
}

static void proceed(struct id *id, struct question *question)
{
    struct device *aliased[] = {id->device, question->peer};

    while (question->step < RECORD &&
           (!aliased[question->step] || aliased[question->step]->function.number == 0))
        question->step++;
    if (question->step < RECORD ? register_alias(aliased[question->step], question)
        : question->peer        ? ask_for_path(id->device, question)
                                : ask_to_join(id->device, question))
        return;
    fail(id, question, ENETDOWN);
}

static void take_path(struct id *id, const struct device *peer, const void *data)
{
    struct cm_path *path = &id->path;

    sa_read_path(data, path);
    path->ib.global = id->device->function.number || peer->function.number;
    subnet_learn(id->device, &id->route.remote.ip, &path->ib);
    id->state = ID_ROUTE_RESOLVED;
    channel_report(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

static void take_membership(struct id *id, const struct cm_ip *group, const void *data)
{
    struct membership *membership = allocate(sizeof(*membership));
    struct cm_reply *reply = channel_report(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0);

    *membership = (struct membership){.id = id, .device = id->device, .group = *group};
    memcpy(&membership->record, data, sizeof(membership->record));
    LIST_INSERT_HEAD(&memberships, membership, entry);
    reply->group = *group;
    sa_read_group(data, &reply->terms.path);
}

static void deliver(struct mad_agent *agent, const ib_user_mad_t *mad, size_t bytes, void *context)
{
    const void *record = sa_record(mad, bytes);
    struct question *question = context;
    struct id *id = LIST_FIRST(&ids);

    (void)agent;
    while (question && id &&
           (id->number != question->id || !id->channel || id->state == ID_REMOVED))
        id = LIST_NEXT(id, entry);
    if (!question || !id) {
        free(question);
    } else if (!record) {
        fail(id, question, mad->status ? (int)mad->status : EINVAL);
    } else if (question->step < RECORD) {
        question->step++;
        proceed(id, question);
    } else {
        if (question->peer)
            take_path(id, question->peer, record);
        else
            take_membership(id, &question->group, record);
        free(question);
    }
}

void administrator_open(struct device *device)
{
    device->queries = (struct mad_agent){
        .device = device, .wants = {.mgmt_class = UMAD_CLASS_SUBN_ADM}, .deliver = deliver};
    mad_register(&device->queries);
}

static void begin(struct id *id, struct question question)
{
    question.id = id->number;
    proceed(id, memcpy(allocate(sizeof(question)), &question, sizeof(question)));
}

void administrator_find_path(struct id *id, struct device *peer)
{
    id->state = ID_ROUTE_ASKED;
    begin(id, (struct question){.peer = peer});
}

void administrator_join(struct id *id, const struct cm_ip *group, bool send_only)
{
    begin(id, (struct question){.group = *group, .send_only = send_only});
}

static bool is_shared(const struct membership *membership)
{
    for (const struct membership *each = LIST_FIRST(&memberships); each;
         each = LIST_NEXT(each, entry)) {
        if (each->device == membership->device && cm_same_ip(&each->group, &membership->group))
            return true;
    }
    return false;
}

static void ask_to_leave(const struct membership *membership)
{
    struct hca_port_info own;
    union sa_query query;

    if (!query_port(membership->device, &own))
        return;
    sa_change_group(&query, &own, UMAD_SA_METHOD_DELETE, SA_GROUP_MEMBER, membership->record);
    ask(membership->device, &query, NULL);
}

void administrator_leave(const struct id *id, const struct cm_ip *group)
{
    for (struct membership *each = LIST_FIRST(&memberships), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        if (each->id != id || (group && !cm_same_ip(&each->group, group)))
            continue;
        LIST_REMOVE(each, entry);
        if (!is_shared(each))
            ask_to_leave(each);
        free(each);
    }
}
