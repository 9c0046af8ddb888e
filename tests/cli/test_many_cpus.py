"""The default rate gives way to the number of busy CPUs, on a model of a large machine."""
import itertools
import os

import pytest

from support import many_cpus

pytestmark = [pytest.mark.statistical, pytest.mark.alone]


@pytest.fixture
def record(sonde_release, tmp_path):
    if os.geteuid():
        pytest.skip("it takes root to run the model's kernel ahead of all else")
    return lambda cpu_count, *flags, seconds=1, **options: many_cpus.record(
        sonde_release.path, tmp_path, cpu_count, seconds, *flags, **options)


@pytest.mark.parametrize("flags, notice", [
    (["-e", "cpu-clock"], "sampling drops to 199 Hz"),
    (["-e", "cpu-clock", "--call-graph", "fp"], "sampling drops to 997 Hz"),
    (["-e", "cpu-clock:u"], "with 256 CPUs, sampling is at 251 Hz"),
])
def test_256_busy_cpus_lower_the_rate_and_most_time_is_kept(record, flags, notice):
    outcome = record(256, *flags)
    assert notice in outcome.messages
    assert outcome.lost < outcome.samples
    assert 0.5 < outcome.recorded_ns / outcome.generated_ns < 1.03


@pytest.mark.parametrize("cpu_count, flags, hz", [(16, [], 991), (256, ["-F", "401"], 401)])
def test_the_rate_stays_on_a_small_machine_and_when_it_is_given(record, cpu_count, flags, hz):
    outcome = record(cpu_count, "-e", "cpu-clock", *flags)
    assert "to keep up" not in outcome.messages
    assert 1e9 * outcome.samples / outcome.recorded_ns == pytest.approx(hz, rel=0.05)


@pytest.mark.parametrize("event", ["cpu-clock/freq=991/", "cpu-clock/freq=991/u"])
def test_the_rate_stays_when_the_event_gives_it(record, event):
    outcome = record(80, "-e", event, seconds=0.5)
    assert "to keep up" not in outcome.messages
    assert 1e9 * outcome.generated_samples / outcome.generated_ns == pytest.approx(991)


def test_the_rate_comes_back_after_a_stall(record, sonde_release):
    assert "drops to 199 Hz" in record(32, "-e", "cpu-clock", seconds=3, stall_after=6000).messages
    rates = {str(10**9 // hz): hz for hz in (199, 991)}
    periods = sonde_release("script", "-F", "period").stdout.split()
    stretches = [hz for hz, samples in itertools.groupby(filter(None, map(rates.get, periods)))
                 if len(list(samples)) > 500]
    assert stretches[:3] == [991, 199, 991]
