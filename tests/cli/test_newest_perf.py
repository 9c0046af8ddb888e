"""Debian's newest perf reads sonde's recordings as the installed one does, and sonde reads its."""
import re
from pathlib import Path

import pytest

from support.tools import run

CLOCK = ("-e", "cpu-clock")
# So slow a rate that the short threads of random_work.c go unsampled.
SPARSE = (*CLOCK, "-F", 97)


def read_quietly(perf, *arguments, piped=False):
    if piped:
        result = run(*perf, *arguments, "-i", "-", input=Path("perf.data").read_bytes(), text=False)
    else:
        result = run(*perf, *arguments, "-i", "perf.data", text=False)
    assert result.stderr == b""
    return result.stdout.decode()


def check_totals(sonde, perf, piped=False):
    (event,) = sonde.json("report")["events"]
    periods = read_quietly(perf, "script", "-G", "-F", "period", piped=piped).split()
    report = read_quietly(perf, "report", "--stdio", "--no-inline", piped=piped)
    assert sum(map(int, periods)) == event["period"] > 0
    assert re.findall(r"Event count \(approx.\): (\d+)", report) == [str(event["period"])]
    return event


@pytest.fixture
def work(cc):
    return cc("random_work.c", "-O1", "-pthread")


def test_it_is_newer_than_the_perf_of_any_release(newest_perf):
    version = run(*newest_perf, "--version").stdout
    assert [int(number) for number in re.findall(r"\d+", version)] >= [7, 2]


@pytest.mark.parametrize("flags", [(), ("-z",), ("--call-graph", "fp"), ("--call-graph", "none")],
                         ids=" ".join)
@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_it_reads_samples_and_what_was_not_sampled(sonde, newest_perf, work, flags, piped):
    if piped:
        with open("perf.data", "wb") as output:
            sonde("record", *SPARSE, *flags, "-o", "-", "--", work, stdout=output)
    else:
        sonde("record", *SPARSE, *flags, "--", work)
    event = check_totals(sonde, newest_perf, piped)
    assert any(row["sym"].startswith("[not sampled: ") for row in event["rows"])


def test_it_reads_waits(sonde, newest_perf, cc):
    sonde("record", "--off-cpu", *CLOCK, "--", cc("known_waits.c", "-O2", "-pthread"), 100)
    event = check_totals(sonde, newest_perf)
    assert any(row["state"] == "blocked" for row in event["rows"])


@pytest.mark.parametrize("flags", [("-g",), ("-g", "-z"), ("--call-graph", "dwarf,1024")],
                         ids=" ".join)
@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_sonde_reads_what_it_records(sonde, newest_perf, cc, flags, piped):
    program = cc("known_faults.c", "-O0", "-pthread")
    record = (*newest_perf, "record", "-N", "-m", 1024, "-e", "page-faults:u", "-c", 1, *flags)
    if piped:
        with open("perf.data", "wb") as output:
            run(*record, "-o", "-", "--", program, stdout=output)
    else:
        run(*record, "-o", "perf.data", "--", program)
    (event,) = sonde.json("report", "--sort", "sym", "--no-children")["events"]
    assert {row["sym"]: row["period"] for row in event["rows"]}["touch"] == 600
