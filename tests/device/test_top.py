"""`sonde top` across the system, on a cgroup, and on another machine."""
import re

import pytest

from support.terminal import Terminal

pytestmark = [pytest.mark.device, pytest.mark.statistical]

# Runs the workload after the first update, and ends top after it.
WATCH = """
sonde top %s --window 0 -d 100ms > updates & top=$!
until [ -s updates ]; do sleep 0.1; done
%s
kill $top; wait $top; cat updates
"""
FAULTS = "-e page-faults:u -c 1 --call-graph auto,2048 --sort sym"
JOIN = "sh -c 'echo $$ > /sys/fs/cgroup/job/cgroup.procs; exec ./known_faults'"

SNIPPETS = {
    "system": WATCH % (FAULTS, "./known_faults"),
    "cgroup": "echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/job\n"
              + WATCH % (f"-G job {FAULTS}", f"./known_faults; {JOIN}"),
}


@pytest.fixture(scope="module")
def known_faults(device):
    return device.cc("known_faults.c", "-O0", "-g", "-pthread")


@pytest.fixture(scope="module")
def outcomes(device, known_faults):
    return device.run(SNIPPETS, put=[known_faults])


@pytest.mark.parametrize("name", SNIPPETS)
def test_each_scope_sees_one_run(outcomes, name):
    last = outcomes[name].check().stdout.split("== The last")[-1]
    assert re.search(r" 600 +touch$", last, re.MULTILINE), last


def test_a_target_is_named_and_annotated_on_the_host(sonde, device, known_faults):
    with device.bare([known_faults]) as bare, Terminal(bare.environment) as terminal:
        command = (sonde.path, "top", "--target", bare.ssh_target, "--call-graph", "auto,2048",
                   "-e", "page-faults/period=1/u,cycles/period=5000011/", "--window", 0)
        terminal.start(*command)
        terminal.wait_for(r"all CPUs on ssh://")
        bare.ssh("/work/known_faults")
        terminal.press("/", "known_faults", "Enter")
        terminal.wait_for_cursor(r" 500 \+ known_faults .* touch")
        terminal.press("a")
        terminal.wait_for(r"100\.00% +600 .* strb")
        terminal.press("q", "Tab", "/", "el0_", "Enter")
        terminal.wait_for(r"\[kernel.kallsyms\] +el0_svc")
        terminal.press("q")
        terminal.assert_restored(0)

        terminal.start(sonde.path, "top", "--target", bare.ssh_target, "-p", 1)
        terminal.wait_for("process 1 on ssh://")
        bare.cut_ssh()
        terminal.wait_for("lost the connection")
        terminal.assert_restored(1)
