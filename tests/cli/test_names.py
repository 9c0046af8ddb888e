"""Recorded programs get the names of the code that really ran."""
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.perfdata import Recording
from support.stacks import SMALL_COPIES
from support.tools import need, run

FLAGS = ("-O1", "-fno-toplevel-reorder", "-rdynamic")
CLOCK = ("-e", "cpu-clock:u", "-F", "2000")
SAMPLING = (*CLOCK, *SMALL_COPIES)


def report(sonde, sort="dso,sym", *flags):
    answer = sonde.json("report", "--no-children", "--no-inline", "--sort", sort, *flags)
    samples = Counter({tuple(row[key] for key in sort.split(",")): row["samples"]
                       for row in answer["events"][0]["rows"]})
    quality = answer["quality"]
    quality["warnings"] = [warning for warning in quality["warnings"] if "names" in warning
                           or "cannot" in warning]
    return samples, quality


def hottest(sonde, *flags):
    samples, quality = report(sonde, "dso,sym", *flags)
    return samples.most_common(1)[0][0], "\n".join(quality["warnings"])


def perf_record(*arguments):
    return run(need("perf"), "record", "-q", "--no-buildid-cache", "--no-bpf-event", *CLOCK,
               "-o", "perf.data", *arguments)


@pytest.mark.parametrize("link", [
    "-fuse-ld=bfd -no-pie", "-fuse-ld=gold -pie", "-fuse-ld=lld -pie", "-fuse-ld=mold -pie",
    "-fuse-ld=bfd -static", "-fuse-ld=lld -static-pie",
])
def test_every_linker_gives_the_same_stack(sonde, cc, link):
    program = cc("named_code.c", *FLAGS[:2], *link.split())
    sonde("record", *SAMPLING, "--", program, "dispatched")
    lines = sonde("report", "--format", "folded", "--no-inline").stdout.splitlines()
    stack = max(lines, key=lambda line: int(line.split()[-1])).split()[0].split(";")
    assert stack[:2] + stack[-2:] == ["named_code", "_start", "main", "chosen_variant"]


def test_stripped_code_is_one_unresolved_row(sonde, cc):
    run("strip", cc("named_code.c", *FLAGS), "-o", "bare")
    sonde("record", *SAMPLING, "--", "./bare", "hidden")
    samples, quality = report(sonde)
    ((_, name), count), = samples.most_common(1)
    assert name.startswith("bare+0x") and count > 0.8 * samples.total()
    assert quality["unresolved_samples"] >= count


def install(cc, name, build_id):
    Path("program").unlink(missing_ok=True)
    shutil.copy(cc("named_code.c", *FLAGS, f"-DFIRST_NAME={name}", f"-Wl,--build-id={build_id}"),
                "program")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_binary_is_named_from_its_saved_copy(sonde, cc, build_id):
    install(cc, "before", build_id)
    sonde("record", *SAMPLING, "--", "./program")
    install(cc, "after", build_id)
    assert hottest(sonde) == (("program", "before"), "")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_with_no_saved_copy_a_rebuilt_binary_lends_no_names(sonde, cc, build_id):
    install(cc, "unsaved", build_id)
    perf_record("./program")
    assert hottest(sonde) == (("program", "unsaved"), "")
    Path("root").mkdir()
    shutil.copy("program", "root")
    install(cc, "after", build_id)
    (_, name), warnings = hottest(sonde)
    assert name not in ("unsaved", "after") and warnings.count(f"{os.getcwd()}/program") >= 1
    assert hottest(sonde, "--symfs", "root")[0] == ("program", "unsaved")


def test_perf_does_not_lend_the_names_of_a_build_made_while_it_records(sonde, cc):
    install(cc, "after", "sha1")
    Path("program").rename("next")
    install(cc, "unsaved", "sha1")
    perf_record("sh", "-c", "./program; mv next program")
    (_, name), warnings = hottest(sonde)
    assert name != "after" and "replaced during the recording" in warnings


def test_the_vdso_is_named(sonde):
    Path("clock.c").write_text("#include <time.h>\nint main(void) {"
                               "for (int i = 0; i < 3e7; i++) time(0); }")
    run("gcc", "clock.c", "-o", "clock")
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has time() in its vdso")
    sonde("record", *SAMPLING, "--", "./clock")
    assert ("[vdso]", "time") in report(sonde)[0]


def tenants(sonde):
    samples, quality = report(sonde, "comm,sym")
    return Counter({key: count for key, count in samples.items() if "tenant" in key[1]}), quality


@pytest.mark.parametrize("mode", ["map", "dump", "fork"])
def test_a_reused_address_names_the_code_of_its_time(sonde, cc, mode):
    program = cc("jit_reuse.c", "-O1")
    pid = int(sonde("record", *SAMPLING, "--", program, mode).stdout)
    for leftover in (Path(f"/tmp/perf-{pid}.map"), Path(f"jit-{pid}.dump")):
        leftover.unlink(missing_ok=True)
    for (child,) in report(sonde, "pid")[0]:
        Path(f"/tmp/perf-{child}.map").unlink(missing_ok=True)
    samples, quality = tenants(sonde)
    assert set(samples) == {("early", "first tenant"), ("late", "second tenant")}
    assert quality["warnings"] == []


def test_perfs_recordings_use_jitdump_with_no_extra_step(sonde, cc):
    perf_record("-k", "mono", cc("jit_reuse.c", "-O1"), "dump")
    assert set(tenants(sonde)[0]) == {("early", "first tenant"), ("late", "second tenant")}


def test_a_map_with_no_times_says_when_it_is_in_doubt(sonde, cc):
    path = Path(f"/tmp/perf-{int(perf_record(cc('jit_reuse.c', '-O1'), 'map').stdout)}.map")
    try:
        samples, quality = tenants(sonde)
    finally:
        path.unlink()
    assert ("late", "second tenant") in samples
    assert any("names an address twice" in warning for warning in quality["warnings"])
    assert f"write a perf map ({path})" in sonde("report").stdout


@pytest.mark.parametrize("start, end", [
    ("", "\n"), ("\ufeff", "\r\n"), ("", "\r"), ("\n", " \n\n")])
def test_a_map_as_an_editor_saves_it(sonde, start, end):
    Path("perf-1.map").write_bytes(f"{start}1000 10 first{end}1010 10 café au lait{end}".encode())
    recording = Recording().event()
    recording.mmap(1, 0x1000, 0x1000, "//anon")
    recording.sample(1, 0x1001, 1, period=2)
    recording.sample(1, 0x1011, 1)
    report = sonde.json("report", "-i", recording.save(), "--symfs", ".")
    assert [row["sym"] for row in report["events"][0]["rows"]] == ["first", "café au lait"]
