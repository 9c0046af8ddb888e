"""`report` and `diff` read the text of `perf script`, and folded stacks."""
import json
import os
from pathlib import Path

import pytest

from support.tools import need, run

NAMES = ["(anonymous namespace)::f", "F<int (int)>::g", "h(void (*)(int)) const", "a::operator()",
         "std::function<void (int, long)>::call", "main.(*T).run", "f.cold", "user@Host",
         "T<void (A::*)() const>::m", "JS:*run (native) x"]


def rows(sonde, *flags, **options):
    return {(row["dso"], row["sym"]): (row["samples"], row["period"]) for row in sonde.json(
        "report", "--sort", "dso,sym", *flags, **options)["events"][0]["rows"]}


@pytest.mark.parametrize("offset", ["+0x1f", ""])
@pytest.mark.parametrize("path", ["/bin/app", "/a (b) c/app", "/a(b/app", "/bin/app (deleted)"])
def test_every_name_comes_whole(sonde, offset, path):
    text = "".join(f"app 1 1.{i:06}: 5 cycles:\n\t401000 {name}{offset} ({path})\n"
                   f"\t402000 {name}{offset} ({path})\n\n" for i, name in enumerate(NAMES, 1))
    assert rows(sonde, "-i", "-", input=text) == {("app", name): (1, 5) for name in NAMES}
    spans = sonde.json("timeline", "-i", "-", input=text)["threads"][0]["spans"]
    assert {span["name"] for span in spans} == {name.removesuffix(".cold") for name in NAMES}


def test_a_recording_and_its_text_have_the_same_stacks(sonde, cc):
    sonde("record", "-e", "cpu-clock", "--", cc("inline_chain.c", "-O2", "-g"))
    Path("text").write_text(sonde("script").stdout)
    folded = sonde("report", "--format", "folded").stdout
    assert folded and sonde("report", "-i", "text", "--format", "folded").stdout == folded
    Path("folded").write_text(folded)
    assert sonde("report", "-i", "folded", "--format", "folded").stdout == folded


