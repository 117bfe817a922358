// SPDX-License-Identifier: MIT OR GPL-2.0
/* The network interface's life, addresses and filters. */
#include <linux/etherdevice.h>
#include <linux/interrupt.h>
#include <linux/rtnetlink.h>

#include "net.h"

#define EQ_ENTRIES 8

/* Linux answers ARP, neighbour discovery and ping, so firmware must not. */
#define USUAL_FILTER                                                                               \
	(HCA_RAW_FILTER_UNICAST_MASK | HCA_RAW_FILTER_BROADCAST_MASK |                             \
	 HCA_RAW_FILTER_HOST_GIDS_MASK)

static irqreturn_t net_interrupt(int irq, void *data)
{
	struct openhca_net *net = data;

	net->counters[OPENHCA_INTERRUPTS]++;
	napi_schedule(&net->napi);
	return IRQ_HANDLED;
}

static enum hca_status modify(struct openhca_net *net, u32 change, enum hca_qp_state state,
			      u8 filter)
{
	const struct hca_qp_attributes attributes = { change, state, .filter = filter };

	return openhca_control(&net->queues, hca_modify_qp(net->qp, &attributes));
}

/* To ethtool, a count of 0 leaves it to the time alone. */
enum hca_status openhca_net_moderate(struct openhca_net *net, struct hca_cq *cq,
				     struct hca_cq_moderation moderation)
{
	if (!moderation.count)
		moderation.count = OPENHCA_NET_RING;
	return openhca_control(&net->queues, hca_moderate_cq(cq, &moderation));
}

static enum hca_status create_cq(struct openhca_net *net, struct openhca_net_cq *cq)
{
	struct openhca_queues *queues = &net->queues;
	enum hca_status status;

	cq->is_armed = false;
	status = openhca_control(
		queues, hca_create_cq(queues->device, OPENHCA_NET_RING, net->eq, cq, &cq->cq));
	if (status || !cq->moderation.microseconds)
		return status;
	return openhca_net_moderate(net, cq->cq, cq->moderation);
}

static enum hca_status create_qp(struct openhca_net *net)
{
	struct openhca_queues *queues = &net->queues;
	struct hca_qp_config config = {
		.caps = { OPENHCA_NET_RING, OPENHCA_NET_RING, MAX_SKB_FRAGS + 1, 1 },
		.signal_all = true,
		.service = HCA_SERVICE_RAW,
	};
	enum hca_status status;
	struct hca_pd *pd;
	struct hca_mr *mr;

	status = openhca_control(queues, hca_create_pd(queues->device, &pd));
	status = status ?: openhca_create_dma_mr(queues, pd, HCA_ACCESS_LOCAL_WRITE_MASK, &mr);
	status = status ?:
			  openhca_control(queues, hca_create_eq(queues->device, EQ_ENTRIES,
								OPENHCA_VECTOR_NET, &net->eq));
	status = status ?: create_cq(net, &net->tx_cq) ?: create_cq(net, &net->rx_cq);
	if (status)
		return status;

	net->key = hca_mr_key(mr);
	net->filter = USUAL_FILTER;
	net->group_count = 0;
	config.send_cq = net->tx_cq.cq;
	config.recv_cq = net->rx_cq.cq;
	status = openhca_control(queues, hca_create_qp(pd, &config, &net->qp));
	return status ?:
			modify(net, HCA_QP_CHANGE_STATE_MASK | HCA_QP_CHANGE_FILTER_MASK,
			       HCA_QP_STATE_INIT, net->filter);
}

static void destroy_queues(struct openhca_net *net)
{
	net->qp = NULL;
	openhca_queues_close(&net->queues);
	openhca_net_empty(net);
}

