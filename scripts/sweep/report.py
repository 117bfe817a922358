"""Prints the sweep's page, and writes FOLDER/plot.txt for its plot.

report FOLDER ADAPTER WITH-HALF-ITS-VFS WITH-HALF-ITS-QPS POINT...
"""

import sys
from dataclasses import astuple
from pathlib import Path

from scripts.sweep.results import STORAGES, Point, read_point, read_record, read_state
from scripts.sweep.tier_map import FIRMWARE, tier_map

FIGURES = ["Flip-flops", "LUT4", "Equivalent gates", "RAM bits", "Firmware bytes"]
MOST_FLIP_FLOPS_PER_VF = 4
PROBES = {"Constants, the PF": 0x000, "MSI-X control": 0x050, "Status": 0x004, "AER": 0x144}


def table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def figures(point: Point) -> tuple[int, ...]:
    return astuple(point)[2:]


def per_added_vf(series: list[Point]) -> list[float]:
    first, last = series[0], series[-1]
    pairs = zip(figures(first), figures(last), strict=True)
    return [(high - low) / (last.vfs - first.vfs) for low, high in pairs]


def plot_data(all_series: list[list[Point]]) -> str:
    return "\n\n\n".join(
        "\n".join(
            [name]
            + [f"{p.vfs} {p.flip_flops} {p.gates} {p.ram_bits} {p.firmware_bytes}" for p in series]
        )
        for name, series in zip(STORAGES, all_series, strict=True)
    )


def adapter_table(folder: Path, names: list[str]) -> str:
    whole = astuple(read_state(folder / names[0]))
    rows = [["", "Flip-flops", "RAM bits", "Firmware bytes"]]
    rows.append([f"All of `{names[0]}`", *(f"{figure:,}" for figure in whole)])
    for label, name in zip(("Each VF", "Each QP"), names[1:], strict=True):
        half = int(name.rpartition(".")[2])
        pairs = zip(whole, astuple(read_state(folder / name)), strict=True)
        rows.append([label, *(f"{(high - low) / half:,.2f}" for high, low in pairs)])
    return table(rows)


def page(
    adapter: str,
    all_series: list[list[Point]],
    tiers: list[dict[str, str]],
    firmware: dict[str, str],
) -> str:
    added = [["Storage", *FIGURES]]
    totals = [["Storage", "VFs", *FIGURES]]
    latency = [["Storage", *PROBES]]
    for name, series, record in zip(STORAGES, all_series, tiers, strict=True):
        added.append([name, *(f"{figure:,.1f}" for figure in per_added_vf(series))])
        totals += [[name, *(f"{n:,}" for n in (point.vfs, *figures(point)))] for point in series]
        cycles = [record["vf"].split()[offset // 4] for offset in PROBES.values()]
        latency.append([name, *(firmware["idle_cycles"] if c == FIRMWARE else c for c in cycles)])
    return f"""\
# What a VF and a QP cost

`make synth-sweep` measures this page, and `make sweep-docs` copies it here.

## The whole adapter

{adapter}

These are the differences from a `card` with half the VFs, and from one with half the QPs, as Yosys
infers them before it maps any logic. Every memory counts as RAM, however small. The firmware's
bytes are its variables, in a RAM whose size is the same in all three. A QP also draws on pools that
a profile sizes apart: CQs, keys, ring pages, send records and read records.

## Config space

The rest of this page covers only `config_space` of `card`: config registers, address decoding,
MSI-X tables, errors and resets. [PCIe](pcie.md#config-space) explains the choices of storage.

For each added VF, from the fewest to the most:

{table(added)}

![Flip-flops, gates, RAM bits and firmware bytes against the number of VFs](vf-cost.svg)

{table(totals)}

Yosys maps the block to no particular technology: once to 4-input LUTs, and once to 2-input gates,
where a NAND or NOR counts 1, an inverter 0.5 and a flip-flop 6. Memories are outside both counts.
The mapping is quick rather than tight, and its figures vary a little with the build of Yosys.
RAM bits include the MSI-X tables, which are SRAM in every choice. Firmware bytes are the data of
`firmware/config.c`.

## Latency

Cycles from a VF's config read entering the TLP port to its completion leaving it:

{table(latency)}

Firmware's figure is the worst of 12 reads of AER on the whole `card`, idle after other work; Status
takes the same path and is not timed apart. While firmware creates, connects and destroys another
VF's objects, the worst of {firmware["busy_reads"]} reads takes {firmware["busy_cycles"]} cycles.
A config access interrupts a command, and reads made back to back keep their handler in the cache.

## Which tier serves each register

The slowest tier that a read of the dword waits for, as the RTL answered it. Constants count as
flip-flops. A VF's Bus Master Enable is a flip-flop in every choice.

{table(tier_map(tiers))}
"""


def main(folder: Path, names: list[str]) -> None:
    adapter = adapter_table(folder, names[:3])
    points = [read_point(folder / name) for name in names[3:]]
    storages = range(len(STORAGES))
    all_series = [[point for point in points if point.storage == s] for s in storages]
    flip_flops = per_added_vf(all_series[0])[0]
    if flip_flops > MOST_FLIP_FLOPS_PER_VF:
        sys.exit(f"a VF costs {flip_flops:.1f} flip-flops, over {MOST_FLIP_FLOPS_PER_VF}")
    (folder / "plot.txt").write_text(plot_data(all_series) + "\n", encoding="utf-8")
    tiers = [read_record(folder / f"tiers{s}.json") for s in storages]
    print(page(adapter, all_series, tiers, read_record(folder / "firmware.json")), end="")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
