"""Java's methods and lines, read from outside, against programs that know their own answer."""
import functools
import os
import re
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from support.attached import attach, cue, finish, waiting
from support.runtimes import period_of, stacks
from support.tools import ROOT, need, run

pytestmark = pytest.mark.statistical

CLOCK = ("-e", "cpu-clock:u", "-F", "2999")
# For deep stacks.
SLOW_CLOCK = ("-e", "cpu-clock:u", "-F", "499")
SOURCES = ROOT / "tests/programs/java"
INTERPRETED = ("-Xint",)
COMPILED = ("-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,known.*::*",
            "-XX:CompileCommand=compileonly,java.lang.Thread::sleep*")
C1 = ("-XX:TieredStopAtLevel=1",)
NOT_INLINED = ("-XX:-Inline",)
# Whether the work is inlined among all the other kinds would depend on the machine's speed.
APART = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,known.Known::split")
# No safepoint is left in a counted loop.
SERIAL = ("-XX:+UseSerialGC",)
DESCRIBED = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")

JNI = """
#include <jni.h>
static volatile long state;
__attribute__((noipa)) static void native_work(int turns)
{
    for (int i = 0; i < turns; i++) state = (state + i) % 1009;
}
JNIEXPORT void JNICALL Java_known_Known_down(JNIEnv *env, jclass type, jint turns)
{
    native_work(turns);
    (*env)->CallStaticVoidMethod(env, type, (*env)->GetStaticMethodID(env, type, "up", "()V"));
    state++;
}
"""


def release_in(path):
    return "".join(re.findall(r"\d+", path)[:1])


def javas():
    """$SONDE_TEST_JAVAS, or else those that are installed, in the order of their releases."""
    if listed := os.environ.get("SONDE_TEST_JAVAS"):
        return listed.split(":")
    found = {str(path.resolve()) for path in Path("/usr/lib/jvm").glob("*/bin/java")}
    return sorted(found, key=lambda path: int(release_in(path) or 0)) or ["java"]


# Unless JVMs are asked for, most tests take only the newest.
TESTED = javas() if "SONDE_TEST_JAVAS" in os.environ else javas()[-1:]
with_each_java = pytest.mark.parametrize("any_java", javas(), ids=release_in, indirect=True)


@functools.cache
def version_of(java):
    return int(re.search(r'version "(?:1\.)?(\d+)', run(need(java), "-version").stderr)[1])


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    javac = Path(need("javac")).resolve()
    run(javac, "--release", "8", "-d", folder, *SOURCES.glob("*.java"))
    headers = javac.parents[1] / "include"
    run(need("cc"), "-O2", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux", "-o",
        folder / "libjni_calls.so", "-xc", "-", input=JNI)
    return folder


@pytest.fixture(params=TESTED, ids=release_in)
def any_java(request, classes):
    # With -Xbatch, how far the compilers get does not depend on how busy the machine is.
    return [need(request.param), "-Xbatch", "-cp", classes, f"-Djava.library.path={classes}"]


@pytest.fixture
def java(any_java):
    if version_of(any_java[0]) < 11:
        pytest.skip("its stacks are not read")
    return any_java


@pytest.fixture(params=["ours", "unprivileged"])
def recorder(request, sonde_release):
    return sonde_release if request.param == "ours" else sonde_release.unprivileged()


def record(sonde, java, work, *flags, warm_ms=250, run_ms=300, sampling=CLOCK):
    """The stacks of the work, with short names."""
    with waiting(*java, *flags, "known.Known", work, warm_ms, run_ms) as process:
        recorder = attach(sonde, "record", *sampling, "-p", process.pid)
        cue(process)
        finish(recorder)
    return shortened(stacks(sonde))


def shortened(profile):
    return [([re.sub(r"known\.Known[.$]", "", frame) for frame in stack], period)
            for stack, period in profile]


def main_thread(profile):
    return [(stack, period) for stack, period in profile
            if stack[0] == "java" and not stack[-1].startswith("[not sampled")]


def share_of(profile, *frames):
    return period_of(profile, *frames) / period_of(profile)


def line_of(text):
    lines = (SOURCES / "Known.java").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def self_by_line(sonde):
    rows = sonde.json("report", "--sort", "srcline")["events"][0]["rows"]
    return {row["srcline"]: row["period"] for row in rows}


def assert_split(profile):
    major, minor = (period_of(profile, "main", "split", "handle", name)
                    for name in ("major", "minor"))
    assert major + minor > 0.9 * period_of(profile, "split")
    assert major / (major + minor) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("flags", [(), NOT_INLINED, SERIAL, DESCRIBED],
                         ids=["inlined", "called", "serial", "described"])
def test_time_is_split_by_method(sonde, java, flags):
    assert_split(record(sonde, java, "split", *APART, *flags, run_ms=1600))


