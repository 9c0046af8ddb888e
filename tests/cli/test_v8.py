"""JavaScript's functions and lines, read from Node.js, against programs that know their answer."""
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
from support.runtimes import period_of, stacks
from support.tools import ROOT, need, run

pytestmark = pytest.mark.statistical

PROGRAM = ROOT / "tests/programs/known_calls.js"
CLOCK = ("-e", "cpu-clock", "-F", "3989")
UNKNOWN = "[JavaScript function unknown]"
# The flags that keep functions from rising above each tier.
TIERS = {
    "interpreted": ["--no-opt", "--no-maglev", "--no-sparkplug"],
    "baseline": ["--no-opt", "--no-maglev"],
    "maglev": ["--maglev", "--no-turbofan"],
    "not inlined": ["--no-turbo-inlining", "--no-maglev"],
    "default": [],
}
# (module (func (export "spin") (param i32)
#   (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))
WASM = ("0061736d0100000001050160017f0003020100070801047370696e0000"
        "0a10010e000340200041016b22000d000b0b")


@pytest.fixture(params=os.environ.get("SONDE_TEST_NODES", "node").split(":"))
def node(request):
    return need(request.param)


def at_tier(node, tier):
    if tier == "maglev" and run(node, "-p", "process.config.variables.v8_enable_maglev"
                                ).stdout != "1\n":
        pytest.skip("this Node.js is built without Maglev")
    return [node, *TIERS[tier]]


def record(sonde, *command, flags=()):
    sonde("record", *CLOCK, *flags, "--", *command)
    return stacks(sonde)


def record_attached(sonde, command, mode, ms, flags=()):
    with waiting(*command, PROGRAM, mode, ms, "waits") as process:
        recorder = attach(sonde, "record", *CLOCK, *flags, "-p", process.pid)
        cue(process)
        finish(recorder)
    return stacks(sonde)


def line_of(text):
    (number,) = (number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)
                 if text in line)
    return number


def place_of(text, start):
    """Of the parameters that start at `start`, in the line with `text`."""
    return f"{line_of(text)}:{PROGRAM.read_text().splitlines()[line_of(text) - 1].index(start) + 1}"


def rows(sonde, key, *flags):
    return sonde.json("report", "--sort", key, *flags)["events"][0]["rows"]


def assert_three_to_one(larger, smaller):
    assert larger / (larger + smaller) == pytest.approx(0.75, abs=0.03)


def assert_split_by_function(profile):
    heavy, light = (period_of(profile, "run", "both", name) for name in ("heavy", "light"))
    assert_three_to_one(heavy, light)
    assert heavy + light > 0.9 * period_of(profile, "run")


@pytest.mark.parametrize("tier", TIERS)
def test_a_split_between_functions(sonde, node, tier):
    assert_split_by_function(record_attached(sonde, at_tier(node, tier), "functions", 1400))
    assert [(row["sym"], row["dso"]) for row in rows(sonde, "sym,dso")[:2]] == [
        ("heavy", PROGRAM.name), ("light", PROGRAM.name)]
    callers = re.findall(r" (heavy|light)\n.*\n.* both\n.*:(\d+)\n",
                         sonde("script", "-F", "ip,sym,srcline").stdout)
    assert set(callers) == {(name, str(line_of(f"calls {name}"))) for name in ("heavy", "light")}


@pytest.mark.parametrize("tier", ["interpreted", "baseline", "maglev", "default"])
def test_a_split_between_lines(sonde, node, tier):
    record(sonde, *at_tier(node, tier), PROGRAM, "lines", 1400)
    lines = {row["srcline"]: row["samples"] for row in rows(sonde, "srcline")}
    assert_three_to_one(*(lines[f"{PROGRAM.name}:{line_of(text)}"]
                          for text in ("three quarters", "one quarter")))


def test_a_program_that_npm_starts(sonde, node):
    # With one tier, the true split does not depend on when a busy machine compiles each function.
    command = " ".join(map(str, at_tier(node, "interpreted")))
    Path("package.json").write_text(
        json.dumps({"scripts": {"start": f"{command} {PROGRAM} functions 1400"}}))
    assert_split_by_function(record(sonde, need("env"), f"npm_config_cache={Path.cwd()}",
                                    "npm_config_update_notifier=false", need("npm"), "start"))
    modules = {row["dso"] for row in rows(sonde, "dso", "--children")}
    assert {"npm/lib/cli/entry.js", "node:internal/modules/cjs/loader"} <= modules


