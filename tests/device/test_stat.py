"""sonde stat and the counters API with a PMU, across the system and without privileges."""
import pytest

pytestmark = [pytest.mark.device, pytest.mark.statistical]

LOOP = 400_000_000
STAT = "sonde stat --format json -o -"
TWELVE = ",".join(["instructions:u"] * 12)
# The emulated CPUs share one instruction count, so exact counts keep to one of them.
PINNED = f"taskset 1 {STAT}"
RUN_LOOP = f"./known_work instructions {LOOP}"
CGROUPS = "/sys/fs/cgroup"
# Faults by the thousand, beside which those of starting programs do not matter.
UNIT = 3000


def faults(units, cpu_mask=3, cgroup=""):
    return (f'sh -c "echo 0 >{CGROUPS}/{cgroup}/cgroup.procs; '
            f'exec taskset {cpu_mask} ./known_work faults {units * UNIT}"')


def regions(events, count, mode="plain"):
    return f"taskset 1 ./count_regions {events} instructions {count} {mode}"


def set_cpu_1(state):
    return f"echo {state} >/sys/devices/system/cpu/cpu1/online"


def as_user(command):
    return f"sysctl -qw kernel.perf_event_paranoid=2; su user -c '{command}'"


ON_EACH_CPU = f"sh -c '{faults(1, 1)}; {faults(2, 2)}'"

# Presents the one PMU as two core types, each with one CPU.
TWO_CORE_TYPES = """
mkdir -p root/sys/devices/system/cpu root/sys/bus/event_source/devices
echo 0-1 >root/sys/devices/system/cpu/online
for cpu in 0 1; do
    pmu=root/sys/bus/event_source/devices/armv8_kind$cpu
    mkdir $pmu
    cp -r /sys/bus/event_source/devices/armv8*/type /sys/bus/event_source/devices/armv8*/format \\
        /sys/bus/event_source/devices/armv8*/events $pmu
    echo $cpu >$pmu/cpus
done
export SONDE_MACHINE_ROOT=root
"""

