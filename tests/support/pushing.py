"""Folders of continuous profiles to push, with no program having run."""
import os
import time
from collections import Counter, defaultdict
from pathlib import Path

from support import perfdata
from support.tools import need, run

PERIOD = 52_631_579
FUNCTIONS = ["main", "parse", "solve", "write", *(f"f{number}" for number in range(130))]
ADDRESSES = {name: 0x401008 + 16 * index for index, name in enumerate(FUNCTIONS)}


def make_program(folder):
    (folder / "app.s").write_text("".join(
        f".type {name}, @function\n{name}: .skip 16\n.size {name}, 16\n" for name in FUNCTIONS))
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-Ttext=0x401000,-e,0", "app.s", "-o", "app", cwd=folder)
    return folder / "app"


def minutes_ago(count):
    return (int(time.time()) // 60 - count) * 60


class Folder:
    """`expected` is {cgroup: {stack: nanoseconds}}, of all that has been added."""

    def __init__(self, program, path="profiles"):
        self.program, self.path = program, Path(path)
        self.expected = defaultdict(Counter)
        self.path.mkdir()
        (self.path / "sonde-profiles").write_text("1\n")

    def add(self, start, samples, jobs=None, host="n1", finished=True):
        """`samples` is {cgroup: {stack: count}}, and `jobs` {cgroup: labels}, by default those."""
        recording = perfdata.Recording(perfdata.USUAL_FIELDS | perfdata.CGROUP).event()
        recording.comm(1, "app")
        recording.mmap(1, 0x401000, 0x1000, str(self.program), offset=0x1000)
        for cgroup, labels in (jobs or dict.fromkeys(samples, {})).items():
            lines = "".join(name + "=" + value.replace("\\", "\\\\").replace("\n", "\\n") + "\n"
                            for name, value in {"cgroup": cgroup, **labels}.items())
            recording.fact("job", lines)
        for number, (cgroup, stacks) in enumerate(samples.items(), 2):
            recording.sideband(19, recording.pack("Q", number) + perfdata.padded(cgroup), 0, 0, 0)
            for stack, count in stacks.items():
                chain = [ADDRESSES[name] for name in reversed(stack.split(";"))]
                self.expected[cgroup][stack] += count * PERIOD
                for thread in range(count):
                    recording.sample(1, chain[0], 1, PERIOD, [perfdata.CONTEXT_USER, *chain],
                                     tid=1 + thread % 3, tail=recording.pack("Q", number))
        recording.compress(piece_bytes=60000)
        path = self.path / time.strftime(f"%Y-%m-%d/%H/%M%S-{host}.data", time.gmtime(start))
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(recording.save(self.path / "new", finished=finished), path)
        return path
