"""record --last and --switch-output, mostly on a program whose page faults are known exactly."""
import os
import re
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import pytest

from support.attached import cue
from support.faults import read_folded
from support.remote import EVERY_FAULT, count_under, stacks, wait_until
from support.tools import need, run

pytestmark = pytest.mark.statistical

FAULTS = 200
# Longer than any test, and a time that a test can wait out.
LONG, SHORT_SECONDS = "1h", 2
SHORT = f"{SHORT_SECONDS}s"


@pytest.fixture(scope="module")
def on_cue(cc):
    return cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now"), 1, FAULTS


@pytest.fixture(scope="module")
def short_processes(cc):
    return cc("short_processes.c", "-O1", "-static")


@pytest.fixture(autouse=True)
def own_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path_factory.mktemp("store")))


@contextmanager
def recording(sonde, *arguments, status=0):
    """Of a program that says "ready", and ends with its input."""
    with sonde.start("record", *arguments, stdin=PIPE, stdout=PIPE) as recorder:
        try:
            assert recorder.stdout.readline() == b"ready\n"
            yield recorder
        finally:
            recorder.stdin.close()
    assert recorder.returncode == status


def stamped():
    return sorted(name for name in os.listdir() if re.fullmatch(r"perf.*data\.\d{16}", name))


def ask_for_file(recorder):
    before = set(stamped())
    recorder.send_signal(signal.SIGUSR2)
    wait_until(lambda: set(stamped()) - before)
    return stamped()[-1]


def let_the_past_go():
    """Until what came before has left the memory, which it does a second at a time."""
    time.sleep(SHORT_SECONDS + 1.5)


def faults_in(sonde, path):
    return count_under(sonde, "worker", "touch", path=path)


def faults_by_perf(path):
    script = run(need("perf"), "script", "-i", path, "-F", "comm,ip,sym", "--no-inline").stdout
    return len(re.findall(r"fault_on_cue\s+\w+ touch\n", script))


def without_store(monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(Path("no store").absolute()))


def test_nothing_is_written_until_asked(sonde, on_cue):
    with recording(sonde, *EVERY_FAULT, "--last", LONG, "--", *on_cue) as recorder:
        cue(recorder)
        assert os.listdir() == []
        first = ask_for_file(recorder)
        # The signal would have ended the program.
        cue(recorder)
        second = ask_for_file(recorder)
        cue(recorder)
    assert sorted(os.listdir()) == ["perf.data", first, second]
    for cues, path in enumerate((first, second, "perf.data"), 1):
        assert faults_in(sonde, path) == faults_by_perf(path) == cues * FAULTS
        assert not sonde.json("report", "-i", path)["quality"]["partial_file"]
        assert os.stat(path).st_mode & 0o077 == 0


@pytest.mark.parametrize("flags", [("-z",), ("--call-graph", "dwarf,1024")], ids=" ".join)
def test_a_dump_has_its_own_time_and_the_names_from_before(sonde, on_cue, monkeypatch, flags):
    program = Path("fault_on_cue").absolute()
    run("cp", on_cue[0], program)
    with recording(sonde, *EVERY_FAULT, *flags, "--last", SHORT, "--", program,
                   *on_cue[1:]) as recorder:
        cue(recorder)
        let_the_past_go()
        cue(recorder)
        dump = ask_for_file(recorder)
    assert faults_by_perf(dump) == FAULTS
    assert "STACK_USER" not in run(need("perf"), "evlist", "-v", "-i", dump).stdout
    program.unlink()
    without_store(monkeypatch)
    assert faults_in(sonde, dump) == FAULTS
    assert {stack[0] for stack in stacks(sonde, dump)} == {"fault_on_cue"}


def test_a_crash_leaves_the_last_moments(sonde, on_cue):
    Path("perf.data").write_text("precious")
    with recording(sonde, *EVERY_FAULT, "--last", LONG, "--", "sh", "-c",
                   'ulimit -c 0; "$@"; kill -SEGV $$', "sh", *on_cue,
                   status=128 + signal.SIGSEGV) as recorder:
        cue(recorder)
        assert Path("perf.data").read_text() == "precious"
    assert faults_in(sonde, "perf.data") == FAULTS
    assert Path("perf.data.old").read_text() == "precious"


@pytest.mark.parametrize("handling", [signal.SIG_DFL, signal.SIG_IGN])
def test_the_command_has_the_signal_as_it_would_alone(sonde, handling):
    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    options = {"preexec_fn": lambda: signal.signal(signal.SIGUSR2, handling)}
    assert (sonde("record", "--last", LONG, "--", *command, **options).stdout
            == run(*command, **options).stdout)


