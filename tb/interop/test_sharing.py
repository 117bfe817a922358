"""Shares as `hca` sets them, and workload files."""

import csv
import json
import subprocess
from pathlib import Path

import pytest

from tb.interop.simulator import output, run, shell

EXAMPLES = Path("docs/workloads")

SET_ERRORS = {
    "hca0v0 weight=0": (2, "from 1 to 256"),
    "hca0v0 weight=none": (2, "from 1 to 256"),
    "hca0v0 rate=1": (2, "2 to 400000 Mb/s"),
    "hca0v0 rate=1,5G": (2, "not '1,5G'"),
    "hca0v0 quota=3 qps=4": (2, "an earlier key"),
    "hca0 pfc=8": (2, "from 0 to 7"),
    "hca0 quota=3": (1, "quotas are for VFs"),
    "hca0v0 pfc=1": (1, "for the PF"),
}


def test_a_share_is_set_through_the_pf_and_outlasts_a_reset() -> None:
    script = "".join(f'said=$(hca set {words} 2>&1) || echo $? "$said"\n' for words in SET_ERRORS)
    script += """
        HCA_DEVICES=hca0v0 hca set hca0v0 weight=9 2>&1 || true
        hca set hca0v0 weight=4 rate=2.5G qps=3 cqs=5 vlan=7; hca set hca0 pfc=6
        hca reset hca0v0; hca info hca0v0 --json
    """
    *errors, hidden, info = shell(script, "--nodes", "1", "--vfs", "1").split(
        "\n", len(SET_ERRORS) + 1
    )
    for line, (status, cause) in zip(errors, SET_ERRORS.values(), strict=True):
        assert line.startswith(f"{status} ") and cause in line, line
    assert "through its PF" in hidden
    expected = {"weight": 4, "rate": 2500, "max_qps": 3, "max_cqs": 5, "vlan": 7, "pfc": 6}
    assert {key: json.loads(info)[key] for key in expected} == expected


def rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines()))


def test_a_workload_repeats_and_tshark_reads_its_marks_cnps_and_pauses(tmp_path: Path) -> None:
    file, capture = tmp_path / "run.txt", tmp_path / "run.pcap"
    text = """\
        duration_us 30  # Both write to node 0.
        interval_us 20
        set switch.ecn=0 switch.pfc=1 switch.pfc_bytes=30000 switch.ecn_least_bytes=9000
        set pcie.posted_headers=8
        flow name=a from=hca1 to=hca0 bytes=4096 depth=32
        flow from=hca0 to=hca2 op=read bytes=8192 start_us=2
    """
    file.write_text(text)
    first = output("--workload", file, "--set", "switch.ecn=1", "--pcap", capture)
    table = rows(first)
    assert [(row["flow"], row["to"], row["end_us"]) for row in table] == [
        ("a", "hca0", "20"),
        ("flow1", "hca2", "20"),
        ("a", "hca0", "30"),
        ("flow1", "hca2", "30"),
    ]
    assert float(table[0]["gigabits"]) == pytest.approx(
        int(table[0]["messages"]) * 1.6384, abs=1e-3
    )
    for row in table[:2]:
        assert min(int(row[key]) for key in ("median_ns", "queue_bytes", "marks", "pauses")) > 0
        assert row["drops"] == "0"

    # As Windows saves it.
    file.write_text("\ufeff" + text.upper().replace("NAME=A", "Name = a"), newline="\r\n")
    assert output("--workload", file, "--set", "switch.ecn=1") == first

    def fields(condition: str, field: str) -> set[str]:
        command = ["tshark", "-r", str(capture), "-Y", condition, "-Tfields", "-e", field]
        return set(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        )

    assert fields("infiniband.bth.opcode == 129", "ip.dsfield.dscp") == {"48"}
    assert fields("infiniband", "ip.dsfield.ecn") == {"2"}
    assert fields("macc.opcode == 0x101", "macc.cbfc.pause_time.c3") == {"0", "65535"}


FLOW = "duration_us 1\nflow from=hca0 to=hca1"
FILE_ERRORS = {
    "": "it has no flow",
    "flow from=hca0 to=hca1": "it has no duration_us",
    "version 2": ":1: this hca-sim reads only version 1",
    "\n\nflows": ":3: 'flows' is none of",
    "duration_us 1 us": "takes one number",
    "duration_us 1000001": "1000000",
    "set switch.colour=1": "no setting 'switch.colour'",
    "share hca0v0 weight=0": "weight",
    "flow to=hca1": "needs from= and to=",
    "flow from=hca0 to=eth0": "'eth0' is no device",
    "flow from=hca0 to=hca16": "the node of hca16",
    f"{FLOW} size=4": ":2: 'size' is none of",
    f"{FLOW} bytes=4k": "'4k'",
    f"{FLOW} bytes=4 bytes=5": "given twice",
    f"{FLOW} op=atomic": "write, read or send",
    f"{FLOW} name=-1+1": "a name is a letter",
    f"{FLOW} name=a,b": "a name is a letter",
    f"{FLOW} qps=4096 depth=5": "at most 16384",
    f"{FLOW} start_us=5 stop_us=5": "not after start_us",
    "flow from=hca0 to=hca1\n" * 257: ":257: a workload has at most 256 flows",
    "#" * 65537: "longer than 65536 bytes",
    "f\0l\0o\0w\0": "not UTF-8",
}


def test_a_wrong_workload_is_refused_with_its_line_and_cause(tmp_path: Path) -> None:
    file = tmp_path / "run.txt"
    assert "No such file" in run("--workload", file).stderr
    assert "Is a directory" in run("--workload", tmp_path).stderr
    for text, cause in FILE_ERRORS.items():
        file.write_text(text)
        result = run("--workload", file)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr, text[:50]
    file.write_text(FLOW)
    assert "needs --nodes 2" in run("--workload", file, "--nodes", "1").stderr
    assert "different links" in run("--workload", file, "--link", "roce,ib").stderr
    assert "excludes a COMMAND" in run("--workload", file, "--", "true").stderr


@pytest.mark.parametrize("link", ["roce", "ib"])
def test_long_tenants_get_their_weights(link: str) -> None:
    crowd, heavy, probe = rows(output("--workload", EXAMPLES / "tenants.txt", "--link", link))
    assert float(heavy["gigabits"]) / float(crowd["gigabits"]) == pytest.approx(3, rel=0.05)
    assert int(probe["p99_ns"]) < int(crowd["median_ns"]) / 10


def test_long_a_small_buffer_drops_and_the_flows_recover() -> None:
    lossy = ("--set", "switch.pfc=0", "--set", "switch.buffer_bytes=100000")
    table = rows(output("--workload", EXAMPLES / "incast.txt", *lossy))
    assert sum(int(row["drops"]) for row in table) > 0
    assert max(int(row["queue_bytes"]) for row in table) <= 100000
