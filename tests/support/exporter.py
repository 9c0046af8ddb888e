"""An exporter on the host, following a test's own processes through stand-ins for cgroups."""
import http.client
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from support.metrics import Page

FAULTS = "sonde_perf_page_faults_u_total"
THREADS, FAULTS_EACH = 3, 1000


def until(function, seconds=30):
    """The function's first result that is true."""
    deadline = time.monotonic() + seconds
    while not (result := function()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return result


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def cgroup(path):
    folder = Path(f"cgroups{path}")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def enter(path, process):
    (cgroup(path) / "cgroup.procs").write_text(f"{process.pid}\n")
    (cgroup(path) / "tasks").write_text("\n".join(os.listdir(f"/proc/{process.pid}/task")))


class Exporter:
    def __init__(self, process):
        self.process = process
        self.log = ""
        while "serving" not in self.log:
            line = process.stderr.readline()
            assert line, self.log
            self.log += line
        self.port = int(re.search(r":(\d+)/metrics", self.log)[1])

    def get(self, path, method="GET", tls=None, **options):
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=tls)
                      if tls else http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))
        with closing(connection):
            connection.request(method, path, **options)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def page(self):
        return Page(self.get("/metrics").body.decode())

    def page_with(self, cgroup):
        """A job has no series until its user, unless that is in /etc/passwd, has been looked up."""
        return until(lambda: (page := self.page()).select(FAULTS, cgroup=cgroup) and page)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.log += self.process.stderr.read()
        assert self.process.wait() == 0, self.log


def imitate_machine(monkeypatch):
    """It has version 1's freezer and no perf_event controller, so processes are followed."""
    Path("machine/proc").mkdir(parents=True)
    Path("machine/proc/mounts").write_text(f"none {cgroup('').absolute()} cgroup rw,freezer 0 0\n")
    Path("machine/sys").symlink_to("/sys")
    Path("machine/proc/sys").symlink_to("/proc/sys")
    monkeypatch.setenv("SONDE_MACHINE_ROOT", str(Path("machine").absolute()))


def exporters(sonde):
    """For a fixture that starts exporters, each of which must stop cleanly in the end."""
    with ExitStack() as stack:
        def start_exporter(*flags, events=("-e", "page-faults:u")):
            exporter = Exporter(stack.enter_context(running(sonde.start(
                "exporter", "--listen", "127.0.0.1:0", *events, *flags,
                stderr=subprocess.PIPE, text=True))))
            stack.callback(exporter.stop)
            return exporter
        yield start_exporter


def workers(cc):
    """For a fixture that starts a process in a cgroup. Its work() takes known page faults."""
    with ExitStack() as stack:
        def start_worker(path, **variables):
            process = stack.enter_context(running(subprocess.Popen(
                [cc("fault_on_cue.c", "-pthread"), str(THREADS), str(FAULTS_EACH)], bufsize=0,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables)))
            process.stdout.readline()
            process.work = lambda: (process.stdin.write(b"."), process.stdout.readline())
            enter(path, process)
            return process
        yield start_worker


def rounds(count):
    return pytest.approx(count * THREADS * FAULTS_EACH, rel=0.01)
