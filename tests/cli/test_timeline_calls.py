"""What each kind of branch and sample does to a thread's frames."""
import random

import pytest

from support.timelines import assert_nested, branch, head, rows, sample, shape

MS = 1_000_000

# Branches are "KIND: FROM > TO". A place is a function and an offset, which is 0 at its entry.
SCENARIOS = {
    "calls": ("call: m+1 > a; call: a+1 > b; return: b+1 > a+6; return: a+7 > m+6; call: m+7 > c",
              "m(a(b) c)"),
    "recursion": ("call: m+1 > a; call: a+1 > a; call: a+1 > a; return: a+9 > a+6; call: a+7 > b",
                  "m(a(a(a b)))"),
    "callers from before the trace": (
        "return: b+1 > a+6; call: a+7 > c; return: c+1 > a+12; return: a+13 > m+6", "m(a(b c))"),
    "tail call": ("call: m+1 > a; jmp: a+1 > b; return: b+1 > m+6; call: m+7 > c", "m(a b c)"),
    "conditional tail call": ("call: m+1 > a; jcc: a+1 > b", "m(a b)"),
    "tail call to a function on the stack": (
        "call: m+1 > a; call: a+1 > b; jmp: b+1 > a; return: a+9 > a+6; call: a+7 > c",
        "m(a(b a c))"),
    "loop from the entry": ("call: m+1 > a; jcc: a+9 > a; jcc: a+9 > a", "m(a)"),
    "cold part": ("call: m+1 > a; jcc: a+1 > a.cold; call: a.cold+1 > b; return: b+1 > a.cold+6;"
                  "jmp: a.cold+7 > a+9; jmp: a+10 > a.cold.2; call: a.cold.2+1 > c", "m(a(b c))"),
    "longjmp": ("call: m+1 > a; call: a+1 > b; call: b+1 > __longjmp; jmp: __longjmp+9 > m+40;"
                "call: m+41 > c", "m(a(b(__longjmp)) c)"),
    "longjmp out of the trace": (
        "call: a+1 > __longjmp; jmp: __longjmp+9 > m+40; call: m+41 > c", "m(a(__longjmp) c)"),
    "landing pad in a cold part": (
        "call: m+1 > a; call: a+1 > b; call: b+1 > _Unwind_Resume;"
        "jmp: _Unwind_Resume+9 > a.cold; call: a.cold+1 > c", "m(a(b(_Unwind_Resume) c))"),
    "unwinding by a return": (
        "call: m+1 > a; call: a+1 > b; return: b+9 > m+90; call: m+91 > c", "m(a(b) c)"),
    "exit of no known runtime": (
        "call: m+1 > a; call: a+1 > b; jmp: b+9 > m+40; call: m+41 > c", "m(a(b) c)"),
    "gaps": ("call: m+1 > a; tr end: a+1 > ; tr strt: > a+1; tr end syscall: a+3 > ;"
             "tr strt: > a+5; call: a+6 > b", "m(a([untraced] [syscall] b))"),
    "gap from an older perf": ("syscall: m+1 > ; tr strt: > m+3; call: m+4 > a", "m([syscall] a)"),
    "call into code that is not traced": (
        "tr end call: m+1 > a; tr strt: > m+6; call: m+7 > b", "m(a([untraced]) b)"),
    "system call": ("call: m+1 > a; syscall: a+1 > entry; call: entry+1 > k; sysret: k+9 > a+3;"
                    "call: a+4 > b", "m(a(entry(k) b))"),
    "interrupts": ("hw int: m+1 > irq; call: irq+1 > k; int: k+1 > nmi; iret: nmi+9 > k+2;"
                   "iret: k+9 > m+1; call: m+2 > a", "m(irq(k(nmi)) a)"),
    "signal": ("call: m+1 > a; tr end async: a+1 > ; tr strt: > h; return: h+9 > sigreturn;"
               "tr end syscall: sigreturn+7 > ; tr strt: > a+1; call: a+2 > b",
               "m(a([untraced] h sigreturn([syscall]) b))"),
    "transaction that commits": (
        "jcc: m+1 > m+5; call (x): m+6 > a; return (x): a+1 > m+11; call: m+12 > b", "m(a b)"),
    "transaction that aborts": (
        "jcc: m+1 > m+5; call (x): m+6 > a; tx abrt: a+1 > m+30; call: m+31 > b", "m(b)"),
    "retpoline": ("call: m+1 > __x86_indirect_thunk_rax;"
                  "call: __x86_indirect_thunk_rax+0 > __x86_indirect_thunk_rax+12;"
                  "return: __x86_indirect_thunk_rax+16 > a; return: a+1 > m+6; call: m+7 > b",
                  "m(__x86_indirect_thunk_rax a b)"),
    "another goroutine": ("call: a+1 > runtime.mcall; call: runtime.mcall+1 > gogo;"
                          "jmp: gogo+9 > b+6; return: b+7 > c+6", "a(runtime.mcall(gogo)) c(b)"),
    "newer flags": ("call/miss/: m+1 > a; jcc miss: a+1 > a+9; return (D): a+10 > m+6;"
                    "bc: m+7 > b", "m(a b)"),
}


