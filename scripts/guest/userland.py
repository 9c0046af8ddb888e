"""Picks programs and libraries out of unpacked packages, since every byte slows the boot."""
import re
from collections.abc import Sequence
from pathlib import Path

from . import GuestError, initramfs, output_of
from .architectures import Architecture
from .cache import cached


def add_with_libraries(archive: initramfs.Archive, root: Path, arch: Architecture,
                       patterns: Sequence[str]) -> None:
    folders = [f"lib/{arch.triplet}", f"usr/lib/{arch.triplet}", f"usr/lib/{arch.triplet}/android",
               "bin", "usr/bin", "usr/sbin", "usr/lib/android-sdk/platform-tools", "."]
    added: set[Path] = set()

    def add(pattern: str) -> None:
        path = next((path for folder in folders for path in (root / folder).glob(pattern)), None)
        if path is None:
            raise GuestError(f"none of the device's packages has {pattern}")
        if path in added:
            return
        added.add(path)
        name = f"/{path.relative_to(root)}"
        if path.is_symlink():
            target = path.resolve().relative_to(root.resolve())
            archive.add_link(name, f"/{target}")
            add(str(target))
            return
        archive.copy(name, path)
        headers = output_of("env", "LC_ALL=C", "readelf", "--dynamic", "--segments", path)
        for needed in re.findall(r"(?:Shared library: \[|interpreter: /)(.*)\]", headers):
            add(needed)

    for pattern in patterns:
        add(pattern)


def image(name: str, root: Path, arch: Architecture, patterns: Sequence[str]) -> Path:
    """An archive of the programs and libraries that `patterns` name, and of all they link to."""
    def fill(folder: Path) -> None:
        with initramfs.appending_to(folder / "root.cpio") as archive:
            add_with_libraries(archive, root, arch, patterns)

    return cached(f"{name}-{arch.name}", (root.name, patterns), fill) / "root.cpio"
