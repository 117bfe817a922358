"""Runs hca-sim for the tests."""

import os
import shlex
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

BUILD = Path(os.environ.get("HCA_BUILD", "build")).resolve()
HCA_SIM = BUILD / "bin/hca-sim"

Result = subprocess.CompletedProcess[str]


def run(*arguments: str | Path, stdin: str = "") -> Result:
    return subprocess.run([HCA_SIM, *arguments], input=stdin, capture_output=True, text=True)


def output(*arguments: str | Path) -> str:
    """Of a run that must succeed."""
    result = run(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def shell(script: str, *options: str | Path) -> str:
    return output(*options, "--", "sh", "-ec", script)


@contextmanager
def adapters(*options: str, log: TextIO | None = None) -> Iterator[dict[str, str]]:
    """Gives the environment in which programs find the adapters. The simulator's own command only
    hands that over, and then lasts as long as its input."""
    command = [str(HCA_SIM), *options, "--", "sh", "-c", "env -0; echo; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log) as simulator:
        assert simulator.stdout
        text = b""
        while not text.endswith(b"\0\n"):
            text += (line := simulator.stdout.readline())
            assert line, "hca-sim has ended"
        yield dict(each.split("=", 1) for each in os.fsdecode(text).split("\0")[:-1])
    assert simulator.returncode == 0


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("localhost", 0))
        return int(probe.getsockname()[1])


def pair(program: str, server: str = "hca0", client: str = "hca1") -> str:
    """A script that runs both ends of a perftest or pingpong program. The client's output is its
    own, and the server's goes to standard error."""
    port = free_port()
    listening = shlex.quote(f":{port:04X} [0:]* 0A ")
    return f"""
        {program} -p {port} -d {server} >&2 & server=$!
        until grep -qs {listening} /proc/net/tcp /proc/net/tcp6
        do kill -0 $server; sleep 0.02; done
        {program} -p {port} -d {client} localhost || {{ kill $server; exit 1; }}
        wait $server
    """
