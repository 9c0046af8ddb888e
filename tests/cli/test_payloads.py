"""The fields of tracepoints: printed, grouped by, filtered by, as weights and on timelines."""
import json
from collections import Counter
from pathlib import Path

import pytest

from support.timelines import load_perfetto_schema
from support.tools import need, run
from support.tracepoints import MACHINE, STRING, Traced, busy_machine

NUMBERS = {"int i": "i", "unsigned int u": "I", "long l": "q", "unsigned long ul": "Q",
           "short s": "h", "unsigned char c": "B"}
VALUES = [(0, 0, 0, 0, 0, 65), (-5, 2**32 - 1, -2**40, 2**64 - 2, -300, 200), (77, 9, 12, 3, 4, 48)]
# What a C compiler can judge.
PLAIN = [
    '"%d %u %ld %lx %hd %hhu", REC->i, REC->u, REC->l, REC->ul, REC->s, REC->c',
    '"[%6d|%-6d|%06d|%+d|%.4d|%#x|%#010x|%#o|%X]", REC->i, REC->i, REC->i, REC->i, REC->i, REC->u, '
    'REC->u, REC->u, REC->u',
    '"%*d %.*s %5s|%-5s| 100%%", REC->c & 7, REC->s, REC->c & 3, "abcdef", "a", "b" "c"',
    '"%d %d %d %d", REC->i < 0, REC->i < REC->u, REC->u == -1, REC->s < REC->c',
    '"%d %d %u %ld", REC->i / 2, REC->i % 3, REC->u + 2, REC->l >> 3',
    '"%d %d", 1 + 2 * REC->i - 3 << 1 & 0xff | 1 ^ 4, !REC->i || REC->s > 0 && ~REC->c',
    '"%d %llu %lu", (signed char)REC->c, (unsigned long long)(short)REC->u, sizeof(int) * -REC->ul',
    '"%s%c", REC->i > 0 ? "up" : REC->i ? "down" : "flat", REC->s ? \'*\' : \'-\'',
]
ARRAYS = {"__u8 ip[4]": "4s", "__u8 ip6[16]": "16s", "__u8 mac[6]": "6s", "char comm[8]": "8s",
          "unsigned long args[2]": "2Q", STRING + "name": "I", "const char * why": "Q",
          "void * at": "Q", "unsigned int flags": "I"}
ARRAY_VALUES = {"ip": bytes([10, 0, 0, 1]), "ip6": b"\xfe\x80" + bytes(13) + b"\1",
                "mac": b"\1\2\3\xaa\xbb\xcc", "comm": b"app", "args": [1, 255], "name": b"file",
                "why": 0xffff1000, "flags": 0x13}
# What perf can.
HELPERS = [
    '"%pI4 %pI6 %pI6c %pM", REC->ip, REC->ip6, REC->ip6, REC->mac',
    '"%s %s (%lx, %lx) %s %p", REC->comm, __get_str(name), REC->args[0], REC->args[1], REC->why, '
    'REC->at',
    '"%s %s", __print_flags(REC->flags, "|", { 1, "A" }, { (1 << 1), "B" }, { 4, "C" }), '
    '__print_symbolic(REC->flags & 3, { 3, "THREE" }, { -1, ((void *)0) })',
    '"%s %s %s", __print_hex(REC->mac, 4), __print_hex_str(REC->mac, 2), '
    '__print_symbolic(REC->flags, { 0, "NONE" })',
]


def recording_of(fields, patterns, **options):
    return Traced({f"t:e{index}": (fields, text) for index, text in enumerate(patterns)}, **options)


def traces(sonde, *flags):
    return sonde("script", "-F", "trace", *flags).stdout.splitlines()


@pytest.mark.parametrize("order", "<>")
def test_payloads_are_what_printf_makes_of_them(sonde, order):
    recording = recording_of(NUMBERS, PLAIN, order=order)
    source = f"int printf(const char *, ...); int main() {{ struct {{ {';'.join(NUMBERS)}; }} *REC;"
    for values in VALUES:
        source += f"REC = &(typeof(*REC)){{ {','.join(f'{value}ull' for value in values)} }};"
        for index, text in enumerate(PLAIN):
            source += f'printf({text}); printf("\\n");'
            recording.hit(f"t:e{index}", 1, **dict(zip(("i", "u", "l", "ul", "s", "c"), values)))
    recording.save()
    run(need("cc"), "-w", "-x", "c", "-", "-o", "judge", input=source + "}")
    assert traces(sonde) == run("./judge").stdout.splitlines()


