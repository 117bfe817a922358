// SPDX-License-Identifier: MIT OR GPL-2.0
/* The function's mailbox, which every command goes through, and the noticing of its loss. */
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/module.h>

#include "openhca.h"

#define LONGEST_SPIN_US	 10
#define LONGEST_PAUSE_US 10000

static ushort slowdown = 1;
module_param(slowdown, ushort, 0444);
MODULE_PARM_DESC(slowdown, "Wait this many times as long for firmware, as for a simulated adapter");

static u32 read_register(void *context, u32 offset)
{
	struct openhca *hca = context;

	return readl(hca->registers + offset);
}

static void write_register(void *context, u32 offset, u32 value)
{
	struct openhca *hca = context;

	writel(value, hca->registers + offset);
}

static void relax(void *context, u32 ns)
{
	unsigned long us =
		min_t(u64, DIV_ROUND_UP_ULL((u64)ns * slowdown, NSEC_PER_USEC), LONGEST_PAUSE_US);

	if (us <= LONGEST_SPIN_US)
		udelay(us);
	else
		usleep_range(us, 2 * us);
}

static u64 now_ns(void *context)
{
	return div_u64(ktime_get_ns(), slowdown ?: 1);
}

static struct hca_platform register_platform(struct openhca *hca)
{
	return (struct hca_platform){
		.context = hca,
		.read_register = read_register,
		.write_register = write_register,
		.relax = relax,
		.now_ns = now_ns,
	};
}

int openhca_mailbox_create(struct openhca *hca)
{
	dma_addr_t bus;

	mutex_init(&hca->command_lock);
	hca->lost = true;
	hca->mailbox.memory = dma_alloc_coherent(&hca->pdev->dev, PAGE_SIZE, &bus, GFP_KERNEL);
	if (!hca->mailbox.memory)
		return -ENOMEM;
	hca->mailbox_bus = bus;
	hca->mailbox.bus = &hca->mailbox_bus;
	return 0;
}

void openhca_mailbox_destroy(struct openhca *hca)
{
	dma_free_coherent(&hca->pdev->dev, PAGE_SIZE, hca->mailbox.memory, hca->mailbox_bus);
}

/* Firmware clears the mailbox's address whenever it drops the function's objects. */
bool openhca_may_hold_objects(struct openhca *hca)
{
	return read_register(hca, HCA_MAILBOX_LOW_OFFSET) ||
	       read_register(hca, HCA_MAILBOX_HIGH_OFFSET);
}

bool openhca_firmware_is_ready(struct openhca *hca)
{
	return read_register(hca, HCA_FUNCTION_FIRMWARE_OFFSET) & HCA_FUNCTION_FIRMWARE_READY_MASK;
}

static bool knows_mailbox(struct openhca *hca)
{
	u32 low = lower_32_bits(hca->mailbox_bus);

	if (low)
		return read_register(hca, HCA_MAILBOX_LOW_OFFSET) == low;
	return read_register(hca, HCA_MAILBOX_HIGH_OFFSET) == upper_32_bits(hca->mailbox_bus);
}

static void set_mailbox(struct openhca *hca, u64 bus)
{
	write_register(hca, HCA_MAILBOX_LOW_OFFSET, lower_32_bits(bus));
	write_register(hca, HCA_MAILBOX_HIGH_OFFSET, upper_32_bits(bus));
}

/* From here on the adapter touches no memory, so whatever it was given may be freed. */
static void lose(struct openhca *hca, const char *cause)
{
	lockdep_assert_held(&hca->command_lock);
	if (hca->lost)
		return;
	if (cause)
		pci_notice(hca->pdev, "lost: %s\n", cause);
	pci_clear_master(hca->pdev);
	WRITE_ONCE(hca->lost, true);
	if (hca->on_loss)
		queue_work(openhca_wq, hca->on_loss);
}

void openhca_lose(struct openhca *hca, const char *cause)
{
	mutex_lock(&hca->command_lock);
	lose(hca, cause);
	mutex_unlock(&hca->command_lock);
}

void openhca_on_loss(struct openhca *hca, struct work_struct *work)
{
	mutex_lock(&hca->command_lock);
	hca->on_loss = work;
	mutex_unlock(&hca->command_lock);
}

static void check_health(struct openhca *hca)
{
	if (!hca->lost && !knows_mailbox(hca))
		lose(hca, "the adapter has reset the function, or its firmware has restarted");
}

/* A command that is running makes its own check. */
void openhca_check_health(struct openhca *hca)
{
	if (mutex_trylock(&hca->command_lock)) {
		check_health(hca);
		mutex_unlock(&hca->command_lock);
	}
}

int openhca_mailbox_start(struct openhca *hca)
{
	const struct hca_platform platform = register_platform(hca);
	u16 version = 0;
	enum hca_status status = hca_probe(&platform, &version);

	if (status == HCA_STATUS_WRONG_VERSION)
		pci_err(hca->pdev, "has interface version %u, and this driver %u\n", version,
			HCA_INTERFACE_VERSION);
	if (status)
		return openhca_errno(status);
	if (openhca_may_hold_objects(hca))
		return -EBUSY;

	mutex_lock(&hca->command_lock);
	bitmap_zero(hca->pages, HCA_PF_DOORBELL_PAGES);
	pci_set_master(hca->pdev);
	set_mailbox(hca, hca->mailbox_bus);
	WRITE_ONCE(hca->lost, false);
	mutex_unlock(&hca->command_lock);
	return 0;
}