def test_perfs_text_has_perfs_counts(sonde, cc):
    run(need("perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-g",
        "-o", "perf.data", cc("twins.c", "-O1"))
    text = run("perf", "script", "--header", "-i", "perf.data", errors="replace").stdout
    assert rows(sonde, "-i", "-", input=text)["twins", "audit"] == rows(sonde)["twins", "audit"]


def test_kernel_frames_and_truncation_are_kept(sonde):
    text = ("app 1 1.5: 5 cycles:\n\tffff1 copy+0x1 ([kernel.kallsyms])\n\t4001 [unknown] (/l.so)\n"
            "\t4002 read+0x1 (/app)\n\t0 [truncated] ([unknown])\n\n")
    report = sonde.json("report", "-i", "-", input=text)
    assert report["quality"]["truncated_stacks"] == 1
    assert rows(sonde, "-i", "-", input=text) == {("[kernel.kallsyms]", "copy"): (1, 5)}
    assert sonde("report", "-i", "-", "--format", "folded", input=text).stdout == (
        "app;[truncated];read;[l.so];copy 5\n")


def test_text_needs_no_libraries_but_needs_times(sonde):
    frames = "\n\t401000 f\n\t7f [unknown]\n\t402000 main\n\t0 [unknown]\n\n"
    folded = sonde("report", "-i", "-", "--format", "folded", input="app 1 1.5:" + frames)
    assert folded.stdout == "app;main;[unknown];f 1\n" and "understood" not in folded.stderr
    assert "tid and time" in sonde("report", "-i", "-", input="app" + frames, status=1).stderr


def test_folded_counts_are_samples(sonde):
    Path("old").write_text("# made by hand\r\nmain;a b 300\r\nmain 100\r\nmain;a b 100\r\nwhat\r\n")
    Path("new").write_text("main;a b 800\nmain 100\nmain;[unknown] 7\nidle 0\n")
    assert rows(sonde, "-i", "old") == {("[unknown]", "a b"): (400, 400),
                                        ("[unknown]", "main"): (100, 100)}
    assert "line 5" in sonde("report", "-i", "old").stdout
    quality = sonde.json("report", "-i", "new")["quality"]
    assert (quality["samples"], quality["unresolved_samples"]) == (907, 7)
    assert any("+100.0%" in line and line.endswith("a b")
               for line in sonde("diff", "old", "new").stdout.splitlines())


@pytest.mark.parametrize("period", [1, 250000])
def test_noise_in_folded_stacks_follows_their_samples(sonde, period):
    for path, counts in (("old", (400, 400, 1, 1, 1)), ("new", (800, 420, 1, 1, 1))):
        Path(path).write_text("".join(f"main;{name} {count * period}\n"
                                      for name, count in zip("abcde", counts)))
    rows = {row["sym"]: row for row in sonde.json("diff", "old", "new")["events"][0]["rows"]}
    assert (rows["a"]["within_noise"], rows["b"]["within_noise"]) == (False, True)
    assert rows["a"]["noise"] == pytest.approx(3 * 1200**0.5 * period, rel=0.01)


@pytest.mark.parametrize("format", ["text", "csv", "svg", "html", "pprof", "firefox"])
@pytest.mark.parametrize("text", ["main;f 3\n", "app 1 1.5: 5 cycles: 401000 f+0x1 (/app)\n"])
def test_every_format_takes_text(sonde, format, text):
    sonde("report", "-i", "-", "--format", format, "-o", "out", input=text)
    assert Path("out").stat().st_size


def test_large_folded_counts_take_no_room_and_keep_their_weight(sonde):
    text = f"main;a {10**13}\nmain;b 5\n"
    sonde("report", "-i", "-", "-o", "a.html", input=text)
    result = sonde("report", "-i", "-", "--format", "firefox", "--weight", "samples", input=text)
    assert json.loads(result.stdout)["threads"][0]["samples"]["weight"] == [10**13, 5]


def test_text_with_no_samples_is_refused(sonde):
    text = "app 1 1.5: call 401000 f+0x1 (/app) => 402000 g+0x0 (/app)\n"
    assert "has no samples" in sonde("report", "-i", "-", input=text, status=1).stderr


def test_text_without_periods_is_not_compared_with_periods(sonde):
    Path("with").write_text("app 1 1.5: 250000 cpu-clock: 401000 f (/app)\n" * 50)
    Path("without").write_text("app 1 1.5: cpu-clock: 401000 f (/app)\n" * 50)
    for pair in (("with", "without"), ("without", "with")):
        assert "without has no periods" in sonde("diff", "--fail-above", 5, *pair, status=1).stderr
    sonde("diff", "--fail-above", 5, "without", "without")


def test_an_offset_is_no_part_of_a_librarys_name(sonde):
    text = "".join(f"app 1 1.5: 5 cycles: 40100{i} f+0x{i} (/app+0x100{i})\n" for i in range(3))
    assert rows(sonde, "-i", "-", input=text) == {("app", "f"): (3, 15)}


def test_a_deferred_chain_that_was_not_joined_is_not_whole(sonde):
    text = "app 1 1.5: 5 cycles:\n\tffff1 f ([kernel.kallsyms])\n\t4112 (cookie) ([unknown])\n\n"
    quality = sonde.json("report", "-i", "-", input=text)["quality"]
    assert quality["truncated_by_cause"] == {"lost_chain": 1}
    text += "app 1 1.6: DEFERRED CALLCHAIN [cookie: 4112]\n\t4002 read+0x1 (/app)\n\n"
    assert "--no-merge-callchains" in sonde("report", "-i", "-", input=text, status=1).stderr


def test_folded_counts_that_are_not_samples(sonde):
    assert "two counts" in sonde("report", "-i", "-", input="main;a 10 20\nmain 0 3\n",
                                 status=1).stderr
    assert ("[unknown]", "a 10") in rows(sonde, "-i", "-", input="main;a 10 20\nmain 3\n")
    assert "sums of periods" in sonde("report", "-i", "-", input="main;a 2004008\n").stdout


@pytest.mark.parametrize("content, message", [
    (b"main;a 3\rmain;b 4\r", "text must be"), (b"main;a 1.5\n", "whole counts"),
    ("main;a 3\n".encode("utf-16"), "UTF-8"), (b"a 9999999999999999999\n" * 2, "64 bits")])
def test_folded_stacks_that_would_be_misread_are_refused(sonde, content, message):
    Path("a.folded").write_bytes(content)
    assert message in sonde("report", "-i", "a.folded", status=1).stderr


def test_folded_stacks_past_the_limit_are_not_read(sonde):
    Path("a.folded").write_text("main;a 1\n" * 30_000)
    os.truncate("a.folded", 3 << 30)
    assert "limit of 2 GiB" in sonde("report", "-i", "a.folded", status=1).stderr
