"""Simulated adapters and a Linux guest with Soft-RoCE, on one wire."""

import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from ipaddress import IPv6Address
from pathlib import Path

from tb.guest.machine import Guest, network_card
from tb.interop.simulator import BUILD, adapters
from tb.interop.soft_roce.agent import Agent
from tb.interop.soft_roce.side import Side
from tb.interop.soft_roce.unreliable import IPV4_GROUP, IPV6_GROUP

GUEST_MAC = "52:54:00:00:00:01"

# Each is the way to one node, so that a single boot of the guest serves them all.
WIRES = {
    "clean": [],
    "lossy": ["drop,chance=0.03"],
    "harsh": [f"{harm},chance=0.02" for harm in ("drop", "duplicate", "reorder", "corrupt")],
}


@dataclass(frozen=True)
class Network:
    guest_address: str
    gid_index: int  # Ours.
    function: str = ""  # What follows the node's name.
    settings: str = ""  # For `hca set`.
    interface: str = "eth0"


NETWORKS = {
    "ipv4": Network("198.19.0.1", 1),
    "ipv6": Network("fd4f:4843:4100::ffff:1", 2),
    "link-local": Network("fe80::5054:ff:fe00:1", 0),
    "vlan": Network("192.0.2.1", 1, "v0", "vlan=5 ip=192.0.2.1{node}/24", "eth0.5"),
    "gateway": Network("203.0.113.1", 1, "v1", "gateway=198.19.0.1"),
}

# The guest is the gateway to its own last address, for which it answers no ARP. Soft-RoCE leaves
# the joining of multicast groups to IP, whose local route for a group would keep its datagrams
# off the wire.
GUEST_SETUP = f"""
    ip=/usr/bin/ip
    sysctl -qw net.ipv4.conf.all.arp_ignore=2 net.ipv6.conf.eth0.accept_dad=0 &&
    $ip link set eth0 mtu 4200 up &&
    $ip link add link eth0 name eth0.5 up type vlan id 5 &&
    $ip address add {NETWORKS["ipv4"].guest_address}/15 dev eth0 &&
    $ip address add {NETWORKS["ipv6"].guest_address}/64 dev eth0 &&
    $ip address add {NETWORKS["vlan"].guest_address}/24 dev eth0.5 &&
    $ip address add {NETWORKS["gateway"].guest_address}/32 dev eth0 &&
    $ip address add {IPV4_GROUP.ipv4_mapped}/32 dev eth0 autojoin &&
    $ip address add {IPV4_GROUP.ipv4_mapped}/32 dev eth0.5 autojoin &&
    $ip address add {IPV6_GROUP}/128 dev eth0 autojoin &&
    $ip route flush table local {IPV4_GROUP.ipv4_mapped} &&
    until $ip route delete table local {IPV6_GROUP}; do sleep 0.1; done &&
    $ip route add 224.0.0.0/4 dev eth0 &&
    rdma link add rxe0 type rxe netdev eth0
"""


class Rig:
    """`files` is where the capture and the logs go, less their suffixes."""

    def __init__(self, files: Path, seed: int, patience: float):
        self.files, self.seed, self._patience = files, seed, patience
        self._stack = ExitStack()
        self._sides: dict[str, Side] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        self.files.parent.mkdir(parents=True, exist_ok=True)
        with self._stack as stack:
            wire = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "wire"
            self._log = stack.enter_context(self.files.with_suffix(".log").open("w"))
            self._start_simulator(wire)
            image = BUILD / "guest/vmlinux", BUILD / "guest/soft-roce.cpio"
            console = self.files.with_suffix(".console")
            self.guest = stack.enter_context(Guest(*image, console, network_card(wire, GUEST_MAC)))
            self.guest.run(GUEST_SETUP)
            self._rxe = self._side("rxe0", self.guest.talk_to("agent", "rxe0"))
            yield

    def sides(self, wire: str, network_name: str) -> tuple[Side, Side]:
        """Ours and Soft-RoCE's, each with its address on that network."""
        node, network = list(WIRES).index(wire), NETWORKS[network_name]
        device = f"hca{node}{network.function}"
        if device not in self._sides:
            if network.settings:
                self._run(f"hca set {device} {network.settings.format(node=node)}")
            self._sides[device] = self._start_agent(device)
        ours = self._sides[device]
        ours.use_gid(network.gid_index)
        self._rxe.use_gid(self._guest_gid_index(network.guest_address))
        self._resolve(ours, network.interface)
        return ours, self._rxe

    def _start_simulator(self, wire: Path) -> None:
        options = [f"--nodes={len(WIRES)}", "--vfs=2", f"--seed={self.seed}", f"--wire={wire}"]
        options.append(f"--pcap={self.files.with_suffix('.pcap')}")
        for node, rules in enumerate(WIRES.values()):
            options += [f"--fault={rule},{way}={node}" for rule in rules for way in ("from", "to")]
        self._environment = self._stack.enter_context(adapters(*options, log=self._log))

    def _start_agent(self, device: str) -> Side:
        ours, theirs = socket.socketpair()
        with theirs:
            agent = subprocess.Popen(
                [BUILD / "interop/hca-agent", device],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                env=self._environment,
            )
        self._stack.enter_context(agent)
        self._stack.callback(agent.kill)
        return self._side(device, ours)

    def _side(self, device: str, connection: socket.socket) -> Side:
        agent = self._stack.enter_context(closing(Agent(device, connection, self._patience)))
        run = self.guest.run if device.startswith("rxe") else self._run
        return Side(agent, run, self.seed, self._patience)

    def _run(self, script: str) -> str:
        result = subprocess.run(
            script, shell=True, env=self._environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"`{script}` failed:\n{result.stdout}{result.stderr}"
        return result.stdout

    def _guest_gid_index(self, address: str) -> int:
        gid = IPv6Address(address if ":" in address else f"::ffff:{address}")
        table = "/sys/class/infiniband/rxe0/ports/1/gids"
        return int(self.guest.run(f"cd {table} && grep -l {gid.exploded} ? ??").split()[0])

    def _resolve(self, ours: Side, interface: str) -> None:
        """Linux gives a neighbour one second when a QP needs it, which a busy computer may miss. So
        it asks beforehand, for as long as it takes, and then keeps the answer."""
        neighbour = f"{ours.address} dev {interface}"
        for _ in ours.patiently("Linux to learn its MAC address"):
            entry = self.guest.run(f"$ip neighbour show {neighbour}")
            if mac := re.search(r"lladdr \S+", entry):
                self.guest.run(f"$ip neighbour replace {neighbour} {mac[0]} nud permanent")
                return
            self.guest.run(f"$ip neighbour replace {neighbour} use; sleep 0.1")
