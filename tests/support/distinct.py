"""Recordings in which no two stacks are alike, and which have as many functions and threads as one
asks for. They are made a column of bytes at a time, so that millions take only seconds."""
import random
import struct
import subprocess
from pathlib import Path

from support import perfdata

DEPTH = 28
PERIOD = 250_000
FUNCTIONS_IN_LIBRARY = 1024
STACKS_IN_BATCH = 10_000
PID = 1000

# An address is 0x7fLLFFF8: a library, and a function of 16 bytes in that.
BASE, LIBRARY_BYTES = 0x7f000000, 0x10000
FIELDS = perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.PERIOD | perfdata.CALLCHAIN
SAMPLE_HEAD = struct.Struct("<IHH8siiQQQQ")
CHAIN_BYTES = 8 * DEPTH


def function_name(address):
    return f"lib{address >> 16 & 0xff:03}_f{(address & 0xffff) >> 4}"


def make_libraries(folder, count):
    """One is linked, and the others are copies with other names in them."""
    source = "".join(f".type lib000_f{n}, @function\nlib000_f{n}: .fill 15, 1, 0x90\nret\n"
                     f".size lib000_f{n}, 16\n" for n in range(FUNCTIONS_IN_LIBRARY))
    paths = [Path(folder).resolve() / f"lib{number:03}.elf" for number in range(count)]
    # A library that is newer than a recording is not trusted.
    if paths[-1].exists():
        return paths
    subprocess.run(["clang", "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
                    "-Wl,-Ttext=0x401000,-e,0,--build-id=none", "-xassembler", "-", "-o", paths[0]],
                   input=source, text=True, check=True)
    content = paths[0].read_bytes()
    for number, path in enumerate(paths):
        path.write_bytes(content.replace(b"lib000_", b"lib%03d_" % number))
    return paths


def random_chains(dice, stacks, libraries):
    """DEPTH addresses for each stack, leaf first."""
    chains = bytearray(struct.pack("<Q", BASE)) * (stacks * DEPTH)
    columns = [lambda n: n & 0xf0 | 8, lambda n: n % (FUNCTIONS_IN_LIBRARY // 16),
               lambda n: n % libraries]
    for place, narrow in enumerate(columns):
        chains[place::8] = dice.randbytes(stacks * DEPTH).translate(bytes(map(narrow, range(256))))
    return bytes(chains)


def start(folder, libraries, threads):
    """A recording with no samples yet."""
    recording = perfdata.Recording(FIELDS).event()
    recording.comm(PID, "server")
    for tid in range(PID + 1, PID + threads):
        recording.fork(PID, PID, tid=tid)
    for number, path in enumerate(make_libraries(folder, libraries)):
        recording.mmap(PID, BASE + number * LIBRARY_BYTES, 16 * FUNCTIONS_IN_LIBRARY, str(path),
                       offset=0x1000)
    return recording


def add_samples(recording, chains, first, threads):
    """Sample N is taken N periods in, and the threads take turns."""
    pieces = []
    for number, at in enumerate(range(0, len(chains), CHAIN_BYTES), first):
        pieces += SAMPLE_HEAD.pack(
            9, perfdata.USER, SAMPLE_HEAD.size + CHAIN_BYTES, chains[at:at + 8], PID,
            PID + number % threads, (number + 1) * PERIOD, PERIOD, DEPTH + 1, perfdata.CONTEXT_USER,
        ), chains[at:at + CHAIN_BYTES]
    recording.records.append(b"".join(pieces))
    recording.round()


def save(path, stacks, seed=0):
    """For every 200,000 stacks there are 5 libraries, 5,120 functions and 100 threads."""
    libraries, threads = min(max(stacks // 40_000, 1), 256), max(stacks // 2_000, 1)
    recording, dice = start(Path(path).parent, libraries, threads), random.Random(seed)
    for first in range(0, stacks, STACKS_IN_BATCH):
        count = min(STACKS_IN_BATCH, stacks - first)
        add_samples(recording, random_chains(dice, count, libraries), first, threads)
    return recording.save(path)
