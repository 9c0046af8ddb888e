"""What real CPUs and recent kernels put in a recording, from models and from generated files."""
import os
import struct
from pathlib import Path

import pytest

from support.fake_machine import write_machine
from support.perfdata import (
    CONTEXT_KERNEL,
    CONTEXT_USER,
    KERNEL,
    REGS_USER,
    SAMPLE_ID_ALL,
    STACK_USER,
    USUAL_FIELDS,
    Recording,
    padded,
)
from support.tools import need, run

PMUS = "sys/bus/event_source/devices"
EVENT_NAMES, PMU_MAPPINGS = 12, 16
CONTEXT_DEFERRED, DEFER_CALLCHAIN, PRECISE = 2**64 - 640, 38, 16


def rows(event, key):
    return {row[key]: row["period"] for row in event["rows"]}


def folded(sonde, *flags, **options):
    lines = sonde("report", "--format", "folded", *flags, **options).stdout.splitlines()
    return {stack: int(period) for stack, period in (line.rsplit(" ", 1) for line in lines)}


def hybrid_recording(names, path="perf.data", atom_period=700):
    """Cycles on PMUs 4 and 7, as often as there are names. The first type has the fewer."""
    recording = Recording()
    described = b""
    for index, name in enumerate(names):
        recording.event(type=0, config=(4, 7)[index % 2] << 32)
        described += (recording.attrs[-1] + struct.pack("<II", 1, len(padded(name))) + padded(name)
                      + struct.pack("<Q", index + 1))
    recording.features[EVENT_NAMES] = struct.pack("<II", len(names), 128) + described
    recording.features[PMU_MAPPINGS] = struct.pack("<I", 2) + b"".join(
        struct.pack("<II", type, 16) + padded(name)
        for type, name in ((4, "cpu_core"), (7, "cpu_atom")))
    recording.comm(1, "app")
    for time in range(1, 1001):
        for event in range(len(names)):
            recording.sample(1, 0x1000 + event, time, (300, atom_period)[event % 2], event=event)
    return recording.save(path)


@pytest.mark.parametrize("names, common", [
    (["cpu_core/cycles/", "cpu_atom/cycles/"], "cycles"),
    (["cpu_core/cycles/P", "cpu_atom/cycles/P"], "cycles:P"),
    (["cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/"], "cycles:ppp"),
    (["cycles:u", "cycles:u"], "cycles:u"),
])
def test_siblings_are_one_event_in_every_view(sonde, names, common):
    hybrid_recording(names)
    (event,) = sonde.json("report", "--sort", "core_type")["events"]
    assert (event["name"], event["period"]) == (common, 1_000_000)
    assert rows(event, "core_type") == {"cpu_core": 300_000, "cpu_atom": 700_000}
    assert sum(folded(sonde).values()) == 1_000_000
    assert sum(folded(sonde, "--label", "core_type=cpu_atom").values()) == 700_000
    assert set(sonde("script", "-F", "event").stdout.split()) == {common + ":"}

    hybrid_recording(names, "slower.data", atom_period=1400)
    sonde("diff", "--fail-above", 1, "perf.data", "perf.data")
    sonde("diff", "--fail-above", 50, "perf.data", "slower.data", status=3)


def test_asking_for_one_sibling_leads_to_its_label(sonde):
    hybrid_recording(["cpu_core/cycles/", "cpu_atom/cycles/"])
    advice = sonde("report", "-e", "cpu_atom/cycles/", status=2).stderr.split("give ")[1]
    assert sum(folded(sonde, *advice.split()).values()) == 700_000


def test_an_event_that_was_asked_for_twice_stays_two(sonde):
    hybrid_recording(["cycles"] * 4)
    assert [event["period"] for event in sonde.json("report")["events"]] == [1_000_000] * 2
    diff = sonde.json("diff", "perf.data", "perf.data")
    assert [{row["change"] for row in event["rows"]} for event in diff["events"]] == [{0}] * 2


def test_a_real_hybrid_recording_has_one_event(sonde, corpus):
    path = corpus / "perf-data/perf.data.hybrid_topology"
    (event,) = sonde.json("report", "-i", path)["events"]
    periods = run(need("perf"), "script", "-f", "-i", path, "-F", "period").stdout
    assert (event["name"], event["period"]) == ("cycles:ppp", sum(map(int, periods.split())))


