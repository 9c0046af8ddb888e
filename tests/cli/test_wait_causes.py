"""What waits were for: locks, files and system calls, and the first look at wall-clock time."""
import re

import pytest

from support.perfdata import Recording
from support.syscalls import Traced, check_known_locks
from support.waits import MS, Waits

UNIT_MS = 150


def totals(document, key):
    return {row[key]: (row["waits"], row["total_ns"] // MS, row["max_ns"] // MS)
            for row in document["waits"]}


def test_slices_make_whole_waits(sonde):
    waits = Waits()
    waits.wait(10, 0, 120, b"futex", 0x5000)
    waits.wait(10, 121, 30, b"futex", 0x5000)
    waits.wait(10, 152, 1, b"futex", 0x5000, flags=3)
    waits.wait(20, 0, 70, b"futex", 0x5000)
    waits.wait(20, 71, 10, b"read", 4, b"/tmp/\x1b[2J")
    waits.wait(20, 82, 5, b"read", 9)
    waits.wait(20, 90, 2, b"", flags=0)
    waits.wait(20, 95, 3, b"futex", 0x5000, version=2)
    waits.save()
    locks = sonde.json("report", "--sort", "lock")
    assert totals(locks, "lock") == {"0x5000 [pid 10]": (3, 151, 120),
                                     "0x5000 [pid 20]": (1, 70, 70)}
    assert [row["estimated_waits"] for row in locks["waits"]] == [1, 0]
    assert (locks["unknown_waits"], locks["unknown_waits_ns"]) == (2, 5 * MS)
    assert totals(sonde.json("report", "--sort", "syscall"), "syscall") == {
        "futex": (4, 221, 120), "read": (2, 15, 10)}
    assert totals(sonde.json("report", "--sort", "file", "--label", "syscall=read"), "file") == {
        "/tmp/\x1b[2J": (1, 10, 10), "fd 9": (1, 5, 5)}
    assert re.search(r"151.00 ms +~3 +120.00 ms +0x5000", sonde("report", "--sort", "lock").stdout)
    assert re.findall(r"~\d+", sonde("report", "--tid", 10).stdout) == ["~3"]
    assert "~" not in sonde("report", "--tid", 20).stdout
    for flags in [(), ("--sort", "file")]:
        text = sonde("report", *flags).stdout
        assert r"/tmp/\x1b[2J" in text and "\x1b" not in text


def test_idle_threads_are_left_out_unless_they_are_all_there_is(sonde):
    waits = Waits()
    for tid, name in (10, "busy"), (11, "pool"), (12, "pool"), (13, "poller"), (14, "reader"):
        waits.comm(tid, name)
    waits.run(10, 0, 1000)
    for tid in 11, 12:
        waits.wait(tid, 0, 1000, b"futex", 0x5000)
    for start in range(0, 1000, 100):
        waits.wait(13, start, 99, b"epoll_wait", 3)
        waits.wait(14, start, 99, b"read", 3)
    text = sonde("report", "-i", waits.save()).stdout
    assert re.findall(r"^ *[\d.]+% .* (busy|pool|poller|reader) ", text, re.M) == ["busy", "reader"]
    assert "3 threads that only idled, for 2.99 s in all (2 pool, 1 poller)" in text
    assert "idled" not in sonde("report", "--comms", "pool").stdout
    assert "pool" in sonde("report", "--children").stdout


@pytest.mark.parametrize("flags", [("--label", "state=blocked"), ("--focus", "blocked"),
                                   ("--ignore", "unknown"), ("--hide", "unknown"),
                                   ("-S", "[blocked]")])
def test_a_thread_is_not_idle_because_its_work_was_filtered_out(sonde, flags):
    waits = Waits()
    waits.comm(10, "worker")
    waits.comm(11, "reader")
    for start in range(0, 1000, 100):
        waits.wait(10, start, 80, b"futex", 0x5000)
        waits.run(10, start + 80, 20)
        waits.wait(11, start, 99, b"read", 3)
    text = sonde("report", "-i", waits.save(), *flags).stdout
    assert re.search(r" 800.00 ms +10 .* worker ", text) and "idled" not in text


def test_a_librarys_own_thread_waits_in_that_library(sonde):
    waits = Waits()
    waits.comm(10, "packer")
    waits.mmap(10, 0x10000, 0x1000, "/usr/lib/absent/libc.so.6")
    waits.mmap(10, 0x20000, 0x1000, "/usr/lib/absent/libpack.so.5")
    waits.wait(10, 0, 100, b"futex", 0x5000, frames=[0x10100, 0x10200, 0x20100, 0x10300])
    assert re.search(r"blocked +\S*libpack", sonde("report", "-i", waits.save()).stdout)


def test_the_kernels_contention_tracepoints_are_paired(sonde):
    fields = {"lock_addr": "q", "flags": "i"}
    machine = Traced("lock", {"contention_begin": fields, "contention_end": fields})
    for name, time, tid, lock in [("end", 0, 10, 1), ("begin", 1000, 10, 1), ("begin", 2000, 10, 1),
                                  ("begin", 3000, 10, 2), ("end", 4000, 10, 2),
                                  ("begin", 5000, 11, 1), ("end", 8000, 10, 1),
                                  ("end", 9000, 11, 1), ("begin", 9500, 11, 2)]:
        machine.hit(f"contention_{name}", time, tid, lock_addr=-lock)
    assert totals(sonde.json("report", "-i", machine.save(), "--sort", "lock"), "lock") == {
        "0xffffffffffffffff [kernel]": (2, 11, 7), "0xfffffffffffffffe [kernel]": (1, 1, 1)}


def test_a_recording_without_causes_is_refused(sonde):
    Recording().event().save()
    assert "record --off-cpu" in sonde("report", "--sort", "lock", status=1).stderr


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [(), ("-e", "cpu-clock:u")], ids=["as allowed", "from outside"])
def test_a_program_whose_waits_are_known(sonde, cc, flags):
    program = cc("known_locks.c", "-O1", "-pthread")
    port = int(sonde("record", "--off-cpu", *flags, "--", program, UNIT_MS).stdout)
    check_known_locks(sonde.json("report", "--sort", "lock"), UNIT_MS)
    files = " ".join(totals(sonde.json("report", "--sort", "file"), "file"))
    assert "/jobs" in files and re.search(rf"tcp 127.0.0.1:\d+->127.0.0.1:{port}\b", files)
    text = sonde("report").stdout
    assert re.search(r" 1 .* blocked +enqueue +futex queue_lock$", text, re.M)
    assert "(4 pool)" in text and " 0.00%" not in text.split("Below")[0]
