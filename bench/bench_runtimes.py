"""How much reading a runtime's frames slows its program, at the default rate.

The method is that of bench_overhead.py. Native code's cost is taken to be that of the same program
with its frames left unread.
"""
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import mean

from bench_overhead import slow_downs
from harness import SCRATCH, SONDE, Command, verdict

STARTS = 12
PYTHON_HZ = "199"
WARM_SLICES = 30

SOURCES = {
    "calls.py": """
import os, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in sys.stdin:
    start = time.perf_counter()
    fib(26)
    print(time.perf_counter() - start, flush=True)
""",
    "calls.js": """
const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
require("readline").createInterface(process.stdin).on("line", () => {
  const start = performance.now();
  fib(31);
  console.log((performance.now() - start) / 1000);
});
""",
    "Calls.java": """
public class Calls {
    static volatile int result;
    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    public static void main(String[] arguments) throws Exception {
        while (System.in.read() >= 0) {
            long start = System.nanoTime();
            result = fib(33);
            System.out.println((System.nanoTime() - start) / 1e9);
        }
    }
}
""",
}
RECORD: Command = [SONDE, "record", "-q", "-e", "cpu-clock"]


def mean_growth(recorders: list[Command], workload: Command) -> list[float]:
    """In percent, under each recorder."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        for name, text in SOURCES.items():
            Path(folder, name).write_text(text)
        trials = [slow_downs(recorders, folder, workload, WARM_SLICES) for _ in range(STARTS)]
    return [100 * (mean(ratios) - 1) for ratios in zip(*trials)]


def measure_python() -> None:
    recorders: list[Command] = [[*RECORD, "--"], [*RECORD, "-o", "wrapped.data", "--", "env"]]
    if shutil.which("py-spy"):
        recorders.append(["py-spy", "record", "-r", PYTHON_HZ, "-o", "spy.svg", "--"])
    ours, wrapped, *theirs = mean_growth(recorders, [sys.executable, "calls.py"])
    print("Slow-down of call-heavy Python")
    verdict("sonde", f"{ours:.1f}%", "5%", ours <= 5)
    verdict("wrapped", f"{wrapped:.1f}%", "5%", wrapped <= 5)
    if theirs:
        verdict("py-spy", f"{theirs[0]:.1f}%", "more than sonde", ours < theirs[0])
    else:
        print("  py-spy     skipped: it is not on the PATH")


def measure_compiled(name: str, workload: Command) -> None:
    print(f"Slow-down of {name}")
    if not shutil.which(workload[0]):
        print(f"  skipped: {workload[0]} is not on the PATH")
        return
    ours, unread = mean_growth([[*RECORD, "--"], [*RECORD, "-o", "unread.data",
                                                  "--no-runtime-support", "--"]], workload)
    verdict("sonde", f"{ours:.1f}%", f"{unread:.1f}% with its frames unread, plus one point",
            ours <= unread + 1)


def main() -> None:
    measure_python()
    measure_compiled("Java", ["java", "Calls.java"])
    measure_compiled("Node.js", ["node", "calls.js"])
