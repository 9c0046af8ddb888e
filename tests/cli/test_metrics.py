"""sonde stat -M, vendors' tables, and the events that need a leader."""
import csv
import json
import statistics
from pathlib import Path

import pytest

from support.cpu_models import S, SLOTS, arm, code_of, intel, intel_hybrid, stat, steady
from support.fake_machine import write_machine

SPR, SKYLAKE = intel(0x8f, 8), intel(0x5e)
COUNTS = {"cycles": 2000, 0xc0: 3000, 0xc5: 12, "branches": 400, "faults": 50}


class Anything(dict):
    def __missing__(self, code):
        return 1000


ANY = steady(Anything())


def intel_event(name, code, umask, counter="0,1,2,3", **fields):
    return {"EventCode": code, "UMask": umask, "EventName": name, "BriefDescription": f"Of {name}",
            "Counter": counter, "MSRIndex": "0x00", "MSRValue": "0x00", "CounterMask": "0",
            "Invert": "0", "EdgeDetect": "0", **fields}


def intel_metric(name, formula, events, constants=None, group=""):
    return {"MetricName": name, "BriefDescription": f"Of {name}", "UnitOfMeasure": "percent",
            "Events": [{"Name": event, "Alias": alias} for alias, event in zip("abcdefgh", events)],
            "Constants": [{"Name": constant, "Alias": alias}
                          for alias, constant in (constants or {}).items()],
            "Formula": formula, "MetricGroup": group}


CLOCKS, LOADS = "CPU_CLK_UNHALTED.THREAD", "LOADS.ALL"
BIG_EVENTS = [
    intel_event("INST_RETIRED.ANY", "0x00", "0x01", "Fixed counter 0"),
    intel_event(CLOCKS, "0x00", "0x02", "Fixed counter 1"),
    intel_event(f"{CLOCKS}_ANY", "0x00", "0x02", "Fixed counter 1", AnyThread="1"),
    intel_event("CPU_CLK_UNHALTED.REF_TSC", "0x00", "0x03", "Fixed counter 2"),
    intel_event(LOADS, "0xD0", "0x81"),
    intel_event("STALLS.ALL", "0xa3", "0x14", CounterMask="20", Invert="1", EdgeDetect="1"),
    intel_event("OCR.DRAM", "0x2A,0x2B", "0x01", MSRIndex="0x1a6,0x1a7", MSRValue="0x73C000001"),
    intel_event("WIDE.MASK", "0x24", "0x04", UMaskExt="0x01"),
    intel_event("ODD.REGISTER", "0x01", "0x01", MSRIndex="0x999", MSRValue="0x1"),
    intel_event("ODD.CODE", "0xZZ", "0x01"),
    *(intel_event(f"PICKY.{index}", "0x48", f"{index:#x}", "2") for index in (1, 2)),
]
BIG_METRICS = [
    intel_metric("Load_Share", "100 * ( a / ( ( b / 2 ) if smt_on else ( c ) ) )",
                 [LOADS, f"{CLOCKS}_ANY", CLOCKS], {"smt_on": "HYPERTHREADING_ON"}, "Mem;Loads"),
    intel_metric("Load_Rate", "a * w / durationtimeinmilliseconds", [f"{LOADS}:c2:e1:SUP"],
                 {"w": "20", "durationtimeinmilliseconds": "DURATIONTIMEINMILLISECONDS"}, "Loads"),
    intel_metric("Retiring", "100 * a / ( a + b )",
                 ["PERF_METRICS.RETIRING", "PERF_METRICS.BACKEND_BOUND"]),
    intel_metric("Picky", "a / b", ["PICKY.1", "PICKY.2"]),
    intel_metric("Bandwidth", "a * 64", ["UNC_M_CAS_COUNT.RD"], group="Mem"),
    intel_metric("Latency", "a", [f"{LOADS}:retire_latency"]),
]


def write_json(root, files):
    return write_machine(root, {path: text if isinstance(text, str) else json.dumps(text, indent=1)
                                for path, text in files.items()})


