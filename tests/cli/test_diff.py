"""sonde diff on recordings and on counts, and as a gate."""
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import perfdata
from support.faults import HOSTILE_SYMBOL, record_faults
from support.named_profile import MS, profile
from support.tools import PROGRAMS, need, run

EVERY_FAULT = ("-e", "page-faults:u", "-c", 1, "--call-graph", "fp")
SVG = "{http://www.w3.org/2000/svg}"


def rows_of(sonde, *arguments):
    return {row["sym"]: row for row in sonde.json("diff", *arguments)["events"][0]["rows"]}


def counts(path, elapsed, exit_status=0, **events):
    Path(path).write_text(json.dumps({
        "version": 1, "elapsed_values_ns": elapsed, "exit_status": exit_status,
        "counters": [{"event": name.replace("_", "-"), "values": values}
                     for name, values in events.items()],
    }, indent=1))
    return path


@pytest.fixture
def pair():
    return (profile("old", {"main;parse": 200, "main;steady": 500, "main;gone": 100}),
            profile("newer", {"main;parse": 600, "main;steady": 520, "main;fresh": 3}))


def test_changes_are_ranked_and_noise_is_marked(sonde, pair):
    rows = rows_of(sonde, *pair)
    assert [(name, row["change"] / MS, row["change_percent"], row["within_noise"])
            for name, row in rows.items()] == [
        ("parse", 400, 200, False), ("gone", -100, -100, False), ("steady", 20, 4, True),
        ("fresh", 3, None, True),
    ]
    assert rows["parse"]["before"] == {"samples": 200, "period": 200 * MS, "share_percent": 25}
    assert rows["parse"]["noise"] == pytest.approx(3 * 800**0.5 * MS)

    text = sonde("diff", *pair).stdout
    assert re.search(r"800.00 ms +1.12 s +\+323.00 ms +\+40.4% [^~]*\[total\]", text)
    assert re.search(r"\+20.00 ms +\+4.0% +~ .* 62.50% +46.30% +newer.elf +steady", text)


def test_the_rule_ends_where_its_columns_do(sonde):
    text = sonde("diff", profile("old", {"parse": 100}), profile("new", {"parse": 900})).stdout
    heading, rule = re.search(r"(.*Noise.*)\n.*\n(-.*)", text).groups()
    assert heading.index("Noise") + len("Noise") in [at.end() for at in re.finditer("-+", rule)]


def test_several_recordings_a_side_know_the_noise_between_runs(sonde):
    old = [profile(f"old{run}", {"main;jumpy": jumpy, "main;grown": 1000})
           for run, jumpy in enumerate([1000, 2000, 3000])]
    new = [profile(f"new{run}", {"main;jumpy": jumpy, "main;grown": 1300, "main;rare": 40 * run})
           for run, jumpy in enumerate([3000, 2000])]
    rows = rows_of(sonde, *old, "vs", *new)
    assert {name: (row["change"] / MS, row["within_noise"]) for name, row in rows.items()} == {
        "jumpy": (500, True), "grown": (300, False), "rare": (20, True)}
    assert rows["jumpy"]["before"] == {"samples": 6000, "period": 2000 * MS,
                                       "share_percent": pytest.approx(200 / 3)}
    # Welch gives 2.88 degrees of freedom, for which t is 3.26.
    assert rows["jumpy"]["noise"] == pytest.approx(3.26 * (1e6 / 3 + 5e5 / 2)**0.5 * MS, rel=0.01)
    assert rows_of(sonde, "--children", *old, "vs", *new)["main"]["change"] == 820 * MS

    several = sonde("diff", "--fail-above", 5, *old, "vs", *new)
    assert "within noise" in several.stderr and "One recording a side" not in several.stdout
    single = sonde("diff", "--fail-above", 5, old[0], new[0], status=3)
    assert "One recording a side" in single.stdout
    assert "'vs'" in sonde("diff", *old, *new, status=2).stderr


def test_a_uniform_slowdown_is_seen_though_no_share_moves(sonde):
    rows = rows_of(sonde, profile("old", {"a": 300, "b": 100}),
                   profile("newer", {"a": 600, "b": 200}))
    for row in rows.values():
        assert row["before"]["share_percent"] == row["after"]["share_percent"]
        assert (row["change_percent"], row["within_noise"]) == (100, False)


