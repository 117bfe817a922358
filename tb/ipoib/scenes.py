"""What test_ipoib.py runs under hca-sim, in a user namespace: scenes NAME [OPTION...]"""

import random
import socket
import struct
import subprocess
import sys
import time

from tb.ipoib.hosts import (
    PATIENCE,
    Daemon,
    Host,
    counter,
    ones_sum,
    transfer_tcp,
    transfer_udp,
)

MADE_UP = 253  # An IP protocol for experiments.


def addresses(subnet: int, host: int) -> list[str]:
    return [f"10.{subnet}.0.{host}/24", f"fd0{subnet}::{host}/64"]


def talk(client: Host, server: Host, subnet: int, tcp_bytes: int, udp_bytes: int) -> None:
    """To host 2 of the subnet, on both versions of IP."""
    for prefix in addresses(subnet, 2):
        address = prefix.split("/")[0]
        client.ping(address)
        transfer_tcp(client, server, address, tcp_bytes)
        transfer_udp(client, server, address, [0, 1, 333, udp_bytes])


def tunnel(client: Host, server: Host, client_ip: str, server_ip: str) -> None:
    for number, host, peer in ((1, client, server_ip), (2, server, client_ip)):
        host.run(f"ip link add vx mtu 1400 type vxlan id 7 dstport 4789 remote {peer} udpcsum")
        host.configure("vx", addresses(9, number))
    talk(client, server, 9, 5000, 1300)


def pair(*options: str) -> None:
    """A PF and a VF. One datagram has a wrong seed, to show that the kernel does verify."""
    a, b = Host(), Host()
    daemons = [
        a.attach("hca0", addresses(1, 1), *options),
        b.attach("hca1v0", addresses(1, 2), *options),
    ]
    connected = "connected" in options
    talk(a, b, 1, 150_000 if connected else 20_000, 65_000 if connected else 1400)
    a.ping("10.1.0.2", 65_492 if connected else 3000)
    tunnel(a, b, "10.1.0.1", "10.1.0.2")
    assert a.checksum_errors() == b.checksum_errors() == 0

    a.send_partial("10.1.0.1", "10.1.0.2", 17, struct.pack("!4H", 9, 9, 8, 0xBAD), 0, 6)
    a.ping("10.1.0.2")
    deadline = time.monotonic() + PATIENCE
    while not b.checksum_errors() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert b.checksum_errors() == 1
    print(counter("hca0", "tx_checksums") + counter("hca1", "tx_checksums"))
    for daemon in daemons:
        daemon.stop()


def gateway(*options: str) -> None:
    """Nodes 0 and 1 are on InfiniBand, 2 and 3 on Ethernet."""
    a, b = Host(), Host()
    mode = [option for option in options if option != "--defer-checksums"]
    sides = [f"hca{node}={','.join(addresses(node, 9))}" for node in (1, 2)]
    daemons = [
        Daemon("--gateway", *sides, *mode),
        a.attach("hca0", addresses(1, 1), *options),
        b.attach("hca3", addresses(2, 2)),
    ]
    for host, subnet in ((a, 1), (b, 2)):
        host.run(f"ip route add default via 10.{subnet}.0.9")
        host.run(f"ip route add default via fd0{subnet}::9")
    talk(a, b, 2, 20_000, 1400)
    a.ping("10.2.0.2", 1900)
    tunnel(a, b, "10.1.0.1", "10.2.0.2")
    assert a.checksum_errors() == b.checksum_errors() == 0

    start, offset = 5, 118
    payload = random.randbytes(301)
    field = start + offset
    checksum = (0xFFFF - ones_sum(payload[start:]) or 0xFFFF).to_bytes(2)
    with b.socket(socket.AF_INET, socket.SOCK_RAW, MADE_UP) as receiver:
        a.send_partial("10.1.0.1", "10.2.0.2", MADE_UP, payload, start, offset)
        assert receiver.recv(2000)[20:] == payload[:field] + checksum + payload[field + 2 :]
    print(counter("hca0", "tx_checksums"), counter("hca2", "tx_checksums"))
    for daemon in daemons:
        daemon.stop()


def unlike_peers() -> None:
    """Only one is connected and defers. The other is moved, replaced, and reset."""
    a, b = Host(), Host()
    a.attach("hca0", addresses(1, 1), "--mode", "connected", "--defer-checksums")
    first = Daemon("hca1", "early")
    with b.inside():
        holder = subprocess.Popen(["sleep", "600"])
    subprocess.check_call(["ip", "link", "set", "early", "netns", str(holder.pid), "name", "hca0"])
    holder.kill()
    b.configure("hca0", addresses(1, 2))
    talk(a, b, 1, 10_000, 1400)
    for address in ("10.1.0.2", "fd01::2"):
        a.ping(address, 5000)  # Too big for a datagram, until the kernel has been told.
    assert b.checksum_errors() == 0

    for group in ("239.1.2.3", "10.1.0.255"):
        with (
            b.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver,
            a.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
        ):
            receiver.bind((group, 7000))
            receiver.settimeout(1)
            if group.startswith("239"):
                membership = socket.inet_aton(group) + socket.inet_aton("10.1.0.2")
                receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"hca0")
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            assert any(is_heard(sender, receiver, group) for _ in range(PATIENCE))

    first.process.kill()
    first.process.wait()
    second = b.attach("hca1", addresses(1, 2), "--mode", "connected", "--defer-checksums")
    a.ping("10.1.0.2")
    before = counter("hca0", "tx_checksums")
    transfer_tcp(a, b, "10.1.0.2", 10_000)
    assert counter("hca0", "tx_checksums") == before
    subprocess.check_call(["hca", "reset", "hca1"])
    assert second.process.wait() == 1


def is_heard(sender: socket.socket, receiver: socket.socket, group: str) -> bool:
    sender.sendto(b"hello", (group, 7000))
    try:
        return receiver.recv(100) == b"hello"
    except TimeoutError:
        return False


def ethernet() -> None:
    """Jumbo frames, and the function's own address, for which firmware then keeps quiet."""
    a, b = Host(), Host()
    daemons = [
        a.attach("hca0", [*addresses(1, 1), "198.19.0.1/15"]),
        b.attach("hca1v0", addresses(1, 2)),
    ]
    for host in (a, b):
        host.run("ip link set hca0 mtu 9202")
    talk(a, b, 1, 40_000, 9000)
    a.ping("10.1.0.2", 9174)
    assert a.checksum_errors() == b.checksum_errors() == 0

    a.ping("198.18.16.2")
    b.run("ip address add 198.18.16.2/15 dev hca0")
    transfer_tcp(a, b, "198.18.16.2", 1)
    assert "DUP" not in a.run("ping -n -c 3 -i 0.5 -w 60 198.18.16.2")
    print(counter("hca0", "tx_checksums"))
    for daemon in daemons:
        daemon.stop()


if __name__ == "__main__":
    random.seed(1)
    globals()[sys.argv[1]](*sys.argv[2:])
