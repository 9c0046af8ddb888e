"""sonde c2c and the memory keys of report, on recordings whose answers are known or perf's."""
import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import memory as m
from support.fake_machine import (BIG_LITTLE, INTEL_HYBRID, MEM_LOADS, ONLINE, X86_FORMAT, pmu,
                                  write_machine)
from support.memory import (HEAP, L1_LOAD, L1_STORE, LOCAL_HITM, LOCKED, PID, REMOTE_HITM, Memory,
                            simulate)
from support.perfdata import KERNEL, Recording
from support.tools import need, run


def report(sonde, memory, *flags):
    return sonde.json("c2c", "report", "-i", memory.save(), *flags)


def perf_tables(*flags):
    """The totals by label, the cells of each line, and those of each line's rows."""
    text = run(need("perf"), "c2c", "report", "--stdio", "--no-source", *flags).stdout
    totals, rest = text.split("Shared Data Cache Line Table")
    table, details = rest.split("Distribution Pareto")
    return ({label: int(n) for label, n in re.findall(r"^  (\S.*?) +: +(\d+)$", totals, re.M)},
            [line.split() for line in table.splitlines() if "0x" in line],
            [[row.split() for row in rows.splitlines() if "%" in row]
             for rows in re.split(r"\n +-+\n.*\n +-+\n", details)[1:]])


PERF_TOTALS = {
    "Total records": "samples", "Load Operations": "loads", "Store Operations": "stores",
    "Locked Load/Store Operations": "locked", "Load Fill Buffer Hit": "fill_buffer_hits",
    "Load L1D hit": "l1_hits", "Load L2D hit": "l2_hits", "Load LLC hit": "llc_hits",
    "Load Local HITM": "local_hitm", "Load Remote HITM": "remote_hitm",
    "Load Remote HIT": "remote_hits", "Load Local DRAM": "local_ram",
    "Load Remote DRAM": "remote_ram", "Load HIT Local Peer": "local_peer",
    "Load HIT Remote Peer": "remote_peer", "Store L1D Hit": "store_l1_hits",
    "Store L1D Miss": "store_l1_misses", "Store No available memory level": "other_stores",
    "Total Shared Cache Lines": "contended_lines",
}
STORES = ["store_l1_hits", "store_l1_misses", "other_stores"]
PERF_COLUMNS = ["samples", "loads", "stores", *STORES, "fill_buffer_hits", "l1_hits", "l2_hits",
                "llc_hits", "local_hitm", "remote_hits", "remote_hitm", "local_ram", "remote_ram"]


def assert_same_totals(ours, by_label):
    theirs = {key: by_label[label] for label, key in PERF_TOTALS.items()}
    # Here, though not in its table of lines, perf counts a local HITM as an LLC hit too.
    theirs["llc_hits"] -= theirs["local_hitm"]
    assert {key: ours[key] for key in theirs} == theirs


def percent(part, whole):
    return f"{100 * part / whole if whole else 0:.2f}%"


@pytest.mark.parametrize("display, coalesce", [
    ("tot", "iaddr"), ("lcl", "iaddr"), ("rmt", "tid,iaddr"), ("peer", "tid,iaddr")])
def test_tables_agree_with_perf(sonde, display, coalesce):
    flags = ["-d", display, "-c", coalesce]
    document = report(sonde, simulate(5000, lines=5), *flags)
    totals, lines, details = perf_tables(*flags)
    kinds = [f"{where}_{'peer' if display == 'peer' else 'hitm'}" for where in ("remote", "local")]

    assert_same_totals(document["total"], totals)
    assert len(document["lines"]) == len(lines) == len(details) == 5
    for line, cells, their_rows in zip(document["lines"], lines, details):
        assert [cells[1], cells[4]] == [
            line["address"], percent(line["contended"], document["total"]["contended"])]
        assert list(map(int, cells[6:])) == [line[key] for key in kinds[::-1] + PERF_COLUMNS]
        theirs = {}
        for row in their_rows:
            tid = int(row.pop(8).split(":")[0]) if "tid" in coalesce else None
            theirs[int(row[5], 16), row[8], tid] = row
        # perf leaves out the rows that have neither a store nor a load that it ranks by.
        ranked = {"lcl": kinds[1:], "rmt": kinds[:1]}.get(display, kinds)
        rows = [row for row in line["rows"] if any(row[key] for key in ("stores", *ranked))]
        assert len(theirs) == len(rows)
        for row in rows:
            their = theirs[row["offset"], row["ip"],
                           row["threads"][0]["tid"] if "tid" in coalesce else None]
            assert their[:5] == [percent(row[key], line[key]) for key in kinds + STORES]
            assert list(map(int, their[9:12])) == pytest.approx(
                [row["mean_cycles"].get(key, 0) for key in (*kinds, "other")], abs=1)
            assert list(map(int, their[12:14])) == [row["samples"], len(row["cpus"])]
            assert list(map(int, their[17:])) == row["nodes"]


