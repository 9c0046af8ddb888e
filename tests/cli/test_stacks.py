"""Stacks of real programs, whose calls are known."""
import os
import platform
import re
import shutil
from collections import Counter

import pytest

from support.stacks import (PATHS, PORTABLE_SHAPES, TRUNCATED, check_shapes, folded, own_frames,
                            weight_of)
from support.tools import PROGRAMS, need, run

pytestmark = pytest.mark.statistical

ALL_SHAPES = (*PORTABLE_SHAPES, "generated", "deep")
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
NO_EH_FRAME = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
SAMPLING = ("-e", "cpu-clock:u", "-F", "5000")

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def record(sonde, program, *shapes):
    """perf takes the copies, so that only the walk is under test."""
    run(need("perf"), "record", *SAMPLING, "--no-bpf-event", "--buildid-mmap", "-N", "--call-graph",
        "dwarf,16384", "-o", "perf.data", "--", program, 25, *shapes)
    return folded(sonde, "perf.data")


BUILDS = {
    "bfd": ("-fuse-ld=bfd",),
    "gold, not PIE": ("-fuse-ld=gold", "-no-pie"),
    "lld": ("-fuse-ld=lld",),
    "mold": ("-fuse-ld=mold", "-Wl,-z,now"),
    "static": ("-static",),
    "no search table": ("-Wl,--no-eh-frame-hdr",),
    "compressed .debug_frame": (*NO_EH_FRAME, "-g", "-gz"),
    "frame pointers and no tables": (*NO_EH_FRAME, "-O0", "-fno-omit-frame-pointer"),
}


@pytest.mark.parametrize("build", BUILDS)
def test_every_stack_is_whole_and_true(sonde, cc, build):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, *BUILDS[build])
    check_shapes(record(sonde, program, *ALL_SHAPES), ALL_SHAPES)


def test_a_shared_library_built_by_clang(sonde, cc):
    library = cc("stack_shapes.c", *NO_FRAME_POINTERS, "-shared", "-fPIC", compiler="clang")
    run(need("gcc"), library, "-o", "program")
    check_shapes(record(sonde, "./program", *ALL_SHAPES), ALL_SHAPES)


def test_debug_frame_in_a_separate_file(sonde, cc):
    shutil.copy(cc("stack_shapes.c", *NO_FRAME_POINTERS, *BUILDS["compressed .debug_frame"]), "p")
    run("objcopy", "--only-keep-debug", "p", "p.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=p.debug", "p")
    check_shapes(record(sonde, "./p", "prologue"), ["prologue"])


@only_x86
def test_a_32_bit_process(sonde, cc):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, "-m32")
    try:
        run(program, 0)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    shapes = ("prologue", "plt", "realigned", "callback", "threaded")
    check_shapes(record(sonde, program, *shapes), shapes, truncated_share=0.05)


def test_perf_finds_the_same_frames_in_its_own_recording(sonde, cc):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, *BUILDS["bfd"])
    shapes = ("prologue", "realigned", "callback")
    stacks = record(sonde, program, *shapes)
    check_shapes(stacks, shapes)

    ours, theirs = Counter(), Counter()
    for stack, weight in stacks.items():
        ours[own_frames(stack)] += weight
    script = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout
    for sample in script.split("\n\n"):
        theirs[own_frames(re.findall(r"[0-9a-f]+ (\S+)", sample)[::-1])] += 1
    for shape in ("realigned", "callback"):
        assert ours[PATHS[shape]] == theirs[PATHS[shape]]


@pytest.mark.parametrize("shape, known", [("huge", "huge"), ("bottomless", "descend")])
def test_what_lies_beyond_the_copy_is_marked(sonde, cc, shape, known):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, *BUILDS["bfd"])
    stacks = record(sonde, program, shape)
    spinning = [stack for stack in stacks if "spin" in stack]
    assert spinning
    for stack in spinning:
        assert stack[0] == TRUNCATED
        assert set(stack[1:stack.index("spin")]) == {known}
    for view in ("caller", "none"):
        quality = sonde.json("report", "-g", view)["quality"]
        assert quality["truncated_stacks"] == weight_of(stacks, lambda stack: stack[0] == TRUNCATED)


def test_go(sonde, tmp_path):
    run(need("go"), "build", "-o", "program", PROGRAMS / "stack_shapes.go",
        env=os.environ | {"GOCACHE": str(tmp_path / "cache"), "CGO_ENABLED": "0"})
    stacks = record(sonde, "./program")
    path = ("runtime.main", "main.main", "main.outer", "main.middle", "main.leaf")
    in_main = [stack for stack in stacks if stack[-1].startswith("main.")]
    assert path in [stack[1:] for stack in in_main]
    for stack in in_main:
        assert stack[0].startswith("runtime.goexit") and stack[1:] == path[:len(stack) - 1]


@pytest.mark.parametrize("mode", ["auto", "dwarf,16384"])
def test_sondes_own_recordings(sonde_release, cc, mode):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, *BUILDS["bfd"])
    sonde_release("record", *SAMPLING, "--call-graph", mode, "--", program, 25, *ALL_SHAPES)
    check_shapes(folded(sonde_release, "perf.data"), ALL_SHAPES)


def test_the_kernels_chain_goes_on_where_the_copy_ends(sonde_release, cc):
    program = cc("stack_shapes.c", *NO_FRAME_POINTERS, "-O0", "-fno-omit-frame-pointer")
    sonde_release("record", *SAMPLING, "--", program, 25, "huge")
    spinning = [stack for stack in folded(sonde_release, "perf.data") if "spin" in stack]
    assert {own_frames(stack) for stack in spinning} == {PATHS["huge"]}
