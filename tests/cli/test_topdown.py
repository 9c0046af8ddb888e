"""sonde stat --topdown on models of CPUs.

A model counts only the encodings that its vendor publishes, and the shares were worked by hand.
"""
import pytest

from support.cpu_models import (SLOTS, amd, arm, arm_cpu, arm_pmu, code_of, cpuinfo, intel,
                                intel_hybrid, stat, steady, watched)
from support.fake_machine import ONLINE, write_machine


def x86(event, umask=0, cmask=0, edge=0):
    return event & 0xff | umask << 8 | edge << 18 | cmask << 24 | event >> 8 << 32


def tree(frontend, speculation, backend, retiring):
    """Each argument is a share of level 1, and then those of its two children."""
    names = (("frontend_bound", "fetch_latency", "fetch_bandwidth"),
             ("bad_speculation", "branch_mispredicts", "machine_clears"),
             ("backend_bound", "memory_bound", "core_bound"),
             ("retiring", "heavy_operations", "light_operations"))
    return {name: share for family, shares in zip(names, (frontend, speculation, backend, retiring))
            for name, share in zip(family, shares)}


OLDER_LEVEL_2 = {
    "cycles": 1000, x86(0xc5): 30, x86(0xc3, 1, cmask=1, edge=1): 10,
    x86(0xa3, 0x14, cmask=20): 250, x86(0xa3, 4, cmask=4): 300, x86(0xa6, 2): 110,
}
# 4000 slots. Memory has (250 + 50) / (300 + 110 + 0.2 * 200 + 50) of the back end.
SKYLAKE = {
    **OLDER_LEVEL_2, x86(0x9c, 1): 400, x86(0x0e, 1): 1000, x86(0xc2, 2): 800, x86(0x0d, 1): 30,
    x86(0x9c, 1, cmask=4): 70, x86(0xa6, 0x40): 50, x86(0xa6, 4): 200, x86(0xc2, 4): 100,
    x86(0xc0): 780,
}
SKYLAKE_SHARES = tree((10, 7, 3), (8, 6, 2), (62, 37.2, 24.8), (20, 3, 17))
# The sibling is idle for a quarter of the time, which leaves 2500 slots.
SKYLAKE_SMT = {**SKYLAKE, x86(0x3c, 2): 10, x86(0x3c, 1): 40, x86(0xa6, 4): 125}
SKYLAKE_SMT_SHARES = tree((16, 11.2, 4.8), (12.8, 9.6, 3.2), (39.2, 23.52, 15.68), (32, 4.8, 27.2))

# The register's shares add up to less than the slots, as rounding makes them.
REGISTER = {SLOTS: 5000, 0x8000: 980, 0x8100: 490, 0x8200: 1470, 0x8300: 1960,
            0x8400: 245, 0x8500: 392, 0x8600: 882, 0x8700: 1519, "cycles": 1000}
ICE_LAKE = {
    **OLDER_LEVEL_2, **REGISTER, x86(0x0d, 0x10): 100, x86(0x0d, 1, cmask=1, edge=1): 40,
    x86(0x9c, 1, cmask=5): 200, x86(0xa6, 0x40, cmask=2): 50, x86(0xa6, 4): 200,
    x86(0xc2, 2): 1000, x86(0x0e, 1): 1250, x86(0x79, 0x30): 125, x86(0x79, 4): 400,
    x86(0x56, 1): 140, x86(0x56, 1, cmask=1): 100,
}
ICE_LAKE_SHARES = tree((28, 18, 10), (8, 6, 2), (44, 26.4, 17.6), (20, 4, 16))
GOLDEN_COVE = {**REGISTER, x86(0xad, 0x10): 100}
GOLDEN_COVE_SHARES = tree((28, 16, 12), (12, 8, 4), (40, 31, 9), (20, 5, 15))
LION_COVE_SHARES = tree((30, 18, 12), (10, 8, 2), (40, 31, 9), (20, 5, 15))


def atom(width, frontend, backend, retiring):
    hundredth = width * 6
    return {"cycles": 600, frontend: 25 * hundredth, backend: 15 * hundredth,
            retiring: 24 * hundredth, x86(0x73): 36 * hundredth, x86(0x73, 4): 30 * hundredth,
            x86(0x73, 3): 6 * hundredth, x86(0x71, 0x72): 20 * hundredth,
            x86(0x71, 0x8d): 5 * hundredth}


