"""Asking a folder of continuous profiles. The files are generated, so each answer is known."""
import fcntl
import json
import os
import random
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.api import read_samples
from support.history import KERNEL_TEXT, PERIOD, SECOND, TOKEN, Minute, file_name, make_folder, utc
from support.terminal import Terminal

THREE = utc("2024-03-01 03:00:00")
DAY = 24 * 3600
CONTAINER = "0123456789abcdef" * 4


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


class Answer(Counter):
    """Samples by the values of the sort keys, with the whole document and standard error."""

    def __init__(self, sonde, *flags, keys="sym", inputs=("-i", "profiles")):
        result = sonde("report", *inputs, *flags, "--sort", keys, "--format", "json")
        self.document, self.said = json.loads(result.stdout), result.stderr
        self.warnings = "\n".join(self.document["quality"]["warnings"])
        for event in self.document["events"]:
            for row in event["rows"]:
                self[" ".join(str(row[key]) for key in keys.split(","))] += row["samples"]

    @property
    def is_whole(self):
        return not self.document["quality"]["partial_file"] and "too low" not in self.warnings


def refusal(sonde, *flags, status=1):
    return sonde("report", "-i", "profiles", *flags, status=status).stderr


def write_minutes(start, count, function="f", **options):
    return [Minute(start + 60 * index, **options).work("/a", function, 6, id=1).write()
            for index in range(count)]


def test_a_sample_never_gets_the_names_of_another_file(sonde):
    """Every ID and address is the same in each file, and means something else."""
    files = {"a": (THREE, "node1", 1), "b": (THREE + 60, "node1", 1),
             "c": (THREE + 120, "node1", 2), "d": (THREE, "node2", 3)}
    for tag, (start, host, boot) in files.items():
        file = Minute(start, host, boot, uptime=1000 * boot)
        file.job(f"/{tag}", id=tag)
        file.comm(7, f"comm_{tag}")
        file.kernel([f"kernel_{boot}"])
        file.binary(7, 0x400000, "/absent/app", tag.encode() * 20, [f"native_{tag}"])
        file.jit(7, 0x700000, [f"jit_{tag}"])
        file.token(2, f"python_{tag}")
        for second in range(3):
            file.take((start + second) * SECOND, 7, [0x400004, TOKEN + 2, 0x700004], f"/{tag}",
                      kernel=[KERNEL_TEXT + 4])
        file.write()
    # This one names nothing.
    file = Minute(THREE + 180, "node1", 2)
    file.mmap(7, 0x700000, 0x1000, "//anon")
    file.take((THREE + 180) * SECOND, 7, [0x400004, TOKEN + 2, 0x700004], "/e")
    file.write()

    *named, bare = samples = read_samples("profiles")
    assert Counter((s.comm, s.labels["host"], s.labels["cgroup"], s.labels["id"],
                    *(frame.function for frame in s.frames)) for s in named) == {
        (f"comm_{tag}", host, f"/{tag}", tag, f"kernel_{boot}", f"native_{tag}", f"python_{tag}",
         f"jit_{tag}"): 3 for tag, (_, host, boot) in files.items()}
    assert bare.comm == ":7" and "id" not in bare.labels
    assert [frame.function[0] for frame in bare.frames] == ["["] * 3
    assert [s.time for s in samples] == sorted(
        [(start + second) * SECOND for start, *_ in files.values() for second in range(3)]
        + [(THREE + 180) * SECOND])

    # One thread for each boot, though two of them run at once.
    (event,) = sonde.json("report", "-i", "profiles", "--sort", "tid")["events"]
    assert sorted(row["samples"] for row in event["rows"]) == [3, 4, 6]
    assert len(sonde.json("timeline", "-i", "profiles")["threads"]) == 3
    assert sonde("script", "-i", "profiles", "--show-task-events").stdout.count("_COMM") == 4


