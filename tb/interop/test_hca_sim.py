"""hca-sim's command line, its demonstration and the files that it writes."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from tb.interop.simulator import BUILD, HCA_SIM, output, pair, run, shell

QUICK = ("--profile", "small", "--nodes", "1")


def test_demonstration_compares_data_and_measures(tmp_path: Path) -> None:
    report = output("--pcap", tmp_path / "demo.pcap")
    lost = [int(count) for count in re.findall(r"all equal; (\d+) of", report)]
    assert len(lost) == 6 and sum(lost[:3]) == 0 and sum(lost[3:]) > 0
    assert "hca0v0 to hca1v0" in report
    for figure in ("flip-flops", "SRAM", "firmware", "Goodput", "Message rate", "Latency", "speed"):
        assert re.search(rf"{figure}.* [1-9][\d.]* (cycles|Gb/s|million|ns)", report)
    assert report.endswith(f"{tmp_path / 'demo.pcap'}\n")


def test_long_a_seed_repeats_its_run_and_another_does_not(tmp_path: Path) -> None:
    def trace(seed: int) -> str:
        output(
            *QUICK, "--seed", str(seed), "--pcap", tmp_path / "pcap", "--trace", tmp_path / "log"
        )
        return (tmp_path / "log").read_text()

    first = trace(5)
    assert re.search(r"^ +\d+ ns  hca0 -> host ", first, re.MULTILINE)
    assert [trace(5) == first, trace(6) == first] == [True, False]


def test_streams_and_exit_status_pass_through() -> None:
    result = run(*QUICK, "--", "sh", "-c", "cat; echo two >&2; exit 7", stdin="one")
    assert (result.stdout, result.stderr, result.returncode) == ("one", "two\n", 7)
    assert run(*QUICK, "--", "sh", "-c", "kill -KILL $$").returncode == 128 + signal.SIGKILL


def test_a_signal_reaches_the_command_and_nothing_is_left_behind() -> None:
    script = "trap 'exit 9' TERM; echo $HCA_SIM; while :; do sleep 0.05; done"
    command = [str(HCA_SIM), *QUICK, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        assert simulator.stdout
        folder = Path(simulator.stdout.readline().strip())
        assert (folder / "socket").is_socket()
        simulator.terminate()
        assert simulator.wait() == 9
    assert not folder.exists()


def test_help_and_version() -> None:
    assert "--nodes N" in output("--help") and "pcie.mps=256" in output("--help")
    assert output("--version") == f"hca-sim {Path('VERSION').read_text()}"


WRONG_CALLS = {
    "--nodes 0": "--nodes takes a whole number from 1 to 16, not '0'",
    "--nodes 17": "from 1 to 16",
    "--nodes 2x": "not '2x'",
    "--nodes": "--nodes needs a value",
    "--pcap -- true": "--pcap needs a value",
    "--vfs -1": "--vfs takes a whole number",
    "--profile small --vfs 65": "profile small has 64 VFs",
    "--profile big": "no profile 'big'; the profiles are: card",
    "--loss 1.5": "--loss takes a number from 0 to 1",
    "--loss nan": "not 'nan'",
    "--seed 18446744073709551616": "--seed takes a whole number",
    "--fault drop,nth=x": "fault 'drop,nth=x': nth takes a whole number",
    "--fault drop,from=2": "the nodes are 0 to 1",
    "--set pcie.mps": "KEY=VALUE",
    "--set colour=red": "no setting 'colour'",
    "--set pcie.mps=300": "power of two",
    "--link ib --profile small": "has no InfiniBand link",
    "--link roce,roce,roce --nodes 2": "3 links for 2 nodes",
    "--gdb 1234": "--gdb needs a COMMAND",
    "--frobnicate": "unknown option '--frobnicate'",
    "--wire socket": "--wire needs a COMMAND",
    "true": "put -- before COMMAND",
}


def test_a_wrong_call_exits_with_2_and_names_the_cause() -> None:
    for arguments, cause in WRONG_CALLS.items():
        result = run(*arguments.split())
        assert (result.returncode, result.stdout) == (2, ""), arguments
        assert cause in result.stderr, arguments


@pytest.mark.parametrize("option", ["--pcap", "--trace", "--wire", "--firmware"])
def test_a_file_that_cannot_be_opened_is_named(tmp_path: Path, option: str) -> None:
    result = run(*QUICK, option, tmp_path / "absent/file", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{tmp_path}/absent/file" in result.stderr and "No such file" in result.stderr


def test_a_full_disk_and_a_missing_command_are_failures() -> None:
    result = run(*QUICK, "--trace", "/dev/full", "--", "true")
    assert result.returncode == 1 and "cannot write /dev/full" in result.stderr
    result = run(*QUICK, "--", "no-such-program")
    assert result.returncode == 1 and "cannot run no-such-program" in result.stderr


def test_firmware_is_checked_before_it_boots(tmp_path: Path) -> None:
    image = (BUILD / "firmware/small/full.img").read_bytes()
    file = tmp_path / "a copy.img"
    file.write_bytes(image)
    assert "small" in shell("hca info hca0", *QUICK, "--firmware", file)

    other_profile = (BUILD / "firmware/card/full.img").read_bytes()
    for wrong in (b"", image[:-4], image[:-1] + bytes([image[-1] ^ 1]), other_profile):
        file.write_bytes(wrong)
        result = run(*QUICK, "--firmware", file, "--", "true")
        assert result.returncode == 1 and f"cannot boot {file}: " in result.stderr


def test_a_wire_that_loses_everything_ends_the_demonstration(tmp_path: Path) -> None:
    result = run("--profile", "small", "--loss", "1", "--pcap", tmp_path / "pcap")
    assert result.returncode == 1 and "retry_exceeded" in result.stderr


def test_long_the_demonstration_survives_faults_and_each_rule_is_reported(tmp_path: Path) -> None:
    rules = ["drop,qp=each,nth=3", "duplicate,every=7", "reorder,chance=0.05", "corrupt,nth=20-22"]
    faults = [f"--fault={rule}" for rule in rules]
    result = run("--profile", "small", "--loss", "0", "--pcap", tmp_path / "pcap", *faults)
    assert result.returncode == 0, result.stderr
    hits = dict(re.findall(r"fault (\S+) hit ([1-9]\d*) of", result.stderr))
    assert list(hits) == rules and hits["corrupt,nth=20-22"] == "3"


def test_adapters_that_stay_busy_end_the_run_with_what_it_waited_for() -> None:
    result = run(*QUICK, "--set", "patience.cycles=20", "--", "true")
    assert result.returncode == 1
    assert "no progress" in result.stderr and "waiting for hca0 to boot" in result.stderr


@pytest.mark.parametrize("mode", ["", "-e"], ids=["polling", "events"])
def test_programs_that_wait_for_each_other_end_the_run(mode: str) -> None:
    # With no ACK timeout, the first packet that is lost is the last.
    script = pair(f"ib_send_lat {mode} -n 100 --qp-timeout 0")
    result = run(
        "--profile",
        "small",
        "--loss",
        "0.2",
        "--set",
        "patience.seconds=2",
        "--",
        "sh",
        "-ec",
        script,
    )
    assert result.returncode == 1
    assert re.search(r"waiting for a completion for process \d+ on hca\d", result.stderr)


def test_long_wave_is_an_fst_file_of_the_run(tmp_path: Path) -> None:
    """The first use builds a model."""
    shell("hca info hca1", "--profile", "small", "--wave", tmp_path / "run.fst")
    header = (tmp_path / "run.fst").read_bytes()[:330]
    start, end = (int.from_bytes(header[at : at + 8], "big") for at in (9, 17))
    variables = int.from_bytes(header[49:57], "big")
    assert header[0] == 0 and start < end and variables > 1000
