"""Every form of perf.data, whole and damaged, from recordings whose content is known."""
import json
import random
import re
import resource
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.perfdata import Recording
from support.tools import need, run

REPORT = ("report", "--no-children", "--sort", "comm,dso")


def split(report, event=0):
    rows = report["events"][event]["rows"]
    return {(row["comm"], row["dso"]): (row["samples"], row["period"]) for row in rows}


def report_of(sonde, recording, through="file"):
    if through == "file":
        return sonde.json(*REPORT, "-i", recording.save())
    return sonde.json(*REPORT, "-i", "-", input=recording.pipe_bytes(), text=False)


def two_libraries(tail=b"", **options):
    recording = Recording(**options).event()
    recording.comm(5, "app", time=1)
    recording.mmap(5, 0x1000, 0x1000, "/no/liba.so", time=2)
    recording.mmap(5, 0x2000, 0x1000, "/no/libb.so", time=3)
    for index in range(300):
        recording.sample(5, 0x1800 + index % 3 * 0x400, 10 + index, period=index, tail=tail)
    return recording


TWO_LIBRARIES = {("app", "liba.so"): (200, 29800), ("app", "libb.so"): (100, 15050)}
both_ways = pytest.mark.parametrize("through", ["file", "pipe"])


@both_ways
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, 81, 83])
def test_every_form_gives_the_same(sonde, through, order, compression):
    recording = two_libraries(order=order)
    recording.record(200, b"unknown!")
    recording.features[60] = b"unknown!"
    if compression:
        recording.compress(compression)
    report = report_of(sonde, recording, through)
    assert split(report) == TWO_LIBRARIES
    assert report["events"][0]["name"].startswith("cpu-clock")
    assert not report["quality"]["partial_file"]


def test_perf_reads_the_big_endian_scenario_alike():
    path = two_libraries(order=">").save()
    lines = run(need("perf"), "script", "-i", path, "-G", "-F", "comm,period").stdout.splitlines()
    assert sum(int(line.split()[1]) for line in lines) == 29800 + 15050


@pytest.mark.parametrize("size", [64, 72, 96, 136, 256])
def test_attributes_of_any_size(sonde, size):
    recording = two_libraries()
    recording.attrs = []
    assert split(report_of(sonde, recording.event(size=size))) == TWO_LIBRARIES


def test_every_sample_field(sonde):
    recording = Recording(fields=(1 << 24) - 1).event(branches=1 << 17 | 1 << 19, registers=0b101)
    pack = recording.pack
    tail = (
        pack("I4x", 4) + pack("QQ3QQ", 1, 0, 1, 2, 0, 0) + pack("Q", 0) + pack("Q", 0)
        + pack("3Q", 1, 2, 3) + pack("3Q", 2, 7, 7) + pack("4Q", 1, 2, 3, 4) + pack("Q8x", 8)
    )
    recording.sample(5, 0x1000, 1, read=pack("Q", 77), tail=tail)
    assert report_of(sonde, recording)["events"][0]["period"] == 77
    recording.sample(5, 0x1000, 2, read=pack("Q", 99), tail=tail[:-8])
    assert "a sample is cut short" in sonde(*REPORT, "-i", recording.save(), status=1).stderr


@both_ways
def test_a_group_read_counts_each_member_by_its_own_growth(sonde, through):
    recording = Recording(fields=perfdata.USUAL_FIELDS | perfdata.READ)
    recording.event(read_format=12).event(config=2, read_format=12)
    for time, (clock, faults) in enumerate([(100, 5), (250, 5), (300, 12)], 1):
        recording.sample(5, 0x1000, time, read=recording.pack("5Q", 2, clock, 1, faults, 2))
    events = report_of(sonde, recording, through)["events"]
    assert [(event["samples"], event["period"]) for event in events] == [(3, 300), (2, 12)]


