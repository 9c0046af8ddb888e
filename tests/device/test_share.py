"""sonde share and sonde stat --shared, against work of known size."""
import json

import pytest

from support.sharing import (LEAD, SANITIZED, WITHOUT_READ_VALUE, sanitized_sonde, set_cpu_1,
                             status_of, stop)

pytestmark = [pytest.mark.device, pytest.mark.statistical]

LOOP = 100_000_000
# Faults by the thousand, beside which those of starting programs do not matter.
UNIT = 2000
CGROUPS = "/sys/fs/cgroup"
DEEP = "deep" + "/d" * 100
START = "./lead default -e instructions:u,page-faults,cpu-clock --group user"
STAT = "sonde stat --shared --format json -o -"
FAULTS = f"{STAT} -e page-faults"
# The emulated CPUs share one instruction count, so exact counts keep to one of them.
INSTRUCTIONS = f"taskset 1 {STAT} -e instructions:u"
RUN_LOOP = f"./known_work instructions {LOOP}"
# Even so, one run in three gains what the other CPU did when it woke. The least count is exact.
TRIES = 10
MANY_EVENTS = ",".join(["page-faults", "minor-faults", "task-clock", "context-switches"] * 8)


def faults(units, cpu_mask=3, cgroup=""):
    return (f'sh -c "echo 0 >{CGROUPS}/{cgroup}/cgroup.procs; '
            f'exec taskset {cpu_mask} ./known_work faults {units * UNIT}"')


def await_status(line):
    return f"until sonde share --status | grep -q '{line}'; do sleep 0.1; done"


# These need no PMU.
ANYWHERE = {
    "command": f"{FAULTS} -- sh -c '{faults(1, 1)} & {faults(2, 2)}; wait'",
    "per cpu": f"{FAULTS} -a -A -- sh -c '{faults(1, 1)}; {faults(2, 2)}'",
    "cgroups": f"mkdir -p {CGROUPS}/a/in {CGROUPS}/ab {CGROUPS}/{DEEP}\n"
               f"{FAULTS} -G a,a/in,ab,deep -- sh -c '{faults(1)}; {faults(1, cgroup='a')}; "
               f"{faults(2, cgroup='a/in')}; {faults(1, cgroup='ab')}; {faults(2, cgroup=DEEP)}'",
    "thread": "./thread_reader open=page-faults print faults=777 print",
}