def test_a_worker(sonde, node):
    profile = record(sonde, *at_tier(node, "interpreted"), PROGRAM, "worker", 1400)
    assert_split_by_function(profile)


@pytest.mark.parametrize("mode, tier", [
    *(("paths", tier) for tier in TIERS),
    *(("closures", tier) for tier in ("interpreted", "baseline", "default"))])
def test_short_calls_in_random_order(sonde, node, mode, tier):
    verdicts = Counter()
    for stack, period in record(sonde, *at_tier(node, tier), PROGRAM, mode, 600):
        if "choose" not in stack:
            continue
        names = [name for name in stack if re.fullmatch(r"(outer|middle|leaf)\d", name)]
        right = [name + names[0][-1] for name in ("outer", "middle", "leaf")] if names else []
        if UNKNOWN in stack:
            verdicts["marked" if set(names) <= set(right) or right[0] not in names
                     else "wrong"] += period
        else:
            verdicts["right" if names == right[:len(names)] else "wrong"] += period
        verdicts["leaves"] += period * (len(names) == 3)
    total = verdicts["right"] + verdicts["marked"] + verdicts["wrong"]
    assert verdicts["wrong"] < 0.005 * total and verdicts["right"] > 0.95 * total, verdicts
    assert verdicts["leaves"] > 0.7 * total


def test_code_that_is_freed_gives_no_name_to_its_successor(sonde, node):
    result = sonde("record", *CLOCK, "--", node, "--expose-gc", PROGRAM, "churn", 700)
    ends = [int(word) / 1e9 for word in result.stdout.split()]
    samples = re.findall(r"([\d.]+): .* turn(\d+)$",
                         sonde("script", "-G", "-F", "time,ip,sym").stdout, re.MULTILINE)
    wrong = [turn for time, turn in samples if sum(end < float(time) for end in ends) != int(turn)]
    assert len({turn for _, turn in samples}) > 0.8 * len(ends) > 8
    assert len(wrong) < 0.005 * len(samples)


@pytest.mark.parametrize("tier", ["interpreted", "default"])
def test_500_frames(sonde_release, node, tier):
    profile = record_attached(sonde_release, at_tier(node, tier), "deep", 300)
    whole = period_of(profile, "_start", "<top level>", "run", *["descend"] * 500, "twoLines")
    assert whole > 0.95 * period_of(profile, "twoLines") > 0
    assert not period_of(profile, *["descend"] * 501)


def test_names(sonde, node):
    profile = record(sonde, node, PROGRAM, "names", 300)
    expected = ["price:" + place_of("class Shop", "(x)"), "Cart.total",
                "<anonymous>:" + place_of("[x].map", "x =>"), "größe𠮷",
                "price:" + place_of("class Stall", "(x)"), "twoLines"]
    assert max(profile, key=lambda entry: entry[1])[0][-len(expected):] == expected


def test_a_module_has_its_path(sonde, node):
    source = Path("node_modules/a b/index.mjs").absolute()
    source.parent.mkdir(parents=True)
    source.write_bytes(b"// first\r\n// second\r\n"
                       b"while (process.cpuUsage().user < 3e5) for (let i = 0; i < 1e7; i++);\r\n")
    record(sonde, node, source)
    row = rows(sonde, "sym,dso,srcline", "--full-source-path")[0]
    assert (row["sym"], row["dso"]) == ("<top level>", "a b/index.mjs")
    assert row["srcline"] == f"{source}:3"


def test_calls_to_and_from_native_code(sonde, node):
    profile = record(sonde, node, PROGRAM, "native", 400)
    inward = [(stack, period) for stack, period in profile
              if "calledBack" in stack and UNKNOWN not in stack]
    assert period_of(inward) > 0.8 * period_of(profile, "calledBack")
    assert all(re.search("callsOut;.*Stringif.*;calledBack", ";".join(stack))
               for stack, _ in inward)
    outward = [(stack, period) for stack, period in profile
               if any(name.startswith("node::crypto::PBKDF2Traits") for name in stack)]
    whole = period_of(outward, "_start", "run", "hashes", "pbkdf2Sync")
    assert whole > 0.95 * period_of(outward) > 0


