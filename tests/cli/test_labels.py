"""Labels as sort keys and filters, and the types of frames, in the command and in the C API."""
from collections import Counter
from pathlib import Path

import pytest

from support import api, memory, perfdata
from support.faults import record_faults
from support.scheduler import Scheduler
from support.tools import PROGRAMS


@pytest.fixture
def switches():
    machine = Scheduler()
    for time, tid in enumerate([7, 8, 7, 9, 7]):
        machine.switch(time, 0, tid)
    machine.wake(10, 1, 8)
    machine.trace("sched_switch", 11, 1, prev_comm=b"a", prev_pid=1, prev_state=0, next_comm=b"b",
                  next_pid=-1)
    machine.save()


def rows(sonde, *flags):
    report = sonde.json("report", *flags)
    key = flags[flags.index("--sort") + 1]
    return sum((Counter({row[key]: row["samples"]}) for event in report["events"]
                for row in event["rows"]), Counter())


def test_a_field_of_a_tracepoint_is_a_sort_key(sonde, switches):
    assert rows(sonde, "--sort", "field:next_pid") == {"7": 3, "8": 1, "9": 1, "-1": 1, "N/A": 1}
    assert rows(sonde, "--sort", "field:comm") == {"t8": 1, "N/A": 6}


@pytest.mark.parametrize("labels, count", [
    (["field:next_comm=t7"], 3),
    (["field:next_pid=7", "FIELD:next_pid=9"], 4),
    (["field:next_pid=7", "field:prev_pid=8"], 1),
    (["field:next_pid=N/A"], 1),
    (["state=blocked"], 0),
    (["state=blocked, running"], 7),
])
def test_a_label_is_a_filter(sonde, switches, labels, count):
    flags = [word for label in labels for word in ("--label", label)]
    assert rows(sonde, "--sort", "tid", *flags).total() == count
    assert len(sonde("script", "-F", "tid", *flags).stdout.split()) == count


def test_a_label_that_cannot_be_had_is_explained(sonde, switches):
    assert "field:NAME" in sonde("report", "--label", "colour=red", status=2).stderr
    assert "LABEL=VALUE" in sonde("script", "--label", "state", status=2).stderr
    assert "preempted" in sonde("report", "--label", "state=bloked", status=2).stderr
    assert "called nope" in sonde("report", "--sort", "field:nope", status=1).stderr
    assert "no data sources" in sonde("script", "--label", "mem=L1 hit", status=1).stderr


def test_the_api_has_each_samples_own_fields(switches):
    samples = api.read_samples()
    assert [sample.labels.get("field:next_comm") for sample in samples] == [
        "t7", "t8", "t7", "t9", "t7", None, "b"]
    assert samples[5].labels["field:pid"] == "8"


def test_the_source_of_data_is_a_label(sonde):
    accesses = memory.Memory()
    accesses.access(memory.PID, memory.HEAP, memory.LOCAL_HITM, times=3)
    accesses.access(memory.PID, memory.HEAP, memory.L1_STORE, times=2)
    accesses.save()
    assert rows(sonde, "--sort", "snoop", "--label", "snoop=HitM") == {"HitM": 3}
    assert Counter(sample.labels["snoop"] for sample in api.read_samples())["HitM"] == 3


def test_a_wait_is_a_marker_with_an_interval_and_a_state(sonde):
    sonde("record", "--off-cpu", "--", "sleep", "0.3")
    samples = api.read_samples()
    waits = [sample for sample in samples if sample.labels["state"] == "blocked"]
    assert sum(wait.period for wait in waits) >= 0.29e9
    assert all(wait.frames[0].kind == api.MARKER and wait.time - wait.start == wait.period
               for wait in waits)
    assert all(sample.start == sample.time and sample.frames[0].kind != api.MARKER
               for sample in samples if sample.labels["state"] == "running")
    assert rows(sonde, "--sort", "state", "--label", "state=blocked") == {"blocked": len(waits)}


@pytest.mark.parametrize("address, flags, state", [
    (0x10, 0, "blocked"), (0x40, 0, "preempted"), (0x50, 0x2200, "blocked"), (0x50, 0, "running"),
])
def test_a_frame_has_the_type_that_its_record_gives_whatever_its_name(sonde, address, flags, state):
    """The first two are as version 1 wrote them."""
    recording = perfdata.Recording().event()
    recording.sideband(17, recording.pack("QIHH", address, 1, 2, flags)
                       + perfdata.padded("[preempted]"), -1, -1, 1)
    recording.sample(1, address, 2, misc=perfdata.KERNEL)
    recording.save()
    assert rows(sonde, "--sort", "state") == {state: 1}


def test_the_api_has_inlined_frames_and_their_lines(cc, tmp_path):
    source = (PROGRAMS / "known_faults.c").read_text().splitlines()
    line = 1 + next(index for index, text in enumerate(source) if "the line in store" in text)
    stores = [sample.frames for sample in api.read_samples(record_faults(cc, tmp_path))
              if sample.frames[0].function == "store"]
    assert len(stores) == 50
    inlined, holder = stores[0][:2]
    assert (Path(inlined.file).name, inlined.line) == ("known_faults.c", line)
    assert (inlined.kind, holder.function, holder.kind) == (api.INLINED, "holder", api.NATIVE)


def test_the_api_tells_of_what_is_wrong():
    assert "No such file" in api.list_samples("absent", status=1).stderr
    recording = perfdata.Recording().event()
    recording.sample(1, 0x1000, 1)
    recording.lost(3, 2)
    recording.save()
    assert "3 of 4 samples (75.0%) were lost" in api.list_samples().stderr
