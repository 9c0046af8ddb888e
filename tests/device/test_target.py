"""--target against dropbear and adbd, on devices that have only BusyBox."""
import json
import os
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from support.devlib import Target, parse_counts
from support.manual import code_blocks
from support.attached import cue
from support.fake_machine import write_machine
from support.remote import (AWKWARD_WORDS, EVERY_FAULT, check_known_faults, count_under,
                            stacks, states, wait_until)
from support.syscalls import counts
from support.tools import run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def programs(device, arch, *sources):
    folder = device.folders.mktemp("programs")
    compiler = {"arm64": "aarch64-linux-gnu-gcc", "armhf": "arm-linux-gnueabihf-gcc"}[arch]
    for source in sources:
        run(compiler, "-O0", "-g", "-pthread", Path(__file__).parents[1] / f"programs/{source}.c",
            "-o", folder / source)
    return list(folder.iterdir())


@pytest.fixture(scope="module")
def booted(device):
    with device.bare(programs(device, "arm64", "known_faults", "known_work", "fault_on_cue")) as it:
        yield it


def adopt(bare, monkeypatch):
    for name in ("SONDE_SSH", "ANDROID_ADB_SERVER_PORT", "ADB_EMU", "ADB_MDNS"):
        monkeypatch.setenv(name, bare.environment[name])


@pytest.fixture
def bare(booted, monkeypatch):
    adopt(booted, monkeypatch)
    return booted


def stat(sonde, target, *arguments):
    sonde("stat", "--target", target, "-o", "counts.json", *arguments)
    return json.loads(Path("counts.json").read_text())


def is_idle(bare):
    return bare.ssh("pidof sonde-agent fault_on_cue || echo none").stdout == "none\n"


def test_the_device_is_bare_and_its_host_key_is_checked(sonde, bare, monkeypatch):
    assert bare.ssh("! which scp sftp-server perf sonde").stdout == ""
    monkeypatch.setenv("SONDE_SSH", bare.environment["SONDE_SSH"] + " -o UserKnownHostsFile=none")
    result = sonde("stat", "--target", bare.ssh_target, "true", status=1)
    assert "Host key verification failed" in result.stderr


@pytest.mark.parametrize("way", ["adb_target", "ssh_target"])
def test_the_devices_pmu_counts_and_words_arrive_as_typed(sonde, bare, way):
    script = 'printf "%s\\0" "$@"; cat; exec taskset 1 /work/known_work instructions 50000000'
    result = sonde("stat", "--target", getattr(bare, way), "-o", "counts.json", "-e",
                   "armv8_pmuv3/inst_retired/u", "--", "sh", "-c", script, "sh", *AWKWARD_WORDS,
                   input="input")
    assert result.stdout.split("\0") == [*AWKWARD_WORDS, "input"]
    (counter,) = json.loads(Path("counts.json").read_text())["counters"]
    assert counter["value"] == pytest.approx(50e6, rel=0.2)


def test_metrics_and_arms_names_are_those_of_the_device(sonde, bare, monkeypatch):
    write_machine(Path("tables/data/pmu/cpu"), {
        "mapping.json": json.dumps({"0x41d08": {"name": "a72"}}),
        "specifications/a72.json": json.dumps({"events": {"WORK": {"code": "0x0008"}},
                                               "metrics": {"millions": {"formula": "WORK / 1e6"}}}),
    })
    monkeypatch.setenv("SONDE_TABLES", "tables")
    result = stat(sonde, bare.ssh_target, "-e", "L2D_CACHE_REFILL", "-M", "ipc,millions", "--",
                  "taskset", 1, "/work/known_work", "instructions", 50000000)
    assert result["counters"][0]["status"] == "not_supported"
    assert [metric["value"] for metric in result["metrics"]] == [
        pytest.approx(1, rel=0.01), pytest.approx(50, rel=0.2)]


