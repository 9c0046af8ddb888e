"""Running sonde, compilers and the tools that check sonde's answers."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"

# A status of its own, so that a sanitizer's report never passes for an expected failure.
SANITIZER_STATUS = 99
SANITIZER_ENVIRONMENT = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:allocator_may_return_null=1",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
    "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:halt_on_error=1:"
                    f"suppressions='{ROOT}/tests/support/tsan-suppressions'",
}


def run(*arguments, status=0, text=True, timeout=300, **options):
    """Runs a command and requires its exit status, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        [str(argument) for argument in arguments],
        stderr=subprocess.PIPE, text=text, timeout=timeout, **options,
    )
    assert result.returncode != SANITIZER_STATUS, result.stderr
    assert status is None or result.returncode == status, result.stderr
    return result


def need(program):
    """The path of a program that the test cannot do without."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


class Sonde:
    def __init__(self, path, *launcher):
        self.path, self.launcher = path, launcher

    def __call__(self, *arguments, **options):
        return run(*self.launcher, self.path, *arguments, **options)

    def unprivileged(self):
        """To perf events, root with no capabilities is an ordinary user."""
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            pytest.skip("kernel.perf_event_paranoid allows ordinary users nothing")
        if os.geteuid():
            return self
        return Sonde(self.path, need("setpriv"), "--bounding-set=-all", "--inh-caps=-all")

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)

    def start(self, *arguments, **options):
        words = (*self.launcher, self.path, *arguments)
        return subprocess.Popen([str(word) for word in words], **options)


class Compiler:
    """Builds a file of tests/programs, once for each set of flags. Copy a result to change it."""

    def __init__(self, tmp_path_factory):
        self.folders = tmp_path_factory
        self.built = {}

    def __call__(self, source, *flags, compiler=None):
        compiler = compiler or ("g++" if str(source).endswith(".cc") else "gcc")
        key = (source, flags, compiler)
        if key not in self.built:
            output = self.folders.mktemp("program") / Path(source).stem
            run(need(compiler), "-D_GNU_SOURCE", PROGRAMS / source, "-o", output, *flags)
            self.built[key] = output
        return self.built[key]
