"""How often `sonde compare` is wrong while a noisy neighbour runs."""
import os
import random
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import ROOT, SCRATCH, SONDE, verdict

TRIALS = 40
STEPS = 20_000_000
EXIT_REGRESSION = 3


def make_noise(seed: int) -> None:
    """Bursts of 10 to 300 ms that take a CPU and fill its caches, with pauses as long."""
    chance = random.Random(seed)
    block = bytearray(32 << 20)
    while True:
        end = time.monotonic() + chance.uniform(0.01, 0.3)
        while time.monotonic() < end:
            block.reverse()
        time.sleep(chance.uniform(0.01, 0.3))


@contextmanager
def noisy_neighbours() -> Iterator[None]:
    """One for each CPU."""
    pids = []
    try:
        for seed in range(len(os.sched_getaffinity(0))):
            if pid := os.fork():
                pids.append(pid)
                continue
            try:
                make_noise(seed)
            finally:
                os._exit(1)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def count_alarms(extra_steps: int) -> tuple[int, float]:
    """Also yields the seconds that a verdict takes, with the recordings that explain it."""
    start = time.monotonic()
    statuses = [
        subprocess.call([SONDE, "compare", "--fail-above", "5", f"./adjustable_work {STEPS} 0",
                         f"./adjustable_work {STEPS} {extra_steps}"], cwd=SCRATCH,
                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(TRIALS)]
    if not set(statuses) <= {0, EXIT_REGRESSION}:
        raise RuntimeError(f"sonde compare failed: {statuses}")
    return statuses.count(EXIT_REGRESSION), (time.monotonic() - start) / TRIALS


def main() -> None:
    subprocess.run(["cc", "-O1", ROOT / "tests/programs/adjustable_work.c", "-o",
                    SCRATCH / "adjustable_work"], check=True)
    print("compare --fail-above 5, beside noisy neighbours")
    with noisy_neighbours():
        alarms, seconds = count_alarms(0)
        verdict("same", f"{alarms} false alarms in {TRIALS}, {seconds:.1f} s each", "at most 1",
                alarms <= 1)
        alarms, seconds = count_alarms(STEPS // 10)
        verdict("10% more", f"{alarms} caught of {TRIALS}, {seconds:.1f} s each", "at least 38",
                alarms >= 38)
