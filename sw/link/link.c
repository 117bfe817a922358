// The driver core's platform layer over a connection to hca-sim. Once the connection breaks, the
// function behaves like one that was unplugged.
#include "sw/link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "sw/link/socket.h"

enum {
    MTU_4096 = 5,
    POLLS_PER_NAP = 16,
    NAP_NS = 100000, // A few cycles of the simulation.
    POLLS_PER_REPORT = 2048 * POLLS_PER_NAP,
    UNPLUGGED_SLEEP_NS = 1000000000,
};

struct link {
    int socket;
    struct link_identity identity;
    const _Atomic uint64_t *clock;
    uint64_t unplugged_ns;
    unsigned lock_depth;
    atomic_uint empty_polls;
    atomic_bool broken;
};

static void post_with_file(struct link *link, const struct link_request *request, int file)
{
    size_t data_bytes = request->op == LINK_WRITE_DOORBELL ? request->value : 0;

    if (!link_send(link->socket, request, offsetof(struct link_request, data) + data_bytes, file))
        link->broken = true;
}

static void post(struct link *link, struct link_request request)
{
    post_with_file(link, &request, NO_FILE);
}

static union link_reply ask_with_file(struct link *link, struct link_request request, int file)
{
    union link_reply reply;

    post_with_file(link, &request, file);
    if (link->broken ||
        TEMP_FAILURE_RETRY(recv(link->socket, &reply, sizeof(reply), 0)) != sizeof(reply)) {
        link->broken = true;
        reply.value = UINT64_MAX;
    }
    return reply;
}

static uint64_t ask(struct link *link, struct link_request request)
{
    return ask_with_file(link, request, NO_FILE).value;
}

static uint32_t read_register(void *link, uint32_t offset)
{
    return (uint32_t)ask(link, (struct link_request){LINK_READ_REGISTER, .offset = offset});
}

static void write_register(void *link, uint32_t offset, uint32_t value)
{
    post(link, (struct link_request){LINK_WRITE_REGISTER, .offset = offset, .value = value});
}

static void push(void *link, uint32_t page, uint32_t offset, const void *data, size_t bytes)
{
    struct link_request request = {LINK_WRITE_DOORBELL, .offset = offset, .value = bytes};

    _Static_assert(HCA_PUSH_BYTES <= LINK_DATA_BYTES, "a push fits one request");
    (void)page; // The simulator lets a connection reach only its own.
    memcpy(request.data, data, bytes);
    post_with_file(link, &request, NO_FILE);
}

