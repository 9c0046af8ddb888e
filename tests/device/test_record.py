"""sonde record with a PMU, across the system, on tracepoints and without privileges."""
import pytest

from support.faults import read_folded

pytestmark = [pytest.mark.device, pytest.mark.statistical]

FAULTS = "-e page-faults:u -c 1 --call-graph auto,2048"
FOLDED = "sonde report --format folded --weight samples"
AS_NOBODY = """
chmod 777 . ..
mkdir -p /etc; echo 'tester:x:1234:1234::/:/bin/sh' >> /etc/passwd
echo %d > /proc/sys/kernel/perf_event_paranoid
su tester -c "ulimit -l 0; SONDE_CACHE=$PWD/store $(which sonde) record %s"
"""

SNIPPETS = {
    # The kernel would lower its limit on the rate, and leave out the few milliseconds that matter.
    "cycles": "sysctl -qw kernel.perf_cpu_time_max_percent=0\n"
              f"sonde record -c 20011 -- ./known_faults; {FOLDED}; perf evlist >&2",
    "all": f"sonde record -a {FAULTS} -- ./known_faults; {FOLDED}",
    "kernel threads": f"sonde record -a -e context-switches -c 1 -- sleep 0.1; {FOLDED}",
    "cpu": f"sonde record -C 1 {FAULTS} -- sh -c "
           f"'taskset 1 ./known_faults; taskset 2 ./known_faults'; {FOLDED}",
    "cgroup": "echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/job\n"
              f"sonde record -G job {FAULTS} -- sh -c "
              "'./known_faults; echo $$ > /sys/fs/cgroup/job/cgroup.procs; ./known_faults'\n"
              f"{FOLDED}",
    "jobs": "mkdir /sys/fs/cgroup/old\n"
            f"sonde record -a {FAULTS} -- sh -c 'mkdir /sys/fs/cgroup/new; for job in old new; do "
            "echo $$ > /sys/fs/cgroup/$job/cgroup.procs; ./known_faults; done'\n"
            "perf report --stdio --sort cgroup >&2\n"
            "sonde report -S touch --sort cgroup --format json",
    "container": "mkdir box; cp known_faults box/app\n"
                 "(printf x; until grep -qs touch perf.data; do sleep 0.1; done) |\n"
                 f"sonde record {FAULTS} -- unshare -m -p -f sh -c "
                 "'mount -t tmpfs none box; cp fault_on_cue box/app; box/app 1 600' >/dev/null\n"
                 f"{FOLDED}",
    "tracepoint": "events='-e sched:sched_process_exec,sched:sched_process_exit'\n"
                  "sonde record $events -- ./known_faults; perf script\n"
                  "sonde record $events -o - -- ./known_faults | perf script -i -",
    "killed": "sonde record -e sched:sched_switch -- sh -c 'sleep 0.01\n"
              "until grep -qs \"[0-9a-f] schedule$\" perf.data; do sleep 0.1; done; kill -9 $PPID'"
              " || :\nsonde sched timehist --format json",
    "paranoid 2": AS_NOBODY % (2, "-e page-faults -c 1 --call-graph fp -- ./known_faults") + FOLDED,
    "paranoid 3": AS_NOBODY % (3, "-- echo ran"),
}


@pytest.fixture(scope="module")
def outcomes(device):
    sources = ("known_faults.c", "fault_on_cue.c")
    return device.run(SNIPPETS, put=[device.cc(source, "-O0", "-pthread") for source in sources])


@pytest.mark.parametrize("name", ["all", "cpu", "cgroup", "container", "paranoid 2"])
def test_each_scope_sees_one_run(outcomes, name):
    stacks = read_folded(outcomes[name].check().stdout)
    assert sum(count for stack, count in stacks.items() if stack[-1] == "touch") == 600


def test_cycles_are_the_default_and_kernel_stacks_join_user_stacks(outcomes):
    outcome = outcomes["cycles"].check()
    assert "cycles" in outcome.stderr.splitlines()
    assert any({"main", "touch", "handle_mm_fault"} <= set(stack)
               for stack in read_folded(outcome.stdout))


def test_threads_with_no_user_stack(outcomes):
    stacks = read_folded(outcomes["kernel threads"].check().stdout)
    assert any("do_idle" in stack for stack in stacks)


def test_perf_reads_tracepoints_from_a_file_and_a_pipe(outcomes):
    assert outcomes["tracepoint"].check().stdout.count("filename=./known_faults") == 2


def test_a_killed_recorder_has_written_the_formats_of_its_tracepoints(outcomes):
    assert any(switch["comm"] == "sleep" for switch in outcomes["killed"].json()["switches"])


def test_user_only_sampling_is_reported(outcomes):
    assert "user space" in outcomes["paranoid 2"].check().stderr


def test_a_refusal_comes_before_the_command(outcomes):
    outcome = outcomes["paranoid 3"].check(1)
    assert "perf_event_paranoid" in outcome.stderr and not outcome.stdout


def test_samples_have_cgroups_whether_those_are_old_or_new(outcomes):
    rows = outcomes["jobs"].json()["events"][0]["rows"]
    assert {row["cgroup"]: row["samples"] for row in rows} == {"/old": 600, "/new": 600}
    assert " /old" in outcomes["jobs"].stderr
