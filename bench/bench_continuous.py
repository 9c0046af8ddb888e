"""What `sonde exporter --profile-dir` costs: CPU time, memory and disk.

It runs on one CPU of the arm64 device, whose clock counts instructions: a nanosecond is one of
them. The exporter's costs are those of its cgroup, and so include the sampling processes.
SONDE_BENCH_PROCESSES is how many processes come and go, and SONDE_BENCH_PARTS chooses among the
parts below.
"""
import os
import subprocess
import tempfile
from pathlib import Path

from guest import packages
from guest.architectures import ARCHITECTURES
from harness import ROOT, SCRATCH, verdict

PROCESSES = int(os.environ.get("SONDE_BENCH_PROCESSES", 100_000))
CGROUPS, WAVES = 1000, 10
HZ = 19
SHARE_LIMIT, MEMORY_LIMIT_MB, SAMPLE_LIMIT_BYTES = 0.005, 100, 50
# The heap's shape varies, and so do the pages of binaries that samples have touched.
MEMORY_SLACK_MB = 2
TURN_SECONDS = 3600
CPU = "/sys/devices/system/cpu/cpu1/online"
# A minute of a real program would take the emulator ten, so its samples are taken faster. Its
# tasks are short, so that one sample still says little about the next.
FAST_HZ = 997

PYTHON = """\
import ast, copy, inspect, pickle, random, re, textwrap, tokenize, io
functions = [textwrap.dedent(inspect.getsource(each)) for each in vars(inspect).values()
             if inspect.isfunction(each) and each.__name__.startswith(("is", "_sh", "getd"))]
tasks = [lambda text: ast.unparse(ast.parse(text)), lambda text: ast.dump(ast.parse(text)),
         lambda text: copy.deepcopy(ast.parse(text)), lambda text: compile(text, "", "exec"),
         lambda text: pickle.loads(pickle.dumps(ast.parse(text))), textwrap.wrap,
         lambda text: list(tokenize.generate_tokens(io.StringIO(text).readline)),
         lambda text: re.compile(f"{random.random()}|(a+b)*[c-f]").findall(text)]
open("/started", "w").close()
while True:
    random.choice(tasks)(random.choice(functions))
"""

START = """
. ./exporter.sh
ulimit -n 100000
mkdir -p /tmp/root $root/exporter $root/jobs/a
tar xf python.tar -C /tmp/root
begin() {
    rm -rf profiles
    start inside /exporter sonde exporter --cgroup '/jobs/*' --profile-dir profiles "$@"
    await_metric sonde_profile_up 1
}
used() { sed -n 's/^usage_usec //p' $root/$1/cpu.stat; }
empty() { kill -KILL $(cat $root/$1/cgroup.procs); }
# measure NAME SECONDS
measure() {
    own=$(used exporter) job=$(used jobs)
    sleep $2
    echo "$1 $2 $(($(used exporter) - own)) $(($(used jobs) - job))"
}
finish() { kill $(pidof sonde); wait $exporter; }
python() {
    rm -f /tmp/root/started
    inside /jobs/$1 chroot /tmp/root /usr/bin/python3.11 -S /tasks.py &
    until [ -e /tmp/root/started ]; do usleep 100000; done
}
tools() {
    inside /jobs/$1 sh -c 'while :; do
        ls -lR /tmp/root/usr/lib/python3.11/email | sort -k5 | awk "{ n += \\$5 } END { print n }"
        sed "s/[a-z]*_//g" /tmp/root/usr/lib/python3.11/abc.py | gzip | sha256sum
        sonde list cache; perf list sw
    done >/dev/null 2>&1' &
}
"""

WARM_UP = """
begin
inside /jobs/a dd if=/dev/zero of=/dev/null bs=1M count=1000 2>/dev/null
inside /jobs/a ./varied_stacks &
sleep 6
echo "start $(used exporter)"
"""

