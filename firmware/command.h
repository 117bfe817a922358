// The mailbox, and the commands of commands.rdl.
#ifndef FIRMWARE_COMMAND_H
#define FIRMWARE_COMMAND_H
#include "mad.h"
#include "object.h"
#include "vf_registers.h"

// Not for the host: the command has changed nothing, and runs again once a neighbour answers.
#define STATUS_RESOLVING ((enum hca_status)HCA_STATUS_COUNT)

enum {
    // Enough for two on every function of the profile, or one for each QP if it has no VFs, and as
    // many as fit where the records of the VFs that the SKU lacks would be.
    MAX_PDS = (PROFILE_NUM_VFS ? 2 * (PROFILE_NUM_VFS + 1) : PROFILE_NUM_QPS) +
              (PROFILE_NUM_VFS - SKU_VFS) *
                  (sizeof(struct function) + sizeof(struct vf_registers)) / sizeof(struct object),
    ACCESS_REMOTE_CHANGE = HCA_ACCESS_REMOTE_WRITE_MASK | HCA_ACCESS_REMOTE_ATOMIC_MASK,
    ACCESS_ALL = HCA_ACCESS_LOCAL_WRITE_MASK | HCA_ACCESS_REMOTE_READ_MASK | ACCESS_REMOTE_CHANGE,
};

union command_args {
    struct hca_mr_args mr;
    struct hca_cq_args cq;
    struct hca_cq_moderation moderation;
    struct hca_qp_args qp;
    struct hca_srq_args srq;
    struct hca_qp_attributes attributes;
    struct hca_address_args address;
    struct hca_group group;
    struct hca_network network;
    struct hca_share share;
    struct hca_port_args port;
    struct hca_partitions partitions;
    struct hca_image_args image;
    uint8_t bytes[HCA_COMMAND_BYTES - sizeof(struct hca_command)];
};

union command_reply {
    struct hca_created created;
    struct hca_device_info device;
    struct hca_qp_attributes attributes;
    struct hca_qp_report qp_report;
    struct hca_cq_report cq_report;
    struct hca_network network;
    struct hca_share share;
    struct hca_port_info port;
    struct hca_next_hop next_hop; // Like the next, it comes in where the reply goes out.
    struct mad mad;
    uint64_t counters[3][HCA_COUNTERS_PER_BANK];
};

struct call {
    struct client client;           // Its page is open, if the command needs one.
    uint32_t handle;                // As the command gave it.
    void *object;                   // What `handle` names, if the command takes one.
    const union command_args *args; // A private copy, which the host cannot alter.
    union command_reply *reply;     // Zeroed, unless the command works in place.
    struct net_mac next_hop;        // Zero unless the host has named one.
};

// Runs the command in a function's mailbox, and ends it unless it waits for a neighbour.
void command_serve(uint32_t number);

enum hca_status device_query(const struct call *call);
enum hca_status device_counters(const struct call *call);
enum hca_status pd_create(const struct call *call);
enum hca_status mr_create(const struct call *call);
enum hca_status cq_create(const struct call *call);
enum hca_status cq_moderate(const struct call *call);
enum hca_status cq_list(const struct call *call);
enum hca_status qp_create(const struct call *call);
enum hca_status qp_modify(const struct call *call);
enum hca_status qp_query(const struct call *call);
enum hca_status qp_list(const struct call *call);
enum hca_status address_create(const struct call *call);
enum hca_status group_attach(const struct call *call);
enum hca_status group_detach(const struct call *call);
enum hca_status mad_answer_host(const struct call *call);
enum hca_status network_move(const struct call *call);
enum hca_status network_query(const struct call *call);
enum hca_status network_set(const struct call *call);
enum hca_status port_query(const struct call *call);
enum hca_status port_modify(const struct call *call);
enum hca_status port_set_partitions(const struct call *call);
enum hca_status share_query(const struct call *call);
enum hca_status share_set(const struct call *call);
enum hca_status srq_create(const struct call *call);

#endif
