"""How time and memory grow with ten times the usual input. It needs 10 GB of disk."""
import struct
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import bench_annotate
import bench_c2c
import bench_pt
import bench_sched
from harness import (SCRATCH, SONDE, Command, generated_recording, measure, reference_recording,
                     verdict)

FACTOR = 10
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


def repeat_samples(source: Path, path: Path) -> None:
    """The distinct stacks stay the same."""
    whole = memoryview(source.read_bytes())
    *fields, start, size = FILE_HEADER.unpack_from(whole)
    with path.open("wb") as output:
        output.write(whole[:start])
        for kind, record in records(whole[start:start + size]):
            output.write(bytes(record) * (FACTOR if kind == RECORD_SAMPLE else 1))

        growth = output.tell() - (start + size)
        table_end = start + size + SECTION.size * sum(map(int.bit_count, whole[FEATURE_BITS]))
        for offset, length in SECTION.iter_unpack(whole[start + size:table_end]):
            output.write(SECTION.pack(offset + growth, length))
        output.write(whole[table_end:])
        output.seek(0)
        output.write(FILE_HEADER.pack(*fields, start, size + growth))


def report_growth(job: str, command: Command, usual: Path, large: Path) -> None:
    before, after = measure(*([SONDE, *command, "-i", path] for path in (usual, large)))
    time, memory = after.seconds / before.seconds, after.peak_mb / before.peak_mb
    print(f"{job}\n  {'1x':<10} {before}\n  {f'{FACTOR}x':<10} {after}")
    if command == FOLDED:
        verdict("time", f"grows {time:.1f}x", f"at most {FACTOR}x", time <= FACTOR)
        verdict("memory", f"grows {memory:.2f}x", "at most 1.25x", memory <= 1.25)
    else:
        print(f"  time grows {time:.1f}x, and memory {memory:.2f}x", flush=True)


def with_repeated_samples(name: str, jobs: Mapping[str, Command]) -> None:
    usual = reference_recording(name)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        large = Path(folder) / name
        repeat_samples(usual, large)
        for job, command in jobs.items():
            report_growth(f"{job} of {name}", command, usual, large)


def with_generated(job: str, command: Command, module: str, size: int) -> None:
    usual, large = (generated_recording(module, count) for count in (size, FACTOR * size))
    report_growth(job, command, usual, large)


def main() -> None:
    with_repeated_samples("fp.data", {
        "Folded stacks": FOLDED,
        "Children and call graph": ["report", "--no-inline", "--children", "-g", "caller"],
        "The page": ["report", "-o", "out.html"],
    })
    with_repeated_samples("dwarf.data", {
        "Unwinding": ["report", "--format", "folded"],
        "Annotation": ["annotate", "--full", bench_annotate.FUNCTION],
    })
    with_generated("sched timehist", ["sched", "timehist"], "scheduler", bench_sched.SWITCHES)
    with_generated("c2c report", ["c2c", "report", "--no-source"], "memory", bench_c2c.SAMPLES)
    with_generated("Intel PT to Perfetto", ["timeline", "--format", "perfetto"], "intel_pt",
                   bench_pt.ROUNDS)
