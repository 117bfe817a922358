"""Cases that run Debian's own programs. In each, `a` is the client."""

import re
from concurrent.futures import ThreadPoolExecutor

from tb.interop.soft_roce.side import Side

PINGS, PING_BYTES = 3, 3001


def tolerant(rping: str) -> str:
    """A script that fails as that command line does, but for a race of rping's own on Linux: when
    all is done, its event thread may come to read a channel that the main thread has closed."""
    return f"""(
        said=$({rping} 2>&1) && status=0 || status=$?
        printf '%s\\n' "$said"
        case $said in *'DISCONNECT EVENT'*'rdma_get_cm_event: Bad file descriptor'*) exit 0;; esac
        exit $status
    )"""


def ping(a: Side, b: Side) -> None:
    a.run(f"ping -c 1 -W {a.patience // 2:.0f} -s 1001 -I {a.name_for(a)} {a.name_for(b)}")


def rping(a: Side, b: Side) -> None:
    """Linux does not repeat the DREQ of a program that has exited. So if the wire loses that, the
    server never hears of the end, and the whole case has another try."""
    tries = 3 if a.is_rxe and a.wire_is_faulty else 1
    assert any(rping_ends(a, b) for _ in range(tries)), "the server was not disconnected"


def rping_ends(a: Side, b: Side) -> bool:
    """Through both connection managers. The client tries again if the server does not listen yet,
    or if a neighbour's answer takes more than the second that it is given."""
    program = f"timeout {a.patience // 2:.0f} rping -v -V -C {PINGS} -S {PING_BYTES}"
    program += f" -p {a.random.randrange(10000, 30000)}"
    client = f"{program} -c -I {a.name_for(a)} -a {a.name_for(b)}"
    listener = f"{program} -s -a {b.name_for(b)}"
    client = (tolerant(client) if a.is_rxe else client) + " 2>&1; echo status $?"
    if not b.is_rxe:
        listener += " || { [ $? = 124 ] && echo timed out; }"
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(b.run, tolerant(listener) if b.is_rxe else listener)
        while re.search("EVENT_(REJECTED|ADDR_ERROR)", report := a.run(client)):
            if server.done():
                break
    assert report.count("ping data: rdma-ping-") == PINGS and "status 0" in report, report
    assert server.result().count("ping data: rdma-ping-") == PINGS
    return "timed out" not in server.result()
