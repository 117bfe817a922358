// Lists, opens and closes devices.
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "sw/verbs/objects.h"

// Contexts outlive the lists that they came from, so devices last as long as the process.
static struct device *devices;
static size_t device_count;
static int listing_error;

static void find_devices(void)
{
    size_t count;
    struct link_function *functions = link_list_functions(&count);

    devices = functions ? calloc(count + 1, sizeof(*devices)) : NULL;
    listing_error = errno;
    for (; devices && device_count < count; device_count++) {
        struct device *device = &devices[device_count];
        struct ibv_device *verbs = &device->verbs;

        device->function = functions[device_count];
        verbs->node_type = IBV_NODE_CA;
        verbs->transport_type = IBV_TRANSPORT_IB;
        snprintf(verbs->name, sizeof(verbs->name), "%s", functions[device_count].name);
        snprintf(verbs->dev_name, sizeof(verbs->dev_name), "uverbs%zu", device_count);
        link_device_folder(&device->function, verbs->dev_path, sizeof(verbs->dev_path));
        link_device_folder(&device->function, verbs->ibdev_path, sizeof(verbs->ibdev_path));
    }
    free(functions);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_devices);
    if (num_devices)
        *num_devices = (int)device_count;
    if (!devices) {
        errno = listing_error;
        return NULL;
    }

    struct ibv_device **list = calloc(device_count + 1, sizeof(struct ibv_device *));
    for (size_t i = 0; list && i < device_count; i++)
        list[i] = &devices[i].verbs;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

int ibv_get_device_index(struct ibv_device *device)
{
    return ((struct device *)device)->function.index;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    if (((struct device *)device)->function.guid)
        return htobe64(((struct device *)device)->function.guid);

    struct ibv_context *context = ibv_open_device(device);
    if (!context)
        return 0;
    uint64_t guid = hca_query_device(context_of(context)->driver)->guid;
    ibv_close_device(context);
    return htobe64(guid);
}

// Members of the tables that stay NULL make their verbs fail with EOPNOTSUPP.
static void fill_tables(struct verbs_context *extended, struct ibv_device *device)
{
    extended->sz = sizeof(*extended);
    extended->query_device_ex = query_device_ex;
    extended->query_port = query_port;
    extended->modify_cq = modify_cq;
    extended->ibv_create_flow = create_flow;
    extended->ibv_destroy_flow = destroy_flow;
    extended->context = (struct ibv_context){
        .device = device,
        .ops = {.poll_cq = poll_cq,
                .req_notify_cq = request_notice,
                .post_send = post_send,
                .post_recv = post_recv,
                .post_srq_recv = post_srq_recv},
        .cmd_fd = -1,
        .async_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE),
        .num_comp_vectors = 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .abi_compat = __VERBS_ABI_IS_EXTENDED,
    };
}

static void free_context(struct context *context)
{
    if (context->link)
        link_close(context->link);
    close(context->verbs.context.async_fd);
    channels_close(context);
    objects_free_all(context);
    free(context);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct context *context = calloc(1, sizeof(*context));
    struct hca_error cause;
    int error;

    if (!context)
        return NULL;
    fill_tables(&context->verbs, device);
    pthread_mutex_init(&context->lock, NULL);
    pthread_mutex_init(&context->allocations.lock, NULL);
    pthread_cond_init(&context->events.acknowledged, NULL);
    TAILQ_INIT(&context->events.waiting);
    context->link = link_open(&((struct device *)device)->function);
    if (context->link) {
        error = errno_of(link_open_driver(context->link, &context->driver, &cause));
    } else {
        error = errno;
        snprintf(cause.text, sizeof(cause.text), "%s", strerror(error));
    }
    if (context->link && !error) {
        // A port's events need no CQ. If this fails, the first CQ tries again and says why.
        if (link_port_descriptor(context->link) >= 0)
            events_start(context);
        return &context->verbs.context;
    }

    refuse(&context->verbs.context, "open", cause.text, error);
    free_context(context);
    errno = error;
    return NULL;
}

int ibv_close_device(struct ibv_context *verbs)
{
    struct context *context = context_of(verbs);

    events_stop(context);
    async_retire(context, NULL);
    int error = check(verbs, "close", link_close_driver(context->link, context->driver));
    free_context(context);
    return error ? -1 : 0;
}

// The simulator follows a process's virtual addresses, and Linux copies pinned pages for a child.
int ibv_fork_init(void)
{
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}
