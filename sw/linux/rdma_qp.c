// SPDX-License-Identifier: MIT OR GPL-2.0
/* Makes, changes and destroys queue pairs. */
#include "rdma.h"

static const enum ib_qp_state states[HCA_QP_STATE_COUNT] = {
	[HCA_QP_STATE_RESET] = IB_QPS_RESET, [HCA_QP_STATE_INIT] = IB_QPS_INIT,
	[HCA_QP_STATE_RTR] = IB_QPS_RTR,     [HCA_QP_STATE_RTS] = IB_QPS_RTS,
	[HCA_QP_STATE_ERROR] = IB_QPS_ERR,
};

/* These have one legal value each, or need none. */
#define IGNORED_ATTRIBUTES (IB_QP_CUR_STATE | IB_QP_PORT)

static const struct {
	int verbs;
	u32 adapter;
} changes[] = {
	{ IB_QP_STATE, HCA_QP_CHANGE_STATE_MASK },
	{ IB_QP_ACCESS_FLAGS, HCA_QP_CHANGE_ACCESS_MASK },
	{ IB_QP_QKEY, HCA_QP_CHANGE_QKEY_MASK },
	{ IB_QP_PKEY_INDEX, HCA_QP_CHANGE_PKEY_INDEX_MASK },
	{ IB_QP_AV, HCA_QP_CHANGE_PATH_MASK },
	{ IB_QP_PATH_MTU, HCA_QP_CHANGE_MTU_MASK },
	{ IB_QP_DEST_QPN, HCA_QP_CHANGE_REMOTE_QPN_MASK },
	{ IB_QP_RQ_PSN, HCA_QP_CHANGE_RECV_PSN_MASK },
	{ IB_QP_MAX_DEST_RD_ATOMIC, HCA_QP_CHANGE_RESPONDER_DEPTH_MASK },
	{ IB_QP_MIN_RNR_TIMER, HCA_QP_CHANGE_RNR_TIMER_MASK },
	{ IB_QP_SQ_PSN, HCA_QP_CHANGE_SEND_PSN_MASK },
	{ IB_QP_MAX_QP_RD_ATOMIC, HCA_QP_CHANGE_READ_DEPTH_MASK },
	{ IB_QP_TIMEOUT, HCA_QP_CHANGE_ACK_TIMEOUT_MASK },
	{ IB_QP_RETRY_CNT, HCA_QP_CHANGE_RETRY_COUNT_MASK },
	{ IB_QP_RNR_RETRY, HCA_QP_CHANGE_RNR_RETRY_MASK },
};

static int service_of(enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return HCA_SERVICE_RC;
	case IB_QPT_UC:
		return HCA_SERVICE_UC;
	case IB_QPT_UD:
	case IB_QPT_GSI:
	case IB_QPT_SMI:
		return HCA_SERVICE_UD;
	default:
		return -EOPNOTSUPP;
	}
}

static int create_for_user(struct openhca_qp *qp, struct ib_qp_init_attr *attr,
			   struct ib_udata *udata)
{
	struct openhca_create_queue queue;
	struct hca_qp_args args;
	const struct hca_call call = { HCA_COMMAND_OP_CREATE_QP, to_pd(qp->ibqp.pd)->name.handle,
				       &args, sizeof(args) };
	int err = openhca_read_queue(udata, &queue);
	size_t bytes;

	if (err)
		return err;
	args = (struct hca_qp_args){ .send_cq = to_cq(attr->send_cq)->name.handle,
				     .recv_cq = to_cq(attr->recv_cq)->name.handle,
				     .sq_log_size = queue.log_size,
				     .rq_log_size = queue.rq_log_size,
				     .rq_log_blocks = queue.log_blocks,
				     .service = service_of(attr->qp_type),
				     .srq = attr->srq ? to_srq(attr->srq)->name.handle : 0,
				     .events = queue.events };
	bytes = PAGE_ALIGN((size_t)HCA_WQE_BLOCK_BYTES << queue.log_size);
	if (!attr->srq)
		bytes += (size_t)HCA_WQE_BLOCK_BYTES << queue.log_blocks << queue.rq_log_size;
	err = openhca_create_user_queue(udata, call, queue.ring, bytes, &args.root, &qp->umem,
					&qp->name);
	qp->ibqp.qp_num = qp->name.handle;
	return err;
}

