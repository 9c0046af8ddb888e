"""Pieces of device snippets for the tests of shared counters."""
import re
import shutil
from pathlib import Path

from support.tools import ROOT, run

LEAD = Path(__file__).with_name("lead")
ALLOW_REGISTERS = "sysctl -qw kernel.perf_user_access=1"
SANITIZED = "PATH=$PWD/sanitized:$PATH LD_LIBRARY_PATH=$PWD/sanitized"


def sanitized_sonde(device):
    """A folder to put on the x86-64 device, for commands that start with SANITIZED."""
    folder = device.folders.mktemp("build") / "sanitized"
    folder.mkdir()
    run("strip", "-g", ROOT / "build/asan/sonde", "-o", folder / "sonde")
    for library in re.findall(r"=> (\S+)", run("ldd", folder / "sonde").stdout):
        if not library.endswith(("/libc.so.6", "/libm.so.6")):
            shutil.copy(library, folder)
    return folder


def stop(signal="TERM"):
    """Ends the leader, and waits until it has let go of its counters."""
    return (f"read pid </run/default.pid; kill -{signal} $pid; "
            "while [ -d /proc/$pid ]; do sleep 0.01; done")


def status_of(text):
    """The first word of each line of `sonde share --status`, with the second."""
    return dict(line.split()[:2] for line in text.splitlines())
