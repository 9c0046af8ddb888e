"""sonde annotate --binary on the code of every architecture, beside objdump and known answers."""
import re
from pathlib import Path

import pytest

from support.disassembly import by_address, compare_with_objdump
from support.tools import PROGRAMS, need, run

TRIPLES = {
    "x86-64": "x86_64-linux-gnu",
    "i386": "i686-linux-gnu",
    "arm64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
    "riscv64": "riscv64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
    "s390x": "s390x-linux-gnu",
}
CPUS = {"arm": ["-march=armv7-a"], "ppc64le": ["-mcpu=pwr10"], "s390x": ["-march=z14"]}


def libc(arch):
    for folder in (f"/usr/{TRIPLES[arch]}/lib", f"/usr/lib/{TRIPLES[arch]}"):
        if Path(folder, "libc.so.6").exists():
            return Path(folder, "libc.so.6")
    pytest.skip(f"no libc for {arch} is installed")


def functions_of(sonde, path, *symbol):
    return sonde.json("annotate", "--binary", path, "--no-source", *symbol)["functions"]


@pytest.mark.parametrize("name", [*TRIPLES, "thumb"])
def test_kinds_and_names(sonde, name):
    arch = "arm" if name == "thumb" else name
    source = (PROGRAMS / f"instructions/{name}.s").read_text()
    Path("all.s").write_text(re.sub(r"/\*.*\*/", "", source)
                             + (PROGRAMS / "instructions/common.s").read_text())
    # lld cannot link for s390x, which makes that the test of an object file.
    link = ["-c"] if arch == "s390x" else ["-shared", "-nostdlib", "-fuse-ld=lld"]
    run(need("clang"), f"--target={TRIPLES[arch]}", *CPUS.get(arch, []), *link, "all.s",
        "-o", "elf")

    function, = functions_of(sonde, "elf", "sample")
    expected = re.findall(r"/\* (\w+) ?(.*?) \*/", source)
    assert function["arch"] == arch
    assert [found["kind"] for found in function["instructions"]] == [kind for kind, _ in expected]
    for found, (_, text) in zip(function["instructions"], expected):
        assert re.fullmatch(re.escape(text or "*").replace(r"\*", ".*"), found["text"])


# These listings are long, and the sanitizers would triple the time.
@pytest.mark.parametrize("arch", [arch for arch in TRIPLES if arch != "arm"])
def test_libc_agrees_with_objdump(sonde_release, arch):
    agreement = compare_with_objdump(libc(arch), functions_of(sonde_release, libc(arch)))
    assert agreement.boundaries > 200_000 and agreement.targets > 40_000
    assert len(agreement.other_boundaries) <= 0.001 * agreement.boundaries
    assert len(agreement.other_targets) <= 0.001 * agreement.targets


@pytest.fixture(params=["-mthumb", "-marm"])
def arm_program(cc, request):
    return cc("known_faults.c", "-O2", "-static", "-pthread", request.param,
              compiler="arm-linux-gnueabihf-gcc")


def test_unstripped_arm_agrees_with_objdump(sonde_release, arm_program):
    agreement = compare_with_objdump(arm_program, functions_of(sonde_release, arm_program))
    assert agreement.boundaries > 50_000 and agreement.targets > 10_000
    assert len(agreement.other_boundaries) <= 0.001 * agreement.boundaries
    assert len(agreement.other_targets) <= 0.001 * agreement.targets


def test_literal_pools_are_found_without_mapping_symbols(sonde_release, arm_program):
    run(need("objcopy"), "--wildcard", "--strip-symbol", "$*", arm_program, "unmapped")
    truth, guess = (by_address(functions_of(sonde_release, path))
                    for path in (arm_program, "unmapped"))
    same = [address for address, instruction in truth.items()
            if guess.get(address, {}).get("kind") == instruction["kind"]]
    assert len(same) > 0.98 * len(truth)


def test_arm_libc_has_the_targets_of_objdump(sonde_release):
    """With no mapping symbols objdump reads constants as code, so only shared starts count."""
    agreement = compare_with_objdump(libc("arm"), functions_of(sonde_release, libc("arm")))
    assert agreement.targets > 40_000
    assert len(agreement.conflicting_targets) <= 0.001 * agreement.targets


@pytest.mark.parametrize("arch", TRIPLES)
def test_a_real_function_has_named_calls_and_a_return(sonde, arch):
    function = functions_of(sonde, libc(arch), "strdup")[0]
    names = {instruction.get("target_name") for instruction in function["instructions"]}
    assert "malloc@plt" in names
    assert "return" in {instruction["kind"] for instruction in function["instructions"]}
