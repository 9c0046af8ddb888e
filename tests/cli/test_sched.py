"""sonde sched on made-up recordings, whose answers are known or come from perf."""
import json
import random
import re
from pathlib import Path

import pytest

from support import timehist
from support.fake_machine import ONLINE, write_machine
from support.perfdata import Recording
from support.scheduler import (FIELDS, HARD_INTERRUPT, INDIRECT, PREEMPTED, TRACING_DATA,
                               UNINTERRUPTIBLE, ZOMBIE, Scheduler, nanoseconds, simulate)
from support.tools import need, run

READ_ALL_FIRST = ("--time", "0%-100%")
TIMES = ("wait_ns", "delay_ns", "run_ns")


def story(machine=None, uninterruptible=UNINTERRUPTIBLE, preempted=PREEMPTED):
    machine = machine or Scheduler()
    machine.pids[11] = 10
    machine.switch(0, 0, to=10)
    machine.switch(5, 1, to=11)
    machine.switch(100, 0, to=0)
    machine.wake(300, 1, 10)
    machine.wake(310, 0, 10, "sched_wakeup")
    machine.switch(330, 0, to=10)
    machine.wake(390, 0, 12, flags=HARD_INTERRUPT)
    machine.switch(400, 0, to=12, state=preempted)
    machine.migrate(450, 0, 10, to=1)
    machine.switch(500, 1, to=10, state=uninterruptible)
    machine.switch(700, 1, to=0)
    machine.switch(1000, 0, to=0)
    return machine


# Time, CPU, thread, wait, delay, run, state.
STORY = [
    (0, 0, 0, None, None, None, "I"),
    (5, 1, 0, None, None, None, "I"),
    (100, 0, 10, None, None, 100, "S"),
    (330, 0, 0, 100, 0, 230, "I"),
    (400, 0, 10, 230, 30, 70, "R"),
    (500, 1, 11, None, None, 495, "D"),
    (700, 1, 10, 100, 0, 200, "S"),
    (1000, 0, 12, None, 10, 600, "S"),
]


