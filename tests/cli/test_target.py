"""--target and sonde remote, with a shell on this machine in the place of ssh."""
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from support import runtimes, traced
from support.attached import cue
from support.remote import (AWKWARD_WORDS, EVERY_FAULT, check_known_faults, count_under, is_gone,
                            stacks, states, stop_runs, wait_until)
from support.timelines import shapes
from support.tools import PROGRAMS, ROOT, need, run
from support.waits import time_by_function

AGENTS = ROOT / "build/agents"
URL = "ssh://board"
TARGET = ("--target", URL)

SSH = """\
echo "$*" >>"$SONDE_REMOTE_DIR/logins"
case $* in *absent*) echo "ssh: Could not resolve hostname absent" >&2; exit 255;; esac
printf 'Welcome!\\n\\377 with no line end'
echo "a warning of ssh's" >&2
cd "$SONDE_REMOTE_DIR"
sh
exit
"""

# Passes on 100 kB a second once the file `slow` exists.
SLOW_LINE = """\
import os, select, time
while data := os.read(0, 4096):
    # The agent's input is the same socket, and it makes that non-blocking.
    select.select([], [1], [])
    os.write(1, data)
    time.sleep(len(data) / 1e5 * os.path.exists("slow"))
"""


@pytest.fixture(autouse=True)
def board(tmp_path, monkeypatch):
    """The device's folder, which is also the working directory of its commands."""
    folder = tmp_path / "the board's"
    folder.mkdir()
    (tmp_path / "ssh").write_text(SSH)
    monkeypatch.setenv("SONDE_SSH", f"exec sh {tmp_path}/ssh")
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(folder))
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    yield folder
    stop_runs(folder)


@pytest.fixture(scope="module")
def faults(cc):
    return cc("known_faults.c", "-O0", "-g", "-pthread", "-Wl,-z,now")


@pytest.fixture(scope="module")
def on_cue(cc):
    return cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now")


def start_on_cue(sonde, *arguments):
    process = sonde.start(*arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True)
    assert process.stdout.readline() == b"ready\n"
    return process


def remote(sonde, verb, label, *rest, **options):
    return sonde("remote", verb, *TARGET, "--label", label, *rest, **options)


def counts(path):
    return [counter["value"] for counter in json.loads(Path(path).read_text())["counters"]]


@pytest.mark.parametrize("arch", ["x86-64", "arm64", "armhf", "riscv64"])
def test_agents_are_small_and_static(arch):
    agent = AGENTS / f"sonde-agent-{arch}"
    assert agent.stat().st_size < 2_500_000
    assert "no dynamic section" in run("readelf", "--dynamic", agent).stdout


def test_counts_agree_with_a_local_run(sonde, cc):
    command = ("-e", "page-faults:u", "-r", 2, "--", cc("known_work.c"), "faults", 5000)
    sonde("stat", "-o", "here.json", *command)
    sonde("stat", *TARGET, "-o", "there.json", *command)
    here, there = (json.loads(Path(name).read_text()) for name in ("here.json", "there.json"))
    assert there.keys() - here.keys() == {"target"} and there["runs"] == 2
    assert counts("there.json") == pytest.approx(counts("here.json"), abs=10)


def test_intervals_add_up(sonde):
    sonde("stat", *TARGET, "-e", "page-faults", "-I", 20, "-o", "counts.json", "--", "sh", "-c",
          "sleep 1.5; sleep 0.1")
    result = json.loads(Path("counts.json").read_text())
    values = [interval["counters"][0]["value"] or 0 for interval in result["intervals"]]
    assert len(values) > 2 and sum(values) == result["counters"][0]["value"] > 0


def test_arguments_streams_and_status_pass_unchanged(sonde, board):
    data = os.urandom(3 << 20)
    result = sonde("stat", *TARGET, "-o", "counts", "--", "sh", "-c",
                   'cat; printf "%s\\0" "$@" >&2; exit 7', "sh", *AWKWARD_WORDS,
                   input=data, text=False, status=7)
    assert result.stdout == data
    assert result.stderr.decode().split("\0")[:-1] == AWKWARD_WORDS
    assert not (board / "made").exists()


def test_one_login_and_one_copy(sonde, board):
    target = ("--target", "ssh://me@[::1]:2222")
    sonde("stat", *target, "--", "true")
    (agent,) = board.glob(".sonde-*/sonde-agent")
    first, content = agent.stat().st_ino, agent.read_bytes()
    sonde("record", *target, "--", "true")
    assert agent.stat().st_ino == first
    assert (board / "logins").read_text() == "-T -p 2222 me@::1 sh\n" * 2
    agent.write_bytes(content + b"of another build")
    sonde("stat", *target, "--", "true")
    assert agent.read_bytes() == content


