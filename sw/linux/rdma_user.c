// SPDX-License-Identifier: MIT OR GPL-2.0
/* Processes: their doorbell pages, their interrupts, and the pinning of their rings. */
#include <linux/eventfd.h>
#include <linux/interrupt.h>
#if __has_include(<rdma/iter.h>) /* Later updates of 6.1 have moved the block iterator here. */
#include <rdma/iter.h>
#endif

#include "rdma.h"

/* Doorbell pages for kernel verbs, and for an interface that comes up later. */
#define KERNEL_PAGES 2

static unsigned int user_vectors(const struct openhca_rdma *rdma)
{
	return rdma->hca->vectors - OPENHCA_VECTOR_USERS;
}

static struct openhca_user_vector *vector_of(struct openhca_context *context)
{
	return &to_rdma(context->ibcontext.device)
			->user_vectors[context->vector - OPENHCA_VECTOR_USERS];
}

static irqreturn_t user_interrupt(int irq, void *data)
{
	struct openhca_user_vector *vector = data;
	struct openhca_context *context;

	spin_lock(&vector->lock);
	list_for_each_entry(context, &vector->contexts, entry)
		eventfd_signal(context->interrupts, 1);
	spin_unlock(&vector->lock);
	return IRQ_HANDLED;
}

static void free_vectors(struct openhca_rdma *rdma, unsigned int count)
{
	while (count--)
		pci_free_irq(rdma->hca->pdev, OPENHCA_VECTOR_USERS + count,
			     &rdma->user_vectors[count]);
}

int openhca_users_start(struct openhca_rdma *rdma)
{
	struct pci_dev *pdev = rdma->hca->pdev;
	unsigned int i;
	int err;

	for (i = 0; i < user_vectors(rdma); i++) {
		struct openhca_user_vector *vector = &rdma->user_vectors[i];

		spin_lock_init(&vector->lock);
		INIT_LIST_HEAD(&vector->contexts);
		err = pci_request_irq(pdev, OPENHCA_VECTOR_USERS + i, user_interrupt, NULL, vector,
				      "openhca-users%u@%s", i, pci_name(pdev));
		if (err) {
			free_vectors(rdma, i);
			return err;
		}
	}
	return 0;
}

void openhca_users_stop(struct openhca_rdma *rdma)
{
	free_vectors(rdma, user_vectors(rdma));
}

static void close_page(struct openhca_context *context)
{
	openhca_tell(context->ibcontext.device, (struct openhca_name){ context->page },
		     HCA_COMMAND_OP_CLOSE_PAGE, NULL, 0);
}

/* Raw queues are the network interface's alone. */
static int describe(struct openhca_context *context, struct ib_udata *udata)
{
	struct hca_device_info info = to_rdma(context->ibcontext.device)->hca->info;
	struct openhca_context_info response = { context->page };

	static_assert(sizeof(info) <= sizeof(response.device));
	info.raw_frame_bytes = 0;
	memcpy(response.device, &info, sizeof(info));
	return ib_copy_to_udata(udata, &response, sizeof(response));
}

static int openhca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct openhca_context *context = to_context(ibcontext);
	struct openhca_rdma *rdma = to_rdma(ibcontext->device);
	struct openhca_open_context request;
	struct hca_created page;
	int err;

	if (udata->inlen != sizeof(request) || udata->outlen < sizeof(struct openhca_context_info))
		return -EINVAL;
	if (ib_copy_from_udata(&request, udata, sizeof(request)))
		return -EFAULT;
	if (request.reserved)
		return -EOPNOTSUPP;
	context->interrupts = eventfd_ctx_fdget(request.interrupts);
	if (IS_ERR(context->interrupts))
		return PTR_ERR(context->interrupts);

	err = -ENOMEM;
	if (atomic_inc_return(&rdma->contexts) <= rdma->hca->info.doorbell_pages - KERNEL_PAGES)
		err = openhca_errno(openhca_query(rdma->hca, OPEN_PAGE, 0, &page));
	if (err)
		goto put;
	context->page = page.handle;
	context->vector = OPENHCA_VECTOR_USERS + context->page % user_vectors(rdma);
	err = describe(context, udata);
	if (err)
		goto close;

	spin_lock_irq(&vector_of(context)->lock);
	list_add(&context->entry, &vector_of(context)->contexts);
	spin_unlock_irq(&vector_of(context)->lock);
	return 0;

close:
	close_page(context);
put:
	atomic_dec(&rdma->contexts);
	eventfd_ctx_put(context->interrupts);
	return err;
}

/* The core has destroyed its objects, and no mapping of its page is left. */
static void openhca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct openhca_context *context = to_context(ibcontext);

	spin_lock_irq(&vector_of(context)->lock);
	list_del(&context->entry);
	spin_unlock_irq(&vector_of(context)->lock);
	eventfd_ctx_put(context->interrupts);
	close_page(context);
	atomic_dec(&to_rdma(ibcontext->device)->contexts);
}