def test_real_samples_agree_with_perf(sonde, corpus):
    path = corpus / "perf-data/perf.data.weight_struct"
    total = sonde.json("c2c", "report", "-i", path)["total"]
    assert_same_totals(total, perf_tables("-i", path)[0])
    assert total["loads"] == 14

    keys = ["--mem-mode", "-i", path, "--sort", "mem,snoop,tlb,locked"]
    event, = sonde.json("report", *keys)["events"]
    text = run(need("perf"), "report", "--stdio", "-n", "-t", "|", *keys).stdout
    theirs = [[cell.strip() for cell in re.sub(r"(\S+) or \1", r"\1", line).split("|")][:6]
              for line in text.splitlines() if "%" in line and line[0] != "#"]
    assert event["period"] == 1725
    assert sorted(theirs) == sorted(
        [percent(row["period"], 1725), str(row["samples"]), row["mem"],
         row["snoop"], row["tlb"], row["locked"]] for row in event["rows"])


@pytest.mark.parametrize("source, key, level", [
    (m.HIT | m.NUMBER_ANY_CACHE | m.REMOTE | m.HITM, "remote_hitm", "Remote cache hit"),  # Skylake
    (m.HIT | m.NUMBER_ANY_CACHE | m.REMOTE | m.FORWARDED, "remote_hits", "Remote cache hit"),
    (m.HIT | m.NUMBER_RAM | m.REMOTE | m.SNOOP_NONE, "remote_ram", "Remote RAM hit"),
    (m.MISS | m.NUMBER_L3, "other_loads", "L3 miss"),
    (m.HIT | m.L3 | m.REMOTE_CACHE | m.HITM, "local_hitm", "L3 hit"),  # Zen 2
    (m.HIT | m.FAR_CACHE | m.HITM, "remote_hitm", "Remote cache hit"),  # Zen 4
    (m.HIT | m.L2 | m.REMOTE | m.SAME_NODE | m.HITM, "local_hitm", "L2 hit"),  # POWER10
    (m.NUMBER_RAM | m.REMOTE | m.OTHER_NODE, "remote_ram", "Remote RAM hit"),
    (m.LEVEL_UNKNOWN, "other_loads", "N/A"),
])
def test_each_load_has_one_level(sonde, source, key, level):
    memory = Memory()
    memory.access(PID, HEAP, m.LOAD | source)
    total = report(sonde, memory)["total"]
    assert {name for name, count in total.items() if count == 1} - {
        "contended", "contended_lines"} == {"samples", "loads", key}
    assert sonde.json("report", "-s", "mem")["events"][0]["rows"][0]["mem"] == level


def updates(tid, offset):
    return [(tid, offset, LOCAL_HITM), (tid, offset, L1_STORE)]


@pytest.mark.parametrize("accesses, verdict", [
    (updates(1, 0) + updates(2, 8), "false"),
    (updates(1, 0) + updates(2, 0), "true"),
    ([(1, 0, L1_STORE), (2, 0, LOCAL_HITM)], "true"),
    ([(1, 0, L1_STORE), (2, 8, LOCAL_HITM), (3, 8, LOCAL_HITM), (1, 8, L1_LOAD)], "false"),
    ([(1, 0, LOCAL_HITM | LOCKED), (2, 0, REMOTE_HITM | LOCKED)], "true"),
    (updates(1, 0) + updates(2, 0) + updates(1, 8) + updates(2, 16), "mixed"),
    (updates(1, 0) + updates(1, 8), "unknown"),
    ([(1, 0, LOCAL_HITM), (2, 8, LOCAL_HITM)], "false?"),
    ([(1, 0, LOCAL_HITM), (2, 0, LOCAL_HITM)], "true?"),
])
def test_kind_of_sharing(sonde, accesses, verdict):
    memory = Memory()
    for thread, offset, source in accesses:
        memory.access(PID + thread, HEAP + offset, source)
    line, = report(sonde, memory)["lines"]
    assert line["sharing"] + "?" * line["sharing_is_guess"] == verdict
    assert re.search(rf" {re.escape(verdict)} +\[heap\]\n", sonde("c2c", "report").stdout)


