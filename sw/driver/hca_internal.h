// What the driver core's files share. Users include hca.h alone, except for a kernel that makes
// objects for its processes.
#ifndef HCA_INTERNAL_H
#define HCA_INTERNAL_H
#include "hca.h"

#define HCA_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HCA_MAX(a, b) ((a) > (b) ? (a) : (b))

enum hca_object_kind {
    HCA_OBJECT_PD,
    HCA_OBJECT_MR,
    HCA_OBJECT_CQ,
    HCA_OBJECT_QP,
    HCA_OBJECT_SRQ,
    HCA_OBJECT_ADDRESS,
    HCA_OBJECT_KIND_COUNT,
};

// Starts every object.
struct hca_object {
    struct hca_device *device;
    struct hca_object *next;                    // In its bucket.
    void (*release)(struct hca_object *object); // Frees its memory in the host.
    enum hca_object_kind kind;
    uint32_t handle;
    uint16_t index; // What doorbells and CQEs call it.
    uint8_t events; // A bit for each enum hca_event_kind that is yet to be polled.
    struct hca_object *next_with_events;
};

// Pages of DMA memory.
struct hca_buffer {
    void *memory;
    uint64_t *bus;
    size_t pages;
};

// A page table for a run of pages. That of a single page has no nodes.
struct hca_page_table {
    struct hca_buffer nodes; // The leaves come first, so they make one array of entries.
    uint64_t root;
};

enum { HCA_BUCKETS = 1024 };

struct hca_device {
    struct hca_platform platform;
    struct hca_device_info info;
    struct hca_buffer mailbox;
    uint32_t page;
    struct hca_object *buckets[HCA_BUCKETS];
    struct hca_eq *event_queue;
    bool event_queue_filled;
    struct hca_object *with_events; // Oldest first.
};

struct hca_pd {
    struct hca_object object;
};

struct hca_mr {
    struct hca_object object;
    struct hca_page_table table;
    uintptr_t first_page;
    size_t mapped; // Pages.
    uint32_t page_bytes;
    uint32_t key;
    struct {
        uintptr_t *pages; // Each one's virtual address. NULL unless the region is fast.
        uint32_t max_pages;
        uint32_t length;
        uint64_t iova;
        bool writable;
    } fast;
};

struct hca_address {
    struct hca_object object;
    uint8_t sl;
};

struct hca_cq {
    struct hca_object object;
    struct hca_buffer ring;
    uint32_t size;     // Entries, a power of two.
    uint32_t consumed; // Counts up freely, like `reported`.
    uint32_t reported; // What the adapter has been told of `consumed`.
    uint32_t report_every;
    struct hca_eq *eq;
    void *user;
};

struct hca_eq {
    struct hca_cq cq;
};

// What a completion needs to know of a request.
struct hca_posted {
    uint64_t id;
    uint32_t length;
    uint16_t sequence; // Among the queue's requests.
    uint8_t op;
    uint8_t slots;
};

// A slot is a block of a send ring, or a WQE of a receive ring.
struct hca_work_queue {
    uint8_t *ring;
    struct hca_posted *posted; // By a request's first slot.
    struct hca_cq *cq;
    uint32_t slot_mask;
    uint16_t head, tail;                   // In slots.
    uint16_t head_sequence, tail_sequence; // In requests.
    bool failed;                           // A failed CQE has been seen.
};

// A place of a shared queue's ring.
struct hca_srq_place {
    uint64_t id;
    uint16_t next_free;
    bool posted;
};

struct hca_srq {
    struct hca_object object;
    struct hca_buffer ring;
    struct hca_srq_place *places;
    struct hca_srq_caps caps;
    uint32_t wqe_bytes;
    uint32_t free_places;
    uint16_t first_free;
    uint32_t limit;
    void *user;
};

