#include "share.h"

#include "command.h"
#include "port.h"
#include "qp.h"

enum {
    KEPT = PROFILE_HAS_SHARING ? FUNCTION_COUNT : 1,
    TICK_NS = 1024,
    MAX_LINK_GIGABITS = 400,
    USUAL_PRIORITY = 3,
    USUAL_GIGABITS = 100,
    LONGEST_PAUSE_TICKS = 8000,
};

static NOINIT struct record {
    uint32_t megabits, qps, cqs, mrs;
    uint16_t weight;
    bool may_spoof, vfs_choose_ips;
} records[KEPT];
static uint32_t recorded[(KEPT + 31) / 32];

static struct {
    bool is_off;
    uint8_t priority;
    uint16_t gigabits; // 0 until share_start.
} pfc;

static const struct record *record_of(uint32_t function)
{
    static const struct record usual = {0, UINT32_MAX, UINT32_MAX, UINT32_MAX, .weight = 1};
    return recorded[function / 32] >> function % 32 & 1 ? &records[function] : &usual;
}

uint32_t share_quota(uint32_t function, enum object_kind kind)
{
    if (!PROFILE_HAS_SHARING)
        return UINT32_MAX;
    const struct record *record = record_of(function);
    if (kind == OBJECT_CQ || kind == OBJECT_MR)
        return kind == OBJECT_CQ ? record->cqs : record->mrs;
    // Address handles and members of groups go by the quota of QPs, as in a SKU.
    return kind == OBJECT_PD || kind == OBJECT_SRQ ? UINT32_MAX : record->qps;
}

bool share_may_spoof(uint32_t function)
{
    return function == FUNCTION_PF || (PROFILE_HAS_SHARING && record_of(function)->may_spoof);
}

bool share_vfs_choose_ips(void)
{
    return record_of(FUNCTION_PF)->vfs_choose_ips;
}

uint32_t share_period(uint32_t megabits)
{
    const uint32_t of_one_megabit = (8000ULL << HCA_PERIOD_SHIFT) / TICK_NS;
    return megabits ? (of_one_megabit + megabits / 2) / megabits : 0;
}

uint32_t share_link_megabits(void)
{
    return 1000U * pfc.gigabits;
}

static bool has_pfc(void)
{
    return PROFILE_HAS_CONGESTION_CONTROL && !port_is_infiniband();
}

void share_start(void)
{
    if (PROFILE_HAS_SHARING && !pfc.gigabits) {
        pfc.priority = USUAL_PRIORITY;
        pfc.gigabits = USUAL_GIGABITS;
    }
    if (!has_pfc())
        return;
    const struct hca_pause_context context = {
        .enabled = !pfc.is_off,
        .priority_number = pfc.priority,
        .quantum = (512 << 16) / TICK_NS / pfc.gigabits + 1,
        .most_ticks = LONGEST_PAUSE_TICKS,
        .mac = mac_from_net(address_get(FUNCTION_PF)->mac),
    };
    hw_table_write(HCA_TABLE_ID_PORT, HCA_PORT_ENTRY_PAUSE, &context, sizeof context);
}

static enum hca_status check_function(const struct call *call, bool may_be_own)
{
    if (!PROFILE_HAS_SHARING)
        return HCA_STATUS_NOT_OFFERED;
    if (call->client.function->number != FUNCTION_PF && (call->handle || !may_be_own))
        return HCA_STATUS_PF_ONLY;
    return call->handle < FUNCTION_COUNT ? HCA_STATUS_OK : HCA_STATUS_NOT_IN_SKU;
}

enum hca_status share_query(const struct call *call)
{
    enum hca_status status = check_function(call, true);
    if (status)
        return status;
    const struct function function = {.number = call->handle ? call->handle
                                                             : call->client.function->number};
    const struct record *record = record_of(function.number);
    call->reply->share = (struct hca_share){
        .weight = record->weight,
        .megabits = record->megabits,
        .qps = object_limit(&function, OBJECT_QP),
        .cqs = object_limit(&function, OBJECT_CQ),
        .mrs = object_limit(&function, OBJECT_MR),
        .has_pfc = has_pfc() && !pfc.is_off,
        .pfc_priority = pfc.priority,
        .may_spoof = record->may_spoof,
        .vfs_choose_ips = share_vfs_choose_ips(),
        .link_gigabits = pfc.gigabits,
    };
    return HCA_STATUS_OK;
}

enum hca_status share_set(const struct call *call)
{
    const struct hca_share *share = &call->args->share;
    const uint32_t function = call->handle;
    enum hca_status status = check_function(call, false);
    if (status)
        return status;
    if (!share->weight || share->weight > HCA_MAX_WEIGHT || share->megabits > HCA_MAX_MEGABITS ||
        (share->megabits && share->megabits < HCA_MIN_MEGABITS))
        return HCA_STATUS_BAD_ATTRIBUTE;
    if (function == FUNCTION_PF) {
        if (!share->link_gigabits || share->link_gigabits > MAX_LINK_GIGABITS)
            return HCA_STATUS_BAD_ATTRIBUTE;
        if (share->has_pfc && !has_pfc())
            return port_is_infiniband() ? HCA_STATUS_WRONG_LINK : HCA_STATUS_NOT_OFFERED;
        pfc.is_off = !share->has_pfc;
        pfc.priority = share->pfc_priority;
        pfc.gigabits = share->link_gigabits;
        share_start();
    }

    const bool could_spoof = share_may_spoof(function);
    records[function] =
        (struct record){share->megabits, share->qps,       share->cqs,           share->mrs,
                        share->weight,   share->may_spoof, share->vfs_choose_ips};
    recorded[function / 32] |= 1U << function % 32;
    if (PROFILE_RAW_FRAME_BYTES && could_spoof != share_may_spoof(function))
        qp_follow_function(function);
    const struct hca_function_share entry = {.period = share_period(share->megabits),
                                             .extra_weight = share->weight - 1};
    hw_table_write(HCA_TABLE_ID_SHARE, function, &entry, sizeof entry);
    return HCA_STATUS_OK;
}