@pytest.mark.parametrize("arguments, status, words", [
    (("stat", "--target", "board", "true"), 2, "write ssh://"),
    (("stat", "--target", "ssh://-oProxyCommand=x", "true"), 2, "no valid host"),
    (("stat", "--target", "ssh://board:70000", "true"), 2, "no port"),
    (("stat", "--sudo", "true"), 2, "--sudo needs --target"),
    (("stat", *TARGET, "--shared", "true"), 2, "cannot go with --target"),
    (("stat", "--target", "ssh://absent", "true"), 1, "Could not resolve hostname absent"),
    (("stat", *TARGET, "-e", "cycels", "true"), 2, "cycles"),
    (("record", *TARGET, "./missing"), 1, "./missing"),
    (("record", *TARGET, *TARGET, "-o", "-", "true"), 2, "cannot share standard output"),
    (("remote", "stop", *TARGET), 2, "--label is missing"),
    (("remote", "stop", *TARGET, "--label", "../x"), 2, "cannot be a label"),
    (("remote", "stop", *TARGET, "--label", "x"), 1, "no run has the label 'x'"),
    (("remote", "start", *TARGET, "--label", "x", "stat", "-o", "f", "true"), 2, "remote fetch"),
    (("remote", "start", *TARGET, "--label", "x", "stat", "./missing"), 1, "./missing"),
])
def test_mistakes_are_named(sonde, arguments, status, words):
    assert words in sonde(*arguments, status=status).stderr
    assert not Path("perf.data").exists()


def test_a_folder_that_cannot_hold_the_agent(sonde, board):
    (board / f".sonde-{os.getuid()}").symlink_to(board)
    assert "SONDE_REMOTE_DIR" in sonde("doctor", *TARGET, status=1).stderr


def test_list_and_doctor_describe_the_device(sonde):
    assert sonde("list", *TARGET, "software").stdout == sonde("list", "software").stdout
    assert os.uname().release in sonde("doctor", *TARGET).stdout


def test_a_report_needs_no_device_and_prefers_symfs(sonde, faults, board):
    run("strip", faults, "-o", board / "app")
    sonde("record", *TARGET, *EVERY_FAULT, "--", "./app")
    (board / "app").unlink()
    assert count_under(sonde, "touch") == 0
    twin = Path(f"symfs{board}/app")
    twin.parent.mkdir(parents=True)
    shutil.copy(faults, twin)
    named = stacks(sonde, "perf.data", "--symfs", "symfs")
    assert sum(n for stack, n in named.items() if stack[-3:] == ("main", "first", "touch")) == 300


def test_a_recording_to_standard_output(sonde_tsan, sonde, faults):
    with open("piped", "wb") as output:
        result = sonde_tsan("record", *TARGET, *EVERY_FAULT, "-o", "-", "--", "sh", "-c",
                            f"echo words; {faults}", stdout=output)
    assert "words\n" in result.stderr
    check_known_faults(sonde, "piped")


@pytest.mark.statistical
def test_time_off_the_cpu(sonde, cc):
    program = cc("known_waits.c", "-O2", "-pthread")
    sonde("record", *TARGET, "--off-cpu", "-e", "cpu-clock:u", "--", program, 200)
    times = time_by_function(sonde("report", "--format", "folded", "--no-inline").stdout)
    assert times["doze", "[blocked]"] > 150e6 and times["compute", "running"] > 0


def test_a_sampled_trace(sonde, cc):
    program = cc("known_waits.c", "-O2", "-pthread")
    sonde("trace", *TARGET, "--engine", "sample", "--format", "json", "-o", "t", "--", program, 30)
    threads = json.loads(Path("t").read_text())["threads"]
    assert any(span["name"] == "compute" for thread in threads for span in thread["spans"])


def test_names_of_jit_code_come_back(sonde):
    script = ("function stir(n) { let x = 0; while (n--) x = (x * 31 + n) | 0; return x; }"
              "const start = process.cpuUsage();"
              "while (process.cpuUsage(start).user < 150000) stir(100000);"
              "console.log(process.pid)")
    result = sonde("record", *TARGET, "-e", "cpu-clock:u", "--", need("node"), "-e", script)
    assert not Path(f"/tmp/perf-{int(result.stdout)}.map").exists()
    assert any("stir" in stack[-1] for stack in stacks(sonde))


