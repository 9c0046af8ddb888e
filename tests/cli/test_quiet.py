"""A good run says little, -q nothing and -v all; a reader that leaves early is no failure."""
import gzip
import os
import re
from pathlib import Path

import pytest

from support import perfdata
from support.named_profile import profile


@pytest.mark.parametrize("words", ["stat -o counts.txt", "stat -e task-clock -o counts.txt",
                                   "record"])
def test_a_good_run_says_at_most_one_line(sonde, words):
    for user in sonde, sonde.unprivileged():
        lines = user(*words.split(), "--", "true").stderr.splitlines()
        assert len(lines) <= 1 and all(len(line) <= 200 for line in lines)
        assert user(*words.split(), "-q", "--", "true").stderr == ""


def test_the_one_line_of_a_recording_says_if_the_kernel_is_missing(sonde):
    said = sonde.unprivileged()("record", "--", "true").stderr
    is_user_only = sonde.json("report")["quality"]["user_only"]
    assert ("only user space is measured" in said) == is_user_only


def test_a_long_warning_is_one_line_but_for_v(sonde):
    recording = perfdata.Recording().event()
    recording.mmap(1, 0x1000, 0x1000, "/no/such/library.so")
    recording.build_id("/no/such/library.so", b"\7" * 20)
    recording.sample(1, 0x1800, 1)
    recording.save()
    brief = sonde("report", "-o", "out.pprof").stderr
    assert "cannot find /no/such/library.so" in brief and "tried" not in brief
    assert all(line.startswith("sonde: warning: ") and len(line) <= 200
               for line in brief.splitlines())
    assert b"tried" not in gzip.decompress(Path("out.pprof").read_bytes())
    assert "\n  tried /no/such/library.so" in sonde("report", "-v", "-o", "out.pprof").stderr
    assert "tried" in sonde("report", "-v").stdout and "tried" not in sonde("report").stdout
    quiet = sonde("report", "-q")
    assert "cannot find" not in quiet.stdout + quiet.stderr


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("words", ["help", "--version", "report -h", "list software", "store list",
                                   "report", "script", "complete -- re"])
def test_a_closed_pipe_is_no_error(sonde, closed_pipe, words):
    profile("perf.data", {"main;first": 200})
    patient = sonde(*words.split()).stderr
    assert sonde(*words.split(), stdout=closed_pipe).stderr in ("", patient)


def test_a_closed_pipe_changes_no_verdict(sonde, closed_pipe):
    profile("old.data", {"main;first": 2000})
    profile("new.data", {"main;first": 6000})
    sonde("diff", "old.data", "new.data", "--fail-above", 5, stdout=closed_pipe, status=3)
    sonde("stat", "-o", "-", "--", "sh", "-c", "exit 7", stdout=closed_pipe, status=7)


def test_help_has_one_style(sonde):
    for name, summary in re.findall(r"^  (\S+(?: \S+)?)  +(.*)", sonde("help").stdout, re.M):
        page = sonde("help", *name.split()).stdout
        assert summary[0].islower() and not summary.endswith("."), name
        assert "\n\n\n" not in page and "`" not in page and "-q, --quiet" in page, name
