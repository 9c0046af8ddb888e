"""Event names, checked against perf and on fake machines."""
import json
import os
import platform
import random

import pytest

from support.attributes import INTERNAL_HEADERS, compared, first_perf_attribute
from support.fake_machine import BIG_LITTLE, INTEL_HYBRID, SERVER, write_machine
from support.tools import ROOT, need, run

TRACEFS = {
    "proc/mounts": r"nodev /trace\040fs tracefs rw 0 0",
    "trace fs/events/header_page": "",
    "trace fs/events/enable": 0,
    "trace fs/events/sched/enable": 0,
    "trace fs/events/sched/sched_switch/id": 301,
    "trace fs/events/sched/sched_waking/id": 302,
    "trace fs/events/sched/sched_wakeup/id": 303,
}
MACHINES = {"server": {**SERVER, **TRACEFS}, "hybrid": INTEL_HYBRID, "arm": BIG_LITTLE}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return {name: write_machine(tmp_path_factory.mktemp(name), files)
            for name, files in MACHINES.items()}


@pytest.fixture(scope="module")
def describe(cc, roots):
    program = cc("describe_events.c", *INTERNAL_HEADERS, ROOT / "build/asan/libsonde_internal.a",
                 "-fsanitize=address,undefined", "-lm")

    def describe(*texts, on="server", **environment):
        environment = {**os.environ, "SONDE_MACHINE_ROOT": str(roots[on]), **environment}
        output = run(program, *texts, env=environment).stdout
        return [json.loads(line) for line in output.splitlines()]
    return describe


@pytest.fixture(scope="module")
def parse(describe):
    def parse(text, *fields, **options):
        [result] = describe(text, **options)
        assert result["error"] is None
        return [tuple(event[field] for field in fields) for event in result["events"]]
    return parse


LIKE_PERF = """
    cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions
    branch-misses bus-cycles stalled-cycles-frontend idle-cycles-backend ref-cycles
    cpu-clock task-clock faults cs migrations minor-faults major-faults alignment-faults
    emulation-faults dummy cgroup-switches
    L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-prefetch-misses
    L1-icache-load-misses LLC-loads LLC-store-misses LLC-prefetches dTLB-store-misses iTLB-loads
    branch-loads branch-load-misses node-stores l1d-read-miss LLC-misses
    r1a8 rc0:u r0 rffffffffffffffff
    cs:u cs:k cs:h cs:uk cs:G cs:H cs:GH cs:I cs:D cs:e cycles:p cycles:uppp {cs,faults}:u
    {cs:k,faults}:u cs/period=5/u
    cpu/event=0x3c/ cpu/event=0x1c0,umask=0x41,edge,cmask=2/k cpu/config=0x1234,config1=7/
    cpu/mem-loads/ cpu/mem-loads,ldlat=31/pp cpu/r1a8/ cpu/event=mem-loads/ mem-loads
""".split()


def test_attributes_equal_those_of_perf(describe, roots):
    environment = {**os.environ, "SYSFS_PATH": str(roots["server"] / "sys")}
    theirs = {
        text: first_perf_attribute(run(need("perf"), "stat", "-vv", "-e", text, "true",
                                       status=None, env=environment).stderr)
        for text in LIKE_PERF
    }
    ours = {text: result["error"] or compared(result["events"][0])
            for text, result in zip(LIKE_PERF, describe(*LIKE_PERF))}
    assert ours == theirs


def test_names_carry_their_modifiers(parse):
    text = "cs,cs:p,cs:k,cpu/event=1/,{cs,faults:k}:u,cs/name='a,b/c'/"
    assert parse(text, "name", "user_only_name") == [
        ("cs", "cs:u"), ("cs:p", "cs:pu"), ("cs:k", None), ("cpu/event=1/", "cpu/event=1/u"),
        ("cs:u", None), ("faults:ku", None), ("a,b/c", "a,b/c:u"),
    ]


