"""Java and Node.js in a container on arm64: across the system, in the exporter, and remotely."""
import os

import pytest

from guest import packages
from guest.architectures import ARCHITECTURES
from support.continuous import stacks_in
from support.pprof import totals_by_function
from support.runtimes import parse_stacks, period_of, stacks
from support.tools import ROOT, need, run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

# Each boot with a runtime takes some twenty seconds, so there is only one unless all are asked for.
BOOTS_ALL = "SONDE_TEST_ALL_BOOTS" in os.environ

JAVA = """
public class Shop {
    static int state;
    static void price() { for (int i = 0; i < 3000; i++) state = state * 31 + i; }
    static void score() { for (int i = 0; i < 1000; i++) state = state * 31 + i; }
    static void work() { price(); score(); }
    public static void main(String[] arguments) throws Exception {
        new java.io.File("/started").createNewFile();
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        while (System.nanoTime() < end) work();
    }
}
"""
JAVASCRIPT = """
let state = 0;
function price() { for (let i = 0; i < 3000; i++) state = (state * 31 + i) & 0xffff; }
function score() { for (let i = 0; i < 1000; i++) state = (state * 31 + i) & 0xffff; }
function work() { price(); score(); }
require("fs").writeFileSync("/started", "");
for (const end = Date.now() + Number(process.argv[2]); Date.now() < end;) work();
"""
# Each takes a number of milliseconds.
COMMANDS = {"java": "/usr/lib/jvm/java-17-openjdk-arm64/bin/java -XX:-Inline -cp / Shop",
            "node": "/usr/bin/node /shop.js"}
PACKAGES = {"java": ("jre17", "openjdk-17-jre-headless", packages.RELEASE),
            "node": ("node20", "nodejs", "trixie")}
PREFIXES = {"java": "Shop.", "node": ""}
# The device's files are all in its memory.
NOT_NEEDED = ["doc", "man", "gconv", "locale", "perl*", "@types", "ct.sym", "*nocoops.jsa"]
UNPACK = """mkdir /tmp/root; mount -t tmpfs tmpfs /tmp/root; tar xf /work/root.tar -C /tmp/root
    [ -e /tmp/root/lib ] || ln -s usr/lib /tmp/root/lib
    mkdir -p /tmp/root/proc; mount -t proc proc /tmp/root/proc"""


@pytest.fixture(scope="module", params=COMMANDS if BOOTS_ALL else ["java"])
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def archive(device, runtime):
    name, package, release = PACKAGES[runtime]
    root = packages.unpacked(name, ARCHITECTURES["arm64"], [package], release)
    folder = device.folders.mktemp(runtime)
    if runtime == "java":
        (folder / "Shop.java").write_text(JAVA)
        run(need("javac"), "--release", "11", folder / "Shop.java")
    else:
        (folder / "shop.js").write_text(JAVASCRIPT)
    run("tar", "cf", folder / "root.tar", *(f"--exclude={pattern}" for pattern in NOT_NEEDED),
        "-C", root, ".", "-C", folder, "Shop.class" if runtime == "java" else "shop.js")
    return folder / "root.tar"


@pytest.fixture(scope="module")
def outcomes(device, runtime, archive):
    command = f"chroot /tmp/root {COMMANDS[runtime]}"
    return device.run({
        "exporter": f""". ./exporter.sh
            {UNPACK}
            make_cgroups /job
            start sonde exporter -e page-faults --method cgroup --pprof --cgroup /job \\
                --profile-dir profiles -F 97
            await_metric sonde_profile_up 1
            inside /job {command} 1000000 &
            until [ -e /tmp/root/started ]; do usleep 10000; done
            wget -qO cpu.pprof "$url/debug/pprof/profile?seconds=1&cgroup=/job"
            kill -KILL $(cat $root/job/cgroup.procs); stop""",
        "system": f"""taskset -p 1 $$ >/dev/null
            sonde record -a -e cpu-clock -F 251 -- {command} 300
            sonde report --format folded --no-inline""",
    }, put=[archive, ROOT / "tests/support/exporter.sh"], fetch=["*.pprof", "profiles"],
        limit_seconds=20)


def check_split(profile, runtime):
    work, price, score = (PREFIXES[runtime] + name for name in ("work", "price", "score"))
    larger, smaller = period_of(profile, work, price), period_of(profile, work, score)
    assert larger > smaller > 0
    assert larger + smaller > 0.8 * period_of(profile, work)


def test_across_the_system(outcomes, runtime):
    check_split(parse_stacks(outcomes["system"].check().stdout), runtime)


def test_the_exporters_profile(outcomes, runtime):
    totals = totals_by_function(outcomes["exporter"].check().folder / "cpu.pprof", "cpu")
    assert totals[PREFIXES[runtime] + "price"] > totals[PREFIXES[runtime] + "score"] > 0


def test_a_continuous_profile(sonde, outcomes, runtime):
    check_split(stacks_in(sonde, outcomes["exporter"].check().folder / "profiles"), runtime)


def test_over_a_target(sonde, device, runtime, archive):
    with device.bare([archive]) as bare:
        bare.ssh(UNPACK)
        sonde("record", "--target", bare.ssh_target, "-e", "cpu-clock", "-F", 251, "--",
              "chroot", "/tmp/root", *COMMANDS[runtime].split(), 500, env=bare.environment)
    check_split(stacks(sonde), runtime)


test_over_a_target.__test__ = BOOTS_ALL
