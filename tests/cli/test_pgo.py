"""The recipes of docs/pgo.md, as they stand there, and what each tool makes of the profile."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.pprof import pprof
from support.tools import PROGRAMS, ROOT, need, run

GO_PROGRAM = """package main

var total int

//go:noinline
func weigh(i int) int { return i * i % 7 }

func main() {
    for i := 0; i < 100000000; i++ {
        total += weigh(i)
    }
}
"""


@pytest.fixture
def follow(sonde, monkeypatch):
    def follow(heading, last_flags=""):
        section = (ROOT / "docs/pgo.md").read_text().partition(f"## {heading}\n")[2]
        result = run("sh", "-ec", section.split("```")[1][len("sh\n"):].strip() + last_flags)
        return result.stdout + result.stderr

    bolt = [path.parent for path in Path("/usr/lib").glob("llvm-*/bin/perf2bolt")]
    folders = [Path(sonde.path).parent, os.environ["PATH"], *bolt]
    monkeypatch.setenv("PATH", ":".join(map(str, folders)))
    return follow


def test_functions_have_their_first_lines(sonde, cc):
    sonde("record", "-e", "cpu-clock:u", "--", cc("lopsided.c", "-O2", "-g"))
    sonde("report", "-o", "cpu.pb.gz")
    lines = (PROGRAMS / "lopsided.c").read_text().splitlines()
    starts = dict(re.findall(r" (\w+) \S+lopsided\.c:[\d:]+ s=(\d+)", pprof("-raw", "cpu.pb.gz")))
    assert "common" in starts
    assert all(f" {name}(" in lines[int(start) - 1] and lines[int(start)] == "{"
               for name, start in starts.items())


def test_go(follow):
    if int(re.search(r"go1\.(\d+)", run(need("go"), "version").stdout)[1]) < 21:
        pytest.skip("-pgo came with Go 1.21")
    Path("go.mod").write_text("module app\ngo 1.21\n")
    Path("main.go").write_text(GO_PROGRAM)
    follow("Go")
    said = run("go", "build", "-pgo=default.pgo", "-gcflags=-d=pgodebug=3", ".").stderr
    assert re.search(r'"main\.main" -> "main\.weigh" \[.*label="[1-9]', said)


def test_clang(follow):
    need("create_llvm_prof")
    shutil.copy(PROGRAMS / "lopsided.c", "app.c")
    said = follow("clang", " -Rpass-analysis=sample-profile")
    assert re.search(r"app\.c:13:\d+: remark: Applied [1-9]\d* samples", said)


def test_bolt(follow):
    need("perf2bolt"), need("perf")
    shutil.copy(PROGRAMS / "lopsided.c", "app.c")
    assert re.search(r"[1-9]\d* out of \d+ functions .* have non-empty execution profile",
                     follow("BOLT"))
    assert re.search(r"^1 common\S* \w+ [1-9]", Path("app.fdata").read_text(), re.M)
    assert run("./app.bolt").stdout == run("./app").stdout
