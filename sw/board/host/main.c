// The on-chip host's program: it streams the detector's records, and hands the rdma_cm connections
// that it accepts to its services. LED 1 is green while it listens, blue while it has a connection,
// and red if it has failed.
#include "service.h"
#include "stream.h"
#include "sw/cm/cm_port.h"

enum {
    MAX_CONNECTED = 3, // A further peer displaces the oldest, which may have died without a word.
    SESSIONS = 6,      // The others are on their way out.
    QUEUE_DEPTH = 8,
    READ_DEPTH = 4,
    RNR_RETRY_FOR_EVER = 7,
    CM_BUFFERS = 4,
    CQ_ENTRIES = 2 * (MAX_CONNECTED * QUEUE_DEPTH + CM_BUFFERS),
};

_Static_assert(STREAM_COMPLETIONS <= 2 * QUEUE_DEPTH, "the stream takes a connection's room");

static const struct service *const services[] = {&rping_service, &window_service, NULL};

static struct host host;
static struct session sessions[SESSIONS];
static struct cm cm;
static struct cm_port port;

static size_t count_connected(struct session **oldest)
{
    size_t count = 0;

    for (struct session *session = sessions; session < sessions + SESSIONS; session++) {
        if (session->qp && (!count++ || session->began_ns < (*oldest)->began_ns))
            *oldest = session;
    }
    return count;
}

static void end(struct session *session)
{
    if (session->qp && hca_destroy_qp(session->qp))
        board_halt();
    board_free(session->state);
    session->qp = session->state = NULL;
    cm_close(&cm, &session->connection);
}

static bool accept(struct session *session)
{
    const struct service *service = session->service;
    const struct hca_qp_config config = {
        host.cq, host.cq, {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0}, .user = session};
    const struct hca_qp_attributes init = {.change =
                                               HCA_QP_CHANGE_STATE_MASK | HCA_QP_CHANGE_ACCESS_MASK,
                                           .state = HCA_QP_STATE_INIT,
                                           .access = service->access};
    struct session *oldest = NULL;

    if (count_connected(&oldest) + stream_is_wanted() == MAX_CONNECTED)
        end(oldest);
    session->began_ns = board_now_ns(NULL);
    session->state = board_alloc(service->state_bytes, sizeof(uint64_t));
    if ((service->state_bytes && !session->state) || hca_create_qp(host.pd, &config, &session->qp))
        return false;

    struct cm_offer offer = session->connection.terms.local;
    offer.qpn = hca_qp_number(session->qp);
    offer.rnr_retry = RNR_RETRY_FOR_EVER;
    if (offer.read_depth > READ_DEPTH)
        offer.read_depth = READ_DEPTH;
    if (offer.responder_depth > HCA_MAX_READ_DEPTH)
        offer.responder_depth = HCA_MAX_READ_DEPTH;
    return !hca_modify_qp(session->qp, &init) &&
           (!service->begin || service->begin(&host, session)) &&
           !cm_start_qp(host.device, session->qp, &session->connection, &offer) &&
           cm_accept(&cm, &session->connection, &offer, service->greeting, service->greeting_bytes);
}

static enum cm_admission admit(void *context, const struct cm_route *route,
                               struct cm_connection **storage)
{
    const struct service *const *service = services;
    struct session *spare = NULL;

    (void)context;
    while (*service && (*service)->port != route->local.port)
        service++;
    if (!*service || route->space != CM_SPACE_TCP || route->service != CM_SERVICE_RC)
        return CM_NO_LISTENER;

    // One that was never used, or else the one that began first of those that are over.
    for (struct session *session = sessions; session < sessions + SESSIONS; session++) {
        if (!session->qp && (!spare || session->began_ns < spare->began_ns))
            spare = session;
    }
    if (!spare)
        return CM_BUSY;
    cm_forget(&cm, &spare->connection);
    spare->service = *service;
    *storage = &spare->connection;
    return CM_ADMIT;
}

static void on_event(void *context, struct cm_connection *connection, const struct cm_event *event)
{
    struct session *session = (struct session *)connection;

    (void)context;
    if (stream_take_event(connection, event))
        return;
    if (event->kind == CM_EVENT_REQUEST ? !accept(session) : event->kind != CM_EVENT_ESTABLISHED)
        end(session);
}

static void send(void *context, const struct cm_ip *from, const struct cm_ip *to,
                 const uint8_t mad[CM_MAD_BYTES])
{
    (void)context;
    cm_port_send(&port, from, to, mad);
}

static void on_completion(const struct hca_completion *completion)
{
    struct session *session = hca_qp_user(completion->qp);

    if (stream_take_completion(completion))
        return;
    if (!session) {
        cm_port_complete(&port, completion);
        return;
    }
    cm_establish(&cm, &session->connection); // In case the data has overtaken the RTU.
    if (completion->status != HCA_CQE_STATUS_OK ||
        (session->service->complete && !session->service->complete(&host, session, completion)))
        end(session);
}

static bool start(void)
{
    static struct cm_buffer buffers[CM_BUFFERS];
    struct hca_mr *ram = NULL;

    if (hca_open(&board_platform, &host.device, NULL) || hca_create_pd(host.device, &host.pd) ||
        hca_create_cq(host.device, CQ_ENTRIES, NULL, NULL, &host.cq) ||
        hca_create_mr(host.pd, NULL, BOARD_MEMORY_BYTES, 0, HCA_ACCESS_LOCAL_WRITE_MASK, &ram))
        return false;
    host.key = hca_mr_key(ram);
    for (const struct service *const *service = services; *service; service++) {
        if ((*service)->start && !(*service)->start(&host))
            return false;
    }

    cm = (struct cm){.host = {NULL, send, admit, on_event, board_now_ns, board_random},
                     .guid = hca_query_device(host.device)->guid,
                     .response_timeout = CM_USUAL_RESPONSE_TIMEOUT,
                     .retries = CM_USUAL_RETRIES};
    port = (struct cm_port){&cm,      host.device, host.pd,
                            host.cq,  host.cq,     buffers,
                            host.key, CM_BUFFERS,  .send_depth = CM_BUFFERS};
    return !cm_port_open(&port) && stream_start(&host, &cm);
}

int main(void)
{
    if (!start())
        board_halt();
    for (struct hca_completion completion;;) {
        struct session *oldest = NULL;

        board_light(stream_is_connected() || count_connected(&oldest) ? BOARD_BLUE : BOARD_GREEN);
        stream_poll();
        if (hca_poll_cq(host.cq, &completion, 1))
            on_completion(&completion);
        cm_run_timers(&cm);
    }
}
