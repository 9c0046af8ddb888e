"""Python in a container on the device: across the system, in top and the exporter, and remotely."""
import pytest

from guest import packages
from guest.architectures import ARCHITECTURES
from support.continuous import stacks_in
from support.pprof import totals_by_function
from support.runtimes import parse_stacks, period_of, stacks
from support.tools import ROOT, run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

SHOP = """
import sys, time
def price(n):
    for _ in range(3 * n): pass
def score(n):
    for _ in range(n): pass
def nap(): time.sleep(0.3)
open("/started", "w").close()
end = time.monotonic() + float(sys.argv[1])
n = 1
while time.monotonic() < end: n = n * 75 % 1009; price(500 + n); score(500 + n)
nap()
"""
PYTHON = "chroot /tmp/root /usr/bin/python3.11 -S /shop.py"
UNPACK = "[ -d /tmp/root ] || { mkdir /tmp/root; tar xf %s -C /tmp/root; }; rm -f /tmp/root/started"
BACKGROUND = "%s 1000 & python=$!; until [ -e /tmp/root/started ]; do usleep 10000; done"
FOLDED = "sonde report --format folded --no-inline"
# The emulator runs its CPUs in turns of milliseconds, for which a reader would wait on the other.
PIN = "taskset -p 1 %s >/dev/null"

SNIPPETS = {name: f"{PIN % '$$'}\n{UNPACK % 'python.tar'}\n{text}" for name, text in {
    "cycles": f"sonde record -e cycles -F 991 -- {PYTHON} 0.4; {FOLDED}",
    "system": f"sonde record -a -e cpu-clock -- {PYTHON} 0.4; {FOLDED}",
    "system waits": f"sonde record -a --off-cpu -- {PYTHON} 0.05; {FOLDED}",
    "top": f"""{BACKGROUND % PYTHON}
        sonde top -p $python --window 0 -d 200ms --sort sym >updates & top=$!
        until grep -q score updates; do usleep 100000; done
        kill $top $python; wait $top; cat updates""",
    "exporter": f""". ./exporter.sh
        make_cgroups /job
        start sonde exporter -e page-faults --method cgroup --pprof --cgroup /job \\
            --profile-dir profiles -F 97
        await_metric sonde_profile_up 1
        {BACKGROUND % f"inside /job {PYTHON}"}
        wget -qO cpu.pprof "$url/debug/pprof/profile?seconds=1&cgroup=/job"
        kill $(cat $root/job/cgroup.procs); stop""",
    "yama": """echo tester:x:1000:1000::/:/bin/sh >>/etc/passwd
        echo 1 >/proc/sys/kernel/yama/ptrace_scope
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        chmod 777 . /tmp/root; sed -i 's,"/started","/tmp/root/started",' /tmp/root/shop.py
        libraries=/tmp/root/lib/aarch64-linux-gnu
        su tester -c "PYTHONHOME=/tmp/root/usr exec $libraries/ld-linux-aarch64.so.1 \\
            --library-path $libraries:/tmp/root/usr/lib/aarch64-linux-gnu \\
            /tmp/root/usr/bin/python3.11 -S /tmp/root/shop.py 1000" & python=$!
        until [ -e /tmp/root/started ]; do usleep 10000; done
        su tester -c "SONDE_CACHE=$PWD/store $(which sonde) record -p $python --duration 0.3"
        kill $python""",
}.items()}


def archive(device, arch):
    root = packages.unpacked("python", ARCHITECTURES[arch], ["python3.11-minimal"])
    folder = device.folders.mktemp("python")
    (folder / "shop.py").write_text(SHOP)
    run("tar", "cf", folder / "python.tar", "--exclude=usr/share", "-C", root, ".", "-C", folder,
        "shop.py")
    return folder / "python.tar"


@pytest.fixture(scope="module")
def outcomes(device):
    files = [archive(device, "arm64"), ROOT / "tests/support/exporter.sh"]
    return device.run(SNIPPETS, put=files, fetch=["*.pprof", "profiles"], limit_seconds=8)


def parse(outcome):
    return parse_stacks(outcome.check().stdout)


def check_split(profile):
    price, score = (period_of(profile, "<module>", name) for name in ("price", "score"))
    assert price / (price + score) == pytest.approx(0.75, abs=0.12)
    assert period_of(profile, "[Python frames unknown]") < 0.3 * (price + score)


@pytest.mark.parametrize("name", ["cycles", "system"])
def test_the_split_is_right(outcomes, name):
    check_split(parse(outcomes[name]))


def test_a_wait_is_placed_across_the_system(outcomes):
    assert period_of(parse(outcomes["system waits"]), "nap") == pytest.approx(0.3e9, rel=0.05)


def test_top(outcomes):
    last = outcomes["top"].check().stdout.split("== The last")[-1]
    assert last.index("price") < last.index("score")
    assert "unknown" not in last[:last.index("price")]


def test_the_exporters_profile(outcomes):
    totals = totals_by_function(outcomes["exporter"].check().folder / "cpu.pprof", "cpu")
    assert totals["price"] > totals["score"] > 0


def test_a_continuous_profile(sonde, outcomes):
    profile = stacks_in(sonde, outcomes["exporter"].check().folder / "profiles")
    assert period_of(profile, "<module>", "price") > period_of(profile, "<module>", "score") > 0


def test_yama_is_named_with_its_remedy(outcomes):
    assert outcomes["yama"].check().stderr.count("kernel.yama.ptrace_scope=0") == 1


@pytest.mark.parametrize("arch", ["arm64", "x86-64"])
def test_over_a_target(sonde, device, arch):
    with device.bare([archive(device, arch)], arch=arch) as bare:
        bare.ssh(UNPACK % "/work/python.tar")
        bare.ssh(f"for server in $(pidof dropbear); do {PIN % '$server'} || :; done")
        sonde("record", "--target", bare.ssh_target, "-e", "cpu-clock", "-F", 251, "--",
              *PYTHON.split(), 0.8 if arch == "arm64" else 3, env=bare.environment)
    profile = stacks(sonde)
    # The emulated x86-64 runs by the host's clock, so it has no steady pace.
    if arch == "arm64":
        check_split(profile)
    assert period_of(profile, "<module>", "price") > period_of(profile, "<module>", "score") > 0