def test_builtins_are_machinery(sonde, node):
    profile = record_attached(sonde, at_tier(node, "interpreted"), "names", 200)
    hottest = max(profile, key=lambda entry: entry[1])[0]
    assert hottest[-1] == "twoLines" and not any("Builtins_" in name for name in hottest)
    assert rows(sonde, "dso", "--machinery")[0]["dso"] != PROGRAM.name


@pytest.mark.parametrize("flags, name", [([], r"\[WebAssembly\]"),
                                         (["--perf-basic-prof"], "JS:.*")])
def test_webassembly_is_not_taken_for_its_caller(sonde, node, flags, name):
    profile = record(sonde, node, *flags, "-e", f"""
        fs.writeFileSync("pid", `${{process.pid}}`);
        const {{ spin }} = new WebAssembly.Instance(
            new WebAssembly.Module(Buffer.from("{WASM}", "hex"))).exports;
        (function spins() {{ while (process.cpuUsage().user < 3e5) spin(1e7); }})()""")
    Path(f"/tmp/perf-{Path('pid').read_text()}.map").unlink(missing_ok=True)
    inner = [entry for entry in profile if any(re.fullmatch(name, frame) for frame in entry[0])]
    assert period_of(inner, "spins") > 0.9 * period_of(profile, "spins") > 0


@pytest.mark.parametrize("is_privileged", [True, False])
def test_waits(sonde, node, is_privileged):
    recorder = sonde if is_privileged else sonde.unprivileged()
    with waiting(*recorder.launcher, node, PROGRAM, "naps", 100, "waits") as process:
        recording = attach(recorder, "record", "--off-cpu", "-p", process.pid)
        cue(process)
        finish(recording)
    waits = [(stack, period) for stack, period in stacks(sonde)
             if "[blocked]" in stack and any("Futex" in name for name in stack)
             and stack[0].endswith(("node", "MainThread"))]
    if waits and all(stack[1] == "[truncated]" and "FutexWaiter" in stack[2] for stack, _ in waits):
        pytest.skip("with -fno-plt, the native unwinder cannot start from only a PC and an SP")
    assert period_of(waits, "_start", "run", "naps") > 0.9 * period_of(waits) > 0


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_names_that_node_writes_are_not_doubled(sonde, node, flag):
    result = sonde("record", *CLOCK, "--", need("sh"), "-c", 'echo $$; exec "$@"', "sh", node, flag,
                   "--interpreted-frames-native-stack", PROGRAM, "functions", 1400)
    Path(f"/tmp/perf-{result.stdout.strip()}.map").unlink(missing_ok=True)
    profile = stacks(sonde)
    assert_split_by_function(profile)
    doubled = [entry for entry in profile
               if any(re.match(r"(JS|Script|Eval):", name) for name in entry[0])]
    assert period_of(doubled) < 0.005 * period_of(profile)
    hottest = rows(sonde, "sym", "--machinery")[0]["sym"]
    assert hottest.startswith("JS:")
    if flag == "--perf-prof":
        assert "xor" in sonde("annotate", "--machinery", hottest).stdout.replace("eor", "xor")


def test_an_unknown_version_gets_a_notice(sonde):
    node = need("node")
    symbol = re.search(r"(\w+) D _ZN2v88internal7Version6minor_E",
                       run(need("nm"), "-D", node).stdout)
    if not symbol or "EXEC" not in run(need("readelf"), "-h", node).stdout:
        pytest.skip("this Node.js has V8 at no fixed address")
    # V8 has no more use for the number once it has started.
    disguise = ("fs.writeSync(fs.openSync('/proc/self/mem', 'r+'), Buffer.of(77), 0, 1, "
                f"0x{symbol[1]}); require(process.argv[1])")
    with waiting(node, "-e", disguise, PROGRAM, "lines", 100, "waits") as process:
        recorder = attach(sonde, "record", *CLOCK, "-p", process.pid)
        cue(process)
        assert len(re.findall(r"does not know the layout of V8 \d+\.77", finish(recorder))) == 1
    assert not period_of(stacks(sonde), "twoLines")


def test_node_is_started_as_it_is(sonde, node):
    probe = (node, "-p", "JSON.stringify([process.execArgv.length, process.env])")
    result = sonde("record", *CLOCK, "--", *probe, env=os.environ)
    assert result.stdout == run(*probe, env=os.environ).stdout
    assert os.listdir() == ["perf.data"] and "warning: process" not in result.stderr