def test_user_and_kernel_code_are_named_on_the_host(sonde, bare):
    sonde("record", "--target", bare.ssh_target, "-c", 20011, "--", "/work/known_faults")
    assert any({"main", "touch", "handle_mm_fault"} <= set(stack) for stack in stacks(sonde))
    # A clock may never find touch() itself running, while each of its faults is sampled there.
    sonde("record", "--target", bare.ssh_target, "-e", "page-faults", "-c", 1, "--",
          "/work/known_faults")
    (function,) = sonde.json("annotate", "touch")["functions"]
    assert function["arch"] == "arm64" and function["instructions"][-1]["kind"] == "return"


def test_the_scheduler_is_recorded(sonde, bare):
    sonde("sched", "record", "--target", bare.adb_target, "--", "sleep", "0.1")
    switches = sonde.json("sched", "timehist")["switches"]
    assert any(switch["comm"] == "sleep" and switch["wait_ns"] >= 99e6 for switch in switches)


def test_an_unprivileged_user_and_sudo(sonde, bare):
    user = bare.ssh_user_target
    bare.ssh(f"echo 2 >{PARANOID}")
    counts = stat(sonde, user, "-e", "page-faults,context-switches", "--", "sleep", "0.01")
    assert [counter["event"] for counter in counts["counters"]] == ["page-faults:u",
                                                                    "context-switches:u"]
    assert counts["counters"][1]["status"] != "counted"
    sonde("record", "--target", user, *EVERY_FAULT, "--", "/work/known_faults")
    check_known_faults(sonde)
    assert "paranoid" in sonde("stat", "--target", user, "-a", "true", status=1).stderr
    assert "neither sudo nor su" in sonde("doctor", "--target", user, "--sudo", status=1).stderr

    bare.ssh("cp /opt/su /bin/su; chmod 4755 /bin/su")
    assert stat(sonde, user, "--sudo", "-a", "-e", "cycles", "true")["counters"][0]["value"] > 0


def test_doctor_knows_android(sonde, bare):
    bare.ssh(f"echo 3 >{PARANOID}; mkdir -p /system/bin; touch /system/bin/setprop")
    try:
        advice = sonde("doctor", "--target", bare.ssh_user_target).stdout
    finally:
        bare.ssh("rm -r /system")
    assert "setprop security.perf_harden 0" in advice


