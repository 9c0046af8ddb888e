"""Profiles add up to the CPU time with a PMU, and for a user who may not see the kernel."""
import json
import re

import pytest

pytestmark = [pytest.mark.device, pytest.mark.statistical]

REPORT = "; sonde report --format json"
UNPRIVILEGED = """
chmod 777 . ..
mkdir -p /etc; echo 'tester:x:1234:1234::/:/bin/sh' >> /etc/passwd
echo 2 > /proc/sys/kernel/perf_event_paranoid
su tester -c "SONDE_CACHE=$PWD/store $(which sonde) record %s -- ./random_work 1" """

SNIPPETS = {
    # The PMU stands still while it takes a sample, so the cycles are counted in the same run.
    "cycles": "sonde record -- sonde stat -e cycles -o count.json -- ./random_work 1"
              + REPORT + "; cat count.json >&2",
    "unprivileged clock": UNPRIVILEGED % "-e cpu-clock" + REPORT,
    "unprivileged cycles": UNPRIVILEGED % "" + REPORT,
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=[device.cc("random_work.c", "-O1", "-pthread")])


def read(outcome):
    used_ns, text = outcome.check().stdout.split("\n", 1)
    report = json.loads(text)
    assert report["quality"]["cpu_time_ns"] == pytest.approx(int(used_ns), rel=0.1)
    return report["events"][0], int(used_ns)


def has_kernel_row(event):
    return any(row["sym"] == "[not sampled: kernel]" for row in event["rows"])


def test_the_total_is_the_count_of_cycles(outcomes):
    event, _ = read(outcomes["cycles"])
    counted = int(re.search(r'"value": ?(\d+)', outcomes["cycles"].stderr)[1])
    # stat counts neither itself nor the ends of a process's life, when that has no events.
    within = sum(row["period"] for row in event["rows"]
                 if row["comm"] != "sonde" and row["sym"] != "[not sampled: exec and exit]")
    assert within == pytest.approx(counted, rel=0.03)
    assert not has_kernel_row(event)


def test_time_in_the_kernel_is_a_row(outcomes):
    event, used_ns = read(outcomes["unprivileged clock"])
    assert event["period"] == pytest.approx(used_ns, rel=0.05)
    assert has_kernel_row(event) and has_kernel_row(read(outcomes["unprivileged cycles"])[0])
