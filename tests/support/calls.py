"""What `sonde calls` must say of the server in slow_calls.cc."""
import json
from pathlib import Path

import pytest

CALLS = ("calls", "--method", "breakpoint")
FLAGS = ("-O2", "-g", "-pthread")
CAUSES = {number: "compute_slowly" for number in range(250, 5000, 500)} | {
    number: "wait_for_disk" for number in range(333, 5000, 700)}


def need_breakpoints(sonde):
    if "hardware breakpoint" in sonde(*CALLS, "-f", "exit", "--", "true", status=None).stderr:
        pytest.skip("no hardware breakpoints")


def slow_calls(cc):
    return cc("slow_calls.cc", *FLAGS)


def function_in(path):
    return json.loads(Path(path).read_text())["functions"][0]


def check_server(function, lengths_file):
    lengths = list(map(int, lengths_file.read_text().split()))
    assert (function["calls"], function["unfinished"]) == (5000, 0)
    ranked = sorted(lengths)
    for key, rank in ("p50_ns", 2499), ("max_ns", 4999):
        assert function[key] == pytest.approx(ranked[rank], rel=0.1, abs=10_000), key
    # The program's clock misses what interrupts a call's first and last instructions, and on a
    # busy machine the tail is so steep that a few such calls move the percentile.
    assert 0.9 * ranked[4949] <= function["p99_ns"] <= 1.1 * ranked[4980]

    found = {int(call["arguments"][0], 16): call for call in function["slowest"]}
    for number, cause in CAUSES.items():
        call = found[number]
        assert call["duration_ns"] == pytest.approx(lengths[number], rel=0.1)
        assert call["running_ns"] + call["waiting_ns"] == call["duration_ns"]
        assert sum(stack["period"] for stack in call["stacks"]) == pytest.approx(
            call["duration_ns"], abs=100)
        # On a busy machine, a call may have been preempted for longer still.
        own = next(each for each in call["causes"] if each["state"] != "preempted")
        assert own["frames"][0] == cause, number
        assert own["state"] == ("running" if cause == "compute_slowly" else "blocked")
