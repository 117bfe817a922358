"""The driver's network and RDMA devices on Ethernet: between VFs, and against Soft-RoCE."""

import re
from pathlib import Path

from tb.guest.machine import Guest, network_card
from tb.interop.simulator import BUILD
from tb.interop.soft_roce.rig import GUEST_MAC, GUEST_SETUP
from tb.linux import steps
from tb.linux.guest import DriverGuest, address, booted, inside, vf_id

SOFT_ROCE = "198.19.0.1"
HERE, THERE = inside("hca0v0"), inside("hca0v1")


def reaches(guest: DriverGuest, prefix: str, target: str) -> bool:
    guest.run(f"{prefix} ip neighbour flush all")
    return " 1 received" in guest.run(f"{prefix} ping -c 1 -w 10 {target} || true")


def set_vf(guest: DriverGuest, vf: int, settings: str) -> None:
    """A setting that makes its driver start afresh."""
    guest.run(f"""dmesg --clear; ip link set hca0 vf {vf} {settings} &&
        await 'dmesg | grep -q "{vf_id(vf)}: has recovered"' &&
        await {guest.has_gid(f"hca0v{vf}", address(vf))}""")


def send_as_another(guest: DriverGuest) -> int:
    """Gives how many frames the adapter has dropped for it."""
    before = guest.statistics("hca0")["adapter_tx_spoofed"]
    guest.run(f"""{HERE} ip link add other link hca0v0 up type macvlan &&
        {HERE} ping -6 -c 1 -w 3 -I other ff02::1; {HERE} ip link delete other""")
    return guest.statistics("hca0")["adapter_tx_spoofed"] - before


def test_long_ip_between_vfs_and_their_settings() -> None:
    with booted("ip", "--nodes", "1", "--vfs", "2") as guest:
        guest.isolate(0)
        guest.isolate(1)
        for state in ("on", "off", "on"):
            steps.ping_and_copy(guest, state, 1_000_001)
        guest.run(f"{HERE} ping -6 -c 1 -w 60 fe80::ff:fe01:2%hca0v0")

        def interrupts_for_a_burst() -> int:
            before = guest.statistics("hca0v1", THERE)["interrupts"]
            guest.run(
                f"head -c 12800 /dev/zero | {HERE} socat -u -b 64 - UDP-SENDTO:{address(1)}:9"
            )
            guest.run(f"{HERE} ping -c 1 -w 120 {address(1)}")
            return guest.statistics("hca0v1", THERE)["interrupts"] - before

        usual = interrupts_for_a_burst()
        guest.run(f"{THERE} ethtool -C hca0v1 rx-usecs 60000 rx-frames 64 tx-usecs 60000")
        assert "rx-usecs: 60000" in re.sub(r"\s+", " ", guest.run(f"{THERE} ethtool -c hca0v1"))
        assert interrupts_for_a_burst() < usual / 2
        assert "at most 65535" in guest.run(f"! {THERE} ethtool -C hca0v1 rx-usecs 70000")
        guest.run(f"{THERE} ethtool -C hca0v1 rx-usecs 0 tx-usecs 0")

        assert send_as_another(guest) > 0
        guest.run("ip link set hca0 vf 0 spoofchk off")
        assert send_as_another(guest) == 0
        guest.run("ip link set hca0 vf 0 spoofchk on")
        assert send_as_another(guest) > 0

        assert "not permitted" in guest.run(
            f"! {HERE} ip link set hca0v0 address 0a:00:00:00:00:09"
        )
        set_vf(guest, 0, "mac 0a:00:00:00:00:01")
        assert "0a:00:00:00:00:01" in guest.run(f"{HERE} ip link show hca0v0")
        assert "already in use" in guest.run("! ip link set hca0 vf 1 mac 0a:00:00:00:00:01")
        guest.run("ip link set hca0 address 0a:00:00:00:00:02")
        assert reaches(guest, HERE, "198.18.0.1")

        set_vf(guest, 0, "vlan 5")
        assert not reaches(guest, HERE, address(1))
        set_vf(guest, 1, "vlan 5")
        assert reaches(guest, HERE, address(1)) and not reaches(guest, HERE, "198.18.0.1")
        steps.ping_and_copy(guest, "on", 100_000)
        guest.rping(server=1, client=0)

        # 2 Mb/s is slower than even the simulation, and the adapter's idle time is the guest's.
        guest.run("ip link set hca0 vf 0 max_tx_rate 2")
        shown = guest.json("ip -j link show hca0")[0]["vfinfo_list"][0]
        assert (shown["rate"]["max_tx"], shown["vlan_list"]) == (2, [{"vlan": 5}])
        text = guest.run(f"{HERE} ping -q -c 250 -l 20 -f -s 4000 -w 300 {address(1)}")
        assert int(re.findall(r"time (\d+)ms", text)[0]) > 3500


