// Asynchronous events. `async_fd` counts those in the context's list, so it is readable exactly
// while there is one.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "sw/verbs/objects.h"

struct async_event {
    struct ibv_async_event verbs;
    struct acknowledgements *owner; // NULL if it is the device's or the port's.
    TAILQ_ENTRY(async_event) entry;
};

static const enum ibv_event_type types[] = {
    [HCA_EVENT_ESTABLISHED] = IBV_EVENT_COMM_EST,
    [HCA_EVENT_SRQ_LIMIT] = IBV_EVENT_SRQ_LIMIT_REACHED,
    [HCA_EVENT_INVALID_REQUEST] = IBV_EVENT_QP_REQ_ERR,
    [HCA_EVENT_ACCESS_ERROR] = IBV_EVENT_QP_ACCESS_ERR,
    [HCA_EVENT_QP_FATAL] = IBV_EVENT_QP_FATAL,
    [HCA_EVENT_LAST_WQE] = IBV_EVENT_QP_LAST_WQE_REACHED,
    [HCA_EVENT_CQ_OVERRUN] = IBV_EVENT_CQ_ERR,
};

static struct acknowledgements *owner_of(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
    case IBV_EVENT_GID_CHANGE:
        return NULL;
    case IBV_EVENT_CQ_ERR:
        return &((struct cq *)event->element.cq)->events;
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return &((struct srq *)event->element.srq)->events;
    default:
        return &((struct qp *)event->element.qp)->events;
    }
}

static bool is_waiting(const struct context *context, const struct acknowledgements *owner,
                       enum ibv_event_type type)
{
    if (!owner || !owner->waiting)
        return false;
    const struct async_event *each = TAILQ_FIRST(&context->events.waiting);
    while (each && (each->owner != owner || each->verbs.event_type != type))
        each = TAILQ_NEXT(each, entry);
    return each != NULL;
}

// An event that already waits is not added again, which bounds the list of a program that never
// reads it.
static void add(struct context *context, struct ibv_async_event verbs)
{
    struct acknowledgements *owner = owner_of(&verbs);

    if (is_waiting(context, owner, verbs.event_type))
        return;
    struct async_event *event = malloc(sizeof(*event));
    if (!event) {
        check(&context->verbs.context, "report an event", HCA_STATUS_NO_MEMORY);
        return;
    }
    *event = (struct async_event){verbs, .owner = owner};
    if (owner)
        owner->waiting++;
    TAILQ_INSERT_TAIL(&context->events.waiting, event, entry);
    eventfd_write(context->verbs.context.async_fd, 1);
}

void async_report_port(struct context *context, enum ibv_event_type type)
{
    add(context, (struct ibv_async_event){.element.port_num = ONLY_PORT, .event_type = type});
}

void async_report_fatal(struct context *context)
{
    if (!context->events.fatal)
        add(context, (struct ibv_async_event){.event_type = IBV_EVENT_DEVICE_FATAL});
    context->events.fatal = true;
}

void async_report(struct context *context, const struct hca_event *event)
{
    if (event->kind == HCA_EVENT_QUEUE_FULL) {
        refuse(&context->verbs.context, "report events", "the event queue has overrun", EOVERFLOW);
        async_report_fatal(context);
        return;
    }
    struct ibv_async_event verbs = {.event_type = types[event->kind]};
    if (event->qp)
        verbs.element.qp = hca_qp_user(event->qp);
    else if (event->srq)
        verbs.element.srq = hca_srq_user(event->srq);
    else
        verbs.element.cq = hca_cq_user(event->cq);
    if (verbs.element.qp) // The connection manager's own queues have no verbs object.
        add(context, verbs);
}

// Counts are taken only with the context locked, and only when there is one, so this never waits.
static void take(struct context *context, struct async_event *event)
{
    eventfd_t count;

    eventfd_read(context->verbs.context.async_fd, &count);
    TAILQ_REMOVE(&context->events.waiting, event, entry);
    if (event->owner)
        event->owner->waiting--;
    free(event);
}

void async_retire(struct context *context, struct acknowledgements *owner)
{
    struct async_event *next = TAILQ_FIRST(&context->events.waiting);

    for (struct async_event *event = next; event && (!owner || owner->waiting); event = next) {
        next = TAILQ_NEXT(event, entry);
        if (!owner || event->owner == owner)
            take(context, event);
    }
    while (owner && owner->due)
        pthread_cond_wait(&context->events.acknowledged, &context->lock);
}

static bool take_first(struct context *context, struct ibv_async_event *verbs)
{
    pthread_mutex_lock(&context->lock);
    events_collect(context);
    struct async_event *event = TAILQ_FIRST(&context->events.waiting);
    bool found = event != NULL;

    if (found) {
        *verbs = event->verbs;
        if (event->owner)
            event->owner->due++;
        take(context, event);
    }
    unlock_context(context);
    return found;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    struct pollfd readable = {.fd = context->async_fd, .events = POLLIN};

    while (!take_first(context_of(context), event)) {
        if (fcntl(context->async_fd, F_GETFL) & O_NONBLOCK) {
            errno = EAGAIN;
            return -1;
        }
        if (poll(&readable, 1, -1) < 0)
            return -1;
    }
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    struct acknowledgements *owner = owner_of(event);

    if (!owner)
        return;
    struct context *context = lock_context(event->element.qp->context); // First in all three.
    owner->due--;
    pthread_cond_broadcast(&context->events.acknowledged);
    unlock_context(context);
}
