"""Shared counters beside the kernel's own, in instructions on the emulated arm64 device."""
import json
import subprocess
from pathlib import Path

from harness import ROOT, SCRATCH, Command, verdict

GUEST: Command = [ROOT / "dev", "guest"]
READ_TARGET = 120
READERS = 12
CGROUPS = 200
LOOP = 400_000_000

# Each line that it prints starts with a name. The emulated CPUs share one instruction count, so
# everything keeps to one of them.
SCRIPT = f"""
sysctl -qw kernel.perf_user_access=1
names=$(seq {CGROUPS} | sed s,^,job, | xargs | tr ' ' ,)
(cd /sys/fs/cgroup; mkdir $(echo $names | tr , ' '))
switch="./share_costs switch /sys/fs/cgroup/job50 /sys/fs/cgroup/job150"

# watch NAME COUNT COMMAND...: COUNT readers attach to one process before its loop starts.
watch() {{
    name=$1 count=$2
    shift 2
    mkfifo $name
    sh -c "read word <$name; exec ./known_work instructions {LOOP}" &
    work=$!
    readers=
    for i in $(seq $count); do
        "$@" -x, -e instructions:u -o $name.$i -p $work &
        readers="$readers $!"
    done
    sleep 3
    echo >$name
    wait $work $readers
    sed -n "/instructions/s/^/$name /p" $name.*
}}

echo bare $($switch)
echo kernel $(perf stat -a -e cycles,instructions --for-each-cgroup $names -o log -- $switch)
watch perf {READERS} perf stat

./lead default -e cycles,instructions
echo shared $(sonde stat --shared -G $names --format json -o counts.json -- $switch)
echo counts $(cat counts.json)
echo read $(./share_costs read)
kill $(cat /run/default.pid)

./lead default -e instructions:u
watch lone 1 sonde stat --shared
watch sonde {READERS} sonde stat --shared
"""


def build(source: Path) -> Path:
    program = SCRATCH / source.stem
    subprocess.run([*GUEST, "cc", "-O2", "-D_GNU_SOURCE", source, "-o", program], check=True)
    return program


def run_on_device() -> dict[str, list[str]]:
    files = [ROOT / "tests/support/lead", build(ROOT / "bench/share_costs.c"),
             build(ROOT / "tests/programs/known_work.c")]
    output = subprocess.check_output([*GUEST, "run", *(f"--put={path}" for path in files), "--",
                                      "taskset", "1", "sh", "-ec", SCRIPT], text=True)
    results: dict[str, list[str]] = {}
    for line in output.splitlines():
        name, _, rest = line.partition(" ")
        results.setdefault(name, []).append(rest)
    return results


def report_reads(results: dict[str, list[str]]) -> None:
    ours, theirs = map(int, results["read"][0].split())
    print(f"a thread reads two events\n  {'read(2)':<10} {theirs} instructions")
    verdict("sonde", f"{ours} instructions", f"at most {READ_TARGET}", ours <= READ_TARGET)


def report_readers(results: dict[str, list[str]]) -> None:
    lone = int(results["lone"][0].split(",")[0])

    def worst(name: str) -> tuple[float, float]:
        rows = [line.split(",") for line in results[name]]
        assert len(rows) == READERS, rows
        return (min(float(row[4]) for row in rows),
                max(100 * abs(int(row[0]) / lone - 1) for row in rows))

    text = "the least runs {:.1f}% of the time, the furthest is {:.3f}% from a lone reader"
    running, error = worst("sonde")
    print(f"{READERS} readers of one process\n  {'perf':<10} {text.format(*worst('perf'))}")
    verdict("sonde", text.format(running, error), "100% and 1%", running == 100 and error <= 1)


def report_switches(results: dict[str, list[str]]) -> None:
    counts = json.loads(results["counts"][0])
    assert not counts["warnings"] and sum(bool(row["value"]) for row in counts["counters"]) == 4
    bare, kernel, shared = (int(results[name][0]) for name in ("bare", "kernel", "shared"))
    ratio = (shared - bare) / (kernel - bare)
    print(f"a switch between cgroups, with {CGROUPS} watched\n"
          f"  {'unwatched':<10} {bare} instructions\n  {'kernel':<10} {kernel - bare} more")
    verdict("sonde", f"{shared - bare} more, {ratio:.2f} of the kernel's", "at most 0.5",
            ratio <= 0.5)


def main() -> None:
    results = run_on_device()
    report_reads(results)
    report_readers(results)
    report_switches(results)
