"""What timing adds to a call: here beside uftrace, and on the emulated device beside bpftrace."""
import json
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from guest import packages, userland
from guest.architectures import ARCHITECTURES
from harness import ROOT, SCRATCH, SONDE, Command, verdict

GUEST: Command = [ROOT / "dev", "guest"]
SOURCE = ROOT / "bench/call_costs.c"
CALLS = 2000
ROUNDS = 5

BPFTRACE = """
uprobe:./call_costs:timed { @start[tid] = nsecs; }
uretprobe:./call_costs:timed /@start[tid]/ {
    @ns = hist(nsecs - @start[tid]); @calls = count(); delete(@start[tid]);
}"""

# Each line that it prints starts with a name. The root has no room for bpftrace twice.
SCRIPT = f"""
mv root.cpio /dev/shm
(cd /; cpio -id </dev/shm/root.cpio 2>&1 | sed "/not created/d; /blocks$/d" >&2)
work="./call_costs instructions"
echo bare $($work)
for method in uprobe breakpoint; do
    echo $method $(sonde calls -q -f timed --method $method -o calls.json -- $work)
    echo $method.json $(cat calls.json)
done
echo bpftrace $(bpftrace -e '{BPFTRACE}' -c "$work")
"""


def costs_in(output: str) -> tuple[int, int]:
    """The median call, and the whole loop for each call."""
    (call, whole), = re.findall(r"costs (\d+) (\d+)", output)
    return int(call), int(whole)


def check_timed(report: str, method: str) -> None:
    """Calls that were left out would make the method look cheap."""
    result = json.loads(report)
    function, = result["functions"]
    assert (result["method"], function["calls"], function["unfinished"]) == (method, CALLS, 0)


def compare_here() -> None:
    program, report, trace = SCRATCH / "call_costs", SCRATCH / "calls.json", SCRATCH / "uftrace"
    subprocess.run(["cc", "-O2", SOURCE, "-o", program], check=True)
    tools: dict[str, Command] = {
        "bare": [],
        "sonde": [SONDE, "calls", "-qf", "timed", "--method", "breakpoint", "-o", report, "--"]}
    if shutil.which("uftrace"):
        tools["uftrace"] = ["uftrace", "record", "--no-libcall", "-d", trace, "-P", "timed"]
    costs: dict[str, list[int]] = {name: [] for name in tools}
    for _ in range(ROUNDS):
        for name, tool in tools.items():
            output = subprocess.check_output([*tool, program, "ns"], text=True)
            costs[name].append(costs_in(output)[0])
        check_timed(report.read_text(), "breakpoint")
    if "uftrace" in tools:
        seen = subprocess.check_output(["uftrace", "report", "-d", trace], text=True)
        assert re.search(rf" {CALLS} +timed", seen), seen
    bare = statistics.median(costs.pop("bare"))
    print("added to a call here, by sonde's breakpoints and by uftrace's patches")
    for name, each in costs.items():
        print(f"  {name:<10} {statistics.median(each) - bare:.0f} ns", flush=True)
    if "uftrace" not in tools:
        print(f"  {'uftrace':<10} skipped: it is not on the PATH")


def bpftrace_image() -> Path:
    arch = ARCHITECTURES["arm64"]
    root = packages.unpacked("bpftrace", arch, ["bpftrace"])
    return userland.image("bpftrace-image", root, arch, ["bpftrace"])


def compare_on_device() -> None:
    program = SCRATCH / "arm64/call_costs"
    program.parent.mkdir(exist_ok=True)
    subprocess.run([*GUEST, "cc", "-O2", SOURCE, "-o", program], check=True)
    # On one CPU, the tool's own work is counted too.
    files = [f"--put={path}" for path in (program, bpftrace_image())]
    output = subprocess.check_output([*GUEST, "run", *files, "--", "taskset", "1", "sh", "-ec",
                                      SCRIPT], text=True)
    lines = dict(line.split(" ", 1) for line in output.splitlines())
    assert f"@calls: {CALLS}" in lines["bpftrace"], lines["bpftrace"]
    for method in "uprobe", "breakpoint":
        check_timed(lines[f"{method}.json"], method)

    def added(name: str) -> list[int]:
        return [cost - bare for cost, bare in zip(costs_in(lines[name]), costs_in(lines["bare"]))]

    text = "{} instructions in the call, {} with all that the tool does meanwhile"
    print("added to a call on the device")
    for name in "bpftrace", "breakpoint":
        print(f"  {name:<10} {text.format(*added(name))}")
    verdict("uprobe", text.format(*added("uprobe")), "no more in the call than bpftrace",
            added("uprobe")[0] <= added("bpftrace")[0])


def main() -> None:
    compare_here()
    compare_on_device()
