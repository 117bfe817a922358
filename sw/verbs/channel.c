// Completion channels.
#include <sys/eventfd.h>
#include <unistd.h>

#include "sw/verbs/objects.h"

void channel_notify(struct cq *cq)
{
    struct channel *channel = (struct channel *)cq->verbs.channel;

    if (cq->undelivered++ == 0)
        TAILQ_INSERT_TAIL(&channel->notified, cq, entry);
    eventfd_write(channel->verbs.fd, 1);
}

void channels_wake(struct context *context)
{
    struct events *events = &context->events;

    for (struct channel *each = LIST_FIRST(&events->channels); each; each = LIST_NEXT(each, entry))
        eventfd_write(each->verbs.fd, 1);
}

enum hca_status channel_add_cq(struct context *context, struct ibv_comp_channel *channel)
{
    if (!hca_query_device(context->driver)->vectors)
        return HCA_STATUS_BAD_VECTOR;
    if (context->events.cqs == MAX_NOTIFYING_CQS)
        return HCA_STATUS_EXHAUSTED;
    context->events.cqs++;
    channel->refcnt++;
    return HCA_STATUS_OK;
}

void channel_remove_cq(struct context *context, struct cq *cq)
{
    struct channel *channel = (struct channel *)cq->verbs.channel;

    if (cq->undelivered > 0)
        TAILQ_REMOVE(&channel->notified, cq, entry);
    context->events.cqs--;
    channel->verbs.refcnt--;
}

void channels_close(struct context *context)
{
    for (struct channel *channel = LIST_FIRST(&context->events.channels); channel;
         channel = LIST_NEXT(channel, entry))
        close(channel->verbs.fd);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *verbs)
{
    struct channel *channel = object_allocate(verbs, sizeof(*channel));

    if (!channel)
        return NULL;
    channel->verbs.context = verbs;
    channel->verbs.fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    if (channel->verbs.fd < 0) {
        object_free(channel);
        return NULL;
    }
    TAILQ_INIT(&channel->notified);
    struct context *context = lock_context(verbs);
    LIST_INSERT_HEAD(&context->events.channels, channel, entry);
    unlock_context(context);
    return &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    struct context *context = lock_context(channel->context);
    bool in_use = channel->refcnt > 0;

    if (!in_use)
        LIST_REMOVE((struct channel *)channel, entry);
    unlock_context(context);
    if (in_use)
        return check(channel->context, "destroy a completion channel", HCA_STATUS_IN_USE);
    close(channel->fd);
    object_free(channel);
    return 0;
}

// NULL if the event's CQ has been destroyed meanwhile.
static struct cq *take_event(struct channel *channel)
{
    struct context *context = lock_context(channel->verbs.context);
    struct cq *cq = TAILQ_FIRST(&channel->notified);

    if (cq) {
        cq->delivered++;
        TAILQ_REMOVE(&channel->notified, cq, entry);
        if (--cq->undelivered > 0)
            TAILQ_INSERT_TAIL(&channel->notified, cq, entry);
    }
    unlock_context(context);
    return cq;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    struct context *context = context_of(channel->context);
    struct cq *notified = NULL;
    eventfd_t count;

    while (!notified) {
        context->events.sleepers++;
        int failed = eventfd_read(channel->fd, &count);
        context->events.sleepers--;
        if (failed)
            return -1;
        if (link_broken(context->link)) {
            check(channel->context, "wait for a completion", HCA_STATUS_NO_DEVICE);
            return -1;
        }
        notified = take_event((struct channel *)channel);
    }
    *cq = &notified->verbs;
    *cq_context = notified->verbs.cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned nevents)
{
    pthread_mutex_lock(&cq->mutex);
    cq->comp_events_completed += nevents;
    pthread_cond_signal(&cq->cond);
    pthread_mutex_unlock(&cq->mutex);
}
