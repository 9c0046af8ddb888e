"""The scheduler's history, on a generated recording of a million switches."""
import subprocess
import sys

from harness import ROOT, SCRATCH, compare

SWITCHES = 1_000_000
JOBS: dict[str, list[str]] = {"List a million switches": [], "Summarise them": ["--summary"]}


def main() -> None:
    recording = SCRATCH / "sched.data"
    if not recording.exists():
        unfinished = recording.with_suffix(".part")
        subprocess.run([sys.executable, "-m", "support.scheduler", unfinished, str(SWITCHES)],
                       cwd=ROOT / "tests", check=True)
        unfinished.rename(recording)

    for job, flags in JOBS.items():
        command = ["sched", "timehist", "-i", str(recording), *flags]
        compare(job, command, {"perf": (["perf", *command], 3)})
