"""What counting costs: the time to start, count and print."""
import shutil
import statistics
import subprocess
import time

from harness import SONDE, Command, Unavailable, verdict

ROUNDS = 201
TARGET = 3


def seconds(command: Command) -> float:
    """Without the harness's wrapper for memory, which takes half as long as sonde itself."""
    start = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    perf = shutil.which("perf")
    if not perf:
        raise Unavailable("perf is not on the PATH")
    commands: list[Command] = [[SONDE, "stat", "--", "true"], [perf, "stat", "--", "true"]]
    # In turns, so that a busy moment does not fall on one of them alone.
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(column) for column in zip(*rounds))
    print(f"stat -- true\n  {'sonde':<10} {ours:8.4f} s")
    verdict("perf", f"{theirs:8.4f} s  sonde is {theirs / ours:.1f}x", f"{TARGET}x",
            theirs >= TARGET * ours)
