"""Five minutes of one job, from an hour and from a week of a 64-core node's continuous profiles."""
import json
import os
import subprocess
import sys

from harness import ROOT, SCRATCH, SONDE, Command, measure, verdict

JOB = "1001"
RANGE = "03:00Z,03:05Z"
# Two medians of the same command differ by about this much.
NOISE = 1.1


def query(folder: str, *flags: str) -> Command:
    return [SONDE, "report", "-i", SCRATCH / "history" / folder, "--time", RANGE, *flags]


def count_samples(command: Command) -> int:
    output = subprocess.run([*command, "--format", "json"], capture_output=True, check=True).stdout
    return sum(event["samples"] for event in json.loads(output)["events"])


def main() -> None:
    if not (SCRATCH / "history").exists():
        unfinished = SCRATCH / f"history-{os.getpid()}.part"
        subprocess.run([sys.executable, "-m", "support.busy_node", unfinished], cwd=ROOT / "tests",
                       check=True)
        unfinished.rename(SCRATCH / "history")
    files = list((SCRATCH / "history/week").rglob("*.data"))
    chosen, everything = count_samples(query("week", "--job", JOB)), count_samples(query("week"))
    print(f"five minutes of one job: {chosen:,} of {everything:,} samples, in a week of "
          f"{len(files):,} files of {files[0].stat().st_size / 1e6:.1f} MB\n"
          "  the minutes that are not read are hard links to those that are")
    week, hour = measure(query("week", "--job", JOB), query("hour", "--job", JOB))
    verdict("a week", str(week), "under 1 s", week.seconds < 1)
    verdict("an hour", f"{hour}  the week takes {week.seconds / hour.seconds:.2f}x",
            f"no slower, within {NOISE:g}x", week.seconds <= NOISE * hour.seconds)
    graph, node = measure(query("week", "--job", JOB, "--format", "svg"), query("week"))
    verdict("as a graph", str(graph), "under 1 s", graph.seconds < 1)
    print(f"  {'all jobs':<10} {node}")