def rows(document):
    for row in document["switches"]:
        assert all(row[key] == 0 for key in row.get("unknown", ()))
    return [((row["time_ns"] - nanoseconds(0)) // 1000, row["cpu"], row["tid"],
             *(None if key in row.get("unknown", ()) else row[key] // 1000 for key in TIMES),
             row["state"]) for row in document["switches"]]


def history(sonde, machine, *flags):
    return sonde.json("sched", "timehist", "-i", machine.save(), *flags)


def test_each_switch_has_its_times(sonde):
    document = history(sonde, story(), "-wM")
    assert document["version"] == 1 and rows(document) == STORY
    assert [row["time_ns"] for row in document["switches"] if row.get("was_preempted")] == [
        nanoseconds(700)]
    assert [(row["tid"], row["by_tid"], row["by_interrupt"]) for row in document["wakeups"]] == [
        (10, 11, False), (12, 10, True)]
    assert [(row["tid"], row["from_cpu"], row["to_cpu"]) for row in document["migrations"]] == [
        (10, 0, 1)]
    assert not document["quality"]["warnings"]


def test_text_has_every_column(sonde):
    text = sonde("sched", "timehist", "-i", story().save(), "-wMVn", "--state").stdout
    lines = [re.sub(" {3,}", " | ", line.strip()) for line in text.splitlines()]
    assert lines[6:12] == [
        "1.000300 [0001] | t11[11/10] | awakened: t10[10]",
        "1.000330 [0000]  i | <idle> | 0.100 | 0.000 | 0.230 | I  next: t10[10]",
        "1.000390 [0000] | t10[10] | awakened: t12[12] by an interrupt",
        "1.000400 [0000]  s | t10[10] | 0.230 | 0.030 | 0.070 | R  next: t12[12]",
        "1.000450 [0000]  m | t12[12] | migrated: t10[10] cpu 0 => 1",
        "1.000500 [0001] | s  t11[11/10] | - | - | 0.495 | D  next: t10[10]",
    ]


def test_fields_and_states_are_found_by_the_stored_formats(sonde):
    changes = {"prev_state": "i", "comm": INDIRECT, "next_comm": INDIRECT, "prev_comm": "32s"}
    fields = {name: {field: changes.get(field, code) for field, code in reversed(layout.items())}
              for name, layout in FIELDS.items()}
    machine = Scheduler(fields=fields, states='{ 1, "S"} , { 256, "D" }', order=">")
    document = history(sonde, story(machine, uninterruptible=256, preempted=2048))
    assert rows(document) == STORY
    assert {row["comm"] for row in document["switches"]} == {"<idle>", "t10", "t11", "t12"}


def test_the_older_wakeup_serves_if_it_is_the_only_one(sonde):
    machine = Scheduler(fields={name: FIELDS[name] for name in ("sched_switch", "sched_wakeup")})
    machine.wake(0, 0, 10, "sched_wakeup")
    machine.switch(7, 0, to=10)
    machine.switch(9, 0, to=0)
    assert rows(history(sonde, machine))[-1] == (9, 0, 10, None, 7, 2, "S")


def test_pipes_and_compression_change_nothing(sonde):
    machine = story()
    machine.compress()
    result = sonde("sched", "timehist", "-i", "-", "--format", "json", input=machine.pipe_bytes(),
                   text=False)
    assert rows(json.loads(result.stdout)) == STORY


@pytest.mark.parametrize("flags, expected", [
    (("-t", "10"), [row for row in STORY if row[2] == 10]),
    (("-p", "10"), [row for row in STORY if row[2] in (10, 11)]),
    (("-c", "t12"), STORY[-1:]),
    (("-C", "1"), [row for row in STORY if row[1] == 1]),
    (("-t", "10", "--time", "1.00035,1.00055"),
     [(400, 0, 10, 230, 30, 50, "R"), (550, 1, 10, 100, 0, 50, "S")]),
    (("--time", "+800us,"), [(1000, 0, 12, None, 10, 200, "S")]),
    (("--time", "5,6"), []),
])
def test_filters_choose_rows_and_keep_their_waits(sonde, flags, expected):
    assert rows(history(sonde, story(), *flags)) == expected


def test_summary(sonde):
    document = history(sonde, story(), "-s")
    assert "switches" not in document
    keys = ("tid", "switches", "run_ns", "min_run_ns", "max_run_ns", "sleep_ns", "preempt_ns",
            "delay_ns", "migrations")
    assert [document["summary"]["threads"][0][key] for key in keys] == [
        10, 3, 370_000, 70_000, 200_000, 230_000, 100_000, 30_000, 1]
    assert [(cpu["idle_ns"], cpu["idle_at_ends_ns"]) for cpu in document["summary"]["cpus"]] == [
        (230_000, 0), (0, 305_000)]


@pytest.mark.parametrize("flags", [("-wS",), ("-S", "-t", "101,102"), ("-s", "--state")])
def test_figures_agree_with_perf(sonde, flags):
    path = simulate(3000).save()
    ours = sonde("sched", "timehist", "-i", path, *flags).stdout
    theirs = run(need("perf"), "sched", "timehist", "-i", path, *flags).stdout
    # From 6.11 on, perf counts the wait after a preemption as a delay too.
    columns = slice(0, 5) if "--state" in flags else slice(0, 2)
    assert ([row[:3] + row[4:] for row in timehist.figures(ours)]
            == [row[:3] + row[4:] for row in timehist.figures(theirs)])
    assert all(mine[3] in ("0.000", other[3])
               for mine, other in zip(timehist.figures(ours), timehist.figures(theirs)))
    assert timehist.actions(ours) == timehist.actions(theirs)
    assert len(timehist.totals(ours)) in (2, 40)
    assert ({tid: row[columns] for tid, row in timehist.totals(ours).items()}
            == {tid: row[columns] for tid, row in timehist.totals(theirs).items()})


def test_what_survives_a_loss_is_true(sonde):
    truth = {row[:3]: row for row in rows(history(sonde, simulate(2000)))}
    document = history(sonde, simulate(2000, lost=range(800, 1000)))
    assert document["quality"]["lost_samples"] == 200 == document["losses"][0]["events"]
    for row in rows(document):
        assert all(value in (None, true) for value, true in zip(row, truth[row[:3]]))
    assert sum(row == truth[row[:3]] for row in rows(document)) > 1700
    result = sonde("sched", "timehist")
    assert "lost 200 events on cpu 0" in result.stdout and "were lost" in result.stderr


def hidden_run():
    """Thread 10 runs on CPU 1 between its two runs on CPU 0, and that is not in the recording."""
    machine = Scheduler()
    machine.switch(0, 0, to=10)
    machine.switch(5, 1, to=11)
    machine.switch(10, 0, to=0, state=PREEMPTED)
    machine.switch(500, 0, to=10)
    machine.switch(510, 0, to=0)
    return machine


def report_late(machine):
    machine.lose(600, 1, 2)


def report_behind_the_next_sample(machine):
    machine.lose(601, 1, 2)
    machine.switch(600, 1, to=0)


def report_only_a_total(machine):
    machine.wake(6, 1, 12)
    waking_id = 2
    machine.record(13, machine.pack("Q24xQ", 2, waking_id))


def report_nothing(machine):
    machine.current[1] = 12
    machine.switch(600, 1, to=0)


@pytest.mark.parametrize("report", [report_late, report_behind_the_next_sample,
                                    report_only_a_total, report_nothing])
def test_a_gap_on_another_cpu_makes_no_wait(sonde, report):
    machine = hidden_run()
    assert (510, 0, 10, 490, 0, 10, "S") in rows(history(sonde, machine))
    report(machine)
    document = history(sonde, machine)
    assert (510, 0, 10, None, None, 10, "S") in rows(document)
    assert any("missing" in warning for warning in document["quality"]["warnings"])
    assert not sonde.json("sched", "latency")["tasks"]


def test_a_tid_that_is_used_again_is_another_thread(sonde):
    machine = Scheduler()
    machine.switch(0, 0, to=10)
    machine.switch(10, 0, to=0, state=ZOMBIE)
    machine.wake(900, 0, 10, "sched_wakeup_new")
    machine.switch(905, 0, to=10)
    machine.switch(910, 0, to=0)
    document = history(sonde, machine, "-S")
    assert rows(document)[-1] == (910, 0, 10, None, 5, 5, "S")
    assert [thread["run_ns"] for thread in document["summary"]["threads"]] == [10_000, 5000]


def test_latency_has_percentiles_and_the_worst_moment(sonde):
    machine = Scheduler()
    machine.names.update({10: "worker", 11: "worker"})
    delays = random.Random(1).sample(range(1, 201), 200)
    for turn, delay in enumerate(delays):
        machine.wake(1000 * turn, 1, 10 + delay % 2)
        machine.switch(1000 * turn + delay, 1, to=10 + delay % 2)
        machine.switch(1000 * turn + delay + 3, 1, to=0)
    machine.switch(300_000, 0, to=12)
    machine.switch(300_010, 0, to=0, state=PREEMPTED)
    machine.switch(300_160, 0, to=12)
    path, worst = machine.save(), nanoseconds(1000 * delays.index(200))

    preempted, workers = sonde.json("sched", "latency", "-i", path)["tasks"]
    assert (preempted["tid"], preempted["delays"], preempted["max_delay_ns"]) == (12, 1, 150_000)
    assert workers == {
        "tid": 10, "pid": 10, "comm": "worker", "threads": 2, "run_ns": 600_000, "delays": 200,
        "total_delay_ns": 20_100_000, "avg_delay_ns": 100_500, "p50_delay_ns": 100_000,
        "p95_delay_ns": 190_000, "p99_delay_ns": 198_000, "max_delay_ns": 200_000,
        "max_start_ns": worst, "max_end_ns": worst + 200_000, "max_cpu": 1,
    }
    for flags, tids in ((("-p", "--sort", "max"), [10, 11, 12]), (("-C", "0"), [12])):
        assert [task["tid"] for task in sonde.json("sched", "latency", *flags)["tasks"]] == tids
    assert re.search(r"worker \(2 threads\) +0.600 +200 +20.100 +0.100 +0.100 +0.190 +0.198 +0.200",
                     sonde("sched", "latency").stdout)


@pytest.mark.parametrize("command", [("timehist", "-wnS"), ("latency",)])
def test_names_stay_text(sonde, command):
    machine = Scheduler()
    machine.names[10] = b"\x1b[2J\xff\n%s"
    text = sonde("sched", *command, "-i", story(machine).save()).stdout
    assert r"\x1b[2J\xff\x0a%s[10]" in text and "\x1b" not in text


def test_the_map_is_perfs(sonde):
    simulate(300, cpus=2, threads=30).save()
    theirs = run(need("perf"), "sched", "map", "-f").stdout

    def words(text):
        return [line.split() for line in re.sub(r"\. +=> swapper:0", "", text).splitlines()]

    assert words(sonde("sched", "map").stdout) == words(theirs) != []


def test_the_map_follows_filters_and_forgets_what_is_lost(sonde):
    lines = sonde("sched", "map", "-i", story().save(), "-t", 12).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["*A0", "-"], ["*.", "."]]
    machine = Scheduler()
    machine.switch(0, 1, to=11)
    machine.switch(10, 0, to=10)
    machine.lose(20, 1, 5)
    machine.switch(30, 0, to=12)
    machine.switch(40, 1, to=13)
    switches = sonde.json("sched", "map", "-i", machine.save())["switches"]
    assert [row["running"] for row in switches] == [[None, 11], [10, None], [12, None], [12, 13]]


