"""Asking about a part of a profile: filters on stacks, --own, --tree and times of day."""
import os
import re
import struct
from datetime import datetime, timezone
from pathlib import Path

import pytest

from support import perfdata
from support.faults import read_folded
from support.named_profile import profile
from support.pprof import totals_by_function
from support.remote import EVERY_FAULT

STACKS = {"main;parse;lex;grow": 40, "main;parse;parse": 25, "main;emit;grow": 20, "main;emit": 10,
          "idle": 4, "main;ns::Tree<int>::find(int)": 1}


def stacks(sonde, *flags):
    folded = sonde("report", "--format", "folded", "--weight", "samples", *flags).stdout
    return {";".join(stack[1:]): count for stack, count in read_folded(folded).items()}


def own_samples(sonde, *flags):
    (event,) = sonde.json("report", "--sort", "sym", *flags)["events"]
    return {row["sym"]: row["samples"] for row in event["rows"]}


@pytest.mark.parametrize("rules", [
    {"focus": "parse"}, {"ignore": "^grow$"}, {"hide": "grow|lex"}, {"hide": "idle|main"},
    {"focus": "grow", "hide": "grow"}, {"focus": "emit|lex", "ignore": "parse"},
    {"focus": r"(?i)TREE\<\w+?\>"}, {"focus": r"(?:find)[\(\d]"}, {"hide": r"\.elf$"}])
def test_filters_mean_what_they_do_in_pprof(sonde, rules):
    profile("perf.data", STACKS)
    sonde("report", "-o", "all.pb.gz")
    flags = [f"--{name}={rule}" for name, rule in rules.items()]
    assert own_samples(sonde, *flags) == totals_by_function("all.pb.gz", "samples", *flags)


def test_repeated_filters_and_folders(sonde):
    profile("perf.data", STACKS)
    assert stacks(sonde, "--focus", "lex", "--focus", "idle", "--hide", "main",
                  "--hide", "grow") == {"parse;lex": 40, "idle": 4}
    assert not stacks(sonde, "--focus", Path.cwd().name)
    assert stacks(sonde, "--focus", Path.cwd().name + "/") == STACKS
    assert stacks(sonde, "-S", "grow", "--hide", "grow") == {"main;parse;lex": 40, "main;emit": 20}


@pytest.mark.parametrize("command", [["report", "--format", "folded"], ["script"], ["timeline"],
                                     ["diff", "perf.data", "perf.data"]])
def test_a_filter_that_matches_nothing_offers_names(sonde, command):
    profile("perf.data", STACKS)
    result = sonde(*command, "--ignore", "prase", "--hide", "grow")
    assert "--ignore 'prase' matches nothing on any stack; did you mean 'parse'?" in \
        result.stdout + result.stderr
    assert "--hide" not in result.stdout + result.stderr


def test_expressions_that_mislead(sonde):
    def warnings(expression):
        return "\n".join(sonde.json("report", "--focus", expression)["quality"]["warnings"])

    profile("perf.data", {**STACKS, "main;perform": 1})
    assert "put a backslash" in warnings("find(int)")
    assert "matches nothing" in warnings("[blocked]")
    assert "also matches all code in perf.data.elf" in warnings("perf")
    refusal = sonde("report", "--focus", "find(", status=2).stderr
    assert "'find(' is not a regular expression" in refusal
    assert "more than 1000 groups" in sonde("report", "--focus", "(" * 50_000, status=2).stderr
    sonde("report", "--hide", "", status=2)
    sonde("report", "--focus", "main", "-b", status=2)


def test_a_gate_on_one_function(sonde):
    def gate(function, **options):
        return sonde("diff", "old", "new", "--fail-above", 20, "--focus", function, **options)

    profile("old", {"main;parse;lex": 1000, "main;emit": 3000})
    profile("new", {"main;parse;lex": 2000, "main;emit": 2000})
    gate("emit")
    gate("parse", status=3)
    assert gate("prase", status=None).returncode != 0


def test_tree(sonde):
    profile("perf.data", STACKS)
    assert sonde("report", "--tree", "--percent-limit", 2).stdout.partition("Function\n")[2] == """\
 96.00%           |- main
 65.00%           |  |- parse
 40.00%           |  |  |- lex
 40.00%   40.00%  |  |  |  grow
 25.00%   25.00%  |  |  `- parse
 30.00%   10.00%  |  `- emit
 20.00%   20.00%  |     grow
  4.00%    4.00%  `- idle
Below --percent-limit 2: branches with 1.00% in all
"""
    (event,) = sonde.json("report", "--tree", "--focus", "emit")["events"]
    assert [(step["depth"], step["sym"], step["samples"], step["self_samples"])
            for step in event["tree"]] == [
        (0, "main", 30, 0), (1, "emit", 30, 10), (2, "grow", 20, 20)]
    assert "Function" not in sonde("report", "--tree", "--focus", "absent").stdout
    for flags in (["-g", "callee"], ["--sort", "dso"], ["--format", "csv"]):
        sonde("report", "--tree", *flags, status=2)