GRACEMONT = atom(5, x86(0x71), x86(0x74), x86(0xc2))
CRESTMONT = atom(6, x86(0x71), x86(0x74), x86(0x72))
SKYMONT = atom(8, x86(0x9c, 1), x86(0xa4, 2), x86(0xc2, 2))
ATOM_SHARES = tree((25, 20, 5), (36, 30, 6), (15,), (24,))


def zen(width, resyncs):
    hundredth = width * 10
    return {x86(0x76): 1000, x86(0x1a0, 1): 20 * hundredth, x86(0x1a0, 0x1e): 40 * hundredth,
            x86(0x1a0, 0x60): 5 * hundredth, x86(0xaa, 7): 35 * hundredth,
            x86(0xc1): 25 * hundredth, x86(0x1a0, 1, cmask=width): 150, x86(0xc3): 90, resyncs: 10,
            x86(0xd6, 0xa2): 100, x86(0xd6, 2): 400, x86(0x1c2): 2 * hundredth}


ZEN_SHARES = {**tree((20, 15, 5), (10, 9, 1), (40, 10, 30), (25, 2, 23)), "smt_contention": 5}


def neoverse(width, surplus=0):
    """30% of slots stall in the front end and 45% in the back. A fifth of the rest is lost."""
    hundredth = width * 10
    return {0x11: 1000, 0x3e: 30 * hundredth + surplus, 0x3d: 45 * hundredth,
            0x3f: 75 * hundredth + surplus, 0x3a: 800, 0x3b: 1000, 0x10: 10, 0x8162: 60,
            0x23: 200, 0x8158: 150, 0x8160: 50, 0x24: 500, 0x8164: 400, 0x816a: 100}


N2_SHARES = tree((29,), (9,), (42,), (20,))
N3_SHARES = {**tree((24,), (11,), (45, 36, 9), (20,)),
             "fetch_memory_bound": 18, "fetch_core_bound": 6}

# The machine, its counts, its shares, and how many programmable counters it has.
CPUS = {
    "skylake": (intel(0x5e), SKYLAKE, SKYLAKE_SHARES, 4),
    "cascade lake with smt": (intel(0x55, smt=True), SKYLAKE_SMT, SKYLAKE_SMT_SHARES, 4),
    "smt turned off": ({**intel(0x55, smt=True), "sys/devices/system/cpu/smt/active": 0},
                       SKYLAKE, SKYLAKE_SHARES, 4),
    "ice lake": (intel(0x6a, 4, smt=True), ICE_LAKE, ICE_LAKE_SHARES, 8),
    "sapphire rapids": (intel(0x8f, 8, smt=True), GOLDEN_COVE, GOLDEN_COVE_SHARES, 8),
    "a later intel": (intel(0x01, 8, family=19), REGISTER, LION_COVE_SHARES, 8),
    "alder lake n": (intel(0xbe), GRACEMONT, ATOM_SHARES, 6),
    "sierra forest": (intel(0xaf), CRESTMONT, ATOM_SHARES, 8),
    "zen 4": (amd(25, 0x11), zen(6, x86(0x96)), ZEN_SHARES, 6),
    "zen 5": (amd(26, 0x44), zen(8, x86(0x9f, 1)), ZEN_SHARES, 6),
    "n1": (arm(0xd0c, slots=False), neoverse(4), tree((20,), (), (50,), ()), 6),
    "v1": (arm(0xd40), neoverse(8), tree((26,), (9,), (45,), (20,)), 6),
    "n2 r0p0": (arm(0xd49), neoverse(5, surplus=1000), N2_SHARES, 6),
    "cobalt": (arm(0xd49, implementer=0x6d), neoverse(5, surplus=1000), N2_SHARES, 6),
    "n2 r0p3": (arm(0xd49, revision=3), neoverse(5), N2_SHARES, 6),
    "v2": (arm(0xd4f), neoverse(8), N2_SHARES, 6),
    "n3": (arm(0xd8e), neoverse(5), N3_SHARES, 6),
    "v3": (arm(0xd84), neoverse(10), N3_SHARES, 6),
}
EACH_CPU = pytest.mark.parametrize("cpu", CPUS)
SPR = CPUS["sapphire rapids"][0]


