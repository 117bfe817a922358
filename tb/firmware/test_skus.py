"""SKU files, and the firmware's build."""

import subprocess
import sys
from pathlib import Path

import pytest

from firmware.tools import footprint
from firmware.tools.sku_header import SkuError, header
from tb.interop.simulator import BUILD, pair, shell

SKUS = Path("firmware/sku")


def read(text: bytes, folder: Path) -> str:
    (folder / "lite.ini").write_bytes(text)
    return header(BUILD / "gen/small/profile.h", SKUS / "full.ini", folder / "lite.ini")


def test_the_ways_of_typing_and_saving_give_one_result(tmp_path: Path) -> None:
    plain = (SKUS / "lite.ini").read_text()
    expected = read(plain.encode(), tmp_path)
    assert "SKU_VFS 8u" in expected and "SKU_VF_AER 0u" in expected and "SKU_QPS 128u" in expected
    for text in [
        plain.replace("\n", "\r\n").encode("utf-8-sig"),
        plain.encode("utf-16"),
        plain.upper().encode(),
        b"[ PCI ] ; \xe9\n  PF-Device-ID:3234\n\tvf_device_id=0XCA3 # x\nvfs = 0x8\nVF AER = 'Off'",
    ]:
        assert read(text, tmp_path) == expected


def test_errors_give_file_line_and_cause(tmp_path: Path) -> None:
    for text, message in {
        b"\nvfz = 8": "lite.ini:2: unknown key 'vfz'; did you mean 'vfs'",
        b"vfs = 65": "lite.ini:1: vfs: 65 is out of range: profile small holds at most 64",
        b"vfs = 1\nVFS = 2": "lite.ini:2: vfs is already set on line 1",
        b"vfs = -1": "'-1' is not a whole number",
        b"vendor_id = 0123": "looks like hex",
        b"ping = maybe": "neither yes nor no",
        b"format = 2": "lite.ini:1: format: 2 is out of range: this release reads 1",
        b"[pcie]": "unknown section",
        b"": "sets nothing",
    }.items():
        with pytest.raises(SkuError, match=message):
            read(text, tmp_path)


def test_the_stack_bound_follows_pointers_and_refuses_recursion() -> None:
    functions = {
        "main": footprint.Function(16, {"shallow"}, indirect=True),
        "shallow": footprint.Function(32),
        "deep": footprint.Function(64, {"shallow"}),
    }
    assert footprint.depth(functions, {"deep"}, "main") == 112
    functions["shallow"].calls.add("main")
    with pytest.raises(ValueError, match="recursive"):
        footprint.depth(functions, set(), "main")


def build_command_in_a_copy(folder: Path, sku: str) -> list[str]:
    sources = ["firmware", "rtl", "scripts", "sw", "tb", "Makefile", "VERSION", "requirements.txt"]
    subprocess.run(["cp", "-r", *sources, folder], check=True)
    tools = ["BUILD=build", "SETUP=", f"PYTHON={sys.executable}"]
    return ["make", "-C", str(folder), "firmware", "PROFILE=small", f"SKU={sku}", *tools]


def test_a_sku_with_nothing_optional_builds_and_moves_traffic(tmp_path: Path) -> None:
    make = build_command_in_a_copy(tmp_path, "bare")
    keys = ["vf_aer", "vf_msix", "ping", "console"]
    (tmp_path / SKUS / "bare.ini").write_text("".join(f"{key} = no\n" for key in keys))
    subprocess.run(make, check=True)
    image, dump, console = (
        tmp_path / "build/firmware/small/bare.img",
        tmp_path / "d",
        tmp_path / "c",
    )
    script = f"hca config-dump hca0v0 > {dump}; " + pair("ibv_rc_pingpong -g 1 -n 2", "hca0v0")
    shell(script, "--profile=small", "--vfs=1", "--firmware", image, "--console", console)

    decoded = subprocess.run(["lspci", "-F", dump, "-vvv"], capture_output=True, text=True).stdout
    assert "Express" in decoded and "MSI-X" not in decoded and "Advanced Error" not in decoded
    assert "bare" not in console.read_text()
    assert image.stat().st_size < (BUILD / "firmware/small/lite.img").stat().st_size


def test_long_a_build_elsewhere_gives_the_same_image_and_one_too_large_fails(
    tmp_path: Path,
) -> None:
    make = build_command_in_a_copy(tmp_path, "lite")
    built = subprocess.run(make, capture_output=True, text=True, check=True)
    assert "RAM" in built.stdout and "stack" in built.stdout
    image = "firmware/small/lite.img"
    assert (tmp_path / "build" / image).read_bytes() == (BUILD / image).read_bytes()

    profile = tmp_path / "rtl/top/profiles/small.sv"
    profile.write_text(
        profile.read_text().replace("FirmwareBytes = 65536", "FirmwareBytes = 32768")
    )
    failed = subprocess.run(make, capture_output=True, text=True)
    assert failed.returncode != 0 and "does not fit the profile's FirmwareBytes" in failed.stderr