def test_a_pipe_in_small_pieces(sonde):
    data = two_libraries().pipe_bytes()
    with sonde.start(*REPORT, "-i", "-", "--format", "json", bufsize=0, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as process:
        for start in range(0, len(data), 7):
            process.stdin.write(data[start:start + 7])
        assert split(json.loads(process.communicate()[0])) == TWO_LIBRARIES


def test_file_mode_through_a_pipe(sonde):
    data = two_libraries().file_bytes()
    assert split(sonde.json(*REPORT, "-i", "-", input=data, text=False)) == TWO_LIBRARIES


@pytest.mark.parametrize("flags", [["-z"], ["--threads"], ["-e", "{cpu-clock,page-faults}:S"]])
def test_what_perf_itself_writes(sonde, flags):
    loop = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    events = [] if "-e" in flags else ["-e", "cpu-clock"]
    run(need("perf"), "record", "-q", "--no-bpf-event", "-o", "perf.data", *events, *flags,
        "sh", "-c", loop)
    script = run("perf", "script", "-i", "perf.data", "-F", "period,event").stdout
    periods = [int(period) for period in re.findall(r"(\d+) +cpu-clock", script)]
    event = sonde.json(*REPORT)["events"][0]
    assert periods and (event["samples"], event["period"]) == (len(periods), sum(periods))


@both_ways
def test_each_phase_of_an_exec_has_its_own_names(sonde, through):
    recording = Recording().event()
    recording.comm(5, "shell", time=1)
    recording.mmap(5, 0x1000, 0x2000, "/no/shell", time=2)
    recording.fork(5, 6, time=3)
    recording.sample(6, 0x1800, 4)
    recording.comm(6, "tool", time=5, exec=True)
    recording.mmap(6, 0x1000, 0x1000, "/no/tool", time=6)
    recording.sample(6, 0x1800, 7, period=2)
    recording.sample(6, 0x2800, 8, period=4)
    recording.sample(5, 0x1800, 9, period=8)
    assert split(report_of(sonde, recording, through)) == {
        ("shell", "shell"): (2, 9), ("tool", "tool"): (1, 2), ("tool", "[unknown]"): (1, 4),
    }


@both_ways
def test_a_library_loaded_on_one_cpu_runs_on_another(sonde, through):
    recording = Recording().event()
    recording.comm(5, "app", time=1)
    recording.sample(5, 0x1800, 30, cpu=0)
    recording.round()
    recording.mmap(5, 0x1000, 0x1000, "/no/late.so", time=20)
    recording.round()
    assert split(report_of(sonde, recording, through)) == {("app", "late.so"): (1, 1)}


@both_ways
def test_file_order_decides_among_records_without_time(sonde, through):
    recording = Recording().event()
    recording.comm(5, "parent")
    recording.mmap(5, 0x1000, 0x1000, "/no/first")
    recording.mmap(5, 0x1000, 0x1000, "/no/second")
    recording.fork(5, 6)
    recording.comm(6, "child")
    recording.sample(6, 0x1800, 10)
    recording.comm(6, "again", exec=True)
    recording.mmap(6, 0x1000, 0x1000, "/no/third")
    recording.sample(6, 0x1800, 11, period=2)
    assert split(report_of(sonde, recording, through)) == {
        ("child", "second"): (1, 1), ("again", "third"): (1, 2),
    }


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))


@pytest.mark.parametrize("rounds, damaged", [(True, False), (False, False), (True, True)])
def test_sorting_on_a_second_thread_changes_nothing(sonde, sonde_tsan, rounds, damaged):
    recording = Recording().event()
    for start in range(0, 60_000, 1000):
        for time in (*range(start + 1, start + 1000, 2), *range(start + 2, start + 1001, 2)):
            recording.sample(1, 0x1000, time)
        if rounds:
            recording.round()
        if start == 5000:
            # Only the first thread may read this one, which is about the recording itself.
            recording.record(80, bytes(8))
    if damaged:
        recording.record(9, bytes(8))
    recording.save()

    one, two = (tool("script", "--ns", "-F", "time", "--jobs", jobs, status=int(damaged))
                for tool, jobs in ((sonde, 1), (sonde_tsan, 2)))
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr)
    if damaged:
        assert "damaged at offset" in two.stderr
    else:
        assert two.stdout.split() == [f"0.{time:09}:" for time in range(1, 60_001)]


