"""The three kinds of report beside perf and samply, and how the cost grows with the samples."""
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import SCRATCH, SONDE, Command, compare, measure, reference_recording, verdict

FOLDED = ["report", "--no-inline", "--format", "folded"]

# In perf.data: the header's fields up to the data section's place, and a record's header.
FILE_HEADER = struct.Struct("<8s6Q")
RECORD_HEADER = struct.Struct("<IHH")
SECTION = struct.Struct("<2Q")
FEATURE_BITS = slice(72, 104)
RECORD_SAMPLE = 9


def records(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    offset = 0
    while offset < len(data):
        kind, _, size = RECORD_HEADER.unpack_from(data, offset)
        yield kind, data[offset:offset + size]
        offset += size


def write_tenth(source: Path, copies: int, path: Path) -> None:
    """Keeps every tenth sample, `copies` times over, so the distinct stacks stay the same."""
    whole = memoryview(source.read_bytes())
    *fields, start, size = FILE_HEADER.unpack_from(whole)
    with path.open("wb") as output:
        output.write(whole[:start])
        for index, (kind, record) in enumerate(records(whole[start:start + size])):
            if kind != RECORD_SAMPLE:
                output.write(record)
            elif index % 10 == 0:
                output.write(bytes(record) * copies)

        growth = output.tell() - (start + size)
        table_end = start + size + SECTION.size * sum(map(int.bit_count, whole[FEATURE_BITS]))
        for offset, length in SECTION.iter_unpack(whole[start + size:table_end]):
            output.write(SECTION.pack(offset + growth, length))
        output.write(whole[table_end:])
        output.seek(0)
        output.write(FILE_HEADER.pack(*fields, start, size + growth))


def check_scaling(recording: Path) -> None:
    print("Ten times the samples, with the same stacks", flush=True)
    costs = []
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        for copies in (1, 10):
            path = Path(folder) / "scaled.data"
            write_tenth(recording, copies, path)
            costs.append(measure([SONDE, *FOLDED, "-i", path]))
            print(f"  {f'{copies}x':<10} {costs[-1]}", flush=True)
    time = costs[1].seconds / costs[0].seconds
    memory = costs[1].peak_mb / costs[0].peak_mb
    verdict("time", f"grows {time:.1f}x", "at most 10x", time <= 10)
    verdict("memory", f"grows {memory:.2f}x", "at most 1.25x", memory <= 1.25)


def main() -> None:
    recording = reference_recording("fp.data")
    perf: Command = ["perf", "report", "-i", recording, "--stdio", "--no-inline"]
    samply: Command = [
        "samply", "import", recording, "--save-only", "--unstable-presymbolicate", "-o", "out.json"
    ]
    flat = ["--no-children", "-g", "none"]
    compare("Flat report", ["report", "-i", recording, "--no-inline", *flat],
            {"perf": ([*perf, *flat], 5)})

    costs = compare("All stacks, folded", [*FOLDED, "-i", recording], {
        "samply": (samply, 6),
        "perf": ([*perf, "--no-children", "-g", "folded,0,caller,count", "-s", "comm"], 8),
    })
    ours = costs.pop("sonde").peak_mb
    if costs:
        least = min(cost.peak_mb for cost in costs.values())
        verdict("memory", f"{ours:.0f} MB", f"below {least:.0f} MB", ours < least)

    compare("Report with children and call graph",
            ["report", "-i", recording, "--no-inline", "--children", "-g", "caller"],
            {"perf": (perf, 40)})
    check_scaling(recording)