def test_a_binary_is_one_with_the_names_of_all_files(sonde):
    for index, functions in enumerate((["first"], ["first", "second"], ["first"])):
        file = Minute(THREE + 60 * index, f"node{index}")
        file.binary(7, 0x400000 << index, "/absent/app", b"1" * 20, functions)
        for place in range(len(functions)):
            file.take(file.start * SECOND, 7, [(0x400000 << index) + 16 * place], "/a")
        file.write()
    answer = Answer(sonde)
    assert answer == {"first": 3, "second": 1} and answer.warnings.count("cannot find") == 1


def test_a_time_of_day_is_the_latest_that_has_samples(sonde):
    write_minutes(THREE - 60, 7, "friday")
    write_minutes(THREE + DAY - 60, 7, "saturday")
    Minute(THREE + 2 * DAY).work("/b", "sunday", 6, id=2).write()
    write_minutes(THREE + 3 * DAY - 3600, 1, "monday")
    answer = Answer(sonde, "--time", "03:00,03:05", "--job", 1)
    assert answer == {"saturday": 30} and answer.is_whole
    assert "2024-03-02 03:00:00 to 03:05:00 UTC" in answer.said
    assert Answer(sonde, "--time", "03:00,03:05") == {"sunday": 6}
    for text, expected in {
        "2024-03-01T03:00,03:00:30": {"friday": 3},
        "03:04,2024-03-01 03:05": {"friday": 6},
        "2024-03-01T00:00-03:00,00:01": {"friday": 6},
        "2024-03-01T04:00,04:01+01:00": {"friday": 6},
        "2024-03-01T04:00+01:00,2024-03-01T03:01Z": {"friday": 6},
        "2024-03-02": {"saturday": 42},
        "2024-03-03,2024-03-04": {"sunday": 6, "monday": 6},
        "03:00,": {"sunday": 6, "monday": 6},
        ",2024-03-01T03:00": {"friday": 6},
        f"{THREE},{THREE + 20}": {"friday": 2},
        "+1m,+2m": {"friday": 6},
        "0%-10%": {"friday": 42},
    }.items():
        assert Answer(sonde, "--time", text) == expected, text
    assert "are from 2024-03-01 02:59:00 to 2024-03-04 02:01:00 UTC" in refusal(
        sonde, "--time", "12:00,12:05")
    assert "from the host node" in refusal(sonde, "--label", "host=node")
    assert "with a comma" in refusal(sonde, "--time", "03:00-03:05", status=2)
    assert "ends before" in refusal(sonde, "--time", "2024-03-02,2024-03-01T03:00", status=2)


