"""The library, through programs of its own."""

import json
import subprocess

from tb.interop.simulator import BUILD, output
from tb.rfdts.programs import METHODS, SERVER


def test_the_rings_pass_under_thread_sanitizer() -> None:
    # This version of it cannot cope with the address randomization of every kernel.
    command = ["setarch", "-R", str(BUILD / "rfdts/rings")]
    if subprocess.run([*command[:2], "true"], capture_output=True).returncode:
        command = command[2:]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "100000 numbers, 2000 tasks\n"


def test_steady_state_makes_nothing_and_a_slow_handler_slows_its_source() -> None:
    lines = output("--", BUILD / "rfdts/probe", SERVER).splitlines()
    *pooled, unpooled = map(json.loads, lines)
    assert [run["method"] for run in pooled] == METHODS
    for run in pooled:
        assert (run["taken"], run["allocations"], run["registrations"]) == (384, 0, 0), run
        assert 0 < run["lead"] <= 16 * 2, run
    assert unpooled["allocations"] >= unpooled["registrations"] > 100


def test_the_example_adds_up() -> None:
    assert output("--", "rfdts-example", SERVER) == "The sum is 500500\n"