SNIPPETS = {
    "no leader": f"{INSTRUCTIONS} -r {TRIES} -- {RUN_LOOP}",
    "start": f"taskset 1 {START}",
    **ANYWHERE,
    "alone": f"taskset 1 {STAT} -r {TRIES} -- {RUN_LOOP}",
    "other event": f"taskset 1 {STAT} -e cycles:u -- {RUN_LOOP}",
    "repeats": f"{INSTRUCTIONS} -r 2 -- {RUN_LOOP}",
    "intervals": f"{INSTRUCTIONS} -I 20 -- {RUN_LOOP}",
    "no inherit": f"{FAULTS} -i -- sh -c '{faults(1)}; exec ./known_work faults {2 * UNIT}'",
    "twelve": f"mkfifo go; taskset 1 sh -c 'read word <go; exec {RUN_LOOP}' & work=$!\n"
              f"for i in $(seq 12); do {INSTRUCTIONS} -p $work >$i.json & done\n"
              f"{await_status('trees *12 ')}; sleep 0.1; echo >go; wait",
    "per thread": f"mkfifo go; sh -c 'read word <go; exec ./known_work faults {UNIT}' & work=$!\n"
                  f"{FAULTS} --per-thread -p $work & {await_status('trees *1 ')}\n"
                  "echo >go; wait; echo $work >&2",
    "made again": f"mkdir {CGROUPS}/b; {FAULTS} -G b -- sh -c '{faults(1, cgroup='b')}; "
                  f"rmdir {CGROUPS}/b; mkdir {CGROUPS}/b; sleep 0.3; {faults(2, cgroup='b')}'",
    "cpu returns": f"{FAULTS} -a -A -- sh -c '{faults(1, 2)}; {set_cpu_1(0)}; sleep 5; "
                   f"{set_cpu_1(1)}; sleep 0.3; {faults(2, 2)}'",
    "library": f"mkfifo go; sh -c 'read word <go; exec ./known_work faults {UNIT}' &\n"
               "./read_shared page-faults $! "
               "\"echo >go; while grep -qs '^State:.[RSD]' /proc/$!/status; do sleep 0.05; done\"\n"
               f"./read_shared page-faults /a '{faults(1)}; {faults(2, cgroup='a/in')}'\n"
               f"./read_shared page-faults '' '{faults(1, 1)}; {faults(2, 2)}'",
    "member": f"su user -c '{FAULTS} -a -- ./known_work faults {UNIT}'",
    "stranger": "echo stranger::1001:1001::/:/bin/sh >>/etc/passwd\n"
                "stat -c '%a %G' /run/sonde/default.sock; su stranger -c 'sonde share --status'",
    "pid namespace": f"unshare -pf {FAULTS} -- ./known_work faults {UNIT}",
    "name taken": "sonde share",
    "unprivileged": "su user -c 'sonde share --name mine'",
    "all cgroups": f"mkdir {CGROUPS}/m; (cd {CGROUPS}/m; mkdir $(seq 4097))\n"
                   "names=$(seq 4096 | sed s,^,m/, | xargs | tr ' ' ,)\n"
                   f"{FAULTS} -G $names -- {faults(1, cgroup='m/4096')}\n"
                   f"! {FAULTS} -G $names,m/4097 -- true",
    "idle": "sonde share --status",
    "killed": f"{FAULTS} -- sh -c '{faults(1)}; {stop(signal='KILL')}; sleep 0.3; {faults(2)}'",
    "all events": f"./lead default -e {MANY_EVENTS} --group user\n"
                  f"{STAT} -- ./known_work faults {UNIT}",
    "restarted": f"mkfifo -m 666 go; su user -c '{FAULTS} -a -- sh -c \"./known_work faults {UNIT};"
                 f" exec <go; read word; ./known_work faults {2 * UNIT}\"' &\n"
                 f"exec 3>go; sleep 0.3; {stop()}; {START}; sleep 0.5; echo >&3; wait $!",
    "stopped": f"./read_shared page-faults /a '{faults(1, cgroup='a')}; {stop()}' "
               f"'{faults(2, cgroup='a')}'; ls /run/sonde >&2; cat /run/default.log >&2",
    "cgroup v1": f"mkdir v1; mount -t cgroup -o perf_event none v1; mkdir -p v1/job/in; {START}\n"
                 f"{FAULTS} -G job -- sh -c './known_work faults {UNIT}; "
                 f"echo 0 >v1/job/in/cgroup.procs; ./known_work faults {2 * UNIT}'",
    "multiplexed": f"{stop()}; ./lead default -e {','.join(['instructions:u'] * 9)}\n"
                   f"{INSTRUCTIONS} -- ./known_work instructions {5 * LOOP}",
}

# What depends on how the program reads a counter and its times.
ON_EACH_KERNEL = {name: SNIPPETS[name] for name in (
    "no leader", "start", *ANYWHERE, "alone", "cpu returns", "multiplexed")}


def files(device, arch):
    return [LEAD, *(device.cc(source, "-O2", arch=arch)
                    for source in ("known_work.c", "thread_reader.c", "read_shared.c"))]


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=files(device, "arm64"), fetch=["*.json"])


@pytest.fixture(scope="module")
def x86(device):
    snippets = {"start": f"{SANITIZED} ./lead default; sonde share --status", **ANYWHERE,
                "log": f"{stop()}; cat /run/default.log"}
    return device.run(snippets, put=[*files(device, "x86-64"), sanitized_sonde(device)],
                      arch="x86-64")