static int create_queues(struct openhca_net *net)
{
	int err = openhca_queues_open(&net->queues);

	if (err)
		return err;
	err = openhca_errno(create_qp(net)) ?: openhca_net_fill(net);
	err = err ?: openhca_errno(modify(net, HCA_QP_CHANGE_STATE_MASK, HCA_QP_STATE_RTR, 0));
	err = err ?: openhca_errno(modify(net, HCA_QP_CHANGE_STATE_MASK, HCA_QP_STATE_RTS, 0));
	if (err)
		destroy_queues(net);
	return err;
}

static int net_irq(struct openhca_net *net)
{
	return pci_irq_vector(net->queues.hca->pdev, OPENHCA_VECTOR_NET);
}

/* The adapter knows nothing of its MAC's link, so there is a carrier whenever there are queues. */
static int openhca_open(struct net_device *netdev)
{
	struct openhca_net *net = netdev_priv(netdev);
	int err = create_queues(net);

	if (err)
		return err;
	err = request_irq(net_irq(net), net_interrupt, 0, netdev->name, net);
	if (err) {
		destroy_queues(net);
		return err;
	}

	napi_enable(&net->napi);
	local_bh_disable();
	napi_schedule(&net->napi); /* It arms the queues. */
	local_bh_enable();
	netif_wake_queue(netdev);
	netif_carrier_on(netdev);
	schedule_work(&net->filter_work);
	return 0;
}

static int openhca_close(struct net_device *netdev)
{
	struct openhca_net *net = netdev_priv(netdev);

	if (!net->qp)
		return 0;
	netif_carrier_off(netdev);
	free_irq(net_irq(net), net);
	napi_disable(&net->napi);
	synchronize_net(); /* The last poll arms the queues after NAPI has let go of it. */
	netif_tx_disable(netdev);
	destroy_queues(net);
	netdev_reset_queue(netdev);
	return 0;
}

static enum hca_status set_group(struct openhca_net *net, u64 mac, bool join)
{
	u8 gid[HCA_GID_BYTES] = {};

	u64_to_ether_addr(mac, &gid[HCA_GID_BYTES - ETH_ALEN]);
	return openhca_control(&net->queues, join ? hca_attach_group(net->qp, gid) :
						    hca_detach_group(net->qp, gid));
}

static bool contains(const u64 *macs, unsigned int count, u64 mac)
{
	while (count && macs[count - 1] != mac)
		count--;
	return count;
}

/* False if the adapter has no room for them all. */
static bool join_only(struct openhca_net *net, const u64 *wanted, unsigned int count)
{
	unsigned int i = 0;

	while (i < net->group_count) {
		if (contains(wanted, count, net->groups[i])) {
			i++;
			continue;
		}
		set_group(net, net->groups[i], false);
		net->groups[i] = net->groups[--net->group_count];
	}
	for (i = 0; i < count; i++) {
		if (contains(net->groups, net->group_count, wanted[i]))
			continue;
		if (set_group(net, wanted[i], true))
			return false;
		net->groups[net->group_count++] = wanted[i];
	}
	return true;
}

static void apply_filter(struct openhca_net *net)
{
	struct net_device *netdev = net->netdev;
	u64 wanted[OPENHCA_NET_GROUPS];
	struct netdev_hw_addr *address;
	u8 filter = USUAL_FILTER;
	unsigned int count = 0;
	bool all_groups;

	netif_addr_lock_bh(netdev);
	all_groups = netdev->flags & (IFF_ALLMULTI | IFF_PROMISC) ||
		     netdev_mc_count(netdev) > OPENHCA_NET_GROUPS;
	netdev_for_each_mc_addr(address, netdev) {
		if (!all_groups)
			wanted[count++] = ether_addr_to_u64(address->addr);
	}
	netif_addr_unlock_bh(netdev);

	if (!join_only(net, wanted, count) || all_groups)
		filter |= HCA_RAW_FILTER_ALL_GROUPS_MASK;
	if (netdev->flags & IFF_PROMISC && net->queues.hca->is_pf)
		filter |= HCA_RAW_FILTER_PROMISCUOUS_MASK;
	if (filter != net->filter && !modify(net, HCA_QP_CHANGE_FILTER_MASK, 0, filter))
		net->filter = filter;
}

