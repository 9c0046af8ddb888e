"""What a release wrote opens whole. The release is built from the history, and is the judge."""
import io
import json
import os
import shutil
import tarfile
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
    return [sonde(*view, "-i", path).stdout for view in VIEWS]


@pytest.mark.parametrize("flags", [(), ("-z",), ("--call-graph", "dwarf,4096"), ("--off-cpu",),
                                   ("-o", "-")], ids=" ".join)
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


def test_saved_jit_maps(released, sonde):
    released("record", *SAMPLING, "--", need("node"), "-e", SPIN)
    released("pack", "-o", "a.pack")
    expected = views(released)
    assert "hot " in expected[0] and views(sonde) == expected
    shutil.rmtree("store")
    assert views(sonde, "a.pack") == expected


def test_counts(released, sonde):
    for name in ("old.json", "new.json"):
        released("stat", "-r", 3, "-e", "task-clock,page-faults:u", "-o", name, "--", "true")
    comparison = sonde.json("diff", "old.json", "new.json")
    assert comparison == released.json("diff", "old.json", "new.json")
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
    expected = views(released, "old.data")
    assert views(sonde, "new.data") == expected and "hot " in expected[0]


def test_the_release_reads_what_is_written_now(released, sonde):
    sonde("record", *SAMPLING, "--", build())
    sonde("pack", "-o", "a.pack")
    assert views(released) == views(released, "a.pack") == views(sonde)
