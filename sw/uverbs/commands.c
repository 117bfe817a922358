// Turns the driver core's commands into those of ib_uverbs.
#include <errno.h>
#include <infiniband/verbs.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "sw/uverbs/uverbs.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum { PSN_MASK = 0xffffff, NO_CHANNEL = -1, LONGEST_PART = 128 };

static const uint8_t states[HCA_QP_STATE_COUNT] = {
    [HCA_QP_STATE_RESET] = IBV_QPS_RESET, [HCA_QP_STATE_INIT] = IBV_QPS_INIT,
    [HCA_QP_STATE_RTR] = IBV_QPS_RTR,     [HCA_QP_STATE_RTS] = IBV_QPS_RTS,
    [HCA_QP_STATE_ERROR] = IBV_QPS_ERR,
};

// By the bits of a `qp_change`.
static const uint32_t attribute_masks[] = {
    [HCA_QP_CHANGE_STATE_SHIFT] = IBV_QP_STATE,
    [HCA_QP_CHANGE_ACCESS_SHIFT] = IBV_QP_ACCESS_FLAGS,
    [HCA_QP_CHANGE_PATH_SHIFT] = IBV_QP_AV,
    [HCA_QP_CHANGE_MTU_SHIFT] = IBV_QP_PATH_MTU,
    [HCA_QP_CHANGE_REMOTE_QPN_SHIFT] = IBV_QP_DEST_QPN,
    [HCA_QP_CHANGE_RECV_PSN_SHIFT] = IBV_QP_RQ_PSN,
    [HCA_QP_CHANGE_RESPONDER_DEPTH_SHIFT] = IBV_QP_MAX_DEST_RD_ATOMIC,
    [HCA_QP_CHANGE_RNR_TIMER_SHIFT] = IBV_QP_MIN_RNR_TIMER,
    [HCA_QP_CHANGE_SEND_PSN_SHIFT] = IBV_QP_SQ_PSN,
    [HCA_QP_CHANGE_READ_DEPTH_SHIFT] = IBV_QP_MAX_QP_RD_ATOMIC,
    [HCA_QP_CHANGE_ACK_TIMEOUT_SHIFT] = IBV_QP_TIMEOUT,
    [HCA_QP_CHANGE_RETRY_COUNT_SHIFT] = IBV_QP_RETRY_CNT,
    [HCA_QP_CHANGE_RNR_RETRY_SHIFT] = IBV_QP_RNR_RETRY,
    [HCA_QP_CHANGE_QKEY_SHIFT] = IBV_QP_QKEY,
    [HCA_QP_CHANGE_PKEY_INDEX_SHIFT] = IBV_QP_PKEY_INDEX,
};

_Static_assert(HCA_ACCESS_LOCAL_WRITE_MASK == IBV_ACCESS_LOCAL_WRITE &&
                   HCA_ACCESS_REMOTE_WRITE_MASK == IBV_ACCESS_REMOTE_WRITE &&
                   HCA_ACCESS_REMOTE_READ_MASK == IBV_ACCESS_REMOTE_READ &&
                   HCA_ACCESS_REMOTE_ATOMIC_MASK == IBV_ACCESS_REMOTE_ATOMIC,
               "access flags pass through as they are");

enum kind { PD, MR, CQ, QP, SRQ, ADDRESS };

