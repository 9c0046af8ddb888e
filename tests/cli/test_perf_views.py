"""perf's further views of a recording, and its limits on making one."""
import os
import re
import struct
from pathlib import Path

import pytest

from support import perfdata
from support.named_profile import MS, profile
from support.tools import need, run

KERNEL_IP = 0xffffffff81000000


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, cc):
    path = tmp_path_factory.mktemp("views") / "perf.data"
    run(need("perf"), "record", "-q", "-N", "--no-bpf-event", "-o", path, "-e", "page-faults:u",
        "-c", 1, "-g", cc("example_app.c", "-O1", "-no-pie", "-fno-omit-frame-pointer"))
    return path


def words(text, pattern=r" *\d"):
    return [line.split() for line in text.splitlines() if re.match(pattern, line)]


@pytest.mark.parametrize("command", ["report", "script"])
def test_records_are_dumped_as_by_perf(sonde, newest_perf, recorded, command):
    theirs, ours = (result.stdout for result in (run(*newest_perf, command, "-D", "-i", recorded),
                                                 sonde(command, "-D", "-i", recorded)))
    for pattern in (r"^\d+ 0x.*: PERF_RECORD_(?:SAMPLE|MMAP2|COMM|EXIT)\b.*", r"^\.\.\. FP chain.*",
                    r"^\.{5} +\d+: \w+", r"^ \.\.\. thread.*", r"^ \.+ dso.*"):
        assert re.findall(pattern, ours, re.M) == re.findall(pattern, theirs, re.M) != []
    our_bytes, their_bytes = (set(re.findall(r"^\.  .*\S", text, re.M)) for text in (ours, theirs))
    assert set() < our_bytes <= their_bytes
    assert ("Aggregated stats" if command == "report" else " page-faults:u: ") in ours


def test_a_dump_has_the_registers(sonde):
    recording = perfdata.Recording(perfdata.USUAL_FIELDS | perfdata.REGS_USER, ">")
    recording.event(registers=0x180).sample(1, 0x1000, 5, tail=struct.pack(">3Q", 2, 0xa, 0xb))
    recording.save()
    assert words(sonde("report", "-D").stdout, r"\.{4} ") == [
        ["....", "7", "0x000000000000000a"], ["....", "8", "0x000000000000000b"]]


@pytest.mark.parametrize("flags", ["-F tid,misc,time --show-task-events", "-G -F ip,dsoff"])
def test_script_has_the_fields_of_perf(sonde, newest_perf, recorded, flags):
    line = "script", "-i", recorded, *flags.split()
    theirs, ours = (words(result.stdout, r" *[1-9a-f]")
                    for result in (run(*newest_perf, *line), sonde(*line)))
    assert ours == theirs and ours


def test_only_binaries_with_hits(sonde):
    recording = perfdata.Recording().event()
    for number, name in enumerate(("/leaf", "/caller", "/idle"), 1):
        recording.build_id(name, bytes([number]) * 20)
        recording.mmap(1, number << 12, 0x1000, name)
    recording.sample(1, 0x1000, 1, chain=[perfdata.CONTEXT_USER, 0x1000, 0x2008])
    recording.save()
    assert sonde("buildid-list").stdout.split()[1::2] == ["/leaf", "/caller", "/idle"]
    assert sonde("buildid-list", "-H").stdout.split()[1::2] == ["/leaf", "/caller"]


def test_rows_by_time(sonde):
    recording = perfdata.Recording().event()
    for ms in 1000, 1099, 1100, 1150, 1199:
        recording.sample(1, 0x1000, ms * MS)
    recording.save()
    assert words(sonde("report", "-s", "time").stdout, r" +\d") == [
        ["60.00%", "3", "1.100000"], ["40.00%", "2", "1.000000"]]
    rows = sonde.json("report", "-s", "time", "--time-quantum", "150ms")["events"][0]["rows"]
    assert [(row["time"], row["samples"]) for row in rows] == [("1.050000", 4), ("0.900000", 1)]


def test_shares_of_the_kernel_and_of_user_space(sonde):
    recording = perfdata.Recording().event()
    recording.sample(1, KERNEL_IP, 1, 1, [perfdata.CONTEXT_USER, 0x1000], misc=perfdata.KERNEL)
    recording.sample(1, 0x1000, 2, 3)
    recording.sample(2, 0x1000, 3, 6)
    recording.save()
    line = "report", "-q", "-s", "pid", "--show-cpu-utilization"
    assert words(sonde(*line).stdout, r" +\d") == [["60.00%", "1", "0.00%", "60.00%", "2"],
                                                   ["40.00%", "2", "10.00%", "30.00%", "1"]]
    assert "\n40.00%,10.00%,30.00%,1\n" in sonde(*line, "-t,").stdout
    assert "cannot go with" in sonde(*line, "--own", status=2).stderr


