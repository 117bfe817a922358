// Control: a sender connects, and connects again, until a server has all of its source's records.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "sw/rfdts/comm_outlet.h"

enum {
    USUAL_MESSAGE_BYTES = 4096,
    USUAL_RING_BYTES = 1 << 20,
    FEWEST_SLOTS = 16,
    MOST_SLOTS = 256,
    RESOLVE_MS = 2000,
    TICK_MS = 100,
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
};

struct sender { // NOLINT(clang-analyzer-optin.performance.Padding): `end` must be first.
    struct rfdts end;
    struct acquisition acquisition;
    struct rfdts_sender options;
    struct sockaddr_storage remote, local;
    char server[64];
    struct wire_hello hello;

    uint64_t alone_since_ns, stopped_ns; // 0 while connected, and while the source is at work.
    char obstacle[RFDTS_TEXT_BYTES];     // The last that was told of.
};

// For an end that the source or the user has asked for.
static void conclude(struct sender *sender)
{
    const struct acquisition *acquisition = &sender->acquisition;
    struct rfdts *end = &sender->end;

    if (acquisition->over && *acquisition->failure)
        rfdts_fail(end, "%s", acquisition->failure);
    else if (acquisition->over && acquisition->ended && end->records >= end->acquired)
        rfdts_decide(end, RFDTS_DONE);
    else
        rfdts_decide(end, RFDTS_STOPPED);
}

// Decides the end if its time has come. The control thread asks this between any two waits.
static bool goes_on(struct sender *sender)
{
    const struct acquisition *acquisition = &sender->acquisition;
    struct rfdts *end = &sender->end;
    const uint64_t now_ns = steady_ns(), patience_ns = sender->options.wait_seconds * SECOND;
    const bool failed = acquisition->over && *acquisition->failure;

    if (end->outcome != RFDTS_RUNNING)
        return false;
    if (!sender->stopped_ns && (end->stopping || failed))
        sender->stopped_ns = now_ns;
    if (sender->stopped_ns && now_ns - sender->stopped_ns > GRACE_NS)
        conclude(sender);
    if (sender->alone_since_ns && (end->stopping || (failed && end->records >= end->acquired)))
        conclude(sender);
    if (sender->alone_since_ns && patience_ns && now_ns - sender->alone_since_ns > patience_ns)
        rfdts_fail(end, "no server at %s for %u s: %s", sender->server,
                   sender->options.wait_seconds,
                   *sender->obstacle ? sender->obstacle : "it does not answer");
    return end->outcome == RFDTS_RUNNING;
}

static void explain_rejection(struct sender *sender, const struct event *event, char *cause)
{
    struct wire_refusal refusal;

    memcpy(&refusal, event->data, sizeof(refusal));
    if (refusal.magic != WIRE_MAGIC) {
        rfdts_explain(cause, "no server listens there");
        return;
    }
    rfdts_quote_peer(cause, refusal.cause, sizeof(refusal.cause));
    if (!refusal.for_now)
        rfdts_fail(&sender->end, "%s refuses: %s", sender->server, cause);
}

// Waits for the event that a call leads to, given what the call returned.
static bool await(struct sender *sender, int result, enum rdma_cm_event_type wanted,
                  struct event *event, char *cause)
{
    if (result)
        return rfdts_explain(cause, "%s", strerror(errno));
    while (goes_on(sender)) {
        if (!rfdts_next_event(&sender->end, TICK_MS, event))
            continue;
        if (event->type == wanted)
            return true;
        if (event->type == RDMA_CM_EVENT_REJECTED)
            explain_rejection(sender, event, cause);
        else if (event->type == RDMA_CM_EVENT_ADDR_ERROR)
            rfdts_explain(cause, "no RDMA device reaches it");
        else
            rfdts_explain(cause, "%s", rdma_event_str(event->type));
        break;
    }
    return false;
}

