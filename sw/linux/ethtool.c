// SPDX-License-Identifier: MIT OR GPL-2.0
/* ethtool: statistics, coalescing and identity. */
#include <linux/ethtool.h>

#include "net.h"

static const char *const own_names[OPENHCA_NET_COUNTERS] = {
	[OPENHCA_TX_PACKETS] = "tx_packets",
	[OPENHCA_TX_BYTES] = "tx_bytes",
	[OPENHCA_TX_CSUM_PARTIAL] = "tx_csum_partial",
	[OPENHCA_TX_FRAGMENTED] = "tx_fragmented",
	[OPENHCA_TX_DROPPED] = "tx_dropped",
	[OPENHCA_TX_STOPS] = "tx_stops",
	[OPENHCA_RX_PACKETS] = "rx_packets",
	[OPENHCA_RX_BYTES] = "rx_bytes",
	[OPENHCA_RX_CSUM_COMPLETE] = "rx_csum_complete",
	[OPENHCA_RX_ERRORS] = "rx_errors",
	[OPENHCA_RX_DROPPED] = "rx_dropped",
	[OPENHCA_INTERRUPTS] = "interrupts",
};

enum counter_group {
	CORE,
	NET,
	HOST,
	GROUPS
};

/* Those of the whole adapter. */
#define OF_CORE(index, name, text) { CORE, index, name },
#define OF_NET(index, name, text)  { NET, index, name },
#define OF_HOST(index, name, text) { HOST, index, name },
static const struct {
	u8 group, index;
	const char *name;
} adapter_counters[] = { HCA_CORE_COUNTER_LIST(OF_CORE) HCA_NET_COUNTER_LIST(OF_NET)
				 HCA_HOST_COUNTER_LIST(OF_HOST) };

static int openhca_get_sset_count(struct net_device *netdev, int set)
{
	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	return OPENHCA_NET_COUNTERS + ARRAY_SIZE(adapter_counters);
}

static void openhca_get_strings(struct net_device *netdev, u32 set, u8 *data)
{
	size_t i;

	for (i = 0; i < OPENHCA_NET_COUNTERS; i++)
		ethtool_sprintf(&data, "%s", own_names[i]);
	for (i = 0; i < ARRAY_SIZE(adapter_counters); i++)
		ethtool_sprintf(&data, "adapter_%s", adapter_counters[i].name);
}

static void openhca_get_ethtool_stats(struct net_device *netdev, struct ethtool_stats *stats,
				      u64 *data)
{
	struct openhca_net *net = netdev_priv(netdev);
	u64 counts[GROUPS][HCA_COUNTERS_PER_BANK];
	u32 bank;
	size_t i;

	for (i = 0; i < OPENHCA_NET_COUNTERS; i++)
		*data++ = READ_ONCE(net->counters[i]);
	for (bank = 0; bank < HCA_COUNTERS_PER_GROUP / HCA_COUNTERS_PER_BANK; bank++) {
		if (openhca_query(net->queues.hca, QUERY_COUNTERS, bank, &counts))
			return;
		for (i = 0; i < ARRAY_SIZE(adapter_counters); i++) {
			u8 group = adapter_counters[i].group, index = adapter_counters[i].index;

			if (index / HCA_COUNTERS_PER_BANK == bank)
				data[i] = counts[group][index % HCA_COUNTERS_PER_BANK];
		}
	}
}

static int openhca_get_coalesce(struct net_device *netdev, struct ethtool_coalesce *coalesce,
				struct kernel_ethtool_coalesce *more,
				struct netlink_ext_ack *extack)
{
	struct openhca_net *net = netdev_priv(netdev);

	coalesce->rx_coalesce_usecs = net->rx_cq.moderation.microseconds;
	coalesce->rx_max_coalesced_frames = net->rx_cq.moderation.count;
	coalesce->use_adaptive_rx_coalesce = net->rx_cq.moderation.adaptive;
	coalesce->tx_coalesce_usecs = net->tx_cq.moderation.microseconds;
	coalesce->tx_max_coalesced_frames = net->tx_cq.moderation.count;
	coalesce->use_adaptive_tx_coalesce = net->tx_cq.moderation.adaptive;
	return 0;
}

