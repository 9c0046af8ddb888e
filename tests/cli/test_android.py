"""Libraries in APKs, simpleperf's recordings, and --app with this machine in a phone's place."""
import os
import shutil
import signal
import struct
import zipfile
from pathlib import Path
from subprocess import PIPE

import pytest

from support import android
from support.faults import read_folded
from support.perfdata import KERNEL, Recording
from support.remote import EVERY_FAULT, count_under, wait_until

TARGET = ("--target", "ssh://phone")

# It has the checks of simpleperf_app_runner, which the real one goes through.
SIMPLEPERF = """\
echo "$*" >arguments
[ "$3" = com.example.release ] || { echo "package isn't profileable from shell: $3" >&2; exit 1; }
trap 'cp made.data "$5"; exit' TERM
: >started
case $* in *--duration*) kill $$;; esac
while sleep 0.02; do :; done
"""


def periods(sonde, *flags):
    return read_folded(sonde("report", "--format", "folded", "--weight", "period", *flags).stdout)


@pytest.fixture
def phone(tmp_path, monkeypatch):
    """The working directory of a shell that is not root, and has no debuggable app."""
    folder = tmp_path / "phone"
    folder.mkdir()
    monkeypatch.setenv("SONDE_SSH",
                       f"cd {folder} && PATH=$PWD:$PATH exec env --default-signal sh #")
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(folder))
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    return folder


@pytest.fixture
def locked_phone(phone):
    programs = {"simpleperf": SIMPLEPERF, "id": "echo 2000\n",
                "run-as": 'echo "package not debuggable: $1" >&2; exit 1\n'}
    for name, text in programs.items():
        (phone / name).write_text("#!/bin/sh\n" + text)
        (phone / name).chmod(0o755)
    android.java_recording(android.FILES_2).save(phone / "made.data")
    return phone


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("target", [(), TARGET])
def test_libraries_in_an_apk_have_names_stacks_and_code(sonde, cc, phone, target, build_id):
    apk = phone / "base.apk"
    places = android.build_apk(apk, f"-Wl,--build-id={build_id}")
    sonde("record", *target, *EVERY_FAULT, "--", cc("apk_user.c"), apk, 50, *places)
    apk.unlink()
    assert count_under(sonde, "main", "game_entry", "draw") == 50
    assert count_under(sonde, "main", "sound_entry", "mix") == 50
    assert f"{apk}!/lib/abi/libsound.so" in sonde("script").stdout
    (function,) = sonde.json("annotate", "mix")["functions"]
    assert function["instructions"][-1]["kind"] == "return"


def test_perf_knows_only_the_offset_in_the_apk(sonde):
    apk = Path("base.apk").absolute()
    *_, offset, size, entry = android.build_apk(apk)
    recording = Recording().event()
    recording.comm(7, "app")
    recording.mmap(7, 0x10000, size, str(apk), offset=offset)
    recording.sample(7, 0x10000 + entry, 1)
    recording.save()
    assert periods(sonde) == {("app", "sound_entry"): 1}
    os.utime("perf.data", (1, 1))
    assert "changed since the recording" in sonde("report").stdout


