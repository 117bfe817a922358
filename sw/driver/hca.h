// The driver core: one function of an adapter, in freestanding C over struct hca_platform.
//
// The caller runs one call at a time on a device and its objects; separate devices are independent.
// A call that fails changes nothing. Statuses and hardware records come from hca_regs.h, which is
// generated from rtl/regs/{function,commands,queues}.rdl.
#ifndef HCA_H
#define HCA_H
#include "hca_platform.h"
#include "hca_regs.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hca_device;
struct hca_pd;
struct hca_mr;
struct hca_cq;
struct hca_eq;
struct hca_qp;
struct hca_srq;
struct hca_address;

const char *hca_status_text(enum hca_status status);

// Devices

struct hca_error {
    char text[128];
};

struct hca_counters {                      // Of the whole adapter, since its reset.
    uint64_t core[HCA_COUNTERS_PER_GROUP]; // By enum hca_core_counter.
    uint64_t net[HCA_COUNTERS_PER_GROUP];  // By enum hca_net_counter.
    uint64_t host[HCA_COUNTERS_PER_GROUP]; // By enum hca_host_counter.
};

enum { HCA_GID_LINK_LOCAL, HCA_GID_IPV4, HCA_GID_IPV6, HCA_GID_COUNT };
enum { HCA_GID_BYTES = 16 };

// Waits for the firmware and takes a doorbell page, which owns all that this device then makes.
// `platform` is copied. On failure `error`, unless NULL, says why, with any versions that differ.
enum hca_status hca_open(const struct hca_platform *platform, struct hca_device **device,
                         struct hca_error *error);

// Frees the device and all its objects, whatever the status.
enum hca_status hca_close(struct hca_device *device);

// For a supervisor: frees in the adapter all that a dead process left on its doorbell page.
enum hca_status hca_close_page(const struct hca_platform *platform, uint32_t page);
uint32_t hca_doorbell_page(const struct hca_device *device);

// Identity, addresses and limits, as they were at hca_open.
const struct hca_device_info *hca_query_device(const struct hca_device *device);
uint32_t hca_gid_count(const struct hca_device *device);
enum hca_status hca_query_gid(const struct hca_device *device, uint32_t index,
                              uint8_t gid[HCA_GID_BYTES]);
enum hca_status hca_query_counters(struct hca_device *device, struct hca_counters *counters);

// The function's queues, whichever process owns them. Start from index 0 and go on from each
// report's `next` until that is 0; skip reports whose `handle` is 0.
enum hca_status hca_list_qps(struct hca_device *device, uint32_t index,
                             struct hca_qp_report *report);
enum hca_status hca_list_cqs(struct hca_device *device, uint32_t index,
                             struct hca_cq_report *report);

// The largest hca_create_cq `entries` and hca_qp_caps depths that an otherwise empty adapter takes.
// Requests of more than one 64-byte block lower the depths.
uint32_t hca_max_cq_entries(const struct hca_device *device);
uint32_t hca_max_queue_depth(const struct hca_device *device);

// Firmware. These are for the PF, need no open device, and work in recovery mode.

// One of QUERY_BOOT, QUERY_SLOT, QUERY_CRASH and READ_LOG.
enum hca_status hca_query_firmware(const struct hca_platform *platform, enum hca_command_op op,
                                   uint32_t handle, void *reply, size_t reply_bytes);

// Has the adapter check the whole image, then write and verify it. `progress`, unless NULL, hears
// of each page that is written. Whatever fails, the slot with the best image is spared.
enum hca_status hca_flash_firmware(const struct hca_platform *platform, const void *image,
                                   uint32_t bytes, void (*progress)(uint32_t done, uint32_t bytes));

// Protection domains and memory regions

enum hca_status hca_create_pd(struct hca_device *device, struct hca_pd **pd);
enum hca_status hca_destroy_pd(struct hca_pd *pd);

// `access` is a set of HCA_ACCESS_*_MASK. Work requests know the first byte as `iova`, which has
// the same offset in its page as `address`, and is usually equal to it. The region is on 2 MiB
// pages if the platform has all of it on such, and `iova` has the same offset in one.
enum hca_status hca_create_mr(struct hca_pd *pd, const void *address, uint64_t length,
                              uint64_t iova, uint32_t access, struct hca_mr **mr);
enum hca_status hca_destroy_mr(struct hca_mr *mr);
uint32_t hca_mr_key(const struct hca_mr *mr); // Both the local and the remote key.
uint32_t hca_mr_page_bytes(const struct hca_mr *mr);

// Fast regions. One starts invalid; while it is, hca_map_fast_mr says which memory it is to cover,
// and an HCA_WQE_OP_REGISTER request then makes it valid. hca_destroy_mr takes one in any state.

struct hca_piece {
    const void *address;
    uint32_t length;
};