def test_annotate_gives_global_shares(sonde):
    profile("perf.data", {"first": 1, "second": 3})
    for kind, share in (("local-hits", "100.00%"), ("global-hits", "25.00%"),
                        ("global-period", "25.00%")):
        text = sonde("annotate", "--percent-type", kind, "first").stdout
        assert [row[0] for row in words(text, r" *[\d.]+%")] == [share]


def test_annotate_gives_encodings(sonde):
    Path("f.s").write_text(".type f, @function\nf: addl $16, 8(%rax); jne f; ret\n.size f, . - f\n")
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-e,0", "f.s", "-o", "f")
    text = sonde("annotate", "--asm-raw", "--binary", "f", "f").stdout
    assert re.findall(r"^ +\w{6}((?: \w\w)+)  ", text, re.M) == [" 83 40 08 10", " 75 fa", " c3"]


@pytest.fixture
def pair():
    """Two commands, each in both of two libraries."""
    for path, periods in ("perf.data.old", (10, 20, 30, 40)), ("perf.data", (50, 20, 90, 40)):
        recording = perfdata.Recording().event(config=2)
        for pid, comm in (1, "make"), (2, "cc"):
            recording.comm(pid, comm)
            recording.mmap(pid, 0x1000, 0x1000, "/liba.so")
            recording.mmap(pid, 0x2000, 0x1000, "/libb.so")
        for index, period in enumerate(periods):
            recording.sample(1 + index // 2, 0x1000 << index % 2, 1, period)
        recording.save(path)


@pytest.mark.parametrize("key, costs", [("dso", {"liba.so": (40, 140), "libb.so": (60, 60)}),
                                        ("comm", {"cc": (70, 130), "make": (30, 70)})])
def test_diff_by_library_or_command(sonde, pair, key, costs):
    rows = sonde.json("diff", "-s", key)["events"][0]["rows"]
    assert {row[key]: (row["before"]["period"], row["after"]["period"]) for row in rows} == costs


@pytest.mark.parametrize("method", ["delta", "delta-abs", "ratio", "wdiff:2,3"])
def test_diff_computes_what_perf_does(sonde, newest_perf, pair, method):
    line = "diff", "-s", "comm", "-c", method
    theirs, ours = ({row[-1]: row[-2] for row in words(result.stdout, r".* (cc|make) *$")}
                    for result in (run(*newest_perf, *line), sonde(*line)))
    assert ours == theirs and len(ours) == 2


def test_a_warning_about_both_sides_is_given_once(sonde):
    profile("old", {"first": 1})
    profile("new", {"second": 1})
    warnings = sonde.json("diff", "-S", "first,second,absent", "old", "new")["warnings"]
    assert [warning.split(" matches")[0] for warning in warnings if "matches" in warning] == [
        "--symbols 'absent'", "after: --symbols 'first'", "before: --symbols 'second'"]


@pytest.mark.parametrize("command", ["report", "script"])
@pytest.mark.parametrize("flag, typed, meant", [
    ("-c", "server", None), ("-c", "servre", "server"), ("-d", "server", "server.elf"),
    ("-S", "prase", "parse")])
def test_a_filter_that_matches_nothing_offers_names(sonde, command, flag, typed, meant):
    profile("server", {"main;parse": 1})
    result = sonde(command, "-i", "server", flag, typed)
    assert re.findall(r"matches no sampled \w+; did you mean '(.*)'\?",
                      result.stdout + result.stderr) == ([meant] if meant else [])


def test_a_name_with_a_comma_is_not_taken_for_two_mistakes(sonde):
    profile("perf.data", {"_Z1fIiiEvv": 1})
    assert "matches no" not in sonde("report", "-S", "f<int, int>").stdout
    assert "matches no" in sonde("report", "-S", "f<int, long>").stdout


def test_an_archive_is_a_pack(sonde):
    profile("perf.data", {"main;parse": 1})
    sonde("archive")
    sonde("archive", "perf.data")
    os.remove("perf.data.elf")
    assert "parse" in sonde("report", "-i", "perf.data.pack").stdout


def test_a_list_without_descriptions(sonde):
    usual, bare = (sonde.json("list", "software", *flags)["events"]
                   for flags in ([], ["--no-desc"]))
    assert [event.pop("description") for event in usual] and bare == usual


def test_stacks_without_the_kernels_callers(sonde, newest_perf):
    sonde("record", "-e", "page-faults", "-c", 1, "--user-callchains", "true")
    assert "exclude_callchain_kernel: 1" in run(*newest_perf, "evlist", "-v").stdout
    stacks = sonde("script", "-F", "ip", "--no-inline").stdout.strip().split("\n\n")
    assert stacks[1:] and all(int(caller, 16) < 1 << 63
                              for stack in stacks for caller in stack.split()[1:])


def test_a_limit_on_size_ends_the_command(sonde):
    result = sonde("record", "-e", "page-faults:u", "-c", 1, "--max-size", "40k", "sh", "-c",
                   "while :; do sleep 0.01; done")
    assert "reached --max-size" in result.stderr and os.path.getsize("perf.data") >= 40 << 10
    assert not sonde.json("report")["quality"]["partial_file"]
