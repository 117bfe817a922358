/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The RDMA device. The kernel's own objects are those of the driver core, on one doorbell page. A
 * process's are only handles, on a page of its own, since it keeps their rings itself.
 */
#ifndef OPENHCA_RDMA_H
#define OPENHCA_RDMA_H

#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "openhca.h"

#define OPENHCA_PORT	   1
#define OPENHCA_KERNEL_CQS 448

enum openhca_alias_answer {
	OPENHCA_ALIAS_NONE,
	OPENHCA_ALIAS_DUE,
	OPENHCA_ALIAS_TAKEN,
};

struct openhca_user_vector {
	spinlock_t lock; /* For the list. */
	struct list_head contexts;
};

struct openhca_rdma {
	struct ib_device ibdev;
	struct openhca *hca;
	struct openhca_queues queues;

	struct hca_eq *notices;
	struct hca_eq *events;
	struct work_struct event_work;
	struct list_head cqs; /* The kernel's, under `queues.control`. */
	unsigned int cq_count;
	atomic_t contexts;
	struct openhca_user_vector user_vectors[OPENHCA_USER_VECTORS];

	struct list_head retired_addresses; /* Under `queues.lock`. */
	struct work_struct address_work;

	/* On Ethernet. */
	bool has_gid[HCA_GID_COUNT]; /* Under `settings_lock`. */
	bool was_up;
	struct notifier_block netdev_notifier;

	/* On InfiniBand. */
	struct hca_port_info seen_port; /* Under `settings_lock`. */
	struct delayed_work port_work;
	struct ib_sa_client sa_client;
	unsigned int aliases; /* VFs whose GUIDs the subnet administrator has been given. */
	unsigned int aliases_asked;
	enum openhca_alias_answer alias_answer;
};

struct openhca_context {
	struct ib_ucontext ibcontext;
	u32 page;
	u32 vector;
	struct eventfd_ctx *interrupts;
	struct list_head entry;
};

/* How commands name an object. */
struct openhca_name {
	u32 page;
	u32 handle;
};

/* In each of these, `core` is NULL if the object is a process's. */

struct openhca_pd {
	struct ib_pd ibpd;
	struct openhca_name name;
	struct hca_pd *core;
};

struct openhca_mr {
	struct ib_mr ibmr;
	struct openhca_name name;
	struct hca_mr *core;
	struct ib_umem *umem;
	struct hca_page_table table;
	struct hca_piece *pieces; /* Of a fast region: a page each. */
	u32 max_pieces, num_pieces;
};

struct openhca_cq {
	struct ib_cq ibcq;
	struct openhca_name name;
	struct hca_cq *core;
	struct ib_umem *umem;
	struct list_head entry;
	bool is_armed, is_flushed, is_silent; /* Under `queues.lock`. */
};

struct openhca_srq {
	struct ib_srq ibsrq;
	struct openhca_name name;
	struct hca_srq *core;
	struct ib_umem *umem;
};

struct openhca_qp {
	struct ib_qp ibqp;
	struct openhca_name name;
	struct hca_qp *core;
	struct ib_umem *umem;
	struct ib_qp_cap cap;
	enum ib_sig_type sig_type;
	struct rdma_ah_attr path;

	/* The kernel's datagrams that wait for an address handle, under `queues.lock`. */
	struct list_head backlog;
	u32 backlog_length;
	struct work_struct backlog_work;
	struct hca_address *nowhere; /* For those whose handle cannot be made. */
};

/* A route in the adapter's terms. */
struct openhca_route {
	struct hca_address_args args;
	u64 next_hop;
};

struct openhca_ah {
	struct ib_ah ibah;
	struct openhca_name name; /* Of a process's. */
	struct openhca_route route;
	struct list_head handles; /* Of the kernel's, under `queues.lock`: one for each P_Key. */
};

#define to_rdma(device)	    container_of(device, struct openhca_rdma, ibdev)
#define to_context(context) container_of(context, struct openhca_context, ibcontext)
#define to_pd(pd)	    container_of(pd, struct openhca_pd, ibpd)
#define to_mr(mr)	    container_of(mr, struct openhca_mr, ibmr)
#define to_cq(cq)	    container_of(cq, struct openhca_cq, ibcq)
#define to_srq(srq)	    container_of(srq, struct openhca_srq, ibsrq)
#define to_qp(qp)	    container_of(qp, struct openhca_qp, ibqp)
#define to_ah(ah)	    container_of(ah, struct openhca_ah, ibah)