def test_groups_and_repeats(parse):
    assert parse("cs,{cycles,cycles},cs,named{cs,faults}", "leader", "request") == [
        (0, 0), (1, 1), (1, 2), (3, 3), (4, 4), (4, 5)]


def test_rates(parse):
    assert parse("cs/period=0x10/,cs/freq=99/,cs", "freq", "sample_period") == [
        (0, 16), (1, 99), (0, 0)]


def test_a_term_replaces_the_value_in_an_alias(parse):
    assert parse("cpu/ldlat=4,mem-loads/", "config", "config1") == [(0x1cd, 4)]


def test_spacing_case_and_line_breaks_do_not_matter(parse):
    fields = ("type", "config", "exclude_kernel", "leader")
    untidy = " Cycles : u ,\r\n{ CS ,\r\n cpu/ event = 0x3C , edge / } :u\r\nllc-LOADS,\r\n"
    tidy = "cycles:u,{cs,cpu/event=0x3c,edge/}:u,LLC-loads"
    assert parse(untidy, *fields) == parse(tidy, *fields)


@pytest.mark.parametrize("text", ["cas_count_read", "imc/cas_count_read/",
                                  "uncore_imc/cas_count_read/"])
def test_uncore_instances_form_one_event(parse, text):
    assert parse(text, "type", "config", "request", "cpus", "is_uncore", "scale", "unit") == [
        (type, 0x304, 0, "0", 1, 2 ** -14, "MiB") for type in (20, 21)]


def test_tracepoints_and_wildcards(parse):
    assert parse("sched:sched_switch,sched:*wak*:k", "name", "type", "config", "request") == [
        ("sched:sched_switch", 2, 301, 0), ("sched:sched_wakeup:k", 2, 303, 1),
        ("sched:sched_waking:k", 2, 302, 2)]


def test_breakpoints(parse):
    assert parse("mem:0x1000,mem:0x2000/8:w:u,cs", "config1", "config2", "bp_type") == [
        (0x1000, 4, 3), (0x2000, 8, 2), (0, 0, 0)]


def test_a_hybrid_event_has_a_sibling_for_each_core_type(parse):
    assert parse("instructions,cs,rc0", "name", "request", "type", "config", "cpus",
                 on="hybrid") == [
        ("instructions", 0, 0, 10 << 32 | 1, "2-3"), ("instructions", 0, 0, 4 << 32 | 1, "0-1"),
        ("cs", 1, 1, 3, ""), ("rc0", 2, 10, 0xc0, "2-3"), ("rc0", 2, 4, 0xc0, "0-1")]


def test_a_hybrid_group_is_repeated_for_each_core_type(parse):
    assert parse("{cycles,cs}", "pmu", "leader", "request", "on_one_core_type", on="hybrid") == [
        ("cpu_atom", 0, 0, 1), ("cpu_atom", 0, 1, 1), ("cpu_core", 2, 0, 1), ("cpu_core", 2, 1, 1)]


def test_an_event_of_one_core_type_is_named_so(parse):
    assert parse("mem-loads:u,cpu_atom/cycles/", "name", "config", on="hybrid") == [
        ("cpu_core/mem-loads/u", 0x1cd), ("cpu_atom/cycles/", 10 << 32)]


