#include "command.h"

#include <string.h>

#include "service.h"
#include "slot.h"

struct request {
    struct hca_command header;
    union command_args args;
};

static enum hca_status open_page(const struct call *call)
{
    bool opened = function_open_page(call->client.function, &call->reply->created.handle);
    return opened ? HCA_STATUS_OK : HCA_STATUS_EXHAUSTED;
}

static enum hca_status close_page(const struct call *call)
{
    function_close_page(call->client.function, call->client.page);
    return HCA_STATUS_OK;
}

static enum hca_status destroy(const struct call *call)
{
    struct object *object = call->object;
    if (object->users)
        return HCA_STATUS_IN_USE;
    object_destroy(call->client.function, object);
    return HCA_STATUS_OK;
}

#define REPLY(member) .reply_bytes = sizeof(((union command_reply *)NULL)->member)

static const struct command {
    enum hca_status (*run)(const struct call *call);
    uint8_t handle; // The enum object_kind that it names, if any.
    bool needs_no_page : 1;
    bool in_place : 1; // The reply starts as what the host has put there.
    uint16_t reply_bytes;
} commands[HCA_COMMAND_OP_COUNT] = {
    [HCA_COMMAND_OP_QUERY_DEVICE] = {device_query, .needs_no_page = true, REPLY(device)},
    [HCA_COMMAND_OP_QUERY_COUNTERS] = {device_counters, .needs_no_page = true, REPLY(counters)},
    [HCA_COMMAND_OP_OPEN_PAGE] = {open_page, .needs_no_page = true, REPLY(created)},
    [HCA_COMMAND_OP_CLOSE_PAGE] = {.run = close_page},
    [HCA_COMMAND_OP_CREATE_PD] = {pd_create, REPLY(created)},
    [HCA_COMMAND_OP_DESTROY_PD] = {destroy, .handle = OBJECT_PD},
    [HCA_COMMAND_OP_CREATE_MR] = {mr_create, .handle = OBJECT_PD, REPLY(created)},
    [HCA_COMMAND_OP_DESTROY_MR] = {destroy, .handle = OBJECT_MR},
    [HCA_COMMAND_OP_CREATE_CQ] = {cq_create, REPLY(created)},
    [HCA_COMMAND_OP_DESTROY_CQ] = {destroy, .handle = OBJECT_CQ},
    [HCA_COMMAND_OP_CREATE_QP] = {qp_create, .handle = OBJECT_PD, REPLY(created)},
    [HCA_COMMAND_OP_MODIFY_QP] = {qp_modify, .handle = OBJECT_QP},
    [HCA_COMMAND_OP_QUERY_QP] = {qp_query, .handle = OBJECT_QP, REPLY(attributes)},
    [HCA_COMMAND_OP_DESTROY_QP] = {destroy, .handle = OBJECT_QP},
    [HCA_COMMAND_OP_MODERATE_CQ] = {cq_moderate, .handle = OBJECT_CQ},
    [HCA_COMMAND_OP_LIST_QPS] = {qp_list, .needs_no_page = true, REPLY(qp_report)},
    [HCA_COMMAND_OP_LIST_CQS] = {cq_list, .needs_no_page = true, REPLY(cq_report)},
    [HCA_COMMAND_OP_CREATE_ADDRESS] = {address_create, .handle = OBJECT_PD, REPLY(created)},
    [HCA_COMMAND_OP_DESTROY_ADDRESS] = {destroy, .handle = OBJECT_ADDRESS},
    [HCA_COMMAND_OP_ATTACH_GROUP] = {group_attach, .handle = OBJECT_QP},
    [HCA_COMMAND_OP_DETACH_GROUP] = {group_detach, .handle = OBJECT_QP},
    [HCA_COMMAND_OP_QUERY_NETWORK] = {network_query, .needs_no_page = true, REPLY(network)},
    [HCA_COMMAND_OP_SET_NETWORK] = {network_set, .needs_no_page = true},
#if PROFILE_RAW_FRAME_BYTES
    [HCA_COMMAND_OP_MOVE_NETWORK] = {network_move, .needs_no_page = true},
#endif
#if PROFILE_DATA_VLS
    [HCA_COMMAND_OP_LOCAL_MAD] = {mad_answer_host, .needs_no_page = true, .in_place = true,
                                  REPLY(mad)},
#endif
    [HCA_COMMAND_OP_QUERY_PORT] = {port_query, .needs_no_page = true, REPLY(port)},
    [HCA_COMMAND_OP_MODIFY_PORT] = {.run = port_modify},
    [HCA_COMMAND_OP_SET_PARTITIONS] = {port_set_partitions, .needs_no_page = true},
    [HCA_COMMAND_OP_QUERY_SHARE] = {share_query, .needs_no_page = true, REPLY(share)},
    [HCA_COMMAND_OP_SET_SHARE] = {share_set, .needs_no_page = true},
    [HCA_COMMAND_OP_CREATE_SRQ] = {srq_create, .handle = OBJECT_PD, REPLY(created)},
    [HCA_COMMAND_OP_DESTROY_SRQ] = {destroy, .handle = OBJECT_SRQ},
};

