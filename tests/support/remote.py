"""What the tests of --target share, whether the device is emulated or this machine in disguise."""
import socket
import time
from contextlib import suppress
from pathlib import Path

from support.faults import read_folded

EVERY_FAULT = ("-e", "page-faults:u", "-c", "1", "--call-graph", "auto,1024")
AWKWARD_WORDS = ["two words", "it's", '"q"', "$(touch made)", "`id`", "", "a\nb", "*", "\\", "é;"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def size_of(path):
    """0 while it is not there."""
    with suppress(FileNotFoundError):
        return Path(path).stat().st_size
    return 0


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def stacks(sonde, path="perf.data", *flags):
    return read_folded(
        sonde("report", "-i", path, "--format", "folded", "--weight", "samples", *flags).stdout)


def count_under(sonde, *frames, path="perf.data"):
    """Samples whose stacks end with these frames."""
    return sum(count for stack, count in stacks(sonde, path).items()
               if stack[-len(frames):] == frames)


def check_known_faults(sonde, path="perf.data"):
    """The recording has every fault of programs/known_faults.c under its whole stack."""
    assert count_under(sonde, "main", "first", "touch", path=path) == 300
    assert count_under(sonde, "main", "descend", "descend", "descend", "touch", path=path) == 200
    assert count_under(sonde, "worker", "touch", path=path) == 100


def stop_runs(folder):
    """Those that a test has left going below `folder`, on this machine."""
    for name in folder.glob(".sonde-*/runs/*/socket"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control, suppress(OSError):
            control.connect(b"\0" + name.read_bytes())
            control.send(b"\0")


def states(sonde, target, *flags):
    runs = sonde.json("remote", "status", "--target", target, *flags)["runs"]
    return {run["label"]: run["state"] for run in runs}
