"""Profiles whose stacks are all distinct, and too many for a page to hold whole."""
import random
import struct
import zlib
from collections import Counter
from pathlib import Path

import pytest

from support import distinct
from support.perfdata import Recording
from support.tools import ROOT, Sonde, need, run

STACKS, HOT_STACKS, THREADS = 84_000, 16_000, 2
NAMES = "lib000_f10"
RARE = "[rare callers]"


def write(path, seed):
    """Yields its stacks, leaf first. The last is heavy enough to be kept whole."""
    recording = distinct.start(path.parent, 1, THREADS)
    chains = distinct.random_chains(random.Random(seed), STACKS, 1)
    chains += chains[-distinct.CHAIN_BYTES:] * HOT_STACKS
    distinct.add_samples(recording, chains, 0, THREADS)
    recording.save(path)
    return list(struct.iter_unpack(f"<{distinct.DEPTH}Q", chains))


def by_name(addresses):
    return Counter({distinct.function_name(address): count
                    for address, count in Counter(addresses).items()})


class Large:
    def __init__(self, path, seed):
        stacks = write(path, seed)
        self.path = path
        self.hot = [distinct.function_name(address) for address in reversed(stacks[-1])]
        self.own = by_name(stack[0] for stack in stacks)
        self.total = by_name(address for stack in stacks for address in set(stack))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distinct")
    return [Large(folder / f"{seed}.data", seed) for seed in range(2)]


def peak_mb(*arguments):
    Sonde(ROOT / "build/sonde", need("time"), "-f", "%M", "-o", "peak")(*arguments, "--jobs", "2")
    return int(Path("peak").read_text()) / 1024


def samples_in(text):
    """Of a time such as 1.25 ms. Those from a second up are rounded."""
    number, unit = text.split()
    return float(number) * {"µs": 1e3, "ms": 1e6, "s": 1e9}[unit] / distinct.PERIOD


def test_a_pruned_page_has_exact_totals_and_says_so(sonde, page, large):
    one = large[0]
    sonde("report", "-i", one.path, "-o", "page.html")
    page.open("page.html", f"view=functions&weight=1&search={NAMES}")
    rows = page.cells("main .rows .row")
    assert len(rows) > 10
    for _, total, _, own, _, name, _ in rows:
        assert [int(text.replace(",", "")) for text in (total, own)] == [
            one.total[name], one.own[name]]
    assert RARE in page.text(".warnings summary")
    assert "100,000 samples · 25.00 s" in page.text("footer")
    assert "totals lack" not in page.text("footer")

    page.open("page.html", f"view=functions&threads={distinct.PID}")
    assert "50,000 of 100,000 samples" in page.text("footer")
    assert "totals lack rare callers" in page.text("footer")


def test_a_pruned_comparison_has_exact_totals(sonde, page, large):
    before, after = large
    rows = sonde.json("diff", "--children", before.path, after.path)["events"][0]["rows"]
    for side, one in {"before": before, "after": after}.items():
        assert {row["sym"]: row[side]["samples"] for row in rows} == one.total

    assert peak_mb("diff", before.path, after.path, "-o", "diff.html") < 200
    shown = page.open("diff.html", f"search={NAMES}").rows()
    noise = {row["sym"]: row["within_noise"] for row in rows}
    assert len(shown) > 10 and RARE in page.text(".warnings summary")
    for row in shown:
        name = row["Function"]
        assert samples_in(row["Total after"]) == pytest.approx(after.total[name], rel=0.005)
        assert samples_in(row["Total before"]) == pytest.approx(before.total[name], rel=0.005)
        if before.total[name] != after.total[name]:
            assert row["Total change"][0] in ("~" if noise[name] else "+−")


@pytest.mark.parametrize("output", ["out.html", "out.pb.gz", "out.svg", "out.folded"])
def test_memory_is_a_few_bytes_for_each_frame(large, output):
    """A node of 48 bytes for each would take 112 MB by itself."""
    assert peak_mb("report", "-i", large[0].path, "-o", output) < 110


