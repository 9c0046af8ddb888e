"""<sonde/thread.h> on each of its paths, against loops of known length."""
import json

import pytest

from support.sharing import (ALLOW_REGISTERS, LEAD, LOCK_DOWN, WITHOUT_READ_VALUE, set_cpu_1,
                             status_of, stop)
from support.tools import ROOT

pytestmark = [pytest.mark.device, pytest.mark.statistical]

LOOP = 100_000_000
# More than a 32-bit register holds.
LONG_LOOP = 4_500_000_000
READS = 30_000
# Printing a reading, or finding a new source for it.
SLACK = 50_000
EVENTS = "instructions:u,instructions,cycles"
START = f"./lead default -e {EVENTS},page-faults --group user"
TWELVE = ",".join(["instructions:u"] * 12)
# The emulated CPUs share one instruction count, so exact counts keep to one of them.
READER = "taskset 1 ./thread_reader"
COUNT_LOOP = f"open={EVENTS} print run={LOOP} print"
REUSE_ID = "echo 9000 >/proc/sys/kernel/ns_last_pid"
KPROBES = "/sys/kernel/debug/kprobes/enabled"

SNIPPETS = {
    "nothing": f"{READER} {COUNT_LOOP}",
    "no leader": f"{ALLOW_REGISTERS}; {READER} {COUNT_LOOP}",
    "start": f"taskset 1 {START}",
    "shared": f"{READER} {COUNT_LOOP}",
    "no system calls": f"perf stat -x, -e raw_syscalls:sys_enter -- "
                       f"{READER} open={EVENTS} reads={READS} print",
    "preempted": f"{READER} open={EVENTS} rival print reads={READS} print",
    "moved": f"{READER} open={EVENTS} rival=moves print reads={READS} print",
    "moves": f"{READER} open={EVENTS} " + f"cpu=1 run={LOOP // 4} cpu=0 run={LOOP // 4} " * 2
             + "print",
    # After the rivals: for a while after this, Linux 6.12 puts ordinary threads before them.
    "long": "sysctl -qw kernel.sched_rt_runtime_us=-1 kernel.watchdog=0\n"
            f"{READER} keep-cpu open={EVENTS} print run={LONG_LOOP} print " +
            f"run={LONG_LOOP // 15} print " * 8,
    "multiplexed": f"taskset 1 perf stat -a -e {TWELVE} -- {READER} open={EVENTS} "
                   + f"run={LOOP // 5} print " * 10 + f"reads={READS * 4} print",
    "several": f"{READER} open=instructions:u run={LOOP} " + f"open={EVENTS} " * 11
               + f"run={LOOP} print " + "close " * 11 + f"run={LOOP} print",
    "dies": f"{READER} open={EVENTS} run={LOOP} print sh='{stop(signal='KILL')}' run={LOOP} print "
            f"run={LOOP} print sh='{START}' print run={LOOP} print",
}

# What does not depend on the kernel's version.
ONCE = {
    "syscall only": f"{READER} option=syscall_only {COUNT_LOOP}",
    "leader declined": f"{READER} option=no_leader {COUNT_LOOP}",
    "other leader": f"{READER} option=absent {COUNT_LOOP}",
    "other event": f"{READER} open=instructions:u,cycles:u print run={LOOP} print",
    "software": f"{READER} open=instructions:u,page-faults print run={LOOP} print faults=777 print",
    "no access": f"sysctl -qw kernel.perf_user_access=0; {READER} {COUNT_LOOP}; {ALLOW_REGISTERS}",
    "user": f"su user -c '{READER} {COUNT_LOOP}'",
    "fork": f"{READER} open=page-faults child=500 print faults=300 print",
    "same id": f"{READER} open=page-faults sh='{REUSE_ID}' thread=900 sh='{REUSE_ID}' thread=200 "
               "sh='sonde share --status >&2'",
    "killed": f"{READER} open=page-faults die || sonde share --status",
    "write": "su user -c './share_client write'",
    "full": f"./share_client seats 16383 '{READER} open=page-faults print thread=1 || "
            f"sonde share --status >status'; {READER} open=page-faults thread=1",
}