static int create_for_kernel(struct openhca_qp *qp, struct ib_qp_init_attr *attr)
{
	struct openhca_queues *queues = &to_rdma(qp->ibqp.device)->queues;
	struct ib_qp_cap *cap = &attr->cap;
	const struct hca_qp_config config = {
		.send_cq = to_cq(attr->send_cq)->core,
		.recv_cq = to_cq(attr->recv_cq)->core,
		.caps = { cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge, cap->max_recv_sge,
			  cap->max_inline_data },
		.signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR,
		.user = &qp->ibqp,
		.service = service_of(attr->qp_type),
		.general_services = attr->qp_type == IB_QPT_GSI,
		.subnet_management = attr->qp_type == IB_QPT_SMI,
		.srq = attr->srq ? to_srq(attr->srq)->core : NULL,
	};
	bool is_datagram = config.service == HCA_SERVICE_UD;
	const struct hca_qp_caps *got;
	enum hca_status status;

	/* A datagram may have to wait for its address handle, when its data would be gone. */
	if (is_datagram && cap->max_inline_data)
		return -EOPNOTSUPP;
	status = is_datagram ? openhca_make_nowhere(qp->ibqp.pd, &qp->nowhere) : HCA_STATUS_OK;
	status = status ?:
			  openhca_control(queues, hca_create_qp(to_pd(qp->ibqp.pd)->core, &config,
								&qp->core));
	if (status) {
		if (qp->nowhere)
			openhca_control(queues, hca_destroy_address(qp->nowhere));
		return openhca_errno(status);
	}

	got = hca_qp_capacity(qp->core);
	*cap = (struct ib_qp_cap){ got->send_depth,
				   got->recv_depth,
				   got->send_sges,
				   got->recv_sges,
				   is_datagram ? 0 : got->inline_bytes,
				   cap->max_rdma_ctxs };
	qp->name = openhca_name_of(&qp->core->object);
	qp->ibqp.qp_num = hca_qp_number(qp->core);
	return 0;
}

static int openhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			     struct ib_udata *udata)
{
	struct openhca_qp *qp = to_qp(ibqp);
	int err;

	if (service_of(attr->qp_type) < 0 || attr->create_flags)
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq)
		return -EINVAL;
	openhca_backlog_init(qp);
	err = udata ? create_for_user(qp, attr, udata) : create_for_kernel(qp, attr);
	qp->cap = attr->cap;
	qp->sig_type = attr->sq_sig_type;
	return err;
}

static int openhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct openhca_queues *queues = &to_rdma(ibqp->device)->queues;
	struct openhca_qp *qp = to_qp(ibqp);
	enum hca_status status;

	openhca_backlog_drop(qp);
	if (qp->core)
		status = openhca_control(queues, hca_destroy_qp(qp->core));
	else
		status = openhca_tell(ibqp->device, qp->name, HCA_COMMAND_OP_DESTROY_QP, NULL, 0);
	if (status)
		return openhca_errno(status);
	if (qp->nowhere)
		openhca_control(queues, hca_destroy_address(qp->nowhere));
	ib_umem_release(qp->umem);
	return 0;
}

/* Firmware checks the transition and the values. Members outside the mask may hold anything. */
static int translate(const struct ib_qp_attr *attr, int mask, struct hca_qp_attributes *to)
{
	size_t i;

	if ((mask & IB_QP_PKEY_INDEX && attr->pkey_index >= HCA_PORT_PKEYS) ||
	    (mask & IB_QP_PATH_MTU && ib_mtu_enum_to_int(attr->path_mtu) < 0))
		return -EINVAL;
	*to = (struct hca_qp_attributes){
		.access = openhca_access(attr->qp_access_flags),
		.qkey = attr->qkey,
		.remote_qpn = attr->dest_qp_num,
		.recv_psn = attr->rq_psn,
		.send_psn = attr->sq_psn,
		.mtu = attr->path_mtu - IB_MTU_256,
		.responder_depth = attr->max_dest_rd_atomic,
		.read_depth = attr->max_rd_atomic,
		.rnr_timer = attr->min_rnr_timer,
		.ack_timeout = attr->timeout,
		.retry_count = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
		.pkey_index = attr->pkey_index,
	};
	while (mask & IB_QP_STATE && states[to->state] != attr->qp_state) {
		if (++to->state == HCA_QP_STATE_COUNT)
			return -EOPNOTSUPP;
	}
	for (i = 0; i < ARRAY_SIZE(changes); i++) {
		if (mask & changes[i].verbs)
			to->change |= changes[i].adapter;
		mask &= ~changes[i].verbs;
	}
	return mask & ~IGNORED_ATTRIBUTES ? -EOPNOTSUPP : 0;
}

/* A lost function no longer says that a QP has taken its last WQE from a shared queue. */
static enum hca_status modify_for_kernel(struct openhca_rdma *rdma, struct openhca_qp *qp,
					 const struct hca_qp_attributes *attributes, u64 next_hop)
{
	enum hca_status status = hca_modify_qp_via(qp->core, attributes, next_hop);

	if (!status && openhca_is_lost(rdma->hca) && qp->ibqp.srq &&
	    attributes->state == HCA_QP_STATE_ERROR) {
		hca_raise_events(&qp->core->object, BIT(HCA_EVENT_LAST_WQE));
		queue_work(openhca_wq, &rdma->event_work);
	}
	return status;
}