def test_a_call_graph_takes_as_little_and_has_exact_totals(sonde, large):
    one = large[0]
    assert peak_mb("report", "-i", one.path, "-g", "-o", "out.txt") < 110
    rows = sonde.json("report", "-i", one.path, "-g", "graph,10")["events"][0]["rows"]
    assert {row["sym"]: row["children_samples"] for row in rows} == one.total
    assert {row["sym"]: row["samples"] for row in rows if row["samples"]} == one.own
    graphs = {row["sym"]: [step["sym"] for step in row["graph"]] for row in rows}
    assert all(graphs[name] == one.hot[one.hot.index(name):] for name in one.hot)


@pytest.mark.parametrize("command", [["report"], ["annotate", "lib000_f1"]])
def test_a_view_without_callers_or_threads_keeps_neither(command):
    """Nearly every sample of the second has its own pair of thread and function."""
    peaks = []
    for threads in 1, 4096:
        recording = distinct.start(".", 1, threads)
        distinct.add_samples(recording, distinct.random_chains(random.Random(0), 200_000, 1), 0,
                             threads)
        peaks.append(peak_mb(*command, "-i", recording.save()))
    assert peaks[1] < peaks[0] + 10


def test_heavy_stacks_stay_whole_in_a_flame_graph(sonde_release, large):
    picture = sonde_release("report", "-i", large[0].path, "--format", "svg").stdout
    assert picture.count(f'data-weight="{(HOT_STACKS + 1) * distinct.PERIOD}"') >= 25
    assert all(f"<title>{name}\n" in picture for name in large[0].hot)


def test_pprof_is_one_gzip_member_and_the_same_for_any_jobs(sonde_release, large):
    for jobs in "13":
        sonde_release("report", "-i", large[0].path, "--jobs", jobs, "-o", f"{jobs}.pb.gz")
    packed, inflater = Path("1.pb.gz").read_bytes(), zlib.decompressobj(31)
    assert len(inflater.decompress(packed)) > 4 << 20 and inflater.eof and not inflater.unused_data
    assert Path("3.pb.gz").read_bytes() == packed


def test_threads_share_the_merging_safely(sonde_tsan):
    distinct.save("perf.data", 10_000)
    sonde_tsan("report", "--jobs", "3", "-o", "out.folded")
    assert len(set(Path("out.folded").read_text().splitlines())) == 10_000


def test_threads_share_comparing_and_compressing_safely(sonde_release, sonde_tsan):
    """There are frames enough for several pieces of pprof."""
    paths = [distinct.save(f"{seed}.data", 11_000, seed) for seed in range(2)]
    for output, command in {"pb.gz": ["report", "-i", paths[0]], "html": ["diff", *paths]}.items():
        sonde_release(*command, "--jobs", "1", "-o", f"one.{output}")
        sonde_tsan(*command, "--jobs", "3", "-o", f"three.{output}")
        assert Path(f"three.{output}").read_bytes() == Path(f"one.{output}").read_bytes()


def test_code_with_no_symbol_is_cut_into_stretches_between_its_neighbours(sonde):
    """The second neighbour has an unwind range and no symbol."""
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-Ttext=0x401000,-e,0", "-xassembler", "-", "-o", "bare", input="""
        .type first, @function
        first: .fill 0x100, 1, 0xc3
        .size first, 0x100
        .fill 0x40100, 1, 0xc3
        .cfi_startproc
        .fill 0x10, 1, 0xc3
        .cfi_endproc
        .fill 0x20, 1, 0xc3
        """)
    recording = Recording().event()
    recording.mmap(1, 0x401000, 0x41000, str(Path("bare").resolve()), offset=0x1000)
    for address in 0x441100, 0x4411ff, 0x441200, 0x441210, 0x44122f:
        recording.sample(1, address, 1)
    recording.save()
    assert [function["name"] for function in sonde.json("annotate")["functions"]] == [
        "bare+0x441100..0x441200", "bare+0x441210..0x441230", "bare+0x441200"]