static void write_doorbell(void *link, uint32_t page, uint32_t offset, uint32_t value)
{
    push(link, page, offset, &value, sizeof(value));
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

// Faults the page in, as pinning it would. Linux before 5.14 cannot, and the adapter finds out.
static bool is_accessible(uintptr_t page, bool writable)
{
    int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    void *address = (void *)page;

    return !madvise(address, HCA_PAGE_BYTES, advice) || madvise(NULL, 0, advice);
}

static bool map_page(void *link, uintptr_t page, bool writable, uint64_t *bus)
{
    if (!is_accessible(page, writable))
        return false;
    *bus = ask(link, (struct link_request){LINK_MAP_PAGE, .unit = writable, .value = page});
    return !link_broken(link);
}

static void unmap_page(void *link, uintptr_t page, uint64_t bus)
{
    (void)page;
    ask(link, (struct link_request){LINK_UNMAP_PAGE, .value = bus});
}

static void *alloc_dma(void *link, size_t pages, uint64_t *bus)
{
    char *memory = mmap(NULL, pages * HCA_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    for (size_t i = 0; i < pages; i++) {
        uintptr_t page = (uintptr_t)&memory[i * HCA_PAGE_BYTES];

        bus[i] = ask(link, (struct link_request){LINK_MAP_PAGE, .unit = true, .value = page});
    }
    return memory;
}

static void free_dma(void *link, void *memory, size_t pages, const uint64_t *bus)
{
    for (size_t i = 0; i < pages; i++)
        unmap_page(link, 0, bus[i]);
    munmap(memory, pages * HCA_PAGE_BYTES);
}

static void relax(void *context, uint32_t ns)
{
    struct link *link = context;

    ask(link, (struct link_request){LINK_SLEEP, .value = ns});
    if (link->broken)
        link->unplugged_ns += UNPLUGGED_SLEEP_NS;
}

static uint64_t now_ns(void *context)
{
    const struct link *link = context;

    return *link->clock + link->unplugged_ns;
}

static void lock_mailbox(void *context)
{
    struct link *link = context;

    if (link->lock_depth++ == 0)
        ask(link, (struct link_request){.op = LINK_LOCK_MAILBOX});
}

static void unlock_mailbox(void *context)
{
    struct link *link = context;

    if (--link->lock_depth == 0)
        post(link, (struct link_request){.op = LINK_UNLOCK_MAILBOX});
}

// Handing over our own memory file needs no privilege, whatever the system's rules for ptrace.
static bool attach(struct link *link, const struct link_function *function)
{
    struct link_request request = {LINK_ATTACH, .unit = function->node, .value = function->number};
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (memory < 0)
        return false;
    link->identity = ask_with_file(link, request, memory).identity;
    close(memory);
    errno = ENODEV;
    return !link->broken;
}

struct link *link_open(const struct link_function *function)
{
    struct link *link = calloc(1, sizeof(*link));

    if (!link)
        return NULL;
    link->clock = link_map_clock();
    link->socket = link->clock ? link_connect(LINK_SOCKET_FILE) : NO_FILE;
    if (link->socket >= 0 && attach(link, function))
        return link;

    int cause = errno;
    link_close(link);
    errno = cause;
    return NULL;
}

void link_close(struct link *link)
{
    if (link->socket >= 0)
        close(link->socket);
    free(link);
}

const struct link_identity *link_identity(const struct link *link)
{
    return &link->identity;
}

int link_descriptor(const struct link *link)
{
    return link->socket;
}

struct hca_platform link_platform(struct link *link)
{
    return (struct hca_platform){
        .context = link,
        .read_register = read_register,
        .write_register = write_register,
        .write_doorbell = write_doorbell,
        .push = push,
        .alloc = alloc_private,
        .free = free_private,
        .alloc_dma = alloc_dma,
        .free_dma = free_dma,
        .map_page = map_page,
        .unmap_page = unmap_page,
        .relax = relax,
        .now_ns = now_ns,
        .lock_mailbox = lock_mailbox,
        .unlock_mailbox = unlock_mailbox,
    };
}

int link_restart(struct link *link, uint32_t request)
{
    uint64_t error = ask(link, (struct link_request){LINK_RESTART, .value = request});

    return link->broken ? ENODEV : (int)error;
}

enum hca_status link_open_driver(struct link *link, struct hca_device **device,
                                 struct hca_error *error)
{
    const struct hca_platform platform = link_platform(link);

    lock_mailbox(link);
    post(link, (struct link_request){.op = LINK_OPENING});
    enum hca_status status = hca_open(&platform, device, error);
    if (status == HCA_STATUS_OK)
        post(link, (struct link_request){LINK_OWN_PAGE, .unit = hca_doorbell_page(*device)});
    else
        post(link, (struct link_request){.op = LINK_OWN_NO_PAGE});
    unlock_mailbox(link);
    return status;
}

enum hca_status link_close_driver(struct link *link, struct hca_device *device)
{
    lock_mailbox(link);
    enum hca_status status = hca_close(device);
    post(link, (struct link_request){.op = LINK_OWN_NO_PAGE});
    unlock_mailbox(link);
    return status;
}

uint32_t link_read_config(struct link *link, uint16_t routing_id, uint32_t offset)
{
    return (uint32_t)ask(link,
                         (struct link_request){LINK_READ_CONFIG, routing_id, .offset = offset});
}

void link_write_config(struct link *link, uint16_t routing_id, uint32_t offset, uint32_t value)
{
    ask(link, (struct link_request){LINK_WRITE_CONFIG, routing_id, offset, .value = value});
}

void link_reset(struct link *link)
{
    ask(link, (struct link_request){.op = LINK_RESET});
}

int link_watch_vector(struct link *link, uint32_t vector)
{
    int counter = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (counter >= 0)
        ask_with_file(link, (struct link_request){LINK_WATCH_VECTOR, .unit = vector}, counter);
    return counter;
}

int link_query_ethernet(struct link *link, const struct hca_device *device,
                        struct link_ethernet *port)
{
    (void)link;
    *port = (struct link_ethernet){true, MTU_4096, hca_gid_count(device)};
    return 0;
}

int link_query_gid(struct link *link, const struct hca_device *device, uint32_t index,
                   uint8_t gid[HCA_GID_BYTES], uint32_t *interface)
{
    (void)link;
    *interface = 0;
    return hca_query_gid(device, index, gid) ? EINVAL : 0;
}

int link_port_descriptor(const struct link *link)
{
    (void)link;
    return NO_FILE;
}

bool link_take_port_event(struct link *link, int *type)
{
    (void)link;
    (void)type;
    return false;
}

bool link_broken(const struct link *link)
{
    return link->broken;
}

void link_report_waiting(struct link *link)
{
    post(link, (struct link_request){.op = LINK_WAITING});
}

// A program that polls must leave the processor to the simulator that it is waiting for.
void link_yield(struct link *link)
{
    unsigned polls = ++link->empty_polls;

    if (polls % POLLS_PER_NAP == 0)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    if (polls % POLLS_PER_REPORT == 0)
        link_report_waiting(link);
}