def times(counts, factor):
    return {code: count * factor for code, count in counts.items()}


@EACH_CPU
def test_shares(cpu):
    machine, counts, shares, _ = CPUS[cpu]
    assert stat(machine, "--topdown", steady(counts)).values() == pytest.approx(shares)


@EACH_CPU
def test_groups_fit_beside_the_watchdog_and_may_run_for_any_time(cpu):
    machine, counts, shares, counters = CPUS[cpu]
    result = stat(watched(machine), "--topdown",
                  steady(times(counts, 10**6), lambda event, _: 1 / (event["leader"] + 1)))
    assert result.values() == pytest.approx(shares, abs=0.001)
    for group in result.groups():
        codes = [code_of(event) for event in group]
        is_intel, is_amd = "GenuineIntel" in machine["proc/cpuinfo"], cpu.startswith("zen")
        shares_of_slots = [code for code in codes if is_intel and code in range(0x8000, 0x8800)]
        fixed = [code for code in codes if is_intel and code in (SLOTS, x86(0xc0))]
        # The watchdog has the cycle counter. AMD has none, so there it takes an ordinary one.
        assert len(codes) - len(shares_of_slots) - len(fixed) <= counters - is_amd
        assert len(set(codes)) == len(codes)
        assert not shares_of_slots or codes[0] == SLOTS


@pytest.mark.parametrize("cpu", ["skylake", "ice lake", "sapphire rapids", "zen 4", "v2", "v3"])
def test_a_share_is_right_even_if_each_group_sees_another_clock_rate(cpu):
    machine, counts, shares, _ = CPUS[cpu]

    def reading(event, cpu):
        return steady(times(counts, event["leader"] + 1))(event, cpu)
    assert stat(watched(machine), "--topdown", reading).values() == pytest.approx(shares)


@pytest.mark.parametrize("cpu", ["ice lake", "sapphire rapids", "zen 4", "v1", "v3"])
def test_level_1_is_one_group_where_the_counters_allow(cpu):
    machine, counts, _, _ = CPUS[cpu]
    result = stat(machine, "--topdown --td-level 1", steady(counts))
    assert len(result.groups()) == 1 and result.values(level=2) == {}


def time_on(**shares):
    return lambda event, _: shares.get(event["pmu"], 1)


@pytest.mark.parametrize("model, big, big_shares, small", [
    (0x97, GOLDEN_COVE, GOLDEN_COVE_SHARES, GRACEMONT),
    (0xaa, GOLDEN_COVE, GOLDEN_COVE_SHARES, CRESTMONT),
    (0xbd, REGISTER, LION_COVE_SHARES, SKYMONT),
])
def test_each_core_type_has_its_own_tree(model, big, big_shares, small):
    counts = {"cpu_core": times(big, 1000), "cpu_atom": times(small, 1000)}
    result = stat(intel_hybrid(model), "--topdown",
                  steady(counts, time_on(cpu_core=0.1, cpu_atom=0.4)))
    assert result.values(pmu="cpu_core") == pytest.approx(big_shares)
    assert result.values(pmu="cpu_atom") == pytest.approx(ATOM_SHARES)
    assert result.json()["topdown"]["verdict"].startswith(
        "On cpu_atom, the program is limited mostly by mispredicted branches (30% of slots)")
    assert result.json()["warnings"] == []
    assert all(len({event["pmu"] for event in group}) == 1 for group in result.groups())


def test_a_core_type_that_was_never_used_has_no_numbers():
    counts = {"cpu_core": REGISTER, "cpu_atom": SKYMONT, "cpu_lowpower": CRESTMONT}
    result = stat(intel_hybrid(0xc5, low_power=True), "--topdown",
                  steady(counts, time_on(cpu_core=0, cpu_atom=0)))
    assert set(result.values(pmu="cpu_core", status="not_counted").values()) == {None}
    assert result.values(pmu="cpu_lowpower") == pytest.approx(ATOM_SHARES)
    assert result.json()["topdown"]["pmu"] == "cpu_lowpower"


