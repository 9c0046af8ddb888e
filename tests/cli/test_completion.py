"""Completion, by pressing Tab in the real shells."""
import os
import pty
import re
import subprocess
import threading
from pathlib import Path

import pytest

from support.tools import ROOT, need, run

SCRIPTS = ROOT / "packaging/completions"

COMPLETIONS = {
    "sonde repo": "sonde report",
    "sonde help docto": "sonde help doctor",
    "sonde sche": "sonde sched",
    "sonde sched timeh": "sonde sched timehist",
    "sonde report --percent-l": "sonde report --percent-limit",
    "sonde report --weight sam": "sonde report --weight samples",
    "sonde report --weight=sam": "sonde report --weight=samples",
    "sonde report -i slow": "sonde report -i slow.data",
    "sonde stat -ae cycles:u,task-cl": "sonde stat -ae cycles:u,task-clock",
    "sonde stat -e cycles -- sha512s": "sonde stat -e cycles -- sha512sum",
    "sonde stat -e cycles sha512sum slow": "sonde stat -e cycles sha512sum slow.data",
}


@pytest.fixture
def environment(sonde_release, tmp_path):
    Path("slow.data").touch()
    return {"PATH": f"{sonde_release.path.parent}:/usr/bin:/bin", "HOME": str(tmp_path),
            "TERM": "dumb"}


def drain(terminal):
    try:
        while os.read(terminal, 4096):
            pass
    except OSError:
        pass


def press_tab(shell, setup, environment):
    """What each line of COMPLETIONS becomes."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "--wait", *shell], stdin=theirs, stdout=theirs,
                          stderr=theirs, env=environment) as process:
        os.close(theirs)
        threading.Thread(target=drain, args=(ours,), daemon=True).start()
        keys = "".join(f"{line}\t\x01echo >>lines \n" for line in COMPLETIONS)
        os.write(ours, f"{setup}\n{keys}exit\n".encode())
        process.wait(timeout=120)
    os.close(ours)
    return Path("lines").read_text().splitlines()


def test_bash(environment):
    lines = press_tab(["bash", "--norc", "-i"], f". {SCRIPTS}/sonde.bash", environment)
    assert lines == list(COMPLETIONS.values())


def test_zsh(environment):
    setup = f"bindkey -e; fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D"
    assert press_tab([need("zsh"), "-f", "-i"], setup, environment) == list(COMPLETIONS.values())


def test_fish(environment):
    script = f"source {SCRIPTS}/sonde.fish; for line in $argv; complete -C $line | head -1; end"
    offered = run(need("fish"), "-c", script, *COMPLETIONS, env=environment).stdout.splitlines()
    assert [line.split("\t")[0] for line in offered] == [
        line.split()[-1] for line in COMPLETIONS.values()
    ]


def test_help_the_manual_and_completion_know_the_same_flags(sonde_release):
    sonde_release("manual", "-o", "man1")
    names = re.findall(r"^  (\S+(?: \S+)?)  ", sonde_release("help").stdout, re.MULTILINE)
    assert len(os.listdir("man1")) == len(names) + 1
    for name in names:
        page = run(need("groff"), "-man", "-ww", "-Tutf8", "-P-cbou",
                   f"man1/sonde-{name.replace(' ', '-')}.1")
        assert page.stderr == ""
        flags = re.findall(r"^  (?:-\w, |    )(--[\w.-]+)",
                           sonde_release("help", *name.split()).stdout, re.MULTILINE)
        offered = sonde_release("complete", "--", *name.split(), "--").stdout.splitlines()[1:]
        assert [line.split("\t")[0] for line in offered] == flags
        assert all(re.search(rf"^ +(-\w, )?{flag}\b", page.stdout, re.MULTILINE) for flag in flags)
