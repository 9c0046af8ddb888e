"""Checks a wall-clock profile of tests/programs/known_waits.c."""
from collections import Counter

import pytest

SHARES = {("compute", "running"): 25, ("doze", "[blocked]"): 50, ("contend", "[blocked]"): 25}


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
