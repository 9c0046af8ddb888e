"""Valid inputs for each fuzz target to start from. All are made here."""
import os
import platform
import struct
from pathlib import Path

import zstandard

from support import intel_pt, memory, perfdata, scheduler
from support.tools import PROGRAMS, need, run

FUNCTIONS = """
int outside(char *);
static __attribute__((noinline)) int leaf(int n) { char a[n]; return outside(a) + 1; }
int aligned(int n) { _Alignas(64) char a[64]; return leaf(n) + outside(a); }
int large(int n) { char a[5000]; return n ? aligned(n) * outside(a) : 0; }
void odd(void) { __asm__(".cfi_remember_state; .cfi_escape 0x0f, 3, 0x77, 8, 6; nop; nop;"
                         ".cfi_signal_frame; .cfi_restore_state"); }
"""


def small_recording(order="<"):
    fields = perfdata.USUAL_FIELDS | perfdata.BRANCH_STACK
    recording = perfdata.Recording(fields, order).event(branches=8).event(config=2, branches=8)
    recording.string_feature(perfdata.ARCH, "x86_64")
    recording.comm(7, "app", exec=True)
    recording.mmap(7, 0x1000, 0x1000, "/app")
    recording.mmap(7, 0x8000, 0x1000, "//anon")
    recording.fork(7, 8, time=1)
    for time in range(2, 6):
        recording.sample(7 + time % 2, 0x1000 + time, time, event=time % 2,
                         chain=[perfdata.CONTEXT_USER, 0x1000 + time, 0x8010],
                         tail=recording.pack("4Q", 1, 0x1010, 0x1020, 1))
        recording.round()
    recording.lost(3, 9)
    return recording


def real_recordings(sonde):
    for flags in ("-e faults -c 20 --call-graph dwarf,256", "-e {faults,cs}:S -z", "--off-cpu"):
        sonde("record", *flags.split(), "-o", "real.data", "--", "sleep", "0.01")
        yield Path("real.data").read_bytes()


def branch_traces():
    if platform.machine() == "x86_64":
        program = Path("list_steps").absolute()
        run("gcc", "-D_GNU_SOURCE", *intel_pt.FLAGS, PROGRAMS / "list_steps.c", "-o", program)
        machine = intel_pt.Machine(program, intel_pt.list_steps(program))
        yield machine.take_turns(2, 500).add_streams().recording.file_bytes()


def recording(sonde):
    compressed = small_recording()
    compressed.compress()
    # The letters are those of the readers in recording_fuzz.c.
    files = [
        (small_recording().file_bytes(), b"abfghpstx"), (small_recording(">").file_bytes(), b"gs"),
        (small_recording().pipe_bytes(), b"gs"), (compressed.file_bytes(), b"gs"),
        (scheduler.simulate(12, cpus=2, threads=3).file_bytes(), b"ltw"),
        (memory.simulate(20, lines=2).file_bytes(), b"cm"),
        *((file, b"t") for file in branch_traces()),
        *((file, b"gs") for file in real_recordings(sonde)),
    ]
    return [file + bytes([reader]) for file, readers in files for reader in readers]


def branch_text(sonde):
    kinds = ("call", "jcc", "jmp", "return", "syscall", "sysret", "tr end", "tr strt", "hw int",
             "iret")
    branches = "".join(
        f"7/7 1.00000000{index}: 1 branches:uH: {kind} 40{index}010 f{index}+0x10 (/app) => "
        f"40{index + 1}000 f{index + 1}+0x0 (/app)\n" for index, kind in enumerate(kinds))
    others = (" instruction trace error type 1 time 1.000000020 cpu -1 pid 7 tid 7 ip 0 code 7: "
              "Overflow packet\n7/7 1.000000030: 1 cbr: cbr: 30 freq: 3000 MHz (100%) 0\n")
    small_recording().save("small.data")
    return [branches.encode(), (branches + others).encode(),
            sonde("script", "-i", "small.data", text=False).stdout]


def pack(sonde):
    sonde("pack", "-i", small_recording().save("small.data"), "-o", "small.pack")
    packed = Path("small.pack").read_bytes()
    members = zstandard.ZstdDecompressor().decompressobj().decompress(packed[16:])
    jit_map = b"8000 100 compiled\n"
    return [packed, members, members + struct.pack("<96sQQ", b"jit-map/0-7", len(jit_map), 0)
            + jit_map]


def event(sonde):
    return [b"cycles:u,{instructions,cache-misses}:kS", b"cpu/event=0xcd,umask=1,name='a b'/pp",
            b"mem:0x404040/8:w", b"r1a8,L1-dcache-load-misses", b"uncore_imc/cas_count_read/",
            b"sched:sched_*", b"cpu/mem-loads,ldlat=30,period=9/P"]


def jit(sonde):
    header = struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0)
    load = struct.pack("<IIQII4Q", 0, 64, 5, 7, 7, 0x1000, 0x1000, 4, 1) + b"fun\0" + bytes(4)
    move = struct.pack("<IIQII5Q", 1, 64, 6, 7, 7, 0x2000, 0x1000, 0x2000, 4, 1)
    return [b"1000 20 first\n#sonde-1-time 9\n0x1010 40 second one\r\n", header + load + move]


def elf(sonde):
    for target in ("x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu",
                   "armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf", "riscv64-linux-gnu"):
        run(need("clang"), f"--target={target}", "-xc", "-", "-O1", "-gline-tables-only", "-shared",
            "-fPIC", "-fasynchronous-unwind-tables", "-mno-relax", "-w", "-nostdlib",
            "-fuse-ld=lld", "-Wl,-z,max-page-size=16,--build-id", "-o", "seed.so", input=FUNCTIONS)
        yield Path("seed.so").read_bytes()


def agent(sonde):
    """Journals from the real agent, which a shell that stands in for ssh runs here."""
    Path("device").mkdir()
    environment = {**os.environ, "SONDE_SSH": "exec sh #",
                   "SONDE_REMOTE_DIR": str(Path("device").absolute())}
    for index, job in enumerate(("stat -e faults,cs -I 10", "stat -e {faults,cycles} -r 2 --exact",
                                 "record -e faults -c 50 --call-graph fp")):
        run_flags = ("--target", "ssh://device", "--label", index)
        sonde("remote", "start", *run_flags, *job.split(), "--", "sleep", "0.03", env=environment)
        sonde("remote", "stop", *run_flags, env=environment, status=None)
    journals = [path.read_bytes() for path in Path("device").rglob("journal")]
    assert len(journals) == 3
    return journals


def counts(sonde):
    for flags in ("-r 3 -e faults,faults,task-clock", "-e cs,cycles"):
        sonde("stat", *flags.split(), "-o", "counts.json", "true")
        yield Path("counts.json").read_bytes()
