"""A profile adds up to the CPU time that its program reads from the kernel's own clocks."""
import json
import re

import pytest

from support.tools import need, run


@pytest.fixture
def work(cc):
    return cc("random_work.c", "-O1", "-pthread")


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
