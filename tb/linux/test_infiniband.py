"""The driver on InfiniBand: Linux's management, its IPoIB, and OpenSM in the guest."""

import pytest

from tb.ipoib.tun import need_tun
from tb.linux.guest import DriverGuest, booted

PEER = """unshare -Urn sh -c 'hca-ipoib hca1 ib0 --mode {mode} &
    until ip address add 10.1.0.2/24 dev ib0 2> /dev/null; do sleep 0.1; done
    ip address add fd01::2/64 dev ib0 nodad; ip link set ib0 up
    socat TCP-LISTEN:7,fork EXEC:cat'"""


def bring_up(guest: DriverGuest, device: str, mode: str, host: int) -> str:
    name = guest.run(f"ls /sys/class/infiniband/{device}/device/net").strip()
    guest.run(f"""echo {mode} > /sys/class/net/{name}/mode &&
        ip address add 10.1.0.{host}/24 dev {name} && ip address add fd01::{host}/64 dev {name} &&
        ip link set {name} up && await grep -q 1 /sys/class/net/{name}/carrier""")
    return name


@pytest.mark.parametrize("mode", ["datagram", "connected"])
def test_long_stock_ipoib_talks_to_hca_ipoib(mode: str) -> None:
    need_tun()
    with booted(f"ipoib-{mode}", "--link", "ib", "--peer", PEER.format(mode=mode)) as guest:
        guest.set_vfs(1)
        guest.run("modprobe ib_ipoib")
        for device, host in (("hca0", 1), ("hca0v0", 3)):
            name = bring_up(guest, device, mode, host)
            guest.run(f"await ping -c 1 -w 5 -I {name} 10.1.0.2")
            guest.run(f"ping -c 2 -w 120 -s 30000 -I {name} 10.1.0.2")
            guest.run(f"await ping -c 1 -w 5 -I {name} fd01::2")
            guest.run("""head -c 200000 /dev/urandom > /tmp/sent &&
                socat -t 600 - TCP:10.1.0.2:7 < /tmp/sent | cmp - /tmp/sent""")
            services = {
                qp["type"] for qp in guest.json(f"rdma -j resource show qp link {device}/1")
            }
            assert ("RC" in services) == (mode == "connected")
            guest.run(f"ip link set {name} down")
        guest.run("rmmod openhca")
        advice = "will cause multicast packet drops"
        assert [line for line in guest.warnings() if advice not in line] == []


def test_long_opensm_in_the_guest_brings_the_subnet_up() -> None:
    with booted("opensm", "--link", "ib", "--nodes", "3", "--external-sm") as guest:
        port = "/sys/class/infiniband/hca0/ports/1"
        assert "INIT" in guest.run(f"cat {port}/state")
        guest.run("stdbuf -oL ibv_asyncwatch -d hca0 > /tmp/events &")
        guest.run(f"opensm -t 5000 -f /tmp/opensm.log > /dev/null & await grep ACTIVE {port}/state")
        assert guest.run("ibnetdiscover -t 5000").count("\nCa\t") == 3
        assert "SMINFO_MASTER" in guest.run("sminfo -t 5000")
        assert int(guest.run(f"cat {port}/counters/port_xmit_packets")) > 0

        guest.set_vfs(1)
        assert "10 iters" in guest.pair("ibv_rc_pingpong -g 0 -n 10 -c", "hca0v0", "hca0")
        assert "10 iters" in guest.pair("ibv_ud_pingpong -n 10 -r 20", "hca0", "hca0")
        guest.run("await grep IBV_EVENT_PORT_ACTIVE /tmp/events")
