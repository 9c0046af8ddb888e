"""Intel PT: traces that libipt has encoded from a stepped program, and one from real hardware."""
import collections
import json
import os
import platform
import random
import re
import shutil
import time
from pathlib import Path

import pytest

from support import intel_pt
from support.fake_machine import pmu, write_machine
from support.timelines import assert_nested, shapes
from support.tools import ROOT, need, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="libipt is for x86 only")

LIST_PT = ROOT / "build/asan/list_pt"
TRANSFERS = {"call", "return", "jump", "syscall", "start", "stop"}
OWN_FUNCTIONS = "request|give_up|reply|qsort|getppid"
REQUEST = "request(qsort give_up reply(getppid))"


@pytest.fixture(scope="module")
def program(cc):
    return cc("list_steps.c", *intel_pt.FLAGS)


@pytest.fixture(scope="module")
def steps(program):
    need("objdump")
    return intel_pt.list_steps(program)


@pytest.fixture(scope="module")
def busy(program, steps, tmp_path_factory):
    """Two threads that change CPUs at each turn, with one overflow."""
    machine = intel_pt.Machine(program, steps).take_turns(5, 9001, overflow_in=(2, 1))
    machine.add_streams()
    machine.path = machine.recording.save(tmp_path_factory.mktemp("pt") / "perf.data")
    return machine


def decoded(path, jobs=0):
    """By thread: (time, from, to) of each branch that sonde finds."""
    branches = collections.defaultdict(list)
    for line in run(LIST_PT, "branches", path, jobs).stdout.splitlines():
        tid, when, kind, source, target = line.split()
        if kind in TRANSFERS:
            branches[int(tid)].append((int(when), int(source, 16), int(target, 16)))
    return branches


def decoded_by_perf(path):
    branches = collections.defaultdict(list)
    text = run(need("perf"), "script", "-i", path, "--itrace=b", "--ns", "-F", "tid,time,ip,addr")
    for tid, when, source, target in re.findall(r"(\d+) +([\d.]+): +(\w+) => +(\w+)", text.stdout):
        branches[int(tid)].append((int(when.replace(".", "")), int(source, 16), int(target, 16)))
    return branches


def places(branches):
    return [branch[1:] for branch in branches]


def packets_by_perf(path):
    dump = run(need("perf"), "report", "-f", "-D", "-i", path, errors="replace").stdout
    names = re.findall(r"^\.  [0-9a-f]{8}:  (?:[0-9a-f]{2} )+ *([A-Z]{3,}(?:\.PG.)?)\b", dump, re.M)
    return collections.Counter(name for name in names if name != "PAD")


def messages(timeline):
    return [error["message"] for thread in timeline["threads"] for error in thread["errors"]]


def test_the_encoded_trace_has_what_hardware_writes(busy):
    packets = collections.Counter(run(LIST_PT, "packets", busy.path).stdout.split())
    assert packets["OVF"] == 1 and packets["PSB"] > 20
    assert all(packets[name] > 10 for name in ("TSC", "TMA", "MTC", "CYC", "CBR", "TIP.PGD"))
    assert all(cpu.compressed_returns > 100 for cpu in busy.cpus)


def test_sonde_decodes_the_original_branches_at_their_times(busy):
    found = decoded(busy.path)
    for thread in busy.threads:
        # libipt does not tell where that one went. The frame that it began would have no length.
        branches = [branch for branch in thread.branches if branch != thread.last_before_overflow]
        assert places(found[thread.tid]) == places(branches)
        for ours, true in zip(found[thread.tid], branches):
            assert abs(ours[0] - true[0]) < 2 * intel_pt.MTC_TICKS


def test_perf_decodes_the_same_branches(busy):
    found = decoded_by_perf(busy.path)
    for thread in busy.threads:
        assert places(found[thread.tid]) == places(thread.branches)


def test_the_result_does_not_depend_on_jobs_or_on_a_pipe(sonde, sonde_tsan, busy):
    alone = sonde("timeline", "-i", busy.path, "--jobs", 1).stdout
    assert sonde_tsan("timeline", "-i", busy.path, "--jobs", 4).stdout == alone
    piped = sonde("timeline", "-i", "-", input=busy.recording.pipe_bytes(), text=False)
    assert piped.stdout.decode() == alone


def test_calls_go_on_across_cpus_and_end_at_an_overflow(sonde, busy):
    timeline = sonde.json("timeline", "-i", busy.path)
    whole, broken = timeline["threads"]
    assert (whole["tid"], whole["comm"], whole["errors"]) == (100, "server100", [])
    assert shapes(timeline, OWN_FUNCTIONS)[0].startswith(" ".join([REQUEST] * 3))
    assert {"[syscall]", "[untraced]"} <= {span["name"] for span in whole["spans"]}
    assert any(span.get("file", "").endswith("list_steps.c") for span in whole["spans"])
    (error,) = broken["errors"]
    assert "overflow" in error["message"]
    assert not any(span["start_ns"] < error["time_ns"] < span["end_ns"] for span in broken["spans"])
    for thread in timeline["threads"]:
        assert_nested(thread)
    assert {counter["values"][0]["value"] for counter in timeline["counters"]} == {2000}


@pytest.mark.parametrize("piece_bytes", [1001, 37])
def test_a_piece_may_end_anywhere(program, steps, piece_bytes):
    machine = intel_pt.Machine(program, steps, psb_bytes=100).take_turns(2, 9001)
    found = decoded(machine.add_streams(piece_bytes).recording.save())
    for thread in machine.threads:
        assert places(found[thread.tid]) == places(thread.branches)