static int moderate(struct openhca_net *net, struct openhca_net_cq *cq, u32 frames,
		    u32 microseconds, bool adaptive)
{
	const struct hca_cq_moderation moderation = { frames, microseconds, adaptive };
	enum hca_status status = HCA_STATUS_OK;

	if (net->qp)
		status = openhca_net_moderate(net, cq->cq, moderation);
	if (!status)
		cq->moderation = moderation;
	return openhca_errno(status);
}

static int openhca_set_coalesce(struct net_device *netdev, struct ethtool_coalesce *coalesce,
				struct kernel_ethtool_coalesce *more,
				struct netlink_ext_ack *extack)
{
	struct openhca_net *net = netdev_priv(netdev);

	if (max(coalesce->rx_coalesce_usecs, coalesce->tx_coalesce_usecs) > U16_MAX ||
	    max(coalesce->rx_max_coalesced_frames, coalesce->tx_max_coalesced_frames) >
		    OPENHCA_NET_RING) {
		NL_SET_ERR_MSG_MOD(extack, "at most 65535 microseconds and 256 frames");
		return -ERANGE;
	}
	return moderate(net, &net->rx_cq, coalesce->rx_max_coalesced_frames, coalesce->rx_coalesce_usecs, coalesce->use_adaptive_rx_coalesce) ?:
		       moderate(net, &net->tx_cq, coalesce->tx_max_coalesced_frames,
				coalesce->tx_coalesce_usecs, coalesce->use_adaptive_tx_coalesce);
}

static void openhca_get_drvinfo(struct net_device *netdev, struct ethtool_drvinfo *info)
{
	struct openhca *hca = openhca_of_netdev(netdev);

	strscpy(info->driver, OPENHCA_DRIVER_NAME, sizeof(info->driver));
	strscpy(info->version, OPENHCA_VERSION, sizeof(info->version));
	strscpy(info->bus_info, pci_name(hca->pdev), sizeof(info->bus_info));
	openhca_version_text(hca->info.firmware_version, info->fw_version,
			     sizeof(info->fw_version));
}

static void openhca_get_ringparam(struct net_device *netdev, struct ethtool_ringparam *ring,
				  struct kernel_ethtool_ringparam *more,
				  struct netlink_ext_ack *extack)
{
	ring->rx_max_pending = OPENHCA_NET_RING;
	ring->rx_pending = OPENHCA_NET_RING;
	ring->tx_max_pending = OPENHCA_NET_RING;
	ring->tx_pending = OPENHCA_NET_RING;
}

/* The speed is the one that the adapter has been told, and not a measured one. */
static int openhca_get_link_ksettings(struct net_device *netdev,
				      struct ethtool_link_ksettings *settings)
{
	struct hca_share share;

	settings->base.speed = SPEED_UNKNOWN;
	if (!openhca_query(openhca_of_netdev(netdev), QUERY_SHARE, 0, &share))
		settings->base.speed = share.link_gigabits * SPEED_1000;
	settings->base.duplex = DUPLEX_FULL;
	settings->base.port = PORT_OTHER;
	return 0;
}

const struct ethtool_ops openhca_ethtool_ops = {
	.supported_coalesce_params = ETHTOOL_COALESCE_USECS | ETHTOOL_COALESCE_MAX_FRAMES |
				     ETHTOOL_COALESCE_USE_ADAPTIVE,
	.get_drvinfo = openhca_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = openhca_get_link_ksettings,
	.get_ringparam = openhca_get_ringparam,
	.get_sset_count = openhca_get_sset_count,
	.get_strings = openhca_get_strings,
	.get_ethtool_stats = openhca_get_ethtool_stats,
	.get_coalesce = openhca_get_coalesce,
	.set_coalesce = openhca_set_coalesce,
	.get_ts_info = ethtool_op_get_ts_info,
};
