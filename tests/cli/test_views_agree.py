"""For generated recordings and random filters, every view gives the totals that were put in."""
import csv
import gzip
import io
import itertools
import json
import random
import re
from collections import Counter, namedtuple
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import history, memory, perfdata
from support.api import read_samples
from support.faults import read_folded
from support.page_data import read_page
from support.pprof import pprof
from support.timelines import load_perfetto_schema
from support.tools import need, run

SEEDS, FOLDER_SEEDS = range(12), range(3)
LIBRARIES = {"app": ["main", "parse", "emit"], "libz.so": ["pack", "crc"]}
HOME = {function: dso for dso, functions in LIBRARIES.items() for function in functions}
TEXT = 0x401000
START_NS = 10**9

Sample = namedtuple("Sample", "pid tid comm cpu time period stack")
KEYS = {"tid": lambda sample: sample.tid, "comm": lambda sample: sample.comm,
        "sym": lambda sample: sample.stack[-1]}


def build_id_of(dso):
    return dso.encode().ljust(20, b".")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    for dso, functions in LIBRARIES.items():
        (folder / "code.s").write_text("".join(
            f".type {name}, @function\n{name}: .skip 16, 0x90\n.size {name}, 16\n"
            for name in functions))
        run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
            f"-Wl,-Ttext={TEXT:#x},-e,0,--build-id=0x{build_id_of(dso).hex()}", "code.s", "-o", dso,
            cwd=folder)
    return folder


def base_of(pid, dso):
    return (pid + list(LIBRARIES).index(dso)) << 20


def chain_of(dice, place, stack):
    return [base_of(place, HOME[name]) + 16 * LIBRARIES[HOME[name]].index(name)
            + dice.randint(1, 15) for name in reversed(stack)]


def generate(dice, libraries):
    """Threads that are named before their samples, after them, twice or never."""
    recording, samples, names = perfdata.Recording().event(), [], []
    for pid in (10, 20):
        for dso in LIBRARIES:
            recording.mmap(pid, base_of(pid, dso), 0x1000, str(libraries / dso), 1, offset=0x1000)
        for tid in range(pid, pid + dice.randint(1, 4)):
            first, second = dice.sample(["red", "green", "blue"], 2)
            naming = dice.choice(["early", "late", "twice", "never"])
            # A clock's period is steady, but each thread has its own here, to tell them apart.
            count, time, period = dice.randint(1, 400), START_NS, 1000 * dice.randint(500, 1500)
            if naming != "never":
                names.append((9 * START_NS if naming == "late" else 1, pid, tid, first))
            for index in range(count):
                if naming == "twice" and index == count // 2:
                    names.append((time + 1, pid, tid, first := second))
                time += period
                stack = ["main", *dice.choices(list(HOME), k=dice.randrange(5))]
                samples.append(Sample(pid, tid, f":{tid}" if naming == "never" else first,
                                      dice.randrange(4), time, period, stack))
    for time, item in sorted([(name[0], name) for name in names] + [(s.time, s) for s in samples],
                             key=lambda pair: pair[0]):
        if isinstance(item, Sample):
            chain = chain_of(dice, item.pid, item.stack)
            recording.sample(item.pid, chain[0], time, item.period,
                             [perfdata.CONTEXT_USER, *chain], tid=item.tid, cpu=item.cpu)
        else:
            recording.comm(item[1], item[3], time, tid=item[2])
    if dice.random() < 0.3:
        recording.compress()
    recording.save()
    return samples


def generate_folder(dice, libraries):
    """Two nodes over the turn of a minute, with the same PIDs, and jobs that share a process."""
    samples, jobs, minute = [], {}, history.utc("2024-03-01 03:00:00")
    for node in range(2):
        files = [history.Minute(minute + 60 * index, f"node{node}", 1 + node, dice.randint(1, 999))
                 for index in range(2)]
        threads = [(pid, tid, dice.choice(["red", "green"])) for pid in (10, 20)
                   for tid in dice.sample(range(pid + 1 + 4 * node, pid + 5 + 4 * node), 2)]
        jobs |= {tid: dice.choice("ab") for _, tid, _ in threads}
        for file, (pid, tid, comm) in itertools.product(files, threads):
            file.comm(pid, comm, tid=tid)
            file.job(f"/{jobs[tid]}", id=jobs[tid])
            for dso in LIBRARIES:
                path = str(libraries / dso)
                file.mmap(pid, base_of(pid + node, dso), 0x1000, path, offset=0x1000)
                file.build_id(path, build_id_of(dso))
        for pid, tid, comm in threads:
            time, period = (minute + 60) * 10**9 - 10**8, 1000 * dice.randint(500, 1500)
            for _ in range(dice.randint(1, 400)):
                time += period
                stack = ["main", *dice.choices(list(HOME), k=dice.randrange(5))]
                samples.append(Sample(pid, tid, comm, dice.randrange(4), time, period, stack))
                files[time // 10**9 >= minute + 60].take(
                    time, pid, chain_of(dice, pid + node, stack), f"/{jobs[tid]}/{tid}",
                    period=period, tid=tid, cpu=samples[-1].cpu)
        for file in files:
            file.write(f"perf.data/node{node}")
    return samples, jobs


