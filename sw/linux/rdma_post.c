// SPDX-License-Identifier: MIT OR GPL-2.0
/* Posts the kernel's work requests. */
#include "rdma.h"

static_assert(sizeof(struct ib_sge) == sizeof(struct hca_sge) &&
	      offsetof(struct ib_sge, length) == offsetof(struct hca_sge, length) &&
	      offsetof(struct ib_sge, lkey) == offsetof(struct hca_sge, key));

/* The sender keeps `ah` until the datagram completes. */
struct waiting_datagram {
	struct list_head entry;
	struct openhca_ah *ah;
	u16 pkey_index;
	struct hca_send_request request;
	struct hca_sge sges[];
};

static int add_operation(const struct ib_send_wr *wr, struct hca_send_request *request)
{
	switch (wr->opcode) {
	case IB_WR_SEND:
		request->op = HCA_WQE_OP_SEND;
		return 0;
	case IB_WR_SEND_WITH_IMM:
		request->op = HCA_WQE_OP_SEND_IMM;
		return 0;
	case IB_WR_SEND_WITH_INV:
		request->op = HCA_WQE_OP_SEND_INVALIDATE;
		request->remote_key = wr->ex.invalidate_rkey;
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		request->op = wr->opcode == IB_WR_RDMA_READ  ? HCA_WQE_OP_READ :
			      wr->opcode == IB_WR_RDMA_WRITE ? HCA_WQE_OP_WRITE :
							       HCA_WQE_OP_WRITE_IMM;
		request->remote_address = rdma_wr(wr)->remote_addr;
		request->remote_key = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		request->op = HCA_WQE_OP_COMPARE_SWAP;
		request->compare = atomic_wr(wr)->compare_add;
		request->swap_or_add = atomic_wr(wr)->swap;
		break;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		request->op = HCA_WQE_OP_FETCH_ADD;
		request->swap_or_add = atomic_wr(wr)->compare_add;
		break;
	case IB_WR_LOCAL_INV:
		request->op = HCA_WQE_OP_INVALIDATE;
		request->remote_key = wr->ex.invalidate_rkey;
		request->num_sges = 0;
		return 0;
	case IB_WR_REG_MR:
		request->op = HCA_WQE_OP_REGISTER;
		request->mr = to_mr(reg_wr(wr)->mr)->core;
		request->access = openhca_access(reg_wr(wr)->access);
		request->num_sges = 0;
		return openhca_errno(openhca_map_fast_mr(reg_wr(wr)));
	default:
		return -EOPNOTSUPP;
	}
	request->remote_address = atomic_wr(wr)->remote_addr;
	request->remote_key = atomic_wr(wr)->rkey;
	return 0;
}

static int translate(const struct ib_send_wr *wr, struct hca_send_request *request)
{
	*request = (struct hca_send_request){
		.id = wr->wr_id,
		.flags = (wr->send_flags & IB_SEND_SIGNALED ? HCA_SEND_SIGNALLED : 0) |
			 (wr->send_flags & IB_SEND_SOLICITED ? HCA_SEND_SOLICITED : 0) |
			 (wr->send_flags & IB_SEND_FENCE ? HCA_SEND_FENCE : 0) |
			 (wr->send_flags & IB_SEND_INLINE ? HCA_SEND_INLINE : 0),
		.sges = (const struct hca_sge *)wr->sg_list,
		.num_sges = wr->num_sge,
		.immediate = be32_to_cpu(wr->ex.imm_data),
	};
	return add_operation(wr, request);
}

static int defer(struct openhca_qp *qp, const struct hca_send_request *request,
		 struct openhca_ah *ah, u16 pkey_index)
{
	struct waiting_datagram *datagram;

	if (request->num_sges > qp->cap.max_send_sge)
		return -EINVAL;
	if (qp->backlog_length == qp->cap.max_send_wr)
		return -ENOMEM;
	datagram = kmalloc(struct_size(datagram, sges, request->num_sges), GFP_ATOMIC);
	if (!datagram)
		return -ENOMEM;
	datagram->ah = ah;
	datagram->pkey_index = pkey_index;
	datagram->request = *request;
	datagram->request.sges =
		memcpy(datagram->sges, request->sges, request->num_sges * sizeof(*request->sges));
	list_add_tail(&datagram->entry, &qp->backlog);
	qp->backlog_length++;
	queue_work(openhca_wq, &qp->backlog_work);
	return 0;
}

static enum hca_status post(struct openhca_qp *qp, const struct hca_send_request *request)
{
	if (openhca_is_lost(to_rdma(qp->ibqp.device)->hca))
		openhca_flush_later(to_cq(qp->ibqp.send_cq));
	return hca_post_send(qp->core, request, 1, NULL);
}

/* The core's drain is a WRITE even on a UD QP, of which only the flush matters. */
static int post_datagram(struct openhca_qp *qp, const struct ib_send_wr *wr,
			 struct hca_send_request *request)
{
	struct openhca_ah *ah = NULL;
	u16 pkey_index = 0;

