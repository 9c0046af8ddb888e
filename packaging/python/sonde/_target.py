"""A session over a devlib Target's own connection."""
from __future__ import annotations

import io
import os
import shlex
import socket
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import IO, Any, Iterable, Protocol

from .session import Session, SondeError

CHUNK_BYTES = 1 << 20
MOST_SPELT_BYTES = 512
SENDING_SECONDS = 300
PARTING_SECONDS = 10
MARK = "@sonde-input@ "

# A command that devlib gives no input of its own has this process's, and must leave that alone.
AWAIT_CUE = '[ ! -t 0 ] && read -r cue && [ "$cue" = go ] || exit 0\n'

# Some cats use sendfile(), which keeps a pipe locked against its reader while it waits on a socket.
COPY = "dd bs=65536 2>/dev/null"

# devlib's ways to become root use up a command's input: `echo PASSWORD | sudo -S` and
# `echo COMMAND | su`. So the user's own command takes the input, and hands it to root's shell
# through a FIFO or, where there may be none as on Android, through a pipe in /proc. It waits for
# its cue first, as devlib's ssh connection withholds what a command prints at once. That pipe needs
# a reader until root's shell comes, and Android's shell hands on no descriptor that a bare `exec`
# has opened.
FEEDER = f"""\
if folder=$(mktemp -d) && mkfifo "$folder/input"; then
    echo "{MARK}$folder/input"
    {{ rm -r "$folder"; exec {COPY}; }} >"$folder/input"
else
    [ -z "$folder" ] || rmdir "$folder"
    {{ sh -c '(echo "{MARK}/proc/$$/fd/1" >&3); exec {COPY} 4</proc/$$/fd/1' |
        true; }} 3>&1
fi
"""


class BackgroundCommand(Protocol):
    @property
    def stdin(self) -> IO[bytes] | None: ...
    def wait(self) -> int: ...
    def cancel(self) -> None: ...
    def close(self) -> object: ...


class Target(Protocol):
    """What is used of devlib's."""

    @property
    def is_rooted(self) -> bool: ...
    def execute(self, command: str, *, timeout: int = ..., as_root: bool = ...) -> str: ...
    def push(self, source: str, dest: str) -> object: ...
    def background(self, command: str, *, stdout: Any, as_root: bool) -> BackgroundCommand: ...


class Sink(io.FileIO):
    """devlib's ssh connection neither flushes it, nor expects a write to be cut by a signal."""

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            rest = rest[super().write(rest):]
        return len(data)


class Command:
    """A script on the device, whose output ends when it does."""

    def __init__(self, target: Target, script: str, as_root: bool) -> None:
        reading, writing = os.pipe()
        self.output = open(reading, "rb", buffering=0)
        self._sink = Sink(writing, "wb")
        try:
            self._command = target.background(f"sh -c {shlex.quote(script)}", stdout=self._sink,
                                              as_root=as_root)
        except BaseException:
            self.output.close()
            self._sink.close()
            raise
        self._waiter = threading.Thread(target=self._await_end, daemon=True)
        self._waiter.start()

    def _await_end(self) -> None:
        with self._sink, suppress(Exception):
            self._command.wait()

    def has_input(self) -> bool:
        return getattr(self._command, "stdin", None) is not None

    def send(self, data: bytes) -> None:
        assert self._command.stdin
        self._command.stdin.write(data)
        self._command.stdin.flush()

    def end_input(self) -> None:
        with suppress(Exception):
            if self._command.stdin:
                self._command.stdin.close()

    def abandon(self) -> None:
        with suppress(Exception):
            self._command.cancel()

    def close(self) -> None:
        """The connection may be gone by now, and devlib has many exceptions for that."""
        self.end_input()
        self._waiter.join(PARTING_SECONDS)
        if self._waiter.is_alive():
            self.abandon()
            self._waiter.join(PARTING_SECONDS)
        if not self._waiter.is_alive():
            with suppress(Exception):
                self._command.close()
        self.output.close()


