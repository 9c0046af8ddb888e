"""An app whose processes come and go. The test is its zygote, and this machine the phone."""
import os
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import pytest
from sonde import SondeError
from sonde.devlib import SondeCollector

from support.attached import cue, waiting
from support.devlib import Target, parse_counts
from support.remote import count_under, stop_runs, wait_until

FAULTS = "page-faults:u"
PACKAGE = f"com.example.game{os.getpid()}"


@pytest.fixture(autouse=True)
def phone(tmp_path, monkeypatch, sonde):
    Path("code_cache").mkdir()
    for name, text in ("id", "echo 2000"), ("run-as", 'shift; exec "$@"'):
        Path(name).write_text(f"#!/bin/sh\n{text}")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("SONDE", str(sonde.path))
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    yield
    stop_runs(Path("code_cache"))


@pytest.fixture
def program(cc):
    return cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now")


def launch(program, suffix=""):
    """Takes exactly 400 faults on each cue, once it has had its first."""
    return waiting(PACKAGE + suffix, 1, 400, executable=program)


def start_collector(command="stat", flags=""):
    collector = SondeCollector(Target(), "perf", command, FAULTS, f"--app {PACKAGE} {flags}",
                               validate_events=False)
    collector.set_output("out")
    collector.start()
    return collector


def open_events(run):
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(run.parent.absolute()) in (process / "cmdline").read_bytes():
                for link in (process / "fd").iterdir():
                    with suppress(OSError):
                        count += "perf_event" in os.readlink(link)
    return count


def the_run():
    """And a function that returns once it has begun to measure."""
    (run,) = Path("code_cache").glob(".sonde-*/runs/devlib-*")
    size = (run / "journal").stat().st_size
    return run, lambda: wait_until(lambda: (run / "journal").stat().st_size > size)


def test_counts_take_in_each_process_once_and_outlast_them(program):
    collector = start_collector()
    run, await_beginning = the_run()
    forker = f"echo; read line; (exec -a {PACKAGE}:child {program} 1 400); :"
    with waiting(PACKAGE, "-c", forker, executable="bash") as first:
        await_beginning()
        first.stdin.write(b"\n")
        first.stdin.flush()
        assert first.stdout.readline() == b"ready\n"
        for suffix, is_first_there in (":sound", True), ("", False):
            before = open_events(run)
            with launch(program, suffix) as late, launch(program, "s") as other:
                wait_until(lambda: open_events(run) > before)
                processes = [late, other, *[first] * is_first_there]
                for phase in "warming", "work":
                    collector.mark(phase)
                    for process in processes:
                        cue(process)
                collector.mark("between")
            first.stdin.close()
            first.wait()
    collector.stop()
    assert parse_counts(collector.get_data(phase="work")[0]) == {FAULTS: 3 * 400}
    assert f"for '{PACKAGE}'" in Path("out/perf_0.out").read_text()
    assert "first moments are missing" in str(collector.counts["perf_0"]["warnings"])


def test_a_recording_begins_with_the_app_in_the_phase_of_that_time(sonde, program):
    collector = start_collector("record", "-c 1")
    _, await_beginning = the_run()
    collector.mark("launch")
    with launch(program) as app:
        await_beginning()
        cue(app)
    collector.stop()
    collector.get_data(phase="launch")
    (event,) = collector.reports["perf_0"]["events"]
    assert event["rows"][0]["sym"] == "touch"
    assert event["rows"][0]["samples"] == count_under(sonde, "touch", path="out/perf_0.data") >= 400


def test_an_app_that_never_starts_is_an_error():
    with pytest.raises(SondeError, match="never started"):
        start_collector().stop()


def record_with_latecomer(sonde, program, *flags):
    """Returns what was said of it."""
    with launch(program) as app, sonde.start(
            "record", "--target", "exec:sh", "--app", PACKAGE, *flags, "--", "sh", "-c",
            "echo; read line", stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as recorder:
        assert recorder.stdout.readline()
        with launch(program, ":sound") as late:
            said = next(line for line in recorder.stderr if PACKAGE in line)
            cue(app)
            cue(late)
            recorder.communicate("\n")
    assert recorder.returncode == 0
    return said, app.pid, late.pid


def test_a_latecomers_samples_have_their_events_and_stacks(sonde, program):
    said, *pids = record_with_latecomer(sonde, program, "-e", f"{FAULTS},minor-faults:u", "-c", 1,
                                        "--call-graph", "auto,1024")
    assert "first moments" in said
    for pid in pids:
        events = sonde.json("report", "--pid", pid, "--focus", "^worker$", "-S", "touch")["events"]
        assert [400 <= event["samples"] < 410 for event in events] == [True, True]


def test_a_latecomer_that_cannot_be_sampled_is_owned_up_to(sonde, program):
    said, _, late = record_with_latecomer(sonde, program, "--off-cpu")
    assert "too late" in said
    assert str(late) not in sonde("script", "-F", "pid").stdout.split()
