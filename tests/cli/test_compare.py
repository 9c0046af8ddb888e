"""sonde compare, on a program that does as much work as it is told to."""
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.remote import wait_until

GATE = ("compare", "--fail-above", 5)
# Enough for a verdict on page faults, and for one recording of each side.
BRIEFLY = ("--max-time", "1s")


@pytest.fixture(autouse=True)
def work(cc, scratch_directory):
    shutil.copy(cc("adjustable_work.c", "-O1"), "work")


def verdict(sonde, *arguments, status=0):
    result = sonde.json(*arguments, status=status)
    return result, {counter["event"].partition(":")[0]: counter for counter in result["counters"]}


@pytest.mark.statistical
def test_a_count_that_grows_fails_the_gate_and_is_explained(sonde_release):
    result, counters = verdict(sonde_release, *GATE, *BRIEFLY, "-e", "page-faults",
                               "./work 0 0 2000", "./work 0 0 3000", status=3)
    assert (result["verdict"], result["sure"], result["regression"]) == ("slower", True, True)
    assert counters["page-faults"]["change"] == pytest.approx(1000, abs=5)
    assert result["after"]["command"] == "./work 0 0 3000"
    largest = result["events"][0]["rows"][0]
    assert largest["sym"] == "touch_pages"
    assert largest["change"] == pytest.approx(1000, rel=0.25)


@pytest.mark.statistical
def test_a_command_is_the_same_as_itself(sonde):
    command = "echo noise; echo >>runs; ./work 0 0 500"
    result = sonde(*GATE, "-e", "page-faults", command, command)
    assert "No difference was found" in result.stdout and result.stderr == ""
    assert "\nnoise" not in result.stdout
    runs = re.search(r"(\d+), \1 +page-faults", result.stdout)[1]
    assert len(Path("runs").read_text()) == 2 * int(runs) + 2


@pytest.mark.statistical
def test_the_commands_take_turns_at_going_first(sonde):
    sonde("compare", "-e", "page-faults", "printf a >>runs", "printf b >>runs")
    assert re.fullmatch("ab(abba)+(ab)?", Path("runs").read_text())


@pytest.mark.statistical
def test_more_computing_is_put_down_to_its_function(sonde_release):
    result = sonde_release(*GATE, "--max-time", "4s", "./work 5000000 0", "./work 5000000 5000000",
                           status=3)
    assert re.search(r"The new command is slower: \S+ \+\d+", result.stdout)
    assert re.search(r" new .* extra_work\n", result.stdout)


@pytest.mark.statistical
def test_more_waiting_is_a_regression_though_it_takes_no_cpu(sonde_release):
    result, counters = verdict(sonde_release, *GATE, "--max-time", "3s", "./work 5000000",
                               "./work 5000000 0 0 60", status=3)
    assert counters["elapsed"]["change"] == pytest.approx(60e6, rel=0.3)
    rows = {row["sym"]: row for row in result["events"][0]["rows"]}
    assert rows["doze"]["change"] == pytest.approx(60e6, rel=0.3)
    assert "wait4" not in rows


def test_an_improvement_passes_and_its_page_says_so(sonde, page):
    sonde(*GATE, *BRIEFLY, "-e", "page-faults", "-o", "faster.html", "./work 0 0 3000",
          "./work 0 0 1000 # <b>")
    assert "The new command is faster" in page.open("faster.html").text("header")
    assert "in the timed runs" in page.text("header")
    assert page.texts(".headline p")[0].startswith("Total in the recorded runs")


@pytest.mark.parametrize("old, new, message", [
    ("./work", "echo broken >&2; exit 4", "broken\n.*the new command ended with status 4"),
    ("./missing", "./missing", "the old command ended with status 127"),
    ("./work", "[ ! -e once ] && touch once", "the new command ended with status 1"),
])
def test_a_command_that_fails_gets_no_verdict(sonde, old, new, message):
    result = sonde(*GATE, old, new, status=1)
    assert re.search(message, result.stderr) and result.stdout == ""


def test_an_interrupted_gate_does_not_pass(sonde):
    command = "echo >>runs; [ $(wc -l <runs) -lt 12 ] || { touch stuck; sleep 60; }"
    with sonde.start(*GATE, "--format", "json", command, command, stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        wait_until(Path("stuck").exists)
        subprocess.run(["kill", f"-{signal.SIGINT.value}", "--", f"-{process.pid}"], check=True)
        output, errors = process.communicate(timeout=30)
    assert process.returncode == 1 and "interrupted" in errors
    result = json.loads(output)
    assert "regression" not in result and result["counters"][0]["before"]["runs"] == 4


@pytest.mark.parametrize("arguments", [
    ("./work",), ("./work", "1", "./work"), ("-e", "cs,faults", "a", "b"),
    ("--max-time", "0", "a", "b"),
], ids=str)
def test_bad_usage(sonde, arguments):
    sonde("compare", *arguments, status=2)
