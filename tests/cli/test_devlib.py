"""The Python package, against stand-ins for devlib and WA. Each run names a process of its own."""
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from sonde import SondeError
from sonde._layouts import report
from sonde._options import translate, translate_report
from sonde.devlib import SondeCollector

from support.attached import cue, waiting
from support.devlib import (WA_MODULES, BackgroundCommand, CommandWithNoInput, ParamikoCommand,
                            Target, parse_counts, parse_report)
from support.remote import count_under, stop_runs, wait_until
from support.tools import ROOT, run

FAULTS = "page-faults:u"


@pytest.fixture(autouse=True)
def board(tmp_path, monkeypatch, sonde):
    folder = tmp_path / "board"
    folder.mkdir()
    monkeypatch.setenv("SONDE", str(sonde.path))
    monkeypatch.setenv("SONDE_REMOTE_DIR", str(folder))
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path / "store"))
    yield folder
    stop_runs(folder)


@pytest.fixture
def app(cc):
    """Takes exactly 400 faults on each cue, once it has had its first."""
    with waiting(cc("fault_on_cue.c", "-O0", "-pthread", "-Wl,-z,now"), 1, 400) as process:
        cue(process)
        yield process


def collect(collector, app):
    collector.set_output("out")
    with collector:
        cue(app)
    cue(app)
    return [os.path.basename(entry) for entry in collector.get_data() if entry.path_kind == "file"]


def pretend_android(monkeypatch):
    """Its shell is mksh, its user may make no FIFO, and su takes its time."""
    for name, program in ("sh", "mksh"), ("mkfifo", "false"):
        Path(name).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setattr(Target, "SU", "{ sleep 0.2; AS_ROOT=yes sh; }")


@pytest.mark.parametrize("kind, is_rooted, is_android", [
    (BackgroundCommand, False, False), (ParamikoCommand, True, False),
    (BackgroundCommand, True, True), (CommandWithNoInput, True, False),
], ids=["local", "ssh-root", "adb-root", "old"])
def test_counts_through_each_kind_of_connection(app, board, monkeypatch, kind, is_rooted,
                                                is_android):
    if is_android:
        pretend_android(monkeypatch)
    target = Target(is_rooted=is_rooted, kind=kind)
    collector = SondeCollector(target, events=FAULTS, labels=["one", "two"],
                               optionstring=[f"-p {app.pid}", f"-x, -p $(echo {app.pid})"])
    assert collect(collector, app) == ["one.out", "two.out"]
    assert parse_counts("out/one.out") == {FAULTS: 400}
    assert Path("out/two.out").read_text().startswith(f"400,,{FAULTS},")
    collector.reset()
    assert not list(board.glob(".sonde-*/runs/*"))
    assert None not in [command.process.returncode for command in target.commands]


def test_runs_are_roots_where_the_target_is_rooted(board):
    collector = SondeCollector(Target(is_rooted=True), events=FAULTS, validate_events=False,
                               optionstring="-- awk 'BEGIN { print ENVIRON[\"AS_ROOT\"] }'")
    with collector:
        (output,) = board.glob(".sonde-*/runs/*/stdout")
        wait_until(output.read_text)
    assert output.read_text() == "yes\n"


def test_a_login_as_root_needs_one_command_for_a_session():
    target = Target(is_rooted=True)
    target.connected_as_root = True
    SondeCollector(target, events=FAULTS)
    assert len(target.commands) == 1


def test_a_recording_with_its_reports_and_phases(sonde, app):
    collector = SondeCollector(Target(), "perf", "record", [FAULTS], f"-c 1 -p {app.pid}", "-n",
                               True)
    collector.set_output("out")
    with collector:
        cue(app)
        collector.pause()
        cue(app)
        collector.resume()
        collector.mark("it's late")
        cue(app)
    assert [Path(entry).suffix for entry in collector.get_data()] == [
        ".rpt", ".rptsamples", ".data", ".html"]
    assert f"# Samples: 800  of event '{FAULTS}'" in Path("out/perf_0.rpt").read_text()
    assert Path("out/perf_0.rptsamples").read_text().count(FAULTS) == 800
    assert count_under(sonde, "worker", "touch", path="out/perf_0.data") == 800
    collector.get_data(phase="it's late")
    assert parse_report("out/perf_0.rpt") == [
        {"Overhead": "100.00%", "Samples": "400", "Command": "fault_on_cue",
         "Shared Object": "fault_on_cue", "Symbol": "[.] touch"}]
    assert len(os.listdir("out")) == 4


@pytest.mark.parametrize("is_perf", [True, False])
def test_the_tables_of_all_events_have_the_same_columns(is_perf):
    def event(name, comm, dso):
        return {"name": name, "samples": 1, "period": 1,
                "rows": [{"comm": comm, "dso": dso, "samples": 1, "period": 1}]}

    events = [event("cs", "sh", "sh"), event("cycles", "a long command", "libart-compiler.so")]
    Path("two.rpt").write_text(report({"events": events}, is_perf, False))
    assert [(row["Command"], row["Shared Object"]) for row in parse_report("two.rpt")] == [
        ("sh", "sh"), ("a long command", "libart-compiler.so")]


