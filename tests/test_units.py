"""Runs the cmocka programs. Those named *_threads_test run under TSan as well."""
import pytest

from support.tools import ROOT, run

UNITS = sorted(
    str(source.relative_to(ROOT / "tests").with_suffix(""))
    for source in (ROOT / "tests/unit").rglob("*_test.c")
)
PROGRAMS = [f"asan/{unit}" for unit in UNITS]
PROGRAMS += [f"tsan/{unit}" for unit in UNITS if unit.endswith("_threads_test")]


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program):
    result = run(ROOT / "build" / program)
    if "[  SKIPPED ]" in result.stderr:
        pytest.skip(result.stdout + result.stderr)
