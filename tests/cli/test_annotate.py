"""sonde annotate on recordings: counts, source lines, the listing, and what goes wrong."""
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.disassembly import by_address
from support.faults import HOSTILE_SYMBOL, record_faults
from support.tools import PROGRAMS, need, run

SOURCE = PROGRAMS / "known_faults.c"
# In programs/loop.s.
DEC, JZ, INC, JMP, COLD, TAIL, OTHER = (0x401000 + at for at in (0, 2, 4, 6, 8, 48, 53))


def line_of(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if comment in text)


def sampled(function):
    return {int(instruction["address"], 16): instruction["samples"]
            for instruction in function["instructions"] if instruction["samples"]}


@pytest.fixture(scope="module")
def faults(cc, tmp_path_factory):
    return record_faults(cc, tmp_path_factory.mktemp("faults"))


def link_loop(text_address=DEC, build_id="01"):
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        f"-Wl,-Ttext={text_address:#x},--build-id=0x{build_id * 20}", "-mno-relax-all",
        PROGRAMS / "loop.s", "-o", "loop")


def loop_recording(fields=perfdata.USUAL_FIELDS, **event):
    link_loop()
    recording = perfdata.Recording(fields).event(**event)
    recording.comm(1, "loop")
    recording.mmap(1, DEC, 0x1000, str(Path("loop").resolve()), offset=0x1000)
    return recording


def test_every_fault_is_on_its_store_and_line(sonde, faults):
    function, = sonde.json("annotate", "-i", faults, "touch")["functions"]
    store, = [instruction for instruction in function["instructions"] if instruction["samples"]]
    assert (function["samples"], store["samples"], store["kind"]) == (600, 600, "move")
    assert (store["file"], store["line"]) == (str(SOURCE), line_of("the line in touch"))

    text = sonde("annotate", "-i", faults, "touch").stdout
    assert re.search(r"Hottest lines\n100.00% +600  known_faults.c:\d+  pages\[i \* page_b", text)


def test_an_inlined_function_is_named_and_leads_to_its_holder(sonde, faults):
    function, = sonde.json("annotate", "-i", faults, "store")["functions"]
    store, = [instruction for instruction in function["instructions"] if instruction["samples"]]
    assert function["name"] == "holder"
    assert (store["samples"], store["line"]) == (50, line_of("the line in store"))
    assert store["inlined"] == [
        {"name": "store", "call_file": str(SOURCE), "call_line": line_of("store(pages")}
    ]
    text = sonde("annotate", "-i", faults, "store").stdout
    assert "(in store, inlined at known_faults.c:" in text


def test_the_hottest_functions_add_up_to_the_report(sonde, faults):
    functions = sonde.json("annotate", "-i", faults, "--top", 0)["functions"]
    rows = sonde.json("report", "-i", faults, "--no-inline", "-s", "dso,sym")["events"][0]["rows"]
    ours = Counter()
    for function in functions:
        ours[function["dso"], function["name"]] += sum(sampled(function).values())
    assert ours == {(row["dso"], row["sym"]): row["samples"] for row in rows}
    assert [function["name"] for function in functions[:2]] == ["touch", "holder"]
    assert len(sonde.json("annotate", "-i", faults)["functions"]) == 5


def test_counts_agree_with_perf_annotate(sonde, cc):
    # perf would end the function at this label.
    run(need("objcopy"), "--strip-symbol=marker", cc("inline_chain.c", "-O1", "-g", "-no-pie"),
        "program")
    run(need("perf"), "record", "-q", "-N", "-e", "cpu-clock:u", "-F", 20000, "-o", "perf.data",
        "./program")
    listing = run("perf", "annotate", "-i", "perf.data", "--stdio", "-n", "-s", "outer").stdout
    theirs = {int(address, 16): int(count) for count, address
              in re.findall(r"^ +([1-9]\d*) +: +([0-9a-f]+):", listing, re.MULTILINE)}
    assert sum(theirs.values()) > 100
    assert sampled(sonde.json("annotate", "outer")["functions"][0]) == theirs


