"""How the exporter's cost grows with cgroups, and whether it keeps growing as they come and go.

It runs on the arm64 device, whose clock counts instructions: a nanosecond is one of them.

The C library keeps a few freed blocks of each size for reuse, and they hold on to their pages. That
cache takes some 30,000 cgroups to fill, which would take the emulator an hour. So the device looks
for leaks with the cache off, and resident memory is followed on the host, with imitated cgroups.
"""
import itertools
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import ROOT, SCRATCH, SONDE, verdict

METHODS = ("shared", "cgroup")
FEW, MANY = 100, 1000
SCRAPES = 3
# Cgroups come and go in waves, a batch at a time. The first wave only brings the heap to its size.
WAVES, BATCHES = 3, 1
# Shared counters use each of their 4,096 slots once before they use any again.
FILLING_BATCHES = 15
HOST_WAVES, HOST_BATCHES = 30, 10
# Each batch has this many plain cgroups, pods that get no name, and Slurm jobs.
EACH = 100
WAVE = 3 * EACH * BATCHES
MEMORY_LIMIT_MB = 30
# The smallest leak would be 32 bytes for one cgroup in three.
GROWTH_LIMIT_BYTES = 3

SCRIPT = f"""
taskset -p 1 $$ >/dev/null
ulimit -n 100000
mkdir /sys/fs/cgroup/jobs
cd /sys/fs/cgroup/jobs
url=http://127.0.0.1:9777/metrics

start() {{
    sonde exporter --method $1 --cgroup '/jobs/*' --grace 5 2>/tmp/log &
    exporter=$!
    until wget -qO /dev/null $url 2>/dev/null; do
        kill -0 $exporter || {{ cat /tmp/log >&2; exit 1; }}
        usleep 100000
    done
}}
stop() {{ kill $exporter; wait $exporter; }}
scrape() {{ wget -qO /tmp/page $url; }}
metric() {{ sed -n "s/^$1 //p" /tmp/page; }}
kilobytes() {{ awk "/^$1:/ {{ print \\$2 }}" /proc/$exporter/$2; }}
holdings() {{
    scrape
    echo "$1 $(metric sonde_exporter_allocated_bytes) $(metric process_open_fds)" \\
        "$(cat /proc/$exporter/fdinfo/* 2>/dev/null | grep -c ^inotify)"
}}

for method in {" ".join(METHODS)}; do
    start $method
    for count in {FEW} {MANY}; do
        mkdir -p $(seq $count)
        scrape
        scrape
        before=$(metric sonde_exporter_scrape_seconds_total)
        for _ in $(seq {SCRAPES - 1}); do
            wget -qO /dev/null --header 'Accept-Encoding: gzip' $url
        done
        scrape
        echo "$method/$count $before $(metric sonde_exporter_scrape_seconds_total)" \\
            "$(kilobytes VmHWM status) $(grep -c "state=.$method" /tmp/page)"
    done
    stop
    rmdir $(seq {MANY})
done

export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
mkdir -p /var/log/pods ../kubepods ../slurmstepd.scope
for method in {" ".join(METHODS)}; do
    start $method
    first=1
    for wave in $(seq {WAVES}); do
        batches={BATCHES}
        [ $method/$wave != shared/1 ] || batches={FILLING_BATCHES}
        for _ in $(seq $batches); do
            numbers=$(seq $first $((first + {EACH - 1})))
            names="$numbers $(printf '../kubepods/pod%032d ' $numbers)"
            names="$names $(printf '../slurmstepd.scope/job_%d ' $numbers)"
            mkdir $names
            wget -qO /dev/null ${{url%/*}}/healthz
            rmdir $names
            first=$((first + {EACH}))
        done
        scrape
        seen=$(grep -c -E '^sonde_cgroup_state.*/(job_|pod0*)?'$((first - 1))'"' /tmp/page)
        sleep 7
        holdings "$method/wave$wave $seen"
    done
    stop
done
"""


