"""Node.js, Java and Python name their functions with no help from the user."""
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.tools import need, run

SAMPLING = ("-e", "cpu-clock:u", "-F", "1000")

JAVASCRIPT = """
function stirThePot(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 150000) stirThePot(100000);
console.log(process.pid, process.argv[2]);
"""
PYTHON = """
import os, sys, time
def stir_the_pot():
    while time.process_time() < 0.15:
        for _ in range(10000):
            pass
stir_the_pot()
print(os.getpid(), sys.argv[1])
"""
JAVA = """
public class Pot {
    static volatile int total;
    static int stir(int x) { for (int i = 0; i < 10000; i++) x = x * 31 + i; return x; }
    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("wait")) { System.out.println(); System.in.read(); return; }
        for (int i = 0; i < 20000; i++) total += stir(total);
        System.out.println(ProcessHandle.current().pid() + " " + arguments[0]);
    }
}
"""


@pytest.fixture(scope="module")
def python():
    names = [os.environ.get("SONDE_TEST_PYTHON", ""), "python3",
             *(f"python3.{minor}" for minor in range(12, 20)),
             *sorted(Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python"))]
    probe = "import sys; sys.activate_stack_trampoline; print(sys.executable)"
    for path in filter(None, map(shutil.which, names)):
        if (result := run(path, "-c", probe, status=None)).returncode == 0:
            return result.stdout.strip()
    pytest.skip("no Python 3.12 or later on PATH; set SONDE_TEST_PYTHON")


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Pot.java").write_text(JAVA)
    run(need("java"), "-m", "jdk.compiler/com.sun.tools.javac.Main", folder / "Pot.java")
    return ["java", "-cp", str(folder), "Pot"]


def script(interpreter, text):
    Path("pot").write_text(f"#!{interpreter}{text}")
    Path("pot").chmod(0o755)
    return "./pot"


def record(sonde, *command, flags=()):
    """Returns the notices and the stacks, having checked that nothing else has changed."""
    before = set(os.listdir())
    result = sonde("record", *SAMPLING, *flags, "--", *command, "a word")
    pid, argument = result.stdout.split(" ", 1)
    assert argument == "a word\n"
    assert set(os.listdir()) - before == {"perf.data"}
    assert not Path(f"/tmp/perf-{pid}.map").exists()
    notices = [line for line in result.stderr.splitlines() if "--no-runtime-support" in line]
    return notices, sonde("report", "--format", "folded", "--no-inline").stdout.splitlines()


def assert_named(outcome, function, root):
    notices, stacks = outcome
    assert len(notices) == 1
    assert any(function in stack and root in stack for stack in stacks), stacks


@pytest.mark.parametrize("direct", [True, False])
def test_node(sonde, direct):
    command = [need("node")] * direct + [script("/usr/bin/env node", JAVASCRIPT)]
    assert_named(record(sonde, *command), "stirThePot", ";_start;")


@pytest.mark.parametrize("direct", [True, False])
def test_python(sonde, python, direct):
    command = [python, "-I"] * direct + [script(python, PYTHON)]
    assert_named(record(sonde, *command), "py::stir_the_pot", ";_start;")


def test_java(sonde, java):
    assert_named(record(sonde, *java), "Pot.stir", "JavaMain")


def test_the_flag_leaves_the_command_alone(sonde):
    notices, stacks = record(sonde, need("node"), script("node", JAVASCRIPT),
                             flags=["--no-runtime-support"])
    assert notices == [] and not any("stirThePot" in stack for stack in stacks)
    assert "if its command is node" in sonde("report").stdout


def test_an_older_python_is_left_alone(sonde):
    Path("python3").write_text('#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.13 || echo $$ "$*"\n')
    Path("python3").chmod(0o755)
    assert record(sonde, "./python3")[0] == []


@contextmanager
def waiting(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid
    Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def attach(sonde, pid):
    return sonde("record", *SAMPLING, "-p", pid, "--duration", "10ms").stderr


def test_attaching_to_node_gives_the_remedy_only_if_it_is_needed(sonde):
    wait = ("-e", "console.log(); process.stdin.resume()")
    with waiting(need("node"), *wait) as pid:
        assert "node --perf-basic-prof" in attach(sonde, pid)
    with waiting("node", "--perf-basic-prof", *wait) as pid:
        assert "--perf-basic-prof" not in attach(sonde, pid)


def test_attaching_to_python_gives_the_remedy(sonde, python):
    with waiting(python, "-uc", "import sys; print(); sys.stdin.read()") as pid:
        assert "PYTHONPERFSUPPORT=1" in attach(sonde, pid)


def test_attaching_to_java_gives_the_remedy(sonde, java):
    with waiting(*java, "wait") as pid:
        assert f"jcmd {pid} Compiler.perfmap" in attach(sonde, pid)


def test_an_older_python_gets_a_warning(sonde):
    Path("python3").write_text("#!/bin/sh\necho Python 3.11.2\n")
    Path("python3").chmod(0o755)
    assert "only Python 3.12 and later" in sonde("record", *SAMPLING, "./python3").stderr
