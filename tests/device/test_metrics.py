"""Whole metrics under a real PMU driver. The emulated CPU retires one instruction in each cycle."""
import pytest

from support.metrics import Page
from support.tools import ROOT

pytestmark = [pytest.mark.device, pytest.mark.statistical]

LOOP = 200_000_000
STAT = "taskset 1 sonde stat --format json -o -"
RUN_LOOP = f"./known_work instructions {LOOP}"
TEN = ",".join(["instructions"] * 10)

AS_NEOVERSE = """
mkdir -p root/proc
ln -s /sys root/sys
sed s/0xd08/0xd40/ /proc/cpuinfo >root/proc/cpuinfo
export SONDE_MACHINE_ROOT=root
"""

SNIPPETS = {
    "alone": f"{STAT} -M ipc,l1d_mpki -- {RUN_LOOP}",
    "multiplexed": f"{STAT} -e {TEN} -M ipc -- {RUN_LOOP}",
    "exact": f"{STAT} --exact -r 2 -e {TEN} -M ipc -- {RUN_LOOP}",
    "unknown": "sonde stat --topdown -- echo ran",
    "pretending": f"{AS_NEOVERSE} {STAT} --topdown -- {RUN_LOOP}",
    "list": "sonde list --format json metric",
    "exporter": f""". ./exporter.sh
        make_cgroups /a /idle
        start sonde exporter -M ipc --cgroup '/*'
        inside /a {RUN_LOOP}
        scrape end
        stop
        cat end.page""",
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, put=[device.cc("known_work.c", "-O2"),
                                     ROOT / "tests/support/exporter.sh"])


def metrics(outcome):
    return {metric["name"]: metric for metric in outcome.json()["metrics"]}


def test_a_metric_is_not_spoilt_by_one_that_the_core_lacks(outcomes):
    found = metrics(outcomes["alone"])
    assert found["ipc"]["value"] == pytest.approx(1, rel=0.001)
    assert (found["l1d_mpki"]["status"], found["l1d_mpki"]["value"]) == ("not_supported", None)


def test_a_multiplexed_metrics_events_run_together(outcomes):
    ipc = metrics(outcomes["multiplexed"])["ipc"]
    first, second = outcomes["multiplexed"].json()["counters"][-2:]
    assert ipc["running_share"] < 0.9 and first["running_ns"] == second["running_ns"]
    assert ipc["value"] == pytest.approx(1, rel=0.001)


def test_exact_gives_a_metric_the_whole_run(outcomes):
    ipc = metrics(outcomes["exact"])["ipc"]
    assert (ipc["value"], ipc["running_share"]) == (pytest.approx(1, rel=0.001), 1)


def test_top_down_is_refused_on_a_cortex_a72(outcomes):
    outcome = outcomes["unknown"].check(1)
    assert "part 0xd08" in outcome.stderr and not outcome.stdout


def test_a_neoverse_whose_pmu_lacks_the_events_gives_no_numbers(outcomes):
    assert {metric["status"] for metric in metrics(outcomes["pretending"]).values()} == {
        "not_supported"}
    assert outcomes["pretending"].json()["topdown"]["bottleneck"] is None


def test_list_has_only_the_metrics_that_work(outcomes):
    listed = metrics(outcomes["list"])
    assert "ipc" in listed and "l1d_mpki" not in listed


def test_the_exporter_serves_a_metric_of_each_cgroup_that_ran(outcomes):
    page = Page(outcomes["exporter"].check().stdout)
    assert page.by("cgroup", "sonde_perf_metric", name="ipc") == {"/a": pytest.approx(1, rel=0.01)}
