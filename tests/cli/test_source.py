"""Lines and inline chains, and the search for the debug info that they come from."""
import json
import os
import random
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

from support.debug_info import (
    SOURCE, build, build_id, by_build_id, debuginfod_environment, line_of, serving_debuginfod,
    split_off_debug_info,
)
from support.tools import PROGRAMS, ROOT, need, run

CHAIN = [[name, str(SOURCE), line_of(name)] for name in ("inner", "middle", "outer")]


def symbolize(binary, addresses, detail="lines", symfs=None, **environment):
    result = run(ROOT / "build/asan/symbolize", detail, Path(binary).absolute(),
                 *([symfs] if symfs else []), env=os.environ | environment,
                 input="".join(f"{address:x}\n" for address in addresses))
    answer = json.loads(result.stdout)
    return answer["chains"], answer["warnings"]


def address_of(binary, name="marker"):
    return int(re.search(rf"^(\w+) . {name}$", run("nm", binary).stdout, re.M)[1], 16)


def at_marker(binary, *arguments, **options):
    (chain,), warnings = symbolize(binary, [address_of(binary)], *arguments, **options)
    return chain, warnings


def section_span(binary, name):
    fields = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)",
                       run("readelf", "-SW", binary).stdout)
    return [int(field, 16) for field in fields.groups()]


@pytest.mark.parametrize("command", [
    "gcc", "gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf64", "gcc -flto", "gcc -static",
    "gcc -gz=zlib", "gcc -gz=zlib-gnu", "gcc -Wl,--compress-debug-sections=zstd",
    "gcc -gsplit-dwarf", "gcc -gsplit-dwarf -gdwarf-4",
    "clang", "clang -gdwarf-4", "clang -gsplit-dwarf", "clang -gsplit-dwarf -ffunction-sections",
])
def test_every_encoding_gives_the_same_chain(command):
    compiler, *flags = command.split()
    assert at_marker(build(*flags, compiler=compiler)) == (CHAIN, [])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_code_does_not_cover_real_code(linker):
    need(f"ld.{linker}")
    program = build("-DDISCARDED", "-fno-toplevel-reorder", "-ffunction-sections",
                    "-Wl,--gc-sections", f"-fuse-ld={linker}")
    assert at_marker(program) == (CHAIN, [])


@pytest.mark.parametrize("target", ["aarch64", "aarch64_be", "armv7", "riscv64"])
def test_other_architectures(target):
    need("ld.lld")
    run(need("clang"), f"--target={target}-linux-gnu", "-O2", "-g", "-gz", "-DNO_MAIN", "-shared",
        "-fPIC", "-nostdlib", "-ffreestanding", "-fuse-ld=lld", SOURCE, "-o", "library",
        *(["-mno-relax"] if target == "riscv64" else []))
    assert at_marker("library") == (CHAIN, [])


def test_clang_units_without_aranges_among_gccs():
    run(need("clang"), "-O2", "-g", "-DNO_MAIN", "-DSUFFIX=2", "-c", SOURCE, "-o", "second.o")
    assert ".debug_aranges" not in run("readelf", "-S", "second.o").stdout
    run("gcc", "-O2", "-g", SOURCE, "second.o", "-o", "program")
    addresses = [address_of("program"), address_of("program", "marker2")]
    assert symbolize("program", addresses) == ([CHAIN, [*CHAIN[:2], ["outer2", *CHAIN[2][1:]]]], [])


def test_lambda_and_linkage_name(cc):
    source = PROGRAMS / "inline_lambda.cc"
    chain, _ = at_marker(cc(source.name, "-g"))
    assert chain == [["_ZN6shapes6Circle4drawEi", str(source), line_of("draw", source)],
                     ["operator()", str(source), line_of("paint", source)]]


def test_functions_alone_have_no_lines():
    assert at_marker(build(), "functions") == ([[name, None, 0] for name, _, _ in CHAIN], [])


def test_no_debug_info_is_news_only_to_who_asks_for_lines():
    program = build("-g0")
    assert at_marker(program, "functions") == ([], [])
    chain, (warning,) = at_marker(program)
    assert chain == []
    assert f"/usr/lib/debug/.build-id/{build_id(program)[:2]}/" in warning


def test_missing_dwo_costs_only_the_inlining():
    program = build("-gsplit-dwarf")
    os.remove("program.dwo")
    chain, (warning,) = at_marker(program)
    assert chain == [[None, *CHAIN[0][1:]]]
    assert "program.dwo" in warning


def test_dwp_gives_the_chain_or_one_warning():
    program = build("-gsplit-dwarf", "-gdwarf-4")
    run(need("dwp"), "program.dwo", "-o", "program.dwp")
    os.remove("program.dwo")
    chain, warnings = at_marker(program)
    if chain != CHAIN:
        assert chain == [[None, *CHAIN[0][1:]]]
        assert len(warnings) == 1 and ".dwp" in warnings[0]


