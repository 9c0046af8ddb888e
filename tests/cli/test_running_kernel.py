"""Names from the running kernel, whose list is read while the samples are being counted."""
import os
from collections import Counter
from pathlib import Path

from support.perfdata import KERNEL, Recording

HOSTNAME, RELEASE = 3, 4


def kernel_text():
    """Where it starts, and some functions that have a name and an address to themselves."""
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    addresses, names = (Counter(line[column] for line in lines) for column in (0, 2))
    start = next(int(line[0], 16) for line in lines if line[2] == "_text")
    return start, {line[2]: int(line[0], 16) for line in lines[:20_000:100]
                   if line[1] == "T" and len(line) == 3
                   and addresses[line[0]] == names[line[2]] == 1}


def recording_at(start):
    recording = Recording().event()
    recording.string_feature(HOSTNAME, os.uname().nodename)
    recording.string_feature(RELEASE, os.uname().release)
    recording.mmap(1, start, 1 << 29, "[kernel.kallsyms]_text", offset=start, misc=KERNEL)
    return recording


def test_sites_that_wait_for_the_list_get_their_names(sonde_tsan):
    start, functions = kernel_text()
    start = start or 0xffffffff81000000
    # No symbol reaches this far.
    addresses = [*functions.values(), start + (1 << 29) - 1]
    recording = recording_at(start)
    for time in range(50 * len(addresses)):
        recording.sample(1, addresses[time % len(addresses)], time + 1, misc=KERNEL)
    recording.save()

    result = sonde_tsan("report", "--format", "folded", "--jobs", 2, "-v")
    weights = dict(line.split(";")[-1].rsplit(" ", 1) for line in result.stdout.splitlines())
    assert {name: weights[name] for name in functions} == dict.fromkeys(functions, "50")
    assert f"50 of {50 * len(addresses)} samples" in result.stderr
    assert ("shows no addresses" in result.stderr) == (not functions)


def test_the_list_of_another_boot_is_not_used(sonde):
    start, functions = kernel_text()
    moved = (start or 0xffffffff81000000) + (2 << 20)
    recording = recording_at(moved)
    recording.sample(1, moved + 64, 1, misc=KERNEL)
    recording.save()
    cause = "from another boot" if functions else "shows no addresses"
    assert cause in sonde("report", "--format", "folded").stderr
