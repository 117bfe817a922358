// Where datagrams go: address handles, and the members of multicast groups.
#include "command.h"
#include "path.h"
#include "port.h"
#include "qp.h"
#include "raw.h"
#include "steering.h"

struct address_handle {
    struct object object;
    struct object *pd;
};

// An object, so that it goes before its QP when a page is closed or a function reset.
struct member {
    struct object object;
    struct object *qp;
    struct ip group;
    uint16_t steering;
};

static NOINIT struct address_handle handles[PROFILE_NUM_ADDRESSES];
static NOINIT struct member members[PROFILE_GROUP_MEMBERS + !PROFILE_GROUP_MEMBERS];

enum hca_status address_create(const struct call *call)
{
    const struct hca_address_args *args = &call->args->address;
    const struct hca_route *route = &args->route;
    struct hop hop = {.mac = call->next_hop, .dlid = args->dlid};
    if (port_is_infiniband())
        hop.pkey = port_function_pkey(call->client.function->number, args->pkey_index);
    enum hca_status status = path_resolve_datagram(call->client.function, route, &hop);
    if (status)
        return status;
    struct address_handle *address = object_create(&call->client, OBJECT_ADDRESS);
    if (!address)
        return HCA_STATUS_EXHAUSTED;
    address->pd = call->object;
    address->pd->users++;

    uint32_t index = address->object.index;
    path_write_address(PROFILE_NUM_QPS + index, address->object.owner, route, &hop, index);
    struct hca_address_owner owner = {
        .valid = 1, .is_local = PROFILE_HAS_SHARING && hop.loopback, .pd = address->pd->index};
    hw_table_write(HCA_TABLE_ID_ADDRESS_OWNER, index, &owner, sizeof owner);
    call->reply->created.handle = address->object.handle;
    return HCA_STATUS_OK;
}

static void address_release(struct object *object)
{
    hw_table_invalidate(HCA_TABLE_ID_ADDRESS_OWNER, object->index);
    hw_control(HCA_CONTROL_OP_DRAIN, 0, 0);
    ((struct address_handle *)object)->pd->users--;
}

// Checks the command. `member` becomes the QP's attachment to the group, or NULL.
static enum hca_status find_member(const struct call *call, struct ip *group,
                                   struct member **member)
{
    const struct object *qp = call->object;
    if (!PROFILE_GROUP_MEMBERS)
        return HCA_STATUS_NOT_OFFERED;
    bool is_raw = PROFILE_RAW_FRAME_BYTES && qp_service(qp) == HCA_SERVICE_RAW;
    if (qp_service(qp) != HCA_SERVICE_UD && !is_raw)
        return HCA_STATUS_WRONG_SERVICE;
    const uint8_t *gid = call->args->group.gid;
    if (is_raw ? !raw_read_group(gid, group) : !ip_read(gid, group) || !ip_is_group(*group))
        return HCA_STATUS_BAD_GID;

    uint32_t next = 0;
    do {
        *member = object_next(call->client.function, OBJECT_MEMBER, &next);
        if (*member && (*member)->qp == qp && ip_equal((*member)->group, *group))
            return HCA_STATUS_OK;
    } while (next && qp->users);
    *member = NULL;
    return HCA_STATUS_OK;
}

enum hca_status group_attach(const struct call *call)
{
    struct ip group = {0};
    struct member *member = NULL;
    enum hca_status status = find_member(call, &group, &member);
    if (status || member)
        return status;
    member = steering_has_room(1) ? object_create(&call->client, OBJECT_MEMBER) : NULL;
    if (!member)
        return HCA_STATUS_EXHAUSTED;
    member->qp = call->object;
    member->qp->users++;
    member->group = group;
    member->steering = steering_add(group, member->qp->index);
    return HCA_STATUS_OK;
}

enum hca_status group_detach(const struct call *call)
{
    struct ip group = {0};
    struct member *member = NULL;
    enum hca_status status = find_member(call, &group, &member);
    if (status)
        return status;
    if (!member)
        return HCA_STATUS_NOT_ATTACHED;
    object_destroy(call->client.function, &member->object);
    return HCA_STATUS_OK;
}

static void member_release(struct object *object)
{
    const struct member *member = (struct member *)object;
    steering_remove(member->steering);
    member->qp->users--;
}

const struct object_class address_class = {
    .records = handles,
    .record_bytes = sizeof handles[0],
    .count = PROFILE_NUM_ADDRESSES,
    .index_mask = UINT16_MAX,
    .handle_mask = UINT32_MAX,
    .release = address_release,
};

const struct object_class member_class = {
    .records = members,
    .record_bytes = sizeof members[0],
    .count = PROFILE_GROUP_MEMBERS,
    .index_mask = UINT16_MAX,
    .handle_mask = UINT32_MAX,
    .release = PROFILE_GROUP_MEMBERS ? member_release : NULL,
};