def test_lines_are_those_of_perf(sonde):
    recording = recording_of(ARRAYS, HELPERS, strings='0xffff1000 : "Start of it"\n')
    for index in range(len(HELPERS)):
        recording.hit(f"t:e{index}", 1 + index, **ARRAY_VALUES)
    recording.save()
    theirs = run(need("perf"), "script").stdout
    assert "Start of it" in theirs and "A|B|0x10" in theirs
    assert [line.split() for line in sonde("script").stdout.splitlines()] == [
        line.split() for line in theirs.splitlines()]


def test_what_only_the_kernel_knows_is_not_made_up(sonde):
    fields = {"int pfn": "i", "long size": "q", "char name[8]": "8s"}
    recording = recording_of(fields, [
        '"page=%p pfn=%d", ((struct page *)vmemmap_base) + (REC->pfn), REC->pfn',
        '"%u ms", jiffies_to_msecs(REC->size)', '"%d", ' + "(" * 5000 + "1" + ")" * 5000,
        '"%d %ld", REC->pfn, REC->size'])
    for index in range(3):
        recording.hit(f"t:e{index}", 1, pfn=-3, size=9, name=b"x")
    recording.hit("t:e3", 2, raw=bytes(12)).save()
    assert traces(sonde) == ["page=? pfn=-3", *["pfn=-3 size=9 name=x"] * 2, "pfn=0 size=? name=?"]


def test_a_long_has_the_size_of_the_kernels(sonde):
    recording_of({"long l": "i"}, ['"%lx %ld", REC->l, REC->l'], long_bytes=4).hit(
        "t:e0", 1, l=-2).save()
    assert traces(sonde) == ["fffffffe -2"]


SENT = {"0x0003 to db   ODD|TWO": 1, "0x1000 to db   ": 1, "0x1000 to web  ": 1,
        "0xffffffe0 to a\\x0a<b>\\x1b[1m\\xff failed": 1}


def rows(sonde, key, *flags, column="samples"):
    (event,) = sonde.json("report", "-e", "app:send", "--sort", key, *flags)["events"]
    return {row[key]: row[column] for row in event["rows"]}


def test_fields_of_script_are_chosen_as_in_perf(sonde):
    busy_machine().save()
    sent = ("--filter", "size == 3")
    assert sonde("script", *sent).stdout.split() == (
        "app 7 [000] 0.000020: app:send: 0x0003 to db ODD|TWO".split())
    assert sonde("script", *sent, "-F", "trace:tid,period", "-F", "sw:comm").stdout.split() == [
        "7", "1"]
    assert "[unknown]" in sonde("script", *sent, "-F", "+sym").stdout


def test_a_payload_stays_text(sonde):
    busy_machine().save()
    assert Counter(traces(sonde, "--filter", "size != 0")) == SENT
    assert len(rows(sonde, "trace")) == len(SENT)
    for view in [("report", "--sort", "trace,field:peer"), ("timeline",)]:
        for form in ("text", "json", "html", "csv" if "report" in view else "chrome"):
            output = sonde(*view, "--format", form, text=False).stdout.decode()
            assert "\x1b" not in output and (form != "html" or "<b>\\" not in output), form


@pytest.mark.parametrize("expression, peers", [
    ("size > 3", {"db": 1, "web": 1}), ("size & 1 || peer == web", {"db": 1, "web": 1}),
    ('!(size < 0) && peer ~ "d*"', {"db": 2}), ("size >= -32 && size <= 0x3 && peer != 'db'", 1),
    ("size == 3 || vec == 1", {"db": 1}), ("!(vec == 1)", {})])
def test_filtering_by_fields(sonde, expression, peers):
    busy_machine().save()
    found = rows(sonde, "field:peer", "--filter", expression)
    assert (sum(found.values()) if peers == 1 else found) == peers


def test_a_field_as_the_weight(sonde):
    busy_machine().save()
    weights = rows(sonde, "field:peer", "--weight", "field:size", column="period")
    assert {peer: weight for peer, weight in weights.items() if weight} == {"db": 4099, "web": 4096}
    assert "total size 8,195" in sonde("report", "--weight", "field:size").stdout


