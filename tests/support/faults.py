"""Recordings of programs/known_faults.c, made by perf, whose counts are known exactly."""
import shutil

from support.tools import need, run

EVERY_FAULT = ("-e", "page-faults:u", "-c", "1", "-g")

# Each would break some format that did not escape it.
HOSTILE_COMM = b'=a; "b"<i>\n\x1b[m\xe6'
HOSTILE_SYMBOL = b"-1,\"x\";</title>]]>&\\\n\x1b[31m\t\xff \xe6\xbc\xa2"


def record_faults(cc, folder, *flags, rename=None, thread_name=b"helper"):
    """`rename` is another name for the function touch()."""
    program = folder / "faults"
    shutil.copy(cc("known_faults.c", "-O0", "-g", "-pthread", "-Wl,-z,now"), program)
    if rename:
        run(need("objcopy"), "--redefine-sym", "touch=" + as_argument(rename), program)
    run(need("perf"), "record", "-q", "-N", "-m", "128", *(flags or EVERY_FAULT),
        "-o", folder / "perf.data", "--", program, as_argument(thread_name))
    return folder / "perf.data"


def as_argument(name):
    return name.decode(errors="surrogateescape")


def read_folded(text):
    """From each stack, as a tuple of names, to its weight."""
    pairs = [line.rsplit(" ", 1) for line in text.splitlines()]
    stacks = {tuple(stack.split(";")): int(weight) for stack, weight in pairs}
    assert len(stacks) == len(pairs), "a stack is listed twice"
    return stacks
