// SPDX-License-Identifier: MIT OR GPL-2.0
/* Completion queues, and a process's event queues. */
#include "rdma.h"

static const enum ib_wc_status statuses[HCA_CQE_STATUS_COUNT] = {
	[HCA_CQE_STATUS_OK] = IB_WC_SUCCESS,
	[HCA_CQE_STATUS_LOCAL_LENGTH] = IB_WC_LOC_LEN_ERR,
	[HCA_CQE_STATUS_LOCAL_QP_OPERATION] = IB_WC_LOC_QP_OP_ERR,
	[HCA_CQE_STATUS_LOCAL_PROTECTION] = IB_WC_LOC_PROT_ERR,
	[HCA_CQE_STATUS_FLUSHED] = IB_WC_WR_FLUSH_ERR,
	[HCA_CQE_STATUS_BAD_RESPONSE] = IB_WC_BAD_RESP_ERR,
	[HCA_CQE_STATUS_LOCAL_ACCESS] = IB_WC_LOC_ACCESS_ERR,
	[HCA_CQE_STATUS_REMOTE_INVALID_REQUEST] = IB_WC_REM_INV_REQ_ERR,
	[HCA_CQE_STATUS_REMOTE_ACCESS] = IB_WC_REM_ACCESS_ERR,
	[HCA_CQE_STATUS_REMOTE_OPERATION] = IB_WC_REM_OP_ERR,
	[HCA_CQE_STATUS_RETRY_EXCEEDED] = IB_WC_RETRY_EXC_ERR,
	[HCA_CQE_STATUS_RNR_RETRY_EXCEEDED] = IB_WC_RNR_RETRY_EXC_ERR,
	[HCA_CQE_STATUS_KEY_OPERATION] = IB_WC_MW_BIND_ERR,
};

static const enum ib_wc_opcode send_opcodes[HCA_WQE_OP_COUNT] = {
	[HCA_WQE_OP_SEND] = IB_WC_SEND,
	[HCA_WQE_OP_SEND_IMM] = IB_WC_SEND,
	[HCA_WQE_OP_WRITE] = IB_WC_RDMA_WRITE,
	[HCA_WQE_OP_WRITE_IMM] = IB_WC_RDMA_WRITE,
	[HCA_WQE_OP_READ] = IB_WC_RDMA_READ,
	[HCA_WQE_OP_COMPARE_SWAP] = IB_WC_COMP_SWAP,
	[HCA_WQE_OP_FETCH_ADD] = IB_WC_FETCH_ADD,
	[HCA_WQE_OP_SEND_INVALIDATE] = IB_WC_SEND,
	[HCA_WQE_OP_INVALIDATE] = IB_WC_LOCAL_INV,
	[HCA_WQE_OP_REGISTER] = IB_WC_REG_MR,
};

/* Firmware checks that the queues that it names are of the same page. */
static int create_for_user(struct openhca_cq *cq, struct ib_udata *udata)
{
	struct openhca_create_queue queue;
	struct hca_cq_args args;
	const struct hca_call call = { HCA_COMMAND_OP_CREATE_CQ, 0, &args, sizeof(args) };
	int err = openhca_read_queue(udata, &queue);

	if (err)
		return err;
	args = (struct hca_cq_args){ .log_size = queue.log_size,
				     .notice = queue.notice,
				     .target = queue.target,
				     .events = queue.events };
	if (args.notice == HCA_CQ_NOTICE_INTERRUPT)
		args.target = openhca_context_of(udata)->vector;
	cq->ibcq.cqe = 1 << queue.log_size;
	return openhca_create_user_queue(udata, call, queue.ring,
					 sizeof(struct hca_cqe) << queue.log_size, &args.root,
					 &cq->umem, &cq->name);
}

static enum hca_status create_for_kernel(struct openhca_rdma *rdma, struct openhca_cq *cq)
{
	enum hca_status status = HCA_STATUS_EXHAUSTED;

	if (rdma->cq_count < OPENHCA_KERNEL_CQS)
		status = hca_create_cq(rdma->queues.device, cq->ibcq.cqe, rdma->notices, cq,
				       &cq->core);
	if (status)
		return status;
	cq->name = openhca_name_of(&cq->core->object);
	list_add(&cq->entry, &rdma->cqs);
	rdma->cq_count++;
	return HCA_STATUS_OK;
}

static int openhca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			     struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibcq->device);

	if (attr->flags)
		return -EOPNOTSUPP;
	if (udata)
		return create_for_user(to_cq(ibcq), udata);
	ibcq->cqe = attr->cqe;
	return openhca_errno(openhca_control(&rdma->queues, create_for_kernel(rdma, to_cq(ibcq))));
}

static enum hca_status destroy_for_kernel(struct openhca_rdma *rdma, struct openhca_cq *cq)
{
	enum hca_status status = hca_destroy_cq(cq->core);