def test_each_cpu_has_the_tree_of_its_own_type():
    def share(event, cpu):
        return int(event["pmu"] in (None, "cpu_core" if cpu < 2 else "cpu_atom"))
    result = stat(intel_hybrid(0x97), "--topdown -a -A",
                  steady({"cpu_core": GOLDEN_COVE, "cpu_atom": GRACEMONT}, share))
    assert result.values(cpu=1) == pytest.approx(GOLDEN_COVE_SHARES)
    assert result.values(cpu=2) == pytest.approx(ATOM_SHARES)


def test_an_unknown_core_type_does_not_hide_a_known_one():
    machine = {**ONLINE, **cpuinfo(*[arm_cpu(0xd05)] * 2, *[arm_cpu(0xd40)] * 2),
               **arm_pmu("armv8_small", 8, "0-1"), **arm_pmu("armv8_big", 9, "2-3")}
    result = stat(machine, "--topdown", steady(neoverse(8)))
    assert result.values(pmu="armv8_big") == pytest.approx(CPUS["v1"][2])
    assert result.values(pmu="armv8_small") == {}
    assert "armv8_small (Arm implementer 0x41, part 0xd05)" in result.stderr


@pytest.mark.parametrize("cpu, bottleneck, advice", [
    ("skylake", "memory_bound", "-e cache-misses"),
    ("zen 4", "core_bound", "sonde annotate"),
    ("sierra forest", "branch_mispredicts", "-e branch-misses"),
    ("v2", "backend_bound", "-e cache-misses"),
    ("n1", "backend_bound", "(50% of cycles)"),
])
def test_the_text_ends_with_the_verdict(cpu, bottleneck, advice):
    machine, counts, _, _ = CPUS[cpu]
    verdict = stat(machine, "--topdown", steady(counts)).json()["topdown"]
    text = stat(machine, "--topdown", steady(counts), output="out.txt").text
    assert verdict["bottleneck"] == bottleneck and advice in verdict["verdict"]
    assert text.splitlines()[-1] == " " + verdict["verdict"]


def test_a_program_that_hardly_stalls_is_limited_by_its_work():
    counts = {**GOLDEN_COVE, 0x8000: 3675, 0x8100: 245, 0x8200: 490, 0x8300: 490}
    assert stat(SPR, "--topdown", steady(counts)).json()["topdown"]["bottleneck"] == (
        "light_operations")


@pytest.mark.parametrize("machine, reading, reason", [
    (SPR, steady(GOLDEN_COVE, time_on(cpu=0)), "never ran"),
    (SPR, steady(times(GOLDEN_COVE, 0)), "counted nothing"),
    # A virtual machine that passes on the cycles alone.
    (arm(0xd40, slots=False), steady({**times(neoverse(8), 0), 0x11: 1000}), "cannot count"),
])
def test_counts_that_are_missing_give_no_numbers(machine, reading, reason):
    result = stat(machine, "--topdown", reading)
    assert set(result.values().values()) == {None}
    assert result.json()["topdown"]["bottleneck"] is None
    assert reason in result.json()["topdown"]["verdict"]


@pytest.mark.parametrize("machine, counts", [
    (intel(0x5e), {**SKYLAKE, x86(0x9c, 1): 3900}),
    (intel(0x5e), {**times(SKYLAKE, 0), "cycles": 1000}),
    (amd(25, 0x11), {**zen(6, x86(0x96)), x86(0x1a0, 0x1e): 0}),
])
def test_shares_that_cannot_be_true_give_no_verdict(machine, counts):
    assert "contradict" in stat(machine, "--topdown", steady(counts)).json()["topdown"]["verdict"]


@pytest.mark.parametrize("machine, message", [
    (intel(0x3f), "no top-down method for the CPU of the PMU cpu (Intel family 6, model 0x3f)"),
    (amd(25, 0x21), "(AMD family 25, model 0x21)"),
    (arm(0xd08), "part 0xd08"),
    (arm(0xd40, implementer=0x48), "implementer 0x48"),
    (intel(0x8f), "the kernel does not offer topdown-fe-bound"),
    (ONLINE, "needs hardware counters"),
])
@pytest.mark.parametrize("flag", ["--topdown", "-MTopdownL1"])
def test_a_cpu_without_a_method_is_refused_before_the_command_runs(sonde, tmp_path, monkeypatch,
                                                                   machine, message, flag):
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(write_machine(tmp_path / "root", machine)))
    result = sonde("stat", flag, "--", "echo", "ran", status=1)
    assert message in result.stderr and not result.stdout