def test_local_time_over_midnight_and_when_the_clocks_change(sonde, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    write_minutes(utc("2024-03-30 22:59:00"), 2, "midnight")
    answer = Answer(sonde, "--time", "23:59,00:01")
    assert answer == {"midnight": 12} and answer.is_whole
    assert "2024-03-30 23:59:00 to 2024-03-31 00:01:00 CET" in answer.said

    write_minutes(utc("2024-03-31 00:59:00"), 2, "spring")
    answer = Answer(sonde, "--time", "01:59,03:01")
    assert answer == {"spring": 12} and answer.is_whole
    assert "skipped" in refusal(sonde, "--time", "2024-03-31T02:30,04:00", status=2)

    write_minutes(utc("2024-10-27 00:30:00"), 1, "summer")
    assert Answer(sonde, "--time", "02:30,02:31") == {"summer": 6}
    write_minutes(utc("2024-10-27 01:30:00"), 1, "winter")
    answer = Answer(sonde, "--time", "02:30,02:31")
    assert answer == {"winter": 6} and "02:31:00 CET" in answer.said
    assert Answer(sonde, "--time", "02:30+02:00,02:31+02:00") == {"summer": 6}


def test_only_the_files_that_are_needed_are_read(sonde):
    """The others would be warned of: outside the range if opened, and inside if decompressed."""
    before, _, after = write_minutes(THREE - 60, 3)
    for path in before, after:
        path.write_bytes(b"rubbish")
    path = Minute(THREE, "node2").work("/b", "g", 6, id=2).write()
    path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops"))
    answer = Answer(sonde, "--time", "03:00,03:01", "--job", 1)
    assert answer == {"f": 6} and answer.is_whole and "profiles/" not in answer.warnings
    assert str(path) in Answer(sonde, "--time", "03:00,03:01").warnings


def write_jobs():
    file = Minute(THREE)
    file.job("/slurm/job_17", id=17, manager="slurm", user="ada")
    file.work("/slurm/job_17/step_0", "step", 1, 1, step=0)
    file.take(THREE * SECOND, 1, [0x400004], "/slurm/job_17/step_0/task")
    file.work("/slurm/job_170", "other", 4, 2, id=170, manager="slurm", user="bob")
    file.job("/pods/a", id="uid-a", pod_uid="uid-a", namespace="shop", pod="web")
    file.work("/pods/a/c", "shop", 8, 3, id=CONTAINER, container="nginx")
    file.work("/pods/b", "blog", 16, 4, namespace="blog", pod="web")
    return file.write()


def test_choosing_jobs(sonde):
    path = write_jobs()
    for flags, expected in {
        "--job 17": {"step": 2},
        "--job 17,170": {"step": 2, "other": 4},
        "--job uid-a": {"shop": 8},
        f"--job {CONTAINER[:12]}": {"shop": 8},
        "--cgroup /sys/fs/cgroup/slurm/job_17/": {"step": 2},
        "--cgroup slurm/job_17/step_0/task": {"step": 1},
        "--cgroup /pods --label container=N/A": {"blog": 16},
        "--pod web": {"shop": 8, "blog": 16},
        "--pod shop/web": {"shop": 8},
        "--label user=ada --label user=bob --label step=0": {"step": 2},
    }.items():
        assert Answer(sonde, *flags.split()) == expected, flags
    assert Answer(sonde, "--pod", "shop/web", inputs=("-i", path)) == {"shop": 8}
    for inputs in ("-i", "profiles"), ("-i", path):
        assert Answer(sonde, keys="host,user,namespace,container", inputs=inputs) == {
            "node1 ada N/A N/A": 2, "node1 bob N/A N/A": 4, "node1 N/A shop nginx": 8,
            "node1 N/A blog N/A": 16}
    assert len(read_samples("profiles", ["pod=blog/web", f"end_ns={(THREE + 30) * SECOND}"])) == 8


def test_a_choice_that_matches_nothing_lists_what_is_there(sonde):
    path = write_jobs()
    for command in (["report", "-i", "profiles"], ["timeline", "-i", "profiles"],
                    ["script", "-i", path]):
        said = sonde(*command, "--job", 1, "--time", "03:00,03:05", status=1).stderr
        assert "no samples of job 1" in said
        assert "/slurm/job_170 id=170 manager=slurm user=bob host=node1" in said
    assert "there are no samples in" in Answer(sonde, "--cgroup", "/pods/b/typo").warnings
    perfdata.Recording().event().save()
    assert "no jobs at all" in sonde("report", "--pod", "web", status=1).stderr
    assert "has no cgroups" in sonde("report", "--cgroup", "/a", status=1).stderr


def test_gaps_are_stated(sonde):
    write_minutes(THREE, 1)
    Minute(THREE + 60).work("/a", "f", 2, seconds=20).write(end=THREE + 80)
    write_minutes(THREE + 200, 1)
    write_minutes(THREE - 600, 1, host="node2")
    answer = Answer(sonde, "--time", "03:00,03:05")
    assert answer == {"f": 14} and answer.document["quality"]["partial_file"]
    assert ("node1 has no profiles for 180 of these 300 s, so totals may be too low\n"
            "none from 2024-03-01 03:01:20 to 03:03:20 UTC\n"
            "none from 2024-03-01 03:04:00 to 03:05:00 UTC") in answer.warnings
    assert "node2 has no profiles for 300 of" in answer.warnings
    assert Answer(sonde, "--time", "03:00,03:01:20", "--label", "host=node1").is_whole


def test_an_idle_minute_is_no_gap(sonde):
    for minute, since in (1, -9), (3, 2), (7, 4), (12, 9):
        file = Minute(THREE + 60 * minute).work("/a", "f", 6)
        file.plain.fact("idle_since_ns", (THREE + 60 * since) * SECOND)
        file.write()
    answer = Answer(sonde, "--time", "03:00,03:05")
    assert answer == {"f": 12} and answer.is_whole
    assert Answer(sonde, "--time", "03:00,03:10").warnings.endswith(
        "for 60 of these 600 s, so totals may be too low\n"
        "none from 2024-03-01 03:08:00 to 03:09:00 UTC")


def test_a_growing_file_is_read_as_far_as_it_goes(sonde):
    write_minutes(THREE, 1)
    path = Minute(THREE + 60).work("/a", "g", 3, seconds=30).write(finished=False)
    with open(path, "ab", buffering=0) as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        file.write(struct.pack("IHH", 81, 0, 500))
        answer = Answer(sonde)
        assert answer == {"f": 6, "g": 3} and answer.is_whole
        assert "from 2024-03-01 03:01:20 to 03:02:00" in Answer(
            sonde, "--time", "03:00,03:02").warnings


def test_damage_never_fails_the_query(sonde):
    dice, (_, path, _) = random.Random(1), write_minutes(THREE, 3)
    whole = Minute(THREE + 60).work("/a", "g", 6).write().read_bytes()
    for size in 0, 50, 300, len(whole) // 2:
        path.write_bytes(whole[:size])
        answer = Answer(sonde)
        assert answer["f"] == 12 and not answer.is_whole, size
    for _ in range(12):
        file = Minute(THREE + 60).work("/a", "g", 6)
        file.token(2, "h")
        records = bytearray(b"".join(file.records))
        for _ in range(8):
            records[dice.randrange(len(records))] = dice.randrange(256)
        file.records = [bytes(records)]
        file.write()
        assert Answer(sonde, keys="sym,id")["f 1"] == 12


def test_lost_samples_are_shared_out(sonde):
    file = Minute(THREE).work("/a", "f", 10, id=1).work("/b", "g", 30, 101, id=2)
    file.lost(100, (THREE + 1) * SECOND - file.offset)
    file.write()
    assert [Answer(sonde, *flags).document["quality"]["lost_samples"]
            for flags in ([], ["--job", 1], ["--time", "03:00:02,03:01"])] == [100, 25, 0]
    assert "give the exporter more CPU time" in Answer(sonde).warnings


def test_what_was_not_sampled_belongs_to_its_job_and_its_time(sonde):
    file = Minute(THREE).work("/a", "f", 6, id=1).work("/b", "g", 6, 101, id=2)
    file.not_sampled((THREE + 15) * SECOND, "/a", 7 * PERIOD)
    for path in file.write(), "profiles":
        for flags, periods in [([], 19), (["--job", 1], 13), (["--job", 2], 6),
                               (["--time", "03:00:09,03:00:19"], 9),
                               (["--time", "03:00:19,03:00:29"], 2)]:
            event, = sonde.json("report", "-i", path, *flags)["events"]
            assert event["period"] == periods * PERIOD, (path, flags)


def test_a_day_or_an_hour_is_not_the_folder(sonde):
    path, = write_minutes(THREE, 1)
    for words in (["report", "-i", path.parent], ["script", "-i", path.parent.parent],
                  ["diff", "-i", path.parent.parent, "job=1", "job=2"]):
        assert "/profiles --time 2024-03-01" in sonde(*words, status=2).stderr


def test_the_terminal_interface(sonde):
    for minute, function in enumerate(("early", "late")):
        Minute(THREE + 60 * minute).work("/a", function, 6 + 12 * minute, id=1).work(
            "/b", "other", 6, 101, id=2).write()
    with Terminal() as terminal:
        terminal.start(sonde.path, "report", "--tui", "-i", "profiles", "--job", 1)
        terminal.wait_for(r"75.00% +18 .* late\n.*25.00% +6 .* early")
        assert "other" not in terminal.text()
        terminal.press("a")
        terminal.wait_for("cannot annotate late in app")
        terminal.press("q")
        terminal.wait_for("q quit")
        terminal.press("q")
        terminal.assert_restored(0)


def test_several_nodes(sonde):
    for folder, host in ("nodes/a", "a"), ("nodes/b/profiles", "b"), ("nodes/b/profiles", "c"):
        Minute(THREE, host).work("/a", "f", 6).write(folder)
    shutil.copytree("nodes/a", "copy")
    everyone = {"a": 6, "b": 6, "c": 6}
    for inputs in ["-i", "nodes/"], ["-i", "nodes/b", "-i", "copy"], ["-i", "nodes", "-i", "copy"]:
        answer = Answer(sonde, keys="host", inputs=inputs)
        assert answer == everyone and answer.is_whole
    assert Answer(sonde, "--label", "host=b", keys="host", inputs=["-i", "nodes"]) == {"b": 6}

    make_folder("nodes/silent")
    make_folder("nodes/newer")
    Path("nodes/newer/sonde-profiles").write_text("2\n")
    answer = Answer(sonde, keys="host", inputs=["-i", "nodes"])
    assert answer == everyone and "nodes/silent has no profiles" in answer.warnings
    assert "version 2" in answer.warnings
    assert "version 2" in sonde("report", "-i", "nodes/newer", status=1).stderr
    assert "no profiles yet" in sonde("report", "-i", "nodes/silent", status=1).stderr
    assert "only for folders" in sonde(
        "report", "-i", "copy", "-i", f"copy/{file_name(THREE, 'a')}", status=2).stderr
    assert "each of its files" in sonde("pack", "-i", "copy", "-o", "p", status=1).stderr
    assert not os.path.exists("p")


def test_diff_of_periods_and_of_jobs(sonde):
    for minute in range(6):
        file = Minute(THREE + 60 * minute).work("/a", "f", 100 if minute < 4 else 400, id=1)
        file.work("/b", "f", 50, 101, id=2).write()

    def totals(*words, **options):
        document = sonde.json("diff", "-i", "profiles", *words, **options)
        return [document["events"][0][side]["period"] / PERIOD for side in ("before", "after")]

    assert totals("job=1", "job=2") == [1200, 300]
    assert totals("03:00,03:02", "03:04,03:06", "--job", 1) == [200, 800]
    assert totals("job=2", "03:00,03:01", "vs", "cgroup=/a", "03:05,03:06") == [50, 400]
    # The same load for four times as long is no change, and nor is a gap.
    assert totals("03:00,03:01", "03:00,03:04", "--fail-above", 5) == [150, 150]
    assert totals("03:00,03:04", "03:04,03:08", "--job", 2) == [100, 100]
    result = sonde("diff", "-i", "profiles", "03:00,03:04", "03:04,03:06", "--fail-above", 5,
                   status=3)
    assert "Before: profiles, 2024-03-01 03:00:00 to 03:04:00 UTC\n" in result.stdout
    assert "before: the costs of 240 s are scaled down to 120 s" in result.stderr
    assert "incomplete" in sonde("diff", "-i", "profiles", "03:00,03:04", "03:04,03:08",
                                 "--fail-above", 5, status=1).stderr
    for words, complaint in (["job=1"], "two ranges or two jobs"), (["1", "2"], "job=1"):
        assert complaint in sonde("diff", "-i", "profiles", *words, status=2).stderr


def test_files_are_read_on_several_threads_alike(sonde):
    write_minutes(THREE, 10)
    write_minutes(THREE, 10, "g", host="node2")
    alone, together = (sonde("script", "-i", "profiles", "-j", jobs).stdout for jobs in (1, 4))
    assert alone == together and alone.count("cpu-clock") == 120
