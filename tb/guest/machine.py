"""Runs Debian's kernel in QEMU, with neither root nor KVM."""

import shlex
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Self

# Only a hang takes this long, however busy the computer is.
PATIENCE_SECONDS = 180

QEMU = "qemu-system-x86_64 -accel tcg -cpu max -m 384 -nodefaults -display none -no-reboot"
KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"

# A periodic tick and a clock of known rate. On a busy computer the kernel fails to calibrate its
# better timers, and can then miss a one-shot interrupt and sleep for minutes.
QEMU += " -no-hpet"
KERNEL_OPTIONS += " no_timer_check nolapic_timer nohz=off highres=off tsc=unstable"
KERNEL_OPTIONS += " tsc_early_khz=2000000"  # perftest needs some rate in /proc/cpuinfo.

END_OF_COMMAND = "\x1e"


class GuestError(Exception):
    pass


def network_card(wire: Path, mac: str) -> list[str]:
    """QEMU's options for an `eth0` on the socket of `hca-sim --wire`, which must be listening."""
    path = str(wire).replace(",", ",,")
    return [
        *("-netdev", f"stream,id=wire,server=off,addr.type=unix,addr.path={path}"),
        *("-device", f"virtio-net-pci,netdev=wire,mac={mac},romfile="),
    ]


class Shell:
    """A shell at the other end of a socket, in a guest whose console goes to `log`."""

    def __init__(self, end: socket.socket, log: Path, patience: float = PATIENCE_SECONDS):
        self._log = log
        end.settimeout(patience)
        with end:
            self._input = end.makefile("w")
            self._output = end.makefile("r", errors="replace")

    def run(self, script: str) -> str:
        """Gives the output of a script that must succeed. All run in the same shell, so one may
        wait for a job that another has started."""
        output = ""
        try:
            self._input.write(f"{{ {script}\n}} < /dev/null; echo {END_OF_COMMAND}$?\n")
            self._input.flush()
            while END_OF_COMMAND not in output:
                line = self._output.readline()
                if not line:
                    raise EOFError("it has stopped")
                output += line
        except (OSError, EOFError) as error:
            console = self._log.read_text(errors="replace")[-2000:]
            raise GuestError(f"no answer to `{script}`: {error}\n{output}{console}") from None
        output, status = output.split(END_OF_COMMAND)
        if int(status) != 0:
            raise GuestError(f"`{script}` ended with status {int(status)}:\n{output}")
        return output

    def exit(self) -> None:
        self._input.write("exit 0\n")
        self._input.flush()


class Guest(Shell):
    """A booting machine, which the first run() waits for. `log` gets its console and QEMU's own
    messages, and `devices` are further options for QEMU."""

    def __init__(self, kernel: Path, initramfs: Path, log: Path, devices: Sequence[str] = ()):
        (shell, their_shell), (self._stream, their_stream) = (
            socket.socketpair(),
            socket.socketpair(),
        )
        ports = [their_shell.fileno(), their_stream.fileno()]
        command = [*QEMU.split(), "-kernel", str(kernel), "-initrd", str(initramfs)]
        command += ["-append", KERNEL_OPTIONS, "-serial", "stdio", "-device", "virtio-serial-pci"]
        for number, port in enumerate(ports, 1):
            command += ["-chardev", f"socket,id=port{number},fd={port}"]
            command += ["-device", f"virtserialport,chardev=port{number},nr={number}"]
        with log.open("w") as console, their_shell, their_stream:
            self._qemu = subprocess.Popen(
                [*command, *devices],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=ports,
            )
        super().__init__(shell, log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._stream.close()

    def talk_to(self, *command: str) -> socket.socket:
        """Starts a program whose standard input and output are the socket, and whose errors go to
        the console. There can be one at a time."""
        self.run(f"{shlex.join(command)} <> /dev/stream >&0 2> /dev/console &")
        return self._stream.dup()
