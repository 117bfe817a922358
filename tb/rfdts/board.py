"""The simulated ecpix5 as a sender. As a program, it measures the rate that the board sustains."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tb.board.simulated import Board, powered
from tb.interop.simulator import BUILD
from tb.rfdts.programs import SERVER, Site, dump, number, simulated

ADDRESS, MAC, SOURCE = "198.19.0.2", "02:00:00:02:00:00", 2
RECORD_BITS, TURN_NS = 256, 296


def make_flash(path: Path, server: str) -> Path:
    """The board's own, with these addresses kept in it. That is quicker than its serial port."""
    path.write_bytes((BUILD / "board/ecpix5/flash.bin").read_bytes().ljust(8 << 20, b"\xff"))
    simulator = [str(BUILD / "bin/hca-sim"), "--profile=edge", "--nodes=1", f"--flash={path}"]
    settings = [f"ip={ADDRESS}", f"mac={MAC}", f"server={server}"]
    subprocess.run([*simulator, "--", "hca", "set", "hca0", *settings, "--keep"], check=True)
    return path


@contextmanager
def cabled(folder: Path) -> Iterator[tuple[Site, Board]]:
    """A board that has just been switched on, and an adapter at the address of its server."""
    flash = make_flash(folder / "first-flash", SERVER)
    with (
        simulated(folder, "--nodes=1", f"--wire={folder / 'far'}") as site,
        powered("ecpix5", folder, flash) as board,
    ):
        ends = [f"UNIX-CONNECT:{name}" for name in ("wire", "far")]
        with subprocess.Popen(["socat", *ends], cwd=folder) as cable:
            try:
                yield site, board
            finally:
                cable.terminate()


def main() -> None:
    records = 200_000
    with tempfile.TemporaryDirectory() as folder, cabled(Path(folder)) as (site, _):
        said = site.serve(f"--records={records}").finish()
        times = [int(row["time_ns"]) for row in dump(site.recording)]
    rate = 1000 * RECORD_BITS * (records - 1) / (times[-1] - times[0])
    print(f"\nFrom the board: {rate:.0f} Mb/s of records over {records:,} of them (target 830)")
    print(
        f"It made {1000 * RECORD_BITS / TURN_NS:.0f} Mb/s, and dropped", number("# dropped", said)
    )


if __name__ == "__main__":
    main()
