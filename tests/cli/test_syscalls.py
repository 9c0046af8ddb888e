"""sonde syscalls on generated recordings, and without tracepoints."""
import json
import random
import re
from pathlib import Path

import pytest

from support.fake_machine import write_machine
from support.perfdata import Recording
from support.scheduler import nanoseconds
from support.syscalls import Calls, by_name, counts
from support.tools import run

READ, WRITE, MMAP, SIGRETURN, CLONE, EXECVE, EXIT_GROUP = 0, 1, 9, 15, 56, 59, 231


def read(sonde, calls, *flags):
    return sonde.json("syscalls", "-i", calls.save(), *flags)


def test_counts_errors_and_times_by_process(sonde):
    calls = Calls()
    calls.comm(10, "server")
    calls.comm(20, "client")
    for index in range(200):
        calls.call(1000 * index, 10, READ, length=index + 1, result=-11 if index < 3 else 5)
    calls.call(300_000, 20, READ, length=7, result=-512)
    calls.call(300_100, 20, MMAP, result=-4096)
    document = read(sonde, calls)
    assert counts(document) == {"read": (201, 4), "mmap": (1, 0)} and document["complete"]
    row = by_name(document)["read"]
    assert row["errors_by_errno"] == {"EAGAIN": 3, "ERESTARTSYS": 1}
    assert (row["total_ns"], row["max_ns"]) == (20_107_000, 200_000)
    assert row["p99_ns"] == pytest.approx(198_000, rel=0.01)
    assert [(process["comm"], counts(process)["read"]) for process in document["processes"]] == [
        ("server", (200, 3)), ("client", (1, 1))]
    assert re.search(r"201 +4 +20.11 ms .* 200.00 us +read +3 EAGAIN, 1 ERESTARTSYS",
                     sonde("syscalls", "-i", "perf.data").stdout)


@pytest.mark.parametrize("arch, order, highest_mapping, name", [
    ("x86_64", "<", 1 << 40, "uname"), ("x86_64", "<", 1 << 31, "dup2"),
    ("aarch64", "<", 1 << 40, "read"), ("aarch64", "<", 1 << 31, "dup2"),
    ("riscv64", "<", 1 << 37, "read"), ("s390x", ">", 1 << 40, "dup2"),
    ("armv7l", "<", 1, "dup2"), ("vax", "<", 1 << 40, "syscall_63")])
def test_numbers_are_those_of_the_recorded_process(sonde, arch, order, highest_mapping, name):
    calls = Calls(arch, order)
    calls.mmap(10, highest_mapping, 4096, "[vdso]")
    calls.call(0, 10, 63)
    assert counts(read(sonde, calls)) == {name: (1, 0)}
    for event in sonde.json("report", "--sort", "syscall")["events"]:
        assert [row["syscall"] for row in event["rows"]] == [name]


def test_names_agree_with_this_machines_headers(sonde):
    macros = run("cc", "-dM", "-E", "-include", "sys/syscall.h", "-xc", "/dev/null").stdout
    numbers = {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)$", macros, re.M)
               if not name.startswith("exit") and name not in ("syscalls", "arch_specific_syscall")}
    calls = Calls(run("uname", "-m").stdout.strip())
    for number in numbers.values():
        calls.call(10 * number, 10, number)
    assert len(numbers) > 250 and set(counts(read(sonde, calls))) == set(numbers)


