"""A command ends when it would alone, or when the user has asked for that, and at no other time."""
import os
import resource
import subprocess
import time

import pytest

from support.attached import cue
from support.remote import is_gone, size_of, wait_until
from support.tools import need, run

FAULTS = ("-e", "page-faults:u")


def small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))


@pytest.mark.parametrize("measuring", [
    ("record", *FAULTS, "-c", "1", "--call-graph", "none"),
    ("stat", "-I", "10", "-e", "page-faults:u," * 100, "-o", "perf.data"),
], ids=["record", "stat"])
def test_a_full_disk_ends_the_output_and_not_the_command(sonde, cc, measuring):
    program = cc("fault_on_cue.c", "-O0", "-pthread")
    with sonde.start(*measuring, "--", program, 1, 1000, preexec_fn=small_files,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        cue(process)
        wait_until(lambda: size_of("perf.data") == 20000)
        for _ in range(10):
            time.sleep(0.02)
            cue(process)
        assert b"File too large" in process.communicate()[1]
    assert process.returncode == 1


def test_the_duration_still_holds_after_a_full_disk(sonde, cc):
    faults = cc("known_faults.c", "-O0", "-pthread")
    result = sonde("record", *FAULTS, "-c", "1", "--duration", "1", "--", "sh", "-c",
                   f"{faults}; exec sleep 600", status=1, preexec_fn=small_files)
    assert "File too large" in result.stderr


@pytest.mark.parametrize("measuring", [("record", "--duration", "1"),
                                       ("stat", "--timeout", "1000")], ids=lambda words: words[0])
def test_the_time_limit_ends_a_command_that_ignores_sigterm_but_not_its_daemon(sonde, measuring):
    script = "trap '' TERM; sleep 600 & echo $!; setsid sleep 600 >&- 2>&- & echo $!; wait"
    child, daemon = map(int, sonde(*measuring, *FAULTS, "--", "sh", "-c", script).stdout.split())
    try:
        wait_until(lambda: is_gone(child))
        assert not is_gone(daemon)
    finally:
        os.kill(daemon, 9)


def test_a_command_that_takes_a_moment_over_sigterm_gets_it(sonde):
    script = "trap 'sleep 1; echo tidied; exit 0' TERM; while :; do sleep 0.1; done"
    result = sonde("record", *FAULTS, "--duration", "1", "--", "sh", "-c", script)
    assert result.stdout == "tidied\n"


def test_a_command_can_unmount_the_program_that_it_ran(sonde, cc):
    private = [need("unshare"), "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    os.mkdir("disk")
    if run(*private, "mount", "-t", "tmpfs", "none", "disk", status=None).returncode:
        pytest.skip("a mount namespace is not allowed here")
    script = (f"mount -t tmpfs none disk; cp {cc('named_code.c', '-O1')} disk/app\n"
              "for _ in 1 2 3 4 5 6; do disk/app; done; umount disk")
    sonde("record", "-e", "cpu-clock:u", "--", *private, "sh", "-ec", script)
    assert "main;exported " in sonde("report", "--format", "folded").stdout
