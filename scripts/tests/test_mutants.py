from pathlib import Path

import pytest

from scripts.mutants.run import Fault, read_faults, try_faults

FAULTS = {"wrong sign": Fault("sum.txt", "+", "-", "finder *")}


def tree_whose_test_passes_if(folder: Path, condition: str, start: str = "[ RUN      ]") -> Path:
    (folder / "sum.txt").write_text("a + b")
    finder = folder / "build/finder"
    finder.parent.mkdir()
    finder.write_text(f"#!/bin/sh\necho '{start} Sum.Adds'\n{condition}\n")
    finder.chmod(0o755)
    return folder


def test_every_fault_still_has_its_place() -> None:
    for fault in read_faults().values():
        text = Path(fault.file).read_text()
        assert fault.planted(text) != text


@pytest.mark.parametrize(
    ("condition", "survivors"), [("grep -q + sum.txt", 0), ("true", 1), ("false", 1)]
)
def test_a_finder_fails_with_the_fault_and_passes_without(
    tmp_path: Path, condition: str, survivors: int
) -> None:
    tree = tree_whose_test_passes_if(tmp_path, condition)
    assert try_faults(tree, FAULTS, ["true"]) == survivors
    assert (tree / "sum.txt").read_text() == "a + b"


def test_a_filter_that_matches_no_test_is_an_error(tmp_path: Path) -> None:
    with pytest.raises(SystemExit, match="runs no test"):
        try_faults(tree_whose_test_passes_if(tmp_path, "true", start="no"), FAULTS, ["true"])