def test_a_call_counts_when_it_returns_to_its_thread(sonde):
    calls = Calls()
    calls.pids[11] = 10
    calls.comm(10, "app", nanoseconds(0), exec=True)
    calls.leave(1, 10, EXECVE)
    calls.enter(2, 10, CLONE)
    calls.fork(10, 10, nanoseconds(3), tid=11)
    calls.leave(4, 11, CLONE)
    calls.leave(5, 10, CLONE, 11)
    calls.enter(6, 10, SIGRETURN)
    calls.leave(7, 10, -1)
    calls.enter(10, 11, READ)
    calls.enter(20, 10, EXIT_GROUP)
    calls.leave(30, 11, READ, -512)
    document = read(sonde, calls)
    assert counts(document) == {"execve": (1, 0), "clone": (1, 0), "rt_sigreturn": (1, 0)}
    rows = by_name(document)
    assert (rows["execve"]["untimed"], rows["execve"]["total_ns"]) == (1, 0)
    assert (rows["read"]["unfinished"], rows["read"]["unfinished_ns"]) == (1, 20_000)
    assert "exit_group" not in rows


def test_a_loss_makes_every_figure_a_bound_and_no_call_long(sonde):
    calls = Calls()
    calls.call(0, 10, READ)
    calls.enter(10, 10, READ)
    calls.lose(900, 0, 40)
    calls.leave(1000, 10, READ)
    document = read(sonde, calls)
    (row,) = document["syscalls"]
    assert (document["complete"], document["lost_records"], row["at_least"]) == (False, 40, True)
    assert row["max_ns"] == 1000
    text = sonde("syscalls", "-i", "perf.data")
    assert re.search(r"^ *>=2 .* read", text.stdout, re.M) and "lower bound" in text.stderr


def test_each_call(sonde):
    calls = Calls()
    calls.comm(10, b"a\x1bb")
    calls.enter(0, 10, WRITE, 1, 0x7f0000001000, 5)
    calls.leave(3, 10, WRITE, -32)
    calls.enter(9, 10, EXIT_GROUP)
    first, last = read(sonde, calls, "--each")["each"]
    assert first == {"name": "write", "pid": 10, "tid": 10, "comm": "a\x1bb", "start_ns": 10**9,
                     "arguments": ["0x1", "0x7f0000001000", "0x5", "0x0", "0x0", "0x0"],
                     "duration_ns": 3000, "result": -32, "error": "EPIPE"}
    assert last["name"] == "exit_group" and "result" not in last
    line = sonde("syscalls", "-i", "perf.data", "--each").stdout.splitlines()[0]
    assert line.split(maxsplit=5) == ["1.000000", "3.00", "us", r"a\x1bb", "10",
                                      "write(1, 0x7f0000001000, 5, 0, 0, 0) = -1 EPIPE"]


def test_damage_never_crashes(sonde):
    calls, dice = Calls(), random.Random(1)
    for index in range(20):
        calls.call(10 * index, 10, index)
    whole = calls.file_bytes()
    for _ in range(12):
        data = bytearray(whole)
        for _ in range(8):
            data[dice.randrange(400, len(data))] = dice.randrange(256)
        Path("perf.data").write_bytes(data)
        assert sonde("syscalls", "-i", "perf.data", "--each", status=None).returncode in (0, 1)


def test_what_is_refused(sonde):
    assert "has no system calls" in sonde("syscalls", "-i", Recording().event().save(),
                                          status=1).stderr
    for flags in [(), ("-C", 0), ("-i", "perf.data", "true")]:
        assert not sonde("syscalls", *flags, status=2).stdout


def test_without_tracepoints_it_gives_the_time_spent_waiting(sonde, tmp_path, monkeypatch):
    online = {"sys/devices/system/cpu/online": Path("/sys/devices/system/cpu/online").read_text()}
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(write_machine(tmp_path / "machine", online)))
    result = sonde("syscalls", "-o", "out.json", "--", "sh", "-c", "sleep 0.3; exit 7", status=7)
    assert "calls are not counted" in result.stderr
    document = json.loads(Path("out.json").read_text())
    row = by_name(document)["clock_nanosleep"]
    assert document["measures"] == "waits" and (row["calls"], row["waits"]) == (None, 1)
    assert row["total_ns"] == row["max_ns"] > 0.2e9
    assert "tracepoints" in sonde("syscalls", "--each", "true", status=1).stderr
