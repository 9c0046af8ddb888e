"""Stacks of real ARM programs, unwound on the device and, from its copies, on this host."""
import shutil

import pytest

from support.stacks import (PORTABLE_SHAPES, check_bare_assembly, check_shapes, folded,
                            parse_folded)

pytestmark = [pytest.mark.device, pytest.mark.statistical]

BUDGET_MS = 4
SAMPLING = "-e cpu-clock:u -c 50000"
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer", "-pthread")
# glibc starts threads in code that has no table there.
ARMHF_SHAPES = tuple(shape for shape in PORTABLE_SHAPES if shape != "threaded")

# name: (architecture, compiler flags, shapes)
BUILDS = {
    "arm64": ("arm64", (), PORTABLE_SHAPES),
    "frame_pointers": ("arm64", ("-fno-omit-frame-pointer",), ("generated",)),
    "signed": ("arm64", ("-mbranch-protection=pac-ret+leaf",), PORTABLE_SHAPES),
    "no_tables": ("arm64", ("-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
                  PORTABLE_SHAPES),
    "thumb": ("armhf", ("-mthumb", "-funwind-tables"), ARMHF_SHAPES),
    "arm": ("armhf", ("-marm", "-funwind-tables"), ARMHF_SHAPES),
    "debug_frame": ("armhf", ("-g",), ARMHF_SHAPES),
}
# The emulator's own cipher for pointer authentication is far faster than the architected one.
CPUS = {"arm64": "max,pauth-impdef=on,sve=off", "armhf": None}


def folding(workload):
    return (f"sonde record {SAMPLING} -- {workload}\n"
            "sonde report --no-inline --format folded --weight samples")


def snippets_for(name, shapes):
    workload = f"./{name} {BUDGET_MS} {' '.join(shapes)}"
    return {
        name: folding(workload),
        f"{name} copies": f"sonde record {SAMPLING} --call-graph dwarf -- {workload}\n"
                          "sonde pack -o stacks.pack",
    }


@pytest.fixture(scope="module")
def outcomes(device):
    results = {}
    for arch, cpu in CPUS.items():
        builds = {name: build for name, build in BUILDS.items() if build[0] == arch}
        programs = [device.cc("stack_shapes.c", *NO_FRAME_POINTERS, *flags, arch=arch, name=name)
                    for name, (_, flags, _) in builds.items()]
        snippets = {key: text for name, (_, _, shapes) in builds.items()
                    for key, text in snippets_for(name, shapes).items()}
        if arch == "arm64":
            programs.append(device.cc("bare_assembly_arm64.S", name="assembly"))
            snippets["assembly"] = folding("./assembly")
        results |= device.run(snippets, put=programs, fetch=["*.pack"], arch=arch, cpu=cpu)
        for program in programs:
            shutil.rmtree(program.parent)
    return results


@pytest.mark.parametrize("name", BUILDS)
def test_unwound_while_recording(outcomes, name):
    check_shapes(parse_folded(outcomes[name].check().stdout), BUILDS[name][2], truncated_share=0.02)


@pytest.mark.parametrize("name", BUILDS)
def test_copies_unwound_on_another_architecture(sonde, outcomes, name):
    pack = outcomes[f"{name} copies"].check().folder / "stacks.pack"
    check_shapes(folded(sonde, pack), BUILDS[name][2], truncated_share=0.02)


def test_assembly_has_its_caller_or_is_marked(outcomes):
    callers = ("keeps_no_record", "holds_link", "realigns", "dispatches")
    check_bare_assembly(parse_folded(outcomes["assembly"].check().stdout), [
        ("leaf",), ("saves_vectors",), ("keeps_no_record",), ("holds_link",),
        *((caller, "leaf") for caller in callers)])
