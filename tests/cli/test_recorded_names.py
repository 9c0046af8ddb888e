"""A recording names its own samples, with no store and none of its binaries."""
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support.attached import cue
from support.debug_info import build, split_off_debug_info
from support.remote import size_of, wait_until
from support.tools import need, run

SAMPLING = ("-e", "cpu-clock:u", "-F", "2000")
VIEWS = [("report", "--format", "folded", "--no-inline"), ("script", "--no-inline"),
         ("timeline", "--no-inline", "--format", "text")]
SPIN = "function hot(){let x=0;for(let i=0;i<2e8;i++)x^=i;return x} hot()"


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))


def names(sonde, **options):
    report, script = (sonde(*view, "-i", "-" if options else "perf.data", **options).stdout
                      for view in VIEWS[:2])
    return report, script


def has_named_touch():
    return os.path.exists("perf.data") and b"touch" in Path("perf.data").read_bytes()


def forget(sonde, *files):
    sonde("store", "clear")
    for name in files:
        os.unlink(name)


@pytest.mark.parametrize("recording", [(), ("-z",), ("--call-graph", "fp"), ("--off-cpu",)],
                         ids=" ".join)
@pytest.mark.parametrize("linking", [("-Wl,--build-id=sha1",), ("-Wl,--build-id=none",), ("-s",),
                                     ("-static", "-no-pie")], ids=" ".join)
def test_every_name_is_as_it_was(sonde, cc, recording, linking):
    shutil.copy(cc("named_code.c", "-O1", "-fno-omit-frame-pointer", *linking), "app")
    sonde("record", *SAMPLING, *recording, "--", "./app", "hidden")
    before = names(sonde)
    assert ("app+0x" if linking == ("-s",) else "main;hidden") in before[0]
    forget(sonde, "app")
    assert names(sonde) == before


def test_from_a_pipe(sonde, cc):
    shutil.copy(cc("named_code.c", "-O1"), "app")
    recording = sonde("record", *SAMPLING, "-o", "-", "--", "./app", text=False).stdout
    before = names(sonde, input=recording, text=False)
    assert b"main;exported" in before[0]
    forget(sonde, "app")
    assert names(sonde, input=recording, text=False) == before


def test_a_report_says_what_it_has_dropped(sonde):
    program = build()
    sonde("record", *SAMPLING, "--", program)
    whole = sonde("report", "--format", "folded")
    assert "outer;middle;inner" in whole.stdout and "left out" not in whole.stderr
    forget(sonde, program)
    result = sonde("report", "-v", "--format", "folded")
    assert "main" in result.stdout and "middle" not in result.stdout
    assert "lines and inlined functions are left out" in result.stderr
    assert "cannot find" in sonde("annotate", "main", status=1).stderr


def test_a_stripped_program_keeps_the_names_of_a_debug_file_that_is_gone(sonde):
    program = build()
    debug = split_off_debug_info(program, link=True)
    run("strip", "--keep-section=.gnu_debuglink", program)
    sonde("record", *SAMPLING, "--", program)
    before = names(sonde)
    forget(sonde, debug)
    assert names(sonde) == before and ";main" in before[0]
    assert "lines and inlined functions are left out" in sonde("report", "-v").stdout


def test_a_deleted_program_that_is_too_large_for_the_store(sonde, cc, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE_SIZE", "1k")
    shutil.copy(cc("fault_on_cue.c", "-O0", "-pthread"), "app")
    with sonde.start("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "auto,1024", "--",
                     "./app", 1, 100, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        os.unlink("app")
        cue(recorder)
        wait_until(has_named_touch)
    assert "worker;touch 100" in names(sonde)[0]


def test_jit_code(sonde):
    sonde("record", *SAMPLING, "--", need("node"), "-e", SPIN)
    before = [sonde(*view).stdout for view in VIEWS]
    forget(sonde)
    assert [sonde(*view).stdout for view in VIEWS] == before
    assert "hot " in before[0]


def test_a_killed_recorder_has_named_what_it_wrote(sonde, cc):
    shutil.copy(cc("fault_on_cue.c", "-O0", "-pthread"), "app")
    with sonde.start("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "none", "--",
                     "./app", 1, 1000, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        cue(recorder)
        # The first batch may end with the first few faults of touch().
        wait_until(lambda: has_named_touch() and size_of("perf.data") > 30000)
        recorder.send_signal(signal.SIGKILL)
    forget(sonde, "app")
    report = sonde.json("report", "--sort", "sym")
    assert report["quality"]["partial_file"]
    assert report["events"][0]["name"] == "page-faults:u"
    assert report["events"][0]["rows"][0]["sym"] == "touch"


def test_a_name_with_a_line_end_stays_one_name(sonde, cc):
    run("objcopy", "--redefine-sym", "exported=two\nlines", cc("named_code.c", "-O1"), "app")
    sonde("record", *SAMPLING, "--", "./app")
    before = names(sonde)
    forget(sonde, "app")
    assert names(sonde) == before and r"two\x0alines" in before[0]


def test_facts_are_as_long_as_perf_expects_their_type_to_be(sonde, cc):
    data = sonde("record", *SAMPLING, "-o", "-", "--", cc("named_code.c", "-O1"), text=False).stdout
    offset, sizes = 16, []
    while offset < len(data):
        kind, _, size = struct.unpack_from("=IHH", data, offset)
        sizes += [size] * (kind == 65)
        offset += size
    assert min(sizes) == 80
