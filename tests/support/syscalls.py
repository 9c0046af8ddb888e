"""Generated recordings of system calls, and what known_syscalls.c and known_locks.c give."""
import re
import struct

from support.perfdata import ARCH, padded
from support.scheduler import TRACING_DATA, Scheduler

EVENT_DESCRIPTION = 12
CALL_FIELDS = {"sys_enter": {"id": "q", "args": "48s"}, "sys_exit": {"id": "q", "ret": "q"}}


class Traced(Scheduler):
    """The tracepoints of another system than the scheduler."""

    def __init__(self, system, fields, order="<"):
        super().__init__(fields=fields, order=order)
        self.features[TRACING_DATA] = self.features[TRACING_DATA].replace(
            b"sched\0", system.encode() + b"\0")
        names = [padded(f"{system}:{name}") for name in fields]
        self.features[EVENT_DESCRIPTION] = self.pack("II", len(names), 128) + b"".join(
            attr + self.pack("II", 1, len(name)) + name + self.pack("Q", index + 1)
            for index, (attr, name) in enumerate(zip(self.attrs, names)))

    def hit(self, tracepoint, time, tid, **values):
        self.current[0] = tid
        self.trace(tracepoint, time, 0, **values)


class Calls(Traced):
    def __init__(self, arch="x86_64", order="<"):
        super().__init__("raw_syscalls", CALL_FIELDS, order)
        self.string_feature(ARCH, arch)

    def enter(self, time, tid, number, *arguments):
        words = struct.pack(f"{self.order}6q", *arguments, *[0] * (6 - len(arguments)))
        self.hit("sys_enter", time, tid, id=number, args=words)

    def leave(self, time, tid, number, result=0):
        self.hit("sys_exit", time, tid, id=number, ret=result)

    def call(self, time, tid, number, length=1, result=0):
        self.enter(time, tid, number)
        self.leave(time + length, tid, number, result)


def by_name(document):
    return {row["name"]: row for row in document["syscalls"]}


def counts(document):
    return {row["name"]: (row["calls"], row["errors"]) for row in document["syscalls"]
            if row["calls"]}


def strace_counts(summary):
    """From `strace -c -U name,calls,errors`, which has a table for each word size."""
    total = {}
    for name, calls, errors in re.findall(r"^(\w+) +(\d+) *(\d*)$", summary, re.M):
        before = total.get(name, (0, 0))
        total[name] = before[0] + int(calls), before[1] + int(errors or 0)
    del total["total"]
    return total


def calls_from(row, function):
    return sum(stack["calls"] for stack in row["stacks"] if function in stack["frames"])


def waits_at(stacks, function):
    return sum(stack["waits"] for stack in stacks if function in stack["frames"])


def check_known_locks(report, unit_ms):
    """Returns the two locks. A busy machine can take part of a wait away, or add to it."""
    locks = {row["lock"]: row for row in report["waits"]}
    table, queue = locks["table_lock"], locks["queue_lock"]
    assert (table["waits"], queue["waits"]) == (3, 1)
    assert [waits_at(table["call_sites"], name) for name in ("look_up", "insert")] == [2, 1]
    assert waits_at(queue["call_sites"], "enqueue") == 1
    assert queue["max_ns"] == queue["total_ns"] > unit_ms * 1e6
    assert table["total_ns"] / 3 <= table["max_ns"] < table["total_ns"]
    periods = {row["lock"]: row["period"] for row in report["events"][0]["rows"]}
    assert all(periods[row["lock"]] == row["total_ns"] for row in (table, queue))
    return table, queue
