"""sonde exporter on real cgroups, against loops of known length."""
import shlex

import pytest

from support.metrics import Page
from support.pprof import totals_by_function
from support.sharing import LOCK_DOWN
from support.tools import ROOT

pytestmark = [pytest.mark.device, pytest.mark.statistical]

LOOP = 200_000_000
METHODS = ("shared", "cgroup", "processes")
INSTRUCTIONS = "sonde_perf_instructions_u_total"
EXPORTER = "sonde exporter -e instructions:u"
TWELVE = ",".join(f"instructions/name=i{index}/u" for index in range(12))

A, B, C, D = (letter * 64 for letter in "abcd")
POD = "2fc932ce-fdcc-454b-97bd-aadfdeb4c340"
GUEST_UUID = "57f2d45e-8ddf-4338-91df-62d0044ff1b5"
POD_SLICE = ("/kubepods.slice/kubepods-burstable.slice/"
             f"kubepods-burstable-pod{POD.replace('-', '_')}.slice")
SLURM_JOB = "/system.slice/slurmstepd.scope/job_11"
GUEST = r"/machine.slice/machine-qemu\x2d2\x2dinstance\x2d0000002a.scope"

# Each cgroup's labels, and where below it the work runs.
LAYOUTS = {
    SLURM_JOB: ({"manager": "slurm", "kind": "job", "id": "11", "user": "root",
                 "account": "physics"}, "/step_0/user/task_0"),
    POD_SLICE: ({"manager": "k8s", "kind": "pod", "id": POD, "pod_uid": POD}, None),
    f"{POD_SLICE}/cri-containerd-{A}.scope":
        ({"manager": "k8s", "kind": "container", "id": A, "pod_uid": POD}, ""),
    GUEST: ({"manager": "libvirt", "kind": "guest", "id": GUEST_UUID,
             "guest": "instance-0000002a"}, "/libvirt/vcpu0"),
    f"/system.slice/docker-{B}.scope": ({"manager": "docker", "kind": "container", "id": B}, ""),
    f"/machine.slice/libpod-{C}.scope":
        ({"manager": "podman", "kind": "container", "id": C}, "/container"),
    "/system.slice/cron.service":
        ({"manager": "systemd", "kind": "service", "id": "cron.service"}, ""),
    "/jobs/a": ({"manager": "none", "kind": "cgroup"}, ""),
}
WORKPLACES = [path + below for path, (_, below) in LAYOUTS.items() if below is not None]


# A BPF map holds a leader's events, so no descriptor shows them. The kernel's own calls do.
WATCH_EVENTS = """
tracing=/sys/kernel/tracing
echo 'p:opened perf_install_in_context
p:closed perf_event_release_kernel' >$tracing/kprobe_events
echo 1 >$tracing/events/kprobes/enable
settled() {
    usleep 100000
    scrape $1
    usleep 100000
    echo $1 $(awk '{ n += $1 == "opened" ? $2 : -$2 } END { print n }' $tracing/kprobe_profile)
}
lead() {
    : >leader.log
    sonde share "$@" 2>leader.log &
    leader=$!
    until [ -s leader.log ]; do usleep 50000; done
}"""


def work(path, loops=1):
    return f"inside {shlex.quote(path)} ./known_work instructions {loops * LOOP}"


def snippet(text):
    return f". ./exporter.sh\ntrap remove_cgroups EXIT\n{text}\nstop"


def managers(method):
    loops = "\n".join(work(path, index + 1) for index, path in enumerate(WORKPLACES))
    return snippet(f"""
        mkdir -p /run/libvirt/qemu
        echo '<domstatus><domain><uuid>{GUEST_UUID}</uuid>' >/run/libvirt/qemu/instance-0000002a.xml
        start {EXPORTER} --method {method} --cgroup 'jobs/*' --ceems-names
        make_cgroups {shlex.join(WORKPLACES)}
        export SLURM_JOB_ACCOUNT=physics
        {loops}
        remove_cgroups
        scrape end""")


