"""Folders that are made once and shared by every run and every clone of the project."""
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "sonde-dev"

# Raise this when the same inputs should give a different folder than they did.
LAYOUT_VERSION = 1


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` makes from `inputs`. It appears whole or not at all."""
    key = hashlib.sha256(repr((LAYOUT_VERSION, inputs)).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{key}"
    with locked(folder):
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
