"""Machines with a named CPU, as sysfs and cpuinfo show them, and a kernel to count on them."""
import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from support.fake_machine import ONLINE, pmu, write_machine
from support.tools import ROOT, SANITIZER_STATUS

S = 10**9
HARDWARE, SOFTWARE, CACHE = 0, 1, 3
SLOTS = 0x400
SHARES = ("retiring", "bad-spec", "fe-bound", "be-bound",
          "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound")

X86_FORMAT = {"format/event": "config:0-7", "format/umask": "config:8-15",
              "format/edge": "config:18", "format/inv": "config:23",
              "format/cmask": "config:24-31"}
INTEL_EVENTS = {"events/cpu-cycles": "event=0x3c", "events/instructions": "event=0xc0",
                "events/branch-misses": "event=0xc5"}
ARM_EVENTS = {"cpu_cycles": 0x11, "inst_retired": 0x08, "br_mis_pred": 0x10,
              "l1d_cache_refill": 0x03, "stall_frontend": 0x23, "stall_backend": 0x24}
ARM_SLOT_EVENTS = {"op_retired": 0x3a, "op_spec": 0x3b, "stall_slot_backend": 0x3d,
                   "stall_slot_frontend": 0x3e, "stall_slot": 0x3f}


def cpuinfo(*cpus):
    return {"proc/cpuinfo": "".join(
        f"processor\t: {number}\n" + "".join(f"{key}\t: {value}\n" for key, value in cpu.items())
        + "\n" for number, cpu in enumerate(cpus))}


def x86_cpuinfo(vendor, family, model, stepping=1, smt=False):
    cpu = {"vendor_id": vendor, "cpu family": family, "model": model, "model name": "Some CPU 9",
           "stepping": stepping, "siblings": 4, "cpu cores": 2 if smt else 4}
    return {**ONLINE, **cpuinfo(*[cpu] * 4)}


def intel_pmu(name, type, shares=0, **more):
    topdown = {f"events/topdown-{share}": f"event=0x00,umask={0x80 + index:#x}"
               for index, share in enumerate(SHARES[:shares])}
    slots = {"events/slots": "event=0x00,umask=0x4"} if shares else {}
    return pmu(name, type, {**X86_FORMAT, **INTEL_EVENTS, **topdown, **slots, **more})


def intel(model, shares=0, family=6, **cpu):
    return {**x86_cpuinfo("GenuineIntel", family, model, **cpu),
            **intel_pmu("cpu", 4, shares, **{"format/any": "config:21"})}


def intel_hybrid(model, low_power=False):
    atom = {"events/topdown-retiring": "event=0xc2,umask=0x0"}
    return {**x86_cpuinfo("GenuineIntel", 6, model),
            **intel_pmu("cpu_core", 4, 8, cpus="0-1"),
            **intel_pmu("cpu_atom", 10, cpus="2" if low_power else "2-3", **atom),
            **(intel_pmu("cpu_lowpower", 11, cpus="3", **atom) if low_power else {})}


def amd(family, model):
    return {**x86_cpuinfo("AuthenticAMD", family, model, smt=True),
            **pmu("cpu", 4, {**X86_FORMAT, "format/event": "config:0-7,32-35"})}


def arm_cpu(part, revision=0, implementer=0x41):
    return {"BogoMIPS": "50.00", "CPU implementer": f"{implementer:#x}", "CPU architecture": 8,
            "CPU variant": "0x0", "CPU part": f"{part:#x}", "CPU revision": revision}


def arm_pmu(name, type, cpus, slots=True):
    events = {**ARM_EVENTS, **(ARM_SLOT_EVENTS if slots else {})}
    return pmu(name, type, {"cpus": cpus, "format/event": "config:0-15", **{
        f"events/{event}": f"event={number:#06x}" for event, number in events.items()}})


def arm(part, slots=True, **cpu):
    return {**ONLINE, **cpuinfo(*[arm_cpu(part, **cpu)] * 4),
            **arm_pmu("armv8_pmuv3_0", 8, "0-3", slots)}


def watched(machine):
    return {**machine, "proc/sys/kernel/nmi_watchdog": 1}


def code_of(event):
    """What a model's counts are keyed by: a generic event's name, or else the config."""
    if event["type"] == SOFTWARE:
        return {0: "clock", 1: "clock", 2: "faults"}.get(event["config"])
    if event["type"] == HARDWARE:
        return {0: "cycles", 1: "instructions", 4: "branches"}.get(event["config"] & 0xffffffff)
    return (event["config"], event["config1"]) if event["config1"] else event["config"]


@dataclass
class Counted:
    status: int
    text: str
    stderr: str
    events: list

    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.text)

    def values(self, **wanted):
        return {metric["name"]: metric["value"] for metric in self.json()["metrics"]
                if wanted.items() <= metric.items()}

    def groups(self):
        groups = defaultdict(list)
        for event in self.events:
            if event["type"] != SOFTWARE:
                groups[event["leader"]].append(event)
        return list(groups.values())


def steady(counts, share=lambda event, cpu: 1):
    """A second in which each event would count so much, and runs for a share of it.

    `counts` may have a dictionary for each PMU. An event that it lacks is an error.
    """
    def reading(event, cpu):
        code, ran = code_of(event), share(event, cpu)
        count = S if code == "clock" else counts.get(event["pmu"], counts)[code] if ran else 0
        return round(count * ran), S, round(S * ran)
    return reading


def stat(machine, flags, *runs, output="out.json", **environment):
    """Each run is a second's readings, as from steady(), or a list of them for intervals."""
    root = Path(f"root{len(list(Path().glob('root*')))}")
    environment = {**os.environ, "SONDE_MACHINE_ROOT": str(write_machine(root, machine)),
                   "SONDE_TABLES": "", "XDG_DATA_HOME": "/nowhere", **environment}
    Path(output).unlink(missing_ok=True)
    events = []
    with subprocess.Popen([ROOT / "build/asan/modelled_stat", *flags.split(), "-o", output,
                           "--", "app"], env=environment, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for run in runs:
            if not (line := process.stdout.readline()):
                break
            layout = json.loads(line)
            events = layout["events"]
            totals = [0] * (3 * len(events) * len(layout["cpus"]))
            seconds = run if isinstance(run, list) else [run]
            for index, second in enumerate(seconds):
                gains = [number for cpu in layout["cpus"] for event in events
                         for number in second(event, cpu)]
                totals = [total + gain for total, gain in zip(totals, gains)]
                print(int(index == len(seconds) - 1), *totals, file=process.stdin, flush=True)
        stderr = process.communicate()[1]
    assert process.returncode != SANITIZER_STATUS, stderr
    text = Path(output).read_text() if Path(output).exists() else ""
    return Counted(process.returncode, text, stderr, events)
