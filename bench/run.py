"""Runs the named benchmarks, or the usual ones. Each is a file bench_NAME.py with a main()."""
import importlib
import sys
from pathlib import Path

from harness import SCRATCH, Unavailable

# These are slow, or need large packages that nothing else does.
ON_REQUEST = {"continuous", "whole_stacks"}


def main(names: list[str]) -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    known = [path.stem.removeprefix("bench_") for path in files]
    if not set(names) <= set(known):
        print(f"the benchmarks are: {' '.join(known)}", file=sys.stderr)
        return 2
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for name in names or [name for name in known if name not in ON_REQUEST]:
        try:
            importlib.import_module(f"bench_{name}").main()
        except Unavailable as reason:
            print(f"{name} skipped: {reason}")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
