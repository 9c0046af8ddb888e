"""Recording on 256 busy CPUs, of which all but this machine's own are generated rings."""
import sys
import tempfile
from pathlib import Path

from harness import ROOT, SCRATCH, SONDE, verdict

CPU_COUNT = 256
SECONDS = 5


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support import many_cpus

    for stacks in ("auto", "fp"):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            outcome = many_cpus.record(SONDE, Path(folder).resolve(), CPU_COUNT, SECONDS,
                                       "-e", "cpu-clock", "--call-graph", stacks)
        share = outcome.lost / (outcome.lost + outcome.samples)
        print(f"{CPU_COUNT} busy CPUs, with --call-graph {stacks}")
        print(f"  {'rate':<10} {1e9 * outcome.samples / outcome.recorded_ns:.0f} Hz on average, "
              f"{outcome.samples / SECONDS:,.0f} samples a second")
        verdict("lost", f"{share:.1%}", "not most", share < 0.5)