NATIVE = """
measure native 60
empty jobs/a
measure idle 60
finish
"""

INTERPRETED = """
empty jobs/a
python a
sleep 2
measure python/new 5
measure python 10
empty jobs/a
finish
"""

MEMORY = f"""
# Prints the sums of Rss and of Pss. A process may end meanwhile.
sizes() {{
    cat $(sed 's,.*,/proc/&/smaps_rollup,' $root/exporter/cgroup.procs) 2>/dev/null |
        awk '{{ sum[$1] += $2 }} END {{ print sum["Rss:"], sum["Pss:"] }}'
}}
resident() {{ sizes | cut -d' ' -f1; }}
(cd $root/jobs && mkdir $(seq {CGROUPS}))
begin
for job in $(seq {CGROUPS}); do
    (echo 0 >$root/jobs/$job/cgroup.procs; exec sleep 100000) &
done
for wave in $(seq {WAVES}); do
    inside /jobs/$wave ./passing_processes {PROCESSES // WAVES}
    sleep 15
    await_metric sonde_profile_up 1
    sizes="$sizes $(resident)"
done
echo "memory $sizes"
measure idle 60
echo "counts $(metric sonde_profile_starts_total) $(metric 'sonde_profile_lost.*rings.*}}')"
# A CPU that has been offline calls for a new sampler, as the end of an hour does.
old=$(pidof sonde-sampler)
echo 0 >{CPU}; echo 1 >{CPU}
while [ "$(pidof sonde-sampler)" = $old ]; do usleep 100000; done
inside /jobs/1 dd if=/dev/zero of=/dev/null bs=1M 2>/dev/null &
while [ -e /proc/$old ]; do sizes; usleep 20000; done >overlap
empty jobs/1
most() {{ cut -d' ' -f$1 overlap | sort -n | tail -1; }}
echo "overlap $(most 1) $(most 2)"
finish
kill -KILL $(cat $root/jobs/*/cgroup.procs)
"""

DISK = f"""
# weigh NAME SAMPLES: the size of a file of so many.
weigh() {{
    date -s 03:00:00 >/dev/null
    begin -F {FAST_HZ}
    mkdir $root/jobs/$1
    for pid in $(cat $root/waiting/cgroup.procs); do echo $pid >$root/jobs/$1/cgroup.procs; done
    echo 0 >$root/waiting/cgroup.freeze
    until [ $(used jobs/$1) -ge $(($2 * 1000000 / {FAST_HZ})) ]; do usleep $(($2 * 30)); done
    while empty jobs/$1 2>/dev/null; do usleep 10000; done
    sleep 6
    samples=$(metric sonde_profile_written_samples_total)
    finish
    echo "disk/$1 $samples $(cat profiles/*/*/*.data | wc -c)"
}}
hold() {{
    echo 1 >$root/waiting/cgroup.freeze
    while [ -n "$(cat $root/jobs/a/cgroup.procs)" ]; do
        head -1 $root/jobs/a/cgroup.procs >$root/waiting/cgroup.procs || :
    done
}}
mkdir $root/waiting
python a; hold; weigh python {60 * HZ}
tools a; usleep 100000; hold; weigh tools {60 * HZ}
tools a; usleep 100000; hold; weigh quiet 3
"""

PARTS = {"native": WARM_UP + NATIVE, "python": WARM_UP + INTERPRETED,
         "memory": MEMORY, "disk": DISK}


