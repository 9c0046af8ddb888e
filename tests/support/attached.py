"""Measuring a process that does its work on cue, so that no test races its workload."""
import subprocess
from contextlib import contextmanager
from subprocess import PIPE


def once_awaited(*command):
    """perf stat prints no interval if its command has ended by the time that it first looks."""
    return ("sh", "-c", 'until grep -q "^State:.S" /proc/$PPID/status; do :; done; exec "$@"', "sh",
            *map(str, command))


def cue(process):
    """Has a program that waits for a byte do its work once."""
    process.stdin.write(b"x")
    process.stdin.flush()
    assert process.stdout.readline() == b"done\n"


@contextmanager
def waiting(*command, **options):
    """A program that has printed its first line, and ends with its input."""
    with subprocess.Popen([str(word) for word in command], stdin=PIPE, stdout=PIPE,
                          **options) as process:
        assert process.stdout.readline()
        yield process


def attach(sonde, *arguments, **options):
    """Returns once nothing more can be missed. `said` is what it has printed until then."""
    process = sonde.start(*arguments, stderr=PIPE, text=True, **options)
    process.said = ""
    while "press Ctrl-C" not in process.said:
        line = process.stderr.readline()
        assert line, process.said
        process.said += line
    return process


def finish(recorder):
    """Stops what attach() started, and returns all that it printed."""
    recorder.terminate()
    said = recorder.said + recorder.communicate()[1]
    assert recorder.returncode == 0, said
    return said