def perfmon(metrics=BIG_METRICS):
    """Made up, in the layout of Intel's repository."""
    rows = ["Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name",
            "GenuineIntel-6-55-[01234],V1,/S/events/small.json,core,,,",
            *(row for cpu in ("8F", "55-[56789ABCDEF]") for row in (
                f"GenuineIntel-6-{cpu},V1,/B/events/big.json,core,,,",
                f"GenuineIntel-6-{cpu},V1,/B/events/absent.json,uncore,,,",
                f"GenuineIntel-6-{cpu},V1,/B/metrics/big.json,metrics,,,")),
            "GenuineIntel-6-97,V1,/S/events/small.json,hybridcore,0x20,0x000001,Atom",
            "GenuineIntel-6-97,V1,/B/events/big.json,hybridcore,0x40,0x000001,Core",
            "GenuineIntel-6-97,V1,/B/metrics/big.json,metrics,0x40,0x000001,Core"]
    return str(write_json(Path("tables/perfmon"), {
        "mapfile.csv": "\r\n".join(rows),
        "B/events/big.json": {"Header": {}, "Events": BIG_EVENTS},
        "B/metrics/big.json": {"Header": {}, "Metrics": metrics},
        "S/events/small.json": [intel_event(LOADS, "0xd0", "0x05")],
    }).parent)


def telemetry(folder="data/pmu/cpu", below="specifications/"):
    """Made up, in the layouts of Arm's two repositories."""
    def specification(factor):
        formulas = {"frontend_bound": f"STALL_FRONTEND / CPU_CYCLES * {factor}",
                    "backend_bound": "100 * OWN_STALL / CPU_CYCLES"}
        return {"events": {"CPU_CYCLES": {"code": "0x0011"}, "OWN_STALL": {"code": "0x015B"}},
                "metrics": {name: {"title": name, "formula": formula, "units": "percent of cycles"}
                            for name, formula in formulas.items()},
                "groups": {"metrics": {"Cycle_Accounting": {"metrics": ["backend_bound"]}}}}
    return str(write_json(Path("tables"), {
        f"telemetry-solution/{folder}/mapping.json": {"0x41d85": {"name": "x/any"},
                                                      "0x410fd852": {"name": "x/r0p2"}},
        f"telemetry-solution/{folder}/{below}x/any.json": specification(100),
        f"telemetry-solution/{folder}/{below}x/r0p2.json": specification(50),
        "data/pmu/mine.json": {"cpuid": "0x41d85", "events": [
            {"code": 225, "name": "OWN_REFILL"}, {"code": 226}, {"name": "TRACE_ONLY"}]},
        "data/pmu/other.json": {"cpuid": "0x41d08", "events": [{"code": 7, "name": "OWN_REFILL"}]},
    }))


def encodings(machine, events, **environment):
    result = stat(machine, f"-e {events}", ANY, **environment)
    assert result.status == 0, result.stderr
    return [code_of(event) for event in result.events]


def test_metrics_and_groups_share_their_events():
    result = stat(SKYLAKE, "-M general,branch_mpki -M IPC,branch_miss_percent", steady(COUNTS))
    assert result.values() == pytest.approx(
        {"ipc": 1.5, "cpi": 2 / 3, "branch_mpki": 4, "branch_miss_percent": 3})
    assert [len(group) for group in result.groups()] == [4]


def test_named_events_stay_beside_the_metrics():
    text = stat(SKYLAKE, "-e page-faults -M ipc", steady(COUNTS), output="out.txt").text
    assert [line.split() for line in text.splitlines()[3:6]] == [
        ["50", "page-faults"], ["1.500", "per", "cycle", "ipc"], []]


def test_intervals_and_their_total():
    seconds = [steady(COUNTS), steady({**COUNTS, 0xc0: 1000, "faults": 10})]
    result = stat(SKYLAKE, "-I 1000 -M ipc,page_faults_per_second", seconds)
    assert [[metric["value"] for metric in interval["metrics"]]
            for interval in result.json()["intervals"]] == [[1.5, 50], [0.5, 10]]
    assert result.values() == {"ipc": 1, "page_faults_per_second": 30}