# These replace the leader.
EVERY_COUNTER = {
    "every counter": f"{stop()}; ./lead default -e {EVENTS}{',instructions' * 4}\n"
                     f"{READER} {COUNT_LOOP}",
}
NO_HOOK = {
    "no hook": f"mount -t debugfs none /sys/kernel/debug; echo 0 >{KPROBES}; {stop()}; {START}\n"
               f"{READER} {COUNT_LOOP}",
}
LOCKED_DOWN = {
    "rejected": f"{stop()}; {LOCK_DOWN}; {START}",
    "after rejection": f"{READER} {COUNT_LOOP}",
}

# Newer kernels have more to do on an idle CPU, all of which would add to the shared count.
TWO_CPUS = ("start", "moved", "moves")
QUIETLY = {name: f"{set_cpu_1(int(name in TWO_CPUS))}; sleep 0.3; {text}"
           for name, text in (SNIPPETS | EVERY_COUNTER).items()}


@pytest.fixture(scope="module")
def files(device):
    return [LEAD, device.cc("thread_reader.c", "-O2"),
            device.cc("share_client.c", "-O2", f"-I{ROOT}/src")]


@pytest.fixture(scope="module")
def default(device, files):
    return device.run(SNIPPETS | ONCE | EVERY_COUNTER | NO_HOOK | LOCKED_DOWN, put=files,
                      fetch=["status"])


@pytest.fixture(scope="module")
def without_read_value(device, files):
    return device.run(QUIETLY, put=files, kernel=WITHOUT_READ_VALUE)


@pytest.fixture(scope="module")
def newest(device, files):
    return device.run(QUIETLY, put=files, kernel="newest")


@pytest.fixture(params=["default", "without_read_value", "newest"])
def outcomes(request):
    return request.getfixturevalue(request.param)


def readings(outcome):
    return [json.loads(line) for line in outcome.check().stdout.splitlines()]


def gain(before, after, field="count", event=0):
    return after["events"][event][field] - before["events"][event][field]


def counts(outcome):
    return [reading["events"][0]["count"] for reading in readings(outcome)]


def check_loop(outcome, path, reason):
    first, last = readings(outcome)[:2]
    assert (first["path"], last["path"]) == (path, path)
    assert reason in last["reason"] and bool(reason) == bool(last["reason"])
    assert first["events"][0]["count"] < SLACK
    assert LOOP <= gain(first, last) <= LOOP + SLACK
    # The device runs an instruction in a nanosecond, and its timer ticks add to that.
    assert last["cpu_time_ns"] - first["cpu_time_ns"] == pytest.approx(LOOP, rel=0.02)
    for event in last["events"]:
        assert event["running_ns"] == event["enabled_ns"] == pytest.approx(LOOP, rel=0.02)


@pytest.mark.parametrize("name, path, reason", [
    ("shared", "shared", ""),
    ("every counter", "shared", ""),
    ("no leader", "register", "no 'sonde share' leader"),
    ("nothing", "syscall", "not every event has a register"),
])
def test_each_path_counts_the_loop(outcomes, name, path, reason):
    check_loop(outcomes[name], path, reason)
    assert [event["count"] for event in readings(outcomes[name])[1]["events"]] == pytest.approx(
        [LOOP] * 3, rel=0.02)


@pytest.mark.parametrize("name, path, reason", [
    ("syscall only", "syscall", "ask for system calls"),
    ("leader declined", "register", "ask for no leader"),
    ("other leader", "register", "no leader called 'absent'"),
    ("other event", "register", "but not cycles:u"),
    ("software", "syscall", "page-faults has no register"),
    ("no access", "syscall", "perf_user_access=1"),
    ("user", "syscall", "an event of the thread's own"),
    ("no hook", "syscall", "no hook"),
])
def test_a_slower_path_is_as_right_and_says_why(default, name, path, reason):
    check_loop(default[name], path, reason)


def test_a_kernel_that_rejects_the_program_leaves_the_other_paths(default):
    assert "rejects the BPF program: unknown func" in default["rejected"].check(1).stderr
    check_loop(default["after rejection"], "register", "no 'sonde share' leader")


