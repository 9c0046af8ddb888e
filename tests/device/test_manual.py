"""The manual's examples that need root, a PMU, cgroups, tracepoints or BPF."""
import pytest

from support.manual import EXAMPLES, check_outcome, examples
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
mkdir -p /sys/fs/cgroup/system.slice
./app serve &
app=$!
echo $app >/sys/fs/cgroup/system.slice/cgroup.procs
"""


def snippet(line):
    rule = EXAMPLES[line]
    command = "timeout -s INT 1 " * rule.endless + line.replace("1234", "$app")
    return "\n".join([PLACEHOLDERS, rule.before, command, rule.after])


@pytest.fixture(scope="module")
def outcomes(device):
    app = device.cc("example_app.c", "-O1", "-DWORK=100000", name="app")
    return device.run({line: snippet(line) for line in examples(on_device=True)},
                      put=[app, ROOT / "build/agents/sonde-agent-arm64"])


@pytest.mark.parametrize("line", examples(on_device=True))
def test_example(outcomes, line):
    outcome = outcomes[line]
    check_outcome(line, outcome.status, outcome.stdout + outcome.stderr)
