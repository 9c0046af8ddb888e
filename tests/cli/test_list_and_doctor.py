"""sonde list and sonde doctor, as far as they need no PMU or privileges."""
import os

from support.fake_machine import ONLINE, write_machine


def names(document):
    return [event["name"] for event in document["events"]]


def test_list_has_the_software_events(sonde):
    events = {event["name"]: event for event in sonde.json("list", "software")["events"]}
    assert events["page-faults"]["status"] in ("available", "user_only")
    assert events["page-faults"]["alias"] == "faults"
    assert {event["kind"] for event in events.values()} == {"software"}


def test_list_filters_by_part_or_pattern(sonde):
    assert names(sonde.json("list", "TASK-CL", "m??or-faults")) == [
        "task-clock", "minor-faults", "major-faults"]


def test_list_says_when_nothing_matches(sonde):
    result = sonde("list", "nonesuch")
    assert result.stdout == "" and "no event matches" in result.stderr


def examine(sonde, root, files):
    write_machine(root, {**ONLINE, **files})
    document = sonde.json("doctor", env={**os.environ, "SONDE_MACHINE_ROOT": str(root)})
    return {check["id"]: (check["status"], check["fix"]) for check in document["checks"]}


def test_doctor_gives_a_command_for_each_gap(sonde, tmp_path):
    checks = examine(sonde, tmp_path, {
        "proc/sys/kernel/perf_event_paranoid": 2,
        "proc/sys/kernel/perf_event_mlock_kb": 16,
        "proc/sys/kernel/perf_event_max_sample_rate": 1000,
        "proc/self/limits": "Max open files 100 200 files\nMax locked memory 65536 65536 bytes",
        "proc/kallsyms": "0000000000000000 T _text\n0000000000000000 T acct",
        "proc/mounts": "none /sys/fs/cgroup cgroup2 rw 0 0",
    })
    assert checks["system_wide"] == ("blocked", "sudo sysctl kernel.perf_event_paranoid=0")
    assert checks["cgroups"] == checks["system_wide"]
    assert checks["tracepoints"] == ("blocked", "sudo mount -t tracefs nodev /sys/kernel/tracing")
    assert checks["kernel_symbols"] == (
        "blocked", "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1")
    assert checks["locked_memory"] == ("limited", "sudo sysctl kernel.perf_event_mlock_kb=516")
    assert checks["open_files"] == ("limited", "sudo prlimit --pid $$ --nofile=1024")
    assert checks["sample_rate"] == (
        "limited", "sudo sysctl kernel.perf_event_max_sample_rate=4000")
    assert checks["bpf"] == checks["branch_trace"] == ("absent", None)


def test_doctor_knows_android(sonde, tmp_path):
    checks = examine(sonde, tmp_path, {"proc/sys/kernel/perf_event_paranoid": 3,
                                       "system/bin/setprop": ""})
    assert checks["system_wide"] == ("blocked", "adb shell setprop security.perf_harden 0")


def test_doctor_writes_text(sonde):
    lines = sonde("doctor").stdout.splitlines()
    assert os.uname().release in lines[0]
    assert lines[2].split()[:3] == ["ok", "Own", "programs"]