def test_lost_trace_is_marked_and_decoding_goes_on(sonde, program, steps):
    machine = intel_pt.Machine(program, steps).take_turns(1, 20000)
    machine.add_piece(machine.cpus[0], 0, 1500)
    machine.report_loss(machine.cpus[0], 1500)
    machine.add_piece(machine.cpus[0], 3000)
    path = machine.recording.save()
    assert messages(sonde.json("timeline", "-i", path)) == [
        "trace was lost because its buffer was full"]
    found, true = places(decoded(path)[100]), places(machine.threads[0].branches)
    gap = next(index for index, pair in enumerate(zip(found, true)) if pair[0] != pair[1])
    assert 100 < gap < len(found) - 100 and found[gap][0] == 0
    assert found[gap + 1:] == true[gap + 1 - len(found):]


def test_overlapping_snapshots_show_each_branch_once(program, steps):
    machine = intel_pt.Machine(program, steps, is_snapshot=True).take_turns(1, 20000)
    machine.add_piece(machine.cpus[0], 333, 3001)
    machine.add_piece(machine.cpus[0], 1777)
    found = places(decoded(machine.recording.save())[100])
    assert len(found) > 1000 and found[1:] == places(machine.threads[0].branches)[1 - len(found):]


def test_missing_code_is_named(sonde, program, steps):
    copy = Path(shutil.copy(program, "gone")).resolve()
    path = intel_pt.Machine(copy, steps).take_turns(1, 100).add_streams().recording.save()
    copy.unlink()
    found = messages(sonde.json("timeline", "-i", path))
    assert len(found) == 2 and all("in gone is not available" in text for text in found)


def test_damage_is_marked_and_never_fatal(sonde, program, steps):
    machine = intel_pt.Machine(program, steps).take_turns(4, 9001)
    chance = random.Random(1)
    for cpu in machine.cpus:
        for _ in range(40):
            cpu.encoder.room[chance.randrange(cpu.encoder.size)] = chance.randbytes(1)
    timeline = sonde.json("timeline", "-i", machine.add_streams().recording.save())
    assert any("damaged" in text for text in messages(timeline))
    for thread in timeline["threads"]:
        assert_nested(thread)


def test_packets_of_real_hardware_are_counted_as_by_perf(corpus):
    path = corpus / "perf-data/perf.data.intel_pt-4.14"
    ours = collections.Counter(run(LIST_PT, "packets", path).stdout.split())
    del ours["PAD"]
    assert ours == packets_by_perf(path) and ours["TNT"] == 69516


@pytest.mark.parametrize("name, tid", [("intel_pt-4.14", 3174), ("piped.intel_pt-4.14", 3587)])
def test_a_real_trace_belongs_to_the_thread_that_was_traced(sonde, corpus, name, tid):
    timeline = sonde.json("timeline", "-i", corpus / f"perf-data/perf.data.{name}")
    assert [thread["tid"] for thread in timeline["threads"]] == [tid]
    assert all("is not available" in text for text in messages(timeline))


PT_FILES = {
    "format/cyc": "config:1", "format/mtc": "config:9", "format/tsc": "config:10",
    "format/mtc_period": "config:14-17", "format/cyc_thresh": "config:19-22",
    "caps/mtc": 1, "caps/mtc_periods": 248, "caps/psb_cyc": 1, "caps/cycle_thresholds": "3fff",
    "tsc_art_ratio": f"{intel_pt.TICKS_PER_CRYSTAL}:1", "max_nonturbo_ratio": intel_pt.BUS_RATIO,
}
RING_BYTES = 8192


@pytest.mark.parametrize("flags", [
    (), ("--trigger", "main"),
    ("--trigger", "main", "--slower-than", "1ns", "--method", "breakpoint")])
def test_a_wrapped_ring_becomes_a_timeline(sonde, cc, program, steps, flags):
    """sonde trace against a stand-in for the driver, which has a ring that is filled already."""
    # Where the kernel loads a static program of this kind when it is not to randomise.
    traced = ("setarch", "-R", program, "--where")
    machine = intel_pt.Machine(program, steps)
    machine.threads[0].base = int(run(*traced).stdout, 16)
    # The trace comes after all that will really happen, so all its code has been mapped.
    machine.cpus[0].time = time.clock_gettime_ns(time.CLOCK_BOOTTIME) + 10**14
    stream = machine.take_turns(1, 5 * len(steps)).cpus[0].encoder.bytes()
    head = len(stream) % RING_BYTES
    Path("ring").write_bytes(stream[len(stream) - head:] + stream[-RING_BYTES:len(stream) - head])
    cpu = min(os.sched_getaffinity(0))
    root = write_machine(Path("machine"), {"sys/devices/system/cpu/online": cpu,
                                           **pmu("intel_pt", intel_pt.PMU_TYPE, PT_FILES)})
    environment = os.environ | {
        "LD_PRELOAD": str(cc("pretend_pt.c", "-shared", "-fPIC")), "SONDE_MACHINE_ROOT": str(root),
        "PRETEND_PT_RING": "ring", "PRETEND_PT_HEAD": str(head),
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    result = run("taskset", "-c", cpu, "setarch", "-R", sonde.path, "trace", *flags, "--keep",
                 "kept.data", "--snapshot-size", "8K", "--format", "json", "--", program, "--where",
                 env=environment)

    timeline = json.loads(result.stdout)
    assert shapes(timeline, OWN_FUNCTIONS)[0].count(REQUEST) >= 2 and not messages(timeline)
    assert timeline["threads"][0]["comm"] == "list_steps" and not timeline["warnings"]
    assert len(timeline["threads"][0]["marks"]) == bool(flags)
    true = places(machine.threads[0].branches)
    for decode in decoded, decoded_by_perf:
        (found,) = map(places, decode("kept.data").values())
        assert 1000 < len(found) < len(true) and found[1:] == true[1 - len(found):]
