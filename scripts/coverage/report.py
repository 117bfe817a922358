"""Reports the line coverage of rtl/ from the counts that Verilator's models have written.

Verilator counts each block and each arm of an `if` or `case`, and lists the lines of each. A line
is covered if every such piece that lists it has run, in any instance, profile or test. Continuous
assignments have no count.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path


def read_pieces(files: Iterable[Path]) -> set[tuple[str, bool]]:
    """Each piece's description, with whether it has run."""
    pieces = set()
    for file in files:
        for line in file.read_text().splitlines():
            if line.startswith("C '"):
                description, _, count = line[3:].rpartition("' ")
                pieces.add((description, count != "0"))
    return pieces


def numbers(ranges: str) -> Iterator[int]:
    for part in filter(None, ranges.split(",")):
        first, _, last = part.partition("-")
        yield from range(int(first), int(last or first) + 1)


def covered_lines(pieces: set[tuple[str, bool]]) -> dict[str, dict[int, bool]]:
    has_run: dict[tuple[str, ...], bool] = defaultdict(bool)
    for description, ran in pieces:
        fields = dict(field.split("\2") for field in description.split("\1")[1:])
        fields["f"] = str(Path(fields["f"]))  # A file found through -y has a doubled slash.
        has_run[tuple(fields.get(key, "") for key in ("f", "S", "l", "n", "o"))] |= ran

    files: dict[str, dict[int, bool]] = defaultdict(dict)
    for (path, ranges, *_), ran in has_run.items():
        for number in numbers(ranges) if path.startswith("rtl/") else ():
            files[path][number] = files[path].get(number, True) and ran
    return files


def percent(lines: list[bool]) -> str:
    return f"{100 * sum(lines) / len(lines):5.1f}%  {sum(lines):5} of {len(lines):5}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="coverage", description=__doc__)
    parser.add_argument("counts", type=Path, help="a folder of the models' files")
    parser.add_argument("missed", type=Path, help="gets each line that is not covered")
    options = parser.parse_args()
    files = covered_lines(read_pieces(options.counts.iterdir()))
    if not files:
        sys.exit(f"coverage: {options.counts} holds no counts of rtl/")

    folders: dict[str, list[bool]] = defaultdict(list)
    with options.missed.open("w") as missed:
        for path, lines in sorted(files.items()):
            folders["/".join(Path(path).parts[:2])] += lines.values()
            text = Path(path).read_text().splitlines()
            for number in sorted(number for number, ran in lines.items() if not ran):
                print(f"{path}:{number}: {text[number - 1].strip()}", file=missed)
    for folder, covered in folders.items():
        print(f"  {folder:14} {percent(covered)}")
    print(f"  {'all':14} {percent([each for covered in folders.values() for each in covered])}")
    print(f"The other lines are in {options.missed}")


if __name__ == "__main__":
    main()
