"""Node.js and Java have their functions named, and they and Python run as they would alone."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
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
        if (arguments[0].equals("wait")) {
            for (System.out.println(); System.in.read() >= 0; System.out.println("done"))
                for (int i = 0; i < 20000; i++) total += stir(total);
            return;
        }
        for (int i = 0; i < 20000; i++) total += stir(total);
        System.out.println(ProcessHandle.current().pid() + " " + arguments[0]);
    }
}
"""
# Each phase has code of its own, which is dead once the phase is over. It prints when that was.
CHURN = """
import java.util.function.IntUnaryOperator;
public class Churn {
    public static void main(String[] arguments) throws Exception {
        java.net.URL[] here = { new java.io.File(".").toURI().toURL() };
        for (int phase = 0; phase < 12; phase++) {
            Class<?> type = new java.net.URLClassLoader(here, null).loadClass("Phase" + phase);
            IntUnaryOperator work = (IntUnaryOperator) type.getConstructor().newInstance();
            for (int i = 0; i < 6000; i++) work.applyAsInt(i);
            System.out.println(System.nanoTime());
            type = null;
            work = null;
            System.gc();
            System.gc();
        }
    }
}
"""
PHASE = """
public class Phase%d implements java.util.function.IntUnaryOperator {
    public int applyAsInt(int x) { for (int i = 0; i < 10000; i++) x = x * 31 + i; return x; }
}
"""
WORKERS = """
const { Worker, isMainThread } = require("worker_threads");
if (isMainThread) new Worker(__filename, { execArgv: process.execArgv, env: { ...process.env } });
else console.log(JSON.stringify(process.execArgv));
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


def test_python_is_started_as_it_is_and_a_warning_says_why(sonde, python):
    probe = "import os, sys; print(sys.orig_argv, os.environ, sys.is_stack_trampoline_active())"
    result = sonde("record", *SAMPLING, "--", python, "-c", probe, env=os.environ)
    assert result.stdout == run(python, "-c", probe, env=os.environ).stdout
    assert "PYTHONPERFSUPPORT=1" in result.stderr


def test_python_has_names_if_the_user_switches_them_on(sonde, python):
    result = sonde("record", *SAMPLING, "--", script(python, PYTHON), "word",
                   env=os.environ | {"PYTHONPERFSUPPORT": "1"})
    os.unlink(f"/tmp/perf-{result.stdout.split()[0]}.map")
    assert "PYTHONPERFSUPPORT" not in result.stderr
    assert "py::stir_the_pot" in sonde("report", "--format", "folded").stdout


def test_a_worker_of_node_starts_and_leaves_no_log(sonde):
    Path("app.js").write_text(WORKERS)
    assert sonde("record", *SAMPLING, "--", need("node"), "app.js").stdout == "[]\n"
    assert sorted(os.listdir()) == ["app.js", "perf.data"]


def test_a_child_of_node_is_named_and_leaves_nothing_in_its_folder(sonde):
    os.mkdir("inner")
    Path("child.js").write_text(JAVASCRIPT)
    parent = ("require('child_process').execSync('node ../child.js ' + JSON.stringify("
              "process.argv[1]), { cwd: 'inner', stdio: 'inherit' })")
    assert_named(record(sonde, need("node"), "-e", parent), "stirThePot", ";_start;")
    assert os.listdir("inner") == []


def test_node_keeps_the_options_and_the_log_that_the_user_asks_for(sonde):
    result = sonde("record", *SAMPLING, "--", need("node"), "--prof", "-p", "Error.stackTraceLimit",
                   env=os.environ | {"NODE_OPTIONS": "--stack-trace-limit=77"})
    assert result.stdout == "77\n"
    (log,) = Path().glob("isolate-*.log")
    assert "profiler,begin" in log.read_text()


def test_node_prints_no_log_where_it_cannot_create_one(sonde):
    result = sonde("record", *SAMPLING, "-o", Path.cwd() / "perf.data", "--", need("node"), "-p",
                   "6 * 7", cwd="/proc")
    assert result.stdout == "42\n" and "--logfile=/dev/null" in result.stderr


def test_node_loads_its_startup_snapshot(sonde):
    Path("setup.js").write_text("globalThis.answer = 42")
    Path("main.js").write_text("console.log(globalThis.answer)")
    run(need("node"), "--snapshot-blob", "blob", "--build-snapshot", "setup.js")
    result = sonde("record", *SAMPLING, "--", "node", "--snapshot-blob", "blob", "main.js")
    assert result.stdout == "42\n"


def test_java(sonde, java):
    assert_named(record(sonde, *java), "int Pot.stir(int)", "JavaMain")


@pytest.mark.parametrize("flag", ["-XX:MaxHeapSise=64m", "-XX:+PrintInlining"])
def test_java_refuses_the_flags_that_it_refuses_alone(sonde, flag):
    alone = run(need("java"), flag, "-version", status=1)
    recorded = sonde("record", *SAMPLING, "--", "java", flag, "-version", status=1)
    assert alone.stderr in recorded.stderr


def test_java_methods_have_the_names_that_the_jvm_gives_them(sonde, java):
    with waiting(java[0], "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", *java[1:],
                 "wait") as process:
        recorder = attach(sonde, "record", *SAMPLING, "-p", process.pid)
        cue(process)
        assert "-XX:+PreserveFramePointer" in finish(recorder)
    own_map = Path(f"/tmp/perf-{process.pid}.map")
    expected = {line.split(" ", 2)[2] for line in own_map.read_text().splitlines()}
    own_map.unlink()
    (saved,) = Path(os.environ["SONDE_CACHE"]).glob(f"v1/jit-map/*-{process.pid:x}-0")
    read = {line.split(" ", 2)[2] for line in saved.read_text().splitlines() if line[0] != "#"}
    assert len(expected - read) < len(expected) / 20, expected - read
    hottest = sonde.json("report", "--sort", "sym")["events"][0]["rows"][0]
    assert hottest["sym"] == "int Pot.stir(int)"


def test_java_code_that_is_freed_keeps_its_name(sonde):
    sources = {"Churn": CHURN} | {f"Phase{number}": PHASE % number for number in range(12)}
    for name, text in sources.items():
        Path(f"{name}.java").write_text(text)
    run(need("java"), "-m", "jdk.compiler/com.sun.tools.javac.Main", *Path().glob("*.java"))
    result = sonde("record", *SAMPLING, "--call-graph", "none", "--", "java",
                   "-XX:ReservedCodeCacheSize=3m", "-cp", ".", "Churn")
    ends = [int(word) / 1e9 for word in result.stdout.split()]
    samples = re.findall(r"([\d.]+): .*Phase(\d+)\.applyAsInt",
                         sonde("script", "-F", "time,ip,sym").stdout)
    assert {int(phase) for _, phase in samples} == set(range(12))
    assert all(sum(end < float(time) for end in ends) == int(phase) for time, phase in samples)


def test_the_flag_leaves_the_command_alone(sonde):
    notices, stacks = record(sonde, need("node"), script("node", JAVASCRIPT),
                             flags=["--no-runtime-support"])
    assert notices == [] and not any("stirThePot" in stack for stack in stacks)
    assert "if its command is node" in sonde("report").stdout


def warnings_for(sonde, process):
    return sonde("record", *SAMPLING, "-p", process.pid, "--duration", "10ms").stderr


def test_attaching_to_node_gives_the_remedy_only_if_it_is_needed(sonde):
    wait = ("-e", "console.log(); process.stdin.resume()")
    with waiting(need("node"), *wait) as process:
        assert "node --perf-basic-prof" in warnings_for(sonde, process)
    with waiting("node", "--perf-basic-prof", *wait) as process:
        assert "--perf-basic-prof" not in warnings_for(sonde, process)
    os.unlink(f"/tmp/perf-{process.pid}.map")


def test_attaching_to_python_gives_the_remedy(sonde, python):
    with waiting(python, "-uc", "import sys; print(); sys.stdin.read()") as process:
        assert "PYTHONPERFSUPPORT=1" in warnings_for(sonde, process)