def test_processes_meet_only_in_shared_and_kernel_memory(sonde):
    memory, private, kernel = Memory(), 0x20000000, 0xFFFF888000001000
    for pid, start in ((1, 0x7000000), (2, 0x8001000)):
        memory.map(private, 4096, "/data", pid, inode=5)
        memory.map(start, 8192, "/dev/shm/queue", pid, offset=start % 8192, inode=7, shared=True)
        memory.map(0x9000000, 4096, "/dev/zero", pid, inode=8 + pid, shared=True)
        for address in (private, (start | 4096) + 8 * pid, 0x9000000):
            memory.access(pid, address, LOCAL_HITM | LOCKED, pid=pid)
        memory.access(pid, kernel, LOCAL_HITM | LOCKED, pid=pid, misc=KERNEL)
    assert Counter((line["data_dso"], line["sharing"], line["samples"])
                   for line in report(sonde, memory)["lines"]) == {
        ("queue", "false", 2): 1, ("[kernel]", "true", 2): 1, ("data", "unknown", 1): 2,
        ("zero", "unknown", 1): 2}


@pytest.mark.parametrize("arch, flags, offsets", [
    ("x86_64", [], [[0], [0]]), ("x86_64", ["--double-cl"], [[0, 64]]), ("ppc64le", [], [[0, 64]])])
def test_size_of_a_line(sonde, arch, flags, offsets):
    memory = Memory(arch=arch)
    for thread in range(2):
        memory.access(PID + thread, HEAP + 64 * thread, LOCAL_HITM)
    assert [[row["offset"] for row in line["rows"]]
            for line in report(sonde, memory, *flags)["lines"]] == offsets


def load(memory, program, base, with_data):
    """Maps a program as the kernel does, and returns the addresses of its symbols."""
    segments = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) (\S+) (...)",
                          run(need("readelf"), "-lW", program).stdout)
    for *numbers, rights in segments:
        offset, address, file_size, size = (int(number, 16) for number in numbers)
        start, end = base + address & -4096, base + address + file_size + 4095 & -4096
        if "E" in rights or with_data:
            memory.map(start, end - start, str(program), offset=offset & -4096, code="E" in rights)
        if with_data and size > file_size:
            memory.map(end, size, "//anon")
    return {name: base + int(address, 16) for address, name in
            re.findall(r"^(\w+) \w (\w+)$", run(need("nm"), program).stdout, re.M)}


@pytest.mark.parametrize("flags, base, with_data", [
    (["-pie"], 0x555555554000, True), (["-pie"], 0x555555554000, False), (["-no-pie"], 0, True),
    (["-pie", "-Wl,-z,noseparate-code"], 0x555555554000, True)])
def test_variables_and_code_are_named(sonde, cc, flags, base, with_data):
    memory, program = Memory(), cc("shared_data.c", "-O2", "-g", *flags)
    at = load(memory, program, base, with_data)
    for thread in range(3):
        memory.access(PID + thread, at["counters"] + 8 * thread, LOCAL_HITM, 200, at["count"],
                      times=2)
        memory.access(PID + thread, at["counters"] + 8 * thread, L1_STORE, 0, at["count"])
        memory.access(PID + thread, at["lock"], REMOTE_HITM | LOCKED, 500, at["take_lock"])
    memory.access(PID, at["pages"] + 200000, L1_LOAD, 7, at["main"])
    memory.access(PID, at["limits"], L1_LOAD, 5, at["main"])
    memory.access(PID, HEAP, L1_LOAD, 4, at["main"])

    counters, lock = report(sonde, memory)["lines"]
    assert (counters["sharing"], lock["sharing"], lock["data_dso"]) == (
        "false", "true", "shared_data")
    assert [(row["data_sym"], row["data_offset"], row["sym"], row["mean_cycles"])
            for row in counters["rows"]] == [
        ("counters", offset, "count", {"local_hitm": 200}) for offset in (0, 8, 16)]
    row, = lock["rows"]
    assert "__atomic_exchange_n" in Path(row["file"]).read_text().splitlines()[row["line"] - 1]
    assert re.search(r"0x0 +lock\+0x0 .* 0,1 +100,101,102 +0x\w+ +take_lock +shared_data\.c:",
                     sonde("c2c", "report").stdout)

    rows = sonde.json("report", "--mem-mode", "-s", "symbol_daddr,dso_daddr")["events"][0]["rows"]
    assert [tuple(row.values()) for row in rows] == [
        ("lock", "shared_data", 3, 1500), ("counters", "shared_data", 9, 1203),
        ("pages", "shared_data", 1, 7), ("limits", "shared_data", 1, 5),
        (hex(HEAP), "[heap]", 1, 4)]


