"""A recording as <sonde/recording.h> gives it."""
from collections import namedtuple

from support.tools import ROOT, run

NATIVE, INLINED, INTERPRETED, MARKER = range(1, 5)

Frame = namedtuple("Frame", "function dso file line kind")
Sample = namedtuple("Sample", "event comm pid tid cpu start time period labels frames")


def list_samples(path="perf.data", choice=(), **options):
    return run(ROOT / "build/asan/list_samples", *choice, path, **options)


def read_frame(text):
    function, dso, file, line, kind = text.rsplit("|", 4)
    return Frame(function, dso, file, int(line), int(kind))


def read_samples(path="perf.data", choice=()):
    rows = [line.split("\t") for line in list_samples(path, choice).stdout.splitlines()]
    return [Sample(*row[:2], *map(int, row[2:8]),
                   dict(label.split("=", 1) for label in row[8].split("|")[:-1]),
                   [read_frame(text) for text in row[9:]]) for row in rows]
