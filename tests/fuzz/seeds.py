"""Valid inputs for each fuzz target to start from. All are made here."""
import json
import os
import platform
import re
import struct
from pathlib import Path

import zstandard

from support import (android, cpu_models, history, intel_pt, memory, perfdata, remote, scheduler,
                     syscalls, tracepoints, waits)
from support.tools import PROGRAMS, ROOT, need, run

FUNCTIONS = """
__asm__(".section .note.stapsdt; .4byte 8, 44, 3; .asciz \\"stapsdt\\"; .8byte 600, 0, 0;"
        ".asciz \\"p\\", \\"n\\", \\"4@-8(%rbp) 8@$1\\"; .text");
int outside(char *);
static __attribute__((noinline)) int leaf(int n) { char a[n]; return outside(a) + 1; }
int aligned(int n) { _Alignas(64) char a[64]; return leaf(n) + outside(a); }
int large(int n) { char a[5000]; return n ? aligned(n) * outside(a) : 0; }
void odd(void) { __asm__(".cfi_remember_state; .cfi_escape 0x0f, 3, 0x77, 8, 6; nop; nop;"
                         ".cfi_signal_frame; .cfi_restore_state"); }
"""
METHODS = """
extern "C" int outside(int);
namespace a { struct b { static int c(int n) { return outside(n) * 3; } int d(int), d(char); }; }
namespace { template <class T> T e(T n) { return a::b::c(n) + [n] { return outside(n); }(); } }
static __attribute__((noinline)) int f(int n) { return n ? e(n) : outside(1); }
#line 9 "../other/./file.h"
int a::b::d(int n) { return f(n) + c(n); }
int a::b::d(char n) { return outside(n) + 2; }
extern "C" int plain(int n) { return f(n) + 1; }
"""
INDIRECT = """
int chosen(void) { return 1; }
static void *choose(void) { return chosen; }
static int indirect(void) __attribute__((ifunc("choose")));
int call(void) { return indirect(); }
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


def minute():
    """It has names, managed frames and every kind of fact that a reader takes apart."""
    file = history.Minute(history.utc("2024-03-01 03:00:00"))
    file.work("/slurm/job_17", "solve", 2, id=17, user="ada", namespace="shop", pod="cart")
    file.kernel(["schedule"])
    file.jit(100, 0x8000, ["compiled"])
    file.token(1, "work")
    for key, value in [
            ("names", f"binary/{b'solve'.ljust(20, b'.').hex()}\n10 10 _Z1fi\n#overloaded\n"
                      "20 10 helper\n#file a.c\n#unnamed 30 10 -\n#built 5\n"),
            ("processes_version", 1), ("process", "100 0 /slurm/job_17\napp -v"),
            ("phase", "5 warm"), ("cpu_time_ns", 10**9), ("sampled_period", 9)]:
        file.fact(key, value)
    for second in (20, 40):
        file.take((file.start + second) * history.SECOND, 100,
                  [0x8004, history.TOKEN + 1, 0x400014, 0x400024, 0x400034],
                  "/slurm/job_17/step_0", [history.KERNEL_TEXT + 4])
    return file


def wait_recording():
    file = waits.Waits()
    file.wait(10, 0, 70, b"futex", 0x5000, frames=[0x1000])
    file.run(10, 70, 5)
    file.wait(20, 71, 10, b"read", 4, b"/tmp/a")
    return file


def call_recording():
    file = syscalls.Calls()
    file.call(1, 7, 0, 2, -11)
    file.enter(5, 7, 202, 0x5000)
    return file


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
        (scheduler.simulate(12, cpus=2, threads=3).file_bytes(), b"lntw"),
        (tracepoints.busy_machine().file_bytes(), b"kst"),
        (minute().file_bytes(), b"aehos"), (wait_recording().file_bytes(), b"ghKt"),
        (call_recording().file_bytes(), b"yY"),
        (memory.simulate(20, lines=2).file_bytes(), b"cm"),
        *((android.java_recording(section).file_bytes(), b"gs") for section in android.SECTIONS),
        (android.scheduler_recording(android.TRACEPOINT_FORMATS, 900).file_bytes(), b"s"),
        *((file, b"t") for file in branch_traces()),
        *((file, b"gs") for file in real_recordings(sonde)),
    ]
    return [file + bytes([reader]) for file, readers in files for reader in readers]


def profiles(sonde):
    plain = minute()
    plain.records[:0] = plain.plain.records
    files = plain.file_bytes(), minute().write(finished=False).read_bytes()
    return [file + bytes([reader]) for file in files for reader in range(5)]


def text(sonde):
    kinds = ("call", "jcc", "jmp", "return", "syscall", "sysret", "tr end", "tr strt", "hw int",
             "iret")
    branches = "".join(
        f"7/7 1.00000000{index}: 1 branches:uH: {kind} 40{index}010 f{index}+0x10 (/app) => "
        f"40{index + 1}000 f{index + 1}+0x0 (/app)\n" for index, kind in enumerate(kinds))
    others = (" instruction trace error type 1 time 1.000000020 cpu -1 pid 7 tid 7 ip 0 code 7: "
              "Overflow packet\n7/7 1.000000030: 1 cbr: cbr: 30 freq: 3000 MHz (100%) 0\n")
    small_recording().save("small.data")
    texts = (branches, branches + others, sonde("script", "-i", "small.data").stdout,
             "# by hand\nmain;f(int, char);[unknown] 3\r\nmain;g_[k] 1000000\n")
    # The length chooses a reader.
    return [text.encode() + b"\n" * extra for text in texts for extra in range(4)]


def tables(sonde):
    formula = "100 * max(a, -1.5e3) / (b + 2) if smt & a > = 1 else min(w, 'x-y') | b"
    events = [{"EventName": name, "EventCode": "0x2A,0x2B", "UMask": "0x01", "Counter": counter,
               "MSRIndex": "0x1a6", "MSRValue": "0x7", "CounterMask": "2"}
              for name, counter in (("A.B", "0,1"), ("C", "Fixed counter 1"))]
    aliases = [{"Alias": alias, "Name": name} for alias, name in (
        ("a", "A.B:c2:e1:SUP"), ("b", "C"), ("x-y", "PERF_METRICS.RETIRING"), ("w", "20"),
        ("smt", "DURATIONTIMEINSECONDS"))]
    intel = (cpu_models.x86_cpuinfo("GenuineIntel", 6, 0x55, smt=True)["proc/cpuinfo"],
             "GenuineIntel-6-55-[01],V1,/events.json,core,,,\r\n"
             "GenuineIntel-6-55,V1,/metrics.json,metrics,,,", {"Events": events},
             {"Metrics": [{"MetricName": "M", "MetricGroup": "A;Group", "Formula": formula,
                           "Events": aliases}, {"MetricName": "N", "MetricGroup": "Group",
                                                "Formula": "C / 2"}]})
    arm = (cpu_models.cpuinfo(cpu_models.arm_cpu(0xd85))["proc/cpuinfo"],
           {"0x41d85": {"name": "metrics"}},
           {"cpuid": "0x41d85", "events": [{"code": 225, "name": "B"}]},
           {"events": {"A": {"code": "0x11"}}, "metrics": {"m": {"formula": "A / B", "units": "%"}},
            "groups": {"metrics": {"Group": {"metrics": ["m"]}}}})
    return ["".join((part if isinstance(part, str) else json.dumps(part)) + "\0"
                    for part in parts).encode() for parts in (intel, arm)]


def settings(sonde):
    return [text.encode() for text in (
        "2026-03-01T14:03:10.25+02:00,14:05", "2026-03-01", "+500ms,+2s", "10%/2,20%-30%", "0,2-3",
        "f<a, b>(c),g", "field:fd=3", "state=running,blocked", "ssh://ada@[::1]:22/", "fd://3",
        "2024-03-01/03/0000-node1.data", "\ufeff# users\r\nada: secret\r\n", "Bearer token\n",
        "sonde-pushed 1\n60 2 done\n180 1 too-old\n", "\3\5warm\0\1\2a\0",
        '{"code":"invalid_argument","message":"push failed: \'{a}\' is outside of ingestion window '
        '(profile timestamp: 2024-03-01 03:00:00, window starts at 2024-03-02 03:00:00)"}')]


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
            b"sched:sched_*", b"cpu/mem-loads,ldlat=30,period=9/P",
            b"kprobe:vfs_read(n=arg3:u32,+8(arg1):string)/period=2/k,kretprobe:f(retval):k"]


def payload(sonde):
    machine = tracepoints.Traced(tracepoints.MACHINE)
    printers = '"%*pISpc %pS %-3.2s %s", 4, &REC->size, REC->size, __print_hex(__get_str(peer), 2)'
    fields, printed = tracepoints.MACHINE["app:send"]
    return [tracepoints.format_text("send", 1, fields, text).encode()
            + b'\0!(size & 2) && peer ~ "d*" || size < -1\0'
            + machine.payload("app:send", {"size": 2, "peer": b"db"})
            for text in (printed, printers + ", __print_array(__get_str(peer), 2, sizeof(u8))")]


def jit(sonde):
    header = struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0)
    load = struct.pack("<IIQII4Q", 0, 64, 5, 7, 7, 0x1000, 0x1000, 4, 1) + b"fun\0" + bytes(4)
    move = struct.pack("<IIQII5Q", 1, 64, 6, 7, 7, 0x2000, 0x1000, 0x2000, 4, 1)
    return [b"1000 20 first\n#sonde-1-time 9\n0x1010 40 second one\r\n", header + load + move]


def small_binary(source, *flags, language="c"):
    run(need("clang"), f"-x{language}", "-", "-O1", "-fPIC", "-w", "-nostdlib", "-fuse-ld=lld",
        "-Wl,-z,max-page-size=16,--build-id", "-fdebug-compilation-dir=/src", *flags,
        "-o", "seed.so", input=source)
    return Path("seed.so").read_bytes()


def elf(sonde):
    for target in ("x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu",
                   "armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf", "riscv64-linux-gnu"):
        yield small_binary(FUNCTIONS, f"--target={target}", "-shared", "-gline-tables-only",
                           "-fasynchronous-unwind-tables", "-mno-relax")


def dwarf(sonde):
    for flags in ("-gdwarf-2", "-gdwarf-4 -ffunction-sections", "-gdwarf-5 -ffunction-sections",
                  "-gdwarf-5 -gdwarf64", "-gline-tables-only", "-g --target=powerpc-linux-gnu",
                  "-g -gz"):
        seed = small_binary(METHODS, "-shared", *flags.split(), language="c++")
        yield seed
    # No memory is to be taken for compressed sections that claim 4 GiB.
    yield re.sub(rb"(?s)(\x01\0{7}..\0\0)\0(\0{3}\x01\0{7}\x78)", b"\\1\x01\\2", seed)


def apk(sonde):
    android.write_apk("seed.apk", {"classes.dex": b"dex\n", "lib/a.so": b"\x7fELF" + bytes(60)}, 16)
    return [Path("seed.apk").read_bytes()]


def names(sonde):
    container, pod = "0123456789abcdef" * 4, "2fc932ce-fdcc-454b-97bd-aadfdeb4c340"
    return [text.encode() for text in (
        "/hpc.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0", "/slurm/uid_0/job_1/step_batch",
        f"/kubepods/pod{pod}/crio-{container}.scope", r"/machine-qemu\x2d1\x2da.scope",
        f"shop_web_{pod}", f"web_shop_nginx-{container}.log", f"<uuid>{pod}</uuid>",
        f"{'w' * 200}_shop_nginx-{container}"[:251] + ".log",
        r'{"data-root": "/d", "Config": {"Name": "/a\"}"}, "Name": "/web"}',
        f'[{{"id": "{container}", "names": ["web"]}}]', f"conmon\0-c\0{container}\0-n\0web\0",
        "slurmstepd: [3385.0]\0", "A=\0SLURM_JOB_ACCOUNT=physics\0")]


def agent(sonde):
    """Journals from the real agent, which a shell that stands in for ssh runs here."""
    Path("device").mkdir()
    environment = {**os.environ, "SONDE_SSH": "exec sh #",
                   "SONDE_REMOTE_DIR": str(Path("device").absolute())}
    jobs = ("stat -e faults,cs -I 10 sleep 0.03", "stat -e {faults,cycles} -r 2 --exact sleep 0.03",
            "record -e faults -c 50 --call-graph fp sleep 0.03",
            "record --off-cpu --call-graph dwarf,256 sleep 0.03",
            "record -F 200 --call-graph auto,256 -- /usr/bin/python3 -Sc sum(range(4*10**6))")
    target = ("--target", "ssh://device")
    for index, job in enumerate(jobs):
        sonde("remote", "start", *target, "--label", index, *job.split(), env=environment)
        sonde("remote", "mark", *target, "warm", env=environment, status=None)
    remote.wait_until(lambda: all(kept["state"] != "running" for kept in sonde.json(
        "remote", "status", *target, env=environment)["runs"]))
    journals = [path.read_bytes() for path in Path("device").rglob("journal")]
    assert len(journals) == len(jobs)
    return journals


def counts(sonde):
    for flags in ("-r 3 -e faults,faults,task-clock", "-e cs,cycles"):
        sonde("stat", *flags.split(), "-o", "counts.json", "true")
        yield Path("counts.json").read_bytes()


def python(sonde):
    """A thread of 3.12 in one function, and the same bytes as each other release."""
    base, memory = 0x10000000, bytearray(2048)
    interpreter, thread, loop, frame, entry, code, name, lines = range(256, 2048, 224)
    for at, target in {64 + 40: interpreter, interpreter + 72: thread, thread + 56: loop,
                       loop: frame, frame: code, frame + 8: entry, frame + 56: code + 194,
                       code + 112: name, code + 128: name, code + 136: lines}.items():
        struct.pack_into("<Q", memory, at, base + target)
    memory[thread + 144:thread + 148] = b"!TID"
    memory[entry + 70] = 3
    struct.pack_into("<Q8xI4x4s", memory, name + 16, 4, 0x64, b"work")
    struct.pack_into("<Q8x4B", memory, lines + 16, 4, 0xe8, 2, 0xf0, 5)
    memory[64:72] = b"xdebugpy"
    return [struct.pack("<I", 0x030000f0 | minor << 16) + memory[4:] for minor in range(9, 16)]


def v8(sonde):
    """One function in an optimised, a baseline and an interpreted frame, under any leaf."""
    base, heap, maps = 0x10000000, bytearray(512), {}
    builtin, native = base + (1 << 20), base + (2 << 20)

    def words(*values):
        return struct.pack(f"<{len(values)}Q", *values)

    def put(content):
        heap.extend(bytes(-len(heap) % 32) + content)
        return base + len(heap) - len(content) + 1

    def new(kind, *fields, tail=b""):
        if kind not in maps:
            maps[kind] = put(words(base + 513, kind << 32))
        return put(words(maps[kind], *fields) + tail)

    def array(kind, content):
        return new(kind, len(content) << 32, tail=content)

    def code(kind, data, table):
        body = bytes.fromhex("554889e5" + "90" * 40 + "488be55d415a4152c3")
        exit = bytes.fromhex("430012000000" "470000000000" "4b0001" "4f0000000000")[::-1]
        safepoints = struct.pack("<4I4B", 0, 1, 0x91, 0, 20, 1, 51, 0)
        stream = new(192, 0, array(196, exit), len(body + safepoints), tail=body + safepoints)
        pointer = new(187, data, table, 0, stream, stream + 31, kind << 32, len(body))
        struct.pack_into("<Q", heap, stream + 7 - base, pointer)
        return stream + 31

    put(words(base + 513, 272 << 32))
    name, source = array(8, b"f"), array(0, "function f() {\r\n g(); }".encode("utf-16-le"))
    path = new(1, 14 << 32, array(8, b"file:///a%20/"), name)
    script = new(167, source, path, 0, 0, 0, 0, 0, 1 << 32)
    bytecode = new(186, 6 << 32, 0, array(196, b"\2\x2c\4\x1c"), 0, 0, 0, 0, tail=b"\5\0\0\5\0\0")
    shared = new(282, bytecode, 0, new(280, 0, 0, 0, 10 << 32, 23 << 32, name, 0, name), 0, script)
    closure = new(2065, 0, 0, 0, shared)
    data = new(193, 15 << 32, 0, 0, 0, new(199, 1 << 32, shared), 0, 0, 0, new(195, shared),
               array(196, words(36, 0)), 50 << 32, 0, 0, 0, 0, 50 << 32)
    optimised = code(12, data, array(196, b"\2\xac\x80\x80\x80\x10"))
    maglev = code(11, data, array(196, b""))
    baseline = code(10, bytecode, array(196, b"\x08\x10\x10"))
    stack = words(optimised + 20)
    for caller in (baseline + 20, builtin, native):
        stack += words(64 << 32, bytecode, 0, closure, closure, base + 64 + len(stack) + 96, caller)
    heap[64:64 + len(stack)] = stack
    return [words(is_arm64, pc, base + 112, bytecode, 65, optimised + 20) + heap[48:]
            for is_arm64 in (0, 1) for pc in (maglev + 20, optimised, builtin, native)]


def hotspot(sonde):
    """A compiled method, sampled in its loop, that an interpreted one has called."""
    base, memory = 0x10000000, bytearray(0x1000)
    heap, segments, stack, interpreter, blob = 0x128, 0x150, 0x200, 0x800, 0x908
    method, constant, pool, holder, symbol, kind, cache = range(0x400, 0x780, 0x80)
    code, fp = blob + 96, stack + 0x80
    for at, target in {8 + 8 * 16: code + 6, 8 + 8 * 32: code + 8, 0x120: heap, heap: blob - 8,
                       heap + 8: 0x1000, heap + 16: segments, stack + 16: fp,
                       stack + 24: interpreter + 8, fp + 8: 0xff8, fp - 8: fp + 16, fp - 24: method,
                       fp - 64: constant + 25, method: constant, constant: pool, pool: holder,
                       pool + 16: cache, pool + 40: symbol, holder: symbol, blob: kind,
                       blob + 16: method, blob + 24: code, blob + 32: code + 40,
                       code + 32: method}.items():
        struct.pack_into("<Q", memory, at, base + target)
    memory[heap + 24] = 7
    memory[segments:segments + 3] = 0, 1, 2
    memory[blob - 8] = 1
    struct.pack_into("<II", memory, blob + 8, 256, 1)
    struct.pack_into("<5Ii", memory, blob + 40, 4, 5, 128, 144, 152, -1)
    # A prologue, a loop, a call and an epilogue; then the call's scope and its PcDesc.
    memory[code:code + 21] = bytes.fromhex("55 4883ec10 90 ffc8 75fc e800000000 4883c410 5d c3")
    memory[code + 40:code + 56] = bytes([0, 0, 1, 8, 0, 0, 0, 0]) + struct.pack("<II", 15, 1)
    # The bytecode has a loop and a call too, and a line table follows it.
    struct.pack_into("<IHHH", memory, constant + 8, 6, 1, 11, 1)
    memory[constant + 24:constant + 37] = bytes.fromhex("840001 1a 9afffc b80000 b1 01 3a")
    memory[symbol:symbol + 6] = b"\4\0work"
    memory[kind:kind + 7] = b"nmethod"
    return [bytes([choice]) + memory[1:] for choice in (0, 1, 2, 4, 8, 64)]


def runtime_programs():
    """Each has the tables of a runtime and nothing else, under the names that sonde asks for."""
    def loaded(source):
        return small_binary(source + INDIRECT, "-static", "-fno-pic", "-fcommon",
                            "-Wl,--image-base=0x10000000,--no-rosegment,--eh-frame-hdr")

    layout = (ROOT / "src/runtime/v8/layout.c").read_text()
    constants = ", ".join(f"v8dbg_{name} = 8" for name in re.findall(r'\] = { "(\w+)"', layout))
    node = bytearray(loaded(
        f"const int v8dbg_SmiTag = 1, {constants}, _ZN2v88internal7Version6major_E = 13,"
        "_ZN2v88internal7Version6minor_E = 6;"
        "const char _ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE[] ="
        "{ 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6, 1, 1, 1, 1, 1, 3, 5, 7, 9 };"))
    # The builtins are the gap before the second function in .eh_frame_hdr.
    struct.pack_into("<i", node, node.index(b"\1\x1b\3\x3b") + 20, 2 << 20)
    yield node + b"\n10000000-10001000 r-xp 0 0:0 0 /program\n20000000-20001000 rwxp 0 0:0 0\n"

    layout = (ROOT / "src/runtime/hotspot/layout.c").read_text()
    rows = re.findall(r'{ \w+, ("[^"]+"), ("[^"]*") }', layout)
    statics = ", ".join(f"{{ {kind}, {name}, 1, {'&version' if 'version' in name else '&self'} }}"
                        for kind, name in rows if re.search("CodeCache|_VM_|StubR|Abstract", kind))
    fields = ", ".join(f"{{ {kind}, {name}, 0, (void *)8 }}" for kind, name in rows)
    offsets = {"StructEntryArrayStride": 32, "StructEntryTypeNameOffset": 0,
               "StructEntryFieldNameOffset": 8, "StructEntryIsStaticOffset": 16,
               "StructEntryOffsetOffset": 24, "StructEntryAddressOffset": 24,
               "TypeEntryArrayStride": 32, "TypeEntryTypeNameOffset": 0, "TypeEntrySizeOffset": 24}
    yield loaded(
        "int version = 17; void *self = &self;"
        "struct { char *kind, *name; long is_static; void *at; }"
        f"rows[] = {{ {fields}, {statics}, {{ 0 }} }}, *gHotSpotVMStructs = rows,"
        "*gHotSpotVMTypes = rows;"
        + "".join(f"const long gHotSpotVM{name} = {value};" for name, value in offsets.items()))


def system(sonde):
    text = 0xffffffff81000000
    kcore = (struct.pack("<4s3B25xQ16xH6x", b"\x7fELF", 2, 1, 1, 64, 1)
             + struct.pack("<II6Q", 1, 5, 0, text, 0, 200, 200, 0)
             + f"\n{text:x} T _stext\n{text + 64:x} T _etext\n{text + 80:x} t f\t[fat]\n"
               f"fat 4096 0 - Live {text + 80:#x}\nvfat 4096 0 - Live {text + 90:#x}\n".encode())
    types = struct.pack("<12I", 0, 1 << 24, 4, 32, 0, 13 << 24 | 1, 1, 0, 1, 1, 12 << 24, 2)
    container = "0123456789abcdef" * 4
    stat = f"9 (server) of web) S 1{' 2' * 18}\nUid:\t5\nNSpid:\t7\t1\n"
    # The letters are those of the readers in system_fuzz.c.
    inputs = {
        "b": [struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, gap, 48, gap + 48, 3) + bytes(gap) + types
              + b"\0f\0" for gap in (0, 1)],
        "d": [bytes.fromhex(code) for code in (
            "00 0200 4c3c 0080 4238 1100 0048 0800 8241 0000 1006 1000 6038 2000 804e",
            "01 1705 0000 1305 8500 9700 0000 e780 0001 01c5 8280",
            "02 c020 0000 0008 c0e5 0000 0010 a784 0004 07fe",
            "03 488d 0508 0000 00e8 0000 0000 f0ff 0075 fbc3",
            "04 0000 0090 0020 0091 4000 0058 0200 0094 c003 5fd6")],
        "h": ["from\0" "2026-03-01T03:00:00 02:00\0to\0" "1900000000000\0job\0" "17\0pod\0a/b\0"
              "cgroup\0/a//b/\0label\0user=ada\0format\0html\0",
              "Accept-Encoding\0br, gzip;q=0.5\0", "# users\nada:secret\n"],
        "j": ["1000 20 first\r\n\0\0" "1010 40 second\n1050 8 thi"],
        "k": [kcore],
        "n": ["0: 0100007F:1538 0100007F:9D78 01 0:0 0:0 0 0 0 71 1\n"
              f"1: {'0' * 24}01000000:0050 {'0' * 32}:0000 0A 0:0 0:0 0 0 0 72 1\n"
              "0: 2 0 10000 1 01 73 /run/a b\n0: 2 0 0 1 03 74\n"],
        "p": [stat + rest for rest in (
            f'0::/docker-{container}.scope\n{{"Name": "/web"}}', "0::/lxc.payload.web\n",
            "3:perf_event:/machine-a\\x2db.scope\n")],
        "r": [*runtime_programs(), small_binary(INDIRECT, "-shared"), "#!/usr/bin/env python3\n"],
    }
    return [(seed.encode() if isinstance(seed, str) else bytes(seed)) + letter.encode()
            for letter, seeds in inputs.items() for seed in seeds]