@pytest.fixture(scope="module")
def without_read_value(device):
    return device.run(ON_EACH_KERNEL, put=files(device, "arm64"), kernel=WITHOUT_READ_VALUE)


@pytest.fixture(scope="module")
def newest(device):
    return device.run(ON_EACH_KERNEL, put=files(device, "arm64"), kernel="newest")


@pytest.fixture(params=["outcomes", "without_read_value", "newest"])
def each_kernel(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["outcomes", "without_read_value", "newest", "x86"])
def anywhere(request):
    return request.getfixturevalue(request.param)


def column(outcome, field="value", name=None):
    return [counter.get(field) for counter in outcome.json(name)["counters"]]


def in_units(outcome):
    return [round((value or 0) / UNIT) for value in column(outcome)]


def warnings(outcome):
    return "\n".join(outcome.json()["warnings"])


def test_a_command_is_counted_with_its_children(anywhere):
    assert (in_units(anywhere["command"]), warnings(anywhere["command"])) == ([3], "")


def test_cpus(anywhere):
    assert (in_units(anywhere["per cpu"]), warnings(anywhere["per cpu"])) == ([1, 2], "")


def test_cgroups_include_those_below_at_any_depth(anywhere):
    assert in_units(anywhere["cgroups"]) == [3, 2, 1, 2]
    assert "without sharing" not in warnings(anywhere["cgroups"])


@pytest.mark.parametrize("name", ["command", "per cpu", "cgroups"])
def test_a_clock_that_stalls_as_the_x86_devices_does_is_no_gap(anywhere, name):
    assert column(anywhere[name], "running_ns") == column(anywhere[name], "enabled_ns")


def test_a_thread_reads_a_software_event_from_the_leader(anywhere):
    before, after = map(json.loads, anywhere["thread"].check().stdout.splitlines())
    assert after["reason"] == "page-faults has no register that can be read"
    assert after["events"][0]["count"] - before["events"][0]["count"] == pytest.approx(777, abs=9)


def test_without_a_pmu_software_events_are_shared(x86):
    assert status_of(x86["start"].check().stdout)["events"].startswith("task-clock,")


def test_the_sanitizers_find_no_fault_in_the_leader(x86):
    assert x86["log"].check().stdout.endswith("until Ctrl-C\n")


def test_the_leaders_events_are_the_default_and_agree_with_the_kernels_own(each_kernel):
    alone = each_kernel["alone"]
    assert column(alone, "event") == ["instructions:u", "page-faults", "cpu-clock"]
    shared, own = (min(column(each_kernel[name], "values")[0]) for name in ("alone", "no leader"))
    assert shared == pytest.approx(own, rel=1e-5)
    assert column(alone)[2] == pytest.approx(LOOP, rel=0.03)
    assert warnings(alone) == ""


@pytest.mark.parametrize("name, value, reason", [
    ("no leader", LOOP, "no 'sonde share' leader"),
    ("other event", LOOP, "but not cycles:u"),
    ("pid namespace", UNIT, "PID namespace"),
])
def test_what_no_leader_can_serve_is_counted_without_sharing(outcomes, name, value, reason):
    assert column(outcomes[name]) == pytest.approx([value], rel=0.05)
    assert "without sharing" in warnings(outcomes[name]) and reason in warnings(outcomes[name])


@pytest.mark.parametrize("name", ["repeats", "intervals"])
def test_repeats_and_intervals(outcomes, name):
    assert column(outcomes[name]) == pytest.approx([LOOP], rel=0.002)


def test_children_can_be_left_out(outcomes):
    assert in_units(outcomes["no inherit"]) == [2]


def test_twelve_readers_of_one_process_all_run_all_the_time(outcomes):
    for name in (f"{index}.json" for index in range(1, 13)):
        [counter] = outcomes["twelve"].json(name)["counters"]
        assert counter["value"] == pytest.approx(LOOP, rel=0.002)
        assert counter["running_ns"] == counter["enabled_ns"]


