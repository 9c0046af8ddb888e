"""How much recording slows a workload, beside perf.

A shared machine's speed drifts by far more than the effect. So copies of one workload, each under
its own recorder, take turns on one CPU in slices of about 10 ms, and only neighbours are compared.
"""
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean, median, stdev

from harness import SCRATCH, SONDE, Command, Unavailable, perfs, verdict

STARTS = 30
SLICES = 30
# Student's t for 95% confidence with that many starts.
T_VALUE = 2.05
# The kernel's cost grows with the copy, so both get the same size: a large one, then perf's own.
METHODS = (("fp", "fp"), ("auto,32768", "dwarf,32768"), ("auto,8192", "dwarf,8192"))

WORKLOAD = """
import os, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
for _ in sys.stdin:
    start = time.perf_counter()
    sum(i * i for i in range(200_000))
    print(time.perf_counter() - start, flush=True)
"""
LOOP: Command = [sys.executable, "-c", WORKLOAD]


class Worker:
    def __init__(self, recorder: Command, folder: str, workload: Command = LOOP) -> None:
        self.process = subprocess.Popen(
            [*recorder, *workload], cwd=folder, text=True,
            env=os.environ | {"SONDE_CACHE": f"{folder}/store"},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def slice_seconds(self) -> float:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        # A recorder may have remarks of its own.
        return float(next(line for line in self.process.stdout if line[0].isdigit()))

    def recorder_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def finish(self) -> None:
        self.process.communicate()


def slow_downs(recorders: list[Command], folder: str, workload: Command = LOOP,
               warm_slices: int = 1) -> list[float]:
    """The time under each recorder, as a multiple of that under none."""
    workers = [Worker(recorder, folder, workload) for recorder in (*recorders, [])]
    for worker in workers * warm_slices:
        worker.slice_seconds()
    rounds = [{worker: worker.slice_seconds() for worker in random.sample(workers, len(workers))}
              for _ in range(SLICES)]
    for worker in workers:
        worker.finish()
    *recorded, bare = workers
    return [median(times[worker] / times[bare] for times in rounds) for worker in recorded]


def own_share(recorder: Command, folder: str) -> float:
    """The recorder's CPU time once it has started, which a machine with no idle core pays too."""
    worker = Worker(recorder, folder)
    for _ in range(SLICES):
        worker.slice_seconds()
    before = worker.recorder_seconds()
    busy = sum(worker.slice_seconds() for _ in range(8 * SLICES))
    share = (worker.recorder_seconds() - before) / busy
    worker.finish()
    return share


def main() -> None:
    if not perfs():
        raise Unavailable("perf is not on the PATH")
    flags = ("record", "-q", "-e", "cpu-clock", "-F", "4000", "--call-graph")
    for method, perf_method in METHODS:
        recorders: dict[str, Command] = {
            "sonde": [SONDE, *flags, method, "-o", "sonde.data", "--no-runtime-support", "--"]}
        for name, command in perfs().items():
            recorders[name] = [*command, *flags, perf_method, "-o", f"{name}.data", "-N", "-B",
                               "--no-bpf-event", "--"]
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            # A process's memory layout fixes its speed to about 1%, so each start is one trial.
            trials = [slow_downs(list(recorders.values()), folder) for _ in range(STARTS)]
            results: dict[str, tuple[float, ...]] = dict(zip(recorders, zip(*trials)))
            perf = min(perfs(), key=lambda name: mean(results[name]))
            shares = [own_share(recorders[name], folder) for name in ("sonde", perf)]
        ours, theirs = results["sonde"], results[perf]
        gaps = [our - their for our, their in zip(ours, theirs)]
        margin = T_VALUE * stdev(gaps) / math.sqrt(STARTS)
        print(f"Workload's time at 4 kHz, --call-graph {method}")
        verdict("sonde", f"{mean(ours):.3f}x, which is {mean(gaps):+.4f} ± {margin:.4f} on {perf}",
                f"perf's {mean(theirs):.3f}x", mean(gaps) <= margin)
        print(f"  The recorder itself takes {shares[0]:.1%} of a core, and perf {shares[1]:.1%}")
