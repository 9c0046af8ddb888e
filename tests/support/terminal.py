"""A shell in a real terminal: tmux, on a server of the test's own."""
import os
import re
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from support.tools import need, run

PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, environment=None):
        # A socket's path has to be short.
        self.folder = Path(tempfile.mkdtemp())
        self.tmux("new-session", "-d", "-x", 110, "-y", 30, "-c", Path.cwd(),
                  "PS1='ready$ ' HISTFILE= exec bash --norc",
                  env=(environment or os.environ) | {"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"})
        self.wait_for(r"ready\$")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", status=None)
        shutil.rmtree(self.folder)

    def tmux(self, *arguments, **options):
        return run(need("tmux"), "-u", "-f", "/dev/null", "-S", self.folder / "socket", *arguments,
                   **options).stdout

    def start(self, *command, before=""):
        """Runs a command, whose process is then `self.pid` once it shows anything."""
        Path("command.sh").write_text(
            f"ulimit -c 0; echo $$ > pid; {before} exec {shlex.join(map(str, command))}")
        self.press("clear; stty -g > modes; dash command.sh", "Enter")

    @property
    def pid(self):
        return int(Path("pid").read_text())

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def state(self, *names):
        return [self.tmux("display-message", "-p", f"#{{{name}}}").strip() for name in names]

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait_for(self, pattern, *flags):
        """The match, whose `string` is the whole screen."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern, self.text(*flags), re.MULTILINE)):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{self.text()}"
            time.sleep(0.03)
        return found

    def wait_for_cursor(self, pattern):
        """The line under the cursor is the one in reverse video."""
        return self.wait_for(rf"\x1b\[7m.*{pattern}", "-e", "-S", 3)

    def assert_restored(self, status):
        self.wait_for(r"^ready\$$")
        assert self.state("alternate_on", "cursor_flag", "keypad_cursor_flag") == ["0", "1", "0"]
        self.press('echo "status $? modes $(stty -g | cmp - modes && echo same)."', "Enter")
        found = self.wait_for(r"^status (\d+) modes (.*)\.$")
        assert found.groups() == (str(status), "same"), found.string