def test_a_row_for_each_thread(outcomes):
    outcome = outcomes["per thread"]
    assert (column(outcome, "tid"), in_units(outcome)) == ([int(outcome.stderr)], [1])


def test_a_cgroup_that_is_made_again_is_followed(outcomes):
    assert in_units(outcomes["made again"]) == [3]
    assert "made again" in warnings(outcomes["made again"])


def test_a_cpu_is_counted_again_after_it_has_been_offline(each_kernel):
    assert in_units(each_kernel["cpu returns"])[1] == 3


def test_multiplexed_events_have_the_times_that_scale_them_to_the_loop(each_kernel):
    outcome = each_kernel["multiplexed"]
    [counter] = outcome.json()["counters"]
    assert counter["value"] == pytest.approx(5 * LOOP, rel=0.01)
    # The device runs an instruction in a nanosecond, and has six counters for the nine events.
    assert counter["enabled_ns"] == pytest.approx(5 * LOOP, rel=0.02)
    assert counter["running_ns"] / counter["enabled_ns"] == pytest.approx(6 / 9, abs=0.02)
    assert "without sharing" not in warnings(outcome)


def test_access_is_by_group(outcomes):
    assert (in_units(outcomes["member"]), warnings(outcomes["member"])) == ([1], "")
    stranger = outcomes["stranger"].check(1)
    assert stranger.stdout == "660 user\n" and "--group" in stranger.stderr


def test_a_leader_that_cannot_start_says_why(outcomes):
    assert "running already" in outcomes["name taken"].check(1).stderr
    assert "CAP_BPF" in outcomes["unprivileged"].check(1).stderr


def test_4096_cgroups_are_held_and_one_more_is_refused(outcomes):
    outcome = outcomes["all cgroups"]
    assert dict(zip(column(outcome, "cgroup"), in_units(outcome))) == {
        f"m/{index}": int(index == 4096) for index in range(1, 4097)}
    assert "at most 4096 cgroups" in outcome.stderr


def test_readers_that_have_gone_leave_nothing_behind(outcomes):
    status = status_of(outcomes["idle"].check().stdout)
    assert [status[name] for name in ("clients", "cgroups", "trees", "threads")] == ["0"] * 4


def test_32_events_from_a_leader_that_follows_a_killed_one(outcomes):
    assert in_units(outcomes["all events"])[::4] == [1] * 8
    assert (len(column(outcomes["all events"])), warnings(outcomes["all events"])) == (32, "")


def test_counting_goes_on_when_the_leader_is_killed(outcomes):
    assert in_units(outcomes["killed"]) == [3]
    assert "the leader ended" in warnings(outcomes["killed"])


def test_a_user_without_rights_goes_on_with_the_next_leader(outcomes):
    assert in_units(outcomes["restarted"]) == [3]
    assert "until there was another" in warnings(outcomes["restarted"])


def test_a_leader_stops_quietly_and_takes_its_socket_away(outcomes):
    files_left, announcement = outcomes["stopped"].check().stderr.splitlines()
    assert files_left == "default.lock" and "sharing instructions:u" in announcement


def library_units(outcome):
    return [round(int(line) / UNIT) for line in outcome.check().stdout.splitlines()
            if line.isdigit()]


def test_the_library_counts_a_process_a_cgroup_and_the_system(outcomes):
    assert library_units(outcomes["library"]) == [1, 2, 3]
    assert "sharing" not in outcomes["library"].stdout


def test_the_library_goes_on_without_its_leader(outcomes):
    assert library_units(outcomes["stopped"]) == [1, 3]
    assert "the leader ended" in outcomes["stopped"].stdout


def test_cgroups_of_version_1(outcomes):
    assert (in_units(outcomes["cgroup v1"]), warnings(outcomes["cgroup v1"])) == ([2], "")