@pytest.mark.parametrize("when", ["signal", "100ms", "16K"])
def test_no_sample_is_lost_between_files(sonde, on_cue, monkeypatch, when):
    with recording(sonde, *EVERY_FAULT, "--switch-output", when, "--", *on_cue) as recorder:
        for _ in range(3):
            cue(recorder)
            ask_for_file(recorder)
    files = stamped()
    assert sorted(os.listdir()) == files
    by_perf = [faults_by_perf(path) for path in files]
    without_store(monkeypatch)
    assert [faults_in(sonde, path) for path in files] == by_perf
    assert sum(by_perf) == 3 * FAULTS
    if when == "signal":
        assert by_perf == [FAULTS, FAULTS, FAULTS, 0]
    if when == "16K":
        assert len(files) > 4 and max(map(os.path.getsize, files)) < 32 << 10


def test_each_file_is_announced_with_its_samples(sonde, on_cue):
    said = sonde("record", *EVERY_FAULT, "--switch-output", "16K", "--", *on_cue, input="x").stderr
    counts = {path: int(n) for n, path in re.findall(r"wrote (\d+) samples? to (\S+)", said)}
    assert counts == {path: sum(stacks(sonde, path).values()) for path in stamped()}


def test_switching_goes_on_if_the_current_file_is_taken_away(sonde, on_cue):
    with recording(sonde, *EVERY_FAULT, "--switch-output", "signal", "--", *on_cue) as recorder:
        cue(recorder)
        wait_until(Path("perf.data").exists)
        os.rename("perf.data", "taken")
        recorder.send_signal(signal.SIGUSR2)
        wait_until(Path("perf.data").exists)
        cue(recorder)
    assert [faults_in(sonde, path) for path in ("taken", *stamped())] == [FAULTS, FAULTS]


def test_time_alone_switches_files(sonde, on_cue):
    with recording(sonde, *EVERY_FAULT, "--switch-output", "200ms", "--", *on_cue):
        wait_until(lambda: len(stamped()) >= 2)


@pytest.mark.parametrize("mode", [("--switch-output", "signal"), ("--last", LONG)], ids=" ".join)
def test_the_limit_removes_only_the_files_of_the_run(sonde, on_cue, mode):
    earlier = Path("perf.data.2001010100000000")
    earlier.write_text("precious")
    with recording(sonde, *EVERY_FAULT, *mode, "--switch-max-files", 2, "--", *on_cue) as recorder:
        replaced = Path(ask_for_file(recorder))
        replaced.unlink()
        replaced.write_text("precious")
        second, *later = [ask_for_file(recorder) for _ in range(3)]
        wait_until(lambda: not os.path.exists(second))
        assert stamped() == [earlier.name, replaced.name, *later]
    assert earlier.read_text() == replaced.read_text() == "precious"


def test_a_name_that_is_taken_is_passed_over(sonde, on_cue):
    with recording(sonde, *EVERY_FAULT, "--last", LONG, "--", *on_cue) as recorder:
        now = int(time.time())
        taken = {time.strftime("perf.data.%Y%m%d%H%M%S", time.localtime(second)) + f"{part:02}"
                 for second in range(now, now + 10) for part in range(100)}
        for name in taken:
            Path(name).touch()
        cue(recorder)
        dump = ask_for_file(recorder)
    assert faults_in(sonde, dump) == FAULTS
    assert not any(map(os.path.getsize, taken))


def test_a_dump_that_fails_does_not_end_the_recording(sonde, on_cue):
    os.mkdir("folder")
    with sonde.start("record", *EVERY_FAULT, "--last", LONG, "-o", "folder/perf.data", "--",
                     *on_cue, stdin=PIPE, stdout=PIPE, stderr=PIPE) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        cue(recorder)
        os.rmdir("folder")
        recorder.send_signal(signal.SIGUSR2)
        assert any(b"cannot create a file beside" in line for line in recorder.stderr)
        os.mkdir("folder")
        recorder.communicate()
    assert faults_in(sonde, "folder/perf.data") == FAULTS


@pytest.mark.parametrize("mode", [("--switch-output", "signal"), ("--last", LONG)], ids=" ".join)
def test_no_file_has_the_totals_of_the_whole_run(sonde, cc, mode):
    with recording(sonde, "-e", "cpu-clock", *mode, "--", cc("made_code.c", "-O1")) as recorder:
        cue(recorder)
        ask_for_file(recorder)
        cue(recorder)
    for path in os.listdir():
        assert not re.search(rb"cpu_time_ns|user_time_ns|\[not sampled", Path(path).read_bytes())
        assert stacks(sonde, path)


def waited_seconds(sonde, path):
    folded = read_folded(sonde("report", "-i", path, "--format", "folded").stdout)
    return sum(period for stack, period in folded.items()
               if stack[-1].startswith("[blocked") and "worker" in stack) / 1e9


def test_a_dump_has_the_waits_of_its_own_time(sonde, on_cue):
    """Nothing at all happens meanwhile, and the wait began long before."""
    with recording(sonde, "--off-cpu", "--last", SHORT, "--", *on_cue) as recorder:
        let_the_past_go()
        dump = ask_for_file(recorder)
    assert waited_seconds(sonde, dump) == pytest.approx(SHORT_SECONDS, abs=0.11)


