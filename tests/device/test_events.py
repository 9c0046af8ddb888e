"""Events, `sonde list` and `sonde doctor` on a kernel with a PMU, tracefs and a plain user."""
import json

import pytest

from support.attributes import INTERNAL_HEADERS, compared, first_perf_attribute

pytestmark = pytest.mark.device

LIKE_PERF = ["sched:sched_switch", "syscalls:sys_enter_getppid:u", "mem:0x1000",
             "mem:0x1000/2:w:u", "inst_retired", "cpu_cycles/period=1000/k"]

TEN_IN_A_GROUP = "{" + "instructions," * 10 + "}:u"

# Runs what doctor prescribes for a plain user. The device has no sudo, so root stands in for it.
APPLY_FIXES = r"""
su user -c 'sonde doctor' | sed -n 's/^ *fix: sudo //p' | grep '^sysctl\|^mount' |
    sed "s/\$(id -g)/$(id -g user)/; s/^sysctl/& -w/" >fixes
sh -e fixes >/dev/null
# Tracepoints' second obstacle shows only once the first is gone.
su user -c 'sonde doctor' | sed -n 's/^ *fix: sudo sysctl\(.*=-1\)/sysctl -qw\1/p' | sh -e
"""


def as_user(paranoid, command):
    return f"sysctl -qw kernel.perf_event_paranoid={paranoid}; su user -c '{command}'"


SNIPPETS = {
    "ours": "./describe_events " + " ".join(LIKE_PERF),
    **{text: f"perf stat -vv -e {text} true || true" for text in LIKE_PERF},
    "known": "./count_known syscalls:sys_enter_getppid,mem:@/8:w:u",
    "large group": f"./count_known '{TEN_IN_A_GROUP}'",
    "weak group": f"./count_known '{TEN_IN_A_GROUP}W'",
    "breakpoints": "./count_known " + "mem:@/8:w:u," * 20,
    "user only": as_user(2, "./count_known instructions"),
    "kernel only": as_user(2, "./count_known instructions:k"),
    "nothing": as_user(3, "./count_known instructions"),
    "list": "sonde list --format json",
    "doctor": "sonde doctor --format json",
    "doctor at 3": as_user(3, "sonde doctor --format json"),
    "list at 3": as_user(3, "sonde list"),
    "list at 2": as_user(2, "sonde list --format json"),
    "doctor after": APPLY_FIXES + "su user -c 'sonde doctor --format json'",
    "list after": "su user -c 'sonde list --format json sched:'",
}


@pytest.fixture(scope="module")
def outcomes(device):
    sources = ("describe_events.c", "count_known.c")
    return device.run(SNIPPETS, put=[device.cc(source, *INTERNAL_HEADERS) for source in sources])


def column(outcome, index):
    return [line.split()[index] for line in outcome.check().stdout.splitlines()]


def statuses(outcome):
    return {event["name"]: event["status"] for event in outcome.json()["events"]}


def checks(outcome):
    return {check["id"]: check for check in outcome.json()["checks"]}


def test_attributes_equal_those_of_perf(outcomes):
    lines = outcomes["ours"].check().stdout.splitlines()
    for text, line in zip(LIKE_PERF, lines, strict=True):
        [event] = json.loads(line)["events"]
        assert compared(event) == first_perf_attribute(outcomes[text].stderr), text


def test_tracepoints_and_breakpoints_count_exactly(outcomes):
    assert column(outcomes["known"], 2) == ["1000", "300"]


def test_too_many_for_the_hardware(outcomes):
    assert "does not fit in its group" in outcomes["large group"].check(1).stderr
    assert "no breakpoint registers left" in outcomes["breakpoints"].check(1).stderr


def test_a_weak_group_is_split_after_the_six_counters(outcomes):
    assert column(outcomes["weak group"], 1) == ["0"] * 6 + ["6"] * 4
    assert "was split" in outcomes["weak group"].stderr


def test_a_plain_user_gets_user_space_or_the_remedy(outcomes):
    assert column(outcomes["user only"], 0) == ["instructions:u"]
    assert "only user space is measured" in outcomes["user only"].stderr
    assert "sysctl kernel.perf_event_paranoid=1" in outcomes["kernel only"].check(1).stderr
    assert "sysctl kernel.perf_event_paranoid=2" in outcomes["nothing"].check(1).stderr


def test_list_shows_only_what_the_pmu_has(outcomes):
    events = statuses(outcomes["list"])
    assert events["cycles"] == events["instructions"] == events["sched:sched_switch"] == "available"
    assert any(name.endswith("/inst_retired/") for name in events)
    assert "ref-cycles" not in events and "LLC-prefetches" not in events


def test_list_follows_the_users_rights(outcomes):
    assert statuses(outcomes["list at 2"])["cycles"] == "user_only"
    refused = outcomes["list at 3"].check()
    assert refused.stdout == "" and "sonde doctor" in refused.stderr


def test_doctor_as_root(outcomes):
    found = checks(outcomes["doctor"])
    for id in ("user_space", "kernel", "system_wide", "pmu", "tracepoints", "kernel_symbols",
               "bpf"):
        assert found[id]["status"] == "ok", found[id]
    assert "on CPUs 0-1" in found["pmu"]["detail"]


def test_doctors_fixes_work(outcomes):
    before, after = checks(outcomes["doctor at 3"]), checks(outcomes["doctor after"])
    assert before["user_space"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=2"
    for id in ("user_space", "kernel", "system_wide", "cgroups", "pmu", "register_reads",
               "tracepoints", "kernel_symbols"):
        assert (before[id]["status"], after[id]["status"]) == ("blocked", "ok"), id
    assert statuses(outcomes["list after"])["sched:sched_switch"] == "available"