@pytest.mark.statistical
def test_both_core_types_are_recorded_and_accounted_for(sonde, cc, tmp_path):
    first, *_, last = sorted(os.sched_getaffinity(0))
    files = {"sys/devices/system/cpu/online": f"{first},{last}"}
    for pmu, cpu in (("cpu_atom", first), ("cpu_core", last)):
        files |= {f"{PMUS}/{pmu}/{name}": content for name, content in {
            "type": 1, "cpus": cpu, "format/event": "config:0-63",
            "events/tick": "event=0"}.items()}
    write_machine(tmp_path / "machine", files)
    work = cc("random_work.c", "-O1", "-pthread")
    result = sonde("record", "-e", "tick", "--switch-events", "--", "sh", "-c",
                   f"taskset -c {first} {work} 1; taskset -c {last} {work} 1",
                   env=os.environ | {"SONDE_MACHINE_ROOT": str(tmp_path / "machine")})
    (event,) = sonde.json("report", "--sort", "core_type")["events"]
    by_type = rows(event, "core_type")
    assert event["period"] == pytest.approx(sum(map(int, result.stdout.split())), rel=0.05)
    assert min(by_type["cpu_atom"], by_type["cpu_core"]) > event["period"] / 4
    switches = run(need("perf"), "script", "-f", "--show-switch-events", "-F", "cpu").stdout
    assert len({line.split()[0] for line in switches.splitlines() if "SWITCH" in line}) == 2


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["file", "compressed", "pipe"])
def test_deferred_chains_are_joined_by_their_cookies(sonde, order, form):
    recording = Recording(order=order).event(flags=(SAMPLE_ID_ALL, DEFER_CALLCHAIN))

    def sample(time, period, cookie):
        recording.sample(1, 0xffff0010, time, period, misc=KERNEL,
                         chain=(CONTEXT_KERNEL, 0xffff0010, CONTEXT_DEFERRED, cookie))

    def chain(time, cookie, *addresses):
        body = recording.pack(f"QQ{len(addresses)}Q", cookie, len(addresses), *addresses)
        recording.sideband(22, body, 1, 1, time)

    recording.comm(1, "app")
    sample(10, 1, 7)
    recording.round()
    recording.round()
    sample(20, 2, 7)
    chain(50, 8, 0x3000)
    chain(30, 7, 0x1000, 0x2000)
    sample(40, 4, 8)
    sample(60, 8, 9)
    if form == "compressed":
        recording.compress()
    content = recording.pipe_bytes() if form == "pipe" else recording.file_bytes()

    def read(*words):
        return sonde(*words, "-i", "-", input=content, text=False).stdout.decode()

    stacks = [block.split() for block in read("script", "-F", "period,ip").strip().split("\n\n")]
    assert stacks[:3] == [["1", "ffff0010", "1000", "2000"], ["2", "ffff0010", "1000", "2000"],
                          ["4", "ffff0010", "3000"]]
    assert [line.split()[-1] for line in read("report", "--format", "folded").splitlines()
            if "[truncated]" in line] == ["8"]
    assert "deferred to a later record, which is missing" in read("report")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code is x86-64's")
@pytest.mark.parametrize("registers_are_precise", [False, True])
def test_a_precise_sample_unwinds_whichever_address_its_registers_go_with(sonde, cc,
                                                                          registers_are_precise):
    program = cc("skid.s", "-nostdlib", "-static")
    at = {name: int(address, 16) for address, _, name in
          map(str.split, run("nm", program).stdout.splitlines())}
    stack = struct.pack("<4Q", *([at["after_call"], 0, 0, 0] if registers_are_precise
                                 else [0, 0, 0, at["after_call"]]))
    recording = Recording(USUAL_FIELDS | REGS_USER | STACK_USER)
    recording.event(flags=(SAMPLE_ID_ALL, PRECISE), registers=0b111 << 6)
    recording.comm(1, "skid")
    recording.mmap(1, 0x400000, 0x10000, str(program))
    recording.sample(1, at["work"], 5, chain=(CONTEXT_USER, at["work_has_frame"]),
                     tail=struct.pack("<5Q", 2, 0, 0x7000, at["work"], len(stack)) + stack
                     + struct.pack("<Q", len(stack)))
    recording.save()
    assert folded(sonde) == {"skid;_start;work": 1}
    assert int(sonde("script", "-F", "ip").stdout.split()[0], 16) % 0x1000 == at["work"] % 0x1000


def test_user_code_is_not_called_by_the_kernel(sonde):
    recording = Recording().event()
    recording.sample(1, 0x1000, 5, chain=(CONTEXT_KERNEL, 0xffff0010, CONTEXT_USER, 0x1004, 0x2000))
    recording.save()
    assert sonde("script", "-F", "ip").stdout.split() == ["1000", "2000"]


def test_a_module_does_not_cover_its_neighbours(sonde):
    """perf lists the newest first, each with the size of its code and data together."""
    recording = Recording().event()
    recording.mmap(-1, 0xffffc0090000, 0x20000, "[fat]", misc=KERNEL)
    recording.mmap(-1, 0xffffc0000000, 0x120000, "[ext4]", misc=KERNEL)
    recording.sample(1, 0xffffc0091000, 5, 3, misc=KERNEL)
    recording.sample(1, 0xffffc0001000, 6, 4, misc=KERNEL)
    recording.save()
    event = sonde.json("report", "--sort", "dso")["events"][0]
    assert rows(event, "dso") == {"[fat]": 3, "[ext4]": 4}


