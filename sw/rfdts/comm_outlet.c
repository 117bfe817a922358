#include "sw/rfdts/comm_outlet.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INLINE_BYTES = 224, SPARE_SENDS = 32 };

void rfdts_quote_peer(char text[RFDTS_TEXT_BYTES], const char *said, size_t bytes)
{
    size_t i = 0;

    for (; i < bytes && i < RFDTS_TEXT_BYTES - 1 && said[i]; i++)
        text[i] = said[i] >= ' ' && said[i] <= '~' ? said[i] : '?';
    text[i] = '\0';
}

// Messages are numbered here as in the ring, and on the wire from the first one's slot.
static uint64_t wire_number(const struct outlet *outlet, uint64_t number)
{
    return number - (outlet->first & -(uint64_t)outlet->acquisition->slots.count);
}

// Takes out the records that the server has, adds the trailer, and gives the length.
static uint32_t seal(const struct outlet *outlet, uint64_t number)
{
    const struct acquisition *acquisition = outlet->acquisition;
    const uint32_t record_bytes = acquisition->options->record_bytes;
    struct message *message = message_at(acquisition, number);
    uint8_t *slot = slot_at(&acquisition->slots, number);

    if (message->position < outlet->welcome.position) {
        const uint64_t known = outlet->welcome.position - message->position;
        const uint32_t cut = known < message->records ? known : message->records;

        message->position += cut;
        message->records -= cut;
        memmove(slot, slot + cut * record_bytes, message->records * record_bytes);
    }
    const struct wire_trailer trailer = {
        message->ready_ns, (uint32_t)acquisition->end->dropped, message->records, message->ends,
        wire_lap(wire_number(outlet, number), acquisition->slots.count)};

    memcpy(slot + message->records * record_bytes, &trailer, sizeof(trailer));
    return message->records * record_bytes + sizeof(trailer);
}

static void free_loose(struct ibv_mr **loose)
{
    void *memory = *loose ? (*loose)->addr : NULL;

    if (*loose)
        ibv_dereg_mr(*loose);
    free(memory);
    *loose = NULL;
}

// What the pool spares: memory and a key for this message alone.
static struct ibv_sge copy_loose(struct outlet *outlet, uint64_t number, struct ibv_sge data)
{
    struct ibv_mr **loose = &outlet->loose[number & (outlet->acquisition->slots.count - 1)];
    void *memory = malloc(data.length);

    *loose = memory ? ibv_reg_mr(outlet->comm.pd, memory, data.length, 0) : NULL;
    if (!*loose) {
        free(memory);
        rfdts_explain(outlet->comm.cause, "cannot register a message");
        return data;
    }
    memcpy(memory, (const void *)(uintptr_t)data.addr, data.length);
    return (struct ibv_sge){(uintptr_t)memory, data.length, (*loose)->lkey};
}

