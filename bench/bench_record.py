"""What recording costs: start-up, and the size of whole stacks."""
import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, SCRATCH, SONDE, Command, Unavailable, compare, verdict

LOAD = ROOT / "../shared/bench/load.py"
PYTHON = "/usr/bin/python3.11"


def output_of(command: Command, folder: str) -> str:
    environment = os.environ | {"SONDE_CACHE": f"{folder}/store"}
    return subprocess.run(command, cwd=folder, env=environment, check=True, text=True,
                          capture_output=True).stdout


def whole_stacks(folder: str) -> None:
    if not LOAD.exists():
        raise Unavailable(f"{LOAD} is missing")
    output_of([SONDE, "record", "-F", "2000", "--", PYTHON, LOAD, "5"], folder)
    folded = output_of([SONDE, "report", "--format", "folded", "--weight", "samples",
                        "--machinery"], folder)
    stacks = [line.rsplit(" ", 1) for line in folded.splitlines()]
    samples = sum(int(count) for _, count in stacks)
    whole = sum(int(count) for stack, count in stacks if stack.split(";")[1] == "_start") / samples
    size = (Path(folder) / "perf.data").stat().st_size / samples
    report = json.loads(output_of([SONDE, "report", "--format", "json"], folder))
    lost = report["quality"]["lost_samples"]
    print("Default recording of load.py at 2 kHz")
    verdict("size", f"{size:.0f} bytes a sample", "340", size <= 340)
    verdict("stacks", f"{whole:.2%} reach _start", "99.5%", whole >= 0.995)
    verdict("lost", f"{lost} samples", "0", lost == 0)


def main() -> None:
    compare("record -- true", ["record", "--", "true"],
            {"perf": (["perf", "record", "--", "true"], 10)})
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        whole_stacks(folder)
