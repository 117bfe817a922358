// SPDX-License-Identifier: MIT OR GPL-2.0
/* devlink dev info, flash and reload, which are the PF's. */
#include <linux/firmware.h>
#include <net/devlink.h>

#include "openhca.h"
#include "replies.h"

#define MAX_IMAGE_BYTES SZ_512K

typedef int put_version_fn(struct devlink_info_req *req, const char *name, const char *value);

static int put_image(struct devlink_info_req *req, put_version_fn *put,
		     const struct image_header *image)
{
	char text[sizeof(image->sku) + 1];
	int err;

	openhca_version_text(image->firmware_version, text, sizeof(text));
	err = put(req, DEVLINK_INFO_VERSION_GENERIC_FW, text);
	snprintf(text, sizeof(text), "%.*s", (int)sizeof(image->sku), image->sku);
	err = err ?: put(req, "fw.sku", text);
	snprintf(text, sizeof(text), "%08x", image->checksum);
	return err ?: put(req, "fw.checksum", text);
}

/* The one that the boot ROM would start. */
static int put_stored_image(struct openhca *hca, struct devlink_info_req *req)
{
	struct slot_reply slot, best;
	bool found = false;
	u32 i;

	for (i = 0; i < HCA_SLOT_COUNT; i++) {
		if (openhca_query(hca, QUERY_SLOT, i, &slot) ||
		    (slot.info.state != HCA_SLOT_STATE_PENDING &&
		     slot.info.state != HCA_SLOT_STATE_KEPT))
			continue;
		if (!found || (s32)(slot.info.sequence_number - best.info.sequence_number) > 0)
			best = slot;
		found = true;
	}
	return found ? put_image(req, devlink_info_version_stored_put, &best.header) : 0;
}

static int refuse(enum hca_status status, struct netlink_ext_ack *extack)
{
	if (status && extack)
		extack->_msg = hca_status_text(status);
	return openhca_errno(status);
}

static int openhca_info_get(struct devlink *devlink, struct devlink_info_req *req,
			    struct netlink_ext_ack *extack)
{
	struct openhca *hca = devlink_priv(devlink);
	struct boot_reply boot;
	char text[sizeof(boot.header.profile) + 1];
	int err;

	err = refuse(openhca_query(hca, QUERY_BOOT, 0, &boot), extack);
	err = err ?: devlink_info_driver_name_put(req, OPENHCA_DRIVER_NAME);
	if (err)
		return err;
	if (hca->info.guid) {
		snprintf(text, sizeof(text), "%016llx", hca->info.guid);
		err = devlink_info_serial_number_put(req, text);
	}
	snprintf(text, sizeof(text), "%.*s", (int)sizeof(boot.header.profile), boot.header.profile);
	err = err   ?:
		      devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_ASIC_ID,
						     text);
	err = err ?: put_image(req, devlink_info_version_running_put, &boot.header);
	return err ?: put_stored_image(hca, req);
}

static int openhca_flash_update(struct devlink *devlink, struct devlink_flash_update_params *params,
				struct netlink_ext_ack *extack)
{
	const struct firmware *image = params->fw;
	struct openhca *hca = devlink_priv(devlink);
	struct openhca_queues queues;
	enum hca_status status;

	if (image->size > MAX_IMAGE_BYTES)
		return refuse(HCA_STATUS_IMAGE_LENGTH, extack);
	devlink_flash_update_status_notify(devlink, "Checking, writing and verifying", NULL, 0, 0);
	openhca_queues_init(&queues, hca);
	status = openhca_control(
		&queues, hca_flash_firmware(&queues.platform, image->data, image->size, NULL));
	if (!status)
		devlink_flash_update_status_notify(devlink, "It starts on trial at the next reload",
						   NULL, 0, 0);
	return refuse(status, extack);
}

static int openhca_reload_down(struct devlink *devlink, bool netns_change,
			       enum devlink_reload_action action, enum devlink_reload_limit limit,
			       struct netlink_ext_ack *extack)
{
	struct openhca *hca = devlink_priv(devlink);

	if (netns_change)
		return -EOPNOTSUPP;
	if (pci_num_vf(hca->pdev)) {
		NL_SET_ERR_MSG_MOD(extack, "set sriov_numvfs to 0 first");
		return -EBUSY;
	}
	openhca_pause(hca, OPENHCA_PAUSE_RELOAD);
	if (action == DEVLINK_RELOAD_ACTION_FW_ACTIVATE)
		writel(HCA_RESTART_FIRMWARE, hca->registers + HCA_FUNCTION_RESTART_OFFSET);
	return 0;
}

static int openhca_reload_up(struct devlink *devlink, enum devlink_reload_action action,
			     enum devlink_reload_limit limit, u32 *actions_performed,
			     struct netlink_ext_ack *extack)
{
	struct openhca *hca = devlink_priv(devlink);
	struct pci_dev *pdev = hca->pdev;
	int err = openhca_resume(hca, OPENHCA_PAUSE_RELOAD);
	u16 device;

	*actions_performed = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT) | BIT(action);
	if (!err && !pci_read_config_word(pdev, PCI_DEVICE_ID, &device) && device != pdev->device)
		pci_notice(pdev, "is now device %04x: remove it and rescan the bus\n", device);
	return err;
}

static const struct devlink_ops openhca_devlink_ops = {
	.info_get = openhca_info_get,
	.flash_update = openhca_flash_update,
	.reload_actions =
		BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT) | BIT(DEVLINK_RELOAD_ACTION_FW_ACTIVATE),
	.reload_down = openhca_reload_down,
	.reload_up = openhca_reload_up,
};

struct openhca *openhca_devlink_alloc(struct pci_dev *pdev)
{
	struct devlink *devlink =
		devlink_alloc(&openhca_devlink_ops, sizeof(struct openhca), &pdev->dev);

	return devlink ? devlink_priv(devlink) : NULL;
}

void openhca_devlink_free(struct openhca *hca)
{
	devlink_free(priv_to_devlink(hca));
}

void openhca_devlink_register(struct openhca *hca)
{
	if (!hca->is_pf)
		return;
	devlink_set_features(priv_to_devlink(hca), DEVLINK_F_RELOAD);
	devlink_register(priv_to_devlink(hca));
}

void openhca_devlink_unregister(struct openhca *hca)
{
	if (hca->is_pf)
		devlink_unregister(priv_to_devlink(hca));
}
