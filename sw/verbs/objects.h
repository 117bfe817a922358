// Each verbs object is the start of a larger one that holds its counterpart in the driver core.
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "hca.h"
#include "sw/link/link.h"

enum { ONLY_PORT = 1, MAX_NOTIFYING_CQS = 1024 };

struct device {
    struct ibv_device verbs;
    struct link_function function;
};

// Turns the adapter's interrupts into events on completion channels and on `async_fd`.
struct events {
    struct hca_eq *queue; // NULL until the first CQ is made.
    int interrupts;
    int stop;
    pthread_t thread;
    unsigned cqs; // With a channel.
    atomic_uint sleepers;
    LIST_HEAD(, channel) channels;
    TAILQ_HEAD(, async_event) waiting;
    pthread_cond_t acknowledged;
    bool fatal; // IBV_EVENT_DEVICE_FATAL has been reported.
};

// Counts an object's asynchronous events.
struct acknowledgements {
    unsigned waiting; // Not yet given to the program.
    unsigned due;
};

struct allocations {
    pthread_mutex_t lock;
    LIST_HEAD(, allocation) all;
};

struct context {
    struct verbs_context verbs;
    struct link *link;
    struct hca_device *driver;
    pthread_mutex_t lock; // For the link, the driver core and `events`.
    struct events events;
    struct allocations allocations;
};

struct pd {
    struct ibv_pd verbs;
    struct hca_pd *driver;
};

struct mr {
    struct ibv_mr verbs;
    struct hca_mr *driver;
};

struct ah {
    struct ibv_ah verbs;
    struct hca_address *driver;
};

struct srq {
    struct ibv_srq verbs;
    struct hca_srq *driver;
    struct acknowledgements events;
};

struct channel {
    struct ibv_comp_channel verbs;
    LIST_ENTRY(channel) entry;
    TAILQ_HEAD(, cq) notified;
};

struct cq {
    struct ibv_cq verbs;
    struct hca_cq *driver;
    struct acknowledgements events;
    TAILQ_ENTRY(cq) entry; // In its channel's list while it has `undelivered` events.
    unsigned undelivered;
    uint32_t delivered;
    // Completions that arming took out of the ring and that are yet to be polled: a circular
    // buffer of `verbs.cqe`, in a CQ that has a channel.
    unsigned first_held, held_count;
    struct ibv_wc held[];
};

struct qp {
    struct ibv_qp verbs;
    struct hca_qp *driver;
    struct acknowledgements events;
    struct ibv_ah_attr path;
    int signal_all;
    LIST_HEAD(, flow) flows;
};

static inline struct context *context_of(struct ibv_context *context)
{
    return (struct context *)verbs_get_ctx(context);
}

static inline bool is_infiniband(struct ibv_context *context)
{
    return hca_query_device(context_of(context)->driver)->infiniband;
}

static inline struct context *lock_context(struct ibv_context *verbs)
{
    struct context *context = context_of(verbs);

    pthread_mutex_lock(&context->lock);
    return context;
}

static inline void unlock_context(struct context *context)
{
    pthread_mutex_unlock(&context->lock);
}

// objects.c, with the context locked or not. An object starts as zeros.
void *object_allocate(struct ibv_context *context, size_t size);
void object_free(void *object);
void objects_free_all(struct context *context);

// errors.c. An errno says little, so these also print the cause. `action` completes "cannot".
int errno_of(enum hca_status status);
int refuse(struct ibv_context *context, const char *action, const char *cause, int error);
int check(struct ibv_context *context, const char *action, enum hca_status status);
// Returns `object`, or on failure frees it, sets errno and returns NULL.
void *check_created(struct ibv_context *context, const char *action, enum hca_status status,
                    void *object);

// memory.c
uint32_t driver_access(unsigned verbs_access);
unsigned verbs_access(uint32_t driver_access);

// cq.c, with the context locked. Drops what the QP's CQs hold for it outside their rings.
void forget_completions(const struct ibv_qp *qp);

// events.c, with the context locked unless it is being closed.
enum hca_status events_start(struct context *context); // Unless they have started.
void events_collect(struct context *context);          // Without waiting for an interrupt.
void events_stop(struct context *context);

// channel.c, with the context locked.
enum hca_status channel_add_cq(struct context *context, struct ibv_comp_channel *channel);
void channel_remove_cq(struct context *context, struct cq *cq);
void channel_notify(struct cq *cq);
void channels_wake(struct context *context);
void channels_close(struct context *context); // Those that the program has left open.

// async.c, with the context locked.
void async_report(struct context *context, const struct hca_event *event);
void async_report_port(struct context *context, enum ibv_event_type type);
void async_report_fatal(struct context *context);
// Drops the waiting events of an object that the driver has destroyed, and waits until the program
// has acknowledged the others. With NULL, only drops all that wait.
void async_retire(struct context *context, struct acknowledgements *owner);

// address.c. Gives an errno.
int driver_route(struct ibv_context *context, const char *action, const struct ibv_ah_attr *attr,
                 struct hca_address_args *address);

// The data path, which programs reach through ibv_context.ops.
int poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *completions);
int request_notice(struct ibv_cq *cq, int solicited_only);
int post_send(struct ibv_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **bad);
int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *list, struct ibv_recv_wr **bad);
int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *list, struct ibv_recv_wr **bad);

// cq.c
int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attributes);

// flow.c
uint32_t raw_filter(const struct qp *qp);
struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr);
int destroy_flow(struct ibv_flow *flow);

// query.c
int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                    struct ibv_device_attr_ex *attributes, size_t size);
int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes,
               size_t size);
