"""The elapsed time of a run that is stopped as soon as it has started.

The device is this machine, behind a shell that is slow to log in, so a login in the window shows.
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable

from harness import ROOT, SCRATCH, SONDE, verdict

sys.path[:0] = [str(ROOT / "packaging/python"), str(ROOT / "tests")]

from sonde.devlib import SondeCollector  # noqa: E402
from support.devlib import Target  # noqa: E402

ROUNDS = 15
TARGET_MS = 5
LOGIN = "sleep 0.1; exec sh"


def by_collector(pid: int, is_rooted: bool, folder: str) -> float:
    target = Target(f"{LOGIN} -c", is_rooted)
    collector = SondeCollector(target, events="task-clock", optionstring=f"-p {pid}",
                               validate_events=False)
    collector.set_output(folder)
    collector.start()
    collector.stop()
    collector.get_data()
    return float(collector.counts["perf_0"]["elapsed_ns"])


def by_commands(pid: int) -> float:
    def remote(verb: str, *rest: str) -> bytes:
        return subprocess.run([SONDE, "remote", verb, "--target", f"exec:{LOGIN}", "--label",
                               "empty", *rest], check=True, capture_output=True).stdout

    remote("start", "stat", "-e", "task-clock", "-p", str(pid))
    remote("stop")
    return float(json.loads(remote("fetch", "--format", "json", "-o", "-"))["elapsed_ns"])


def judge(name: str, window_ns: Callable[[], float]) -> None:
    windows_ms = [window_ns() / 1e6 for _ in range(ROUNDS)]
    median_ms = statistics.median(windows_ms)
    verdict(name, f"{median_ms:6.2f} ms, and at most {max(windows_ms):.2f} ms",
            f"under {TARGET_MS} ms", median_ms < TARGET_MS)


def main() -> None:
    before = dict(os.environ)
    with (tempfile.TemporaryDirectory(dir=SCRATCH) as folder,
          subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle):
        os.environ.update(SONDE=str(SONDE), SONDE_REMOTE_DIR=folder)
        try:
            print("an empty window")
            judge("collector", lambda: by_collector(idle.pid, False, folder))
            judge("with su", lambda: by_collector(idle.pid, True, folder))
            judge("remote", lambda: by_commands(idle.pid))
        finally:
            os.environ.clear()
            os.environ.update(before)
