"""Recordings from real hardware, against what perf makes of them."""
import re
from collections import Counter

from support.tools import need, run

PERF_REPORT = (
    "report -f --stdio --no-group --no-children --no-branch-stack --no-itrace -g none -n "
    "--show-total-period --sort comm,dso -t \1 -w 0,0,0,99,99"
).split(" ")
PIPED_PT = "perf.data.piped.intel_pt-4.14"


def perf_split(path):
    """A list of (event, {(comm, dso): (samples, period)}), for the events that have samples."""
    events = []
    for line in run(need("perf"), *PERF_REPORT, "-i", path, errors="replace").stdout.splitlines():
        if heading := re.match(r"# Samples: .* of events? '(.*)'", line):
            # Only the first core type has samples, and siblings go by their common name.
            events.append((re.sub("^cpu_core/(.*)/$", r"\1", heading[1]), Counter(), Counter()))
        elif "\1" in line and not line.startswith("#"):
            _, samples, period, comm, dso = (field.strip() for field in line.split("\1"))
            events[-1][1][comm, dso] += int(samples)
            events[-1][2][comm, dso] += int(period)
    return [
        (name, {key: (samples[key], periods[key]) for key in samples})
        for name, samples, periods in events if samples
    ]


def sonde_split(report):
    return [
        (event["name"],
         {(row["comm"], row["dso"]): (row["samples"], row["period"]) for row in event["rows"]})
        for event in report["events"] if event["samples"]
    ]


def report_of(sonde, *arguments, **options):
    return sonde.json("report", "--no-children", "--sort", "comm,dso", *arguments, **options)


def test_every_file_agrees_with_perf(sonde, corpus):
    paths = [path for path in sorted((corpus / "perf-data").iterdir()) if path.name != PIPED_PT]
    assert paths
    for path in paths:
        report = report_of(sonde, "-i", path)
        assert sonde_split(report) == perf_split(path), path.name
        assert not report["quality"]["partial_file"], path.name


def test_a_pipe_gives_the_same_as_a_file(sonde, corpus):
    for path in sorted((corpus / "perf-data").glob("*.piped.*")):
        piped = report_of(sonde, "-i", "-", input=path.read_bytes(), text=False)
        assert piped["events"] == report_of(sonde, "-i", path)["events"], path.name


def test_the_file_that_perf_cannot_read(sonde, corpus):
    report = report_of(sonde, "-i", corpus / "perf-data" / PIPED_PT)
    assert not report["quality"]["partial_file"]
    assert [(name, sum(samples for samples, _ in rows.values()))
            for name, rows in sonde_split(report)] == [("cycles", 11)]


def test_lost_samples_are_counted(sonde, corpus):
    report = report_of(sonde, "-i", corpus / "perf-data/perf.data.lost_samples-4.4")
    assert report["quality"]["lost_samples"] == 2
