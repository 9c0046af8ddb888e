"""The self-test on a PMU, and the names of the kernel's later code on the newest kernel."""
import bisect
import json
from collections import Counter

import pytest

pytestmark = [pytest.mark.device, pytest.mark.statistical]

SELF_TEST = "sonde doctor --self-test --format json"


def verdicts(outcome, status=0):
    return {check["id"]: check["status"]
            for check in json.loads(outcome.check(status).stdout)["checks"]}


def test_the_self_test_passes_until_the_kernel_drops_samples(device):
    outcomes = device.run({
        "right": "sysctl -q kernel.perf_user_access=1; " + SELF_TEST,
        "throttled": "sysctl -q kernel.perf_event_max_sample_rate=1; " + SELF_TEST,
    }, limit_seconds=30)
    found = verdicts(outcomes["right"])
    assert {id for id, verdict in found.items() if verdict == "pass"} == {
        "software_counting", "clock_sampling", "counting", "multiplexing", "register_reads",
        "overflow_sampling"}
    assert verdicts(outcomes["throttled"], 1)["clock_sampling"] == "fail"


def test_the_self_test_passes_with_no_pmu(device):
    found = verdicts(device.run({"armhf": SELF_TEST}, arch="armhf")["armhf"])
    assert (found["clock_sampling"], found["counting"]) == ("pass", "absent")


FAT_WORK = ("mkdosfs /dev/ram0; mount -t vfat /dev/ram0 /mnt; "
            "for i in $(seq 300); do echo x >/mnt/a_long_file_name_$i; done; umount /mnt")
RECORD = "sonde record -e cpu-clock --call-graph none -F 2000 -- "
READ = "; sonde script -F ip,sym,dso >named; grep ' [tT] .*\\[' /proc/kallsyms >symbols"
KERNEL_CODE = {
    "modules loaded meanwhile": "modprobe -a ext4 nls_cp437 nls_ascii; modprobe brd rd_size=65536; "
                                f"mkdir -p /mnt; {RECORD} sh -c 'modprobe vfat; {FAT_WORK}'" + READ,
    "modules": f"{RECORD} sh -c '{FAT_WORK}'" + READ,
    "BPF loaded meanwhile": "sysctl -q net.core.bpf_jit_kallsyms=1; "
                            f"{RECORD} sh -c './busy_filter >/dev/null & sleep 1'" + READ
                            + "; killall busy_filter",
    "BPF": "mkfifo ready; ./busy_filter >ready & read -r line <ready; "
           "sonde record -e cpu-clock --call-graph none -p $! --duration 1" + READ + "; kill $!",
}


@pytest.fixture(scope="module")
def kernel_code(device):
    return device.run(KERNEL_CODE, put=[device.cc("busy_filter.c", arch="x86-64")],
                      fetch=["named", "symbols"], arch="x86-64", kernel="newest",
                      modules=["ext4", "vfat", "nls_cp437", "nls_ascii"])


@pytest.mark.parametrize("case", KERNEL_CODE)
def test_later_code_is_named_as_the_kernel_names_it(kernel_code, case):
    folder = kernel_code[case].check().folder
    symbols = sorted((int(address, 16), name, owner) for address, _, name, owner in
                     map(str.split, (folder / "symbols").read_text().splitlines()))
    wanted = "[bpf]" if case.startswith("BPF") else "[fat]"
    agreement = Counter()
    for address, name, *_, owner in map(str.split, (folder / "named").read_text().splitlines()):
        start, _, true_owner = symbols[bisect.bisect(symbols, (int(address, 16), "~")) - 1]
        if start <= int(address, 16) and wanted in (true_owner, owner.strip("()")):
            agreement["unnamed" if name[0] == "[" else (start, name, wanted) in symbols] += 1
    # The code that starts a module has no symbols once it has run.
    assert agreement[True] >= 20 * max(agreement["unnamed"], 1) and not agreement[False]
