"""Recordings of a made-up scheduler, which perf reads too.

As a program: PATH SWITCHES [sorted].
"""
import random
import struct
import sys

from support.perfdata import (CALLCHAIN, CPU, IDENTIFIER, IP, KERNEL, PERIOD, RAW, TID, TIME,
                              Recording)

TRACING_DATA, CPU_COUNT = 1, 7
RUNNING, SLEEPING, UNINTERRUPTIBLE, ZOMBIE, PREEMPTED = 0, 1, 2, 0x20, 0x100
HARD_INTERRUPT = 0x08
STATES = ", ".join(f'{{ {1 << bit:#010x}, "{letter}" }}' for bit, letter in enumerate("SDTtXZPI"))

COMMON = {"common_type": "H", "common_flags": "B", "common_preempt_count": "B", "common_pid": "i"}
WAKEUP = {"comm": "16s", "pid": "i", "prio": "i", "target_cpu": "i"}
FIELDS = {
    "sched_switch": {"prev_comm": "16s", "prev_pid": "i", "prev_prio": "i", "prev_state": "q",
                     "next_comm": "16s", "next_pid": "i", "next_prio": "i"},
    "sched_waking": WAKEUP,
    "sched_wakeup": WAKEUP,
    "sched_wakeup_new": WAKEUP,
    "sched_migrate_task": {"comm": "16s", "pid": "i", "prio": "i", "orig_cpu": "i",
                           "dest_cpu": "i"},
    "sched_stat_runtime": {"comm": "16s", "pid": "i", "pad": "i", "runtime": "q"},
}
# A value with this code lies behind the fields, as the names do in recent kernels.
INDIRECT = "I"
FIRST_ID = 300


def declare(name, code):
    types = {"H": "unsigned short", "B": "unsigned char", "i": "int", "q": "long",
             INDIRECT: "__data_loc char[]"}
    return f"char {name}[{code[:-1]}]" if code.endswith("s") else f"{types[code]} {name}"


def format_text(name, identity, fields, states):
    text, offset = f"name: {name}\nID: {identity}\nformat:\n", 0
    for field, code in fields.items():
        size = struct.calcsize(code)
        text += f"\tfield:{declare(field, code)};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
        text += "\n" if field == "common_pid" else ""
        offset += size
    shown = f'"%s", __print_flags(REC->prev_state, "|", {states})'
    return text + "\nprint fmt: " + (shown if "prev_state" in fields else '"%d", REC->pid') + "\n"


