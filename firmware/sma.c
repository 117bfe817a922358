#include "sma.h"

#include <string.h>

#include "address.h"
#include "function.h"
#include "hw_boot.h"
#include "port.h"

enum {
    NOTICE = 0x02,
    NODE_DESCRIPTION = 0x10,
    NODE_INFO = 0x11,
    GUID_INFO = 0x14,
    PORT_INFO = 0x15,
    PKEY_TABLE = 0x16,
    SL_TO_VL_TABLE = 0x17,
    VL_ARBITRATION_TABLE = 0x18,
};

enum {
    ONLY_PORT = 1,
    CHANNEL_ADAPTER = 1,
    MAX_HOPS = 63,
    GUIDS_PER_BLOCK = 8,
    ARBITRATION_ENTRIES = sizeof port.link.high / 2,
    RESPONSE_TIME = 16, // 268 ms: commands and resets of other functions may come first.
    TICKS_PER_SECOND = 976563,
    DRAIN_TICKS = 50, // For a response to leave behind the longest packet at 1x.
    ALL_WIDTHS = 0xff,
    ALL_SPEEDS = 0xf,
    ALL_EXTENDED_SPEEDS = 0x1f,
};

struct node_info {
    uint8_t base_version, class_version, type, ports;
    uint8_t system_guid[8], node_guid[8], port_guid[8];
    uint8_t pkeys[2], device_id[2], revision[4], local_port, vendor_id[3];
};

struct port_info { // Of two names in one, the first has the high bits.
    uint8_t m_key[8], gid_prefix[8], lid[2], sm_lid[2], capabilities[4], diagnosis[2], lease[2];
    uint8_t local_port, widths_enabled, widths_supported, width;
    uint8_t speeds_and_state, physical_and_default, protection_and_lmc, speed_and_enabled;
    uint8_t mtu_and_sm_sl, vl_cap, high_limit, high_entries, low_entries, mtu_cap, lifetime;
    uint8_t operational_vls, m_key_violations[2], pkey_violations[2], qkey_violations[2];
    uint8_t guids, subnet_timeout, response_time, error_thresholds, unused[8];
    uint8_t extended_speed_and_supported, extended_enabled;
};

_Static_assert(sizeof(struct port_info) == sizeof((struct mad *)NULL)->data, "PortInfo is whole");

static struct {
    uint64_t key;
    uint16_t lease, lease_left; // Seconds. It runs from a violation until the right key comes.
    uint16_t violations;
    uint8_t protection;
} guard;

static uint8_t error_thresholds; // Kept for the subnet manager to read back.
static uint8_t physical_request;

static enum mad_status node_description(struct mad *smp)
{
    static const char text[] = "OpenHCA " PROFILE_NAME " hca";
    uint8_t *digits = memset(smp->data, 0, sizeof smp->data);
    memcpy(digits, text, sizeof text);
    digits += sizeof text - 1;
    for (uint32_t unit = 100; unit > 0; unit /= 10) {
        if (hw_node() >= unit || unit == 1)
            *digits++ = '0' + hw_node() / unit % 10;
    }
    return smp->method == MAD_GET ? MAD_OK : MAD_BAD_ATTRIBUTE;
}

static enum mad_status node_info(struct mad *smp)
{
    struct node_info *info = (struct node_info *)smp->data;
    memset(smp->data, 0, sizeof smp->data);
    *info = (struct node_info){1, 1, CHANNEL_ADAPTER, .ports = 1, .local_port = ONLY_PORT};
    PUT(info->system_guid, address_guid(FUNCTION_PF));
    PUT(info->node_guid, address_guid(FUNCTION_PF));
    PUT(info->port_guid, address_guid(FUNCTION_PF));
    PUT(info->pkeys, HCA_PORT_PKEYS);
    PUT(info->device_id, SKU_PF_DEVICE_ID);
    PUT(info->vendor_id, SKU_VENDOR_ID);
    return smp->method == MAD_GET ? MAD_OK : MAD_BAD_ATTRIBUTE;
}

// Entry n is function n's.
static enum mad_status guid_info(struct mad *smp)
{
    const uint32_t block = GET(smp->modifier);
    if (block > (HCA_PORT_GUIDS - 1) / GUIDS_PER_BLOCK)
        return MAD_BAD_VALUE;
    for (uint32_t i = 0; i < GUIDS_PER_BLOCK; i++) {
        const uint32_t function = block * GUIDS_PER_BLOCK + i;
        uint8_t *entry = &smp->data[i * sizeof(uint64_t)];
        if (smp->method == MAD_SET)
            port_set_alias(function, wire_get(entry, sizeof(uint64_t)));
        wire_put(entry, sizeof(uint64_t),
                 function == FUNCTION_PF ? address_guid(function) : port_alias(function));
    }
    return MAD_OK;
}

