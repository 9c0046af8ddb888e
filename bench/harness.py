"""Timing commands side by side, and printing each ratio beside its target."""
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import serial_share
from guest import GuestError, host, output_of

ROOT = Path(__file__).resolve().parents[1]
SONDE = ROOT / "build/sonde"
SCRATCH = Path(os.environ.get("SONDE_BENCH_DIR", ROOT / "build/bench"))

LEAST_ROUNDS, MOST_ROUNDS = 3, 21
BUDGET_SECONDS = 30
# In a comparison, a command that has had this long takes no more turns.
TURNS_SECONDS = 6

Command = Sequence[str | Path]


class Unavailable(Exception):
    """A benchmark cannot run here. The message says why."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:8.4f} s {self.peak_mb:6.0f} MB"


@functools.cache
def perfs() -> dict[str, Command]:
    """The installed perf and Debian's newest, each under a name such as "perf 6.1"."""
    commands: list[Command] = [["perf"]] if shutil.which("perf") else []
    try:
        commands.append(host.newest_perf())
    except (GuestError, OSError) as error:
        print(f"The newest perf is left out: {error}")
    return {"perf " + ".".join(output_of(*command, "--version").split()[2].split(".")[:2]): command
            for command in commands}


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


def measure(*commands: Command, most_seconds: float = BUDGET_SECONDS) -> list[Cost]:
    """Each command's median. They take turns, so that a drift in speed reaches all alike."""
    # This brings the input into the page cache.
    run_once(commands[0])
    runs: list[list[Cost]] = [[] for _ in commands]
    deadline = time.monotonic() + BUDGET_SECONDS
    for _ in range(MOST_ROUNDS):
        for command, costs in zip(commands, runs):
            if sum(cost.seconds for cost in costs) < most_seconds:
                costs.append(run_once(command))
        # The first command is sonde's, and is not to be judged by one run for a slow peer's sake.
        if time.monotonic() > deadline and len(runs[0]) >= LEAST_ROUNDS:
            break
    return [median(costs) for costs in runs]


def print_serial_share(arguments: Command) -> None:
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        profile = Path(folder).resolve() / "own.data"
        run_once([SONDE, "record", "-e", "cpu-clock", "-F", "4000", "-o", profile, "--",
                  "env", f"SONDE_CACHE={profile.parent}/empty", SONDE, *arguments, "--jobs", "2"])
        folded = subprocess.run([SONDE, "report", "-i", profile, "--format", "folded"],
                                capture_output=True, text=True, check=True).stdout
    share = serial_share.of_folded(folded)
    print(f"  {'serial':<10} {share:.0%} of the work, so any number of cores is at most "
          f"{1 / share:.1f}x as fast as one", flush=True)


def verdict(what: str, figure: str, target: str, met: bool) -> None:
    print(f"  {what:<10} {figure}  (target: {target}, {'met' if met else 'MISSED'})", flush=True)


def variants(name: str, command: Command) -> dict[str, Command]:
    """A peer's command for each version of it that is here."""
    if command[0] == "perf":
        return {version: [*perf, *command[1:]] for version, perf in perfs().items()}
    return {name: command} if shutil.which(command[0]) else {}


def judge_fastest(costs: Mapping[str, Cost], ours: Cost, target: float) -> None:
    fastest, *others = sorted(costs, key=lambda name: costs[name].seconds)
    ratio = costs[fastest].seconds / ours.seconds
    verdict(fastest, f"{costs[fastest]}  sonde is {ratio:.1f}x", f"{target:g}x", ratio >= target)
    for name in others:
        print(f"  {name:<10} {costs[name]}", flush=True)


def compare(job: str, ours: Command, peers: Mapping[str, tuple[Command, float]]) -> dict[str, Cost]:
    """Times sonde and each peer, which comes with the speed-up that sonde is to reach."""
    commands: dict[str, Command] = {"sonde": [SONDE, *ours]}
    for name, (command, _) in peers.items():
        commands |= variants(name, command)
    costs = dict(zip(commands, measure(*commands.values(), most_seconds=TURNS_SECONDS)))
    print(f"{job}\n  {'sonde':<10} {costs['sonde']}", flush=True)
    for name, (command, target) in peers.items():
        if versions := variants(name, command):
            judge_fastest({version: costs[version] for version in versions}, costs["sonde"], target)
        else:
            print(f"  {name:<10} skipped: {command[0]} is not on the PATH")
    return costs


def generated_recording(module: str, size: int, *words: str) -> Path:
    """What a module of tests/support writes when it is run, made on first use."""
    recording = SCRATCH / ("-".join([module, str(size), *words]) + ".data")
    if not recording.exists():
        unfinished = recording.with_suffix(".part")
        subprocess.run([sys.executable, "-m", f"support.{module}", unfinished, str(size), *words],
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
