"""No run destroys a recording that sonde said it wrote, unless it has written a newer one."""
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.attached import cue
from support.remote import size_of, wait_until

RECORD = ("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "none")


@pytest.fixture(scope="module")
def faults(cc):
    return cc("known_faults.c", "-O0", "-pthread")


@pytest.fixture
def two_good(sonde, faults):
    """The content of perf.data.old, and of perf.data."""
    for _ in range(2):
        sonde(*RECORD, "--", faults)
    return Path("perf.data.old").read_bytes(), Path("perf.data").read_bytes()


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def start(sonde, cc):
    recorder = sonde.start(*RECORD, "--", cc("fault_on_cue.c", "-O0", "-pthread"), 1, 1000,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert recorder.stdout.readline() == b"ready\n"
    return recorder


def fill_the_disk(sonde, faults):
    sonde(*RECORD, "--", faults, status=1,
          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))


def take_no_sample(sonde, faults):
    sonde("record", "-e", "alignment-faults:u", "-c", "1", "--", "true")


def fail_to_start(sonde, faults):
    sonde(*RECORD, "--", "./absent", status=1)


@pytest.mark.parametrize("mishap", [fill_the_disk, take_no_sample, fail_to_start])
def test_two_recordings_outlast_any_number_of_bad_runs(sonde, faults, two_good, mishap):
    for _ in range(3):
        mishap(sonde, faults)
        assert set(two_good) <= set(contents().values())
    sonde(*RECORD, "--", faults)
    assert contents()["perf.data.old"] == two_good[1]
    assert set(contents()) - {"perf.data.partial"} == {"perf.data", "perf.data.old"}


def test_the_name_is_the_latest_run_even_if_that_is_empty(sonde, faults, two_good):
    take_no_sample(sonde, faults)
    assert sonde.json("report")["quality"]["samples"] == 0


def test_commands_that_fail_push_out_nothing(sonde, faults, two_good):
    for _ in range(4):
        sonde(*RECORD, "--", "sh", "-c", f"{faults}; false", status=1)
        assert set(two_good) <= set(contents().values())
    assert (contents()["perf.data.kept-1"], contents()["perf.data.kept-2"]) == two_good


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_a_commands_output_stays_out_of_a_recording_on_standard_output(sonde, faults, name):
    with open("stream", "wb") as stream:
        result = sonde(*RECORD, "-o", name, "--", "sh", "-c", f"echo hello; {faults}",
                       stdout=stream)
    assert "hello" in result.stderr
    assert sonde.json("report", "-i", "stream")["quality"]["samples"] >= 650


def test_what_a_killed_recorder_wrote_is_kept_too(sonde, cc, faults, two_good):
    with start(sonde, cc) as recorder:
        cue(recorder)
        wait_until(lambda: os.path.exists("perf.data.kept-1") and size_of("perf.data") > 30000)
        recorder.send_signal(signal.SIGKILL)
    partial = contents()["perf.data"]
    sonde(*RECORD, "--", faults)
    assert contents()["perf.data.partial"] == partial


def test_a_second_recorder_is_refused_before_its_command_runs(sonde, cc):
    with start(sonde, cc) as first:
        assert "another recorder" in sonde(*RECORD, "--", "touch", "ran", status=1).stderr
        sonde(*RECORD, "-o", "other.data", "--", "true")
        cue(first)
    assert first.returncode == 0
    assert set(contents()) == {"perf.data", "other.data"}
    assert "touch" in sonde("report").stdout


def test_of_many_at_once_none_that_succeeds_is_lost(sonde_release, cc):
    names = [f"app{number}" for number in range(8)]
    for name in names:
        shutil.copy(cc("fault_on_cue.c", "-O0", "-pthread"), name)
    recorders = [sonde_release.start(*RECORD, "--", f"./{name}", 1, 1, stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE) for name in names]
    running = [name for name, recorder in zip(names, recorders) if recorder.stdout.readline()]
    for recorder in recorders:
        recorder.communicate()
    assert len(running) <= 1
    assert all(name in sonde_release("report").stdout for name in running)
    assert set(os.listdir()) - set(names) <= {"perf.data"}


def test_a_draft_that_was_left_is_not_in_the_way(sonde, faults):
    Path("perf.data.sonde-draft").touch()
    sonde(*RECORD, "--", faults)
    assert os.listdir() == ["perf.data"]
