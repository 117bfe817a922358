// Communication: the verbs objects of one connection, which are all made before its first record.
#pragma once

#include "sw/rfdts/control.h"
#include "sw/rfdts/pool_requests.h"
#include "sw/rfdts/pool_slots.h"

// An end that has been silent for this long sends something, to find out if its peer has died.
#define PROBE_NS (2 * SECOND)

enum { COMPLETIONS_PER_TURN = 64, RETRY_FOR_EVER = 7, MOST_RETRIES = 7 };

struct comm {
    struct task task;
    struct rdma_cm_id *id;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_cq *cq;
    uint8_t read_depth, responder_depth; // The device's most.
    uint64_t last_sent_ns;
    char cause[RFDTS_TEXT_BYTES]; // Of its end, if that was not as planned.
    struct requests requests;
};

// Gives `comm->id` a QP with at least `capacity`, but perhaps less inline data, and registers the
// slots. False with `cause` and errno set. Close it either way, which leaves the id.
bool rfdts_comm_open(struct comm *comm, const struct slots *slots, struct ibv_qp_cap capacity,
                     int access, unsigned batch);
void rfdts_comm_close(struct comm *comm);

// Gives the number of completions that succeeded. The first failure sets `cause`.
int rfdts_comm_poll(struct comm *comm, struct ibv_wc completions[COMPLETIONS_PER_TURN]);
void rfdts_comm_post(struct comm *comm); // A failure sets `cause`.

static inline struct ibv_sge comm_sge(const struct comm *comm, const void *data, uint32_t bytes)
{
    return (struct ibv_sge){(uintptr_t)data, bytes, comm->mr->lkey};
}

// Every connection's probes fall together, which leaves the time between them quiet.
static inline bool comm_should_probe(const struct comm *comm, uint64_t now_ns)
{
    return now_ns / PROBE_NS > comm->last_sent_ns / PROBE_NS + 1;
}