def choose_filters(dice, samples, offered):
    """Flags that let `chosen`, and so at least one sample, through; and the samples that pass."""
    chosen, other = dice.choices(samples, k=2)
    properties = {"--pid": lambda s: s.pid, "--tid": KEYS["tid"], "--cpu": lambda s: s.cpu,
                  "--comms": KEYS["comm"], "--symbols": KEYS["sym"],
                  "--dsos": lambda s: HOME[s.stack[-1]]}
    flags = []
    for flag in dice.sample(offered, dice.randint(0, min(3, len(offered)))):
        if flag == "--time":
            start, end = sorted([chosen.time, other.time])
            flags += [flag, f"{start}ns,{end + 1}ns"]
            samples = [sample for sample in samples if start <= sample.time <= end]
        else:
            wanted = {properties[flag](chosen), properties[flag](other)}
            flags += [flag, ",".join(map(str, sorted(wanted)))]
            samples = [sample for sample in samples if properties[flag](sample) in wanted]
    return flags, samples


def choose_stacks(dice, samples):
    """The same for the filters on stacks. `main` is never hidden, so no stack is left empty."""
    chosen, flags = dice.choice(samples), []
    others = sorted(set(HOME) - set(chosen.stack))
    if dice.random() < 0.5:
        flags += ["--focus", name := dice.choice(chosen.stack)]
        samples = [sample for sample in samples if name in sample.stack]
    if others and dice.random() < 0.5:
        flags += ["--ignore", name := dice.choice(others)]
        samples = [sample for sample in samples if name not in sample.stack]
    if dice.random() < 0.5:
        expression, hidden = dice.choice([("parse|crc", ["parse", "crc"]),
                                          ("libz", LIBRARIES["libz.so"])])
        flags += ["--hide", expression]
        samples = [sample._replace(stack=[name for name in sample.stack if name not in hidden])
                   for sample in samples]
    return flags, samples


def choose_both(dice, samples, offered):
    flags, samples = choose_filters(dice, samples, offered)
    more_flags, samples = choose_stacks(dice, samples)
    return flags + more_flags, samples


def totals(pairs):
    summed = Counter()
    for key, weight in pairs:
        summed[key] += weight
    return +summed


def expected(samples, *keys, weigh=lambda sample: sample.period):
    return totals((tuple(KEYS[key](sample) for key in keys), weigh(sample)) for sample in samples)


def count(sample):
    return 1


def page_totals(text):
    page = read_page(text)
    document = page["document"]

    def key(entry):
        _, tid, comm = document["tasks"][page["entry.task"][entry]]
        return tid, comm, document["functions"][page["node.function"][page["entry.node"][entry]]][0]

    return totals(zip(map(key, page["sample.entry"]), page["sample.period"]))


def boxes(svg):
    """A flame graph's weight by name, with what each box calls."""
    return totals(((box[0].text.split("\n")[0],), int(box.get("data-weight")))
                  for box in ElementTree.fromstring(svg).iter() if box.get("data-weight"))


