"""`sonde top`, on a process that takes a known number of page faults on cue."""
import os
import re
import signal
import subprocess

import pytest

from support.terminal import Terminal

pytestmark = pytest.mark.statistical

FAULTS = ("-e", "page-faults:u", "-c", 1, "--call-graph", "auto,2048", "-m", "4M", "-d", "100ms")


@pytest.fixture
def faulter(cc):
    """Two threads, which take 150 faults each in touch() on every cue."""
    program = cc("fault_on_cue.c", "-O0", "-g", "-pthread")
    with subprocess.Popen([program, "2", "150"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def cue(process):
    process.stdin.write(b"x")
    assert process.stdout.readline() == b"done\n"


@pytest.fixture
def top(sonde, faulter, scratch_directory):
    with Terminal() as terminal:
        terminal.start(sonde.path, "top", "-p", faulter.pid, *FAULTS, "--window", 0)
        terminal.wait_for(rf"\Apage-faults:u: 0 samples.* process {faulter.pid}")
        yield terminal


def test_live_counts(top, faulter):
    cue(faulter)
    top.wait_for_cursor(r" 300 \+ fault_on_cue .* touch")
    top.press("Enter")
    top.wait_for("<- worker")
    cue(faulter)
    top.wait_for(r" 600 - .* touch\n.*<- worker")

    top.press("a")
    top.wait_for(r"\(paused\)(.*\n)+.*touch in fault_on_cue: 600 samples")
    cue(faulter)
    top.press("q")
    top.wait_for(r" 900 - .* touch")

    top.press("z")
    top.wait_for("no samples")
    top.press("p")
    top.wait_for(r"\(paused\)")
    cue(faulter)
    assert ": 0 samples" in top.text()
    top.press("p")
    top.wait_for(r" 300 - .* touch")

    faulter.stdin.close()
    top.assert_restored(0)
    top.wait_for(r"% +300 +fault_on_cue .* touch")


@pytest.mark.parametrize("way", ["q", "C-c", "SIGTERM"])
def test_leaving_ends_sonde_and_not_the_process(top, faulter, way):
    os.kill(top.pid, signal.SIGTERM) if way == "SIGTERM" else top.press(way)
    top.assert_restored(0)
    cue(faulter)


def test_text_updates_forget_what_is_older_than_the_window(sonde, faulter):
    with sonde.start("top", "-p", faulter.pid, *FAULTS, "--window", "2s", stdout=subprocess.PIPE,
                     text=True) as top:
        def lines_until(pattern):
            lines = []
            for line in top.stdout:
                lines.append(line)
                if re.search(pattern, line):
                    return "".join(lines)
            pytest.fail("".join(lines))

        lines_until("^== The last")
        cue(faulter)
        lines_until(r" 300 .* touch")
        updates = lines_until(r": 0 samples")
        assert "\x1b" not in updates
        assert 2 <= float(re.findall(r"The last ([\d.]+) s", updates)[-1]) <= 2.2
        faulter.stdin.close()
        top.communicate()
    assert top.returncode == 0


def test_a_duration_is_the_time_covered(sonde, faulter):
    updates = sonde("top", "-p", faulter.pid, "-e", "cpu-clock", "--duration", "1.2s").stdout
    assert float(re.findall(r"The last ([\d.]+) s", updates)[-1]) == pytest.approx(1.3, abs=0.4)


def test_no_races_with_the_recorder(sonde_tsan, faulter):
    with sonde_tsan.start("top", "-p", faulter.pid, *FAULTS, "--window", 0, "--sort", "tid,sym",
                          stdout=subprocess.PIPE, text=True) as top:
        top.stdout.readline()
        cue(faulter)
        faulter.stdin.close()
        last = top.communicate()[0].split("== The last")[-1]
    assert top.returncode == 0
    assert len(re.findall(r" 150 +\d+ +touch", last)) == 2


@pytest.mark.parametrize("flags, status, message", [
    (["-p", 2**22 + 1], 1, str(2**22 + 1)), (["-d", 0], 2, "at least 50ms"),
    (["--sort", "sym_from"], 2, "report -b"),
    (["--target", "adb://a", "--target", "adb://b"], 2, "one --target"),
], ids=str)
def test_refusals(sonde, flags, status, message):
    assert message in sonde("top", *flags, status=status).stderr
