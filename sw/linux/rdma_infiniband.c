// SPDX-License-Identifier: MIT OR GPL-2.0
/* The port on InfiniBand, whose agents are in firmware. */
#include <asm/unaligned.h>
#include <rdma/ib_smi.h>

#include "rdma.h"

#define PORT_INTERVAL	HZ
#define SA_TIMEOUT_MS	2000
#define GUIDS_PER_BLOCK 8

#define PATH_HOP_LIMIT_OFFSET 47 /* In a PathRecord. */

static int read_port(struct ib_device *ibdev, struct hca_port_info *port)
{
	return openhca_errno(openhca_query(to_rdma(ibdev)->hca, QUERY_PORT, 0, port));
}

static int openhca_query_port(struct ib_device *ibdev, u32 number, struct ib_port_attr *attr)
{
	static const u8 speeds[HCA_LANE_SPEED_COUNT] = { IB_SPEED_SDR, IB_SPEED_DDR, IB_SPEED_QDR,
							 IB_SPEED_FDR, IB_SPEED_EDR };
	struct hca_port_info port;
	int err = read_port(ibdev, &port);

	if (err)
		return err;
	*attr = (struct ib_port_attr){
		.state = port.state,
		.max_mtu = IB_MTU_4096,
		.active_mtu = port.mtu,
		.gid_tbl_len = 1,
		.port_cap_flags = port.capabilities,
		.max_msg_sz = HCA_MAX_MESSAGE_BYTES,
		.bad_pkey_cntr = port.pkey_violations,
		.qkey_viol_cntr = port.qkey_violations,
		.pkey_tbl_len = port.pkey_count,
		.sm_lid = port.sm_lid,
		.lid = port.lid,
		.lmc = port.lmc,
		.max_vl_num = port.vls,
		.sm_sl = port.sm_sl,
		.subnet_timeout = port.subnet_timeout,
		.active_width = port.width,
		.active_speed = speeds[port.speed % HCA_LANE_SPEED_COUNT],
		.phys_state = port.physical_state,
	};
	return 0;
}

/* The core asks for these one by one, after each change that is reported. */
static struct hca_port_info seen_port(struct ib_device *ibdev)
{
	struct openhca_rdma *rdma = to_rdma(ibdev);
	struct hca_port_info port;

	mutex_lock(&rdma->hca->settings_lock);
	port = rdma->seen_port;
	mutex_unlock(&rdma->hca->settings_lock);
	return port;
}

static int openhca_query_gid(struct ib_device *ibdev, u32 number, int index, union ib_gid *gid)
{
	const struct hca_port_info port = seen_port(ibdev);

	hca_port_gid(&port, gid->raw);
	return index ? -EINVAL : 0;
}

static int openhca_query_pkey(struct ib_device *ibdev, u32 number, u16 index, u16 *pkey)
{
	const struct hca_port_info port = seen_port(ibdev);

	*pkey = hca_port_pkey(&port, index);
	return index < port.pkey_count ? 0 : -EINVAL;
}

/* A VF shares the PF's LID, so it has no QP 0, and only a GRH tells its packets apart. */
static int openhca_get_port_immutable(struct ib_device *ibdev, u32 number,
				      struct ib_port_immutable *immutable)
{
	struct openhca_rdma *rdma = to_rdma(ibdev);
	int err = read_port(ibdev, &rdma->seen_port);

	immutable->pkey_tbl_len = rdma->seen_port.pkey_count;
	immutable->gid_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (!rdma->hca->is_pf)
		immutable->core_cap_flags ^= RDMA_CORE_CAP_IB_SMI | RDMA_CORE_CAP_IB_GRH_REQUIRED;
	return err;
}

/* The port always claims to have a connection manager. */
static int openhca_modify_port(struct ib_device *ibdev, u32 number, int mask,
			       struct ib_port_modify *modify)
{
	struct openhca_queues *queues = &to_rdma(ibdev)->queues;
	u32 changed = modify->set_port_cap_mask | modify->clr_port_cap_mask;
	bool is_sm = modify->set_port_cap_mask & IB_PORT_SM;

	if (mask || changed & ~(IB_PORT_SM | IB_PORT_CM_SUP))
		return -EOPNOTSUPP;
	if (!(changed & IB_PORT_SM))
		return 0;
	return openhca_errno(
		openhca_control(queues, hca_set_subnet_manager(queues->device, is_sm)));
}

