// An RFDTS sender, by WRITE with immediate. A message is a run of the ring, where it lies, and a
// trailer. The ring is too short to wait for the server's commit, so the ACK frees it.
#include "stream.h"

#include <string.h>

#include "sw/cm/cm_port.h"
#include "sw/rfdts/wire.h"

#define FIRST_PAUSE_NS 10000000U
#define LONGEST_PAUSE_NS 1000000000U
#define PROBE_NS 2000000000U

enum {
    SENDS = 8,
    STATUSES = 2 * WIRE_STATUSES,
    SERVER_SLOTS = 256,
    MESSAGE_BYTES = HCA_BOARD_RING_BYTES / 4,
    PUMP_TURNS = 1024, // About 3 ms.
    MTU_1024 = 2,
    HOP_LIMIT = 64,
    RETRIES = 7,
    RNR_RETRY_FOR_EVER = 7,
    OWN_ACK_TIMEOUT = 12, // 17 ms. Records overflow for as long as a lost packet is waited for.
};

_Static_assert(SENDS + STATUSES == STREAM_COMPLETIONS, "when a QP fails, all of it completes");

static struct {
    const struct host *host;
    struct cm *cm;
    struct hca_qp *qp; // NULL without a server.
    struct cm_route route;
    struct cm_connection connection;
    struct wire_hello hello; // Its position counts the records freed, and `dropped` is current.
    struct wire_welcome welcome;
    uint32_t capacity, slot_bytes;

    enum { PAUSED, CONNECTING, CONNECTED } state;
    uint64_t due_ns; // The end of the pause, or the next probe.
    uint32_t pause_ns;
    bool has_begun;

    uint32_t next, next_place;    // The first record that has not been posted, and where it is.
    uint32_t sends, finished;     // Of this connection, probes included,
    uint32_t messages, committed; // and without them.
    struct hca_prepared request;
    struct wire_trailer trailers[SENDS];
    struct wire_status statuses[STATUSES];
} stream;

static struct hca_sge sge_of(uintptr_t address, uint32_t bytes)
{
    return (struct hca_sge){address, bytes, stream.host->key};
}

static void free_records(uint32_t count)
{
    stream.hello.position += count;
    BOARD_REGISTER(STREAM_FREED) = (uint32_t)stream.hello.position;
}

static void pause(void)
{
    const struct hca_qp_attributes reset = {.change = HCA_QP_CHANGE_STATE_MASK,
                                            .state = HCA_QP_STATE_RESET};

    if (hca_modify_qp(stream.qp, &reset))
        board_halt();
    cm_close(stream.cm, &stream.connection);
    stream.state = PAUSED;
    stream.due_ns = board_now_ns(NULL) + stream.pause_ns;
    stream.pause_ns =
        stream.pause_ns < LONGEST_PAUSE_NS / 2 ? 2 * stream.pause_ns : LONGEST_PAUSE_NS;
}

static bool expect_status(uint32_t index)
{
    const struct hca_sge sge = sge_of((uintptr_t)&stream.statuses[index], sizeof *stream.statuses);

    return !hca_post_recv(stream.qp, &(struct hca_recv_request){index, &sge, 1}, 1, NULL);
}

static bool connect(void)
{
    const struct hca_qp_attributes init = {
        .change = HCA_QP_CHANGE_STATE_MASK | HCA_QP_CHANGE_ACCESS_MASK, .state = HCA_QP_STATE_INIT};
    const struct cm_path path = {.mtu = MTU_1024,
                                 .hop_limit = HOP_LIMIT,
                                 .ack_timeout = CM_USUAL_ACK_TIMEOUT,
                                 .retry_count = RETRIES};
    const struct cm_offer offer = {hca_qp_number(stream.qp), .rnr_retry = RNR_RETRY_FOR_EVER};
    bool ready = !hca_modify_qp(stream.qp, &init);

    for (uint32_t index = 0; index < STATUSES; index++)
        ready = ready && expect_status(index);
    stream.state = CONNECTING;
    cm_forget(stream.cm, &stream.connection);
    return ready && cm_connect(stream.cm, &stream.connection, &stream.route, &path, &offer,
                               &stream.hello, sizeof stream.hello);
}

static bool prepare_request(void)
{
    const struct hca_sge sges[] = {sge_of(HCA_BOARD_RAM_BYTES, stream.hello.record_bytes),
                                   sge_of((uintptr_t)stream.trailers, sizeof *stream.trailers)};
    const struct hca_send_request request = {.op = HCA_WQE_OP_WRITE_IMM,
                                             .flags = HCA_SEND_SIGNALLED,
                                             .sges = sges,
                                             .num_sges = 2,
                                             .remote_key = stream.welcome.key};

    return !hca_prepare_send(stream.qp, &request, &stream.request);
}

