"""Checks that each source file includes only folders above its own in docs/architecture.md."""
import re
import sys
from pathlib import Path


def main(paths: list[str]) -> int:
    table = Path("docs/architecture.md").read_text()
    layers = re.findall(r"^\| `src/(\w+)/`", table, re.MULTILINE)
    faults = []
    for path in map(Path, paths):
        folder = path.parts[1]
        if folder not in layers:
            faults.append(f"{path}: src/{folder}/ is not in docs/architecture.md")
            continue
        below = layers[layers.index(folder) + 1:]
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            if used in below:
                faults.append(f"{path}: {folder}/ may not use {used}/")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
