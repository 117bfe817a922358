// SPDX-License-Identifier: MIT OR GPL-2.0
/* ip link set ... vf. The PF remembers what was set, since a restart of the firmware forgets it. */
#include <linux/etherdevice.h>

#include "net.h"

struct vf_settings {
	u64 mac;
	u16 vlan;
	u32 megabits;
	bool may_spoof;
};

static enum hca_status read_settings(struct openhca *hca, int vf, struct vf_settings *settings)
{
	struct hca_network network;
	struct hca_share share;
	enum hca_status status = openhca_query(hca, QUERY_NETWORK, vf + 1, &network) ?:
					 openhca_query(hca, QUERY_SHARE, vf + 1, &share);

	if (!status)
		*settings = (struct vf_settings){ network.mac, network.vlan, share.megabits,
						  share.may_spoof };
	return status;
}

/* A new MAC address or VLAN makes the VF's driver start afresh, wherever that runs. */
static enum hca_status write_settings(struct openhca *hca, int vf,
				      const struct vf_settings *settings)
{
	struct hca_network network;
	struct hca_share share;
	enum hca_status status = openhca_query(hca, QUERY_NETWORK, vf + 1, &network) ?:
					 openhca_query(hca, QUERY_SHARE, vf + 1, &share);

	if (status)
		return status;
	share.megabits = settings->megabits;
	share.may_spoof = settings->may_spoof;
	status = openhca_set(hca, SET_SHARE, vf + 1, &share);
	if (status || (network.mac == settings->mac && network.vlan == settings->vlan))
		return status;
	network.mac = settings->mac;
	network.vlan = settings->vlan;
	return openhca_set(hca, MOVE_NETWORK, vf + 1, &network);
}

/* Also lets the VFs' own network stacks choose their IP addresses. */
void openhca_vfs_restore(struct openhca *hca)
{
	struct vf_settings *settings;
	struct hca_share share;
	enum hca_status status;
	unsigned long vf;

	mutex_lock(&hca->settings_lock);
	if (!openhca_query(hca, QUERY_SHARE, 0, &share)) {
		share.vfs_choose_ips = true;
		openhca_set(hca, SET_SHARE, 0, &share);
	}
	xa_for_each(&hca->vf_settings, vf, settings) {
		status = write_settings(hca, vf, settings);
		if (status)
			pci_warn(hca->pdev, "VF %lu has lost its settings: %s\n", vf,
				 hca_status_text(status));
	}
	mutex_unlock(&hca->settings_lock);
}

void openhca_vfs_forget(struct openhca *hca)
{
	struct vf_settings *settings;
	unsigned long vf;

	xa_for_each(&hca->vf_settings, vf, settings)
		kfree(settings);
	xa_destroy(&hca->vf_settings);
}

/* Each listing of the PF's link asks for every VF, so the adapter is asked only once. */
static struct vf_settings *find_settings(struct openhca *hca, int vf)
{
	struct vf_settings *settings;
	int err;

	if (vf < 0 || vf >= pci_num_vf(hca->pdev))
		return ERR_PTR(-EINVAL);
	settings = xa_load(&hca->vf_settings, vf);
	if (settings)
		return settings;

	settings = kzalloc(sizeof(*settings), GFP_KERNEL);
	if (!settings)
		return ERR_PTR(-ENOMEM);
	err = openhca_errno(read_settings(hca, vf, settings));
	err = err ?: xa_insert(&hca->vf_settings, vf, settings, GFP_KERNEL);
	if (!err)
		return settings;
	kfree(settings);
	return ERR_PTR(err);
}

/* RTNL keeps the settings as they are until put_settings(). */
static int get_settings(struct net_device *netdev, int vf, struct vf_settings *copy)
{
	struct openhca *hca = openhca_of_netdev(netdev);
	struct vf_settings *settings;

	mutex_lock(&hca->settings_lock);
	settings = find_settings(hca, vf);
	if (!IS_ERR(settings))
		*copy = *settings;
	mutex_unlock(&hca->settings_lock);
	return PTR_ERR_OR_ZERO(settings);
}

static int put_settings(struct net_device *netdev, int vf, const struct vf_settings *copy)
{
	struct openhca *hca = openhca_of_netdev(netdev);
	struct vf_settings *settings = xa_load(&hca->vf_settings, vf);
	enum hca_status status;

	mutex_lock(&hca->settings_lock);
	status = write_settings(hca, vf, copy);
	if (!status)
		*settings = *copy;
	mutex_unlock(&hca->settings_lock);
	return openhca_errno(status);
}

int openhca_get_vf_config(struct net_device *netdev, int vf, struct ifla_vf_info *info)
{
	struct vf_settings settings = {};
	int err = get_settings(netdev, vf, &settings);

	if (err)
		return err;
	info->vf = vf;
	u64_to_ether_addr(settings.mac, info->mac);
	info->vlan = settings.vlan;
	info->max_tx_rate = settings.megabits;
	info->spoofchk = !settings.may_spoof;
	return 0;
}

int openhca_set_vf_mac(struct net_device *netdev, int vf, u8 *mac)
{
	struct vf_settings settings = {};
	int err = get_settings(netdev, vf, &settings);

	settings.mac = ether_addr_to_u64(mac);
	return err ?: put_settings(netdev, vf, &settings);
}

int openhca_set_vf_vlan(struct net_device *netdev, int vf, u16 vlan, u8 qos, __be16 protocol)
{
	struct vf_settings settings = {};
	int err = get_settings(netdev, vf, &settings);

	if (qos || protocol != htons(ETH_P_8021Q))
		return -EOPNOTSUPP;
	settings.vlan = vlan;
	return err ?: put_settings(netdev, vf, &settings);
}

int openhca_set_vf_rate(struct net_device *netdev, int vf, int min_rate, int max_rate)
{
	struct vf_settings settings = {};
	int err = get_settings(netdev, vf, &settings);

	if (min_rate)
		return -EOPNOTSUPP;
	settings.megabits = max_rate;
	return err ?: put_settings(netdev, vf, &settings);
}

int openhca_set_vf_spoofchk(struct net_device *netdev, int vf, bool check)
{
	struct vf_settings settings = {};
	int err = get_settings(netdev, vf, &settings);

	settings.may_spoof = !check;
	return err ?: put_settings(netdev, vf, &settings);
}