static const struct {
    uint32_t create, destroy;
    uint8_t response_bytes; // To `create`, which starts with the kernel's handle.
    uint8_t destroy_response_bytes;
} kinds[] = {
    [PD] = {IB_USER_VERBS_CMD_ALLOC_PD, IB_USER_VERBS_CMD_DEALLOC_PD,
            sizeof(struct ib_uverbs_alloc_pd_resp), 0},
    [MR] = {IB_USER_VERBS_CMD_REG_MR, IB_USER_VERBS_CMD_DEREG_MR,
            sizeof(struct ib_uverbs_reg_mr_resp), 0},
    [CQ] = {IB_USER_VERBS_CMD_CREATE_CQ, IB_USER_VERBS_CMD_DESTROY_CQ,
            sizeof(struct ib_uverbs_create_cq_resp), sizeof(struct ib_uverbs_destroy_cq_resp)},
    [QP] = {IB_USER_VERBS_CMD_CREATE_QP, IB_USER_VERBS_CMD_DESTROY_QP,
            sizeof(struct ib_uverbs_create_qp_resp), sizeof(struct ib_uverbs_destroy_qp_resp)},
    [SRQ] = {IB_USER_VERBS_CMD_CREATE_SRQ, IB_USER_VERBS_CMD_DESTROY_SRQ,
             sizeof(struct ib_uverbs_create_srq_resp), sizeof(struct ib_uverbs_destroy_srq_resp)},
    [ADDRESS] = {IB_USER_VERBS_CMD_CREATE_AH, IB_USER_VERBS_CMD_DESTROY_AH,
                 sizeof(struct ib_uverbs_create_ah_resp), 0},
};

struct object {
    uint64_t key; // Its kind, and the adapter's handle.
    uint32_t handle;
};

static int by_key(const void *a, const void *b)
{
    const uint64_t first = ((const struct object *)a)->key,
                   second = ((const struct object *)b)->key;

    return (first > second) - (first < second);
}

static struct object *find(struct link *link, enum kind kind, uint32_t handle)
{
    const struct object wanted = {.key = (uint64_t)kind << 32 | handle};
    struct object **found = tfind(&wanted, &link->handles, by_key);

    return found ? *found : NULL;
}

// The kernel refuses what is given for an unknown one.
static uint32_t kernel_handle(struct link *link, enum kind kind, uint32_t handle)
{
    const struct object *object = find(link, kind, handle);

    return object ? object->handle : UINT32_MAX;
}

void forget_handles(struct link *link)
{
    tdestroy(link->handles, free);
}

// For what the kernel refuses before the adapter is asked.
static enum hca_status status_of(int error)
{
    switch (error) {
    case 0:
        return HCA_STATUS_OK;
    case ENOMEM:
        return HCA_STATUS_NO_MEMORY;
    case EFAULT:
        return HCA_STATUS_BAD_ADDRESS;
    case EBUSY:
        return HCA_STATUS_IN_USE;
    case EOPNOTSUPP:
        return HCA_STATUS_NOT_OFFERED;
    case ENODATA:
    case ENOENT:
        return HCA_STATUS_BAD_GID;
    case ENETUNREACH:
    case EHOSTUNREACH:
        return HCA_STATUS_NO_ROUTE;
    case ETIMEDOUT:
        return HCA_STATUS_NO_ANSWER;
    case EIO:
    case ENODEV:
        return HCA_STATUS_NO_DEVICE;
    default:
        return HCA_STATUS_BAD_ATTRIBUTE;
    }
}

static int destroy_in_kernel(struct link *link, enum kind kind, uint32_t handle)
{
    struct ib_uverbs_destroy_qp request = {.qp_handle = handle}; // Like a CQ's and an SRQ's.
    uint64_t response;

    if (!kinds[kind].destroy_response_bytes)
        return uverbs_write(link, kinds[kind].destroy, &handle, sizeof(handle), NULL, 0);
    return uverbs_write(link, kinds[kind].destroy, &request, sizeof(request), &response,
                        kinds[kind].destroy_response_bytes);
}

static enum hca_status destroy(struct link *link, enum kind kind, const struct hca_call *call)
{
    struct object *object = find(link, kind, call->handle);

    if (!object)
        return HCA_STATUS_BAD_HANDLE;
    int error = destroy_in_kernel(link, kind, object->handle);
    if (!error) {
        tdelete(object, &link->handles, by_key);
        free(object);
    }
    return status_of(error);
}

