"""report --format pprof, as Go's pprof reads it."""
import re

from support import debug_info
from support.perfdata import SAMPLE_ID_ALL, Recording
from support.pprof import pprof, totals_by_function
from support.tools import run

EXCLUDE_GUEST = 20


def test_totals_lines_and_inlined_frames(sonde):
    program = debug_info.build()
    sonde("record", "-e", "cpu-clock:u", "-o", "perf.data", "--", program.absolute())
    sonde("report", "-o", "cpu.pb.gz")
    rows = sonde.json("report", "--sort", "sym")["events"][0]["rows"]
    marker = re.search(r"^(\w+) . marker$", run("nm", program).stdout, re.M)[1]
    program.unlink()

    assert totals_by_function("cpu.pb.gz", "cpu") == {row["sym"]: row["period"] for row in rows}
    assert totals_by_function("cpu.pb.gz", "samples") == {
        row["sym"]: row["samples"] for row in rows}
    assert f"File: {program.name}\n" in pprof("-top", "cpu.pb.gz")

    source = re.escape(str(debug_info.SOURCE))
    middle, outer = (debug_info.line_of(name) for name in ("middle", "outer"))
    assert re.search(rf" inner {source}:\d+ \(inline\)\n +middle {source}:{middle} \(inline\)\n"
                     rf" +outer {source}:{outer}\n +main {source}:\d+\n",
                     pprof("-traces", "-lines", "cpu.pb.gz"))
    in_loop = re.findall(r": 0x(\w+) M=1 inner ", pprof("-raw", "cpu.pb.gz"))
    assert in_loop and all(0 <= int(address, 16) - int(marker, 16) < 64 for address in in_loop)


def test_events_labels_and_warnings(sonde):
    recording = Recording()
    for config in (2, 3, 2):
        recording.event(config=config, flags=(SAMPLE_ID_ALL, EXCLUDE_GUEST))
    recording.comm(7, b"odd\xff")
    recording.sample(7, 0x1000, time=1, period=2**40)
    recording.sample(7, 0x1000, time=2, period=5, event=1, tid=8)
    recording.sample(7, 0x1000, time=3, period=9, event=2)
    recording.lost(4, time=4)
    recording.save()

    sonde("report", "--format", "pprof", "-o", "all")
    for kind, total in (("page-faults", 2**40), ("page-faults_samples", 1),
                        ("context-switches", 5), ("page-faults_2", 9)):
        assert totals_by_function("all", kind) == {"[unknown]": total}
    raw = pprof("-raw", "all")
    assert "page-faults/count[dflt]" in raw and r"comm:[odd\xff]" in raw and "tid:[8]" in raw
    assert "shares may be skewed; record with" in pprof("-comments", "all")

    sonde("report", "-e", "context-switches", "--weight", "samples", "-o", "one.pprof")
    assert "\nsamples/count[dflt] context-switches/count\n" in pprof("-raw", "one.pprof")
    assert totals_by_function("one.pprof", "context-switches") == {"[unknown]": 5}


def test_a_program_with_no_frame_of_its_own_still_gives_the_title(sonde):
    recording = Recording().event()
    for pid, name, samples in (7, "sh", 1), (8, "python3", 2):
        recording.comm(pid, name)
        recording.mmap(pid, 0x10000, 0x1000, "/usr/lib/absent/libz.so.1")
        for _ in range(samples):
            recording.sample(pid, 0x10100, time=1)
    sonde("report", "-i", recording.save(), "-o", "cpu.pprof")
    assert "File: python3\n" in pprof("-top", "cpu.pprof")


def test_no_samples(sonde):
    Recording().event().save()
    sonde("report", "-o", "empty.pprof")
    assert "samples/count cpu/nanoseconds" in pprof("-raw", "empty.pprof")
