"""Root reads and writes nothing on another user's word that this user could not."""
import os
import re
import shutil
import struct
import tempfile
import time
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
from support.packs import unpacked
from support.tools import PROGRAMS, need, run

USER, THIRD_USER = 61234, 61235
LINE = "10000000 100 %s\n"
SAMPLING = ("-e", "cpu-clock:u", "--call-graph", "none")


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """One that other users can enter, with a `home` of USER's and a `private` file of root's."""
    if os.geteuid():
        pytest.skip("acting as two users takes root")
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        monkeypatch.chdir(path)
        monkeypatch.setenv("SONDE_CACHE", f"{path}/store")
        os.chmod(path, 0o755)
        os.mkdir("home")
        os.chown("home", USER, USER)
        Path("private").write_text(LINE % "for_root_alone")
        os.chmod("private", 0o600)
        yield Path(path)


def give(path, user=USER):
    os.lchown(path, user, user)
    return path


def link(path, target):
    os.symlink(os.path.abspath(target), path)
    return give(path)


@pytest.fixture
def jit(cc):
    """USER's process, with the path of its perf map."""
    Path("home/jit-1.dump").write_text("x")
    with waiting(shutil.copy(cc("made_code.c", "-O1"), "."), os.path.abspath("home/jit-1.dump"),
                 user=USER, group=USER, extra_groups=[]) as process:
        process.map = Path(f"/tmp/perf-{process.pid}.map")
        process.map.unlink(missing_ok=True)
        yield process
    process.map.unlink(missing_ok=True)


def record(sonde, process):
    recorder = attach(sonde, "record", *SAMPLING, "-p", process.pid)
    cue(process)
    return finish(recorder)


def all_that_is_shown(sonde):
    sonde("pack", "--all", "-o", "a.pack")
    return sonde("report").stdout + unpacked("a.pack").decode("latin-1")


def test_the_users_own_map_is_used(sonde, jit):
    jit.map.write_text(LINE % "own_name")
    give(jit.map)
    record(sonde, jit)
    assert "own_name" in sonde("report").stdout


@pytest.mark.parametrize("is_alive", [True, False])
@pytest.mark.parametrize("trap", ["link", "hard link", "linked dump", "linked folder"])
def test_a_file_of_roots_is_not_read_for_the_user(sonde, jit, trap, is_alive):
    header = struct.pack("=6I2Q", 0x4a695444, 1, 40, 0, 0, 1, 0, 0)
    load = struct.pack("=2I4Q", 1, 1, 0x10000000, 0x10000000, 16, 1) + b"for_root_alone" + bytes(17)
    os.mkdir("roots", 0o700)
    Path("roots/jit-1.dump").write_bytes(header + struct.pack("=2IQ", 0, 16 + len(load), 0) + load)
    os.utime("private")
    recorder = attach(sonde, "record", *SAMPLING, "-p", jit.pid)
    if trap == "link":
        link(jit.map, "private")
    elif trap == "hard link":
        os.link("private", jit.map)
    elif trap == "linked dump":
        os.unlink("home/jit-1.dump")
        link("home/jit-1.dump", "roots/jit-1.dump")
    else:
        shutil.rmtree("home")
        link("home", "roots")
    cue(jit)
    finish(recorder)
    if not is_alive:
        jit.communicate()
    assert "for_root_alone" not in all_that_is_shown(sonde)


@pytest.mark.parametrize("owner, age_seconds", [(THIRD_USER, 0), (USER, 3600), (0, 3600)])
@pytest.mark.parametrize("is_alive", [True, False])
def test_a_map_that_another_process_left_names_nothing(sonde, jit, owner, age_seconds, is_alive):
    jit.map.write_text(LINE % "left_behind")
    os.utime(give(jit.map, owner), (0, time.time() - age_seconds))
    record(sonde, jit)
    if not is_alive:
        jit.communicate()
    assert "left_behind" not in all_that_is_shown(sonde)


def test_holes_in_a_map_take_no_memory(sonde_release, jit):
    with open(jit.map, "w") as file:
        file.seek(450 << 20)
        file.write(LINE % "between_holes")
        file.truncate(900 << 20)
    give(jit.map)
    recorder = attach(sonde_release, "record", "-e", "cpu-clock:u", "-p", jit.pid)
    for _ in range(10):
        cue(jit)
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())[1]
    finish(recorder)
    assert int(peak_kb) < 100_000
    assert "between_holes" in sonde_release("report").stdout


@pytest.mark.parametrize("command", [
    ("record", "-o", "PATH", "--", "true"), ("report", "-o", "PATH"),
    ("stat", "-o", "PATH", "--", "true"), ("pack", "-o", "PATH"),
], ids=lambda words: words[0])
def test_output_goes_only_where_the_owner_of_a_link_could_write(sonde, folder, command):
    def write(path, status):
        return sonde(*(path if word == "PATH" else word for word in command), status=status)

    sonde("record", *SAMPLING, "--", "true")
    before = set(os.listdir())
    link("home/to_folder", folder)
    os.mkfifo("home/pipe")
    for path in (link("home/to_file", "private"), link("home/to_nothing", "absent"),
                 "home/to_folder/private", "home/to_folder/absent", give("home/pipe")):
        assert "another user's" in write(path, 1).stderr
    assert Path("private").read_text() == LINE % "for_root_alone"
    assert set(os.listdir()) == before

    write(link("home/to_own", "home/own"), 0)
    assert os.path.islink("home/to_own") and os.path.getsize("home/own")


@pytest.mark.parametrize("from_store", [False, True])
@pytest.mark.parametrize("owner, is_shown", [(0, False), (USER, True)])
def test_a_users_program_cannot_name_roots_file_as_its_source(sonde, owner, is_shown, from_store):
    source = Path("source.c")
    source.write_text((PROGRAMS / "named_code.c").read_text().replace("\n", " // hush\n"))
    source.chmod(0o600)
    give(source, owner)
    run(need("gcc"), "-g", "-O1", source, "-o", "home/app")
    sonde("record", *SAMPLING, "--", give("home/app"))
    if from_store:
        os.unlink("home/app")
    result = sonde("annotate", "exported", "--full")
    assert ("hush" in result.stdout) == is_shown
    assert ("another user's program" in result.stdout + result.stderr) != is_shown