def test_another_rate_is_no_change(sonde):
    rows = rows_of(sonde, profile("old", {"a": 100}), profile("newer", {"a": 400}, MS // 4))
    assert (rows["a"]["change"], rows["a"]["within_noise"]) == (0, True)


def test_lost_samples_are_no_improvement(sonde):
    rows = rows_of(sonde, profile("old", {"a": 400, "b": 100}),
                   profile("newer", {"a": 100, "b": 300}, lost=300))
    assert (rows["a"]["within_noise"], rows["b"]["within_noise"]) == (True, False)


def test_children_count_recursion_once(sonde):
    files = profile("old", {"main;f;g;f": 10}), profile("newer", {"main;f;g;f": 30, "main;g": 5})
    assert {name: row["change"] / MS for name, row in rows_of(sonde, *files, "--children").items()
            } == {"main": 25, "g": 25, "f": 20}


def test_a_compilers_clones_are_one_function(sonde):
    rows = rows_of(sonde, profile("old", {"f.isra.0": 10, "f.cold": 1, "a.part.b": 1}),
                   profile("newer", {"f.constprop.3.isra.0": 8, "f.llvm.123": 3, "a.part.b": 1}))
    assert {name: row["change"] for name, row in rows.items()} == {"f": 0, "a.part.b": 0}


def test_so_are_those_of_a_mangled_name(sonde):
    rows = rows_of(sonde, profile("old", {"_ZN1a1fIiEEvv.isra.0": 5, "_ZN1a1fIiEEvv.cold": 1}),
                   profile("newer", {"_ZN1a1fIiEEvv": 6}))
    assert {name: row["change"] for name, row in rows.items()} == {"a::f<int>": 0}


def jit_profile(path, names):
    """One sample in each function of a perf map, which `--symfs .` finds."""
    pid = len(path)
    Path("tmp").mkdir(exist_ok=True)
    Path(f"tmp/perf-{pid}.map").write_text(
        "".join(f"{0x10000 + 16 * index:x} 10 {name}\n" for index, name in enumerate(names)))
    recording = perfdata.Recording().event(config=0)
    recording.mmap(pid, 0x10000, 0x1000, "//anon")
    for index in range(len(names)):
        recording.sample(pid, 0x10000 + 16 * index, 1, MS)
    return recording.save(path)


def test_jit_code_is_matched_across_runs_and_edits(sonde):
    same = {
        "JS:fib": ("JS:*fib /old/a.js:2:13", "JS:~fib /my files/b.js:3:13"),
        "JS:get size": ("JS:^get size node:internal/url:9:1", "JS:*get size node:internal/url:8:1"),
        "JS: a.js:7:1": ("JS:~ /old/a.js:7:1", "JS:* /new/a.js:7:1"),
        "JS: a.js:9:1": ("JS:~ /old/a.js:9:1", "JS:~ /new/a.js:9:1"),
        "py::Pot.stir": ("py::Pot.stir:/old/a.py", "py::Pot.stir:/new/b.py"),
        "py::<module>:a.py": ("py::<module>:/old/a.py", "py::<module>:/new/a.py"),
        "int J$$Lambda$1.get()": ("int J$$Lambda$1/0x00007f8a64002000.get()",
                                  "int J$$Lambda$1/0x00007f11c8000a08.get()"),
    }
    before, after = zip(*same.values())
    rows = rows_of(sonde, jit_profile("old", before), jit_profile("newer", after), "--symfs", ".")
    assert {name: row["change"] for name, row in rows.items()} == dict.fromkeys(same, 0)


def test_a_real_rebuild(sonde, cc):
    source = (PROGRAMS / "known_faults.c").read_text()
    for name, text in ("old", source), ("new", source.replace("touch(300)", "touch(900)")):
        Path(f"{name}.c").write_text(text)
        run("gcc", "-D_GNU_SOURCE", "-g", "-pthread", f"{name}.c", "-o", name)
        sonde("record", *EVERY_FAULT, "-o", f"{name}.data", "--", f"./{name}")
    rows = rows_of(sonde, "old.data", "new.data")
    assert next(iter(rows)) == "touch"
    assert (rows["touch"]["change"], rows["touch"]["noise"], rows["store"]["change"]) == (600, 0, 0)
    assert rows_of(sonde, "old.data", "new.data", "--children")["descend"]["change"] == 0


def test_addresses_match_only_within_one_build(sonde, cc):
    for name, level in ("old", "-O0"), ("new", "-O1"):
        Path(name).mkdir()
        shutil.copy(cc("known_faults.c", level, "-s", "-pthread"), f"{name}/app")
        sonde("record", *EVERY_FAULT, "-o", f"{name}.data", "--", f"{name}/app")
    assert next(iter(rows_of(sonde, "old.data", "old.data"))).startswith("app+0x")
    rebuilt = rows_of(sonde, "old.data", "new.data", "--dsos", "app")
    assert list(rebuilt) == ["[nameless code in app]"]


@pytest.mark.statistical
def test_waits_are_exact_and_go_to_their_callers(sonde):
    for name, seconds in ("old", 0.1), ("new", 0.5):
        sonde("record", "--off-cpu", "-o", name, "--", "sleep", seconds)
    result = sonde.json("diff", "old", "new", "--fail-above", 20, status=3)
    assert result["children"] and result["events"][0]["noise"] < 50 * MS


def test_the_flame_graph(sonde, pair):
    sonde("diff", *pair, "-o", "diff.svg")
    frames = {}
    for group in ElementTree.parse("diff.svg").find(f"{SVG}g"):
        name, details = group.find(f"{SVG}title").text.split("\n")
        frames[name] = (bytes.fromhex(group.find(f"{SVG}rect").get("fill")[1:]), details)
    assert frames.keys() == {"all", "main", "parse", "steady", "gone", "fresh"}
    assert frames["parse"][1] == "200.00 ms (25.00%) to 600.00 ms (53.43%): +400.00 ms, +200.0%"
    redness = {name: colour[0] - colour[2] for name, (colour, _) in frames.items()}
    assert redness["parse"] > redness["main"] > redness["steady"] == 0 > redness["gone"]


def test_names_stay_text(sonde, cc, tmp_path):
    path = record_faults(cc, tmp_path, rename=HOSTILE_SYMBOL)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", sonde("diff", path, path).stdout)
    assert any("</title>" in name for name in rows_of(sonde, path, path))
    assert "</title>" in "".join(
        ElementTree.fromstring(sonde("diff", path, path, "--format", "svg").stdout).itertext())


@pytest.mark.parametrize("after, options, limit, status, message", [
    (1100, {}, "5", 3, "grew by 10.00%"),
    (1100, {}, "10%", 0, ""),
    (2500, {}, "120", 3, "the limit is 120%"),
    (500, {}, "0", 0, ""),
    (1001, {}, "0", 0, "within noise"),
    (1000, {"lost": 500}, "5", 1, "samples that were lost"),
    (1000, {"lost": 5}, "5", 0, "were lost"),
    (1000, {"finished": False}, "5", 1, "incomplete"),
    (0, {}, "5", 1, "no samples"),
    (1000, {"config": 2}, "5", 1, "no event in common"),
])
def test_the_gate_on_recordings(sonde, after, options, limit, status, message):
    files = profile("old", {"f": 1000}), profile("newer", {"f": after}, **options)
    assert message in sonde("diff", *files, "--fail-above", limit, status=status).stderr


# Half-widths of Welch's interval. With equal spreads and sizes they use t's published 97.5% points.
@pytest.mark.parametrize("before, after, noise", [
    ([10, 12], [20, 22], 4.30265 * 2**0.5),
    ([10, 10], [20, 22], 12.7062),
    ([9, 11] * 3, [19, 21] * 3, 2.22814 * 0.4**0.5),
    ([5, 5, None], [6, 6, 6], 0),
])
def test_confidence_intervals(sonde, before, after, noise):
    result = sonde.json("diff", counts("a", [1, 1], x=before), counts("b", [1, 1], x=after))
    row = result["counters"][1]
    assert row["noise"] == pytest.approx(noise, rel=1e-4)
    assert row["interval_low"] == pytest.approx(row["change"] - row["noise"])
    assert row["within_noise"] == (row["change"] <= noise)


def test_no_cost_falls_by_more_than_all_of_it(sonde):
    paths = counts("a", [1, 1], x=[100, 140]), counts("b", [1, 1], x=[30, 50])
    row = sonde.json("diff", *paths)["counters"][1]
    assert row["noise"] > 120 and (row["interval_low"], row["interval_low_percent"]) == (-120, -100)
    assert " -120 to " in sonde("diff", *paths).stdout


def test_time_that_was_not_sampled_has_the_noise_of_the_samples(sonde):
    for name, samples in ("old", 96), ("new", 94):
        recording = perfdata.Recording().event()
        marker = recording.pack("QIHH", 0x100, 0x10, 0, 0x4200)
        recording.sideband(17, marker + perfdata.padded("[not sampled: kernel]"), 1, 1, 0)
        for _ in range(samples):
            recording.sample(1, 0x1000, 1, MS)
        recording.sample(1, 0x100, 2, (100 - samples) * MS, misc=perfdata.KERNEL)
        recording.save(name)
    row = rows_of(sonde, "old", "new")["[not sampled: kernel]"]
    binomial_variance = 100 * (0.04 * 0.96 + 0.06 * 0.94)
    assert row["within_noise"] and row["noise"] == pytest.approx(3 * binomial_variance**0.5 * MS)


def test_real_counts(sonde, cc):
    programs = {"old.json": need("true"), "new.json": cc("known_faults.c", "-pthread")}
    for path, program in programs.items():
        sonde("stat", "-r", 4, "-e", "page-faults,page-faults,task-clock", "-o", path, program)
    rows = sonde.json("diff", *programs)["counters"]
    assert [row["event"].split(":")[0] for row in rows] == [
        "elapsed", "page-faults", "page-faults", "task-clock"]
    assert 640 < rows[1]["change"] < 750 and rows[1]["after"]["runs"] == 4
    assert "95% interval" in sonde("diff", *programs, "-e", "page-faults", "--fail-above", 50,
                                   status=3).stdout
    sonde("diff", *reversed(programs), "-e", "page-faults", "--fail-above", 50)

    sonde("stat", "-e", "page-faults", "-o", "once.json", "true")
    result = sonde("diff", "once.json", "new.json")
    assert "unknown" in result.stdout and "stat -r" in result.stderr
    assert "task-clock was counted only after" in result.stderr.replace(":u", "")


@pytest.mark.parametrize("after, flags, status, message", [
    ({"elapsed": [120, 121, 122]}, [], 3, "elapsed grew by 19.80%"),
    ({"elapsed": [60, 121, 182]}, [], 0, "within noise"),
    ({"cycles": [20, 20, 20]}, [], 3, "cycles grew by 100"),
    ({"cycles": [20, 20, 20]}, ["-e", "elapsed"], 0, ""),
    ({"context_switches": [9, 9, 9]}, [], 0, ""),
    ({"context_switches": [9, 9, 9]}, ["-e", "context-switches"], 3, "from nothing"),
    ({"cycles": [None] * 3}, ["-e", "cycles"], 1, "not counted in both"),
    ({"exit_status": 139}, [], 1, "different statuses"),
])
def test_the_gate_on_counts(sonde, after, flags, status, message):
    before = {"elapsed": [100, 101, 102], "cycles": [10] * 3, "context_switches": [0] * 3}
    files = counts("a", **before), counts("b", **before | after)
    assert message in sonde("diff", *files, "--fail-above", 5, *flags, status=status).stderr


def test_counts_as_an_editor_saves_them_or_a_pipe_gives_them(sonde):
    clean = Path(counts("a", [1, 2], x=[3, 2**64 - 1])).read_text()
    Path("b").write_bytes(("\ufeff\n" + clean + "\n\n").replace("\n", "\r\n").encode())
    for result in sonde.json("diff", "a", "b"), sonde.json("diff", "-", "a", input=clean):
        assert [row["change"] for row in result["counters"]] == [0, 0]


@pytest.mark.parametrize("text, message", [
    ('{"version": 1,\n"counters": [', "b:2: "),
    ('{"version": 2, "counters": []}', "version 2"),
    ('{"version": "1", "counters": []}', "not a number"),
    ('{"version": 1, "events": []}', "name the recordings"),
    ('{"version": 1, "elapsed_ns": 1, "counters": [{"event": "x", "value": "1"}]}', "b: x: a val"),
    ('{"version": 1, "elapsed_ns": -1, "counters": []}', "not a count"),
    ('{"version": 1, "elapsed_ns": 1, "counters": [3]}', "names no event"),
    ('{"a":' * 100_000, "depth"),
], ids=range(8))
def test_damaged_counts(sonde, text, message):
    Path("b").write_text(text)
    assert message in sonde("diff", counts("a", [1]), "b", status=1).stderr


def test_mistakes(sonde, pair):
    counts("a.json", [1])
    for arguments, status, message in [
        (["old"], 2, "two files"),
        (["old", "a.json"], 2, "a.json is JSON, and old is not"),
        (["old", "absent"], 1, "absent"),
        (["a.json", "a.json", "-o", "x.svg"], 2, "no stacks"),
        ([*pair, "-o", "old"], 2, "one of the inputs"),
        ([*pair, "--fail-above", "-5"], 2, "percentage"),
        ([*pair, "-S", "nonesuch", "--fail-above", "5"], 1, "pass the filters"),
    ]:
        assert message in sonde("diff", *arguments, status=status).stderr
