// SPDX-License-Identifier: MIT OR GPL-2.0
/* Completion notices and asynchronous events, for the kernel's own queues. */
#include <linux/interrupt.h>

#include "rdma.h"

/* One for each CQ's arming, and as many again for those armed anew before it is read. */
#define EQ_ENTRIES (2 * OPENHCA_KERNEL_CQS)

static const enum ib_event_type event_types[] = {
	[HCA_EVENT_ESTABLISHED] = IB_EVENT_COMM_EST,
	[HCA_EVENT_SRQ_LIMIT] = IB_EVENT_SRQ_LIMIT_REACHED,
	[HCA_EVENT_INVALID_REQUEST] = IB_EVENT_QP_REQ_ERR,
	[HCA_EVENT_ACCESS_ERROR] = IB_EVENT_QP_ACCESS_ERR,
	[HCA_EVENT_QP_FATAL] = IB_EVENT_QP_FATAL,
	[HCA_EVENT_LAST_WQE] = IB_EVENT_QP_LAST_WQE_REACHED,
	[HCA_EVENT_CQ_OVERRUN] = IB_EVENT_CQ_ERR,
};

void openhca_report(struct openhca_rdma *rdma, enum ib_event_type type)
{
	struct ib_event event = { &rdma->ibdev, .element.port_num = OPENHCA_PORT, .event = type };

	ib_dispatch_event(&event);
}

/* Called with the queues' lock, which it lets go for the handler. */
static void notify(struct openhca_rdma *rdma, struct openhca_cq *cq)
{
	cq->is_armed = false;
	if (cq->is_silent)
		return;
	spin_unlock(&rdma->queues.lock);
	if (cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_lock(&rdma->queues.lock);
}

static irqreturn_t notice_interrupt(int irq, void *data)
{
	struct openhca_rdma *rdma = data;
	struct hca_cq *cq;

	spin_lock(&rdma->queues.lock);
	while ((cq = hca_poll_eq(rdma->notices)))
		notify(rdma, hca_cq_user(cq));
	hca_arm_eq(rdma->notices);
	spin_unlock(&rdma->queues.lock);
	return IRQ_HANDLED;
}

static irqreturn_t event_interrupt(int irq, void *data)
{
	struct openhca_rdma *rdma = data;

	queue_work(openhca_wq, &rdma->event_work);
	return IRQ_HANDLED;
}

static void deliver(struct openhca_rdma *rdma, const struct hca_event *from)
{
	struct ib_event event = { &rdma->ibdev, .event = event_types[from->kind] };

	if (from->qp) {
		event.element.qp = hca_qp_user(from->qp);
		if (event.element.qp->event_handler)
			event.element.qp->event_handler(&event, event.element.qp->qp_context);
	} else if (from->srq) {
		event.element.srq = hca_srq_user(from->srq);
		if (event.element.srq->event_handler)
			event.element.srq->event_handler(&event, event.element.srq->srq_context);
	} else {
		event.element.cq = &((struct openhca_cq *)hca_cq_user(from->cq))->ibcq;
		if (event.element.cq->event_handler)
			event.element.cq->event_handler(&event, event.element.cq->cq_context);
	}
}

static void deliver_events(struct openhca_rdma *rdma)
{
	struct openhca_queues *queues = &rdma->queues;
	struct hca_event event;

	while (hca_poll_event(queues->device, &event)) {
		spin_unlock_irq(&queues->lock);
		if (event.kind == HCA_EVENT_QUEUE_FULL)
			openhca_lose(rdma->hca, "its event queue has overrun");
		else
			deliver(rdma, &event);
		spin_lock_irq(&queues->lock);
	}
	hca_arm_eq(rdma->events);
}

/* A lost function completes nothing, and its users wait for all that they have posted. */
static void start_flushes(struct openhca_rdma *rdma)
{
	struct openhca_cq *cq;

	list_for_each_entry(cq, &rdma->cqs, entry) {
		if (cq->is_armed && !cq->is_flushed)
			notify(rdma, cq);
	}
}

/* `control` keeps each object alive while its handler runs. */
static void handle_events(struct work_struct *work)
{
	struct openhca_rdma *rdma = container_of(work, struct openhca_rdma, event_work);
	struct openhca_queues *queues = &rdma->queues;

	mutex_lock(&queues->control);
	spin_lock_irq(&queues->lock);
	deliver_events(rdma);
	spin_unlock_irq(&queues->lock);

	if (openhca_is_lost(rdma->hca)) {
		local_bh_disable(); /* Handlers raise soft interrupts, which must then run. */
		spin_lock_irq(&queues->lock);
		start_flushes(rdma);
		spin_unlock_irq(&queues->lock);
		local_bh_enable();
	}
	mutex_unlock(&queues->control);
}

/* With the queues' lock, when the CQ of a lost function has more to flush. */
void openhca_flush_later(struct openhca_cq *cq)
{
	cq->is_flushed = false;
	queue_work(openhca_wq, &to_rdma(cq->ibcq.device)->event_work);
}

static enum hca_status create_queues(struct openhca_rdma *rdma)
{
	struct hca_device *device = rdma->queues.device;
	enum hca_status status;

	status = hca_create_eq(device, EQ_ENTRIES, OPENHCA_VECTOR_COMPLETIONS, &rdma->notices);
	status = status ?: hca_create_eq(device, EQ_ENTRIES, OPENHCA_VECTOR_EVENTS, &rdma->events);
	if (status)
		return status;
	hca_arm_eq(rdma->notices);
	hca_arm_eq(rdma->events);
	return hca_report_events(rdma->events);
}

int openhca_events_start(struct openhca_rdma *rdma)
{
	struct pci_dev *pdev = rdma->hca->pdev;
	int err;

	INIT_LIST_HEAD(&rdma->cqs);
	INIT_WORK(&rdma->event_work, handle_events);
	err = openhca_errno(openhca_control(&rdma->queues, create_queues(rdma)));
	err = err   ?:
		      pci_request_irq(pdev, OPENHCA_VECTOR_COMPLETIONS, notice_interrupt, NULL,
				      rdma, "openhca-completions@%s", pci_name(pdev));
	if (err)
		return err;
	err = pci_request_irq(pdev, OPENHCA_VECTOR_EVENTS, event_interrupt, NULL, rdma,
			      "openhca-events@%s", pci_name(pdev));
	if (err)
		pci_free_irq(pdev, OPENHCA_VECTOR_COMPLETIONS, rdma);
	else
		openhca_on_loss(rdma->hca, &rdma->event_work);
	return err;
}

void openhca_events_stop(struct openhca_rdma *rdma)
{
	openhca_on_loss(rdma->hca, NULL);
	pci_free_irq(rdma->hca->pdev, OPENHCA_VECTOR_EVENTS, rdma);
	pci_free_irq(rdma->hca->pdev, OPENHCA_VECTOR_COMPLETIONS, rdma);
	cancel_work_sync(&rdma->event_work);
}
