"""Network namespaces that are joined only by hca-ipoib. Run under hca-sim and `unshare -Urn`."""

import contextlib
import ctypes
import json
import os
import random
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

CLONE_NEWNET = 0x40000000
SOL_PACKET, PACKET_VNET_HDR, NEEDS_CSUM = 263, 15, 1
PATIENCE = 120
libc = ctypes.CDLL(None, use_errno=True)


def require(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def current_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def ones_sum(data: bytes) -> int:
    number = int.from_bytes(data + bytes(len(data) % 2))
    return number and (number - 1) % 0xFFFF + 1


def counter(device: str, name: str) -> int:
    return int(json.loads(subprocess.check_output(["hca", "counters", device, "--json"]))[name])


class Daemon:
    """An hca-ipoib whose interfaces are ready."""

    def __init__(self, *arguments: str) -> None:
        self.process = subprocess.Popen(["hca-ipoib", *arguments], stdout=subprocess.PIPE)
        assert self.process.stdout
        for _ in range(2 if "--gateway" in arguments else 1):
            assert b"is ready" in self.process.stdout.readline()

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait() == 0


class Host:
    def __init__(self) -> None:
        outside = current_namespace()
        require(libc.unshare(CLONE_NEWNET))
        self.namespace = current_namespace()
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        require(libc.setns(outside, CLONE_NEWNET))
        os.close(outside)
        self.run("ip link set lo up")

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        outside = current_namespace()
        require(libc.setns(self.namespace, CLONE_NEWNET))
        try:
            yield
        finally:
            require(libc.setns(outside, CLONE_NEWNET))
            os.close(outside)

    def run(self, script: str) -> str:
        with self.inside():
            return subprocess.check_output(["sh", "-ec", script], text=True)

    def attach(self, device: str, addresses: list[str], *options: str) -> Daemon:
        """Gives the host the interface hca0."""
        with self.inside():
            daemon = Daemon(device, "hca0", *options)
        self.configure("hca0", addresses)
        return daemon

    def configure(self, interface: str, addresses: list[str]) -> None:
        for address in addresses:
            self.run(f"ip address add {address} dev {interface}")
        self.run(f"ip link set {interface} up")

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        with self.inside():
            made = socket.socket(family, kind, protocol)
        made.settimeout(PATIENCE)
        return made

    def ping(self, address: str, size: int = 56) -> None:
        """Until one is answered: the first may be spent on finding the path's MTU."""
        script = f"ping -n -c 1 -W 10 -s {size} {address}"
        output = self.run(f"{script} || {script} || {script}")
        assert "DUP" not in output and "wrong data" not in output, output

    def checksum_errors(self) -> int:
        with self.inside():
            ipv4 = Path("/proc/thread-self/net/snmp").read_text().splitlines()
            ipv6 = Path("/proc/thread-self/net/snmp6").read_text().splitlines()
        counts = [
            pair
            for names, values in zip(ipv4[::2], ipv4[1::2], strict=True)
            for pair in zip(names.split(), values.split(), strict=True)
        ]
        counts += [(line.split()[0], line.split()[1]) for line in ipv6]
        return sum(int(value) for name, value in counts if name.endswith("InCsumErrors"))

    def send_partial(
        self, source: str, destination: str, protocol: int, payload: bytes, start: int, offset: int
    ) -> None:
        """An IPv4 packet whose checksum is left to the device. `start` is in the payload."""
        fixed = struct.pack("!BBHIBB", 0x45, 0, 20 + len(payload), 0x4000, 64, protocol)
        addresses = socket.inet_aton(source) + socket.inet_aton(destination)
        header = fixed + (0xFFFF - ones_sum(fixed + addresses)).to_bytes(2) + addresses
        instructions = struct.pack("=BBHHHH", NEEDS_CSUM, 0, 0, 0, len(header) + start, offset)
        with self.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
            sender.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
            sender.sendto(instructions + header + payload, ("hca0", 0x0800))


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def transfer_tcp(client: Host, server: Host, address: str, size: int) -> None:
    data = random.randbytes(size)
    with (
        server.socket(family_of(address), socket.SOCK_STREAM) as listener,
        client.socket(family_of(address), socket.SOCK_STREAM) as sender,
    ):
        listener.bind((address, 0))
        listener.listen()
        sender.connect(listener.getsockname())
        thread = threading.Thread(target=sender.sendall, args=(data,))
        thread.start()
        with listener.accept()[0] as receiver, receiver.makefile("rb") as stream:
            receiver.settimeout(PATIENCE)
            assert stream.read(size) == data
        thread.join()


def transfer_udp(client: Host, server: Host, address: str, sizes: list[int]) -> None:
    with (
        server.socket(family_of(address), socket.SOCK_DGRAM) as receiver,
        client.socket(family_of(address), socket.SOCK_DGRAM) as sender,
    ):
        receiver.bind((address, 0))
        messages = [random.randbytes(size) for size in sizes]
        for message in messages:
            sender.sendto(message, receiver.getsockname())
        assert [receiver.recv(65536) for _ in messages] == messages