def test_other_recordings_are_explained(sonde):
    Recording().event().save()
    assert "sonde sched record" in sonde("sched", "timehist", status=1).stderr
    story().save(finished=False)
    assert "cut short" in sonde("sched", "latency", status=1).stderr
    machine = story()
    machine.features[TRACING_DATA] = machine.features[TRACING_DATA].replace(b"xt_pid", b"xt_tid")
    assert "no field next_pid" in sonde("sched", "timehist", "-i", machine.save(), status=1).stderr


def test_damage_never_crashes(sonde):
    whole, dice = story().file_bytes(), random.Random(1)
    for _ in range(30):
        data = bytearray(whole)
        for _ in range(4):
            data[dice.randrange(900, len(data) - 2500)] = dice.randrange(256)
        Path("perf.data").write_bytes(data)
        assert sonde("sched", "timehist", "-wMVS", status=None).returncode in (0, 1)


def test_record_says_what_it_needs_before_it_runs_the_command(sonde, tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(write_machine(tmp_path / "machine", ONLINE)))
    result = sonde("sched", "record", "--", "echo", "ran", status=None)
    assert result.returncode and "tracefs" in result.stderr and not result.stdout


def tracks(sonde, machine):
    document = sonde.json("timeline", "-i", machine.save())
    return {track.get("name") or track["tid"]: track
            for track in document["tracks"] + document["threads"]}