enum hca_status hca_create_fast_mr(struct hca_pd *pd, uint32_t max_pages, struct hca_mr **mr);

// Joins the pieces, which meet at page boundaries, into less than 4 GiB from `iova` on. What was
// mapped before is let go, even on failure. `tag` becomes the low byte of hca_mr_key.
enum hca_status hca_map_fast_mr(struct hca_mr *mr, const struct hca_piece *pieces, size_t count,
                                uint64_t iova, bool writable, uint8_t tag);

// Completion queues and event queues

struct hca_completion {
    uint64_t id;
    struct hca_qp *qp;
    enum hca_cqe_status status; // Unless OK, `length` and the immediate mean nothing.
    enum hca_cqe_kind kind;     // SEND for all of the send queue, RECV or RECV_WRITE.
    enum hca_wqe_op op;         // With kind SEND.
    uint32_t length;
    uint32_t immediate;  // As a number; it travels big-endian. Or the key that was `invalidated`.
    uint32_t source_qpn; // Of a datagram.
    bool has_immediate;
    bool solicited;
    bool invalidated;
    bool has_route; // A datagram: `length` counts HCA_ROUTE_BYTES that end with its IP header.
    struct hca_datagram_source source; // Of one on InfiniBand.
    // With kind RECV, if the device `has_checksums`: the ones'-complement sum of the message's
    // big-endian words, as a number. The HCA_ROUTE_BYTES are no part of it.
    uint16_t sum;
};

// An event queue has room for `entries` notices, and one comes for each arming of one of its CQs.
// Once armed, it raises interrupt `vector` one time, as soon as it holds an unread notice. With
// HCA_NO_VECTOR it can only be polled, and only for asynchronous events.
#define HCA_NO_VECTOR UINT32_MAX
enum hca_status hca_create_eq(struct hca_device *device, uint32_t entries, uint32_t vector,
                              struct hca_eq **eq);
enum hca_status hca_destroy_eq(struct hca_eq *eq);
void hca_arm_eq(struct hca_eq *eq);

// The CQ of the next notice, or NULL. For any event queue but that of hca_report_events.
struct hca_cq *hca_poll_eq(struct hca_eq *eq);

// Room for at least `entries` completions. `eq` may be NULL; `user` is the caller's own.
enum hca_status hca_create_cq(struct hca_device *device, uint32_t entries, struct hca_eq *eq,
                              void *user, struct hca_cq **cq);
enum hca_status hca_destroy_cq(struct hca_cq *cq);
void *hca_cq_user(const struct hca_cq *cq);

// Asks for one notice as soon as the CQ holds an unread completion, even one that is there already.
void hca_arm_cq(struct hca_cq *cq, bool solicited_only);

// Holds the CQ's notices back, to make fewer interrupts.
enum hca_status hca_moderate_cq(struct hca_cq *cq, const struct hca_cq_moderation *moderation);

// Gives up to `max` completions and returns their number. It never waits.
size_t hca_poll_cq(struct hca_cq *cq, struct hca_completion *completions, size_t max);

// In its place once the adapter has lost the device's objects: gives what the CQ still holds, and
// then every outstanding request of its QPs as FLUSHED. Those of shared queues stay.
size_t hca_flush_cq(struct hca_cq *cq, struct hca_completion *completions, size_t max);

// Asynchronous events

enum hca_event_kind {
    // The bits of `qp_events` in queues.rdl. All but the second are of a QP.
    HCA_EVENT_ESTABLISHED,
    HCA_EVENT_SRQ_LIMIT,
    HCA_EVENT_INVALID_REQUEST,
    HCA_EVENT_ACCESS_ERROR,
    HCA_EVENT_QP_FATAL,
    HCA_EVENT_LAST_WQE,

    HCA_EVENT_CQ_OVERRUN, // Each QP of the CQ is then put in error, with HCA_EVENT_QP_FATAL.
    HCA_EVENT_COMPLETION, // The notice of an armed CQ.
    HCA_EVENT_QUEUE_FULL, // Of no object: the event queue has filled up, so later events are lost.
};

struct hca_event { // One of the three objects is set.
    enum hca_event_kind kind;
    struct hca_qp *qp;
    struct hca_srq *srq;
    struct hca_cq *cq;
};

// Makes `eq` hold the events of the QPs and CQs made from now on, which otherwise have none. Call
// it once, and from then on read `eq` with hca_poll_event, until that gives false, before arming
// it.
enum hca_status hca_report_events(struct hca_eq *eq);

// False if there is none. Destroying an object drops its events.
bool hca_poll_event(struct hca_device *device, struct hca_event *event);

// Shared receive queues

struct hca_srq_caps {
    uint32_t depth;
    uint32_t sges; // Up to HCA_MAX_SGES.
};

