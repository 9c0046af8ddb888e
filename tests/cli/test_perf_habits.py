"""perf's command lines work, with perf's meaning, or are refused by name."""
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import perfdata
from support.attached import once_awaited
from support.named_profile import profile
from support.tools import need, run

COMMANDS = "stat", "record", "report", "script", "annotate", "diff", "top"
STACKS = {"main;first;touch": 50, "main;descend;touch": 30, "main;descend": 20}
FAULTS = "-e", "page-faults:u"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_of_perf_is_known(sonde, newest_perf, command):
    usage = run(*newest_perf, command, "-h", status=None)
    theirs = re.findall(r"^ {4,8}(?:(-\w),? )?(--[\w-]+)?", usage.stdout + usage.stderr, re.M)
    pages = sonde("help", command).stdout + sonde("help", "perf", command).stdout
    ours = re.findall(r"^  (?:(-\w),?|   )(?: (--[\w-]+))?", pages, re.M)
    assert len(theirs) > 20 and max(map(len, pages.splitlines())) <= 80
    known = {spelling for pair in ours for spelling in pair} | {""}
    assert {spelling for pair in theirs for spelling in pair} - known == set()
    aliases = "".join(re.findall(r"sonde's own:\n(.*?)(?:\n\n|$)", pages, re.S))
    for target in re.findall(r"(?:  |: )(--[\w-]+)(?: [a-z0-9-]+)?$", aliases, re.M):
        assert re.search(rf"{target}\b", sonde("help", command).stdout)


@pytest.mark.parametrize("line, said", [
    ("stat --per-cache true", "--per-cache: sonde does not have this flag of perf's\n  use --per"),
    ("stat --per-core true", "need -a or -C"),
    ("stat --per-c true", "could be"),
    ("report --full", "did you mean --full-source-path"),
    ("record -k raw true", "-k: sonde does not have"),
    ("record --switch-output=soon true", "'soon' is not a size"),
    ("report --stdio=yes", "takes no value"),
    ("report -g branch", "'branch' is not one of"),
    ("report -g address --format json", "are for text"),
    ("report --percentage absolute --pid 1", "cannot go with --pid"),
    ("report --percentage absolute -o flame.svg", "not for svg"),
    ("report --time 10%/11", "end by 100%"),
    ("report --time 20%-10%", "written as"),
    ("report --time 10%/1,10%/3", "where the one before it ends"),
    ("report --time-quantum 0", "not a time above 0"),
    ("diff -c cycles a b", "-c: sonde does not have"),
    ("diff -c wdiff:1 a b", "not two weights"),
    ("diff -s dso -o diff.svg a b", "not for svg"),
    ("annotate --asm-raw --format json", "not for json"),
    ("record --max-size 1M --last 1s true", "is for one file"),
    ("trace -s true", "sonde syscalls"),
    ("probe --add f", "-e kprobe:"),
    ("lock contention", "--sort lock"),
    ("stat record true", "sonde diff"),
])
def test_what_cannot_be_honoured_is_named(sonde, line, said):
    assert said in sonde(*line.split(), status=2).stderr


def shape(text):
    """The lines, but for spacing, the values of numbers and derived figures."""
    lines = [re.sub(r"# +\S+ +\S+", "", line) if "page-faults" in line else line
             for line in text.splitlines()]
    return [re.sub(r"[-+]?\d+|#+$", "0", " ".join(line.split())) for line in lines
            if line.strip() and "started on" not in line]


# A short interval could be over before the command has had a turn.
ONE_INTERVAL = f"-I 20000 --interval-count 1 {shlex.join(once_awaited('true'))}"


@pytest.mark.parametrize("line", [
    "-e page-faults:u true", "-n true", "-n -r 3 --table true",
    f"-e page-faults:u {ONE_INTERVAL}", f"-e page-faults:u --summary {ONE_INTERVAL}"])
def test_stat_writes_the_text_of_perf(sonde, newest_perf, line):
    theirs = run(*newest_perf, "stat", *shlex.split(line), env={**os.environ, "LC_ALL": "C"})
    ours = sonde("stat", "--format", "perf", *shlex.split(line))
    assert shape(ours.stderr) == shape(theirs.stderr)


