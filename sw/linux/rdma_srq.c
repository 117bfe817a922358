// SPDX-License-Identifier: MIT OR GPL-2.0
/* Shared receive queues. A process sets and reads the limit of its own without the kernel. */
#include "rdma.h"

static int create_for_user(struct openhca_srq *srq, struct ib_udata *udata)
{
	struct openhca_create_queue queue;
	struct hca_srq_args args;
	const struct hca_call call = { HCA_COMMAND_OP_CREATE_SRQ, to_pd(srq->ibsrq.pd)->name.handle,
				       &args, sizeof(args) };
	int err = openhca_read_queue(udata, &queue);

	if (err)
		return err;
	args = (struct hca_srq_args){ .log_size = queue.log_size, .log_blocks = queue.log_blocks };
	return openhca_create_user_queue(udata, call, queue.ring,
					 (size_t)HCA_WQE_BLOCK_BYTES << queue.log_blocks
								     << queue.log_size,
					 &args.root, &srq->umem, &srq->name);
}

static int openhca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			      struct ib_udata *udata)
{
	const struct hca_srq_caps caps = { init->attr.max_wr, init->attr.max_sge };
	struct openhca_srq *srq = to_srq(ibsrq);
	enum hca_status status;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (udata)
		return create_for_user(srq, udata);
	status = openhca_control(&to_rdma(ibsrq->device)->queues,
				 hca_create_srq(to_pd(ibsrq->pd)->core, &caps, ibsrq, &srq->core));
	if (!status) {
		init->attr.max_wr = hca_srq_capacity(srq->core)->depth;
		init->attr.max_sge = hca_srq_capacity(srq->core)->sges;
	}
	return openhca_errno(status);
}

static int openhca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct openhca_srq *srq = to_srq(ibsrq);
	enum hca_status status;

	if (srq->core)
		status = openhca_control(&to_rdma(ibsrq->device)->queues,
					 hca_destroy_srq(srq->core));
	else
		status =
			openhca_tell(ibsrq->device, srq->name, HCA_COMMAND_OP_DESTROY_SRQ, NULL, 0);
	if (!status)
		ib_umem_release(srq->umem);
	return openhca_errno(status);
}

static int openhca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			      enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct hca_srq *core = to_srq(ibsrq)->core;

	if (!core || mask != IB_SRQ_LIMIT)
		return -EOPNOTSUPP;
	return openhca_errno(openhca_control(&to_rdma(ibsrq->device)->queues,
					     hca_arm_srq(core, attr->srq_limit)));
}

static int openhca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	const struct hca_srq *core = to_srq(ibsrq)->core;

	if (!core)
		return -EOPNOTSUPP;
	*attr = (struct ib_srq_attr){ hca_srq_capacity(core)->depth, hca_srq_capacity(core)->sges,
				      hca_srq_limit(core) };
	return 0;
}

const struct ib_device_ops openhca_srq_ops = {
	.create_srq = openhca_create_srq,
	.destroy_srq = openhca_destroy_srq,
	.modify_srq = openhca_modify_srq,
	.query_srq = openhca_query_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, openhca_srq, ibsrq),
};
