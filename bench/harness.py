"""Timing commands side by side, and printing each ratio beside its target."""
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = ROOT / "build/sonde"
SCRATCH = Path(os.environ.get("SONDE_BENCH_DIR", ROOT / "build/bench"))

MOST_ROUNDS = 21
BUDGET_SECONDS = 30

Command = Sequence[str | Path]


class Unavailable(Exception):
    """A benchmark cannot run here. The message says why."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:8.4f} s {self.peak_mb:6.0f} MB"


def run_once(command: Command) -> Cost:
    """Runs a command with sonde's store empty and its output discarded."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        peak = Path(folder) / "peak"
        environment = os.environ | {"SONDE_CACHE": f"{folder}/store", "DEBUGINFOD_URLS": ""}
        # A child's peak starts from its parent's size, so a small program must be the parent.
        wrapper: Command = ["/usr/bin/time", "-f", "%M", "-o", peak]
        start = time.perf_counter()
        result = subprocess.run(
            [*wrapper, *command], cwd=folder, env=environment, stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
        )
        seconds = time.perf_counter() - start
        if result.returncode:
            raise RuntimeError(f"{command} failed: {result.stderr.decode(errors='replace')}")
        return Cost(seconds, int(peak.read_text()) / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[(len(costs) - 1) // 2]


def measure(*commands: Command) -> list[Cost]:
    """Each command's median. They take turns, so that a drift in speed reaches all alike."""
    # This brings the input into the page cache.
    run_once(commands[0])
    rounds: list[list[Cost]] = []
    deadline = time.monotonic() + BUDGET_SECONDS
    while len(rounds) < MOST_ROUNDS and time.monotonic() < deadline:
        rounds.append([run_once(command) for command in commands])
    return [median(costs) for costs in zip(*rounds)]


def verdict(what: str, figure: str, target: str, met: bool) -> None:
    print(f"  {what:<10} {figure}  (target: {target}, {'met' if met else 'MISSED'})", flush=True)


def compare(job: str, ours: Command, peers: Mapping[str, tuple[Command, float]]) -> dict[str, Cost]:
    """Times sonde and each peer, which comes with the speed-up that sonde is to reach."""
    commands: dict[str, Command] = {"sonde": [SONDE, *ours]}
    commands |= {name: command for name, (command, _) in peers.items() if shutil.which(command[0])}
    costs = dict(zip(commands, measure(*commands.values())))
    print(f"{job}\n  {'sonde':<10} {costs['sonde']}", flush=True)
    for name, (command, target) in peers.items():
        if name not in costs:
            print(f"  {name:<10} skipped: {command[0]} is not on the PATH")
            continue
        ratio = costs[name].seconds / costs["sonde"].seconds
        verdict(name, f"{costs[name]}  sonde is {ratio:.1f}x", f"{target:g}x", ratio >= target)
    return costs


def generated_recording(module: str, size: int) -> Path:
    """What a module of tests/support writes when it is run, made on first use."""
    recording = SCRATCH / f"{module}-{size}.data"
    if not recording.exists():
        unfinished = recording.with_suffix(".part")
        subprocess.run([sys.executable, "-m", f"support.{module}", unfinished, str(size)],
                       cwd=ROOT / "tests", check=True)
        unfinished.rename(recording)
    return recording


def reference_recording(name: str) -> Path:
    """fp.data or dwarf.data, made on first use."""
    maker = Path(os.environ.get("SONDE_RECORDINGS_MAKER", ROOT / "../shared/bench/make-recordings"))
    if not (SCRATCH / name).exists():
        if not maker.exists():
            raise Unavailable(f"{maker} is missing; set SONDE_RECORDINGS_MAKER")
        subprocess.run([maker, SCRATCH], check=True)
    return SCRATCH / name