@pytest.mark.parametrize("line", ["true", "-r 2 true", ONE_INTERVAL])
def test_stat_writes_the_json_of_perf(sonde, newest_perf, line):
    theirs, ours = ([[(key, type(value)) for key, value in json.loads(row).items()
                      if not key.startswith("metric")]
                     for row in tool("stat", "-j", "-e", "page-faults:u,minor-faults:u",
                                     *shlex.split(line)).stderr.splitlines()]
                    for tool in (lambda *words: run(*newest_perf, *words), sonde))
    assert ours == theirs and len(ours) == 2


def test_stat_appends_and_runs_hooks_around_each_run(sonde):
    for _ in range(2):
        sonde("stat", "-x,", *FAULTS, "-o", "counts", "--append", "-r", 2, "-S", "--pre",
              "echo pre >>log", "--post", "echo post >>log", "sh", "-c", "echo run >>log")
    assert Path("log").read_text().split() == ["pre", "run", "post"] * 4
    assert Path("counts").read_text().count("page-faults") == 2
    assert "--pre: 'false' failed" in sonde("stat", "--pre", "false", "true", status=1).stderr
    assert "page-faults" in sonde("stat", *FAULTS, "--log-fd", 1, "true").stdout


def test_a_delay_leaves_out_the_start(sonde):
    def faults(*flags):
        return sonde("stat", "-x,", *FAULTS, *flags, "true").stderr.split(",")[0]

    assert int(faults()) > 0 and faults("-D", 60000) == "<not counted>"
    sonde("record", *FAULTS, "-c", 1, "-D", 60000, "true")
    assert sonde("script").stdout == ""
    sonde("record", *FAULTS, "-c", 1, "-D", 100, "sh", "-c", "sleep 0.3; exec cat /dev/null")
    lines = sonde("script", "-G", "--show-task-events", "--ns").stdout
    assert re.search(r"^ +cat .*page-faults", lines, re.M) and "COMM exec: sh:" in lines


def test_the_times_are_events_too(sonde):
    result = sonde("stat", "--format", "perf", "-e", "user_time,faults:u,duration_time", "true")
    counts = {event: ns for ns, event in re.findall(r"^ +(\d+) ns +(\w+)", result.stderr, re.M)}
    for event, line in ("duration_time", "time elapsed"), ("user_time", "user"):
        assert f"{int(counts[event]) / 1e9:.9f} seconds {line}" in result.stderr


def test_only_metrics(sonde):
    words = "stat", "--metric-only", "-e", "task-clock,page-faults:u"
    headings, values = sonde(*words, "-q", "-x,", "true").stderr.splitlines()
    assert "CPUs utilized" in headings and all(float(value) > 0 for value in values.split(","))
    assert list(json.loads(sonde(*words, "-q", "-j", "true").stderr)) == headings.split(",")


def test_record_sets_what_perf_then_reads(sonde, newest_perf, monkeypatch, tmp_path):
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    sonde("record", "-N", "-B", "-T", "--sample-cpu", "--all-user", "-z3", "-k", "mono",
          "--code-page-size", "-c", 1, "-e", "page-faults/call-graph=fp,max-stack=9/",
          "-e", "minor-faults/call-graph=no/", "-e", "major-faults", "true")
    with_stacks, without, *_ = run(*newest_perf, "evlist", "-v").stdout.splitlines()
    for word in "CALLCHAIN", "CODE_PAGE_SIZE", "exclude_kernel: 1", "sample_max_stack: 9":
        assert word in with_stacks and word in sonde("evlist", "-v").stdout
    assert "CALLCHAIN" not in without
    assert sonde("evlist").stdout == run(*newest_perf, "evlist").stdout
    assert [name for _, _, names in os.walk("store") for name in names] == []
    assert "ld-" in sonde("report", "--sort", "dso").stdout


def test_flags_with_an_optional_value_leave_the_command_alone(sonde):
    sonde("record", *FAULTS, "--switch-output", "--compression-level", "touch", "ran")
    sonde("record", *FAULTS, "-o", "stamped", "--timestamp-filename", "true")
    sonde("record", "--dry-run", "touch", "not")
    assert sorted(re.sub(r"\d{16}$", "N", name) for name in os.listdir()) == [
        "perf.data.N", "ran", "stamped.N"]


