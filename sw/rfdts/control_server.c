// Control: a server admits senders, lends their connections to the pool, and remembers how far
// each stream has come.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/rfdts/comm_inlet.h"

enum { USUAL_CLIENTS = 256, BOOKMARKS = 8192 };

struct server {
    struct rfdts end;
    struct rfdts_server options;
    struct handling handling;
    struct rdma_cm_id *listener;
    struct inlet *inlets;

    // Of the streams that were last connected. A new one replaces the oldest.
    struct memory {
        struct rfdts_bookmark mark;
        uint64_t dropped;
    } memories[BOOKMARKS];
    size_t remembered;
};

static struct memory *recall(struct server *server, uint64_t stream)
{
    for (size_t i = 0; i < server->remembered && i < BOOKMARKS; i++) {
        struct memory *memory = &server->memories[(server->remembered - 1 - i) % BOOKMARKS];

        if (memory->mark.stream == stream)
            return memory;
    }
    return NULL;
}

static void remember(struct server *server, struct rfdts_bookmark mark, uint64_t dropped)
{
    *(recall(server, mark.stream) ?: &server->memories[server->remembered++ % BOOKMARKS]) =
        (struct memory){mark, dropped};
}

static void refuse(struct server *server, struct inlet *inlet, bool for_now, const char *cause)
{
    struct wire_refusal refusal = {WIRE_MAGIC, WIRE_VERSION, for_now, ""};

    snprintf(refusal.cause, sizeof(refusal.cause), "%.123s", cause);
    rdma_reject(inlet->comm.id, &refusal, sizeof(refusal));
    if (!for_now)
        rfdts_notice(&server->end, "%s is refused: %s", inlet->stream.peer, cause);
}

// Why this hello will never do, or NULL.
static const char *check_hello(const struct server *server, const struct inlet *inlet)
{
    const struct wire_hello *hello = &inlet->hello;
    const char *limit = rfdts_slots_check(hello->record_bytes, hello->pack, hello->slots);

    if (hello->magic != WIRE_MAGIC || hello->version != WIRE_VERSION)
        return "this server speaks version 1 of RFDTS";
    if (hello->method < RFDTS_SEND || hello->method > RFDTS_READ)
        return "there is no such method";
    if (limit || hello->first_slot >= hello->slots)
        return limit ?: "the first slot is not among the slots";
    return server->options.admit ? server->options.admit(server->options.user, &inlet->stream)
                                 : NULL;
}

// Why it must wait, or NULL.
static const char *check_room(const struct server *server, const struct wire_hello *hello)
{
    for (struct inlet *other = server->inlets; other; other = other->next) {
        if (other->hello.stream != hello->stream)
            continue;
        if (other->hello.run == hello->run) // The sender has given that connection up.
            other->comm.task.cancelled = true;
        return "the same stream is still connected";
    }
    if (server->end.outcome != RFDTS_RUNNING)
        return "the server is stopping";
    return server->end.connected < server->options.max_clients ? NULL : "the server is full";
}

// The next run of a stream that has ended is a new stream.
static struct memory past_of(struct server *server, const struct wire_hello *hello)
{
    const struct memory *memory = recall(server, hello->stream);

    if (!memory || (memory->mark.ended && memory->mark.run != hello->run))
        return (struct memory){0};
    return (struct memory){memory->mark, memory->mark.run == hello->run ? memory->dropped : 0};
}

static bool accept_inlet(struct server *server, struct inlet *inlet, uint8_t read_depth)
{
    const struct wire_hello *hello = &inlet->hello;
    const struct memory past = past_of(server, hello);
    struct rfdts_stream *stream = &inlet->stream;
    struct rfdts *end = &server->end;
    struct wire_welcome welcome;

    if (past.mark.position > hello->position)
        stream->mark.position = past.mark.position;
    if (!rfdts_inlet_open(inlet, &welcome))
        return false;
    struct rdma_conn_param terms = {.private_data = &welcome,
                                    .private_data_len = sizeof(welcome),
                                    .initiator_depth = read_depth < inlet->comm.read_depth
                                                           ? read_depth
                                                           : inlet->comm.read_depth,
                                    .rnr_retry_count = RETRY_FOR_EVER};
    if (rdma_accept(inlet->comm.id, &terms))
        return rfdts_explain(inlet->comm.cause, "cannot accept: %s", strerror(errno));

    rfdts_notice(end, "%s has connected, by %s, at its record %" PRIu64, stream->peer,
                 rfdts_method_name(hello->method), stream->mark.position);
    if (past.mark.stream && past.mark.position < hello->position) {
        end->lost += hello->position - past.mark.position;
        rfdts_notice(end, "%s: %" PRIu64 " records were lost while it was away", stream->peer,
                     hello->position - past.mark.position);
    }
    if (hello->dropped > past.dropped)
        end->dropped += hello->dropped - past.dropped;
    end->connected++;
    end->connections++;
    inlet->comm.id->context = inlet;
    inlet->next = server->inlets;
    server->inlets = inlet;
    rfdts_pool_lend(end->pool, &inlet->comm.task);
    return true;
}

static void destroy(struct inlet *inlet)
{
    rfdts_inlet_close(inlet);
    rdma_destroy_id(inlet->comm.id);
    free(inlet);
}

