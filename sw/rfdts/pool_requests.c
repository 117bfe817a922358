#include "sw/rfdts/pool_requests.h"

enum { SIGNAL_EVERY = 32 };

void rfdts_requests_start(struct requests *requests, struct ibv_qp *qp,
                          const struct ibv_qp_cap *capacity, uint32_t batch)
{
    const uint32_t half = capacity->max_send_wr / 2;

    requests->qp = qp;
    requests->batch = batch;
    requests->depth = capacity->max_send_wr;
    requests->signal_every = half < SIGNAL_EVERY ? half : SIGNAL_EVERY;
    requests->inline_bytes = capacity->max_inline_data;
    for (uint32_t i = 0; i < batch; i++) {
        requests->sends[i].sg_list = &requests->send_sges[i];
        requests->sends[i].next = &requests->sends[i] + 1;
        requests->receives[i].sg_list = &requests->receive_sges[i];
        requests->receives[i].next = &requests->receives[i] + 1;
    }
}

static void post_sends(struct requests *requests)
{
    struct ibv_send_wr *last = &requests->sends[requests->filled - 1], *bad;

    last->next = NULL;
    if (!requests->error)
        requests->error = ibv_post_send(requests->qp, requests->sends, &bad);
    last->next = last + 1;
    requests->filled = 0;
}

static void post_receives(struct requests *requests)
{
    struct ibv_recv_wr *last = &requests->receives[requests->filled_receives - 1], *bad;

    last->next = NULL;
    if (!requests->error)
        requests->error = ibv_post_recv(requests->qp, requests->receives, &bad);
    last->next = last + 1;
    requests->filled_receives = 0;
}

struct ibv_send_wr *rfdts_requests_send(struct requests *requests, enum ibv_wr_opcode opcode,
                                        struct ibv_sge data, bool signalled, uint32_t note)
{
    if (requests->filled == requests->batch)
        post_sends(requests);
    struct ibv_send_wr *send = &requests->sends[requests->filled++];
    const bool fits = opcode != IBV_WR_RDMA_READ && data.length <= requests->inline_bytes;

    send->wr_id = (uint64_t)++requests->issued << 32 | note;
    send->opcode = opcode;
    *send->sg_list = data;
    send->num_sge = data.length > 0;
    send->send_flags = fits && data.length ? IBV_SEND_INLINE : 0;
    if (signalled || requests->issued - requests->signalled >= requests->signal_every) {
        send->send_flags |= IBV_SEND_SIGNALED;
        requests->signalled = requests->issued;
    }
    return send;
}

void rfdts_requests_receive(struct requests *requests, struct ibv_sge buffer)
{
    struct ibv_recv_wr *receive = &requests->receives[requests->filled_receives++];

    receive->wr_id = buffer.addr;
    *receive->sg_list = buffer;
    receive->num_sge = buffer.length > 0;
    if (requests->filled_receives == requests->batch)
        post_receives(requests);
}

// Receives go first, since a send may invite the peer to use them.
bool rfdts_requests_post(struct requests *requests)
{
    if (requests->filled_receives)
        post_receives(requests);
    if (requests->filled)
        post_sends(requests);
    return !requests->error;
}
