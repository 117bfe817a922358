// Who gets which MAD: registrations, transactions with their retries, and directed routes.
#include <errno.h>
#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "sw/cm-agent/agent.h"

enum { NS_PER_MS = 1000000, LEAST_WALL_MS = 1000, RMPP_TIMEOUT_MS = 2000, RMPP_RETRIES = 3 };
enum { ONLY_PORT = 1, VENDOR_OUI = 37 };

static LIST_HEAD(, mad_agent) agents;
static LIST_HEAD(, mad_transfer) transfers;

static const struct umad_hdr *header_of(const ib_user_mad_t *mad)
{
    return &mad_packet(mad)->mad_hdr;
}

static bool is_response(const struct umad_hdr *header)
{
    return header->method & UMAD_METHOD_RESP_MASK || header->method == UMAD_METHOD_TRAP_REPRESS;
}

static bool is_manager(const struct mad_agent *agent)
{
    return agent->wants.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && agent->wants.method_mask[0];
}

static void update_is_sm(struct device *device)
{
    const struct mad_agent *agent = LIST_FIRST(&agents);

    while (agent && !(agent->device == device && is_manager(agent)))
        agent = LIST_NEXT(agent, entry);
    if (device->driver)
        hca_set_subnet_manager(device->driver, agent != NULL);
}

void mad_register(struct mad_agent *agent)
{
    static uint32_t last_number;

    agent->number = ++last_number;
    LIST_INSERT_HEAD(&agents, agent, entry);
    if (is_manager(agent))
        update_is_sm(agent->device);
}

static void end(struct mad_transfer *transfer, const ib_user_mad_t *response, size_t bytes)
{
    LIST_REMOVE(transfer, entry);
    if (response)
        transfer->agent->deliver(transfer->agent, response, bytes, transfer->context);
    free(transfer);
}

static void give_up(struct mad_transfer *transfer)
{
    transfer->mad.status = ETIMEDOUT;
    end(transfer, &transfer->mad, sizeof(struct umad_hdr));
}

void mad_unregister(struct mad_agent *agent)
{
    LIST_REMOVE(agent, entry);
    for (struct mad_transfer *each = LIST_FIRST(&transfers), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        if (each->agent == agent)
            give_up(each);
    }
    rmpp_forget(agent);
    if (is_manager(agent))
        update_is_sm(agent->device);
}

static uint64_t wall_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static uint64_t timeout_ms(const struct mad_transfer *transfer)
{
    return transfer->acknowledged < transfer->segments ? RMPP_TIMEOUT_MS : transfer->mad.timeout_ms;
}

// The answer may come from hardware, which lives in simulated time, or from a program, which does
// not. So a try is over only once both clocks say so.
static void start_timer(struct mad_transfer *transfer)
{
    transfer->deadline_ns = now_ns(NULL) + timeout_ms(transfer) * NS_PER_MS;
    transfer->wall_deadline_ns = wall_ns() + MAX(timeout_ms(transfer), LEAST_WALL_MS) * NS_PER_MS;
}

static void transmit(struct mad_transfer *transfer)
{
    if (transfer->segments)
        rmpp_send_window(transfer);
    else
        mad_port_send(transfer->agent->device, &transfer->mad.addr, transfer->mad.data);
    start_timer(transfer);
}

// A route of no hops leads to LID 0, which is the port itself. False if it leads nowhere.
static bool start_directed_route(ib_user_mad_t *mad)
{
    struct umad_smp *smp = (struct umad_smp *)mad->data;

    if (mad->addr.lid != HCA_PERMISSIVE_LID)
        return true; // It begins by LID.
    if (smp->hop_cnt == 0)
        mad->addr.lid = 0;
    if (smp->hop_cnt == 0 || be16toh(smp->status) & UMAD_SMP_DIRECTION)
        return true;
    smp->hop_ptr = 1;
    return smp->initial_path[1] == ONLY_PORT;
}

void mad_send(struct mad_agent *agent, const ib_user_mad_t *mad, size_t bytes, void *context)
{
    struct mad_transfer *transfer = allocate(sizeof(*transfer) + MAX(bytes, MAD_BYTES));
    struct umad_hdr *header = (struct umad_hdr *)transfer->mad.data;

    *transfer = (struct mad_transfer){
        .agent = agent, .context = context, .retries_left = mad->retries, .bytes = bytes};
    memcpy(&transfer->mad, mad, sizeof(*mad) + bytes);
    LIST_INSERT_HEAD(&transfers, transfer, entry);
    if (!is_response(header))
        header->tid = htobe64((uint64_t)agent->number << 32 | (uint32_t)be64toh(header->tid));
    if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        !start_directed_route(&transfer->mad)) {
        give_up(transfer);
        return;
    }
    if (rmpp_is_active(agent, &transfer->mad)) {
        rmpp_start(transfer);
        transfer->retries_left = MAX(mad->retries, RMPP_RETRIES);
    }
    transmit(transfer);
    if (!timeout_ms(transfer))
        end(transfer, NULL, 0);
}

