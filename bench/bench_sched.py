"""The scheduler's history, on generated recordings of a million switches."""
from harness import compare, generated_recording, print_serial_share

SWITCHES = 1_000_000
ORDERS: dict[str, list[str]] = {"as a recorder writes them": [], "presorted": ["sorted"]}
JOBS: dict[str, tuple[list[str], float]] = {"List": ([], 6), "Summarise": (["--summary"], 4)}


def main() -> None:
    for order, words in ORDERS.items():
        recording = generated_recording("scheduler", SWITCHES, *words)
        for job, (flags, target) in JOBS.items():
            command = ["sched", "timehist", "-i", str(recording), *flags]
            compare(f"{job} a million switches, {order}", command,
                    {"perf": (["perf", *command], target)})
            print_serial_share(command)
