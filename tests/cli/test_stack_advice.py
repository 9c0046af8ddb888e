"""Each truncated stack keeps its cause. The advice for the commonest is followed, and must cure."""
import json
import platform
import shutil
from pathlib import Path

import pytest

from support.stacks import build_go_callback
from support.tools import need, run

pytestmark = pytest.mark.statistical

NO_PROBES = "-fno-stack-clash-protection"

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def record(sonde, method, *command):
    return sonde("record", "-v", "-e", "cpu-clock:u", "--call-graph", method, "--", *command).stderr


def advice_for(sonde, cause, *flags):
    """What the report advises, which must be for this cause."""
    result = sonde("report", "-v", "--format", "json", *flags)
    quality = json.loads(result.stdout)["quality"]
    causes = quality["truncated_by_cause"]
    assert max(causes, key=causes.get) == cause
    assert sum(causes.values()) == quality["truncated_stacks"]
    (warning,) = [text for text in quality["warnings"] + [result.stderr] if "truncated" in text]
    assert f"{causes[cause]} of them" in warning
    return warning


def assert_cured(sonde, *flags):
    quality = sonde.json("report", *flags)["quality"]
    assert quality["samples"] > 50 and quality["truncated_stacks"] <= 0.03 * quality["samples"]


def deep_frames(cc, frame_bytes, flag="-fomit-frame-pointer"):
    return cc("deep_frames.c", flag, NO_PROBES, f"-DFRAME_BYTES={frame_bytes}")


@pytest.mark.parametrize("method", ["auto,8192", "dwarf"])
def test_a_small_copy(sonde_release, cc, method):
    program = deep_frames(cc, 1000)
    assert "--call-graph auto,65528" in record(sonde_release, method, program, 40)
    assert "--call-graph auto,65528" in advice_for(sonde_release, "small_copy")
    record(sonde_release, "auto,65528", program, 40)
    assert_cured(sonde_release)


@pytest.mark.parametrize("method, frame_bytes, arguments, cause", [
    ("auto,65528", 1000, [100], "largest_copy"),
    ("auto,8192", 100000, [1], "largest_copy"),
    ("auto,65528", 100000, [1, "unused"], "absent_page"),
])
def test_what_no_copy_can_hold(sonde_release, cc, method, frame_bytes, arguments, cause):
    record(sonde_release, method, deep_frames(cc, frame_bytes), *arguments)
    advice = advice_for(sonde_release, cause)
    assert "-fno-omit-frame-pointer" in advice and "--call-graph" not in advice
    assert "force-frame-pointers=yes" in advice
    record(sonde_release, "auto", deep_frames(cc, frame_bytes, "-fno-omit-frame-pointer"),
           *arguments)
    assert_cured(sonde_release)


def test_auto_is_advised_where_the_kernels_chain_was_left_out(sonde_release, cc):
    run(need("perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "200",
        "--call-graph", "dwarf,65528", "-m", "1024", "-o", "perf.data",
        deep_frames(cc, 1000), "100")
    assert advice_for(sonde_release, "largest_copy").endswith("--call-graph auto")


def test_chains_without_frame_pointers_are_not_called_whole(sonde, cc):
    record(sonde, "fp", deep_frames(cc, 8), 5)
    report = sonde("report").stdout
    assert "seems to lack frame pointers" in report and " 0 with a stack cut short" not in report
    quality = sonde.json("report")["quality"]
    assert quality["callerless_stacks"] > 0.9 * quality["samples"]
    record(sonde, "fp", deep_frames(cc, 8, "-fno-omit-frame-pointer"), 5)
    assert "frame pointers" not in sonde("report").stdout


def test_an_unused_array_ends_only_the_first_stacks(sonde_release, cc):
    record(sonde_release, "auto", deep_frames(cc, 28000), 1, "unused")
    assert "-fno-omit-frame-pointer" not in advice_for(sonde_release, "filled_page")
    listing = sonde_release("script").stdout
    marks = ["[truncated]" in sample for sample in listing.split("\n\n") if " spin+" in sample]
    assert marks[0] and not any(marks[marks.index(False):])


def test_a_depth_limit(sonde_release, cc):
    program = deep_frames(cc, 8, "-fno-omit-frame-pointer")
    record(sonde_release, "fp,20", program, 40)
    assert "raise any DEPTH" in advice_for(sonde_release, "depth_limit")
    record(sonde_release, "fp,100", program, 40)
    assert_cured(sonde_release)


def test_frame_pointers_are_not_advised_to_a_program_that_has_them(sonde_release, cc):
    frames = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text()) + 100
    record(sonde_release, "auto", deep_frames(cc, 1000, "-fno-omit-frame-pointer"), frames)
    assert "-fno-omit-frame-pointer" not in advice_for(sonde_release, "depth_limit")


@only_x86
def test_code_without_a_table(sonde, cc):
    record(sonde, "auto", cc("bare_assembly.S"))
    assert ".cfi directives" in advice_for(sonde, "no_table")
    record(sonde, "auto", cc("bare_assembly.S", "-DWITH_TABLE"))
    assert_cured(sonde)


def test_a_missing_binary(sonde, cc, monkeypatch, tmp_path):
    program = Path(shutil.copy(deep_frames(cc, 8), tmp_path))
    record(sonde, "dwarf", program, 1)
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "empty"))
    elsewhere = tmp_path / "root" / program.relative_to("/")
    elsewhere.parent.mkdir(parents=True)
    program.rename(elsewhere)
    assert "--symfs" in advice_for(sonde, "missing_file")
    assert_cured(sonde, "--symfs", "root")


@only_x86
def test_go_and_c(sonde_release, tmp_path_factory):
    folder, flags = tmp_path_factory.getbasetemp(), "-O2 -fno-omit-frame-pointer"
    record(sonde_release, "auto", build_go_callback(folder, "-O2"), 500, "alternating")
    assert f"CGO_CFLAGS='{flags}'" in advice_for(sonde_release, "go_stack")
    record(sonde_release, "auto", build_go_callback(folder, flags), 500, "alternating")
    assert_cured(sonde_release)


@only_x86
def test_no_flags_are_advised_for_go_that_the_c_library_calls(sonde_release, tmp_path_factory):
    program = build_go_callback(tmp_path_factory.getbasetemp(), "-O2 -fno-omit-frame-pointer")
    record(sonde_release, "auto", program, 500, "both")
    causes = sonde_release.json("report")["quality"].get("truncated_by_cause", {})
    assert causes.get("go_stack", 0) < causes["package_go_stack"]
    assert "CGO_CFLAGS" not in advice_for(sonde_release, "package_go_stack")


def test_there_is_no_advice_for_a_handlers_own_stack(sonde, cc):
    sonde("record", "-e", "page-faults:u", "-c", "1", cc("other_stack.c"))
    assert advice_for(sonde, "signal_stack").endswith("a stack of its own")
