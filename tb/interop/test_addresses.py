"""`hca set`, and what others' tools make of the frames that follow from it."""

import json
from pathlib import Path

from tb.interop.simulator import pair, shell
from tb.interop.test_checkers import HERE, SYSTEM_PYTHON, tool

QUICK = ("--profile", "small", "--nodes", "1", "--vfs", "2")


def test_info_shows_what_was_set_even_after_a_reset() -> None:
    script = """
        hca set hca0v1 ip=10.1.2.3/24 gateway=10.1.2.254 mac=0A:11:22:33:44:55 vlan=7
        hca set hca0v1 ip=2001:db8::5/48 gateway=fe80::1
        hca reset hca0v1; hca reset hca0; hca info hca0v1 --json
    """
    expected = {
        "mac": "0a:11:22:33:44:55",
        "vlan": 7,
        "ip": "10.1.2.3",
        "ip_prefix": 24,
        "gateway": "10.1.2.254",
        "ipv6_prefix": 48,
        "ipv6_gateway": "fe80::1",
        "gid0": "fe80::811:22ff:fe33:4455",
        "gid1": "::ffff:10.1.2.3",
        "gid2": "2001:db8::5",
    }
    info = json.loads(shell(script, "--nodes", "1", "--vfs", "2"))
    assert {key: info[key] for key in expected} == expected


ERRORS = {
    "hca0": (2, "usage: hca set DEVICE KEY=VALUE"),
    "hca0 colour=red": (2, "'colour=red' has no key that"),
    "hca0 ip=10.0.0": (2, "not '10.0.0'"),
    "hca0 ip=10.0.0.1/33": (2, "not '10.0.0.1/33'"),
    "hca0 ip=10.0.0.1/": (2, "not '10.0.0.1/'"),
    f"hca0 ip={'1:' * 40}": (2, "an IPv4 or IPv6 address"),
    "hca0 mac=02:00:00:00:00": (2, "six pairs"),
    "hca0 mac=02:00:00:00:00:001": (2, "six pairs"),
    "hca0 vlan=4095": (2, "from 1 to 4094"),
    "hca0 gateway=": (2, "or none"),
    "hca0 ip=10.0.0.1 ip=10.0.0.2": (2, "an earlier ip="),
    "hca0v0 ip=10.0.0.1 --keep": (2, "--keep is for a PF"),
    "hca0 ip=224.0.0.5": (1, "multicast"),
    "hca0 mac=01:00:5e:00:00:01": (1, "multicast"),
    "hca0v0 ip=198.18.0.3": (1, "another function"),
    "hca0v0 mac=02:00:00:01:00:00": (1, "another function"),
    "hca0 gateway=10.0.0.1": (1, "the gateway is not"),
    "hca0 ip=2001:db8::1": (1, "without IPv6"),
    "hca0 gateway=fe80::1": (1, "without IPv6"),
    "hca0 vlan=5": (1, "without VLANs"),
    "hca0v1 vlan=none": (1, "no device"),
}


def test_errors_name_their_cause() -> None:
    script = "export HCA_DEVICES=hca0,hca0v0\n"
    script += "".join(f'said=$(hca set {words} 2>&1) || echo $? "$said"\n' for words in ERRORS)
    script += "HCA_DEVICES=hca0v0 hca set hca0v0 vlan=none 2>&1 || true"
    *lines, hidden = shell(script, *QUICK).splitlines()
    for line, (status, cause) in zip(lines, ERRORS.values(), strict=True):
        assert line.startswith(f"{status} ") and cause in line, line
    assert "through its PF" in hidden


def test_only_kept_settings_outlast_a_restart_and_a_power_cycle(tmp_path: Path) -> None:
    options = (*QUICK, "--flash", tmp_path / "flash")
    script = """
        hca set hca0 ip=10.0.0.4/8 --keep; hca set hca0 ip=10.0.0.5 --keep
        hca set hca0 ip=10.0.0.6; hca fw restart hca0 >&2; hca info hca0 --json
    """
    for output in (shell(script, *options), shell("hca info hca0 --json", *options, "--cold-boot")):
        info = json.loads(output)
        assert (info["ip"], info["ip_prefix"]) == ("10.0.0.5", 8)


def test_tshark_and_scapy_accept_ipv6_in_a_vlan(tmp_path: Path) -> None:
    wire, capture = tmp_path / "wire", tmp_path / "wire.pcap"
    script = f"""
        hca set hca0 vlan=5; hca set hca1v0 vlan=5
        ({pair("ibv_rc_pingpong -g 2 -s 3 -n 2", "hca0", "hca1v0")}) >&2
        cd {HERE.parents[1]}; addresses="fd4f:4843:4100::1:0 fe80::ff:fe02:1"
        {SYSTEM_PYTHON} -Bm tb.interop.scapy_discovery {wire} 5 $addresses
    """
    assert shell(script, "--vfs", "1", "--wire", wire, "--pcap", capture).splitlines() == [
        "fd4f:4843:4100::1:0 is at 02:00:00:01:00:00 and echoes",
        "fe80::ff:fe02:1 is at 02:00:00:02:00:01 and echoes",
    ]

    def fields(condition: str, field: str) -> list[str]:
        tshark = ("tshark", "--disable-protocol", "rpcordma")  # Which takes any short SEND for its.
        return tool(*tshark, "-r", capture, "-Y", condition, "-Tfields", "-e", field).split()

    assert fields("ipv6 && infiniband.bth.opcode == 4", "vlan.id") == ["5"] * 4
    assert set(fields("icmpv6.checksum.status == 1", "icmpv6.type")) == {"128", "129", "135", "136"}
    # RoCE leaves the UDP checksum zero on IPv6 too, of which tshark warns.
    suspect = "!(vlan.id == 5) || _ws.malformed || (!udp && _ws.expert.severity >= warning)"
    assert fields(suspect, "frame.number") == []
