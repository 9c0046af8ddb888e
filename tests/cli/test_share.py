"""What sharing does with no leader. Leaders run only on the devices."""
import json

import pytest

from support.tools import ROOT, run

TOO_MANY = ",".join(["page-faults:u"] * 33)
WITH_LIBRARY = (f"-I{ROOT}/include", f"-L{ROOT}/build/asan", "-lsonde",
                f"-Wl,-rpath,{ROOT}/build/asan", "-fsanitize=address,undefined")


@pytest.fixture(autouse=True)
def no_leader(monkeypatch):
    monkeypatch.setenv("SONDE_SHARE_DIR", ".")


@pytest.fixture
def reader(cc):
    return cc("thread_reader.c", *WITH_LIBRARY)


@pytest.mark.parametrize("arguments, status, message", [
    ("share --name ../up", 2, "cannot name a leader"),
    (f"share --name {'x' * 200}", 2, "too long"),
    ("share --group no-such-group", 2, "no group called"),
    ("share -e cylces", 2, "cylces"),
    (f"share -e {TOO_MANY}", 1, "at most 32 events"),
    ("share --status -e cycles", 2, "only with --name"),
    ("share --status", 1, "no 'sonde share' leader"),
    ("stat --shared --name ../up true", 2, "cannot name a leader"),
    ("stat --shared --exact true", 2, "cannot go with --shared"),
    ("stat --shared --per-core-type true", 2, "adds up the core types"),
    ("stat --shared -G job -A true", 2, "-G cannot go with -A or -C"),
])
def test_refusals(sonde, arguments, status, message):
    assert message in sonde(*arguments.split(), status=status).stderr


def test_stat_counts_by_itself_and_says_so(sonde, cc):
    result = json.loads(sonde("stat", "--shared", "-e", "page-faults:u", "--format", "json", "-o",
                              "-", cc("known_work.c"), "faults", 5000).stdout)
    assert result["counters"][0]["value"] == pytest.approx(5000, rel=0.05)
    assert result["warnings"] == ["counted without sharing: no 'sonde share' leader is running"]


def test_a_thread_counts_by_itself_and_so_does_its_child(reader):
    output = run(reader, "open=page-faults:u", "child=5000", "faults=3000", "print", "close").stdout
    child, parent = map(json.loads, output.splitlines())
    assert [child["events"][0]["count"], parent["events"][0]["count"]] == pytest.approx(
        [5000, 3000], abs=100)
    assert parent["path"] == "syscall" and "no 'sonde share' leader" in parent["reason"]
    assert parent["cpu_time_ns"] == parent["events"][0]["running_ns"] > 0


@pytest.mark.parametrize("events, message", [
    (TOO_MANY, "at most 32 events"),
    ("cylces", "cylces"),
    ("software/config=999/u", "cannot count"),
    ("", "event"),
])
def test_a_reader_that_cannot_be_opened(reader, events, message):
    assert message in run(reader, f"open={events}", status=1).stderr


def test_the_library_counts_a_process_by_itself_and_says_so(cc):
    output = run("sh", "-c", 'exec "$0" page-faults:u $$ "$1 faults 5000"',
                 cc("read_shared.c", *WITH_LIBRARY), cc("known_work.c")).stdout
    count, warning = output.splitlines()
    assert 5000 <= int(count) <= 5500
    assert warning == "counted without sharing: no 'sonde share' leader is running"
