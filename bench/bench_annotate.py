"""Annotating a very large function, with source lines, beside perf annotate."""
from harness import Command, compare, print_serial_share, reference_recording

FUNCTION = "_PyEval_EvalFrameDefault"


def main() -> None:
    recording = reference_recording("dwarf.data")
    # perf folds nothing, so neither does sonde.
    ours: Command = ["annotate", "-i", recording, "--full", FUNCTION]
    compare(f"Annotate {FUNCTION}", ours,
            {"perf": (["perf", "annotate", "-i", recording, "--stdio", "-s", FUNCTION], 5)})
    print_serial_share(ours)
