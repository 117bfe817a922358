#include "sw/board/remote.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BOARD(name) (HCA_BOARD_REGISTERS + HCA_BOARD_##name##_OFFSET)
#define PATIENCE_NS 5000000000ULL

enum { FIRST_PAGE = HCA_BOARD_RAM_BYTES - HCA_BOARD_SERIAL_BYTES, PART_BYTES = 1024 };

static bool give_up(struct remote *remote, const char *cause)
{
    snprintf(remote->port.error, sizeof remote->port.error, "%s: %s", remote->port.path, cause);
    remote->broken = true;
    return false;
}

static bool call(struct remote *remote, enum hca_serial_kind kind, size_t words_back,
                 const uint32_t *body, size_t words)
{
    remote->broken = remote->broken || !serial_call(&remote->port, kind, words_back, body, words);
    return !remote->broken &&
           (remote->port.body_words == words_back || give_up(remote, "an answer is cut short"));
}

static bool read_words(struct remote *remote, uint32_t address, void *data, size_t bytes)
{
    if (!call(remote, HCA_SERIAL_KIND_READ, bytes / sizeof address, &address, 1))
        return false;
    memcpy(data, remote->port.body, bytes);
    return true;
}

static bool write_words(struct remote *remote, uint32_t address, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PART_BYTES) {
        const size_t part = bytes - done < PART_BYTES ? bytes - done : PART_BYTES;
        uint32_t body[1 + PART_BYTES / sizeof address] = {address + done};

        memcpy(&body[1], (const char *)data + done, part);
        call(remote, HCA_SERIAL_KIND_WRITE, 0, body, 1 + part / sizeof address);
    }
    return !remote->broken;
}

static uint32_t get(struct remote *remote, uint32_t address)
{
    uint32_t value = 0;
    return read_words(remote, address, &value, sizeof value) ? value : UINT32_MAX;
}

uint32_t remote_board_register(struct remote *remote, uint32_t offset)
{
    return get(remote, HCA_BOARD_REGISTERS + offset);
}

static bool put(struct remote *remote, uint32_t address, uint32_t value)
{
    return write_words(remote, address, &value, sizeof value);
}

// The board's own time, so that a simulated one is given as long as a real one. The two halves are
// read apart, so a carry between them is looked for.
static uint64_t now_ns(void *context)
{
    struct remote *remote = context;
    uint32_t time[2] = {0};

    while (read_words(remote, BOARD(TIME_LOW), time, sizeof time) && time[0] > UINT32_MAX - 1000000)
        ;
    return (uint64_t)time[1] << 32 | time[0];
}

static bool await(struct remote *remote, uint32_t address, uint32_t bit, bool wanted,
                  const char *otherwise)
{
    for (uint64_t began_ns = 0; !!(get(remote, address) & bit) != wanted && !remote->broken;) {
        const uint64_t time_ns = now_ns(remote);

        began_ns = began_ns ? began_ns : time_ns;
        if (time_ns - began_ns > PATIENCE_NS)
            return give_up(remote, otherwise);
    }
    return !remote->broken;
}

static uint32_t bus_address(uint32_t page)
{
    return FIRST_PAGE + page * HCA_PAGE_BYTES;
}

static uint32_t read_register(void *context, uint32_t offset)
{
    struct remote *remote = context;
    const uint32_t value = get(remote, HCA_BOARD_ADAPTER + offset);

    if (offset == HCA_MAILBOX_CONTROL_OFFSET && remote->running &&
        !(value & HCA_MAILBOX_CONTROL_BUSY_MASK)) {
        remote->running = false;
        if (!read_words(remote, bus_address(remote->mailbox) + HCA_REPLY_OFFSET,
                        &remote->pages[remote->mailbox][HCA_REPLY_OFFSET],
                        HCA_MAILBOX_BYTES - HCA_REPLY_OFFSET))
            return UINT32_MAX;
    }
    return value;
}

// Of the commands that work here, only those of an image name memory beyond their mailbox.
static void send_command(struct remote *remote)
{
    const uint8_t *mailbox = remote->pages[remote->mailbox];
    const struct hca_command *command = (const void *)mailbox;
    const struct hca_image_args *image = (const void *)&command[1];

    write_words(remote, bus_address(remote->mailbox), mailbox, HCA_COMMAND_BYTES);
    if (command->op == HCA_COMMAND_OP_CHECK_IMAGE || command->op == HCA_COMMAND_OP_WRITE_IMAGE)
        write_words(remote, image->address,
                    remote->pages[(image->address - FIRST_PAGE) / HCA_PAGE_BYTES], HCA_PAGE_BYTES);
    remote->running = true;
}