def microseconds(time_ns):
    return (time_ns - nanoseconds(0)) // 1000


def spans(track):
    return [(span["name"], microseconds(span["start_ns"]), microseconds(span["end_ns"]))
            for span in track["spans"]]


def test_timeline_has_a_track_for_each_cpu_and_thread(sonde):
    assert {name: spans(track) for name, track in tracks(sonde, story()).items()} == {
        "CPU 0": [("t10[10]", 0, 100), ("t10[10]", 330, 400), ("t12[12]", 400, 1000)],
        "CPU 1": [("t11[11/10]", 5, 500), ("t10[10]", 500, 700)],
        10: [("running on CPU 0", 0, 100), ("sleeping", 100, 300), ("runnable", 300, 330),
             ("running on CPU 0", 330, 400), ("preempted", 400, 500),
             ("running on CPU 1", 500, 700)],
        11: [("running on CPU 1", 5, 500)],
        12: [("runnable", 390, 400), ("running on CPU 0", 400, 1000)],
    }


def test_arrows_lead_from_the_waker_or_the_interrupted_cpu(sonde):
    ends = {end: {mark[end]: (name, microseconds(mark["time_ns"]))
                  for name, track in tracks(sonde, story()).items()
                  for mark in track["marks"] if end in mark}
            for end in ("starts_flow", "ends_flow")}
    assert sorted(ends["starts_flow"]) == sorted(ends["ends_flow"])
    assert {start: ends["ends_flow"][flow] for flow, start in ends["starts_flow"].items()} == {
        (11, 300): (10, 330), ("CPU 0", 390): (12, 400)}


