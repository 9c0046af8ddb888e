"""Finding the processes to attach to, and telling processes apart by command line and cgroup."""
import json
import os
import shutil
import struct
from contextlib import ExitStack
from pathlib import Path
from signal import SIGUSR2

import pytest

from support import perfdata
from support.attached import attach, cue, finish, waiting
from support.packs import unpacked
from support.remote import EVERY_FAULT, wait_until

AWAIT_FACT = 'until grep -qas "^$0 1 $n" perf.data; do sleep 0.05; done'
WEB, DATABASE, POD = "abc1" + "0" * 60, "abc2" + "0" * 60, "f" * 64


@pytest.fixture(scope="module")
def on_cue(cc):
    return cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now")


@pytest.fixture(params=["here", "device"])
def target(request, tmp_path, monkeypatch):
    """The device is a shell on this machine."""
    Path("ssh").write_text("#!/bin/sh\nexec sh\n")
    Path("ssh").chmod(0o755)
    monkeypatch.setenv("SONDE_SSH", str(tmp_path / "ssh"))
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(tmp_path))
    return ["--target", "ssh://board"] if request.param == "device" else []


def touches(sonde, key, *flags):
    (event,) = sonde.json("report", "-S", "touch", "--sort", key, *flags)["events"]
    return {row[key]: row["samples"] for row in event["rows"]}


def record_cue(sonde, processes, *flags):
    recorder = attach(sonde, "record", *EVERY_FAULT, *flags)
    for process in processes:
        cue(process)
    return finish(recorder)


def test_children_that_run_already(sonde, on_cue, target):
    with waiting("sh", "-c", f"sh -c '{on_cue} 1 70; :'; :") as shell:
        said = record_cue(sonde, [shell], "-p", shell.pid, *target)
        assert "2 child processes are running already" in said and "--with-children" in said
        assert not touches(sonde, "cmdline")
        said = record_cue(sonde, [shell], "-p", shell.pid, "--with-children", *target)
        assert "running already" not in said
        assert touches(sonde, "cmdline") == {f"{on_cue} 1 70": 70}


def test_by_name(sonde, on_cue, target):
    """The names are longer than the kernel keeps, and differ only at their ends."""
    stem = f"cue_{os.getpid():012}_"
    with ExitStack() as stack:
        processes = [stack.enter_context(waiting(shutil.copy(on_cue, f"./{stem}{end}"), 1, count))
                     for end, count in (("a", 10), ("b", 20), ("c", 40))]
        record_cue(sonde, processes, "--name", f"^{stem}[ac]$", *target)
        assert touches(sonde, "pid") == {processes[0].pid: 10, processes[2].pid: 40}
        refusal = sonde("stat", "--name", f"{stem}x", *target, status=1).stderr
        assert f"did you mean '{stem}a'" in refusal


@pytest.mark.parametrize("command", [["stat"], ["record"], ["top"], ["trace"], ["calls", "-f", "f"],
                                     ["c2c", "record"]])
def test_every_command_that_attaches_looks_for_processes(sonde, command):
    assert "no process has a name" in sonde(*command, "--name", "^no such$", status=1).stderr


def test_flags_that_do_not_go_together(sonde):
    sonde("record", "--with-children", "--", "true", status=2)
    sonde("record", "--name", "(", status=2)
    sonde("record", "--name", "^no such$", "-a", status=2)
    refusal = sonde("stat", "-p", 2**31 - 1, "--with-children", status=1).stderr
    assert "there is no process" in refusal


