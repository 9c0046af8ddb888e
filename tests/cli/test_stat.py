"""sonde stat and the counters API on programs of our own, with software events."""
import csv
import json
import os
import re
import signal
import statistics
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.attached import once_awaited
from support.tools import ROOT, need, run

# Starting a program takes fewer faults than this.
START_UP = 300
FAULTS = ("-e", "page-faults:u")


@pytest.fixture
def work(cc):
    return cc("known_work.c"), "faults", 2000


def stat(sonde, *arguments, **options):
    return json.loads(sonde("stat", "--format", "json", "-o", "-", *arguments, **options).stdout)


def values(table):
    return [counter["value"] for counter in table["counters"]]


def rows(path):
    lines = Path(path).read_text().splitlines()
    return [line.split(",") for line in lines if line and not line.startswith("#")]


@contextmanager
def waiting_threads(cc, count):
    """A process whose threads each take 500 faults for a byte of input."""
    command = [cc("fault_on_cue.c", "-pthread"), str(count), "500"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def attach_and_cue(sonde, process, *arguments):
    """Cues the process once counting has begun, and lets it exit, which ends the count."""
    with sonde.start("stat", "-o", "out.json", *FAULTS, *arguments, "--", "sh", "-c",
                     "echo counting; exec sleep 600", stdout=subprocess.PIPE) as counter:
        assert counter.stdout.readline() == b"counting\n"
        process.communicate(b"x")
    assert counter.returncode == 0
    return json.loads(Path("out.json").read_text())


def test_a_command_is_counted_as_perf_counts_it(sonde, work):
    result = stat(sonde, "-e", "page-faults:u,page-faults:u", "--", *work)
    first, second = result["counters"]
    assert first == second | {"enabled_ns": first["enabled_ns"], "running_ns": first["running_ns"]}
    assert (result["version"], first["status"], first["raw"]) == (1, "counted", first["value"])
    assert 0 < first["running_ns"] == first["enabled_ns"] <= result["elapsed_ns"]
    theirs = run(need("perf"), "stat", "-x,", *FAULTS, "--", *work).stderr.split(",")[0]
    assert 2000 < first["value"] == pytest.approx(int(theirs), abs=10)


def test_children_count_unless_left_out(sonde, work):
    twice = ("sh", "-c", '"$@"; "$@"; true', "sh", *work)
    assert 4000 < values(stat(sonde, *FAULTS, "--", *twice))[0] < 4000 + 3 * START_UP
    assert values(stat(sonde, *FAULTS, "--no-inherit", "--", *twice))[0] < START_UP


def test_text_goes_to_standard_error_and_the_status_is_the_commands(sonde):
    result = sonde("stat", "--", "sh", "-c", "echo mine; exit 7", status=7)
    assert result.stdout == "mine\n"
    assert re.search(r"\n +[\d.]+ msec task-clock\S* +# +[\d.]+ +CPUs utilized\n", result.stderr)
    assert "seconds elapsed" in result.stderr


def test_a_signal_that_ends_the_command_is_named(sonde):
    result = stat(sonde, *FAULTS, "--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)
    assert "signal 9" in result["warnings"][0]


def test_an_event_that_the_machine_lacks_does_not_stop_the_others(sonde, work):
    missing, present = stat(sonde, "-e", "{software/config=999/,page-faults}:u", "--",
                            *work)["counters"]
    assert (missing["status"], missing["value"]) == ("not_supported", None)
    assert present["value"] > 2000


def test_switches_in_user_space_come_with_a_warning(sonde):
    assert "leaves out the kernel" in stat(sonde, "-e", "cs:u", "--", "true")["warnings"][0]


@pytest.mark.parametrize("flags", [(), ("-r", "3"), ("-I", "60000")], ids=str)
def test_columns_are_those_of_perf(sonde, work, flags):
    arguments = ("stat", "-x,", *flags, "-e", "task-clock:u,page-faults:u,software/config=999/u")
    sonde(*arguments, "-o", "ours", "--", *once_awaited(*work))
    run(need("perf"), *arguments, "-o", "theirs", "--", *once_awaited(*work))

    def shape(row):
        return [re.sub(r"[KMG]/", "/", re.sub(r"^ *\d+|\d", "9", field)) for field in row]

    ours, theirs = rows("ours"), rows("theirs")
    assert [shape(row) for row in ours] == [shape(row) for row in theirs]


def test_repeats_keep_every_runs_value(sonde, work):
    growing = 'echo >>runs; exec "$0" faults $(($(wc -l <runs) * 1000))'
    result = stat(sonde, "-r", "4", *FAULTS, "--", "sh", "-c", growing, work[0])
    [counter] = result["counters"]
    assert [value // 1000 for value in counter["values"]] == [1, 2, 3, 4]
    assert counter["value"] == pytest.approx(statistics.mean(counter["values"]), abs=0.5)
    assert counter["stddev"] == pytest.approx(statistics.stdev(counter["values"]))
    assert result["runs"] == len(result["elapsed_values_ns"]) == 4


def test_finished_runs_outlive_one_that_cannot_start(sonde):
    Path("once").write_text("#!/bin/sh\nrm once\n")
    Path("once").chmod(0o755)
    result = stat(sonde, "-r", "3", *FAULTS, "--", "./once", status=1)
    assert result["runs"] == 1 and "stopped at run 2" in result["warnings"][0]


def test_exact_needs_one_run_for_software_events(sonde):
    sonde("stat", "--exact", "-e", "task-clock,page-faults,cs", "--", "sh", "-c", "echo >>runs")
    assert Path("runs").read_text() == "\n"


def test_intervals_add_up_and_idle_ones_are_not_zeros(sonde, work):
    script = '"$@"; sleep 1; "$@"'
    result = stat(sonde, "-I", "20", *FAULTS, "--", "sh", "-c", script, "sh", *work)
    parts = [values(interval)[0] for interval in result["intervals"]]
    assert None in parts and sum(filter(None, parts)) == values(result)[0] > 4000
    assert sum(interval["elapsed_ns"] for interval in result["intervals"]) == result["elapsed_ns"]


def test_limits_on_time_end_the_command(sonde):
    result = stat(sonde, "-I", "10", "--interval-count", "3", *FAULTS, "--", "sleep", "600")
    assert len(result["intervals"]) == 3
    assert "timeout" in stat(sonde, "--timeout", "10", *FAULTS, "--", "sleep", "600")["warnings"][0]


def test_intervals_can_be_followed_and_an_interrupt_keeps_the_result(sonde, cc):
    with waiting_threads(cc, 1) as process, sonde.start(
            "stat", "-I", "10", "-p", process.pid, *FAULTS, "-o", "-",
            stdout=subprocess.PIPE, text=True) as counter:
        assert "page-faults:u" in counter.stdout.readline()
        counter.send_signal(signal.SIGINT)
        assert f"Counts for process {process.pid}" in counter.stdout.read()
    assert counter.returncode == 0


def test_a_closed_pipe_quietly_ends_the_command(sonde):
    with sonde.start("stat", "-I", "10", *FAULTS, "-o", "-", "--", "sleep", "600",
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE) as counter:
        counter.stdout.close()
        # The command holds this pipe too, so its end shows that both have gone.
        assert counter.stderr.read() == b""
    assert counter.returncode == 0


def test_every_thread_of_a_process_has_its_row(sonde, cc):
    with waiting_threads(cc, 200) as process:
        tids = sorted(int(tid) for tid in os.listdir(f"/proc/{process.pid}/task"))
        result = attach_and_cue(sonde, process, "-p", process.pid, "--per-thread")
    assert [counter["tid"] for counter in result["counters"]] == tids
    assert sorted(value // 500 for value in values(result)) == [0] + [1] * 200
    assert {counter["comm"] for counter in result["counters"]} == {"fault_on_cue"}
    assert "user_ns" not in result


def test_one_thread(sonde, cc):
    with waiting_threads(cc, 3) as process:
        tid = min(set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)})
        assert values(attach_and_cue(sonde, process, "-t", tid))[0] // 500 == 1


def test_threads_that_start_while_attaching_are_counted_or_warned_of(sonde, cc):
    with subprocess.Popen(cc("start_threads.c", "-pthread"), stdin=subprocess.PIPE) as process:
        result = attach_and_cue(sonde, process, "-p", process.pid, "-e", "page-faults:u," * 3)
    if not any("kept starting" in warning for warning in result["warnings"]):
        assert all(100_000 <= value < 102_000 for value in values(result))


def test_csv(sonde, work):
    sonde("stat", "-r", "2", "-e", "task-clock:u,software/config=2,period=5/u", "-o", "out.csv",
          "--", *work)
    clock, faults = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (clock["unit"], clock["metric"], clock["runs"]) == ("ns", "cpus_utilized", "2")
    assert faults["event"] == "software/config=2,period=5/u" and int(faults["value"]) > 2000


def test_a_decimal_comma_stays_with_the_workload(sonde):
    Path("comma").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\n'
                             "END LC_NUMERIC\n")
    Path("ascii").write_text("CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n")
    run(need("localedef"), "-c", "-f", "./ascii", "-i", "./comma", "./xx_XX", status=None)
    environment = os.environ | {"LOCPATH": os.getcwd(), "LC_ALL": "", "LC_NUMERIC": "xx_XX"}
    for flags in (("-o", "out.json"), ("-o", "out.csv"), ("-x,", "-o", "columns")):
        result = sonde("stat", "-e", "task-clock:u", *flags, "--", "printf", "%.1f", "1",
                       env=environment)
        assert result.stdout == "1,0"
    assert json.loads(Path("out.json").read_text())["counters"][0]["metric_value"] > 0
    header, row = rows("out.csv")
    assert len(row) == len(header) and "." in row[-1]
    assert re.fullmatch(r"\d+\.\d\d", rows("columns")[0][0])


def test_a_failure_leaves_the_old_output_alone(sonde):
    Path("out.json").write_text("old")
    assert "cannot run" in sonde("stat", "-o", "out.json", "--", "./missing", status=1).stderr
    assert os.listdir() == ["out.json"] and Path("out.json").read_text() == "old"
    assert "No space" in sonde("stat", "-o", "/dev/full", "--", "true", status=1).stderr
    assert sonde("stat", "-o", "no/folder", "--", "echo", "ran", status=1).stdout == ""


@pytest.mark.parametrize("arguments, message", [
    # With no command, -a is implied, so -A has what it needs.
    ("-A --per-thread", "needs -p"),
    ("-e page-fault true", "page-faults"),
    ("-I 10 -r 2 true", "single run"),
    ("-I soon true", "not a time"),
    ("-A true", "needs -a"),
    ("--per-thread true", "needs -p"),
    ("-x, --format json true", "cannot go with"),
    ("--interval-count 2 true", "needs -I"),
])
def test_bad_usage(sonde, arguments, message):
    assert message in sonde("stat", *arguments.split(), status=2).stderr


@pytest.mark.parametrize("mode, extra", [("plain", 2), ("inherit", START_UP)])
def test_the_library_counts_only_its_regions(cc, mode, extra):
    program = cc("count_regions.c", f"-I{ROOT}/include", f"-L{ROOT}/build/asan", "-lsonde",
                 f"-Wl,-rpath,{ROOT}/build/asan", "-fsanitize=address,undefined")
    result = json.loads(run(program, "page-faults:u,software/config=999/u", "faults", 5000,
                            mode).stdout)
    assert 10_000 <= values(result)[0] <= 10_000 + 10 * extra
    assert [counter["counted"] for counter in result["counters"]] == [1, 0]
    assert result["path"] == "syscall"


def test_the_example():
    assert re.match(r"task-clock\S* +[1-9]\d*\n", run(ROOT / "build/asan/count_region").stdout)
