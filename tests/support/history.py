"""Writes folders of continuous profiles, with files laid out as the exporter's are."""
import calendar
import time
from pathlib import Path

import zstandard

from support import perfdata

SECOND = 10**9
PERIOD = 50_000_000
TOKEN = 0x5000000000000000
KERNEL_TEXT = 0xffffffff81000000
CLOCK_DATA, MONOTONIC, UNWOUND = 29, 1, 65535
PIECE_BYTES = 60 << 10


def utc(text):
    """Seconds since 1970, from "2024-03-01 03:00:00"."""
    return calendar.timegm(time.strptime(text, "%Y-%m-%d %H:%M:%S"))


def file_name(start, host):
    return time.strftime(f"%Y-%m-%d/%H/%M%S-{host}.data", time.gmtime(start))


def make_folder(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "sonde-profiles").write_text("1\n")


class Minute(perfdata.Recording):
    """One file. It begins at `start`, in seconds since 1970, when its own clock is `uptime`."""

    def __init__(self, start, host="node1", boot=1, uptime=1000):
        super().__init__(perfdata.USUAL_FIELDS | perfdata.CGROUP)
        self.event(max_stack=UNWOUND)
        self.start, self.host, self.boot = start, host, boot
        self.offset = (start - uptime) * SECOND
        self.cgroups, self.binaries = {}, {}
        self.string_feature(perfdata.HOSTNAME, host)
        self.string_feature(perfdata.ARCH, "x86_64")
        self.features[CLOCK_DATA] = self.pack("IIQQ", 1, MONOTONIC, start * SECOND, uptime * SECOND)
        self.plain = perfdata.Recording()
        for key, value in [("recording_id", boot), ("boot_id", boot), ("names_version", 1),
                           ("compressed_facts", 1)]:
            self.plain.fact(key, value)

    def job(self, cgroup, **labels):
        lines = "".join(f"{name}={value}\n" for name, value in {"cgroup": cgroup, **labels}.items())
        self.plain.fact("job", lines.replace("\\", "\\\\"))

    def cgroup_id(self, path):
        """They are numbered in the order of their first use, so each file has its own."""
        if path not in self.cgroups:
            self.cgroups[path] = len(self.cgroups) + 1
            self.sideband(19, self.pack("Q", self.cgroups[path]) + perfdata.padded(path), 0, 0, 0)
        return self.cgroups[path]

    def names(self, key, start, functions, size=16):
        self.fact("names", f"{key}\n" + "".join(
            f"{start + size * index:x} {size:x} {name}\n" for index, name in enumerate(functions)))

    def binary(self, pid, start, path, build_id, functions, size=16):
        """Maps a file that is nowhere to be found, and has a function every `size` bytes."""
        length = max(size * len(functions), 0x1000)
        body = self.pack("iiQQQB3x20sII", pid, pid, start, length, 0, 20, build_id, 5, 2)
        self.sideband(10, body + perfdata.padded(path), pid, pid, 0, perfdata.USER | 1 << 14)
        if build_id not in self.binaries:
            key = self.binaries[build_id] = f"binary/{build_id.hex()}"
            self.fact("names", f"{key}\n#segment 0 {length:x} 0 -\n")
            for first in range(0, len(functions), 500):
                self.names(key, size * first, functions[first:first + 500], size)

    def kernel(self, functions, size=16):
        self.mmap(-1, KERNEL_TEXT, 1 << 24, "[kernel.kallsyms]_text", offset=KERNEL_TEXT,
                  misc=perfdata.KERNEL)
        self.names("kernel", KERNEL_TEXT, functions, size)

    def jit(self, pid, start, functions):
        self.mmap(pid, start, 0x1000, "//anon")
        self.names(f"jit-map/{self.boot:016x}-{pid:x}-0", start, functions)

    def token(self, number, function):
        fields = f"{function}\0app.py\0app.py\0".encode() + self.pack("IIIQ", 1, 0, 0, 0)
        body = self.pack("QIHH", TOKEN + number, 1, 2, 0) + fields + bytes(-len(fields) % 8)
        self.sideband(17, body, -1, -1, 0)

    def take(self, wall_ns, pid, user, cgroup, kernel=(), period=PERIOD, **options):
        """A sample, with its addresses from the leaf outwards."""
        chain = [*([perfdata.CONTEXT_KERNEL, *kernel] if kernel else []),
                 perfdata.CONTEXT_USER, *user]
        self.sample(pid, chain[1], wall_ns - self.offset, period, chain,
                    misc=perfdata.KERNEL if kernel else perfdata.USER,
                    tail=self.pack("Q", self.cgroup_id(cgroup)), **options)

    def not_sampled(self, wall_ns, cgroup, period):
        token, marker = 0x140, 2 << 8 | 4 << 12
        self.sideband(17, self.pack("QIHH", token, 1, 2, marker)
                      + perfdata.padded("[not sampled: missed ticks]"), -1, -1, 0)
        self.sample(-1, token, wall_ns - self.offset, period, [perfdata.CONTEXT_KERNEL, token],
                    misc=perfdata.KERNEL, tail=self.pack("Q", self.cgroup_id(cgroup)))

    def work(self, cgroup, function, count, pid=100, seconds=None, **labels):
        """A job whose one process has `count` samples in `function`, spread over the file."""
        self.job(cgroup, **labels)
        self.comm(pid, "app")
        self.binary(pid, 0x400000, "/absent/app", function.encode().ljust(20, b"."), [function])
        step = (seconds or 60 - self.start % 60) * SECOND // count
        for index in range(count):
            self.take(self.start * SECOND + index * step, pid, [0x400004], cgroup)
        return self

    def _compressed(self, level):
        """Each piece can be read with no more than those before it."""
        stream, pieces = zstandard.ZstdCompressor(level).compressobj(), perfdata.Recording()
        plain = b"".join(self.records)
        for first in range(0, len(plain), PIECE_BYTES):
            pieces.record(81, stream.compress(plain[first:first + PIECE_BYTES])
                          + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
        return pieces.records

    def write(self, folder="profiles", finished=True, end=None, level=1):
        """`end` is when it was finished, if that was before its minute was over."""
        whole, ending, preamble = perfdata.Recording(), perfdata.Recording(), perfdata.Recording()
        if finished:
            ending.fact("minute_end_ns", (end or self.start // 60 * 60 + 60) * SECOND)
        whole.attrs, whole.features = self.attrs, self.features
        whole.records = self.plain.records + self._compressed(level) + ending.records
        preamble.fact("preamble", 1)
        for feature, content in sorted(self.features.items()):
            preamble.record(80, self.pack("Q", feature) + content)
        data = bytearray(whole.file_bytes(finished))
        if not finished:
            offset, added = int.from_bytes(data[40:48], "little"), b"".join(preamble.records)
            data[40:48], data[offset:offset] = self.pack("Q", offset + len(added)), added
        make_folder(folder)
        path = Path(folder, file_name(self.start, self.host))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path


def write_examples(folder):
    """What the manual asks about: two nodes, on the night of 1 March 2026 in any time zone."""
    for host in "node1", "node2":
        for hour in 2, 3:
            start = int(time.mktime((2026, 3, 1, hour, 0, 0, 0, 0, -1)))
            for minute in range(5):
                file = Minute(start + 60 * minute, host)
                for pid, job in enumerate((17, 41, 42), 100):
                    file.work(f"/slurm/job_{job}", "solve", 2, pid, id=job, user="ada")
                file.work("/system.slice/nginx.service", "serve", 2, 200, id="nginx.service")
                file.work("/kubepods/pod1", "pay", 2, 300, namespace="shop", pod="cart-0")
                file.write(f"{folder}/{host}")
