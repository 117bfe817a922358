// SPDX-License-Identifier: MIT OR GPL-2.0
/* Protection domains and memory regions. */
#include "rdma.h"

#define KNOWN_ACCESS                                                                               \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |                  \
	 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

static int openhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct openhca_queues *queues = &to_rdma(ibpd->device)->queues;
	struct openhca_pd *pd = to_pd(ibpd);

	if (udata)
		return openhca_create_for_user(udata, (struct hca_call){ HCA_COMMAND_OP_CREATE_PD },
					       &pd->name);
	return openhca_errno(openhca_control(queues, hca_create_pd(queues->device, &pd->core)));
}

static int openhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibpd->device);
	struct openhca_pd *pd = to_pd(ibpd);

	if (!pd->core)
		return openhca_errno(
			openhca_tell(ibpd->device, pd->name, HCA_COMMAND_OP_DESTROY_PD, NULL, 0));
	openhca_free_retired_addresses(rdma);
	return openhca_errno(openhca_control(&rdma->queues, hca_destroy_pd(pd->core)));
}

static void free_mr(struct openhca *hca, struct openhca_mr *mr)
{
	openhca_free_table(hca, &mr->table);
	ib_umem_release(mr->umem);
	kvfree(mr->pieces);
	kfree(mr);
}

/* Ends the making of a region, which has gone as `err` says. */
static struct ib_mr *finish(struct openhca *hca, struct openhca_mr *mr, int err)
{
	if (err) {
		free_mr(hca, mr);
		return ERR_PTR(err);
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): it does not know kzalloc(). */
	mr->ibmr.lkey = mr->core ? hca_mr_key(mr->core) : mr->name.handle;
	mr->ibmr.rkey = mr->ibmr.lkey;
	return &mr->ibmr;
}

static struct ib_mr *openhca_get_dma_mr(struct ib_pd *pd, int access)
{
	struct openhca_rdma *rdma = to_rdma(pd->device);
	struct openhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	return finish(rdma->hca, mr,
		      openhca_errno(openhca_create_dma_mr(&rdma->queues, to_pd(pd)->core,
							  openhca_access(access), &mr->core)));
}

static int register_umem(struct ib_pd *pd, struct openhca_mr *mr, u64 iova, int access,
			 struct ib_udata *udata)
{
	unsigned long page_size =
		ib_umem_find_best_pgsz(mr->umem, HCA_PAGE_BYTES | HCA_HUGE_PAGE_BYTES, iova);
	struct hca_mr_args args = { .base = iova,
				    .length = mr->umem->length,
				    .access = openhca_access(access),
				    .huge = page_size == HCA_HUGE_PAGE_BYTES };
	const struct hca_call call = { HCA_COMMAND_OP_CREATE_MR, to_pd(pd)->name.handle, &args,
				       sizeof(args) };
	enum hca_status status = HCA_STATUS_BAD_ADDRESS;

	if (page_size)
		status =
			openhca_map_umem(to_rdma(pd->device)->hca, mr->umem, page_size, &mr->table);
	if (status)
		return openhca_answer(udata, 0, status);
	args.root = mr->table.root;
	return openhca_create_for_user(udata, call, &mr->name);
}

static struct ib_mr *openhca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					 int access, struct ib_udata *udata)
{
	struct openhca_mr *mr;
	struct ib_umem *umem;

	if (!udata || access & ~KNOWN_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	if (!length || length > BIT_ULL(HCA_MAX_REGION_LOG_BYTES) ||
	    iova > U64_MAX - length - HCA_HUGE_PAGE_BYTES)
		return ERR_PTR(openhca_answer(udata, 0, HCA_STATUS_BAD_SIZE));
	umem = ib_umem_get(pd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	mr->umem = umem;
	return finish(to_rdma(pd->device)->hca, mr, register_umem(pd, mr, iova, access, udata));
}

static struct ib_mr *openhca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct openhca_rdma *rdma = to_rdma(pd->device);
	enum hca_status status = HCA_STATUS_NO_MEMORY;
	struct openhca_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG || max_pages > pd->device->attrs.max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->max_pieces = max_pages;
	mr->pieces = kvcalloc(max_pages, sizeof(*mr->pieces), GFP_KERNEL);
	if (mr->pieces)
		status = openhca_control(&rdma->queues,
					 hca_create_fast_mr(to_pd(pd)->core, max_pages, &mr->core));
	return finish(rdma->hca, mr, openhca_errno(status));
}

/* The adapter's fast regions have small pages only. */
static int add_page(struct ib_mr *ibmr, u64 bus)
{
	struct openhca_mr *mr = to_mr(ibmr);

	if (mr->num_pieces == mr->max_pieces)
		return -ENOMEM;
	mr->pieces[mr->num_pieces++] = (struct hca_piece){ (void *)(uintptr_t)bus, HCA_PAGE_BYTES };
	return 0;
}

/* The page table is written when the region is registered, as its user may yet change `iova`. */
static int openhca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			     unsigned int *offset)
{
	if (ibmr->page_size != HCA_PAGE_BYTES)
		return -EINVAL;
	to_mr(ibmr)->num_pieces = 0;
	return ib_sg_to_pages(ibmr, sg, count, offset, add_page);
}

enum hca_status openhca_map_fast_mr(const struct ib_reg_wr *wr)
{
	struct openhca_mr *mr = to_mr(wr->mr);
	u64 start = offset_in_page(wr->mr->iova), end = start + wr->mr->length;
	u32 count = DIV_ROUND_UP(end, HCA_PAGE_BYTES);
	struct hca_piece *first = mr->pieces, *last = first + count - 1;

	if (!wr->mr->length || count > mr->num_pieces)
		return HCA_STATUS_BAD_SIZE;
	first->address = PTR_ALIGN_DOWN(first->address, HCA_PAGE_BYTES) + start;
	first->length = HCA_PAGE_BYTES - start;
	last->length = count > 1 ? offset_in_page(end - 1) + 1 : wr->mr->length;
	return hca_map_fast_mr(mr->core, first, count, wr->mr->iova, true, wr->key);
}

static int openhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibmr->device);
	struct openhca_mr *mr = to_mr(ibmr);
	enum hca_status status;

	if (mr->core)
		status = openhca_control(&rdma->queues, hca_destroy_mr(mr->core));
	else
		status = openhca_tell(ibmr->device, mr->name, HCA_COMMAND_OP_DESTROY_MR, NULL, 0);
	if (!status)
		free_mr(rdma->hca, mr);
	return openhca_errno(status);
}

const struct ib_device_ops openhca_memory_ops = {
	.alloc_pd = openhca_alloc_pd,
	.dealloc_pd = openhca_dealloc_pd,
	.get_dma_mr = openhca_get_dma_mr,
	.reg_user_mr = openhca_reg_user_mr,
	.alloc_mr = openhca_alloc_mr,
	.map_mr_sg = openhca_map_mr_sg,
	.dereg_mr = openhca_dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, openhca_pd, ibpd),
};
