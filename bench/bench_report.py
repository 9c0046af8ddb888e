"""The flat report and folded stacks, beside perf and samply."""
from harness import Command, compare, print_serial_share, reference_recording, verdict


def main() -> None:
    recording = reference_recording("fp.data")
    perf: Command = ["perf", "report", "-i", recording, "--stdio", "--no-inline"]
    samply: Command = [
        "samply", "import", recording, "--save-only", "--unstable-presymbolicate", "-o", "out.json"
    ]
    flat = ["--no-children", "-g", "none"]
    report: Command = ["report", "-i", recording, "--no-inline", *flat]
    compare("Flat report", report, {"perf": ([*perf, *flat], 12)})
    print_serial_share(report)

    folded: Command = ["report", "-i", recording, "--no-inline", "--format", "folded"]
    costs = compare("All stacks, folded", folded, {
        "samply": (samply, 20),
        "perf": ([*perf, "--no-children", "-g", "folded,0,caller,count", "-s", "comm"], 20),
    })
    ours = costs.pop("sonde").peak_mb
    if costs:
        least = min(cost.peak_mb for cost in costs.values())
        verdict("memory", f"{ours:.0f} MB", f"below {least:.0f} MB", ours < least)
    print_serial_share(folded)
