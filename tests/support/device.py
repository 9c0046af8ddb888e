"""The emulated devices, for tests marked `device`. docs/testing.md shows how to use them."""
import json
import socket
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from guest.architectures import ARCHITECTURES
from support.tools import PROGRAMS, ROOT, run

GUEST = (ROOT / "dev", "guest")

# A first call downloads the device and builds sonde for it.
TIMEOUT_SECONDS = 1200
# The clock of x86-64 is the host's, and runs on while the emulator waits for a CPU.
BUSY_HOST_FACTOR = 4

HOLD_UNTIL_END_OF_INPUT = """
import json, os, sys
print(json.dumps(dict(os.environ)), flush=True)
sys.stdin.read()
"""


@dataclass
class Outcome:
    """What one snippet did. `folder` holds the files fetched from its working directory."""
    status: int
    stdout: str
    stderr: str
    folder: Path

    def check(self, status=0):
        assert self.status == status, self.stdout + self.stderr
        return self

    def json(self, name=None):
        """The snippet's stdout or a fetched file, provided that the snippet succeeded."""
        self.check()
        return json.loads((self.folder / name).read_text() if name else self.stdout)


class Device:
    def __init__(self, tmp_path_factory):
        self.folders = tmp_path_factory

    def cc(self, source, *flags, arch="arm64", name=None):
        """Builds a file of tests/programs, or one given by its full path, against libsonde."""
        output = self.folders.mktemp("program") / (name or Path(source).stem)
        run(*GUEST, "cc", "--arch", arch, "-D_GNU_SOURCE", PROGRAMS / source, "-o", output, *flags,
            timeout=TIMEOUT_SECONDS)
        return output

    def run(self, snippets, put=(), fetch=(), arch="arm64", kernel="6.1", limit_seconds=60,
            cpu=None, modules=()):
        """Runs {name: shell text} in order in one boot, and returns {name: Outcome}.

        Each snippet runs under `sh -e` in a directory of its own, which has the files of `put`.
        Files there that match a pattern of `fetch` come back. `limit_seconds` is for each snippet,
        by the device's clock. `modprobe` finds `modules` and those that they need.

        `kernel` is a series or "newest". Debian drops point releases, so name one only with its
        series to fall back on, as in "6.12.122|6.12".
        """
        if not ARCHITECTURES[arch].counts_instructions:
            limit_seconds *= BUSY_HOST_FACTOR
        folder = self.folders.mktemp("boot")
        (folder / ".snippets").mkdir()
        for index, text in enumerate(snippets.values()):
            (folder / f".snippets/{index}").write_text(text)
        files = (*put, folder / ".snippets", Path(__file__).with_name("run-snippets"))
        with open(folder / "outcomes.tar", "wb") as archive:
            run(*GUEST, "run", "--arch", arch, "--kernel", kernel, *(["--cpu", cpu] if cpu else []),
                *(f"--module={name}" for name in modules), *(f"--put={path}" for path in files),
                "--", "./run-snippets", len(snippets), limit_seconds, *fetch,
                stdout=archive, timeout=TIMEOUT_SECONDS)
        with tarfile.open(folder / "outcomes.tar") as archive:
            archive.extractall(folder)
        return {name: read_outcome(folder / str(index)) for index, name in enumerate(snippets)}

    @contextmanager
    def bare(self, put=(), arch="arm64", kernel="6.1"):
        """Keeps a device of `./dev guest with` up for as long as the block lasts."""
        command = [*GUEST, "with", "--arch", arch, "--kernel", kernel,
                   *(f"--put={path}" for path in put),
                   "--", sys.executable, "-c", HOLD_UNTIL_END_OF_INPUT]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            environment = holder.stdout.readline()
            assert environment, "the device did not come up"
            yield BareDevice(json.loads(environment))


def read_outcome(folder):
    status, stdout, stderr = (
        (folder / name).read_text(errors="replace") for name in ("status", "stdout", "stderr")
    )
    return Outcome(int(status), stdout, stderr, folder / "files")


class BareDevice:
    """`environment` is a whole one, for `env=`: ours, and what `./dev guest with` adds."""

    def __init__(self, environment):
        self.environment = environment
        self.ssh_target = environment["SSH_TARGET"]
        self.ssh_user_target = environment["SSH_USER_TARGET"]
        self.adb_target = environment["ADB_TARGET"]

    def ssh(self, script, target=None, **options):
        return run(*self.environment["SONDE_SSH"].split(), target or self.ssh_target, script,
                   **options)

    def adb(self, *arguments, **options):
        return run("adb", "-s", self.adb_target.removeprefix("adb://"), *arguments,
                   env=self.environment, **options)

    def cut_ssh(self):
        """Ends every ssh connection from the device's side. New ones are accepted."""
        self.adb("shell", "for pid in $(pidof dropbear); do "
                          "[ $pid = $(cat /run/dropbear.pid) ] || kill -KILL $pid; done")

    def cut_adb(self):
        """Ends the adb connection and every session in it, and connects again."""
        serial = self.adb_target.removeprefix("adb://")
        self.adb("disconnect", serial)
        self.adb("connect", serial)
        self.adb("wait-for-device")

    @contextmanager
    def unplugged(self):
        """Drops every packet, so that connections fall silent without closing."""
        self._monitor("set_link cable off")
        try:
            yield
        finally:
            self._monitor("set_link cable on")

    def _monitor(self, command):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(self.environment["GUEST_MONITOR"])
            monitor.sendall(f"{command}\n".encode())
            answer = b""
            # One prompt greets, and the next says that the command is done.
            while answer.count(b"(qemu) ") < 2:
                received = monitor.recv(4096)
                assert received, "the emulator has gone"
                answer += received
