"""A profile adds up to the CPU time that its program reads from the kernel's own clocks."""
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.attached import attach
from support.tools import need, run

pytestmark = pytest.mark.statistical


@pytest.fixture
def work(cc):
    return cc("random_work.c", "-O1", "-pthread")


@pytest.fixture
def known(cc):
    return cc("known_times.c", "-O1", "-pthread")


def percent(event, **wanted):
    return 100 * sum(row["period"] for row in event["rows"]
                     if wanted.items() <= row.items()) / event["period"]


def unsampled(event):
    return sum(row["period"] for row in event["rows"] if row["sym"].startswith("[not sampled: "))


@pytest.mark.parametrize("seed, flags", enumerate(
    [[], [], [], ["--call-graph", "fp"], ["--call-graph", "none"], ["-F", "97"], ["-z"]]))
def test_random_program_adds_up(sonde, work, seed, flags):
    used_ns = int(sonde("record", "-e", "cpu-clock", *flags, "--", work, seed).stdout)
    report = sonde.json("report")
    event, quality = report["events"][0], report["quality"]
    assert event["period"] == pytest.approx(used_ns, rel=0.03)
    assert quality["cpu_time_ns"] == pytest.approx(used_ns, rel=0.03)
    assert quality["explained_percent"] == pytest.approx(
        100 - 100 * unsampled(event) / event["period"], abs=2)


def test_every_view_has_what_was_not_sampled(sonde, work):
    sonde("record", "-e", "cpu-clock", "-F", "97", "--", work)
    event = sonde.json("report")["events"][0]
    assert unsampled(event) > event["period"] / 2
    assert re.match(r"CPU time: .* counted by the kernel", sonde("report").stdout)

    folded = sonde("report", "--format", "folded").stdout.splitlines()
    assert unsampled(event) == sum(int(line.split()[-1]) for line in folded
                                   if "[not sampled: " in line)
    periods = run(need("perf"), "script", "-f", "-i", "perf.data", "-F", "period").stdout
    assert sum(map(int, periods.split())) == event["period"]


@pytest.mark.parametrize("is_privileged", [True, False])
def test_short_threads_have_their_share(sonde_release, known, is_privileged):
    recorder = sonde_release if is_privileged else sonde_release.unprivileged()
    used_ns = int(recorder("record", "-e", "cpu-clock", "--", known, "short_threads").stdout)
    event = sonde_release.json("report", "--children")["events"][0]
    assert event["period"] == pytest.approx(used_ns, rel=0.03)
    folded = sonde_release("report", "--format", "folded").stdout.splitlines()
    brief, lasting = (sum(int(line.split()[-1]) for line in folded if f";{name}" in line)
                      for name in ("brief", "lasting"))
    assert brief / (brief + lasting) == pytest.approx(0.5, abs=0.05)


def test_time_in_the_kernel_is_under_the_thread_that_spent_it(sonde_release, known):
    sonde_release.unprivileged()("record", "-e", "cpu-clock", "--", known, "two_sides")
    report = sonde_release.json("report", "--sort", "comm,sym")
    if not report["quality"]["user_only"]:
        pytest.skip("kernel.perf_event_paranoid lets everyone sample the kernel")
    event = report["events"][0]
    assert percent(event, comm="caller", sym="[not sampled: kernel]") == pytest.approx(50, abs=5)
    assert percent(event, comm="computer") == pytest.approx(50, abs=5)


def test_the_gate_sees_time_in_the_kernel(sonde_release):
    for name, count in (("old.data", 2000), ("new.data", 12000)):
        sonde_release.unprivileged()("record", "-e", "cpu-clock", "-o", name, "--", "dd", "bs=1M",
                                     f"count={count}", "if=/dev/zero", "of=/dev/null")
    sonde_release("diff", "--fail-above", 10, "old.data", "new.data", status=3)


@pytest.mark.alone
@pytest.mark.parametrize("is_privileged", [True, False])
def test_a_crowd_of_threads_loses_no_samples(sonde_release, known, is_privileged):
    recorder = sonde_release if is_privileged else sonde_release.unprivileged()
    used_ns = int(recorder("record", "-e", "cpu-clock", "--", known, "crowd").stdout)
    report = sonde_release.json("report")
    assert report["events"][0]["period"] == pytest.approx(used_ns, rel=0.03)
    assert report["quality"]["lost_samples"] < 0.01 * report["quality"]["samples"]


@pytest.mark.alone
@pytest.mark.parametrize("stacks", ["auto", "fp"])
def test_no_default_rate_keeps_step_with_a_loop(sonde_release, known, stacks):
    sonde_release("record", "-e", "cpu-clock", "--call-graph", stacks, "--", known, "kilohertz")
    event = sonde_release.json("report")["events"][0]
    tenth, rest = percent(event, sym="one_tenth"), percent(event, sym="nine_tenths")
    assert tenth / (tenth + rest) == pytest.approx(0.1, abs=0.03)


