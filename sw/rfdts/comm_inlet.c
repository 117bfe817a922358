#include "sw/rfdts/comm_inlet.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A status is due for an eighth of the slots, or once the sender has been silent for REPORT_NS.
// Records wait no longer than COMMIT_NS for their commit, in any case.
#define REPORT_NS (200 * MILLISECOND)
#define COMMIT_NS (10 * MILLISECOND)

enum { MESSAGES_PER_TURN = 64, SHORT_STATUS_BYTES = offsetof(struct wire_status, cause) };

static uint32_t *length_of(const struct inlet *inlet, uint64_t number)
{
    return &inlet->lengths[number & (inlet->slots.count - 1)];
}

// Only a SEND needs a buffer: the slot of message `number`.
static void expect(struct inlet *inlet, uint64_t number)
{
    const uint32_t bytes = inlet->hello.method == RFDTS_SEND ? inlet->slots.slot_bytes : 0;

    rfdts_requests_receive(&inlet->comm.requests,
                           comm_sge(&inlet->comm, slot_at(&inlet->slots, number), bytes));
}

// Notes `run` messages of one length, if the sender has the credit for them.
static void note(struct inlet *inlet, uint64_t *count, uint32_t run, uint32_t bytes)
{
    if (*count + run - inlet->handled > inlet->slots.count || bytes > inlet->slots.slot_bytes ||
        bytes < sizeof(struct wire_trailer))
        inlet->malformed = true;
    while (!inlet->malformed && run--)
        *length_of(inlet, (*count)++) = bytes;
}

static void take_completion(struct inlet *inlet, const struct ibv_wc *completion)
{
    const uint32_t immediate =
        completion->wc_flags & IBV_WC_WITH_IMM ? be32toh(completion->imm_data) : 0;
    const enum rfdts_method method = inlet->hello.method;

    if (!(completion->opcode & IBV_WC_RECV)) {
        // Each request notes how many READs there had been, and those finish before it does.
        const uint32_t requested = requests_finish(&inlet->comm.requests, completion);

        if (method == RFDTS_READ)
            inlet->arrived += (uint32_t)(requested - inlet->arrived);
    } else if (method == RFDTS_READ) {
        note(inlet, &inlet->announced, immediate >> WIRE_RUN_SHIFT,
             immediate % (1U << WIRE_RUN_SHIFT));
        expect(inlet, 0);
    } else {
        note(inlet, &inlet->arrived, 1, method == RFDTS_SEND ? completion->byte_len : immediate);
    }
}

// An adapter writes a message in order, so its last byte shows that the rest is there.
static void watch_slots(struct inlet *inlet)
{
    while (inlet->arrived - inlet->handled < MESSAGES_PER_TURN &&
           inlet->arrived - inlet->reported < inlet->slots.count && !inlet->malformed) {
        const uint8_t *end = slot_at(&inlet->slots, inlet->arrived) + inlet->slots.slot_bytes;
        struct wire_trailer trailer;

        if (__atomic_load_n(end - 1, __ATOMIC_ACQUIRE) !=
            wire_lap(inlet->arrived, inlet->slots.count))
            return;
        memcpy(&trailer, end - sizeof(trailer), sizeof(trailer));
        inlet->malformed = trailer.records > inlet->hello.pack;
        note(inlet, &inlet->arrived, 1,
             trailer.records * inlet->hello.record_bytes + sizeof(trailer));
    }
}

static void read_slots(struct inlet *inlet)
{
    struct comm *comm = &inlet->comm;

    while (inlet->requested < inlet->announced && requests_have_room(&comm->requests)) {
        const uint64_t number = inlet->requested++;
        const bool is_last = inlet->requested == inlet->announced;
        struct ibv_send_wr *read = rfdts_requests_send(
            &comm->requests, IBV_WR_RDMA_READ,
            comm_sge(comm, slot_at(&inlet->slots, number), *length_of(inlet, number)),
            is_last || inlet->requested % (inlet->slots.count / 8 ?: 1) == 0,
            (uint32_t)inlet->requested);

        read->wr.rdma.remote_addr = inlet->hello.address + slot_offset(&inlet->slots, number);
        read->wr.rdma.rkey = inlet->hello.key;
    }
}