def timeline(sonde, text, *flags):
    return sonde.json("timeline", "-i", "-", *flags, input=text)


def scenario(steps, tid):
    for time, step in enumerate(steps.split(";"), 1):
        kind, places = step.split(":")
        yield branch(100 * time, kind.strip(), *map(str.strip, places.split(">")), tid=tid)


def test_scenarios(sonde):
    """Each has a thread, and the threads take turns."""
    lines = sorted((index, line) for tid, (steps, _) in enumerate(SCENARIOS.values(), 1)
                   for index, line in enumerate(scenario(steps, tid)))
    result = timeline(sonde, "".join(line for _, line in lines))
    assert result["warnings"] == []
    assert dict(zip(SCENARIOS, map(shape, result["threads"]))) == {
        name: expected for name, (_, expected) in SCENARIOS.items()}


def test_calls_with_one_timestamp_are_spread_up_to_the_next(sonde):
    text = (branch(100, "call", "m+1", "a") + branch(100, "call", "a+1", "b")
            + branch(100, "call", "b+1", "c") + branch(400, "return", "c+1", "b+6"))
    assert rows(timeline(sonde, text)["threads"][0]) == [
        ("m", 0, 100, 400), ("a", 1, 100, 400), ("b", 2, 200, 400), ("c", 3, 300, 400)]


def decode_error(time, tid=7):
    return (f" instruction trace error type 1 time 0.{time:09} cpu -1 pid 7 tid {tid} ip 0x10 "
            "code 7: Overflow packet\n")


def test_an_error_ends_the_frames_of_its_thread_alone(sonde):
    text = (branch(100, "call", "m+1", "a") + branch(100, "call", "m+1", "a", tid=8)
            + decode_error(200) + branch(300, "return", "b+1", "c+6")
            + branch(300, "call", "a+1", "b", tid=8))
    result = timeline(sonde, text)
    hit, other = result["threads"]
    assert rows(hit) == [("m", 0, 100, 200), ("a", 1, 100, 200), ("c", 0, 300, 300),
                         ("b", 1, 300, 300)]
    assert hit["errors"] == [{"time_ns": 200, "message": "Overflow packet"}]
    assert shape(other) == "m(a(b))" and not other["errors"]
    assert "missing in 1 place" in result["warnings"][0]


def test_samples_share_their_common_frames_and_do_not_cover_a_sleep(sonde):
    text = (sample(1 * MS, "m a b") + sample(2 * MS, "m a c") + sample(3 * MS, "m d")
            + sample(50 * MS, "m d"))
    assert rows(timeline(sonde, text)["threads"][0]) == [
        (name, depth, start * MS, end * MS) for name, depth, start, end in [
            ("m", 0, 1, 51), ("a", 1, 1, 3), ("b", 2, 1, 2), ("c", 2, 2, 3), ("d", 1, 3, 4),
            ("[not sampled]", 1, 4, 50), ("d", 1, 50, 51)]]


