"""The manual's examples that need root, a PMU, cgroups, tracepoints or BPF."""
import re

import pytest

from support.manual import (EXAMPLES, PRINTED, PRINTED_ON_DEVICE, check_outcome, check_shape,
                            code_blocks, examples)
from support.tools import ROOT

pytestmark = pytest.mark.device

# What sudo starts outlasts its snippet, so the leader of one example serves the next.
# The other machine of --target is a shell on this one.
PLACEHOLDERS = """\
ln -s app server
ln -s app make
printf '#!/bin/sh\\nexec setsid "$@"\\n' >sudo
chmod +x sudo
export PATH=$PWD:$PATH SONDE_SSH='exec sh #' SONDE_AGENTS=$PWD
export PYROSCOPE=https://127.0.0.1:4040
echo secret >token
mkdir -p /sys/fs/cgroup/system.slice
./app serve &
app=$!
echo $app >/sys/fs/cgroup/system.slice/cgroup.procs
"""

# By the name of their header.
C_BLOCKS = {re.search(r"sonde_(\w+)_open", block)[1]: block for block in code_blocks("c")}
C_FRAME = """
#include <inttypes.h>
#include <stdio.h>
#include <sonde/%s.h>
static void work(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { %s\n%s\nreturn !(%s); }
"""
# What each block leaves undeclared, and what must hold after it.
C_SURROUNDINGS = {
    "counters": ("struct sonde_counters *counters; struct sonde_count cycles = { 0 };",
                 "cycles.value > 1000000"),
    "thread": ("struct sonde_thread *reader; uint64_t cpu_time_ns = 0;",
               "after[1].count - before[1].count > 1000000 && cpu_time_ns > 1000000"),
    "shared": ("struct sonde_shared *counters; struct sonde_reading readings[2] = { [1] = { 1 } };",
               "readings[1].count == 0"),
}
WITH_LEADER = """\
export SONDE_SHARE_DIR=$PWD/sockets
mkdir -p /sys/fs/cgroup/jobs/a
sonde share -e cycles,instructions &
until sonde share --status; do kill -0 $!; sleep 0.2; done
"""


def build_block(device, name):
    declarations, condition = C_SURROUNDINGS[name]
    source = device.folders.mktemp("block") / f"{name}.c"
    source.write_text(C_FRAME % (name, declarations, C_BLOCKS[name], condition))
    return device.cc(source, "-Werror", "-Wno-unused-result")


def snippet(line):
    rule = EXAMPLES[line]
    command = "timeout -s INT 1 " * rule.endless + line.replace("1234", "$app")
    return "\n".join([PLACEHOLDERS, rule.before, command, rule.after])


@pytest.fixture(scope="module")
def outcomes(device):
    app = device.cc("example_app.c", "-O1", "-DWORK=100000", name="app")
    known = [device.cc(f"known_{name}.c", "-O1", "-pthread") for name in ("locks", "syscalls")]
    return device.run({name: f"{WITH_LEADER}./{name}" for name in C_BLOCKS}
                      | {key[0]: PRINTED[key][0] for key in PRINTED_ON_DEVICE}
                      | {line: snippet(line) for line in examples(on_device=True)},
                      put=[app, *known, ROOT / "build/agents/sonde-agent-arm64",
                           *(build_block(device, name) for name in C_BLOCKS)])


def test_no_block_of_c_is_left_out():
    assert len(code_blocks("c")) == len(C_SURROUNDINGS)


@pytest.mark.parametrize("name", C_SURROUNDINGS)
def test_block_of_c(outcomes, name):
    outcomes[name].check()


@pytest.mark.parametrize("line", examples(on_device=True))
def test_example(outcomes, line):
    outcome = outcomes[line]
    check_outcome(line, outcome.status, outcome.stdout + outcome.stderr)


@pytest.mark.statistical
@pytest.mark.parametrize("key", PRINTED_ON_DEVICE, ids=str)
def test_printed_output_has_the_shape_that_is_shown(outcomes, key):
    outcome = outcomes[key[0]].check()
    check_shape(key, outcome.stdout + outcome.stderr)
