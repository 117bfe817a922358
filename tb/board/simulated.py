"""A simulated board for the tests, with the far ends of its serial port and of its cable."""

import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tb.interop.simulator import BUILD

PATIENCE_S = 300
HELLO, READ, WRITE, TLP, HOT_RESET, TLP_OUT, DONE, REFUSED = 0, 1, 2, 3, 4, 0x40, 0x80, 0x81


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def slip(body: bytes) -> bytes:
    summed = body + words(zlib.crc32(body))
    return b"\xc0" + summed.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


class Board:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self.process, self.folder = process, folder
        self.await_leds("LED 0 red")
        self.port = os.open(folder / "serial", os.O_RDWR | os.O_NOCTTY)
        self.heard = b""
        self.tag = 0
        self.tlps: list[bytes] = []

    def await_leds(self, text: str) -> None:
        while text not in (shown := (self.folder / "leds").read_text()):
            assert self.process.poll() is None and "LED 1 red" not in shown, "the board has failed"
            time.sleep(0.05)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def connect(self) -> socket.socket:
        wire = socket.socket(socket.AF_UNIX)
        wire.connect(str(self.folder / "wire"))
        return wire

    def assert_answers_ping(self) -> None:
        script = ["/usr/bin/python3", "tb/interop/scapy_ping.py", str(self.folder / "wire")]
        said = subprocess.check_output([*script, "198.18.0.1"], text=True, timeout=PATIENCE_S)
        assert said == "198.18.0.1 is at 02:00:00:01:00:00 and echoes\n"

    def send(self, symbols: bytes) -> None:
        assert os.write(self.port, symbols) == len(symbols)

    def receive(self) -> bytes:
        while b"\xc0" not in self.heard.lstrip(b"\xc0"):
            assert select.select([self.port], [], [], PATIENCE_S)[0], "the board does not answer"
            self.heard += (more := os.read(self.port, 4096))
            assert more, "the board has failed"
        symbols, self.heard = self.heard.lstrip(b"\xc0").split(b"\xc0", 1)
        summed = symbols.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
        assert summed[-4:] == words(zlib.crc32(summed[:-4]))
        return summed[:-4]

    def call(self, kind: int, body: bytes = b"", count: int = 0, outcome: int = DONE) -> bytes:
        """Gives the answer from its count on. TLPs that come before it go to `tlps`."""
        self.tag = (self.tag + 1) % 256
        self.send(slip(struct.pack("<BBH", kind, self.tag, count) + body))
        while (answer := self.receive())[0] == TLP_OUT:
            self.tlps.append(answer[4:])
        assert tuple(answer[:2]) == (outcome, self.tag)
        return answer[2:]

    def next_tlp(self) -> bytes:
        return self.tlps.pop(0) if self.tlps else self.receive()[4:]

    def read(self, address: int, size: int) -> bytes:
        return self.call(READ, words(address), size // 4)[2:]

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def write(self, address: int, data: bytes) -> None:
        self.call(WRITE, words(address) + data)


@contextmanager
def powered(name: str, folder: Path, flash: Path | None = None) -> Iterator[Board]:
    shutil.copy(flash or BUILD / "board" / name / "flash.bin", folder / "flash")
    options = [f"--{option}={folder / option}" for option in ("flash", "serial", "wire", "pcap")]
    command = [str(BUILD / f"bin/hca-sim-{name}"), "--quick-flash", *options]
    with (folder / "leds").open("w") as leds, subprocess.Popen(command, stdout=leds) as process:
        try:
            yield Board(process, folder)
        finally:
            process.terminate()
    assert process.returncode == 0
