"""Writing the text of `perf script`, and reading timelines back."""
import importlib.util
import re
import zlib
from pathlib import Path

from support.tools import ROOT, need, run


def place(name):
    """'main+12' as perf prints it, at an address that follows from the name. '' is nowhere."""
    if not name:
        return "0 [unknown] ([unknown])"
    function, _, offset = name.rpartition("+") if "+" in name else (name, "", "0")
    address = 0x400000 + zlib.crc32(function.encode()) % 2**20 * 4096 + int(offset)
    return f"{address:16x} {function}+{int(offset):#x} (/no/such/program)"


def head(time, tid=7):
    return f"7/{tid} {time // 10**9}.{time % 10**9:09}:"


def branch(time, kind, source, target, tid=7):
    return f"{head(time, tid)}  1  branches:uH:  {kind:<20} {place(source)} => {place(target)}\n"


def sample(time, stack, event="cpu-clock", period=1_000_000, tid=7):
    """`stack` names functions from the outermost inwards."""
    frames = "".join(f"\t{place(name + '+9')}\n" for name in reversed(stack.split()))
    return f"{head(time, tid)} {period} {event}:\n{frames}\n"


def rows(thread):
    return [(span["name"], span["depth"], span["start_ns"], span["end_ns"])
            for span in thread["spans"]]


def shape(thread):
    """The calls alone, as in 'main(a(b) c)'."""
    text, depth = "", 0
    for span in thread["spans"]:
        text += "(" if span["depth"] > depth else ")" * (depth - span["depth"]) + " "
        text += span["name"]
        depth = span["depth"]
    return (text + ")" * depth).strip()


def shapes(timeline, pattern):
    """Each thread's shape, if it has one, in only the functions whose names match."""
    def narrowed(thread):
        for names, span in stacks(thread):
            if re.fullmatch(pattern, span["name"]):
                yield span | {"depth": sum(bool(re.fullmatch(pattern, name)) for name in names) - 1}

    found = (shape({"spans": narrowed(thread)}) for thread in timeline["threads"])
    return [text for text in found if text]


def stacks(thread):
    """Each span, after the names of the frames from the outermost to its own."""
    names = []
    for span in thread["spans"]:
        names[span["depth"]:] = [span["name"]]
        yield tuple(names), span


def assert_nested(thread):
    """Every span lies inside its parent, and after its elder siblings."""
    enclosing = []
    for span in thread["spans"]:
        assert span["start_ns"] <= span["end_ns"], span
        assert span["depth"] <= len(enclosing), span
        if span["depth"] < len(enclosing):
            assert enclosing[span["depth"]]["end_ns"] <= span["start_ns"], span
        del enclosing[span["depth"]:]
        if enclosing:
            assert enclosing[-1]["start_ns"] <= span["start_ns"], span
            assert span["end_ns"] <= enclosing[-1]["end_ns"], span
        enclosing.append(span)


def load_perfetto_schema(folder):
    run(need("protoc"), f"-I{ROOT}/tests/support", f"--python_out={folder}", "perfetto.proto")
    spec = importlib.util.spec_from_file_location("perfetto_pb2", Path(folder) / "perfetto_pb2.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
