// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The driver core's platform. What the core takes for a caller's address is a bus address here, so
 * a page is mapped to itself.
 */
#include <linux/dma-mapping.h>
#include <linux/vmalloc.h>

#include "openhca.h"

static void *alloc_private(void *context, size_t bytes)
{
	return kvzalloc(bytes, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
}

static void free_private(void *context, void *memory)
{
	kvfree(memory);
}

static void free_dma(void *context, void *memory, size_t pages, const u64 *bus)
{
	struct openhca *hca = context;
	size_t i;

	for (i = 0; i < pages; i++)
		dma_unmap_page(&hca->pdev->dev, bus[i], PAGE_SIZE, DMA_BIDIRECTIONAL);
	vfree(memory);
}

/* Like a process's rings, these rely on DMA being coherent. */
static void *alloc_dma(void *context, size_t pages, u64 *bus)
{
	struct openhca *hca = context;
	void *memory = __vmalloc(pages * PAGE_SIZE, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	size_t i;

	for (i = 0; memory && i < pages; i++) {
		bus[i] = dma_map_page(&hca->pdev->dev, vmalloc_to_page(memory + i * PAGE_SIZE), 0,
				      PAGE_SIZE, DMA_BIDIRECTIONAL);
		if (dma_mapping_error(&hca->pdev->dev, bus[i])) {
			free_dma(hca, memory, i, bus);
			return NULL;
		}
	}
	return memory;
}

struct hca_platform openhca_memory_platform(struct openhca *hca)
{
	return (struct hca_platform){
		.context = hca,
		.alloc = alloc_private,
		.free = free_private,
		.alloc_dma = alloc_dma,
		.free_dma = free_dma,
	};
}

/* Each of the next five sleeps, inside openhca_control(). */

static void *queues_alloc(void *context, size_t bytes)
{
	struct openhca_queues *queues = context;
	void *memory;

	spin_unlock_irq(&queues->lock);
	memory = alloc_private(queues->hca, bytes);
	spin_lock_irq(&queues->lock);
	return memory;
}

static void queues_free(void *context, void *memory)
{
	struct openhca_queues *queues = context;

	spin_unlock_irq(&queues->lock);
	free_private(queues->hca, memory);
	spin_lock_irq(&queues->lock);
}

static void *queues_alloc_dma(void *context, size_t pages, u64 *bus)
{
	struct openhca_queues *queues = context;
	void *memory;

	spin_unlock_irq(&queues->lock);
	memory = alloc_dma(queues->hca, pages, bus);
	spin_lock_irq(&queues->lock);
	return memory;
}

static void queues_free_dma(void *context, void *memory, size_t pages, const u64 *bus)
{
	struct openhca_queues *queues = context;

	spin_unlock_irq(&queues->lock);
	free_dma(queues->hca, memory, pages, bus);
	spin_lock_irq(&queues->lock);
}

static enum hca_status queues_run_command(void *context, u32 page, const struct hca_call *call)
{
	struct openhca_queues *queues = context;
	enum hca_status status;

	spin_unlock_irq(&queues->lock);
	status = openhca_command(queues->hca, page, call);
	spin_lock_irq(&queues->lock);
	return status;
}

static void write_doorbell(void *context, u32 page, u32 offset, u32 value)
{
	struct openhca_queues *queues = context;

	if (openhca_is_lost(queues->hca))
		return;
	/* The mapping combines writes, so it orders this one neither after the ring's... */
	wmb();
	writel_relaxed(value, queues->hca->doorbells + page * PAGE_SIZE + offset);
	/* ...nor before the next doorbell. */
	wmb();
}

static bool map_to_itself(void *context, uintptr_t page, bool writable, u64 *bus)
{
	*bus = page;
	return true;
}

static void leave_mapped(void *context, uintptr_t page, u64 bus)
{
}

void openhca_queues_init(struct openhca_queues *queues, struct openhca *hca)
{
	queues->hca = hca;
	queues->platform = (struct hca_platform){
		.context = queues,
		.write_doorbell = write_doorbell,
		.alloc = queues_alloc,
		.free = queues_free,
		.alloc_dma = queues_alloc_dma,
		.free_dma = queues_free_dma,
		.map_page = map_to_itself,
		.unmap_page = leave_mapped,
		.map_huge_page = map_to_itself,
		.unmap_huge_page = leave_mapped,
		.run_command = queues_run_command,
	};
	mutex_init(&queues->control);
	spin_lock_init(&queues->lock);
}

int openhca_queues_open(struct openhca_queues *queues)
{
	return openhca_errno(
		openhca_control(queues, hca_open(&queues->platform, &queues->device, NULL)));
}

/* With all their objects. */
void openhca_queues_close(struct openhca_queues *queues)
{
	openhca_control(queues, hca_close(queues->device));
	queues->device = NULL;
}

enum hca_status openhca_create_dma_mr(struct openhca_queues *queues, struct hca_pd *pd, u32 access,
				      struct hca_mr **mr)
{
	return openhca_control(
		queues, hca_create_mr(pd, NULL, BIT_ULL(queues->hca->dma_bits), 0, access, mr));
}
