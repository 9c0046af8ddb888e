"""The views of `sonde report`, against a program whose page faults are known exactly."""
import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import termios
from xml.etree import ElementTree

import pytest

from support import perfdata
from support.faults import HOSTILE_COMM, HOSTILE_SYMBOL, read_folded, record_faults
from support.tools import PROGRAMS, need, run

SVG = "{http://www.w3.org/2000/svg}"
FORMATS = ["text", "json", "csv", "folded", "svg"]
LONG_NAME = b"app::detail::table<std::pair<%s>, std::allocator<char> >::find" % (b"long, " * 40)


@pytest.fixture(scope="module")
def faults(cc, tmp_path_factory):
    flags = ("-e", "page-faults:u", "-c", "1", "-g", "--sample-cpu")
    return record_faults(cc, tmp_path_factory.mktemp("faults"), *flags)


@pytest.fixture(scope="module")
def report(sonde, faults):
    return lambda *flags, **options: sonde("report", "-i", faults, *flags, **options)


@pytest.fixture(scope="module")
def rows(sonde, faults):
    return lambda *flags: sonde.json("report", "-i", faults, *flags)["events"][0]["rows"]


def column(rows, key, field="samples"):
    return {row[key]: row[field] for row in rows}


def flame_boxes(text):
    """Each frame's name, details and rectangle."""
    groups = ElementTree.fromstring(text).find(f"{SVG}g[@id='frames']")
    return [(*group[0].text.split("\n"), group[1].attrib) for group in groups]


def test_self_counts(sonde, faults):
    document = sonde.json("report", "-i", faults)
    event, = document["events"]
    assert (document["version"], event["name"]) == (1, "page-faults:u")
    assert event["rows"][:2] == [
        {"comm": "faults", "dso": "faults", "sym": "touch", "samples": 500, "period": 500},
        {"comm": "helper", "dso": "faults", "sym": "touch", "samples": 100, "period": 100},
    ]
    assert sum(row["samples"] for row in event["rows"]) == event["samples"]


def test_children_count_recursion_once(rows):
    table = rows("--sort", "symbol", "--children", "-S", "touch")
    children = column(table, "sym", "children_samples")
    expected = {"touch": 600, "main": 500, "first": 300, "descend": 200, "worker": 100}
    assert {name: children[name] for name in expected} == expected
    assert list(children.values()) == sorted(children.values(), reverse=True)
    assert column(table, "sym")["descend"] == 0


def test_numbered_threads_share_a_row_unless_commands_are_asked_for(sonde):
    names = ["Thread-1 (work)", "Thread-12 (work", "Thread-pool"]
    recording = perfdata.Recording().event()
    for tid, name in enumerate(names, 2):
        recording.comm(1, name, tid=tid)
        recording.sample(1, 0x1000, 1, tid=tid)
    recording.save()
    by_default, asked = (column(sonde.json("report", *flags)["events"][0]["rows"], "comm")
                         for flags in ((), ("--sort", "comm")))
    assert by_default == {"Thread-*": 2, "Thread-pool": 1}
    assert asked == dict.fromkeys(names, 1)


def test_threads_and_cpus_are_numbers(rows):
    main, worker = rows("--sort", " PID, tid ", "-S", "touch")
    assert (main["samples"], worker["samples"]) == (500, 100)
    assert main["tid"] == main["pid"] == worker["pid"] != worker["tid"]
    assert column(rows("-s", "sym", "--tid", worker["tid"]), "sym")["touch"] == 100
    assert column(rows("-s", "sym", "--pid", main["pid"]), "sym")["touch"] == 600
    for cpu, samples in column(rows("-s", "cpu"), "cpu").items():
        assert rows("-s", "cpu", "-C", cpu) == [{"cpu": cpu, "samples": samples, "period": samples}]


def test_inlined_frames_and_lines(rows):
    assert column(rows("-s", "sym"), "sym")["store"] == 50
    assert column(rows("-s", "sym", "--no-inline"), "sym")["holder"] == 50

    source = (PROGRAMS / "known_faults.c").read_text().splitlines()
    lines = column(rows("-s", "srcline"), "srcline")
    for function, count in (("touch", 600), ("store", 50)):
        number, = (n for n, line in enumerate(source, 1) if f"the line in {function}" in line)
        assert lines[f"known_faults.c:{number}"] == count
    files = rows("-s", "srcfile", "--full-source-path", "-S", "touch, store")
    assert column(files, "srcfile") == {str(PROGRAMS / "known_faults.c"): 650}