def test_long_programs_between_vfs() -> None:
    with booted("verbs", "--nodes", "2", "--vfs", "2", "--peer", "rping -s -P") as guest:
        guest.isolate(0)
        guest.isolate(1)
        for program in ("rc", "uc", "srq"):
            for options in ("-g 1", "-g 0 -e"):
                few = "-q 2" if program == "srq" else ""
                pingpong = f"ibv_{program}_pingpong -n 10 -r 20 -c {few}"
                assert "10 iters" in guest.pair(pingpong, "hca0v1", "hca0v0", options)
        assert "10 iters" in guest.pair("ibv_ud_pingpong -n 10 -r 20 -g 1", "hca0v1", "hca0v0")
        for program in ("write_bw -s 9000", "read_bw -s 9000", "send_bw -s 64 -e", "atomic_bw"):
            assert re.search(
                r"\d+ +50 ", guest.pair(f"ib_{program} -x 1 -n 50", "hca0v1", "hca0v0")
            )
        guest.rping(server=1, client=0)
        assert "rdma-ping-2" in guest.run("past_race rping -c -a 198.18.16.1 -vV -C 3")

        def system_calls(messages: int) -> int:
            port = guest.new_port()
            program = f"ibv_rc_pingpong -g 1 -s 64 -n {messages} -p {port}"
            guest.run(f"""{program} -d hca0v1 & listening {port} &&
                strace -o /tmp/calls {program} -d hca0v0 localhost && wait $!""")
            return int(guest.run("wc -l < /tmp/calls"))

        assert system_calls(300) - system_calls(10) < 10

        # Any address will do, and a route may lead through a gateway.
        guest.run(f"""{HERE} ip address flush dev hca0v0 scope global &&
            {HERE} ip address add 192.0.2.2/24 dev hca0v0 &&
            {HERE} ip route add default via {address(1)} dev hca0v0 onlink &&
            {THERE} ip route add 192.0.2.0/24 dev hca0v1 &&
            await {guest.has_gid("hca0v0", "192.0.2.2")}""")
        guest.rping(server=1, client=0)


def test_long_nvme_uses_the_kernels_verbs_and_outlives_a_reset() -> None:
    """Linux's own target and host: fast regions, invalidation, READs, and a lost device's flush."""
    target = "/sys/kernel/config/nvmet"
    with booted("nvme", "--nodes", "1", "--vfs", "2") as guest:
        guest.run(f"""modprobe -a nvmet_rdma nvme_rdma && modprobe brd rd_nr=1 rd_size=2048 &&
            mount -t configfs configfs /sys/kernel/config && (cd {target} &&
            mkdir -p subsystems/disk/namespaces/1 ports/1 &&
            echo 1 > subsystems/disk/attr_allow_any_host &&
            printf /dev/ram0 > subsystems/disk/namespaces/1/device_path &&
            echo 1 > subsystems/disk/namespaces/1/enable && cd ports/1 &&
            echo {address(1)} > addr_traddr && echo rdma > addr_trtype && echo ipv4 > addr_adrfam &&
            echo 4420 > addr_trsvcid && ln -s {target}/subsystems/disk subsystems/disk)""")
        options = f"transport=rdma,traddr={address(1)},host_traddr={address(0)},nqn=disk"
        connect = f"echo {options},queue_size=16,keep_alive_tmo=600 > /dev/nvme-fabrics"
        copy = """await '[ -b /dev/nvme?n1 ]' && disk=$(echo /dev/nvme?n1) &&
            head -c 300K /dev/urandom > /tmp/data &&
            dd if=/tmp/data of=$disk bs=100K oflag=direct &&
            dd if=/dev/ram0 bs=300K count=1 iflag=direct | cmp - /tmp/data &&
            dd if=$disk bs=20K count=15 iflag=direct | cmp - /tmp/data"""
        guest.run(f"{connect} && {copy}")
        assert guest.warnings() == []

        guest.run(f"""(while dd if=$disk bs=64K iflag=direct; do :; done) &> /dev/null &
            sleep 3; echo 1 > /sys/bus/pci/devices/{vf_id(0)}/reset && wait $!""")
        guest.run(f"await {guest.has_gid('hca0v0', address(0))} && {connect} && {copy}")
        assert not [line for line in guest.warnings() if "Call Trace" in line or "openhca" in line]


