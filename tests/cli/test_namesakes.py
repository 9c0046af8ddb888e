"""Functions, files and processes that share a name, an address or an ID are kept apart."""
import base64
import json
import os
import re
import shutil
import subprocess
import time
import zlib
from pathlib import Path

import pytest

from support.perfdata import CONTEXT_USER, Recording
from support.stacks import SMALL_COPIES
from support.tools import PROGRAMS, need, run

CLOCK = ("-e", "cpu-clock:u", "-F", "2000")
SAMPLING = (*CLOCK, *SMALL_COPIES)
OVERLOADS = {"convert(int)", "convert(char const*)", "alone", "(anonymous namespace)::hidden",
             "Box<int (int)>::Box", "Box<int (int)>::get()", "Box<int (int)>::get() const",
             "Box<int (int)>::operator()(int)", "Box<int (int)>::operator()(long)"}


def busy_rows(sonde, *flags):
    rows = sonde.json("report", "--sort", "dso,sym", *flags)["events"][0]["rows"]
    return {row["sym"] for row in rows if row["samples"] > 3 and row["sym"][0] != "["}


def last_calls(sonde):
    lines = sonde("report", "--format", "folded").stdout.splitlines()
    return {tuple(line.rsplit(" ", 1)[0].split(";")[-2:]) for line in lines}


def test_overloads_have_a_row_each_with_or_without_their_binary(sonde, cc):
    shutil.copy(cc("overloads.cc", "-O1"), "app")
    sonde("record", *SAMPLING, "--", "./app")
    assert busy_rows(sonde) == OVERLOADS
    assert busy_rows(sonde, "-S", "convert") == {"convert(int)", "convert(char const*)"}
    assert "convert(char const*)" not in sonde("annotate", "convert(int)").stdout
    Path("script.txt").write_text(sonde("script").stdout)
    assert busy_rows(sonde, "-i", "script.txt") == OVERLOADS
    Path("app").unlink()
    sonde("store", "clear")
    assert busy_rows(sonde) == OVERLOADS


def test_overloads_that_were_only_inlined_have_a_row_each(sonde, cc):
    sonde("record", *SAMPLING, "--", cc("overloads.cc", "-O2", "-g", "-DINLINED"))
    assert {"convert(int)", "convert(char const*)", "alone"} <= busy_rows(sonde)


def test_a_new_overload_does_not_rename_a_function_in_a_diff(sonde, cc):
    sonde("record", *SAMPLING, "-o", "old", "--", cc("overloads.cc", "-O1", "-DFEWER"))
    sonde("record", *SAMPLING, "-o", "new", "--", cc("overloads.cc", "-O1"))
    assert "convert" in busy_rows(sonde, "-i", "old")
    names = [row["sym"] for row in sonde.json("diff", "old", "new")["events"][0]["rows"]]
    assert sorted(name for name in names if "convert" in name) == [
        "convert(char const*)", "convert(int)"]


def record_twins(sonde, cc, linker, *flags, compiler="gcc"):
    need(f"ld.{linker}")
    own = ("-fno-ipa-icf",) if compiler == "gcc" else ()
    program = cc("twins.c", "-O2", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all",
                 *own, *flags, compiler=compiler)
    sonde("record", *SAMPLING, "--", program)


@pytest.mark.parametrize("compiler, linker, dwarf", [
    ("gcc", "lld", "-gdwarf-5"), ("gcc", "gold", "-gdwarf-4"), ("gcc", "mold", "-gdwarf-5"),
    ("clang", "lld", "-gdwarf-5")])
def test_folded_code_is_named_by_its_caller(sonde, cc, compiler, linker, dwarf):
    record_twins(sonde, cc, linker, dwarf, compiler=compiler)
    assert {("nightly", "audit"), ("weekly", "zip"), ("by_pointer", "audit | zip"),
            ("main", "plain")} <= last_calls(sonde)
    assert not {("nightly", "zip"), ("weekly", "audit")} & last_calls(sonde)
    assert busy_rows(sonde) == {"audit", "zip", "audit | zip", "plain"}
    assert all(f" {name}+0x" in sonde("script").stdout for name in ("audit", "zip"))
    assert sonde("annotate", "zip").stdout == sonde("annotate", "audit | zip").stdout


def test_with_no_debug_info_folded_code_has_both_names(sonde, cc):
    record_twins(sonde, cc, "lld")
    assert {("nightly", "audit | zip"), ("weekly", "audit | zip")} <= last_calls(sonde)
    assert busy_rows(sonde, "-S", "zip") == {"audit | zip"}


def test_a_twin_whose_name_extends_the_others_is_no_alias(sonde, cc):
    record_twins(sonde, cc, "lld", "-Dzip=audit_all")
    assert ("weekly", "audit | audit_all") in last_calls(sonde)