def multiplexed(method):
    return snippet(f"""
        make_cgroups /a
        start sonde exporter -e {TWELVE} --method {method} --cgroup /a
        {work("/a", 8)}
        scrape alone
        {work("/a", 4)} &
        for index in $(seq 10 39); do
            scrape busy$index
            usleep 3000
        done
        wait $!
        scrape end""")


SNIPPETS = {
    **{f"managers {method}": managers(method) for method in METHODS},
    **{f"multiplexed {method}": multiplexed(method) for method in METHODS},
    "lifetime": snippet(f"""
        start {EXPORTER} --method cgroup --cgroup /a --grace 2
        scrape before
        for _ in 1 2; do
            make_cgroups /a
            {work("/a")}
            rmdir $root/a
        done
        sleep 1
        scrape grace
        sleep 3
        scrape after
        cat /proc/$exporter/fdinfo/* | grep -c ^inotify"""),
    "capabilities": snippet(f"""
        ./as_monitor {EXPORTER} 2>&1 || echo "status $?"
        sysctl -qw kernel.perf_event_paranoid=2
        su user -c '{EXPORTER}' 2>&1 || echo "status $?"
        start ./as_monitor {EXPORTER} --cgroup '/*'
        make_cgroups /a
        {work("/a")}
        scrape shared
        make_cgroups /b
        ./set_attribute $root/b user.sonde.exporter off
        sleep 1
        {work("/a")}
        scrape end"""),
    "leader": snippet(f"""
        make_cgroups /a
        sonde share -e cycles,instructions:u 2>/dev/null &
        leader=$!
        until [ -n "$(find /run/sonde -type s 2>/dev/null)" ]; do usleep 50000; done
        start {EXPORTER} --cgroup /a
        {work("/a")}
        ls -l /proc/$exporter/fd | grep -c bpf-map || true
        kill -KILL $leader
        sleep 3
        {work("/a")}
        scrape end"""),
    "one set": snippet(f"""
        {WATCH_EVENTS}
        make_cgroups /a
        start sonde exporter --cgroup /a
        inside /a sh -c \\
            'until [ -e enough ]; do ./known_work instructions {LOOP // 2}; echo; done' >rounds &
        work=$!
        settled alone
        for name in later restarted; do
            lead
            until sonde share --status | grep -q 'cgroups *1 '; do usleep 100000; done
            settled $name
            kill $leader
            wait $leader
            settled after-$name
        done
        touch enough
        wait $work
        scrape end
        echo rounds $(wc -l <rounds)
        stop

        lead
        start sonde exporter --cgroup /a
        settled first
        kill $leader
        wait $leader
        lead -e cycles
        settled rival
        kill $leader
        wait $leader
        settled after-rival
        echo 0 >$tracing/events/kprobes/enable"""),
    "opt out": snippet(f"""
        make_cgroups /a /b
        start sonde exporter -e {TWELVE} --cgroup '/*'
        SONDE_EXPORTER=off inside /b sh -c 'sleep 1; wget -qO out.page $0/metrics
            sonde stat --format json -o own.json -e instructions:u -- \\
                ./known_work instructions {LOOP}' $url
        {work("/a", 4)}
        sleep 11
        scrape back"""),
    "descriptors": snippet(f"""
        start sh -c 'ulimit -n 64; exec {EXPORTER} --method cgroup --cgroup "/*"'
        make_cgroups $(seq 40 | sed 's|^|/|')
        scrape full
        for index in $(seq 39); do rmdir $root/$index; done
        sleep 1
        scrape freed"""),
    "profile": snippet(f"""
        make_cgroups /a,b /c
        start sonde exporter -e page-faults --method cgroup --pprof
        inside /a,b ./known_work instructions {100 * LOOP} &
        inside /c ./other_work instructions {100 * LOOP} &
        usleep 100000
        wget -qO cpu.pprof "$url/debug/pprof/profile?seconds=1&cgroup=/a,b"
        kill $(cat $root/*/cgroup.procs)
        usleep 100000"""),
    "new cpu": snippet(f"""
        echo 0 >/sys/devices/system/cpu/cpu1/online
        make_cgroups /a
        start {EXPORTER} --method cgroup --cgroup /a
        echo 1 >/sys/devices/system/cpu/cpu1/online
        sleep 2
        inside /a taskset 2 ./known_work instructions {LOOP}
        scrape end"""),
    # Last, since the controller does not come back to version 2 at once.
    "version 1": snippet(f"""
        for controller in perf_event freezer; do
            mkdir /run/$controller
            mount -t cgroup -o $controller none /run/$controller
        done
        start {EXPORTER}
        for root in /run/freezer /run/perf_event; do
            make_cgroups /docker/{D}
        done
        {work(f"/docker/{D}")}
        root=/run/freezer
        make_cgroups /slurm/uid_1000/job_7/step_0
        inside /slurm/uid_1000/job_7/step_0 sh -c \\
            'for _ in 1 2 3; do ./known_work instructions {LOOP}; done'
        scrape end"""),
}


