/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The network interface: one raw QP, with a CQ for each direction. */
#ifndef OPENHCA_NET_H
#define OPENHCA_NET_H

#include <linux/if_vlan.h>
#include <linux/skbuff.h>

#include "openhca.h"

#define OPENHCA_NET_RING   256
#define OPENHCA_NET_GROUPS 32

/* With the PF's tag and one of the stack's. */
#define OPENHCA_FRAME_OVERHEAD (ETH_HLEN + 2 * VLAN_HLEN)

enum openhca_net_counter {
	OPENHCA_TX_PACKETS,
	OPENHCA_TX_BYTES,
	OPENHCA_TX_CSUM_PARTIAL,
	OPENHCA_TX_FRAGMENTED,
	OPENHCA_TX_DROPPED,
	OPENHCA_TX_STOPS,
	OPENHCA_RX_PACKETS,
	OPENHCA_RX_BYTES,
	OPENHCA_RX_CSUM_COMPLETE,
	OPENHCA_RX_ERRORS,
	OPENHCA_RX_DROPPED,
	OPENHCA_INTERRUPTS,
	OPENHCA_NET_COUNTERS
};

struct openhca_tx_slot {
	struct sk_buff *skb;
	unsigned int num_sges;
	struct hca_sge sges[MAX_SKB_FRAGS + 1];
};

struct openhca_rx_slot {
	struct sk_buff *skb;
	struct hca_sge sge;
};

struct openhca_net_cq {
	struct hca_cq *cq;
	bool is_armed;
	struct hca_cq_moderation moderation;
};

/* RTNL guards all but the data path. The queues exist while `qp` is set. */
struct openhca_net {
	struct openhca_queues queues;
	struct net_device *netdev;
	struct napi_struct napi;
	u16 vlan; /* From the PF. The adapter checks the tag, but we add and remove it. */

	struct hca_eq *eq;
	struct openhca_net_cq tx_cq, rx_cq;
	struct hca_qp *qp;
	u32 key;
	struct work_struct failure_work;

	struct work_struct filter_work;
	u8 filter;
	unsigned int group_count;
	u64 groups[OPENHCA_NET_GROUPS];

	unsigned int tx_head, tx_tail;
	struct openhca_tx_slot tx[OPENHCA_NET_RING];
	struct openhca_rx_slot rx[OPENHCA_NET_RING];

	unsigned long counters[OPENHCA_NET_COUNTERS]; /* Each has one writer at a time. */
};

static inline struct openhca *openhca_of_netdev(struct net_device *netdev)
{
	struct openhca_net *net = netdev_priv(netdev);

	return net->queues.hca;
}

/* net.c */
enum hca_status openhca_net_moderate(struct openhca_net *net, struct hca_cq *cq,
				     struct hca_cq_moderation moderation);

/* net_data.c */
netdev_tx_t openhca_start_xmit(struct sk_buff *skb, struct net_device *netdev);
int openhca_net_poll(struct napi_struct *napi, int budget);
int openhca_net_fill(struct openhca_net *net);
void openhca_net_empty(struct openhca_net *net);

/* ethtool.c */
extern const struct ethtool_ops openhca_ethtool_ops;

#endif