// The physical layer chooses the speed, so all up to its own count as supported and enabled.
static uint32_t speeds(uint32_t speed)
{
    return (2U << (speed < HCA_LANE_SPEED_QDR ? speed : HCA_LANE_SPEED_QDR)) - 1;
}

static uint32_t extended_speeds(uint32_t speed)
{
    return speed > HCA_LANE_SPEED_QDR ? (1U << (speed - HCA_LANE_SPEED_QDR)) - 1 : 0;
}

static uint32_t highest(uint32_t set)
{
    return set ^ set >> 1;
}

static void describe_port(struct port_info *info, bool shows_key)
{
    const struct hca_ib_report report = port_report();
    const uint32_t basic = speeds(report.speed), extended = extended_speeds(report.speed);
    *info = (struct port_info){
        .local_port = ONLY_PORT,
        .widths_enabled = port.link.allow_1x * WIDTH_1X | port.link.allow_4x * WIDTH_4X,
        .widths_supported = WIDTH_1X | WIDTH_4X,
        .width = report.wide ? WIDTH_4X : WIDTH_1X,
        .speeds_and_state = basic << 4 | port_state(),
        .physical_and_default = report.state << 4 | PHYSICAL_POLLING,
        .protection_and_lmc = guard.protection << 6 | port.address.lmc,
        .speed_and_enabled = highest(basic) << 4 | basic,
        .mtu_and_sm_sl = port.link.mtu << 4 | port.sm_sl,
        .vl_cap = PORT_VL_CAP << 4,
        .high_limit = port.link.high_limit,
        .high_entries = ARBITRATION_ENTRIES,
        .low_entries = ARBITRATION_ENTRIES,
        .mtu_cap = LARGEST_MTU_CODE,
        .operational_vls = port.link.operational_vls << 4,
        .guids = FUNCTION_COUNT < HCA_PORT_GUIDS ? FUNCTION_COUNT : HCA_PORT_GUIDS,
        .subnet_timeout = port.subnet_timeout,
        .response_time = RESPONSE_TIME,
        .error_thresholds = error_thresholds,
        .extended_speed_and_supported = highest(extended) << 4 | extended,
        .extended_enabled = extended,
    };
    PUT(info->m_key, shows_key ? guard.key : 0);
    PUT(info->gid_prefix, port.address.gid_prefix);
    PUT(info->lid, port.address.lid);
    PUT(info->sm_lid, port.sm_lid);
    PUT(info->capabilities, port_capabilities());
    PUT(info->lease, guard.lease);
    PUT(info->m_key_violations, guard.violations);
    PUT(info->pkey_violations,
        port_violations(HCA_NET_COUNTER_RX_WRONG_PKEY, port.pkey_violations_at));
    PUT(info->qkey_violations,
        port_violations(HCA_NET_COUNTER_RX_WRONG_QKEY, port.qkey_violations_at));
}

// In most fields, 0 asks for no change.
static bool may_set_port(const struct port_info *asked)
{
    const uint32_t speed = port_report().speed;
    const uint32_t state = asked->speeds_and_state & 0xf;
    const uint32_t physical = asked->physical_and_default >> 4;
    const uint32_t down_default = asked->physical_and_default & 0xf;
    const uint32_t basic = asked->speed_and_enabled & ALL_SPEEDS;
    const uint32_t extended = asked->extended_enabled & ALL_EXTENDED_SPEEDS;
    const uint32_t lmc = asked->protection_and_lmc & 7;

    if (state > PORT_DOWN && (state != port_state() + 1 || state == PORT_INITIALIZE || physical))
        return false;
    if (state > PORT_ACTIVE || physical > PHYSICAL_DISABLED || physical == 1 ||
        (down_default && down_default != PHYSICAL_POLLING))
        return false;
    if (asked->widths_enabled > (WIDTH_1X | WIDTH_4X) && asked->widths_enabled != ALL_WIDTHS)
        return false;
    if ((basic && basic != ALL_SPEEDS && basic != speeds(speed)) ||
        (extended && extended != ALL_EXTENDED_SPEEDS && extended != extended_speeds(speed)))
        return false;
    return GET(asked->lid) < HCA_FIRST_GROUP_LID && GET(asked->sm_lid) < HCA_FIRST_GROUP_LID &&
           GET(asked->lid) % (1U << lmc) == 0 && asked->mtu_and_sm_sl >> 4 <= LARGEST_MTU_CODE &&
           asked->operational_vls >> 4 <= PORT_VL_CAP;
}

