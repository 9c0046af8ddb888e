"""The page of `sonde diff` in Chromium."""
import pytest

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
             for row in page.open("diff.html", "view=functions").rows()}
    assert shown == {"grows": "+500.00 ms", "steady": "~ +10.00 ms", "gone": "−110.00 ms",
                     "shrinks": "−300.00 ms"}
    assert {name: "~" in text for name, text in shown.items()} == {
        row["sym"]: row["within_noise"] for row in rows}
    assert page.text(".status") == "900.00 ms → 1.00 s (+11.11%)"


def test_lost_samples_are_no_improvement(sonde, page):
    sonde("diff", profile("old", {"a": 400, "b": 100}),
          profile("new", {"a": 100, "b": 300}, lost=300), "-o", "diff.html")
    rows = page.open("diff.html", "view=functions").rows()
    assert {row["Function"]: row["Self change"] for row in rows} == {
        "a": "~ −300.00 ms", "b": "+200.00 ms"}


def test_growth_is_red_and_what_is_gone_can_be_seen(page, pair):
    page.open("diff.html")
    grown, steady, shrunk = (page.pixel(FLAME, x, FUNCTIONS_PX) for x in (0.55, 0.85, 0.99))
    assert grown[0] > grown[2] + 50 and shrunk[2] > shrunk[0] + 50
    assert max(steady) - min(steady) < 5
    facts = page.hover(FLAME, 0.55, FUNCTIONS_PX)
    assert (facts["name"], facts["Share"]) == ("grows", "11.11% → 60.00%")

    page.click("[name=widths] option", "before")
    facts = page.hover(FLAME, 0.83, FUNCTIONS_PX)
    assert (facts["name"], facts["Total"]) == ("gone", "110.00 ms → 0 ns (−100.00%)")
