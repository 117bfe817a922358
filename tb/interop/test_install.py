"""What `make install` and `make dist` give runs where the checkout cannot be seen."""

import os
import subprocess
from pathlib import Path

from tb.interop.simulator import BUILD

VERSION = Path("VERSION").read_text().strip()
BUILD_NAME = BUILD.relative_to(Path.cwd())


def without_the_checkout(script: str, prefix: Path) -> subprocess.CompletedProcess[str]:
    setup = """mount -t tmpfs nothing . && cd "$1/.." &&
        export PATH="$1/bin:$PATH" PKG_CONFIG_PATH="$1/lib/pkgconfig" || exit
    """
    command = ["unshare", "-Urm", "sh", "-ec", setup + script, "sh", str(prefix)]
    return subprocess.run(command, capture_output=True, text=True)


def archive() -> Path:
    return next((BUILD_NAME / "dist").glob(f"openhca-{VERSION}-*.tar.gz"))


def unpack(prefix: Path) -> Path:
    prefix.mkdir()
    subprocess.run(["tar", "-xf", archive(), "-C", prefix, "--strip-components=1"], check=True)
    return prefix


def install(home: Path, name: str) -> Path:
    """Other tests are using what is built, so make may not renew it."""
    make = ["make", f"--old-file={archive()}", "install", f"PREFIX=~/{name}", f"BUILD={BUILD_NAME}"]
    subprocess.run(make, env={"HOME": str(home), "PATH": os.environ["PATH"]}, check=True)
    return home / name


def test_the_programs_run_and_the_library_links(tmp_path: Path) -> None:
    (tmp_path / "example.c").write_text(Path("sw/examples/rfdts_stream.c").read_text())
    result = without_the_checkout(
        """pkg-config --modversion librfdts
        cc -o example example.c $(pkg-config --cflags --libs librfdts)
        hca-sim --profile small -- sh -c 'hca info hca1 && ./example 198.18.0.1'""",
        unpack(tmp_path / "prefix"),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith(VERSION) and "198.18.16.1" in result.stdout


def test_what_needs_the_checkout_says_so(tmp_path: Path) -> None:
    prefix = install(tmp_path, "a user's prefix")
    for option, advice in (("--guest", "make install-guest"), ("--wave w.fst", "checkout")):
        result = without_the_checkout(f"hca-sim --profile small {option} -- true", prefix)
        assert (result.returncode, advice in result.stderr) == (1, True), result.stderr


def test_long_the_guest_runs_from_an_installation(tmp_path: Path) -> None:
    prefix = tmp_path / "it's here"
    subprocess.run(["make", "install-guest", f"PREFIX={prefix}", f"BUILD={BUILD_NAME}"], check=True)
    result = without_the_checkout(
        "hca-sim --guest --nodes 1 -- sh -c 'ibv_devices > devices' < /dev/null", prefix
    )
    assert result.returncode == 0, result.stderr
    assert "hca0" in (tmp_path / "devices").read_text()
