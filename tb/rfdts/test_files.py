"""What `rfdts` reads: CSV as people save it, recordings, and its options."""

import struct
import zlib
from pathlib import Path

import pytest

from tb.rfdts.programs import SERVER, dump, run, simulated

HEADER = "source,sequence,time_ns,a,b,c,d\n"
CSV = HEADER + "4,0,1798761600123456789,1.5,0.5,0.5,1.5\n4,1,1798761600123456790,-2.25,1e3,0,7\n"
FORMS = {
    "plain": CSV.encode(),
    "semicolons": CSV.replace(",", ";").replace(".", ",").encode(),
    "tabs in UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "a title and empty rows": ("Run 12,,,\n\n" + CSV.replace("\n", "\n,,,,,,\n\n")).encode(),
    "capitals": CSV.upper().encode(),
    "no header": CSV.removeprefix(HEADER).rstrip().encode(),
    "quotes": ('"' + CSV.rstrip().replace(",", '","').replace("\n", '"\n"') + '"').encode(),
    "another order": "\n".join(",".join(row.split(",")[::-1]) for row in CSV.split()).encode(),
}


def block(records: bytes, kind: int = 0) -> bytes:
    """As docs/rfdts-files.md describes it."""
    count = len(records) // 80
    rest = struct.pack("<I4B3I3Q", zlib.crc32(records), kind, 1, 0, 0, 1, 80, count, 9, count, 0)
    return struct.pack("<I", zlib.crc32(rest)) + rest + records


def reading(sequence: int) -> bytes:
    return struct.pack("<IIQQ7d", 5, 0, sequence, 10, 3, 1, 1, 3, 0.5, 0, 8)


VERSION_1 = b"RFDTSREC" + struct.pack("<II", 1, 0)


def test_a_csv_gives_the_same_records_however_it_is_saved(tmp_path: Path) -> None:
    with simulated(tmp_path, "--profile=soc") as site:
        server = site.serve()
        for name, content in FORMS.items():
            (tmp_path / name).write_bytes(content)
            assert "has 2 records" in site.send("--from", tmp_path / name).finish(), name
        server.stop()
    rows = [",".join(row.values()) for row in dump(site.recording)]
    assert rows[0] == "4,0,1798761600123456789,1.5,0.5,0.5,1.5,0.5,0,4"
    assert rows[1].startswith("4,1,1798761600123456790,-2.25,1000,0,7,-0.99")
    assert rows == rows[:2] * len(FORMS)


def test_a_bad_csv_is_refused_by_line_and_cause_before_anything_is_sent(tmp_path: Path) -> None:
    for text, cause in {
        CSV + "4,2,3,1,1,1\n": "line 4: 'd' is missing",
        CSV + "4,2,3,1,1,1,1,1\n": "line 4: it has more than the 7 columns",
        CSV + "4,2,1.79876E+18,1,1,1,1\n": "line 4: time_ns '1.79876E+18' has been rounded",
        CSV + "4,-2,3,1,1,1,1\n": "line 4: sequence '-2' is not a whole number",
        CSV + "4294967296,2,3,1,1,1,1\n": "line 4: source '4294967296' is too large",
        CSV + "4,2,3,nan,1,1,1\n": "line 4: a 'nan' is not a number",
        CSV + '4,2,3,"1,5",1,1,1\n': "line 4: a '1,5' has a comma",
        CSV + "1" * 20000: "line 4: it has more than 16384 characters",
        CSV.replace(",d", ""): "line 1: the header has no column 'd'",
        "\0\1\2": "line 1: this is not text",
    }.items():
        (tmp_path / "bad.csv").write_text(text)
        result = run("send", SERVER, "--from", tmp_path / "bad.csv")
        assert result.returncode == 1 and cause in result.stderr.decode()


def test_a_recording_of_version_1_is_read_up_to_an_unfinished_block(tmp_path: Path) -> None:
    whole = VERSION_1 + block(b"", kind=1) + block(reading(0) + reading(1)) + block(reading(5))
    (tmp_path / "cut").write_bytes(whole + block(reading(6))[:-1])
    rows = [",".join(row.values()) for row in dump(tmp_path / "cut")]
    assert rows == [f"5,{sequence},10,3,1,1,3,0.5,0,8" for sequence in (0, 1, 5)]
    assert dump(tmp_path / "cut", "--gaps") == [dict(source="5", first="2", last="4", missing="3")]


@pytest.mark.parametrize("place", [20, 100])
def test_damage_is_named_and_costs_only_its_block(place: int) -> None:
    content = bytearray(VERSION_1 + block(reading(0)) + block(reading(1)))
    content[place] ^= 1
    result = run("dump", "-", stdin=bytes(content))
    assert result.returncode == 1 and b"damaged" in result.stderr
    assert result.stdout.splitlines()[1:] == [b"5,1,10,3,1,1,3,0.5,0,8"]


def test_a_server_leaves_another_kind_of_file_alone(tmp_path: Path) -> None:
    newer = b"RFDTSREC" + struct.pack("<II", 2, 0)
    for content, cause in {CSV.encode(): b"not an RFDTS recording", newer: b"version 2"}.items():
        (tmp_path / "other").write_bytes(content)
        result = run("serve", "--listen", SERVER, "--out", tmp_path / "other")
        assert result.returncode == 1 and cause in result.stderr
        assert (tmp_path / "other").read_bytes() == content


def test_a_wrong_call_names_its_cause() -> None:
    for words, cause in {
        "": "name a subcommand",
        "serve --out x": "needs --listen",
        "send": "usage: rfdts send ADDRESS",
        f"send {SERVER}:0": "not 1 to 65535",
        f"send {SERVER} --method post": "--method takes send,",
        f"send {SERVER} --slots 3": "a power of two",
        f"send {SERVER} --records -1": "--records takes a whole number",
        f"send {SERVER} --pack 65535": "at most 1 MiB",
        "dump x --colour": "no option '--colour'",
        "bench --only speed": "--only takes methods",
    }.items():
        result = run(*words.split())
        assert result.returncode == 2 and cause in result.stderr.decode(), words
