"""Names in a real kernel, its modules and containers."""
from collections import Counter

import pytest

pytestmark = pytest.mark.device

RECORD = "sonde record -e cpu-clock -F 4000"
REPORT = "sonde report --children --no-inline --sort dso,sym --format json"
USE_MODULE = "dd if=/dev/zero of=/dev/ram0 bs=4k count=3000 oflag=direct"

SNIPPETS = {
    "module": f"modprobe brd; {RECORD} -- {USE_MODULE}; {REPORT}",
    "perf's": f"perf record -q -N -g -e cpu-clock -- {USE_MODULE}; SONDE_CACHE=none {REPORT}",
    "unloaded": f"{RECORD} -- {USE_MODULE}; rmmod brd; {REPORT}",
    "elsewhere": f"modprobe brd; {RECORD} -- {USE_MODULE}; rmmod brd; sonde store clear >&2\n"
                 f"unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms; {REPORT}'",
    "container": f"""
        mkdir app; cp host app/program
        {RECORD} -- unshare -m -p -f sh -c \
            'mount -t tmpfs none app; cp inside app/program; app/program; sleep 1'
        {REPORT}
    """,
    "container's JIT": f"""
        {RECORD} -- unshare -m -p -f sh -c 'mount -t tmpfs none /tmp; ./jit_reuse map' >/dev/null
        {REPORT}
    """,
}


@pytest.fixture(scope="module")
def outcomes(device):
    programs = [device.cc("named_code.c", "-O1", f"-DFIRST_NAME={name}", name=name)
                for name in ("host", "inside")]
    return device.run(SNIPPETS, put=[*programs, device.cc("jit_reuse.c", "-O1")],
                      fetch=["perf.data"])


def samples_of(report):
    return Counter({(row["dso"], row["sym"]): row["samples"]
                    for row in report["events"][0]["rows"]})


@pytest.mark.parametrize("case", ["module", "perf's", "unloaded", "elsewhere"])
def test_the_kernel_and_a_module_are_named(outcomes, case):
    report = outcomes[case].json()
    samples = samples_of(report)
    assert ("[brd]", "brd_submit_bio") in samples
    assert ("[kernel.kallsyms]", "vfs_write") in samples
    assert not [text for text in report["quality"]["warnings"] if "names" in text or "brd" in text]


def test_the_host_names_the_devices_kernel_from_the_recording_alone(outcomes, sonde):
    sort = ("--children", "--no-inline", "--sort", "dso,sym")
    report = sonde.json("report", "-i", outcomes["module"].check().folder / "perf.data", *sort)

    def in_kernel(samples):
        return {key: count for key, count in samples.items()
                if key[0] in ("[kernel.kallsyms]", "[brd]")}

    assert in_kernel(samples_of(report)) == in_kernel(samples_of(outcomes["module"].json())) != {}


def test_the_host_never_lends_its_kernels_names(outcomes, sonde):
    report = sonde.json("report", "-i", outcomes["perf's"].check().folder / "perf.data",
                        "--no-children", "--sort", "dso,sym")
    in_kernel = sum(count for (library, _), count in samples_of(report).items()
                    if library in ("[kernel.kallsyms]", "[brd]"))
    assert report["quality"]["unresolved_samples"] >= in_kernel > 0
    assert any("no names for the kernel" in warning for warning in report["quality"]["warnings"])


def test_a_container_keeps_its_own_names_after_it_is_gone(outcomes):
    samples = samples_of(outcomes["container"].json())
    assert ("program", "inside") in samples and ("program", "host") not in samples


def test_a_containers_jit_map_is_found_under_its_own_pid(outcomes):
    names = {name for _, name in samples_of(outcomes["container's JIT"].json())}
    assert {"first tenant", "second tenant"} <= names
