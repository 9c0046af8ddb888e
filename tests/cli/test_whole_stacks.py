"""Stacks that no unwind table leads through: assembly, musl, fibers, and Go with C."""
import os
import platform
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.stacks import (TRUNCATED, build_go_callback, check_bare_assembly, check_shapes,
                            folded, weight_of)
from support.tools import need, run

SAMPLING = ("-e", "cpu-clock:u", "-F", "2000")
PT_GNU_EH_FRAME = 0x6474e550
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")

pytestmark = [pytest.mark.statistical,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")]


def record(sonde, *command, flags=SAMPLING, **options):
    sonde("record", *flags, "--", *command, **options)
    return folded(sonde, "perf.data")


def share(stacks, condition, among):
    total = weight_of(stacks, lambda stack: among in stack)
    assert total, stacks
    return weight_of(stacks, lambda stack: among in stack and condition(stack)) / total


def is_whole(stack):
    return stack[0] != TRUNCATED


def need_file(path):
    return path if path.exists() else pytest.skip(f"{path} is not installed")


def test_assembly_has_its_caller_or_is_marked(sonde, cc):
    stacks = record(sonde, cc("bare_assembly.S"))
    paths = {stack[stack.index("main"):] for stack in stacks if is_whole(stack) and "run" in stack}
    shapes = ("pushes", "keeps_sp_in_register", "keeps_sp_in_frame", "keeps_sp_below",
              "has_wrong_table")
    expected = {("main", "run", shape) for shape in shapes}
    expected.add(("main", "run", "calls_further", "pushes"))
    assert {path for path in paths if path[-1] in shapes} == expected
    assert all(stack[-3:-1] in (("main", "run"), ("run", "calls_further"))
               for stack in stacks if stack[-1] in shapes)
    assert {stack for stack in stacks if "beyond_reading" in stack} <= {
        (TRUNCATED, "beyond_reading"), ("_start", "__libc_start_main", "__libc_start_call_main",
                                        "main", "run", "beyond_reading")}
    assert share(stacks, is_whole, "beyond_reading") < 0.1


def need_32_bits(program):
    try:
        run(program, 0)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    return program


def test_32_bit_assembly_has_its_caller_or_is_marked(sonde, cc):
    program = need_32_bits(cc("bare_assembly_i386.S", "-m32", "-nostdlib", "-static"))
    check_bare_assembly(record(sonde, program), [
        ("leaf",), *((caller, "leaf") for caller in ("saves_all", "realigns", "finds_itself"))])


def test_32_bit_code_with_neither_tables_nor_frame_pointers(sonde, cc):
    program = need_32_bits(cc("stack_shapes.c", "-m32", "-O2", "-fomit-frame-pointer",
                              "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"))
    shapes = ("prologue", "plt", "realigned", "callback", "threaded")
    check_shapes(record(sonde, program, 25, *shapes), shapes, truncated_share=0.05)


def test_stripped_assembly_is_read_too(sonde, cc):
    run("strip", "-K", "main", "-K", "run", "-o", "program", cc("bare_assembly.S", "-DWITH_TABLE"))
    stacks = record(sonde, "./program")
    assert weight_of(stacks, lambda stack: "run" in stack) >= 0.9 * stacks.total()
    assert not [stack for stack in stacks if len(stack) > 1 and stack[-2] == "main"
                and stack[-1] != "run"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_code_with_neither_tables_nor_frame_pointers(sonde, cc, compiler):
    program = cc("stack_shapes.c", "-O2", "-fomit-frame-pointer", "-fno-unwind-tables",
                 "-fno-asynchronous-unwind-tables", compiler=compiler)
    shapes = ("prologue", "plt", "interrupted", "realigned", "callback", "threaded", "deep")
    check_shapes(record(sonde, program, 25, *shapes), shapes)


def hide_tables(path):
    image = bytearray(path.read_bytes().replace(b".eh_frame", b".no_frame"))
    (headers,), (count,) = struct.unpack_from("Q", image, 32), struct.unpack_from("H", image, 56)
    for offset in range(headers, headers + 56 * count, 56):
        if struct.unpack_from("I", image, offset) == (PT_GNU_EH_FRAME,):
            struct.pack_into("I", image, offset, 0)
    path.write_bytes(image)


def test_the_code_of_a_real_program_tells_what_its_tables_do(sonde, tmp_path, monkeypatch):
    perl = Path(shutil.copy(need("perl"), tmp_path))
    with_tables = record(sonde, perl, "-e", '$h{sprintf "%x", $_} =~ s/a/b/ for 1..200000',
                         flags=(*SAMPLING, "--call-graph", "dwarf"))
    hide_tables(perl)
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "empty"))
    without = folded(sonde, "perf.data")

    def outline(stacks):
        """Code with no symbol is named by its table, so only its place in the stack counts."""
        return Counter(tuple(frame.partition("+")[0] for frame in stack)
                       for stack in stacks.elements())

    assert (outline(with_tables) & outline(without)).total() >= 0.97 * without.total() > 50


