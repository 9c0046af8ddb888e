"""Checks folded stacks against the calls that tests/programs/stack_shapes.c really makes."""
import os
from collections import Counter

from support.tools import PROGRAMS, need, run

TRUNCATED = "[truncated]"
# At 2,000 Hz a ring holds half a second of these, and only an eighth of the default ones.
SMALL_COPIES = ("--call-graph", "auto,16384")

# What each shape's stacks hold below run_shape, if only the program's own functions are listed.
SHAPES = {
    "prologue": ("prologue", "saves_registers", "leaf"),
    "vdso": ("vdso",),
    "plt": ("plt",),
    "interrupted": ("interrupted", "await_signal", "handler", "spin"),
    "realigned": ("realigned", "spin"),
    "callback": ("callback", "compare", "spin"),
    "generated": ("generated", "spin"),
    "huge": ("huge", "spin"),
    "deep": ("deep", *["descend"] * 201, "spin"),
    "threaded": ("threaded",),
}
PATHS = {name: ("main", "run_shape", *path) for name, path in SHAPES.items()}
THREAD_PATH = ("thread_main", "spin")
OWN_FUNCTIONS = {function for path in (*PATHS.values(), THREAD_PATH) for function in path}
PORTABLE_SHAPES = ("prologue", "vdso", "plt", "interrupted", "realigned", "callback", "threaded")


def parse_folded(text):
    """{frames, root first and without the command: weight}"""
    stacks = Counter()
    for line in text.splitlines():
        frames, weight = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";")[1:])] += int(weight)
    return stacks


def folded(sonde, recording, *flags):
    return parse_folded(sonde("report", "-i", recording, "--format", "folded", "--no-inline",
                              "--weight", "samples", *flags).stdout)


def own_frames(stack):
    return tuple(frame for frame in stack if frame in OWN_FUNCTIONS)


def weight_of(stacks, condition):
    return sum(weight for stack, weight in stacks.items() if condition(stack))


def check_shapes(stacks, shapes, truncated_share=0.0):
    """Every whole stack is one that the program has, and every shape was seen to its end."""
    whole, truncated = Counter(), Counter()
    for stack, weight in stacks.items():
        own = own_frames(stack)
        if not own:
            continue
        if stack[0] == TRUNCATED:
            truncated[stack] += weight
            continue
        assert any(path[:len(own)] == own for path in (*PATHS.values(), THREAD_PATH)), stack
        assert stack[0] == "_start" or own[0] == "thread_main", stack
        whole[own] += weight
    # The kernel copies no stack while its top page is being faulted in.
    assert truncated.total() <= 2 + truncated_share * whole.total(), truncated.most_common(5)
    for shape in shapes:
        assert whole[THREAD_PATH if shape == "threaded" else PATHS[shape]], (shape, stacks)


def check_bare_assembly(stacks, paths):
    """Each of the paths below run() is whole, and what is beyond reading is marked."""
    names = {name for path in paths for name in path} | {"beyond_reading"}
    seen = {stack for stack in stacks if stack[-1] in names}
    assert {stack[stack.index("main"):] for stack in seen if stack[0] == "_start"
            and "beyond_reading" not in stack} >= {("main", "run", *path) for path in paths}
    assert (TRUNCATED, "beyond_reading", "leaf") in seen
    for stack in seen:
        if stack[:2] != (TRUNCATED, "beyond_reading"):
            own = stack[stack.index("main"):]
            assert own[:2] == ("main", "run"), stack
            assert any(path[:len(own) - 2] == own[2:]
                       for path in (*paths, ("beyond_reading",))), stack


def build_go_callback(folder, c_flags):
    program = folder / f"go_callback{c_flags.replace(' ', '')}"
    if not program.exists():
        run(need("go"), "build", "-o", program, PROGRAMS / "go_callback.go",
            env=os.environ | {"GOCACHE": str(folder / "go-cache"), "CGO_ENABLED": "1",
                              "CGO_CFLAGS": c_flags})
    return program
