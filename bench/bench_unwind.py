"""Unwinding stack copies and folding them, without and with inlined frames."""
from harness import Command, compare, print_serial_share, reference_recording, verdict

MEMORY_LIMIT_MB = 100


def main() -> None:
    recording = reference_recording("dwarf.data")
    ours: Command = ["report", "-i", recording, "--format", "folded"]
    perf: Command = ["perf", "report", "-i", recording, "--stdio", "--no-children",
                     "-g", "folded,0,caller,count", "-s", "comm"]
    samply: Command = ["samply", "import", recording, "--save-only", "--unstable-presymbolicate",
                       "-o", "out.json"]

    costs = compare("Unwind and fold dwarf.data", [*ours, "--no-inline"],
                    {"samply": (samply, 5), "perf": ([*perf, "--no-inline"], 12)})
    peak_mb = costs["sonde"].peak_mb
    verdict("memory", f"{peak_mb:.0f} MB", f"{MEMORY_LIMIT_MB} MB", peak_mb <= MEMORY_LIMIT_MB)
    print_serial_share([*ours, "--no-inline"])

    compare("The same with inlined frames", [*ours, "--inline"],
            {"perf": ([*perf, "--inline"], 20)})
    print_serial_share([*ours, "--inline"])