def test_timeline_draws_only_true_spans_around_a_loss(sonde):
    whole, holed = tracks(sonde, simulate(600)), tracks(sonde, simulate(600, lost=range(200, 300)))
    assert "100 events were lost" in [error["message"] for error in holed["CPU 0"]["errors"]]
    assert len(spans(holed["CPU 0"])) < len(spans(whole["CPU 0"]))
    assert spans(holed["CPU 1"]) == spans(whole["CPU 1"])
    for name, track in holed.items():
        assert set(spans(track)) <= set(spans(whole[name]))


def test_timeline_of_a_scheduler_that_never_switched(sonde):
    machine = Scheduler()
    machine.comm(10, "t10")
    assert "no switch was recorded" in sonde("timeline", "-i", machine.save()).stderr


def test_numbers_wider_than_their_columns_stay_whole(sonde):
    machine, years = Scheduler(), 10**15
    machine.switch(years, 0, to=10)
    machine.switch(years + 10**9, 0, to=0)
    machine.switch(years + 2 * 10**9 - 1, 0, to=10)
    text = sonde("sched", "timehist", "-i", machine.save()).stdout
    assert [line.split() for line in text.splitlines()[-2:]] == [
        ["1000001001.000000", "[0000]", "t10[10]", "-", "-", "1000000.000"],
        ["1000002000.999999", "[0000]", "<idle>", "1000000.000", "0.000", "999999.999"]]


@pytest.mark.parametrize("damage", [b"\x0016]", b"\x0116]", b"\xff16]", b"16\n]", b"\"16]"])
def test_a_damaged_declaration_is_an_error_and_no_crash(sonde, damage):
    whole = simulate(10).file_bytes()
    Path("perf.data").write_bytes(whole.replace(b"prev_comm[16];", b"prev_comm[" + damage))
    assert "its format has no field" in sonde("sched", "latency", status=1).stderr


@pytest.fixture(scope="module")
def long_history(tmp_path_factory):
    """It has several batches of records and of rows, and its events are settled in parts."""
    machine = simulate(16_000, lost=range(4600, 4800))
    machine.fact("remark", "only the first thread may read this")
    return machine, machine.save(tmp_path_factory.mktemp("sched") / "perf.data")


def test_cores_and_pipes_change_no_row(sonde, sonde_tsan, long_history):
    machine, path = long_history
    command = ("sched", "timehist", "-wSn", "--state")
    # A pipe is read record by record, and has no digests made ahead.
    piped = sonde(*command, "-i", "-", input=machine.pipe_bytes(), text=False).stdout.decode()
    assert len(piped.splitlines()) > 15_000
    assert sonde(*command, "-i", path, "--jobs", 1).stdout == piped
    assert sonde_tsan(*command, "-i", path, "--jobs", 4).stdout == piped
    assert sonde(*command, "-i", path, *READ_ALL_FIRST).stdout == piped


def test_rows_are_written_while_the_rest_is_read(sonde, long_history):
    machine, _ = long_history
    two_rounds, empty_sample = 2 * machine.pack("IHH", 68, 0, 8), machine.pack("IHH", 9, 0, 8)
    for flags, least, most in (((), 4000, 16_000), (READ_ALL_FIRST, 0, 0)):
        result = sonde("sched", "timehist", "-i", "-", *flags, status=1, text=False,
                       input=machine.pipe_bytes() + two_rounds + empty_sample)
        assert least <= len(result.stdout.splitlines()) <= most


def test_a_full_disk_is_named_whichever_thread_meets_it(sonde, long_history):
    result = sonde("sched", "timehist", "-i", long_history[1], "--jobs", 4, "-o", "/dev/full",
                   status=1)
    assert "No space left on device" in result.stderr