@pytest.mark.parametrize("declaration, code, bits", [("u64", "Q", 64), ("u32", "I", 32)])
def test_an_error_code_without_a_sign_is_no_amount(sonde, declaration, code, bits):
    recording = recording_of({f"{declaration} retval": code}, ['"%lx", REC->retval'])
    for value in 3_000_000_000, 2**bits - 21, 2**bits - 4095, 7:
        recording.hit("t:e0", 1, retval=value)
    recording.save()
    assert "total retval 3,000,000,007" in sonde("report", "--weight", "field:retval").stdout
    assert "never below 0" in sonde("script", "--filter", "retval < 0", status=2).stderr


@pytest.mark.parametrize("expression", ["retval < 0", "common_pid > 1 && !(retval>=0)"])
def test_the_kernel_is_not_asked_for_a_sign_that_a_probe_lacks(sonde, expression):
    assert "(retval:s32) for an int" in sonde("stat", "-e", "kretprobe:vfs_read", "--filter",
                                              expression, "true", status=2).stderr


@pytest.mark.parametrize("flags, status, words", [
    (("--filter", "size >"), 2, "a value is missing"),
    (("--filter", "size == 1 peer"), 2, "&& or || should come before 'peer'"),
    (("--filter", "peer > 1"), 2, "peer is a string"),
    (("--filter", "size == big"), 2, "size is a number"),
    (("--filter", "bytes == 1"), 1, "the fields are state, cpu_id, irq"),
    (("--weight", "field:peer"), 1, "has a number called peer")])
def test_bad_uses_of_fields_are_explained(sonde, flags, status, words):
    busy_machine().save()
    assert words in sonde("report", *flags, status=status).stderr


@pytest.mark.parametrize("command", ["record", "stat"])
def test_the_kernels_filter_follows_its_tracepoint(sonde, command):
    assert "must follow the -e" in sonde(command, "--filter", "a > 1", "true", status=2).stderr
    assert "page-faults is neither" in sonde(command, "-e", "page-faults", "--filter", "a > 1",
                                             "true", status=2).stderr


def test_a_timeline_has_tracks_and_marks(sonde):
    busy_machine().save()
    timeline = sonde.json("timeline")
    spans = {track["name"]: [(span["name"], span["depth"], span["start_ns"] // 1000,
                              span["end_ns"] // 1000, "merged" in span) for span in track["spans"]]
             for track in timeline["tracks"] if track["spans"]}
    assert spans == {
        "CPU 0 interrupts": [("softirq NET_RX", 0, 4, 7, False), ("irq 11 eth0", 1, 5, 6, False)],
        "CPU 1 idle": [("idle state 2", 0, 3, 8, False)],
        "Disk 8:16": [("R 4096 bytes", 0, 10, 12, False)],
        "Disk 8:16 (2)": [("WS 4096 bytes", 0, 11, 14, False)]}
    assert {counter["name"]: [value["value"] for value in counter["values"]]
            for counter in timeline["counters"] if "tid" not in counter} == {
        "CPU 1 frequency (MHz)": [1800, 600], "Disk 8:16 requests in flight": [1, 2, 1, 0]}
    marks = {track.get("name") or track["comm"]: [mark["message"] for mark in track["marks"]]
             for track in timeline["tracks"] + timeline["threads"] if track["marks"]}
    # The last two lie on either side of a loss.
    assert marks.pop("CPU 0 events") == [f"irq:softirq_{end}: vec=1"
                                         for end in ("exit", "entry", "exit")]
    assert marks.pop("app")[:3] == [f"app:send: {text}" for text in SENT][:3] and not marks


def test_viewers_get_a_marks_name_and_payload_apart(sonde, tmp_path):
    Traced(MACHINE).hit("power:cpu_frequency", 1, state=10**6).hit(
        "app:send", 2, size=3, peer=b"db").save()
    payload = next(iter(SENT))
    events = json.loads(sonde("timeline", "--format", "chrome").stdout)["traceEvents"]
    assert [(event["name"], event["args"]) for event in events if event["ph"] == "i"] == [
        ("app:send", {"details": payload})]
    sonde("timeline", "-o", "trace.pftrace")
    trace = load_perfetto_schema(tmp_path).Trace.FromString(Path("trace.pftrace").read_bytes())
    assert [packet.event.annotations[0].string_value for packet in trace.packet
            if packet.event.name == "app:send"] == [payload]
    (counter,) = [packet.track for packet in trace.packet if "frequency (MHz)" in packet.track.name]
    assert counter.HasField("counter") and not counter.parent_uuid
