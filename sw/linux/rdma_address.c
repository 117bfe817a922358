// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Routes and address handles. The adapter's handles come from commands, but the kernel makes and
 * destroys its own where it cannot sleep. So the adapter's is made for the first datagram that
 * needs it, and is freed later.
 */
#include <linux/etherdevice.h>

#include "rdma.h"

struct address_handle {
	struct list_head entry;
	struct hca_address *core;
	u16 pkey_index;
};

struct openhca_route openhca_route_of(const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct openhca_route route = {};
	struct hca_route *to = &route.args.route;

	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		memcpy(to->destination, grh->dgid.raw, sizeof(to->destination));
		to->flow_label = grh->flow_label;
		to->traffic_class = grh->traffic_class;
		to->hop_limit = grh->hop_limit;
	} else {
		to->lacks_grh = true;
	}
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE) {
		to->source_gid = openhca_gid_index(&grh->sgid_attr->gid);
		route.next_hop = ether_addr_to_u64(attr->roce.dmac);
	} else {
		to->sl = rdma_ah_get_sl(attr);
		to->path_bits = rdma_ah_get_path_bits(attr);
		route.args.dlid = rdma_ah_get_dlid(attr);
	}
	return route;
}

/* With the queues' lock. */
struct hca_address *openhca_find_address(struct openhca_ah *ah, u16 pkey_index)
{
	struct address_handle *handle;

	list_for_each_entry(handle, &ah->handles, entry) {
		if (handle->pkey_index == pkey_index)
			return handle->core;
	}
	return NULL;
}

static enum hca_status add_handle(struct openhca_ah *ah, struct address_handle *handle)
{
	struct hca_address_args args = ah->route.args;
	enum hca_status status;

	args.pkey_index = handle->pkey_index;
	status = hca_create_address_via(to_pd(ah->ibah.pd)->core, &args, ah->route.next_hop,
					&handle->core);
	if (!status)
		list_add(&handle->entry, &ah->handles);
	return status;
}

enum hca_status openhca_make_address(struct openhca_ah *ah, u16 pkey_index)
{
	struct address_handle *handle = kzalloc(sizeof(*handle), GFP_NOIO);
	enum hca_status status;

	if (!handle)
		return HCA_STATUS_NO_MEMORY;
	handle->pkey_index = pkey_index;
	status = openhca_control(&to_rdma(ah->ibah.device)->queues, add_handle(ah, handle));
	if (status)
		kfree(handle);
	return status;
}

/* What is sent to it is lost on the way: it is for the last unicast LID, or an unassigned MAC. */
enum hca_status openhca_make_nowhere(struct ib_pd *pd, struct hca_address **address)
{
	struct hca_address_args args = { .route.destination = { 0xfe, 0x80, [15] = 1 },
					 .dlid = HCA_FIRST_GROUP_LID - 1 };

	return openhca_control(
		&to_rdma(pd->device)->queues,
		hca_create_address_via(to_pd(pd)->core, &args, BIT_ULL(41), address));
}

/* When it returns, none that was retired earlier still holds its PD. */
void openhca_free_retired_addresses(struct openhca_rdma *rdma)
{
	struct openhca_queues *queues = &rdma->queues;
	struct address_handle *handle, *next;
	LIST_HEAD(retired);

	mutex_lock(&queues->control);
	spin_lock_irq(&queues->lock);
	list_splice_init(&rdma->retired_addresses, &retired);
	list_for_each_entry_safe(handle, next, &retired, entry) {
		hca_destroy_address(handle->core);
		kfree(handle);
	}
	spin_unlock_irq(&queues->lock);
	mutex_unlock(&queues->control);
}

static void free_retired(struct work_struct *work)
{
	openhca_free_retired_addresses(container_of(work, struct openhca_rdma, address_work));
}

void openhca_addresses_init(struct openhca_rdma *rdma)
{
	INIT_LIST_HEAD(&rdma->retired_addresses);
	INIT_WORK(&rdma->address_work, free_retired);
}

static int openhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			     struct ib_udata *udata)
{
	struct openhca_ah *ah = to_ah(ibah);
	struct hca_call call = { HCA_COMMAND_OP_CREATE_ADDRESS, to_pd(ibah->pd)->name.handle,
				 &ah->route.args, sizeof(ah->route.args) };

	INIT_LIST_HEAD(&ah->handles);
	ah->route = openhca_route_of(init->ah_attr);
	call.next_hop = ah->route.next_hop;
	return udata ? openhca_create_for_user(udata, call, &ah->name) : 0;
}

static int openhca_destroy_ah(struct ib_ah *ibah, u32 destroy_flags)
{
	struct openhca_rdma *rdma = to_rdma(ibah->device);
	struct openhca_ah *ah = to_ah(ibah);
	unsigned long flags;

	if (!to_pd(ibah->pd)->core)
		return openhca_errno(openhca_tell(ibah->device, ah->name,
						  HCA_COMMAND_OP_DESTROY_ADDRESS, NULL, 0));
	spin_lock_irqsave(&rdma->queues.lock, flags);
	list_splice_tail(&ah->handles, &rdma->retired_addresses);
	spin_unlock_irqrestore(&rdma->queues.lock, flags);
	queue_work(openhca_wq, &rdma->address_work);
	return 0;
}

/* The MAD layer compares the peers of requests and responses by this. */
static int openhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct openhca_route *route = &to_ah(ibah)->route;
	const struct hca_route *from = &route->args.route;

	*attr = (struct rdma_ah_attr){ .type = ibah->type, .port_num = OPENHCA_PORT };
	rdma_ah_set_sl(attr, from->sl);
	rdma_ah_set_dlid(attr, route->args.dlid);
	rdma_ah_set_path_bits(attr, from->path_bits);
	if (ibah->type == RDMA_AH_ATTR_TYPE_ROCE)
		u64_to_ether_addr(route->next_hop, attr->roce.dmac);
	if (!from->lacks_grh) {
		rdma_ah_set_grh(attr, NULL, from->flow_label, ibah->sgid_attr->index,
				from->hop_limit, from->traffic_class);
		memcpy(attr->grh.dgid.raw, from->destination, sizeof(from->destination));
	}
	return 0;
}

const struct ib_device_ops openhca_address_ops = {
	.create_ah = openhca_create_ah,
	.create_user_ah = openhca_create_ah,
	.destroy_ah = openhca_destroy_ah,
	.query_ah = openhca_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, openhca_ah, ibah),
};
