"""sonde trace, with the engines that work on any CPU."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.timelines import shapes
from support.tools import PROGRAMS, need, run
from support.traced import COUNTED_INSTRUCTIONS, FLAGS, REQUEST, SCENARIOS, own_calls

STEP = ("trace", "--engine", "step")
SAMPLE = ("trace", "--engine", "sample")


@pytest.fixture(scope="module")
def program(cc):
    return cc("traced_calls.c", *FLAGS)


@pytest.fixture
def server(program):
    with subprocess.Popen([program, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        ask(process)
        wait_for_state(process, "S")
        yield process
        process.kill()


def ask(server):
    server.stdin.write(b"?")
    assert server.stdout.read(1) == b"?"


def wait_for_state(process, state):
    while Path(f"/proc/{process.pid}/stat").read_text().split()[2] != state:
        time.sleep(0.01)


def traced(sonde, *arguments, **options):
    """The timeline, and what sonde and the command printed."""
    result = sonde(*arguments[:3], "-o", "trace.json", *arguments[3:], **options)
    return json.loads(Path("trace.json").read_text()), result


def attach(sonde, server, *flags):
    tracer = sonde.start(*STEP, "-p", server.pid, "-o", "trace.json", *flags,
                         stderr=subprocess.PIPE, text=True)
    assert "press Ctrl-C" in tracer.stderr.readline()
    return tracer


def assert_unharmed(server):
    for status in Path(f"/proc/{server.pid}/task").glob("*/status"):
        assert "TracerPid:\t0\n" in status.read_text()
    ask(server)
    server.stdin.close()
    assert server.wait() == 0


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_stepped_call_has_its_exact_shape(sonde, program, scenario):
    total, calls = SCENARIOS[scenario]
    timeline, result = traced(sonde, *STEP, "--trigger", scenario, "--", program, scenario)
    assert own_calls(timeline) == calls
    assert result.stdout == f"total {total}\n"
    assert not any(thread["errors"] for thread in timeline["threads"])


def test_time_is_instructions_and_the_output_says_so(sonde, program):
    result = sonde(*STEP, "--trigger", "counted", "--", program, "counted")
    assert "The time axis is instructions" in result.stdout
    assert re.search(rf"^ +0 +{COUNTED_INSTRUCTIONS}  counted$", result.stdout, re.M)
    assert "total 0" in result.stderr


def test_spans_have_lines_and_threads_have_names(sonde, program):
    text = sonde(*STEP, "--trigger", "threads", "--", program, "threads").stdout
    assert re.findall(r"^Thread \d+.*: (.*)", text, re.M) == ["traced_calls", "first", "second"]
    line = int(re.search(r" leaf  traced_calls\.c:(\d+)", text)[1])
    source = (PROGRAMS / "traced_calls.c").read_text().splitlines()
    assert "void leaf(void)" in "".join(source[line - 3:line])


def test_a_whole_program_is_stepped_across_exec(sonde, cc):
    program = cc("traced_calls.c", *FLAGS, "-static")
    timeline, _ = traced(sonde, *STEP, "--", program, "again", "nested")
    assert shapes(timeline, "_start|main|again|nested") == [
        "_start(main(again)) _start(main(nested))"
    ]


def test_a_cxx_exception_ends_the_frames_that_it_passes(sonde, cc):
    program = cc("traced_throw.cc", "-O2", "-g", "-Wl,-z,now")
    timeline, result = traced(sonde, *STEP, "--trigger", "demo::attempt", "--", program)
    (calls,) = shapes(timeline, "demo::.*")
    assert calls.replace("demo::", "").replace("guard::", "") == (
        "attempt(dive(dive(dive(~guard) ~guard) ~guard) recover)"
    )
    assert result.stdout == "total 13\n"


def test_an_ocaml_exception_lands_in_the_frame_of_its_handler(sonde):
    run(need("ocamlopt"), "-g", shutil.copy(PROGRAMS / "traced_raise.ml", "."), "-o", "program")
    attempt = re.search(r"camlTraced_raise\W*\w*attempt\w*", run("nm", "program").stdout)[0]
    timeline, _ = traced(sonde, *STEP, "--trigger", attempt, "--", "./program")
    calls = re.sub(r"Traced_raise\.|_\d+", "", *shapes(timeline, r"Traced_raise\..*"))
    assert calls == "attempt(dive(dive(dive(dive))) recover climb(climb(climb(climb) recover)))"


def test_the_trigger_may_be_in_a_library_that_is_loaded_later(sonde, program):
    timeline, result = traced(sonde, *STEP, "--trigger", "cbrt", "--", program, "library")
    first = timeline["threads"][0]["spans"][0]
    assert "cbrt" in first["name"] and first["depth"] == 0
    assert result.stdout == "total 3\n"


def test_the_program_runs_at_full_speed_between_triggers(sonde, program):
    timeline, result = traced(sonde, *STEP, "--trigger", "handle_request", "--snapshots", 2, "--",
                              "sh", "-c", f"{program} busy; exit 5", status=5)
    assert own_calls(timeline) == [f"{REQUEST} {REQUEST}"]
    assert result.stdout == "total 3\n"


def test_a_crash_ends_the_trace_and_gives_the_status(sonde, program):
    timeline, _ = traced(sonde, *STEP, "--trigger", "crash", "--", program, "crash",
                         status=128 + signal.SIGABRT)
    assert shapes(timeline, "crash|leaf|abort") == ["crash(leaf abort)"]


def test_an_attached_process_goes_on_after_its_call(sonde, server):
    with attach(sonde, server, "--trigger", "handle_request") as tracer:
        ask(server)
        assert tracer.wait() == 0
    assert own_calls(json.loads(Path("trace.json").read_text())) == [REQUEST]
    assert_unharmed(server)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_attached_process_goes_on_after_an_interruption(sonde, server, stop):
    with attach(sonde, server) as tracer:
        ask(server)
        ask(server)
        tracer.send_signal(stop)
        assert tracer.wait() == 0
    assert own_calls(json.loads(Path("trace.json").read_text())) == [f"{REQUEST} {REQUEST}"]
    assert_unharmed(server)


def test_a_trigger_that_never_came_leaves_no_breakpoint(sonde, server):
    result = sonde(*STEP, "-p", server.pid, "--trigger", "handle_request", "--duration", "50ms",
                   status=1)
    assert "'handle_request' was never called" in result.stderr
    assert_unharmed(server)


def test_a_stopped_process_stays_stopped(sonde, server):
    server.send_signal(signal.SIGSTOP)
    wait_for_state(server, "T")
    sonde(*STEP, "-p", server.pid, "--duration", "50ms")
    wait_for_state(server, "T")
    server.send_signal(signal.SIGCONT)
    # As without sonde, job control has ended its wait.
    assert server.wait() == 1


def test_sampling_shows_the_long_calls(sonde, program):
    timeline, result = traced(sonde, *SAMPLE, "--call-graph", "auto,8K", "--", program, "busy",
                              env=os.environ | {"TMPDIR": "."})
    assert shapes(timeline, "main|busy|spin")[0].startswith("main(busy(spin")
    assert result.stdout == "total 3\n"
    assert os.listdir() == ["trace.json"]


def test_sampling_ends_at_the_trigger_and_the_program_goes_on(sonde, program):
    timeline, result = traced(sonde, *SAMPLE, "--trigger", "handle_request", "--keep", "kept.data",
                              "--", "sh", "-c", f"{program} busy; {program} busy; exit 5", status=5)
    assert len(shapes(timeline, "spin")) == 1
    assert result.stdout == "total 3\n" * 2
    assert sonde.json("timeline", "-i", "kept.data")["threads"] == timeline["threads"]


def test_each_call_of_the_trigger_is_marked(sonde, program):
    timeline, _ = traced(sonde, *SAMPLE, "--trigger", "handle_request", "--snapshots", 2, "--",
                         program, "busy")
    (thread,) = timeline["threads"]
    first, second = thread["marks"]
    assert first["message"] == second["message"] == "handle_request"
    spins = [span for span in thread["spans"] if span["name"] == "spin"]
    assert spins[0]["start_ns"] < first["time_ns"] < spins[-1]["end_ns"]
    assert spins[-1]["start_ns"] < second["time_ns"]


def test_sampling_lets_go_of_an_attached_process(sonde, server):
    with sonde.start(*SAMPLE, "-p", server.pid, "--trigger", "handle_request", "-o",
                     "trace.json") as tracer:
        while tracer.poll() is None:
            ask(server)
    assert tracer.returncode == 0
    assert any(thread["marks"] for thread in json.loads(Path("trace.json").read_text())["threads"])
    assert_unharmed(server)


@pytest.mark.skipif(Path("/sys/bus/event_source/devices/intel_pt").exists(),
                    reason="this machine has Intel PT")
def test_without_intel_pt_auto_samples_and_says_so(sonde, program):
    result = sonde("trace", "--", program, "busy")
    assert "no Intel PT" in result.stderr and "sampling stacks instead" in result.stderr
    assert " spin " in result.stdout
    result = sonde("trace", "--engine", "pt", "--", "touch", "ran", status=1)
    assert "no Intel PT" in result.stderr and not os.path.exists("ran")


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "nothing to trace"),
    (("--kernel", "true"), 2, "--kernel goes only with --engine pt"),
    (("--snapshots", "2", "true"), 2, "--trigger"),
    (("--slower-than", "1ms", "true"), 2, "--slower-than goes only with --trigger"),
    (("--trigger", "f", "--slower-than", "1ms", "true"), 2, "only with --engine pt or sample"),
    (("--trigger", "no_such_name", "true"), 1, "have a function 'no_such_name'"),
    (("--target", "adb://", "true"), 2, "--target goes only with --engine sample"),
    (("./missing",), 1, "cannot run './missing'"),
    (("-p", "2147483647"), 1, "2147483647"),
])
def test_mistakes_are_explained(sonde, arguments, status, message):
    assert message in sonde(*STEP, *arguments, status=status).stderr
