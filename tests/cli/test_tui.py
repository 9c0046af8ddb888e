"""`sonde report --tui`, driven through tmux, on a recording whose counts are known."""
import os
import re
import signal

import pytest

from support.perfdata import Recording
from support.terminal import Terminal


@pytest.fixture
def terminal(scratch_directory):
    with Terminal() as made:
        yield made


@pytest.fixture(scope="module")
def recording(sonde, cc, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "perf.data"
    sonde("record", "-e", "page-faults:u,minor-faults:u", "-c", 1, "--call-graph", "auto,2048",
          "-m", "8M", "-o", path, "--", cc("known_faults.c", "-O0", "-g", "-pthread"))
    return path


@pytest.fixture
def browser(sonde, terminal, recording):
    terminal.start(sonde.path, "report", "--tui", "-i", recording)
    terminal.wait_for("q quit")
    return terminal


@pytest.fixture(scope="module")
def share(sonde, recording):
    total = sonde.json("report", "-i", recording)["events"][0]["samples"]
    return lambda count: f"{100 * count / total:.2f}%"


def test_rows_trees_and_filters(browser, share):
    browser.wait_for_cursor(rf"{share(500)} +{share(500)} +500 \+ known_faults .* touch")
    browser.wait_for(r" 100 \+ helper .* touch\n.* 50 \+ .* store \(inlined\)")

    browser.press("Enter")
    browser.wait_for(rf"{share(300)} +\+ <- first\n +{share(200)} +\+ <- descend\n.* helper")
    browser.press("Down", "Down", "e")
    browser.wait_for(rf"( +{share(200)} +- <- descend\n){{3}} +{share(200)} +- <- main")
    browser.press("Left", "Up", "f", "c")
    browser.wait_for(rf" 0 - known_faults .* first\n +{share(300)} +(\+ )?-> touch")

    browser.press("/", "HOLDERx", "BSpace", "Enter")
    screen = browser.wait_for(r"/HOLDER holder in").string
    assert re.findall(r"^ +([\d.]+%) .* (\w+)$", screen, re.MULTILINE) == [(share(50), "holder")]
    browser.press("/", "qqq")
    browser.wait_for("no row has this text")
    browser.press("Escape")
    browser.wait_for_cursor("touch")

    browser.press("s", "Tab")
    browser.wait_for(r"\Aminor-faults:u: (.*\n){2}\*Children.*\n.* _start$")
    browser.press("w")
    browser.wait_for("^only user space was sampled")
    browser.press("q", "?")
    browser.wait_for("annotate: show")
    browser.press("q", "q")
    browser.assert_restored(0)


def test_annotating_and_following_calls(browser):
    browser.press("a")
    browser.wait_for(r"touch in known_faults: 600 samples")
    browser.wait_for(r"the line in touch \*/$")
    browser.wait_for_cursor(r"100\.00% +600 ")

    browser.press("q", "/", "first", "Enter", "a")
    lines = browser.wait_for(r"first in known_faults: 0 (.*\n)+.*q close").string.splitlines()[3:]
    call = next(index for index, line in enumerate(lines) if re.search(r"(call|bl).* touch$", line))
    browser.press("Home", "Enter")
    browser.wait_for("this is not a call or a jump")
    browser.press(*["Down"] * call, "Enter")
    browser.wait_for(r"touch in known_faults: 600 samples")
    browser.press("Left")
    browser.wait_for_cursor(r"(call|bl).* touch")
    browser.press("q", "q")
    browser.assert_restored(0)


def test_any_size(browser):
    browser.press("e")
    for columns, rows in (1, 1), (200, 2), (12, 8), (40, 10), (150, 50):
        browser.resize(columns, rows)
        browser.press("?", "End", "q", "NPage", "Home", "a", "End", "q", "C-l")
    browser.wait_for(r"\A(?=(.*\n)*.*<- first)(.*\n){49}Enter open")
    browser.resize(90, 12)
    browser.wait_for(r"\Apage-faults(.*\n){11}Enter open")
    browser.press("q")
    browser.assert_restored(0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT],
                         ids=lambda number: number.name)
def test_a_signal_leaves_the_terminal_as_it_was(browser, number):
    os.kill(browser.pid, number)
    browser.assert_restored(128 + number)


def test_suspending(browser):
    browser.press("C-z")
    browser.assert_restored(128 + signal.SIGTSTP)
    browser.press("clear; fg", "Enter")
    browser.wait_for("q quit")
    browser.press("Enter")
    browser.wait_for("<- first")


@pytest.mark.parametrize("setting, shown", [("", "名é"), ("LC_ALL=C NO_COLOR=1", "???")])
def test_names_from_a_pipe_stay_text(sonde, terminal, setting, shown):
    made = Recording().event()
    made.comm(7, "名é".encode() + b"\x1b]2;x\x07\xff")
    made.mmap(7, 0x1000, 0x1000, "/no/\x1b[2J\r")
    made.sample(7, 0x1010, time=5)
    made.save()
    title = terminal.state("pane_title")
    terminal.resize(160, 20)
    terminal.start(sonde.path, "report", "--tui", "-i", "-", before=f"cat perf.data | {setting}")
    terminal.wait_for(re.escape(shown + r"\x1b]2;x\x07\xff  \x1b[2J\x0d"))
    assert ("\x1b[31m" in terminal.text("-e") or "\x1b[33m" in terminal.text("-e")) == (not setting)
    terminal.press("w")
    terminal.wait_for(re.escape(r"/no/\x1b[2J\x0d"))
    assert terminal.state("pane_title") == title


def test_refusals(sonde, terminal, recording):
    assert "needs standard output to be a terminal" in sonde("report", "--tui", status=2).stderr
    assert "cannot be combined" in sonde("report", "--tui", "-o", "a.svg", status=2).stderr
    # curses keeps a block that it has no way to free after a failure.
    terminal.start(sonde.path, "report", "--tui", "-i", recording,
                   before="TERM=unheard-of ASAN_OPTIONS=detect_leaks=0")
    terminal.wait_for("the terminal type 'unheard-of' is not known")
    terminal.assert_restored(1)