static void clear_violations(const uint8_t asked[2], enum hca_net_counter counter, uint64_t *since)
{
    if (!asked[0] && !asked[1])
        *since = hw_counter(HCA_CORE_COUNTER_COUNT + counter);
}

static void set_port(const struct port_info *asked)
{
    guard.key = GET(asked->m_key);
    guard.lease = GET(asked->lease);
    guard.protection = asked->protection_and_lmc >> 6;
    if (GET(asked->m_key_violations) == 0)
        guard.violations = 0;
    clear_violations(asked->pkey_violations, HCA_NET_COUNTER_RX_WRONG_PKEY,
                     &port.pkey_violations_at);
    clear_violations(asked->qkey_violations, HCA_NET_COUNTER_RX_WRONG_QKEY,
                     &port.qkey_violations_at);

    port.address.gid_prefix = GET(asked->gid_prefix);
    port.address.lid = GET(asked->lid);
    port.address.lmc = asked->protection_and_lmc;
    port.sm_lid = GET(asked->sm_lid);
    port.sm_sl = asked->mtu_and_sm_sl & 0xf;
    port.subnet_timeout = asked->subnet_timeout & 0x1f;
    port.link.high_limit = asked->high_limit;
    error_thresholds = asked->error_thresholds;
    if (asked->widths_enabled) {
        port.link.allow_1x = !!(asked->widths_enabled & WIDTH_1X);
        port.link.allow_4x = !!(asked->widths_enabled & WIDTH_4X);
    }
    if (asked->mtu_and_sm_sl >> 4)
        port.link.mtu = asked->mtu_and_sm_sl >> 4;
    if (asked->operational_vls >> 4)
        port.link.operational_vls = asked->operational_vls >> 4;
    port_apply();
    port_request((struct hca_link_request){.state = asked->speeds_and_state & 0xf});
    physical_request = asked->physical_and_default >> 4;
}

static enum mad_status port_info(struct mad *smp)
{
    struct port_info *info = (struct port_info *)smp->data;
    const bool sets = smp->method == MAD_SET;
    const bool has_key = GET(smp->m_key) == guard.key;
    // The modifier's top bit only says that the manager knows of extended speeds.
    const bool valid =
        (GET(smp->modifier) & INT32_MAX) <= ONLY_PORT && (!sets || may_set_port(info));
    if (valid && sets)
        set_port(info);
    describe_port(info, sets || has_key || guard.protection == 0);
    return valid ? MAD_OK : MAD_BAD_VALUE;
}

static enum mad_status pkey_table(struct mad *smp)
{
    if ((uint16_t)GET(smp->modifier) != 0)
        return MAD_BAD_VALUE;
    for (uint32_t i = 0; i < HCA_PORT_PKEYS; i++) {
        if (smp->method == MAD_SET)
            port.pkeys[i] = wire_get(&smp->data[2 * i], 2);
        wire_put(&smp->data[2 * i], 2, port.pkeys[i]);
    }
    return MAD_OK;
}

// The attribute has SL 0 in the highest four bits, and the hardware in the lowest.
static uint64_t reversed_nibbles(uint64_t value)
{
    uint64_t reversed = 0;
    for (uint32_t i = 0; i < 16; i++, value >>= 4)
        reversed = reversed << 4 | (value & 0xf);
    return reversed;
}

static enum mad_status sl_to_vl_table(struct mad *smp)
{
    if (smp->method == MAD_SET)
        port.link.sl_to_vl = reversed_nibbles(wire_get(smp->data, sizeof(uint64_t)));
    memset(smp->data, 0, sizeof smp->data);
    wire_put(smp->data, sizeof(uint64_t), reversed_nibbles(port.link.sl_to_vl));
    return MAD_OK;
}

// Blocks 1 and 2 are the low table, and 3 and 4 the high one. Ours end within their first block.
static enum mad_status arbitration_table(struct mad *smp)
{
    const uint32_t block = GET(smp->modifier) >> 16;
    uint8_t *table = block == 1 ? port.link.low : port.link.high;
    if (block != 1 && block != 3)
        return MAD_BAD_VALUE;
    if (smp->method == MAD_SET)
        memcpy(table, smp->data, sizeof port.link.low);
    memset(smp->data, 0, sizeof smp->data);
    memcpy(smp->data, table, sizeof port.link.low);
    return MAD_OK;
}

