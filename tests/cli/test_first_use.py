"""What a newcomer meets: no privileges, short names for functions, and guesses at the syntax."""
import os
from pathlib import Path

import pytest

from support.named_profile import profile
from support.remote import EVERY_FAULT, count_under
from support.tools import PROGRAMS, need, run


@pytest.mark.parametrize("event", ["page-faults", "page-faults:u"])
@pytest.mark.parametrize("stacks", ["auto,1024", "dwarf,1024", "fp"])
def test_an_ordinary_user_records_stacks(sonde, cc, event, stacks):
    program = cc("known_faults.c", "-O0", "-pthread")
    sonde.unprivileged()("record", "-e", event, "-c", 1, "--call-graph", stacks, program)
    assert count_under(sonde, "main", "first", "touch") == 300


def test_an_ordinary_user_hears_nothing_of_sondes_own_events(sonde):
    assert "wait-stacks" not in sonde.unprivileged()("record", "--off-cpu", "true").stderr


def test_a_clock_does_not_pass_for_user_time(sonde):
    warning = "is user and system time together"
    assert warning in sonde("stat", "-e", "task-clock:u", "true").stderr
    assert warning not in sonde("stat", "-e", "page-faults:u", "true").stderr


def test_a_store_that_cannot_be_made_has_a_remedy(sonde, cc):
    Path("file").touch()
    result = sonde("record", *EVERY_FAULT, cc("known_faults.c", "-O0", "-pthread"),
                   env=os.environ | {"SONDE_CACHE": "file/store"})
    assert "set SONDE_CACHE" in result.stderr


@pytest.mark.parametrize("flags", [(), ("-flto",), ("-gdwarf-4", "-gsplit-dwarf")])
def test_private_namesakes_stay_apart_when_inlined(sonde, flags):
    source = PROGRAMS / "private_names.cc"
    run(need("g++"), "-O1", "-g", *flags, source, "-o", "program")
    sonde("record", *EVERY_FAULT, "./program")
    rows = sonde.json("report", "--dsos", "program")["events"][0]["rows"]
    first, second = (number for number, line in enumerate(source.read_text().splitlines(), 1)
                     if "[]()" in line)
    assert {row["sym"]: row["samples"] for row in rows if row["samples"] >= 10} == {
        "(anonymous namespace)::Reader::run": 10,
        "(anonymous namespace)::Writer::run": 20,
        "jobs::run": 30,
        f"jobs::start::{{unnamed at line {first}}}::operator()": 40,
        f"jobs::start::{{unnamed at line {second}}}::operator()": 50,
    }


def test_part_of_a_name_leads_to_the_whole(sonde):
    profile("perf.data", {"_ZN3app5Index3addEi": 1, "main.(*T).add": 1, "padding": 1, "adder": 1})
    lines = sonde("annotate", "add", status=1).stderr.splitlines()
    assert {line.strip() for line in lines if "did you mean" in line} == {
        "did you mean 'app::Index::add'?", "did you mean 'main.(*T).add'?"}
    assert "did you mean 'main.(*T).add', 'app::Index::add' or" in sonde(
        "report", "-S", "add").stdout


def test_a_recording_as_an_operand_points_to_the_flag(sonde):
    assert "with -i" in sonde("report", "old.data", status=2).stderr
    assert "with -i" not in sonde("doctor", "old.data", status=2).stderr
