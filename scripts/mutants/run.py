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


def first_failure(tree: Path, found_by: str, make: list[str]) -> str | None:
    """The name of the test that fails, if one does, of a program and its filter."""
    program, tests = f"build/{found_by}".split()
    built = subprocess.run([*make, program], cwd=tree, capture_output=True, text=True)
    if built.returncode != 0:
        sys.exit(f"mutants: cannot build {program}:\n{built.stdout}{built.stderr}")
    command = [program, "--gtest_fail_fast", f"--gtest_filter={tests}-Long*"]
    result = subprocess.run(
        command, cwd=tree, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    started = re.findall(r"\[ RUN      \] (\S+)", result.stdout)
    if not started:
        sys.exit(f"mutants: {found_by} runs no test:\n{result.stdout}{result.stderr}")
    if result.returncode == 0:
        return None
    return str((re.findall(r"\[  FAILED  \] (\S+\.[\w/]+)", result.stdout) or started)[-1])


def try_faults(tree: Path, faults: dict[str, Fault], make: list[str]) -> int:
    """How many faults no test finds. A test that fails without the fault has found nothing."""
    finders = {}
    for name, fault in faults.items():
        file = tree / fault.file
        sound = file.read_text()
        try:
            file.write_text(fault.planted(sound))
            test = first_failure(tree, fault.found_by, make)
        finally:
            file.write_text(sound)
        print(f"  {name:36} {test or 'SURVIVES'}", flush=True)
        if test:
            finders[name] = f"{fault.found_by.split()[0]} {test}"
    found = 0
    for name, finder in finders.items():
        if first_failure(tree, finder, make):
            print(f"  {name:36} SURVIVES: {finder} fails without it too", flush=True)
        else:
            found += 1
    return len(faults) - found


def main() -> int:
    parser = argparse.ArgumentParser(prog="mutants", description=__doc__)
    parser.add_argument("tree", type=Path, help="the copy")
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

    survivors = try_faults(options.tree, faults, options.make)
    print(f"{len(faults) - survivors} found, {survivors} survived")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
