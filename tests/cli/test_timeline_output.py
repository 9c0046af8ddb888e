"""The formats of a timeline say the same, and filters choose from it."""
import collections
import json
from pathlib import Path

import pytest

from support.timelines import branch, load_perfetto_schema, rows, sample, shape

ODD_NAME = 'Ünï<"\x1b[2J">' + "x" * 200
TEXT = "".join([
    branch(1000, "call", "m+1", "a"), branch(1100, "call", "a+1", "b"),
    branch(1200, "return", "b+1", "a+6"), branch(1300, "return", "a+7", "m+6"),
    branch(1400, "call", "m+7", "b"), branch(1500, "call", "b+1", "c"),
    " instruction trace error type 1 time 0.000003600 cpu 0 pid 7 tid 7 ip 0 code 8: Lost data\n",
    "worker " + branch(1050, "call", "w+1", ODD_NAME, tid=8),
    branch(1250, "return", ODD_NAME + "+1", "w+6", tid=8),
    sample(1260, "w", "cache-misses", 50, tid=8),
])


@pytest.fixture(autouse=True)
def text_file(scratch_directory):
    Path("in.txt").write_text(TEXT)


def timeline(sonde, *flags):
    return sonde.json("timeline", "-i", "in.txt", *flags)


def test_text_is_a_tree_with_durations(sonde):
    result = sonde("timeline", "-i", "in.txt")
    assert result.stdout.splitlines()[:10] == [
        "Timeline from branches: 2.60 us, starting at 0.000001000 s", "", "Thread 7",
        "     Start (s)     Duration  Name",
        "   0.000000000     >2.60 us  m",
        "   0.000000000       300 ns    a",
        "   0.000000100       100 ns      b",
        "   0.000000400      2.20 us    b",
        "   0.000000500      2.10 us      c",
        "   0.000002600               ! error: Lost data"]
    assert "Thread 8 of process 7: worker" in result.stdout
    assert "\x1b" not in result.stdout and r"\x1b[2J" in result.stdout
    assert "part of the trace is missing" in result.stderr


def test_chrome_has_the_spans_of_json(sonde):
    trace = json.loads(sonde("timeline", "-i", "in.txt", "--format", "chrome").stdout)
    events = collections.defaultdict(list)
    for event in trace["traceEvents"]:
        event["ts"] = trace["otherData"]["start_ns"] + round(event["ts"] * 1000)
        events[event["ph"]].append(event)
    assert [(event["tid"], event["name"], event["ts"], event["ts"] + round(event["dur"] * 1000))
            for event in events["X"]] == [
        (thread["tid"], name, start, end)
        for thread in timeline(sonde)["threads"] for name, _, start, end in rows(thread)]
    assert [(event["name"], event["ts"]) for event in events["i"]] == [("Lost data", 3600)]
    assert [(event["name"], event["args"]) for event in events["C"]] == [
        ("cache-misses", {"value": 50})]


def test_perfetto_has_the_spans_of_json_and_each_name_once(sonde, tmp_path):
    schema = load_perfetto_schema(tmp_path)
    sonde("timeline", "-i", "in.txt", "-o", "out.pftrace")
    packets = schema.Trace.FromString(Path("out.pftrace").read_bytes()).packet
    assert packets[0].sequence_flags & 1 and {packet.sequence_id for packet in packets} == {1}

    tracks, names, others = {}, {}, []
    spans, open_spans = collections.defaultdict(list), collections.defaultdict(list)
    for packet in packets:
        for entry in packet.interned.names:
            assert entry.name not in names.values()
            names[entry.iid] = entry.name.replace(r"\x1b", "\x1b")
        if packet.HasField("track"):
            tracks[packet.track.uuid] = packet.track
            continue
        event, track = packet.event, tracks[packet.event.track_uuid]
        stack = open_spans[track.uuid]
        if event.type == schema.Event.BEGIN:
            assert packet.sequence_flags & 2
            stack.append([names[event.name_iid], len(stack), packet.timestamp])
            spans[track.thread.tid].append(stack[-1])
        elif event.type == schema.Event.END:
            stack.pop().append(packet.timestamp)
        else:
            others.append((track.name or track.thread.tid, packet.timestamp,
                           event.name or event.counter_value))
    expected = timeline(sonde)
    assert spans == {thread["tid"]: list(map(list, rows(thread))) for thread in expected["threads"]}
    assert others == [("Warnings", 1000, expected["warnings"][0]), (7, 3600, "Lost data"),
                      ("cache-misses", 1260, 50)]


def test_filters(sonde):
    for flags in ["--tid", 8], ["-c", "worker"]:
        assert [thread["tid"] for thread in timeline(sonde, *flags)["threads"]] == [8]
    assert shape(timeline(sonde, "-S", "b")["threads"][0]) == "b b(c)"
    for window in "+150ns,+450ns", "0.00000115,0.00000145":
        assert rows(timeline(sonde, "--time", window)["threads"][0]) == [
            ("m", 0, 1150, 1450), ("a", 1, 1150, 1300), ("b", 2, 1150, 1200), ("b", 1, 1400, 1450)]
    assert "no span passes the filters" in timeline(sonde, "-S", "absent")["warnings"]


def test_the_input_is_not_overwritten(sonde):
    sonde("timeline", "-i", "in.txt", "-o", "in.txt", status=2)
    assert Path("in.txt").read_text() == TEXT
