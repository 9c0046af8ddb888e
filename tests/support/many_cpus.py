"""Recording on a model of a machine with many busy CPUs: see tests/programs/many_cpus.c."""
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.fake_machine import write_machine

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
# The program only lends its stacks, and then leaves the real CPUs to sonde and the model.
WORKLOAD = "./deep_frames 28 & sleep 0.15; kill -STOP $!; sleep {}; kill -KILL $!"


@dataclass
class Outcome:
    messages: str
    generated_samples: int
    generated_ns: int
    recorded_ns: int
    samples: int
    lost: int


def record(sonde, folder, cpu_count, seconds, *flags, stall_after=0):
    def run(*command, **options):
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True,
                              **options)

    run("gcc", "-D_GNU_SOURCE", "-O2", "-shared", "-fPIC", PROGRAMS / "many_cpus.c",
        "-o", "cpus.so")
    run("gcc", PROGRAMS / "deep_frames.c", "-o", "deep_frames")
    root = write_machine(folder / "machine",
                         {"sys/devices/system/cpu/online": f"0-{cpu_count - 1}"})
    (root / "proc").symlink_to("/proc")
    environment = {"PATH": os.defpath, "SONDE_CACHE": str(folder / "store"),
                   "SONDE_MACHINE_ROOT": str(root), "LD_PRELOAD": str(folder / "cpus.so"),
                   "STALL_AFTER": str(stall_after)}
    messages = run(sonde, "record", *flags, "--", "sh", "-c", WORKLOAD.format(seconds),
                   env=environment).stderr
    report = json.loads(run(sonde, "report", "--format", "json").stdout)
    generated = re.search(r"generated (\d+) samples for (\d+) ns", messages).groups()
    return Outcome(messages, *map(int, generated),
                   report["events"][0]["period"], report["quality"]["samples"],
                   report["quality"]["lost_samples"])
