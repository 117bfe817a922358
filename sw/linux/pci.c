// SPDX-License-Identifier: MIT OR GPL-2.0
/* The module, and what the PCI core asks of a driver. */
#include <linux/aer.h>
#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/module.h>

#include "openhca.h"

struct workqueue_struct *openhca_wq;

/*
 * Kernel users name memory by bus address, and the adapter has no such mode. A region of huge pages
 * maps each of those addresses to itself, so they must be few enough for one.
 */
static int choose_dma_mask(struct openhca *hca)
{
	struct device *dev = &hca->pdev->dev;
	unsigned int needed = fls64(dma_get_required_mask(dev));
	unsigned int roomy = order_base_2(totalram_pages()) + PAGE_SHIFT + 1;

	if (needed > HCA_MAX_REGION_LOG_BYTES && !device_iommu_mapped(dev))
		return dev_err_probe(dev, -ERANGE, "memory above 512 GiB needs an IOMMU\n");
	hca->dma_bits = min(max3(needed, roomy, 32U), HCA_MAX_REGION_LOG_BYTES);
	dma_set_max_seg_size(dev, UINT_MAX);
	return dma_set_mask_and_coherent(dev, DMA_BIT_MASK(hca->dma_bits));
}

static int claim(struct openhca *hca)
{
	struct pci_dev *pdev = hca->pdev;
	int err, vectors;

	err = pcim_enable_device(pdev);
	if (err)
		return err;
	err = pcim_iomap_regions(pdev, BIT(OPENHCA_REGISTER_BAR), OPENHCA_DRIVER_NAME);
	err = err ?: pci_request_region(pdev, OPENHCA_DOORBELL_BAR, OPENHCA_DRIVER_NAME);
	if (err)
		return err;
	hca->registers = pcim_iomap_table(pdev)[OPENHCA_REGISTER_BAR];
	hca->is_pf = !(readl(hca->registers + HCA_FUNCTION_IDENTITY_OFFSET) &
		       HCA_FUNCTION_IDENTITY_FUNCTION_NUMBER_MASK);

	/* Write-combining, as processes map it, so that a pushed WQE is one TLP. */
	hca->doorbells = devm_ioremap_wc(&pdev->dev, pci_resource_start(pdev, OPENHCA_DOORBELL_BAR),
					 pci_resource_len(pdev, OPENHCA_DOORBELL_BAR));
	if (!hca->doorbells)
		return -ENOMEM;

	err = choose_dma_mask(hca);
	if (err)
		return err;
	vectors = pci_alloc_irq_vectors(pdev, OPENHCA_VECTOR_USERS + 1,
					OPENHCA_VECTOR_USERS + OPENHCA_USER_VECTORS, PCI_IRQ_MSIX);
	if (vectors < 0)
		return dev_err_probe(&pdev->dev, vectors, "needs %d MSI-X vectors\n",
				     OPENHCA_VECTOR_USERS + 1);
	hca->vectors = vectors;
	return 0;
}

static int openhca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct openhca *hca = openhca_devlink_alloc(pdev);
	int err;

	if (!hca)
		return -ENOMEM;
	hca->pdev = pdev;
	err = claim(hca);
	if (err)
		goto free;
	err = openhca_mailbox_create(hca);
	if (err)
		goto free;

	pci_enable_pcie_error_reporting(pdev);
	pci_clear_master(pdev); /* Each start restores this state, and must begin cut off. */
	pci_save_state(pdev);
	/* A kernel that has crashed leaves its queues running. */
	if (openhca_may_hold_objects(hca))
		__pci_reset_function_locked(pdev);

	openhca_function_init(hca);
	err = openhca_resume(hca, OPENHCA_PAUSE_UNBOUND);
	if (err)
		goto exit;
	pci_set_drvdata(pdev, hca);
	openhca_devlink_register(hca);
	return 0;

exit:
	openhca_function_exit(hca);
	openhca_mailbox_destroy(hca);
free:
	openhca_devlink_free(hca);
	return err;
}