static bool connect_outlet(struct sender *sender, struct outlet *outlet)
{
    struct rfdts *end = &sender->end;
    struct rdma_cm_id *id = outlet->comm.id;
    struct sockaddr *local = sender->local.ss_family ? (struct sockaddr *)&sender->local : NULL;
    char *cause = outlet->comm.cause;
    uint8_t timeout = end->tuning.ack_timeout;
    struct event event;

    if (!await(sender, rdma_resolve_addr(id, local, (struct sockaddr *)&sender->remote, RESOLVE_MS),
               RDMA_CM_EVENT_ADDR_RESOLVED, &event, cause))
        return false;
    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof(timeout));
    if (!await(sender, rdma_resolve_route(id, RESOLVE_MS), RDMA_CM_EVENT_ROUTE_RESOLVED, &event,
               cause))
        return false;
    if (!rfdts_outlet_open(outlet, &sender->hello)) {
        if (!end->connections) // Later, it is more likely that the device is being reset.
            rfdts_fail(end, "%s", cause);
        return false;
    }

    struct rdma_conn_param terms = {
        .private_data = &sender->hello,
        .private_data_len = sizeof(sender->hello),
        .responder_resources = outlet->method == RFDTS_READ ? outlet->comm.responder_depth : 0,
        .retry_count = MOST_RETRIES,
        .rnr_retry_count = RETRY_FOR_EVER};
    if (!await(sender, rdma_connect(id, &terms), RDMA_CM_EVENT_ESTABLISHED, &event, cause))
        return false;
    memcpy(&outlet->welcome, event.data, sizeof(outlet->welcome));
    if (outlet->welcome.magic == WIRE_MAGIC && outlet->welcome.version == WIRE_VERSION &&
        outlet->welcome.position >= sender->hello.position)
        return true;
    rfdts_fail(end, "%s is no RFDTS server of version %d", sender->server, WIRE_VERSION);
    return false;
}

// The server wants no more, which is as planned only if the source has no more.
static void finish_with_server(struct sender *sender)
{
    struct rfdts *end = &sender->end;

    while (goes_on(sender) && !sender->acquisition.over && end->acquired <= end->records)
        nap(MILLISECOND);
    if (end->acquired > end->records && !sender->stopped_ns)
        rfdts_decide(end, RFDTS_CUT_OFF);
    conclude(sender);
}

static void stream(struct sender *sender, struct outlet *outlet)
{
    struct rfdts *end = &sender->end;
    char *cause = outlet->comm.cause;
    struct event event;

    if (outlet->welcome.position)
        rfdts_notice(end, "connected to %s, and going on from record %" PRIu64, sender->server,
                     outlet->welcome.position);
    else
        rfdts_notice(end, "connected to %s", sender->server);
    end->records = sender->acquisition.wanted = outlet->welcome.position;
    sender->alone_since_ns = 0;
    *sender->obstacle = '\0';
    end->connected++;
    end->connections++;
    rfdts_pool_lend(end->pool, &outlet->comm.task);
    while (!rfdts_pool_collect(end->pool)) {
        const bool happened = rfdts_next_event(end, TICK_MS, &event);

        if (!goes_on(sender) || (happened && (event.type == RDMA_CM_EVENT_DISCONNECTED ||
                                              event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)))
            outlet->comm.task.cancelled = true;
    }
    rdma_disconnect(outlet->comm.id);
    end->connected--;

    if (outlet->delivered)
        conclude(sender);
    else if (outlet->verdict == WIRE_ENOUGH)
        finish_with_server(sender);
    else if (outlet->verdict == WIRE_MALFORMED ||
             (outlet->verdict == WIRE_FAILED && !sender->options.outlast_failure))
        rfdts_fail(end, "the server at %s has failed: %s", sender->server, cause);
    if (!*cause)
        rfdts_explain(cause, "it has disconnected");
    sender->alone_since_ns = steady_ns();
}

static void attempt(struct sender *sender)
{
    struct rfdts *end = &sender->end;
    struct outlet *outlet = calloc(1, sizeof(*outlet));

    if (!outlet || rdma_create_id(end->events, &outlet->comm.id, NULL, RDMA_PS_TCP)) {
        rfdts_fail(end, "cannot begin a connection: %s", strerror(errno));
        free(outlet);
        return;
    }
    outlet->acquisition = &sender->acquisition;
    if (connect_outlet(sender, outlet))
        stream(sender, outlet);
    if (goes_on(sender) && strcmp(outlet->comm.cause, sender->obstacle) != 0) {
        rfdts_explain(sender->obstacle, "%s", outlet->comm.cause);
        rfdts_notice(end, "waiting for %s: %s", sender->server, sender->obstacle);
    }
    rfdts_outlet_close(outlet);
    rdma_destroy_id(outlet->comm.id);
    free(outlet);
}