SNIPPETS = {
    "alone": f"{PINNED} -e instructions:u -- {RUN_LOOP}",
    "perf": f"taskset 1 perf stat -x, -e instructions:u -- {RUN_LOOP}",
    "twelve": f"{PINNED} -e {TWELVE} -- {RUN_LOOP}",
    "intervals": f"{PINNED} -I 100 -e {TWELVE} -- {RUN_LOOP}",
    "exact": f"{PINNED} --exact -e task-clock,{TWELVE} -- {RUN_LOOP}",
    "exact groups": f"{PINNED} --exact -r 2 -e " + "'{instructions,instructions,instructions,"
                    "instructions}:u'," * 3 + f" -- {RUN_LOOP}",
    "brief": f"taskset 1 sonde stat -e {TWELVE} -- ./known_work instructions 250",
    "defaults": f"{PINNED} -d -- {RUN_LOOP}",
    "tracepoint": f"{STAT} -e syscalls:sys_enter_madvise -- ./known_work faults 777",
    "all": f"{STAT} -a -e page-faults,cpu-clock -- {ON_EACH_CPU}",
    "per cpu": f"{STAT} -a -A -e page-faults -- {ON_EACH_CPU}",
    "per core": f"{STAT} -a --per-core -e page-faults -- {ON_EACH_CPU}",
    "per node": f"sonde stat -o - -j -a --per-node -e page-faults -- {ON_EACH_CPU}",
    "one cpu": f"{STAT} -C 1 -e page-faults -- {ON_EACH_CPU}",
    "core types": f"{TWO_CORE_TYPES} {STAT} -a --per-core-type -e instructions:u -- "
                  f"taskset 2 {RUN_LOOP}",
    "cgroups": f"echo +cpu >{CGROUPS}/cgroup.subtree_control\n"
               f"mkdir -p {CGROUPS}/a/in {CGROUPS}/ab\n"
               f"{STAT} -G a,a/in,ab -e page-faults -- sh -c '{faults(1)}; "
               f"{faults(1, cgroup='a')}; {faults(2, cgroup='a/in')}; {faults(1, cgroup='ab')}'",
    "exact cgroup": f"{PINNED} --exact -G a -e {TWELVE} -- "
                    f"sh -c 'echo 0 >{CGROUPS}/a/cgroup.procs; exec {RUN_LOOP}'",
    "made again": f"mkdir -p {CGROUPS}/b/job\n"
                  f"{STAT} -G b/job -e '{{ref-cycles,page-faults,minor-faults,instructions}}' -- "
                  f"sh -c '{faults(1, cgroup='b/job')}; rmdir {CGROUPS}/b/job {CGROUPS}/b; "
                  f"mkdir -p {CGROUPS}/b/job; sleep 1; {faults(2, cgroup='b/job')}'",
    **{f"{tool} columns": f"{tool} stat -x, -a -A -e page-faults,instructions -G a,a -- "
                          f"sh -c '{faults(1, 1, 'a')}'" for tool in ("sonde", "perf")},
    "cpu returns": f"{STAT} -a -e page-faults -- sh -c '{set_cpu_1(0)}; {set_cpu_1(1)}'",
    "cpu comes": f"{set_cpu_1(0)}; {STAT} -a -A -e page-faults -- sh -c '{set_cpu_1(1)}'",
    "user": as_user(f"{STAT} -e context-switches,cpu-migrations,page-faults -- sleep 0.1"),
    "user everywhere": as_user("sonde stat -a -- echo ran"),
    "registers off": regions("instructions:u", 1_000_000),
    "registers": "sysctl -qw kernel.perf_user_access=1; "
                 + regions("instructions,cycles", LOOP // 8),
    "registers declined": regions("instructions", 1_000_000, "syscall"),
    # The register wraps after 2^31 instructions, which is in the last region.
    "registers wrap": regions("instructions:u", 600_000_000),
    "registers shared": regions(TWELVE, LOOP // 2),
    "registers in a child": regions("instructions:u", 1_000_000, "fork"),
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=[device.cc(source, "-O2")
                                     for source in ("known_work.c", "count_regions.c")])


def column(outcome, field="value"):
    return [counter.get(field) for counter in outcome.json()["counters"]]


def in_units(outcome):
    return [value and round(value / UNIT) for value in column(outcome)]


def shares(outcome):
    return [counter["running_ns"] / counter["enabled_ns"] for counter in outcome.json()["counters"]]


def test_one_event_counts_the_loop_as_perf_does(outcomes):
    [value] = column(outcomes["alone"])
    assert LOOP <= value <= LOOP + 200_000
    assert value == pytest.approx(int(outcomes["perf"].check().stderr.split(",")[0]), rel=1e-4)


def test_twelve_events_on_six_counters_are_within_half_a_percent(outcomes):
    assert column(outcomes["twelve"]) == pytest.approx([LOOP] * 12, rel=0.005)
    assert shares(outcomes["twelve"]) == pytest.approx([0.5] * 12, abs=0.1)


def test_intervals_are_as_good_for_the_time_that_they_cover(outcomes):
    # The last one may be too brief for every event to have a turn.
    for counter in outcomes["intervals"].json()["counters"]:
        covered = 1 - counter.get("unestimated_ns", 0) / counter["enabled_ns"]
        assert covered > 0.9 and counter["value"] == pytest.approx(LOOP * covered, rel=0.005)


@pytest.mark.parametrize("name, executions", [("exact", 2), ("exact groups", 6)])
def test_exact_reruns_until_nothing_is_multiplexed(outcomes, name, executions):
    outcome = outcomes[name]
    assert column(outcome)[-12:] == pytest.approx(column(outcomes["alone"]) * 12, rel=1e-4)
    assert set(shares(outcome)) == {1}
    assert (outcome.json()["executions"], outcome.json()["warnings"]) == (executions, [])


def test_exact_in_a_cgroup(outcomes):
    outcome = outcomes["exact cgroup"]
    assert column(outcome) == pytest.approx([LOOP] * 12, rel=0.001)
    assert (outcome.json()["executions"], outcome.json()["warnings"]) == (2, [])


def test_a_run_too_brief_for_every_turn_says_so(outcomes):
    text = outcomes["brief"].check().stderr
    assert "<not counted>" in text and "(ran 0.00%)" in text and "never ran" in text


def test_missing_events_do_not_stop_the_others(outcomes):
    counters = {counter["event"]: counter for counter in outcomes["defaults"].json()["counters"]}
    assert counters["LLC-loads"]["status"] == "not_supported"
    assert counters["instructions"]["metric_value"] == pytest.approx(1, abs=0.01)


def test_a_tracepoint_is_exact(outcomes):
    assert column(outcomes["tracepoint"]) == [777]


def test_cpus(outcomes):
    assert in_units(outcomes["all"])[0] == 3
    assert column(outcomes["all"], "metric_value")[1] == pytest.approx(2, abs=0.05)
    assert outcomes["all"].json()["warnings"] == []
    assert (column(outcomes["per cpu"], "cpu"), in_units(outcomes["per cpu"])) == ([0, 1], [1, 2])
    assert in_units(outcomes["one cpu"]) == [2]


def test_core_types(outcomes):
    assert column(outcomes["core types"], "pmu") == ["armv8_kind0", "armv8_kind1"]
    assert [round(value / LOOP) for value in column(outcomes["core types"])] == [0, 1]


def test_cgroups_include_those_below_and_say_so(outcomes):
    outcome = outcomes["cgroups"]
    assert dict(zip(column(outcome, "cgroup"), in_units(outcome))) == {"a": 3, "a/in": 2, "ab": 1}
    [warning] = outcome.json()["warnings"]
    assert "cgroup a includes a/in" in warning


def test_a_cgroup_that_is_made_again_is_opened_again_with_its_group(outcomes):
    outcome = outcomes["made again"]
    assert in_units(outcome)[:3] == [None, 3, 3]
    assert column(outcome, "running_ns")[1:] == pytest.approx(column(outcome, "enabled_ns")[1:])
    assert len(set(column(outcome, "running_ns")[1:])) == 1
    assert "made again" in outcome.json()["warnings"][0]


def test_columns_for_cpus_and_cgroups_are_those_of_perf(outcomes):
    def layout(tool):
        rows = [line.split(",") for line in outcomes[f"{tool} columns"].check().stderr.splitlines()]
        return sorted((row[0], *row[2:5], len(row)) for row in rows)

    assert layout("sonde") == layout("perf")


def test_cpus_that_come_and_go_are_reported(outcomes):
    [gone], [come] = (outcomes[name].json()["warnings"] for name in ("cpu returns", "cpu comes"))
    assert "CPU 1 went offline" in gone and "CPU 1 came online" in come
    assert column(outcomes["cpu comes"], "cpu") == [0]


def test_what_a_plain_user_cannot_see_is_not_a_zero(outcomes):
    assert column(outcomes["user"])[:2] == [None, None]
    assert column(outcomes["user"], "status")[2] == "counted"
    (warning,) = outcomes["user"].json()["warnings"]
    assert warning.startswith("only user space is measured")
    refused = outcomes["user everywhere"].check(1)
    assert "perf_event_paranoid=0" in refused.stderr and not refused.stdout


def test_the_library_reads_registers_only_where_it_may(outcomes):
    names = ("registers off", "registers", "registers declined", "registers in a child")
    assert [outcomes[name].json()["path"] for name in names] == [
        "syscall", "register", "syscall", "syscall"]
    assert column(outcomes["registers off"]) == pytest.approx([2_000_000], abs=2000)
    assert column(outcomes["registers in a child"])[0] < 1000


def test_registers_give_the_count_and_the_time(outcomes):
    # Timer ticks fall inside the regions.
    for field in ("value", "running_ns"):
        assert column(outcomes["registers"], field) == pytest.approx([LOOP // 4] * 2, rel=0.005)


def test_registers_are_right_past_their_width_and_when_shared(outcomes):
    assert outcomes["registers wrap"].json()["path"] == "register"
    assert column(outcomes["registers wrap"]) == pytest.approx([1_200_000_000], rel=1e-4)
    assert column(outcomes["registers shared"]) == pytest.approx([LOOP] * 12, rel=0.005)


def test_cpus_are_grouped_and_named_as_by_perf(outcomes):
    assert in_units(outcomes["per core"]) == [1, 2]
    assert all(name.startswith("S") and "-D0-C" in name
               for name in column(outcomes["per core"], "core"))
    node = outcomes["per node"].json()
    assert (node["node"], node["counters"]) == ("N0", 2)
    assert round(float(node["counter-value"]) / UNIT) == 3
