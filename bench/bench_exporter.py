"""How the exporter's cost grows with cgroups, and whether it keeps growing as they come and go.

It runs on the arm64 device, whose clock counts instructions: a nanosecond is one of them.
"""
import subprocess

from harness import ROOT, verdict

METHODS = ("shared", "cgroup")
FEW, MANY = 100, 1000
SCRAPES = 3
# Cgroups come and go in waves, a batch at a time. The first wave only brings the heap to its size.
WAVES, BATCHES = 5, 10
# Each batch has this many plain cgroups, pods that get no name, and Slurm jobs.
EACH = 100
WAVE = 3 * EACH * BATCHES
MEMORY_LIMIT_MB = 30
# Equal waves leave the C library's heap in different shapes. A leak of one of its smallest blocks
# for each cgroup would be more than this.
GROWTH_LIMIT_BYTES = 24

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
# The cheaper VmRSS can lag by megabytes after the shared counters have been mapped.
holdings() {{
    scrape
    echo "$1 $(kilobytes Rss smaps_rollup) $(metric process_open_fds)" \\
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

mkdir -p /var/log/pods ../kubepods ../slurmstepd.scope
for method in {" ".join(METHODS)}; do
    start $method
    first=1
    for wave in $(seq {WAVES}); do
        for _ in $(seq {BATCHES}); do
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
    seen, kilobytes, descriptors, watches = zip(
        *(rows[f"{method}/wave{wave + 1}"] for wave in range(WAVES)))
    if set(seen) != {3}:
        raise RuntimeError("the exporter did not see every kind of cgroup")
    passed = (WAVES - 1) * WAVE
    growth = (kilobytes[-1] - kilobytes[0]) * 1024 / passed
    sizes = ", ".join(f"{size / 1024:.2f}" for size in kilobytes)
    verdict("churn", f"{sizes} MB after each {WAVE} cgroups: {growth:.0f} bytes for each of "
            f"the last {passed}", f"at most {GROWTH_LIMIT_BYTES} bytes",
            growth <= GROWTH_LIMIT_BYTES)
    verdict("handles", f"{descriptors[0]:.0f} to {descriptors[-1]:.0f} descriptors, "
            f"{watches[0]:.0f} to {watches[-1]:.0f} watches", "the same",
            len(set(descriptors)) == len(set(watches)) == 1)


def main() -> None:
    rows = run_on_device()
    for method in METHODS:
        print(f"exporter --method {method}")
        report_growth(method, rows)
        report_churn(method, rows)
