"""Debian's unmodified RDMA programs on every service, and the example, under hca-sim."""

import itertools
import re

import pytest

from tb.interop.simulator import BUILD, output, pair, run, shell
from tb.interop.test_programs import NO_TIMERS, figures

ITERATIONS = 8
PINGPONGS = {"rc": "", "uc": "", "ud": "", "srq": "-q 3 -r 8"}
PERFTESTS = [
    *(f"ib_send_{{}} -c {c} {srq}" for c in ("RC", "UC", "UD") for srq in ("", "--use-srq")),
    "ib_write_{} -c RC",
    "ib_write_{} -c UC",
    "ib_read_{}",
    "ib_atomic_{} -A FETCH_AND_ADD",
    "ib_atomic_{} -A CMP_AND_SWAP",
]


def run_pair(command: str, *options: str) -> str:
    result = run(*options, "--", "sh", "-ec", pair(command))
    both = result.stdout + result.stderr
    assert result.returncode == 0 and "invalid data" not in both and "cannot" not in both, both
    return result.stdout


def check_pingpong(service: str, gid: int, mode: str, *options: str) -> None:
    size = 1000 if service == "ud" else 5000
    arguments = f"-g {gid} -n {ITERATIONS} -s {size} -c {mode} {PINGPONGS[service]}"
    report = run_pair(f"ibv_{service}_pingpong {arguments}", *options)
    assert f"{2 * ITERATIONS * size} bytes in" in report
    assert re.search(r"remote address: .* GID " + ("fe80::", "::ffff:")[gid], report)


def check_perftest(command: str, gid: int) -> None:
    size = 8 if "atomic" in command else 1024
    options = "" if "atomic" in command else f"-s {size}"
    if "send" in command:
        options += f" -r {2 * ITERATIONS}"
    row = figures(run_pair(f"{command} {options} -x {gid} -n {ITERATIONS} {NO_TIMERS}"), size)
    assert row[1] == ITERATIONS and row[3] > 0


@pytest.mark.parametrize(
    ("service", "gid", "mode"),
    [("uc", 1, "-e"), ("ud", 0, ""), ("srq", 1, "-e")],
)
def test_pingpong(service: str, gid: int, mode: str) -> None:
    check_pingpong(service, gid, mode)


@pytest.mark.parametrize("service", ["uc", "ud"])
def test_pingpong_on_the_small_profile(service: str) -> None:
    check_pingpong(service, 1, "", "--profile", "small")


@pytest.mark.parametrize(
    ("command", "gid"),
    [
        ("ib_send_bw -c UD --use-srq", 0),
        ("ib_send_lat --use-srq -e", 1),
        ("ib_write_bw -c UC", 0),
        ("ib_atomic_bw -A CMP_AND_SWAP", 1),
        ("ib_atomic_lat", 0),
    ],
)
def test_perftest(command: str, gid: int) -> None:
    check_perftest(command, gid)


@pytest.mark.parametrize("service", PINGPONGS)
def test_long_every_pingpong(service: str) -> None:
    for gid, mode in itertools.product((0, 1), ("", "-e")):
        check_pingpong(service, gid, mode)


@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("command", PERFTESTS)
def test_long_every_perftest(command: str, measure: str) -> None:
    events = "" if "write" in command else "-e"  # Its WRITE tests take no events.
    polling_gid = int(measure == "lat")
    check_perftest(command.format(measure), polling_gid)
    check_perftest(f"{command.format(measure)} {events}", 1 - polling_gid)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ibv_srq_pingpong -g 1", "built without the feature"),
        ("ibv_ud_pingpong -g 0", "choose GID index 1"),
    ],
)
def test_the_small_profile_says_what_it_lacks(command: str, cause: str) -> None:
    result = run("--profile", "small", "--", "sh", "-ec", pair(command))
    assert result.returncode != 0 and cause in result.stderr


def test_raw_ethernet() -> None:
    program = f"raw_ethernet_bw -s 1000 -n {ITERATIONS} {NO_TIMERS}"
    macs = [f"02:00:00:0{node}:00:00" for node in (1, 2)]
    report = shell(f"""
        {program} --server -d hca1 -B {macs[1]} -E {macs[0]} &
        until hca dump hca1 | grep -q 'filter *[^ 0]'; do kill -0 $!; sleep 0.1; done
        while kill -0 $! 2>/dev/null
        do {program} --client -d hca0 -B {macs[0]} -E {macs[1]} >&2; done
        wait $!""")
    assert figures(report, 1000)[1] == ITERATIONS


def test_example() -> None:
    report = output("--profile", "small", "--", BUILD / "bin/rdma-write-example")
    assert report == "hca1 received 64 bytes: Hello over RDMA\n"