static void write_register(void *context, uint32_t offset, uint32_t value)
{
    struct remote *remote = context;

    if (offset == HCA_MAILBOX_LOW_OFFSET)
        remote->mailbox = (value - FIRST_PAGE) / HCA_PAGE_BYTES;
    if (offset == HCA_MAILBOX_CONTROL_OFFSET)
        send_command(remote);
    put(remote, HCA_BOARD_ADAPTER + offset, value);
}

static void *alloc(void *context, size_t bytes)
{
    (void)context;
    return calloc(1, bytes);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static void *alloc_dma(void *context, size_t pages, uint64_t *bus)
{
    struct remote *remote = context;

    for (size_t first = 0; first + pages <= REMOTE_PAGES; first++) {
        if (memchr(&remote->taken[first], true, pages))
            continue;
        for (size_t i = 0; i < pages; i++) {
            remote->taken[first + i] = true;
            bus[i] = bus_address(first + i);
        }
        return memset(remote->pages[first], 0, pages * HCA_PAGE_BYTES);
    }
    return NULL;
}

static void free_dma(void *context, void *memory, size_t pages, const uint64_t *bus)
{
    struct remote *remote = context;

    (void)memory;
    memset(&remote->taken[(bus[0] - FIRST_PAGE) / HCA_PAGE_BYTES], false, pages);
}

static void relax(void *context, uint32_t ns)
{
    (void)context, (void)ns; // Each look at the board takes long enough.
}

static void lock_mailbox(void *context)
{
    await(context, BOARD(LOCK), HCA_BOARD_LOCK_OWNED_MASK, true,
          "the board's host keeps the mailbox; try `hca fw recover`");
}

static void unlock_mailbox(void *context)
{
    put(context, BOARD(LOCK), 0);
}

struct hca_platform remote_platform(struct remote *remote)
{
    return (struct hca_platform){.context = remote,
                                 .read_register = read_register,
                                 .write_register = write_register,
                                 .alloc = alloc,
                                 .free = release,
                                 .alloc_dma = alloc_dma,
                                 .free_dma = free_dma,
                                 .relax = relax,
                                 .now_ns = now_ns,
                                 .lock_mailbox = lock_mailbox,
                                 .unlock_mailbox = unlock_mailbox};
}

bool remote_open(struct remote *remote, const char *path)
{
    *remote = (struct remote){0};
    remote->broken = !serial_open(&remote->port, path);
    return !remote->broken && (remote->port.board == HCA_BOARD_KIND_HOSTED ||
                               give_up(remote, "it carries TLPs; use `hca-sim --board`"));
}

void remote_close(struct remote *remote)
{
    if (remote->paused)
        put(remote, BOARD(HOST), HCA_BOARD_RUN);
    if (remote->port.file >= 0)
        serial_close(&remote->port);
}

bool remote_pause_host(struct remote *remote)
{
    const uint32_t reset = HCA_BOARD_ADAPTER + HCA_AXI_CONTROL_PAGE + HCA_AXI_RESET_OFFSET;

    // A firmware that is still booting would start the host after this has stopped it.
    if (!await(remote, HCA_BOARD_ADAPTER + HCA_FUNCTION_FIRMWARE_OFFSET,
               HCA_FUNCTION_FIRMWARE_READY_MASK, true, "its firmware does not become ready"))
        return false;

    sigset_t endings; // Blocked, so that the host is not left stopped.
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);

    remote->paused = get(remote, BOARD(HOST)) == HCA_BOARD_RUN;
    return put(remote, BOARD(HOST), 0) && put(remote, reset, HCA_AXI_RESET_BUSY_MASK) &&
           await(remote, reset, HCA_AXI_RESET_BUSY_MASK, false,
                 "the adapter does not finish its reset");
}

bool remote_restart(struct remote *remote, uint32_t request)
{
    return put(remote, BOARD(HOST), 0) &&
           put(remote, HCA_BOARD_ADAPTER + HCA_FUNCTION_RESTART_OFFSET, request);
}