def test_the_listing(sonde):
    recording = loop_recording().event(config=2)
    for time, (address, event) in enumerate([(DEC, 0)] * 3 + [(TAIL, 0), (INC, 1)], 1):
        recording.sample(1, address, time, event=event)
    recording.save()
    listing = sonde("annotate", "_start").stdout.split("\n\n")[-1]
    assert listing.splitlines()[1:] == [
        "Percent Samples  Percent Samples  Address",
        " 75.00%       3                    401000   ,-> .L1: decl    %eax",
        "                                   401002  ,---      je      .L2",
        "                 100.00%       1   401004  ||        incl    %ecx",
        "                                   401006  |`--      jmp     .L1",
        "                                   401008  `--> .L2: nop",
        "                                   401009            nop",
        "                                                ... 35 cold instructions folded",
        "                                   40102d            nop",
        "                                   40102e            nop",
        "                                   40102f            nop",
        " 25.00%       1                    401030            jmp     other  # tail call",
    ]
    assert "folded" not in sonde("annotate", "_start", "--full").stdout


def test_branch_stacks_give_taken_and_mispredicted_rates(sonde):
    any_branch = 1 << 3
    recording = loop_recording(perfdata.USUAL_FIELDS | perfdata.BRANCH_STACK, branches=any_branch)
    # Newest first: four times round the loop, and then out of it unforeseen.
    branches = [(JZ, COLD, 1)] + [(JMP, DEC, 2)] * 4
    recording.sample(1, COLD, 1, tail=recording.pack(
        f"Q{3 * len(branches)}Q", len(branches), *(word for entry in branches for word in entry)))
    recording.save()
    instructions = by_address(sonde.json("annotate")["functions"])
    assert (instructions[JZ]["taken"], instructions[JZ]["mispredicted"]) == (1, 1)
    assert (instructions[JMP]["taken"], instructions[JMP]["mispredicted"]) == (4, 0)
    assert re.search(r" 25.0% +100.0% +401002 .* je ", sonde("annotate").stdout)


def test_time_that_was_not_sampled_is_no_hot_function(sonde):
    recording = loop_recording()
    marker = recording.pack("QIHH", 0x100, 0x10, 0, 0x4200)
    recording.sideband(17, marker + perfdata.padded("[not sampled: kernel]"), 1, 1, 0)
    recording.sample(1, DEC, 1)
    recording.sample(1, 0x100, 2, period=9, misc=perfdata.KERNEL)
    recording.save()
    result = sonde("annotate", "--top", 1)
    assert "1 samples, 10.00% of all" in result.stdout and "cannot annotate" not in result.stderr


def test_code_with_no_symbol_or_unwind_table(sonde):
    recording = loop_recording()
    recording.sample(1, INC, 1)
    run(need("strip"), "loop")
    recording.save()
    row, = sonde.json("report")["events"][0]["rows"]
    function, = sonde.json("annotate", row["sym"])["functions"]
    assert (function["name"], sampled(function)) == (f"loop+{DEC:#x}..{OTHER + 1:#x}", {INC: 1})
    assert sonde.json("annotate", function["name"])["functions"] == [function]


def test_the_kernel_needs_a_matching_vmlinux(sonde):
    linked, running = 0xffffffff81000000, 0xffffffff9a000000
    recording = perfdata.Recording().event()
    recording.mmap(-1, running, 0x1000, "[kernel.kallsyms]_start", offset=running,
                   misc=perfdata.KERNEL)
    recording.build_id("[kernel.kallsyms]", b"\1" * 20, perfdata.KERNEL)
    recording.sample(1, running + 4, 1, misc=perfdata.KERNEL)
    recording.save()
    assert "--vmlinux" in sonde("annotate", status=1).stderr

    link_loop(linked)
    function, = sonde.json("annotate", "--vmlinux", "loop")["functions"]
    assert (function["name"], sampled(function)) == ("_start", {linked + 4: 1})

    link_loop(linked, build_id="02")
    assert "loop (another build)" in sonde("annotate", "--vmlinux", "loop", status=1).stderr


