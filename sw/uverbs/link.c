// Opens a function through the kernel, and is the driver core's platform there.
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sw/uverbs/uverbs.h"

// The doorbell page combines writes, so they keep no order with each other or with those to memory.
static void fence(void)
{
#if defined(__x86_64__)
    __asm__ volatile("sfence" ::: "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dsb st" ::: "memory");
#elif defined(__riscv)
    __asm__ volatile("fence ow, ow" ::: "memory");
#else
    __sync_synchronize();
#endif
}

static void write_doorbell(void *link, uint32_t page, uint32_t offset, uint32_t value)
{
    (void)page; // Only its own is mapped.
    fence();
    *(volatile uint32_t *)(((struct link *)link)->doorbells + offset) = value;
    fence();
}

static void push(void *link, uint32_t page, uint32_t offset, const void *data, size_t bytes)
{
    typedef uint64_t __attribute__((may_alias)) word_t;
    enum { BLOCK_WORDS = HCA_WQE_BLOCK_BYTES / sizeof(word_t) };
    volatile word_t *window = (word_t *)(((struct link *)link)->doorbells + offset);

    (void)page;
    for (size_t i = 0; i < bytes / sizeof(word_t); i++) {
        if (i && i % BLOCK_WORDS == 0)
            fence();
        window[i] = ((const word_t *)data)[i];
    }
}

static void *alloc_private(void *link, size_t bytes)
{
    (void)link;
    return calloc(1, bytes);
}

static void free_private(void *link, void *memory)
{
    (void)link;
    free(memory);
}

// The kernel pins it when a command names it, and keeps its bus addresses to itself.
// NOLINTNEXTLINE(readability-non-const-parameter)
static void *alloc_dma(void *link, size_t pages, uint64_t *bus)
{
    void *memory = mmap(NULL, pages * HCA_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)link;
    (void)bus;
    return memory == MAP_FAILED ? NULL : memory;
}

static void free_dma(void *link, void *memory, size_t pages, const uint64_t *bus)
{
    (void)link;
    (void)bus;
    munmap(memory, pages * HCA_PAGE_BYTES);
}

static int open_context(struct link *link)
{
    struct {
        uint64_t response;
        struct openhca_open_context own;
    } request = {.own.interrupts = link->interrupts};
    struct {
        uint32_t async_fd, vectors;
        struct openhca_context_info own;
    } response;
    int error = uverbs_write(link, IB_USER_VERBS_CMD_GET_CONTEXT, &request, sizeof(request),
                             &response, sizeof(response));

    if (error)
        return error;
    link->context = response.own;
    link->events = (int)response.async_fd;
    fcntl(link->events, F_SETFL, O_NONBLOCK);
    void *page = mmap(NULL, HCA_PAGE_BYTES, PROT_WRITE, MAP_SHARED, link->commands, 0);
    if (page == MAP_FAILED)
        return errno;
    link->doorbells = page;
    return 0;
}

static uint16_t read_id(const struct link_function *function, const char *name)
{
    char text[TEXT_BYTES];

    return read_attribute(function->name, text, "device/%s", name) ? strtoul(text, NULL, 16) : 0;
}

struct link *link_open(const struct link_function *function)
{
    struct link *link = calloc(1, sizeof(*link));
    char path[PATH_MAX];

    if (!link)
        return NULL;
    link->function = *function;
    link->identity.vendor_id = read_id(function, "vendor");
    link->identity.device_id = read_id(function, "device");
    link->events = NO_FILE;
    link->interrupts = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    snprintf(path, sizeof(path), "/dev/infiniband/uverbs%u", function->number);
    link->commands = open(path, O_RDWR | O_CLOEXEC);
    int error = link->commands < 0 ? errno : open_context(link);
    if (!error)
        return link;
    link_close(link);
    errno = error;
    return NULL;
}

void link_close(struct link *link)
{
    const int files[] = {link->events, link->interrupts, link->commands};

    if (link->doorbells)
        munmap(link->doorbells, HCA_PAGE_BYTES);
    for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++) {
        if (files[i] >= 0)
            close(files[i]);
    }
    forget_handles(link);
    free(link);
}

const struct link_identity *link_identity(const struct link *link)
{
    return &link->identity;
}

enum hca_status link_open_driver(struct link *link, struct hca_device **device,
                                 struct hca_error *error)
{
    const struct hca_platform platform = {.context = link,
                                          .write_doorbell = write_doorbell,
                                          .push = push,
                                          .alloc = alloc_private,
                                          .free = free_private,
                                          .alloc_dma = alloc_dma,
                                          .free_dma = free_dma,
                                          .run_command = run_command};

    return hca_open(&platform, device, error);
}

// The objects last until link_close, and their rings stay pinned as long.
enum hca_status link_close_driver(struct link *link, struct hca_device *device)
{
    (void)link;
    return hca_close(device);
}

int link_watch_vector(struct link *link, uint32_t vector)
{
    (void)vector; // The kernel has chosen.
    return fcntl(link->interrupts, F_DUPFD_CLOEXEC, 0);
}

int link_port_descriptor(const struct link *link)
{
    return link->events;
}

bool link_take_port_event(struct link *link, int *type)
{
    struct ib_uverbs_async_event_desc event;

    if (read(link->events, &event, sizeof(event)) != sizeof(event)) {
        link->broken = link->broken || errno != EAGAIN;
        return false;
    }
    *type = (int)event.event_type;
    link->broken = link->broken || event.event_type == IBV_EVENT_DEVICE_FATAL;
    return !link->broken;
}

bool link_broken(const struct link *link)
{
    return link->broken;
}

// These two are for a simulator, which shares the processor and watches for deadlocks.

void link_report_waiting(struct link *link)
{
    (void)link;
}

void link_yield(struct link *link)
{
    (void)link;
}