def test_shared_reads_make_no_system_calls(outcomes):
    outcome = outcomes["no system calls"].check()
    assert int(outcome.stderr.split(",")[0]) < READS / 100


def test_registers_wrap_and_overflow_without_a_context_switch(outcomes, default):
    first, second, *later = readings(outcomes["long"])
    assert gain(first, second) == pytest.approx(LONG_LOOP, rel=1e-4)
    for before, after in zip([second, *later], later):
        assert LONG_LOOP // 15 <= gain(before, after) <= LONG_LOOP // 15 + SLACK
        assert gain(before, after, event=2) == pytest.approx(LONG_LOOP // 15, rel=0.01)
    assert later[-1]["path"] == "shared"
    # Newer kernels interrupt even a real-time thread, to let the others run.
    assert outcomes is not default or later[-1]["switches"] == first["switches"]


@pytest.mark.parametrize("name", ["preempted", "moved"])
def test_a_rival_that_cuts_into_reads_is_never_counted(outcomes, name):
    first, last = readings(outcomes[name])
    assert last["switches"] - first["switches"] > 100
    assert last["path"] == "shared" and last["largest_step"] < SLACK


def test_counts_follow_a_thread_from_cpu_to_cpu(outcomes):
    [count] = counts(outcomes["moves"])
    assert LOOP <= count <= LOOP + SLACK


def test_outside_events_make_it_an_estimate_that_is_still_right(outcomes):
    *_, looped, last = readings(outcomes["multiplexed"])
    event = looped["events"][0]
    share = event["running_ns"] / event["enabled_ns"]
    assert 0.2 < share < 0.8
    assert event["count"] / share == pytest.approx(2 * LOOP, rel=0.01)
    assert last["path"] == "shared" and 0 < last["largest_step"] < SLACK


def test_readers_in_one_thread_start_and_end_on_their_own(outcomes):
    assert counts(outcomes["several"]) == pytest.approx([2 * LOOP] + [LOOP] * 11 + [3 * LOOP],
                                                        rel=0.02)
    for reading in readings(outcomes["several"]):
        assert reading["path"] == "shared"
        assert reading["events"][0]["running_ns"] == reading["events"][0]["enabled_ns"]


def test_a_reader_outlives_a_killed_leader_and_finds_the_next(outcomes):
    shared, lost, alone, found, again = readings(outcomes["dies"])
    assert [reading["path"] for reading in (shared, alone, found, again)] == [
        "shared", "register", "shared", "shared"]
    assert "the leader was lost" in alone["reason"]
    # What nobody counted shows as time in which the event did not run.
    assert gain(shared, lost) < SLACK
    assert gain(shared, lost, "enabled_ns") - gain(shared, lost, "running_ns") == pytest.approx(
        LOOP, rel=0.02)
    assert [gain(lost, alone), gain(alone, found), gain(found, again)] == pytest.approx(
        [LOOP, 0, LOOP], abs=SLACK)


def test_software_events_are_exact(default):
    _, before, after = readings(default["software"])
    assert gain(before, after, event=1) == pytest.approx(777, abs=2)


def test_a_child_opens_its_own_reader_and_leaves_its_parents_alone(default):
    child, before, after = counts(default["fork"])
    assert [child, before, after - before] == pytest.approx([500, 0, 300], abs=20)


def test_a_reused_thread_id_starts_clean(default):
    first, second = readings(default["same id"])
    assert first["tid"] == second["tid"]
    assert counts(default["same id"]) == pytest.approx([900, 200], abs=5)


def test_seats_are_freed_when_a_thread_exits_or_is_killed(default):
    assert status_of(default["same id"].check().stderr)["threads"] == "1"
    assert status_of(default["killed"].check().stdout)["threads"] == "0"


def test_a_reader_cannot_write_to_what_is_shared(default):
    assert [line.split(": ")[1] for line in default["write"].check().stdout.splitlines()] == [
        "refused"] * 9


def test_the_last_seat_works_and_one_more_is_refused(default):
    outcome = default["full"]
    assert len(readings(outcome)) == 2
    assert outcome.stderr.count("at most 16384 threads") == 1
    assert status_of((outcome.folder / "status").read_text())["threads"] == "16383"