def test_other_events_are_tracks_weighted_by_period(sonde):
    text = (sample(100, "m x", "branch-misses/period=50/u", 50) + sample(200, "m a", "cycles:u", 7)
            + f"{head(250)} 1 cbr: cbr: 47 freq: 4706 MHz (162%) 0 0 [unknown] ([unknown])\n"
            + f"{head(260)} 1 psb: psb offs: 0x4be8 0 7f068fbfd330 a+0x0 (/no/such/program)\n"
            + sample(300, "m y", "cpu/branch-misses/u", 70) + sample(400, "m b", "cycles:u", 8))
    result = timeline(sonde, text)
    assert shape(result["threads"][0]) == "m(a b)" and result["warnings"] == []
    assert {track["name"]: [tuple(value.values()) for value in track["values"]]
            for track in result["counters"]} == {
        "branch-misses": [(100, 50), (300, 120)], "cycles": [(200, 7), (400, 15)],
        "CPU frequency (MHz)": [(250, 4706)]}


KINDS = ["call"] * 6 + ["return"] * 5 + [
    "jmp", "jcc", "syscall", "sysret", "hw int", "iret", "tx abrt", "call (x)", "return (x)",
    "tr strt", "tr end", "tr strt tr end", "tr end call", "tr end return", "tr end syscall"]
NAMES = ["", "a", "b", "c", "a.cold", "gogo", "runtime.mcall", "__longjmp", "execve",
         "__x86_indirect_thunk_rax"]


def nonsense(chance, count):
    """Records that no program could make, with a clock that stalls and runs backwards."""
    def anywhere():
        name = chance.choice(NAMES)
        return name and f"{name}+{chance.choice([0, 1, 6])}"

    time = 10_000
    for _ in range(count):
        time += chance.choice([-9, 0, 0, 0, 1, 2, 50])
        tid, roll = chance.randrange(7, 10), chance.random()
        if roll < 0.01:
            yield decode_error(time, tid)
        elif roll < 0.03:
            yield sample(time, "a b", tid=tid)
        else:
            yield branch(time, chance.choice(KINDS), anywhere(), anywhere(), tid)


@pytest.mark.parametrize("seed", range(4))
def test_spans_nest_whatever_the_input(sonde, seed):
    text = "".join(nonsense(random.Random(seed), 12_000))
    for flags in [], ["-S", "b", "--time", "+20us,+50us"]:
        threads = timeline(sonde, text, *flags)["threads"]
        assert sum(len(thread["spans"]) for thread in threads) > (100 if flags else 7000)
        for thread in threads:
            assert_nested(thread)


def program_run(chance, count):
    """Branches, each with the stack that it leaves: calls, tail calls, exits and cold parts."""
    functions = [f"f{index}" for index in range(8)]
    stack = ["m"]
    for _ in range(count):
        top, roll = stack[-1], chance.random()
        # Without stack pointers, only the innermost call of another function can be told.
        handlers = [depth for depth, name in enumerate(stack, 1) if name not in stack[depth:]][:-1]
        if roll < 0.45 or len(stack) == 1:
            stack = stack + [chance.choice(functions)]
            yield "call", f"{top}+1", stack[-1], stack
        elif roll < 0.75:
            stack = stack[:-1]
            yield "return", f"{top}+9", f"{stack[-1]}+6", stack
        elif roll < 0.87:
            stack = stack[:-1] + [chance.choice(functions)]
            yield "jmp", f"{top}.cold+3", stack[-1], stack
        elif roll < 0.95:
            yield "jcc", f"{top}+2", f"{top}.cold", stack
        else:
            stack = stack[:chance.choice(handlers)]
            yield "jmp", f"{top}+4", f"{stack[-1]}+70", stack


@pytest.mark.parametrize("seed", range(3))
def test_the_stack_of_a_random_program_is_right_at_every_moment(sonde, seed):
    steps = list(program_run(random.Random(seed), 6000))
    text = "".join(branch(time, *step[:3]) for time, step in enumerate(steps, 1))
    found = [[] for _ in steps]
    for name, _, start, end in rows(timeline(sonde, text)["threads"][0]):
        for time in range(start, end):
            found[time - 1].append(name)
    assert found[:-1] == [step[3] for step in steps[:-1]]
