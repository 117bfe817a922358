"""Fetches Debian's stock kernel, its headers and a static busybox into a folder. Needs no root.

FOLDER/root holds the unpacked packages, and FOLDER/vmlinux the kernel as an ELF file, which spares
an emulated processor ten seconds of decompression. FOLDER/headers is what kbuild calls KDIR.
"""

import lzma
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

XZ_MAGIC = b"\xfd7zXZ\x00"


def tool(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def download(folder: Path, *apt_options: str) -> None:
    def needs(package: str, pattern: str) -> list[str]:
        depends = tool("apt-cache", *apt_options, "depends", package)
        if found := re.findall(rf"Depends: (linux-(?:{pattern})-\S+)", depends):
            return found
        raise subprocess.CalledProcessError(1, "apt-cache", stderr=f"no {package} is listed")

    kernel = needs("linux-image-amd64", "image")[0]
    headers = kernel.replace("image", "headers")
    packages = [kernel, headers, *needs(headers, "headers|kbuild"), "busybox-static"]
    tool("apt-get", *apt_options, "download", *packages, cwd=folder)


def download_with_fresh_lists(folder: Path) -> None:
    """The system's package lists may be missing or stale, and only root can update those."""
    (folder / "lists/partial").mkdir(parents=True)
    options = (f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}")
    tool("apt-get", *options, "update")
    download(folder, *options)


def uncompressed(vmlinuz: bytes) -> bytes:
    """Or the file as it is, which QEMU boots too, if it is not packed with xz."""
    start = vmlinuz.find(XZ_MAGIC)
    try:
        return lzma.LZMADecompressor().decompress(vmlinuz[start:]) if start >= 0 else vmlinuz
    except lzma.LZMAError:
        return vmlinuz


def release(folder: Path) -> str:
    """Of the kernel in a folder that fetch() has filled."""
    return next((folder / "root/boot").glob("vmlinuz-*")).name.removeprefix("vmlinuz-")


def kmod(program: str) -> str:
    """Finds one of kmod's programs, which are not on an ordinary user's PATH."""
    return shutil.which(program) or f"/sbin/{program}"


def link_headers(folder: Path) -> None:
    """Their Makefile includes that of its sibling by the path at which apt would install it."""
    headers = Path("root/usr/src") / f"linux-headers-{release(folder)}"
    makefile = folder / headers / "Makefile"
    sibling = "$(dir $(realpath $(lastword $(MAKEFILE_LIST))))../"
    makefile.write_text(makefile.read_text().replace("/usr/src/", sibling))
    (folder / "headers").unlink(missing_ok=True)
    (folder / "headers").symlink_to(headers)


def fetch(folder: Path) -> None:
    root = folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        packages = Path(name).resolve()
        try:
            download(packages)
        except subprocess.CalledProcessError:
            download_with_fresh_lists(packages)
        for package in packages.glob("*.deb"):
            tool("dpkg-deb", "--extract", package, root)
    tool(kmod("depmod"), "--basedir", root, release(folder))
    link_headers(folder)
    vmlinuz = root / f"boot/vmlinuz-{release(folder)}"
    (folder / "vmlinux").write_bytes(uncompressed(vmlinuz.read_bytes()))


if __name__ == "__main__":
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        sys.exit("the guest is made of this system's own programs, so it needs Debian on x86-64")
    try:
        fetch(Path(sys.argv[1]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"cannot fetch the guest's kernel: {error}\n{error.stderr}")