def check_report(sonde, flags, samples):
    whole = expected(samples, "tid", "comm", "sym")

    def report(*words, **options):
        return sonde("report", *flags, "--format", *words, **options).stdout

    (event,) = json.loads(report("json", "--sort", "tid,comm,sym", "-j", 1))["events"]
    assert totals(((r["tid"], r["comm"], r["sym"]), r["period"]) for r in event["rows"]) == whole
    rows = csv.DictReader(io.StringIO(report("csv", "--sort", "tid,comm,sym")))
    assert totals(((int(r["tid"]), r["comm"], r["sym"]), int(r["period"])) for r in rows) == whole
    rows = re.findall(r"^ *\S+% +(\d+) +(\d+) +(\S+)$", report("text", "--sort", "tid,sym"), re.M)
    assert totals(((int(tid), name), int(number)) for number, tid, name in rows) == expected(
        samples, "tid", "sym", weigh=count)
    assert read_folded(report("folded")) == totals(
        ((sample.comm, *sample.stack), sample.period) for sample in samples)
    assert boxes(report("svg")) == totals(
        ((name,), sample.period) for sample in samples
        for name in ("all", sample.comm, *sample.stack))
    assert page_totals(report("html")) == whole
    (event,) = json.loads(report("json", "--tree"))["events"]
    assert totals(((step["sym"],), step["self_period"]) for step in event["tree"]) == expected(
        samples, "sym")

    Path("out.pprof").write_bytes(report("pprof", text=False))
    traces = re.findall(r"tid: +(\d+)\n(?:.*:.*\n)* *(\d+)ns +(\w+)",
                        pprof("-traces", "-unit=ns", "out.pprof"))
    assert totals(((int(tid), name), int(period)) for tid, period, name in traces) == expected(
        samples, "tid", "sym")

    def leaves(thread):
        for stack in thread["samples"]["stack"]:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            yield thread["stringArray"][thread["funcTable"]["name"][function]]

    profile = report("firefox", text=False)
    profile = json.loads(gzip.decompress(profile) if profile[0] == 0x1f else profile)
    assert totals(((int(thread["tid"]), name), 1) for thread in profile["threads"]
                  for name in leaves(thread)) == expected(samples, "tid", "sym", weigh=count)


def check_script(sonde, flags, samples):
    text = sonde("script", *flags, "-F", "comm,tid,period,ip,sym").stdout
    rows = re.findall(r"^(\S+) +(\d+) +(\d+) *\n\s+\w+ (\w+)", text, re.M)
    assert totals(((int(tid), comm, name), int(period)) for comm, tid, period, name in rows) == \
        expected(samples, "tid", "comm", "sym")


def check_annotate(sonde, flags, samples):
    def annotate(format):
        return sonde("annotate", *flags, "--top", 0, "--format", format).stdout

    assert totals(((function["name"],), instruction["period"])
                  for function in json.loads(annotate("json"))["functions"]
                  for instruction in function["instructions"]) == expected(samples, "sym")
    rows = re.findall(r"^ *\S+% +(\d+) +(\w+) at 0x", annotate("text"), re.M)
    if len(expected(samples, "sym")) > 1:
        assert totals(((name,), int(number)) for number, name in rows) == expected(
            samples, "sym", weigh=count)
    assert page_totals(annotate("html")) == expected(samples, "tid", "comm", "sym")


def check_diff(sonde, flags, samples):
    def diff(format):
        return sonde("diff", *flags, "perf.data", "perf.data", "--format", format).stdout

    whole = expected(samples, "sym")
    (event,) = json.loads(diff("json"))["events"]
    for side in ("before", "after"):
        assert totals(((row["sym"],), row[side]["period"]) for row in event["rows"]) == whole
    shares = re.findall(r"(\S+)% +\S+% +\S+ +(\w+)$", diff("text"), re.M)
    assert {(name,): float(share) for share, name in shares} == pytest.approx(
        {name: 100 * period / whole.total() for name, period in whole.items()}, abs=0.006)
    drawn, inclusive = boxes(diff("svg")), totals(
        ((name,), sample.period) for sample in samples for name in ("all", *sample.stack))
    scale = drawn["all", ] // whole.total()
    assert drawn == {name: scale * period for name, period in inclusive.items()}
    page = read_page(diff("html"))
    names = [(page["document"]["functions"][index][0],) for index in page["node.function"]]
    for side in ("before", "after"):
        assert totals(zip(names, page[side])) == whole


def own_times(spans):
    """From (tid, name, depth, length) in order of start, each function's time as the leaf."""
    own, names = Counter(), []
    for tid, name, depth, length in spans:
        names[depth:] = [name]
        own[tid, name] += length
        if depth:
            own[tid, names[depth - 1]] -= length
    return +own


