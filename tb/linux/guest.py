"""A shell in `hca-sim --guest`, and what the tests do there again and again."""

import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tb.guest.machine import Shell
from tb.interop.simulator import BUILD, HCA_SIM

PF = "10000:01:00.0"
PATIENCE_SECONDS = 900

# `await` repeats a command until it succeeds. `end` stops a process that may have ended by itself.
# `listening` waits for a TCP port, and `cm_listening` for one of rdma_cm; their second argument is
# a prefix from inside().
HELPERS = r"""
    exec 2>&1
    await() { local end=$((SECONDS + 300)); until eval "$@" > /dev/null 2>&1; do
        [ $SECONDS -lt $end ] || { echo "gave up on: $*"; return 1; }; sleep 0.2; done; }
    end() { kill $1 2> /dev/null; wait $1; true; }
    listening() { await "$2 ss -Hltn sport = :$1 | grep -q ."; }
    cm_listening() { await "$2 rdma resource show cm_id | grep -q 'LISTEN.*:$1'"; }
    # As it ends, Debian's rping may close its channel while its other thread is about to read it.
    past_race() { local errors=$(mktemp) status=0; "$@" 2> $errors || status=$?; cat $errors >&2
        [ $status = 0 ] || tail -n 1 $errors | grep -q '^rdma_get_cm_event: Bad file'; }
"""

# What Linux says of any module from outside its tree.
USUAL_WARNINGS = re.compile("taints kernel|tainting kernel")


def address(vf: int) -> str:
    return f"198.18.0.{vf + 2}"


def vf_id(vf: int) -> str:
    number = 0x101 + vf
    return f"10000:{number >> 8:02x}:{number >> 3 & 31:02x}.{number & 7}"


def inside(device: str) -> str:
    """A prefix for commands, once isolate() has given the device a network namespace."""
    return f"nsenter --net=/run/netns/{device}"


class DriverGuest(Shell):
    _port = 18000

    def run(self, script: str) -> str:
        """The console's file shows each script too, and so where a test has hung."""
        with self._log.open("a") as console:
            print("$", script, file=console)
        return super().run(script)

    def json(self, script: str) -> Any:
        return json.loads(self.run(script))

    def set_vfs(self, count: int) -> None:
        self.run(f"echo {count} > /sys/bus/pci/devices/{PF}/sriov_numvfs")

    def devices(self) -> list[str]:
        return self.run("ls /sys/class/infiniband").split()

    def isolate(self, vf: int) -> str:
        """So that the kernel has no shorter way to its sibling than through the adapter."""
        device = f"hca0v{vf}"
        self.run(f"""hca-up {device} && ip netns add {device} &&
            ip link set {device} netns {device} &&
            printf '%s\\n' 'link set lo up' 'link set {device} up' \\
                'address add {address(vf)}/15 dev {device}' | ip -n {device} -batch - &&
            await {self.has_gid(device, address(vf))}""")
        return inside(device)

    @staticmethod
    def has_gid(device: str, ipv4: str) -> str:
        digits = socket.inet_aton(ipv4).hex(":", 2)
        return f"grep -q ffff:{digits} /sys/class/infiniband/{device}/ports/1/gids/1"

    def statistics(self, interface: str, prefix: str = "") -> dict[str, int]:
        lines = re.findall(r"(\w+): (\d+)", self.run(f"{prefix} ethtool -S {interface}"))
        return {name: int(count) for name, count in lines}

    def new_port(self) -> int:
        self._port += 1
        return self._port

    def pair(self, program: str, server: str, client: str, options: str = "") -> str:
        """Runs both ends of a pingpong or perftest, and gives the client's output."""
        port = self.new_port()
        return self.run(f"""{program} {options} -p {port} -d {server} > /tmp/server & server=$!
            listening {port} && {program} {options} -p {port} -d {client} localhost &&
            wait $server || {{ cat /tmp/server; kill $server; false; }}""")

    def rping(self, server: int, client: int, count: int = 3) -> None:
        """Between two VFs that isolate() has been given."""
        port, there, here = self.new_port(), inside(f"hca0v{server}"), inside(f"hca0v{client}")
        where = f"-a {address(server)} -p {port}"
        text = self.run(f"""past_race {there} rping -s {where} > /tmp/server &
            server=$!; cm_listening {port} '{there}' &&
            past_race {here} rping -c {where} -vV -C {count} && wait $server""")
        assert text.count("ping data: rdma-ping-") == count, text

    def warnings(self) -> list[str]:
        """Those since the last call. What a busy computer makes the kernel say of its timers,
        before it has a bus with the adapter on it, is left out."""
        text = self.run("dmesg --raw && dmesg --clear")
        lines = re.findall(
            "^<[0-4]>.*", text.split("PCI host bridge to bus 10000")[-1], re.MULTILINE
        )
        return [line for line in lines if not USUAL_WARNINGS.search(line)]


@contextmanager
def booted(name: str, *options: str | Path) -> Iterator[DriverGuest]:
    """Whatever warning the test has not taken with warnings() fails it."""
    log = BUILD / f"reports/interop/linux-{name}.console"
    log.parent.mkdir(parents=True, exist_ok=True)
    ours, theirs = socket.socketpair()
    environment = {**os.environ, "LC_ALL": "C"}
    log.write_text("")
    with log.open("a") as console, theirs:
        command = [HCA_SIM, "--guest", *options]
        simulator = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=console, env=environment
        )
    try:
        guest = DriverGuest(ours, log, PATIENCE_SECONDS)
        guest.run(HELPERS)
        yield guest
        warnings = guest.warnings()
        assert not warnings, "\n".join(warnings)
        guest.exit()
        assert simulator.wait() == 0, log.read_text()
    finally:
        simulator.terminate()
        simulator.wait()