static enum mad_status (*const attributes[])(struct mad *smp) = {
    [0] = node_description,
    [NODE_INFO - NODE_DESCRIPTION] = node_info,
    [GUID_INFO - NODE_DESCRIPTION] = guid_info,
    [PORT_INFO - NODE_DESCRIPTION] = port_info,
    [PKEY_TABLE - NODE_DESCRIPTION] = pkey_table,
    [SL_TO_VL_TABLE - NODE_DESCRIPTION] = sl_to_vl_table,
    [VL_ARBITRATION_TABLE - NODE_DESCRIPTION] = arbitration_table,
};

// An adapter forwards nothing, so a directed route must end here.
static bool arrives(struct mad *smp)
{
    if (smp->mgmt_class != MAD_CLASS_DIRECTED)
        return smp->mgmt_class == MAD_CLASS_SUBNET;
    if (GET(smp->status) >> 15 || smp->hop_count > MAX_HOPS ||
        GET(smp->route_dlid) != HCA_PERMISSIVE_LID)
        return false;
    if (smp->hop_count == 0)
        return smp->hop_pointer <= 1;
    smp->return_path[smp->hop_count] = ONLY_PORT;
    return smp->hop_pointer == smp->hop_count;
}

static bool passes_guard(const struct mad *smp)
{
    if (guard.key == 0 || GET(smp->m_key) == guard.key) {
        guard.lease_left = 0;
        return true;
    }
    if (smp->method == MAD_GET && guard.protection < 2)
        return true;
    guard.violations += guard.violations < UINT16_MAX;
    if (guard.lease && !guard.lease_left) {
        guard.lease_left = guard.lease;
        hw_alarm(TICKS_PER_SECOND);
    }
    return false;
}

void sma_count_down(void)
{
    if (guard.lease_left == 1)
        guard.protection = 0;
    if (guard.lease_left)
        guard.lease_left--;
    hw_alarm(guard.lease_left ? TICKS_PER_SECOND : 0);
}

enum mad_status sma_serve(struct mad *smp)
{
    const uint32_t index = GET(smp->attribute) - NODE_DESCRIPTION;
    if (!arrives(smp) || smp->method == MAD_TRAP_REPRESS)
        return MAD_SILENCE;
    if (smp->base_version != 1 || smp->class_version != 1)
        return MAD_BAD_VERSION;
    if (!passes_guard(smp))
        return MAD_SILENCE;
    if (smp->method != MAD_GET && smp->method != MAD_SET)
        return MAD_BAD_METHOD;
    if (index >= sizeof attributes / sizeof *attributes || !attributes[index])
        return MAD_BAD_ATTRIBUTE;
    const enum mad_status status = attributes[index](smp);
    if (smp->method == MAD_SET)
        port_apply();
    return status;
}

void sma_finish(void)
{
    if (!physical_request)
        return;
    hw_pause(DRAIN_TICKS);
    port.link.disabled = physical_request == PHYSICAL_DISABLED;
    physical_request = 0;
    port_apply();
    port_request((struct hca_link_request){.state = PORT_DOWN, .restart = 1});
}

void sma_announce_capabilities(void)
{
    enum { GENERIC_INFORMATION = 0x84, LOCAL_CHANGES = 144 };
    struct notice {
        uint8_t type, producer[3], trap[2], issuer_lid[2], count[2];
        uint8_t reserved[2], lid[2], changes[2], capabilities[4];
    };
    struct mad trap = {
        .base_version = 1, .mgmt_class = MAD_CLASS_SUBNET, .class_version = 1, .method = MAD_TRAP};
    struct notice *notice = (struct notice *)trap.data;

    if (!port.sm_lid || port_has_lid(port.sm_lid))
        return;
    PUT(trap.transaction, hw_ticks());
    PUT(trap.attribute, NOTICE);
    notice->type = GENERIC_INFORMATION;
    PUT(notice->producer, CHANNEL_ADAPTER);
    PUT(notice->trap, LOCAL_CHANGES);
    PUT(notice->issuer_lid, port.address.lid);
    PUT(notice->lid, port.address.lid);
    PUT(notice->capabilities, port_capabilities());
    mad_send_smp(port.sm_lid, &trap);
}
