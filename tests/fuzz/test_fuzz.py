"""Runs each fuzz target: briefly and repeatably, or for as long as `./dev fuzz` asks."""
import os
from pathlib import Path

import pytest

from fuzz import seeds
from support.fake_machine import SERVER, write_machine
from support.tools import ROOT, run

BUILD = ROOT / "build/fuzz"
TARGETS = sorted(path.stem.removesuffix("_fuzz") for path in Path(__file__).parent.glob("*_fuzz.c"))
SECONDS = int(os.environ.get("SONDE_FUZZ_SECONDS", 0))


@pytest.mark.timeout(SECONDS + 600)
@pytest.mark.parametrize("target", TARGETS)
def test_no_input_causes_a_fault(target, sonde_release, tmp_path):
    # A long run builds on what earlier ones found.
    inputs = BUILD / "inputs" / target if SECONDS else tmp_path / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(getattr(seeds, target)(sonde_release)):
        (inputs / f"seed-{index}").write_bytes(seed)

    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-runs=500", "-seed=1"]
    machine = write_machine(tmp_path / "machine", SERVER)
    run(BUILD / f"{target}_fuzz", inputs, *length, "-max_len=16384", "-timeout=60",
        "-malloc_limit_mb=1024", "-close_fd_mask=3", "-verbosity=0", "-print_funcs=0",
        f"-artifact_prefix={BUILD}/{target}-", errors="replace", timeout=SECONDS + 500,
        env={**os.environ, "SONDE_MACHINE_ROOT": str(machine)})
