"""Whatever happens to sonde trace, its target goes on as if nothing had."""
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
from support.remote import wait_until
from support.tools import need, run

ENGINES = {
    "sample": ("--engine", "sample", "--trigger", "request", "--snapshots", 100),
    "step": ("--engine", "step", "--trigger", "request", "--snapshots", 100),
    "step all": ("--engine", "step"),
}


@pytest.fixture(scope="module")
def program(cc):
    return cc("timed_receive.c", "-O1", "-pthread", "-Wl,-z,now", "-static")


@pytest.fixture
def target(program):
    with waiting(program) as process:
        wait_until(lambda: is_at_rest(process.pid))
        yield process
        process.stdin.close()
        assert process.wait() == 0


def tasks(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def status(task):
    return dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())


def is_at_rest(pid):
    return all(fields["State"][0] == "S" and not int(fields["ShdPnd"], 16)
               for fields in map(status, tasks(pid)))


def is_traced(pid):
    return any(status(task)["TracerPid"] != "0" for task in tasks(pid))


def trace(sonde, engine, pid):
    return attach(sonde, "trace", *ENGINES[engine], "-o", "trace.json", "-p", pid,
                  env=os.environ | {"TMPDIR": "."}, process_group=0)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("fatal", [signal.SIGKILL, signal.SIGUSR1], ids=lambda number: number.name)
def test_sonde_is_killed(sonde, target, engine, fatal):
    with trace(sonde, engine, target.pid) as tracer:
        cue(target)
        os.killpg(tracer.pid, fatal)
        cue(target)
        tracer.stderr.read()
    assert tracer.returncode == -fatal
    assert not is_traced(target.pid) and os.listdir() == []
    cue(target)


@pytest.mark.parametrize("engine", ENGINES)
def test_sonde_is_stopped(sonde, target, engine):
    with trace(sonde, engine, target.pid) as tracer:
        os.killpg(tracer.pid, signal.SIGTSTP)
        os.waitpid(tracer.pid, os.WUNTRACED)
        for _ in range(3):
            cue(target)
        os.killpg(tracer.pid, signal.SIGCONT)
        finish(tracer)
    assert "request" in Path("trace.json").read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wait_with_a_timeout_outlasts_a_signal_that_is_ignored(sonde, target, engine):
    if os.uname().machine != "x86_64" and engine != "sample":
        pytest.skip("only x86-64 tells a tracer which call a signal has ended")
    with trace(sonde, engine, target.pid) as tracer:
        for _ in range(3):
            # A thread that runs could take the signal from the one that it has woken.
            wait_until(lambda: is_at_rest(target.pid))
            target.send_signal(signal.SIGWINCH)
            wait_until(lambda: is_at_rest(target.pid))
            cue(target)
        finish(tracer)


@pytest.mark.parametrize("engine", ["sample", "step"])
def test_a_command_outlives_the_sonde_that_started_it(sonde, program, engine):
    with sonde.start("trace", *ENGINES[engine], "-o", "trace.json", "--", "sh", "-c",
                     f"{program}; echo $?", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as tracer:
        assert tracer.stdout.readline() == b"ready\n"
        cue(tracer)
        tracer.kill()
        for _ in range(10):
            cue(tracer)
            time.sleep(0.01)
        assert tracer.communicate()[0] == b"0\n"


def test_the_end_of_a_command_does_not_hang_up_its_job(sonde, program):
    """The kernel does that to a group with a stopped member, if an exit leaves it an orphan."""
    script = 'sleep 60 & kill -STOP $!; "$@"; kill -KILL $! && echo survived'
    result = run("setsid", "--wait", "sh", "-c", script, "sh", sonde.path, "trace",
                 *ENGINES["step"], "-o", "trace.json", "--", program, input="?")
    assert result.stdout == "ready\ndone\nsurvived\n"


def test_a_trigger_in_a_running_process_changes_nothing_in_it(sonde, target):
    with trace(sonde, "sample", target.pid) as tracer:
        if "ptrace" in tracer.said:
            finish(tracer)
            pytest.skip("this machine has no hardware breakpoints")
        assert not is_traced(target.pid)
        for _ in range(100):
            cue(target)
        assert tracer.wait() == 0
    marks = [(thread["tid"], mark["message"])
             for thread in json.loads(Path("trace.json").read_text())["threads"]
             for mark in thread["marks"]]
    (answering,) = {int(task.name) for task in tasks(target.pid)} - {target.pid}
    assert marks == [(answering, "request")] * 100


@pytest.mark.parametrize("trigger", [(), ("--trigger", "main.main")], ids=["whole", "trigger"])
def test_stepping_go_is_refused_before_it_runs(sonde, trigger):
    Path("greet.go").write_text('package main\nimport "os"\nfunc main() { os.Create("ran") }\n')
    run(need("go"), "build", "greet.go")
    result = sonde("trace", "--engine", "step", *trigger, "--", "./greet", status=1)
    assert "is a Go program" in result.stderr and not os.path.exists("ran")