	if (status)
		return status;
	list_del(&cq->entry);
	rdma->cq_count--;
	return HCA_STATUS_OK;
}

/* The core has stopped its polling, but a notice or a flush may have started that again since. */
static void silence(struct openhca_rdma *rdma, struct openhca_cq *cq)
{
	mutex_lock(&rdma->queues.control);
	spin_lock_irq(&rdma->queues.lock);
	cq->is_silent = true;
	spin_unlock_irq(&rdma->queues.lock);
	mutex_unlock(&rdma->queues.control);

	synchronize_irq(pci_irq_vector(rdma->hca->pdev, OPENHCA_VECTOR_COMPLETIONS));
	if (cq->ibcq.poll_ctx == IB_POLL_WORKQUEUE ||
	    cq->ibcq.poll_ctx == IB_POLL_UNBOUND_WORKQUEUE)
		cancel_work_sync(&cq->ibcq.work);
}

static int openhca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibcq->device);
	struct openhca_cq *cq = to_cq(ibcq);
	enum hca_status status;

	if (cq->core) {
		silence(rdma, cq);
		status = openhca_control(&rdma->queues, destroy_for_kernel(rdma, cq));
	} else {
		status = openhca_tell(ibcq->device, cq->name, HCA_COMMAND_OP_DESTROY_CQ, NULL, 0);
	}
	if (!status)
		ib_umem_release(cq->umem);
	return openhca_errno(status);
}

static int openhca_modify_cq(struct ib_cq *ibcq, u16 count, u16 microseconds)
{
	const struct hca_cq_moderation moderation = { count, microseconds };

	return openhca_errno(openhca_tell(ibcq->device, to_cq(ibcq)->name,
					  HCA_COMMAND_OP_MODERATE_CQ, &moderation,
					  sizeof(moderation)));
}

static void describe_receive(struct openhca_rdma *rdma, const struct hca_completion *from,
			     struct ib_wc *wc)
{
	wc->opcode = from->kind == HCA_CQE_KIND_RECV ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM;
	if (from->has_immediate) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cpu_to_be32(from->immediate);
	}
	if (from->invalidated) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = from->immediate;
	}
	if (from->has_route && !from->source.lacks_grh)
		wc->wc_flags |= IB_WC_GRH;
	wc->src_qp = from->source_qpn;
	if (!rdma->hca->info.infiniband)
		return;
	wc->slid = from->source.slid;
	wc->sl = from->source.sl;
	wc->dlid_path_bits = from->source.path_bits;
	/* The index is in the port's table, and a VF's QP 1 is in its own first partition. */
	wc->pkey_index = rdma->hca->is_pf ? from->source.pkey_index : 0;
}

static void describe(struct openhca_rdma *rdma, const struct hca_completion *from, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = from->id,
		.status = from->status < HCA_CQE_STATUS_COUNT ? statuses[from->status] :
								IB_WC_GENERAL_ERR,
		.byte_len = from->length,
		.qp = hca_qp_user(from->qp),
		.port_num = OPENHCA_PORT,
	};
	if (from->kind == HCA_CQE_KIND_SEND)
		wc->opcode = send_opcodes[from->op];
	else
		describe_receive(rdma, from, wc);
}

static int openhca_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct openhca_rdma *rdma = to_rdma(ibcq->device);
	struct openhca_cq *cq = to_cq(ibcq);
	struct hca_completion completion;
	unsigned long flags;
	int count = 0;
	bool lost;

	spin_lock_irqsave(&rdma->queues.lock, flags);
	lost = openhca_is_lost(rdma->hca);
	while (count < max && (lost ? hca_flush_cq : hca_poll_cq)(cq->core, &completion, 1))
		describe(rdma, &completion, &wc[count++]);
	cq->is_flushed = lost && count < max;
	spin_unlock_irqrestore(&rdma->queues.lock, flags);
	return count;
}

/* The notice comes at once if a completion is unread, so none is ever missed. */
static int openhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct openhca_rdma *rdma = to_rdma(ibcq->device);
	struct openhca_cq *cq = to_cq(ibcq);
	unsigned long flags;

	spin_lock_irqsave(&rdma->queues.lock, flags);
	cq->is_armed = true;
	hca_arm_cq(cq->core, (notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	if (openhca_is_lost(rdma->hca) && !cq->is_flushed)
		openhca_flush_later(cq);
	spin_unlock_irqrestore(&rdma->queues.lock, flags);
	return 0;
}

const struct ib_device_ops openhca_cq_ops = {
	.create_cq = openhca_create_cq,
	.destroy_cq = openhca_destroy_cq,
	.modify_cq = openhca_modify_cq,
	.poll_cq = openhca_poll_cq,
	.req_notify_cq = openhca_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, openhca_cq, ibcq),
};