static enum hca_status execute(struct function *function, uint64_t mailbox)
{
    static NOINIT struct request request;
    static NOINIT union command_reply reply;
    _Static_assert(sizeof reply % HCA_MCU_DMA_BLOCK_BYTES == 0, "DMA moves whole blocks");
    _Static_assert(HCA_REPLY_OFFSET + sizeof reply <= HCA_MAILBOX_BYTES, "the reply fits");

    if (!mailbox || !hw_dma_read(function->number, mailbox, &request, sizeof request))
        return HCA_STATUS_BAD_MAILBOX;
    if (service_has(&request.header))
        return service_run(function->number, mailbox, &request.header, &request.args.image);
    if (request.header.op >= HCA_COMMAND_OP_COUNT || !commands[request.header.op].run)
        return HCA_STATUS_BAD_OPCODE;

    const struct command *command = &commands[request.header.op];
    struct call call = {{function, request.header.page},
                        request.header.handle,
                        .args = &request.args,
                        .reply = &reply};
    if (!command->needs_no_page && !function_page_is_open(function, call.client.page))
        return HCA_STATUS_BAD_PAGE;
    if (command->handle) {
        call.object = object_find(&call.client, command->handle, request.header.handle);
        if (!call.object)
            return HCA_STATUS_BAD_HANDLE;
    }

    const uint64_t reply_at = mailbox + HCA_REPLY_OFFSET;
    if (PROFILE_RAW_FRAME_BYTES && request.header.has_next_hop) {
        if (!hw_dma_read(function->number, reply_at, &reply, HCA_MCU_DMA_BLOCK_BYTES))
            return HCA_STATUS_BAD_MAILBOX;
        call.next_hop = mac_to_net(reply.next_hop.mac);
    }

    // Whole blocks go out, and must hold nothing of another function's reply.
    size_t bytes = (command->reply_bytes + HCA_MCU_DMA_BLOCK_BYTES - 1) & -HCA_MCU_DMA_BLOCK_BYTES;
    memset(&reply, 0, bytes);
    if (PROFILE_DATA_VLS && command->in_place &&
        !hw_dma_read(function->number, reply_at, &reply, bytes))
        return HCA_STATUS_BAD_MAILBOX;
    enum hca_status status = command->run(&call);
    if (status == HCA_STATUS_OK && bytes)
        hw_dma_write(function->number, reply_at, &reply, bytes);
    return status;
}

void command_serve(uint32_t number)
{
    enum hca_status status = HCA_STATUS_NOT_IN_SKU;
    if (number < FUNCTION_COUNT)
        status = execute(function_get(number), hw_mailbox_address(number));
    if (status == HCA_STATUS_OK)
        slot_note_service();
    if (status != STATUS_RESOLVING)
        hw_mailbox_finish(number, status);
}
