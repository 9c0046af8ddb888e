"""The page of `sonde diff` in Chromium."""
import pytest
from selenium.webdriver import Keys

from support.named_profile import profile

FLAME = ".flame canvas"
# The middle of the level below the root.
FUNCTIONS_PX = 30


@pytest.fixture
def pair(sonde):
    paths = (profile("old", {"grows": 100, "shrinks": 400, "steady": 290, "gone": 110}),
             profile("new", {"grows": 600, "shrinks": 100, "steady": 300}))
    sonde("diff", *paths, "-o", "diff.html")
    return paths


def test_the_table_agrees_with_the_json(sonde, page, pair):
    rows = sonde.json("diff", *pair)["events"][0]["rows"]
    shown = {row["Function"]: row["Self change"]
             for row in page.open("diff.html").rows()}
    assert shown == {"grows": "+500.00 ms", "steady": "~ +10.00 ms", "gone": "−110.00 ms",
                     "shrinks": "−300.00 ms"}
    assert {name: "~" in text for name, text in shown.items()} == {
        row["sym"]: row["within_noise"] for row in rows}
    assert list(shown) == ["grows", "shrinks", "gone", "steady"]
    assert page.texts(".headline .grew") == ["900.00 ms → 1.00 s (+11.11%)",
                                             "100.00 ms → 600.00 ms (+500.00%)"]
    assert page.text(".headline button") == "grows"


def test_the_total_is_painted_as_the_text_judges_it(sonde, page):
    paths = profile("old", {"a": 50, "b": 50}), profile("new", {"a": 61, "b": 61})
    sonde("diff", *paths, "-o", "diff.html")
    total, = (line for line in sonde("diff", *paths).stdout.splitlines() if "[total]" in line)
    red, _, blue = page.open("diff.html", "view=flame").pixel(FLAME, 0.5, 10)
    assert "~" not in total and red > blue + 30
    assert page.texts(".headline p") == ["Total100.00 ms → 122.00 ms (+22.00%)",
                                         "Largest self changeNone beyond noise"]


def test_the_heading_is_whole_in_a_narrow_window(page, pair):
    size = page.driver.get_window_size()
    page.driver.set_window_size(800, 900)
    try:
        heading, title = page.open("diff.html").box("h1"), page.box(".title")
        assert heading["right"] <= title["right"]
        assert page.each("h1", "e.scrollWidth <= e.clientWidth") == [True]
    finally:
        page.driver.set_window_size(**size)


def test_a_sum_that_only_the_page_makes_has_no_verdict(sonde, page):
    def stacks(count):
        return {"a;x;leaf": count, "b;x;leaf": count, "y;leaf": 2 * count + 10, "z;leaf": 5}

    sonde("diff", profile("old", stacks(100)), profile("new", stacks(300)), "-o", "diff.html")
    page.open("diff.html", "view=bottom-up")
    page.press(Keys.DOWN, Keys.RIGHT)
    assert {row["Function"]: row["Total change"] for row in page.rows()} == {
        "leaf": "+800.00 ms", "y": "+400.00 ms", "x": "? +400.00 ms", "z": ""}


def test_rare_events_of_several_runs_are_not_rounded_away(sonde, page):
    faults = {"period": 1, "config": 2}
    old = [profile(f"old{run}", {f"caller{run};leaf": 1}, **faults) for run in range(3)]
    new = [profile(f"new{run}", {f"caller{run};leaf": 1 + run}, **faults) for run in range(2)]
    sonde("diff", *old, "vs", *new, "-o", "diff.html")
    assert page.open("diff.html").text(".status").startswith("1 → 1.5 (+50.00%")


def test_lost_samples_are_no_improvement(sonde, page):
    sonde("diff", profile("old", {"a": 400, "b": 100}),
          profile("new", {"a": 100, "b": 300}, lost=300), "-o", "diff.html")
    rows = page.open("diff.html", "view=functions").rows()
    assert {row["Function"]: row["Self change"] for row in rows} == {
        "a": "~ −300.00 ms", "b": "+200.00 ms"}


def test_growth_is_red_and_what_is_gone_can_be_seen(page, pair):
    page.open("diff.html", "view=flame")
    grown, steady, shrunk = (page.pixel(FLAME, x, FUNCTIONS_PX) for x in (0.55, 0.85, 0.99))
    assert grown[0] > grown[2] + 50 and shrunk[2] > shrunk[0] + 50
    assert max(steady) - min(steady) < 5
    facts = page.hover(FLAME, 0.55, FUNCTIONS_PX)
    assert (facts["name"], facts["Share"]) == ("grows", "11.11% → 60.00%")

    page.click("[name=widths] option", "before")
    facts = page.hover(FLAME, 0.83, FUNCTIONS_PX)
    assert (facts["name"], facts["Total"]) == ("gone", "110.00 ms → 0 ns (−100.00%)")
