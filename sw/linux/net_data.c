// SPDX-License-Identifier: MIT OR GPL-2.0
/* Sends and receives frames. */
#include <linux/etherdevice.h>

#include "net.h"

#define POLL_BATCH 8

static struct device *dma_device(struct openhca_net *net)
{
	return &net->queues.hca->pdev->dev;
}

static void count(struct openhca_net *net, enum openhca_net_counter counter, unsigned long amount)
{
	WRITE_ONCE(net->counters[counter], net->counters[counter] + amount);
}

static void unmap_tx(struct openhca_net *net, struct openhca_tx_slot *slot)
{
	struct hca_sge *sges = slot->sges;

	for (; slot->num_sges > 1; slot->num_sges--)
		dma_unmap_page(dma_device(net), sges[slot->num_sges - 1].address,
			       sges[slot->num_sges - 1].length, DMA_TO_DEVICE);
	if (slot->num_sges)
		dma_unmap_single(dma_device(net), sges->address, sges->length, DMA_TO_DEVICE);
	slot->num_sges = 0;
}

static bool add_sge(struct openhca_net *net, struct openhca_tx_slot *slot, dma_addr_t bus,
		    u32 length)
{
	if (dma_mapping_error(dma_device(net), bus))
		return false;
	slot->sges[slot->num_sges++] = (struct hca_sge){ bus, length, net->key };
	return true;
}

static bool map_tx(struct openhca_net *net, struct openhca_tx_slot *slot, struct sk_buff *skb)
{
	struct device *dev = dma_device(net);
	u32 length = skb_headlen(skb);
	int i;

	if (!add_sge(net, slot, dma_map_single(dev, skb->data, length, DMA_TO_DEVICE), length))
		return false;
	for (i = 0; i < skb_shinfo(skb)->nr_frags; i++) {
		const skb_frag_t *frag = &skb_shinfo(skb)->frags[i];

		length = skb_frag_size(frag);
		if (!add_sge(net, slot, skb_frag_dma_map(dev, frag, 0, length, DMA_TO_DEVICE),
			     length))
			return false;
	}
	return true;
}

static unsigned int tx_room(const struct openhca_net *net)
{
	return OPENHCA_NET_RING - (READ_ONCE(net->tx_head) - READ_ONCE(net->tx_tail));
}

/* A frame that the adapter would refuse would put the whole QP in error. */
static bool is_sendable(struct openhca_net *net, struct sk_buff *skb)
{
	if (skb->len < ETH_HLEN || skb->len > net->queues.hca->info.raw_frame_bytes)
		return false;
	return skb->ip_summed != CHECKSUM_PARTIAL ||
	       skb_checksum_start_offset(skb) + skb->csum_offset + sizeof(__sum16) <= skb->len;
}

static bool post_tx(struct openhca_net *net, struct openhca_tx_slot *slot, struct sk_buff *skb)
{
	struct hca_send_request request = { .op = HCA_WQE_OP_SEND,
					    .sges = slot->sges,
					    .num_sges = slot->num_sges };
	enum hca_status status;
	unsigned long flags;

	if (skb->ip_summed == CHECKSUM_PARTIAL) {
		request.flags = HCA_SEND_CHECKSUM;
		request.checksum_start = skb_checksum_start_offset(skb);
		request.checksum_offset = skb->csum_offset;
	}
	skb_tx_timestamp(skb);

	/* All this is under the lock, since the completion may free the frame at once. */
	spin_lock_irqsave(&net->queues.lock, flags);
	status = hca_post_send(net->qp, &request, 1, NULL);
	if (!status) {
		slot->skb = skb;
		count(net, OPENHCA_TX_CSUM_PARTIAL, !!request.flags);
		count(net, OPENHCA_TX_FRAGMENTED, request.num_sges > 1);
		netdev_sent_queue(net->netdev, skb->len);
		WRITE_ONCE(net->tx_head, net->tx_head + 1);
	}
	spin_unlock_irqrestore(&net->queues.lock, flags);
	return !status;
}

