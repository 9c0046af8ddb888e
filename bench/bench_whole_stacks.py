"""The share of whole stacks in ten of Debian's programs, as they ship, beside perf and samply.

Each tool has its default size of copy. samply records only where kernel.perf_event_paranoid is
below 2, so perf takes its copies for it. No tool is asked whether a stack is whole: its outermost
frame must lie at a binary's entry point, or in code that starts programs, threads or goroutines.
"""
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import ROOT, SONDE, Command, Unavailable, verdict

TARGET = 0.99
ENTRY_CODE_BYTES = 64
SAMPLY_COPY_BYTES = 32000
ROOT_FUNCTION = re.compile(
    r"(__GI_)?_*clone3?|start_thread|__libc_start_\w+|runtime\.(goexit|mstart|rt0_go)")

# A binary and an address in it.
Place = tuple[str, int]

INPUTS = {
    "source.cc": """
#include <regex>
#include <iostream>
#include <map>
int main(int, char **argv) {
    std::map<std::string, std::regex> patterns{{argv[1], std::regex(argv[2])}};
    std::cout << std::regex_replace(argv[3], patterns.begin()->second, argv[4]);
}""",
    "page.html": """<body><script>
for (let round = 0; round < 20; round++) {
    document.body.innerHTML = Array.from({length: 2000}, (_, i) => `<p>${i} <b>${round}</b>`)
        .sort().join("");
    document.body.offsetHeight;
}</script>""",
    "queries.sql": """
create table t as select i, md5(i::text) as hash from generate_series(1, 400000) i;
create index on t (hash);
select left(a.hash, 1), count(*) from t a join t b using (hash) group by 1 order by 2;
""",
    "algebra.py": """
import numpy
for kind in "f4", "f8", "c8", "c16":
    a = numpy.random.rand(900, 900).astype(kind)
    numpy.linalg.solve(a @ a, a), numpy.linalg.qr(a), [a @ row for row in a[:200]]
""",
}

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql"))
# PostgreSQL refuses to run as root.
AS_USER = [] if os.geteuid() else ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

# Each with its package.
PROGRAMS: dict[str, tuple[str, Command]] = {
    "clang": ("clang", ["clang++", "-O2", "-c", "source.cc"]),
    "GCC": ("g++", ["g++", "-O2", "-c", "source.cc"]),
    "Chromium": ("chromium", [
        "/usr/lib/chromium/chromium", "--headless", "--no-sandbox", "--user-data-dir=profile",
        "--host-resolver-rules=MAP * ~NOTFOUND", "--screenshot", "page.html"]),
    "PostgreSQL": ("postgresql", [
        *AS_USER, "sh", "-c", f"rm -rf db; {POSTGRES}/initdb -N db && "
        f"{POSTGRES}/postgres --single -F -D db postgres <queries.sql"]),
    "FFmpeg": ("ffmpeg", [
        "ffmpeg", "-y", "-f", "lavfi", "-i", "testsrc2=s=1280x720:d=16", "-vf", "scale=960:540",
        "-c:v", "libx264", "video.mp4"]),
    "ripgrep": ("ripgrep", ["rg", "-c", r"(\w+\s+){3}\w+\(|\b[A-Z]{4}\d", *["/usr/include"] * 3]),
    "gofmt": ("golang-go", ["gofmt", "-l", "/usr/share/go/src/net/", "/usr/share/go/src/runtime/"]),
    "NumPy on OpenBLAS": ("python3-numpy", ["/usr/bin/python3", "algebra.py"]),
    "OpenSSL": ("openssl", [
        "openssl", "speed", "-seconds", "1", "-bytes", "8192", "sha1", "sha512", "aes-128-cbc",
        "ghash", "rsa2048", "ecdhp256"]),
    "Git": ("git", ["git", "-C", ROOT, "log", "-200", "--patch", "--stat", "--find-copies"]),
}


def output(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True,
                          errors="replace").stdout


@functools.cache
def layout(binary: str) -> tuple[int, list[tuple[int, int]]]:
    """The entry point, and each segment's offset and address."""
    text = output("readelf", "-hlW", binary)
    entry = re.search(r"Entry point address: +(\w+)", text)
    segments = re.findall(r"LOAD +(\w+) (\w+)", text)
    return int(entry[1], 16) if entry else 0, [(int(a, 16), int(b, 16)) for a, b in segments]


