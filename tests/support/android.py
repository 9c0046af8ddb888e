"""APKs, and recordings in simpleperf's format."""
import struct
import zipfile
from pathlib import Path

from support import scheduler
from support.perfdata import CONTEXT_USER, USER, Recording
from support.tools import PROGRAMS, run

SECTIONS = FILES, FILES_2 = 128, 132
META_INFO = 129
KALLSYMS, SPLIT, SPLIT_END, EVENT_IDS, TRACEPOINT_FORMATS = 32769, 32772, 32773, 32774, 32777
KERNEL_FILE, MODULE_FILE, ELF_FILE, DEX_FILE = range(4)
MMAP_DATA = 1 << 13


def write_apk(path, members, alignment=1 << 16):
    """Stores and aligns each member as zipalign does, and returns their offsets."""
    offsets = []
    with zipfile.ZipFile(path, "w") as apk:
        apk.writestr("AndroidManifest.xml", "<manifest/>" * 9, zipfile.ZIP_DEFLATED)
        for name, content in members.items():
            member, start = zipfile.ZipInfo(name), apk.fp.tell() + 30 + len(name) + 4
            padding = -start % alignment
            member.extra = struct.pack("<HH", 0xd935, padding) + bytes(padding)
            apk.writestr(member, content)
            member.extra = b""
            offsets.append(start + padding)
        apk.comment = b"PK\5\6 is only a comment here, and a long one"
    return offsets


def build_apk(path, *flags, compiler="gcc"):
    """Has libgame.so and libsound.so. Returns the arguments that tell apk_user.c of them."""
    members, places = {}, []
    for name, leaf in (("game", "draw"), ("sound", "mix")):
        library = Path(path).with_name(f"lib{name}.so")
        run(compiler, "-shared", "-fPIC", "-nostdlib", "-g", f"-DENTRY={name}_entry",
            f"-DLEAF={leaf}", *flags, PROGRAMS / "apk_library.c", "-o", library)
        (entry,) = (int(line.split()[0], 16) for line in run("nm", library).stdout.splitlines()
                    if line.endswith("_entry"))
        members[f"lib/abi/{library.name}"] = library.read_bytes()
        places.append((library.stat().st_size, entry))
        library.unlink()
    return [number for offset, place in zip(write_apk(path, members), places)
            for number in (offset, *place)]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(fields):
    """A protocol buffer, which leaves out the numbers that are 0."""
    return b"".join(
        varint(number << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes)
        else varint(number << 3) + varint(value) for number, value in fields if value != 0)


def list_file(recording, section, path, kind, symbols, address=0, offset=0):
    """`symbols` are (address, size, name). Only the old section can do without an `offset`."""
    if section == FILES:
        entry = path.encode() + struct.pack("<xIQI", kind, address, len(symbols))
        entry += b"".join(struct.pack("<QI", *place) + name.encode() + b"\0"
                          for *place, name in symbols)
        entry += (struct.pack("<IQ", 1, 40) if kind == DEX_FILE else
                  b"" if kind == KERNEL_FILE or offset is None else struct.pack("<Q", offset))
    else:
        details = {DEX_FILE: [(5, message([(1, b"\x28")]))],
                   ELF_FILE: [(6, message([(1, offset)]))],
                   MODULE_FILE: [(7, message([(1, offset)]))]}
        entry = message([(1, path.encode()), (2, kind), (3, address), *(
            (4, message([(1, start), (2, size), (3, name.encode())]))
            for start, size, name in symbols), *details.get(kind, [])])
    recording.features[section] = (recording.features.get(section, b"")
                                   + struct.pack("<I", len(entry)) + entry)


def add_sized_record(recording, type, content, piece_bytes=65000):
    body = struct.pack("<I", len(content)) + content + bytes(-len(content) % 64)
    size = 8 + len(body)
    whole = struct.pack("<IHH", type, size >> 16, size & 0xffff) + body
    if size <= piece_bytes:
        recording.records.append(whole)
        return
    for start in range(0, size, piece_bytes):
        recording.record(SPLIT, whole[start:start + piece_bytes])
    recording.record(SPLIT_END)


def java_recording(section):
    """Java calls Java through ART's interpreter, and then a native method."""
    recording = Recording().event()
    recording.features[META_INFO] = b"event_type_info\0cpu-clock,1,0\0"
    recording.comm(7, "game")
    files = [
        ("/apex/lib64/libart.so", ELF_FILE, 0x10000, 0x2000, 0x5000, 0x2000,
         [(0x5000, 0x10, "nterp"), (0x5010, 0x10, "_ZN3art4Heap7CollectEv"),
          (0x5020, 0x10, "art_quick_generic_jni_trampoline"), (0x5030, 0x10, "Thread_sleep")]),
        ("/data/app/base.apk", DEX_FILE, 0x20000, 0x1000, 0, 0,
         [(0x1000, 0x10, "a.Game.main"), (0x1010, 0x10, "a.Game.step")]),
        ("perf.data_jit_app_cache:0-99", ELF_FILE, 0x30000, 0x99, 0, 0,
         [(0x30000, 0x10, "void a.Game.step(int)")]),
        ("/data/app/base.apk!/lib/abi/libgame.so", ELF_FILE, 0x40000, 0, 0x1000, 0,
         [(0x1000, 0x10, "draw")]),
    ]
    for path, kind, start, map_offset, address, offset, symbols in files:
        recording.mmap(7, start, 0x1000, path, offset=map_offset,
                       misc=USER | (MMAP_DATA if kind == DEX_FILE else 0))
        list_file(recording, section, path, kind, symbols, address, offset)
    nterp, collect, trampoline, sleep = range(0x10000, 0x10040, 0x10)
    main, step, compiled_step, draw = 0x20000, 0x20010, 0x30000, 0x40000
    chains = [[nterp, step, nterp, main, nterp], [compiled_step, nterp, step, nterp, main],
              [draw, trampoline, main], [sleep, trampoline, main], [collect]]
    for index, chain in enumerate(chains):
        recording.sample(7, chain[0], index + 1, period=1 << index, chain=[CONTEXT_USER, *chain])
    return recording


def scheduler_recording(type, piece_bytes=65000):
    """Its tracepoints' formats are in a record of that type, and in no section."""
    recording = scheduler.Scheduler()
    add_sized_record(recording, type, recording.features.pop(scheduler.TRACING_DATA), piece_bytes)
    recording.features[META_INFO] = b"event_type_info\0sched:sched_switch,2,300\0"
    recording.switch(10, 0, 42)
    recording.switch(30, 0, 43)
    return recording