	if (request->flags & HCA_SEND_INLINE)
		return -EINVAL;
	if (request->op == HCA_WQE_OP_SEND || request->op == HCA_WQE_OP_SEND_IMM) {
		ah = to_ah(ud_wr(wr)->ah);
		pkey_index = qp->ibqp.qp_type == IB_QPT_GSI ? ud_wr(wr)->pkey_index : 0;
		request->address = openhca_find_address(ah, pkey_index);
		request->remote_qpn = ud_wr(wr)->remote_qpn & HCA_MULTICAST_QPN;
		request->qkey = ud_wr(wr)->remote_qkey;
	} else if (qp->core->state == HCA_QP_STATE_ERROR) {
		request->op = HCA_WQE_OP_SEND;
		request->address = qp->nowhere;
	} else {
		return -EINVAL;
	}
	if (!request->address || qp->backlog_length)
		return defer(qp, request, ah, pkey_index);
	return openhca_errno(post(qp, request));
}

static int openhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			     const struct ib_send_wr **bad)
{
	struct openhca_queues *queues = &to_rdma(ibqp->device)->queues;
	struct openhca_qp *qp = to_qp(ibqp);
	struct hca_send_request request;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&queues->lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = translate(wr, &request);
		if (!err && qp->nowhere)
			err = post_datagram(qp, wr, &request);
		else if (!err)
			err = openhca_errno(post(qp, &request));
		if (err)
			*bad = wr;
	}
	spin_unlock_irqrestore(&queues->lock, flags);
	return err;
}

/*
 * A datagram whose handle the adapter refuses is still sent, but to nowhere: a send error would
 * stop the whole QP, and its completion must keep its place.
 */
static void find_address(struct openhca_qp *qp, struct waiting_datagram *datagram)
{
	struct openhca_queues *queues = &to_rdma(qp->ibqp.device)->queues;
	struct hca_send_request *request = &datagram->request;

	if (!request->address && !openhca_find_address(datagram->ah, datagram->pkey_index)) {
		spin_unlock_irq(&queues->lock);
		openhca_make_address(datagram->ah, datagram->pkey_index);
		spin_lock_irq(&queues->lock);
	}
	if (!request->address)
		request->address = openhca_find_address(datagram->ah, datagram->pkey_index);
	if (!request->address)
		request->address = qp->nowhere;
}

static struct waiting_datagram *first_waiting(struct openhca_qp *qp)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow list_del(). */
	return list_first_entry_or_null(&qp->backlog, struct waiting_datagram, entry);
}

static void forget(struct openhca_qp *qp, struct waiting_datagram *datagram)
{
	list_del(&datagram->entry);
	qp->backlog_length--;
	kfree(datagram);
}

static void send_backlog(struct work_struct *work)
{
	struct openhca_qp *qp = container_of(work, struct openhca_qp, backlog_work);
	struct openhca_queues *queues = &to_rdma(qp->ibqp.device)->queues;
	struct waiting_datagram *datagram;
	enum hca_status status;

	spin_lock_irq(&queues->lock);
	while ((datagram = first_waiting(qp))) {
		find_address(qp, datagram);
		status = post(qp, &datagram->request);
		if (status)
			ibdev_err_ratelimited(qp->ibqp.device, "QP %u drops a datagram: %s\n",
					      qp->ibqp.qp_num, hca_status_text(status));
		forget(qp, datagram);
	}
	spin_unlock_irq(&queues->lock);
}

void openhca_backlog_init(struct openhca_qp *qp)
{
	INIT_LIST_HEAD(&qp->backlog);
	INIT_WORK(&qp->backlog_work, send_backlog);
}

void openhca_backlog_drop(struct openhca_qp *qp)
{
	struct openhca_queues *queues = &to_rdma(qp->ibqp.device)->queues;

	cancel_work_sync(&qp->backlog_work);
	spin_lock_irq(&queues->lock);
	while (qp->backlog_length)
		forget(qp, first_waiting(qp));
	spin_unlock_irq(&queues->lock);
}

/* To `srq`, or if that is NULL to `qp`. */
static int post_receives(struct openhca_rdma *rdma, struct openhca_qp *qp, struct openhca_srq *srq,
			 const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	enum hca_status status = HCA_STATUS_OK;
	unsigned long flags;

	spin_lock_irqsave(&rdma->queues.lock, flags);
	for (; wr && !status; wr = wr->next) {
		const struct hca_recv_request request = { wr->wr_id,
							  (const struct hca_sge *)wr->sg_list,
							  wr->num_sge };

		status = srq ? hca_post_srq_recv(srq->core, &request, 1, NULL) :
			       hca_post_recv(qp->core, &request, 1, NULL);
		if (status)
			*bad = wr;
	}
	if (!srq && openhca_is_lost(rdma->hca))
		openhca_flush_later(to_cq(qp->ibqp.recv_cq));
	spin_unlock_irqrestore(&rdma->queues.lock, flags);
	return openhca_errno(status);
}

static int openhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad)
{
	return post_receives(to_rdma(ibqp->device), to_qp(ibqp), NULL, wr, bad);
}

static int openhca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				 const struct ib_recv_wr **bad)
{
	return post_receives(to_rdma(ibsrq->device), NULL, to_srq(ibsrq), wr, bad);
}

const struct ib_device_ops openhca_post_ops = {
	.post_send = openhca_post_send,
	.post_recv = openhca_post_recv,
	.post_srq_recv = openhca_post_srq_recv,
};
