"""Decoding Intel PT, on a trace that libipt has encoded from a stepped program."""
import os
import platform
import subprocess
import sys

from harness import ROOT, SCRATCH, Command, Unavailable, compare

ROUNDS = 1200
TARGET = 3


def make_recording() -> None:
    program, unfinished = SCRATCH / "list_steps", SCRATCH / "pt.data.new"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-O1", "-g", "-static-pie", "-o", program,
                    ROOT / "tests/programs/list_steps.c"], check=True)
    encode: Command = [sys.executable, "-m", "support.intel_pt", program, str(ROUNDS), unfinished]
    subprocess.run(encode, check=True, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")})
    unfinished.rename(SCRATCH / "pt.data")


def main() -> None:
    if platform.machine() != "x86_64":
        raise Unavailable("libipt is for x86 only")
    path = SCRATCH / "pt.data"
    if not path.exists():
        make_recording()
    compare("Intel PT to a Perfetto trace",
            ["timeline", "-i", path, "--format", "perfetto"],
            {"perf": (["perf", "script", "-i", path, "--itrace=b"], TARGET)})