@pytest.mark.parametrize("way", ["adb_target", "ssh_target"])
def test_ctrl_c_does_not_cut_the_connection(sonde, bare, way):
    with sonde.start("record", "--target", getattr(bare, way), *EVERY_FAULT, "--",
                     "/work/fault_on_cue", 1, 200, stdin=PIPE, stdout=PIPE,
                     start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        cue(process)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == 128 + signal.SIGINT
    assert count_under(sonde, "worker", "touch") == 200
    assert not sonde.json("report")["quality"]["partial_file"]


@pytest.mark.parametrize("way", ["ssh", "adb", "cable"])
def test_a_connection_that_is_cut(sonde, bare, monkeypatch, way):
    if way == "cable":
        monkeypatch.setenv("SONDE_REMOTE_TIMEOUT", "5")
    target = bare.adb_target if way == "adb" else bare.ssh_target
    with sonde.start("record", "--target", target, *EVERY_FAULT, "--", "/work/fault_on_cue", 1, 200,
                     stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        cue(process)
        wait_until(lambda: Path("perf.data").exists() and Path("perf.data").stat().st_size > 1000
                   and count_under(sonde, "worker", "touch") == 200)
        if way == "cable":
            with bare.unplugged():
                process.wait(timeout=60)
        else:
            getattr(bare, f"cut_{way}")()
        assert process.wait(timeout=60) == 1
        assert b"lost the connection" in process.stderr.read()
    assert sonde.json("report")["quality"]["partial_file"]
    assert count_under(sonde, "worker", "touch") == 200
    wait_until(lambda: is_idle(bare))


def test_a_labelled_run_survives_cuts_and_is_fetched_another_way(sonde, bare):
    sonde("remote", "start", "--target", bare.adb_target, "--label", "x", "record", "-a",
          *EVERY_FAULT)
    bare.cut_adb()
    bare.ssh("/work/known_faults")
    assert states(sonde, bare.ssh_target) == {"x": "running"}
    for verb, *rest in (("stop",), ("fetch", "-o", "perf.data")):
        sonde("remote", verb, "--target", bare.ssh_target, "--label", "x", *rest)
    check_known_faults(sonde)
    assert is_idle(bare)


def test_system_calls_are_counted_there_now_or_for_later(sonde, bare):
    work = ("--", "sh", "-c", "cd /absent; cd /absent; cd /; :")
    where = ("--target", bare.ssh_target, "--label", "x")
    sonde("syscalls", "--target", bare.ssh_target, "-o", "now.json", *work)
    sonde("remote", "start", *where, "syscalls", *work)
    wait_until(lambda: states(sonde, bare.ssh_target) == {"x": "finished"})
    sonde("remote", "fetch", *where, "-o", "later.json")
    for name in "now.json", "later.json":
        assert counts(json.loads(Path(name).read_text()))["chdir"] == (3, 2)

    sonde("remote", "start", *where, "sched", "record")
    bare.ssh("sleep 0.01")
    for verb, *rest in (("stop",), ("fetch", "-o", "perf.data"), ("remove",)):
        sonde("remote", verb, *where, *rest)
    assert "sleep" in {row["comm"] for row in sonde.json("sched", "map")["switches"]}


def test_the_manuals_harness(sonde, bare, monkeypatch):
    monkeypatch.setenv("PATH", f"{sonde.path.parent}:{os.environ['PATH']}")
    names = {"target": bare.ssh_target,
             "run_the_workload": lambda: bare.ssh("/work/known_work instructions 50000000")}
    (harness,) = [block for block in code_blocks("python") if "subprocess" in block]
    exec(harness, names)
    assert [counter["value"] > 50e6 for counter in names["counters"]] == [True, True]
    assert any(stack[0] == "known_work" for stack in stacks(sonde))
    for label in "counts", "profile":
        names["remote"]("remove", "--label", label)


def test_the_manuals_collector(sonde, bare, monkeypatch):
    monkeypatch.setenv("SONDE", str(sonde.path))
    login = f"adb -s {bare.adb_target.removeprefix('adb://')} shell"
    names = {"target": Target(login, is_rooted=True),
             "run_the_workload": lambda: bare.ssh("/work/known_work instructions 50000000")}
    (harness,) = [block for block in code_blocks("python") if "SondeCollector" in block]
    exec(harness, names)
    counted = parse_counts("results/perf_0.out")
    assert "'system wide'" in Path("results/perf_0.out").read_text()
    assert counted["instructions"] > 50e6
    names["collector"].reset()


def test_a_detached_run_groups_cpus(sonde, bare):
    flags = ("--target", bare.ssh_target, "--label", "nodes")
    sonde("remote", "start", *flags, "stat", "-a", "--per-socket", "--no-scale", "-e", "cpu-clock")
    sonde("remote", "stop", *flags)
    rows = sonde("remote", "fetch", *flags, "-x", ",", "-o", "-").stdout
    sonde("remote", "remove", *flags)
    assert [row.split(",")[1] for row in rows.splitlines() if row.startswith("S")] == ["2"]


def test_armhf_by_both_ways_and_a_report_once_it_is_off(sonde, device, monkeypatch):
    with device.bare(programs(device, "armhf", "known_faults"), arch="armhf") as bare:
        adopt(bare, monkeypatch)
        sonde("record", "--target", bare.ssh_target, "--target", bare.adb_target, *EVERY_FAULT,
              "--", "/work/known_faults")
        counts = stat(sonde, bare.adb_target, "-e", "page-faults", "--", "/work/known_faults")
    assert 650 < counts["counters"][0]["value"] < 850
    recordings = list(Path().glob("perf.*.data"))
    assert len(recordings) == 2
    for path in recordings:
        check_known_faults(sonde, path)
