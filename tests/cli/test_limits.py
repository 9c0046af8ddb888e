"""Input past the limits in docs/formats.md, and files that shrink or are missing."""
import os
import re
import resource
import struct
from pathlib import Path

import pytest
import zstandard

from support.perfdata import CONTEXT_USER, Recording
from support.timelines import branch, sample
from support.tools import need, run

SHF_COMPRESSED = 0x800
MAIN = "int main(void) { return 0; }\n"


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))


def one_sample(path="/no/file", address=0x400010):
    recording = Recording().event()
    recording.mmap(1, 0x400000, 0x100000, path)
    recording.sample(1, address, 1)
    return recording


def sparse(path, size, start=b""):
    Path(path).write_bytes(start)
    os.truncate(path, size)


def program(*flags):
    """Returns a recording of one sample in its main()."""
    Path("program.c").write_text(MAIN)
    run("gcc", "-g", "-no-pie", *flags, "-c", "program.c")
    run("gcc", "-no-pie", "program.o", "-o", "program")
    main = int(re.search(r"(\w+) T main", run("nm", "program").stdout)[1], 16)
    return one_sample(os.path.abspath("program"), main)


def many_events():
    recording = Recording().event(size=64)
    recording.attrs *= 65537
    return recording.pipe_bytes()


def huge_list_of_events():
    data = bytearray(one_sample().file_bytes())
    struct.pack_into("<Q", data, 32, 1 << 60)
    return data


def huge_stack():
    recording = one_sample()
    recording.records[-1] = recording.records[-1][:-8] + struct.pack("<Q", 1 << 61)
    return recording.file_bytes()


def huge_trace_data():
    recording = one_sample()
    recording.record(71, struct.pack("<Q32x", (1 << 30) + 8))
    return recording.pipe_bytes()


def compressed(stream):
    recording = one_sample()
    recording.record(81, stream)
    return recording.file_bytes()


def records_of_200_mb():
    unknown = struct.pack("<IHH", 200, 0, 50000).ljust(50000, b"\0")
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    return compressed(b"".join(packer.compress(unknown) for _ in range(4000)) + packer.flush())


def huge_window():
    return compressed(b"\x28\xb5\x2f\xfd\x00" + bytes([(31 - 10) << 3]) + bytes(8))


def huge_debug_section():
    recording = program()
    run(need("objcopy"), "--compress-debug-sections=zlib", "program")
    table = run("readelf", "-SW", "program").stdout
    with open("program", "r+b") as file:
        file.seek(int(re.search(r"\.debug_info +\w+ +\w+ (\w+) .* C ", table)[1], 16) + 8)
        file.write(struct.pack("<Q", 9 << 30))
    return recording.file_bytes()


def symbols_that_claim_a_gibibyte():
    recording = program()
    table = run("readelf", "-SW", "program").stdout
    index, offset = re.search(r"(\d+)\] \.symtab +\w+ +\w+ (\w+)", table).groups()
    image = bytearray(Path("program").read_bytes())
    (headers,) = struct.unpack_from("<Q", image, 0x28)
    struct.pack_into("<Q", image, headers + 64 * int(index) + 8, SHF_COMPRESSED)
    struct.pack_into("<IIQ", image, int(offset, 16), 1, 0, 1 << 30)
    Path("program").write_bytes(image)
    return recording.file_bytes()


def huge_perf_map():
    sparse("perf-1.map", 2 << 30)
    return one_sample("//anon").file_bytes()


def long_line():
    return ("x" * (20 << 20) + "\n" + branch(1, "call", "a+1", "b")).encode()


def deep_text_stack():
    return sample(1, "f " * 65546).encode()


def huge_counts():
    sparse("counts", 1 << 40, b"{")
    return b"{}"