@functools.cache
def is_root(binary: str, address: int) -> bool:
    entry = layout(binary)[0]
    if entry and 0 <= address - entry < ENTRY_CODE_BYTES:
        return True
    if Path(binary).name.startswith("libc.so"):
        name = output("addr2line", "-fe", binary, hex(address))
    elif Path(binary).name == "gofmt":
        name = output("go", "tool", "addr2line", binary, given=hex(address))
    else:
        return False
    return bool(ROOT_FUNCTION.fullmatch(name.partition("\n")[0]))


def read_perf_data(path: Path) -> Counter[Place]:
    """The outermost frame of each sample."""
    ends: Counter[Place] = Counter()
    script = output("perf", "script", "-i", path, "--no-inline", "--max-stack=9999", "-F", "ip,dso")
    for sample in script.split("\n\n"):
        frames = re.findall(r"([0-9a-f]+) \((.*)\)", sample)
        # Time that was not sampled has a small number in place of a stack.
        if not frames or (len(frames) <= 2 and int(frames[0][0], 16) < 4096):
            continue
        offset, binary = next(((int(number, 16), name) for number, name in reversed(frames)
                               if name.startswith("/")), (0, ""))
        ends[binary, max((offset - start + address for start, address in layout(binary)[1]
                          if start <= offset), default=0)] += 1
    return ends


def read_firefox_profile(path: Path) -> Counter[Place]:
    profile = json.loads(path.read_text())
    ends: Counter[Place] = Counter()
    for thread in profile["threads"]:
        stacks, frames = thread["stackTable"], thread["frameTable"]
        for stack in thread["samples"]["stack"]:
            if stack is None:
                continue
            while stacks["prefix"][stack] is not None:
                stack = stacks["prefix"][stack]
            frame = stacks["frame"][stack]
            resource = thread["funcTable"]["resource"][frames["func"][frame]]
            binary = "" if resource < 0 else (
                profile["libs"][thread["resourceTable"]["lib"][resource]]["path"])
            base = min((address for _, address in layout(binary)[1]), default=0)
            ends[binary, base + frames["address"][frame]] += 1
    return ends


def whole_share(ends: Counter[Place]) -> float:
    return sum(count for place, count in ends.items() if is_root(*place)) / max(ends.total(), 1)


def measure(name: str, command: Command, folder: Path) -> None:
    store = f"SONDE_CACHE={folder}/store"

    def record(*recorder: str | Path) -> None:
        subprocess.run([*recorder, "--", *command], cwd=folder, stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    print(name, flush=True)
    record("env", store, SONDE, "record", "-o", "sonde.data")
    ends = read_perf_data(folder / "sonde.data")
    share = whole_share(ends)
    verdict("sonde", f"{share:.1%} of {ends.total()}", f"{TARGET:.0%}", share >= TARGET)
    report = output("env", store, SONDE, "report", "-i", folder / "sonde.data", "--format", "json")
    print(f"  {'':<10} marked as truncated:",
          json.loads(report)["quality"].get("truncated_by_cause", "none"))

    perf = ("perf", "record", "-F", "991", "-m", "8M", "-N", "--no-bpf-event", "--call-graph")
    record(*perf, "dwarf")
    print(f"  {'perf':<10} {whole_share(read_perf_data(folder / 'perf.data')):.1%}")
    if shutil.which("samply"):
        record(*perf, f"dwarf,{SAMPLY_COPY_BYTES}")
        output("samply", "import", folder / "perf.data", "--save-only",
               "-o", folder / "samply.json")
        print(f"  {'samply':<10} {whole_share(read_firefox_profile(folder / 'samply.json')):.1%}")


def main() -> None:
    if not shutil.which("perf"):
        raise Unavailable("perf is not on the PATH")
    for name, (package, command) in PROGRAMS.items():
        if output("dpkg-query", "-Wf", "${db:Status-Status}", package) != "installed":
            print(f"{name} skipped: {package} is not installed")
            continue
        with tempfile.TemporaryDirectory() as top:
            # PostgreSQL's user has to write here.
            folder = Path(top, "work")
            folder.mkdir()
            folder.chmod(0o777)
            folder.parent.chmod(0o711)
            for file, text in INPUTS.items():
                (folder / file).write_text(text)
            measure(name, command, folder)
