"""The same binary on Linux's Soft-RoCE, with simulated adapters and with the board."""

import csv
from pathlib import Path

from tb.board.simulated import powered
from tb.guest.machine import Guest, network_card
from tb.interop.simulator import BUILD
from tb.rfdts import board
from tb.rfdts.programs import METHODS, SERVER, dump, number, sequences, simulated

GUEST = "198.19.0.1"
IMAGE = BUILD / "guest/vmlinux", BUILD / "guest/soft-roce.cpio"


def boot(folder: Path) -> Guest:
    return Guest(*IMAGE, folder / "console", network_card(folder / "wire", "52:54:00:00:00:01"))


def set_up(guest: Guest, peer: str, mac: str) -> None:
    """Linux would give ARP one second, which a simulated peer may need."""
    guest.run(f"""
        ip=/usr/bin/ip; $ip link set eth0 up && $ip address add {GUEST}/15 dev eth0 &&
        $ip neighbour replace {peer} lladdr {mac} dev eth0 nud permanent &&
        rdma link add rxe0 type rxe netdev eth0
    """)


def start_server(guest: Guest, records: int) -> None:
    guest.run(f"""
        rfdts serve --listen {GUEST} --out /tmp/run --records {records} 2> /tmp/log & server=$!
        until grep -qs listening /tmp/log; do kill -0 $server || break; sleep 0.1; done
    """)


def recorded(guest: Guest) -> dict[int, list[int]]:
    text = guest.run("wait $server && rfdts dump /tmp/run | cut -d, -f1,2")
    return sequences(list(csv.DictReader(text.splitlines())))


def test_every_method_in_both_directions(tmp_path: Path) -> None:
    expected = {n: list(range(600)) for n in range(len(METHODS))}
    wire = f"--wire={tmp_path / 'wire'}"
    with simulated(tmp_path, "--nodes=1", wire) as site, boot(tmp_path) as guest:
        set_up(guest, SERVER, "02:00:00:01:00:00")
        start_server(guest, 2400)
        server = site.serve("--records=2400")
        for n, method in enumerate(METHODS):
            words = f"--source={n} --method={method} --records=600 --pack=20 --slots=8"
            guest.run(f"rfdts send {SERVER} {words} 2>&1")
            site.start("hca0", "send", GUEST, *words.split()).finish()
        server.finish()
        assert recorded(guest) == expected
    assert sequences(dump(site.recording)) == expected


def test_long_the_board_streams_to_it(tmp_path: Path) -> None:
    flash = board.make_flash(tmp_path / "first-flash", GUEST)
    with powered("ecpix5", tmp_path, flash) as card, boot(tmp_path) as guest:
        with card.frozen():
            set_up(guest, board.ADDRESS, board.MAC)
            start_server(guest, 20000)
        got = recorded(guest)[board.SOURCE]
        said = guest.run("cat /tmp/log")
    assert len(got) == 20000 and got == sorted(set(got))
    assert got[-1] + 1 - got[0] - len(got) == number("# missing", said) <= number("# dropped", said)
