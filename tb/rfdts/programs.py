"""Runs rfdts for the tests."""

import csv
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tb.interop.simulator import BUILD, adapters

RFDTS = BUILD / "bin/rfdts"
SERVER = "198.18.0.1"
METHODS = ["send", "write-imm", "write-poll", "read"]
PATIENCE_S = 300


def run(*words: str | Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """With no adapter."""
    return subprocess.run([RFDTS, *words], input=stdin, capture_output=True, timeout=PATIENCE_S)


def dump(recording: Path, *options: str) -> list[dict[str, str]]:
    result = run("dump", recording, *options)
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(result.stdout.decode().splitlines()))


def sequences(rows: list[dict[str, str]]) -> dict[int, list[int]]:
    by_source = defaultdict(list)
    for row in rows:
        by_source[int(row["source"])].append(int(row["sequence"]))
    return by_source


def number(pattern: str, text: str) -> int:
    """The last that fits the pattern's `#`."""
    found = re.findall(pattern.replace("#", r"(\d+)"), text)
    assert found, text
    return int(found[-1])


class Program:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process, self._log = process, log

    @property
    def said(self) -> str:
        return self._log.read_text()

    def wait_until(self, happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not happened():
            running = self.process.poll() is None and time.monotonic() < deadline
            assert running or happened(), self.said
            time.sleep(0.02)

    def wait_for(self, text: str, times: int = 1) -> None:
        self.wait_until(lambda: self.said.count(text) >= times)

    def finish(self, status: int = 0) -> str:
        self.wait_until(lambda: self.process.poll() is not None)
        assert self.process.returncode == status, self.said
        return self.said

    def stop(self) -> str:
        self.process.terminate()
        return self.finish()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Site:
    """Programs on simulated adapters. A server records to `recording`."""

    def __init__(self, folder: Path, environment: dict[str, str], stack: ExitStack) -> None:
        self.folder, self.recording = folder, folder / "run.rfdts"
        self._environment, self._stack, self._count = environment, stack, 0

    def start(
        self, device: str, *words: str | Path, program: Path = RFDTS, **options: Any
    ) -> Program:
        self._count += 1
        log = self.folder / f"{self._count}-{words[0]}.log"
        with log.open("w") as errors:
            environment = self._environment | {"HCA_DEVICES": device}
            process = subprocess.Popen([program, *words], stderr=errors, env=environment, **options)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return Program(process, log)

    def serve(self, *words: str, address: str = SERVER, **options: Any) -> Program:
        operands = ["--listen", address, "--out", str(self.recording)]
        server = self.start("hca0", "serve", *operands, *words, **options)
        server.wait_for("listening at")
        return server

    def send(self, *words: str | Path, device: str = "hca1", **options: Any) -> Program:
        return self.start(device, "send", SERVER, *words, **options)


@contextmanager
def simulated(folder: Path, *options: str) -> Iterator[Site]:
    with adapters(*options) as environment, ExitStack() as stack:
        yield Site(folder, environment, stack)