def run_on_device(script: str) -> dict[str, list[float]]:
    guest = [str(ROOT / "dev"), "guest"]
    python = packages.unpacked("python", ARCHITECTURES["arm64"], ["python3.11-minimal"])
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
        folder = Path(name)
        (folder / "tasks.py").write_text(PYTHON)
        subprocess.run(["tar", "cf", "python.tar", "--exclude=usr/share", "-C", python, ".", "-C",
                        folder, "tasks.py"], cwd=folder, check=True)
        for source, *flags in (("bench/varied_stacks.c",),
                               ("bench/passing_processes.c", "-static")):
            subprocess.run([*guest, "cc", "-D_GNU_SOURCE", "-O1", *flags, ROOT / source, "-o",
                            folder / Path(source).stem], check=True)
        files = [*folder.iterdir(), ROOT / "tests/support/exporter.sh"]
        output = subprocess.run([*guest, "run", *(f"--put={path}" for path in files), "--",
                                 "sh", "-ec", START + script],
                                check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = (line.split() for line in output.splitlines())
    return {name: [float(number) for number in numbers] for name, *numbers in rows}


def report_cpu(rows: dict[str, list[float]]) -> None:
    start_us, = rows["start"]
    print(f"exporter --profile-dir, with one busy CPU; a start takes {start_us / 1000:.0f} M "
          "instructions, and one an hour is included")
    for name in sorted(rows.keys() & {"native", "python/new", "python"}):
        seconds, own_us, job_us = rows[name]
        share = (own_us + start_us * seconds / TURN_SECONDS) / job_us
        verdict(name, f"{share:.2%} of the job's instructions", f"under {SHARE_LIMIT:.1%}",
                share < SHARE_LIMIT)
    if "idle" in rows:
        report_idle(rows)


def report_idle(rows: dict[str, list[float]]) -> None:
    seconds, own_us, _ = rows["idle"]
    print(f"  {'idle':<10} {own_us / seconds / 1000:.2f} M instructions a second")


def report_memory(rows: dict[str, list[float]]) -> None:
    sizes = [kilobytes / 1024 for kilobytes in rows["memory"]]
    starts, lost = rows["counts"]
    print(f"exporter --profile-dir, with a process in each of {CGROUPS:,} cgroups, and "
          f"{PROCESSES:,} that come and go ({starts:.0f} starts, {lost:.0f} records lost)")
    verdict("memory", f"{max(sizes):.1f} MB at most", f"under {MEMORY_LIMIT_MB} MB",
            max(sizes) < MEMORY_LIMIT_MB)
    verdict("growth", " ".join(f"{size:.1f}" for size in sizes),
            f"the second half's least within {MEMORY_SLACK_MB} MB of the first's most",
            min(sizes[WAVES // 2:]) <= max(sizes[:WAVES // 2]) + MEMORY_SLACK_MB
            and sizes[-1] <= max(sizes[:-1]) + MEMORY_SLACK_MB)
    resident, proportional = (kilobytes / 1024 for kilobytes in rows["overlap"])
    verdict("changeover", f"{resident:.1f} MB at most, or {proportional:.1f} with shared pages "
            "counted once", f"under {MEMORY_LIMIT_MB} MB", resident < MEMORY_LIMIT_MB)
    report_idle(rows)


def report_disk(rows: dict[str, list[float]]) -> None:
    print("exporter --profile-dir, a file with the samples of one busy CPU's minute")
    for name in ("python", "tools"):
        samples, size_bytes = rows[f"disk/{name}"]
        verdict(name, f"{size_bytes / samples:.1f} bytes a sample, of {samples:.0f}",
                f"under {SAMPLE_LIMIT_BYTES}", size_bytes / samples < SAMPLE_LIMIT_BYTES)
    samples, size_bytes = rows["disk/quiet"]
    blocks = -(-size_bytes // 4096)
    print(f"  {'quiet':<10} {size_bytes:.0f} bytes for {samples:.0f} samples: "
          f"{blocks * 4096 * 24 * 60 / 1e6:.1f} MB a day, if every minute has such a file")


def main() -> None:
    reports = {"native": report_cpu, "python": report_cpu, "memory": report_memory,
               "disk": report_disk}
    for part in os.environ.get("SONDE_BENCH_PARTS", " ".join(PARTS)).split():
        reports[part](run_on_device(PARTS[part]))
