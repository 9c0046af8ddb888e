"""The manual's examples work, and its links lead somewhere. support/manual.py has the rules."""
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import history, perfdata, traced
from support.calls import slow_calls
from support.manual import (EXAMPLES, FENCED, PAGES, PRINTED, PRINTED_ON_DEVICE, check_outcome,
                            check_shape, examples, named_commands, printed_blocks, prose_and_code)
from support.memory import simulate
from support.named_profile import profile
from support.pushing import Folder, make_program, minutes_ago
from support.pyroscope import serving
from support.remote import wait_until
from support.terminal import Terminal
from support.timelines import branch
from support.tools import need, run

SCRIPTS = {
    "bin/make": "#!/bin/sh\n./app\n",
    # Each device is a shell on this machine.
    "bin/ssh": "#!/bin/sh\nexec sh\n",
    "bin/adb": "#!/bin/sh\nexec sh\n",
    "manage.py": "#!/usr/bin/python3\n",
}
KERNEL = 0xffffffff81000000


def write_kernel_recording(folder):
    (folder / "f.s").write_text(".globl _text\n_text:\n.type f, @function\nf: ret\n.size f, 1\n")
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        f"-Wl,-Ttext={KERNEL:#x},-e,0,--build-id=0x{'01' * 20}", "f.s", "-o", "vmlinux", cwd=folder)
    recording = perfdata.Recording().event()
    recording.mmap(-1, KERNEL, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL,
                   misc=perfdata.KERNEL)
    recording.build_id("[kernel.kallsyms]", b"\1" * 20, perfdata.KERNEL)
    recording.sample(1, KERNEL, 1, misc=perfdata.KERNEL)
    recording.save(folder / "kernel.data")


@pytest.fixture(scope="module")
def placeholders(tmp_path_factory, sonde_release, cc):
    """A folder with all that the examples name. The sanitizers would triple their time."""
    folder = tmp_path_factory.mktemp("manual")
    for name in "bin", "sysroot", "rootfs", "DIR":
        (folder / name).mkdir()
    for name, text in SCRIPTS.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    (folder / "bin/sonde").symlink_to(sonde_release.path)
    for name in "app", "server", "old", "new", "word_count":
        shutil.copy(cc("example_app.c", "-O1", "-g"), folder / name)
    shutil.copy(cc("traced_calls.c", *traced.FLAGS), folder)
    shutil.copy(cc("known_locks.c", "-O1", "-pthread"), folder / "known_locks")
    shutil.copy(slow_calls(cc), folder / "slow_calls")
    for name in "perf.data", "perf.data.old", "old.data", "new.data":
        sonde_release("record", "-e", "cpu-clock:u", "-F", 5000, "-o", name, "./app", cwd=folder)
    (folder / "branches.txt").write_text(
        branch(1, "call", "main+1", "handle_request")
        + branch(2, "return", "handle_request+9", "main+6"))
    simulate(100).save(folder / "memory.data")
    write_kernel_recording(folder)
    history.write_examples(folder / "profiles")
    return folder


