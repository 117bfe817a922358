// Commands to the firmware.
#include "hca_internal.h"

#define TIMEOUT_NS 5000000000ULL // Well above the 1.1 s that firmware gives ARP.

enum { SHORTEST_PAUSE_NS = 500, LONGEST_PAUSE_NS = 10000000 };

// Reads a register until its `mask` bits equal `wanted`. Pauses grow with the wait, so that a long
// one takes few reads and none is overslept by more than an eighth.
static enum hca_status await(const struct hca_platform *platform, uint32_t offset, uint32_t mask,
                             uint32_t wanted, uint32_t *value)
{
    uint64_t start = platform->now_ns(platform->context);
    for (;;) {
        uint64_t waited = platform->now_ns(platform->context) - start;
        *value = platform->read_register(platform->context, offset);
        if (*value == UINT32_MAX)
            return HCA_STATUS_NO_DEVICE;
        if ((*value & mask) == wanted)
            return HCA_STATUS_OK;
        if (waited > TIMEOUT_NS)
            return HCA_STATUS_TIMEOUT;
        platform->relax(platform->context,
                        HCA_MIN(SHORTEST_PAUSE_NS + waited / 8, LONGEST_PAUSE_NS));
    }
}

enum hca_status hca_await_firmware(const struct hca_platform *platform)
{
    uint32_t value = 0;
    return await(platform, HCA_FUNCTION_FIRMWARE_OFFSET, HCA_FUNCTION_FIRMWARE_READY_MASK,
                 HCA_FUNCTION_FIRMWARE_READY_MASK, &value);
}

static enum hca_status await_idle(const struct hca_platform *platform, uint32_t *control)
{
    return await(platform, HCA_MAILBOX_CONTROL_OFFSET, HCA_MAILBOX_CONTROL_BUSY_MASK, 0, control);
}

static enum hca_status run(const struct hca_platform *platform, const struct hca_buffer *mailbox,
                           uint32_t page, const struct hca_call *call)
{
    // A process that died may have left a command running.
    uint32_t control = 0;
    enum hca_status status = await_idle(platform, &control);
    if (status)
        return status;

    uint8_t *bytes = mailbox->memory;
    struct hca_command *command = mailbox->memory;
    __builtin_memset(bytes, 0, HCA_COMMAND_BYTES);
    *command = (struct hca_command){.op = call->op, .page = page, .handle = call->handle};
    if (call->args)
        __builtin_memcpy(bytes + sizeof *command, call->args, call->args_bytes);
    if (call->next_hop) {
        command->has_next_hop = 1;
        *(struct hca_next_hop *)(bytes + HCA_REPLY_OFFSET) =
            (struct hca_next_hop){.mac = call->next_hop};
    }
    if (call->op == HCA_COMMAND_OP_LOCAL_MAD)
        __builtin_memcpy(bytes + HCA_REPLY_OFFSET, call->reply, call->reply_bytes);
    platform->write_register(platform->context, HCA_MAILBOX_LOW_OFFSET, (uint32_t)mailbox->bus[0]);
    platform->write_register(platform->context, HCA_MAILBOX_HIGH_OFFSET, mailbox->bus[0] >> 32);
    platform->write_register(platform->context, HCA_MAILBOX_CONTROL_OFFSET,
                             HCA_MAILBOX_CONTROL_BUSY_MASK);
    status = await_idle(platform, &control);
    if (status)
        return status;

    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    status = (control & HCA_MAILBOX_CONTROL_STATUS_MASK) >> HCA_MAILBOX_CONTROL_STATUS_SHIFT;
    if (status == HCA_STATUS_OK && call->reply)
        __builtin_memcpy(call->reply, bytes + HCA_REPLY_OFFSET, call->reply_bytes);
    return status;
}

enum hca_status hca_mailbox_call(const struct hca_platform *platform,
                                 const struct hca_buffer *mailbox, uint32_t page,
                                 const struct hca_call *call)
{
    if (platform->run_command)
        return platform->run_command(platform->context, page, call);
    if (platform->lock_mailbox)
        platform->lock_mailbox(platform->context);
    enum hca_status status = run(platform, mailbox, page, call);
    if (platform->unlock_mailbox)
        platform->unlock_mailbox(platform->context);
    return status;
}

enum hca_status hca_call(struct hca_device *device, const struct hca_call *call)
{
    return hca_mailbox_call(&device->platform, &device->mailbox, device->page, call);
}