/* By the same rule, the hardware keeps requests from the wire for firmware. */
static bool is_for_firmware(const struct ib_mad_hdr *header)
{
	if (ib_response_mad(header))
		return false;
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	    header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return header->method != IB_MGMT_METHOD_TRAP &&
		       header->attr_id != IB_SMP_ATTR_SM_INFO;
	return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

static int openhca_process_mad(struct ib_device *ibdev, int flags, u32 number,
			       const struct ib_wc *wc, const struct ib_grh *grh,
			       const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
			       u16 *out_pkey_index)
{
	if (!is_for_firmware(&in->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;
	*out = *in;
	if (openhca_query(to_rdma(ibdev)->hca, LOCAL_MAD, 0, out))
		return IB_MAD_RESULT_FAILURE;
	return IB_MAD_RESULT_SUCCESS |
	       (ib_response_mad(&out->mad_hdr) ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

/*
 * A VF can send only with a GRH, and the core uses one only for a path that has a hop limit. OpenSM
 * knows nothing of VFs and gives none, so the path is corrected before its reader gets it.
 */
static int openhca_process_vf_mad(struct ib_device *ibdev, int flags, u32 number,
				  const struct ib_wc *wc, const struct ib_grh *grh,
				  const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
				  u16 *out_pkey_index)
{
	u8 *hop_limit = &((struct ib_sa_mad *)in)->data[PATH_HOP_LIMIT_OFFSET];

	if (in->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	    in->mad_hdr.method == IB_MGMT_METHOD_GET_RESP &&
	    be16_to_cpu(in->mad_hdr.attr_id) == IB_SA_ATTR_PATH_REC && !*hop_limit)
		*hop_limit = 1;
	return IB_MAD_RESULT_SUCCESS;
}

static void alias_registered(int status, struct ib_sa_guidinfo_rec *record, void *context)
{
	struct openhca_rdma *rdma = context;

	WRITE_ONCE(rdma->alias_answer, status ? OPENHCA_ALIAS_NONE : OPENHCA_ALIAS_TAKEN);
}

/*
 * The subnet administrator gives paths and groups to a VF only once its PF has registered its GUID
 * as an alias of the port's. A record holds those of eight functions.
 */
static void register_aliases(struct openhca_rdma *rdma, u16 lid)
{
	unsigned int last = min_t(unsigned int, pci_num_vf(rdma->hca->pdev), HCA_PORT_GUIDS - 1);
	ib_sa_comp_mask mask = IB_SA_GUIDINFO_REC_LID | IB_SA_GUIDINFO_REC_BLOCK_NUM;
	struct ib_sa_guidinfo_rec record = { .lid = cpu_to_be16(lid) };
	enum openhca_alias_answer answer = READ_ONCE(rdma->alias_answer);
	struct ib_sa_query *query;
	struct hca_port_info port;
	unsigned int function;

	if (answer == OPENHCA_ALIAS_DUE)
		return;
	if (answer == OPENHCA_ALIAS_TAKEN)
		rdma->aliases = rdma->aliases_asked;
	rdma->alias_answer = OPENHCA_ALIAS_NONE;
	if (rdma->aliases >= last)
		return;

	record.block_num = (rdma->aliases + 1) / GUIDS_PER_BLOCK;
	rdma->aliases_asked = min(last, (record.block_num + 1U) * GUIDS_PER_BLOCK - 1);
	for (function = rdma->aliases + 1; function <= rdma->aliases_asked; function++) {
		unsigned int place = function % GUIDS_PER_BLOCK;

		if (openhca_query(rdma->hca, QUERY_PORT, function, &port))
			return;
		put_unaligned_be64(port.guid, &record.guid_info_list[place * sizeof(port.guid)]);
		mask |= cpu_to_be64(be64_to_cpu(IB_SA_GUIDINFO_REC_GID0) << place);
	}
	rdma->alias_answer = OPENHCA_ALIAS_DUE;
	if (ib_sa_guid_info_rec_query(&rdma->sa_client, &rdma->ibdev, OPENHCA_PORT, &record, mask,
				      IB_MGMT_METHOD_SET, SA_TIMEOUT_MS, GFP_KERNEL,
				      alias_registered, rdma, &query) < 0)
		rdma->alias_answer = OPENHCA_ALIAS_NONE;
}

static void report_changes(struct openhca_rdma *rdma, const struct hca_port_info *old,
			   const struct hca_port_info *port)
{
	bool is_active = port->state == IB_PORT_ACTIVE;
	bool new_manager = port->sm_lid != old->sm_lid || port->sm_sl != old->sm_sl;

	if (port->lid != old->lid || port->lmc != old->lmc)
		openhca_report(rdma, IB_EVENT_LID_CHANGE);
	if (port->guid != old->guid || port->gid_prefix != old->gid_prefix)
		openhca_report(rdma, IB_EVENT_GID_CHANGE);
	if (memcmp(port->pkeys, old->pkeys, sizeof(port->pkeys)) != 0)
		openhca_report(rdma, IB_EVENT_PKEY_CHANGE);
	if (new_manager)
		openhca_report(rdma, IB_EVENT_SM_CHANGE);
	if (is_active != (old->state == IB_PORT_ACTIVE))
		openhca_report(rdma, is_active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	if (new_manager || !is_active) {
		rdma->aliases = 0;
		rdma->aliases_asked = 0;
	}
}

/* Firmware has no interrupt for what a subnet manager sets. */
static void watch_port(struct work_struct *work)
{
	struct openhca_rdma *rdma = container_of(work, struct openhca_rdma, port_work.work);
	struct hca_port_info old = rdma->seen_port, port;

	if (!read_port(&rdma->ibdev, &port)) {
		mutex_lock(&rdma->hca->settings_lock);
		rdma->seen_port = port;
		mutex_unlock(&rdma->hca->settings_lock);
		report_changes(rdma, &old, &port);
		if (port.state == IB_PORT_ACTIVE)
			register_aliases(rdma, port.lid);
	}
	queue_delayed_work(openhca_wq, &rdma->port_work, round_jiffies_relative(PORT_INTERVAL));
}

void openhca_infiniband_watch(struct openhca_rdma *rdma)
{
	ib_sa_register_client(&rdma->sa_client);
	INIT_DELAYED_WORK(&rdma->port_work, watch_port);
	queue_delayed_work(openhca_wq, &rdma->port_work, 0);
}

void openhca_infiniband_unwatch(struct openhca_rdma *rdma)
{
	cancel_delayed_work_sync(&rdma->port_work);
}

const struct ib_device_ops openhca_infiniband_ops = {
	.query_port = openhca_query_port,
	.query_gid = openhca_query_gid,
	.query_pkey = openhca_query_pkey,
	.get_port_immutable = openhca_get_port_immutable,
	.modify_port = openhca_modify_port,
};

const struct ib_device_ops openhca_pf_mad_ops = {
	.process_mad = openhca_process_mad,
};

const struct ib_device_ops openhca_vf_mad_ops = {
	.process_mad = openhca_process_vf_mad,
};