def test_time_that_was_left_out_spoils_a_rate_but_not_a_ratio():
    def idle(event, cpu):
        return 0, S, 0
    result = stat(SKYLAKE, "-I 1000 -M ipc,page_faults_per_second", [steady(COUNTS), idle])
    assert result.values() == {"ipc": 1.5, "page_faults_per_second": None}
    assert result.json()["intervals"][1]["metrics"][0]["status"] == "not_counted"


def test_repeats_give_the_spread_of_each_run():
    runs = [steady({**COUNTS, 0xc0: count}) for count in (2000, 3000, 7000)]
    [metric] = stat(SKYLAKE, "-r 3 -M ipc", *runs).json()["metrics"]
    assert metric["value"] == 2
    assert metric["stddev"] == pytest.approx(statistics.stdev([1, 1.5, 3.5]))


def test_separated_formats_keep_their_columns():
    def by_cpu(event, cpu):
        on_type = event["pmu"] in (None, "cpu_core" if cpu < 2 else "cpu_atom")
        return steady({**COUNTS, 0xc0: 1000 * cpu}, lambda *_: int(on_type))(event, cpu)
    machine, flags = intel_hybrid(0x97), "-a -A -r 2 -M ipc"
    rows = csv.DictReader(stat(machine, flags, by_cpu, by_cpu, output="o.csv").text.splitlines())
    assert [(row["cpu"], row["pmu"], row["metric_value"], row["unit"], row["runs"])
            for row in rows if not row["event"]][1:3] == [
        ("1", "cpu_core", "0.5", "per cycle", "2"), ("2", "cpu_atom", "1", "per cycle", "2")]
    columns = stat(machine, f"{flags} -x,", by_cpu, by_cpu, output="o").text
    rows = list(csv.reader(columns.splitlines()))
    assert len({len(row) for row in rows}) == 1
    assert rows[-1] == "CPU3,,,,0.00%,,100.00,1.500,per cycle  cpu_atom/ipc/".split(",")


def test_a_metric_of_the_real_kernel(sonde):
    result = json.loads(sonde(*"stat --format json -o - -e faults -M OS sleep 0.05".split()).stdout)
    assert result["metrics"][0]["value"] == pytest.approx(
        result["counters"][0]["value"] * S / result["elapsed_ns"])


@pytest.mark.parametrize("flags, message", [
    ("stat -M ipx -- true", "unknown metric 'ipx'; did you mean ipc"),
    ("stat -M ipc, -- true", "name is missing"),
    ("stat --td-level 1 -- true", "needs --topdown"),
    ("stat --topdown --td-level 3 -- true", "1 or 2"),
    ("stat --topdown --shared -- true", "cannot go with --shared"),
    ("exporter -M ipc --method shared", "cannot go with --method shared"),
])
def test_bad_usage(sonde, flags, message):
    assert message in sonde(*flags.split(), status=2).stderr


@pytest.mark.parametrize("formula, value", [
    ("2 + 3 * 4 - 6 / 2 - 1", 10), ("24 / 4 / 2", 3), ("-a + -(2 - 5) * 1e3", 2000),
    ("min( a , 5 ) + max( 0x10 , 2.5 )", 21), ("1 if a > 2000 else 2 if a > = 1000 else 3", 2),
    ("( a < 5 | a <= 1000 & 1 ) + ( 1 < 2 && 0 )", 1), ("a / 0 if a < 1 else 7", 7),
    ("max( a / 0 , 1 )", None), ("1 if 0 / 0 > a else 2", None), ("NO.SUCH if 2 < 1 else 4", 4),
])
def test_arithmetic(formula, value):
    tables = perfmon([intel_metric("M", formula, [LOADS])])
    assert stat(SPR, "-M M", ANY, SONDE_TABLES=tables).values() == {"M": value}


