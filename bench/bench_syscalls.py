"""What counting adds to a system call on the emulated device, beside strace and perf trace."""
import json
import re
import subprocess
from pathlib import Path

from bench_calls import GUEST, costs_in
from guest import packages, userland
from guest.architectures import ARCHITECTURES
from harness import ROOT, SCRATCH, verdict

CALLS = 100_000

# Each line that it prints starts with a name.
SCRIPT = """
mv root.cpio /dev/shm
(cd /; cpio -id </dev/shm/root.cpio 2>&1 | sed "/not created/d; /blocks$/d" >&2)
echo bare $(./syscall_costs)
echo sonde $(sonde syscalls -o sonde.json -- ./syscall_costs)
echo sonde.json $(cat sonde.json)
echo strace $(strace -c -o summary ./syscall_costs) $(grep getppid summary)
echo perf $(perf trace -s -m 4096 -o summary ./syscall_costs) $(grep getppid summary)
"""


def strace_image() -> Path:
    arch = ARCHITECTURES["arm64"]
    root = packages.unpacked("strace", arch, ["strace"])
    return userland.image("strace-image", root, arch, ["strace"])


def main() -> None:
    program = SCRATCH / "arm64/syscall_costs"
    program.parent.mkdir(exist_ok=True)
    subprocess.run([*GUEST, "cc", "-O2", ROOT / "bench/syscall_costs.c", "-o", program], check=True)
    # On one CPU, the tool's own work is counted too.
    files = [f"--put={path}" for path in (program, strace_image())]
    output = subprocess.check_output([*GUEST, "run", *files, "--", "taskset", "1", "sh", "-ec",
                                      SCRIPT], text=True)
    lines = dict(line.split(" ", 1) for line in output.splitlines())
    # Calls that were left out would make a tool look cheap.
    counted = {row["name"]: row["calls"] for row in json.loads(lines["sonde.json"])["syscalls"]}
    assert counted["getppid"] == CALLS, counted
    for name in "strace", "perf":
        assert re.search(rf"\b{CALLS}\b", lines[name]), lines[name]

    bare = costs_in(lines["bare"])
    added = {name: [cost - base for cost, base in zip(costs_in(lines[name]), bare)]
             for name in ("sonde", "strace", "perf")}
    text = "{} instructions in the median call, {} with all that the tool does meanwhile"
    print("added to a system call on the device")
    for name in "strace", "perf":
        print(f"  {name:<10} {text.format(*added[name])}")
    verdict("sonde", text.format(*added["sonde"]),
            "a tenth of strace -c in the call, and no more than perf trace -s either way",
            10 * added["sonde"][0] <= added["strace"][0]
            and all(ours <= theirs for ours, theirs in zip(added["sonde"], added["perf"])))
