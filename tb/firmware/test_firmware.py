"""Flashing, booting and debugging, as a firmware developer does them."""

import json
import re
import shlex
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from tb.interop.simulator import BUILD, free_port, run, shell

SMALL = ("--profile", "small", "--nodes", "1")
FULL, LITE = BUILD / "firmware/small/full.img", BUILD / "firmware/small/lite.img"
ELF = FULL.with_suffix(".elf")
ENTRY = 0x40
SLOT_A_IMAGE = 0x701000

ILLEGAL, SPIN, NO_INTERRUPTS = 0x00000000, 0x0000006F, 0x30005073
SLEEP_FOR_EVER = (0xF0002223, 0xF0802283, 0xFFDFF06F)  # sw zero, mcu_wake; lw mcu_sleep; j .-4
FAIL_SELF_TEST = (0x00100293, 0xF8502223, SPIN)  # li t0, 1; sw t0, mcu_restart


def patched(folder: Path, address: int, *words: int) -> Path:
    """The full image with other words, and a right checksum."""
    image = bytearray(FULL.read_bytes())
    struct.pack_into(f"<{len(words)}I", image, address, *words)
    struct.pack_into("<I", image, 4, zlib.crc32(image[8:]))
    (folder / "patched.img").write_bytes(image)
    return folder / "patched.img"


def lspci(dump: str, folder: Path) -> str:
    (folder / "dump").write_text(dump)
    return subprocess.check_output(["lspci", "-F", folder / "dump", "-vvv"], text=True)


@pytest.mark.parametrize("profile", ["small", "card"])
def test_a_flashed_sku_shows_after_a_cold_boot(profile: str, tmp_path: Path) -> None:
    card = ("--profile", profile, "--nodes", "1", "--flash", str(tmp_path / "f.bin"))
    lite = BUILD / "firmware" / profile / "lite.img"
    before = shell(f"hca fw flash hca0 {lite} >&2; hca config-dump hca0", *card)
    assert "Total VFs: 8," not in lspci(before, tmp_path)

    script = f"hca config-dump hca0; hca fw log hca0 > {tmp_path}/log"
    dump = shell(script, *card, "--cold-boot", "--vfs", "1")
    assert "slot B has passed its trial" in (tmp_path / "log").read_text()
    pf, vf = lspci(dump, tmp_path).strip().split("\n\n")
    assert "Total VFs: 8," in pf and "f0ca:0ca2" in pf
    assert "Advanced Error" in pf and "Advanced Error" not in vf and "MSI-X" in vf


def test_bad_images_and_vfs_are_refused_with_the_flash_untouched(tmp_path: Path) -> None:
    image, flash = LITE.read_bytes(), tmp_path / "f.bin"
    (tmp_path / "short").write_bytes(image[:5000])
    (tmp_path / "corrupt").write_bytes(image[:-1] + bytes([image[-1] ^ 1]))
    (tmp_path / "empty").touch()
    refusals = {
        f"hca0 {tmp_path}/short": "is truncated: it has 5000 bytes",
        f"hca0 {tmp_path}/corrupt": "checksum is wrong",
        f"hca0 {tmp_path}/empty": "is not a firmware image",
        f"hca0 {tmp_path}/absent": "No such file",
        f"hca0 {patched(tmp_path, 32, 0x64726163, 0)}": "has profile card,",
        f"hca0v0 {LITE}": "only the PF",
    }
    shell("true", *SMALL, "--flash", flash)
    before = flash.read_bytes()
    script = "".join(f"if hca fw flash {call} 2>&1; then exit 1; fi\n" for call in refusals)
    messages = shell(script, *SMALL, "--vfs", "1", "--flash", flash).splitlines()
    for message, cause in zip(messages, refusals.values(), strict=True):
        assert cause in message
    assert flash.read_bytes() == before


def failed_trial(image: Path) -> dict[str, str]:
    result = run(*SMALL, "--", "hca", "fw", "flash", "hca0", image, "--activate", "--json")
    assert result.returncode == 1 and "failed its trial" in result.stderr, result.stderr
    info: dict[str, str] = json.loads(result.stdout)
    assert info["running_from"] == "slot A"
    assert info["chosen_because"] == "the newer image is not usable"
    return info


def test_an_image_that_hangs_falls_back_and_says_where(tmp_path: Path) -> None:
    info = failed_trial(patched(tmp_path, ENTRY, 0x07B00913, SPIN))  # li s2, 123
    assert info["slot_b_state"].startswith("hung")
    assert (int(info["crash_pc"], 16), int(info["crash_s2"], 16)) == (ENTRY + 4, 123)