def test_trees(rows):
    def tree(function, *flags):
        row, = (row for row in rows("-s", "sym", "-S", "touch", *flags) if row["sym"] == function)
        return [(step["depth"], step["sym"], step["samples"]) for step in row["graph"]]

    assert tree("main", "-g", "caller") == [
        (0, "main", 500), (1, "first", 300), (2, "touch", 300),
        (1, "descend", 200), (2, "descend", 200), (3, "descend", 200), (4, "touch", 200),
    ]
    callers = [step for step in tree("touch", "--no-children", "-g", "callee") if step[0] == 1]
    assert callers == [(1, "first", 300), (1, "descend", 200), (1, "worker", 100)]
    assert "worker" not in [name for _, name, _ in tree("touch", "-g", "graph,20,callee")]


def test_text_tree(report):
    text = report("-s", "sym", "-S", "touch", "-g", "caller").stdout
    assert """
  83.33%    0.00%        0  main
           83.33%  main
           50.00%  |- first
           50.00%  |  touch
           33.33%  `- descend
           33.33%     descend
           33.33%     descend
           33.33%     touch
""" in text


def test_filters(report, rows):
    assert column(rows("-s", "comm", "-c", "helper,nobody", "-d", "faults"), "comm") == {
        "helper": 100
    }
    assert column(rows("-s", "sym", "--percent-limit", "50%"), "sym") == {"touch": 600}
    assert "Below --percent-limit 50:" in report("--percent-limit", "50").stdout
    assert "no sample passes" in report("--time", "+1000,").stderr


def test_time_filter_keeps_what_perf_keeps(faults, rows):
    def perf_times(*flags):
        return run(need("perf"), "script", "-i", faults, "-F", "time", "--ns", *flags).stdout

    times = re.findall(r"[\d.]+", perf_times())
    span = f"{times[100]},{times[400]}"
    kept = sum(row["samples"] for row in rows("--time", span))
    assert kept == len(perf_times("--time", span).splitlines())


def test_folded(report):
    stacks = read_folded(report("--format", "folded").stdout)
    assert list(stacks) == sorted(stacks)
    from_main = {s[s.index("main"):]: weight for s, weight in stacks.items() if "main" in s}
    assert from_main["main", "first", "touch"] == 300
    assert from_main["main", "descend", "descend", "descend", "touch"] == 200
    assert from_main["main", "holder", "store"] == 50
    assert {stack[0] for stack in stacks} == {"faults", "helper"}


def test_flame_graph_geometry(report):
    report("-S", "touch", "-o", "flame.svg")
    with open("flame.svg") as file:
        boxes = {name: (details, rect) for name, details, rect in flame_boxes(file.read())}
    whole, main, first, descend = (boxes[name][1] for name in ("all", "main", "first", "descend"))
    assert float(first["width"]) == float(whole["width"]) / 2
    assert float(first["x"]) == pytest.approx(float(main["x"]) + float(descend["width"]), abs=0.02)
    assert float(first["y"]) < float(main["y"]) < float(whole["y"])
    assert boxes["first"][0] == "50.00% (self 0.00%), 300 samples, period 300"


def test_variable_periods_weigh_the_same_in_every_view(sonde, cc, tmp_path):
    record_faults(cc, tmp_path, "-e", "page-faults:u", "-F", "1000", "-g")
    event, = sonde.json("report")["events"]
    assert event["period"] > event["samples"] > 0
    table = list(csv.DictReader(io.StringIO(sonde("report", "--format", "csv").stdout)))
    for weight in ("period", "samples"):
        folded = sonde("report", "--format", "folded", "--weight", weight).stdout
        assert sum(read_folded(folded).values()) == event[weight]
        assert sum(int(row[weight]) for row in table) == event[weight]
        assert f'data-weight="{event[weight]}"' in sonde(
            "report", "--format", "svg", "--weight", weight).stdout
        share = 100 * max(row[weight] for row in event["rows"]) / event[weight]
        assert f" {share:.2f}% " in " " + sonde("report", "--weight", weight).stdout.replace(
            "\n", " ")


def test_several_events(sonde, cc, tmp_path):
    record_faults(cc, tmp_path, "-e", "page-faults/period=1/u,minor-faults/period=2/u", "-g")
    every, second = sonde.json("report")["events"]
    assert (every["period"], second["period"]) == (every["samples"], 2 * second["samples"])
    default = sonde("report", "--format", "folded")
    assert sum(read_folded(default.stdout).values()) == every["period"]
    assert "the first of 2 events" in default.stderr
    chosen = sonde("report", "--format", "folded", "--weight", "samples", "-e", "minor-faults")
    assert sum(read_folded(chosen.stdout).values()) == second["samples"]
    assert second["name"] in sonde("report", "-e", "cycles", status=2).stderr


def test_a_recording_without_cpus_says_so(sonde, corpus):
    result = sonde("report", "-i", corpus / "perf-data/perf.data.singleprocess-3.8", "-s", "cpu")
    assert "which CPU" in result.stderr