def test_simpleperfs_layouts(app):
    collector = SondeCollector(Target(), "simpleperf", events=[FAULTS], validate_events=False,
                               optionstring=[f"-p {app.pid}", f"--csv -p {app.pid}"])
    collect(collector, app)
    (line,) = [line for line in Path("out/perf_0.out").read_text().splitlines() if "#" in line]
    assert line.strip().split(" ")[:3] == ["400", "", FAULTS] and line.endswith("(100%)")
    assert Path("out/perf_1.out").read_text().splitlines()[1] == f"400,{FAULTS},,(100%),"


def test_a_count_that_simpleperfs_layout_cannot_hold_is_logged(caplog):
    with waiting("sh", "-c", "echo; read line") as idle:
        wait_until(lambda: ") S " in Path(f"/proc/{idle.pid}/stat").read_text())
        collector = SondeCollector(Target(), "simpleperf", events=FAULTS, validate_events=False,
                                   optionstring=f"-p {idle.pid}")
        collector.set_output("out")
        collector.start()
        collector.stop()
    assert FAULTS not in Path(collector.get_data()[0]).read_text()
    assert f"no line for {FAULTS}" in caplog.text


@pytest.mark.parametrize("perf_type, command, given, flags", [
    ("perf", "stat", "", "-a"),
    ("perf", "stat", "-i -A", "-a -i -A"),
    ("perf", "stat", "--pid=1 -x ;", "--pid=1"),
    ("perf", "record", "-gp1", "-gp1"),
    ("perf", "stat", "-- app -x", "-- app -x"),
    ("perf", "stat", "--no-big-num -C 1", "-C 1"),
    ("simpleperf", "record", "-g --post-unwind=no --no-dump-symbols", "-a -g"),
    ("simpleperf", "record", "--app x -f 99 --duration 2", "-F 99 --duration 2s"),
    ("simpleperf", "stat", "--group a,b --per-core", "-a -e {a,b} -A"),
])
def test_option_strings(perf_type, command, given, flags):
    assert translate(perf_type, command, given.split()).start == flags.split()


def test_report_options():
    given = "--pids 1 --full-callgraph --dsos /system/libc.so,a.apk!/lib/b.so --symfs /x/y"
    assert translate_report("simpleperf", given.split()) == (
        "--pid 1 --dsos libc.so,b.so --symfs /x/y".split())


def test_mistakes(app, board):
    for arguments in ({"perf_type": "oprofile"}, {"command": "top"}, {"report_options": "-n"},
                      {"labels": ["a", "b"]}, {"events": ["no-such-event"]}):
        with pytest.raises(ValueError):
            SondeCollector(Target(), **arguments)
    collector = SondeCollector(Target(), optionstring=[f"-p {app.pid}", f"-p {app.pid} --nonsense"])
    with pytest.raises(RuntimeError, match="Output path"):
        collector.get_data()
    with pytest.raises(SondeError, match="nonsense"):
        collector.start()
    assert not list(board.glob(".sonde-*/runs/*"))
    with pytest.raises(SondeError, match="closed"):
        SondeCollector(Target(login="false"))


def test_runs_outlive_the_connection(app, caplog):
    target = Target()
    collector = SondeCollector(target, events=FAULTS, optionstring=f"-p {app.pid}")
    collector.set_output("out")
    with collector:
        target.commands[-1].stdin.close()
        target.commands[-1].wait()
        cue(app)
    assert parse_counts(collector.get_data()[0]) == {FAULTS: 400}
    assert "connection was lost" in caplog.text


def run_job(app, monkeypatch, **parameters):
    """Returns the metrics, with their values, units and classifiers, and the artifacts."""
    for name, module in WA_MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    from sonde.wa import SondeInstrument

    metrics, artifacts = {}, []
    context = SimpleNamespace(
        output_directory=".", add_artifact=lambda name, path, kind: artifacts.append(path),
        add_metric=lambda name, *rest, classifiers: metrics.update({name: (*rest, classifiers)}))
    instrument = SondeInstrument(Target(), labels=["app"], **parameters)
    for step in "initialize", "setup", "start", "stop", "update_output", "teardown":
        if step == "stop":
            cue(app)
        getattr(instrument, step)(context)
    return metrics, artifacts


def test_the_instrument_reports_each_counter(app, monkeypatch):
    metrics, artifacts = run_job(app, monkeypatch, perf_events=[FAULTS, "task-clock"],
                                 perf_options=[f"-p {app.pid}"])
    assert metrics.pop(f"app_{FAULTS}") == (400, None, {})
    assert [units for _, units, _ in metrics.values()] == ["ns"]
    assert artifacts == ["sonde/app.out"]


def test_the_instrument_reports_each_row_and_logs_warnings(app, monkeypatch, caplog):
    metrics, _ = run_job(app, monkeypatch, command="record", events=[FAULTS],
                         optionstring=[f"-c 1 -p {app.pid}"],
                         report_option_string="-s dso,sym --dsos /bin/fault_on_cue,libnone.so")
    assert metrics == {f"app_{FAULTS}_Overhead": (
        100, "percent", {"Shared Object": "fault_on_cue", "Symbol": "[.] touch"})}
    assert "libnone.so" in caplog.text


def test_pip_installs_it(sonde):
    shutil.copytree(ROOT / "packaging/python", "source")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation",
        "--no-compile", "--target", "site", "./source")
    assert Path(f"site/sonde-{sonde('--version').stdout.split()[1]}.dist-info").is_dir()
    assert Path("site/sonde/py.typed").exists() and Path("site/sonde/wa/__init__.py").exists()
    run(sys.executable, "-c", "import sonde.devlib", env={"PYTHONPATH": "site"})
