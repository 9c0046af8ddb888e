"""Fixtures that every test can use, and the closing line."""
import fcntl
import os
import re
import signal
from pathlib import Path

import pytest

from guest import host
from support import second_try
from support.browser import Page, chromium
from support.device import Device
from support.tools import ROOT, SANITIZER_ENVIRONMENT, Compiler, Sonde, need


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps the tests away from the user's store, perf cache and debuginfod servers."""
    os.environ.update(SANITIZER_ENVIRONMENT)
    os.environ["SONDE_CACHE"] = str(tmp_path_factory.mktemp("store"))
    os.environ["PERF_BUILDID_DIR"] = str(tmp_path_factory.mktemp("perf-cache"))
    os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sonde():
    """The command under ASan and UBSan."""
    return Sonde(ROOT / "build/asan/sonde")


@pytest.fixture(scope="session")
def sonde_tsan():
    return Sonde(ROOT / "build/tsan/sonde")


@pytest.fixture(scope="session")
def sonde_release():
    """For what sanitizers disturb: caps on memory, and keeping up with the kernel."""
    return Sonde(ROOT / "build/sonde")


@pytest.fixture(scope="session")
def cc(tmp_path_factory):
    return Compiler(tmp_path_factory)


@pytest.fixture(scope="session")
def newest_perf():
    """The words that start Debian's newest perf: run(*newest_perf, "report")."""
    need("dpkg")
    return host.newest_perf()


@pytest.fixture(scope="session")
def device(tmp_path_factory):
    """Boots emulated devices. A test that needs one carries the `device` mark."""
    return Device(tmp_path_factory)


@pytest.fixture(scope="session")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if the page asks for anything outside itself."""
    page = Page(browser)
    yield page
    assert page.errors() == []


@pytest.fixture(scope="session")
def corpus():
    path = Path(os.environ.get("SONDE_CORPUS", ROOT / "../shared/corpus"))
    if not path.is_dir():
        pytest.skip(f"no corpus at {path}; set SONDE_CORPUS")
    return (ROOT / path).resolve()


# What a machine that runs CI may lack. With SONDE_STRICT_SKIPS, any other skip is a failure.
EXPECTED_SKIPS = re.compile(
    r"(samply|geckodriver) is not installed|no corpus at|no Python 3\.12|does not have commit"
    r"|(takes|needs) root|mount namespace|no hardware breakpoints|no nameless files"
    r"|does not run 32-bit|allows ordinary users nothing|lets everyone sample"
    r"|this machine has a PMU|without Maglev|V8 at no fixed address|with -fno-plt"
    r"|-pgo came with|x86|only its host's tables|Intel PT")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("SONDE_STRICT_SKIPS"):
        if not EXPECTED_SKIPS.search(report.longrepr[2]):
            report.outcome, report.longrepr = "failed", f"unexpected: {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """A test that is marked `alone` takes all the CPUs, or needs one to itself."""
    with open(__file__) as entrance, open(ROOT / "dev") as machine:
        fcntl.flock(entrance, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(entrance, fcntl.LOCK_UN)
        yield


def pytest_configure(config):
    """A run in the background starts with these ignored, and would pass that on to sonde."""
    if hasattr(config, "workerinput"):
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    yield
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(session.config, "workerinput"):
        return
    passed, skipped = (len(reporter.stats.get(outcome, [])) for outcome in ("passed", "skipped"))
    failures = reporter.getreports("failed") + reporter.getreports("error")
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and not session.shouldfail:
        for name in second_try.try_again(session.config, failures):
            print(f"passed only at the second try: {name}")
            passed, failures, session.exitstatus = passed + 1, [], pytest.ExitCode.OK
    line = f"{passed} passed, {len(failures)} failed"
    print(f"{line}, {skipped} skipped" if skipped else line)
