#include "congestion.h"

#include "rate_law.h"
#include "share.h"

enum {
    OFFERED = PROFILE_HAS_CONGESTION_CONTROL,
    MOST_FLOWS = OFFERED ? 512 : 1, // Further QPs are not slowed until one of these has recovered.
    MOST_CNPS = 32,                 // In one pass of the event loop.
};

static NOINIT struct flow {
    struct rate_state state;
    uint32_t qp;
} flows[MOST_FLOWS];
static uint32_t flow_count;

// Of each QP's flow. It starts as garbage, so it counts only if that flow names the QP.
static NOINIT uint16_t places[OFFERED ? PROFILE_NUM_QPS : 1];

static struct flow *find(uint32_t qp)
{
    return places[qp] < flow_count && flows[places[qp]].qp == qp ? &flows[places[qp]] : NULL;
}

static void pace(uint32_t qp, uint32_t megabits)
{
    hw_table_write_word(HCA_TABLE_ID_QP, qp, HCA_PACE_WORD, share_period(megabits));
}

void congestion_forget(uint32_t qp)
{
    struct flow *flow = find(qp);
    pace(qp, 0);
    if (!flow)
        return;
    *flow = flows[--flow_count];
    places[flow->qp] = flow - flows;
}

static void apply(const struct flow *flow)
{
    if (flow->state.rate >= share_link_megabits())
        congestion_forget(flow->qp);
    else
        pace(flow->qp, flow->state.rate < HCA_MIN_MEGABITS ? HCA_MIN_MEGABITS : flow->state.rate);
}

static void take_cnp(uint32_t qp)
{
    struct flow *flow = find(qp);
    if (!flow) {
        if (flow_count == MOST_FLOWS)
            return;
        if (flow_count == 0)
            hw_congestion_timer(rate_law_ticks);
        places[qp] = flow_count;
        flow = &flows[flow_count++];
        flow->qp = qp;
        rate_law_start(&flow->state, share_link_megabits());
    }
    rate_law_on_cnp(&flow->state, share_link_megabits());
    apply(flow);
}

void congestion_serve(void)
{
    struct hca_mcu_congestion news = hw_congestion();
    for (uint32_t taken = 1; news.has_qp; taken++) {
        take_cnp(news.qp);
        if (taken == MOST_CNPS)
            break;
        news = hw_congestion();
    }
    if (!news.due)
        return;
    hw_congestion_timer(flow_count ? rate_law_ticks : 0);
    for (uint32_t place = flow_count; place-- > 0;) {
        rate_law_on_timer(&flows[place].state, share_link_megabits());
        apply(&flows[place]);
    }
}