def test_ctrl_c_keeps_all_the_data(sonde, on_cue):
    with start_on_cue(sonde, "record", *TARGET, *EVERY_FAULT, "--", on_cue, 1, 400) as process:
        cue(process)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == 128 + signal.SIGINT
    assert count_under(sonde, "worker", "touch") == 400
    assert not sonde.json("report")["quality"]["partial_file"]


def test_nothing_outlives_a_host_that_is_killed(sonde, board):
    script = "trap '' TERM HUP; setsid sleep 600 & echo $PPID $$ $! >pids; echo ready; wait"
    with start_on_cue(sonde, "stat", *TARGET, "--", "sh", "-c", script) as process:
        process.kill()
    for pid in (board / "pids").read_text().split():
        wait_until(lambda: is_gone(pid))


def test_a_slow_line_loses_samples_and_counts_them(sonde, on_cue, monkeypatch):
    Path("line.py").write_text(SLOW_LINE)
    monkeypatch.setenv("SONDE_SSH", f"sh ssh | {sys.executable} line.py #")
    with start_on_cue(sonde, "record", *TARGET, *EVERY_FAULT, "-m", 64, "--", on_cue, 1,
                      60000) as process:
        Path("slow").touch()
        cue(process)
        Path("slow").unlink()
        assert b"connection is too slow" in process.communicate()[1]
    lost = sonde.json("report")["quality"]["lost_samples"]
    assert lost > 0
    assert lost + count_under(sonde, "touch") == pytest.approx(60000, abs=300)


def test_several_devices_with_one_that_fails(sonde, faults):
    targets = [word for name in ("a", "absent", "b") for word in ("--target", f"ssh://{name}")]
    result = sonde("record", *targets, *EVERY_FAULT, "--", faults, status=1)
    assert "sonde: ssh://absent: error:" in result.stderr
    for name in ("perf.ssh-a.data", "perf.ssh-b.data"):
        check_known_faults(sonde, name)


def test_several_devices_run_side_by_side(sonde):
    meet = "echo >>met; until [ $(wc -l <met) = 2 ]; do sleep 0.01; done"
    result = sonde("stat", "--target", "ssh://a", "--target", "ssh://b", "--", "sh", "-c", meet,
                   timeout=60)
    parts = result.stderr.split("\n== ")[1:]
    assert sorted(part.split()[0] for part in parts) == ["ssh://a", "ssh://b"]
    assert all(part.count("task-clock") == 1 for part in parts)


