"""The report with children and call graph, for which each perf takes a minute."""
from harness import Command, compare, print_serial_share, reference_recording


def main() -> None:
    report: Command = ["report", "-i", reference_recording("fp.data"), "--no-inline"]
    ours: Command = [*report, "--children", "-g", "caller"]
    compare("Report with children and call graph", ours,
            {"perf": (["perf", *report, "--stdio"], 40)})
    print_serial_share(ours)
