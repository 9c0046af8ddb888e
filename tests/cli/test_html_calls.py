"""The page of `sonde calls` in Chromium, on programs that know what their calls do."""
import os
import re
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support.calls import CALLS, CAUSES, need_breakpoints, slow_calls

pytestmark = pytest.mark.statistical

CANVAS = ".canvas-view canvas"
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(text):
    number, unit = re.search(r"([\d.]+) ([nµm]?s)\b", text).groups()
    return float(number) * UNITS[unit]


@pytest.fixture(scope="module")
def program(cc, sonde_release):
    need_breakpoints(sonde_release)
    return slow_calls(cc)


@pytest.fixture(scope="module")
def server(sonde_release, program, tmp_path_factory):
    """Its page, and the lengths of its calls by its own clock."""
    folder = tmp_path_factory.mktemp("server")
    sonde_release(*CALLS, "-f", "handle_request", "--slower-than", "3ms", "-o", "calls.html", "--",
                  program, "serve", cwd=folder)
    return folder / "calls.html", list(map(int, (folder / "lengths").read_text().split()))


def totals(page):
    """The time under each function, for the calls that are chosen."""
    page.click("[role=tab]", "Functions")
    page.click(".head button", "Total")
    return {cells[5]: nanoseconds(cells[1]) for cells in page.cells("main .rows .row")}


def assert_adds_up(page):
    found = totals(page)
    assert found["handle_request"] == pytest.approx(nanoseconds(page.texts(".status span")[0]),
                                                    rel=1e-3)
    return found


def test_the_summary_has_the_figures_and_the_causes(page, server):
    path, lengths = server
    page.open(path)
    figures = page.text(".figures")
    assert figures.startswith("handle_request 5,000 calls")
    assert nanoseconds(figures.split("max")[1]) == pytest.approx(max(lengths), rel=0.1)
    causes = {(row[5], row[6].split()[0]) for row in page.cells(".causes tr")}
    assert {("running", "compute_slowly"), ("blocked", "wait_for_disk")} <= causes
    assert assert_adds_up(page)["handle_request"] == pytest.approx(sum(lengths), rel=0.15)


def test_dragging_over_the_histogram_chooses_calls(page, server):
    page.open(server[0])
    page.drag(".plot", 0.3, 0.999, 40)
    count = int(re.match(r"(\d+) of 5,000 calls", page.texts(".status span")[0])[1])
    least = nanoseconds(page.text(".chip"))
    # Lengths are known to 10 µs or 10%, and many calls may lie that close to the edge. An interrupt
    # during a probe lengthens a call, and the program's own clock does not see it.
    slack, interrupted = max(10e3, least / 10), 50
    assert (sum(each >= least + slack for each in server[1]) <= count
            <= sum(each >= least - slack for each in server[1]) + interrupted)
    assert page.hover(CANVAS, 0.5, 30)["name"] == "handle_request"
    assert assert_adds_up(page)["wait_for_disk"] >= 7 * 4.9e6
    page.press(Keys.ESCAPE)
    assert page.texts(".status span")[0].startswith("5,000 calls")


def test_keys_choose_calls_too(page, server):
    page.open(server[0], "lengths=0-1")
    page.find(".plot").send_keys(Keys.ARROW_RIGHT, "-")
    page.wait(lambda: page.state()["lengths"] == "1-3")
    page.find(".plot").send_keys(Keys.ARROW_LEFT)
    assert "wait_for_disk" not in assert_adds_up(page)


@pytest.mark.parametrize("number", [250, 333])
def test_a_call_opens_on_its_timeline(page, server, number):
    path, lengths = server
    page.open(path, "view=slowest")
    for _ in lengths:
        if page.text(".row[aria-selected=true] > :nth-child(7)").startswith(f"{number},"):
            break
        page.press(Keys.ARROW_DOWN)
    page.press(Keys.ENTER)
    call = page.hover(CANVAS, 0.5, 55)
    assert call["name"] == "handle_request"
    assert nanoseconds(call["Length"]) == pytest.approx(lengths[number], rel=0.1)
    assert CAUSES[number] in {(page.hover(CANVAS, x / 10, 73) or {}).get("name")
                              for x in range(1, 10, 2)}


def test_a_sample_of_the_calls_stands_for_all(sonde_release, page, program):
    sonde_release(*CALLS, "-f", "handle_request", "--slower-than", "1000s", "-o", "calls.html",
                  "--", program, "serve")
    found = assert_adds_up(page.open("calls.html"))
    assert found["wait_for_disk"] >= 7 * 4.9e6 and "compute_slowly" in found


def test_each_function_has_its_turn_and_names_stay_text(sonde, page, program):
    name = "<b>calls"
    Path(name).symlink_to(program)
    result = sonde(*CALLS, "-f", "recurse", "-f", "tiny", "--open", "--", f"./{name}", "shapes",
                   env=os.environ | {"BROWSER": "echo", "TMPDIR": "."})
    page.open(result.stdout.strip(), "view=slowest")
    assert page.rows()[0]["Thread"].endswith(f" {name}") and not page.texts("main b")
    page.click("option", "tiny")
    assert page.text(".figures") == "tiny 0 calls"
    for tab in page.texts("[role=tab]"):
        page.click("[role=tab]", tab)