// The server may have records whose ACK never came, but none that were not posted.
static bool take_welcome(const struct cm_event *event)
{
    struct cm_connection own = stream.connection;

    memcpy(&stream.welcome, event->data, sizeof stream.welcome);
    const uint64_t known = stream.welcome.position - stream.hello.position;
    own.terms.path.ack_timeout = OWN_ACK_TIMEOUT;
    if (stream.welcome.magic != WIRE_MAGIC || stream.welcome.version != WIRE_VERSION ||
        known > BOARD_REGISTER(STREAM_WRITTEN) - (uint32_t)stream.hello.position ||
        cm_start_qp(stream.host->device, stream.qp, &own, &own.terms.local) || !prepare_request() ||
        !cm_establish(stream.cm, &stream.connection))
        return false;

    if (!stream.has_begun)
        BOARD_REGISTER(STREAM_CAPACITY) = stream.capacity;
    free_records((uint32_t)known);
    stream.has_begun = true;
    stream.state = CONNECTED;
    stream.pause_ns = FIRST_PAUSE_NS;
    stream.due_ns = 0;
    stream.next = (uint32_t)stream.hello.position;
    stream.next_place = (uint32_t)(stream.hello.position % stream.capacity);
    stream.sends = stream.finished = stream.messages = stream.committed = 0;
    return true;
}

static void count_drops(void)
{
    const uint32_t dropped = BOARD_REGISTER(STREAM_DROPPED) + BOARD_REGISTER(STREAM_MALFORMED);

    stream.hello.dropped += dropped - (uint32_t)stream.hello.dropped;
}

static bool has_credit(void)
{
    return stream.messages - stream.committed < SERVER_SLOTS;
}

// Makes `request` the next message.
static void address_message(uint32_t count)
{
    const uint32_t bytes = count * stream.hello.record_bytes;
    struct wire_trailer *trailer = &stream.trailers[stream.sends++ % SENDS];
    struct hca_prepared *request = &stream.request;

    count_drops();
    trailer->dropped = (uint32_t)stream.hello.dropped;
    trailer->records = count;
    request->sges[0].address = HCA_BOARD_RAM_BYTES + stream.next_place * stream.hello.record_bytes;
    request->sges[0].length = bytes;
    request->sges[1].address = (uintptr_t)trailer;
    request->header.length = request->header.immediate = bytes + sizeof *trailer;
    request->header.remote_address =
        stream.welcome.address + stream.messages++ % SERVER_SLOTS * stream.slot_bytes;
    stream.next += count;
    stream.next_place =
        stream.next_place + count == stream.capacity ? 0 : stream.next_place + count;
}

// A quiet link takes whatever there is at once, and a busy one only the longest messages.
static uint32_t records_due(void)
{
    const uint32_t waiting = BOARD_REGISTER(STREAM_WRITTEN) - stream.next;
    const uint32_t to_end = stream.capacity - stream.next_place;
    const uint32_t most = to_end < stream.hello.pack ? to_end : stream.hello.pack;
    const uint32_t under_way = stream.sends - stream.finished;

    if (under_way == SENDS || !has_credit())
        return 0;
    return waiting >= most ? most : under_way ? 0 : waiting;
}

static void finish_send(uint32_t count)
{
    stream.finished++;
    stream.due_ns = 0;
    free_records(count);
}

// The CPU has 3,700 cycles for each message, which is enough only while it stays in its 2 KiB of
// instruction cache. So this is all in one piece, and runs until something else needs attention.
__attribute__((flatten, noinline)) static bool pump(void)
{
    for (unsigned turn = 0; turn < PUMP_TURNS; turn++) {
        const uint32_t count = records_due();
        uint64_t sent = 0;

        if (count) {
            address_message(count);
            if (hca_post_prepared(stream.qp, &stream.request, count))
                return false;
        }
        const enum hca_next next = hca_poll_sent(stream.qp, &sent);
        if (next == HCA_NEXT_OTHER)
            break;
        if (next == HCA_NEXT_SENT)
            finish_send((uint32_t)sent);
    }
    return true;
}