class PushedInput(Command):
    """For a devlib whose background commands have no input: a FIFO, and a command for each send."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._folder = _find_path(target.execute(
            f'folder=$(mktemp -d) && (cd "$folder" && mkfifo input ready end) &&'
            f' echo "{MARK}$folder"'
        ).splitlines())
        self.path = f"{self._folder}/input"
        self._has_ended = False
        # The input goes on for as long as this holds it open.
        folder = shlex.quote(self._folder)
        super().__init__(target, f"cd {folder} && cat 3<>input 4<ready <end; rm -r {folder}", False)
        target.execute(f": >{folder}/ready", timeout=SENDING_SECONDS)

    def send(self, data: bytes) -> None:
        if len(data) <= MOST_SPELT_BYTES:
            source = "printf '" + "".join(f"\\{byte:03o}" for byte in data) + "'"
        else:
            with tempfile.NamedTemporaryFile() as file:
                file.write(data)
                file.flush()
                self._target.push(file.name, f"{self._folder}/piece")
            source = f"cat {shlex.quote(self._folder)}/piece"
        self._target.execute(f"{source} >{shlex.quote(self.path)}", timeout=SENDING_SECONDS)

    def end_input(self) -> None:
        had_ended, self._has_ended = self._has_ended, True
        if not had_ended:
            with suppress(Exception):
                self._target.execute(f": >{shlex.quote(self._folder)}/end", timeout=PARTING_SECONDS)


def _find_path(lines: Iterable[str]) -> str:
    for line in lines:
        if MARK in line:
            return line.partition(MARK)[2].rstrip("\r\n")
    raise SondeError("the connection was closed, or the device cannot pass input on to a shell")


def _start_shell(target: Target, stack: ExitStack,
                 on_failure: ExitStack) -> tuple[Command, Command]:
    """Returns what takes the shell's input, and what has its output."""
    needs_su = target.is_rooted and not getattr(target, "connected_as_root", False)
    feeder = Command(target, AWAIT_CUE + (FEEDER if needs_su else "exec sh 2>&1"), False)
    path = None
    if not feeder.has_input():
        feeder.abandon()
        feeder.close()
        feeder = PushedInput(target)
        path = feeder.path
    stack.callback(feeder.close)
    if not path:
        # Until root's shell has opened its input, the feeder does not notice its own end.
        on_failure.callback(feeder.abandon)
        with suppress(OSError):
            feeder.send(b"go\n")
        if not needs_su:
            return feeder, feeder
        path = _find_path(map(os.fsdecode, feeder.output))
    shell = Command(target, f"exec sh <{shlex.quote(path)} 2>&1", target.is_rooted)
    stack.callback(shell.close)
    stack.callback(feeder.end_input)
    return feeder, shell


def _carry_input(line: socket.socket, command: Command) -> None:
    with suppress(Exception):
        while data := line.recv(CHUNK_BYTES):
            command.send(data)
    command.end_input()


def _carry_output(command: Command, line: socket.socket) -> None:
    with suppress(OSError, ValueError):
        while data := command.output.read(CHUNK_BYTES):
            line.sendall(data)
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


class TargetSession:
    """As root where the target is rooted. sonde copies its agent over the same line."""

    def __init__(self, target: Target, *flags: str) -> None:
        with ExitStack() as stack:
            near, far = socket.socketpair()
            stack.enter_context(near)
            stack.enter_context(far)
            with ExitStack() as on_failure:
                feeder, shell = _start_shell(target, stack, on_failure)
                threading.Thread(target=_carry_input, args=(near, feeder), daemon=True).start()
                threading.Thread(target=_carry_output, args=(shell, near), daemon=True).start()
                self.call = stack.enter_context(Session(far, *flags)).call
                on_failure.pop_all()
            far.close()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> TargetSession:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