// Says whether there were any.
static bool handle_messages(struct inlet *inlet)
{
    const uint64_t before = inlet->handled;
    const uint64_t arrived_ns = inlet->arrived != before ? stamp_ns() : 0;
    const enum rfdts_method method = inlet->hello.method;

    while (inlet->handled < inlet->arrived && inlet->handled - before < MESSAGES_PER_TURN) {
        const uint32_t bytes = *length_of(inlet, inlet->handled);
        const uint32_t indent = method == RFDTS_WRITE_POLL ? inlet->slots.slot_bytes - bytes : 0;
        const enum handled result =
            rfdts_handle(inlet->handling, &inlet->stream,
                         slot_at(&inlet->slots, inlet->handled) + indent, bytes, arrived_ns);

        if (result != HANDLED) {
            inlet->malformed |= result == HANDLED_MALFORMED;
            inlet->arrived = inlet->handled; // Part of it may have been taken, so never again.
            inlet->leaving_since_ns = steady_ns();
            break;
        }
        if (method == RFDTS_SEND || method == RFDTS_WRITE_IMM)
            expect(inlet, inlet->handled);
        inlet->handled++;
    }
    return inlet->handled != before;
}

static enum wire_verdict verdict_of(const struct inlet *inlet)
{
    const enum rfdts_outcome outcome = inlet->handling->end->outcome;

    if (inlet->malformed)
        return WIRE_MALFORMED;
    if (!inlet->leaving_since_ns || outcome == RFDTS_STOPPED)
        return WIRE_GO_ON;
    return outcome == RFDTS_FAILED ? WIRE_FAILED : WIRE_ENOUGH;
}

static void commit(struct inlet *inlet)
{
    if (rfdts_commit(inlet->handling)) {
        inlet->committed.messages = inlet->handled - inlet->hello.first_slot;
        inlet->committed.position = inlet->stream.mark.position;
    }
    inlet->uncommitted_since_ns = 0;
}

// False if too many are under way.
static bool report(struct inlet *inlet, uint64_t now_ns)
{
    struct comm *comm = &inlet->comm;
    struct wire_status *status = &inlet->slots.statuses[inlet->statuses % WIRE_STATUSES];
    uint32_t *send = &inlet->status_sends[inlet->statuses % WIRE_STATUSES];

    if (!requests_have_finished(&comm->requests, *send) || !requests_have_room(&comm->requests))
        return false;
    commit(inlet);
    memcpy(status, &inlet->committed, SHORT_STATUS_BYTES);
    const enum wire_verdict verdict = status->verdict = verdict_of(inlet);
    if (verdict >= WIRE_FAILED)
        snprintf(status->cause, sizeof(status->cause), "%.110s",
                 inlet->malformed ? "it has had a malformed message" : inlet->handling->end->error);

    rfdts_comm_post(comm); // The receives that this gives credit for.
    rfdts_requests_send(
        &comm->requests, IBV_WR_SEND,
        comm_sge(comm, status, verdict >= WIRE_FAILED ? sizeof(*status) : SHORT_STATUS_BYTES), true,
        (uint32_t)inlet->requested);
    *send = comm->requests.issued;
    inlet->statuses++;
    comm->last_sent_ns = inlet->handled == inlet->reported ? now_ns - PROBE_NS : now_ns;
    inlet->reported = inlet->handled;
    return true;
}

static bool status_is_due(const struct inlet *inlet, uint64_t now_ns)
{
    if (inlet->handled == inlet->reported)
        return comm_should_probe(&inlet->comm, now_ns);
    return inlet->handled - inlet->reported >= inlet->slots.count / 8 || inlet->stream.mark.ended ||
           now_ns - inlet->last_handled_ns > REPORT_NS;
}

// Sends a last status, and says whether there is no more to wait for.
static bool has_left(struct inlet *inlet, uint64_t now_ns)
{
    const struct requests *requests = &inlet->comm.requests;

    if (!inlet->has_said_goodbye)
        inlet->has_said_goodbye = report(inlet, now_ns);
    return (inlet->has_said_goodbye && requests->finished == requests->issued) ||
           now_ns > inlet->leaving_since_ns + GRACE_NS;
}