@pytest.mark.parametrize("formula, message", [
    ("a +", "lacks a number or a name at the end"), ("( a", "lacks ) at the end"),
    ("a a", 'lacks an operator before "a"'), ("a if a", "lacks else"), ("min( a )", "lacks ,"),
    ("z", "it needs z, which is no event"), ("(" * 9999, "nested"), ("a" + " + a" * 9999, "nested"),
], ids=lambda text: text[:12])
def test_a_bad_formula_is_explained(formula, message):
    tables = perfmon([intel_metric("M", formula, [LOADS])])
    stderr = stat(SPR, "-M M", SONDE_TABLES=tables).stderr
    assert stderr.startswith("cannot work out M: ") and message in stderr


def test_intel_event_names():
    names = ("inst_retired.any,CPU_CLK_UNHALTED.THREAD,CPU_CLK_UNHALTED.REF_TSC,loads.all:u,"
             "STALLS.ALL,OCR.DRAM,LOADS.ALL/cmask=2/,cpu/LOADS.ALL,inv/")
    assert encodings(SPR, names, SONDE_TABLES=perfmon()) == [
        0xc0, 0x3c, 0x300, 0x81d0, 0x148414a3, (0x12a, 0x73c000001), 0x20081d0, 0x8081d0]


def test_an_event_that_the_kernel_cannot_be_asked_for_is_refused():
    tables = perfmon()
    assert "umask is at most 0xff" in stat(SPR, "-e WIDE.MASK", SONDE_TABLES=tables).stderr
    assert "register 0x999" in stat(SPR, "-e ODD.REGISTER", SONDE_TABLES=tables).stderr
    assert "EventCode is not a number" in stat(SPR, "-e ODD.CODE", SONDE_TABLES=tables).stderr
    newer = {**SPR, "sys/bus/event_source/devices/cpu/format/umask": "config:8-15,40-47"}
    assert encodings(newer, "WIDE.MASK", SONDE_TABLES=tables) == [0x100_0000_0424]


def test_the_table_is_that_of_the_stepping_and_the_core_type():
    tables = perfmon()
    assert encodings(intel(0x55, stepping=4), LOADS, SONDE_TABLES=tables) == [0x05d0]
    assert encodings(intel(0x55, stepping=11), LOADS, SONDE_TABLES=f"{tables}/perfmon") == [0x81d0]
    result = stat(intel_hybrid(0x97), f"-e {LOADS},STALLS.ALL", ANY, SONDE_TABLES=tables)
    assert [(event["name"], event["type"], event["config"]) for event in result.events] == [
        (LOADS, 10, 0x05d0), (LOADS, 4, 0x81d0), ("cpu_core/STALLS.ALL/", 4, 0x148414a3)]


def test_the_default_folder(tmp_path):
    (tmp_path / ".local/share/sonde").mkdir(parents=True)
    Path(perfmon()).rename(tmp_path / ".local/share/sonde/tables")
    for variables in ({"XDG_DATA_HOME": f"{tmp_path}/.local/share"},
                      {"XDG_DATA_HOME": "", "HOME": str(tmp_path)}):
        assert encodings(SPR, LOADS, **variables) == [0x81d0]


def test_intel_metrics():
    counts = {0x81d0: 500, 0x3c: 2000, 0x20481d0: 100, SLOTS: 1, 0x8000: 30, 0x8300: 90}
    result = stat(SPR, "-M Loads,Retiring", steady(counts), SONDE_TABLES=perfmon())
    assert result.values() == {"Load_Share": 25, "Load_Rate": 2, "Retiring": 25}
    assert [(event["config"], event["exclude_user"]) for event in result.groups()[0]] == [
        (SLOTS, False), (0x8000, False), (0x8300, False), (0x81d0, False), (0x3c, False),
        (0x20481d0, True)]