static int openhca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct openhca *hca = to_rdma(ibcontext->device)->hca;
	unsigned long first = PHYS_PFN(pci_resource_start(hca->pdev, OPENHCA_DOORBELL_BAR));

	if (vma->vm_pgoff)
		return -EINVAL;
	return rdma_user_mmap_io(ibcontext, vma, first + to_context(ibcontext)->page, PAGE_SIZE,
				 pgprot_writecombine(vma->vm_page_prot), NULL);
}

/* Having this tells the core that it may unmap the page of a process that is still running. */
static void openhca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

struct openhca_context *openhca_context_of(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct openhca_context, ibcontext);
}

/* Gives the status as an errno. A process that offers no room for the result goes without it. */
int openhca_answer(struct ib_udata *udata, u32 handle, enum hca_status status)
{
	struct openhca_result result = { handle, status };

	if (udata && udata->outlen >= sizeof(result))
		ib_copy_to_udata(udata, &result, sizeof(result));
	return openhca_errno(status);
}

int openhca_create_for_user(struct ib_udata *udata, struct hca_call call, struct openhca_name *name)
{
	struct openhca_context *context = openhca_context_of(udata);
	struct hca_created created = {};
	enum hca_status status;

	call.reply = &created;
	call.reply_bytes = sizeof(created);
	status = openhca_command(to_rdma(context->ibcontext.device)->hca, context->page, &call);
	*name = (struct openhca_name){ context->page, created.handle };
	return openhca_answer(udata, created.handle, status);
}

enum hca_status openhca_map_umem(struct openhca *hca, struct ib_umem *umem, unsigned long page_size,
				 struct hca_page_table *table)
{
	const struct hca_platform platform = openhca_memory_platform(hca);
	size_t pages = ib_umem_num_dma_blocks(umem, page_size), page = 0;
	enum hca_status status = hca_page_table_alloc(&platform, pages, table);
	struct ib_block_iter block;

	if (status)
		return status;
	rdma_umem_for_each_dma_block(umem, &block, page_size)
		hca_page_table_set(table, page++, rdma_block_iter_dma_address(&block));
	return HCA_STATUS_OK;
}

void openhca_free_table(struct openhca *hca, struct hca_page_table *table)
{
	const struct hca_platform platform = openhca_memory_platform(hca);

	hca_buffer_free(&platform, &table->nodes);
}

/* The sizes are then small enough to compute with. Firmware has their true limits. */
int openhca_read_queue(struct ib_udata *udata, struct openhca_create_queue *queue)
{
	if (udata->inlen != sizeof(*queue))
		return -EINVAL;
	if (ib_copy_from_udata(queue, udata, sizeof(*queue)))
		return -EFAULT;
	if (queue->reserved)
		return -EOPNOTSUPP;
	if (!PAGE_ALIGNED(queue->ring))
		return openhca_answer(udata, 0, HCA_STATUS_BAD_ADDRESS);
	if (queue->log_size > HCA_MAX_LOG_CQ_ENTRIES ||
	    queue->rq_log_size > HCA_MAX_LOG_QUEUE_ENTRIES ||
	    queue->log_blocks > ilog2(HCA_MAX_WQE_BLOCKS))
		return openhca_answer(udata, 0, HCA_STATUS_BAD_SIZE);
	return 0;
}

/*
 * `bytes` must be just what firmware makes of the command's sizes. If it expected more levels of
 * page table, it would take the process's own memory for one. `root` is among the arguments.
 */
int openhca_create_user_queue(struct ib_udata *udata, struct hca_call call, u64 ring, size_t bytes,
			      u64 *root, struct ib_umem **umem, struct openhca_name *name)
{
	struct ib_device *ibdev = openhca_context_of(udata)->ibcontext.device;
	struct openhca *hca = to_rdma(ibdev)->hca;
	struct hca_page_table table;
	int err;

	*umem = ib_umem_get(ibdev, ring, bytes, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(*umem))
		return PTR_ERR(*umem);
	err = openhca_errno(openhca_map_umem(hca, *umem, PAGE_SIZE, &table));
	if (!err) {
		*root = table.root;
		err = openhca_create_for_user(udata, call, name);
		openhca_free_table(hca, &table);
	}
	if (err)
		ib_umem_release(*umem);
	return err;
}

const struct ib_device_ops openhca_user_ops = {
	.alloc_ucontext = openhca_alloc_ucontext,
	.dealloc_ucontext = openhca_dealloc_ucontext,
	.disassociate_ucontext = openhca_disassociate_ucontext,
	.mmap = openhca_mmap,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, openhca_context, ibcontext),
};