// The transfer that a response answers, or that an RMPP ACK is for.
static struct mad_transfer *find_transfer(const struct device *device, const ib_user_mad_t *mad)
{
    const struct umad_hdr *header = header_of(mad);
    struct mad_transfer *each = LIST_FIRST(&transfers);

    for (; each; each = LIST_NEXT(each, entry)) {
        const struct umad_hdr *sent = header_of(&each->mad);
        const bool from_peer = header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
                               each->mad.addr.lid == mad->addr.lid;

        if (each->agent->device == device && sent->tid == header->tid && from_peer &&
            sent->mgmt_class == header->mgmt_class && is_response(sent) != is_response(header))
            break;
    }
    return each;
}

static struct mad_agent *find_listener(const struct device *device, const ib_user_mad_t *mad)
{
    const struct umad_hdr *header = header_of(mad);
    const uint8_t *oui = &mad->data[VENDOR_OUI];
    const bool has_oui = header->mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
                         header->mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
    struct mad_agent *oldest = NULL;

    for (struct mad_agent *each = LIST_FIRST(&agents); each; each = LIST_NEXT(each, entry)) {
        const struct umad_reg_attr *wants = &each->wants;

        if (each->device == device && wants->mgmt_class == header->mgmt_class &&
            wants->mgmt_class_version == header->class_version &&
            wants->method_mask[header->method / 64] >> header->method % 64 & 1 &&
            (!has_oui || wants->oui == (uint32_t)(oui[0] << 16 | oui[1] << 8 | oui[2])) &&
            (!oldest || !each->claims || each->claims(each, mad)))
            oldest = each;
    }
    return oldest;
}

static struct mad_agent *find_asker(const struct device *device, const struct umad_hdr *response)
{
    struct mad_agent *each = LIST_FIRST(&agents);

    while (each && (each->device != device || each->number != be64toh(response->tid) >> 32))
        each = LIST_NEXT(each, entry);
    return each;
}

static bool end_directed_route(ib_user_mad_t *mad)
{
    struct umad_smp *smp = (struct umad_smp *)mad->data;

    if (be16toh(smp->status) & UMAD_SMP_DIRECTION) {
        const bool has_returned = smp->hop_ptr <= 1;

        smp->hop_ptr = 0;
        return has_returned;
    }
    if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS || smp->hop_ptr != smp->hop_cnt)
        return false;
    smp->return_path[smp->hop_ptr] = smp->hop_ptr ? ONLY_PORT : 0;
    return true;
}

static void take_ack(struct mad_transfer *transfer, const ib_user_mad_t *ack)
{
    if (!transfer || !rmpp_take_ack(transfer, ack))
        return;
    transmit(transfer);
    if (!timeout_ms(transfer))
        end(transfer, NULL, 0);
}

void mad_receive(struct device *device, ib_user_mad_t *mad)
{
    const struct umad_hdr *header = header_of(mad);
    ib_user_mad_t *whole = mad;
    size_t bytes = MAD_BYTES;

    if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && !end_directed_route(mad))
        return;
    struct mad_transfer *transfer = find_transfer(device, mad);
    struct mad_agent *agent = transfer              ? transfer->agent
                              : is_response(header) ? find_asker(device, header)
                                                    : find_listener(device, mad);
    if (!agent)
        return;
    if (rmpp_is_active(agent, mad) && mad_packet(mad)->rmpp_hdr.rmpp_type != RMPP_DATA) {
        take_ack(transfer, mad);
        return;
    }
    if (rmpp_is_active(agent, mad))
        whole = rmpp_take_data(agent, mad, &bytes);
    if (whole && !is_response(header))
        agent->deliver(agent, whole, bytes, NULL);
    else if (whole && transfer)
        end(transfer, whole, bytes);
    else if (transfer)
        start_timer(transfer);
    if (whole != mad)
        free(whole);
}

static struct mad_transfer *find_overdue(void)
{
    struct mad_transfer *each = LIST_FIRST(&transfers);

    for (; each; each = LIST_NEXT(each, entry)) {
        if (each->deadline_ns <= now_ns(NULL) && each->wall_deadline_ns <= wall_ns())
            break;
        if (each->deadline_ns <= now_ns(NULL))
            each->deadline_ns = now_ns(NULL) + timeout_ms(each) * NS_PER_MS;
    }
    return each;
}

uint64_t mad_run_timers(void)
{
    uint64_t next_ns = CM_NEVER;

    for (struct mad_transfer *overdue; (overdue = find_overdue());) {
        if (overdue->retries_left-- == 0) {
            give_up(overdue);
            continue;
        }
        overdue->sent = overdue->acknowledged;
        transmit(overdue);
    }
    for (struct mad_transfer *each = LIST_FIRST(&transfers); each; each = LIST_NEXT(each, entry))
        next_ns = MIN(next_ns, each->deadline_ns);
    return next_ns;
}