@pytest.fixture
def workplace(placeholders, tmp_path, monkeypatch):
    shutil.copytree(placeholders, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("SONDE_SSH", f"{tmp_path}/bin/ssh")
    for name in "SONDE_REMOTE_DIR", "TMPDIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("BROWSER", "test -s")


@contextmanager
def started(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def is_measuring(process):
    with suppress(FileNotFoundError):
        return any("perf_event" in os.readlink(descriptor)
                   for descriptor in Path(f"/proc/{process.pid}/fd").iterdir())


def run_line(line, endless):
    with started("./app", "serve") as app, open("output", "w") as output, started(
            "bash", "-o", "pipefail", "-c", re.sub(r"\b1234\b", str(app.pid), line),
            stdout=output, stderr=output) as process:
        if endless:
            wait_until(lambda: process.poll() is not None or is_measuring(process))
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        return process.wait(120), Path("output").read_text(errors="replace")


@pytest.mark.parametrize("line", [
    pytest.param(line, marks=[pytest.mark.statistical] * EXAMPLES[line].is_statistical)
    for line in examples(on_device=False)])
def test_example(workplace, monkeypatch, line):
    rule = EXAMPLES[line]
    run("sh", "-ec", rule.before)
    if rule.in_terminal:
        with Terminal() as terminal:
            terminal.start("sh", "-c", line)
            terminal.wait_for("parse_line")
            terminal.press("q")
            terminal.assert_restored(0)
    elif rule.pushes:
        shutil.rmtree("profiles", ignore_errors=True)
        Folder(make_program(Path("bin").absolute())).add(minutes_ago(1), {"/a": {"main": 1}})
        with serving() as server:
            monkeypatch.setenv("no_proxy", "*")
            monkeypatch.setenv("PYROSCOPE", server.url)
            check_outcome(line, *run_line(line, rule.endless))
        assert server.stored
    else:
        check_outcome(line, *run_line(line, rule.endless))
    run("sh", "-ec", rule.after)


LOOP = """.type sum, @function
sum: addl weights(%rip), %eax; jne sum
.rept 40; incl %eax; .endr
last: jmp flush
.size sum, . - sum
.type flush, @function
flush: ret
.size flush, 1
.data
.type weights, @object
weights: .long 0
.size weights, 4
"""


def write_inputs_to_print():
    Path("loop.s").write_text(LOOP)
    run(need("clang"), "--target=x86_64-linux-gnu", "-g", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-Ttext=0x401000,-e,0", "loop.s", "-o", "loop")
    recording = perfdata.Recording().event()
    recording.mmap(1, 0x401000, 0x1000, str(Path("loop").resolve()), offset=0x1000)
    for offset in (0, 0, 0, 88):
        recording.sample(1, 0x401000 + offset, 1)
    recording.save("loop.data")
    profile("few.data", {"main;first;touch": 200, "main;descend": 500})
    profile("more.data", {"main;first;touch": 600, "main;descend": 520})
    Path("calls.txt").write_text(
        branch(1, "call", "main+1", "brk") + branch(2, "syscall", "brk+1", "")
        + branch(3, "tr strt", "", "brk+3") + branch(4, "return", "brk+9", "main+6"))
    profile("many.data", {"main": 2000, "first": 10, "second": 10})


@pytest.mark.statistical
@pytest.mark.parametrize("key", sorted(set(PRINTED) - {*PRINTED_ON_DEVICE, ("top.md", "*Self")}),
                         ids=str)
def test_printed_output_has_the_shape_that_is_shown(workplace, key):
    write_inputs_to_print()
    check_shape(key, run("sh", "-ec", f"exec 2>&1; {PRINTED[key][0]}").stdout)


def test_the_terminal_has_the_shape_that_is_shown(workplace):
    key = ("top.md", "*Self")
    profile("perf.data", {"main;first;touch": 600, "main;descend;touch": 500, "main": 1}, lost=1)
    with Terminal() as terminal:
        terminal.start("sh", "-c", PRINTED[key][0])
        terminal.wait_for("q quit")
        terminal.press("Enter")
        check_shape(key, terminal.wait_for("<- descend").string)


def test_every_block_of_printed_output_is_checked():
    assert [(page, lines[0]) for page, lines in printed_blocks() if not any(
        page == name and word in "\n".join(lines) for name, word in PRINTED)] == []


def test_every_example_has_a_rule():
    assert [line for line, rule in EXAMPLES.items() if not rule] == []
    assert {"sonde record -o - -- ./app | sonde report -i -", "sudo sonde exporter",
            "sonde report --no-children -g callee"} <= set(EXAMPLES)


@pytest.mark.parametrize("name", named_commands())
def test_a_command_that_is_named_exists(sonde_release, name):
    words = name.split()[1:]
    if not re.search(rf"^  {' '.join(words)} ", sonde_release("help").stdout, re.M):
        sonde_release("help", *words)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose_and_code(page)[0])
            if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_resolve():
    assert [(page.name, link) for page in PAGES for link in links(page)
            if not resolves(page, link)] == []
