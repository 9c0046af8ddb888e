"""The three kinds of report beside perf and samply."""
from harness import Command, compare, reference_recording, verdict


def main() -> None:
    recording = reference_recording("fp.data")
    perf: Command = ["perf", "report", "-i", recording, "--stdio", "--no-inline"]
    samply: Command = [
        "samply", "import", recording, "--save-only", "--unstable-presymbolicate", "-o", "out.json"
    ]
    flat = ["--no-children", "-g", "none"]
    compare("Flat report", ["report", "-i", recording, "--no-inline", *flat],
            {"perf": ([*perf, *flat], 5)})

    folded: Command = ["report", "-i", recording, "--no-inline", "--format", "folded"]
    costs = compare("All stacks, folded", folded, {
        "samply": (samply, 6),
        "perf": ([*perf, "--no-children", "-g", "folded,0,caller,count", "-s", "comm"], 8),
    })
    ours = costs.pop("sonde").peak_mb
    if costs:
        least = min(cost.peak_mb for cost in costs.values())
        verdict("memory", f"{ours:.0f} MB", f"below {least:.0f} MB", ours < least)

    compare("Report with children and call graph",
            ["report", "-i", recording, "--no-inline", "--children", "-g", "caller"],
            {"perf": (perf, 40)})