@with_each_java
def test_a_jvm_is_found_behind_a_script(sonde, java):
    Path("start").write_text('#!/bin/sh\necho | "$@"\n')
    Path("start").chmod(0o755)
    sonde("record", *CLOCK, "--", "./start", *java, *APART, "known.Known", "split", 0, 1600)
    assert_split(shortened(stacks(sonde)))


@pytest.mark.parametrize("flags", [(), INTERPRETED], ids=["compiled", "interpreted"])
def test_time_is_split_by_line(sonde, java, flags):
    profile = record(sonde, java, "lines", *flags, run_ms=1600)
    lines = self_by_line(sonde)
    major, minor = (lines[f"Known.java:{line_of(text)}"] for text in ("major line", "minor line"))
    assert major + minor > 0.9 * period_of(profile, "step")
    assert major / (major + minor) == pytest.approx(0.75, abs=0.03)
    assert ("DebugNonSafepoints" in sonde("annotate").stderr) == (flags != INTERPRETED)


def test_code_that_cannot_be_placed_is_marked(sonde, java):
    profile = record(sonde, java, "traceless")
    assert share_of(main_thread(profile), "traceless", "[traceless or what it inlines]") > 0.9


@pytest.mark.parametrize("work, flags", [
    ("paths", ()), ("calls", NOT_INLINED), ("calls", INTERPRETED), ("calls", C1 + NOT_INLINED),
    ("calls", ("-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,known.Known::hop*")),
], ids=["inlined", "compiled", "interpreted", "c1", "mixed"])
def test_stacks_are_whole_and_possible(sonde, java, work, flags):
    owner, middle, inner = {"paths": ("Path", "middle", "inner"),
                            "calls": ("Hop", "hop", "land")}[work]
    paths = [["main", "run", "step", work, f"{owner}{n}.outer", f"{middle}{n}", f"{inner}{n}"]
             for n in range(4)]
    whole = wrong = 0
    profile = main_thread(record(sonde, java, work, *flags, warm_ms=150))
    for stack, period in profile:
        own = [frame for frame in stack if any(frame in path for path in paths)]
        if "[truncated]" not in stack and own:
            whole += period
            wrong += period * all(own != path[:len(own)] for path in paths)
    assert whole > 0.95 * period_of(profile)
    assert wrong < 0.005 * whole
    assert all(period_of(profile, f"{owner}{n}.outer") for n in range(3))


@pytest.mark.parametrize("flags", [(), INTERPRETED], ids=["compiled", "interpreted"])
def test_a_deep_stack_is_whole(sonde, java, flags):
    profile = main_thread(record(sonde, java, "deep", *flags, sampling=SLOW_CLOCK))
    working = [(stack, period) for stack, period in profile if stack[-1] == "inner0"]
    assert period_of(working, "main", *["descend"] * 500) > 0.95 * period_of(working) > 0
    assert not period_of(profile, *["descend"] * 501)
    assert share_of(profile, "main") > 0.95


@pytest.mark.parametrize("flags", [(), INTERPRETED], ids=["compiled", "interpreted"])
@with_each_java
def test_native_code_is_called_and_calls_back(sonde, java, flags):
    profile = main_thread(record(sonde, java, "jni", *flags))
    native = ("JavaMain", "main", "step", "down", "Java_known_Known_down")
    shares = share_of(profile, *native, "native_work"), share_of(profile, *native, "up", "inner0")
    assert min(shares) > 0.05 and sum(shares) > 0.9


def test_the_jvm_is_folded_into_the_method_that_calls_it(sonde, java):
    profile = main_thread(record(sonde, java, "runtime"))
    assert share_of(profile, "main", "run") > 0.95
    assert not any("MemAllocator::allocate" in stack for stack, _ in profile
                   if "runtime" in stack and "fail" not in stack)
    assert period_of(profile, "fail", "java.lang.Throwable.fillInStackTrace")
    assert period_of(shortened(stacks(sonde, "--machinery")), "runtime", "MemAllocator::allocate")


def test_the_jvms_stubs_have_its_names(sonde, java):
    sonde("record", *CLOCK, "--", *java, *NOT_INLINED, "known.Known", "calls", 300, 0, input="")
    assert period_of(stacks(sonde, "--machinery"), "vtable chunks")


@with_each_java
def test_a_deoptimised_frame_keeps_its_method_and_line(sonde, java):
    profile = record(sonde, java, "deopt", "-XX:CompileCommand=quiet",
                     "-XX:CompileCommand=dontinline,known.Known::subclass", run_ms=1)
    assert period_of(profile, "main", "invalidated", "subclass", "inner0") == \
        period_of(profile, "inner0") > 0
    assert f"Known.java:{line_of('waiting line')}" in sonde("script", "-F", "ip,sym,srcline").stdout


