"""The scheduler's history, on a generated recording of a million switches."""
from harness import compare, generated_recording

SWITCHES = 1_000_000
JOBS: dict[str, list[str]] = {"List a million switches": [], "Summarise them": ["--summary"]}


def main() -> None:
    recording = generated_recording("scheduler", SWITCHES)
    for job, flags in JOBS.items():
        command = ["sched", "timehist", "-i", str(recording), *flags]
        compare(job, command, {"perf": (["perf", *command], 3)})
