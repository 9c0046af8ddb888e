"""scripts/demo, also on a machine that lets only root profile."""
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.tools import ROOT, run


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def tree(tmp_path, sonde_release):
    """A copy of what the demo uses, so that it writes nothing into the real build folder."""
    for folder in ("scripts", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    write_script(tmp_path / "build/sonde", f'exec "{sonde_release.path}" "$@"')
    return tmp_path


@pytest.fixture
def locked_down(tree, sonde_release):
    """The environment of a machine at level 3, where recording works only under a mock sudo."""
    setting = tree / "machine/proc/sys/kernel/perf_event_paranoid"
    setting.parent.mkdir(parents=True)
    setting.write_text("3\n")
    write_script(tree / "bin/sudo", f'echo "$2" >>"{tree}/sudo.log"; AS_ROOT=1 exec "$@"')
    write_script(tree / "build/sonde", f"""
        [ "$1" != record ] || [ "$AS_ROOT" ] || exit 1
        exec env -u SONDE_MACHINE_ROOT "{sonde_release.path}" "$@"
    """)
    return os.environ | {
        "SONDE_MACHINE_ROOT": str(tree / "machine"), "PATH": f"{tree}/bin:{os.environ['PATH']}"
    }


def assert_profiled(output):
    assert "find_entry" in output and "count_words" in output
    assert "count_words" in "".join(ElementTree.parse("build/demo/flame.svg").getroot().itertext())


def test_demo(tree):
    assert_profiled(run(tree / "scripts/demo").stdout)


def test_only_the_recorder_runs_through_sudo(tree, locked_down):
    assert_profiled(run(tree / "scripts/demo", env=locked_down, input="Y\n").stdout)
    assert Path("sudo.log").read_text() == "record\n"
    assert Path("build/demo/perf.data").stat().st_mode & 0o077 == 0


def test_without_consent_sudo_is_not_used(tree, locked_down):
    output = run(tree / "scripts/demo", env=locked_down, status=1).stdout
    assert "sudo sysctl kernel.perf_event_paranoid=2" in output
    assert not Path("sudo.log").exists()