// Finds out if a silent server has died. With credit, it is an empty message, which tells of drops.
static bool probe_if_due(void)
{
    struct hca_send_request request = {.op = HCA_WQE_OP_WRITE, .flags = HCA_SEND_SIGNALLED};
    const uint64_t now_ns = board_now_ns(NULL);

    if (!stream.due_ns)
        stream.due_ns = now_ns + PROBE_NS;
    if (now_ns < stream.due_ns)
        return true;
    if (has_credit()) {
        address_message(0);
        request.op = HCA_WQE_OP_WRITE_IMM;
        request.sges = &stream.request.sges[1];
        request.num_sges = 1;
        request.immediate = stream.request.header.immediate;
        request.remote_address = stream.request.header.remote_address;
        request.remote_key = stream.welcome.key;
    } else {
        stream.sends++;
    }
    return !hca_post_send(stream.qp, &request, 1, NULL);
}

static bool take_status(const struct hca_completion *completion)
{
    const struct wire_status *status = &stream.statuses[completion->id];
    const uint32_t committed = (uint32_t)status->messages;

    if (completion->length < offsetof(struct wire_status, cause) || status->verdict != WIRE_GO_ON ||
        committed - stream.committed > stream.messages - stream.committed)
        return false;
    stream.committed = committed;
    return expect_status((uint32_t)completion->id);
}

bool stream_start(const struct host *host, struct cm *cm)
{
    const uint32_t kind = BOARD_REGISTER(STREAM_KIND);
    const uint32_t record_bytes = sizeof(uint64_t) * (kind & HCA_STREAM_KIND_BEATS_MASK);
    const struct hca_qp_config config = {
        host->cq, host->cq, {SENDS, STATUSES, 2, 1, 0}, .user = NULL};
    struct hca_network network;

    BOARD_REGISTER(STREAM_CAPACITY) = 0;
    if (hca_query_network(host->device, 0, &network))
        return false;
    if (!network.server || !record_bytes)
        return true;

    stream.host = host;
    stream.cm = cm;
    stream.route = (struct cm_route){.local.port = RFDTS_PORT,
                                     .remote.port = network.server_port,
                                     .space = CM_SPACE_TCP,
                                     .service = CM_SERVICE_RC};
    memcpy(&stream.route.local.ip, hca_ipv4_route(network.ipv4).destination, HCA_GID_BYTES);
    memcpy(&stream.route.remote.ip, hca_ipv4_route(network.server).destination, HCA_GID_BYTES);
    stream.hello =
        (struct wire_hello){.magic = WIRE_MAGIC,
                            .version = WIRE_VERSION,
                            .method = RFDTS_WRITE_IMM,
                            .format = kind >> HCA_STREAM_KIND_FORMAT_SHIFT,
                            .source = (uint8_t)network.ipv4,
                            .pack = (MESSAGE_BYTES - sizeof(struct wire_trailer)) / record_bytes,
                            .record_bytes = record_bytes,
                            .slots = SERVER_SLOTS,
                            .stream = (uint64_t)network.ipv4 << 32 | board_random(NULL)};
    stream.hello.run = (uint32_t)stream.hello.stream;
    stream.capacity = HCA_BOARD_RING_BYTES / record_bytes;
    stream.slot_bytes = (uint32_t)wire_slot_bytes(record_bytes, stream.hello.pack);
    stream.pause_ns = FIRST_PAUSE_NS;
    return !hca_create_qp(host->pd, &config, &stream.qp);
}

void stream_poll(void)
{
    if (!stream.qp)
        return;
    bool goes_on = true;

    count_drops();
    if (stream.state == CONNECTED)
        goes_on = pump() && (stream.sends != stream.finished || probe_if_due());
    else if (stream.state == PAUSED && board_now_ns(NULL) >= stream.due_ns)
        goes_on = !BOARD_REGISTER(BOARD_LINK) || connect();
    if (!goes_on)
        pause();
}

bool stream_is_wanted(void)
{
    return stream.qp;
}

bool stream_is_connected(void)
{
    return stream.state == CONNECTED;
}

bool stream_take_event(const struct cm_connection *connection, const struct cm_event *event)
{
    if (connection != &stream.connection)
        return false;
    if (stream.state != PAUSED && (event->kind != CM_EVENT_REPLY || !take_welcome(event)))
        pause();
    return true;
}

bool stream_take_completion(const struct hca_completion *completion)
{
    if (completion->qp != stream.qp)
        return false;
    const bool succeeded = completion->status == HCA_CQE_STATUS_OK;

    if (succeeded && completion->kind == HCA_CQE_KIND_SEND)
        finish_send((uint32_t)completion->id);
    else if (!succeeded || !take_status(completion))
        pause();
    return true;
}
