from pathlib import Path

from scripts.mutants.run import read_faults


def test_every_fault_still_has_its_place() -> None:
    for fault in read_faults().values():
        text = Path(fault.file).read_text()
        assert fault.planted(text) != text
