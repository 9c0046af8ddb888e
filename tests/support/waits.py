"""Generated recordings of waits, and checks of a profile of tests/programs/known_waits.c."""
from collections import Counter

import pytest

from support.perfdata import (CONTEXT_KERNEL, CONTEXT_USER, KERNEL, RAW, USUAL_FIELDS, Recording,
                              padded)

BLOCKED, MS = 0x10, 10**6
SHARES = {("compute", "running"): 25, ("doze", "[blocked]"): 50, ("contend", "[blocked]"): 25}


class Waits(Recording):
    """Times are in milliseconds."""

    def __init__(self):
        super().__init__(USUAL_FIELDS | RAW)
        self.event()
        self.record(65, (b"sonde v1wall_clock\0" + b"1\0").ljust(72, b"\0"))
        self.sideband(17, self.pack("QIHH", BLOCKED, 1, 2, 0) + padded("[blocked]"), -1, -1, 0)

    def wait(self, tid, start, length, syscall, argument=0, file=b"", flags=1, version=1,
             frames=()):
        chain = [CONTEXT_KERNEL, BLOCKED, *([CONTEXT_USER, *frames] if frames else [])]
        raw = self.pack("IIQQ", version, flags, argument, 0) + b"%s\0%s\0" % (syscall, file)
        raw += bytes(4 + -len(raw) % 8)
        for begin in range(start, start + length, 50):
            end = min(begin + 50, start + length)
            self.sample(tid, BLOCKED, end * MS, (end - begin) * MS, chain,
                        misc=KERNEL, tail=self.pack("I", len(raw)) + raw)

    def run(self, tid, start, length):
        self.sample(tid, 0x400000, (start + length) * MS, length * MS, tail=self.pack("II", 4, 0))


def time_by_function(folded, comm="known_waits"):
    """{(the function that main called, state): nanoseconds}"""
    times = Counter()
    for line in folded.splitlines():
        text, weight = line.rsplit(" ", 1)
        frames = text.split(";")
        if frames[0] == comm:
            function = frames[frames.index("main") + 1] if "main" in frames[:-1] else None
            is_wait = frames[-1].startswith(("[blocked", "[preempted"))
            times[function, frames[-1] if is_wait else "running"] += int(weight)
    return times


def check_shares(folded, unit_ms):
    """How long it was preempted depends on the machine's load, and is left out."""
    times = Counter({key: time for key, time in time_by_function(folded).items()
                     if not key[1].startswith("[preempted")})
    assert times.total() == pytest.approx(4 * unit_ms * 1e6, rel=0.1), times
    for key, share in SHARES.items():
        assert 100 * times[key] / times.total() == pytest.approx(share, abs=3), times
