// Work pool: work requests that are made and chained once, then refilled and posted in batches.
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum { MAX_BATCH = 256 };

struct requests {
    struct ibv_qp *qp;
    uint32_t batch, depth, signal_every, inline_bytes;
    uint32_t filled, filled_receives;     // And not yet posted.
    uint32_t issued, signalled, finished; // Counts of sends, which wrap.
    int error;                            // Of the first post that failed.

    struct ibv_send_wr sends[MAX_BATCH];
    struct ibv_recv_wr receives[MAX_BATCH];
    struct ibv_sge send_sges[MAX_BATCH], receive_sges[MAX_BATCH];
};

void rfdts_requests_start(struct requests *requests, struct ibv_qp *qp,
                          const struct ibv_qp_cap *capacity, uint32_t batch);

static inline bool requests_have_room(const struct requests *requests)
{
    return requests->issued - requests->finished < requests->depth;
}

// Adds a send, for the caller to give a target or an immediate. It goes inline if it fits. Some
// are signalled unasked, to keep the queue clear. Its completion gives `note` back.
struct ibv_send_wr *rfdts_requests_send(struct requests *requests, enum ibv_wr_opcode opcode,
                                        struct ibv_sge data, bool signalled, uint32_t note);
void rfdts_requests_receive(struct requests *requests, struct ibv_sge buffer);
// Posts what has been added. False if any post has failed.
bool rfdts_requests_post(struct requests *requests);

// Takes the completion of a send, and gives its note.
static inline uint32_t requests_finish(struct requests *requests, const struct ibv_wc *completion)
{
    requests->finished = (uint32_t)(completion->wr_id >> 32);
    return (uint32_t)completion->wr_id;
}

// Whether the send that left `issued` at this count has finished.
static inline bool requests_have_finished(const struct requests *requests, uint32_t issued)
{
    return requests->issued - issued >= requests->issued - requests->finished;
}
