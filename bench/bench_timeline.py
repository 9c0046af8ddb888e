"""Five million lines of branch text to Perfetto, beside the time that mawk takes to read them."""
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import SCRATCH, SONDE, Command, compare, measure, verdict

LINES = 5_000_000
ROUND_LINES = 100_000
FUNCTIONS = 2000
DEEPEST = 40
MEMORY_GROWTH_LIMIT_MB = 2


def place(function: int, offset: int) -> str:
    address = 0x7F3A5C000000 + 0x430 * function + offset
    return f"{address:16x} handle_message_{function}+{offset:#x} (/usr/lib64/libserver.so.1)"


def branches(chance: random.Random) -> Iterator[tuple[str, str, str]]:
    """A random walk with the mix of a real trace: one call or return in four branches."""
    callers: list[tuple[int, int]] = []
    function = 0
    for left in range(ROUND_LINES, 0, -1):
        offset, roll = chance.randrange(1, 0x400), chance.random()
        source = place(function, offset)
        if callers and (roll < 0.12 or left <= len(callers)):
            function, offset = callers.pop()
            yield "return", source, place(function, offset + 5)
        elif roll < 0.24 and len(callers) < min(DEEPEST, left - 1):
            callers.append((function, offset))
            function = chance.randrange(FUNCTIONS)
            yield "call", source, place(function, 0)
        else:
            target = place(function, chance.randrange(1, 0x400))
            yield "jmp" if roll > 0.9 else "jcc", source, target


def write_text(path: Path, lines: int) -> Path:
    """In the layout of `perf script`, with four branches to each timestamp."""
    tails = [f"1    branches:uH:   {kind:<21}{source} => {target}\n"
             for kind, source, target in branches(random.Random(1))]
    with path.open("w") as file:
        for first in range(0, lines, ROUND_LINES):
            file.writelines(f"30549/30549 174427.{(first + i) // 4 * 17:09}:{'':27}{tail}"
                            for i, tail in enumerate(tails))
    return path


def to_perfetto(text: Path) -> Command:
    return ["timeline", "-i", text, "-o", "out.pftrace"]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        text = write_text(Path(folder) / "long.txt", LINES)
        costs = compare(f"{LINES:,} lines of branch text to Perfetto", to_perfetto(text),
                        {"mawk": (["mawk", "{n += NF}", text], 1)})
        short_text = write_text(Path(folder) / "short.txt", LINES // 10)
        (short,) = measure([SONDE, *to_perfetto(short_text)])
    growth_mb = costs["sonde"].peak_mb - short.peak_mb
    verdict("memory", f"{growth_mb:+.1f} MB over a tenth of the lines",
            f"{MEMORY_GROWTH_LIMIT_MB} MB", growth_mb <= MEMORY_GROWTH_LIMIT_MB)