def test_a_bushy_tree_is_cut_to_a_readable_length_unless_asked(sonde):
    profile("perf.data", {"main;hot": 50, **{f"main;f{n};a;b;c": 1 for n in range(50)}})
    assert sonde("report", "--tree").stdout.endswith(
        "50.00%  hot\nBelow --percent-limit 2: branches with 50.00% in all\n")
    assert sonde("report", "--tree", "--percent-limit", 0).stdout.count(" c\n") == 50


@pytest.fixture
def library_user(sonde, cc):
    sonde("record", *EVERY_FAULT[:-1], "auto,8192", "--",
          cc("library_user.cc", "-O2", "-g", "-Wl,-z,now"))


def test_own_code_gets_the_cost_of_its_libraries(sonde, library_user):
    for flags in ([], ["--no-inline"]):
        folded = stacks(sonde, "--own", *flags)
        assert [folded[f"main;{own}"] for own in ("shuffle", "rotate", "compare")] == [600, 200, 50]
        assert 150 <= folded["main;clear"] < 155
        # The loader's stacks have nothing to be folded into.
        assert sum(folded.values()) == sum(stacks(sonde).values())
    text = sonde("script", "--own", "--focus", "^compare$", "-F", "ip,sym").stdout
    assert set(re.findall(r"^\s+\w+ (\S+)", text, re.M)) == {"compare", "main"}


def test_filters_see_inlined_calls_and_files_in_any_view(sonde, library_user):
    assert own_samples(sonde, "--focus", "std::swap", "--no-inline") == {
        "shuffle": 600, "rotate": 200}
    assert own_samples(sonde, "--focus", "^shuffle", "--hide", r"move\.h") == {"shuffle": 600}
    assert own_samples(sonde, "--focus", "rotate", "--hide", "rotate") == {"std::swap<char>": 200}
    spans = sonde.json("timeline", "--focus", "rotate", "--hide", "rotate")["threads"][0]["spans"]
    assert [span["name"] for span in spans[-3:]] == ["main", "std::swap<char>", "[filtered out]"]


def test_an_inlined_row_names_the_function_that_it_is_in(sonde, library_user):
    assert "std::swap<char> (inlined) in shuffle and 1 more\n" in sonde("report").stdout
    assert "std::swap<char> (inlined) in rotate\n" in sonde("report", "--focus", "rotate").stdout
    narrow = re.search(r".*swap.* in shuffle etc\.$", sonde("report", "--width", 70).stdout, re.M)
    assert len(narrow[0]) <= 70
    row = sonde.json("report")["events"][0]["rows"][0]
    assert (row["samples"], row["inlined_in"], row["inlined_in_count"]) == (800, "shuffle", 2)


def record_minutes(count, with_clock=True):
    """A sample each minute from 23:58:00 UTC, which has its number as its thread."""
    recording = perfdata.Recording().event()
    wall = int(datetime(2026, 3, 1, 23, 58, tzinfo=timezone.utc).timestamp())
    if with_clock:
        recording.features[29] = struct.pack("<IIQQ", 1, 1, (wall - 500) * 10**9, 500 * 10**9)
    for minute in range(count):
        recording.sample(1, 0x1000, (1000 + 60 * minute) * 10**9, tid=minute + 1)
    recording.save()


@pytest.mark.parametrize("span, tids", [
    ("23:59Z,00:01Z", [2, 3, 4]), ("01:59,02:01", [2, 3, 4]), ("00:00:00.5Z,", [4, 5]),
    (",23:59:30Z", [1, 2]), ("20:00Z,", [1, 2, 3, 4, 5]), (",20:00Z", []), ("10:00,11:00", []),
    ("2026-03-02 02:00,02:01", [3, 4]), ("2026-03-01T23:00Z,2026-03-01T23:58Z", [1]),
    ("2026-02-01T00:00,2026-02-02T00:00", [])])
def test_times_of_day(sonde, span, tids):
    record_minutes(5)
    east = {"env": {**os.environ, "TZ": "EET-2"}}
    (event,) = sonde.json("report", "--sort", "tid", "--time", span, **east)["events"]
    assert [row["tid"] for row in event["rows"]] == tids
    printed = sonde("script", "-F", "tid", "--time", span, **east).stdout
    assert list(map(int, printed.split())) == tids


def test_times_of_day_that_cannot_be_placed(sonde):
    record_minutes(30 * 60)
    assert "add the date" in sonde("report", "--time", "01:00Z,01:05Z", status=2).stderr
    assert sonde.json("report", "--time", "2026-03-03T01:00Z,01:05Z")["events"][0]["samples"] == 6
    for span in ("25:00,", "2026-02-30T01:00,", "1:00,+2", "2026-03-02T01:00,2026-03-01T01:00"):
        sonde("report", "--time", span, status=2)
    record_minutes(1, with_clock=False)
    assert "what time of day" in sonde("timeline", "--time", "01:00,", status=1).stderr
