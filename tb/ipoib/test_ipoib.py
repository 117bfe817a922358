"""hca-ipoib between Linux's own network stacks. The kernel and tshark judge the checksums."""

import struct
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tb.interop.simulator import BUILD, output, run
from tb.ipoib.tun import need_tun

LINKTYPE_ETHERNET, LINKTYPE_RAW = 1, 101
ERF_ETHERNET = 2
EXTENDED = b"\x88\xb5"
CONNECTED = ["--mode", "connected"]


def play(scene: list[str], *options: str | Path) -> list[int]:
    need_tun()
    command = ["unshare", "-Urn", sys.executable, "-m", "tb.ipoib.scenes", *scene]
    printed = output(*options, "--", *command)
    return [int(word) for word in printed.split()]


def read_erf(capture: Path) -> tuple[list[bytes], list[bytes]]:
    """The InfiniBand packets and the Ethernet frames."""
    data, at = capture.read_bytes(), 24
    packets, frames = [], []
    while at < len(data):
        size = int.from_bytes(data[at + 8 : at + 12], sys.byteorder)
        record = data[at + 16 : at + 16 + size]
        length = int.from_bytes(record[14:16])
        if record[8] == ERF_ETHERNET:
            frames.append(record[18 : 18 + length])
        else:
            packets.append(record[16 : 16 + length])
        at += 16 + size
    return packets, frames


def ipoib_messages(packets: list[bytes]) -> list[bytes]:
    """Datagrams, and SENDs put together again, which tshark does not do."""
    messages = []
    begun: dict[bytes, bytes] = defaultdict(bytes)
    seen = set()
    for packet in packets:
        bth = packet[48:] if packet[1] & 3 == 3 else packet[8:]
        opcode, payload = bth[0], bth[12 : len(bth) - 6 - (bth[1] >> 4 & 3)]
        connection = packet[2:4] + bth[5:8]
        if opcode == 0x64 and int.from_bytes(bth[5:8]) > 1:
            messages.append(payload[8:])
        elif opcode <= 4 and connection + bth[9:12] not in seen:
            seen.add(connection + bth[9:12])
            begun[connection] += payload
            if opcode >= 2:
                messages.append(begun.pop(connection))
    return messages


def write_pcap(path: Path, link_type: int, packets: list[bytes]) -> Path:
    records = (struct.pack("=4I", 0, 0, len(packet), len(packet)) + packet for packet in packets)
    header = struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 17, link_type)
    path.write_bytes(header + b"".join(records))
    return path


def verdicts(capture: Path) -> Counter[str]:
    """How many TCP and UDP checksums tshark finds good and bad, outside ICMP's quotations."""
    command = ["tshark", "-r", str(capture), "-Y", "!icmp && !icmpv6", "-T", "fields"]
    for protocol in ("tcp", "udp"):
        command += ["-o", f"{protocol}.check_checksum:TRUE", "-e", f"{protocol}.checksum.status"]
    fields = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    names = {"0": "bad", "1": "good"}
    return Counter(names.get(status, "other") for status in fields.replace(",", " ").split())


def check_pair(tmp_path: Path, options: list[str]) -> tuple[Path, list[bytes]]:
    capture = tmp_path / "wire.pcap"
    [made] = play(["pair", *options], "--link", "ib", "--vfs", "1", "--pcap", capture)
    messages = ipoib_messages(read_erf(capture)[0])
    assert {message[:4].hex() for message in messages} == {"08000000", "08060000", "86dd0000"}
    ip = [message[4:] for message in messages if message[:2] != b"\x08\x06"]
    found = verdicts(write_pcap(tmp_path / "ip.pcap", LINKTYPE_RAW, ip))
    assert (found["bad"], found["other"]) == (1, 0)  # The one with the wrong seed.
    assert found["good"] >= 50

    # The adapter made one in every TCP and UDP packet that is not a tunnel's.
    assert made >= sum(is_plain_transport(packet) for packet in ip) >= 30
    return capture, messages