@pytest.mark.parametrize("rebuilt, cause", [(False, "cannot find"), (True, "build ID")])
def test_a_missing_or_rebuilt_binary_is_the_cause(sonde, rebuilt, cause):
    recording = loop_recording()
    recording.build_id(str(Path("loop").resolve()), b"\1" * 20)
    recording.sample(1, INC, 1)
    recording.save()
    link_loop(build_id="02") if rebuilt else Path("loop").unlink()
    for symbol in ([], ["_start"]):
        result = sonde("annotate", *symbol, status=1)
        error = result.stderr[result.stderr.rindex("sonde: "):]
        assert cause in error and "/loop" in error and not result.stdout


def test_namesakes_are_listed_and_an_address_chooses(sonde):
    Path("twins.cc").write_text("int twin(int a) { return a; } long twin(long a) { return -a; }")
    run(need("g++"), "-shared", "twins.cc", "-o", "twins.so")
    text = sonde("annotate", "--binary", "twins.so", "twin").stdout
    assert "2 functions match" in text and "twin(int) at 0x" in text
    address = re.search(r"twin\(long\) at (0x\w+)", text)[1]
    for name in (address, "twin(long)", "_Z4twinl"):
        function, = sonde.json("annotate", "--binary", "twins.so", name)["functions"]
        assert function["address"] == address


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_moved_sources_are_found(sonde, line_end):
    Path("new").mkdir()
    Path("new/a.c").write_bytes(f"\ufeffint f(void){line_end}{{ return 42; }}{line_end}".encode())
    run(need("gcc"), "-g", "-shared", "a.c", "-o", "../a",
        f"-fdebug-prefix-map={Path.cwd()}/new=/old/src", cwd="new")
    lost = sonde("annotate", "--binary", "a", "f")
    assert "a.c:2\n" in lost.stdout and "--source-map" in lost.stderr
    for flags in (["--source-map", "/old/src=new"], ["--prefix", "new", "--prefix-strip", 2]):
        assert "a.c:2  { return 42; }\n" in sonde("annotate", "--binary", "a", "f", *flags).stdout


def test_names_stay_text(sonde, cc, tmp_path):
    path = record_faults(cc, tmp_path, rename=HOSTILE_SYMBOL)
    text = sonde("annotate", "-i", path, "--full").stdout
    text += sonde("annotate", "-i", path, "first").stdout
    assert text.count("</title>") >= 3 and not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    assert "</title>" in sonde.json("annotate", "-i", path)["functions"][0]["name"]


def test_a_cut_binary_is_an_error_or_a_listing(sonde):
    link_loop()
    whole = Path("loop").read_bytes()
    for size in (0, 10, 64, 0x1010, len(whole) - 100):
        Path("cut").write_bytes(whole[:size])
        result = sonde("annotate", "--binary", "cut", status=None)
        assert "dec" in result.stdout or (result.returncode == 1 and "cut" in result.stderr)


@pytest.mark.parametrize("flags, status, message", [
    (["nonesuch"], 1, "no sampled binary has a function 'nonesuch'"),
    (["a", "b"], 2, "one symbol"),
    (["--binary", "perf.data"], 1, "ELF"),
    (["--binary", "x", "-i", "perf.data"], 2, "reads no recording"),
    (["--source-map", "here"], 2, "OLD=NEW"),
    (["-o", "perf.data"], 2, "the recording itself"),
])
def test_mistakes(sonde, faults, flags, status, message):
    shutil.copy(faults, "perf.data")
    assert message in sonde("annotate", *flags, status=status).stderr


def test_a_missing_llvm_is_named(sonde, faults, monkeypatch):
    monkeypatch.setenv("SONDE_LLVM", "/nowhere/libLLVM.so")
    assert "/nowhere/libLLVM.so" in sonde("annotate", "-i", faults, status=1).stderr
