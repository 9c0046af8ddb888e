"""Annotating a very large function, with source lines, beside perf annotate."""
from harness import compare, reference_recording

FUNCTION = "_PyEval_EvalFrameDefault"


def main() -> None:
    recording = reference_recording("dwarf.data")
    # perf folds nothing, so neither does sonde.
    compare(f"Annotate {FUNCTION}", ["annotate", "-i", recording, "--full", FUNCTION],
            {"perf": (["perf", "annotate", "-i", recording, "--stdio", "-s", FUNCTION], 2)})
