"""Python's functions and lines, read from outside, against programs that know their own answer."""
import os
import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
from support.runtimes import period_of, python_version, pythons, stacks
from support.tools import need, run

pytestmark = pytest.mark.statistical

CLOCK = ("-e", "cpu-clock", "-F", "991")
UNKNOWN = "[Python frames unknown]"

SHOP = """\
import sys, time
class Shop:
    def price(self):
        for _ in range(300): pass
    def score(self):
        for _ in range(100): pass
def mixed():
    for _ in range(3000): pass
    for _ in range(1000): pass
def work():
    shop, spent = Shop(), [0, 0]
    while sum(spent) < 1.4:
        for index, step in enumerate([shop.price, shop.score]):
            start = time.thread_time()
            for _ in range(23): step()
            spent[index] += time.thread_time() - start
    return spent[0] / sum(spent)
if sys.argv[1] == "wait":
    print(flush=True)
    while sys.stdin.read(1):
        open("share", "w").write(str(work()))
        print("done", flush=True)
elif sys.argv[1] == "lines":
    while time.thread_time() < 0.8: mixed()
else:
    open("share", "w").write(str(work()))
"""
PATHS = """\
import ctypes, random, sys, time
library = ctypes.PyDLL(sys.argv[1])
def relay(leaf): return leaf(4000)
paths = []
for number in range(8):
    exec(f"def path_{number}(): return relay(library.leaf_{number})")
    paths.append(globals()[f"path_{number}"])
while time.thread_time() < 0.8:
    for path in random.choices(paths, k=100): path()
"""
KINDS = """\
import asyncio, ctypes, os, sys, threading, time
def burn():
    end = time.thread_time() + 0.08
    while time.thread_time() < end:
        for _ in range(1000): pass
    return 0
def numbers():
    yield burn()
def from_generator(): return sum(numbers())
async def inner(): burn()
async def outer(): await inner()
def called_back(): return burn()
def to_c(): ctypes.CDLL(sys.argv[1]).call_back(ctypes.CFUNCTYPE(ctypes.c_long)(called_back))
def in_thread(): burn()
def in_child(): burn()
def größe(): burn()
def descend(depth): return descend(depth - 1) if depth else burn()
from_generator(); asyncio.run(outer()); to_c(); größe(); descend(499)
thread = threading.Thread(target=in_thread); thread.start(); thread.join()
if not os.fork(): in_child(); os._exit(0)
os.wait()
"""
WAITS = """\
import select, time
def long_wait(): time.sleep(0.3)
def short_waits():
    for _ in range(200): select.select([], [], [], 0.0005)
for step in long_wait, short_waits:
    start = time.monotonic_ns()
    step()
    print(time.monotonic_ns() - start)
"""
CALLER = """\
import time
def burn():
    while time.thread_time() < 0.15: pass
def descend(depth):
    if depth:
        return descend(depth - 1)
    burn()
descend(5)
"""
# Each function is freed before the next is made, which then tends to get the same addresses.
CHURN = """\
import time
def burn():
    end = time.thread_time() + 0.01
    while time.thread_time() < end: pass
for number in range(10, 50):
    names = {"burn": burn}
    exec(compile(f"def job_{number}(): burn()", "jobs", "exec"), names)
    names.pop(f"job_{number}")()
    print(time.monotonic())
"""


@pytest.fixture(params=pythons(), ids=lambda path: Path(path).parents[1].name)
def python(request):
    return request.param


@pytest.fixture(params=["ours", "unprivileged"])
def recorder(request, sonde_release):
    return sonde_release if request.param == "ours" else sonde_release.unprivileged()


@pytest.fixture
def leaves(cc):
    return cc("python_leaves.c", "-O1", "-shared", "-fPIC")


