"""`rfdts serve` and `rfdts send` on simulated adapters."""

import csv
import resource
import struct
import subprocess
from pathlib import Path

import pytest

from tb.interop.simulator import BUILD, output
from tb.rfdts.programs import (
    METHODS,
    SERVER,
    Program,
    Site,
    dump,
    number,
    run,
    sequences,
    simulated,
)


def write_records(path: Path, count: int) -> Path:
    path.write_bytes(b"".join(struct.pack("<IIQQ4d", 7, 0, n, n, 1, 2, 3, n) for n in range(count)))
    return path


def await_growth(site: Site, server: Program, records: int) -> None:
    wanted = site.recording.stat().st_size + 80 * records
    server.wait_until(lambda: site.recording.stat().st_size > wanted)


def stream_from_sixteen_vfs(tmp_path: Path, loss: float) -> None:
    with simulated(tmp_path, "--vfs=16", f"--loss={loss}") as site:
        server = site.serve("--workers=2")
        options = ["--records=1000", "--pack=8", "--slots=16"]
        senders = [
            site.send(f"--source={n}", f"--method={METHODS[n % 4]}", *options, device=f"hca1v{n}")
            for n in range(16)
        ]
        for sender in senders:
            assert "has 1000 records" in sender.finish()
        assert "16000 records written" in (said := server.stop())
    assert "0 missing in 0 gaps, 0 dropped by sources, 0 lost" in said
    assert sequences(dump(site.recording)) == {n: list(range(1000)) for n in range(16)}


def test_sixteen_clients_deliver_every_record_once_and_in_order_under_loss(tmp_path: Path) -> None:
    stream_from_sixteen_vfs(tmp_path, loss=0.01)


def test_long_and_without_it(tmp_path: Path) -> None:
    stream_from_sixteen_vfs(tmp_path, loss=0)


@pytest.mark.parametrize("method", ["write-imm", "read"])
def test_a_file_arrives_once_though_both_ends_are_killed(tmp_path: Path, method: str) -> None:
    records = write_records(tmp_path / "records", 20000)
    words = ["--from", str(records), "--binary", f"--method={method}", "--pack=7", "--slots=8"]
    with simulated(tmp_path) as site:
        sender = site.send(*words)
        sender.wait_for("waiting for")
        server = site.serve("--records=20000")
        await_growth(site, server, 1000)
        sender.kill()
        sender = site.send(*words)
        sender.wait_for("going on from record")
        await_growth(site, server, 1000)
        server.kill()
        server = site.serve("--records=20000")
        sender.finish()
        assert "0 missing in 0 gaps" in server.finish()
    assert sequences(dump(site.recording)) == {7: list(range(20000))}


def test_what_a_killed_live_source_has_missed_is_reported_exactly(tmp_path: Path) -> None:
    with simulated(tmp_path) as site:
        server = site.serve()
        for kills in (1, 2):
            sender = site.send("--source=3", "--rate=1000", "--first=clock")
            await_growth(site, server, 100)
            sender.kill()
            server.wait_for("is gone after", kills)  # Until then, its records still arrive.
        said = server.stop()
    got = sequences(dump(site.recording))[3]
    missing = sorted(set(range(got[0], got[-1])) - set(got))
    first, last, count = missing[0], missing[-1], len(missing)
    assert f"source 3: a gap of {count} records, from {first} to {last}" in said
    assert f"{count} missing in 1 gaps" in said
    assert [*dump(site.recording, "--gaps")[0].values()] == [*map(str, (3, first, last, count))]


def test_a_source_that_cannot_wait_counts_what_it_drops(tmp_path: Path) -> None:
    with simulated(tmp_path) as site:
        server = site.serve()
        words = ["--rate=1000000", "--buffer=100", "--records=500000", "--slots=2"]
        overflowed = number("# records overflowed", site.send(*words).finish())
        said = server.stop()
    assert number("# dropped by sources", said) == overflowed
    assert len(dump(site.recording)) == 500000 - overflowed


def test_a_full_disk_is_named_at_both_ends_and_leaves_a_file_to_go_on_with(tmp_path: Path) -> None:
    words = ["--from", str(write_records(tmp_path / "records", 9000)), "--binary", "--slots=8"]
    with simulated(tmp_path) as site:
        server = site.serve()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300000, 300000))
        said = site.send(*words).finish(1)
        assert "File too large" in said and "File too large" in server.finish(1)
        kept = sequences(dump(site.recording))[7]
        assert kept == list(range(len(kept))) and 0 < number("has # records", said) <= len(kept)

        server = site.serve()
        site.send(*words).finish()
        server.stop()
        full = site.start("hca0", "serve", "--listen=0.0.0.0", "--out=/dev/full")
        assert "No space left on device" in full.finish(1)
    assert sequences(dump(site.recording))[7] == list(range(9000))


def test_a_malformed_record_in_a_pipe_ends_its_sender_after_those_before_it(tmp_path: Path) -> None:
    with simulated(tmp_path) as site:
        server = site.serve()
        sender = site.send("--from=-", stdin=subprocess.PIPE)
        sender.process.communicate(b"1,0,0,1,1,1,1\n1,1,0,1,1,1,1\n1,2,0,1,one,1,1\n")
        assert "standard input, line 3: b 'one' is not a number" in sender.finish(1)
        site.send("--source=2", "--records=1").finish()
        server.stop()
    assert sequences(dump(site.recording)) == {1: [0, 1], 2: [0]}


def test_a_malformed_message_ends_only_its_own_connection(tmp_path: Path) -> None:
    with simulated(tmp_path) as site:
        server = site.serve("--records=2")
        sender = site.send("--from=-", stdin=subprocess.PIPE)
        sender.wait_for("connected to")
        said = site.start("hca1", SERVER, program=BUILD / "rfdts/rogue").finish()
        assert said == "verdict 3: it has had a malformed message\n"
        server.wait_for("after 0 records: it has sent a malformed message")
        sender.process.communicate(b"1,0,0,1,1,1,1\n1,1,0,1,1,1,1\n")
        assert sender.finish().count("connected to") == 1
        server.finish()
    assert sequences(dump(site.recording)) == {1: [0, 1]}


def test_raw_records_of_the_largest_size_come_back_as_they_were(tmp_path: Path) -> None:
    (tmp_path / "frames").write_bytes(data := bytes(range(251)) * 4096 * 2)
    with simulated(tmp_path) as site:
        server = site.serve("--records=2")
        site.send("--from", tmp_path / "frames", f"--raw={251 * 4096}", "--slots=2").finish()
        server.finish()
    assert run("dump", site.recording, "--raw").stdout == data


def test_the_bench_measures_a_group(tmp_path: Path) -> None:
    table = tmp_path / "bench.csv"
    said = output("--", "rfdts", "bench", "--only=posts", "--records=512", f"--csv={table}")
    assert "host CPU time is not in them" in said
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["name"] for row in rows] == ["batched", "single"]
    assert all(float(row["latency_ns"]) > 500 and float(row["per_second"]) > 0 for row in rows)
