"""The windows of detached runs, sessions and sudo's password, on this machine in disguise."""
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from sonde import Session

from support.attached import cue, waiting
from support.remote import EVERY_FAULT, stacks, states, stop_runs, wait_until

URL = "exec:echo >>logins; exec sh"
FAULTS = ("-e", "page-faults:u")

# It takes the password as the real one does, and makes nobody root.
SUDO = """\
echo "$*" >>sudo.log
[ "$1 $2 $3" = "-k -S -p" ] || exit 1
prompt=$4
shift 4
for _ in 1 2 3; do
    printf %s "$prompt" >&2
    IFS= read -r password || exit 1
    [ "$password" = " it's \\\\secret" ] && AS_ROOT=yes exec "$@"
done
exit 1
"""
PASSWORD = " it's \\secret"


@pytest.fixture(autouse=True)
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(tmp_path))
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    yield
    stop_runs(tmp_path)


@pytest.fixture
def app(cc):
    """Takes exactly 400 faults on each cue, once it has had its first."""
    with waiting(cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now"), 1, 400) as process:
        cue(process)
        yield process


def remote(sonde, verb, *rest, **options):
    return sonde("remote", verb, "--target", URL, *rest, **options)


def fetch(sonde, *flags):
    return json.loads(remote(sonde, "fetch", "--label", "counts", "--format", "json", "-o", "-",
                             *flags).stdout)


def logins():
    return len(Path("logins").read_text())


def test_pauses_and_phases_cut_exactly_and_need_no_login(sonde, app):
    remote(sonde, "start", "--label", "counts", "--paused", "stat", *FAULTS, "-p", app.pid)
    remote(sonde, "start", "--label", "profile", "--paused", "record", *EVERY_FAULT, "-p", app.pid)
    assert [run["paused"] for run in sonde.json("remote", "status", "--target", URL)["runs"]] == [
        True, True]
    for step in ("resume", "mark a", "pause", "mark b", "resume", "mark a"):
        cue(app)
        remote(sonde, *step.split())
    cue(app)
    remote(sonde, "stop", "--label", "counts", "--label", "profile")
    cue(app)
    assert logins() == 3

    remote(sonde, "fetch", "--label", "profile", "-o", "perf.data")
    for flags, expected in ((), 1600), (("--phase", "a"), 800), (("--phase", "b"), 400):
        assert fetch(sonde, *flags)["counters"][0]["value"] == expected
        assert sum(stacks(sonde, "perf.data", *flags).values()) == expected
    rows = sonde.json("report", "--sort", "phase")["events"][0]["rows"]
    assert {row["phase"]: row["samples"] for row in rows} == {"a": 800, "b": 400, "N/A": 400}
    assert sonde("script", "--phase", "b").stdout.count("page-faults") == 400
    assert "no phase called 'c'" in remote(sonde, "fetch", "--label", "counts", "--phase", "c",
                                           "-o", "-", status=1).stderr


def test_a_pause_leaves_out_elapsed_and_cpu_time(sonde):
    spin = ("--", "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
    remote(sonde, "start", "--label", "counts", "--paused", "stat", *FAULTS, *spin)
    remote(sonde, "start", "--label", "profile", "--paused", "record", "-e", "cpu-clock", *spin)
    wait_until(lambda: set(states(sonde, URL).values()) == {"finished"})
    counts = fetch(sonde)
    assert (counts["elapsed_ns"], counts["counters"][0]["raw"]) == (0, 0)
    assert "user_ns" not in counts
    remote(sonde, "fetch", "--label", "profile", "-o", "perf.data")
    assert sonde.json("report")["events"][0]["period"] == 0


def test_what_cannot_be_steered_says_why(sonde, app):
    assert "no run is going" in remote(sonde, "pause", status=1).stderr
    assert "repeats its command" in remote(sonde, "start", "--label", "x", "--paused", "stat",
                                           "-r", "2", "true", status=1).stderr
    remote(sonde, "start", "--label", "x", "--disconnect", "record", "--off-cpu", "-p", app.pid)
    assert "times waits" in remote(sonde, "mark", "a", status=1).stderr
    remote(sonde, "stop", "--label", "x")
    assert "has ended" in remote(sonde, "resume", "--label", "x", status=1).stderr
    assert logins() == 6


@pytest.mark.statistical
def test_an_empty_window_is_short(sonde, app, monkeypatch):
    def measure(session):
        session.call("start", "--label", "counts", "stat", *FAULTS, "-p", str(app.pid))
        session.call("stop", "--label", "counts")
        session.call("fetch", "--label", "counts", "-o", "counts.json")
        return json.loads(Path("counts.json").read_text())["elapsed_ns"]

    monkeypatch.setenv("SONDE", str(sonde.path))
    with Session(URL) as session:
        assert any(measure(session) < 5e6 for _ in range(200))


def test_a_session_answers_each_line(sonde):
    lines = ["""start --label "a \\"b" stat -e faults -- printf %s 'c  d'\\ e""",
             "stop --label 'a", "", "session", "remove --label absent", "status --target adb://",
             "status --format json -o runs.json"]
    result = remote(sonde, "session", input="\n".join(lines))
    assert [json.loads(line).get("kind") for line in result.stdout.splitlines()] == [
        None, None, "usage", "usage", "usage", "not_found", "usage", None]
    wait_until(lambda: states(sonde, URL) == {'a "b': "finished"})
    assert remote(sonde, "fetch", "--label", 'a "b', "-o", "x.json").stdout == "c  d e"
    assert "not an open stream socket" in sonde("list", "--target", "fd://99", status=2).stderr


@pytest.fixture
def with_sudo(monkeypatch):
    """The words of a run whose command says whether it came through sudo."""
    Path("bin").mkdir()
    for name, text in ("sudo", SUDO), ("su", "exit 1"), ("id", "echo 1000"):
        Path("bin", name).write_text("#!/bin/sh\n" + text)
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")
    return ("stat", "--target", URL, *FAULTS, "--", "sh", "-c", "echo root=$AS_ROOT")


def test_a_password_from_a_descriptor(sonde, with_sudo):
    def stat(password, **options):
        return sonde(with_sudo[0], "--sudo-password-fd", "0", *with_sudo[1:], input=password + "\n",
                     **options)

    assert stat(PASSWORD).stdout == stat(PASSWORD + "\r").stdout == "root=yes\n"
    assert "does not accept" in stat("touch made", status=1).stderr
    assert "secret" not in Path("sudo.log").read_text() and not Path("made").exists()
    assert "--sudo-password-fd" in sonde(with_sudo[0], "--sudo", *with_sudo[1:], status=1,
                                         start_new_session=True).stderr


def test_a_password_from_the_terminal(sonde, with_sudo):
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(["setsid", "--ctty", "--wait", sonde.path, with_sudo[0], "--sudo",
                           *with_sudo[1:]], stdin=terminal, stdout=subprocess.PIPE) as process:
        for count, typed in enumerate(("mistyped", PASSWORD), 1):
            while shown.count(b"sh: ") < count:
                shown += os.read(screen, 1000)
            os.write(screen, typed.encode() + b"\n")
        assert process.stdout.read() == b"root=yes\n"
    shown += os.read(screen, 1000)
    assert b"That was wrong" in shown and b"mistyped" not in shown and b"secret" not in shown
    os.close(screen)
    os.close(terminal)
