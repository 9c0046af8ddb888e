"""`sonde remote session`, and other calls of the command."""
from __future__ import annotations

import json
import logging
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress

logger = logging.getLogger("sonde")


class SondeError(Exception):
    """What sonde said. `kind` is "usage", "not_found", "permission", "unsupported" or "other"."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


class ConnectionLost(SondeError):
    """The session is over. Its runs may go on."""


def find_program() -> str:
    name = os.environ.get("SONDE") or "sonde"
    path = shutil.which(name)
    if not path:
        raise SondeError(f"cannot find {name}: install sonde, or set SONDE to its path")
    return path


def run(*words: str, is_quiet: bool = False) -> str:
    """Calls sonde on this machine and returns its output. It logs warnings unless it `is_quiet`."""
    result = subprocess.run([find_program(), *words], stdin=subprocess.DEVNULL,
                            capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise SondeError(result.stderr.strip())
    if not is_quiet:
        _log(result.stderr)
    return result.stdout


def _log(text: str) -> None:
    for line in text.splitlines():
        logger.log(logging.WARNING if "warning:" in line else logging.DEBUG, "%s", line)


class Session:
    """One connection to a device, for any number of calls of `sonde remote`.

    `target` is what --target takes, or a socket whose other end is a shell on the device.
    """

    def __init__(self, target: str | socket.socket, *flags: str) -> None:
        if isinstance(target, str):
            url, shared = target, []
        else:
            url, shared = f"fd://{target.fileno()}", [target.fileno()]
        command = [find_program(), "remote", "session", "--target", url, *flags]
        self._said = tempfile.TemporaryFile()
        self._heard_bytes = 0
        # Where no password can be asked for, it needs no terminal, and so outlives a Ctrl-C.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                         stderr=self._said, pass_fds=shared,
                                         start_new_session=bool(shared))
        assert self._process.stdin and self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        self._exchange(b"")

    def call(self, *words: str | os.PathLike[str]) -> None:
        """As in call("stop", "--label", "boot"). Raises SondeError if that fails."""
        line = shlex.join(os.fspath(word) for word in words)
        if "\n" in line:
            raise ValueError("a word of a call cannot hold a line break")
        self._exchange(os.fsencode(line) + b"\n")

    def close(self) -> None:
        with suppress(OSError):
            self._calls.close()
        self._answers.close()
        self._process.wait()
        self._said.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _exchange(self, call: bytes) -> None:
        if self._answers.closed:
            raise ConnectionLost("the session is closed")
        try:
            with suppress(BrokenPipeError):
                self._calls.write(call)
                self._calls.flush()
            line = self._answers.readline()
        except BaseException:
            # Its answer would pass for that of the next call.
            self._process.kill()
            self.close()
            raise
        if not line:
            self._process.wait()
            said = self._take_said().strip()
            self.close()
            raise ConnectionLost(said or "the session has ended")
        _log(self._take_said())
        answer = json.loads(line)
        if answer["error"]:
            raise SondeError(answer["error"], answer["kind"])

    def _take_said(self) -> str:
        descriptor = self._said.fileno()
        news = os.pread(descriptor, os.fstat(descriptor).st_size - self._heard_bytes,
                        self._heard_bytes)
        self._heard_bytes += len(news)
        return news.decode(errors="replace")
