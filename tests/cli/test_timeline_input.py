"""What `sonde timeline` reads: the text of `perf script` in its many forms, perf.data and packs."""
import collections
import json
import re
import resource
from pathlib import Path

import pytest

from support.timelines import assert_nested, branch, rows, sample, shape, stacks
from support.tools import PROGRAMS, need, run

FIELDS = "pid,tid,time,ip,sym,symoff,dso,event,period"


def read(sonde, text):
    return json.loads(sonde("timeline", "-i", "-", "--format", "json", text=False,
                            input=text.encode()).stdout)


@pytest.fixture(scope="module")
def corpus_timelines(sonde, corpus):
    return {path.stem: (path.read_text(), sonde.json("timeline", "-i", path))
            for path in (corpus / "branch-text").iterdir()}


def test_every_line_of_the_corpus_counts(corpus_timelines):
    assert len(corpus_timelines) >= 9
    for name, (text, result) in corpus_timelines.items():
        thread, = result["threads"]
        assert_nested(thread)
        assert not [warning for warning in result["warnings"] if "missing in" not in warning], name
        assert len(thread["errors"]) == text.count("instruction trace error"), name

        calls = collections.Counter(re.findall(r": +call .* => +\w+ (\S+)\+0x0 ", text))
        assert not calls - collections.Counter(span["name"] for span in thread["spans"]), name

        periods = collections.Counter()
        for period, event in re.findall(r"\d: +(\d+) +(cycles|[a-z]+-misses)", text):
            periods[event] += int(period)
        assert periods == {track["name"]: track["values"][-1]["value"]
                           for track in result["counters"] if "MHz" not in track["name"]}, name


def test_corpus_ocaml_exception(corpus_timelines):
    entry, *raisers = rows(corpus_timelines["ocaml_exceptions"][1]["threads"][0])
    raised_ns = 426567_068172190
    assert entry[:2] == ("camlRaise_test__entry", 0) and entry[3] > raised_ns
    assert [(name, depth, end) for name, depth, _, end in raisers] == [
        ("camlRaise_test__raise_after_265", depth, raised_ns) for depth in range(1, 22)]


def test_corpus_goroutine_and_page_fault(corpus_timelines):
    def all_stacks(name):
        return {names for names, _ in stacks(corpus_timelines[name][1]["threads"][0])}

    assert ("runtime.gcenable", "runtime.chanrecv1", "runtime.chanrecv",
            "runtime.releaseSudog") in all_stacks("simple_gogo")
    assert ("_dl_catch_exception", "_fini", "asm_exc_page_fault",
            "exc_page_fault") in all_stacks("page_fault")


def test_corpus_samples_are_on_the_timeline_at_their_own_times(corpus_timelines):
    text, result = corpus_timelines["c_demo_sampling"]
    spans = rows(result["threads"][0])
    samples = re.findall(r" (\d+)\.(\d+):.*\n((?:\t.*\n)+)", text)
    assert len(samples) == 530
    for seconds, fraction, frames in samples[:-1]:
        time = int(seconds + fraction)
        found = [name for name, _, start, end in spans if start <= time < end]
        expected = re.findall(r"\t *\w+ ([^+ ]+)", frames)[::-1]
        assert [name for name in found if name[0] != "["] == [
            name for name in expected if name[0] != "["]
        assert len(found) == len(expected)


CLEAN_TEXTS = {
    "branches": "".join([
        branch(100, "call", "m+1", "Map<K, V>::operator=>"),
        branch(200, "tr end  syscall", "Map<K, V>::operator=>+3", ""),
        branch(300, "tr strt", "", "Map<K, V>::operator=>+5"),
        branch(400, "return", "Map<K, V>::operator=>+6", "m+6")]),
    "samples": sample(100, "m a b") + sample(200, "m a") + sample(300, "m c"),
}
PASTINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "single spaces": lambda text: re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text)),
    "tabs": lambda text: re.sub(" +", "\t", text),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "colours": lambda text: text.replace("0x", "\x1b[01;31m\x1b[K0x\x1b[m\x1b[K"),
    "indented": lambda text: re.sub(r"(?m)^(.*)$", r"    \1  ", text),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "comments": lambda text: "# ========\n# captured on: today\n" + text,
}


@pytest.mark.parametrize("text", CLEAN_TEXTS.values(), ids=CLEAN_TEXTS)
def test_pasted_text_gives_the_same_result(sonde, text):
    expected = read(sonde, text)
    assert shape(expected["threads"][0]) in ("m(Map<K, V>::operator=>([syscall]))", "m(a(b) c)")
    for name, paste in PASTINGS.items():
        assert read(sonde, paste(text)) == expected, name

    first, *rest = text.splitlines(keepends=True)
    strays = read(sonde, "".join(["$ perf script\n", first, "add 2 more\n", *rest, "x" * 10**6]))
    assert strays["threads"] == expected["threads"]
    assert "3 lines were not understood and are left out, the first being line 1" in (
        strays["warnings"][0])


