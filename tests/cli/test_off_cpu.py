"""Wall-clock profiles of programs whose waits are known."""
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.tools import need, run
from support.waits import check_shares, time_by_function

pytestmark = pytest.mark.statistical

UNIT_MS = 500
USER_ONLY = ("-e", "cpu-clock:u")


def folded(sonde):
    return sonde("report", "--format", "folded", "--no-inline").stdout


@pytest.mark.parametrize("flags, optimisation", [
    ((), "-O2"),
    (USER_ONLY, "-O2"),
    ((*USER_ONLY, "--call-graph", "fp"), "-fno-omit-frame-pointer"),
], ids=["as allowed", "from outside", "from outside, with frame pointers"])
def test_shares_of_computing_sleeping_and_contending(sonde_release, cc, flags, optimisation):
    program = cc("known_waits.c", optimisation, "-pthread")
    sonde_release("record", "--off-cpu", *flags, "--", program, UNIT_MS)
    check_shares(folded(sonde_release), UNIT_MS)


def test_every_reader_tells_waiting_from_running(sonde, cc):
    sonde("record", "--off-cpu", *USER_ONLY, "--", cc("known_waits.c", "-O2", "-pthread"), 200)
    times = time_by_function(folded(sonde))
    report = sonde.json("report", "--no-inline", "--comms", "known_waits")
    (event,) = report["events"]
    assert event["name"] == "wall-clock" and report["quality"]["wall_clock"]
    rows = {(row["sym"], row["state"]): row["children_period"] for row in event["rows"]}
    assert rows["doze", "blocked"] == times["doze", "[blocked]"] > 0
    assert rows["compute", "running"] == times["compute", "running"] > 0

    script = run(need("perf"), "script", "-i", "perf.data", "-G", "--comms", "known_waits",
                 "-F", "period,ip,sym").stdout
    blocked = sum(map(int, re.findall(r"(\d+) +\w+ \[blocked\]$", script, re.MULTILINE)))
    assert blocked == sum(time for (_, state), time in times.items() if state == "[blocked]")


def test_a_thread_that_sleeps_throughout(sonde, cc):
    with subprocess.Popen([need("sleep"), "600"]) as sleeper:
        try:
            while "nanosleep" not in Path(f"/proc/{sleeper.pid}/wchan").read_text():
                time.sleep(0.01)
            started = time.monotonic()
            sonde("record", "--off-cpu", "-p", sleeper.pid, "--duration", "1")
            elapsed_ns = (time.monotonic() - started) * 1e9
        finally:
            sleeper.kill()
    ((stack, weight),) = (line.rsplit(" ", 1) for line in folded(sonde).splitlines())
    assert stack.endswith("nanosleep;[blocked]") and "__libc_start_main" in stack
    assert 0.5e9 < int(weight) < elapsed_ns
    # The wait is spread over its time, so that part of it can be looked at.
    assert sonde.json("report")["events"][0]["samples"] >= 10


@pytest.mark.parametrize("flags, cause", [
    (("-e", "page-faults"), "cpu-clock"), (("-e", "cpu-clock,task-clock"), "cpu-clock"),
    (("-d",), "-d"),
])
def test_what_cannot_be_combined(sonde, flags, cause):
    assert cause in sonde("record", "--off-cpu", *flags, "--", "true", status=2).stderr