def test_long_against_soft_roce(tmp_path: Path) -> None:
    wire = tmp_path / "wire"
    image = BUILD / "guest/vmlinux", BUILD / "guest/soft-roce.cpio"
    console = BUILD / "reports/interop/linux-soft-roce-peer.console"
    with (
        booted("soft-roce", "--nodes", "1", "--vfs", "1", "--wire", wire) as guest,
        Guest(*image, console, network_card(wire, GUEST_MAC)) as peer,
    ):
        peer.run(GUEST_SETUP)
        guest.isolate(0)

        def serve_there(command: str, port: int) -> None:
            peer.run(f"""{command} > /tmp/server 2>&1 & server=$!
                until netstat -ltn | grep -q :{port} || ! kill -0 $server; do sleep 0.2; done""")

        for state in ("on", "off"):
            port = guest.new_port()
            steps.set_offloads(guest, "hca0v0", state)
            before = guest.statistics("hca0v0", HERE)
            guest.run(f"{HERE} ping -c 2 -w 120 -s 5001 {SOFT_ROCE}")
            serve_there(f"socat -t 600 TCP-LISTEN:{port} EXEC:cat", port)
            guest.run(f"""head -c 500001 /dev/urandom > /tmp/sent &&
                {HERE} socat -t 600 - TCP:{SOFT_ROCE}:{port} < /tmp/sent | cmp - /tmp/sent""")
            steps.check_offloads(before, guest.statistics("hca0v0", HERE), state)
            steps.check_no_bad_checksum(guest, HERE)
        errors = peer.run("grep -E '^(Tcp|Icmp):' /proc/net/snmp").splitlines()
        for names, counts in zip(errors[::2], errors[1::2], strict=True):
            assert counts.split()[names.split().index("InCsumErrors")] == "0"

        # Soft-RoCE's GID 1 is its first IPv4 address too.
        for program, result in (
            ("ibv_rc_pingpong -g 1 -n 10 -c", "10 iters"),
            ("ib_write_bw -x 1 -n 20 -s 9000 -t 4 -u 20", r"9000 +20 "),
        ):
            port = guest.new_port()
            serve_there(f"{program} -p {port}", port)
            assert re.search(result, guest.run(f"{HERE} {program} -d hca0v0 -p {port} {SOFT_ROCE}"))
            peer.run("wait $server || { cat /tmp/server; false; }")
            guest.run(
                f"{HERE} {program} -d hca0v0 -p {port} > /tmp/server & listening {port} '{HERE}'"
            )
            assert re.search(result, peer.run(f"{program} -p {port} {address(0)}"))
            guest.run("wait $!")

        peer.run(f"""rping -s -a {SOFT_ROCE} > /dev/null 2>&1 &
            until rdma resource show cm_id | grep -q LISTEN; do sleep 0.2; done""")
        assert "rdma-ping-4" in guest.run(f"past_race {HERE} rping -c -a {SOFT_ROCE} -vV -C 5")
        guest.run(
            f"{HERE} rping -s -a {address(0)} -p 7000 -v > /tmp/server & cm_listening 7000 '{HERE}'"
        )
        # Its own rping may stumble over a race of its threads after the last ping.
        assert "rdma-ping-4" in peer.run(f"rping -c -a {address(0)} -p 7000 -vV -C 5 2>&1 || true")
        assert "rdma-ping-4" in guest.run("wait $!; cat /tmp/server")
