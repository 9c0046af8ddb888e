"""What counting costs: the time to start, count and print."""
import statistics
import subprocess
import time

from harness import SONDE, Command, Unavailable, perfs, verdict

ROUNDS = 201
TARGET = 3


def seconds(command: Command) -> float:
    """Without the harness's wrapper for memory, which takes half as long as sonde itself."""
    start = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def working_perfs() -> dict[str, Command]:
    """perf 7.3 can refuse its own default events where there is no PMU."""
    working = {}
    for name, perf in perfs().items():
        if subprocess.call([*perf, "stat", "--", "true"], stderr=subprocess.DEVNULL):
            print(f"{name} is left out: its stat fails here")
        else:
            working[name] = perf
    return working


def main() -> None:
    peers = working_perfs()
    if not peers:
        raise Unavailable("no perf counts here")
    tools: list[Command] = [[SONDE], *peers.values()]
    # In turns, so that a busy moment does not fall on one of them alone.
    rounds = [[seconds([*tool, "stat", "--", "true"]) for tool in tools] for _ in range(ROUNDS)]
    ours, *medians = (statistics.median(column) for column in zip(*rounds))
    theirs, perf = min(zip(medians, peers))
    print(f"stat -- true\n  {'sonde':<10} {ours:8.4f} s")
    verdict(perf, f"{theirs:8.4f} s  sonde is {theirs / ours:.1f}x", f"{TARGET}x",
            theirs >= TARGET * ours)