def test_folded_code_says_whose_lines_it_has(sonde, cc):
    record_twins(sonde, cc, "lld", "-g")
    listing = sonde("annotate", "zip")
    shown = "audit" if "twins.c:9 " in listing.stdout else "zip"
    assert f"are those of {shown}," in listing.stderr
    assert "those of" not in sonde("annotate", "plain").stderr
    assert "folded into an identical one" in sonde("report", "--sort", "srcline").stdout
    assert "folded" not in sonde("report").stdout


def record_helpers(sonde, files, *flags):
    """The helper() of each file faults 100 pages more than the last, and their shared() 50."""
    touch = ("{ volatile char *pages = (char *)mmap(0, %d << 16, 3, MAP_PRIVATE | MAP_ANON, -1, 0);"
             " madvise((void *)pages, %d << 16, MADV_NOHUGEPAGE);"
             " for (int i = 0; i < %d; i++) pages[i << 16] = 1; }\n")
    Path("shared.h").write_text("#include <sys/mman.h>\nstatic void shared(void) "
                                + touch % (50, 50, 50))
    for number, file in enumerate(map(Path, files), 1):
        file.parent.mkdir(exist_ok=True)
        file.write_text('#include "shared.h"\nstatic void helper(void) '
                        + touch % (3 * (100 * number,))
                        + "__attribute__((constructor)) "
                        + f"void run{number}(void) {{ helper(); shared(); }}\n")
    Path("main.c").write_text("int main(void) {}\n")
    run("gcc", "-I.", *flags, *files, "main.c", "-o", "app")
    sonde("record", "-e", "page-faults:u", "-c", "1", "--", "./app")


def faults(sonde, *flags):
    rows = sonde.json("report", "--dsos", "app", *flags)["events"][0]["rows"]
    return {row["sym"]: row["samples"] for row in rows if row["samples"] >= 50}


@pytest.mark.parametrize("files, flags", [
    (("a.c", "b.c"), "-O0"), (("a.c", "b.c"), "-O2"), (("a.cc", "b.cc"), "-O0"),
    (("a.cc", "b.cc"), "-O2"), (("a/util.c", "b/util.c"), "-O0")], ids=str)
def test_private_functions_of_one_name_have_a_row_each(sonde, files, flags):
    record_helpers(sonde, files, "-g", flags)
    helpers = {f"helper [{files[0]}]": 100, f"helper [{files[1]}]": 200}
    assert faults(sonde) == helpers | {"shared": 100}
    assert faults(sonde, "-S", "helper") == helpers


def test_private_namesakes_need_no_debug_info_or_binary(sonde):
    record_helpers(sonde, ("a.c", "b/a.c", "c.c"))
    helpers = {"helper [a.c]": 100, "helper [a.c #2]": 200, "helper [c.c]": 300}
    assert faults(sonde, "-S", "helper") == helpers
    function, = sonde.json("annotate", "helper [c.c]")["functions"]
    assert function["name"] == "helper [c.c]"
    Path("script.txt").write_text(sonde("script").stdout)
    assert faults(sonde, "-S", "helper", "-i", "script.txt") == helpers
    Path("app").unlink()
    sonde("store", "clear")
    assert faults(sonde, "-S", "helper") == helpers


def test_a_new_namesake_does_not_rename_a_function_in_a_diff(sonde):
    record_helpers(sonde, ("a.c",))
    Path("perf.data").rename("old")
    record_helpers(sonde, ("a.c", "b.c"))
    names = [row["sym"] for row in sonde.json("diff", "old", "perf.data")["events"][0]["rows"]]
    assert [name for name in names if "helper" in name] == ["helper"]


def test_a_plt_stub_tells_twins_apart_with_no_debug_info(sonde, cc):
    need("ld.lld")
    library = cc("twins.c", "-O2", "-fno-ipa-icf", "-ffunction-sections", "-shared", "-fPIC",
                 "-fuse-ld=lld", "-Wl,--icf=all,--ignore-function-address-equality")
    run("gcc", library, "-o", "app")
    sonde("record", *SAMPLING, "--", "./app")
    assert last_calls(sonde) >= {("nightly", "audit"), ("weekly", "zip"),
                                 ("by_pointer", "audit | zip")}


def test_functions_that_rustc_merged_have_both_names(sonde, cc):
    audit, zip = (f"_ZN3app{len(name)}{name}17h0123456789abcdefE" for name in ("audit", "zip"))
    run("objcopy", f"--redefine-sym=plain={audit}", f"--redefine-sym=second_name={zip}",
        cc("twins.c", "-O1", "-fuse-ld=bfd"), "app")
    sonde("record", *SAMPLING, "--", "./app")
    assert "app::audit | app::zip" in busy_rows(sonde)