// With at least `caps`: hca_srq_capacity gives what it got.
enum hca_status hca_create_srq(struct hca_pd *pd, const struct hca_srq_caps *caps, void *user,
                               struct hca_srq **srq);
enum hca_status hca_destroy_srq(struct hca_srq *srq);
void *hca_srq_user(const struct hca_srq *srq);
const struct hca_srq_caps *hca_srq_capacity(const struct hca_srq *srq);
uint32_t hca_max_srq_depth(const struct hca_device *device);

// Asks for one HCA_EVENT_SRQ_LIMIT when a message leaves fewer than `limit` requests; 0 for none.
enum hca_status hca_arm_srq(struct hca_srq *srq, uint32_t limit);
uint32_t hca_srq_limit(const struct hca_srq *srq); // 0 once its event has been polled.

// Routes, address handles and multicast groups

// `function` is 0 for the device itself. The PF may also name VF v, as v + 1, and only the PF may
// set. Prefixes and gateways can change at any time; the rest only while the function has no QP or
// address handle. A `device` that sets its own addresses is told of them, but no other is.
enum hca_status hca_query_network(struct hca_device *device, uint32_t function,
                                  struct hca_network *network);
enum hca_status hca_set_network(struct hca_device *device, uint32_t function,
                                const struct hca_network *network);

// The same for a function that is in use, as MOVE_NETWORK in commands.rdl describes.
enum hca_status hca_move_network(struct hca_device *device, uint32_t function,
                                 const struct hca_network *network);

// Weights, rate caps, quotas and flow control, if the device `has_sharing`. `function` is as above.
enum hca_status hca_query_share(struct hca_device *device, uint32_t function,
                                struct hca_share *share);
enum hca_status hca_set_share(struct hca_device *device, uint32_t function,
                              const struct hca_share *share);

// These three are for InfiniBand, and `function` is as above. There a function has one GID, which
// hca_query_port gives, and those of hca_query_gid are only the IP addresses that name it.
enum hca_status hca_query_port(struct hca_device *device, uint32_t function,
                               struct hca_port_info *port);
// Tells the subnet that a manager runs here, until the device is closed or says otherwise.
enum hca_status hca_set_subnet_manager(struct hca_device *device, bool is_sm);
enum hca_status hca_set_partitions(struct hca_device *device, uint32_t function,
                                   const uint16_t pkeys[HCA_VF_PKEYS]);

void hca_port_gid(const struct hca_port_info *port, uint8_t gid[HCA_GID_BYTES]);
uint16_t hca_port_pkey(const struct hca_port_info *port, uint32_t index); // 0 past the end.

// From HCA_GID_IPV4 to `ip`, which is a number.
static inline struct hca_route hca_ipv4_route(uint32_t ip)
{
    struct hca_route route;
    __builtin_memset(&route, 0, sizeof route);
    route.source_gid = HCA_GID_IPV4;
    route.destination[10] = route.destination[11] = 0xff;
    for (int i = 0; i < 4; i++)
        route.destination[12 + i] = (uint8_t)(ip >> (24 - 8 * i));
    return route;
}

enum hca_status hca_create_address(struct hca_pd *pd, const struct hca_route *route,
                                   struct hca_address **address);
// The same with all its arguments, as InfiniBand needs.
enum hca_status hca_create_address_with(struct hca_pd *pd, const struct hca_address_args *args,
                                        struct hca_address **address);
// For a host that does its own routing: `next_hop` is a MAC address as a number, or 0 for none.
enum hca_status hca_create_address_via(struct hca_pd *pd, const struct hca_address_args *args,
                                       uint64_t next_hop, struct hca_address **address);
enum hca_status hca_destroy_address(struct hca_address *address);

// For a UD or raw QP, which cannot be destroyed while it is in a group. A raw QP's `gid` is ten
// zeros and the group's MAC address.
enum hca_status hca_attach_group(struct hca_qp *qp, const uint8_t gid[HCA_GID_BYTES]);
enum hca_status hca_detach_group(struct hca_qp *qp, const uint8_t gid[HCA_GID_BYTES]);

// Queue pairs

enum { HCA_GENERAL_SERVICES_QPN = 1, HCA_MULTICAST_QPN = 0xffffff };
#define HCA_GENERAL_SERVICES_QKEY 0x80010000u

struct hca_qp_caps {
    uint32_t send_depth; // Requests that may be outstanding.
    uint32_t recv_depth;
    uint32_t send_sges; // Up to HCA_MAX_SGES.
    uint32_t recv_sges;
    uint32_t inline_bytes; // Up to HCA_MAX_INLINE_BYTES.
};