def test_a_line_that_is_cut_short_is_reported(sonde):
    last = branch(200, "call", "a+1", "b")
    text = branch(100, "call", "m+1", "a")
    cuts = [last[:end] + "\n" for end in range(1, len(last) - 2)]
    result = read(sonde, text + "".join(cuts))
    assert shape(result["threads"][0]) == "m(a)"
    assert f"{len(cuts)} lines were not understood" in result["warnings"][0]


@pytest.mark.parametrize("content, message", [
    (b"", "is empty"), (b"a shopping list\n", "has no line that is understood"),
    (CLEAN_TEXTS["samples"].encode("utf-16"), "is UTF-16"), (b"\x7fELF\0\0", "neither perf.data"),
], ids=["empty", "prose", "UTF-16", "binary"])
def test_input_with_nothing_in_it_leaves_the_output_alone(sonde, content, message):
    Path("in").write_bytes(content)
    Path("out.json").write_text("kept")
    assert message in sonde("timeline", "-i", "in", "-o", "out.json", status=1).stderr
    assert Path("out.json").read_text() == "kept"


def test_memory_does_not_follow_the_length(sonde_release):
    """A million spans would take 24 MB."""
    Path("long.txt").write_text("7 1.0: call 1 m+0x1 => 100 a+0x0\n7 1.0: return 101 a+0x1 => 6 "
                                "m+0x6\n" * 10**6)
    sonde_release("timeline", "-i", "long.txt", "-o", "out.pftrace",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (12 << 20,) * 2))
    assert Path("out.pftrace").stat().st_size > 20 * 10**6


@pytest.fixture(scope="module")
def recording(cc, tmp_path_factory):
    """100 ms in prologue() and then in vdso()."""
    path = tmp_path_factory.mktemp("sampled") / "perf.data"
    run(need("perf"), "record", "-e", "cpu-clock:u", "-c", 10**6, "--call-graph", "dwarf,1024",
        "-o", path, "--", cc("stack_shapes.c", "-O1", "-g", "-pthread"), 100, "prologue", "vdso")
    return path


def test_sampled_stacks_with_their_files_and_lines(sonde, recording):
    thread, = sonde.json("timeline", "-i", recording)["threads"]
    assert_nested(thread)
    assert thread["comm"] == "stack_shapes"
    source = (PROGRAMS / "stack_shapes.c").read_text().splitlines()
    time_in = collections.Counter()
    for names, span in stacks(thread):
        if names[-2:] in (("run_shape", "prologue"), ("run_shape", "vdso")):
            time_in[span["name"]] += span["end_ns"] - span["start_ns"]
            assert span["file"].endswith("stack_shapes.c")
            assert f"void {span['name']}(" in "".join(source[span["line"] - 2:span["line"]])
    assert list(time_in) == ["prologue", "vdso"]
    assert all(time_ns > 70e6 for time_ns in time_in.values())


def test_packs_and_pipes_give_the_same_timeline(sonde, recording):
    expected = sonde.json("timeline", "-i", recording)["threads"]
    sonde("pack", "-i", recording, "-o", "a.pack")
    assert sonde.json("timeline", "-i", "a.pack")["threads"] == expected
    piped = run(need("perf"), "inject", "-i", recording, "-o", "-", text=False).stdout
    assert sonde.json("timeline", "-i", "-", input=piped, text=False)["threads"] == expected


@pytest.mark.parametrize("fields", [
    [], ["-F", FIELDS], ["-F", "comm,tid,time,period,event,ip,sym"], ["-F", "+srcline,+misc"],
    ["--header", "--show-mmap-events"]], ids=str)
def test_perf_script_text_gives_the_spans_of_its_recording(sonde, recording, fields):
    def own_spans(result):
        return [row for row in rows(result["threads"][0]) if row[0] in ("prologue", "vdso")]

    text = run(need("perf"), "script", "-i", recording, "--ns", "--no-inline", *fields).stdout
    result = read(sonde, text)
    assert own_spans(result) == own_spans(sonde.json("timeline", "-i", recording)) != []
    assert result["warnings"] == []
    if not fields:
        assert all("file" in span for span in result["threads"][0]["spans"]
                   if span["name"] == "prologue")


@pytest.mark.parametrize("text", [
    "app 7 1.0: 401000 a\napp 7 2.0: 40100f b\n",
    "app 7 1.0: 250 401000 a (/app)\napp 7 2.0: 250 401100 b (/app)\n",
    "app 7 1.0:\n\t401000 a\n\napp 7 2.0:\n\t401100 b\n",
    "app 7 [001] 1.0: cycles: 401000 a\napp 7 [001] 2.0: cycles: 401100 b\n",
], ids=["no event", "period alone", "stack alone", "no module"])
def test_samples_printed_with_few_fields(sonde, text):
    result = read(sonde, text)
    assert shape(result["threads"][0]) == "a b" and result["warnings"] == []