def test_aliases_in_a_static_c_library_are_no_twins(sonde, cc):
    program = cc("overloads.cc", "-O1", "-static", "-fuse-ld=lld")
    recording = Recording().event()
    recording.mmap(1, 0x200000, 0x400000, str(program))
    segments = [line.split() for line in run("readelf", "-lW", program).stdout.splitlines()]
    offset, address = next((int(s[1], 16), int(s[2], 16)) for s in segments if s[-2:-1] == ["E"])
    starts = {int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
              if line.split()[-2] in "TtW"}
    for start in starts:
        recording.sample(1, 0x200000 + start - address + offset, 1)
    rows = sonde.json("report", "-i", recording.save())["events"][0]["rows"]
    assert len(rows) > 500 and [row["sym"] for row in rows if " | " in row["sym"]] == []


@pytest.mark.statistical
def test_each_version_of_an_overwritten_library_has_its_own_names(sonde, cc):
    versions = [cc("reload.c", "-O1", "-shared", "-fPIC", "-Wl,--build-id=none", f"-DWORK={name}")
                for name in ("first", "later", "third")]
    sonde("record", *SAMPLING, "--", cc("reload.c"), *versions)
    for _ in ("with the saved copies", "without"):
        lines = sonde("script", "-F", "sym", "-G", "--dsos", "plugin.so").stdout.split()
        names = [name for name in lines if name in ("first", "later", "third")]
        assert names == sorted(names)
        assert all(names.count(name) > 100 for name in ("first", "later", "third"))
        sonde("store", "clear")


@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_perfs_recording_of_an_overwritten_library_has_a_warning(sonde, cc, build_id):
    versions = [cc("reload.c", "-O1", "-shared", "-fPIC", f"-Wl,--build-id={build_id}",
                   f"-DWORK={name}") for name in ("first", "later")]
    run(need("perf"), "record", "-q", "-N", "--no-bpf-event", "-o", "perf.data", *CLOCK,
        cc("reload.c"), *versions)
    assert "plugin.so seems to have been overwritten" in sonde("report").stdout


def test_code_that_is_copied_over_itself_keeps_its_names(sonde, cc):
    sonde("record", *SAMPLING, "--", cc("moved_code.c", "-O1", "-fno-toplevel-reorder"))
    assert busy_rows(sonde) == {"moved"}
    assert ("main", "moved") in last_calls(sonde)


@pytest.mark.parametrize("flags", [("-fuse-ld=bfd", "-no-pie"), ("-fuse-ld=lld",), ("-DALL",),
                                   ("-DALL", "-fuse-ld=lld")])
