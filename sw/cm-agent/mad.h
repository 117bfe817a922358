// The agent's MAD layer, for functions on InfiniBand: what Linux's ib_mad does.
#pragma once

#include <infiniband/umad_types.h>
#include <sys/queue.h>

#include "hca.h"
#include "sw/link/mad_protocol.h"

struct device;

enum { MAD_PORT_ADDRESSES = 16 };

struct mad_port {          // A function's QP1, and a PF's QP0.
    struct hca_qp *qps[2]; // By number.
    struct mad_address {
        struct hca_address_args args;
        struct hca_address *handle;
        uint32_t sends; // Those that have not completed.
        uint64_t used;
    } addresses[MAD_PORT_ADDRESSES];
    uint64_t uses;
};

// Sends MADs, and gets the responses to them and the requests that it is registered for.
struct mad_agent {
    struct device *device;
    struct umad_reg_attr wants;
    // A request that was never answered comes back with `status` ETIMEDOUT. `context` is what the
    // request was sent with, or NULL for a MAD that is no response.
    void (*deliver)(struct mad_agent *agent, const ib_user_mad_t *mad, size_t bytes, void *context);
    // Unless NULL: a request that this does not claim goes to another agent, if one wants it.
    bool (*claims)(const struct mad_agent *agent, const ib_user_mad_t *mad);

    LIST_ENTRY(mad_agent) entry;
    uint32_t number; // The high half of its requests' transaction IDs.
};

// A MAD that is still being sent, or that awaits its response.
struct mad_transfer {
    LIST_ENTRY(mad_transfer) entry;
    struct mad_agent *agent;
    void *context;
    uint64_t deadline_ns, wall_deadline_ns;
    uint32_t retries_left;
    uint32_t segments, acknowledged, sent, window; // Of RMPP. Without it, all are 0.
    size_t bytes;
    ib_user_mad_t mad;
};

static inline const struct umad_rmpp_packet *mad_packet(const ib_user_mad_t *mad)
{
    return (const struct umad_rmpp_packet *)mad->data;
}

// mad_port.c. It uses the domain, the CQs and the buffers of the device's `port`.
enum hca_status mad_port_open(struct device *device);
void mad_port_send(struct device *device, const ib_mad_addr_t *to, const void *mad);
void mad_port_complete(struct device *device, const struct hca_completion *completion);

// mad_agents.c
void mad_register(struct mad_agent *agent);
void mad_unregister(struct mad_agent *agent); // Its requests end as if they had timed out.
bool mad_device_is_used(const struct device *device);
// With a `timeout_ms`, a response is awaited.
void mad_send(struct mad_agent *agent, const ib_user_mad_t *mad, size_t bytes, void *context);
void mad_receive(struct device *device, ib_user_mad_t *mad); // Of MAD_BYTES.
uint64_t mad_run_timers(void);                               // Gives the next deadline.

// rmpp.c
bool rmpp_is_active(const struct mad_agent *agent, const ib_user_mad_t *mad);
void rmpp_start(struct mad_transfer *transfer);
void rmpp_send_window(struct mad_transfer *transfer); // From the first that is not yet `sent`.
enum rmpp_kind { RMPP_DATA = 1, RMPP_ACK };
bool rmpp_take_ack(struct mad_transfer *transfer, const ib_user_mad_t *ack); // Whether it is news.
// Takes a segment. After the last it gives the whole message, to free(), and its size.
ib_user_mad_t *rmpp_take_data(struct mad_agent *agent, const ib_user_mad_t *segment, size_t *bytes);
void rmpp_forget(const struct mad_agent *agent);

// mad_clients.c
int mad_client_open(struct device *device, int socket); // Gives 0 or an errno.
void mad_clients_close(const struct device *device);