def test_long_an_image_that_crashes_at_its_first_command_falls_back(tmp_path: Path) -> None:
    symbols = subprocess.check_output(["riscv64-unknown-elf-nm", ELF], text=True)
    address = int(re.findall(r"(\w+) t command_serve$", symbols, re.M | re.I)[0], 16)
    info = failed_trial(patched(tmp_path, address, ILLEGAL))
    assert info["slot_b_state"].startswith("crashed")
    assert (info["crash_trap"], int(info["crash_pc"], 16)) == ("illegal instruction", address)


@pytest.mark.parametrize(
    ("words", "state", "cause"),
    [
        ((ILLEGAL,), "crashed", "the firmware crashed"),
        (SLEEP_FOR_EVER, "hung", "the firmware hung"),
        ((NO_INTERRUPTS, SPIN), "hung", "the firmware hung with interrupts off"),
        (FAIL_SELF_TEST, "unfit", "the firmware failed its self-test"),
    ],
    ids=["crash", "sleep", "lockup", "self_test"],
)
def test_long_other_failures_fall_back(
    words: tuple[int, ...], state: str, cause: str, tmp_path: Path
) -> None:
    info = failed_trial(patched(tmp_path, ENTRY, *words))
    assert info["slot_b_state"].startswith(state) and info["booted_because"] == cause


def test_without_a_good_image_recovery_mode_says_why_and_takes_one(tmp_path: Path) -> None:
    flash, console = tmp_path / "f.bin", tmp_path / "console"
    shell("true", *SMALL, "--flash", flash)
    with flash.open("r+b") as file:
        file.seek(SLOT_A_IMAGE + 1000)
        file.write(b"rot!")
    script = f"""cd {tmp_path}
        hca fw info hca0 --json > recovery
        if hca info hca0 2> refusal; then exit 1; fi
        hca fw flash hca0 {LITE} --activate --json > activated
        hca info hca0 --json > info
        hca fw log hca0"""
    log = shell(script, *SMALL, "--flash", flash, "--cold-boot", "--console", console)
    recovery, activated, info = (
        json.loads((tmp_path / name).read_text()) for name in ("recovery", "activated", "info")
    )
    assert recovery["running_sku"] == "recovery"
    assert recovery["slot_a_state"] == "invalid: the image's checksum is wrong"
    assert "recovery mode" in (tmp_path / "refusal").read_text()
    assert activated["running_sku"] == "lite" and activated["slot_b_state"].startswith("kept")
    assert (info["max_vfs"], info["pci_id"]) == (8, "f0ca:0ca2")
    assert "neither slot holds a usable image" in log and "slot B has passed its trial" in log
    assert console.read_bytes() == log.replace("\n", "\r\n").encode()


def test_info_describes_a_file() -> None:
    text = subprocess.check_output([BUILD / "bin/hca", "fw", "info", LITE, "--json"])
    info = json.loads(text)
    assert (info["sku"], info["profile"], info["bytes"]) == ("lite", "small", LITE.stat().st_size)


def test_gdb_breaks_steps_unwinds_and_reads_memory(tmp_path: Path) -> None:
    port = free_port()
    commands = [
        f"target remote localhost:{port}",
        "break device_query",
        f"shell hca info hca0 > {tmp_path}/info 2>&1 &",
        "continue",
        "backtrace",
        "set $before = $pc",
        "stepi",
        'printf "stepped %d\\n", $pc - $before',
        "next",
        "x/s 48",
        "set {int}20 = 0x1234abcd",
        "x/wx 20",
        "x/wx 0xffffff2c",
        "shell hca config-read hca0 0",
        "hbreak hw_dma_write",
        "continue",
        "detach",
    ]
    gdb = ["gdb-multiarch", "-nx", "-batch", str(ELF), *(f"-ex={each}" for each in commands)]
    # GDB needs no verbs, and crashes if a library built with ASan is preloaded.
    script = f"LD_PRELOAD= {shlex.join(gdb)} 2>&1; hca fw info hca0; hca counters hca0 >&2"
    text = shell(script, *SMALL, "--gdb", str(port))
    assert re.search(r"Breakpoint 1\S*, .*device_query", text), text
    assert re.search(r"#\d .* command_serve .*\n#\d .* main ", text), text
    assert "stepped 4" in text and '"full"' in text and "0x1234abcd" in text, text
    assert "Cannot access memory at address 0xffffff2c" in text and "0ca0f0ca" in text, text
    assert re.search(r"Breakpoint 2\S*, ", text) and re.search(r"crashes +0", text), text
    assert "198.18.0.1" in (tmp_path / "info").read_text()
