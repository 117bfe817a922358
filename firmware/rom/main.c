// The boot ROM. When main returns, the image in RAM starts.
#include "hw_boot.h"
#include "log.h"
#include "mmio.h"
#include "rom/boot.h"
#include "service.h"

extern const uint32_t saved_registers[];
extern char image_ram[];

// Firmware's records are lost, so nothing that it gave to the datapath may go on.
static void stop_all_objects(uint32_t last_index)
{
    for (uint32_t index = 0; index <= last_index; index++) {
        hw_feed_watchdog();
        if (index < PROFILE_NUM_KEYS)
            hw_table_invalidate(HCA_TABLE_ID_KEY, index);
        if (index < PROFILE_NUM_ADDRESSES)
            hw_table_invalidate(HCA_TABLE_ID_ADDRESS_OWNER, index);
        if (index < PROFILE_STEERING_ENTRIES / HCA_STEERING_ENTRIES_PER_HEAD)
            hw_table_invalidate(HCA_TABLE_ID_STEERING, index);
        if (index < PROFILE_NUM_QPS) {
            hw_table_invalidate(HCA_TABLE_ID_QP_OWNER, index);
            hw_table_invalidate(HCA_TABLE_ID_PATH, index);
            hw_control(HCA_CONTROL_OP_QP_RESET, index, 0);
        }
        if (PROFILE_NUM_SRQS && index <= PROFILE_NUM_SRQS - 1)
            hw_table_invalidate(HCA_TABLE_ID_SRQ_OWNER, index);
        if (index < PROFILE_NUM_CQS) {
            hw_table_invalidate(HCA_TABLE_ID_CQ_OWNER, index);
            hw_control(HCA_CONTROL_OP_CQ_STOP, index, 0);
        }
    }
    if (PROFILE_RAW_FRAME_BYTES)
        hw_table_invalidate(HCA_TABLE_ID_RAW, 0);
    for (uint32_t function = 0; PROFILE_HAS_SHARING && function <= PROFILE_NUM_VFS; function++)
        hw_table_invalidate(HCA_TABLE_ID_SHARE, function);
    hw_control(HCA_CONTROL_OP_TLB_FLUSH, 0, 0);
}

static void clean_up(uint32_t last_index)
{
    hw_wait(HW_EVENT(TABLES_READY));
    hw_wait(HW_EVENT(DMA_IDLE));
    hw_wait(HW_EVENT(CONTROL_IDLE));
    stop_all_objects(last_index);

    while (REG(PENDING) & HW_EVENT(MAILBOX))
        hw_mailbox_next();
    for (uint32_t function = 0; function <= PROFILE_NUM_VFS; function++) {
        hw_mailbox_forget(function);
        hw_mailbox_finish(function, HCA_STATUS_RESTARTED);
    }
}

static enum hca_status execute(uint32_t function)
{
    static NOINIT union {
        struct {
            struct hca_command command;
            struct hca_image_args args;
        };
        char bytes[HCA_COMMAND_BYTES];
    } request;
    uint64_t mailbox = hw_mailbox_address(function);
    if (!mailbox || !hw_dma_read(function, mailbox, &request, sizeof request))
        return HCA_STATUS_BAD_MAILBOX;
    if (!service_has(&request.command))
        return HCA_STATUS_IN_RECOVERY;
    return service_run(function, mailbox, &request.command, &request.args);
}

// A PF without VFs, unless the host has already seen some. Only the service commands work.
static _Noreturn void recovery_mode(void)
{
    REG(PRODUCT_PF) = HCA_PF_DEVICE_ID << HCA_MCU_PRODUCT_PF_DEVICE_SHIFT | HCA_VENDOR_ID;
    REG(PRODUCT_VF) = HCA_VF_DEVICE_ID << HCA_MCU_PRODUCT_VF_DEVICE_SHIFT;
    REG(STATE) = HCA_MCU_STATE_READY_MASK;
    for (;;) {
        uint32_t events = hw_wait(HW_EVENT(CONFIG) | HW_EVENT(FUNCTION_RESET) | HW_EVENT(FRAME) |
                                  HW_EVENT(MAILBOX) | log_print_event());
        hw_feed_watchdog();
        if (events & HW_EVENT(CONFIG) && REG(CONFIG) & HCA_MCU_CONFIG_VALID_MASK)
            REG(CONFIG_DATA) = 0;
        if (events & HW_EVENT(FUNCTION_RESET)) {
            hw_mailbox_forget(hw_reset_function());
            hw_reset_done();
        }
        if (events & HW_EVENT(FRAME)) {
            uint32_t first_word;
            hw_frame_receive(&first_word, sizeof first_word, &(uint32_t){0});
        }
        if (events & HW_EVENT(MAILBOX)) {
            uint32_t function = hw_mailbox_next();
            hw_mailbox_finish(function, execute(function));
        }
        if (events & HW_EVENT(CONSOLE_ROOM))
            log_print();
    }
}

int main(void)
{
    const uint32_t boot = REG(BOOT);
    const enum hca_restart_cause cause = FIELD(boot, MCU_BOOT_CAUSE);
    if (cause == HCA_RESTART_CAUSE_POWER && boot & HCA_MCU_BOOT_PRELOADED_MASK) {
        boot_preloaded((const struct image_header *)image_ram);
        return 0;
    }

    struct boot_trap trap = {.registers = saved_registers};
    CSR_READ(mcause, trap.mcause);
    CSR_READ(mtval, trap.mtval);
    CSR_READ(mepc, trap.pc);
    if (cause != HCA_RESTART_CAUSE_POWER)
        clean_up(FIELD(boot, MCU_BOOT_LAST_INDEX));
    if (!boot_load(cause, &trap, image_ram))
        recovery_mode();
    hw_feed_watchdog();
    return 0;
}