static void openhca_remove(struct pci_dev *pdev)
{
	struct openhca *hca = pci_get_drvdata(pdev);

	openhca_devlink_unregister(hca);
	pci_disable_sriov(pdev);
	openhca_function_exit(hca);
	openhca_mailbox_destroy(hca);
	pci_disable_pcie_error_reporting(pdev);
	openhca_devlink_free(hca);
}

static int openhca_sriov_configure(struct pci_dev *pdev, int count)
{
	if (count)
		return pci_enable_sriov(pdev, count) ?: count;
	if (pci_vfs_assigned(pdev))
		return -EBUSY;
	pci_disable_sriov(pdev);
	return 0;
}

/* The reset ends every object at once, and sooner than commands could. */
static void openhca_reset_prepare(struct pci_dev *pdev)
{
	struct openhca *hca = pci_get_drvdata(pdev);

	openhca_cut_off(hca);
	openhca_pause(hca, OPENHCA_PAUSE_RESET);
}

static void openhca_reset_done(struct pci_dev *pdev)
{
	openhca_resume(pci_get_drvdata(pdev), OPENHCA_PAUSE_RESET);
}

/* A non-fatal error has failed only the request that met it, and its owner knows. */
static pci_ers_result_t openhca_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct openhca *hca = pci_get_drvdata(pdev);

	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;
	openhca_cut_off(hca);
	openhca_pause(hca, OPENHCA_PAUSE_ERROR);
	return state == pci_channel_io_frozen ? PCI_ERS_RESULT_NEED_RESET :
						PCI_ERS_RESULT_DISCONNECT;
}

static pci_ers_result_t openhca_slot_reset(struct pci_dev *pdev)
{
	pci_restore_state(pdev);
	pci_save_state(pdev);
	return PCI_ERS_RESULT_RECOVERED;
}

static void openhca_error_resume(struct pci_dev *pdev)
{
	openhca_resume(pci_get_drvdata(pdev), OPENHCA_PAUSE_ERROR);
}

static void openhca_shutdown(struct pci_dev *pdev)
{
	struct openhca *hca = pci_get_drvdata(pdev);

	openhca_cut_off(hca);
	openhca_pause(hca, OPENHCA_PAUSE_UNBOUND);
}

static const struct pci_error_handlers openhca_error_handlers = {
	.error_detected = openhca_error_detected,
	.slot_reset = openhca_slot_reset,
	.resume = openhca_error_resume,
	.reset_prepare = openhca_reset_prepare,
	.reset_done = openhca_reset_done,
};

/* The shipped SKUs. For one of your own, write its IDs to the driver's new_id. */
static const struct pci_device_id openhca_ids[] = {
	{ PCI_DEVICE(HCA_VENDOR_ID, HCA_PF_DEVICE_ID) },
	{ PCI_DEVICE(HCA_VENDOR_ID, HCA_VF_DEVICE_ID) },
	{ PCI_DEVICE(HCA_VENDOR_ID, 0x0ca2) },
	{ PCI_DEVICE(HCA_VENDOR_ID, 0x0ca3) },
	{},
};
MODULE_DEVICE_TABLE(pci, openhca_ids);

static struct pci_driver openhca_driver = {
	.name = OPENHCA_DRIVER_NAME,
	.id_table = openhca_ids,
	.probe = openhca_probe,
	.remove = openhca_remove,
	.shutdown = openhca_shutdown,
	.sriov_configure = openhca_sriov_configure,
	.err_handler = &openhca_error_handlers,
};

static int __init openhca_init(void)
{
	int err;

	/* A larger page would show a process the doorbells of others. */
	BUILD_BUG_ON(PAGE_SIZE != HCA_PAGE_BYTES);

	openhca_wq = alloc_workqueue(OPENHCA_DRIVER_NAME, WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!openhca_wq)
		return -ENOMEM;
	err = pci_register_driver(&openhca_driver);
	if (err)
		destroy_workqueue(openhca_wq);
	return err;
}

static void __exit openhca_exit(void)
{
	pci_unregister_driver(&openhca_driver);
	destroy_workqueue(openhca_wq);
}

module_init(openhca_init);
module_exit(openhca_exit);

MODULE_DESCRIPTION("OpenHCA RDMA and Ethernet adapter");
MODULE_VERSION(OPENHCA_VERSION);
MODULE_LICENSE("Dual MIT/GPL");
