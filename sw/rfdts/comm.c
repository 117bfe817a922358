#include "sw/rfdts/comm.h"

#include <errno.h>
#include <string.h>

static bool cannot(struct comm *comm, const char *action, const char *hint)
{
    const int error = errno;

    rfdts_explain(comm->cause, "cannot %s: %s%s", action, strerror(error),
                  error == ENOMEM ? hint : "");
    errno = error;
    return false;
}

static uint8_t as_depth(int most)
{
    return most < UINT8_MAX ? most : UINT8_MAX - 1;
}

// Verbs cannot say how much inline data a device takes, so this asks for less until it agrees.
static bool create_qp(struct comm *comm, struct ibv_qp_cap *capacity)
{
    for (;; capacity->max_inline_data /= 2) {
        struct ibv_qp_init_attr attributes = {
            .send_cq = comm->cq, .recv_cq = comm->cq, .cap = *capacity, .qp_type = IBV_QPT_RC};

        if (!rdma_create_qp(comm->id, comm->pd, &attributes))
            return true;
        if (!capacity->max_inline_data)
            return false;
    }
}

bool rfdts_comm_open(struct comm *comm, const struct slots *slots, struct ibv_qp_cap capacity,
                     int access, unsigned batch)
{
    struct ibv_context *device = comm->id->verbs;
    struct ibv_device_attr limits;

    errno = ibv_query_device(device, &limits);
    comm->pd = errno ? NULL : ibv_alloc_pd(device);
    if (!comm->pd)
        return cannot(comm, "use the device", "");
    comm->read_depth = as_depth(limits.max_qp_init_rd_atom);
    comm->responder_depth = as_depth(limits.max_qp_rd_atom);
    comm->mr = ibv_reg_mr(comm->pd, slots->memory, slots->bytes, access | IBV_ACCESS_LOCAL_WRITE);
    if (!comm->mr)
        return cannot(comm, "register the slots", " (see ulimit -l)");

    // When a connection fails, every request completes.
    comm->cq = ibv_create_cq(device, capacity.max_send_wr + capacity.max_recv_wr, NULL, NULL, 0);
    capacity.max_send_sge = capacity.max_recv_sge = 1;
    if (!comm->cq || !create_qp(comm, &capacity))
        return cannot(comm, "make the queues", " (fewer slots may fit)");
    rfdts_requests_start(&comm->requests, comm->id->qp, &capacity, batch);
    comm->last_sent_ns = steady_ns();
    return true;
}

void rfdts_comm_close(struct comm *comm)
{
    if (comm->id->qp)
        rdma_destroy_qp(comm->id);
    if (comm->cq)
        ibv_destroy_cq(comm->cq);
    if (comm->mr)
        ibv_dereg_mr(comm->mr);
    if (comm->pd)
        ibv_dealloc_pd(comm->pd);
}

int rfdts_comm_poll(struct comm *comm, struct ibv_wc completions[COMPLETIONS_PER_TURN])
{
    const int count = *comm->cause ? 0 : ibv_poll_cq(comm->cq, COMPLETIONS_PER_TURN, completions);
    int good = 0;

    while (good < count && completions[good].status == IBV_WC_SUCCESS)
        good++;
    if (count < 0)
        rfdts_explain(comm->cause, "the device has failed");
    else if (good < count)
        rfdts_explain(comm->cause, "%s", ibv_wc_status_str(completions[good].status));
    return good;
}

void rfdts_comm_post(struct comm *comm)
{
    if (!rfdts_requests_post(&comm->requests) && !*comm->cause)
        rfdts_explain(comm->cause, "cannot post a request: %s", strerror(comm->requests.error));
}
