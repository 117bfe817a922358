// SPDX-License-Identifier: MIT OR GPL-2.0
/* Registers the RDMA device, and describes it. */
#include "rdma.h"

#define MAX_FAST_PAGES 4096
#define ACK_DELAY      4 /* 66 microseconds. */

static int openhca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
				struct ib_udata *udata)
{
	struct openhca_rdma *rdma = to_rdma(ibdev);
	const struct hca_device *device = rdma->queues.device;
	const struct hca_device_info *info = hca_query_device(device);
	struct pci_dev *pdev = rdma->hca->pdev;

	if (udata->inlen || udata->outlen)
		return -EINVAL;
	*attr = (struct ib_device_attr){
		.fw_ver = (u64)(info->firmware_version >> 16) << 32 |
			  (info->firmware_version & 0xff00) << 8 | (info->firmware_version & 0xff),
		.sys_image_guid = ibdev->node_guid,
		.max_mr_size = BIT_ULL(HCA_MAX_REGION_LOG_BYTES),
		.page_size_cap = HCA_PAGE_BYTES | HCA_HUGE_PAGE_BYTES,
		.vendor_id = pdev->vendor,
		.vendor_part_id = pdev->device,
		.hw_ver = pdev->revision,
		.max_qp = info->max_qps,
		/* Which even requests of the greatest length can have. */
		.max_qp_wr = hca_max_queue_depth(device) / HCA_MAX_WQE_BLOCKS,
		.device_cap_flags = IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SYS_IMAGE_GUID,
		.max_send_sge = HCA_MAX_SGES,
		.max_recv_sge = HCA_MAX_SGES,
		.max_sge_rd = HCA_MAX_SGES,
		.max_cq = info->max_cqs,
		.max_cqe = hca_max_cq_entries(device),
		.max_mr = info->max_mrs,
		.max_pd = info->max_pds,
		.max_qp_rd_atom = HCA_MAX_READ_DEPTH,
		.max_res_rd_atom = info->read_records,
		.max_qp_init_rd_atom = HCA_MAX_READ_DEPTH,
		.atomic_cap = info->has_atomics ? IB_ATOMIC_HCA : IB_ATOMIC_NONE,
		.max_mcast_grp = info->group_members,
		.max_mcast_qp_attach = info->group_members,
		.max_total_mcast_qp_attach = info->group_members,
		.max_ah = info->max_addresses,
		.max_srq = info->max_srqs,
		.max_srq_wr = hca_max_srq_depth(device),
		.max_srq_sge = info->max_srqs ? HCA_MAX_SGES : 0,
		.max_pkeys = ibdev->port_data[OPENHCA_PORT].immutable.pkey_tbl_len,
		.local_ca_ack_delay = ACK_DELAY,
		.cq_caps = { U16_MAX, U16_MAX },
	};
	if (info->has_fast_keys) {
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
		attr->max_fast_reg_page_list_len = MAX_FAST_PAGES;
	}
	return 0;
}

static void openhca_get_dev_fw_str(struct ib_device *ibdev, char *text)
{
	openhca_version_text(to_rdma(ibdev)->hca->info.firmware_version, text,
			     IB_FW_VERSION_NAME_MAX);
}

static ssize_t board_id_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct openhca_rdma *rdma = rdma_device_to_drv_device(dev, struct openhca_rdma, ibdev);
	const u64 profile = rdma->hca->info.profile;

	return sysfs_emit(text, "OpenHCA-%.8s\n", (const char *)&profile);
}
static DEVICE_ATTR_RO(board_id);

static struct attribute *openhca_attributes[] = { &dev_attr_board_id.attr, NULL };
static const struct attribute_group openhca_attribute_group = { .attrs = openhca_attributes };

static const struct ib_device_ops openhca_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_no_driver_id_binding = 1,
	.uverbs_abi_ver = OPENHCA_ABI_VERSION,
	.device_group = &openhca_attribute_group,
	.query_device = openhca_query_device,
	.get_dev_fw_str = openhca_get_dev_fw_str,
};

