// The services that the host offers, each on a port of rdma_cm. To add one, write a `struct
// service` and list it in main.c.
#ifndef SERVICE_H
#define SERVICE_H
#include "board.h"
#include "sw/cm/cm.h"

struct host {
    struct hca_device *device;
    struct hca_pd *pd;
    struct hca_cq *cq;
    uint32_t key; // For all of the RAM and the ring, with no remote rights.
};

// One connection. Its QP takes eight requests and as many receives, of one SGE each.
struct session {
    struct cm_connection connection;
    const struct service *service;
    struct hca_qp *qp;
    void *state; // `state_bytes` of zeros at first.
    uint64_t began_ns;
};

struct service {
    uint16_t port;
    uint32_t access; // What a peer may do through its QPs.
    size_t state_bytes;
    const void *greeting; // The private data of its acceptance.
    size_t greeting_bytes;

    // Each may be NULL, and gives false on failure, which ends the session.
    bool (*start)(const struct host *host); // Once, at boot.
    bool (*begin)(const struct host *host, struct session *session);
    bool (*complete)(const struct host *host, struct session *session,
                     const struct hca_completion *completion); // Of a request that succeeded.
};

// How both services, like rping, describe memory to a peer. It is big-endian.
struct advert {
    uint64_t address;
    uint32_t key;
    uint32_t bytes;
};

extern const struct service rping_service, window_service;

#endif