static void update_filter(struct work_struct *work)
{
	struct openhca_net *net = container_of(work, struct openhca_net, filter_work);

	rtnl_lock();
	if (net->qp)
		apply_filter(net);
	rtnl_unlock();
}

static void openhca_set_rx_mode(struct net_device *netdev)
{
	struct openhca_net *net = netdev_priv(netdev);

	schedule_work(&net->filter_work);
}

static int move_mac(struct openhca *hca, const u8 *mac)
{
	struct hca_network network;
	enum hca_status status;

	mutex_lock(&hca->settings_lock);
	status = openhca_query(hca, QUERY_NETWORK, 0, &network);
	network.mac = ether_addr_to_u64(mac);
	status = status ?: openhca_set(hca, MOVE_NETWORK, 0, &network);
	mutex_unlock(&hca->settings_lock);
	return openhca_errno(status);
}

/* The adapter refuses a VF, whose address is for its PF to set. */
static int openhca_set_mac_address(struct net_device *netdev, void *data)
{
	const struct sockaddr *address = data;
	int err = eth_prepare_mac_addr_change(netdev, data);

	err = err ?: move_mac(openhca_of_netdev(netdev), (const u8 *)address->sa_data);
	if (!err)
		eth_commit_mac_addr_change(netdev, data);
	return err;
}

/* Receive buffers are sized by the MTU. */
static int openhca_change_mtu(struct net_device *netdev, int mtu)
{
	struct openhca_net *net = netdev_priv(netdev);
	unsigned int old = netdev->mtu;
	bool is_open = net->qp;
	int err = 0;

	openhca_close(netdev);
	WRITE_ONCE(netdev->mtu, mtu);
	if (is_open)
		err = openhca_open(netdev);
	if (err) {
		WRITE_ONCE(netdev->mtu, old);
		openhca_open(netdev);
	}
	return err;
}

static void openhca_get_stats64(struct net_device *netdev, struct rtnl_link_stats64 *stats)
{
	struct openhca_net *net = netdev_priv(netdev);

	stats->tx_packets = READ_ONCE(net->counters[OPENHCA_TX_PACKETS]);
	stats->tx_bytes = READ_ONCE(net->counters[OPENHCA_TX_BYTES]);
	stats->tx_dropped = READ_ONCE(net->counters[OPENHCA_TX_DROPPED]);
	stats->rx_packets = READ_ONCE(net->counters[OPENHCA_RX_PACKETS]);
	stats->rx_bytes = READ_ONCE(net->counters[OPENHCA_RX_BYTES]);
	stats->rx_errors = READ_ONCE(net->counters[OPENHCA_RX_ERRORS]);
	stats->rx_dropped = READ_ONCE(net->counters[OPENHCA_RX_DROPPED]);
}

static const struct net_device_ops openhca_netdev_ops = {
	.ndo_open = openhca_open,
	.ndo_stop = openhca_close,
	.ndo_start_xmit = openhca_start_xmit,
	.ndo_set_rx_mode = openhca_set_rx_mode,
	.ndo_set_mac_address = openhca_set_mac_address,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_change_mtu = openhca_change_mtu,
	.ndo_get_stats64 = openhca_get_stats64,
	.ndo_get_vf_config = openhca_get_vf_config,
	.ndo_set_vf_mac = openhca_set_vf_mac,
	.ndo_set_vf_vlan = openhca_set_vf_vlan,
	.ndo_set_vf_rate = openhca_set_vf_rate,
	.ndo_set_vf_spoofchk = openhca_set_vf_spoofchk,
};

