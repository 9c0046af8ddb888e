"""Wall-clock profiles with kernel stacks, of cgroups, under a CPU quota and without privileges."""
import json

import pytest

from support.waits import check_shares, time_by_function

pytestmark = [pytest.mark.device, pytest.mark.statistical]

UNIT_MS = 100
RECORD = "sonde record --off-cpu -F 5000"
# The emulated CPUs take turns on one clock, so while sonde works on one, the other misses ticks.
# On the workload's own CPU, sonde's turns are preemptions.
ON_ONE_CPU = f"taskset 1 {RECORD}"
FOLDED = "sonde report --format folded --no-inline"
WORKLOAD = f"./known_waits {UNIT_MS}"
IN_CGROUP = "sh -c 'echo $$ > /sys/fs/cgroup/%s/cgroup.procs; exec %s'"

SNIPPETS = {
    "command": f"{ON_ONE_CPU} -- {WORKLOAD}; {FOLDED}",
    "system": f"{ON_ONE_CPU} -a -- {WORKLOAD}; {FOLDED}",
    "cgroup": "echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/free\n"
              f"{ON_ONE_CPU} -G free -- {IN_CGROUP % ('free', WORKLOAD)}; {FOLDED}",
    "quota": "mkdir -p /sys/fs/cgroup/capped/inner\n"
             "echo 5000 20000 > /sys/fs/cgroup/capped/cpu.max\n"
             "mkfifo go; sh -c 'read word <go; exec ./known_waits 100' & work=$!\n"
             "echo $work > /sys/fs/cgroup/capped/inner/cgroup.procs\n"
             f"{RECORD} -p $work 2>notices &\n"
             "until grep -qs Ctrl-C notices; do kill -0 $!; sleep 0.05; done; echo >go; wait\n"
             "sonde report --format json --sort state --comms known_waits",
    "unreadable": "chmod 777 . ..\n"
                  "mkdir -p /etc; echo 'tester:x:1234:1234::/:/bin/sh' >> /etc/passwd\n"
                  "echo 2 > /proc/sys/kernel/perf_event_paranoid\n"
                  "echo 3 > /proc/sys/kernel/yama/ptrace_scope\n"
                  'su tester -c "SONDE_CACHE=$PWD/store $(which sonde) record --off-cpu -- sleep 1"'
                  f"\n{FOLDED}",
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=[device.cc("known_waits.c", "-O2", "-pthread")])


@pytest.mark.parametrize("name", ["command", "system", "cgroup"])
def test_shares(outcomes, name):
    check_shares(outcomes[name].check().stdout, UNIT_MS)
    assert "do_nanosleep" in outcomes[name].stdout


def test_a_quota_above_the_process_is_reported_and_its_time_is_preempted(outcomes):
    report = json.loads(outcomes["quota"].check().stdout)
    time_in = {row["state"]: row["period"] for row in report["events"][0]["rows"]}
    assert report["quality"]["throttled_cgroup"] == "/capped"
    assert time_in["preempted"] == pytest.approx(3 * time_in["running"], rel=0.2)
    assert report["quality"]["throttled_ns"] == pytest.approx(time_in["preempted"], rel=0.2)


def test_a_thread_that_may_not_be_read_gets_no_stack(outcomes):
    times = time_by_function(outcomes["unreadable"].check().stdout, comm="sleep")
    assert times[None, "[blocked, stack unknown]"] == pytest.approx(1e9, rel=0.01)
    assert not any(state == "[blocked]" for _, state in times)