netdev_tx_t openhca_start_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct openhca_net *net = netdev_priv(netdev);
	struct openhca_tx_slot *slot = &net->tx[net->tx_head % OPENHCA_NET_RING];

	if ((net->vlan && __vlan_insert_tag(skb, htons(ETH_P_8021Q), net->vlan)) ||
	    !is_sendable(net, skb) || !map_tx(net, slot, skb) || !post_tx(net, slot, skb)) {
		unmap_tx(net, slot);
		dev_kfree_skb_any(skb);
		count(net, OPENHCA_TX_DROPPED, 1);
		return NETDEV_TX_OK;
	}

	if (!tx_room(net)) {
		count(net, OPENHCA_TX_STOPS, 1);
		netif_stop_queue(netdev);
		/* Pairs with the barrier in clean_tx(), which may just have made room. */
		smp_mb();
		if (tx_room(net))
			netif_start_queue(netdev);
	}
	return NETDEV_TX_OK;
}

static size_t poll(struct openhca_net *net, struct hca_cq *cq, struct hca_completion *completions,
		   size_t max)
{
	unsigned long flags;
	size_t polled;

	spin_lock_irqsave(&net->queues.lock, flags);
	polled = hca_poll_cq(cq, completions, max);
	spin_unlock_irqrestore(&net->queues.lock, flags);
	return polled;
}

static void clean_tx(struct openhca_net *net, int budget)
{
	struct hca_completion completion;
	unsigned int frames = 0, bytes = 0;

	while (frames < OPENHCA_NET_RING && poll(net, net->tx_cq.cq, &completion, 1)) {
		struct openhca_tx_slot *slot = &net->tx[net->tx_tail % OPENHCA_NET_RING];

		if (completion.status)
			schedule_work(&net->failure_work);
		frames++;
		bytes += slot->skb->len;
		unmap_tx(net, slot);
		napi_consume_skb(slot->skb, budget);
		slot->skb = NULL;
		/* The slot is free for openhca_start_xmit() only now. */
		smp_store_release(&net->tx_tail, net->tx_tail + 1);
	}
	count(net, OPENHCA_TX_PACKETS, frames);
	count(net, OPENHCA_TX_BYTES, bytes);
	netdev_completed_queue(net->netdev, frames, bytes);

	/* Pairs with the barrier in openhca_start_xmit(). */
	smp_mb();
	if (netif_queue_stopped(net->netdev) && tx_room(net) >= OPENHCA_NET_RING / 4)
		netif_wake_queue(net->netdev);
}

static bool alloc_rx(struct openhca_net *net, struct openhca_rx_slot *slot, gfp_t gfp)
{
	u32 length = net->netdev->mtu + OPENHCA_FRAME_OVERHEAD;
	struct sk_buff *skb = __netdev_alloc_skb_ip_align(net->netdev, length, gfp | __GFP_NOWARN);
	dma_addr_t bus;

	if (!skb)
		return false;
	bus = dma_map_single(dma_device(net), skb->data, length, DMA_FROM_DEVICE);
	if (dma_mapping_error(dma_device(net), bus)) {
		dev_kfree_skb_any(skb);
		return false;
	}
	*slot = (struct openhca_rx_slot){ skb, { bus, length, net->key } };
	return true;
}

static void unmap_rx(struct openhca_net *net, const struct openhca_rx_slot *slot)
{
	dma_unmap_single(dma_device(net), slot->sge.address, slot->sge.length, DMA_FROM_DEVICE);
}

static struct hca_recv_request rx_request(struct openhca_net *net, u64 index)
{
	return (struct hca_recv_request){ index, &net->rx[index].sge, 1 };
}

static void post_rx(struct openhca_net *net, const struct hca_recv_request *requests, size_t number)
{
	unsigned long flags;

	spin_lock_irqsave(&net->queues.lock, flags);
	hca_post_recv(net->qp, requests, number, NULL);
	spin_unlock_irqrestore(&net->queues.lock, flags);
}

int openhca_net_fill(struct openhca_net *net)
{
	struct hca_recv_request batch[POLL_BATCH];
	unsigned int i;

	for (i = 0; i < OPENHCA_NET_RING; i++) {
		if (!alloc_rx(net, &net->rx[i], GFP_KERNEL))
			return -ENOMEM;
		batch[i % POLL_BATCH] = rx_request(net, i);
		if (i % POLL_BATCH == POLL_BATCH - 1)
			post_rx(net, batch, POLL_BATCH);
	}
	return 0;
}

