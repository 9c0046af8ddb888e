"""What --target adds to a login: a warm `stat -- true` beside `ssh true`, on an emulated device."""
import os
import statistics
import subprocess
import sys
import time

from harness import ROOT, SONDE, Command, verdict

ROUNDS = 21
TARGET = 2


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare_beside_device() -> None:
    target = os.environ["SSH_TARGET"]
    commands: list[Command] = [[SONDE, "stat", "--target", target, "--", "true"],
                               [*os.environ["SONDE_SSH"].split(), target, "true"]]
    cold = seconds(commands[0])
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(column) for column in zip(*rounds))
    print(f"stat --target -- true\n  {'sonde':<10} {ours:8.4f} s, and {cold:.4f} s at first")
    verdict("ssh", f"{theirs:8.4f} s  sonde costs {ours / theirs:.2f} of these",
            f"at most {TARGET}", ours <= TARGET * theirs)


def main() -> None:
    subprocess.run([ROOT / "dev", "guest", "with", "--", sys.executable, __file__], check=True)


if __name__ == "__main__":
    compare_beside_device()