def imitate(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_containers(sonde, on_cue, tmp_path, monkeypatch):
    """The processes are real. What /proc and the managers say of them is made up."""
    cgroups = [f"0::/system.slice/docker-{WEB}.scope",
               f"5:cpu:/docker/{WEB}/inner\n0::/",
               f"0::/machine.slice/libpod-{DATABASE}.scope/container",
               f"0::/machine.slice/libpod-conmon-{DATABASE}.scope",
               f"0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-{POD}.scope",
               "0::/lxc.payload.builder/init.scope",
               r"0::/machine.slice/machine-my\x2dbox.scope/payload"]
    root = tmp_path / "root"
    imitate(root, {
        f"var/lib/docker/containers/{WEB}/config.v2.json": json.dumps(
            {"MountPoints": {"/data": {"Name": "volume"}}, "ID": WEB, "Name": "/frontend"}),
        "var/lib/containers/storage/overlay-containers/containers.json": json.dumps(
            [{"id": "9" * 64, "names": ["stopped"]}, {"id": DATABASE, "names": ["db"]}]),
        f"var/log/containers/shop-5d_default_cart-api-{POD}.log": ""})
    (root / "sys").symlink_to("/sys")
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(root))

    def found(*flags):
        result = sonde.json("stat", "-e", "page-faults:u", "--per-thread", "--timeout", 10,
                            "-o", "-", "--container", *flags)
        return sorted(pids.index(counter["tid"]) for counter in result["counters"])

    with ExitStack() as stack:
        pids = [stack.enter_context(waiting(on_cue, 0, 0)).pid for _ in cgroups]
        # The last has ended by the time that it is attached to.
        for index, (pid, cgroup) in enumerate(zip([*pids, 2**31 - 1], [*cgroups, cgroups[0]])):
            imitate(root, {f"proc/{pid}/cgroup": cgroup + "\n",
                           f"proc/{pid}/stat": f"{pid} (job{index}) S" + " 1" * 30})
        assert found("frontend") == found("abc1") == found(WEB) == [0, 1]
        assert found("frontend", "--name", "job[12]") == [1]
        assert found("db") == [2]
        assert found("shop-5d") == found("cart-api") == [4]
        assert (found("builder"), found("my-box")) == ([5], [6])
    assert "several containers" in sonde("stat", "--container", "abc", status=2).stderr
    assert "did you mean 'frontend'?" in sonde("stat", "--container", "fronted", status=1).stderr
    for name in ("stopped", "volume"):
        assert "no running container" in sonde("stat", "--container", name, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_command_lines_tell_runs_of_one_program_apart(sonde, on_cue, flags):
    """Each run goes on until the recorder has its command line."""
    script = f"for n in 30 0050; do (echo; {AWAIT_FACT}) | {on_cue} 1 $n; done"
    sonde("record", *EVERY_FAULT, *flags, "--", "sh", "-c", script, on_cue)
    assert touches(sonde, "cmdline") == {f"{on_cue} 1 30": 30, f"{on_cue} 1 0050": 50}
    assert sonde("script", "-S", "touch", "-F", "tid", "--label",
                 f"cmdline={on_cue} 1 30").stdout.count("\n") == 30
    (cgroup,) = touches(sonde, "cgroup")
    assert f":{cgroup}\n" in Path("/proc/self/cgroup").read_text()

    sonde("pack", "-o", "plain.pack")
    assert b"1 0050" not in unpacked("plain.pack")
    assert touches(sonde, "cmdline", "-i", "plain.pack") == {"fault_on_cue [arguments unknown]": 80}
    sonde("pack", "-o", "whole.pack", "--command-line")
    assert touches(sonde, "cmdline", "-i", "whole.pack") == touches(sonde, "cmdline")


def test_a_command_line_that_is_late(sonde, cc):
    program = cc("late_arguments.c")
    sonde("record", *EVERY_FAULT, "--", "sh", "-c", f"n=late; ({AWAIT_FACT}) | $0 1 $n", program)
    (event,) = sonde.json("report", "--sort", "cmdline")["events"]
    assert f"{program} 1 late" in [row["cmdline"] for row in event["rows"]]


def test_each_file_of_a_flight_has_the_command_lines(sonde, on_cue):
    with waiting(on_cue, 1, 70) as process:
        recorder = attach(sonde, "record", *EVERY_FAULT, "-p", process.pid,
                          "--switch-output", "signal")
        cue(process)
        recorder.send_signal(SIGUSR2)
        wait_until(lambda: list(Path().glob("perf.data.2*")))
        cue(process)
        finish(recorder)
    assert [touches(sonde, "cmdline", "-i", path) for path in Path().glob("perf.data.2*")] == [
        {f"{on_cue} 1 70": 70}] * 2


def rows(sonde, key):
    (event,) = sonde.json("report", "--sort", key)["events"]
    return {row[key]: row["samples"] for row in event["rows"]}


def test_a_command_line_goes_with_its_exec(sonde):
    recording = perfdata.Recording().event()
    recording.fact("processes_version", "1")
    for fact in ("1 0 /jobs\nmake -j2", "2 30 /jobs/a\ncc a.c", "2 70 \ncc b.c", "damaged"):
        recording.fact("process", fact)
    recording.comm(1, "make")
    recording.fork(1, 2, time=10)
    recording.sample(2, 0x1000, 20)
    recording.comm(2, "cc", time=30, exec=True)
    recording.fork(2, 3, time=35)
    for pid in (2, 3):
        recording.sample(pid, 0x1000, 40)
    recording.comm(3, "as", time=45, exec=True)
    recording.sample(3, 0x1000, 46)
    recording.exit(2, 50)
    recording.fork(1, 2, time=60)
    recording.sample(2, 0x1000, 65)
    recording.comm(2, "cc", time=70, exec=True)
    recording.sample(2, 0x1000, 80)
    recording.save()
    assert rows(sonde, "cmdline") == {"make -j2": 2, "cc a.c": 2, "cc b.c": 1,
                                      "as [arguments unknown]": 1}
    assert rows(sonde, "cgroup") == {"/jobs": 2, "/jobs/a": 2, "N/A": 2}


def test_cgroups_as_perf_records_them(sonde):
    recording = perfdata.Recording(perfdata.USUAL_FIELDS | perfdata.CGROUP).event()
    for number, path in ((1, "/"), (7, "/web")):
        recording.sideband(19, struct.pack("<Q", number) + perfdata.padded(path), 0, 0, 0)
    for time, number in enumerate((1, 7, 7, 9), 1):
        recording.sample(5, 0x1000, time, tail=struct.pack("<Q", number))
    recording.save()
    assert rows(sonde, "cgroup") == {"/": 1, "/web": 2, "N/A": 1}
    assert "has no command lines" in sonde("report", "--sort", "cmdline", status=1).stderr
