"""The ecpix5 as it is shipped: its host's program against Soft-RoCE, and hca on its serial port."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

from tb.board.simulated import PATIENCE_S, Board, powered
from tb.guest.machine import Guest, network_card
from tb.interop.simulator import BUILD
from tb.interop.soft_roce.programs import tolerant

ADDRESS, MAC = "198.19.0.2", "02:00:00:01:00:00"
GUEST_SETUP = f"""
    /usr/bin/ip link set eth0 mtu 4200 up && /usr/bin/ip address add 198.19.0.1/15 dev eth0 &&
    /usr/bin/ip neighbour replace {ADDRESS} lladdr {MAC} dev eth0 nud permanent &&
    rdma link add rxe0 type rxe netdev eth0
"""  # Linux would give ARP one second, which a simulated board may need.


def run_hca(*words: str | Path) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [BUILD / "bin/hca", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=10 * PATIENCE_S)


def hca(board: Board, subcommand: str, *operands: str | Path) -> Any:
    result = run_hca(*subcommand.split(), board.folder / "serial", *operands, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_long_soft_roce_uses_both_services_at_an_address_kept_in_flash(tmp_path: Path) -> None:
    (tmp_path / "first").mkdir()
    with powered("ecpix5", tmp_path / "first") as board:
        assert hca(board, "set", f"ip={ADDRESS}")["ip"] == ADDRESS  # While it is still booting.
        assert "the host's program has been started" in hca(board, "fw log")["log"]

    with powered("ecpix5", tmp_path, tmp_path / "first/flash") as board:
        image = BUILD / "guest/vmlinux", BUILD / "guest/soft-roce.cpio"
        card = network_card(tmp_path / "wire", "52:54:00:00:00:01")
        with Guest(*image, tmp_path / "console", card) as guest:
            guest.run(GUEST_SETUP)
            board.await_leds("LED 1 green")
            pings = guest.run(tolerant(f"rping -c -a {ADDRESS} -v -V -C 3 -S 3000"))
            assert pings.count("ping data: rdma-ping-") == 3
            guest.run(f"""
                head -c 16384 /dev/urandom > /tmp/sent && hca-window {ADDRESS} write < /tmp/sent &&
                hca-window {ADDRESS} read | cmp - /tmp/sent
            """)
            assert "REJECTED" in guest.run(f"rping -c -a {ADDRESS} -p 1 -C 1 2>&1 || true")

        info, counters = hca(board, "info"), hca(board, "counters")
        assert (info["profile"], info["ip"]) == ("edge", ADDRESS)
        assert counters["rx_packets"] > 16
        assert counters["rx_overflows"] == counters["rx_bad_icrc"] == 0


@pytest.mark.parametrize("server", ["none", "198.19.0.1"])
def test_long_more_peers_than_the_host_holds_displace_the_oldest(
    tmp_path: Path, server: str
) -> None:
    with powered("ecpix5", tmp_path) as board:
        board.await_leds("LED 1 green")
        hca(board, "set", f"ip={ADDRESS}", f"server={server}")
        image = BUILD / "guest/vmlinux", BUILD / "guest/soft-roce.cpio"
        card = network_card(tmp_path / "wire", "52:54:00:00:00:01")
        with Guest(*image, tmp_path / "console", card) as guest:
            guest.run(GUEST_SETUP)
            for peer in range(8):  # Each falls silent, and keeps its connection.
                guest.run(f"""
                    log=/tmp/{peer}; rping -c -a {ADDRESS} -v -S 4096 > $log 2>&1 &
                    until grep -q 'ping data' $log; do kill -0 $! || break; sleep 0.2; done
                    kill -STOP $!
                """)
            pings = guest.run(tolerant(f"rping -c -a {ADDRESS} -v -V -C 1 -S 4096"))
            assert pings.count("ping data") == 1


def test_long_hca_flashes_a_board_whose_flash_is_empty(tmp_path: Path) -> None:
    (tmp_path / "empty").write_bytes(b"\xff" * (8 << 20))
    with powered("ecpix5", tmp_path, tmp_path / "empty") as board:
        refused = run_hca("info", tmp_path / "serial")
        assert refused.returncode == 1 and "recovery mode" in refused.stderr
        hca(board, "fw flash", BUILD / "firmware/ecpix5/full.img", "--activate")
        board.await_leds("LED 1 green")
        assert hca(board, "info")["ip"] == "198.18.0.1"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["info", "/dev/null"], "not a serial port"),
        (["counters", "./absent"], "No such file"),
        (["config-dump", "/dev/null"], "no config space"),
    ],
)
def test_hca_names_what_is_wrong_with_a_port(words: list[str], cause: str) -> None:
    result = run_hca(*words)
    assert result.returncode == 1 and cause in result.stderr
