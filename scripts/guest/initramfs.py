"""Writes the cpio archives that a kernel unpacks as its root. Everything in them is root's."""
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO


class Archive:
    def __init__(self, output: BinaryIO) -> None:
        self.output = output
        self.folders = {"/"}

    def write_entry(self, name: str, mode: int, data: bytes = b"") -> None:
        encoded = os.fsencode(name) + b"\0"
        # Inode, mode, owner, group, links, time, size, four device numbers, name size, checksum.
        fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(encoded), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields) + encoded
        for part in (header, data):
            self.output.write(part)
            self.output.write(bytes(-len(part) % 4))

    def add(self, name: str, mode: int, data: bytes = b"") -> None:
        self.add_folder(str(PurePosixPath(name).parent))
        self.write_entry(name.lstrip("/"), mode, data)

    def add_folder(self, name: str, permissions: int = 0o755) -> None:
        if name not in self.folders:
            self.folders.add(name)
            self.add(name, stat.S_IFDIR | permissions)

    def add_file(self, name: str, data: bytes, permissions: int = 0o644) -> None:
        self.add(name, stat.S_IFREG | permissions, data)

    def add_link(self, name: str, target: str) -> None:
        self.add(name, stat.S_IFLNK | 0o777, os.fsencode(target))

    def copy(self, name: str, source: Path) -> None:
        """Adds a file or a whole folder with its permissions, following links."""
        permissions = stat.S_IMODE(source.stat().st_mode)
        if source.is_dir():
            self.add_folder(name, permissions)
            for child in sorted(source.iterdir()):
                self.copy(f"{name}/{child.name}", child)
        else:
            self.add_file(name, source.read_bytes(), permissions)


@contextmanager
def appending_to(path: Path) -> Iterator[Archive]:
    """The kernel unpacks archives that follow each other in one file, in order."""
    with path.open("ab") as output:
        archive = Archive(output)
        yield archive
        archive.write_entry("TRAILER!!!", 0)
