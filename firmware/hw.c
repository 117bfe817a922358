#include "hw.h"

#include "mmio.h"

uint32_t hw_wait(uint32_t events)
{
    uint32_t pending = 0;
    REG(WAKE) = events | HW_EVENT(CONFIG); // A stalled load cannot be interrupted.
    while (!pending)
        pending = REG(SLEEP) & events;
    return pending;
}

uint32_t hw_node(void)
{
    return REG(NODE);
}

uint32_t hw_entropy(void)
{
    return REG(ENTROPY);
}

uint32_t hw_ticks(void)
{
    return REG(TIME);
}

void hw_alarm(uint32_t ticks)
{
    REG(ALARM) = ticks;
}

uint64_t hw_counter(uint32_t index)
{
    REG(COUNTER) = index;
    uint32_t low = REG(COUNTER_LOW);
    return (uint64_t)REG(COUNTER_HIGH) << 32 | low;
}

uint32_t hw_port(uint32_t select)
{
    REG(PORT) = select;
    return REG(PORT);
}

struct hca_mcu_congestion hw_congestion(void)
{
    const union {
        uint32_t word;
        struct hca_mcu_congestion fields;
    } value = {REG(CONGESTION)};
    return value.fields;
}

void hw_congestion_timer(uint32_t ticks)
{
    REG(CONGESTION) = ticks;
}

uint32_t hw_reset_function(void)
{
    return REG(RESET);
}

void hw_reset_done(void)
{
    REG(RESET) = 0;
}

uint32_t hw_mailbox_next(void)
{
    return REG(MAILBOX);
}

uint64_t hw_mailbox_address(uint32_t function)
{
    return (uint64_t)PAGE_REG(function, MAILBOX_HIGH) << 32 | PAGE_REG(function, MAILBOX_LOW);
}

void hw_mailbox_forget(uint32_t function)
{
    PAGE_REG(function, MAILBOX_LOW) = 0;
    PAGE_REG(function, MAILBOX_HIGH) = 0;
}

void hw_mailbox_finish(uint32_t function, enum hca_status status)
{
    PAGE_REG(function, MAILBOX_CONTROL) = (uint32_t)status << HCA_MAILBOX_CONTROL_STATUS_SHIFT;
}

static uintptr_t entry_address(enum hca_table_id table, uint32_t index)
{
    return HCA_MCU_TABLE_WINDOW + ((uint32_t)table << HCA_TABLE_OFFSET_ID_SHIFT) +
           (index << HCA_TABLE_OFFSET_INDEX_SHIFT);
}

void hw_table_write(enum hca_table_id table, uint32_t index, const void *entry, size_t bytes)
{
    const word_t *words = entry;
    uintptr_t address = entry_address(table, index);
    for (size_t i = bytes / sizeof(word_t); i-- > 0;)
        AT(address + i * sizeof(word_t)) = words[i];
}

void hw_table_write_word(enum hca_table_id table, uint32_t index, uint32_t word, uint32_t value)
{
    AT(entry_address(table, index) + word * sizeof value) = value;
}

void hw_table_invalidate(enum hca_table_id table, uint32_t index)
{
    const uint32_t zero = 0;
    hw_table_write(table, index, &zero, sizeof zero);
}

struct hca_qp_status hw_control(enum hca_control_op op, uint32_t index, uint32_t argument)
{
    const union {
        struct hca_control fields;
        uint32_t words[2];
    } control = {{.index = index, .op = op, .argument = argument}};
    REG(CONTROL_ARGUMENT) = control.words[1];
    REG(CONTROL) = control.words[0];
    hw_wait(HW_EVENT(CONTROL_IDLE));

    const union {
        uint32_t word;
        struct hca_qp_status fields;
    } result = {REG(CONTROL_RESULT)};
    return result.fields;
}

static void dma(uint32_t start, uint64_t address, const void *data, size_t bytes)
{
    uint32_t blocks = (bytes + HCA_MCU_DMA_BLOCK_BYTES - 1) / HCA_MCU_DMA_BLOCK_BYTES;
    BARRIER();
    REG(DMA_LOW) = (uint32_t)address;
    REG(DMA_HIGH) = (uint32_t)(address >> 32);
    REG(DMA_LOCAL) = (uintptr_t)data;
    REG(DMA_START) = start | blocks << HCA_MCU_DMA_START_BLOCKS_SHIFT;
    hw_wait(HW_EVENT(DMA_IDLE));
    __asm__ volatile("" : : "r"(data) : "memory");
}

bool hw_dma_read(uint32_t function, uint64_t address, void *data, size_t bytes)
{
    dma(function, address, data, bytes);
    return !REG(DMA_RESULT);
}

void hw_dma_write(uint32_t function, uint64_t address, const void *data, size_t bytes)
{
    dma(function | HCA_MCU_DMA_START_TO_HOST_MASK, address, data, bytes);
}

// An IEEE 802.1Q tag is the word after the two MAC addresses.
enum { TAG_OFFSET = 12, TAG_TYPE = 0x8100, TAG_VLAN_MASK = 0xfff };

size_t hw_frame_receive(void *frame, size_t room, uint32_t *vlan)
{
    word_t *words = frame;
    bool may_have_tag = PROFILE_HAS_VLAN;
    *vlan = 0;
    for (size_t bytes = 0; bytes < room;) {
        uint32_t word = words[bytes / sizeof(word_t)] = REG(RX_DATA);
        uint32_t state = REG(RX_STATE);
        if (state & HCA_MCU_RX_STATE_LAST_MASK)
            return bytes + FIELD(state, MCU_RX_STATE_BYTES);
        if (may_have_tag && bytes == TAG_OFFSET && __builtin_bswap32(word) >> 16 == TAG_TYPE) {
            *vlan = __builtin_bswap32(word) & TAG_VLAN_MASK;
            may_have_tag = false;
        } else {
            bytes += sizeof(word_t);
        }
    }
    REG(RX_STATE) = 0;
    return room;
}

static void send_word(uint32_t word, uint32_t last_bytes)
{
    if (!(REG(PENDING) & HW_EVENT(FRAME_ROOM)))
        hw_wait(HW_EVENT(FRAME_ROOM));
    if (last_bytes)
        REG(TX_LAST) = last_bytes;
    REG(TX_DATA) = word;
}

void hw_frame_send(const void *frame, size_t bytes, uint32_t vlan)
{
    const word_t *words = frame;
    for (; bytes > sizeof(word_t); bytes -= sizeof(word_t)) {
        if (PROFILE_HAS_VLAN && vlan && (const char *)words == (const char *)frame + TAG_OFFSET)
            send_word(__builtin_bswap32((uint32_t)TAG_TYPE << 16 | vlan), 0);
        send_word(*words++, 0);
    }
    send_word(*words, bytes);
}
