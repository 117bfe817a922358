"""The simulated ecpix5 streams to a simulated server."""

import json
import signal
import subprocess
from pathlib import Path

from tb.interop.simulator import BUILD
from tb.rfdts.board import SOURCE, TURN_NS, cabled
from tb.rfdts.programs import dump, number, sequences


def test_every_record_of_the_detector_arrives_or_is_counted(tmp_path: Path) -> None:
    with cabled(tmp_path) as (site, _):
        said = site.serve("--records=12000").finish()
    rows = dump(site.recording)
    got = sequences(rows)[SOURCE]
    assert len(got) == 12000 and got == sorted(set(got))
    assert got[-1] + 1 - got[0] - len(got) == number("# missing", said) <= number("# dropped", said)
    assert all(int(row["time_ns"]) == TURN_NS * int(row["sequence"]) for row in rows)
    assert {row["intensity"] for row in rows} == {"40000"} and len({row["x"] for row in rows}) > 100


def test_long_the_board_outlasts_a_stalled_and_a_killed_server(tmp_path: Path) -> None:
    def dropped() -> int:
        counters = subprocess.check_output([BUILD / "bin/hca", "counters", port, "--json"])
        return int(json.loads(counters)["stream_dropped"])

    port = tmp_path / "serial"
    with cabled(tmp_path) as (site, _):
        server = site.serve()
        server.wait_until(lambda: site.recording.stat().st_size > 1000)
        server.process.send_signal(signal.SIGSTOP)
        server.wait_until(lambda: dropped() > 0)
        server.process.send_signal(signal.SIGCONT)
        server.wait_for("a gap of")
        server.kill()
        server = site.serve("--records=5000")
        said = server.finish()
    got = sequences(dump(site.recording))[SOURCE]
    assert got == sorted(set(got))
    gaps = dump(site.recording, "--gaps")
    assert sum(int(gap["missing"]) for gap in gaps) == got[-1] + 1 - got[0] - len(got)
    assert number("# dropped", said) > 0 and number("# missing", said) > 0
