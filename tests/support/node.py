"""The device of ./dev managers, and work on it whose counts and profile are known."""
import os
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.metrics import Page
from support.pprof import totals_by_function
from support.tools import run

WORK_IMAGE = "localhost/work:latest"
SECONDS = 12
FAULTS = 50_000
TIMEOUT_SECONDS = 1200
RESTING_USEC = 50_000


class Node:
    def __init__(self):
        self.shell, self.folder = os.environ["GUEST_SHELL"], Path(os.environ["GUEST_FOLDER"])

    def run(self, script, status=0):
        """The output of shell text, which runs as root under `sh -e`."""
        return run(self.shell, script, status=status, timeout=TIMEOUT_SECONDS).stdout

    def put(self, path):
        """Returns where the device finds the file."""
        shutil.copy(path, self.folder)
        return f"/host/{Path(path).name}"

    def get(self, folder):
        """Returns a copy on the host."""
        copy = Path(tempfile.mkdtemp(dir=self.folder))
        self.run(f"cp -r {folder}/. /host/{copy.name}")
        return copy

    def gates(self, name, seconds=SECONDS):
        """Makes the pipes for a gated_split, and returns its arguments."""
        self.run(f"""
            rm -rf /run/gates/{name}
            mkdir -p /run/gates/{name}
            mkfifo -m 666 /run/gates/{name}/start /run/gates/{name}/end""")
        return f"/run/gates/{name} {seconds} {FAULTS}"


@dataclass
class Reading:
    """What the exporter and the kernel say of a job at rest."""
    labels: dict
    counted_ns: float
    counted_faults: float
    kernel_ns: int


@dataclass
class Exporter:
    node: Node
    # The words that run a command in the exporter's network.
    entrance: str = ""

    def curl(self, path, *flags):
        return (f"{self.entrance} curl -sS --fail-with-body {' '.join(flags)} "
                f"'http://127.0.0.1:9777{path}'")

    def await_health(self):
        self.node.run(self.curl("/healthz", "--retry 120 --retry-delay 2 --retry-connrefused"))

    def page(self):
        return Page(self.node.run(self.curl("/metrics")))

    def functions(self, query):
        """Each function's own time, in the profile that is served for the query."""
        self.node.run(self.curl(f"/debug/pprof/profile?{query}", "-o /host/served.pprof") +
                      " || { cat /host/served.pprof >&2; false; }")
        return Counter(totals_by_function(self.node.folder / "served.pprof", "cpu"))

    def sample_busy_service(self):
        self.node.run("systemd-run --collect --unit busy --uid alice "
                      f"/home/alice/gated_split {self.node.gates('busy', seconds=3600)}\n"
                      ": >/run/gates/busy/start")
        try:
            return self.functions("seconds=10&cgroup=/system.slice/busy.service")
        finally:
            self.node.run("systemctl stop busy")

    def read_at_rest(self, labels):
        """None if the job ran meanwhile, as its manager's helpers now and then do."""
        usage = f"read -r _ usec <'/sys/fs/cgroup{labels['cgroup']}/cpu.stat'; echo $usec"
        first, *lines, last = self.node.run(
            f"{usage}; {self.curl('/metrics')}; {usage}").splitlines()
        page = Page("\n".join(lines))
        if int(last) - int(first) > RESTING_USEC:
            return None
        return Reading(labels, page.value("sonde_perf_task_clock_total", **labels),
                       page.value("sonde_perf_page_faults_total", **labels), int(last) * 1000)

    def read_at(self, gate, wanted):
        """Waits until the program has come to the gate, and lets it through afterwards."""
        held = f"/run/gates/{gate}-held"
        self.node.run(f"exec 3>/run/gates/{gate}; sleep inf >&3 2>&1 & echo $! >{held}")
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS / 4
            while not (page := self.page()).select("sonde_perf_task_clock_total", **wanted):
                assert time.monotonic() < deadline, page.select("sonde_cgroup_state")
                time.sleep(2)
            (labels, _), = page.select("sonde_perf_task_clock_total", **wanted)
            while not (reading := self.read_at_rest(labels)):
                assert time.monotonic() < deadline, "the job does not come to rest"
            return reading
        finally:
            self.node.run(f"kill $(cat {held})")

    def watch(self, name, **wanted):
        """Readings before and after the gated_split of that name, of the job with those labels."""
        return self.read_at(f"{name}/start", wanted), self.read_at(f"{name}/end", wanted)


def check_counts(before, after):
    counted_ns, kernel_ns = after.counted_ns - before.counted_ns, after.kernel_ns - before.kernel_ns
    faults = after.counted_faults - before.counted_faults
    print(f"task-clock {counted_ns / 1e9:.3f} s, cpu.stat {kernel_ns / 1e9:.3f} s, {faults} faults")
    assert before.labels == after.labels
    assert kernel_ns > SECONDS * 1e9
    # The two part at context switches, which an emulator on a busy host draws out.
    assert counted_ns == pytest.approx(kernel_ns, rel=0.05)
    assert FAULTS <= faults <= FAULTS * 1.02


def stacks_in(sonde, folder, *choice):
    """Read on the host, which has none of the device's binaries."""
    lines = sonde("report", "-i", folder, *choice, "--format", "folded",
                  "--weight", "samples").stdout.splitlines()
    return {tuple(stack.split(";")): int(count)
            for stack, count in (line.rsplit(" ", 1) for line in lines)}


def check_split(stacks):
    def samples_with(*names):
        return sum(count for stack, count in stacks.items() if set(names) <= set(stack))

    larger, smaller = samples_with("three_quarters"), samples_with("one_quarter")
    print(f"{larger} and {smaller} of {sum(stacks.values())} samples")
    assert larger + smaller > 5 * SECONDS, stacks
    assert larger / (larger + smaller) == pytest.approx(0.75, abs=0.07)
    # Stacks are whole, from the program's start to the kernel's functions.
    assert sum(samples_with(start, "main", "three_quarters")
               for start in ("_start", "<module>")) > 0.9 * larger, stacks
    assert samples_with("main", "handle_mm_fault"), stacks