def perfetto_spans(packets, schema):
    names, tids, stacks, spans = {}, {}, {}, {}
    for packet in packets:
        names.update((entry.iid, entry.name) for entry in packet.interned.names)
        event = packet.event
        if packet.HasField("track"):
            tids[packet.track.uuid] = packet.track.thread.tid
        elif event.type == schema.Event.BEGIN:
            stack = stacks.setdefault(event.track_uuid, [])
            stack.append([tids[event.track_uuid], names[event.name_iid], len(stack),
                          -packet.timestamp])
            spans.setdefault(event.track_uuid, []).append(stack[-1])
        elif event.type == schema.Event.END:
            stacks[event.track_uuid].pop()[3] += packet.timestamp
    return [span for track in spans.values() for span in track]


def check_timeline(sonde, flags, samples):
    def timeline(format, **options):
        return sonde("timeline", *flags, "--format", format, **options).stdout

    whole = expected(samples, "tid", "sym")
    spans = [(thread["tid"], span["name"], span["depth"], span["end_ns"] - span["start_ns"])
             for thread in json.loads(timeline("json"))["threads"] for span in thread["spans"]]
    times = own_times(spans)
    assert {key: time for key, time in times.items() if key[1] != "[filtered out]"} == whole
    schema = load_perfetto_schema(Path.cwd())
    packets = schema.Trace.FromString(timeline("perfetto", text=False)).packet
    assert own_times(perfetto_spans(packets, schema)) == times

    inclusive = totals(((tid, name), length) for tid, name, _, length in spans)
    assert totals(((event["tid"], event["name"]), round(1000 * event["dur"]))
                  for event in json.loads(timeline("chrome"))["traceEvents"]
                  if event["ph"] == "X") == inclusive
    page = read_page(timeline("html"))
    names = [page["document"]["functions"][index][0] for index in page["span.function"]]
    assert list(zip(names, page["span.depth"], page["span.length"])) == [s[1:] for s in spans]
    assert re.findall(r"^ +\d+\.\d{9} +\S+ \S+ +(\w+|\[.*\])", timeline("text"), re.M) == names


def check_views(sonde, dice, samples, job=None):
    of_job, choice = (["--job", job], [f"job={job}"]) if job else ([], [])
    flags, chosen = choose_both(dice, samples, ["--pid", "--tid", "--cpu", "--comms", "--symbols",
                                                "--dsos", "--time"])
    for check in (check_report, check_script, check_annotate, check_diff):
        check(sonde, of_job + flags, chosen)
    # Its other filters choose spans, and not samples.
    flags, chosen = choose_both(dice, samples, ["--pid", "--tid", "--comms"])
    check_timeline(sonde, of_job + flags, chosen)

    read = [Sample(s.pid, s.tid, s.comm, s.cpu, s.time, s.period,
                   [frame.function for frame in reversed(s.frames)])
            for s in read_samples(choice=choice)]
    assert sorted(read) == sorted(samples)
    assert [sample.time for sample in read] == sorted(sample.time for sample in samples)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_view_has_the_totals_that_were_put_in(sonde, libraries, seed):
    dice = random.Random(seed)
    check_views(sonde, dice, generate(dice, libraries))


@pytest.mark.parametrize("seed", FOLDER_SEEDS)
def test_so_has_every_view_of_a_folder(sonde, libraries, seed):
    dice = random.Random(seed)
    samples, jobs = generate_folder(dice, libraries)
    job = jobs[dice.choice(samples).tid] if seed % 2 else None
    check_views(sonde, dice, [s for s in samples if job in (None, jobs[s.tid])], job)


@pytest.mark.parametrize("times", [5, 2000])
def test_a_thread_that_is_named_late_has_that_name_in_every_view(sonde, times):
    accesses = memory.Memory()
    accesses.access(77, memory.HEAP, memory.LOCAL_HITM, times=times)
    accesses.comm(77, "worker", time=10**12)
    accesses.save()
    chosen = ("--comms", "worker")
    assert sonde.json("report", *chosen)["events"][0]["samples"] == times
    assert sonde("script", *chosen, "-F", "tid").stdout.split() == ["77"] * times
    assert sonde.json("c2c", "report", *chosen)["total"]["samples"] == times


def test_every_view_warns_first_of_the_library_that_was_asked_for(sonde):
    recording = perfdata.Recording().event()
    for number in range(1, 9):
        recording.mmap(1, number << 16, 0x1000, f"/absent/lib{number}.so")
        for time in range(10 * number):
            recording.sample(1, number << 16 | 16, 1000 * number + time)
    recording.save()
    by_report, by_script = (sonde(*command, "--dsos", "lib1.so").stderr
                            for command in (["report", "--format", "folded"], ["script"]))
    assert by_report == by_script and "/absent/lib1.so" in by_report