@pytest.fixture
def set_user_id(known):
    if os.geteuid():
        pytest.skip("giving a program to another user takes root")
    shutil.copy(known, "other")
    os.chown("other", 61234, -1)
    os.chmod("other", 0o4755)
    return "sh", "-c", "./other lasting; true"


def test_a_set_user_id_child_is_a_row(sonde, set_user_id):
    used_ns = int(sonde("record", "-e", "cpu-clock", "--", *set_user_id).stdout)
    event = sonde.json("report", "--sort", "comm,sym")["events"][0]
    assert event["period"] == pytest.approx(used_ns, rel=0.03)
    assert percent(event, comm="other", sym="[not sampled: set-user-ID program]") > 95


def test_stat_says_what_it_could_not_count(sonde, set_user_id, known):
    result = sonde("stat", "-e", "page-faults", "-o", "stat.json", "--", *set_user_id)
    with open("stat.json") as counts:
        assert json.load(counts)["uncounted_ns"] == pytest.approx(int(result.stdout), rel=0.03)
    assert "set-user-ID" in result.stderr
    assert "not counted" not in sonde("stat", "-e", "task-clock", "--", known, "lasting").stderr


def test_an_attached_process_adds_up(sonde_release, known):
    with subprocess.Popen(["sh", "-c", f"read cue; exec {known} two_sides"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        with attach(sonde_release, "record", "-e", "cpu-clock", "-p", process.pid):
            used_ns = int(process.communicate(b"\n")[0])
    assert sonde_release.json("report")["events"][0]["period"] == pytest.approx(used_ns, rel=0.03)


def test_a_span_of_time_leaves_out_what_has_no_time(sonde, work):
    sonde("record", "-e", "cpu-clock", "-F", "97", "--", work)
    report = sonde.json("report", "--time", "0.001,")
    assert not unsampled(report["events"][0])
    assert any("--time leaves out" in warning for warning in report["quality"]["warnings"])


def test_the_cost_of_recording_is_stated_only_where_it_matters(sonde_release, known):
    sonde_release("record", "--off-cpu", "--", "taskset", "-c", min(os.sched_getaffinity(0)), known,
                  "ping_pong")
    quality = sonde_release.json("report")["quality"]
    assert 0.05 < quality["own_cost_ns"] / quality["cpu_time_ns"] < 0.7
    assert "recording itself took" in sonde_release("report").stdout
    # A virtual machine's timer is so dear that the default rate comes close to mattering.
    sonde_release("record", "--off-cpu", "-F", 199, "--", known, "lasting")
    assert "own_cost_ns" not in sonde_release.json("report")["quality"]


def test_the_turns_of_neighbours_are_no_cost_of_recording(sonde_release, known):
    pinned = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    restless = "import time\nwhile True: time.sleep(0.0005); sum(range(12000))"
    neighbours = [subprocess.Popen([*pinned, sys.executable, "-c", restless]) for _ in range(3)]
    try:
        run(*pinned, sonde_release.path, "record", "--off-cpu", "--", known, "lasting")
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()
    quality = sonde_release.json("report")["quality"]
    assert quality.get("own_cost_ns", 0) < quality["cpu_time_ns"] / 8


def test_a_side_that_the_user_chose_is_left_as_it_is(sonde, work):
    sonde("record", "-e", "cpu-clock:u", "--", work)
    report = sonde.json("report")
    assert "cpu_time_ns" not in report["quality"] and not unsampled(report["events"][0])


def test_time_after_the_recording_is_not_counted(sonde):
    lingers = "trap 'end=$((SECONDS + 2))' TERM; end=60; while ((SECONDS < end)); do :; done"
    sonde("record", "-e", "cpu-clock", "--duration", "0.3", "--", "bash", "-c", lingers,
          status=None)
    report = sonde.json("report")
    assert 0 < report["events"][0]["period"] < 0.7e9
    assert 0 < report["quality"]["cpu_time_ns"] < 0.7e9


def test_a_timeline_has_the_true_length_of_a_wait(sonde_release, cc):
    sonde_release("record", "--off-cpu", "--", cc("known_waits.c", "-O2", "-pthread"), 100)
    events = json.loads(sonde_release("timeline", "--format", "chrome").stdout)["traceEvents"]
    dozes = [event for event in events if event["name"] == "doze"]
    assert 200e3 <= sum(event["dur"] for event in dozes) < 300e3
    assert all(event["args"]["merged"] for event in dozes)
    assert {"args" in event for event in events if event["name"] == "[blocked]"} == {False}
    folded = sonde_release("report", "--format", "folded").stdout.splitlines()
    reported_ns = sum(int(line.split()[-1]) for line in folded if ";doze;" in line)
    assert 1e3 * sum(event["dur"] for event in dozes) == pytest.approx(reported_ns, rel=0.02)
