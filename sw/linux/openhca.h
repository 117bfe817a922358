/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * One PCI function of an adapter.
 *
 * Locks, outermost first: the device's, openhca_functions_lock, state_lock, RTNL, a set of queues'
 * control lock, settings_lock, command_lock.
 */
#ifndef OPENHCA_H
#define OPENHCA_H

#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/pci.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "hca_internal.h"
#include "openhca-abi.h"

#define OPENHCA_REGISTER_BAR 0
#define OPENHCA_DOORBELL_BAR 2
#define OPENHCA_USER_VECTORS 16

enum openhca_vector {
	OPENHCA_VECTOR_EVENTS,
	OPENHCA_VECTOR_COMPLETIONS,
	OPENHCA_VECTOR_NET,
	OPENHCA_VECTOR_USERS, /* And all that follow. */
};

/* A function works only while it has none of these reasons to pause. */
enum openhca_pause {
	OPENHCA_PAUSE_UNBOUND = BIT(0),
	OPENHCA_PAUSE_RESET = BIT(1),
	OPENHCA_PAUSE_ERROR = BIT(2),
	OPENHCA_PAUSE_RELOAD = BIT(3),
	OPENHCA_PAUSE_PF = BIT(4),
};

struct openhca {
	struct pci_dev *pdev;
	void __iomem *registers;
	void __iomem *doorbells;
	bool is_pf; /* By the adapter's word: a VF in a virtual machine looks like a PF. */
	unsigned int vectors;
	unsigned int dma_bits;
	struct list_head entry;

	struct mutex state_lock; /* Starting and stopping, which set the next four. */
	unsigned int pauses;
	struct hca_device_info info;
	struct net_device *netdev;
	struct openhca_rdma *rdma;

	struct mutex command_lock; /* The mailbox, and the next three. */
	bool lost; /* The adapter has dropped our objects, or we have cut it off from them. */
	DECLARE_BITMAP(pages, HCA_PF_DOORBELL_PAGES);
	struct work_struct *on_loss;
	struct hca_buffer mailbox;
	u64 mailbox_bus;

	struct delayed_work health;
	struct work_struct recovery;

	struct mutex settings_lock;	  /* Each read and rewrite of a `network` or a `share`. */
	struct hca_network first_network; /* As the driver found it. */
	struct xarray vf_settings;
};

/* For all work but recovery, which waits for other drivers'. */
extern struct workqueue_struct *openhca_wq;

/* function.c */
void openhca_function_init(struct openhca *hca);
void openhca_function_exit(struct openhca *hca);
void openhca_pause(struct openhca *hca, enum openhca_pause reason);
int openhca_resume(struct openhca *hca, enum openhca_pause reason);
void openhca_cut_off(struct openhca *hca);

/* command.c */
int openhca_mailbox_create(struct openhca *hca);
void openhca_mailbox_destroy(struct openhca *hca);
int openhca_mailbox_start(struct openhca *hca);
void openhca_mailbox_stop(struct openhca *hca);
bool openhca_may_hold_objects(struct openhca *hca);
bool openhca_firmware_is_ready(struct openhca *hca);
void openhca_check_health(struct openhca *hca);
void openhca_lose(struct openhca *hca, const char *cause);
void openhca_on_loss(struct openhca *hca, struct work_struct *work);
enum hca_status openhca_command(struct openhca *hca, u32 page, const struct hca_call *call);
int openhca_errno(enum hca_status status);

/* Commands that need no page. `handle` is mostly a function's number, or 0 for this one. */
#define openhca_query(hca, command, handle, result)                                                \
	openhca_command(hca, 0,                                                                    \
			&(struct hca_call){ HCA_COMMAND_OP_##command, handle, .reply = (result),   \
					    .reply_bytes = sizeof(*(result)) })
#define openhca_set(hca, command, handle, value)                                                   \
	openhca_command(hca, 0,                                                                    \
			&(struct hca_call){ HCA_COMMAND_OP_##command, handle, .args = (value),     \
					    .args_bytes = sizeof(*(value)) })

static inline bool openhca_is_lost(const struct openhca *hca)
{
	return READ_ONCE(hca->lost);
}

static inline void openhca_version_text(u32 version, char *text, size_t size)
{
	snprintf(text, size, "%u.%u.%u", version >> 16, version >> 8 & 0xff, version & 0xff);
}

/*
 * queues.c: the driver core, for queues that the kernel itself posts to and polls.
 *
 * The core takes one call at a time, yet its commands sleep, and posting must not. So every call
 * holds `lock`, which is let go wherever one sleeps. Calls that may sleep also hold `control`, and
 * go through openhca_control().
 */
struct openhca_queues {
	struct openhca *hca;
	struct hca_platform platform;
	struct hca_device *device;
	struct mutex control;
	spinlock_t lock;
};

#define openhca_control(queues, call)                                                              \
	({                                                                                         \
		enum hca_status status_;                                                           \
		mutex_lock(&(queues)->control);                                                    \
		spin_lock_irq(&(queues)->lock);                                                    \
		status_ = (call);                                                                  \
		spin_unlock_irq(&(queues)->lock);                                                  \
		mutex_unlock(&(queues)->control);                                                  \
		status_;                                                                           \
	})

void openhca_queues_init(struct openhca_queues *queues, struct openhca *hca);
int openhca_queues_open(struct openhca_queues *queues);
void openhca_queues_close(struct openhca_queues *queues);
/* A region of all the function's bus addresses. */
enum hca_status openhca_create_dma_mr(struct openhca_queues *queues, struct hca_pd *pd, u32 access,
				      struct hca_mr **mr);
/* For page tables that no set of queues owns. It only allocates. */
struct hca_platform openhca_memory_platform(struct openhca *hca);

/* devlink.c */
struct openhca *openhca_devlink_alloc(struct pci_dev *pdev);
void openhca_devlink_free(struct openhca *hca);
void openhca_devlink_register(struct openhca *hca);
void openhca_devlink_unregister(struct openhca *hca);

/* vfs.c */
void openhca_vfs_restore(struct openhca *hca);
void openhca_vfs_forget(struct openhca *hca);
int openhca_get_vf_config(struct net_device *netdev, int vf, struct ifla_vf_info *info);
int openhca_set_vf_mac(struct net_device *netdev, int vf, u8 *mac);
int openhca_set_vf_vlan(struct net_device *netdev, int vf, u16 vlan, u8 qos, __be16 protocol);
int openhca_set_vf_rate(struct net_device *netdev, int vf, int min_rate, int max_rate);
int openhca_set_vf_spoofchk(struct net_device *netdev, int vf, bool check);

/* net.c. The interface outlasts a stop, so that it keeps its name and addresses. */
int openhca_net_start(struct openhca *hca);
void openhca_net_stop(struct openhca *hca);
void openhca_net_remove(struct openhca *hca);

/* rdma_device.c */
int openhca_rdma_start(struct openhca *hca);
void openhca_rdma_stop(struct openhca *hca);

#endif