def test_kernel_variables_are_named(sonde):
    memory, text = Memory(), 0xFFFFFFFF81000000
    symbols = {0: "T _text", 64: "T tick", 4096: "T _etext", 8192: "D jiffies", 8200: "B last"}
    kallsyms = "\n".join(f"{text + offset:x} {rest}" for offset, rest in symbols.items())
    write_machine(Path("root"), {"proc/kallsyms": kallsyms})
    memory.mmap(-1, text, 4096, "[kernel.kallsyms]_text", offset=text, misc=KERNEL)
    for address in (text + 8196, 0xFFFF888000001000):
        memory.access(PID, address, LOCAL_HITM, ip=text + 70, misc=KERNEL)
    assert [(row["sym"], row.get("data_sym"), row.get("data_offset"))
            for line in report(sonde, memory, "--symfs", "root")["lines"]
            for row in line["rows"]] == [("tick", None, None), ("tick", "jiffies", 4)]


def test_a_pack_keeps_the_names_of_variables(sonde, cc):
    memory, program = Memory(), Path(shutil.copy(cc("shared_data.c", "-O2"), "program")).resolve()
    at = load(memory, program, 0x555555554000, with_data=True)
    memory.access(PID, at["lock"], LOCAL_HITM)
    sonde("pack", "-i", memory.save(), "-o", "all.pack")
    program.unlink()
    line, = sonde.json("c2c", "report", "-i", "all.pack")["lines"]
    assert line["rows"][0]["data_sym"] == "lock"


def test_small_lines_are_left_out_only_of_text(sonde):
    memory = Memory()
    memory.access(PID, HEAP, LOCAL_HITM, times=2000)
    memory.access(PID + 1, HEAP + 64, LOCAL_HITM)
    assert len(report(sonde, memory)["lines"]) == 2
    assert "left out (1)" in sonde("c2c", "report").stdout
    assert "Line 1," in sonde("c2c", "report", "--show-all").stdout
    assert "Line 0," not in sonde("c2c", "report", "--stats").stdout
    for flags in (["--tid", PID + 1], ["-C", 1], ["--time", "+2ms,"]):
        assert report(sonde, memory, *flags)["total"]["samples"] == 1


def test_pipes_byte_orders_and_jobs_agree(sonde):
    expected = report(sonde, simulate(300))
    assert report(sonde, simulate(300, order=">")) == expected
    assert sonde.json("c2c", "report", "-i", "-", input=simulate(300).pipe_bytes(),
                      text=False) == expected
    simulate(60000, lines=3).save()
    one, two = (sonde("report", "--mem-mode", "--jobs", jobs).stdout for jobs in (1, 2))
    assert one == two


def test_what_is_left_out_is_said(sonde):
    memory = Memory()
    memory.access(PID, 0, LOCAL_HITM, times=2)
    memory.access(PID, HEAP, 1, times=3)
    memory.lost(40, memory.time)
    result = sonde("c2c", "report", "-i", memory.save())
    assert re.search(r"no address +2\n.*no load or store +3\n", result.stdout)
    assert "40 " in result.stderr and "no sample says that it is a load" in result.stderr


def test_recordings_without_memory_samples_are_refused(sonde):
    plain = Recording().event()
    plain.sample(1, 0x1000, 1)
    plain.save()
    assert "has no memory samples" in sonde("c2c", "report", status=1).stderr
    assert "has no data sources" in sonde("report", "-s", "mem", status=1).stderr
    assert "has no data addresses" in sonde("report", "-s", "symbol_daddr", status=1).stderr
    assert "has no latencies" in sonde("report", "--mem-mode", "-s", "sym", status=1).stderr


