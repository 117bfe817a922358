"""What both the short test and the long ones check."""

import re

from tb.linux.guest import PF, DriverGuest, address, inside, vf_id


def check_lspci(guest: DriverGuest, vfs: int) -> None:
    pf = guest.run(f"lspci -vvv -s {PF}")
    for expected in (
        "Ethernet controller: Device f0ca:0ca0",
        r"Region 0: Memory at \w+ \(64-bit, non-prefetchable\) \[size=8K\]",
        r"Region 2: Memory at \w+ \(64-bit, prefetchable\) \[size=1M\]",
        r"Power Management version 3",
        r"MSI-X: Enable\+ Count=64",
        r"Express \(v2\) Endpoint",
        r"FLReset\+",
        "MaxPayload 256 bytes, MaxReadReq 512 bytes",
        r"Alternative Routing-ID Interpretation",
        "Advanced Error Reporting",
        r"IOVCtl:\s+Enable\+ Migration- Interrupt- MSE\+ ARIHierarchy\+",
        f"Total VFs: 2048, Number of VFs: {vfs},",
        "VF offset: 1, stride: 1, Device ID: 0ca1",
        "Kernel driver in use: openhca",
    ):
        assert re.search(expected, pf), f"{expected}\n{pf}"
    vf = guest.run(f"lspci -vvv -s {vf_id(0)}")
    for expected in ("f0ca:0ca1", r"\[virtual\] \[size=64K\]", r"MSI-X: Enable\+ Count=4"):
        assert re.search(expected, vf), f"{expected}\n{vf}"
    assert not re.search(r"<\?>|!!!|<chain", pf + vf)


def set_offloads(guest: DriverGuest, device: str, state: str) -> None:
    guest.run(f"{inside(device)} ethtool -K {device} sg {state} tx {state} rx {state}")


def check_offloads(before: dict[str, int], after: dict[str, int], state: str) -> None:
    """Of an interface that has both sent and received TCP."""
    for name in ("tx_csum_partial", "tx_fragmented", "rx_csum_complete"):
        assert (after[name] > before[name]) == (state == "on"), name
    assert after["rx_errors"] == after["tx_dropped"] == 0


def check_no_bad_checksum(guest: DriverGuest, prefix: str) -> None:
    counts = guest.json(f"{prefix} nstat -asjz '*CsumErrors'")["kernel"]
    assert counts and not any(counts.values()), counts


def ping_and_copy(guest: DriverGuest, state: str, size: int) -> None:
    """From VF 0 to VF 1, with the offloads `on` or `off`."""
    here, there, port = inside("hca0v0"), inside("hca0v1"), guest.new_port()
    set_offloads(guest, "hca0v0", state)
    set_offloads(guest, "hca0v1", state)
    before = guest.statistics("hca0v0", here)
    guest.run(f"{here} ping -c 2 -i 0.2 -w 120 -s 5001 {address(1)}")
    guest.run(f"""head -c {size} /dev/urandom > /tmp/sent
        {there} socat -u TCP-LISTEN:{port} CREATE:/tmp/received & server=$!
        listening {port} '{there}' && {here} socat -u OPEN:/tmp/sent TCP:{address(1)}:{port} &&
        wait $server && cmp /tmp/sent /tmp/received""")
    check_offloads(before, guest.statistics("hca0v0", here), state)
    check_no_bad_checksum(guest, there)


def start_traffic(guest: DriverGuest, server: str, client: str) -> None:
    """Returns once an endless stream of WRITEs flows. $server and $client are its processes."""
    port = guest.new_port()
    program = f"ib_write_bw -x 1 -s 2048 -t 8 -n 1000000 -p {port}"
    guest.run(f"""{program} -d {server} > /tmp/server 2>&1 & server=$!
        listening {port}; {program} -d {client} localhost > /tmp/client 2>&1 & client=$!""")
    first = guest.statistics("hca0")["adapter_tx_packets"]
    while guest.statistics("hca0")["adapter_tx_packets"] < first + 50:
        guest.run("sleep 0.3; kill -0 $client")


def reset_vf_under_traffic(guest: DriverGuest) -> None:
    """The program that loses its device is told, and the interface keeps its address."""
    start_traffic(guest, "hca0v1", "hca0v0")
    guest.run(f"echo 1 > /sys/bus/pci/devices/{vf_id(0)}/reset && ! wait $client")
    assert "the adapter has gone" in guest.run("end $server; cat /tmp/client")
    guest.run(f"await {guest.has_gid('hca0v0', address(0))}")
    guest.run(f"{inside('hca0v0')} ping -c 1 -w 120 {address(1)}")
