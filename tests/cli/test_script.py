"""`sonde script`, against `perf script` and against the reports of the same recording."""
import random
import re
from collections import Counter

import pytest

from support.faults import HOSTILE_COMM, HOSTILE_SYMBOL, read_folded, record_faults
from support.perfdata import Recording
from support.tools import need, run


@pytest.fixture(scope="module")
def faults(cc, tmp_path_factory):
    return record_faults(cc, tmp_path_factory.mktemp("faults"))


def words(text):
    return [line.split() for line in text.splitlines()]


def collapse(text):
    """Folds the stacks, asking of each line what the readers of this layout ask."""
    stacks = Counter()
    for sample in text.removesuffix("\n\n").split("\n\n"):
        heading, *lines = sample.split("\n")
        comm, period = re.fullmatch(r"([^\s#].+?) +\d+ +\d+\.\d+: +(\d+) \S+: ", heading).groups()
        names = [re.fullmatch(r"\t *\w+ (.+?)(\+0x\w+)? \(\S+\)", line)[1] for line in lines]
        stacks[tuple(name.replace(";", ":") for name in [comm, *reversed(names)])] += int(period)
    return stacks


@pytest.mark.parametrize("flags", [
    ("-F", "comm,pid,tid,time,period,event"), ("-F", "tid,time", "--ns"),
    ("-F", "comm,ip,sym,symoff,dso", "-G", "--no-inline", "-S", "touch,holder"),
])
def test_fields_are_as_perf_prints_them(sonde, faults, flags):
    ours = sonde("script", "-i", faults, *flags).stdout
    assert words(ours) == words(run(need("perf"), "script", "-i", faults, *flags).stdout)
    assert len(ours.splitlines()) >= 650


@pytest.mark.parametrize("name, fields", [
    ("perf.data.systemwide.1-3.8", "comm,tid,cpu,time,period,event,ip"),
    ("perf.data.group_desc-4.14", "pid,time,period,event"),
    ("perf.data.weight_struct", "time,addr,weight"),
])
def test_other_machines_recordings(sonde, corpus, name, fields):
    flags = ("-i", corpus / "perf-data" / name, "-F", fields)
    assert words(sonde("script", *flags).stdout) == words(
        run(need("perf"), "script", "-f", *flags).stdout)


def test_members_of_a_group_get_their_own_periods(sonde, cc, tmp_path):
    record_faults(cc, tmp_path, "-e", "{page-faults,minor-faults}:uS", "-c", "10", "-i")
    ours = words(sonde("script", "-F", "period,event").stdout)
    assert ours == words(run(need("perf"), "script", "-F", "period,event").stdout)
    assert len({event for _, event in ours}) == 2


@pytest.mark.parametrize("flags", [(), ("--no-inline",), ("-c", "helper"), ("-S", "store")])
def test_collapsed_it_equals_the_folded_report(sonde, faults, flags):
    folded = sonde("report", "-i", faults, "--format", "folded", *flags).stdout
    assert collapse(sonde("script", "-i", faults, *flags).stdout) == read_folded(folded)


def test_hostile_names_keep_to_their_lines(sonde, cc, tmp_path):
    folder = tmp_path / "a b"
    folder.mkdir()
    path = record_faults(cc, folder, rename=HOSTILE_SYMBOL, thread_name=HOSTILE_COMM)
    folded = sonde("report", "-i", path, "--format", "folded").stdout
    assert collapse(sonde("script", "-i", path).stdout) == read_folded(folded)


def test_changing_the_default_fields(sonde, faults):
    result = sonde("script", "-i", faults, "-S", "store", "-F", "+pid, +srcline,-symoff,+cpu")
    assert re.match(
        r"faults +(\d+)/\1 .*\n.* store \(inlined\)\n  known_faults.c:\d+\n.* holder \(/",
        result.stdout)
    assert "no cpu field" in result.stderr
    assert "'colour' is not one of" in sonde("script", "-F", "colour", status=2).stderr


def test_warnings_go_to_standard_error(sonde, corpus):
    result = sonde("script", "-i", corpus / "perf-data/perf.data.lost_samples-4.4")
    assert "lost" in result.stderr and "lost" not in result.stdout


def test_samples_come_in_order_of_time_and_then_of_the_file(sonde):
    dice, recording, written = random.Random(1), Recording().event(), []
    for start in range(1, 1000, 100):
        for _ in range(40):
            times = sorted(start + dice.randrange(150) for _ in range(dice.randrange(30)))
            for time in times:
                written.append((time, len(written) + 1))
                recording.sample(1, 0x1000, time, period=len(written))
        recording.round()
    periods = sonde("script", "-i", recording.save(), "-F", "period").stdout.split()
    assert list(map(int, periods)) == [period for _, period in sorted(written)]


def test_many_batches_come_in_order_from_any_number_of_cores(sonde, sonde_tsan):
    recording, stacks = Recording().event(), []
    for time in range(1, 8001):
        stacks.append([0x1000 + time % 97, *range(0x2000, 0x2000 + time % 13)])
        recording.sample(1, stacks[-1][0], time, chain=stacks[-1])
        if time % 500 == 0:
            recording.comm(1, f"at{time}", time)
    recording.save()
    flags = ("script", "--ns", "-F", "time,ip", "--show-task-events")
    text = sonde_tsan(*flags, "--jobs", 4).stdout
    assert text == sonde(*flags, "--jobs", 1).stdout

    expected = []
    for time, stack in enumerate(stacks, 1):
        expected += [f"0.{time:09}:", *(f"{address:x}" for address in stack)]
        if time % 500 == 0:
            expected += [f"0.{time:09}:", "PERF_RECORD_COMM:", f"at{time}:1/1"]
    assert text.split() == expected