/* As the simulator names it, unless another adapter has the same node number. */
static int register_device(struct openhca_rdma *rdma)
{
	const struct hca_device_info *info = &rdma->hca->info;
	struct device *dev = &rdma->hca->pdev->dev;
	char name[IB_DEVICE_NAME_MAX];
	struct ib_device *ibdev = &rdma->ibdev;
	int err;

	if (rdma->hca->is_pf)
		snprintf(name, sizeof(name), "hca%u", info->node);
	else
		snprintf(name, sizeof(name), "hca%uv%u", info->node, info->function_number - 1);
	snprintf(ibdev->node_desc, sizeof(ibdev->node_desc), "OpenHCA %.16s", name);
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->node_guid = cpu_to_be64(info->guid);
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = 1;
	ibdev->dev.parent = dev;

	ib_set_device_ops(ibdev, &openhca_device_ops);
	ib_set_device_ops(ibdev, info->infiniband ? &openhca_infiniband_ops : &openhca_roce_ops);
	ib_set_device_ops(ibdev, &openhca_user_ops);
	ib_set_device_ops(ibdev, &openhca_memory_ops);
	ib_set_device_ops(ibdev, &openhca_cq_ops);
	ib_set_device_ops(ibdev, &openhca_qp_ops);
	ib_set_device_ops(ibdev, &openhca_address_ops);
	ib_set_device_ops(ibdev, &openhca_post_ops);
	if (info->infiniband)
		ib_set_device_ops(ibdev,
				  rdma->hca->is_pf ? &openhca_pf_mad_ops : &openhca_vf_mad_ops);
	if (info->max_srqs)
		ib_set_device_ops(ibdev, &openhca_srq_ops);

	err = info->infiniband ? 0 : ib_device_set_netdev(ibdev, rdma->hca->netdev, OPENHCA_PORT);
	err = err ?: ib_register_device(ibdev, name, dev);
	return err == -ENFILE ? ib_register_device(ibdev, OPENHCA_DRIVER_NAME "%d", dev) : err;
}

int openhca_rdma_start(struct openhca *hca)
{
	struct openhca_rdma *rdma;
	int err;

	if (hca->info.infiniband && hca->info.function_number >= HCA_PORT_GUIDS) {
		pci_notice(hca->pdev, "no RDMA device: %s\n", hca_status_text(HCA_STATUS_NO_GUID));
		return 0;
	}
	rdma = ib_alloc_device(openhca_rdma, ibdev);
	if (!rdma)
		return -ENOMEM;
	rdma->hca = hca;
	openhca_queues_init(&rdma->queues, hca);
	openhca_addresses_init(rdma);

	err = openhca_queues_open(&rdma->queues);
	if (err)
		goto free;
	err = openhca_events_start(rdma);
	if (err)
		goto close;
	err = openhca_users_start(rdma);
	if (err)
		goto stop_events;
	err = register_device(rdma);
	if (err)
		goto stop_users;

	hca->rdma = rdma;
	if (hca->info.infiniband)
		openhca_infiniband_watch(rdma);
	else
		openhca_roce_watch(rdma);
	return 0;

stop_users:
	openhca_users_stop(rdma);
stop_events:
	openhca_events_stop(rdma);
close:
	openhca_queues_close(&rdma->queues);
free:
	ib_dealloc_device(&rdma->ibdev);
	return err;
}

/* Processes lose their doorbells and their objects, and need not close the device first. */
void openhca_rdma_stop(struct openhca *hca)
{
	struct openhca_rdma *rdma = hca->rdma;

	if (!rdma)
		return;
	if (hca->info.infiniband)
		openhca_infiniband_unwatch(rdma);
	else
		openhca_roce_unwatch(rdma);
	if (openhca_is_lost(hca))
		openhca_report(rdma, IB_EVENT_DEVICE_FATAL);
	ib_unregister_device(&rdma->ibdev);
	if (hca->info.infiniband)
		ib_sa_unregister_client(&rdma->sa_client);

	openhca_users_stop(rdma);
	openhca_events_stop(rdma);
	cancel_work_sync(&rdma->address_work);
	openhca_queues_close(&rdma->queues);
	ib_dealloc_device(&rdma->ibdev);
	hca->rdma = NULL;
}