def run_on_device() -> dict[str, list[float]]:
    output = subprocess.run([ROOT / "dev", "guest", "run", "--", "sh", "-ec", SCRIPT],
                            check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = (line.split() for line in output.splitlines())
    return {name: [float(number) for number in numbers] for name, *numbers in rows}


def report_growth(method: str, rows: dict[str, list[float]]) -> None:
    costs = []
    for count in (FEW, MANY):
        before, after, _, counted = rows[f"{method}/{count}"]
        if counted != count:
            raise RuntimeError(f"only {counted:.0f} of {count} cgroups were counted")
        costs.append((after - before) / SCRAPES * 1000)
    growth, peak_mb = costs[1] / costs[0], rows[f"{method}/{MANY}"][2] / 1024
    verdict("scrape", f"{costs[0]:.1f} M instructions for {FEW} cgroups, {costs[1]:.1f} M for "
            f"{MANY}: {growth:.2f}x", f"at most {MANY // FEW}x", growth <= MANY / FEW)
    verdict("memory", f"{peak_mb:.1f} MB at the peak", f"{MEMORY_LIMIT_MB} MB",
            peak_mb <= MEMORY_LIMIT_MB)


def report_churn(method: str, rows: dict[str, list[float]]) -> None:
    seen, allocated, descriptors, watches = zip(
        *(rows[f"{method}/wave{wave + 1}"] for wave in range(WAVES)))
    if set(seen) != {3}:
        raise RuntimeError("the exporter did not see every kind of cgroup")
    growth = (allocated[-1] - allocated[0]) / ((WAVES - 1) * WAVE)
    verdict("leaks", f"{', '.join(f'{size:.0f}' for size in allocated)} bytes are allocated after "
            f"each {WAVE} cgroups", "under a byte more for each", growth < 1)
    verdict("handles", f"{descriptors[0]:.0f} to {descriptors[-1]:.0f} descriptors, "
            f"{watches[0]:.0f} to {watches[-1]:.0f} watches", "the same",
            len(set(descriptors)) == len(set(watches)) == 1)


def churn_on_host(folder: Path, url: str, pid: int) -> list[float]:
    """The resident megabytes after each wave."""
    def get(path: str) -> str:
        with urllib.request.urlopen(url + path) as answer:
            return str(answer.read().decode())

    numbers, sizes = itertools.count(1), []
    for _ in range(HOST_WAVES):
        for _ in range(HOST_BATCHES):
            names = [folder / name for number in itertools.islice(numbers, EACH) for name in (
                f"jobs/{number}", f"kubepods/pod{number:032}", f"slurmstepd.scope/job_{number}")]
            for name in names:
                name.mkdir(parents=True)
            get("healthz")
            for name in names:
                name.rmdir()
        if "sonde_perf_page_faults_u_total{" not in get("metrics"):
            raise RuntimeError("the exporter counted nothing")
        while "sonde_cgroup_state{" in get("metrics"):
            time.sleep(1)
        memory = Path(f"/proc/{pid}/smaps_rollup").read_text()
        sizes.append(int(memory.split("Anonymous:")[1].split()[0]) / 1024)
    return sizes


def report_long_churn() -> None:
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
        folder = Path(name)
        for path in "proc", "var/log/pods", "cgroups":
            (folder / path).mkdir(parents=True)
        (folder / "proc/mounts").write_text(f"none {folder}/cgroups cgroup2 rw 0 0\n")
        (folder / "sys").symlink_to("/sys")
        (folder / "proc/sys").symlink_to("/proc/sys")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", ROOT / "bench/own_events.c",
                        "-o", folder / "own_events.so"], check=True)
        with subprocess.Popen(
                [SONDE, "exporter", "--listen", "127.0.0.1:0", "--method", "cgroup", "--grace", "1",
                 "-e", "page-faults:u,minor-faults:u", "--cgroup", "/jobs/*"],
                env=os.environ | {"SONDE_MACHINE_ROOT": name,
                                  "LD_PRELOAD": f"{name}/own_events.so"},
                stderr=subprocess.PIPE, text=True) as exporter:
            try:
                url = re.findall(r"http://\S+/", next(
                    line for line in exporter.stderr or () if "serving" in line))[0]
                sizes = churn_on_host(folder / "cgroups", url, exporter.pid)
            finally:
                exporter.terminate()
    each, half = 3 * EACH * HOST_BATCHES, HOST_WAVES // 2
    growth = statistics.linear_regression(range(half), sizes[half:]).slope * 2**20 / each
    print(f"exporter --method cgroup, while {each * HOST_WAVES:,} imitated cgroups come and go")
    verdict("growth", f"{sizes[0]:.2f}, {sizes[half - 1]:.2f} and {sizes[-1]:.2f} MB at the start, "
            f"middle and end; then {growth:.1f} bytes a cgroup",
            f"under {GROWTH_LIMIT_BYTES} in the second half", growth < GROWTH_LIMIT_BYTES)


def main() -> None:
    rows = run_on_device()
    for method in METHODS:
        print(f"exporter --method {method}")
        report_growth(method, rows)
        report_churn(method, rows)
    report_long_churn()
