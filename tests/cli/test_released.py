"""What a release wrote opens whole. The release is built from the history, and is the judge."""
import io
import json
import os
import re
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from support.debug_info import build
from support.tools import ROOT, Sonde, need, run

RELEASE = "a736bff"
SAMPLING = ("-e", "cpu-clock:u", "-F", "2000")
VIEWS = [("report", "--format", "folded"), ("report", "--sort", "srcline", "--format", "csv"),
         ("script",)]
SPIN = "function hot(){let x=0;for(let i=0;i<2e8;i++)x^=i;return x} hot()"


@pytest.fixture(scope="module")
def released():
    folder = ROOT / "build/released" / RELEASE
    if not (folder / "CMakeLists.txt").exists():
        archive = run(need("git"), "-C", ROOT, "archive", RELEASE, text=False, status=None)
        if archive.returncode:
            pytest.skip(f"this copy of the source does not have commit {RELEASE}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None")
    run("ninja", "-C", folder / "build", "sonde", f"agent_{os.uname().machine.replace('_', '-')}"
        .replace("aarch64", "arm64"), timeout=900)
    return Sonde(folder / "build/sonde")


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))


def views(sonde, path="perf.data"):
    """The release did not tell private namesakes apart by their files, as in the loader."""
    return [re.sub(r" \[[\w-]+\.c\]", "", sonde(*view, "-i", path).stdout) for view in VIEWS]


@pytest.mark.parametrize("flags", [
    (), ("-z",), ("--off-cpu",), ("-o", "-"),
    # Each unwinds the copies, and the release misses the callers of a rare sample in start-up code.
    pytest.param(("--call-graph", "dwarf,4096"), marks=pytest.mark.statistical)], ids=" ".join)
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_recording_with_its_store_and_its_pack(released, sonde, flags, build_id):
    program = build(f"-Wl,--build-id={build_id}")
    with open("perf.data", "wb") as output:
        released("record", *SAMPLING, *flags, "--", program, stdout=output)
    released("pack", "-o", "a.pack")
    os.unlink(program)
    expected = views(released)
    assert "main;outer;middle;inner" in expected[0]
    assert views(sonde) == expected
    listings = [{entry["key"] for entry in tool.json("store", "list")["entries"]}
                for tool in (released, sonde)]
    assert listings[0] == listings[1] != set()

    sonde("pack", "-o", "b.pack")
    shutil.rmtree("store")
    assert views(sonde, "a.pack") == views(sonde, "b.pack") == expected


def test_the_facts_on_system_time(released, sonde):
    released("record", *SAMPLING, "--", "dd", "if=/dev/urandom", "of=/dev/null", "count=20000")
    (expected,) = re.findall(r"[\d.]+ s of system time \(.*?\)", str(released.json("report")))
    assert expected in str(sonde.json("report"))


def test_the_facts_on_a_trigger(released, sonde):
    def marks(tool):
        return [mark for thread in tool.json("timeline")["threads"] for mark in thread["marks"]
                if "exit" in mark["message"]]

    released("trace", "--engine", "sample", "--trigger", "exit", "--keep", "perf.data", "--",
             build())
    expected = marks(released)
    assert len(expected) == 1 and fields_of(marks(sonde), expected) == expected


def jit_frames(sonde, path="perf.data"):
    """Only the named ones, and no native code: the release gave overloads no parameters."""
    lines = sonde("script", "-i", path).stdout.splitlines()
    return [line for line in lines if "/perf-" in line and "[JIT]" not in line]


def test_saved_jit_maps(released, sonde):
    released("record", *SAMPLING, "--", need("node"), "-e", SPIN)
    released("pack", "-o", "a.pack")
    expected = jit_frames(released)
    assert any("hot " in frame for frame in expected) and jit_frames(sonde) == expected
    shutil.rmtree("store")
    assert jit_frames(sonde, "a.pack") == expected


def test_a_saved_jitdump(released, sonde):
    def instructions(tool, path):
        listing = tool("annotate", "-i", path).stdout
        assert re.search(r"hot .* in \[JIT\].* bytes at", listing)
        return re.findall(r" ([0-9a-f]{7,})  \W*(?:L\d+: +)?([a-z]\w+)", listing)

    released("record", *SAMPLING, "--", need("node"), "--perf-prof", "-e", SPIN)
    released("pack", "-o", "a.pack")
    (dump,) = Path().glob("jit-*.dump")
    dump.unlink()
    expected = instructions(released, "perf.data")
    assert len(expected) > 3 and instructions(sonde, "perf.data") == expected
    shutil.rmtree("store")
    assert instructions(sonde, "a.pack") == expected


def fields_of(document, model):
    """`document` without the fields that were added since `model`."""
    if isinstance(model, dict):
        return {name: fields_of(document[name], value) for name, value in model.items()}
    if isinstance(model, list):
        return [fields_of(*pair) for pair in zip(document, model, strict=True)]
    return document


def test_counts(released, sonde):
    for name in ("old.json", "new.json"):
        released("stat", "-r", 3, "-e", "task-clock,page-faults:u", "-o", name, "--", "true")
    comparison = sonde.json("diff", "old.json", "new.json")
    expected = released.json("diff", "old.json", "new.json")
    # The release let a noisy count fall by more than all of it.
    for row in expected["counters"]:
        row["interval_low"] = max(row["interval_low"], -row["before"]["mean"])
    assert fields_of(comparison, expected) == expected
    (faults,) = (row for row in comparison["counters"] if row["event"] == "page-faults:u")
    assert faults["before"]["mean"] == pytest.approx(
        json.loads(Path("old.json").read_text())["counters"][1]["value"], abs=1)


def test_runs_that_are_kept_on_a_device(released, sonde, monkeypatch):
    def remote(tool, verb, label, *rest):
        tool("remote", verb, "--target", "ssh://board", "--label", label, *rest)

    monkeypatch.setenv("SONDE_SSH", "sh #")
    monkeypatch.setenv("SONDE_REMOTE_DIR", os.getcwd())
    remote(released, "start", "counts", "stat", "-e", "page-faults:u", "--", "true")
    remote(released, "start", "profile", "record", *SAMPLING, "--", need("node"), "-e", SPIN)
    while any(kept["state"] == "running"
              for kept in released.json("remote", "status", "--target", "ssh://board")["runs"]):
        pass
    for tool, name in ((released, "old"), (sonde, "new")):
        remote(tool, "fetch", "counts", "-o", f"{name}.json")
        remote(tool, "fetch", "profile", "-o", f"{name}.data")
    assert Path("new.json").read_text() == Path("old.json").read_text()
    # Whoever fetches a run unwinds it, and the release misses some callers.
    leaves = ("script", "-G", "-F", "tid,time,period,ip", "-i")
    assert sonde(*leaves, "new.data").stdout == released(*leaves, "old.data").stdout
    expected = Counter(jit_frames(released, "old.data"))
    assert any("hot " in frame for frame in expected)
    # The two unwinders part ways on an odd stack.
    assert (expected - Counter(jit_frames(sonde, "new.data"))).total() <= expected.total() / 100


def test_the_release_reads_what_is_written_now(released, sonde):
    sonde("record", *SAMPLING, "--", build())
    sonde("pack", "-o", "a.pack")
    assert views(released) == views(released, "a.pack") == views(sonde)