def rows(sonde, flags):
    return [" ".join(line.split()) for line in sonde("report", "-q", *shlex.split(flags))
            .stdout.splitlines() if re.match(r" *\d", line)]


@pytest.mark.parametrize("flags, expected", [
    ("--stdio -f -n --sort=overhead,symbol", ["80.00% 80 touch", "20.00% 20 descend"]),
    ("-t, -s sym", ["80.00%,touch", "20.00%,descend"]),
    ("-t o -n -s sym", ["80.00%o80ot.uch", "20.00%o20odescend"]),
    ("-F sample,sym", ["80 touch", "20 descend"]),
    ("-s sym --symbol-filter=esc", ["100.00% 20 descend"]),
    ("-s sym -p 'first|descend'", ["50.00% 50 touch first", "30.00% 30 touch descend",
                                   "20.00% 20 descend descend"]),
    ("-s sym -p first -x", ["100.00% 50 touch first"]),
    ("-s sym --children --max-stack 2 -F overhead_children",
     ["80.00% touch", "50.00% descend", "50.00% first", "20.00% main"]),
    ("-s sym,parent -p first -H", ["80.00% 80 touch", "50.00% 50 first", "30.00% 30 [other]",
                                   "20.00% 20 descend", "20.00% 20 [other]"]),
    ("-s sym --no-child -g folded,0,caller,count",
     ["80.00% 80 touch", "50 main;first;touch", "30 main;descend;touch",
      "20.00% 20 descend", "20 main;descend"]),
    ("-s sym -S touch --no-children -g fractal",
     ["100.00% 80 touch", "100.00% touch", "62.50% |- first", "100.00% | main",
      "37.50% `- descend", "100.00% main"]),
    ("-s sym -S descend --percentage absolute", ["20.00% 20 descend"]),
    ("-t, -s sym --symbol-filter=esc --percentage absolute", ["20.00%,descend"]),
    ("--tree --focus first --percentage absolute", ["50.00% main", "50.00% first",
                                                    "50.00% 50.00% touch"]),
    ("-s sym -w 10,20 --kallsyms=/proc/kallsyms", ["80.00% 80 touch", "20.00% 20 descend"]),
    ("-G -s sym -S descend --no-children", ["100.00% 20 descend", "100.00% main",
                                            "100.00% descend"]),
    ("-G -g none -s sym -S descend", ["100.00% 20 descend"]),
    ("-g -G -s sym -S descend --no-children", ["100.00% 20 descend", "100.00% main",
                                               "100.00% descend"]),
])
def test_report(sonde, flags, expected):
    profile("perf.data", STACKS)
    assert rows(sonde, flags) == expected


def test_names_stay_mangled_on_request(sonde):
    profile("perf.data", {"main;_ZN3app4spinEi;_ZNSt3foo3barEv": 3})
    assert rows(sonde, "-s sym") == ["100.00% 3 std::foo::bar"]
    assert rows(sonde, "-s sym --no-demangle --own") == ["100.00% 3 _ZN3app4spinEi"]
    assert sonde("--no-pager", "script", "-F", "sym", "--no-demangle").stdout.split()[:3] == [
        "_ZNSt3foo3barEv", "_ZN3app4spinEi", "main"]


