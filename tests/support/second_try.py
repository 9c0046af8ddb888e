"""A second try for tests that are marked `statistical`.

Each of them measures a live program and allows for chance, but among hundreds one is often unlucky,
or is disturbed by the test beside it. If only a few fail, and nothing else does, those run once
more, alone. A test that is wrong fails again. The first failures stay in the output.
"""
import os
import re
import subprocess
import sys

MOST_TESTS = 8
NEVER_CHANCE = re.compile(r"Sanitizer|runtime error:")
UNDER_WAY = "SONDE_SECOND_TRY"


def may_be_chance(report):
    return "statistical" in report.keywords and not NEVER_CHANCE.search(report.longreprtext)


def try_again(config, failures):
    """The names of the tests behind the reports `failures` if all of them pass now, else none."""
    names = sorted({report.nodeid for report in failures})
    if (not 0 < len(names) <= MOST_TESTS or not all(map(may_be_chance, failures))
            or UNDER_WAY in os.environ):
        return []
    print(f"\nA second try, alone, for {len(names)} statistical tests", flush=True)
    again = subprocess.run([sys.executable, "-m", "pytest", "-q", *names], cwd=config.rootpath,
                           env=os.environ | {UNDER_WAY: "1"})
    return names if again.returncode == 0 else []
