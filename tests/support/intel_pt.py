"""Intel PT without the hardware: what a CPU would write while it ran a program that was stepped.

Instructions are classified by objdump and packets are encoded by libipt, so nothing is sonde's own.
As a script, `intel_pt.py FILE ROUNDS` writes a recording of any length, and its program beside it.
"""
import ctypes
import itertools
import re
import struct
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from support import perfdata

FLAGS = ("-O1", "-g", "-static-pie")

CPU_COUNT, PMU_MAPPINGS, AUXTRACE_INDEX = 7, 16, 18
AUX, ITRACE_START, SWITCH, AUXTRACE_INFO, AUXTRACE = 11, 12, 14, 70, 71
SWITCH_OUT, TRUNCATED = 1 << 13, 1

PMU_TYPE = 8
CYC, MTC, TSC, NO_RETURN_COMPRESSION, BRANCH = 1 << 1, 1 << 9, 1 << 10, 1 << 11, 1 << 13
MTC_PERIOD, MTC_PERIOD_SHIFT = 3, 14
TICKS_PER_CRYSTAL = 50
MTC_TICKS = TICKS_PER_CRYSTAL << MTC_PERIOD
BUS_RATIO = 20
# A tick of the time-stamp counter is a nanosecond, and so is a cycle.
TIME_ZERO = 5 * 10**9
INSTRUCTION_TICKS = 3
RETURN_STACK_DEPTH = 64

(PAD, PSB, PSBEND, FUP, TIP, TIP_PGE, TIP_PGD, TNT_8, TNT_64, MODE, PIP, VMCS, CBR, TSC_PACKET, TMA,
 MTC_PACKET, CYC_PACKET, STOP, OVF) = range(2, 21)


@dataclass(frozen=True)
class Step:
    address: int
    # "call", "return", "jump", "conditional", "syscall" or None.
    kind: str
    is_indirect: bool
    following: int


