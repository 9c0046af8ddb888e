"""What holds for every command and format: failures of the output, and names that stay text."""
import csv
import io
import json
import os
import re
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import memory
from support.faults import HOSTILE_COMM, as_argument
from support.perfdata import ARCH, CONTEXT_USER, HOSTNAME, Recording
from support.scheduler import Scheduler
from support.syscalls import Calls
from support.tools import need, run

# The title that an escape sequence would set, a formula, markup, a C1 control and a bad byte.
HOSTILE = b'=Zq(),"\x1b]0;t\x07\r<Zq a=\'&\xc2\x9b\xff%n'

TIMELINES = "text json chrome perfetto html"
FORMATS = {
    "report -i profile -g caller": "text json csv folded svg html pprof firefox",
    "annotate -i profile": "text json html",
    "diff profile profile": "text json svg html",
    "timeline -i profile": TIMELINES,
    "timeline -i switches": TIMELINES,
    "sched timehist -i switches": "text json",
    "sched latency -i switches": "text json",
    "sched map -i switches": "text json",
    "syscalls --each -i calls": "text json",
    "c2c report -i accesses": "text json",
    "store list": "text json",
    "stat -e task-clock": "text json csv",
    "list software": "text json",
    "doctor": "text json",
    "trace --engine step --trigger main": "text",
    "script -i profile": None,
    "pack -i profile": None,
    "record -q -e cpu-clock:u": None,
}
WRITERS = [f"{command} --format {name}" for command, names in FORMATS.items() if names
           for name in names.split()] + [command for command in FORMATS if not FORMATS[command]]
PROGRAM = as_argument(HOSTILE)


def arguments(writer, output):
    runs_program = writer.startswith(("stat", "record", "trace"))
    return [*writer.split(), "-o", output, *["--", f"./{PROGRAM}"] * runs_program]


def write_profile(folder):
    program = folder / PROGRAM
    main = int(re.search(r"(\w+) T main", run("nm", program).stdout)[1], 16)
    run(need("objcopy"), "--redefine-sym", f"main={PROGRAM}", program, folder / "renamed")
    recording = Recording().event()
    recording.string_feature(HOSTNAME, os.uname().nodename)
    recording.string_feature(ARCH, os.uname().machine)
    recording.comm(1, HOSTILE_COMM)
    recording.mmap(1, 0x400000, 0x100000, os.fsencode(folder / "renamed"))
    recording.mmap(1, 0x900000, 0x1000, b"/missing/" + HOSTILE)
    for time, ip in enumerate([main, main, 0x900010]):
        recording.sample(1, ip, 10**6 * (time + 1), 10**6, [CONTEXT_USER, ip, main + 1])
    recording.save(folder / "profile")


@pytest.fixture(scope="module")
def inputs(sonde_release, tmp_path_factory):
    """Recordings of each kind, and a store, in which threads, files and functions are hostile."""
    folder = tmp_path_factory.mktemp("inputs")
    source = folder / f"{PROGRAM}.c"
    source.write_bytes(b"int main(void) { return 0; } /* %s */\n" % HOSTILE.replace(b"\r", b""))
    run("gcc", "-g", "-no-pie", source, "-o", folder / PROGRAM)
    write_profile(folder)

    machine = Scheduler()
    machine.names[10] = HOSTILE[:15]
    for time, thread in enumerate([10, 11, 10, 0]):
        machine.wake(2 * time, 1, thread)
        machine.switch(2 * time + 1, 0, to=thread)
    machine.save(folder / "switches")

    calls = Calls()
    calls.comm(10, HOSTILE[:15])
    calls.call(0, 10, 0)
    calls.save(folder / "calls")

    accesses = memory.Memory()
    accesses.comm(memory.PID, HOSTILE[:15])
    accesses.map(memory.CODE, 4096, b"/missing/" + HOSTILE, code=True)
    accesses.map(memory.HEAP, 4096, b"/data/" + HOSTILE)
    accesses.access(memory.PID, memory.HEAP, memory.LOCAL_HITM, times=3)
    accesses.save(folder / "accesses")

    sonde_release("record", "-e", "page-faults:u", "-c", 1, "--", f"./{PROGRAM}", cwd=folder,
                  env=os.environ | {"SONDE_CACHE": str(folder / "store")})
    return folder


@pytest.fixture(autouse=True)
def among_inputs(scratch_directory, inputs, monkeypatch):
    for name in ("profile", "switches", "calls", "accesses", PROGRAM):
        shutil.copy(inputs / name, name)
    monkeypatch.setenv("SONDE_CACHE", str(inputs / "store"))


