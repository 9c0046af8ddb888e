"""Debug info and the store as a user meets them: record a program, change things, report."""
import os
import shutil
from pathlib import Path

import pytest

from support.debug_info import (
    SOURCE, build, build_id, by_build_id, line_of, serving_debuginfod, split_off_debug_info,
)
from support.tools import need, run

STACK = "main;outer;middle;inner "


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))


def record(sonde, program):
    sonde("record", "-e", "cpu-clock:u", "--", program)


def folded(sonde, *flags, **options):
    return sonde("report", "--format", "folded", *flags, **options)


def warnings_about(program, result):
    return [line for line in result.stderr.splitlines() if str(program) in line]


def entries(sonde):
    return {entry["label"]: entry for entry in sonde.json("store", "list")["entries"]}


@pytest.mark.parametrize("flags", ["-gsplit-dwarf", "-Wl,--compress-debug-sections=zstd"])
def test_inlined_frames_need_no_flag(sonde, flags):
    program = build(flags)
    record(sonde, program)
    result = folded(sonde)
    assert STACK in result.stdout
    assert not warnings_about(program, result)
    assert "main;outer " in folded(sonde, "--no-inline").stdout


def test_samples_fall_on_the_loops_lines(sonde):
    record(sonde, build())
    top = sonde.json("report", "--no-children", "--sort", "srcline")["events"][0]["rows"][0]
    file, line = top["srcline"].split(":")
    assert Path(file).name == SOURCE.name
    assert line_of("inner") < int(line) < line_of("middle")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build ID", "none"])
def test_rebuilt_program_is_read_from_the_store_or_not_at_all(sonde, flags):
    program = build(*flags)
    record(sonde, program)
    build("-Dinner=impostor", "-Dmiddle=impostor2", *flags)
    assert STACK in folded(sonde).stdout

    sonde("store", "clear")
    result = folded(sonde)
    assert "impostor" not in result.stdout
    assert len(warnings_about(program, result)) == 1


def test_stale_debug_file_costs_one_warning(sonde):
    program = build()
    debug = split_off_debug_info(program, link=True)
    run("strip", program)
    record(sonde, program)
    assert STACK in folded(sonde).stdout

    split_off_debug_info(build("-Douter=impostor", output="other")).rename(debug)
    result = folded(sonde)
    assert "impostor" not in result.stdout
    (warning,) = warnings_about(program, result)
    assert f"only {debug} (another build)" in warning and "tried" not in warning


def test_symfs_gives_names_to_a_stripped_program(sonde):
    program = build()
    os.mkdir("symfs")
    shutil.copy(program, "symfs")
    run("strip", program)
    record(sonde, program)
    assert STACK in folded(sonde, "--symfs", "symfs").stdout


def test_perfs_cache_stands_in_for_a_deleted_program(sonde, tmp_path):
    program = build()
    record(sonde, program)
    run(need("perf"), "--buildid-dir", tmp_path / "cache", "buildid-cache", "--add", program)
    assert by_build_id("cache", program, "/elf").exists()
    program.unlink()
    sonde("store", "clear")
    environment = os.environ | {"PERF_BUILDID_DIR": str(tmp_path / "cache")}
    assert STACK in folded(sonde, env=environment).stdout


def test_debuginfod_stands_in_for_a_deleted_program(sonde):
    program = build()
    debug = split_off_debug_info(program)
    record(sonde, program)
    sonde("store", "clear")
    with serving_debuginfod(program, debuginfo=debug, executable=program) as environment:
        assert STACK in folded(sonde, env=os.environ | environment).stdout


def test_store_list_and_clear(sonde):
    program = build()
    record(sonde, program)
    entry = entries(sonde)[str(program)]
    assert (entry["kind"], entry["key"]) == ("binary", build_id(program))
    assert entry["size_bytes"] == program.stat().st_size
    assert f"{build_id(program)}  {program}\n" in sonde("store", "list").stdout

    Path("store/notes.txt").write_text("not the store's")
    sonde("store", "clear")
    assert entries(sonde) == {}
    assert [path.name for path in Path("store").rglob("*") if path.is_file()] == ["notes.txt"]


def test_listing_creates_nothing(sonde):
    assert sonde("store", "list").stdout.startswith("0 entries")
    assert not Path("store").exists()


def test_cap_that_is_no_size(sonde, monkeypatch):
    monkeypatch.setenv("SONDE_CACHE_SIZE", "lots")
    assert "SONDE_CACHE_SIZE is 'lots'" in sonde("store", "list", status=2).stderr