def list_steps(program):
    """Runs a build of list_steps.c, and returns one round of its loop."""
    def output(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    kinds = {"call": "call", "ret": "return", "jmp": "jump", "syscall": "syscall"}
    listing = re.findall(r"^ *([0-9a-f]+):\t(?:(?:bnd|notrack|repz|addr32) )*(\S+) *(\*?)",
                         output("objdump", "-d", "--no-show-raw-insn", program), re.M)
    code = {}
    for (address, mnemonic, star), (following, _, _) in itertools.pairwise(listing):
        kind = kinds.get(mnemonic, "conditional" if mnemonic[0] == "j" else None)
        code[address] = Step(int(address, 16), kind, bool(star), int(following, 16))
    # A string instruction stops once for each of its rounds.
    return [code[address] for address, _ in itertools.groupby(output(program).split())]


class Encoder:
    """libipt's, with structures laid out as in intel-pt.h."""

    def __init__(self, size_bytes):
        self.library = ctypes.CDLL("libipt.so.2")
        self.library.pt_alloc_encoder.restype = ctypes.c_void_p
        self.room = ctypes.create_string_buffer(size_bytes)
        begin = ctypes.addressof(self.room)
        config = struct.pack("3Q", 24, begin, begin + size_bytes)
        self.handle = ctypes.c_void_p(self.library.pt_alloc_encoder(config))
        self.size = 0

    def add(self, type, layout="", *payload):
        packet = struct.pack("=I4x" + layout, type, *payload).ljust(24, b"\0")
        written = self.library.pt_enc_next(self.handle, packet)
        assert written > 0, (type, payload, written)
        self.size += written

    def bytes(self):
        return self.room[:self.size]


@dataclass
class Thread:
    """A process that runs the loop for ever. `branches` are the (time, from, to) to be found."""
    tid: int
    base: int
    steps: list
    position: int = 0
    branches: list = field(default_factory=list)
    last_before_overflow: tuple = None

    @property
    def step(self):
        return self.steps[self.position % len(self.steps)]

    @property
    def ip(self):
        return self.base + self.step.address


class Cpu:
    """Traces user code, with return compression and every timing packet."""

    def __init__(self, number, recording, psb_bytes, room_bytes=1 << 20):
        self.number, self.recording, self.psb_bytes = number, recording, psb_bytes
        self.encoder = Encoder(room_bytes)
        self.time = self.cycle_time = self.last_ip = self.psb_offset = 0
        self.outcomes, self.returns = [], []
        self.compressed_returns = 0
        self.thread = None

    def _flush_outcomes(self):
        if self.outcomes:
            bits = sum(bit << place for place, bit in enumerate(reversed(self.outcomes)))
            self.encoder.add(TNT_8, "B7xQ", len(self.outcomes), bits)
            self.outcomes.clear()

    def _outcome(self, taken):
        self.outcomes.append(taken)
        if len(self.outcomes) == 6:
            self._flush_outcomes()

    def _cycles(self):
        if self.time > self.cycle_time:
            self.encoder.add(CYC_PACKET, "Q", self.time - self.cycle_time)
        self.cycle_time = self.time

    def _address(self, type, ip):
        """With as few bytes as the last address allows. None is one that is not traced."""
        self._flush_outcomes()
        if type != FUP:
            self._cycles()
        if ip is None:
            return self.encoder.add(type, "I4xQ", 0, 0)
        compression = 1 + (ip >> 16 != self.last_ip >> 16) + (ip >> 32 != self.last_ip >> 32)
        self.encoder.add(type, "I4xQ", compression, ip % 2**(16 * compression))
        self.last_ip = ip

    def _timestamp(self):
        self.cycle_time = self.time
        self.encoder.add(TSC_PACKET, "Q", self.time)
        self.encoder.add(TMA, "HH", self.time // TICKS_PER_CRYSTAL % 2**16,
                         self.time % TICKS_PER_CRYSTAL)
        self.encoder.add(CBR, "B", BUS_RATIO)

    def _synchronise(self, ip):
        self._flush_outcomes()
        self.psb_offset, self.last_ip = self.encoder.size, 0
        self.returns.clear()
        self.encoder.add(PSB)
        self._timestamp()
        self.encoder.add(MODE, "II", 0, 1)
        if ip:
            self._address(FUP, ip)
        self.encoder.add(PSBEND)

    def _wait(self, ticks):
        end = self.time + ticks
        for period in range(self.time // MTC_TICKS + 1, end // MTC_TICKS + 1):
            self.time = period * MTC_TICKS
            self._cycles()
            self.encoder.add(MTC_PACKET, "B", period % 256)
        self.time = end

    def _note(self, source, target):
        self.thread.branches.append((TIME_ZERO + self.time, source, target))

    def _enable(self):
        self.returns.clear()
        self._address(TIP_PGE, self.thread.ip)
        self._note(0, self.thread.ip)

    def _report(self, type, body=b"", misc=0):
        tid = self.thread.tid
        self.recording.sideband(type, body, tid, tid, TIME_ZERO + self.time, misc, self.number)

    def _execute(self):
        thread = self.thread
        step = thread.step
        thread.position += 1
        self._wait(INSTRUCTION_TICKS)
        if step.kind:
            self._branch(step, thread.base + step.address, thread.ip, thread.base + step.following)
        return step

    def _branch(self, step, source, target, following):
        if step.kind == "syscall":
            self._address(TIP_PGD, None)
            self._note(source, 0)
            self._wait(3 * MTC_TICKS)
            return self._enable()
        if step.kind == "conditional":
            self._outcome(target != following)
            if target == following:
                return
        elif step.kind == "return" and self.returns and self.returns.pop() == target:
            self._outcome(True)
            self.compressed_returns += 1
        elif step.kind == "return":
            self.returns.clear()
            self._address(TIP, target)
        elif step.is_indirect:
            self._address(TIP, target)
        if step.kind == "call":
            self.returns = self.returns[1 - RETURN_STACK_DEPTH:] + [following]
        self._note(source, target)

    def switch_in(self, thread, time):
        """The kernel turns the trace on before it reports the thread's arrival."""
        assert time >= self.time
        self.thread, self.time = thread, time
        if self.encoder.size:
            self._timestamp()
        else:
            self._synchronise(None)
            self._report(ITRACE_START, struct.pack("ii", thread.tid, thread.tid))
        self._wait(100)
        self._report(SWITCH)
        self._wait(2 * MTC_TICKS)
        self._enable()

    def run(self, instructions):
        for _ in range(instructions):
            self._execute()
            # A PSB comes a little after it is due, at any instruction.
            if self.encoder.size - self.psb_offset >= self.psb_bytes and self.time % 7 == 0:
                self._synchronise(self.thread.ip)

    def switch_out(self):
        """An interrupt takes the CPU away. Returns when the thread can run elsewhere."""
        self._address(FUP, self.thread.ip)
        self.encoder.add(TIP_PGD, "I4xQ", 0, 0)
        self._note(self.thread.ip, 0)
        self._wait(2 * MTC_TICKS)
        self._report(SWITCH, misc=SWITCH_OUT)
        self._wait(100)
        return self.time

    def overflow(self, instructions):
        """Loses that many instructions, right after the next branch that has an address packet."""
        while not self._execute().is_indirect:
            pass
        self.thread.last_before_overflow = self.thread.branches[-1]
        self.thread.position += instructions
        self.time += instructions * INSTRUCTION_TICKS
        self.returns.clear()
        self.last_ip = 0
        self.encoder.add(OVF)
        self._timestamp()
        self._address(FUP, self.thread.ip)
        self._note(0, self.thread.ip)


class Machine:
    """Two CPUs, and two processes that have the program at different addresses."""

    def __init__(self, program, steps, psb_bytes=512, is_snapshot=False, **cpu_options):
        self.recording = recording = perfdata.Recording(perfdata.USUAL_FIELDS & ~perfdata.CALLCHAIN)
        context_switch, exclude_hypervisor = 26, 6
        recording.event(PMU_TYPE, CYC | MTC | TSC | BRANCH | MTC_PERIOD << MTC_PERIOD_SHIFT,
                        (perfdata.SAMPLE_ID_ALL, perfdata.EXCLUDE_KERNEL, exclude_hypervisor,
                         context_switch))
        recording.string_feature(perfdata.ARCH, "x86_64")
        name = perfdata.padded("intel_pt")
        recording.features[CPU_COUNT] = struct.pack("II", 2, 2)
        recording.features[PMU_MAPPINGS] = struct.pack("III", 1, PMU_TYPE, len(name)) + name
        recording.features[AUXTRACE_INDEX] = struct.pack("Q", 0)
        recording.record(AUXTRACE_INFO, struct.pack(
            "I4x17Q", 1, PMU_TYPE, 0, 1, TIME_ZERO, True, TSC, NO_RETURN_COMPRESSION, 2,
            is_snapshot, True, MTC, 15 << MTC_PERIOD_SHIFT, TICKS_PER_CRYSTAL, 1, CYC, BUS_RATIO, 0,
        ))
        self.threads = [Thread(100, 0x555555554000, steps), Thread(200, 0x7f0000000000, steps)]
        for thread in self.threads:
            recording.comm(thread.tid, f"server{thread.tid}", time=TIME_ZERO + 1, exec=True)
            recording.mmap(thread.tid, thread.base, Path(program).stat().st_size, str(program),
                           TIME_ZERO + 2)
        self.cpus = [Cpu(number, recording, psb_bytes, **cpu_options) for number in range(2)]

    def take_turns(self, turns, instructions, overflow_in=None):
        """In each turn, both threads run at once, each on the CPU that the other had before."""
        for turn in range(turns):
            start = max(cpu.time for cpu in self.cpus) + 1000
            for cpu in self.cpus:
                cpu.switch_in(self.threads[(cpu.number + turn) % 2], start + 77 * cpu.number)
                if (turn, cpu.number) == overflow_in:
                    cpu.overflow(300)
                cpu.run(instructions)
                cpu.switch_out()
        return self

    def add_piece(self, cpu, start=0, end=None):
        """Copies a part of the CPU's stream into the recording."""
        piece = cpu.encoder.bytes()[start:end]
        piece += bytes(-len(piece) % 8)
        head = struct.pack("3QIiI4x", len(piece), start, cpu.time, cpu.number, -1, cpu.number)
        self.recording.record(AUXTRACE, head)
        self.recording.records[-1] += piece

    def report_loss(self, cpu, offset):
        """The buffer was full at that place in the CPU's stream."""
        body = struct.pack("3Q", 0, offset, TRUNCATED)
        self.recording.sideband(AUX, body, 0, 0, TIME_ZERO, 0, cpu.number)

    def add_streams(self, piece_bytes=1 << 20):
        for cpu in self.cpus:
            for start in range(0, cpu.encoder.size, piece_bytes):
                self.add_piece(cpu, start, start + piece_bytes)
        return self


def main(path, rounds):
    program = Path(path).resolve().with_suffix(".program")
    source = Path(__file__).parents[1] / "programs/list_steps.c"
    subprocess.run(["gcc", "-D_GNU_SOURCE", *FLAGS, source, "-o", program], check=True)
    steps = list_steps(program)
    machine = Machine(program, steps, psb_bytes=4096, room_bytes=int(rounds) * len(steps))
    machine.take_turns(int(rounds) // 8, 4 * len(steps)).add_streams().recording.save(path)
    print(f"encoded {sum(len(thread.branches) for thread in machine.threads)} branches")


if __name__ == "__main__":
    main(*sys.argv[1:])