@pytest.mark.parametrize("writer", [writer for writer in WRITERS if not re.search(
    "^(pack|record|list|doctor)|pprof|perfetto", writer)])
def test_names_stay_text(sonde, writer):
    result = sonde(*arguments(writer, "-"), text=False)
    output, messages = result.stdout.decode(), result.stderr.decode()
    assert not re.search("[\0-\x08\x0b-\x1f\x80-\x9f]", output + messages)
    if writer.endswith("html"):
        assert "<Zq" not in output and output.rstrip().endswith("</html>")
    elif writer.endswith("svg"):
        assert "<Zq" in "".join(ElementTree.fromstring(output).itertext())
    elif writer.endswith("csv"):
        rows = list(csv.reader(io.StringIO(output)))
        assert len({len(row) for row in rows}) == 1
        assert not any(cell.startswith("=") for row in rows for cell in row)
    else:
        assert "Zq" in output
        if writer.endswith(("json", "chrome", "firefox")):
            json.loads(output)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_failure_to_write_is_named_and_damages_nothing(sonde_release, writer):
    def fails(output, **options):
        return sonde_release(*arguments(writer, output), status=1, **options).stderr

    Path("old").write_text("kept")
    Path("link").symlink_to("old")
    before = sorted(os.listdir())
    assert "File too large" in fails("link", preexec_fn=fill_the_disk)
    assert "no/out: No such file" in fails("no/out")
    with open("/dev/full", "wb") as full:
        assert "No space left" in fails("-", stdout=full)
    reader, orphan = os.pipe()
    os.close(reader)
    assert "Broken pipe" not in sonde_release(*arguments(writer, "-"), stdout=orphan).stderr
    os.close(orphan)
    assert Path("old").read_text() == "kept" and sorted(os.listdir()) == before


@pytest.mark.parametrize("words", ["--version", "help", "help report", "stat -h"])
def test_help_on_a_full_disk(sonde, words):
    with open("/dev/full", "wb") as full:
        assert "No space left" in sonde(*words.split(), stdout=full, status=1).stderr


def test_no_room_for_temporary_files(sonde):
    sonde("pack", "-i", "profile", "-o", "pack")
    assert "TMPDIR" in sonde("report", "-i", "pack", status=1, preexec_fn=fill_the_disk).stderr
    assert "file in absent: No such" in sonde("report", "-i", "pack", status=1,
                                              env=os.environ | {"TMPDIR": "absent"}).stderr


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("writer, new, replaced", [
    ("script -i profile", 0o666, 0o644), ("pack -i profile", 0o600, 0o600),
    ("record -q -e cpu-clock:u", 0o600, 0o600)])
def test_modes_and_links(sonde, writer, new, replaced):
    sonde(*arguments(writer, "out"), umask=0)
    assert mode("out") == new
    Path("out").write_text("old")
    os.chmod("out", 0o644)
    Path("link").symlink_to("out")
    sonde(*arguments(writer, "link"), umask=0)
    assert mode("out") == replaced and Path("link").is_symlink()
    assert Path("out").read_bytes() != b"old"


def test_dev_stdout_adds_to_a_log(sonde):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        sonde("script", "-i", "profile", "-o", "/dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\n" + sonde("script", "-i", "profile").stdout


def test_an_interrupted_command_leaves_nothing_behind(sonde):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    before = sorted(os.listdir())
    with sonde.start("script", "-i", "-", "-o", "out", stdin=subprocess.PIPE) as process:
        recording = Recording().event()
        recording.records = [recording.pack("IHH", 68, 0, 8)] * 100000
        # It is more than a pipe holds, so the command is under way once it has been taken.
        process.stdin.write(recording.pipe_bytes())
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and sorted(os.listdir()) == before


def test_runs_side_by_side_share_a_private_store(sonde_release, cc, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", "new store")
    shutil.copy(cc("known_faults.c", "-O0", "-g", "-pthread", "-Wl,-z,now"), "faults")
    runs = [sonde_release.start("record", "-q", "-e", "page-faults:u", "-c", 1, "-m", 16,
                                "--call-graph", "none", "-o", number, "--", "./faults", "name",
                                stderr=subprocess.PIPE, umask=0) for number in range(6)]
    for process in runs:
        assert b"store" not in process.communicate()[1] and process.returncode == 0
    os.unlink("faults")
    for number in range(6):
        assert " touch\n" in sonde_release("report", "-i", number).stdout
    assert [path for path in Path("new store").rglob("*") if mode(path) & 0o77] == []