def test_a_metric_of_whole_cores_is_refused_for_less():
    machine, tables = intel(0x55, stepping=7, smt=True), perfmon()
    for flags in ("", "-a -A", "-C 0"):
        assert "both threads" in stat(machine, f"-M Load_Share {flags}", SONDE_TABLES=tables).stderr
    assert stat(machine, "-a -M tma_load_share", steady({0x81d0: 500, 0x20003c: 2000}),
                SONDE_TABLES=tables).values() == {"Load_Share": 50}


def test_events_that_want_the_same_counter_are_parted_with_a_warning():
    counts = {"cpu_core": {0x148: 6000, 0x248: 2000}}
    result = stat(intel_hybrid(0x97), "-M Picky",
                  steady(counts, lambda event, _: 0.2 if event["config"] == 0x148 else 0.5),
                  SONDE_TABLES=perfmon())
    assert len(result.groups()) == 2 and result.values() == {"Picky": pytest.approx(3)}
    assert "more events than can be counted at once" in result.stderr


def test_what_cannot_be_had_fails_alone_and_is_left_out_of_a_group():
    tables = perfmon()
    assert "cannot use uncore events" in stat(SPR, "-M Bandwidth", SONDE_TABLES=tables).stderr
    assert ":retire_latency" in stat(SPR, "-M Latency", SONDE_TABLES=tables).stderr
    result = stat(SPR, "-M Mem", ANY, SONDE_TABLES=tables)
    assert list(result.values()) == ["Load_Share"] and "Bandwidth" in result.stderr


@pytest.mark.parametrize("text, message", [
    (None, "big.json: No such file"), ("{", "big.json:2: "), ({}, "has no list of Events"),
    ([{}], "big.json: an event has no EventName"),
])
def test_a_broken_table_is_named_and_stops_only_what_needs_it(text, message):
    tables, path = perfmon(), Path("tables/perfmon/B/events/big.json")
    path.unlink()
    if text is not None:
        write_json(Path(), {path: text})
    assert message in stat(SPR, f"-e {LOADS}", SONDE_TABLES=tables).stderr
    assert stat(SPR, "-e cycles -M ipc --topdown", ANY, SONDE_TABLES=tables).status == 0


def test_a_map_that_a_spreadsheet_has_saved_is_named():
    tables, path = perfmon(), Path("tables/perfmon/mapfile.csv")
    path.write_text(path.read_text().replace(",", ";"))
    assert "mapfile.csv has no line of" in stat(SPR, f"-e {LOADS}", SONDE_TABLES=tables).stderr


def test_a_folder_that_is_missing_is_named():
    assert "SONDE_TABLES: cannot list typo" in stat(SPR, "-M Mem", SONDE_TABLES="typo").stderr


@pytest.mark.parametrize("layout", [(), ("tools/topdown_tool/topdown_tool/metrics", "")])
def test_arm_tables_give_names_metrics_and_a_tree(layout):
    tables, counts = telemetry(*layout), steady({0x11: 1000, 0x23: 100, 0x15b: 600})
    assert encodings(arm(0xd85), "own_stall,OWN_REFILL", SONDE_TABLES=tables) == [0x15b, 225]
    assert stat(arm(0xd85), "-M cycle_accounting", counts, SONDE_TABLES=tables).values() == {
        "backend_bound": 60}
    for revision, frontend in ((1, 10), (2, 5)):
        result = stat(arm(0xd85, revision=revision), "--topdown", counts, SONDE_TABLES=tables)
        assert result.values() == {"frontend_bound": frontend, "backend_bound": 60}
        assert result.json()["topdown"]["bottleneck"] == "backend_bound"


def test_architectural_arm_names_need_no_tables():
    names = {"L2D_CACHE_REFILL": 0x17, "bus_cycles": 0x1d, "ll_cache_miss_rd": 0x37,
             "ld_spec": 0x70, "exc_svc": 0x82, "stall_backend_mem": 0x4005,
             "sve_inst_spec": 0x8006, "armv8_pmuv3_0/stall_backend_tlb/": 0x8167}
    assert encodings(arm(0xd08), ",".join(names)) == list(names.values())
    assert "unknown event" in stat(SPR, "-e ld_spec").stderr


