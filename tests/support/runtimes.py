"""Finding interpreters, and reading the profiles of programs that know their own answer."""
import functools
import os
import re
from pathlib import Path

from support.tools import run


@functools.cache
def pythons():
    """$SONDE_TEST_PYTHONS, or else Debian's and the newest of pyenv's."""
    if listed := os.environ.get("SONDE_TEST_PYTHONS"):
        return listed.split(":")
    others = sorted(Path.home().glob(".pyenv/versions/3.1[2-5].*/bin/python3"))
    return ["/usr/bin/python3", *map(str, others[-1:])]


@functools.cache
def python_version(python):
    return tuple(map(int, re.findall(r"\d+", run(python, "-V").stdout)[:2]))


def parse_stacks(folded):
    """Each stack from its thread's name to its leaf, with its period."""
    return [(stack.split(";"), int(period))
            for stack, period in (line.rsplit(" ", 1) for line in folded.splitlines())]


def stacks(sonde, *flags):
    return parse_stacks(sonde("report", "--format", "folded", "--no-inline", *flags).stdout)


def period_of(profile, *frames):
    """Of the stacks that have these frames, in this order."""
    def has_frames(stack):
        rest = iter(stack)
        return all(frame in rest for frame in frames)
    return sum(period for stack, period in profile if has_frames(stack))