def take_turns(machine, times, cpus):
    """Two threads share each CPU, so that every run and every wait is as long as the others."""
    for time in times:
        cpu = cpus[time % len(cpus)]
        machine.switch(time, cpu, to=100 + 2 * cpu + (machine.current.get(cpu) == 100 + 2 * cpu))
        if time % 1000 == 0:
            machine.round()
    return machine


def text_rows(sonde, machine, *flags):
    text = sonde("sched", "timehist", "-i", machine.save(), *flags).stdout
    return [line.split() for line in text.splitlines()[3:]]


def test_rows_wait_for_a_cpu_that_may_yet_report_a_loss(sonde, monkeypatch):
    machine = take_turns(Scheduler(), range(10), cpus=(0, 1))
    take_turns(machine, range(10, 70_000), cpus=(0,))
    machine.lose(70_000, 1, 5)
    assert {tuple(row[3:]) for row in text_rows(sonde, machine)[20:-1]} == {("-", "-", "0.001")}
    monkeypatch.setenv("TMPDIR", "missing")
    assert "missing" in sonde("sched", "timehist", status=1).stderr


def test_a_wakeup_waits_to_learn_the_process_of_its_thread(sonde):
    machine = Scheduler()
    machine.pids[11] = 10
    machine.wake(0, 0, 11)
    take_turns(machine, range(1, 17_000), cpus=(0, 1))
    machine.switch(17_000, 0, to=11)
    machine.switch(17_001, 0, to=0)
    assert [row[-1] for row in text_rows(sonde, machine, "-w", "-p", 10)] == ["t11[11/10]", "0.001"]


@pytest.mark.parametrize("time, is_left_out", [(10_000, False), (10, True)])
def test_an_event_out_of_order_is_put_in_its_place_or_warned_of(sonde, time, is_left_out):
    machine = take_turns(Scheduler(), range(20_000), cpus=(0, 1))
    machine.wake(time, 0, 12)
    result = sonde("sched", "timehist", "-wS", "-i", machine.save())
    whole = sonde("sched", "timehist", "-wS", *READ_ALL_FIRST).stdout
    assert "t12[12]" in whole.splitlines()[3 + time + 1]
    assert ("1 events were so far out of order" in result.stderr) == is_left_out
    assert (result.stdout == whole) != is_left_out


def test_a_late_and_long_name_pushes_only_its_own_row(sonde):
    machine = take_turns(Scheduler(order=">"), range(17_000), cpus=(0, 1))
    machine.names[10] = b"\xff" * 15
    machine.switch(17_000, 0, to=10)
    machine.switch(17_005, 0, to=0)
    *others, last = sonde("sched", "timehist", "-i", machine.save()).stdout.splitlines()
    assert last.split()[2:] == [r"\xff" * 15 + "[10]", "-", "-", "0.005"]
    assert len(others) == 17_004 and {len(line) for line in others} == {len(others[0])}


def test_rounds_that_are_out_of_order_are_sorted(sonde):
    machine = Scheduler()
    for cpu in (1, 0):
        for time in range(cpu, 6000, 2):
            machine.switch(time, cpu, to=10 + cpu + time % 4 // 2 * 10)
            if time % 100 < 2:
                machine.round()
    assert [row[:2] for row in rows(history(sonde, machine))] == [
        (time, time % 2) for time in range(6000)]


def test_each_switch_keeps_its_own_stack(sonde):
    start = 0xffffffff81000000
    machine = Scheduler(chain_at=lambda time: [start + 1] * (1 + time % 7))
    for time in range(0, 3000, 2):
        machine.switch(time, 0, to=(10, 11, 0)[time % 3])
        machine.wake(time + 1, 1, 12)
    document = history(sonde, machine, "-w")
    assert len(document["wakeups"]) == 1500
    assert [len(row["stack"]) for row in document["switches"]] == [
        1 + time % 7 if time and (time - 2) % 3 != 2 else 0 for time in range(0, 3000, 2)]