static void take_request(struct server *server, const struct event *event)
{
    struct inlet *inlet = calloc(1, sizeof(*inlet));

    if (!inlet) {
        rdma_destroy_id(event->id);
        return;
    }
    const struct wire_hello *hello = memcpy(&inlet->hello, event->data, sizeof(inlet->hello));
    inlet->comm.id = event->id;
    inlet->handling = &server->handling;
    inlet->stream =
        (struct rfdts_stream){.mark = {hello->stream, hello->position, hello->run, false},
                              .record_bytes = hello->record_bytes,
                              .format = hello->format,
                              .source = hello->source,
                              .dropped = hello->dropped};
    rfdts_print_address(rdma_get_peer_addr(event->id), inlet->stream.peer,
                        sizeof(inlet->stream.peer));

    const char *fault = check_hello(server, inlet);
    const char *obstacle = fault ? NULL : check_room(server, hello);
    if (!fault && !obstacle && accept_inlet(server, inlet, event->read_depth))
        return;
    refuse(server, inlet, !fault, fault ?: obstacle ?: inlet->comm.cause);
    destroy(inlet);
}

static void retire(struct server *server, struct inlet *inlet)
{
    const struct rfdts_stream *stream = &inlet->stream;
    const uint64_t records = stream->mark.position - inlet->first_position;
    const char *cause = inlet->malformed     ? "it has sent a malformed message"
                        : *inlet->comm.cause ? inlet->comm.cause
                                             : "it has disconnected";
    struct inlet **link = &server->inlets;

    if (stream->mark.ended)
        rfdts_notice(&server->end, "%s has finished after %" PRIu64 " records", stream->peer,
                     records);
    else if (server->end.outcome == RFDTS_RUNNING || inlet->malformed)
        rfdts_notice(&server->end, "%s is gone after %" PRIu64 " records: %s", stream->peer,
                     records, cause);
    while (*link != inlet)
        link = &(*link)->next;
    *link = inlet->next;
    remember(server, stream->mark, stream->dropped);
    server->end.connected--;
    rdma_disconnect(inlet->comm.id);
    destroy(inlet);
}

static void take_event(struct server *server, const struct event *event)
{
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST)
        take_request(server, event);
    else if (event->id == server->listener)
        rfdts_fail(&server->end, "its device has gone: %s", rdma_event_str(event->type));
    else if (event->type != RDMA_CM_EVENT_ESTABLISHED)
        ((struct inlet *)event->id->context)->comm.task.cancelled = true;
}

static void run(struct rfdts *end)
{
    struct server *server = (struct server *)end;
    struct event event;

    while (end->outcome == RFDTS_RUNNING || server->inlets) {
        if (rfdts_next_event(end, -1, &event))
            take_event(server, &event);
        for (struct task *task; (task = rfdts_pool_collect(end->pool));)
            retire(server, (struct inlet *)task);
        if (end->stopping && end->outcome == RFDTS_RUNNING)
            rfdts_decide(end, RFDTS_STOPPED);
    }
}

static void release(struct rfdts *end)
{
    struct server *server = (struct server *)end;

    if (server->listener)
        rdma_destroy_id(server->listener);
}

static bool listen_at(struct server *server, struct sockaddr *address, char *error)
{
    char text[64];
    int yes = 1;

    rfdts_print_address(address, text, sizeof(text));
    if (rdma_create_id(server->end.events, &server->listener, NULL, RDMA_PS_TCP))
        return rfdts_explain(error, "cannot listen at %s: %s", text, strerror(errno));
    rdma_set_option(server->listener, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof(yes));
    if (rdma_bind_addr(server->listener, address) ||
        rdma_listen(server->listener, (int)server->options.max_clients))
        return rfdts_explain(error, "cannot listen at %s: %s", text,
                             errno == ENODEV || errno == EADDRNOTAVAIL
                                 ? "no RDMA device has that address"
                                 : strerror(errno));
    rfdts_notice(&server->end, "listening at %s", text);
    return true;
}

static bool check_options(const struct rfdts_server *options, struct sockaddr_storage *address,
                          char *error)
{
    if (!options->take)
        return rfdts_explain(error, "a server needs a `take`");
    if (options->max_clients > RFDTS_MAX_CLIENTS || options->workers > RFDTS_MAX_WORKERS)
        return rfdts_explain(error, "a server has at most %d clients and %d workers",
                             RFDTS_MAX_CLIENTS, RFDTS_MAX_WORKERS);
    return rfdts_parse_address(options->address, RFDTS_PORT, address, error);
}

bool rfdts_check_server(const struct rfdts_server *server, char error[RFDTS_TEXT_BYTES])
{
    struct sockaddr_storage address;

    return check_options(server, &address, error);
}

struct rfdts *rfdts_serve(const struct rfdts_server *options, char error[RFDTS_TEXT_BYTES])
{
    const unsigned clients = options->max_clients ?: USUAL_CLIENTS;
    struct sockaddr_storage address = {0};

    if (!check_options(options, &address, error))
        return NULL;
    struct rfdts *end = rfdts_end_open(sizeof(struct server), &options->tuning,
                                       options->workers ?: 1, clients, error);
    struct server *server = (struct server *)end;

    if (!end)
        return NULL;
    end->run = run;
    end->release = release;
    end->notice = options->notice;
    end->user = options->user;
    server->options = *options;
    server->options.max_clients = clients;
    server->handling.end = end;
    server->handling.options = &server->options;
    for (size_t i = 0; i < options->bookmark_count; i++)
        remember(server, options->bookmarks[i], 0);
    return rfdts_end_start(end, listen_at(server, (struct sockaddr *)&address, error), error);
}