struct hca_qp_config {
    struct hca_cq *send_cq;
    struct hca_cq *recv_cq;
    struct hca_qp_caps caps; // At least these: hca_qp_capacity gives what the QP got.
    bool signal_all;
    void *user;
    enum hca_service service;
    bool general_services;  // With HCA_SERVICE_UD: the function's one QP 1.
    struct hca_srq *srq;    // NULL, or in place of a receive queue.
    bool subnet_management; // With HCA_SERVICE_UD: the InfiniBand port's QP 0.
};

enum hca_status hca_create_qp(struct hca_pd *pd, const struct hca_qp_config *config,
                              struct hca_qp **qp);
enum hca_status hca_destroy_qp(struct hca_qp *qp);
uint32_t hca_qp_number(const struct hca_qp *qp);
void *hca_qp_user(const struct hca_qp *qp);
const struct hca_qp_caps *hca_qp_capacity(const struct hca_qp *qp);

// `attributes->change` is a set of HCA_QP_CHANGE_*_MASK; commands.rdl says which each state needs.
enum hca_status hca_modify_qp(struct hca_qp *qp, const struct hca_qp_attributes *attributes);
enum hca_status hca_modify_qp_via(struct hca_qp *qp, const struct hca_qp_attributes *attributes,
                                  uint64_t next_hop); // As for hca_create_address_via.
enum hca_status hca_query_qp(struct hca_qp *qp, struct hca_qp_attributes *attributes);

enum hca_send_flag {
    HCA_SEND_SIGNALLED = 1,
    HCA_SEND_SOLICITED = 2,
    HCA_SEND_FENCE = 4,
    HCA_SEND_INLINE = 8, // The SGEs' addresses are pointers, read during the call; no keys needed.
    HCA_SEND_CHECKSUM = 16, // For a SEND or WRITE of up to HCA_MAX_CHECKSUM_BYTES.
};

// struct hca_sge has the layout of struct ibv_sge. UC offers no READ, atomic or SEND_INVALIDATE,
// UD only SEND and SEND_IMM, and a raw QP only SEND, of a whole frame.
// An atomic has one SGE of 8 bytes, which gets the old value in host byte order.
struct hca_send_request {
    uint64_t id;
    enum hca_wqe_op op;
    uint32_t flags; // A set of enum hca_send_flag.
    const struct hca_sge *sges;
    uint32_t num_sges;
    uint32_t immediate; // As a number; it travels big-endian.
    uint64_t remote_address;
    uint32_t remote_key; // For SEND_INVALIDATE and INVALIDATE, the key to withdraw.

    uint32_t access;   // For REGISTER, like the next.
    struct hca_mr *mr; // A fast region, as it is mapped now.

    struct hca_address *address; // For a datagram, like the next two.
    uint32_t remote_qpn;
    uint32_t qkey; // With its top bit set, the QP's own is sent.

    uint64_t compare; // For atomics, like the next.
    uint64_t swap_or_add;

    // With HCA_SEND_CHECKSUM, as Linux's CHECKSUM_PARTIAL: the adapter sums the message from
    // `checksum_start` on, and sends the result in place of the two bytes at `checksum_offset` from
    // there. The message in memory is not changed.
    uint16_t checksum_start;
    uint16_t checksum_offset;
};

struct hca_recv_request {
    uint64_t id;
    const struct hca_sge *sges;
    uint32_t num_sges;
};

// Post `count` requests with one doorbell. They stop at the first that is refused and return its
// status; `posted`, unless NULL, gets the number before it, which do run.
enum hca_status hca_post_send(struct hca_qp *qp, const struct hca_send_request *requests,
                              size_t count, size_t *posted);
enum hca_status hca_post_recv(struct hca_qp *qp, const struct hca_recv_request *requests,
                              size_t count, size_t *posted);
enum hca_status hca_post_srq_recv(struct hca_srq *srq, const struct hca_recv_request *requests,
                                  size_t count, size_t *posted);

// A short way for a slow processor: a request is checked and built once, and then posted many
// times. In between, the caller may change its addresses, immediate and lengths, if no SGE becomes
// empty and they add up to `header.length`.
struct hca_prepared {
    struct hca_send_wqe header;
    struct hca_sge sges[2];
};

// For a QP in RTS. HCA_STATUS_TOO_LONG if the request takes more room than that.
enum hca_status hca_prepare_send(const struct hca_qp *qp, const struct hca_send_request *request,
                                 struct hca_prepared *prepared);
enum hca_status hca_post_prepared(struct hca_qp *qp, const struct hca_prepared *prepared,
                                  uint64_t id);

// Takes the next completion of the QP's send CQ, and gives its `id`, only if it is the success of
// one of the QP's sends. Any other is left for hca_poll_cq.
enum hca_next { HCA_NEXT_NONE, HCA_NEXT_SENT, HCA_NEXT_OTHER };
enum hca_next hca_poll_sent(struct hca_qp *qp, uint64_t *id);

#ifdef __cplusplus
}
#endif
#endif