@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_musl(sonde, cc, linking):
    program = cc("stack_shapes.c", "-O2", "-fomit-frame-pointer", *linking, compiler="musl-gcc")
    shapes = ("prologue", "vdso", "plt", "interrupted", "realigned", "callback", "threaded")
    check_shapes(record(sonde, program, 25, *shapes), shapes, truncated_share=0.01)


def test_openblas(sonde, cc):
    library = need_file(LIBRARIES / "openblas-serial/libblas.so.3")
    stacks = record(sonde, cc("dgemm.c", library, f"-Wl,-rpath,{library.parent}"))
    assert share(stacks, lambda stack: "main" in stack, "dgemm_") == 1
    # Its kernels keep a large buffer, whose unused pages end the first few copies.
    assert share(stacks, is_whole, stacks.most_common(1)[0][0][-1]) > 0.5
    causes = sonde.json("report")["quality"].get("truncated_by_cause", {})
    assert not causes.keys() & {"no_table", "wrong_table", "unknown"}


@pytest.mark.parametrize("digest", ["sha256", "sha512"])
def test_openssl(sonde, digest):
    with open("zeros", "wb") as file:
        file.truncate(100 << 20)
    # With the SHA instructions masked, the vector code runs.
    stacks = record(sonde, need("openssl"), "dgst", f"-{digest}", "zeros",
                    env=os.environ | {"OPENSSL_ia32cap": ":~0x20000000"})
    assert weight_of(stacks, is_whole) >= 0.98 * stacks.total() > 50


@pytest.mark.parametrize("kind", ["makecontext", "boost", "0", "0xdeaddeaddeaddead"])
def test_a_fiber_ends_unmarked_at_its_entry(sonde, cc, kind):
    boost = LIBRARIES / "libboost_context.so"
    flags = ("-DWITH_BOOST", need_file(boost)) if kind == "boost" else ()
    stacks = record(sonde, cc("fibers.cc", "-O2", *flags), kind,
                    flags=("-e", "page-faults:u", "-c", "1"))
    (stack,) = [stack for stack in stacks if stack[-1] == "touch"]
    assert stacks[stack] >= 200
    assert is_whole(stack) and stack[-2] == "fiber_body" and "main" not in stack
    assert stack[0] == {"makecontext": "__start_context", "boost": "make_fcontext"}.get(
        kind, "fiber_body")


def test_a_switch_of_fibers_is_under_the_fiber_whose_stack_it_has(sonde, cc):
    program = cc("fiber_switches.cc", "-O2", need_file(LIBRARIES / "libboost_context.so"))
    stacks = record(sonde, program)
    switches = weight_of(stacks, lambda stack: stack[-1] == "jump_fcontext")
    callers = [weight_of(stacks, lambda stack: is_whole(stack) and stack[-2:] == (
        caller, "jump_fcontext")) for caller in ("main", "switch_often")]
    assert min(callers) > 10 and sum(callers) >= 0.8 * switches


@pytest.fixture(scope="module")
def go_callback(tmp_path_factory):
    return build_go_callback(tmp_path_factory.getbasetemp(), "-O2")


def follows(stack, *functions):
    return [frame for frame in stack if frame in functions] == list(functions)


def test_go_and_c_are_whole_through_each_other(sonde_release, go_callback):
    stacks = record(sonde_release, go_callback, 500, "steady")
    outer = ("main.main", "main.callC", "c_loop")
    assert share(stacks, lambda stack: follows(stack, *outer), "c_work") > 0.5
    assert share(stacks, lambda stack: follows(stack, *outer, "c_first", "main.callback"),
                 "main.spin") > 0.5
    assert share(stacks, lambda stack: follows(stack, *outer) or not is_whole(stack),
                 "main.spin") == 1


@pytest.mark.statistical
def test_go_that_the_c_library_calls_is_whole(sonde_release, go_callback):
    stacks = record(sonde_release, go_callback, 1500, "sorting")
    path = ("main.main", "main.callC", "c_loop", "c_compare", "c_first", "main.callback")
    assert share(stacks, lambda stack: follows(stack, *path), "main.spin") > 0.7
    assert share(stacks, lambda stack: follows(stack, *path) or not is_whole(stack),
                 "main.spin") == 1


def test_a_stack_that_keeps_changing_is_not_guessed(sonde_release, go_callback):
    stacks = record(sonde_release, go_callback, 1000, "alternating")
    assert share(stacks, lambda stack: "c_second" in stack, "main.workForFirst") < 0.1
    assert share(stacks, lambda stack: "c_first" in stack, "main.workForSecond") < 0.1


def test_a_deep_stack_is_whole_by_default(sonde_release, cc):
    program = cc("deep_frames.c", "-fomit-frame-pointer", "-DFRAME_BYTES=1000")
    stacks = record(sonde_release, program, 50, flags=("-m", "2M"))
    assert share(stacks, lambda stack: stack.count("descend") == 50 and is_whole(stack),
                 "spin") == 1


def test_a_small_ring_gets_smaller_copies(sonde_release, cc):
    record(sonde_release, cc("deep_frames.c", "-fomit-frame-pointer", "-DFRAME_BYTES=1000"), 50,
           flags=("-m", "1M"))
    assert "small_copy" in sonde_release.json("report")["quality"]["truncated_by_cause"]