// `queue` is NULL for an object without a ring.
static enum hca_status create(struct link *link, enum kind kind, const struct hca_call *call,
                              const void *request, size_t bytes,
                              const struct openhca_create_queue *queue)
{
    uint64_t message[LONGEST_PART / sizeof(uint64_t)];
    uint32_t response[LONGEST_PART / sizeof(uint32_t)] = {0};
    const struct openhca_result *result = (void *)((char *)response + kinds[kind].response_bytes);

    memcpy(message, request, bytes);
    if (queue)
        memcpy((char *)message + bytes, queue, sizeof(*queue));
    int error =
        uverbs_write(link, kinds[kind].create, message, bytes + (queue ? sizeof(*queue) : 0),
                     response, kinds[kind].response_bytes + sizeof(*result));
    if (error)
        return result->status ? result->status : status_of(error);

    struct object *object = malloc(sizeof(*object));
    if (object)
        *object = (struct object){(uint64_t)kind << 32 | result->handle, response[0]};
    if (!object || !tsearch(object, &link->handles, by_key)) {
        free(object);
        destroy_in_kernel(link, kind, response[0]);
        return HCA_STATUS_NO_MEMORY;
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the tree holds it.
    ((struct hca_created *)call->reply)->handle = result->handle;
    return HCA_STATUS_OK;
}

static enum hca_status create_mr(struct link *link, const struct hca_call *call)
{
    const struct hca_mr_args *args = call->args;
    const struct ib_uverbs_reg_mr request = {.start = args->root,
                                             .length = args->length,
                                             .hca_va = args->base,
                                             .pd_handle = kernel_handle(link, PD, call->handle),
                                             .access_flags = args->access};

    return create(link, MR, call, &request, sizeof(request), NULL);
}

static enum hca_status create_cq(struct link *link, const struct hca_call *call)
{
    const struct hca_cq_args *args = call->args;
    const struct ib_uverbs_create_cq request = {.cqe = 1U << args->log_size,
                                                .comp_channel = NO_CHANNEL};

    return create(link, CQ, call, &request, sizeof(request),
                  &(struct openhca_create_queue){args->root, args->events, args->target,
                                                 args->notice, .log_size = args->log_size});
}

static enum hca_status create_qp(struct link *link, const struct hca_call *call)
{
    static const uint8_t types[] = {[HCA_SERVICE_RC] = IBV_QPT_RC,
                                    [HCA_SERVICE_UC] = IBV_QPT_UC,
                                    [HCA_SERVICE_UD] = IBV_QPT_UD};
    const struct hca_qp_args *args = call->args;

    if (args->service >= COUNT(types))
        return HCA_STATUS_NOT_OFFERED;
    const struct ib_uverbs_create_qp request = {
        .pd_handle = kernel_handle(link, PD, call->handle),
        .send_cq_handle = kernel_handle(link, CQ, args->send_cq),
        .recv_cq_handle = kernel_handle(link, CQ, args->recv_cq),
        .srq_handle = kernel_handle(link, SRQ, args->srq),
        .max_send_wr = 1U << args->sq_log_size,
        .max_recv_wr = args->srq ? 0 : 1U << args->rq_log_size,
        .qp_type = types[args->service],
        .is_srq = args->srq != 0,
    };
    return create(link, QP, call, &request, sizeof(request),
                  &(struct openhca_create_queue){
                      args->root, args->events, .log_size = args->sq_log_size,
                      .rq_log_size = args->rq_log_size, .log_blocks = args->rq_log_blocks});
}

static enum hca_status create_srq(struct link *link, const struct hca_call *call)
{
    const struct hca_srq_args *args = call->args;
    const struct ib_uverbs_create_srq request = {.pd_handle = kernel_handle(link, PD, call->handle),
                                                 .max_wr = 1U << args->log_size};

    return create(link, SRQ, call, &request, sizeof(request),
                  &(struct openhca_create_queue){args->root, .log_size = args->log_size,
                                                 .log_blocks = args->log_blocks});
}

// Here `source_gid` is an index of the kernel's table.
static enum hca_status create_address(struct link *link, const struct hca_call *call)
{
    const struct hca_address_args *args = call->args;
    const struct hca_route *route = &args->route;
    struct ib_uverbs_create_ah request = {
        .pd_handle = kernel_handle(link, PD, call->handle),
        .attr = {.grh = {.flow_label = route->flow_label,
                         .sgid_index = route->source_gid,
                         .hop_limit = route->hop_limit,
                         .traffic_class = route->traffic_class},
                 .dlid = args->dlid,
                 .sl = route->sl,
                 .src_path_bits = route->path_bits,
                 .is_global = !route->lacks_grh,
                 .port_num = PORT},
    };

    memcpy(request.attr.grh.dgid, route->destination, sizeof(route->destination));
    return create(link, ADDRESS, call, &request, sizeof(request), NULL);
}

// The legacy command has no response to carry the adapter's status, so this is the extended one.
static enum hca_status modify_qp(struct link *link, const struct hca_call *call)
{
    const struct hca_qp_attributes *from = call->args;
    const struct hca_route *route = &from->route;
    struct ib_uverbs_ex_modify_qp request = {
        .base = {.dest = {.flow_label = route->flow_label,
                          .dlid = from->dlid,
                          .sgid_index = route->source_gid,
                          .hop_limit = route->hop_limit,
                          .traffic_class = route->traffic_class,
                          .sl = route->sl,
                          .src_path_bits = route->path_bits,
                          .is_global = !route->lacks_grh,
                          .port_num = PORT},
                 .qp_handle = kernel_handle(link, QP, call->handle),
                 .qkey = from->qkey,
                 .rq_psn = from->recv_psn & PSN_MASK,
                 .sq_psn = from->send_psn & PSN_MASK,
                 .dest_qp_num = from->remote_qpn,
                 .qp_access_flags = from->access,
                 .pkey_index = from->pkey_index,
                 .qp_state = states[from->state % COUNT(states)],
                 .path_mtu = from->mtu + IBV_MTU_256,
                 .max_rd_atomic = from->read_depth,
                 .max_dest_rd_atomic = from->responder_depth,
                 .min_rnr_timer = from->rnr_timer,
                 .port_num = PORT,
                 .timeout = from->ack_timeout,
                 .retry_cnt = from->retry_count,
                 .rnr_retry = from->rnr_retry}};
    struct openhca_result result = {0};

    memcpy(request.base.dest.dgid, route->destination, sizeof(route->destination));
    for (size_t bit = 0; bit < COUNT(attribute_masks); bit++)
        request.base.attr_mask |= from->change >> bit & 1 ? attribute_masks[bit] : 0;
    if (request.base.attr_mask & IBV_QP_STATE && from->state == HCA_QP_STATE_INIT)
        request.base.attr_mask |= IBV_QP_PORT;
    int error = uverbs_write_extended(link, IB_USER_VERBS_EX_CMD_MODIFY_QP, &request,
                                      sizeof(request), &result);
    return result.status ? result.status : status_of(error);
}

static enum hca_status query_qp(struct link *link, const struct hca_call *call)
{
    struct ib_uverbs_query_qp request = {.qp_handle = kernel_handle(link, QP, call->handle)};
    struct hca_qp_attributes *to = call->reply;
    struct ib_uverbs_query_qp_resp from;
    int error = uverbs_write(link, IB_USER_VERBS_CMD_QUERY_QP, &request, sizeof(request), &from,
                             sizeof(from));

    if (error)
        return status_of(error);
    *to = (struct hca_qp_attributes){.access = from.qp_access_flags,
                                     .qkey = from.qkey,
                                     .remote_qpn = from.dest_qp_num,
                                     .recv_psn = from.rq_psn,
                                     .send_psn = from.sq_psn,
                                     .mtu = from.path_mtu - IBV_MTU_256,
                                     .responder_depth = from.max_dest_rd_atomic,
                                     .read_depth = from.max_rd_atomic,
                                     .rnr_timer = from.min_rnr_timer,
                                     .ack_timeout = from.timeout,
                                     .retry_count = from.retry_cnt,
                                     .rnr_retry = from.rnr_retry,
                                     .pkey_index = from.pkey_index};
    while (to->state < HCA_QP_STATE_ERROR && states[to->state] != from.qp_state)
        to->state++;
    return HCA_STATUS_OK;
}

static enum hca_status moderate_cq(struct link *link, const struct hca_call *call)
{
    const struct hca_cq_moderation *moderation = call->args;
    const struct ib_uverbs_ex_modify_cq request = {
        .cq_handle = kernel_handle(link, CQ, call->handle),
        .attr_mask = IBV_CQ_ATTR_MODERATE,
        .attr = {moderation->count, moderation->microseconds}};

    if (moderation->adaptive)
        return HCA_STATUS_NOT_OFFERED;
    return status_of(uverbs_write_extended(link, IB_USER_VERBS_EX_CMD_MODIFY_CQ, &request,
                                           sizeof(request), NULL));
}

// The adapter needs no multicast LID, and the kernel only checks that it is one.
static enum hca_status change_group(struct link *link, uint32_t command,
                                    const struct hca_call *call)
{
    struct ib_uverbs_attach_mcast request = {.qp_handle = kernel_handle(link, QP, call->handle),
                                             .mlid = HCA_FIRST_GROUP_LID};

    memcpy(request.gid, call->args, sizeof(request.gid));
    return status_of(uverbs_write(link, command, &request, sizeof(request), NULL, 0));
}

enum hca_status run_command(void *context, uint32_t page, const struct hca_call *call)
{
    struct link *link = context;

    (void)page;
    switch (call->op) {
    case HCA_COMMAND_OP_QUERY_DEVICE:
        memcpy(call->reply, link->context.device, call->reply_bytes);
        return HCA_STATUS_OK;
    case HCA_COMMAND_OP_OPEN_PAGE:
        ((struct hca_created *)call->reply)->handle = link->context.page;
        return HCA_STATUS_OK;
    case HCA_COMMAND_OP_CLOSE_PAGE:
        return HCA_STATUS_OK;
    case HCA_COMMAND_OP_CREATE_PD:
        return create(link, PD, call, &(uint64_t){0}, sizeof(struct ib_uverbs_alloc_pd), NULL);
    case HCA_COMMAND_OP_CREATE_MR:
        return create_mr(link, call);
    case HCA_COMMAND_OP_CREATE_CQ:
        return create_cq(link, call);
    case HCA_COMMAND_OP_CREATE_QP:
        return create_qp(link, call);
    case HCA_COMMAND_OP_CREATE_SRQ:
        return create_srq(link, call);
    case HCA_COMMAND_OP_CREATE_ADDRESS:
        return create_address(link, call);
    case HCA_COMMAND_OP_DESTROY_PD:
        return destroy(link, PD, call);
    case HCA_COMMAND_OP_DESTROY_MR:
        return destroy(link, MR, call);
    case HCA_COMMAND_OP_DESTROY_CQ:
        return destroy(link, CQ, call);
    case HCA_COMMAND_OP_DESTROY_QP:
        return destroy(link, QP, call);
    case HCA_COMMAND_OP_DESTROY_SRQ:
        return destroy(link, SRQ, call);
    case HCA_COMMAND_OP_DESTROY_ADDRESS:
        return destroy(link, ADDRESS, call);
    case HCA_COMMAND_OP_MODIFY_QP:
        return modify_qp(link, call);
    case HCA_COMMAND_OP_QUERY_QP:
        return query_qp(link, call);
    case HCA_COMMAND_OP_MODERATE_CQ:
        return moderate_cq(link, call);
    case HCA_COMMAND_OP_ATTACH_GROUP:
        return change_group(link, IB_USER_VERBS_CMD_ATTACH_MCAST, call);
    case HCA_COMMAND_OP_DETACH_GROUP:
        return change_group(link, IB_USER_VERBS_CMD_DETACH_MCAST, call);
    case HCA_COMMAND_OP_QUERY_PORT:
        return status_of(query_infiniband(link, call->reply));
    default:
        return HCA_STATUS_NOT_OFFERED;
    }
}