def is_plain_transport(packet: bytes) -> bool:
    protocol, ports = (packet[9], packet[20:]) if packet[0] >> 4 == 4 else (packet[6], packet[40:])
    return protocol == 6 or (protocol == 17 and int.from_bytes(ports[2:4]) != 4789)


def test_datagram_mode(tmp_path: Path) -> None:
    capture, messages = check_pair(tmp_path, [])
    assert max(map(len, messages)) == 2048
    found = verdicts(capture)
    assert found["bad"] == 1 and found["good"] >= 50


def test_connected_mode(tmp_path: Path) -> None:
    _, messages = check_pair(tmp_path, CONNECTED)
    assert max(map(len, messages)) == 65524


def check_gateway(tmp_path: Path, options: list[str]) -> tuple[int, int]:
    """Gives how many checksums the IPoIB host's adapter made, and how many it left."""
    capture = tmp_path / "wire.pcap"
    links = ["--nodes", "4", "--link", "ib,ib,roce,roce", "--profile", "soc"]
    at_host, at_gateway = play(["gateway", *options], *links, "--pcap", capture)
    packets, frames = read_erf(capture)
    found = verdicts(write_pcap(tmp_path / "ethernet.pcap", LINKTYPE_ETHERNET, frames))
    assert found["good"] >= 50 and set(found) == {"good"}
    deferred = sum(message[:2] == EXTENDED for message in ipoib_messages(packets))
    assert at_gateway <= deferred and (at_gateway >= 30) == (deferred > 0)
    return at_host, deferred


def test_the_gateway_finishes_deferred_checksums(tmp_path: Path) -> None:
    at_host, deferred = check_gateway(tmp_path, ["--defer-checksums"])
    assert at_host == 0 and deferred >= 30


def test_long_the_gateway_does_so_in_connected_mode(tmp_path: Path) -> None:
    at_host, deferred = check_gateway(tmp_path, ["--defer-checksums", *CONNECTED])
    assert at_host == 0 and deferred >= 30


def test_long_a_host_that_does_not_defer_sees_only_standard_ipoib(tmp_path: Path) -> None:
    at_host, deferred = check_gateway(tmp_path, [])
    assert at_host >= 30 and deferred == 0


def test_peers_of_unlike_modes_groups_and_a_restart(tmp_path: Path) -> None:
    play(["unlike_peers"], "--link", "ib", "--profile", "soc")


def test_long_ethernet_interfaces_carry_jumbo_frames(tmp_path: Path) -> None:
    capture = tmp_path / "wire.pcap"
    [made] = play(["ethernet"], "--vfs", "1", "--pcap", capture)
    found = verdicts(capture)
    assert made >= 20 and found["good"] >= made and set(found) == {"good"}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("hca0", 2, "DEVICE and IFNAME"),
        ("hca0 ib0 --mode fast", 2, "neither datagram nor connected"),
        ("hca0 a-name-that-is-too-long", 2, "1 to 15 characters"),
        ("hca0 ib0 --mtu 9000", 2, "for a gateway"),
        ("--gateway hca0 hca1", 2, "lacks =ADDRESS/PREFIX"),
        ("--gateway hca0=10.0.0.1/33 hca1=fd00::1/64", 2, "not like 10.1.0.1/24"),
        ("hca0 ib0", 1, "under the simulator"),
    ],
)
def test_a_wrong_call_names_its_cause(arguments: str, status: int, cause: str) -> None:
    command = [str(BUILD / "bin/hca-ipoib"), *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status and cause in result.stderr


def test_a_device_that_cannot_serve_says_why() -> None:
    script = """
        hca-ipoib hca9 a; hca-ipoib hca0 a; hca-ipoib hca0 a --mode connected
        hca-ipoib --gateway hca0=10.1.0.1/24 hca1=10.2.0.1/24"""
    result = run("--profile", "edge", "--", "unshare", "-Urn", "sh", "-c", script)
    for cause in ("no device 'hca9'", "without raw queues", "no connected mode", "each link"):
        assert cause in result.stderr
