"""The page of `sonde timeline` and `sonde trace` in Chromium."""
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support.timelines import branch, head
from support.traced import COUNTED_INSTRUCTIONS, FLAGS

CANVAS = ".canvas-view canvas"
START = 5 * 10**9


def row(depth):
    """The middle of a row of the first lane, below the ruler and the lane's heading."""
    return 22 + 24 + 18 * depth + 9


def write_page(sonde, lines, *flags):
    Path("trace.txt").write_text("".join(lines))
    sonde("timeline", "-i", "trace.txt", "-o", "trace.html", *flags)
    return "trace.html"


def call(start, end, caller, callee):
    return [branch(START + start, "call", f"{caller}+1", callee),
            branch(START + end, "return", f"{callee}+9", f"{caller}+6")]


@pytest.fixture
def calls():
    """Over 1000 ns: main( parse(<b>lex)  run )."""
    enter, leave = call(0, 400, "main", "parse")
    return [enter, *call(100, 200, "parse", "<b>lex"), leave, *call(500, 1000, "main", "run")]


def test_spans_are_where_the_json_has_them(sonde, page, calls):
    page.open(write_page(sonde, calls))
    thread, = sonde.json("timeline", "-i", "trace.txt")["threads"]
    assert [span["name"] for span in thread["spans"]] == ["main", "parse", "<b>lex", "run"]
    for span in thread["spans"]:
        start, end = span["start_ns"] - START, span["end_ns"] - START
        for x in (start + 10, end - 10):
            facts = page.hover(CANVAS, x / 1000, row(span["depth"]))
            assert (facts["name"], facts["Start"]) == (span["name"], f"{start} ns")
    assert page.hover(CANVAS, 0.45, row(1)) is None
    facts = page.hover(CANVAS, 0.3, row(1))
    assert (facts["Length"], facts["Self"]) == ("400 ns", "300 ns")


def test_zooming_and_panning_filter_the_other_views(sonde, page, calls):
    page.open(write_page(sonde, calls))
    page.press("/", "lex")
    assert page.cells("aside .item") == [["100 ns", "", "<b>lex"]]
    page.press(Keys.ENTER)
    assert page.hover(CANVAS, 0.8, row(2))["name"] == "<b>lex"
    page.drag(CANVAS, 0.9, 0.1, row(5))
    assert page.hover(CANVAS, 0.8, row(2)) is None
    page.press(Keys.ESCAPE, "0", Keys.UP)
    assert page.text("aside h2") == "parse"

    page.open("trace.html", "range=150-650&view=functions")
    assert {each["Function"]: each["Self"] for each in page.rows()} == {
        "parse": "40.00%", "run": "30.00%", "main": "20.00%", "<b>lex": "10.00%"}


def test_times_count_from_the_filter_and_errors_show(sonde, page, calls):
    error = (f" instruction trace error type 1 time {head(START + 1000).split()[1][:-1]} cpu 0"
             " pid 7 tid 7 ip 0 code 7: Overflow packet\n")
    page.open(write_page(sonde, [*calls, error], "--time", "+600ns,"))
    assert page.hover(CANVAS, 0.5, row(1))["Length"] == "400 ns"
    assert page.texts(".figure.warn") == ["1 error"]
    assert page.hover(CANVAS, 0.999, row(-1))["name"] == "Overflow packet"


def test_one_span_among_many_is_found(sonde_release, page):
    names = ["common"] * 50_000
    names[31_234] = "needle"
    lines = (line for i, name in enumerate(names)
             for line in call(i * 10, i * 10 + 7, "main", name))
    page.open(write_page(sonde_release, lines), "search=needle")
    assert "50,001 spans" in page.texts(".figure")
    assert page.text("nav > .found").startswith("1 span ")
    page.press("n")
    facts = page.hover(CANVAS, 0.5, row(1))
    assert (facts["name"], facts["Start"], facts["Length"]) == ("needle", "312.340 µs", "7 ns")
    page.press(Keys.RIGHT)
    assert "312.350 µs" in page.texts("aside dd")


def test_a_long_counter_does_not_hide_the_spans(sonde, page, corpus):
    trace = corpus / "branch-text/demo_with_branch_misses.perf"
    sonde("timeline", "-i", trace, "-o", "trace.html")
    document = sonde.json("timeline", "-i", trace)
    outermost = {span["name"] for span in document["threads"][0]["spans"] if not span["depth"]}
    assert page.open("trace.html").hover(CANVAS, 0.5, row(0))["name"] in outermost
    page.press("0")
    assert page.hover(CANVAS, 0.5, row(0)) is None


def test_a_stepped_trace_counts_instructions(sonde, page, cc):
    sonde("trace", "--engine", "step", "--trigger", "counted", "-o", "trace.html",
          "--", cc("traced_calls.c", *FLAGS), "counted")
    facts = page.open("trace.html").hover(CANVAS, 0.5, row(0))
    assert (facts["name"], facts["Length"]) == ("counted", f"{COUNTED_INSTRUCTIONS:,} instructions")
    assert "the axis counts instructions" in page.texts(".figure.warn")