static void push(struct outlet *outlet, uint64_t number)
{
    static const enum ibv_wr_opcode opcodes[] = {[RFDTS_SEND] = IBV_WR_SEND,
                                                 [RFDTS_WRITE_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM,
                                                 [RFDTS_WRITE_POLL] = IBV_WR_RDMA_WRITE};
    const struct slots *slots = &outlet->acquisition->slots;
    struct ibv_sge data = comm_sge(&outlet->comm, slot_at(slots, number), seal(outlet, number));

    if (outlet->loose)
        data = copy_loose(outlet, number, data);
    struct ibv_send_wr *send =
        rfdts_requests_send(&outlet->comm.requests, opcodes[outlet->method], data, false, 0);
    const uint32_t indent =
        outlet->method == RFDTS_WRITE_POLL ? slots->slot_bytes - data.length : 0;

    send->imm_data = htobe32(data.length);
    send->wr.rdma.remote_addr = outlet->welcome.address + slot_offset(slots, number) + indent;
    send->wr.rdma.rkey = outlet->welcome.key;
}

// Announces the messages from `next` on that are of its length, and says how many those are.
static uint32_t announce(struct outlet *outlet, uint64_t head)
{
    const uint32_t length = seal(outlet, outlet->next);
    uint32_t run = 1;

    while (outlet->next + run < head && run < WIRE_MAX_RUN &&
           seal(outlet, outlet->next + run) == length)
        run++;
    rfdts_requests_send(&outlet->comm.requests, IBV_WR_SEND_WITH_IMM, (struct ibv_sge){0}, false, 0)
        ->imm_data = htobe32(run << WIRE_RUN_SHIFT | length);
    return run;
}

static bool post_messages(struct outlet *outlet)
{
    const uint64_t head = ring_head(&outlet->acquisition->ring), before = outlet->next;

    while (outlet->next < head && requests_have_room(&outlet->comm.requests)) {
        if (outlet->method == RFDTS_READ)
            outlet->next += announce(outlet, head);
        else
            push(outlet, outlet->next++);
    }
    return outlet->next != before;
}

static void take_status(struct outlet *outlet, const struct wire_status *status, uint32_t bytes)
{
    struct acquisition *acquisition = outlet->acquisition;
    struct rfdts *end = acquisition->end;
    const size_t fixed = offsetof(struct wire_status, cause);
    const uint64_t tail = ring_tail(&acquisition->ring);

    if (bytes < fixed || status->messages < tail - outlet->first ||
        status->messages > outlet->next - outlet->first || status->verdict > WIRE_MALFORMED) {
        outlet->verdict = WIRE_MALFORMED;
        rfdts_explain(outlet->comm.cause, "its status makes no sense");
        return;
    }
    for (uint64_t number = tail; outlet->loose && number < outlet->first + status->messages;)
        free_loose(&outlet->loose[number++ & (acquisition->slots.count - 1)]);
    end->records = status->position;
    end->bytes = status->position * acquisition->options->record_bytes;
    ring_release(&acquisition->ring, outlet->first + status->messages);
    outlet->verdict = status->verdict;
    if (outlet->verdict >= WIRE_FAILED)
        rfdts_quote_peer(outlet->comm.cause, status->cause, bytes - fixed);
}

static void expect_status(struct outlet *outlet, const struct wire_status *buffer)
{
    rfdts_requests_receive(&outlet->comm.requests,
                           comm_sge(&outlet->comm, buffer, sizeof(*buffer)));
}

static enum progress step(struct task *task, uint64_t now_ns)
{
    struct outlet *outlet = (struct outlet *)task;
    struct comm *comm = &outlet->comm;
    const struct acquisition *acquisition = outlet->acquisition;
    // What was said before a disconnection is still taken.
    const bool cancelled = task->cancelled, acquired_all = acquisition->over;
    struct ibv_wc completions[COMPLETIONS_PER_TURN];
    const bool posted = !cancelled && post_messages(outlet);

    if (posted) {
        comm->last_sent_ns = now_ns;
    } else if (comm_should_probe(comm, now_ns) && requests_have_room(&comm->requests)) {
        comm->last_sent_ns = now_ns - PROBE_NS;
        rfdts_requests_send(&comm->requests, IBV_WR_RDMA_WRITE, (struct ibv_sge){0}, true, 0);
    }
    rfdts_comm_post(comm);

    const int count = rfdts_comm_poll(comm, completions);
    for (int i = 0; i < count && outlet->verdict == WIRE_GO_ON; i++) {
        const struct wire_status *status = (const void *)(uintptr_t)completions[i].wr_id;

        if (completions[i].opcode & IBV_WC_RECV) {
            take_status(outlet, status, completions[i].byte_len);
            expect_status(outlet, status);
        } else {
            requests_finish(&comm->requests, &completions[i]);
        }
    }
    outlet->delivered =
        acquired_all && ring_tail(&acquisition->ring) == ring_head(&acquisition->ring);
    if (outlet->delivered || outlet->verdict != WIRE_GO_ON || *comm->cause || (cancelled && !count))
        return PROGRESS_OVER;
    return posted || count ? PROGRESS_SOME : PROGRESS_NONE;
}

bool rfdts_outlet_open(struct outlet *outlet, struct wire_hello *hello)
{
    struct acquisition *acquisition = outlet->acquisition;
    const struct rfdts *end = acquisition->end;
    const struct slots *slots = &acquisition->slots;
    const uint32_t longest = hello->record_bytes * hello->pack + sizeof(struct wire_trailer);
    const bool inlines = hello->method != RFDTS_READ &&
                         hello->record_bytes + sizeof(struct wire_trailer) <= MOST_INLINE_BYTES;
    const struct ibv_qp_cap capacity = {.max_send_wr = slots->count + SPARE_SENDS,
                                        .max_recv_wr = STATUS_BUFFERS,
                                        .max_inline_data = !inlines ? 0
                                                           : longest < MOST_INLINE_BYTES
                                                               ? longest
                                                               : MOST_INLINE_BYTES};

    outlet->comm.task.step = step;
    outlet->method = hello->method;
    outlet->first = outlet->next = ring_tail(&acquisition->ring);
    if (end->tuning.experiment->unpooled) {
        outlet->loose = calloc(slots->count, sizeof(struct ibv_mr *));
        if (!outlet->loose)
            return rfdts_explain(outlet->comm.cause, "out of memory");
    }
    if (!rfdts_comm_open(&outlet->comm, slots, capacity,
                         outlet->method == RFDTS_READ ? IBV_ACCESS_REMOTE_READ : 0,
                         end->tuning.batch))
        return false;
    for (unsigned i = 0; i < STATUS_BUFFERS; i++)
        expect_status(outlet, &slots->statuses[i]);
    rfdts_comm_post(&outlet->comm);

    hello->first_slot = outlet->first & (slots->count - 1);
    hello->position = end->records;
    hello->dropped = end->dropped;
    hello->address = outlet->method == RFDTS_READ ? (uintptr_t)slots->first : 0;
    hello->key = outlet->method == RFDTS_READ ? outlet->comm.mr->rkey : 0;
    return !*outlet->comm.cause;
}

void rfdts_outlet_close(struct outlet *outlet)
{
    for (uint32_t i = 0; outlet->loose && i < outlet->acquisition->slots.count; i++)
        free_loose(&outlet->loose[i]);
    free(outlet->loose);
    rfdts_comm_close(&outlet->comm);
}