/* A function that has closed all its pages leaves the sign that it needs no reset. */
void openhca_mailbox_stop(struct openhca *hca)
{
	mutex_lock(&hca->command_lock);
	if (!hca->lost && bitmap_empty(hca->pages, HCA_PF_DOORBELL_PAGES))
		set_mailbox(hca, 0);
	lose(hca, NULL);
	mutex_unlock(&hca->command_lock);
}

static bool means_loss(enum hca_status status)
{
	return status == HCA_STATUS_RESTARTED || status == HCA_STATUS_BAD_PAGE ||
	       status == HCA_STATUS_BAD_MAILBOX || status == HCA_STATUS_TIMEOUT ||
	       status == HCA_STATUS_NO_DEVICE;
}

/* Such a command has its effect when the function is lost, and must not fail for that. */
static bool takes_down(const struct hca_call *call)
{
	const struct hca_qp_attributes *attributes = call->args;

	switch (call->op) {
	case HCA_COMMAND_OP_CLOSE_PAGE:
	case HCA_COMMAND_OP_DESTROY_PD:
	case HCA_COMMAND_OP_DESTROY_MR:
	case HCA_COMMAND_OP_DESTROY_CQ:
	case HCA_COMMAND_OP_DESTROY_QP:
	case HCA_COMMAND_OP_DESTROY_SRQ:
	case HCA_COMMAND_OP_DESTROY_ADDRESS:
	case HCA_COMMAND_OP_DETACH_GROUP:
		return true;
	case HCA_COMMAND_OP_MODIFY_QP:
		return attributes->change == HCA_QP_CHANGE_STATE_MASK &&
		       (attributes->state == HCA_QP_STATE_ERROR ||
			attributes->state == HCA_QP_STATE_RESET);
	default:
		return false;
	}
}

/* A page that is given out twice would let one process reach another's objects. */
static void track_pages(struct openhca *hca, u32 page, const struct hca_call *call)
{
	const struct hca_created *opened = call->reply;

	if (call->op == HCA_COMMAND_OP_CLOSE_PAGE)
		__clear_bit(page, hca->pages);
	if (call->op != HCA_COMMAND_OP_OPEN_PAGE)
		return;
	if (opened->handle >= hca->info.doorbell_pages || opened->handle >= HCA_PF_DOORBELL_PAGES ||
	    __test_and_set_bit(opened->handle, hca->pages))
		lose(hca, "the adapter has given out a page that is not free");
}

static enum hca_status run(struct openhca *hca, u32 page, const struct hca_call *call)
{
	const struct hca_platform platform = register_platform(hca);
	enum hca_status status = hca_mailbox_call(&platform, &hca->mailbox, page, call);

	pci_dbg(hca->pdev, "command %u of page %u on %#x: %s\n", call->op, page, call->handle,
		hca_status_text(status));
	if (means_loss(status))
		lose(hca, hca_status_text(status));
	else if (!status)
		track_pages(hca, page, call);
	return status;
}

enum hca_status openhca_command(struct openhca *hca, u32 page, const struct hca_call *call)
{
	enum hca_status status = HCA_STATUS_OK;

	mutex_lock(&hca->command_lock);
	check_health(hca);
	if (!hca->lost)
		status = run(hca, page, call);
	if (hca->lost)
		status = takes_down(call) ? HCA_STATUS_OK : HCA_STATUS_NO_DEVICE;
	mutex_unlock(&hca->command_lock);
	return status;
}

int openhca_errno(enum hca_status status)
{
	switch (status) {
	case HCA_STATUS_OK:
		return 0;
	case HCA_STATUS_NOT_OFFERED:
		return -EOPNOTSUPP;
	case HCA_STATUS_IN_USE:
		return -EBUSY;
	case HCA_STATUS_ADDRESS_TAKEN:
		return -EADDRINUSE;
	case HCA_STATUS_NOT_A_HOST:
		return -EADDRNOTAVAIL;
	case HCA_STATUS_PF_ONLY:
		return -EPERM;
	case HCA_STATUS_EXHAUSTED:
	case HCA_STATUS_NO_RING_PAGES:
	case HCA_STATUS_NO_READ_RECORDS:
	case HCA_STATUS_NO_SRQ_ENTRIES:
	case HCA_STATUS_NO_MEMORY:
	case HCA_STATUS_QUEUE_FULL:
		return -ENOMEM;
	case HCA_STATUS_TIMEOUT:
		return -ETIMEDOUT;
	case HCA_STATUS_NO_DEVICE:
	case HCA_STATUS_IN_RECOVERY:
		return -ENODEV;
	case HCA_STATUS_FLASH_ABSENT:
	case HCA_STATUS_FLASH_VERIFY:
		return -EIO;
	default:
		return -EINVAL;
	}
}