def test_a_wait_is_shared_out_among_files(sonde, on_cue):
    with recording(sonde, "--off-cpu", "--switch-output", "1s", "--", *on_cue):
        wait_until(lambda: len(stamped()) >= 2)
    assert waited_seconds(sonde, stamped()[1]) == pytest.approx(1, abs=0.2)


PYTHON = """\
import sys, time
def simmer():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        sum(range(1000))
print("ready", flush=True)
while sys.stdin.read(1):
    simmer()
    print("done", flush=True)
"""


@pytest.mark.parametrize("mode", [("--switch-output", "signal"), ("--last", SHORT)], ids=" ".join)
@pytest.mark.parametrize("language", ["python", "jit"])
def test_a_later_file_names_code_that_was_made_before(sonde, cc, monkeypatch, mode, language):
    naming = 'echo "10000000 1000 simmer" >/tmp/perf-$$.map; echo $$ >pid; exec "$0"'
    command = ((sys.executable, "-c", PYTHON) if language == "python"
               else ("sh", "-c", naming, cc("made_code.c", "-O1")))
    with recording(sonde, "-e", "cpu-clock", *mode, "--", *command) as recorder:
        cue(recorder)
        ask_for_file(recorder)
        if "--last" in mode:
            let_the_past_go()
        cue(recorder)
        later = ask_for_file(recorder)
    if language == "jit":
        os.unlink(f"/tmp/perf-{int(Path('pid').read_text())}.map")
    without_store(monkeypatch)
    found = stacks(sonde, later)
    assert sum(n for stack, n in found.items() if "simmer" in stack) > sum(found.values()) / 2
    run(need("perf"), "script", "-i", later)


def test_a_child_keeps_the_mappings_of_a_parent_that_has_gone(sonde):
    program = PYTHON.replace('print("ready"', 'import os\nif os.fork():\n    os._exit(0)\n'
                                              'print("ready"')
    with recording(sonde, "-e", "cpu-clock", "--last", SHORT, "--", "sh", "-c",
                   '"$@" | cat', "sh", sys.executable, "-c", program) as recorder:
        let_the_past_go()
        cue(recorder)
    quality = sonde.json("report")["quality"]
    assert quality["unresolved_samples"] < quality["samples"] / 10
    assert any("simmer" in stack for stack in stacks(sonde))


def test_stacks_stay_whole_while_the_dead_are_forgotten(sonde, on_cue, short_processes):
    """The churn makes the recorder build its replay afresh, between the mappings and the faults."""
    script = 'exec 3<&0; { read -r _ <go; cat <&3; } | "$@" & echo | "$0" 3000 jit; echo >go; wait'
    os.mkfifo("go")
    with sonde.start("record", *EVERY_FAULT[:2], "-c", "10", *EVERY_FAULT[4:], "--", "sh", "-c",
                     script, short_processes, *on_cue, stdin=PIPE, stdout=PIPE) as recorder:
        recorder.communicate(b"x")
    assert faults_in(sonde, "perf.data") == pytest.approx(FAULTS / 10, abs=os.cpu_count())


@pytest.mark.parametrize("flags, complaint", [
    (("--last", "0"), "100ms or more"),
    (("--last", "1", "-o", "-"), "cannot write to standard output"),
    (("--switch-output", "1s", "-o", "/dev/null"), "cannot write to /dev/null"),
    (("--switch-output", "100"), "is not a size such as"),
    (("--switch-output", ""), "is not a size such as"),
    (("--last", "1", "--switch-output", "1s"), "cannot be combined"),
    (("--switch-max-files", "2"), "needs --switch-output"),
])
def test_bad_usage_runs_nothing(sonde, flags, complaint):
    assert complaint in sonde("record", *flags, "--", "touch", "ran", status=2).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("boards", [["one"], ["one", "two"]], ids=len)
def test_the_signal_reaches_the_recorder_of_each_device(sonde, on_cue, tmp_path_factory,
                                                        monkeypatch, boards):
    folder = tmp_path_factory.mktemp("board")
    monkeypatch.setenv("SONDE_SSH", "exec sh -c 'exec sh' --")
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(folder))
    targets = [f"--target=ssh://{board}" for board in boards]
    script = f'printf x | "$@"; until [ -e {folder}/end ]; do sleep 0.1; done'
    with sonde.start("record", *EVERY_FAULT, "--last", LONG, *targets, "--", "sh", "-c", script,
                     "sh", *on_cue, stdout=PIPE) as recorder:
        try:
            said = b""
            while said.count(b"done") < len(boards):
                said += recorder.stdout.readline() or pytest.fail("the recorder has ended")
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(stamped()) == len(boards))
        finally:
            (folder / "end").touch()
    assert recorder.returncode == 0
    assert [faults_in(sonde, path) for path in stamped()] == [FAULTS] * len(boards)
