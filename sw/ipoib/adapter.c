#include "sw/ipoib/adapter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum { RESERVED_PACKETS = 8, MOST_HELD = PACKETS / 2 };

void adapter_find(struct adapter *adapter, const char *name)
{
    size_t count, index = 0;
    struct link_function *functions = link_list_functions(&count);

    if (!functions && errno == ENOSYS)
        errx(EXIT_FAILURE, "no adapter: run this under the simulator, hca-sim");
    if (!functions)
        err(EXIT_FAILURE, "cannot list the adapters");
    while (index < count && strcmp(functions[index].name, name) != 0)
        index++;
    if (index == count)
        errx(EXIT_FAILURE, "no device '%s'", name);
    adapter->function = functions[index];
    free(functions);
}

void adapter_require(const struct adapter *adapter, const char *action, enum hca_status status)
{
    if (status != HCA_STATUS_OK)
        errx(EXIT_FAILURE, "%s cannot %s: %s", adapter->function.name, action,
             hca_status_text(status));
}

static enum hca_status post_receive(const struct queue *queue, uint64_t index)
{
    const struct hca_sge sge = {(uintptr_t)queue->buffers + index * queue->buffer_bytes,
                                queue->buffer_bytes, hca_mr_key(queue->region)};

    return hca_post_recv(queue->qp, &(struct hca_recv_request){index, &sge, 1}, 1, NULL);
}

static void complete(struct adapter *adapter, const struct hca_completion *completion)
{
    struct queue *queue = hca_qp_user(completion->qp);
    const bool is_send = completion->kind == HCA_CQE_KIND_SEND;
    // Only its own WQE is lost to a datagram or a frame that is too long.
    const bool too_long = !is_send && completion->status == HCA_CQE_STATUS_LOCAL_LENGTH &&
                          queue->service != HCA_SERVICE_RC;

    if (is_send)
        packet_free(&adapter->packets[completion->id]);
    if (completion->status != HCA_CQE_STATUS_OK && !too_long) {
        if (!queue->fail)
            errx(EXIT_FAILURE, "a request of %s has failed with status %d", adapter->function.name,
                 completion->status);
        queue->fail(queue);
    } else if (!is_send) {
        if (!too_long)
            queue->receive(queue, completion,
                           &queue->buffers[completion->id * queue->buffer_bytes]);
        if (queue->qp) // Answering a message may have ended the connection that it came by.
            post_receive(queue, completion->id);
    }
}

// If completions are left, arming brings another interrupt, and others have their turn meanwhile.
static void serve_interrupts(struct watch *watch)
{
    struct adapter *adapter = OWNER(watch, struct adapter, interrupts);
    struct hca_completion completion;
    eventfd_t count;

    eventfd_read(watch->file, &count);
    while (hca_poll_eq(adapter->notices))
        continue;
    for (unsigned i = 0; i < 2 * PACKETS && hca_poll_cq(adapter->cq, &completion, 1); i++)
        complete(adapter, &completion);
    hca_arm_cq(adapter->cq, false);
    hca_arm_eq(adapter->notices);
}

static void serve_hangup(struct watch *watch)
{
    errx(EXIT_FAILURE, "%s has been reset, or has gone",
         OWNER(watch, struct adapter, hangup)->function.name);
}

static bool never(struct watch *watch)
{
    (void)watch;
    return false;
}

static void make_packets(struct adapter *adapter)
{
    const size_t bytes = PACKETS * sizeof(struct packet);
    struct hca_mr *region;

    adapter->packets = allocate(bytes);
    adapter_require(adapter, "register memory",
                    hca_create_mr(adapter->pd, adapter->packets, bytes, (uintptr_t)adapter->packets,
                                  0, &region));
    adapter->key = hca_mr_key(region);
    STAILQ_INIT(&adapter->free);
    for (size_t i = 0; i < PACKETS; i++) {
        adapter->packets[i].adapter = adapter;
        packet_free(&adapter->packets[i]);
    }
}

void adapter_open(struct adapter *adapter)
{
    struct hca_error cause;

    adapter->link = link_open(&adapter->function);
    if (!adapter->link)
        err(EXIT_FAILURE, "cannot open %s", adapter->function.name);
    if (link_open_driver(adapter->link, &adapter->driver, &cause) != HCA_STATUS_OK)
        errx(EXIT_FAILURE, "cannot open %s: %s", adapter->function.name, cause.text);

    struct hca_device *driver = adapter->driver;
    const struct hca_device_info *info = hca_query_device(driver);
    const uint32_t vector = hca_doorbell_page(driver) % MAX(info->vectors, 1);
    if (!info->has_checksums || !(info->infiniband ? info->group_members : info->raw_frame_bytes))
        errx(EXIT_FAILURE, "%s is built without checksums, or without %s", adapter->function.name,
             info->infiniband ? "multicast" : "raw queues");
    adapter_require(adapter, "make a PD", hca_create_pd(driver, &adapter->pd));
    adapter_require(adapter, "make an event queue",
                    hca_create_eq(driver, 1, vector, &adapter->notices));
    adapter_require(
        adapter, "make a CQ",
        hca_create_cq(driver, PACKETS + MOST_RECEIVES, adapter->notices, NULL, &adapter->cq));
    make_packets(adapter);

    adapter->interrupts =
        (struct watch){link_watch_vector(adapter->link, vector), .serve = serve_interrupts};
    adapter->hangup = (struct watch){link_descriptor(adapter->link), serve_hangup, .wanted = never};
    if (adapter->interrupts.file < 0)
        err(EXIT_FAILURE, "cannot watch an interrupt");
    loop_add(&adapter->hangup);
    loop_add(&adapter->interrupts);
    hca_arm_cq(adapter->cq, false);
    hca_arm_eq(adapter->notices);
}