@pytest.fixture(scope="module")
def outcomes(device):
    programs = [device.cc("known_work.c", "-O2", "-g"), device.cc("as_monitor.c"),
                device.cc("known_work.c", "-O2", name="other_work"), device.cc("set_attribute.c")]
    return device.run(SNIPPETS, put=[*programs, ROOT / "tests/support/exporter.sh"],
                      fetch=["*.page", "*.json", "*.pprof"])


def page(outcome, name):
    return Page((outcome.check().folder / f"{name}.page").read_text())


def loops(count):
    return pytest.approx(count * LOOP, rel=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_jobs_that_come_and_go_between_scrapes(outcomes, method):
    end = page(outcomes[f"managers {method}"], "end")
    expected = {path: sum(index + 1 for index, place in enumerate(WORKPLACES)
                          if place.startswith(path)) for path in LAYOUTS}
    assert end.by("cgroup", INSTRUCTIONS) == {path: loops(expected[path]) for path in LAYOUTS}
    assert {labels.pop("cgroup"): labels for labels, _ in end.select(INSTRUCTIONS)} == {
        path: labels for path, (labels, _) in LAYOUTS.items()}
    assert end.by("uuid", "ceems_perf_instructions_total", hostname="device") == {
        "11": loops(1), POD: loops(2), GUEST_UUID: loops(3)}
    assert end.by("method", "sonde_exporter_method") == {method: 1}
    assert set(end.states().values()) == {"ended"} and not end.errors()
    end.check_with_promtool()


@pytest.mark.parametrize("method", METHODS)
def test_multiplexed_totals_do_not_depend_on_scrapes(outcomes, method):
    outcome = outcomes[f"multiplexed {method}"]
    pages = [page(outcome, name) for name in ("alone", *(f"busy{n}" for n in range(10, 40)), "end")]
    for index in range(12):
        totals = [each.value(f"sonde_perf_i{index}_total") for each in pages]
        assert (totals[0], totals[-1]) == (loops(8), loops(12))
        assert totals == sorted(totals) and len(set(totals)) > 10
        assert 0.4 < pages[-1].value("sonde_perf_running_ratio", event=f"i{index}") < 0.6


def test_a_cgroup_made_again_goes_on_and_then_is_freed(outcomes):
    before, grace, after = (page(outcomes["lifetime"], name)
                            for name in ("before", "grace", "after"))
    assert grace.by("cgroup", INSTRUCTIONS) == {"/a": loops(2)}
    assert "/a" not in after.text
    assert after.value("process_open_fds") == before.value("process_open_fds")
    assert outcomes["lifetime"].stdout == "1\n"


def test_capabilities_in_place_of_root(outcomes):
    outcome = outcomes["capabilities"]
    end = page(outcome, "end")
    assert page(outcome, "shared").states() == {"/a": "shared"}
    assert end.by("cgroup", INSTRUCTIONS) == {"/a": loops(2)}
    assert end.states() == {"/a": "cgroup", "/b": "opted_out"}
    assert "CAP_SYS_PTRACE" in outcome.stderr and list(end.errors()) == ["environment"]
    at_debians_default, without_any, _ = outcome.stdout.split("status 1\n")
    assert "perf_event_paranoid=2" in at_debians_default and "privileged users" in without_any


def test_joins_a_leader_and_outlives_it(outcomes):
    end = page(outcomes["leader"], "end")
    assert outcomes["leader"].stdout == "0\n"
    assert end.value(INSTRUCTIONS) == loops(2)
    assert end.states() == {"/a": "shared"} and end.errors() == {"read": 1}


def test_one_set_of_counters_serves_both_whichever_starts_first(outcomes):
    outcome = outcomes["one set"].check()
    events = {name: int(count) for name, count in map(str.split, outcome.stdout.splitlines())}
    steps = ["alone", "later", "after-later", "restarted", "after-restarted"]
    # The device has two CPUs, and six of the default events.
    assert events == dict.fromkeys([*steps, "first", "after-rival"], 12) | {
        "rival": 14, "rounds": events["rounds"]}
    assert {name: page(outcome, name).states()["/a"] for name in events.keys() - {"rounds"}} == {
        **dict.fromkeys([*steps, "first", "after-rival"], "shared"), "rival": "unshared"}
    assert page(outcome, "rival").by("method", "sonde_exporter_method") == {"unshared": 1}
    assert outcome.stderr.count("holding a second set") == 1

    totals = [page(outcome, name).value("sonde_perf_instructions_total")
              for name in (*steps, "end")]
    assert totals == sorted(totals) and not page(outcome, "end").errors()
    # These include the kernel's instructions.
    assert 1 <= totals[-1] / (events["rounds"] * LOOP / 2) < 1.03


def test_a_job_that_opts_out_has_the_counters(outcomes):
    outcome = outcomes["opt out"]
    out, back = page(outcome, "out"), page(outcome, "back")
    assert out.states() == {"/a": "cgroup", "/b": "opted_out"}
    assert list(out.by("cgroup", "sonde_perf_i0_total")) == ["/a"]
    own, = outcome.json("own.json")["counters"]
    assert own["running_ns"] == own["enabled_ns"] and own["value"] == loops(1)
    assert back.states() == dict.fromkeys(["/a", "/b"], "shared")
    assert back.value("sonde_perf_i0_total", cgroup="/a") == loops(4)


def test_running_out_of_descriptors_is_shown_and_passes(outcomes):
    outcome = outcomes["descriptors"]
    full = page(outcome, "full")
    assert set(full.states().values()) == {"cgroup", "failed"} and full.errors()["open"]
    assert "/40" not in full.by("cgroup", INSTRUCTIONS)
    assert outcome.stderr.count("ulimit") == 1
    assert page(outcome, "freed").states()["/40"] == "cgroup"


def test_profile_of_one_cgroup(outcomes):
    totals = totals_by_function(outcomes["profile"].check().folder / "cpu.pprof", "cpu")
    assert totals["run_instructions"] == pytest.approx(0.5e9, rel=0.2)
    assert "main" not in totals


def test_a_cpu_that_comes_online_is_counted(outcomes):
    assert page(outcomes["new cpu"], "end").value(INSTRUCTIONS) == loops(1)


def test_version_1(outcomes):
    end = page(outcomes["version 1"], "end")
    assert end.states() == {f"/docker/{D}": "shared", "/slurm/uid_1000/job_7": "processes"}
    assert end.by("id", INSTRUCTIONS) == {D: loops(1), "7": loops(3)}


def test_a_kernel_that_rejects_the_program(device):
    fallback = snippet(f"""
        {LOCK_DOWN}
        {EXPORTER} --method shared 2>&1 || echo "status $?"
        make_cgroups /a
        start {EXPORTER} --cgroup /a
        {work("/a")}
        scrape end""")
    outcome = device.run({"": fallback}, fetch=["*.page"], put=[
        device.cc("known_work.c", "-O2"), ROOT / "tests/support/exporter.sh"])[""]
    end = page(outcome, "end")
    assert outcome.stdout.endswith("status 1\n") and "rejects the BPF program" in outcome.stderr
    assert end.by("method", "sonde_exporter_method") == {"cgroup": 1}
    assert end.value(INSTRUCTIONS) == loops(1)
