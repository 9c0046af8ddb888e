"""Checks each source file's includes against the table of layers in docs/architecture.md."""
import re
import sys
from pathlib import Path


def layer_of(path: str, layers: list[str]) -> str | None:
    """The innermost folder of the table that holds `path`, which starts below src/."""
    holders = [layer for layer in layers if path.startswith(layer)]
    return max(holders, key=len) if holders else None


def is_writer(path: str) -> bool:
    return path.startswith("format/") or "/output/" in path


def faults_of(path: str, layers: list[str]) -> list[str]:
    own = layer_of(path, layers)
    if own is None:
        return ["its folder is not in docs/architecture.md"]
    faults = []
    for header in re.findall(r'^#include "(.+/.+)"', Path("src", path).read_text(), re.MULTILINE):
        used = layer_of(header, layers)
        if used is not None and layers.index(used) > layers.index(own):
            faults.append(f"{own} may not use {used}")
        elif own.startswith("views/") and is_writer(header) and not is_writer(path):
            faults.append(f"a model may not use the writer {header}")
    return faults


def main(paths: list[str]) -> int:
    table = Path("docs/architecture.md").read_text()
    layers = re.findall(r"^\| `src/([\w/]+/)`", table, re.MULTILINE)
    faults = [f"{path}: {fault}" for path in paths
              for fault in faults_of(path.removeprefix("src/"), layers)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
