"""Decoding Intel PT, on a trace that libipt has encoded from a stepped program."""
import platform

from harness import Unavailable, compare, generated_recording

# Each is about 2,000 branches.
ROUNDS = 1200
TARGET = 3


def main() -> None:
    if platform.machine() != "x86_64":
        raise Unavailable("libipt is for x86 only")
    path = generated_recording("intel_pt", ROUNDS)
    compare("Intel PT to a Perfetto trace", ["timeline", "-i", path, "--format", "perfetto"],
            {"perf": (["perf", "script", "-i", path, "--itrace=b"], TARGET)})
