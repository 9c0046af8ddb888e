"""./dev guest run and cc, and the fixture that is built on them."""
import os
import re

import pytest

from guest.kernels import numbers_in
from support.device import GUEST, TIMEOUT_SECONDS
from support.tools import run

pytestmark = pytest.mark.device

SNIPPETS = {
    "streams": "echo out; echo err >/dev/stderr; exit 7",
    "first failure": "false; echo unreachable",
    "hang": "sleep 1000",
    "leftovers": "sleep 1000 & echo text >note.txt; touch unwanted",
    "fresh start": "ls; pidof sleep | wc -w",
    "interrupt": "kill -INT $$",
    "kernel": "uname -mr",
    "mounts": "cat /proc/mounts",
    "loopback": "ping -c 1 127.0.0.1",
    "user": "su user -c 'touch mine && id -u'",
    "module": "modprobe brd; grep -F '[brd]' /proc/kallsyms",
    "program": "./word_size",
    "instructions": "perf stat -x, -e instructions:u true",
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=[device.cc("word_size.c")], fetch=["*.txt"])


def test_snippets_keep_their_streams_and_status_apart(outcomes):
    outcome = outcomes["streams"]
    assert (outcome.status, outcome.stdout, outcome.stderr) == (7, "out\n", "err\n")


def test_a_snippet_stops_at_its_first_failure(outcomes):
    assert outcomes["first failure"].check(1).stdout == ""


def test_a_snippet_that_hangs_is_ended(outcomes):
    assert outcomes["hang"].check(137).stderr == "ended after 60 s\n"


def test_only_chosen_files_come_back(outcomes):
    files = {path.name: path.read_text() for path in outcomes["leftovers"].folder.iterdir()}
    assert files == {"note.txt": "text\n"}


def test_a_snippet_inherits_neither_files_nor_processes(outcomes):
    # The one sleeper is the snippet's own watchdog.
    assert outcomes["fresh start"].check().stdout.split() == ["word_size", "1"]


def test_snippets_can_be_interrupted(outcomes):
    outcomes["interrupt"].check(130)


def test_the_default_is_linux_6_1_on_arm64(outcomes):
    assert re.fullmatch(r"6\.1\.\S+ aarch64\n", outcomes["kernel"].stdout)


def test_kernel_file_systems_are_mounted(outcomes):
    types = {line.split()[2] for line in outcomes["mounts"].stdout.splitlines()}
    assert types >= {"cgroup2", "tracefs", "bpf"}


def test_loopback_is_up(outcomes):
    outcomes["loopback"].check()


def test_there_is_an_unprivileged_account(outcomes):
    assert outcomes["user"].check().stdout == "1000\n"


def test_modules_load(outcomes):
    assert "brd_submit_bio" in outcomes["module"].check().stdout


def test_programs_link_to_libsonde(outcomes):
    assert outcomes["program"].check().stdout == "64\n"


def test_instructions_are_counted(outcomes):
    assert int(outcomes["instructions"].check().stderr.split(",")[0]) > 10_000


def test_run_returns_exactly_what_the_command_did(tmp_path):
    data = os.urandom(1 << 20)
    (tmp_path / "a b").write_bytes(data)
    (tmp_path / "a b").chmod(0o741)
    script = 'sleep 1000 & cat "$0"; echo "$(stat -c %a "$0") $(uname -r) $1" >&2; kill -TERM $$'
    result = run(*GUEST, "run", "--kernel", "6.12.0|6.12", "--put", "a b", "--",
                 "sh", "-c", script, "a b", "it's $HOME",
                 status=143, text=False, timeout=TIMEOUT_SECONDS)
    assert result.stdout == data
    assert re.fullmatch(rb"741 6\.12\.\S+ it's \$HOME\n", result.stderr)


@pytest.mark.parametrize("arch, machine, bits", [("armhf", "armv7l", 32), ("x86-64", "x86_64", 64)])
def test_other_architectures(device, arch, machine, bits):
    script = """
        uname -m
        ./word_size
        sonde --version >&2
        perf stat -e page-faults,instructions true
    """
    outcome = device.run({"": script}, put=[device.cc("word_size.c", arch=arch)], arch=arch)[""]
    assert outcome.check().stdout.split() == [machine, str(bits)]
    assert re.search(r"^sonde \d.* [1-9]\d* +page-faults", outcome.stderr, re.S)
    # Neither has a PMU.
    assert re.search(r"<not supported> +instructions", outcome.stderr)


@pytest.mark.parametrize("arch", ["arm64", "x86-64"])
def test_the_newest_kernel_boots_and_loads_a_module_with_those_that_it_needs(device, arch):
    script = "uname -r; sonde stat true; modprobe vfat; cut -d ' ' -f 1 /proc/modules"
    outcome = device.run({"": script}, arch=arch, kernel="newest", modules=["vfat"])[""]
    release, *modules = outcome.check().stdout.split()
    assert numbers_in(release) >= [7, 2]
    assert modules[:2] == ["vfat", "fat"]


def test_a_kernel_panic_is_a_failure_with_the_console_shown():
    result = run(*GUEST, "run", "--", "sh", "-c", "echo c >/proc/sysrq-trigger",
                 status=1, timeout=TIMEOUT_SECONDS)
    assert "the device stopped early" in result.stderr
    assert "Kernel panic" in result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["--arch", "vax"], 2, "invalid choice"),
    (["--put", "absent"], 2, "absent does not exist"),
    (["--kernel", "latest"], 1, "not a kernel version"),
    (["--module", "absent"], 1, "has no module absent"),
    (["--kernel", "6.11"], 1, "Debian has no kernel 6.11 for arm64; it has 6.1."),
])
def test_bad_arguments(arguments, status, message):
    assert message in run(*GUEST, "run", *arguments, "--", "true", status=status).stderr
