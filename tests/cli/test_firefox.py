"""report --format firefox, read back as the Firefox Profiler's types describe version 49."""
import json
from collections import Counter

import pytest

from support import perfdata
from support.faults import HOSTILE_SYMBOL, read_folded, record_faults
from support.tools import PROGRAMS, need, run

NULL = type(None)
# What each column holds: values of some types, or else indexes of a table and what stands for none.
TABLES = {
    "samples": {"stack": ["stackTable"], "time": (int, float)},
    "stackTable": {"prefix": ["stackTable", None], "frame": ["frameTable"],
                   "category": ["categories"], "subcategory": (int,)},
    "frameTable": {"address": (int,), "inlineDepth": (int,), "category": ["categories"],
                   "subcategory": (int,), "func": ["funcTable"], "innerWindowID": (int, NULL),
                   "nativeSymbol": ["nativeSymbols", None], "implementation": (NULL,),
                   "line": (int, NULL), "column": (int, NULL)},
    "funcTable": {"name": ["stringArray"], "isJS": (bool,), "relevantForJS": (bool,),
                  "resource": ["resourceTable", -1], "fileName": ["stringArray", None],
                  "lineNumber": (int, NULL), "columnNumber": (int, NULL)},
    "resourceTable": {"lib": ["libs"], "name": ["stringArray"], "host": (NULL,), "type": (int,)},
    "nativeSymbols": {"libIndex": ["libs"], "address": (int,), "name": ["stringArray"],
                      "functionSize": (int, NULL)},
    "markers": {"category": ["categories"], "data": (dict, NULL), "name": ["stringArray"],
                "phase": (int,), "startTime": (float, NULL), "endTime": (float, NULL)},
}
THREAD_FIELDS = {"processType", "processStartupTime", "processShutdownTime", "registerTime",
                 "unregisterTime", "pausedRanges", "name", "isMainThread", "pid", "tid"}
META_FIELDS = {"interval", "startTime", "processType", "product", "stackwalk", "version",
               "markerSchema", "categories", "symbolicated", "preprocessedProfileVersion"}


def check_thread(profile, thread):
    sizes = {name: thread[name]["length"] for name in TABLES} | {
        "libs": len(profile["libs"]), "categories": len(profile["meta"]["categories"]),
        "stringArray": len(thread["stringArray"])}
    for table, columns in TABLES.items():
        for column, rule in columns.items():
            values = thread[table][column]
            assert len(values) == sizes[table]
            if isinstance(rule, tuple):
                assert set(map(type, values)) <= set(rule), (table, column)
            else:
                assert set(values) <= {*range(sizes[rule[0]]), *rule[1:]}, (table, column)
    assert THREAD_FIELDS <= thread.keys() and isinstance(thread["pid"], str)
    assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
    assert all(prefix is None or prefix < index
               for index, prefix in enumerate(thread["stackTable"]["prefix"]))


def load(sonde, *flags):
    profile = json.loads(sonde("report", "--format", "firefox", *flags).stdout)
    assert META_FIELDS <= profile["meta"].keys() and profile["meta"]["interval"] > 0
    for thread in profile["threads"]:
        check_thread(profile, thread)
    return profile


def rows(thread, table):
    columns = TABLES[table]
    return [dict(zip(columns, row)) for row in zip(*(thread[table][name] for name in columns))]


def stacks_of(profile):
    """From each stack of names, with no command, to its weight."""
    weights = Counter()
    for thread in profile["threads"]:
        names = [thread["stringArray"][thread["funcTable"]["name"][function]]
                 for function in thread["frameTable"]["func"]]
        paths = {None: ()}
        for index, stack in enumerate(rows(thread, "stackTable")):
            paths[index] = (*paths[stack["prefix"]], names[stack["frame"]])
        samples = thread["samples"]
        for stack, weight in zip(samples["stack"], samples["weight"] or [1] * samples["length"]):
            weights[paths[stack]] += weight
    return weights


def folded(sonde, *flags):
    weights = Counter()
    for stack, weight in read_folded(sonde("report", "--format", "folded", *flags).stdout).items():
        weights[stack[1:]] += weight
    return weights


def test_threads_stacks_and_symbols(sonde, cc, tmp_path):
    record_faults(cc, tmp_path)
    profile = load(sonde)
    assert stacks_of(profile) == folded(sonde)
    main, helper = profile["threads"]
    assert [(thread["name"], thread["processName"], thread["isMainThread"])
            for thread in (main, helper)] == [("faults", "faults", True),
                                              ("helper", "faults", False)]

    strings, functions = main["stringArray"], rows(main, "funcTable")
    store, = [frame for frame in rows(main, "frameTable")
              if strings[functions[frame["func"]]["name"]] == "store"]
    source = PROGRAMS / "known_faults.c"
    assert store["inlineDepth"] == 1
    assert strings[functions[store["func"]]["fileName"]] == str(source)
    assert "the line in store" in source.read_text().splitlines()[store["line"] - 1]

    holder = rows(main, "nativeSymbols")[store["nativeSymbol"]]
    assert strings[holder["name"]] == "holder"
    assert f"{holder['address']:016x} {holder['functionSize']:016x} t holder" in run(
        need("nm"), "-S", "faults").stdout
    assert 0 < store["address"] - holder["address"] < holder["functionSize"]
    assert profile["libs"][holder["libIndex"]]["codeId"] in run("readelf", "-n", "faults").stdout


def test_samply_writes_the_same_tables_and_identifiers(sonde, cc, tmp_path):
    record_faults(cc, tmp_path)
    run(need("samply"), "import", "perf.data", "--save-only", "-o", "samply.json")
    ours, theirs = load(sonde), json.loads((tmp_path / "samply.json").read_text())
    for thread in theirs["threads"]:
        check_thread(theirs, thread)
    assert (ours["meta"]["preprocessedProfileVersion"]
            == theirs["meta"]["preprocessedProfileVersion"])
    ours, theirs = (next(library for library in profile["libs"] if library["name"] == "faults")
                    for profile in (ours, theirs))
    assert ours | {"arch": None} == theirs


def test_names_stay_text(sonde, cc, tmp_path):
    record_faults(cc, tmp_path, rename=HOSTILE_SYMBOL)
    assert any("</title>" in stack[-1] for stack in stacks_of(load(sonde)))


@pytest.mark.parametrize("config, periods, kind, weights", [
    (0, [250_000, 250_000], "samples", None),
    (0, [250_000, 2_000_000], "tracing-ms", [0.25, 2]),
    (2, [1, 70], "samples", [1, 70]),
])
def test_samples_are_weighed_where_their_periods_differ(sonde, config, periods, kind, weights):
    recording = perfdata.Recording().event(config=config)
    for index, period in enumerate(periods):
        recording.sample(1, 0x1000, 10**9 + index * 1_500_000, period)
    recording.save()
    samples = load(sonde)["threads"][0]["samples"]
    assert (samples["weightType"], samples["weight"], samples["time"]) == (kind, weights, [0, 1.5])
    assert load(sonde, "--weight", "samples")["threads"][0]["samples"]["weight"] is None


def test_a_system_wide_recording(sonde, corpus):
    path = corpus / "perf-data/perf.data.callgraph-3.8"
    assert stacks_of(load(sonde, "-i", path)) == folded(sonde, "-i", path)


def test_no_samples(sonde):
    perfdata.Recording().event().save()
    assert load(sonde)["threads"] == []
