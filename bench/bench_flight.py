"""The recorder's memory: for a busy core's last minute, and over many short processes."""
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen

from harness import ROOT, SCRATCH, SONDE, Command, verdict

PROGRAMS = ROOT / "tests/programs"
PROCESSES, ROUNDS = 100_000, 10
# Deep and changing stacks, of which few compress away.
BUSY = """\
import ast, inspect, json, re, sys, textwrap, time, typing
source = inspect.getsource(typing)
print("ready", flush=True)
for seconds in (1, 60):
    sys.stdin.read(1)
    while time.process_time() < seconds:
        text = ast.unparse(ast.parse(source))
        json.loads(json.dumps(textwrap.wrap(re.sub(r"\\s+", " ", text))))
    print("done", flush=True)
sys.stdin.read()
"""


def own_memory_mb(recorder: "Popen[bytes]") -> float:
    """What it has allocated, so without the kernel's rings and the binaries that it has mapped."""
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) / 1024


def memory_by_round(arguments: Command, rounds: int) -> list[float]:
    """Records a program that does a round of work for each byte of input."""
    sizes = []
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder, Popen(
            [SONDE, "record", "-q", "-e", "cpu-clock", "-F", "991", *arguments], cwd=folder,
            env=os.environ | {"SONDE_CACHE": f"{folder}/store"}, bufsize=0, stdin=PIPE,
            stdout=PIPE) as recorder:
        assert recorder.stdin and recorder.stdout and recorder.stdout.readline() == b"ready\n"
        for _ in range(rounds):
            recorder.stdin.write(b"x")
            assert recorder.stdout.readline() == b"done\n"
            # The recorder may be a little behind.
            time.sleep(0.5)
            sizes.append(own_memory_mb(recorder))
    return sizes


def main() -> None:
    program = SCRATCH / "short_processes"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-O1", "-static", PROGRAMS / "short_processes.c",
                    "-o", program], check=True)
    with ThreadPoolExecutor() as pool:
        # The minute is one of CPU time, and so has all its samples even on a shared core.
        busy = pool.submit(memory_by_round, ["--last", "1h", "--", sys.executable, "-c", BUSY], 2)
        sizes = memory_by_round(["--last", "1s", "--", program, str(PROCESSES // ROUNDS)], ROUNDS)
        first, full = busy.result()
    print("record --last, holding a minute of a busy Python at 991 Hz")
    verdict("memory", f"{full:.1f} MB, {full - first:.1f} more than for its first second",
            "16 more", full - first <= 16)
    growth = (sizes[-1] - sizes[0]) * 2**20 / (PROCESSES - PROCESSES // ROUNDS)
    print(f"record --last 1s of {PROCESSES:,} short processes")
    verdict("memory", f"{sizes[0]:.1f} MB after a tenth and {sizes[-1]:.1f} at the end: "
            f"{growth:.0f} bytes a process", "under 50", growth < 50)