def test_a_compressed_member_is_not_taken_for_code(sonde):
    with zipfile.ZipFile("base.apk", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as apk:
        apk.write("/bin/sh", "libsh.so")
    recording = Recording().event()
    recording.comm(7, "app")
    recording.mmap(7, 0x10000, 0x1000, os.path.abspath("base.apk"), offset=0x1000)
    recording.sample(7, 0x10010, 1)
    recording.save()
    assert periods(sonde) == {("app", "base.apk+0x1010"): 1}


@pytest.mark.parametrize("section", android.SECTIONS)
def test_java_methods_are_named_and_art_is_hidden(sonde, section):
    android.java_recording(section).save()
    assert periods(sonde) == {("game", "a.Game.main", "a.Game.step"): 1 + 2,
                              ("game", "a.Game.main", "draw"): 4,
                              ("game", "a.Game.main", "Thread_sleep"): 8,
                              ("game", "art::Heap::Collect"): 16}
    assert periods(sonde, "--machinery")[
        "game", "a.Game.main", "nterp", "a.Game.step", "nterp", "a.Game.step"] == 2
    report = sonde("report", "--no-children", "--sort", "dso")
    assert "[JIT app cache]" in report.stdout and "Warning" not in report.stdout + report.stderr


@pytest.mark.parametrize("source", [*android.SECTIONS, android.KALLSYMS])
def test_the_kernels_names_come_from_the_recording(sonde, source):
    recording, text = Recording().event(), 0xffffff8000000000
    if source == android.KALLSYMS:
        lines = "".join(f"{text + 16 * index:x} T f{index}\n" for index in range(4000))
        android.add_sized_record(recording, source, lines.encode())
    else:
        android.list_file(recording, source, "[kernel.kallsyms]", android.KERNEL_FILE,
                          [(text + 16 * 3900, 16, "f3900")])
    recording.mmap(-1, 0, 2**64 - 1, "[kernel.kallsyms]", misc=KERNEL)
    recording.comm(7, "app")
    recording.sample(7, text + 16 * 3900 + 4, 1, misc=KERNEL)
    recording.save()
    assert periods(sonde) == {("app", "f3900"): 1}


@pytest.mark.parametrize("type, piece_bytes", [(66, 65000), (android.TRACEPOINT_FORMATS, 65000),
                                               (android.TRACEPOINT_FORMATS, 1000)])
def test_tracepoints_have_their_fields(sonde, type, piece_bytes):
    android.scheduler_recording(type, piece_bytes).save()
    result = sonde("script")
    assert "sched:sched_switch" in result.stdout and "damaged" not in result.stderr
    assert sonde.json("sched", "timehist")["switches"][-1]["comm"] == "t42"


def test_a_cpu_that_came_online_has_its_samples_counted(sonde):
    recording = Recording().event().event(config=2)
    recording.comm(7, "app")
    recording.record(android.EVENT_IDS, struct.pack("<3Q", 1, 0, 9))
    recording.sample(7, 0x10, 1, period=5, event=8)
    recording.save()
    assert sum(periods(sonde).values()) == 5


def test_simpleperfs_own_recordings(sonde, corpus):
    def read(name, *flags):
        return periods(sonde, "-i", corpus / f"android/perf_with_{name}.data", *flags)

    assert ("call_memcpy", "memcpy") in read("symbols_for_nonzero_minvaddr_dso")
    compiled = read("jit_symbol")
    assert sum(compiled.values()) == 19227293
    assert compiled["BusyThread", "__start_thread", "__pthread_start", "java.lang.Thread.run",
                    "com.android.simpleperf.debuggable.MainActivity$1.run"] == 17889729
    names = {name for stack in read("interpreter_frames") for name in stack}
    assert {"PlayScene::DoFrame", "art::ProfileSaver::Run", "android.os.Looper.loop"} <= names
    assert "artMterpAsmInstructionStart" not in names
    assert any("artMterpAsmInstructionStart" in stack
               for stack in read("interpreter_frames", "--machinery"))


def test_simpleperf_records_a_profileable_app(sonde, locked_phone):
    sonde("record", *TARGET, "--app", "com.example.release", "-F", 500, "--duration", "1.5")
    assert (locked_phone / "arguments").read_text().endswith(
        " -f 500 -e cpu-clock:u --call-graph dwarf --duration 1.5\n")
    assert Path("perf.data").read_bytes() == (locked_phone / "made.data").read_bytes()
    assert not list(locked_phone.glob(".sonde-app-*"))


def test_ctrl_c_stops_simpleperf_and_keeps_its_recording(sonde, locked_phone):
    with sonde.start("record", *TARGET, "--app", "com.example.release", stderr=PIPE) as process:
        wait_until((locked_phone / "started").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert Path("perf.data").read_bytes() == (locked_phone / "made.data").read_bytes()


def test_what_an_app_does_not_allow_is_refused(sonde, locked_phone):
    shutil.copy(locked_phone / "made.data", "perf.data")
    release = (*TARGET, "--app", "com.example.release")
    assert "isn't profileable" in sonde("record", *TARGET, "--app", "com.bank", status=1).stderr
    assert Path("perf.data").read_bytes() == (locked_phone / "made.data").read_bytes()
    assert "not debuggable" in sonde("stat", *release, status=1).stderr
    assert "that takes -e" in sonde("record", *release, "--off-cpu", status=2).stderr
    assert "name of a package" in sonde("record", *TARGET, "--app", "a b", status=2).stderr
    assert "needs --target" in sonde("record", "--app", "com.bank", status=2).stderr
