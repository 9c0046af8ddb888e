"""The page's transforms, against the same done to lists of names."""
import random
from collections import Counter
from itertools import groupby

import pytest
from selenium.webdriver import Keys

from support.named_profile import profile
from support.perfdata import CONTEXT_USER, Recording
from support.timelines import branch

ADDRESSES = {f"{library}+{offset:#x}": base + offset
             for library, base in (("app", 0x10000), ("lib", 0x20000)) for offset in (16, 32, 48)}
A, B, C, X, Y, Z = ADDRESSES


def library(name):
    return name.split("+")[0]


def focus(stack, name):
    return stack[stack.index(name):] if name in stack else ()


def merge(stack, name):
    return tuple(each for each in stack if each != name) or stack[:1]


def collapse_library(stack, name):
    runs = groupby(stack, lambda each: library(each) == library(name))
    return tuple(each for inside, run in runs for each in ([library(name)] if inside else run))


def collapse_recursion(stack, name):
    if name not in stack:
        return stack
    return stack[:stack.index(name)] + stack[len(stack) - 1 - stack[::-1].index(name):]


TRANSFORMS = {"f": focus, "m": merge, "l": collapse_library, "r": collapse_recursion}


@pytest.fixture(scope="module")
def stacks(sonde, tmp_path_factory):
    """Random stacks, one for each sample, and their page."""
    chance, folder = random.Random(1), tmp_path_factory.mktemp("stacks")
    stacks = [tuple(chance.choices(list(ADDRESSES), k=chance.randint(1, 7))) for _ in range(400)]
    recording = Recording().event(config=2)
    recording.comm(1, "command")
    recording.mmap(1, 0x10000, 0x1000, "/no/app")
    recording.mmap(1, 0x20000, 0x1000, "/no/lib")
    for time, stack in enumerate(stacks):
        # A return address is just past its call.
        chain = [ADDRESSES[name] + (depth > 0) for depth, name in enumerate(reversed(stack))]
        recording.sample(1, chain[0], time + 1, chain=(CONTEXT_USER, *chain))
    sonde("report", "-i", recording.save(folder / "perf.data"), "-o", folder / "page.html")
    return stacks, folder / "page.html"


def assert_shows(page, stacks):
    own = Counter(stack[-1] for stack in stacks)
    total = Counter(name for stack in stacks for name in set(stack))
    rows = page.cells("main .rows .row")
    assert {row[5]: (int(row[1]), int(row[3] or 0)) for row in rows} == {
        name: (count, own[name]) for name, count in total.items()}
    assert sum(float(row[2][:-1] or 0) for row in rows) == pytest.approx(100, abs=0.03)
    assert page.texts(".status > *")[0].startswith(f"{len(stacks)} ")


def transform(page, key, name):
    page.click("main .rows .row .name", name)
    page.press(key)


@pytest.mark.parametrize("steps", [
    [("m", A), ("r", X), ("f", B), ("l", Y)],
    [("l", X), ("f", "lib"), ("r", "lib"), ("m", "lib")],
])
def test_each_adds_up_is_in_the_link_and_can_be_undone(page, stacks, steps):
    history = [stacks[0]]
    page.open(stacks[1], "view=functions")
    for key, name in steps:
        transform(page, key, name)
        history.append([new for stack in history[-1] if (new := TRANSFORMS[key](stack, name))])
        assert_shows(page, history[-1])
    page.reload()
    while len(history) > 1:
        assert_shows(page, history.pop())
        page.back(lambda: len(page.texts(".transforms .chip")) == len(history) - 1)
    assert_shows(page, stacks[0])


def test_any_one_can_be_taken_out(page, stacks):
    page.open(stacks[1], "view=functions&transforms=x1.f.m0.r99999.constructor1")
    transform(page, "f", C)
    transform(page, "m", Z)
    page.click(".chip", "Focus on")
    assert_shows(page, [merge(stack, Z) for stack in stacks[0]])
    page.press(Keys.ESCAPE)
    assert_shows(page, stacks[0])


def test_a_changed_cost_loses_its_verdict(sonde, page):
    sonde("diff", profile("old", {"a": 100, "a;b": 100, "a;c": 100}),
          profile("new", {"a": 300, "a;b": 400, "a;c": 500}), "-o", "diff.html")
    transform(page.open("diff.html"), "m", "b")
    assert {row["Function"]: (row["Self change"], row["Total change"]) for row in page.rows()} == {
        "a": ("? +500.00 ms", "+900.00 ms"), "c": ("+400.00 ms", "+400.00 ms")}


def test_a_caller_gains_the_time_of_merged_spans_and_not_their_number(sonde, page):
    call = [(0, "call", "main+1", "leaf"), (400, "return", "leaf+9", "main+6")]
    sonde("timeline", "-i", "-", "-o", "trace.html", input="".join(
        branch(10**9 + start + ns, *rest) for start in (0, 600) for ns, *rest in call))
    transform(page.open("trace.html", "view=functions"), "m", "leaf")
    assert [(row["Function"], row["Self"], row["Spans"]) for row in page.rows()] == [
        ("main", "100.00%", "1")]