static inline struct openhca_name openhca_name_of(const struct hca_object *object)
{
	return (struct openhca_name){ object->device->page, object->handle };
}

/* A command on an object that takes no more than `args`, which may be NULL. */
static inline enum hca_status openhca_tell(struct ib_device *ibdev, struct openhca_name name,
					   enum hca_command_op op, const void *args, size_t bytes)
{
	const struct hca_call call = { op, name.handle, args, bytes };

	return openhca_command(to_rdma(ibdev)->hca, name.page, &call);
}

static inline u32 openhca_access(int flags)
{
	return (flags & IB_ACCESS_LOCAL_WRITE ? HCA_ACCESS_LOCAL_WRITE_MASK : 0) |
	       (flags & IB_ACCESS_REMOTE_WRITE ? HCA_ACCESS_REMOTE_WRITE_MASK : 0) |
	       (flags & IB_ACCESS_REMOTE_READ ? HCA_ACCESS_REMOTE_READ_MASK : 0) |
	       (flags & IB_ACCESS_REMOTE_ATOMIC ? HCA_ACCESS_REMOTE_ATOMIC_MASK : 0);
}

/* Each file has the verbs of its subject. */
extern const struct ib_device_ops openhca_infiniband_ops, openhca_pf_mad_ops, openhca_vf_mad_ops,
	openhca_roce_ops, openhca_user_ops, openhca_memory_ops, openhca_cq_ops, openhca_qp_ops,
	openhca_srq_ops, openhca_address_ops, openhca_post_ops;

/* rdma_infiniband.c and rdma_roce.c. The port is watched while the device is registered. */
void openhca_infiniband_watch(struct openhca_rdma *rdma);
void openhca_infiniband_unwatch(struct openhca_rdma *rdma);
void openhca_roce_watch(struct openhca_rdma *rdma);
void openhca_roce_unwatch(struct openhca_rdma *rdma);
u8 openhca_gid_index(const union ib_gid *gid);

/* rdma_events.c */
int openhca_events_start(struct openhca_rdma *rdma);
void openhca_events_stop(struct openhca_rdma *rdma);
void openhca_report(struct openhca_rdma *rdma, enum ib_event_type type);
void openhca_flush_later(struct openhca_cq *cq);

/* rdma_user.c */
int openhca_users_start(struct openhca_rdma *rdma);
void openhca_users_stop(struct openhca_rdma *rdma);
struct openhca_context *openhca_context_of(struct ib_udata *udata);
int openhca_answer(struct ib_udata *udata, u32 handle, enum hca_status status);
int openhca_create_for_user(struct ib_udata *udata, struct hca_call call,
			    struct openhca_name *name);
int openhca_read_queue(struct ib_udata *udata, struct openhca_create_queue *queue);
int openhca_create_user_queue(struct ib_udata *udata, struct hca_call call, u64 ring, size_t bytes,
			      u64 *root, struct ib_umem **umem, struct openhca_name *name);
enum hca_status openhca_map_umem(struct openhca *hca, struct ib_umem *umem, unsigned long page_size,
				 struct hca_page_table *table);
void openhca_free_table(struct openhca *hca, struct hca_page_table *table);

/* rdma_memory.c. For a request that is about to be posted. */
enum hca_status openhca_map_fast_mr(const struct ib_reg_wr *wr);

/* rdma_address.c */
void openhca_addresses_init(struct openhca_rdma *rdma);
void openhca_free_retired_addresses(struct openhca_rdma *rdma);
struct openhca_route openhca_route_of(const struct rdma_ah_attr *attr);
struct hca_address *openhca_find_address(struct openhca_ah *ah, u16 pkey_index);
enum hca_status openhca_make_address(struct openhca_ah *ah, u16 pkey_index);
enum hca_status openhca_make_nowhere(struct ib_pd *pd, struct hca_address **address);

/* rdma_post.c */
void openhca_backlog_init(struct openhca_qp *qp);
void openhca_backlog_drop(struct openhca_qp *qp);

#endif