static enum progress step(struct task *task, uint64_t now_ns)
{
    struct inlet *inlet = (struct inlet *)task;
    struct comm *comm = &inlet->comm;
    const bool cancelled = task->cancelled;
    struct ibv_wc completions[COMPLETIONS_PER_TURN];
    const int count = rfdts_comm_poll(comm, completions);
    bool handled = false, left = false;

    for (int i = 0; i < count; i++)
        take_completion(inlet, &completions[i]);
    if (!inlet->leaving_since_ns) {
        if (inlet->hello.method == RFDTS_WRITE_POLL)
            watch_slots(inlet);
        else if (inlet->hello.method == RFDTS_READ && !cancelled)
            read_slots(inlet);
        handled = handle_messages(inlet);
        if (!handled && (inlet->malformed || inlet->handling->end->outcome != RFDTS_RUNNING))
            inlet->leaving_since_ns = now_ns;
    }
    if (handled) {
        inlet->last_handled_ns = now_ns;
        inlet->uncommitted_since_ns = inlet->uncommitted_since_ns ?: now_ns;
    }
    if (inlet->uncommitted_since_ns && now_ns - inlet->uncommitted_since_ns > COMMIT_NS)
        commit(inlet);
    if (inlet->leaving_since_ns)
        left = has_left(inlet, now_ns);
    else if (!cancelled && status_is_due(inlet, now_ns))
        report(inlet, now_ns);
    rfdts_comm_post(comm);

    // What has arrived from a sender that has gone is still taken.
    if (left || ((cancelled || *comm->cause) && !count && !handled)) {
        commit(inlet);
        return PROGRESS_OVER;
    }
    return count || handled ? PROGRESS_SOME : PROGRESS_NONE;
}

bool rfdts_inlet_open(struct inlet *inlet, struct wire_welcome *welcome)
{
    const struct wire_hello *hello = &inlet->hello;
    const struct rfdts_tuning *tuning = &inlet->handling->end->tuning;
    const bool is_written = hello->method == RFDTS_WRITE_IMM || hello->method == RFDTS_WRITE_POLL;
    const uint32_t receives = hello->method == RFDTS_WRITE_POLL ? 0 : hello->slots;
    const struct ibv_qp_cap capacity = {
        .max_send_wr = 2 * WIRE_STATUSES + (hello->method == RFDTS_READ ? hello->slots : 0),
        .max_recv_wr = receives ?: 1,
        .max_inline_data = SHORT_STATUS_BYTES};

    inlet->comm.task.step = step;
    inlet->announced = inlet->requested = inlet->arrived = inlet->handled = inlet->reported =
        hello->first_slot;
    inlet->committed.position = inlet->first_position = inlet->stream.mark.position;
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): there are at least two.
    inlet->lengths = calloc(hello->slots, sizeof(*inlet->lengths));
    if (!inlet->lengths ||
        !rfdts_slots_open(&inlet->slots, hello, tuning->experiment->misalignment))
        return rfdts_explain(inlet->comm.cause, "cannot make the slots: %s", strerror(errno));
    if (!rfdts_comm_open(&inlet->comm, &inlet->slots, capacity,
                         is_written ? IBV_ACCESS_REMOTE_WRITE : 0, tuning->batch))
        return false;
    for (uint32_t i = 0; i < receives; i++)
        expect(inlet, hello->first_slot + i);
    rfdts_comm_post(&inlet->comm);

    *welcome = (struct wire_welcome){
        WIRE_MAGIC, WIRE_VERSION, is_written ? inlet->comm.mr->rkey : 0,
        is_written ? (uintptr_t)inlet->slots.first : 0, inlet->stream.mark.position};
    return !*inlet->comm.cause;
}

void rfdts_inlet_close(struct inlet *inlet)
{
    rfdts_comm_close(&inlet->comm);
    rfdts_slots_close(&inlet->slots);
    free(inlet->lengths);
}
