"""sonde sched and perf sched on a real kernel, each reading the other's recordings."""
import json
import re

import pytest

from support import timehist

pytestmark = [pytest.mark.device, pytest.mark.statistical]

WORK = "sh -c 'perf bench sched messaging -g 1 -l 2; sleep 0.05' >/dev/null"
COMPARE = """
perf sched timehist -wMS > perf.txt
sonde sched timehist -wMS > sonde.txt
"""
SNIPPETS = {
    "perf": f"perf sched record -g -- {WORK}; {COMPARE}",
    "sonde": f"sonde sched record -g -- {WORK}; {COMPARE}"
             "perf sched latency > latency.txt; sonde sched latency --format json",
    "unwound": "sonde sched record --call-graph auto -z -o - -- sleep 0.01 |\n"
               "sonde sched timehist -i - -c sleep --format json",
    "lost": "sonde sched record -m 1 -- sh -c 'kill -STOP $PPID; for i in $(seq 20); do "
            "sleep 0.001; done; kill -CONT $PPID; sleep 0.1'\n"
            "sonde sched timehist --format json",
    "one cpu": "sonde sched record -C 1 -- taskset 2 sleep 0.01\n"
               "sonde sched timehist --format json",
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, fetch=["*.txt"])


def texts(outcome):
    return [(outcome.check().folder / f"{name}.txt").read_text() for name in ("sonde", "perf")]


@pytest.mark.parametrize("recorder", ["perf", "sonde"])
def test_figures_agree_with_perf(outcomes, recorder):
    ours, theirs = texts(outcomes[recorder])
    # perf takes all threads that are leaving for good to be one, and has no true wait for them.
    exits = {row[:2] for row in timehist.SWITCH.findall(theirs) if ":-1" in row[2]}
    assert len(timehist.figures(ours)) == len(timehist.figures(theirs)) > 200
    for mine, other in zip(timehist.figures(ours), timehist.figures(theirs)):
        is_exit = (mine[0], f"{mine[1]:04}") in exits
        assert mine == other or (is_exit and mine[:2] + mine[4:] == other[:2] + other[4:])
    assert timehist.actions(ours) == timehist.actions(theirs)
    assert {action[2] for action in timehist.actions(ours)} == {"awakened", "migrated"}


def test_both_say_where_a_sleep_stopped(outcomes):
    chains = {re.search(r"sleep\[\d+\].* (do_nanosleep <- \S+ <- \S+)", text)[1]
              for text in (*texts(outcomes["perf"]), texts(outcomes["sonde"])[0])}
    assert len(chains) == 1


def test_latency_agrees_with_perf_on_the_worst_delay(outcomes):
    task, = (task for task in outcomes["sonde"].json()["tasks"] if task["comm"] == "sleep")
    line = re.search(r"sleep:\d+ +\| +([\d.]+) ms.*max: +([\d.]+) ms",
                     (outcomes["sonde"].folder / "latency.txt").read_text())
    assert float(line[1]) > 0
    assert task["max_delay_ns"] / 1e6 >= float(line[2]) - 0.001


def test_unwound_stacks_reach_user_space(outcomes):
    switches = outcomes["unwound"].json()["switches"]
    assert any({"do_nanosleep", "clock_nanosleep"} <= set(row["stack"]) for row in switches)
    assert any(10e6 <= row["wait_ns"] < 20e6 for row in switches)


def test_real_losses_are_reported_and_make_no_times(outcomes):
    document = json.loads(outcomes["lost"].check().stdout)
    assert document["quality"]["lost_samples"] == sum(
        loss["events"] for loss in document["losses"]) > 0
    for loss in document["losses"]:
        for row in document["switches"]:
            start = row["time_ns"] - row["run_ns"]
            assert not start - row["wait_ns"] < loss["time_ns"] < start or row["tid"] == 0
            assert not start < loss["time_ns"] < row["time_ns"] or row["cpu"] != loss["cpu"]


def test_a_part_of_the_machine_is_called_that(outcomes):
    assert {row["cpu"] for row in outcomes["one cpu"].json()["switches"]} == {1}
    assert "only 1 of 2 CPUs" in outcomes["one cpu"].stderr