def test_calls_are_told_apart_by_their_lines(sonde):
    Path("f.s").write_text(".type leaf, @function; .type main, @function\n"
                           "leaf: nop; nop; .size leaf, 2\n"
                           "main: nop; nop\n"
                           "nop; nop; .size main, 4\n")
    run(need("clang"), "--target=x86_64-linux-gnu", "-g", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-Ttext=0x401000,-e,0", "f.s", "-o", "f")
    recording = perfdata.Recording().event()
    recording.mmap(1, 0x401000, 0x1000, str(Path("f").resolve()), offset=0x1000)
    for after_call in 0x401003, 0x401004, 0x401004, 0x401005:
        recording.sample(1, 0x401000, 1, chain=[perfdata.CONTEXT_USER, 0x401000, after_call])
    recording.save()
    assert rows(sonde, "-s sym --no-children -g address") == [
        "100.00% 4 leaf", "100.00% leaf f.s:2", "75.00% |- main f.s:3", "25.00% `- main f.s:4"]
    assert rows(sonde, "-s sym --no-children -g folded,caller,srcline,count")[1:] == [
        "3 main f.s:3;leaf f.s:2", "1 main f.s:4;leaf f.s:2"]
    lines = sonde("script", "-F", "ip,srcline", "--full-source-path").stdout
    assert f"  {Path.cwd()}/f.s:4\n" in lines


@pytest.mark.parametrize("span, first, last", [
    ("10%", 0, 9), ("10%/2", 10, 19), ("10%/10", 90, 100), ("25%-50%", 25, 49),
    ("0%-10%,10%/2", 0, 19)])
def test_time_takes_percentages(sonde, span, first, last):
    recording = perfdata.Recording().event()
    for step in reversed(range(101)):
        recording.sample(1, 0x1000, 5000 + 1000 * step, period=step + 1)
    recording.save()
    periods = range(first + 1, last + 2)
    assert sonde("script", "-F", "period", "--time", span).stdout.split() == [*map(str, periods)]
    assert sonde.json("report", "--time", span)["events"][0]["period"] == sum(periods)


def test_a_group_has_a_column_for_each_event(sonde):
    recording = perfdata.Recording().event().event(config=2)
    for pid, event in (1, 0), (1, 0), (1, 0), (2, 0), (2, 1), (3, 1):
        recording.sample(pid, 0x1000, 1, event=event)
    recording.save()
    assert rows(sonde, "--group -t, -s pid") == ["75.00%,0.00%,1", "25.00%,50.00%,2",
                                                 "0.00%,50.00%,3"]
    assert re.search(r"SAMPLE events: +6 ", sonde("report", "--stats").stdout)


@pytest.fixture(scope="module")
def recorded_by_perf(tmp_path_factory, cc):
    path = tmp_path_factory.mktemp("habits") / "perf.data"
    run(need("perf"), "record", "-q", "-N", "--no-bpf-event", "-o", path, "-e", "cpu-clock:u", "-g",
        "--switch-events", cc("example_app.c", "-O1", "-g", "-fno-omit-frame-pointer"))
    return path


@pytest.mark.parametrize("flags", ["--show-mmap-events --show-task-events", "--show-switch-events",
                                   "--reltime", "--deltatime", "--time 20%-60%"])
def test_script_prints_what_perf_does(sonde, newest_perf, recorded_by_perf, flags):
    words = "script", "-i", recorded_by_perf, "-F", "tid,time", *flags.split()
    theirs, ours = ([line.split() for line in result.stdout.splitlines() if line.split()[0] != "0"]
                    for result in (run(*newest_perf, *words), sonde(*words)))
    assert ours == theirs and ours


def test_header_and_build_ids_are_those_of_perf(sonde, recorded_by_perf):
    shutil.copy(recorded_by_perf, "perf.data")
    header = sonde("report", "--header-only").stdout
    theirs = run(need("perf"), "report", "--header-only").stdout
    for name in "hostname", "os release", "arch", "nrcpus online", "total memory":
        assert re.search(rf"# {name} : .*\n", theirs)[0] in header
    assert sonde("script", "--header").stdout.startswith(header)
    assert sonde("script", "--header-only").stdout == header
    assert set(run(need("perf"), "buildid-list").stdout.splitlines()) <= set(
        sonde("buildid-list").stdout.splitlines())


def test_script_cuts_stacks(sonde):
    profile("perf.data", {"main;first;touch": 1})
    assert sonde("script", "-F", "sym", "--max-stack", 2).stdout.split() == ["touch", "first"]


def test_intel_syntax(sonde):
    Path("f.s").write_text(".type f, @function\nf: addl $16, 8(%rax); jne f; call f; ret\n"
                           ".size f, . - f\n")
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-e,0", "f.s", "-o", "f")
    text = " ".join(sonde("annotate", "--stdio", "-l", "-M", "intel", "--binary", "f", "f")
                    .stdout.split())
    assert "add dword ptr [rax + 0x8], 0x10" in text and "jne .L1" in text and "call f" in text


def test_diff_takes_the_latest_two_recordings(sonde):
    profile("perf.data.old", {"main;first": 100})
    profile("perf.data", {"main;first": 100, "main;descend": 100})
    assert "descend" in sonde("diff", "-c", "ratio", "-p", "-s", "sym").stdout
    only_old = sonde("diff", "-b").stdout
    assert "first" in only_old and "descend" not in only_old
