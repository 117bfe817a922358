"""Reads what Yosys, `size` and the recording tests leave in the sweep's folder."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STORAGES = ["mixed", "flip-flops", "SRAM", "firmware"]  # By profile_pkg::VfStorage.
NAND_EQUIVALENTS = {"$_NAND_": 1.0, "$_NOR_": 1.0, "$_NOT_": 0.5, "$_DFF_P_": 6.0}


@dataclass(frozen=True)
class Point:
    storage: int
    vfs: int
    flip_flops: int
    luts: int
    gates: int
    ram_bits: int
    firmware_bytes: int


@dataclass(frozen=True)
class State:
    """What a whole adapter stores. Its RAM bits include those that hold the firmware's bytes."""

    flip_flops: int
    ram_bits: int
    firmware_bytes: int


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def logic_cells(path: Path) -> dict[str, int]:
    counts: dict[str, int] = load(path)["design"]["num_cells_by_type"]
    return {kind: count for kind, count in counts.items() if kind not in ("$mem_v2", "$scopeinfo")}


def cells_of(path: Path) -> list[dict[str, Any]]:
    return [cell for module in load(path)["modules"].values() for cell in module["cells"].values()]


def ram_bits(cells: list[dict[str, Any]]) -> int:
    memories = [cell["parameters"] for cell in cells if cell["type"] == "$mem_v2"]
    return sum(memory["WIDTH"] * memory["SIZE"] for memory in memories)


def read_state(folder: Path) -> State:
    cells = cells_of(folder / "state.json")
    sections = re.findall(r"^\.(?:bss|noinit) +(\d+)", (folder / "image.txt").read_text(), re.M)
    return State(
        flip_flops=sum(cell["parameters"]["WIDTH"] for cell in cells if "dff" in cell["type"]),
        ram_bits=ram_bits(cells),
        firmware_bytes=sum(map(int, sections)),
    )


def read_point(folder: Path) -> Point:
    storage, vfs = map(int, re.findall(r"\.(\d+)", folder.name))
    luts = logic_cells(folder / "luts.json")
    gates = logic_cells(folder / "gates.json")
    _, data, bss, *_ = (folder / "firmware.txt").read_text().splitlines()[1].split()
    return Point(
        storage=storage,
        vfs=vfs,
        flip_flops=sum(count for kind, count in luts.items() if "DFF" in kind),
        luts=luts["$lut"],
        gates=round(sum(NAND_EQUIVALENTS[kind] * count for kind, count in gates.items())),
        ram_bits=ram_bits(cells_of(folder / "memories.json")),
        firmware_bytes=int(data) + int(bss),
    )


def read_record(path: Path) -> dict[str, str]:
    """The properties that the only test of a GoogleTest run recorded."""
    [suite] = load(path)["testsuites"]
    [test] = suite["testsuite"]
    return dict(test)
