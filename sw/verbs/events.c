// A context has one event queue, for the notices of its CQs and its asynchronous events, whose
// MSI-X vector other processes may share. A thread does what an interrupt handler would, so that a
// descriptor is readable only for events of its own.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "sw/verbs/objects.h"

enum { REPORT_INTERVAL_MS = 1000, NO_FILE = -1 };

void events_collect(struct context *context)
{
    struct hca_event event;

    while (hca_poll_event(context->driver, &event)) {
        if (event.kind == HCA_EVENT_COMPLETION)
            channel_notify(hca_cq_user(event.cq));
        else
            async_report(context, &event);
    }
}

// With no vector, the queue is only looked at once in each interval.
static void *handle_interrupts(void *argument)
{
    struct context *context = argument;
    struct events *events = &context->events;
    struct pollfd files[] = {{.fd = events->stop, .events = POLLIN},
                             {.fd = events->interrupts, .events = POLLIN},
                             {.fd = link_port_descriptor(context->link), .events = POLLIN}};
    eventfd_t count;
    int type;

    while (poll(files, 3, REPORT_INTERVAL_MS) >= 0 || errno == EINTR) {
        if (files[0].revents)
            break;
        pthread_mutex_lock(&context->lock);
        bool interrupted = !eventfd_read(events->interrupts, &count);
        events_collect(context);
        if (interrupted)
            hca_arm_eq(events->queue);
        else if (events->sleepers > 0)
            link_report_waiting(context->link);
        while (files[2].revents && link_take_port_event(context->link, &type))
            async_report_port(context, type);
        if (link_broken(context->link)) {
            files[2].fd = NO_FILE;
            channels_wake(context);
            async_report_fatal(context);
        }
        unlock_context(context);
    }
    return NULL;
}

// The application's signals must not land on a thread that it knows nothing of.
static bool start_thread(struct context *context)
{
    sigset_t all, old;

    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(&context->events.thread, NULL, handle_interrupts, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return !error;
}

enum hca_status events_start(struct context *context)
{
    struct events *events = &context->events;
    const struct hca_device_info *info = hca_query_device(context->driver);

    if (events->queue)
        return HCA_STATUS_OK;
    uint32_t vector =
        info->vectors ? hca_doorbell_page(context->driver) % info->vectors : HCA_NO_VECTOR;
    uint32_t entries = MIN(info->max_cqs, MAX_NOTIFYING_CQS);
    enum hca_status status = hca_create_eq(context->driver, entries, vector, &events->queue);
    if (status != HCA_STATUS_OK)
        return status;

    events->interrupts = info->vectors ? link_watch_vector(context->link, vector) : NO_FILE;
    events->stop = eventfd(0, EFD_CLOEXEC);
    if ((events->interrupts >= 0 || !info->vectors) && events->stop >= 0 && start_thread(context)) {
        hca_arm_eq(events->queue);
        return hca_report_events(events->queue);
    }
    close(events->interrupts);
    close(events->stop);
    hca_destroy_eq(events->queue);
    events->queue = NULL;
    return HCA_STATUS_NO_MEMORY;
}

void events_stop(struct context *context)
{
    struct events *events = &context->events;

    if (!events->queue)
        return;
    eventfd_write(events->stop, 1);
    pthread_join(events->thread, NULL);
    close(events->interrupts);
    close(events->stop);
}