def test_big_little_uses_the_pmus_own_numbers(parse):
    assert parse("instructions", "type", "config", "generic_type", "generic_config", "cpus",
                 on="arm") == [(8, 8, 0, 1, "0,2"), (9, 8, 0, 1, "1,3")]
    assert parse("cpu_cycles", "pmu", on="arm") == [("armv8_cortex_a53",), ("armv8_cortex_a72",)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 has only its host's tables")
def test_vendor_names(parse, describe):
    skylake = {"LIBPFM_FORCE_PMU": "skl"}
    # Intel's manual gives event 0xd1 and mask 0x08.
    for name in ("mem_load_retired.l1_miss:u", "MEM_LOAD_RETIRED:L1_MISS:u"):
        [(type, config, user_only)] = parse(name, "type", "config", "exclude_kernel", **skylake)
        assert (type, config & 0xffff, user_only) == (4, 0x08d1, 1)
    [result] = describe("mem_load_retired.l1_mis", **skylake)
    assert "did you mean MEM_LOAD_RETIRED.L1_MISS" in result["error"]


def test_names_for_recordings_without_any(parse):
    text = "cycles,cycles:Gp,cpu-clock,LLC-load-misses,r1a8,mem:0x10:w,sched:sched_switch,imc/r1/"
    assert [name for name, in parse(text, "name_from_attr")] == [
        "cycles", "cycles:pG", "cpu-clock", "LLC-load-misses", "raw 0x1a8", "mem:0x10:w",
        "unknown tracepoint", "unknown attr type: 20", "unknown attr type: 21"]


MISTAKES = {
    "cylces": "unknown event 'cylces'; did you mean cycles?",
    "cs,instrucions:u": "did you mean instructions?",
    "L1-dcache-load-mises": "did you mean L1-dcache-load-misses",
    "sched:sched_swich": "did you mean sched:sched_switch",
    "sched_switch": "did you mean sched:sched_switch",
    "cpuu/event=1/": "did you mean cpu?",
    "cpu/evnt=1/": "did you mean event?",
    "cpu/mem-load/": "did you mean mem-loads?",
    "cpu/umask=0x100/": "umask is at most 0xff",
    "cpu/event=many/": "takes a number",
    "cpu/event=1": "closing /",
    "imc/by_channel/": "needs a value for umask",
    "{cas_count_read,cs}": "cannot share a group",
    "cycles:x": "unknown modifier",
    "cycles:pppp": "ppp",
    "cs/period=0/": "period must be",
    "cs/umask=1/": "unknown term 'umask'",
    "iTLB-stores": "unknown event",
    "r10000000000000000": "unknown event",
    "mem:main": "not an address",
    "mem:0x10:wx": "the access is",
    "{cs": "closing }",
    "{cs,{cs}}": "another group",
    "{}": "empty",
    "cs}": "before '}'",
    " , ": "no event",
    "cs," * 30000: "longer than",
    "cs," * 17000: "more than 16384 events",
}


def test_mistakes_are_named_and_add_nothing(describe):
    for (text, part), result in zip(MISTAKES.items(), describe(*MISTAKES), strict=True):
        assert part in (result["error"] or "accepted") and not result["events"], text[:40]


def test_a_tracepoint_without_tracefs_gets_the_remedy(describe):
    [result] = describe("sched:sched_switch", on="hybrid")
    assert "mount -t tracefs" in result["error"]


@pytest.mark.parametrize("machine", MACHINES)
def test_any_text_gives_events_or_an_error(describe, machine):
    pieces = [*"{}/,:='* u", "cycles", "cs", "cpu", "cpu_core", "imc", "mem:", "8", "name", "event",
              "sched", "mem-loads", "cas_count_read"]
    generator = random.Random(1)
    texts = ["".join(generator.choices(pieces, k=generator.randint(1, 7))) for _ in range(150)]
    for text, result in zip(texts, describe(*texts, on=machine), strict=True):
        assert bool(result["error"]) != bool(result["events"]), text


@pytest.mark.parametrize("events", ["cycles,instructions", "{cycles,instructions}"])
def test_the_default_rate_counts_an_event_once_for_all_core_types(sonde, tmp_path, events):
    root = write_machine(tmp_path / "machine",
                         INTEL_HYBRID | {"sys/devices/system/cpu/online": "0-255"})
    result = sonde("record", "--dry-run", "-e", events, "true",
                   env={**os.environ, "SONDE_MACHINE_ROOT": str(root)})
    assert "with 256 CPUs, sampling is at 125 Hz" in result.stderr
