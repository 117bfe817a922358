"""Plants each fault of faults.toml in a copy of the project, and checks that a test finds it."""

import argparse
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 1200


@dataclass(frozen=True)
class Fault:
    file: str
    sound: str
    faulty: str
    found_by: str

    def planted(self, text: str) -> str:
        if text.count(self.sound) != 1:
            raise ValueError(f"{self.file} holds {self.sound!r} {text.count(self.sound)} times")
        return text.replace(self.sound, self.faulty)


def read_faults() -> dict[str, Fault]:
    listed = tomllib.loads(Path(__file__).with_name("faults.toml").read_text())
    return {name: Fault(**fields) for name, fields in listed.items()}


def first_failure(tree: Path, fault: Fault, make: list[str]) -> str | None:
    """The name of the test that fails, if one does."""
    program, tests = f"build/{fault.found_by}".split()
    built = subprocess.run([*make, program], cwd=tree, capture_output=True, text=True)
    if built.returncode != 0:
        sys.exit(f"mutants: cannot build {program}:\n{built.stdout}{built.stderr}")
    command = [program, "--gtest_fail_fast", f"--gtest_filter={tests}-Long*"]
    result = subprocess.run(
        command, cwd=tree, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    if result.returncode == 0:
        return None
    failed = re.findall(r"\[  FAILED  \] (\S+\.\w+)", result.stdout)
    return str((failed or re.findall(r"\[ RUN      \] (\S+)", result.stdout))[-1])


def main() -> int:
    parser = argparse.ArgumentParser(prog="mutants", description=__doc__)
    parser.add_argument("tree", type=Path, help="the copy, whose tests pass")
    parser.add_argument("--only", default="", help="a regular expression for 'FILE NAME'")
    parser.add_argument("make", nargs="+", help="the command that builds there")
    options = parser.parse_intermixed_args()
    faults = {
        name: fault
        for name, fault in read_faults().items()
        if re.search(options.only, f"{fault.file} {name}")
    }
    if not faults:
        parser.error(f"no fault matches '{options.only}'")

    survivors = 0
    for name, fault in faults.items():
        file = options.tree / fault.file
        sound = file.read_text()
        try:
            file.write_text(fault.planted(sound))
            finder = first_failure(options.tree, fault, options.make)
        finally:
            file.write_text(sound)
        survivors += finder is None
        print(f"  {name:36} {finder or 'SURVIVES'}", flush=True)
    print(f"{len(faults) - survivors} found, {survivors} survived")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
