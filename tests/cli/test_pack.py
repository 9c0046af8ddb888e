"""A pack gives the recording's own report once everything that it was made from is gone."""
import os
import shutil
import struct
from pathlib import Path

import pytest
import zstandard

from support.debug_info import build, split_off_debug_info
from support.tools import need, run

VIEWS = (("--format", "folded"), ("--sort", "srcline", "--format", "csv"))
HEADER = b"SONDEPAK" + struct.pack("<Q", 1)


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "perf-cache"))


def reports(sonde, path):
    return [sonde("report", "-i", path, *view).stdout for view in VIEWS]


def pack_and_remove_the_rest(sonde):
    expected = reports(sonde, "perf.data")
    sonde("pack", "-o", "a.pack")
    for path in set(Path().iterdir()) - {Path("a.pack")}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert reports(sonde, "a.pack") == expected
    assert os.listdir() == ["a.pack"]
    return expected[0]


def member(name, content, size=None):
    return struct.pack("<96sQQ", name.encode(), size or len(content), 0) + content


def write_pack(*members):
    Path("made.pack").write_bytes(HEADER + zstandard.compress(b"".join(members)))
    return "made.pack"


@pytest.mark.parametrize("recorder", ["sonde", "perf"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build ID", "none"])
def test_program_and_its_separate_debug_file(sonde, recorder, flags):
    program = build(*flags)
    split_off_debug_info(program, link=True)
    run("strip", "--keep-section=.gnu_debuglink", program)
    record = ("record", "-e", "cpu-clock", "--call-graph", "dwarf,2048", "-F", 499,
              "-o", "perf.data", "--", program)
    sonde(*record) if recorder == "sonde" else run(need("perf"), *record)
    assert "main;outer;middle;inner " in pack_and_remove_the_rest(sonde)


def test_jit_names_of_perfs_recording(sonde):
    script = "function hot(){let x=0;for(let i=0;i<2e8;i++)x^=i;return x} hot(); process.pid"
    pid = run(need("perf"), "record", "-N", "-e", "cpu-clock:u", "-o", "perf.data", "--",
              need("node"), "--perf-basic-prof", "-p", script).stdout.strip()
    sonde("pack", "-o", "a.pack")
    os.unlink(f"/tmp/perf-{pid}.map")
    assert "hot " not in sonde("report", "--format", "folded").stdout
    assert "hot " in sonde("report", "-i", "a.pack", "--format", "folded").stdout


@pytest.fixture
def small_pack(sonde):
    sonde("record", "-e", "cpu-clock:u", "--", build("-static"))
    sonde("pack", "-o", "a.pack")
    return Path("a.pack")


def test_it_is_private_and_packs_again(sonde, small_pack):
    assert small_pack.stat().st_mode & 0o077 == 0
    sonde("pack", "-i", small_pack, "-o", "b.pack")
    assert reports(sonde, "b.pack") == reports(sonde, "perf.data")
    assert "recording itself" in sonde("pack", "-o", "perf.data", status=2).stderr


def test_damage_is_named(sonde, small_pack):
    whole = small_pack.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:]
    for content in (whole[:10], whole[:middle], whole[:-1], flipped):
        small_pack.write_bytes(content)
        assert "pack is damaged at offset" in sonde("report", "-i", small_pack, status=1).stderr
    small_pack.write_bytes(whole[:8] + struct.pack("<Q", 2) + whole[16:])
    assert "version 2" in sonde("report", "-i", small_pack, status=1).stderr


def test_version_1_as_the_manual_describes_it(sonde, small_pack):
    recording = member("recording", Path("perf.data").read_bytes())
    made = write_pack(recording, member("../a kind from the future", b"text"))
    assert reports(sonde, made) == reports(sonde, "perf.data")
    assert not list(Path("..").glob("a kind*"))


def test_a_stated_size_past_the_limit(sonde):
    made = write_pack(member("recording", b"", size=1 << 60))
    assert "more than 256 GiB" in sonde("report", "-i", made, status=1).stderr
