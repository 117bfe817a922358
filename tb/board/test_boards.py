"""Both boards from their pins: power-on, the boot ROM, the PHY, the cable and the serial port."""

import random
import struct
import subprocess
from pathlib import Path

import pytest

from tb.board import roce_peer as peer
from tb.board.simulated import (
    HELLO,
    HOT_RESET,
    READ,
    REFUSED,
    TLP,
    WRITE,
    Board,
    powered,
    slip,
    words,
)
from tb.interop.simulator import BUILD

RAM_BYTES, SERIAL_RAM = 0x24000, 0x21000
RING_BYTES = 0x8000
HOST, LINK, LOCK, NOISE, TIME, LED = (0x40000000 + offset for offset in (0, 4, 8, 12, 16, 24))
ADAPTER, RUN = 0x80000000, b"RUN!"
RESPONDER = BUILD / "board/responder/flash.bin"


def test_ecpix5_cold_boots_answers_ping_and_loses_nothing_of_a_burst(tmp_path: Path) -> None:
    with powered("ecpix5", tmp_path, RESPONDER) as board:
        with board.connect() as wire:
            peer.answer_arp(wire)
            board.await_leds("LED 1 green")
            qpn, key, window = struct.unpack("<3I", board.read(SERIAL_RAM, 12))

            # The whole burst is offered at 100 Gb/s, and nothing is ever sent twice.
            chance = random.Random(1)
            expected = bytearray(16384)
            burst = []
            for psn in range(300):
                data = chance.randbytes(chance.randint(1, chance.choice([8, 1024])))
                at = chance.randint(0, len(expected) - len(data))
                expected[at : at + len(data)] = data
                reth = peer.reth(window + at, key, len(data))
                burst.append(peer.packet(peer.WRITE_ONLY, qpn, psn, reth + data))
            reth = peer.reth(window, key, len(expected))
            peer.send(wire, *burst, peer.packet(peer.READ_REQUEST, qpn, len(burst), reth))

            found = b""
            while len(found) < len(expected):
                response = peer.next_packet(wire)
                assert response.syndrome < 0x20, f"a NAK for PSN {response.psn}"
                found += response.payload
            assert found == expected
            assert board.read(window, 64) == expected[:64]
        board.assert_answers_ping()


def test_ecpix5_serves_its_serial_port_with_an_empty_flash(tmp_path: Path) -> None:
    (tmp_path / "empty").write_bytes(b"\xff" * (8 << 20))
    with powered("ecpix5", tmp_path, tmp_path / "empty") as board:
        assert board.call(HELLO) == bytes([1, 1])
        data = b"\xc0\xdb\xdc\xdd" + random.Random(1).randbytes(60)
        board.write(RAM_BYTES + RING_BYTES - 60, data)
        assert board.read(RAM_BYTES + RING_BYTES - 60, 64) == data[:60] + bytes(4)
        assert board.read(ADAPTER, 4) == b"OHCA"
        assert board.read_word(NOISE) != board.read_word(NOISE)
        assert board.read_word(TIME) < board.read_word(TIME)

        # The boot ROM's recovery mode answers QUERY_DEVICE with IN_RECOVERY.
        while not board.read_word(ADAPTER + 8):
            pass
        assert board.read_word(LOCK) == 1
        board.write(SERIAL_RAM, words(1, 0, 0, 0))
        board.write(ADAPTER + 0x10, words(SERIAL_RAM, 0, 1))
        while (control := board.read_word(ADAPTER + 0x18)) & 1:
            pass
        assert control >> 8 == 33

        # A program straight into RAM waits for the lock, and then lights the LED:
        # lui a0, 0x40000; lw a1, 8(a0); beqz a1, -4; li a1, 4; sw a1, 24(a0); j 0
        board.write(0, words(0x40000537, 0x00852583, 0xFE058EE3, 0x00400593, 0x00B52C23, 0x6F))
        assert board.read_word(HOST) == 0
        board.write(HOST, RUN)
        assert (board.read(HOST, 4), board.read_word(LED)) == (RUN, 0)
        board.write(LOCK, words(0))
        assert (board.read_word(LED), board.read_word(LOCK)) == (4, 0)
        board.write(HOST, words(0))
        assert board.read_word(LOCK) == 1