def script(text, name="shop.py"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def check_split(sonde):
    profile = stacks(sonde)
    price, score = (period_of(profile, "<module>", "work", name)
                    for name in ("Shop.price", "Shop.score"))
    assert price + score > 0.75 * period_of(profile)
    # Three times the standard error of 700 samples.
    assert price / (price + score) == pytest.approx(float(Path("share").read_text()), abs=0.05)


@pytest.mark.alone
def test_a_split_by_function_through_a_wrapper_and_under_another_name(sonde, python):
    os.symlink(python, "worker")
    sonde("record", *CLOCK, "--", "sh", "-c", f"taskset 1 ./worker {script(SHOP)} run; true")
    check_split(sonde)
    first = sonde.json("report")["events"][0]["rows"][0]
    assert (first["sym"], first["dso"]) == ("Shop.price", "shop.py")


@pytest.mark.alone
def test_a_split_by_function_when_attached(sonde, python):
    with waiting(python, script(SHOP), "wait") as process:
        recording = attach(sonde, "record", *CLOCK, "-p", process.pid)
        cue(process)
        assert "warning" not in finish(recording)
    check_split(sonde)


@pytest.mark.alone
def test_a_split_by_line_is_the_same_in_every_view(sonde, python):
    sonde("record", *CLOCK, "--", python, script(SHOP), "lines")
    rows = sonde.json("report", "--sort", "srcline", "-S", "mixed")["events"][0]["rows"]
    by_line = {row["srcline"]: row["samples"] for row in rows}
    assert by_line["shop.py:8"] / sum(by_line.values()) == pytest.approx(0.75, abs=0.06)

    (function,) = sonde.json("annotate", "mixed")["functions"]
    lines = {f"shop.py:{line['line']}": line["samples"] for line in function["lines"]}
    assert {line: count for line, count in lines.items() if count} == by_line
    listing = sonde("annotate", "mixed").stdout
    assert re.search(r"\d% +\d+ +[\d.]+% +8 +for _ in range\(3000\)", listing)

    os.utime("shop.py", (2e9, 2e9))
    assert "range(3000)" not in sonde("annotate", "mixed").stdout


@pytest.mark.alone
@pytest.mark.parametrize("is_busy", [False, True])
def test_short_calls_in_random_order_get_their_own_callers(recorder, leaves, is_busy):
    with ExitStack() as hogs:
        for _ in range(os.cpu_count() * is_busy):
            hogs.callback(hogs.enter_context(subprocess.Popen(["sha1sum", "/dev/zero"])).kill)
        recorder("record", *CLOCK, "--", pythons()[0], script(PATHS), leaves)
    profile = stacks(recorder)
    taken = sum(period_of(profile, f"leaf_{number}") for number in range(8))
    right = sum(period_of(profile, "<module>", f"path_{number}", "relay", f"leaf_{number}")
                for number in range(8))
    unknown = sum(period_of(profile, UNKNOWN, f"leaf_{number}") for number in range(8))
    assert taken - right - unknown < 0.005 * taken
    assert is_busy or right > 0.8 * taken


def test_reports_repeat_the_warning_about_unread_frames(sonde_release):
    recorded = sonde_release("record", "-e", "page-faults", "-c", "1", "-m", "32M", "--",
                             pythons()[0], "-c", "import time; time.sleep(0.3); b'x' * 10_000_000")
    assert UNKNOWN in recorded.stderr
    assert any(UNKNOWN in each for each in sonde_release.json("report")["quality"]["warnings"])


@pytest.mark.alone
def test_every_kind_of_call_is_in_its_place(sonde_release, python, leaves):
    sonde_release("record", *CLOCK, "--", python, script(KINDS), leaves)
    profile = stacks(sonde_release)
    for callers in [("<module>", "from_generator", "numbers"), ("<module>", "outer", "inner"),
                    ("<module>", "to_c", "call_back", "called_back"), ("<module>", "größe"),
                    ("Thread.run", "in_thread"), ("<module>", "in_child"),
                    ("<module>", *["descend"] * 500)]:
        assert period_of(profile, *callers, "burn") > 30e6, callers[:4]
    assert not period_of(profile, "<module>", *["descend"] * 501)
    assert not period_of(profile, "[truncated]", "descend")


def test_machinery_is_shown_on_request_and_perf_reads_the_native_frames(sonde, python):
    sonde("record", *CLOCK, "--", python, script(SHOP), "lines")
    folded, unfolded = stacks(sonde), stacks(sonde, "--machinery")
    assert not period_of(folded, "mixed", "_PyEval_EvalFrameDefault")
    assert period_of(unfolded, "Py_RunMain", "<module>", "mixed") == period_of(folded, "mixed") > 0
    assert period_of(unfolded, "mixed", "_PyEval_EvalFrameDefault")
    theirs = run(need("perf"), "script", "-F", "period,ip,sym", "--no-inline")
    assert "Py_RunMain" in theirs.stdout and not theirs.stderr


def test_names_go_with_the_file_through_a_pipe_and_a_pack(sonde):
    piped = sonde("record", *CLOCK, "-o", "-", "--", pythons()[0], script(SHOP), "lines",
                  text=False)
    Path("perf.data").write_bytes(piped.stdout)
    expected = sonde("report", "--format", "folded").stdout
    assert ";mixed " in expected
    assert sonde("report", "--format", "folded", "-i", "-", input=piped.stdout,
                 text=False).stdout.decode() == expected
    sonde("pack", "-o", "shop.pack")
    assert sonde("report", "--format", "folded", "-i", "shop.pack").stdout == expected


def test_a_function_that_is_freed_does_not_name_the_next(sonde, python):
    ends = sonde("record", *CLOCK, "--", python, script(CHURN)).stdout.split()
    samples = [(float(sample.split(":")[0]), int(job[1]))
               for sample in sonde("script", "-F", "time,ip,sym").stdout.split("\n\n")
               if (job := re.search(r"job_(\d+)", sample))]
    assert len(samples) > 100
    assert all(10 + sum(float(end) < time for end in ends) == job for time, job in samples)


@pytest.mark.alone
def test_waits_are_under_the_functions_that_waited(recorder):
    lengths = recorder("record", "--off-cpu", "--", pythons()[0], script(WAITS)).stdout.split()
    profile = stacks(recorder)
    assert period_of(profile, "<module>", "long_wait") == pytest.approx(int(lengths[0]), rel=0.05)
    assert period_of(profile, "<module>", "short_waits") == pytest.approx(int(lengths[1]), rel=0.3)


def test_the_program_is_started_as_it_is_and_gets_no_signal(sonde, python):
    probe = """if True:
        import os, signal, sys, time
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while time.thread_time() < 0.2: pass
        tracer = [line for line in open("/proc/self/status") if "Tracer" in line]
        print(sys.flags, os.environ, signal.sigpending(), tracer)"""
    result = sonde("record", *CLOCK, "--", python, "-c", probe, env=os.environ)
    assert result.stdout == run(python, "-c", probe, env=os.environ).stdout


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_the_program_runs_on_without_the_recorder(sonde, how):
    with waiting(pythons()[0], script(SHOP), "wait") as process:
        recording = attach(sonde, "record", *CLOCK, "-p", process.pid)
        recording.send_signal(how)
        cue(process)
        recording.kill()
        recording.communicate()


@pytest.mark.alone
def test_switches_are_not_counted_that_reading_would_add(sonde):
    sonde("record", "-e", "cpu-clock,context-switches/period=1/", "-F", 1987, "--", pythons()[0],
          script(SHOP), "lines")
    clock, switches = sonde.json("report")["events"]
    assert switches["samples"] < clock["samples"] * 0.7


def test_trampolines_do_not_name_a_function_twice(sonde, python):
    if python_version(python) < (3, 12):
        python = pythons()[-1]
    if python_version(python) < (3, 12):
        pytest.skip("no Python 3.12 or later; set SONDE_TEST_PYTHONS")
    result = sonde("record", *CLOCK, "--", python, "-X", "perf", "-c",
                   "import os; print(os.getpid())\n" + SHOP, "lines")
    os.unlink(f"/tmp/perf-{result.stdout.strip()}.map")
    profile = stacks(sonde)
    assert period_of(profile, "<module>", "mixed") > 0.5 * period_of(profile)
    assert not [stack for stack, _ in profile if "mixed" in stack and "py::" in str(stack)]


def test_another_users_process_cannot_have_a_secret_shown_as_its_source(sonde):
    if os.geteuid():
        pytest.skip("takes root")
    Path("secret").write_text("the password\n")
    os.chmod("secret", 0o600)
    program = ("import time; exec(compile('while time.thread_time() < 0.2: pass', "
               f"{str(Path('secret').resolve())!r}, 'exec'))")
    sonde("record", *CLOCK, "--", "/usr/bin/python3", "-c", program)
    assert "the password" in sonde("annotate", "--full", "<module>").stdout
    with waiting("/usr/bin/python3", "-uc",
                 f"import sys; print(); sys.stdin.read(1); {program}; "
                 "print('done'); sys.stdin.read()",
                 user=65534) as process:
        recording = attach(sonde, "record", *CLOCK, "-p", process.pid)
        cue(process)
        finish(recording)
    result = sonde("annotate", "--full", "<module>")
    assert "secret:1" in result.stdout and "the password" not in result.stdout


def test_the_flag_leaves_only_native_frames(sonde):
    sonde("record", *CLOCK, "--no-runtime-support", "--", pythons()[0], script(SHOP), "lines")
    profile = stacks(sonde)
    assert period_of(profile, "_PyEval_EvalFrameDefault") and not period_of(profile, "mixed")


def test_a_runtime_that_is_not_read_gets_one_notice(sonde):
    busy = "perl -e '1 while (times)[0] < 0.1'"
    said = sonde("record", *CLOCK, "--", "sh", "-c", f"{busy}; {busy}").stderr
    assert said.count("is Perl, and only its native frames are shown") == 1


def test_an_unknown_version_gets_one_notice(sonde, cc):
    program = cc("python_future.c", "-O1", "-rdynamic")
    assert sonde("record", *CLOCK, "--", program).stderr.count("it is a newer release") == 1
    assert period_of(stacks(sonde), "main", "PyEval_EvalFrameEx")


@pytest.mark.parametrize("first_line", [None, "#!/usr/bin/python3", "#!/usr/bin/env python3"])
def test_the_default_rate_is_lower_for_python(sonde, first_line):
    os.chmod(script(f"{first_line}\nimport time\nwhile time.thread_time() < 0.05: pass"), 0o755)
    sonde("record", "-e", "cpu-clock", "--", *["python3"] * (not first_line), "./shop.py",
          env=os.environ | {"PATH": "/usr/bin"})
    assert str(10**9 // 199) in sonde("script", "-G", "-F", "period").stdout.split()


def test_behind_a_wrapper_the_rate_is_lower_while_python_runs(sonde):
    script("import time\nwhile time.thread_time() < 0.5: pass")
    native = "perl -e '1 while (times)[0] < 0.5'"
    sonde("record", "-e", "cpu-clock", "--", "sh", "-c",
          f"{pythons()[0]} shop.py; sleep 0.3; {native}")
    rows = {row["comm"][:4]: row
            for row in sonde.json("report", "--sort", "comm")["events"][0]["rows"]}
    assert rows["pyth"]["period"] == pytest.approx(0.5e9, rel=0.2)
    assert rows["pyth"]["samples"] < 0.5 * rows["perl"]["samples"]


def test_a_module_is_named_with_its_package(sonde, python):
    for name in "shop/__init__.py", "shop/models.py", "shop/cart/models.py":
        Path("sources", name).parent.mkdir(parents=True, exist_ok=True)
        script("import time\nend = time.thread_time() + 0.05\n"
               "while time.thread_time() < end: pass", f"sources/{name}")
    sonde("record", *CLOCK, "--", python, "-c", "import shop.models, shop.cart.models",
          env=os.environ | {"PYTHONPATH": "sources"})
    rows = sonde.json("report", "--children", "--sort", "dso")["events"][0]["rows"]
    assert {"shop/__init__.py", "shop/models.py", "shop/cart/models.py"} <= \
        {row["dso"] for row in rows}


def test_a_line_is_annotated_with_what_it_calls(sonde):
    sonde("record", *CLOCK, "--", pythons()[0], script(CALLER))
    (function,) = sonde.json("annotate", "descend")["functions"]
    children = {line["line"]: line["children"]["period"] for line in function["lines"]
                if "children" in line}
    profile = stacks(sonde)
    assert children[6] == period_of(profile, "descend", "descend") > 0
    assert children[7] >= period_of(profile, "descend", "burn") > 0
    assert re.search(r"\d% +7 +burn\(\)", sonde("annotate", "descend").stdout)
