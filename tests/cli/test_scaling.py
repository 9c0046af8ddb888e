"""What stat makes of given readings, on machines that exist only as a sysfs tree."""
import json
import random
from pathlib import Path

import pytest

from support.fake_machine import BIG_LITTLE, INTEL_HYBRID, SERVER, write_machine
from support.tools import ROOT, run

S = 10**9
CLOSED = (0, 0, 0)
HYBRIDS = pytest.mark.parametrize("machine", [INTEL_HYBRID, BIG_LITTLE], ids=["intel", "arm"])


def stat(events, *lines, machine=SERVER, scope="thread", split=()):
    """A line has the kernel's totals (count, enabled, running) for each event at each place."""
    script = "\n".join(" ".join(str(n) for reading in line for n in reading) for line in lines)
    return json.loads(run(ROOT / "build/asan/scripted_stat", write_machine(Path("root"), machine),
                          events, scope, *split, input=script).stdout)


def column(table, field="value"):
    return [counter.get(field) for counter in table["counters"]]


def test_each_event_is_scaled_by_its_own_times():
    result = stat("cycles,instructions,branches", [(100, S, S // 2), (100, S, S // 4), (7, S, S)])
    assert column(result) == [200, 400, 7]
    assert column(result, "raw") == [100, 100, 7]
    assert column(result, "running_ns") == [S // 2, S // 4, S]
    assert result["warnings"] == []


def test_counts_stay_raw_on_request():
    result = stat("cycles,instructions", [(100, S, S // 2), (7, S, S)], split=["raw"])
    assert column(result) == [100, 7] and column(result, "metric") == [None, None]
    assert "cycles leaves out 50.0% of the time" in result["warnings"][0]


def test_each_interval_is_scaled_before_it_is_added():
    # Scaling the totals would give 2000 and then 1346.
    result = stat("cycles", [(1000, S, S // 2)], [(1010, 2 * S, 3 * S // 2)])
    assert [column(interval) for interval in result["intervals"]] == [[2000], [10]]
    assert column(result) == [2010]


def test_an_interval_without_a_turn_gives_neither_a_zero_nor_a_spike():
    result = stat("cycles", [(50, S, S)], [(50, 2 * S, S)], [(100, 3 * S, 2 * S)])
    assert [column(interval) for interval in result["intervals"]] == [[50], [None], [50]]
    assert column(result["intervals"][1], "status") == ["not_counted"]
    assert (column(result), column(result, "unestimated_ns")) == ([100], [S])
    assert "leaves out 33.3% of the time" in result["warnings"][0]


def test_an_event_that_never_ran_is_not_a_zero_and_gives_no_ratio():
    result = stat("instructions,cycles,branches", [(5, S, S), (0, S, 0), (0, S, S)])
    assert column(result) == [5, None, 0]
    assert column(result, "metric") == [None] * 3
    assert result["warnings"][0].startswith("cycles never ran")


@pytest.mark.parametrize("enabled_ns, running_ns", [(S, S // 10), (8 * 10**6, 4 * 10**6)])
def test_an_estimate_from_little_is_warned_of(enabled_ns, running_ns):
    [warning] = stat("cycles", [(1000, enabled_ns, running_ns)])["warnings"]
    assert "estimate from only" in warning and "--exact" in warning


def test_products_past_64_bits_are_exact():
    generator = random.Random(1)
    readings = []
    for _ in range(100):
        running_ns = generator.randrange(2**40, 2**60)
        readings.append((generator.randrange(2**40, 2**60),
                         generator.randrange(running_ns, 8 * running_ns), running_ns))
    assert column(stat("cycles," * 100, readings)) == [
        count * enabled_ns // running_ns for count, enabled_ns, running_ns in readings]


def test_derived_figures():
    events = "task-clock,cycles,instructions,branches,branch-misses,instructions:u"
    counts = [2 * S, 6 * S, 9 * S, 1000, 50, 8]
    result = stat(events, [(count, S, S) for count in counts])
    assert list(zip(column(result, "metric"), column(result, "metric_value"))) == [
        ("cpus_utilized", 2), ("ghz", 3), ("ipc", 1.5), ("per_second", 500),
        ("branch_miss_percent", 5), ("per_second", 4)]


@HYBRIDS
@pytest.mark.parametrize("readings, total", [
    ([(300, S, S // 4), (500, S, 3 * S // 4)], 800),
    ([(300, S, S), (0, S, 0)], 300),
    ([(300, S + 900, S // 4), (500, S + 400, 3 * S // 4)], 800),
], ids=["both", "one", "skewed"])
def test_time_on_the_other_core_type_is_not_multiplexing(machine, readings, total):
    result = stat("cycles", readings, machine=machine)
    assert (column(result, "event"), column(result)) == (["cycles"], [total])
    assert column(result, "enabled_ns") == column(result, "running_ns") == [S]
    assert result["warnings"] == []


@HYBRIDS
def test_multiplexing_on_a_hybrid_cpu_is_still_scaled(machine):
    result = stat("cycles", [(300, S, S // 8), (500, S, 3 * S // 8)], machine=machine)
    assert (column(result), column(result, "running_ns")) == ([1600], [S // 2])


def test_a_hybrid_group_is_split_by_core_type():
    result = stat("{cycles,instructions}", [(100, S, S // 4), (50, S, S // 4),
                                            (100, S, 3 * S // 4), (300, S, 3 * S // 4)],
                  machine=BIG_LITTLE, split=["pmu"])
    assert column(result, "pmu") == ["armv8_cortex_a53", "armv8_cortex_a72"] * 2
    assert column(result) == [100, 100, 50, 300]
    assert column(result, "metric_value")[2:] == [0.5, 3]


def test_an_event_of_one_core_type_is_not_extrapolated():
    result = stat("cpu_core/mem-loads/", [(300, S, S // 4)], machine=INTEL_HYBRID)
    assert column(result) == [300]
    assert "leaves out 75.0%" in result["warnings"][0]


def test_each_cpu_of_a_hybrid_is_scaled_by_itself():
    little, big = [(10, S, S // 2), CLOSED], [CLOSED, (100, S, S)]
    options = {"machine": BIG_LITTLE, "scope": "all"}
    line = little + big + little + big
    assert column(stat("cycles", line, **options)) == [240]
    assert column(stat("cycles", line, split=["cpu"], **options)) == [20, 100, 20, 100]
    assert column(stat("cycles", line, split=["pmu"], **options)) == [40, 200]


def test_only_online_cpus_have_rows():
    result = stat("cycles", [(1, S, S), (2, S, S), (3, S, S)], scope="all", split=["cpu"],
                  machine=SERVER | {"sys/devices/system/cpu/online": "0,2-3"})
    assert (column(result, "cpu"), column(result)) == ([0, 2, 3], [1, 2, 3])


def test_memory_controllers_are_added_up_and_keep_their_unit():
    result = stat("imc/cas_count_read/", [(16384, S, S)] * 2 + [CLOSED] * 6, scope="all",
                  split=["cpu"])
    [counter] = result["counters"]
    assert (counter["cpu"], counter["value"] * counter["scale"], counter["unit"]) == (0, 2, "MiB")
