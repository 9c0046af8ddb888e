"""What is made to be passed on holds no arguments and no stack memory, unless that is asked for."""
import base64
import re
import struct
import zlib
from pathlib import Path

import pytest

from support.packs import unpacked
from support.perfdata import Recording, padded
from support.tools import need, run

SAMPLING = ("-e", "cpu-clock:u", "-F", "2000")
ARGUMENTS = ("--password=hunter2", "--", "hunter2")
WRITERS = [*(("report", "--format", name) for name in ("html", "svg", "pprof", "firefox")),
           *(("timeline", "--format", name) for name in ("html", "perfetto", "chrome")),
           ("annotate", "--format", "html"), ("pack",)]


@pytest.fixture(scope="module")
def program(cc):
    return cc("secret_on_stack.c", "-O1")


def inflated(data):
    for window in (47, -15):
        try:
            return zlib.decompressobj(window).decompress(data)
        except zlib.error:
            pass
    return b""


def everything_in(path):
    data = Path(path).read_bytes()
    if data.startswith(b"SONDEPAK"):
        return unpacked(path)
    blobs = [base64.b64decode(text + b"A" * (-len(text) % 4))
             for text in re.findall(rb"[A-Za-z0-9+/]{40,}", data)]
    return b"".join(part + inflated(part) for part in (data, *blobs))


def record(sonde, recorder, *arguments):
    if recorder == "perf":
        run(need("perf"), "record", "-N", *SAMPLING, "-o", "perf.data", *arguments)
        return
    with open("perf.data", "wb") as output:
        sonde("record", *SAMPLING, "-o", "-" if recorder == "pipe" else "perf.data", *arguments,
              stdout=output)


@pytest.mark.parametrize("recorder", ["sonde", "pipe", "perf"])
def test_arguments(sonde, program, recorder):
    record(sonde, recorder, program, *ARGUMENTS)
    for writer in WRITERS:
        sonde(*writer, "-o", "plain")
        assert b"hunter2" not in everything_in("plain"), writer
        assert b"secret_on_stack" in everything_in("plain"), writer
        sonde(*writer, "-o", "whole", "--command-line")
        assert b"--password=hunter2" in everything_in("whole"), writer
    sonde("report", "-i", "plain", "--command-line", "-o", "from_pack.svg")
    assert re.search(r"\(\w+ record secret_on_stack\)", Path("from_pack.svg").read_text())


def test_arguments_of_a_trace(sonde, program):
    for flags in ((), ("--command-line",)):
        sonde("trace", "--engine", "sample", "-o", "t.pftrace", *flags, "--", program, *ARGUMENTS)
        assert (b"hunter2" in everything_in("t.pftrace")) == bool(flags)


def test_arguments_in_the_other_byte_order(sonde):
    recording = Recording(order=">").event()
    recording.features[11] = struct.pack(">I", 4) + b"".join(
        struct.pack(">I", len(padded(word))) + padded(word)
        for word in ("/bin/perf", "record", "./app", "hunter2"))
    recording.comm(7, "app", time=1, exec=True)
    recording.sample(7, 0x1000, 2)
    sonde("pack", "-i", recording.save(), "-o", "a.pack")
    assert b"hunter2" not in unpacked("a.pack")
    assert "(perf record app)" in sonde("report", "-i", "a.pack", "--command-line", "--format",
                                        "svg").stdout


@pytest.mark.parametrize("recorder, flags", [("sonde", ()), ("sonde", ("-z",)), ("pipe", ()),
                                             ("perf", ())])
def test_stack_memory(sonde, program, recorder, flags):
    def views(path):
        return [sonde(*view, "-i", path).stdout
                for view in (("report", "--format", "folded"), ("script",))]

    record(sonde, recorder, "--call-graph", "dwarf,4096", *flags, "--", program, *ARGUMENTS)
    sonde("pack", "-o", "plain.pack")
    sonde("pack", "-o", "whole.pack", "--stack-memory")
    assert b"opensesame" not in unpacked("plain.pack")
    assert b"opensesame" in unpacked("whole.pack") or flags
    assert b"hunter2" not in unpacked("plain.pack")
    assert views("plain.pack") == views("whole.pack") == views("perf.data")
    assert "main;serve_requests" in views("plain.pack")[0]