class Scheduler(Recording):
    """Times are in microseconds after the first second. Thread N is tN unless `names` says else."""

    def __init__(self, cpus=2, fields=FIELDS, states=STATES, order="<", chain_at=None):
        """`chain_at` gives the call chain of the samples of a time."""
        super().__init__(IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW
                         | (CALLCHAIN if chain_at else 0), order)
        self.chain_at = chain_at
        self.layouts = {name: COMMON | layout for name, layout in fields.items()}
        self.head = struct.Struct(order + "IHHQQiiQIIQ")
        self.current = {}
        self.names = {0: "swapper"}
        self.pids = {}
        self.drained = 0
        for index in range(len(fields)):
            self.event(type=2, config=FIRST_ID + index)
        self.features[CPU_COUNT] = self.pack("II", cpus, cpus)
        self.features[TRACING_DATA] = self._tracing_data(states)

    def _sized(self, text):
        return self.pack("Q", len(text)) + text.encode()

    def _tracing_data(self, states):
        page = "".join(f"\tfield: {field};\toffset:{8 * index};\tsize:8;\tsigned:0;\n" for
                       index, field in enumerate(("u64 timestamp", "long commit", "char data")))
        formats = (self._sized(format_text(name, FIRST_ID + index, layout, states))
                   for index, (name, layout) in enumerate(self.layouts.items()))
        return (b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
                + b"header_page\0" + self._sized(page) + b"header_event\0" + self._sized("")
                + self.pack("II", 0, 1) + b"sched\0" + self.pack("I", len(self.layouts))
                + b"".join(formats) + bytes(16))

    def name(self, tid):
        name = self.names.get(tid, f"t{tid}")
        return name.encode() if isinstance(name, str) else name

    def trace(self, tracepoint, time, cpu, **values):
        index, layout = list(self.layouts).index(tracepoint), self.layouts[tracepoint]
        tid = self.current.get(cpu, 0)
        values.update(common_type=FIRST_ID + index, common_pid=tid)
        codes, behind = self.order + "".join(layout.values()), b""
        if INDIRECT in codes:
            for field in (field for field, code in layout.items() if code == INDIRECT):
                start, text = struct.calcsize(codes) + len(behind), values[field] + b"\0"
                behind += text
                values[field] = len(text) << 16 | start
        raw = struct.pack(codes, *[values.get(field, 0) for field in layout]) + behind
        raw += bytes(-(4 + len(raw)) % 8)
        tail = self.pack("I", len(raw)) + raw
        if self.chain_at:
            chain = self.chain_at(time)
            tail = self.pack(f"Q{len(chain)}Q", len(chain), *chain) + tail
        self.records.append(self.head.pack(
            9, KERNEL, self.head.size + len(tail), index + 1, 0, self.pids.get(tid, tid), tid,
            nanoseconds(time), cpu, 0, 1) + tail)

    def switch(self, time, cpu, to, state=SLEEPING):
        leaving = self.current.get(cpu, 0)
        self.trace("sched_switch", time, cpu, prev_comm=self.name(leaving), prev_pid=leaving,
                   prev_state=state if leaving else RUNNING, next_comm=self.name(to), next_pid=to)
        self.current[cpu] = to

    def wake(self, time, cpu, tid, tracepoint="sched_waking", flags=0):
        self.trace(tracepoint, time, cpu, comm=self.name(tid), pid=tid, common_flags=flags)

    def migrate(self, time, cpu, tid, to):
        self.trace("sched_migrate_task", time, cpu, comm=self.name(tid), pid=tid, orig_cpu=cpu,
                   dest_cpu=to)

    def drain(self):
        """Ends a round as a recorder does, which takes all of one CPU's ring before the next."""
        def cpu_of(record):
            is_sample = struct.unpack_from(self.order + "I", record)[0] == 9
            return record[40:44] if is_sample else record[-16:-12]

        self.records[self.drained:] = sorted(self.records[self.drained:], key=cpu_of)
        self.round()
        self.drained = len(self.records)

    def lose(self, time, cpu, count):
        self.sideband(2, self.pack("QQ", 1, count), 0, 0, nanoseconds(time), 0, cpu)


def nanoseconds(time):
    return 10**9 + time * 1000


def simulate(switches, cpus=4, threads=40, lost=range(0), is_sorted=False):
    """A busy machine, whose CPU 0 loses the events around the switches numbered in `lost`."""
    machine, dice = Scheduler(cpus), random.Random(1)
    asleep, runnable, time = list(range(100, 100 + threads)), [], 0
    for tid in asleep:
        machine.comm(tid, machine.name(tid))
    for number in range(switches):
        cpu, kept = dice.randrange(cpus), len(machine.records)
        leaving = machine.current.get(cpu, 0)
        time += 1 + dice.randrange(40)
        if number == lost.stop and lost:
            machine.lose(time, 0, len(lost))
            kept += 1
        if asleep and (dice.random() < 0.75 or not (leaving or runnable)):
            runnable.append(asleep.pop(dice.randrange(len(asleep))))
            machine.wake(time, cpu, runnable[-1])
        time += 1 + dice.randrange(40)
        state = dice.choice((SLEEPING, SLEEPING, SLEEPING, UNINTERRUPTIBLE, RUNNING))
        arriving = runnable.pop(0) if runnable else 0
        if leaving:
            machine.trace("sched_stat_runtime", time, cpu, comm=machine.name(leaving), pid=leaving)
            (asleep if state else runnable).append(leaving)
        machine.switch(time, cpu, arriving, state)
        if cpu == 0 and number in lost:
            del machine.records[kept:]
        if number % 4000 == 0 and is_sorted:
            machine.round()
        elif number % 4000 == 0:
            machine.drain()
    return machine


if __name__ == "__main__":
    simulate(int(sys.argv[2]), is_sorted=sys.argv[3:] == ["sorted"]).save(sys.argv[1])
