"""sonde syscalls beside strace, and locks with their releasers, on a real kernel."""
import json
import re

import pytest

from guest import packages, userland
from guest.architectures import ARCHITECTURES
from support.syscalls import (by_name, calls_from, check_known_locks, counts, strace_counts,
                              waits_at)
from support.tools import PROGRAMS, run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

MANY, UNIT_MS = 30_000, 30
SYSCALLS = "sonde syscalls --format json"
STRACE = "strace -f -c -U name,calls,errors -o strace.txt"
COMPARED = {"64-bit": "./known_syscalls 100", "32-bit": "./narrow_syscalls 100",
            "script": "sh -c 'ls / >/dev/null; cat /absent; ./narrow_syscalls 1' 2>/dev/null"}
SORTED = "sonde report --sort lock --format json"

SNIPPETS = {
    # How often the loader calls munmap depends on where a library lands.
    "prepare": "sysctl -q kernel.randomize_va_space=0; cd /; cpio -id <$OLDPWD/root.cpio",
    **{name: f"{STRACE} {work}; {SYSCALLS} -- {work}" for name, work in COMPARED.items()},
    "each": f"{SYSCALLS} --each -- {COMPARED['64-bit']}",
    "many": f"taskset 1 {SYSCALLS} -- ./known_syscalls {MANY}",
    "system": f"{SYSCALLS} -a -- {COMPARED['32-bit']}",
    "cgroup": f"mkdir /sys/fs/cgroup/job; {SYSCALLS} -G job -- "
              f"sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec {COMPARED['64-bit']}'",
    "attached": "mkfifo go; sh -c 'read word <go; exec ./known_syscalls 100' &\n"
                f"{SYSCALLS} -p $! 2>notices &\n"
                "until grep -qs Ctrl-C notices; do kill -0 $!; sleep 0.05; done; echo >go; wait",
    "lost": f"{SYSCALLS} --call-graph none -m 1 -- "
            "sh -c 'kill -STOP $PPID; ./known_syscalls 1000; kill -CONT $PPID'",
    "perf": f"perf record -g -e 'raw_syscalls:*' {COMPARED['32-bit']}; {SYSCALLS} -i perf.data",
    # The emulator can leave one CPU standing for long, so threads that must meet share one.
    "locks": f"sonde record --off-cpu -- taskset 1 ./known_locks {UNIT_MS} >port; {SORTED}",
    "sleeping in the kernel": f"sonde record --off-cpu -- taskset 1 ./kernel_lock; {SORTED}",
    "contention": "perf lock record taskset 1 ./kernel_lock; "
                  f"perf lock contention >perf.txt 2>&1; {SORTED}",
}


@pytest.fixture(scope="module")
def outcomes(device):
    arch = ARCHITECTURES["arm64"]
    strace = userland.image("strace-image", packages.unpacked("strace", arch, ["strace"]), arch,
                            ["strace"])
    narrow = device.folders.mktemp("program") / "narrow_syscalls"
    run("arm-linux-gnueabihf-gcc", "-O1", "-static", "-pthread", PROGRAMS / "known_syscalls.c",
        "-o", narrow)
    programs = [device.cc(f"{name}.c", "-O1", "-pthread")
                for name in ("known_syscalls", "known_locks", "kernel_lock")]
    return device.run(SNIPPETS, put=[strace, narrow, *programs], fetch=["*.txt"])


@pytest.mark.parametrize("name", COMPARED)
def test_counts_equal_those_of_strace(outcomes, name):
    ours = counts(outcomes[name].json())
    theirs = strace_counts((outcomes[name].folder / "strace.txt").read_text())
    if name != "64-bit":
        # strace names the exec of a 32-bit program by that program's table.
        theirs["execve"] = theirs.get("execve", (0, 0))[0] + theirs.pop("fcntl64")[0], 0
    # Whether a shell has to wait for its child, or hears of it by a signal, is a race.
    for racy in ("wait4", "rt_sigreturn") if name == "script" else ():
        del ours[racy], theirs[racy]
    assert ours == theirs


def test_each_call_adds_up_to_the_same(outcomes):
    document = outcomes["each"].json()
    assert counts(document) == counts(outcomes["64-bit"].json())
    assert [call["error"] for call in document["each"] if call["name"] == "openat"
            and "error" in call][-5:] == ["ENOENT"] * 3 + ["ENOTDIR"] * 2


def test_times_and_stacks(outcomes):
    rows = by_name(outcomes["64-bit"].json())
    assert rows["clock_nanosleep"]["total_ns"] == pytest.approx(50e6, rel=0.2)
    assert rows["openat"]["errors_by_errno"]["ENOTDIR"] == 2 and rows["read"]["unfinished"] == 1
    assert [calls_from(rows["getppid"], name) for name in ("often", "seldom")] == [100, 7]


def test_the_stacks_of_frequent_calls_are_estimated(outcomes):
    row = by_name(outcomes["many"].json())["getppid"]
    assert row["calls"] == sum(stack["calls"] for stack in row["stacks"]) == MANY + 7
    assert calls_from(row, "seldom") == 7 and calls_from(row, "often") > MANY / 2
    assert row["stacks"][0]["estimated"]


@pytest.mark.parametrize("name", ["system", "cgroup", "attached", "perf"])
def test_other_scopes_and_sources(outcomes, name):
    document = outcomes[name].json()
    assert document["complete"] and any(
        process["comm"].endswith("_syscalls") and counts(process).get("getppid", (0, 0))[0] >= 107
        for process in document["processes"])
    assert sum(process["comm"] == "sonde" for process in document["processes"]) == 0


def test_a_loss_is_told(outcomes):
    document = outcomes["lost"].json()
    assert not document["complete"] and document["lost_records"] > 1900
    assert all(row["at_least"] for row in document["syscalls"])
    assert "lower bound" in outcomes["lost"].stderr


def test_locks_have_their_releasers(outcomes):
    table, queue = check_known_locks(outcomes["locks"].json(), UNIT_MS)
    assert [waits_at(lock["released_by"], "hold") for lock in (table, queue)] == [3, 1]


def test_a_sleep_on_a_lock_of_the_kernels(outcomes):
    lock = next(row for row in outcomes["sleeping in the kernel"].json()["waits"]
                if row["lock"].endswith("[kernel]"))
    assert {"down_write", "rewrite"} <= set(lock["call_sites"][0]["frames"])
    assert {"up_write", "rewrite"} <= set(lock["released_by"][0]["frames"])


def test_contention_agrees_with_perf(outcomes):
    locks = json.loads(outcomes["contention"].check().stdout)["waits"]
    theirs = re.findall(r"^ +(\d+) +([\d.]+) ([mun]?)s ",
                        (outcomes["contention"].folder / "perf.txt").read_text(), re.M)
    assert sum(lock["waits"] for lock in locks) == sum(int(row[0]) for row in theirs) > 0
    assert sum(lock["total_ns"] for lock in locks) == pytest.approx(
        sum(float(time) * {"": 1e9, "m": 1e6, "u": 1e3, "n": 1}[unit] for _, time, unit in theirs),
        rel=0.01)
