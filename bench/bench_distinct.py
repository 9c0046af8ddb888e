"""Ten times the distinct stacks, functions, threads and mappings, and a large stripped program.
It needs 1.3 GB of disk."""
import importlib
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, SCRATCH, SONDE, Command, Cost, run_once, verdict

STACKS = 200_000, 2_000_000
FACTOR = STACKS[1] // STACKS[0]
CHROMIUM = Path("/usr/lib/chromium/chromium")
CHROMIUM_SAMPLES = 2000
PAGE = "The page"
REPORTS: dict[str, Command] = {
    PAGE: ["-o", "out.html"],
    "pprof": ["-o", "out.pb.gz"],
    "A flame graph": ["-o", "out.svg"],
    "Folded stacks": ["--format", "folded"],
    "The call graph": ["-g"],
    "The flat report": [],
}


def support(name: str) -> Any:
    sys.path.append(str(ROOT / "tests"))
    return importlib.import_module(f"support.{name}")


def recordings(stacks: int) -> list[Path]:
    """Two of one program, with no stack in common. They are made on first use."""
    paths = [SCRATCH.resolve() / f"distinct-{stacks}" / f"{seed}.data" for seed in range(2)]
    for seed, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            support("distinct").save(path.with_suffix(".part"), stacks, seed).rename(path)
    return paths


def best_of(rounds: int, *arguments: str | Path) -> Cost:
    return min((run_once([SONDE, *arguments]) for _ in range(rounds)),
               key=lambda cost: cost.seconds)


def time_reports() -> list[Cost]:
    """Yields what the page takes at each size."""
    costs = {}
    for job, flags in REPORTS.items():
        small, large = costs[job] = [best_of(2, "report", "-i", recordings(stacks)[0], *flags)
                                     for stacks in STACKS]
        print(f"{job} of distinct stacks\n  {STACKS[0]:<10,} {small}")
        if job in (PAGE, "pprof"):
            verdict(f"{STACKS[1]:,}", str(large), "under 10 s and 1,000 MB",
                    large.seconds < 10 and large.peak_mb < 1000)
        else:
            print(f"  {STACKS[1]:<10,} {large}")
        time, memory = large.seconds / small.seconds, large.peak_mb / small.peak_mb
        verdict("growth", f"time {time:.1f}x, memory {memory:.1f}x", f"at most {FACTOR}x",
                max(time, memory) <= FACTOR)
    return costs[PAGE]


def time_diffs(pages: list[Cost]) -> None:
    print("The page that compares two such recordings")
    for stacks, page in zip(STACKS, pages):
        cost = best_of(2, "diff", *recordings(stacks), "-o", "out.html")
        time, memory = cost.seconds / page.seconds, cost.peak_mb / page.peak_mb
        verdict(f"{stacks:,}", f"{cost}  time {time:.2f}x and memory {memory:.2f}x one report's",
                "at most 2x", max(time, memory) <= 2)


def sample_chromium(path: Path) -> None:
    """The samples are spread over all of its code, which is the worst case."""
    headers = subprocess.run(["readelf", "-SW", CHROMIUM], check=True, capture_output=True,
                             text=True).stdout
    fields = re.findall(r" \.text +PROGBITS +\w+ (\w+) (\w+)", headers)[0]
    offset, size = (int(field, 16) for field in fields)
    recording, dice, start = support("perfdata").Recording().event(), random.Random(1), 1 << 32
    recording.mmap(1, start, size, str(CHROMIUM), offset=offset)
    for number in range(CHROMIUM_SAMPLES):
        recording.sample(1, start + dice.randrange(size), number + 1)
    recording.save(path)


def time_chromium() -> None:
    print(f"{CHROMIUM_SAMPLES:,} samples of stripped Chromium")
    if not CHROMIUM.exists():
        print(f"  skipped: there is no {CHROMIUM}")
        return
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        path = Path(folder).resolve() / "chromium.data"
        sample_chromium(path)
        jobs: dict[str, Command] = {"annotate": ["annotate"], "page": ["report", *REPORTS[PAGE]]}
        for job, command in jobs.items():
            cost = best_of(3, *command, "-i", path)
            verdict(job, str(cost), "under 1 s", cost.seconds < 1)


def main() -> None:
    time_chromium()
    time_diffs(time_reports())
