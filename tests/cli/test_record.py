"""sonde record, on programs whose page faults are known exactly."""
import os
import resource
import shutil
import signal
import stat
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from support.attached import cue
from support.faults import read_folded
from support.remote import size_of, wait_until
from support.tools import need, run

EVERY_FAULT = ("-e", "page-faults:u", "-c", "1")
# With these, all of a run fits in a ring, however late that is drained.
SMALL_COPIES = (*EVERY_FAULT, "--call-graph", "auto,1024")
NO_STACKS = (*EVERY_FAULT, "--call-graph", "none")


@pytest.fixture(scope="module")
def faults(cc):
    return cc("known_faults.c", "-O0", "-pthread", "-Wl,-z,now")


@pytest.fixture(scope="module")
def on_cue(cc):
    return cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now")


def count_under(sonde, *frames):
    """Samples whose stacks end with these frames."""
    stacks = read_folded(sonde("report", "--format", "folded", "--weight", "samples").stdout)
    return sum(count for stack, count in stacks.items() if stack[-len(frames):] == frames)


def start_on_cue(sonde, *arguments):
    process = sonde.start("record", *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@pytest.mark.parametrize("flags", [(), ("-z",), ("--call-graph", "fp"),
                                   ("--call-graph", "dwarf,1024"), ("-e", "major-faults:u")],
                         ids=" ".join)
@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_sonde_and_perf_read_every_sample(sonde, faults, flags, piped):
    arguments = ("record", *SMALL_COPIES, *flags)
    if piped:
        with open("perf.data", "wb") as output:
            sonde(*arguments, "-o", "-", "--", "sh", "-c", f"echo noise; {faults}", stdout=output)
    else:
        sonde(*arguments, "--", faults)
    assert count_under(sonde, "main", "first", "touch") == 300
    assert count_under(sonde, "worker", "touch") == 100
    script = run(need("perf"), "script", "-F", "ip,sym", "--no-inline").stdout
    assert script.split().count("touch") == 600


def test_samply_reads_the_file(sonde, faults):
    sonde("record", *EVERY_FAULT, "--", faults)
    run(need("samply"), "import", "perf.data", "--save-only", "-o", "profile.json")
    assert "known_faults" in Path("profile.json").read_text()


def test_stacks_need_no_frame_pointers_and_no_stack_memory_is_kept(sonde_tsan, sonde, cc):
    program = cc("known_faults.c", "-O0", "-fomit-frame-pointer", "-pthread")
    sonde_tsan("record", *SMALL_COPIES, "--", program)
    assert count_under(sonde, "main", "descend", "descend", "descend", "touch") == 200
    header = run(need("perf"), "report", "--header-only").stdout
    assert "CALLCHAIN" in header and "STACK_USER" not in header and "reference time" in header
    assert str(program) in run("perf", "buildid-list").stdout


def test_a_stack_beyond_its_copy_is_marked(sonde, cc):
    program = cc("known_faults.c", "-O0", "-fomit-frame-pointer", "-pthread")
    result = sonde("record", *EVERY_FAULT, "--call-graph", "auto,8", "--", program)
    assert "deeper than their copy" in result.stderr
    assert count_under(sonde, "[truncated]", "touch") == 600


def record_below_array(sonde, cc, frame_flag, use):
    program = cc("large_frame.c", "-O0", frame_flag, "-fno-stack-clash-protection")
    return sonde("record", "-v", *EVERY_FAULT, "--call-graph", "auto,65528", "--", program,
                 use).stderr


def test_a_larger_copy_is_not_advised_for_a_page_that_is_not_in_memory(sonde, cc):
    messages = record_below_array(sonde, cc, "-fomit-frame-pointer", "unused")
    assert "not in memory" in messages and "deeper than their copy" not in messages
    assert count_under(sonde, "[truncated]", "hold_array", "touch") == 20


def test_frame_pointers_cross_a_page_that_is_not_in_memory(sonde, cc):
    record_below_array(sonde, cc, "-fno-omit-frame-pointer", "unused")
    assert count_under(sonde, "main", "hold_array", "touch") == 20


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_deleted_program_keeps_its_names(sonde, cc, build_id):
    shutil.copy(cc("fault_on_cue.c", "-O0", "-pthread", f"-Wl,--build-id={build_id}"), "gone")
    with start_on_cue(sonde, *SMALL_COPIES, "--", "./gone", 1, 100) as recorder:
        os.unlink("gone")
        cue(recorder)
        wait_until(lambda: size_of("perf.data") > 8000)
        recorder.communicate()
    assert count_under(sonde, "worker", "touch") == 100


def test_status_privacy_and_the_old_file(sonde):
    Path("perf.data").write_text("earlier")
    assert "absent" in sonde("record", "--", "./absent", status=None).stderr
    assert os.listdir() == ["perf.data"]
    sonde("record", "--", "sh", "-c", "exit 7", status=7)
    assert Path("perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_lose_nothing_that_was_written(sonde, on_cue, stop):
    with start_on_cue(sonde, *NO_STACKS, "--", on_cue, 1, 1000) as recorder:
        cue(recorder)
        wait_until(lambda: size_of("perf.data") > 30000)
        recorder.send_signal(stop)
        recorder.wait()
    assert sonde.json("report")["quality"]["partial_file"] == (stop == signal.SIGKILL)
    assert count_under(sonde, "touch") >= (500 if stop == signal.SIGKILL else 1000)


def test_a_full_disk_leaves_a_partial_file(sonde, faults):
    result = sonde("record", *NO_STACKS, "--", faults, status=1,
                   preexec_fn=limit(resource.RLIMIT_FSIZE, 20000))
    assert "File too large" in result.stderr
    report = sonde.json("report")
    assert report["quality"]["partial_file"] and report["events"][0]["samples"] > 300


def test_duration_ends_the_command(sonde):
    sonde("record", "--duration", "50ms", "--", "sleep", "1000")
    assert not sonde.json("report")["quality"]["partial_file"]


def test_overflow_is_counted(sonde, on_cue):
    with start_on_cue(sonde, *NO_STACKS, "-m", "4", "--", on_cue, 1, 5000) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        cue(recorder)
        recorder.send_signal(signal.SIGCONT)
        assert b"were lost" in recorder.communicate()[1]
    lost = sonde.json("report")["quality"]["lost_samples"]
    assert 5000 <= lost + count_under(sonde, "touch") < 5300


def test_attaching_covers_200_threads_or_names_the_limit(sonde, on_cue):
    with Popen([on_cue, "200", "5"], stdin=PIPE, stdout=PIPE) as program:
        assert program.stdout.readline() == b"ready\n"
        arguments = ("record", *NO_STACKS, "-p", program.pid)
        refusal = sonde(*arguments, status=1, preexec_fn=limit(resource.RLIMIT_NOFILE, 64))
        assert "ulimit -n" in refusal.stderr
        recorder = sonde.start(*arguments)
        wait_until(lambda: os.path.exists("perf.data"))
        cue(program)
    assert recorder.wait() == 0
    rows = sonde.json("report", "--sort", "tid,sym")["events"][0]["rows"]
    assert [row["samples"] for row in rows if row["sym"] == "touch"] == [5] * 200


@pytest.mark.parametrize("flags", ["-F 0", "-F 9 -c 9", "--call-graph dwarf,1M", "-m 0",
                                   "--call-graph lbr -b", "-j sideways"])
def test_bad_usage_runs_nothing(sonde, flags):
    sonde("record", *flags.split(), "--", "touch", "ran", status=2)
    assert not os.listdir()


def test_unseen_system_time_of_an_attached_process_is_reported(sonde, on_cue):
    with Popen([on_cue, "1", "50000"], stdin=PIPE, stdout=PIPE) as program:
        recorder = sonde.start("record", "-e", "page-faults:u", "-c", "1000", "-p", program.pid)
        assert program.stdout.readline() == b"ready\n"
        wait_until(lambda: os.path.exists("perf.data"))
        cue(program)
        recorder.terminate()
        recorder.wait()
    warnings = sonde.json("report")["quality"]["warnings"]
    assert any("s of system time" in warning for warning in warnings)