def test_a_virtual_thread_is_shown_on_its_carrier(sonde, java):
    if version_of(java[0]) < 21:
        pytest.skip("it has no virtual threads")
    profile = record(sonde, java, "virtual", warm_ms=1, run_ms=1, sampling=SLOW_CLOCK)
    assert period_of(profile, "java.util.concurrent.ForkJoinPool.runWorker",
                     "jdk.internal.vm.Continuation.run", "paths") > \
        0.95 * period_of(profile, "paths") > 0
    whole = period_of(profile, *["yielding"] * 300, "paths")
    resumed = period_of(profile, "jdk.internal.vm.Continuation.run", "[Java frames on the heap]",
                        "paths")
    assert whole and resumed and whole + resumed > 0.95 * period_of(profile, "paths")


def test_a_lambda_has_the_same_name_in_every_run(sonde, java):
    assert period_of(record(sonde, java, "lambda", warm_ms=50), "step", "$Lambda.run", "inner0")


@pytest.mark.parametrize("flags", [COMPILED, INTERPRETED], ids=["compiled", "interpreted"])
def test_a_wait_has_its_stack(recorder, java, flags):
    recorder("record", "--off-cpu", "--", *java, *flags, "known.Known", "nap", 1, 0, input="")
    profile = shortened(stacks(recorder))
    assert period_of(profile, "main", "nap", "java.lang.Thread.sleep") > 0.45e9


def read_phases(sonde, output):
    """For each sample in a phase's class: that phase, and the one that ran at the time."""
    ends = [int(word) / 1e9 for word in output.split()]
    samples = re.findall(r"([\d.]+):\s+(?:\w+ \[.*\s+)?\w+ .*Phase(\w)\.applyAsInt",
                         sonde("script", "-F", "time,ip,sym").stdout)
    return {(ord(letter) - ord("A"), sum(end < float(taken) for end in ends))
            for taken, letter in samples}


def phases(sonde, java, *flags):
    return read_phases(sonde, sonde("record", *CLOCK, *flags, "--", *java, "known.Churn").stdout)


@pytest.mark.parametrize("flags", [(), INTERPRETED], ids=["compiled", "interpreted"])
def test_code_and_methods_that_are_freed_lend_their_names_to_no_others(sonde, java, flags):
    found = phases(sonde, [*java, *flags])
    # A phase that is over before it is read has no name.
    assert found <= {(phase, phase) for phase in range(8)} and len(found) >= 4


@pytest.mark.parametrize("flags", [(), INTERPRETED, ("-XX:-UsePerfData",)],
                         ids=["compiled", "interpreted", "uncounted"])
def test_code_that_was_never_seen_does_not_get_its_successors_name(sonde, java, flags):
    with sonde.start("record", *SLOW_CLOCK, "--", *java, *flags, "known.Churn",
                     stdout=PIPE) as recorder:
        output = b""
        # The recorder sleeps through whole phases, and wakes in the next.
        for phase in range(8):
            output += recorder.stdout.readline()
            time.sleep(0.04 * (phase % 2))
            recorder.send_signal(signal.SIGCONT if phase % 2 else signal.SIGSTOP)
    assert read_phases(sonde, output) <= {(phase, phase) for phase in range(8)}
    assert period_of(stacks(sonde), "[Java frames unknown]")


def test_without_stack_copies_freed_code_keeps_its_name(sonde, any_java):
    # The code cache is looked at only now and then, which dates a name no closer.
    assert phases(sonde, [*any_java, "-Dpause=200"], "--call-graph", "none") == \
        {(n, n) for n in range(8)}


def test_without_stack_copies_code_is_named_as_the_jvm_names_it(sonde, java):
    if version_of(java[0]) < 17:
        pytest.skip("it writes no map")
    with waiting(*java, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "known.Known",
                 "paths", 200, 200) as process:
        recorder = attach(sonde, "record", *CLOCK, "--call-graph", "fp", "-p", process.pid)
        cue(process)
        finish(recorder)
    own_map = Path(f"/tmp/perf-{process.pid}.map")
    expected = {line.split(" ", 2)[2] for line in own_map.read_text().splitlines()}
    own_map.unlink()
    (saved,) = Path(os.environ["SONDE_CACHE"]).glob(f"v1/jit-map/*-{process.pid:x}-0")
    read = {line.split(" ", 2)[2] for line in saved.read_text().splitlines() if line[0] != "#"}
    assert len(expected - read) < len(expected) / 20, expected - read


def test_an_old_release_gets_one_notice(sonde, any_java):
    result = sonde("record", *CLOCK, "--", *any_java, "known.Known", "split", 300, 0, input="")
    assert result.stderr.count("JDK 11 to 25") == (version_of(any_java[0]) < 11)
