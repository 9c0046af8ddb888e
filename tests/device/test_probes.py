"""Probes, the kernel's filters, and traces that leave sonde out, on a real kernel."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

pytestmark = pytest.mark.device

DEFINITIONS = "cat /sys/kernel/tracing/kprobe_events /sys/kernel/tracing/uprobe_events"
WRITE = "syscalls:sys_enter_write"
# An event, its filters, and how often probed.c sets it off.
KNOWN = [
    (WRITE, ["fd == 77"], 30),
    (WRITE, ["fd == 77", "count > 20 || count == 1"], 11),
    ("kprobe:ksys_write", ["arg1 == 77 && arg3 <= 5"], 5),
    ("kprobe:do_sys_openat2(path=arg2:ustring)", ['path ~ "/no/*"'], 3),
    ("kretprobe:ksys_write", ["retval == 30"], 1),
    ("uprobe:./probed:step", [], 300),
    ("uprobe:./probed:ste?(n=arg1:s32,arg2:string)", ["n > 90"], 30),
    ("usdt:./probed:shop:sale", ["arg1 == -3 && arg2 == 6"], 3),
    ("usdt:./probed:visit", ["arg1 == -7"], 153),
]
EVENTS = [word for event, filters, _ in KNOWN
          for word in ("-e", event, *(f"--filter={text}" for text in filters))]
QUOTED = " ".join(f"'{word}'" for word in EVENTS)
REFUSALS = {
    "-e kprobe:no_such_function": (1, "the kernel has no such function"),
    "-e uprobe:./probed:nothing": (1, "./probed has no such function"),
    "-e 'kprobe:ksys_write(%nothing)'": (1, "does not accept its arguments"),
    f"-e {WRITE} --filter 'size > 1'": (2, "it has common_pid, __syscall_nr, fd, buf, count"),
}
SNIPPETS = {
    "stat": f"sonde stat -o counts.json {QUOTED} ./probed; {DEFINITIONS}",
    "record": f"sonde record {QUOTED} ./probed; {DEFINITIONS}; perf script -G -F event,trace",
    "killed": f"""sonde record -e kprobe:ksys_write,uprobe:./probed:step -- \\
            sh -c 'touch started; sleep 30' &
        until [ -e started ]; do usleep 10000; done
        {DEFINITIONS} | wc -l
        kill -9 $(pidof sonde)
        while [ -n "$({DEFINITIONS})" ]; do usleep 10000; done""",
    "calls": "sonde calls -f ksys_write -f kprobe:do_nanosleep -f step -o counts.json -- "
             "./probed sleep",
    "callers": "sonde record -e kprobe:vfs_write,kretprobe:vfs_write ./probed\n"
               "sonde script -F ip,sym",
    "kernel calls": "sonde calls -f kprobe:ksys_write ./probed",
    "ambiguous calls": "sonde calls -f vfs_read ./probed",
    "list": "sonde list kprobe:ksys_writ uprobe:./probed:ste usdt:./probed --format json",
    "own": "sonde record -a -e raw_syscalls:sys_enter -- sh -c 'echo $PPID >pid; ./probed'\n"
           "cat pid; sonde script -G -F pid",
} | {flags: f"sonde stat {flags} true" for flags in REFUSALS}


@pytest.fixture(scope="module")
def program(device):
    return device.cc("probed.c", "-O1", "-pthread", "-static")


@pytest.fixture(scope="module")
def outcomes(device, program):
    return device.run(SNIPPETS, put=[program], fetch=["counts.json"])


def check_counts(counts):
    assert [counter["value"] for counter in counts["counters"]] == [count for *_, count in KNOWN]


def test_counts_are_the_known_ones_and_nothing_is_left(outcomes):
    check_counts(outcomes["stat"].json("counts.json"))
    assert outcomes["stat"].stdout == ""


def test_perf_reads_the_arguments_of_probes(outcomes):
    text = outcomes["record"].check().stdout
    assert "sonde_" not in text
    assert len(re.findall(r'kprobe:do_sys_openat2: \(\w+\) path="/no/such/file"', text)) == 3
    assert len(re.findall(r"usdt:./probed:shop:sale: \(\w+\) arg1=-3 arg2=6", text)) == 3
    assert Counter(re.findall(r"probed:step: \(\w+\) arg1=(\w+)", text)) == {
        hex(number): 3 for number in range(1, 101)}


def test_a_killed_sonde_leaves_no_probe(outcomes):
    assert outcomes["killed"].check().stdout == "2\n"


def check_calls(report):
    writes, sleeps, steps = report["functions"]
    assert [function["calls"] for function in (writes, sleeps, steps)] == [30, 2, 300]
    slowest = sleeps["slowest"][0]
    assert slowest["duration_ns"] >= 20e6 and slowest["waiting_ns"] >= 15e6
    assert "do_nanosleep" in slowest["stacks"][0]["frames"]


def test_calls_of_kernel_functions(outcomes):
    check_calls(outcomes["calls"].json("counts.json"))
    assert "so the kernel's is timed" in outcomes["calls"].stderr


def test_the_kernels_function_does_not_stand_in_for_an_ambiguous_one(outcomes):
    refusal = outcomes["ambiguous calls"].check(1).stderr
    assert "'a::vfs_read'?" in refusal and "'b::vfs_read'?" in refusal


def test_the_cost_of_uprobes_is_not_claimed_for_the_kernels_calls(outcomes):
    text = outcomes["kernel calls"].check().stdout
    assert "timed by kprobes" in text and "taken off" not in text


def test_a_kprobes_stack_has_the_direct_caller(outcomes):
    text = outcomes["callers"].check().stdout
    assert re.findall(r" vfs_write\s+\w+ (\w+)\s+\w+ (\w+)", text) == [
        ("ksys_write", "__arm64_sys_write")] * 30


def test_list_finds_probes(outcomes):
    names = {event["name"] for event in outcomes["list"].json()["events"]}
    assert names >= {"kprobe:ksys_write", "uprobe:./probed:step", "usdt:./probed:shop:sale",
                     "usdt:./probed:shop:visit"}
    assert all(re.search("ksys_writ|ste|shop", name) for name in names)


@pytest.mark.parametrize("flags", REFUSALS)
def test_a_refusal_is_explained(outcomes, flags):
    status, words = REFUSALS[flags]
    assert words in outcomes[flags].check(status).stderr


def test_sonde_is_not_in_its_own_trace(outcomes):
    own, *traced = outcomes["own"].check().stdout.split()
    assert len(traced) > 30 and own not in traced


@pytest.fixture(scope="module")
def bare(device, program):
    with device.bare([program]) as booted:
        yield booted


def test_probes_and_filters_over_a_target(sonde, bare):
    events = [word.replace("./", "/work/") for word in EVENTS]
    sonde("stat", "--target", bare.ssh_target, "-o", "counts.json", *events, "/work/probed",
          env=bare.environment)
    check_counts(json.loads(Path("counts.json").read_text()))


def test_calls_of_a_devices_kernel_functions(sonde, bare):
    sonde("calls", "--target", bare.ssh_target, "-f", "ksys_write", "-f", "kprobe:do_nanosleep",
          "-f", "step", "-o", "calls.json", "/work/probed", "sleep", env=bare.environment)
    check_calls(json.loads(Path("calls.json").read_text()))


@pytest.mark.parametrize("way", ["ssh_target", "adb_target"])
def test_neither_the_agent_nor_its_transport_is_traced(sonde, bare, way):
    sonde("record", "--target", getattr(bare, way), "-a", "-e", "raw_syscalls:sys_enter", "--",
          "sh", "-c", "sleep 0.3; /work/probed", env=bare.environment)
    samples = Counter(sonde("script", "-G", "-F", "comm").stdout.split())
    assert samples["probed"] > 30
    # The command has the agent's name until its exec.
    assert sum(count for name, count in samples.items()
               if name not in ("sh", "sleep", "probed")) < 30, samples
