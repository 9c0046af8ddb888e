"""Contended cache lines, on a generated recording of memory samples."""
from harness import compare, generated_recording

SAMPLES = 300_000


def main() -> None:
    recording = generated_recording("memory", SAMPLES)
    command = ["c2c", "report", "-i", str(recording), "-d", "tot", "--no-source"]
    compare("Rank cache lines", command, {"perf": (["perf", *command, "--stdio"], 3)})
