"""How the exporter's cost grows with cgroups, and whether it keeps growing as they come and go.

It runs on the arm64 device, whose clock counts instructions: a nanosecond is one of them.
"""
import subprocess

from harness import ROOT, verdict

METHODS = ("shared", "cgroup")
FEW, MANY, PASSING = 100, 1000, 10_000
SCRAPES = 3
BATCH = 500
MEMORY_LIMIT_MB = 30
# Two equal waves of cgroups leave the C library's heap in different shapes.
MEMORY_SLACK_MB = 1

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

for method in {" ".join(METHODS)}; do
    start $method
    for wave in before after; do
        for first in $(seq 1 {BATCH} {PASSING}); do
            names=$(seq $first $((first + {BATCH - 1})) | sed "s/^/$wave/")
            mkdir $names
            wget -qO /dev/null ${{url%/*}}/healthz
            rmdir $names
        done
        sleep 7
        holdings $method/$wave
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
    (old_kb, *old), (new_kb, *new) = rows[f"{method}/before"], rows[f"{method}/after"]
    verdict("churn", f"another {PASSING} cgroups: "
            f"{old_kb / 1024:.1f} to {new_kb / 1024:.1f} MB, "
            f"{old[0]:.0f} to {new[0]:.0f} descriptors, {old[1]:.0f} to {new[1]:.0f} watches",
            f"does not keep growing, within {MEMORY_SLACK_MB} MB",
            new == old and new_kb - old_kb <= MEMORY_SLACK_MB * 1024)


def main() -> None:
    rows = run_on_device()
    for method in METHODS:
        print(f"exporter --method {method}")
        report_growth(method, rows)
        report_churn(method, rows)