def test_names_stay_text(sonde):
    memory = Memory()
    memory.comm(PID, "\x1b[2J\n")
    memory.map(HEAP, 4096, "/\x1b[2J")
    memory.access(PID, HEAP, LOCAL_HITM)
    text = sonde("c2c", "report", "-i", memory.save()).stdout
    assert "\x1b" not in text and text.count(r"\x1b[2J") == 3


def test_damage_never_crashes(sonde):
    dice, whole = random.Random(1), simulate(40).file_bytes()
    for _ in range(12):
        damaged = bytearray(whole)
        for _ in range(40):
            damaged[dice.randrange(300, len(damaged))] = dice.choice((0, 255, dice.randrange(256)))
        Path("perf.data").write_bytes(damaged)
        for command in (["c2c", "report"], ["report", "--mem-mode"]):
            assert sonde(*command, status=None).returncode in (0, 1)


def record(sonde, files, *arguments, status=None):
    root = write_machine(Path("machine").resolve(), files)
    return sonde("c2c", "record", *arguments, status=status,
                 env={**os.environ, "SONDE_MACHINE_ROOT": str(root)})


INTEL = {**X86_FORMAT, **MEM_LOADS, "events/mem-stores": "event=0xd0,umask=0x82"}
HELPER = {"events/mem-loads-aux": "event=0x03,umask=0x82"}
# No kernel has a PMU of this type, so whatever the host is, nothing gets opened.
ABSENT = 9999


@pytest.mark.parametrize("files, flags, message", [
    (pmu("cpu", ABSENT, INTEL), [], "sampling cpu/mem-loads,ldlat=30/P,cpu/mem-stores/P\n"),
    (pmu("cpu", ABSENT, INTEL | HELPER), ["-u", "-l", 50],
     "sampling {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=50/}:Pu,cpu/mem-stores/Pu\n"),
    (INTEL_HYBRID | pmu("cpu_core", ABSENT, {}), [], "cpu_atom has no mem-loads event"),
    (pmu("cpu_core", ABSENT, {"cpus": "0", **INTEL})
     | pmu("cpu_atom", ABSENT + 1, {"cpus": "1", **INTEL}), [],
     "cpu_atom/mem-stores/P,cpu_core/mem-loads,ldlat=30/P"),
    (pmu("cpu", 4, X86_FORMAT) | pmu("ibs_op", ABSENT, {}), [], "sampling ibs_op//\n"),
    (pmu("ibs_op", ABSENT, {"format/swfilt": "config2:0"}), ["-u"], "sampling ibs_op/swfilt=1/u\n"),
    (pmu("ibs_op", ABSENT, {}), ["-u"], "has no swfilt term"),
    (pmu("cpu", 4, X86_FORMAT), [], "no mem-loads event (Intel PEBS), and there is no ibs_op"),
    (BIG_LITTLE | pmu("arm_spe_0", ABSENT, {}), [], "Arm SPE"),
    ({}, [], "no hardware PMU"),
])
def test_events_come_from_sysfs(sonde, files, flags, message):
    assert message in record(sonde, ONLINE | files, *flags, "--", "true", status=1).stderr


def test_recording_with_page_faults_standing_in_for_loads(sonde, cc):
    faults = {"format/event": "config:0-7", "format/ldlat": "config1:0-15",
              "events/mem-loads": "event=2"}
    online = {name: Path("/", name).read_text().strip() for name in ONLINE}
    nodes = {"sys/devices/system/node/node0/cpulist": next(iter(online.values()))}
    record(sonde, online | nodes | pmu("cpu", 1, faults), "-u", "-c", 1, "--",
           cc("shared_data.c", "-O2"), status=0)
    rows = sonde.json("report", "-s", "symbol_daddr,dso_daddr", "-S", "main")["events"][0]["rows"]
    assert (rows[0]["symbol_daddr"], rows[0]["samples"]) == ("pages", 64)
    assert sum(row["samples"] for row in rows if row["dso_daddr"].startswith("zero")) == 64
    ours = sonde.json("c2c", "report")["total"]
    assert perf_tables()[0]["Unable to parse data source"] == ours["other_operations"] > 128
