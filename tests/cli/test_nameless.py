"""What is said of samples with no name is true, and following the advice names them."""
import shutil
import struct
from pathlib import Path

from support.debug_info import by_build_id, serving_debuginfod
from support.perfdata import Recording
from support.stacks import SMALL_COPIES
from support.tools import run

SAMPLING = ("-e", "cpu-clock:u", "-F", "2000", *SMALL_COPIES)


def read(sonde, *flags, **options):
    report = sonde.json("report", *flags, **options)
    advice = [warning.partition("\n")[2] for warning in report["quality"]["warnings"]
              if "are unresolved" in warning]
    return {row["sym"]: row["samples"] for row in report["events"][0]["rows"]}, "".join(advice)


def jit_recording(*addresses):
    recording = Recording().event()
    recording.mmap(1, 0x1000, 0x1000, "//anon")
    recording.mmap(1, 0x8000, 0x1000, "//anon")
    for address in addresses:
        recording.sample(1, address, 1)
    return recording


def record_nightly(program, path):
    address = next(int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                   if line.endswith(" nightly"))
    recording = Recording().event()
    recording.mmap(1, 0x400000, 0x10000, path)
    recording.sample(1, address, 1)
    recording.save()


def test_nameless_jit_code_is_a_row_for_each_region(sonde):
    jit_recording(0x1001, 0x1020, 0x1300, 0x8004, 0x8008, 0x99999).save()
    rows, advice = read(sonde, "--symfs", ".")
    assert rows == {"[JIT] tid 1+0x1000": 3, "[JIT] tid 1+0x8000": 2, "[unknown]": 1}
    warnings = sonde.json("report")["quality"]["warnings"]
    (warning,) = [text for text in warnings if "run time" in text]
    assert "perf-1.map" in warning
    assert advice.startswith("it was made at run time") and "write a perf map" in advice
    assert read(sonde, "--symfs", ".", "-S", "[unknown]")[1].startswith(
        "among those shown, the recording does not say")
    Path("perf-1.map").write_text("1000 1000 one\n8000 1000 two\n")
    rows, advice = read(sonde, "--symfs", ".")
    assert rows == {"one": 3, "two": 2, "[unknown]": 1} and "what was mapped" in advice


def test_a_map_names_what_a_jitdump_lacks(sonde):
    recording = jit_recording(0x1001, 0x8001, 0x8002)
    recording.mmap(1, 0x20000, 0x1000, "/jit-1.dump")
    load = struct.pack("<IIQIIQQQQ8s8x", 0, 72, 1, 1, 1, 0x1000, 0x1000, 8, 1, b"dumped")
    header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 1, 0)
    Path("jit-1.dump").write_bytes(header + load + load[:30])
    Path("perf-1.map").write_text("1000 8 repeated\n8000 8 mapped\n")
    assert read(sonde, "-i", recording.save(), "--symfs", ".") == ({"dumped": 1, "mapped": 2}, "")


def test_a_stripped_program_is_named_by_its_unstripped_file(sonde, cc):
    program = cc("twins.c", "-O1")
    run("strip", program, "-o", "twins")
    sonde("record", *SAMPLING, "--", "./twins")
    rows, advice = read(sonde)
    assert "plain" not in rows and "twins is stripped: give --symfs" in advice
    assert "debug info" not in sonde("timeline").stderr
    Path("twins").unlink()
    sonde("store", "clear")
    assert read(sonde)[1] == advice
    assert "plain" in read(sonde, "--symfs", program.parent)[0]


def test_a_packages_program_is_named_by_its_debug_package_or_a_server(sonde, cc):
    program = cc("twins.c", "-O1", "-g", "-no-pie", "-fuse-ld=bfd")
    Path("root/usr/bin").mkdir(parents=True)
    run("strip", program, "-o", "root/usr/bin/twins")
    record_nightly(program, "/usr/bin/twins")
    assert read(sonde, "--symfs", "root")[1] == (
        "twins is stripped: install its debug package, or set DEBUGINFOD_URLS")
    with serving_debuginfod(program, debuginfo=Path(shutil.copy(program, "served"))) as server:
        assert read(sonde, "--symfs", "root", env=server) == ({"nightly": 1}, "")
    run("objcopy", "--only-keep-debug", program,
        by_build_id("root/usr/lib/debug", program, ".debug"))
    assert read(sonde, "--symfs", "root") == ({"nightly": 1}, "")


def test_with_no_build_id_it_must_be_recorded_again(sonde, cc):
    program = cc("twins.c", "-O1", "-Wl,--build-id=none")
    run("strip", program, "-o", "twins")
    sonde("record", *SAMPLING, "--", "./twins")
    assert "twins is stripped: record a build that is not" in read(sonde)[1]
    sonde("record", *SAMPLING, "--", program)
    assert "plain" in read(sonde)[0]


def test_a_missing_file_is_found_with_symfs(sonde, cc):
    program = cc("twins.c", "-O1", "-no-pie", "-fuse-ld=bfd")
    record_nightly(program, "/gone/twins")
    assert "twins is missing: give --symfs" in read(sonde)[1]
    shutil.copy(program, "twins")
    assert read(sonde, "--symfs", ".") == ({"nightly": 1}, "")
