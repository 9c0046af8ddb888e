"""Pieces of device snippets for the tests of shared counters."""
from pathlib import Path

LEAD = Path(__file__).with_name("lead")
ALLOW_REGISTERS = "sysctl -qw kernel.perf_user_access=1"


def stop(signal="TERM"):
    """Ends the leader, and waits until it has let go of its counters."""
    return (f"read pid </run/default.pid; kill -{signal} $pid; "
            "while [ -d /proc/$pid ]; do sleep 0.01; done")


def status_of(text):
    """The first word of each line of `sonde share --status`, with the second."""
    return dict(line.split()[:2] for line in text.splitlines())