struct hca_qp {
    struct hca_object object;
    struct hca_buffer rings;
    struct hca_work_queue send, recv;
    struct hca_srq *srq; // With one, `recv` has only its CQ.
    struct hca_qp_caps caps;
    struct hca_route route;
    uint16_t dlid;
    uint32_t recv_wqe_bytes;
    enum hca_qp_state state; // As last set or queried.
    enum hca_service service;
    uint32_t number;
    bool signal_all;
    void *user;
};

// hca_buffer.c. Freeing a zeroed buffer does nothing.
void *hca_alloc(const struct hca_platform *platform, size_t bytes);
void hca_free(const struct hca_platform *platform, void *memory);
enum hca_status hca_buffer_alloc(const struct hca_platform *platform, uint64_t bytes,
                                 struct hca_buffer *buffer);
void hca_buffer_free(const struct hca_platform *platform, struct hca_buffer *buffer);
enum hca_status hca_page_table_alloc(const struct hca_platform *platform, size_t pages,
                                     struct hca_page_table *table);
void hca_page_table_set(struct hca_page_table *table, size_t page, uint64_t bus);
void hca_page_table_clear(struct hca_page_table *table, size_t page);
uint64_t hca_page_table_get(const struct hca_page_table *table, size_t page);

// hca_device.c. Checks the adapter's identity and waits for its firmware.
enum hca_status hca_probe(const struct hca_platform *platform, uint16_t *version);

// hca_mailbox.c
enum hca_status hca_await_firmware(const struct hca_platform *platform);
enum hca_status hca_mailbox_call(const struct hca_platform *platform,
                                 const struct hca_buffer *mailbox, uint32_t page,
                                 const struct hca_call *call);
enum hca_status hca_call(struct hca_device *device, const struct hca_call *call);

// hca_object.c. The caller of hca_object_create has set `device`, `kind` and `release`.
enum hca_status hca_object_create(struct hca_object *object, struct hca_call call);
// The same, with `*root` among the arguments set to a page table of `rings`.
enum hca_status hca_object_create_with_rings(struct hca_object *object, struct hca_call call,
                                             const struct hca_buffer *rings, uint64_t *root);
enum hca_status hca_object_stop(const struct hca_object *object, enum hca_command_op op);
void hca_object_free(struct hca_object *object);
enum hca_status hca_object_destroy(struct hca_object *object, enum hca_command_op op);
void *hca_object_find(const struct hca_device *device, enum hca_object_kind kind, uint32_t index);
void hca_ring_doorbell(const struct hca_object *object, enum hca_doorbell_kind kind,
                       uint32_t value);

// hca_cq.c
const struct hca_cqe *hca_cq_entry(const struct hca_cq *cq, uint32_t position); // Or NULL, as yet.
void hca_cq_consume(struct hca_cq *cq);
// Removes the entries of a QP or CQ from a CQ or event queue.
void hca_cq_purge(struct hca_cq *cq, struct hca_object *object);

// hca_event.c
uint32_t hca_event_queue_handle(const struct hca_device *device); // Or 0.
void hca_raise_events(struct hca_object *object, uint32_t events);
void hca_drop_events(struct hca_object *object); // Of an object that the adapter has destroyed.

// hca_qp.c. Chooses a receive ring with room for `caps`, and makes those all that it holds.
enum hca_status hca_size_receives(struct hca_srq_caps *caps, uint32_t *log_size,
                                  uint32_t *log_blocks);

// hca_post.c
void hca_write_receive(void *wqe, size_t wqe_bytes, const struct hca_recv_request *request);

// hca_srq.c. Frees the place that a CQE names, and gives its request. NULL if it holds none.
const struct hca_srq_place *hca_srq_complete(struct hca_srq *srq, uint32_t place);

// Of the smallest power of two that is `value` or more.
static inline uint32_t hca_log2_up(uint64_t value)
{
    uint32_t log = 0;
    while (1ULL << log < value)
        log++;
    return log;
}

#endif