@pytest.mark.parametrize("make_input, command, status, message", [
    (many_events, "report -i in", 1, "more than 65536 events"),
    (huge_list_of_events, "report -i in", 1, "the list of events"),
    (huge_stack, "report -i in", 1, "offset"),
    (huge_stack, "script -i in", 1, "offset"),
    (huge_trace_data, "script -i in", 0, "is damaged"),
    (records_of_200_mb, "report -i in", 0, "1 sample"),
    (huge_window, "report -i in", 0, "too much memory"),
    (huge_debug_section, "report -i in", 0, ".debug_info inflates to more than 8 GiB"),
    (symbols_that_claim_a_gibibyte, "report -i in", 0, "claims more bytes than it can hold"),
    (huge_perf_map, "report -i in --symfs .", 0, "larger than 1 GiB"),
    (long_line, "timeline -i in", 0, "1 line was not understood"),
    (deep_text_stack, "timeline -i in -o out.json", 0, "10 lines were not understood"),
    (huge_counts, "diff counts in", 1, "larger than the limit of 64 MiB"),
    (lambda: b'{"a":' + b"[" * 10**6, "diff in in", 1, "depth"),
    (bytes, "report -i /dev/zero", 1, "offset 0"),
    (bytes, "timeline -i /dev/zero", 1, "neither perf.data nor text"),
    (bytes, "annotate --binary /dev/zero", 1, "/dev/zero"),
    (bytes, "stat -e " + "cs," * 30000 + "cs true", 1, "longer than 65536 bytes"),
    (bytes, "stat -e " + "cs," * 20000 + "cs true", 1, "more than 16384 events"),
    (bytes, "stat -C 0-4000000000 true", 2, "CPU"),
], ids=lambda value: getattr(value, "__name__", str(value)[:20]))
def test_past_a_limit(sonde_release, make_input, command, status, message):
    Path("in").write_bytes(make_input())
    result = sonde_release(*command.split(), status=status, preexec_fn=cap_memory_and_time)
    assert message in result.stdout + result.stderr


@pytest.fixture
def cutting(cc):
    def environment(path, size, moment="mapped"):
        return os.environ | {"CUT_FILE": path, "CUT_BYTES": str(size), "CUT_WHEN": moment,
                             "LD_PRELOAD": str(cc("cut_file.c", "-shared", "-fPIC"))}

    return environment


@pytest.mark.parametrize("command", ["report", "script", "timeline", "pack -o out"])
def test_a_recording_shrinks_while_it_is_read(sonde_release, cutting, command):
    recording = one_sample()
    recording.records += recording.records[-1:] * 1000
    result = sonde_release(*command.split(), env=cutting(recording.save(), 8192), status=None)
    assert result.returncode in (0, 1)
    assert re.search("truncated|shr[ai]nk", result.stdout + result.stderr)


@pytest.mark.parametrize("flags, victim, moment", [
    ([], "program", "mapped"),
    ([], "program", "libelf"),
    ([], "program", "libdw"),
    (["-gsplit-dwarf"], "program.dwo", "libelf"),
    (["-gsplit-dwarf"], "program.dwo", "libdw"),
])
def test_a_binary_shrinks_while_it_is_read(sonde_release, cutting, flags, victim, moment):
    program(*flags).save()
    assert "program.c:1" in sonde_release("report", "--sort", "srcline").stdout
    text = sonde_release("report", "--sort", "srcline", env=cutting(victim, 0, moment)).stdout
    assert "program.c:1" not in text
    assert re.search("program was truncated while|not ELF, or damaged", " ".join(text.split()))


@pytest.mark.parametrize("command", ["report --format csv", "script", "timeline"])
def test_of_many_missing_binaries_the_busiest_are_explained(sonde, command):
    recording = Recording().event()
    for number in range(1, 21):
        recording.mmap(1, number << 20, 4096, f"/no/lib{number}.so")
        for _ in range(number):
            recording.sample(1, number << 20, 1, chain=[CONTEXT_USER, number << 20])
    recording.save()
    messages = sonde(*command.split()).stderr
    assert re.findall(r"cannot find /no/lib(\d+)", messages) == ["18", "19", "20"]
    assert "17 more binaries, with 153 samples in all: lib17.so, lib16.so" in messages
    assert "cannot find /no/lib2.so" in sonde("report", "--dsos", "lib2.so").stdout