static void run(struct rfdts *end)
{
    struct sender *sender = (struct sender *)end;
    struct event none;

    sender->alone_since_ns = steady_ns();
    for (int pause_ms = FIRST_PAUSE_MS; goes_on(sender);) {
        const unsigned connections = end->connections;

        attempt(sender);
        if (end->connections != connections)
            pause_ms = FIRST_PAUSE_MS;
        if (goes_on(sender))
            rfdts_next_event(end, pause_ms, &none);
        pause_ms = 2 * pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : LONGEST_PAUSE_MS;
    }
    rfdts_acquisition_join(&sender->acquisition);
}

static void release(struct rfdts *end)
{
    rfdts_acquisition_close(&((struct sender *)end)->acquisition);
}

static bool choose_sizes(struct rfdts_sender *options, char *error)
{
    const uint32_t room = USUAL_MESSAGE_BYTES - sizeof(struct wire_trailer);

    if (!options->source)
        return rfdts_explain(error, "a sender needs a source");
    if ((unsigned)options->method > RFDTS_READ || (unsigned)options->format > UINT8_MAX)
        return rfdts_explain(error, "there is no such method or format");
    if (!options->pack)
        options->pack = options->record_bytes && options->record_bytes < room
                            ? room / options->record_bytes
                            : 1;
    if (!options->slots) {
        const uint64_t slot_bytes = wire_slot_bytes(options->record_bytes, options->pack);

        options->slots = MOST_SLOTS;
        while (options->slots > FEWEST_SLOTS && options->slots * slot_bytes > USUAL_RING_BYTES)
            options->slots /= 2;
    }
    const char *limit = rfdts_slots_check(options->record_bytes, options->pack, options->slots);
    return !limit || rfdts_explain(error, "%s", limit);
}

static bool set_up(struct sender *sender, char *error)
{
    const struct rfdts_sender *options = &sender->options;
    uint64_t random[2];

    rfdts_print_address((struct sockaddr *)&sender->remote, sender->server, sizeof(sender->server));
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return rfdts_explain(error, "cannot get random numbers: %s", strerror(errno));
    sender->hello = (struct wire_hello){.magic = WIRE_MAGIC,
                                        .version = WIRE_VERSION,
                                        .method = options->method ?: DEFAULT_METHOD,
                                        .format = options->format,
                                        .pack = options->pack,
                                        .record_bytes = options->record_bytes,
                                        .slots = options->slots,
                                        .stream = options->stream ?: random[0],
                                        .run = (uint32_t)random[1]};
    sender->acquisition.end = &sender->end;
    sender->acquisition.options = options;
    return rfdts_acquisition_open(&sender->acquisition, &sender->hello) ||
           rfdts_explain(error, "cannot make the slots: %s", strerror(errno));
}

static bool check_options(struct rfdts_sender *options, struct sockaddr_storage *remote,
                          struct sockaddr_storage *local, char *error)
{
    return choose_sizes(options, error) &&
           rfdts_parse_address(options->address, RFDTS_PORT, remote, error) &&
           (!options->local || rfdts_parse_address(options->local, 0, local, error));
}

bool rfdts_check_sender(const struct rfdts_sender *sender, char error[RFDTS_TEXT_BYTES])
{
    struct rfdts_sender options = *sender;
    struct sockaddr_storage address;

    return check_options(&options, &address, &address, error);
}

struct rfdts *rfdts_send(const struct rfdts_sender *given, char error[RFDTS_TEXT_BYTES])
{
    struct rfdts_sender options = *given;
    struct sockaddr_storage remote = {0}, local = {0};

    if (!check_options(&options, &remote, &local, error))
        return NULL;
    struct rfdts *end = rfdts_end_open(sizeof(struct sender), &options.tuning, 1, 1, error);
    struct sender *sender = (struct sender *)end;

    if (!end)
        return NULL;
    end->run = run;
    end->release = release;
    end->notice = options.notice;
    end->user = options.user;
    sender->options = options;
    sender->remote = remote;
    sender->local = local;
    return rfdts_end_start(end, set_up(sender, error), error);
}