def test_code_that_was_copied_before_the_recording_keeps_its_names(sonde, cc, flags):
    program = cc("moved_code.c", "-O1", "-fno-toplevel-reorder", *flags)
    with subprocess.Popen([program, "go on"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"copied\n"
            sonde("record", *SAMPLING, "-p", process.pid, "--duration", "300ms")
        finally:
            process.kill()
    assert busy_rows(sonde) == {"moved"}
    assert ("main", "moved") in last_calls(sonde)


@pytest.mark.parametrize("start, size, dso", [
    (0x7000000, 0x800000, "library"), (0x7200000, 0x200000, "library"),
    (0x7200000, 0x3000, "[JIT] tid 1")])
def test_memory_in_a_librarys_place_is_its_code_only_if_it_fits(sonde, start, size, dso):
    recording = Recording().event()
    recording.mmap(1, 0x400000, 0x1000, "/program")
    recording.mmap(1, 0x7000000, 0x800000, "/library")
    recording.mmap(1, start, size, "//anon", time=1)
    recording.sample(1, 0x7200010, 2)
    assert sonde.json("report", "-i", recording.save())["events"][0]["rows"][0]["dso"] == dso


@pytest.mark.parametrize("exit_is_lost", [False, True])
def test_a_pid_that_is_used_again_is_two_processes(sonde, exit_is_lost):
    recording = Recording().event()
    recording.comm(1, "shell")
    recording.comm(7, "listed as it starts")
    for start, count in ((1000, 3), (10**7 if exit_is_lost else 2000, 2)):
        recording.fork(1, 7, start - 1)
        recording.fork(1, 7, start)
        for i in range(count):
            recording.sample(7, 0x1000, start + 10 * i + 1, 10, (CONTEXT_USER, 0x1000))
        if not exit_is_lost:
            recording.exit(7, start + 100)
    recording.save()
    rows = sonde.json("report", "--sort", "pid")["events"][0]["rows"]
    assert [(row["pid"], row["samples"]) for row in rows] == [(7, 3), (7, 2)]
    assert [(thread["pid"], thread.get("pid_generation"), len(thread["spans"]))
            for thread in sonde.json("timeline")["threads"]] == [(7, None, 1), (7, 1, 1)]
    events = json.loads(sonde("timeline", "--format", "chrome").stdout)["traceEvents"]
    assert {event["pid"] for event in events if event["ph"] == "X"} == {7, 7 + 2**23}
    sonde("report", "--format", "firefox", "-o", "profile.json")
    threads = json.loads(Path("profile.json").read_text())["threads"]
    assert {thread["pid"]: thread["samples"]["length"] for thread in threads} == {
        "7": 3, str(7 + 2**23): 2}


def code_of_page(sonde):
    page = sonde("report", "--format", "html").stdout
    packed = re.search(r'data-name="code"[^>]*>([^<]*)<', page)[1]
    return zlib.decompress(base64.b64decode(packed + "==")).decode()


def build_twins(compiler):
    run(need(compiler), "-O1", "-gdwarf-5", "twins.c", "-o", "app")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_source_text_is_shown_only_if_it_was_compiled(sonde, compiler):
    text = (PROGRAMS / "twins.c").read_text()
    Path("twins.c").write_text(text)
    build_twins(compiler)
    time.sleep(0.02)
    Path("twins.c").write_text(text.replace("40000001", "40000002"))
    sonde("record", *SAMPLING, "--", "./app")
    assert "SPIN" not in sonde("annotate", "plain").stdout
    build_twins(compiler)
    listing = sonde("annotate", "plain")
    assert "SPIN" not in listing.stdout and "not shown" in listing.stdout + listing.stderr
    assert "not shown" in code_of_page(sonde) and "SPIN" not in code_of_page(sonde)

    Path("twins.c").write_text(text)
    assert ("SPIN" in sonde("annotate", "plain").stdout) == (compiler == "clang")
    here = f"{os.getcwd()}={os.getcwd()}"
    assert "SPIN(40000001)" in sonde("annotate", "plain", "--source-map", here).stdout


@pytest.mark.parametrize("edit", [
    lambda text: "int added;\n" + text,
    lambda text: text.replace("\tSPIN(40000001);", "\tdone = 0;\n\tSPIN(40000001);"),
    lambda text: text.replace("\tSPIN(40000001);", "\t/* SPIN(40000001); */"),
], ids=["above", "inside", "commented"])
def test_an_edit_is_seen_though_the_binary_was_linked_again(sonde, edit):
    text = (PROGRAMS / "twins.c").read_text()
    Path("twins.c").write_text(text)
    run("gcc", "-O1", "-g", "-c", "twins.c")
    Path("twins.c").write_text(edit(text))
    run("gcc", "twins.o", "-o", "app")
    sonde("record", *SAMPLING, "--", "./app")
    listing = sonde("annotate", "plain")
    assert "SPIN" not in listing.stdout and "does not fit" in listing.stderr
    assert "does not fit" in code_of_page(sonde) and "SPIN" not in code_of_page(sonde)


def test_an_older_file_that_is_moved_over_the_source_is_not_shown(sonde):
    text = (PROGRAMS / "twins.c").read_text()
    Path("older.c").write_text(text.replace("40000001", "40000002"))
    Path("twins.c").write_text(text)
    build_twins("gcc")
    sonde("record", *SAMPLING, "--", "./app")
    assert "SPIN(40000001)" in sonde("annotate", "plain").stdout
    Path("older.c").rename("twins.c")
    listing = sonde("annotate", "plain")
    assert "SPIN" not in listing.stdout and "after the recording" in listing.stderr


def test_names_that_macros_make_do_not_hide_the_text(sonde):
    Path("made.c").write_text(
        "#define DEFINE(x) int get_##x(void) { return 1; }\n#define work my_work\n"
        "#define other renamed\nDEFINE(a)\nint other(void) { return 2; }\n"
        "int\nwork(void) { return get_a(); }\nint main(void) { return my_work(); }\n")
    run("gcc", "-g", "made.c", "-o", "app")
    assert "return my_work();" in sonde("annotate", "--binary", "app", "main", "--full").stdout


def test_the_standard_librarys_templates_fit(sonde):
    Path("app.cc").write_text("#include <deque>\nint main(int n, char **) "
                              "{ std::deque<int> d; d.push_back(n); return d[0]; }\n")
    run(need("g++"), "-g", "app.cc", "-o", "app")
    listing = sonde("annotate", "--binary", "app")
    assert "deque.tcc" in listing.stdout and "does not fit" not in listing.stderr