def test_long_a_damaged_or_overlong_frame_does_nothing_and_a_wrong_one_is_refused(
    tmp_path: Path,
) -> None:
    place = 140 * 1024  # In the part of RAM that the host's program leaves alone.
    with powered("ecpix5", tmp_path) as board:
        board.write(place, words(7))
        body = words(WRITE, place, 8)
        board.send(slip(body).replace(b"\x08", b"\x09", 1))
        board.send(slip(body + b"x") + slip(b"") + slip(body + bytes(4 * 510)) + slip(body)[:-3])
        assert board.read_word(place) == 7
        board.call(READ, outcome=REFUSED)
        board.call(TLP, words(place, 8, 0, 0), outcome=REFUSED)
        assert board.read_word(place) == 7


def configure(board: Board, offset: int, value: int | None = None) -> int:
    """A config access to the PF, asked again for as long as the adapter says to."""
    head = words(0x04000001 if value is None else 0x44000001, 0x0000550F, 0x01000000 | offset, 0)
    while True:
        board.call(TLP, head if value is None else head + words(value))
        completion = board.next_tlp()
        dword0, dword1, dword2 = struct.unpack_from("<3I", completion)
        assert (dword0 >> 24 & 0x1F, dword2 >> 8 & 0xFF) == (0x0A, 0x55)
        if (status := dword1 >> 13 & 7) != 2:
            assert status == 0
            return int.from_bytes(completion[16:], "little")


def read_memory(board: Board, address: int) -> bytes:
    board.call(TLP, words(1, 0x0000660F, address, 0))
    return board.next_tlp()[16:]


def test_ecpix5_sriov_carries_tlps_on_its_serial_port(tmp_path: Path) -> None:
    bar, mailbox = 0x10000000, 0x2000
    with powered("ecpix5-sriov", tmp_path) as board:
        assert board.call(HELLO) == bytes([2, 1])
        board.call(READ, words(0), 1, outcome=REFUSED)
        board.call(TLP, words(1, 2, 3), outcome=REFUSED)
        assert configure(board, 0) not in (0, 0xFFFFFFFF)
        for offset, value in ((0x10, bar), (0x14, 0), (4, 6)):
            configure(board, offset, value)
        assert read_memory(board, bar) == b"OHCA"

        # QUERY_DEVICE: the adapter reads its mailbox, and writes the reply there.
        board.call(TLP, words(0x40000003, 0xFF, bar + 0x10, 0, mailbox, 0, 1))
        dword0, dword1, address, _ = struct.unpack("<4I", board.next_tlp())
        assert (dword0 >> 24, address) == (0, mailbox)
        size = 4 * (dword0 & 0x3FF)
        completion = words(0x4A000000 | size // 4, size, dword1 & 0xFFFFFF00, 0)
        board.call(TLP, completion + words(1).ljust(size, b"\0"))
        reply = board.next_tlp()
        assert reply[3] == 0x40 and len(reply) == 16 + 4 * reply[0]
        assert reply[16:24][::-1].hex() == "000000fffe010000", "the GUID"

        board.call(HOT_RESET)
        board.tlps.clear()
        assert configure(board, 4) & 0xFFFF == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [([], 2, "--flash FILE is needed"), (["--flash=missing"], 1, "no flash file missing")],
)
def test_the_simulator_names_what_is_wrong_with_a_call(
    arguments: list[str], status: int, cause: str
) -> None:
    command = [str(BUILD / "bin/hca-sim-ecpix5"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status and cause in result.stderr