def test_no_round_markers_and_a_mapping_at_the_far_end(sonde_release):
    recording = Recording().event()
    recording.sample(5, 0x1800, 20, chain=[0x1800] * 120)
    recording.records *= 150000
    recording.comm(5, "app", time=1)
    recording.mmap(5, 0x1000, 0x1000, "/no/app", time=10)
    report = sonde_release.json(*REPORT, "-j", "2", "-i", recording.save(), preexec_fn=limit_memory)
    assert split(report) == {("app", "app"): (150000, 150000)}


@pytest.mark.parametrize("finished", [True, False])
def test_a_file_that_ends_inside_a_record(sonde, finished):
    Path("perf.data").write_bytes(two_libraries().file_bytes(finished)[:-5])
    report = sonde.json(*REPORT)
    assert report["events"][0]["samples"] == 299
    assert report["quality"]["partial_file"]
    assert re.search(r"inside the record at offset \d+", str(report["quality"]["warnings"]))


def test_a_record_of_size_zero_is_located(sonde):
    recording = two_libraries()
    recording.records[103] = bytes(len(recording.records[103]))
    offset = recording.file_bytes().index(recording.records[102]) + len(recording.records[102])
    report = report_of(sonde, recording)
    assert report["events"][0]["samples"] == 100 and report["quality"]["partial_file"]
    assert f"offset {offset} is damaged" in str(report["quality"]["warnings"])


def test_a_damaged_section_costs_a_warning(sonde):
    recording = two_libraries()
    recording.features[perfdata.HOSTNAME] = recording.pack("I4x", 1 << 30)
    report = report_of(sonde, recording)
    assert split(report) == TWO_LIBRARIES
    assert "header section 3" in str(report["quality"]["warnings"])


@pytest.mark.parametrize("content", [b"", b"hello, world\n" * 9, b"PERFILE2\x68" + bytes(30)])
def test_what_is_not_a_recording(sonde, content):
    Path("perf.data").write_bytes(content)
    assert re.search(r"perf\.data: .*offset \d+", sonde(*REPORT, status=1).stderr)


def test_random_damage_never_crashes(sonde):
    generator = random.Random(1)
    recording = two_libraries()
    del recording.records[8:]
    recording.string_feature(perfdata.ARCH, "x86_64")
    for whole in [recording.file_bytes(), recording.pipe_bytes()] * 30:
        data = bytearray(whole)
        for _ in range(4):
            data[generator.randrange(len(data))] = generator.choice([0, 1, 9, 0x80, 0xff])
        Path("perf.data").write_bytes(data)
        assert sonde("report", status=None, timeout=60).returncode in (0, 1)


def test_the_depth_limit_marks_a_stack_as_truncated(sonde):
    recording = Recording().event(max_stack=3)
    recording.sample(5, 0x10, 1, chain=[perfdata.CONTEXT_USER, 0x10, 0x20])
    recording.sample(5, 0x10, 2, chain=[perfdata.CONTEXT_USER, 0x10, 0x20, 0x30])
    assert report_of(sonde, recording)["quality"]["truncated_stacks"] == 1
    assert sonde("report", "--format", "folded").stdout.count(":5;[truncated];") == 1


@both_ways
def test_a_chain_that_recurs_is_named_by_its_own_process_and_time(sonde, through):
    recording, chance, expected = Recording().event(), random.Random(1), Counter()
    libraries = {}
    for time in range(1, 3000):
        pid = chance.randrange(1, 4)
        if pid not in libraries or chance.random() < 0.01:
            libraries[pid] = f"lib{time}.so"
            recording.comm(pid, f"app{pid}", time)
            recording.mmap(pid, 0x1000, 0x1000, f"/absent/{libraries[pid]}", time)
        offsets = [chance.choice((0x10, 0x20)) for _ in range(chance.randrange(1, 4))]
        chain = [0x1000 + offset + (level > 0) for level, offset in enumerate(offsets)]
        recording.sample(pid, chain[0], time, chain=[perfdata.CONTEXT_USER, *chain])
        frames = [f"{libraries[pid]}+{offset:#x}" for offset in reversed(offsets)]
        expected[";".join([f"app{pid}", *frames])] += 1
    source = recording.save() if through == "file" else "-"
    folded = sonde("report", "-i", source, "--format", "folded", input=recording.pipe_bytes(),
                   text=False).stdout.decode()
    assert sorted(folded.splitlines()) == sorted(f"{stack} {n}" for stack, n in expected.items())