/* Once the adapter has let go of both rings. */
void openhca_net_empty(struct openhca_net *net)
{
	unsigned int i;

	for (i = 0; i < OPENHCA_NET_RING; i++) {
		unmap_tx(net, &net->tx[i]);
		dev_kfree_skb(net->tx[i].skb);
		net->tx[i].skb = NULL;
		if (net->rx[i].skb)
			unmap_rx(net, &net->rx[i]);
		dev_kfree_skb(net->rx[i].skb);
		net->rx[i].skb = NULL;
	}
	net->tx_head = 0;
	net->tx_tail = 0;
}

static void deliver(struct openhca_net *net, struct sk_buff *skb,
		    const struct hca_completion *completion)
{
	count(net, OPENHCA_RX_PACKETS, 1);
	count(net, OPENHCA_RX_BYTES, completion->length);
	skb_put(skb, completion->length);
	skb->protocol = eth_type_trans(skb, net->netdev);
	if (net->netdev->features & NETIF_F_RXCSUM) {
		count(net, OPENHCA_RX_CSUM_COMPLETE, 1);
		skb->ip_summed = CHECKSUM_COMPLETE;
		skb->csum = csum_unfold((__force __sum16)htons(completion->sum));
		skb_postpull_rcsum(skb, skb_mac_header(skb), ETH_HLEN);
	}
	if (net->vlan && eth_type_vlan(skb->protocol)) {
		skb = skb_vlan_untag(skb);
		if (!skb)
			return;
		if (skb_vlan_tag_get_id(skb) == net->vlan)
			__vlan_hwaccel_clear_tag(skb);
	}
	napi_gro_receive(&net->napi, skb);
}

/* A frame is dropped unless its buffer can be replaced, so the ring never runs dry. */
static void receive(struct openhca_net *net, const struct hca_completion *completion)
{
	struct openhca_rx_slot *slot = &net->rx[completion->id];
	struct openhca_rx_slot full = *slot;

	if (completion->status && completion->status != HCA_CQE_STATUS_LOCAL_LENGTH)
		schedule_work(&net->failure_work);
	if (completion->status || completion->length < ETH_HLEN ||
	    completion->length > full.sge.length) {
		count(net, OPENHCA_RX_ERRORS, 1);
	} else if (!alloc_rx(net, slot, GFP_ATOMIC)) {
		count(net, OPENHCA_RX_DROPPED, 1);
	} else {
		unmap_rx(net, &full);
		deliver(net, full.skb, completion);
	}
}

static int clean_rx(struct openhca_net *net, int budget)
{
	struct hca_completion completions[POLL_BATCH];
	struct hca_recv_request batch[POLL_BATCH];
	size_t i, polled;
	int done = 0;

	do {
		polled = poll(net, net->rx_cq.cq, completions, min(budget - done, POLL_BATCH));
		for (i = 0; i < polled; i++) {
			receive(net, &completions[i]);
			batch[i] = rx_request(net, completions[i].id);
		}
		post_rx(net, batch, polled);
		done += polled;
	} while (polled);
	return done;
}

static void arm(struct openhca_net_cq *cq)
{
	if (!cq->is_armed)
		hca_arm_cq(cq->cq, false);
	cq->is_armed = true;
}

/* Whatever is armed fires at once if it holds anything unread, so no wake-up is lost. */
static void arm_all(struct openhca_net *net)
{
	unsigned long flags;
	struct hca_cq *cq;

	spin_lock_irqsave(&net->queues.lock, flags);
	while ((cq = hca_poll_eq(net->eq)))
		((struct openhca_net_cq *)hca_cq_user(cq))->is_armed = false;
	arm(&net->tx_cq);
	arm(&net->rx_cq);
	hca_arm_eq(net->eq);
	spin_unlock_irqrestore(&net->queues.lock, flags);
}

int openhca_net_poll(struct napi_struct *napi, int budget)
{
	struct openhca_net *net = container_of(napi, struct openhca_net, napi);
	int done;

	clean_tx(net, budget);
	done = clean_rx(net, budget);
	if (done < budget && napi_complete_done(napi, done))
		arm_all(net);
	return done;
}