def test_hostile_names_stay_text(sonde, cc, tmp_path):
    record_faults(cc, tmp_path, rename=HOSTILE_SYMBOL, thread_name=HOSTILE_COMM)
    output = {
        name: sonde("report", "--format", name, "--no-inline", "-g", "callee", text=False)
        .stdout.decode() for name in FORMATS
    }
    for text in output.values():
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)

    comm, symbol = (n.decode(errors="backslashreplace") for n in (HOSTILE_COMM, HOSTILE_SYMBOL))
    table = json.loads(output["json"])["events"][0]["rows"]
    assert (comm, symbol, 100) in [(row["comm"], row["sym"], row["samples"]) for row in table]

    comm, symbol = (re.sub("[\0-\x1f]", lambda c: f"\\x{ord(c[0]):02x}", n) for n in (comm, symbol))
    assert re.search(f"100  {re.escape(comm)} +faults +{re.escape(symbol)}\n", output["text"])
    cells = [row[1:5] for row in csv.reader(io.StringIO(output["csv"]))]
    assert [f"'{comm}", "faults", f"'{symbol}", "100"] in cells
    ends = {(stack[0], *stack[-2:]): n for stack, n in read_folded(output["folded"]).items()}
    assert ends[comm.replace(";", ":"), "worker", symbol.replace(";", ":")] == 100
    assert {comm, symbol} <= {name for name, _, _ in flame_boxes(output["svg"])}


@pytest.mark.parametrize("columns", [60, 100])
def test_text_fits_the_terminal(sonde, cc, tmp_path, columns):
    record_faults(cc, tmp_path, rename=LONG_NAME)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = sonde.start("report", "--no-inline", "-g", "callee", stdout=theirs,
                          env=os.environ | {"TERM": "xterm", "NO_COLOR": ""})
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            screen += terminal.read(4096)
    assert process.wait() == 0
    plain, colours = re.subn(r"\x1b\[\d*m", "", screen.decode())
    assert colours and "::find\r\n" in plain
    assert max(map(len, plain.splitlines())) <= columns
    assert LONG_NAME.decode() in sonde("report", "--no-inline").stdout


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_shows_warnings(sonde, corpus, name):
    path = corpus / "perf-data/perf.data.lost_samples-4.4"
    quality = sonde.json("report", "-i", path)["quality"]
    warning, = (text for text in quality["warnings"] if "lost" in text)
    result = sonde("report", "-i", path, "--format", name)
    assert quality["lost_samples"] > 0
    shown = result.stderr if name in ("csv", "folded") else result.stdout
    assert warning.splitlines()[0] in shown


def test_branches_agree_with_perf(sonde, corpus):
    path = corpus / "perf-data/perf.data.branch-4.14"
    branches = run(need("perf"), "script", "-f", "-i", path, "-F", "brstack").stdout
    taken = re.findall(r"0x\w+/0x\w+/(.)", branches)
    event, = sonde.json("report", "-i", path, "-b", "-s", "dso_from,dso_to")["events"]
    assert event["branches"] == sum(row["samples"] for row in event["rows"]) == len(taken)
    assert sum(row["mispredicted"] for row in event["rows"]) == taken.count("M")
    assert "Mispredicted" in sonde("report", "-i", path, "-b").stdout
    assert "branches" not in sonde.json("report", "-i", path)["events"][0]


@pytest.mark.parametrize("flags", [
    ("-g", "caller"), ("--format", "json", "-s", "tid,dso,srcline", "--children"),
    ("--format", "folded"), ("--format", "svg"),
])
def test_output_is_the_same_for_any_jobs(sonde, sonde_tsan, corpus, faults, flags):
    for path in (faults, corpus / "perf-data/perf.data.callgraph-3.8"):
        one = sonde("report", "-i", path, "--jobs", 1, *flags)
        many = sonde_tsan("report", "-i", path, "--jobs", 5, *flags)
        assert (one.stdout, one.stderr) == (many.stdout, many.stderr)


@pytest.mark.parametrize("flags, status, message", [
    (("--sort", "sym,colour"), 2, "'colour' is not one of comm,"),
    (("--sort", "sym_to"), 2, "needs -b"),
    (("-g", "sideways"), 2, "'sideways' is not one of none,"),
    (("--percent-limit", "101"), 2, "from 0 to 100"),
    (("--time", "5,4"), 2, "ends before it starts"),
    (("--time", "+1,900"), 2, "both ends"),
    (("--pid", "me"), 2, "'me' is not an ID"),
    (("-b", "--format", "svg"), 2, "cannot hold"),
    (("-b",), 1, "has no branch stacks"),
    (("--symfs", "absent"), 1, "--symfs: absent: No such file"),
])
def test_mistakes_are_named(report, flags, status, message):
    assert message in report(*flags, status=status).stderr


def test_the_recording_is_never_overwritten(report, faults):
    before = faults.read_bytes()
    assert "the recording itself" in report("-o", faults, status=2).stderr
    assert faults.read_bytes() == before
