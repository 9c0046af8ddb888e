"""A device with the refusals of a phone that has no root. Its plain user stands for adb's shell."""
import json
from pathlib import Path
from subprocess import PIPE

import pytest

from support import android
from support.remote import EVERY_FAULT, stacks
from support.tools import PROGRAMS, run

pytestmark = pytest.mark.device

COMPILER = "aarch64-linux-gnu-gcc"
GAME = "com.example.game"

LOCK_DOWN = f"""
set -e
echo 2 >/proc/sys/kernel/perf_event_paranoid
find /sys/bus/event_source/devices/*/ -type f | xargs chmod 600
mount -o remount,hidepid=2 /proc
cp /work/pretend_run_as /bin/run-as; chmod 4755 /bin/run-as
mkdir -p /data/data/{GAME}/code_cache /data/app
chown -R 10123:10123 /data/data/{GAME}; chmod 700 /data/data/{GAME}
chown user /data/local/tmp; chmod 771 /data/local/tmp
cp /work/base.apk /data/app
for name in {GAME} {GAME}:sound {GAME}s; do cp /work/apk_user /bin/$name; done
"""


@pytest.fixture(scope="module")
def booted(device):
    folder = device.folders.mktemp("phone")
    for name in ("apk_user", "pretend_run_as"):
        run(COMPILER, "-D_GNU_SOURCE", PROGRAMS / f"{name}.c", "-o", folder / name)
    places = android.build_apk(folder / "base.apk", compiler=COMPILER)
    with device.bare(list(folder.iterdir())) as phone:
        phone.ssh(LOCK_DOWN)
        phone.game, phone.sound = places[:3], places[3:]
        yield phone


@pytest.fixture
def phone(booted, monkeypatch):
    monkeypatch.setenv("SONDE_SSH", booted.environment["SONDE_SSH"])
    yield booted
    booted.ssh(f"pids=$(pidof {GAME} {GAME}:sound {GAME}s); kill $pids 2>/dev/null; "
               "for pid in $pids; do while [ -s /proc/$pid/exe ]; do usleep 9000; done; done")


def launch(phone, name, place):
    """Its parent stays, as the zygote does."""
    words = f"run-as {GAME} {name} /data/app/base.apk 0 {' '.join(map(str, place))}"
    phone.ssh(f"rm -f pid; sh -c '{words} & echo $! >pid; wait' </dev/null >/dev/null 2>&1 & "
              "until [ -s pid ] && grep -q apk /proc/$(cat pid)/maps; do usleep 9000; done")


def test_events_need_no_file_of_a_pmu(sonde, phone):
    sonde("stat", "--target", phone.ssh_user_target, "-o", "counts.json", "-e",
          "cycles,raw-cpu-cycles", "--", "true")
    counters = json.loads(Path("counts.json").read_text())["counters"]
    assert [counter["event"] for counter in counters] == ["cycles:u", "raw-cpu-cycles:u"]
    assert all(counter["value"] > 0 for counter in counters)


def test_a_debuggable_app_is_awaited_and_recorded_in_all_its_processes(sonde, phone):
    record = ("record", "--target", phone.ssh_user_target, "--app", GAME, *EVERY_FAULT,
              "--duration", 1)
    with sonde.start(*record, stderr=PIPE) as process:
        assert b"waiting for" in process.stderr.readline()
        launch(phone, GAME, phone.game)
        assert process.wait() == 0, process.stderr.read()
    assert any(stack[-3:] == ("main", "game_entry", "draw") for stack in stacks(sonde))

    launch(phone, f"{GAME}:sound", phone.sound)
    launch(phone, f"{GAME}s", phone.game)
    sonde(*record)
    assert {(stack[0], stack[-1]) for stack in stacks(sonde) if stack[-1] in ("draw", "mix")} == {
        (GAME[:15], "draw"), (GAME[:15], "mix")}
    assert len(set(sonde("script", "-F", "pid").stdout.split())) == 2


def test_a_process_that_starts_later_is_recorded(sonde, phone):
    launch(phone, GAME, phone.game)
    with sonde.start("record", "--target", phone.ssh_user_target, "--app", GAME, *EVERY_FAULT, "--",
                     "sh", "-c", "echo ready; read line; sleep 0.5", stdin=PIPE, stdout=PIPE,
                     stderr=PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        launch(phone, f"{GAME}:sound", phone.sound)
        assert any(b"started meanwhile" in line for line in process.stderr)
        process.communicate(b"\n")
    assert any(stack[-3:] == ("main", "sound_entry", "mix") for stack in stacks(sonde))


def test_a_detached_run_is_kept_in_the_apps_folder(sonde, phone):
    launch(phone, GAME, phone.game)
    flags = ("--target", phone.ssh_user_target, "--app", GAME, "--label", "run")
    sonde("remote", "start", *flags, "record", *EVERY_FAULT)
    phone.ssh(f"sleep 0.2; ls -d /data/data/{GAME}/code_cache/.sonde-10123/runs/run")
    sonde("remote", "stop", *flags)
    sonde("remote", "fetch", *flags, "-o", "perf.data")
    assert any(stack[-3:] == ("main", "game_entry", "draw") for stack in stacks(sonde))


def test_other_apps_are_refused(sonde, phone):
    stat = ("stat", "--target", phone.ssh_user_target, "--app")
    assert "not installed" in sonde(*stat, "com.example.none", status=1).stderr
    assert "not debuggable" in sonde(*stat, "com.example.release", status=1).stderr
