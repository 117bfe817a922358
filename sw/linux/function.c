// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Starts and stops a function. Every upset ends the same way, be it a reset, a fatal PCIe error, a
 * crash of the firmware or a new address from the PF: the function is lost, all that it served is
 * taken down without the adapter's help, and it starts afresh.
 */
#include "openhca.h"

#define HEALTH_INTERVAL HZ

static DEFINE_MUTEX(openhca_functions_lock);
static LIST_HEAD(openhca_functions);

static void stop(struct openhca *hca)
{
	openhca_rdma_stop(hca);
	openhca_net_stop(hca);
	openhca_mailbox_stop(hca);
}

static int serve(struct openhca *hca)
{
	enum hca_status status = openhca_query(hca, QUERY_DEVICE, 0, &hca->info);
	int err;

	/* It stays bound, since devlink is the way out. */
	if (status == HCA_STATUS_IN_RECOVERY || status == HCA_STATUS_NOT_IN_SKU) {
		pci_warn(hca->pdev, "out of service: %s\n", hca_status_text(status));
		return 0;
	}
	if (status)
		return openhca_errno(status);
	if (hca->info.infiniband)
		return openhca_rdma_start(hca);
	if (!hca->info.raw_frame_bytes) {
		pci_info(hca->pdev, "no network or RDMA device: its profile has no raw queues\n");
		return 0;
	}

	if (hca->is_pf)
		openhca_vfs_restore(hca);
	err = openhca_net_start(hca);
	return err ?: openhca_rdma_start(hca);
}

/* After a failure the function is lost, and so is tried again. */
static int start(struct openhca *hca)
{
	int err;

	pci_restore_state(hca->pdev);
	pci_save_state(hca->pdev);
	err = openhca_mailbox_start(hca) ?: serve(hca);
	if (err) {
		dev_err_ratelimited(&hca->pdev->dev, "cannot start: error %d\n", err);
		stop(hca);
	}
	return err;
}

static void pause_one(struct openhca *hca, enum openhca_pause reason)
{
	mutex_lock(&hca->state_lock);
	if (!hca->pauses)
		stop(hca);
	WRITE_ONCE(hca->pauses, hca->pauses | reason);
	mutex_unlock(&hca->state_lock);
}

static int resume_one(struct openhca *hca, enum openhca_pause reason)
{
	int err = 0;

	mutex_lock(&hca->state_lock);
	if (hca->pauses == reason)
		err = start(hca);
	WRITE_ONCE(hca->pauses, hca->pauses & ~reason);
	mutex_unlock(&hca->state_lock);
	return err;
}

static bool is_vf_of(struct openhca *vf, struct openhca *pf)
{
	return vf != pf && pci_physfn(vf->pdev) == pf->pdev;
}

/* What takes a PF away takes its VFs too, and they must not touch their BARs meanwhile. */
void openhca_pause(struct openhca *hca, enum openhca_pause reason)
{
	struct openhca *other;

	mutex_lock(&openhca_functions_lock);
	list_for_each_entry(other, &openhca_functions, entry) {
		if (is_vf_of(other, hca)) {
			openhca_cut_off(other);
			pause_one(other, OPENHCA_PAUSE_PF);
		}
	}
	mutex_unlock(&openhca_functions_lock);
	pause_one(hca, reason);
}

int openhca_resume(struct openhca *hca, enum openhca_pause reason)
{
	int err = resume_one(hca, reason);
	struct openhca *other;

	mutex_lock(&openhca_functions_lock);
	list_for_each_entry(other, &openhca_functions, entry) {
		if (is_vf_of(other, hca) && !READ_ONCE(hca->pauses))
			resume_one(other, OPENHCA_PAUSE_PF);
	}
	mutex_unlock(&openhca_functions_lock);
	return err;
}

/* Before a pause that a reset will follow. */
void openhca_cut_off(struct openhca *hca)
{
	openhca_lose(hca, NULL);
}

/* A restart of the firmware loses the PF too, which must first give its VFs their settings. */
static bool waits_for_pf(struct openhca *hca)
{
	struct openhca *other;
	bool waits = false;

	mutex_lock(&openhca_functions_lock);
	list_for_each_entry(other, &openhca_functions, entry) {
		if (is_vf_of(hca, other)) {
			mutex_lock(&other->state_lock);
			waits = other->pauses || !openhca_firmware_is_ready(other);
			openhca_check_health(other);
			waits |= openhca_is_lost(other);
			mutex_unlock(&other->state_lock);
		}
	}
	mutex_unlock(&openhca_functions_lock);
	return waits;
}

/*
 * Queues that the adapter still has would write to freed memory as soon as it may master the bus,
 * so it then needs a reset, whose callbacks do the rest. If another holds the device's lock, the
 * next check of its health tries again.
 */
static void recover(struct work_struct *work)
{
	struct openhca *hca = container_of(work, struct openhca, recovery);
	bool needs_reset = false;

	if (waits_for_pf(hca))
		return;
	mutex_lock(&hca->state_lock);
	if (!hca->pauses && openhca_is_lost(hca)) {
		stop(hca);
		needs_reset = openhca_may_hold_objects(hca);
		if (!needs_reset && !start(hca))
			pci_info(hca->pdev, "has recovered\n");
	}
	mutex_unlock(&hca->state_lock);
	if (needs_reset)
		pci_try_reset_function(hca->pdev);
}

/* The adapter has no interrupt for its own loss. */
static void watch_health(struct work_struct *work)
{
	struct openhca *hca = container_of(work, struct openhca, health.work);

	openhca_check_health(hca);
	if (openhca_is_lost(hca) && !READ_ONCE(hca->pauses))
		queue_work(system_long_wq, &hca->recovery);
	queue_delayed_work(openhca_wq, &hca->health, round_jiffies_relative(HEALTH_INTERVAL));
}

void openhca_function_init(struct openhca *hca)
{
	mutex_init(&hca->state_lock);
	mutex_init(&hca->settings_lock);
	xa_init(&hca->vf_settings);
	INIT_WORK(&hca->recovery, recover);
	INIT_DELAYED_WORK(&hca->health, watch_health);
	hca->pauses = OPENHCA_PAUSE_UNBOUND;

	mutex_lock(&openhca_functions_lock);
	list_add_tail(&hca->entry, &openhca_functions);
	mutex_unlock(&openhca_functions_lock);
	queue_delayed_work(openhca_wq, &hca->health, HEALTH_INTERVAL);
}

/* Health is watched to the end, or a stop could wait for completions of a dead adapter. */
void openhca_function_exit(struct openhca *hca)
{
	pause_one(hca, OPENHCA_PAUSE_UNBOUND);
	mutex_lock(&openhca_functions_lock);
	list_del(&hca->entry);
	mutex_unlock(&openhca_functions_lock);

	cancel_delayed_work_sync(&hca->health);
	cancel_work_sync(&hca->recovery);
	openhca_net_remove(hca);
	openhca_vfs_forget(hca);
}
