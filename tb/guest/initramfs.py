"""Builds a guest's whole file system: busybox, kernel modules, and programs of this system."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tb.guest.kernel import kmod, release, tool

BASE_MODULES = ["virtio_pci", "virtio_console", "virtio_net"]


def install(source: Path, tree: Path, path: str | Path) -> None:
    target = tree / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def install_libraries(program: Path, tree: Path) -> None:
    # ldd fails on a file that is not linked dynamically, and then there is nothing to add.
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        install(Path(library), tree, library)


def install_modules(kernel: Path, names: list[str], tree: Path) -> None:
    """With those that they need. Their file names sort in the order of loading."""
    modprobe = (kmod("modprobe"), "--config=/dev/null", "--show-depends", "--all")
    plan = tool(*modprobe, "-d", kernel / "root", "-S", release(kernel), *names)
    for place, file in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
        install(Path(file), tree, f"modules/{place:03}-{Path(file).name}")


def build(options: argparse.Namespace, tree: Path) -> None:
    install(next(options.kernel.glob("root/**/bin/busybox")), tree, "bin/busybox")
    install(options.init, tree, "init")
    (tree / "init").chmod(0o755)
    install_modules(options.kernel, BASE_MODULES + options.modules, tree)
    for name in options.programs:
        program = Path(shutil.which(name) or name)
        install(program, tree, f"usr/bin/{program.name}")
        install_libraries(program, tree)
    for file in options.files:
        install(file, tree, file)
        install_libraries(file, tree)

    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with options.output.open("wb") as archive:
        cpio = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0"]
        subprocess.run(cpio, input=names.encode(), stdout=archive, cwd=tree, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="initramfs", description=__doc__)
    parser.add_argument("kernel", type=Path, help="a folder that tb.guest.kernel has filled")
    parser.add_argument("output", type=Path)
    parser.add_argument("--init", type=Path, default=Path(__file__).with_name("init"))
    parser.add_argument("--modules", nargs="*", default=[], help="loaded at boot")
    parser.add_argument("--programs", nargs="*", default=[], help="put on the guest's PATH")
    parser.add_argument("--files", nargs="*", default=[], type=Path, help="kept at their paths")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as tree:
            build(options, Path(tree))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot build {options.output}: {error}\n{getattr(error, 'stderr', '') or ''}")


if __name__ == "__main__":
    main()