@pytest.mark.parametrize("relative", [False, True])
def test_dwz(relative):
    program, twin = build(), build("-O1", output="twin")
    run(need("dwz"), "-m", Path("shared").absolute(), *(["-r"] if relative else []), program, twin)
    assert at_marker(program) == (CHAIN, [])

    shutil.copy(twin, "shared")
    chain, (warning,) = at_marker(program)
    assert chain == [[None, *CHAIN[0][1:]]]
    assert "shared (another build)" in warning


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build ID", "CRC"])
def test_debuglink_passes_over_a_stale_namesake(flags):
    program = build(*flags)
    debug = split_off_debug_info(program, link=True)
    os.mkdir(".debug")
    debug.rename(".debug/program.debug")
    split_off_debug_info(build("-O1", *flags, output="other")).rename(debug)
    assert at_marker(program) == (CHAIN, [])

    shutil.rmtree(".debug")
    chain, (warning,) = at_marker(program)
    assert chain == []
    assert f"{debug} (another build)" in warning
    assert at_marker(program, "functions") == ([], [warning])


def test_debug_file_that_is_cut_short():
    program = build()
    debug = split_off_debug_info(program, link=True)
    os.truncate(debug, debug.stat().st_size // 2)
    chain, (warning,) = at_marker(program, "functions")
    assert chain == []
    assert f"{debug} (" in warning


def test_symfs_passes_over_a_stripped_twin():
    program = build()
    mirrored = Path(f"symfs{program}")
    mirrored.parent.mkdir(parents=True)
    shutil.copy(program, "symfs/program")
    split_off_debug_info(program)
    shutil.copy(program, mirrored)
    assert at_marker(program, symfs="symfs") == (CHAIN, [])


def test_build_id_trees():
    program = build()
    debug = split_off_debug_info(program)
    shutil.copy(debug, by_build_id("symfs/usr/lib/debug", program, ".debug"))
    shutil.copy(debug, by_build_id("home/.debug", program, "/debug"))
    assert at_marker(program, symfs="symfs") == (CHAIN, [])
    assert at_marker(program, HOME="home", PERF_BUILDID_DIR="") == (CHAIN, [])


def test_a_fifo_in_the_way_does_not_block():
    program = build()
    debug = split_off_debug_info(program, link=True)
    debug.unlink()
    os.mkfifo(debug)
    assert "not a regular file" in at_marker(program)[1][0]


def overwrite(binary, offset, content):
    with open(binary, "r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize("flags", [[], ["-gz"]])
def test_damaged_lines_leave_the_functions(flags):
    program = build(*flags)
    _, offset, size = section_span(program, ".debug_line")
    overwrite(program, offset + 4, b"\xff" * (size - 4))
    chain, (warning,) = at_marker(program)
    assert chain == [[name, None, 0] for name, _, _ in CHAIN]
    assert str(program) in warning


def test_random_damage_is_survived():
    intact = build()
    address = address_of(intact)
    spans = [section_span(intact, f".debug_{name}")[1:] for name in ("info", "abbrev", "line")]
    chance, warned = random.Random(1), 0
    for offset, size in spans * 12:
        shutil.copy(intact, "damaged")
        for _ in range(8):
            overwrite("damaged", offset + chance.randrange(size), chance.randbytes(1))
        _, warnings = symbolize("damaged", [address])
        assert len(warnings) <= 1
        warned += len(warnings)
    assert warned


def test_debuginfod():
    program = build()
    with serving_debuginfod(program, debuginfo=split_off_debug_info(program)) as environment:
        assert at_marker(program, **environment) == (CHAIN, [])


def test_debuginfod_serving_another_build():
    program = build("-g0")
    with serving_debuginfod(program, debuginfo=build("-O1", output="other")) as environment:
        chain, (warning,) = at_marker(program, **environment)
    assert chain == []
    assert "debuginfod (another build)" in warning


def test_debuginfod_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = debuginfod_environment(silent.getsockname()[1])
        _, (warning,) = at_marker(build("-g0"), "functions", DEBUGINFOD_TIMEOUT="1", **environment)
    assert "no answer from the debuginfod servers" in warning


def llvm_chains(binary, addresses):
    output = run(need("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={binary}",
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [[[frame["FunctionName"], frame["FileName"], frame["Line"]]
             for frame in json.loads(line)["Symbol"]] for line in output.splitlines()]


def comparable(chain):
    """LLVM repeats a relative build folder, and takes from the symbol table the outermost name
    and the file of code that has no lines."""
    frames = [(name, os.path.basename(file or ""), line) for name, file, line in chain]
    frames[-1:] = [frame[1:] for frame in frames[-1:]]
    return [] if len(frames) == 1 and frames[0][1] == 0 else frames


@pytest.mark.parametrize("name", ["libc", "CPython"])
def test_agrees_with_llvm(name):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    binary = Path(libc if name == "libc" else sys.executable).resolve()
    identity = build_id(binary)
    debug = Path("/usr/lib/debug/.build-id", identity[:2], f"{identity[2:]}.debug")
    if not debug.exists():
        pytest.skip(f"the debug info of {binary} is not installed")

    start, _, size = section_span(binary, ".text")
    addresses = sorted(random.Random(1).sample(range(start, start + size), 5000))
    ours, warnings = symbolize(binary, addresses)
    differences = [(hex(address), mine, theirs) for address, mine, theirs
                   in zip(addresses, ours, llvm_chains(debug, addresses), strict=True)
                   if comparable(mine) != comparable(theirs)]
    assert (len(differences), differences[:5], warnings) == (0, [], [])
    assert sum(len(chain) > 1 for chain in ours) > 500
