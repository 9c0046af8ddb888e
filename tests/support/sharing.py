"""Pieces of device snippets for the tests of shared counters."""
import re
import shutil
from pathlib import Path

from support.tools import ROOT, run

LEAD = Path(__file__).with_name("lead")
ALLOW_REGISTERS = "sysctl -qw kernel.perf_user_access=1"
# It offers no bpf_perf_event_read_value(), so the program works out the times by itself.
WITHOUT_READ_VALUE = "6.12.122|6.12"
# From then on the verifier rejects any program that reads the kernel's memory.
LOCK_DOWN = ("mount -t securityfs none /sys/kernel/security\n"
             "echo confidentiality >/sys/kernel/security/lockdown")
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


def set_cpu_1(state):
    return f"echo {state} >/sys/devices/system/cpu/cpu1/online"


def stop(signal="TERM"):
    """Ends the leader, and waits until it has let go of its counters."""
    return (f"read pid </run/default.pid; kill -{signal} $pid; "
            "while [ -d /proc/$pid ]; do sleep 0.01; done")


def status_of(text):
    """The first word of each line of `sonde share --status`, with the second."""
    return dict(line.split()[:2] for line in text.splitlines())
