"""The payloads of a real kernel's tracepoints against perf, and its code with no vmlinux."""
import re
from collections import Counter

import pytest

pytestmark = pytest.mark.device

EVENTS = ",".join([
    "sched:sched_switch", "sched:sched_process_exec", "raw_syscalls:*", "syscalls:sys_enter_write",
    "irq:softirq_e*", "timer:hrtimer_start", "kmem:kmalloc", "signal:signal_generate",
    "ipi:ipi_entry", "sock:inet_sock_set_state", "block:block_rq_issue",
    "block:block_rq_complete"])
WORK = "sh -c 'ping -c1 127.0.0.1; nc 127.0.0.1 1; head -c 1 /dev/loop0'"
PREPARE = "ifconfig lo up; modprobe loop; [ -e /tmp/disk ] || { head -c 65536 /dev/zero " \
          ">/tmp/disk; losetup /dev/loop0 /tmp/disk; }\n"
COMPARE = "\nperf script -F event,trace >perf.txt; sonde script -F event,trace >sonde.txt"
KERNEL_WORK = "dd if=/dev/zero of=/dev/null bs=1 count=5000"
SNIPPETS = {
    "perf": f"{PREPARE}perf record -e '{EVENTS}' -- {WORK}{COMPARE}",
    "sonde": f"{PREPARE}sonde record -a --call-graph none -e '{EVENTS}' -- {WORK}{COMPARE}\n"
             "sonde timeline -o timeline.json",
    "pipe": "perf record -o - -e syscalls:sys_enter_write -- sh -c 'echo abc >/dev/null' |\n"
            "sonde script -i - -F trace --filter 'count == 4'",
    "annotate": f"sonde record -e cpu-clock:k -- {KERNEL_WORK}; sonde annotate",
    "perf's": f"perf record -e cpu-clock:k -- {KERNEL_WORK}; sonde annotate",
}


@pytest.fixture(scope="module")
def outcomes(device):
    return device.run(SNIPPETS, fetch=["*.txt", "*.json"], modules=["loop"], limit_seconds=15)


def lines(outcome, name):
    text = (outcome.check().folder / name).read_text()
    return Counter(" ".join(line.split()) for line in text.splitlines())


@pytest.mark.parametrize("recorder", ["perf", "sonde"])
def test_payloads_are_those_of_perf(outcomes, recorder):
    ours, theirs = (lines(outcomes[recorder], f"{name}.txt") for name in ("sonde", "perf"))
    # Whether an interrupt or a timer falls on the command is chance.
    assert len({line.split()[0] for line in ours}) >= 9
    assert (ours - theirs, theirs - ours) == (Counter(), Counter())


def test_payloads_from_perfs_pipe(outcomes):
    assert re.fullmatch(r"fd: 0x0+1, buf: 0x\w+, count: 0x0+4\n", outcomes["pipe"].check().stdout)


def test_interrupts_and_requests_are_tracks(outcomes):
    spans = Counter((track["name"].split()[-1], span["name"])
                    for track in outcomes["sonde"].json("timeline.json")["tracks"]
                    for span in track["spans"])
    issued = (outcomes["sonde"].folder / "perf.txt").read_text().count("block_rq_issue: 7,0")
    assert sum(count for (track, _), count in spans.items() if track == "7:0") == issued > 0
    assert spans["interrupts", "softirq NET_RX"]


def check_code(annotation):
    """Bytes from a wrong address would not all be instructions."""
    functions = annotation["functions"]
    texts = [instruction["text"] for function in functions
             for instruction in function["instructions"]]
    assert functions[0]["dso"] == "[kernel.kallsyms]" and "ret" in texts
    assert not any("invalid" in text for text in texts)
    assert sum(instruction["samples"] for instruction in functions[0]["instructions"]) > 0


@pytest.mark.parametrize("name", ["annotate", "perf's"])
def test_the_running_kernels_code_is_read(outcomes, name):
    """That comes before the step for which the device lacks a library."""
    assert "[kernel.kallsyms]: disassembling needs libLLVM" in outcomes[name].check(1).stderr


def test_a_devices_kernel_is_annotated_only_if_it_was_saved(sonde, device):
    with device.bare() as bare:
        for name, flags in [("plain.data", ()), ("saved.data", ("--kcore",))]:
            sonde("record", "--target", bare.ssh_target, "-e", "cpu-clock:k", "-o", name, *flags,
                  "--", *KERNEL_WORK.split(), env=bare.environment)
    check_code(sonde.json("annotate", "-i", "saved.data"))
    assert "another machine or another boot" in sonde("annotate", "-i", "plain.data",
                                                      status=1).stderr