bool adapter_has_room(const struct adapter *adapter)
{
    return adapter->free_count > RESERVED_PACKETS;
}

struct packet *packet_take(struct adapter *adapter)
{
    struct packet *packet = STAILQ_FIRST(&adapter->free);

    if (packet) {
        STAILQ_REMOVE_HEAD(&adapter->free, entry);
        adapter->free_count--;
    }
    return packet;
}

// The next to be taken, while its pages are still in the adapter's TLB.
void packet_free(struct packet *packet)
{
    if (packet->tally)
        --*packet->tally;
    packet->tally = NULL;
    packet->queue = NULL;
    STAILQ_INSERT_HEAD(&packet->adapter->free, packet, entry);
    packet->adapter->free_count++;
}

void packet_hold(struct packet_list *list, struct packet *packet)
{
    enum { MOST_IN_LIST = MOST_HELD / 4 };
    unsigned count = 0;

    for (const struct packet *each = STAILQ_FIRST(list); each; each = STAILQ_NEXT(each, entry))
        count++;
    if (count == MOST_IN_LIST || packet->adapter->held_count == MOST_HELD) {
        packet_free(packet);
        return;
    }
    packet->adapter->held_count++;
    STAILQ_INSERT_TAIL(list, packet, entry);
}

struct packet *packet_next_held(struct packet_list *list)
{
    struct packet *packet = STAILQ_FIRST(list);

    if (packet) {
        STAILQ_REMOVE_HEAD(list, entry);
        packet->adapter->held_count--;
    }
    return packet;
}

void packet_drop_held(struct packet_list *list)
{
    for (struct packet *packet; (packet = packet_next_held(list));)
        packet_free(packet);
}

enum hca_status queue_move(const struct queue *queue, enum hca_qp_state state, uint32_t change,
                           struct hca_qp_attributes attributes)
{
    attributes.state = state;
    attributes.change = HCA_QP_CHANGE_STATE_MASK | change;
    return hca_modify_qp(queue->qp, &attributes);
}

enum hca_status queue_open(struct queue *queue, const struct hca_qp_attributes *attributes)
{
    const struct adapter *adapter = queue->adapter;
    const size_t bytes = (size_t)queue->depth * queue->buffer_bytes;
    const struct hca_qp_config config = {
        adapter->cq,        adapter->cq,   {PACKETS, queue->depth, 2, 1, 0},
        .signal_all = true, .user = queue, .service = queue->service};

    queue->buffers = allocate(bytes);
    enum hca_status status =
        hca_create_mr(adapter->pd, queue->buffers, bytes, (uintptr_t)queue->buffers,
                      HCA_ACCESS_LOCAL_WRITE_MASK, &queue->region);
    if (!status)
        status = hca_create_qp(adapter->pd, &config, &queue->qp);
    if (!status)
        status = queue_move(queue, HCA_QP_STATE_INIT, attributes->change, *attributes);
    for (uint32_t index = 0; !status && index < queue->depth; index++)
        status = post_receive(queue, index);
    if (status)
        queue_close(queue);
    return status;
}

void queue_close(struct queue *queue)
{
    struct adapter *adapter = queue->adapter;

    if (queue->qp)
        adapter_require(adapter, "destroy a QP", hca_destroy_qp(queue->qp));
    if (queue->region)
        adapter_require(adapter, "deregister memory", hca_destroy_mr(queue->region));
    free(queue->buffers);
    queue->qp = NULL;
    queue->region = NULL;
    queue->buffers = NULL;
    for (struct packet *each = adapter->packets; each < adapter->packets + PACKETS; each++) {
        if (each->queue == queue)
            packet_free(each);
    }
}

void queue_send(const struct queue *queue, struct packet *packet, size_t header_bytes,
                struct hca_send_request request)
{
    const struct checksum *checksum = &packet->what.checksum;
    const uint32_t key = queue->adapter->key;
    const struct hca_sge sges[] = {{(uintptr_t)packet->header, header_bytes, key},
                                   {(uintptr_t)packet->data, packet->bytes, key}};

    request.id = packet - queue->adapter->packets;
    request.op = HCA_WQE_OP_SEND;
    request.sges = sges;
    request.num_sges = 2;
    if (checksum->unfinished) {
        request.flags = HCA_SEND_CHECKSUM;
        request.checksum_start = header_bytes + checksum->start;
        request.checksum_offset = checksum->offset;
    }
    packet->queue = queue;
    if (hca_post_send(queue->qp, &request, 1, NULL) != HCA_STATUS_OK)
        packet_free(packet);
}