def test_simpleperfs_names_old_and_new():
    names = {"raw-cpu-cycles": 0x11, "raw-l1-dcache": 4, "raw-l1-dcache-refill": 3,
             "raw-br-mis-pred": 0x10, "raw-instruction-retired": 8, "raw-l2-itlb-refill": 0x2e,
             "raw-exception-taken": 9, "raw-l2d-cache-wb": 0x18, "raw-stall-backend:u": 0x24}
    assert encodings(arm(0xd08), ",".join(names)) == list(names.values())
    assert "unknown event" in stat(arm(0xd08), "-e raw-nothing").stderr


def test_a_zero_from_an_event_that_the_core_does_not_list_is_no_count():
    result = stat(arm(0xd08), "-e l1d_cache_refill,l2d_cache,l2d_cache_refill",
                  steady({0x03: 0, 0x16: 0, 0x17: 5}))
    assert [counter["value"] for counter in result.json()["counters"]] == [0, None, 5]


def test_list_shows_metrics_and_tabled_events(sonde, monkeypatch):
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(write_machine(Path("root"), SPR)))
    monkeypatch.setenv("SONDE_TABLES", perfmon())
    listed = sonde.json("list", "--all", "loads", "TopdownL1")
    assert [event["description"] for event in listed["events"] if event["name"] == LOADS] == [
        f"Of {LOADS}"]
    assert {metric["name"]: metric["groups"] for metric in listed["metrics"]} == {
        "Load_Share": ["Mem", "Loads"], "Load_Rate": ["Loads"], **dict.fromkeys(
            ("frontend_bound", "bad_speculation", "backend_bound", "retiring"), ["TopdownL1"])}
    usable = sonde("list", "metric").stdout
    assert "page_faults_per_second" in usable and "Bandwidth" not in usable


@pytest.mark.parametrize("events, groups, rows", [
    ("topdown-retiring", [[SLOTS, 0x8000]], "topdown-retiring slots"),
    ("topdown-retiring,cycles,r8100 -e topdown-be-bound",
     [[SLOTS, 0x8000, 0x8100, 0x8300], ["cycles"]],
     "topdown-retiring cycles r8100 slots topdown-be-bound"),
    ("topdown-retiring,slots", [[SLOTS, 0x8000]], "topdown-retiring slots"),
    ("{cycles,topdown-retiring,slots}", [[SLOTS, "cycles", 0x8000]],
     "cycles topdown-retiring slots"),
    ("branches,{cycles,topdown-retiring}", [["branches"], [SLOTS, "cycles", 0x8000]],
     "branches cycles topdown-retiring slots"),
    ("slots,topdown-retiring:u", [[SLOTS], [SLOTS, 0x8000]], "slots topdown-retiring:u slots:u"),
    ("r8000,r8000", [[SLOTS, 0x8000]] * 2, "r8000 r8000 slots slots"),
])
def test_slots_leads_the_shares_of_its_register(events, groups, rows):
    result = stat(SPR, f"-e {events}", ANY)
    assert [[code_of(event) for event in group] for group in result.groups()] == groups
    assert [counter["event"] for counter in result.json()["counters"]] == rows.split()


def test_only_a_core_with_that_register_gets_a_leader():
    groups = stat(intel_hybrid(0x97), "-e topdown-retiring", ANY).groups()
    assert [[(event["pmu"], event["config"]) for event in group] for group in groups] == [
        [("cpu_atom", 0xc2)], [("cpu_core", SLOTS), ("cpu_core", 0x8000)]]
    assert encodings(arm(0xd40), "r8000") == [0x8000]


def test_a_metrics_events_keep_their_plain_names(sonde):
    result = sonde.unprivileged()("stat", "-M", "OS", "--format", "json", "true")
    assert "context-switches" in result.stderr and ":W" not in result.stdout + result.stderr