/* A QP that has failed, as on a poisoned read, takes nothing more. */
static void replace_queues(struct work_struct *work)
{
	struct openhca_net *net = container_of(work, struct openhca_net, failure_work);

	rtnl_lock();
	if (net->qp && !openhca_is_lost(net->queues.hca)) {
		netdev_warn(net->netdev, "its queue has failed, and is replaced\n");
		openhca_close(net->netdev);
		openhca_open(net->netdev);
	}
	rtnl_unlock();
}

static int create_netdev(struct openhca *hca, const struct hca_network *network)
{
	struct net_device *netdev = alloc_etherdev(sizeof(struct openhca_net));
	struct openhca_net *net;
	u8 mac[ETH_ALEN];
	int err;

	if (!netdev)
		return -ENOMEM;
	net = netdev_priv(netdev);
	hca->first_network = *network;
	net->netdev = netdev;
	net->vlan = network->vlan;
	openhca_queues_init(&net->queues, hca);
	INIT_WORK(&net->filter_work, update_filter);
	INIT_WORK(&net->failure_work, replace_queues);
	netif_napi_add(netdev, &net->napi, openhca_net_poll);

	SET_NETDEV_DEV(netdev, &hca->pdev->dev);
	netdev->netdev_ops = &openhca_netdev_ops;
	netdev->ethtool_ops = &openhca_ethtool_ops;
	netdev->hw_features = NETIF_F_SG;
	if (hca->info.has_checksums)
		netdev->hw_features |= NETIF_F_HW_CSUM | NETIF_F_RXCSUM;
	netdev->features = netdev->hw_features | NETIF_F_HIGHDMA;
	netdev->vlan_features = netdev->features;
	netdev->hw_enc_features = netdev->features;
	netdev->priv_flags |= IFF_LIVE_ADDR_CHANGE;
	netdev->needed_headroom = VLAN_HLEN;
	netdev->max_mtu = hca->info.raw_frame_bytes - OPENHCA_FRAME_OVERHEAD;
	u64_to_ether_addr(network->mac, mac);
	eth_hw_addr_set(netdev, mac);
	netif_carrier_off(netdev);

	err = register_netdev(netdev);
	if (err)
		free_netdev(netdev);
	else
		hca->netdev = netdev;
	return err;
}

/* A PF puts its MAC address back, and a VF takes the one that it is given. */
static int reattach(struct openhca *hca, const struct hca_network *network)
{
	struct net_device *netdev = hca->netdev;
	struct openhca_net *net = netdev_priv(netdev);
	u8 mac[ETH_ALEN];
	int err = 0;

	net->vlan = network->vlan;
	u64_to_ether_addr(network->mac, mac);
	if (!ether_addr_equal(mac, netdev->dev_addr) &&
	    (!hca->is_pf || move_mac(hca, netdev->dev_addr))) {
		eth_hw_addr_set(netdev, mac);
		call_netdevice_notifiers(NETDEV_CHANGEADDR, netdev);
	}
	if (netif_running(netdev))
		err = openhca_open(netdev);
	if (!err)
		netif_device_attach(netdev);
	return err;
}

int openhca_net_start(struct openhca *hca)
{
	struct hca_network network;
	int err = openhca_errno(openhca_query(hca, QUERY_NETWORK, 0, &network));

	if (err || !hca->netdev)
		return err ?: create_netdev(hca, &network);
	rtnl_lock();
	err = reattach(hca, &network);
	rtnl_unlock();
	return err;
}

void openhca_net_stop(struct openhca *hca)
{
	if (!hca->netdev)
		return;
	rtnl_lock();
	openhca_close(hca->netdev);
	netif_device_detach(hca->netdev);
	rtnl_unlock();
}

void openhca_net_remove(struct openhca *hca)
{
	struct openhca_net *net;

	if (!hca->netdev)
		return;
	net = netdev_priv(hca->netdev);
	unregister_netdev(hca->netdev);
	cancel_work_sync(&net->filter_work);
	cancel_work_sync(&net->failure_work);
	free_netdev(hca->netdev);
}
