"""Stand-ins for devlib's Target and for Workload Automation, with the habits of the real ones."""
import logging
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from shlex import quote
from subprocess import PIPE
from types import SimpleNamespace


class BackgroundCommand:
    INPUT = PIPE

    def __init__(self, command, stdout):
        self.process = subprocess.Popen(command, shell=True, stdin=self.INPUT, stdout=stdout,
                                        stderr=PIPE, start_new_session=True)
        self.stdin = self.process.stdin

    def wait(self):
        return self.process.wait()

    def cancel(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)

    def close(self):
        self.process.__exit__(None, None, None)


class CommandWithNoInput(BackgroundCommand):
    INPUT = subprocess.DEVNULL


class ParamikoCommand(BackgroundCommand):
    """Its output is copied by a thread that never flushes, and that keeps what came at once."""

    def __init__(self, command, stdout):
        super().__init__(f"echo $$; exec sh -c {quote(command)}", PIPE)
        withheld = os.read(self.process.stdout.fileno(), 8192).partition(b"\n")[2]
        self.copier = threading.Thread(target=self.copy, args=(stdout, withheld), daemon=True)
        self.copier.start()

    def copy(self, sink, withheld):
        while chunk := os.read(self.process.stdout.fileno(), 8192):
            sink.write(chunk)
        sink.write(withheld)
        sink.close()

    def wait(self):
        self.copier.join()
        return super().wait()


class Target:
    """`login` takes a command as its last word. As root, a command's input is used up."""

    SU = "AS_ROOT=yes sh"
    connected_as_root = False

    def __init__(self, login="sh -c", is_rooted=False, kind=BackgroundCommand):
        self.login, self.is_rooted, self.kind = login, is_rooted, kind
        self.commands = []

    def spell(self, command, as_root):
        command = f"export LC_ALL=C && {command}"
        if as_root and not self.connected_as_root:
            assert self.is_rooted
            command = f"printf %s {quote(command)} | {self.SU}"
        return f"{self.login} {quote(command)}"

    def execute(self, command, timeout=None, check_exit_code=True, as_root=False):
        return subprocess.run(self.spell(command, as_root), shell=True, check=check_exit_code,
                              timeout=timeout, stdout=PIPE, text=True).stdout

    def push(self, source, dest, as_root=False, timeout=None):
        shutil.copy(source, dest)

    def background(self, command, stdout=PIPE, stderr=PIPE, as_root=False):
        self.commands.append(self.kind(self.spell(command, as_root), stdout))
        return self.commands[-1]


def parse_counts(path):
    """As WA reads perf's text: from below the heading to the first empty line."""
    section = Path(path).read_text().partition("Performance counter stats")[2].split("\n\n")[1]
    rows = [re.match(r"\s*(\d+)\s*(.*?)\s*$", line.split("#")[0]) for line in section.splitlines()]
    return {row[2]: int(row[1]) for row in rows if row}


def parse_report(path):
    """As WA reads a report: cells are cut where the first table's headings start."""
    lines = Path(path).read_text().splitlines()
    heading = next(line for line in lines if "Overhead" in line)
    starts = {found[0]: found.start() for found in re.finditer(r"Shared Object|\w+", heading)}
    ends = [*list(starts.values())[1:], None]
    return [{name: line[start:end].strip() for (name, start), end in zip(starts.items(), ends)}
            for line in lines if "%" in "".join(line.split()[:1])]


class Instrument:
    def __init__(self, target, **given):
        self.target, self.logger = target, logging.getLogger(self.name)
        for name, alias, default in self.parameters:
            setattr(self, name, given.pop(name, given.pop(alias, default)))
        assert not given


WA_MODULES = {
    "wa": SimpleNamespace(
        Instrument=Instrument, very_fast=lambda method: method,
        Parameter=lambda name, global_alias=None, default=None, **_: (name, global_alias, default)),
    "wa.utils.types": SimpleNamespace(list_of_strs=list, list_or_string=list),
}
