// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The port on Ethernet, which follows the network interface. The adapter holds three addresses: the
 * link-local one of its MAC address, one of IPv4 and one more of IPv6.
 */
#include <net/addrconf.h>

#include "rdma.h"

/* More than the adapter's, since an entry that is deleted keeps its place while a QP uses it. */
#define GID_TABLE_LENGTH 8

static bool is_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static int openhca_query_port(struct ib_device *ibdev, u32 number, struct ib_port_attr *attr)
{
	struct net_device *netdev = to_rdma(ibdev)->hca->netdev;

	*attr = (struct ib_port_attr){
		.state = is_up(netdev) ? IB_PORT_ACTIVE : IB_PORT_DOWN,
		.phys_state =
			is_up(netdev) ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED,
		.max_mtu = IB_MTU_4096,
		.active_mtu = iboe_get_mtu(READ_ONCE(netdev->mtu)) ?: IB_MTU_256,
		.gid_tbl_len = GID_TABLE_LENGTH,
		.ip_gids = true,
		.port_cap_flags = IB_PORT_CM_SUP,
		.max_msg_sz = HCA_MAX_MESSAGE_BYTES,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR,
	};
	return 0;
}

static int openhca_query_pkey(struct ib_device *ibdev, u32 number, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return index ? -EINVAL : 0;
}

static int openhca_get_port_immutable(struct ib_device *ibdev, u32 number,
				      struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = 1;
	immutable->gid_tbl_len = GID_TABLE_LENGTH;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	return 0;
}

static enum rdma_link_layer openhca_get_link_layer(struct ib_device *ibdev, u32 number)
{
	return IB_LINK_LAYER_ETHERNET;
}

/* The adapter's index for an address of this kind. */
u8 openhca_gid_index(const union ib_gid *gid)
{
	const struct in6_addr *address = (const struct in6_addr *)gid;

	if (ipv6_addr_v4mapped(address))
		return HCA_GID_IPV4;
	return ipv6_addr_type(address) & IPV6_ADDR_LINKLOCAL ? HCA_GID_LINK_LOCAL : HCA_GID_IPV6;
}

/* Gives the function the address, subnet and gateway that `from` has for one index. */
static enum hca_status move(struct openhca *hca, u8 index, const struct hca_network *from)
{
	struct hca_network network;
	enum hca_status status = openhca_query(hca, QUERY_NETWORK, 0, &network);

	if (index == HCA_GID_IPV4) {
		network.ipv4 = from->ipv4;
		network.ipv4_prefix = from->ipv4_prefix;
		network.ipv4_gateway = from->ipv4_gateway;
	} else {
		memcpy(network.ipv6, from->ipv6, sizeof(network.ipv6));
		network.ipv6_prefix = from->ipv6_prefix;
		memcpy(network.ipv6_gateway, from->ipv6_gateway, sizeof(network.ipv6_gateway));
	}
	return status ?: openhca_set(hca, MOVE_NETWORK, 0, &network);
}

/* The kernel names each next hop, so the adapter needs no subnet. */
static struct hca_network host_only(const union ib_gid *gid)
{
	const struct in6_addr *address = (const struct in6_addr *)gid;
	struct hca_network network = { .ipv4 = be32_to_cpu(address->s6_addr32[3]),
				       .ipv4_prefix = 32,
				       .ipv6_prefix = 128 };

	memcpy(network.ipv6, address, sizeof(network.ipv6));
	return network;
}

static bool is_of_mac_address(const union ib_gid *gid, struct net_device *netdev)
{
	u8 identifier[sizeof(gid->global.interface_id)];

	addrconf_addr_eui48(identifier, netdev->dev_addr);
	return !memcmp(identifier, &gid->global.interface_id, sizeof(identifier));
}

static int openhca_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct openhca_rdma *rdma = to_rdma(attr->device);
	const struct hca_network network = host_only(&attr->gid);
	u8 index = openhca_gid_index(&attr->gid);
	struct openhca *hca = rdma->hca;
	int err = -ENOSPC;

	if (rcu_access_pointer(attr->ndev) != hca->netdev)
		return -EOPNOTSUPP; /* As of a VLAN or a bond on top of it. */
	if (index == HCA_GID_LINK_LOCAL)
		return is_of_mac_address(&attr->gid, hca->netdev) ? 0 : -EOPNOTSUPP;

	mutex_lock(&hca->settings_lock);
	if (!rdma->has_gid[index]) {
		err = openhca_errno(move(hca, index, &network));
		rdma->has_gid[index] = !err;
	}
	mutex_unlock(&hca->settings_lock);
	return err;
}

/* A function always has some address. Going back to its first frees this one for a sibling. */
static int openhca_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct openhca_rdma *rdma = to_rdma(attr->device);
	u8 index = openhca_gid_index(&attr->gid);
	struct openhca *hca = rdma->hca;

	if (index == HCA_GID_LINK_LOCAL)
		return 0;
	mutex_lock(&hca->settings_lock);
	move(hca, index, &hca->first_network);
	rdma->has_gid[index] = false;
	mutex_unlock(&hca->settings_lock);
	return 0;
}

static int follow_netdev(struct notifier_block *block, unsigned long event, void *info)
{
	struct openhca_rdma *rdma = container_of(block, struct openhca_rdma, netdev_notifier);
	struct net_device *netdev = netdev_notifier_info_to_dev(info);

	if (netdev == rdma->hca->netdev && is_up(netdev) != rdma->was_up) {
		rdma->was_up = is_up(netdev);
		openhca_report(rdma, rdma->was_up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	}
	return NOTIFY_DONE;
}

void openhca_roce_watch(struct openhca_rdma *rdma)
{
	rdma->netdev_notifier.notifier_call = follow_netdev;
	register_netdevice_notifier(&rdma->netdev_notifier);
}

void openhca_roce_unwatch(struct openhca_rdma *rdma)
{
	unregister_netdevice_notifier(&rdma->netdev_notifier);
}

const struct ib_device_ops openhca_roce_ops = {
	.query_port = openhca_query_port,
	.query_pkey = openhca_query_pkey,
	.get_port_immutable = openhca_get_port_immutable,
	.get_link_layer = openhca_get_link_layer,
	.add_gid = openhca_add_gid,
	.del_gid = openhca_del_gid,
};