def test_start_up_code_is_not_named_after_the_module_that_took_its_place(sonde):
    recording = Recording().event()
    recording.fact("names_version", "1")
    recording.fact("names", "kernel ffffc00a0000 [vfat]\nffffc00a0000 80 vfat_hashi\n")
    recording.mmap(-1, 0xffffc0090000, 0x20000, "[fat]", time=1, misc=KERNEL)
    recording.sample(1, 0xffffc00a0010, 2, misc=KERNEL)
    recording.mmap(-1, 0xffffc00a0000, 0x8000, "[vfat]", time=3, misc=KERNEL)
    recording.sample(1, 0xffffc00a0010, 4, misc=KERNEL)
    Path("perf.data").write_bytes(recording.pipe_bytes())
    assert sonde("script", "-F", "ip,sym,dso").stdout.split() == [
        "ffffc00a0010", "[fat]+0x10010", "([fat])", "ffffc00a0010", "vfat_hashi", "([vfat])"]


def test_perf_can_take_a_share_of_the_time(sonde, cc):
    sonde("record", "-e", "cpu-clock:u", "--", cc("known_times.c", "-O1", "-pthread"), "lasting")
    halves = [len(run(need("perf"), "script", "-f", "-F", "time", "--time", span).stdout.split())
              for span in ("0%-50%", "50%-100%")]
    assert min(halves) > 0
    assert sum(halves) == pytest.approx(sonde.json("report")["quality"]["samples"], abs=1)


@pytest.fixture
def pretend_pmu(cc):
    return os.environ | {"LD_PRELOAD": str(cc("pretend_pmu.c", "-shared", "-fPIC"))}


def verdicts(document):
    return {check["id"]: check["status"] for check in document["checks"]}


@pytest.mark.parametrize("asked, taken", [("cycles:u", "cpu-clock:u"), ("cycles:pp", "cpu-clock")])
def test_cycles_fall_back_where_there_is_no_pmu(sonde, asked, taken):
    if verdicts(sonde.json("doctor"))["pmu"] != "absent":
        pytest.skip("this machine has a PMU")
    assert "so cpu-clock is used" in sonde("record", "-e", asked, "true").stderr
    assert sonde.json("report")["events"][0]["name"].startswith(taken)


def test_a_pmu_that_must_leave_guests_out_is_found(sonde_release, pretend_pmu):
    apple = pretend_pmu | {"PRETEND_PMU_APPLE": "1"}
    assert verdicts(sonde_release.json("doctor", env=apple))["pmu"] in ("ok", "limited")
    sonde_release("record", "true", env=apple)
    assert sonde_release.json("report")["events"][0]["name"].startswith("cycles")


@pytest.mark.parametrize("clocks, status", [("tsc hpet", "ok"), ("kvm-clock tsc", "absent")])
def test_register_reads_take_the_kernels_own_clock(sonde, tmp_path, clocks, status):
    write_machine(tmp_path / "machine", {
        "sys/devices/system/cpu/online": "0", f"{PMUS}/cpu/type": 4, f"{PMUS}/cpu/rdpmc": 1,
        "sys/devices/system/clocksource/clocksource0/available_clocksource": clocks})
    environment = os.environ | {"SONDE_MACHINE_ROOT": str(tmp_path / "machine")}
    assert verdicts(sonde.json("doctor", env=environment))["register_reads"] == status


@pytest.mark.alone
@pytest.mark.statistical
def test_the_self_test_passes_here(sonde_release):
    found = verdicts(sonde_release.json("doctor", "--self-test"))
    assert found["software_counting"] == found["clock_sampling"] == "pass"


def test_the_self_test_fails_on_a_pmu_that_counts_something_else(sonde_release, pretend_pmu):
    sonde_release("doctor", "--self-test", "-o", "findings.txt", env=pretend_pmu, status=1)
    failed = {line[4:].strip().split("  ")[0]
              for line in Path("findings.txt").read_text().splitlines() if line.startswith("fail")}
    assert failed >= {"Counting", "Overflow sampling"} and "Software counting" not in failed


def test_a_self_test_that_may_measure_nothing_fails(sonde_release, pretend_pmu):
    result = sonde_release("doctor", "--self-test", env=pretend_pmu | {"PRETEND_FORBIDDEN": "1"},
                           status=1)
    assert "nothing was tested" in result.stderr and "sonde doctor" in result.stderr


def test_the_self_test_says_when_no_counter_is_free(sonde_release, pretend_pmu):
    if os.cpu_count() < 2:
        pytest.skip("the pretended events wait on a second CPU")
    taken = pretend_pmu | {"PRETEND_PMU_TAKEN": "1"}
    checks = sonde_release.json("doctor", "--self-test", env=taken, status=None)["checks"]
    (counting,) = [check for check in checks if check["id"] == "counting"]
    assert counting["status"] == "absent" and "no counter is free" in counting["detail"]