static int openhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			     struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibqp->device);
	struct openhca_qp *qp = to_qp(ibqp);
	struct hca_qp_attributes attributes;
	struct hca_call call = { HCA_COMMAND_OP_MODIFY_QP, qp->name.handle, &attributes,
				 sizeof(attributes) };
	int err = translate(attr, mask, &attributes);
	enum hca_status status;

	if (err)
		return err;
	if (mask & IB_QP_AV) {
		const struct openhca_route route = openhca_route_of(&attr->ah_attr);

		attributes.route = route.args.route;
		attributes.dlid = route.args.dlid;
		call.next_hop = route.next_hop;
	}
	if (mask & IB_QP_STATE && attr->qp_state == IB_QPS_RESET)
		openhca_backlog_drop(qp);

	if (qp->core)
		status = openhca_control(&rdma->queues,
					 modify_for_kernel(rdma, qp, &attributes, call.next_hop));
	else
		status = openhca_command(rdma->hca, qp->name.page, &call);
	if (!status && mask & IB_QP_AV) {
		qp->path = attr->ah_attr;
		qp->path.grh.sgid_attr = NULL;
	}
	return openhca_answer(udata, qp->name.handle, status);
}

static int verbs_access(u32 access)
{
	return (access & HCA_ACCESS_LOCAL_WRITE_MASK ? IB_ACCESS_LOCAL_WRITE : 0) |
	       (access & HCA_ACCESS_REMOTE_WRITE_MASK ? IB_ACCESS_REMOTE_WRITE : 0) |
	       (access & HCA_ACCESS_REMOTE_READ_MASK ? IB_ACCESS_REMOTE_READ : 0) |
	       (access & HCA_ACCESS_REMOTE_ATOMIC_MASK ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

static int openhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_qp_init_attr *init)
{
	struct openhca_qp *qp = to_qp(ibqp);
	struct hca_qp_attributes from = { .state = HCA_QP_STATE_ERROR };
	const struct hca_call call = { HCA_COMMAND_OP_QUERY_QP, qp->name.handle, .reply = &from,
				       .reply_bytes = sizeof(from) };
	enum hca_status status = openhca_command(to_rdma(ibqp->device)->hca, qp->name.page, &call);

	if (status && status != HCA_STATUS_NO_DEVICE)
		return openhca_errno(status);
	*attr = (struct ib_qp_attr){
		.qp_state = states[from.state % HCA_QP_STATE_COUNT],
		.cur_qp_state = states[from.state % HCA_QP_STATE_COUNT],
		.path_mtu = from.mtu + IB_MTU_256,
		.qkey = from.qkey,
		.rq_psn = from.recv_psn,
		.sq_psn = from.send_psn,
		.dest_qp_num = from.remote_qpn,
		.qp_access_flags = verbs_access(from.access),
		.cap = qp->cap,
		.ah_attr = qp->path,
		.pkey_index = from.pkey_index,
		.max_rd_atomic = from.read_depth,
		.max_dest_rd_atomic = from.responder_depth,
		.min_rnr_timer = from.rnr_timer,
		.port_num = OPENHCA_PORT,
		.timeout = from.ack_timeout,
		.retry_cnt = from.retry_count,
		.rnr_retry = from.rnr_retry,
	};
	*init = (struct ib_qp_init_attr){ .send_cq = ibqp->send_cq,
					  .recv_cq = ibqp->recv_cq,
					  .srq = ibqp->srq,
					  .cap = qp->cap,
					  .sq_sig_type = qp->sig_type,
					  .qp_type = ibqp->qp_type,
					  .port_num = OPENHCA_PORT };
	return 0;
}

static int openhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return openhca_errno(openhca_tell(ibqp->device, to_qp(ibqp)->name,
					  HCA_COMMAND_OP_ATTACH_GROUP, gid, sizeof(*gid)));
}

/* The core counts a group once for each LID, and cannot free a QP until it has left them all. */
static int openhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	enum hca_status status = openhca_tell(ibqp->device, to_qp(ibqp)->name,
					      HCA_COMMAND_OP_DETACH_GROUP, gid, sizeof(*gid));

	return status == HCA_STATUS_NOT_ATTACHED ? 0 : openhca_errno(status);
}

const struct ib_device_ops openhca_qp_ops = {
	.create_qp = openhca_create_qp,
	.destroy_qp = openhca_destroy_qp,
	.modify_qp = openhca_modify_qp,
	.query_qp = openhca_query_qp,
	.attach_mcast = openhca_attach_mcast,
	.detach_mcast = openhca_detach_mcast,
	INIT_RDMA_OBJ_SIZE(ib_qp, openhca_qp, ibqp),
};