def test_labelled_runs_are_independent(sonde, on_cue):
    with subprocess.Popen([on_cue, "1", "400"], stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        for label in ("short", "long one"):
            remote(sonde, "start", label, "stat", "-e", "page-faults:u", "-p", process.pid)
        remote(sonde, "start", "profile", "record", *EVERY_FAULT, "-p", process.pid)
        cue(process)
        remote(sonde, "stop", "short")
        assert states(sonde, URL) == {"short": "finished", "long one": "running",
                                      "profile": "running"}
        for verb, *rest in (("fetch", "-o", "x"), ("remove",), ("start", "stat", "true")):
            assert "still going" in remote(sonde, verb, "profile", *rest, status=1).stderr
        cue(process)
        remote(sonde, "stop", "long one")
        remote(sonde, "stop", "profile")
        assert process.poll() is None
    for label, expected in (("short", 400), ("long one", 800)):
        remote(sonde, "fetch", label, "-o", "counts.json")
        assert counts("counts.json") == pytest.approx([expected], abs=10)
    remote(sonde, "fetch", "profile", "-o", "perf.data")
    assert count_under(sonde, "worker", "touch") == 800
    remote(sonde, "remove", "short")
    assert "short" not in states(sonde, URL)


def test_a_run_that_ends_by_itself_and_deletes_its_program(sonde, faults, board):
    shutil.copy(faults, board / "app")
    until_held = "until ls -l /proc/$PPID/fd | grep -q /app$; do sleep 0.05; done"
    remote(sonde, "start", "x", "record", *EVERY_FAULT, "--", "sh", "-c",
           f"./app; {until_held}; rm app; echo out; exit 4")
    wait_until(lambda: states(sonde, URL) == {"x": "finished"})
    assert sonde.json("remote", "status", *TARGET)["runs"][0]["exit_status"] == 4
    assert remote(sonde, "fetch", "x", "-o", "perf.data").stdout == "out\n"
    check_known_faults(sonde)


def test_a_run_that_is_killed_has_failed(sonde, board):
    remote(sonde, "start", "x", "record", "--", "sh", "-c",
           "until [ -e go ]; do sleep 0.02; done; kill -KILL $PPID")
    (board / "go").touch()
    wait_until(lambda: states(sonde, URL) == {"x": "failed"})
    assert "was killed" in remote(sonde, "fetch", "x", "-o", "perf.data", status=1).stderr
    assert sonde.json("report")["quality"]["partial_file"]


def test_a_run_with_no_more_room_fails_and_keeps_what_it_has(sonde, monkeypatch, board):
    assert states(sonde, URL) == {}
    monkeypatch.setenv("SONDE_SSH", "ulimit -f 64; " + os.environ["SONDE_SSH"])
    remote(sonde, "start", "x", "record", "--", "sh", "-c",
           "until [ -e go ]; do :; done; touch finished")
    wait_until(lambda: states(sonde, URL) == {"x": "failed"})
    assert "still going" in remote(sonde, "remove", "x", status=1).stderr
    (board / "go").touch()
    wait_until((board / "finished").exists)
    assert "too large" in remote(sonde, "fetch", "x", "-o", "perf.data", status=1).stderr
    assert sonde.json("report")["events"][0]["samples"] > 0


def frame(lane, kind, payload=b"", size=None, compressed=0):
    return struct.pack("<IBBBB", len(payload) if size is None else size, lane, kind, compressed,
                       0xa5) + payload


@pytest.mark.parametrize("answer, words", [
    (b"Segmentation fault\n", "no message"),
    (frame(0, 1, size=1 << 31), "more than the 16 MiB"),
    (frame(200, 1), "lane that does not exist"),
    (frame(0, 1, b"not zstd", compressed=1), "damaged"),
    (frame(3, 1) * 100, "not asked for"),
    (b"", "nothing came for 0.5 s"),
], ids=["text", "huge", "lane", "zstd", "flood", "silence"])
def test_a_device_that_talks_nonsense(sonde, monkeypatch, answer, words):
    Path("answer").write_bytes(b"@sonde-agent@ ready 2\n" + answer)
    monkeypatch.setenv("SONDE_SSH", "cat answer; exec cat 3>&1 >/dev/null #")
    monkeypatch.setenv("SONDE_REMOTE_TIMEOUT", "60" if answer else "0.5")
    for command in (("stat", *TARGET, "true"), ("doctor", *TARGET)):
        result = sonde(*command, status=1)
        assert words in result.stderr and result.stdout == ""


def test_the_riscv64_agent_under_emulation(sonde, board, monkeypatch):
    """Emulation has no perf events, and with no binfmt_misc a script has to start the agent."""
    tools, agents = board / "tools", board / "agents"
    tools.mkdir()
    agents.mkdir()
    real = AGENTS / "sonde-agent-riscv64"
    (tools / "uname").write_text("#!/bin/sh\necho riscv64\n")
    (tools / "uname").chmod(0o755)
    (agents / real.name).write_text(f'#!/bin/sh\nexec {need("qemu-riscv64")} -0 "$0" {real} "$@"\n')
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    monkeypatch.setenv("SONDE_AGENTS", str(agents))
    assert "on riscv64" in sonde("doctor", *TARGET).stdout
    assert states(sonde, URL) == {}
    assert "perf" in sonde("stat", *TARGET, "--", "true", status=1).stderr


@pytest.mark.statistical
def test_javascript_is_read_on_the_device(sonde):
    sonde("record", *TARGET, "-e", "cpu-clock", "--", need("node"), PROGRAMS / "known_calls.js",
          "functions", 300)
    profile = runtimes.stacks(sonde)
    heavy, light = (runtimes.period_of(profile, "run", "both", name) for name in ("heavy", "light"))
    assert heavy > light > 0


@pytest.mark.statistical
def test_java_is_read_on_the_device(sonde, board):
    run(need("javac"), "-d", board, PROGRAMS / "java/Known.java")
    sonde("record", *TARGET, "-e", "cpu-clock", "--", need("java"), "-XX:-Inline", "known.Known",
          "split", 300, 0, input="")
    profile = runtimes.stacks(sonde)
    major, minor = (runtimes.period_of(profile, "known.Known.main", f"known.Known.{name}")
                    for name in ("major", "minor"))
    assert major > minor > 0


def test_trace_samples_a_device(sonde, cc):
    program = cc("traced_calls.c", *traced.FLAGS)
    result = sonde("trace", *TARGET, "--format", "json", "--", program, "busy")
    assert shapes(json.loads(result.stdout), "main|busy|spin")[0].startswith("main(busy(spin")
    assert "total 3" in result.stderr and "sampling stacks instead" in result.stderr
