"""Writes perf.data from a list of records, so that a scenario needs no kernel to produce it."""
import struct

import zstandard

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << bit for bit in range(25))
USUAL_FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN

KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
EXCLUDE_KERNEL, SAMPLE_ID_ALL = 5, 18
BUILD_IDS, HOSTNAME, ARCH = 2, 3, 6


def padded(text):
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return data + bytes(8 - len(data) % 8)


class Recording:
    """Event N has the id N + 1. Records are written in the order of the calls."""

    def __init__(self, fields=USUAL_FIELDS, order="<"):
        self.fields = fields
        self.order = order
        self.attrs = []
        self.records = []
        self.features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def event(self, type=1, config=0, flags=(SAMPLE_ID_ALL,), size=128, period=1, read_format=0,
              branches=0, registers=0, max_stack=0):
        bits = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in flags)
        attr = self.pack("IIQQQQQ24xQQ8xQ4xH", type, size, config, period, self.fields, read_format,
                         bits, branches, registers, registers, max_stack)
        self.attrs.append(attr.ljust(size, b"\0")[:size])
        return self

    def string_feature(self, feature, text):
        self.features[feature] = self.pack("I", len(padded(text))) + padded(text)

    def build_id(self, path, build_id, misc=USER):
        body = self.pack("i24s", -1, build_id) + padded(path)
        entry = self.pack("IHH", 0, misc, 8 + len(body)) + body
        self.features[BUILD_IDS] = self.features.get(BUILD_IDS, b"") + entry

    def record(self, type, body=b"", misc=0):
        self.records.append(self.pack("IHH", type, misc, 8 + len(body)) + body)

    def _chosen(self, *parts):
        return b"".join(part for field, part in parts if self.fields & field)

    def sideband(self, type, body, pid, tid, time, misc=USER, cpu=0):
        self.record(type, body + self._chosen(
            (TID, self.pack("ii", pid, tid)), (TIME, self.pack("Q", time)), (ID, self.pack("Q", 1)),
            (STREAM_ID, bytes(8)), (CPU, self.pack("II", cpu, 0)), (IDENTIFIER, self.pack("Q", 1)),
        ), misc)

    def comm(self, pid, name, time=0, tid=None, exec=False):
        tid = tid or pid
        self.sideband(3, self.pack("ii", pid, tid) + padded(name), pid, tid, time, exec << 13)

    def mmap(self, pid, start, size, path, time=0, offset=0, misc=USER):
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + padded(path)
        self.sideband(1, body, pid, pid, time, misc)

    def fork(self, parent, pid, time=0, tid=None):
        tid = tid or pid
        self.sideband(7, self.pack("iiiiQ", pid, parent, tid, parent, time), pid, tid, time, 0)

    def exit(self, pid, time):
        self.sideband(4, self.pack("iiiiQ", pid, pid, pid, pid, time), pid, pid, time, 0)

    def lost(self, count, time):
        self.sideband(2, self.pack("QQ", 1, count), 0, 0, time, 0)

    def fact(self, key, value):
        body = self.pack("Q", 0x31762065646e6f73) + padded(f"{key}\0{value}")
        self.record(65, body.ljust(72, b"\0"))

    def round(self):
        self.record(68)

    def sample(self, pid, ip, time, period=1, chain=(), event=0, tid=None, cpu=0, misc=USER,
               address=0, read=b"", tail=b""):
        """`tail` holds the fields that follow the call chain."""
        identity = self.pack("Q", event + 1)
        self.record(9, self._chosen(
            (IDENTIFIER, identity), (IP, self.pack("Q", ip)),
            (TID, self.pack("ii", pid, tid or pid)),
            (TIME, self.pack("Q", time)), (ADDR, self.pack("Q", address)), (ID, identity),
            (STREAM_ID, identity), (CPU, self.pack("II", cpu, 0)), (PERIOD, self.pack("Q", period)),
            (READ, read), (CALLCHAIN, self.pack(f"Q{len(chain)}Q", len(chain), *chain)),
        ) + tail, misc)

    def compress(self, type=81, piece_bytes=101):
        """Replaces the records by pieces of one zstd stream, which cut through records."""
        stream = zstandard.ZstdCompressor().compress(b"".join(self.records))
        self.records = []
        for start in range(0, len(stream), piece_bytes):
            piece = stream[start:start + piece_bytes]
            self.record(type, piece if type == 81 else self.pack("Q", len(piece)) + padded(piece))

    def _magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def pipe_bytes(self):
        head = Recording(order=self.order)
        for index, attr in enumerate(self.attrs):
            head.record(64, attr + self.pack("Q", index + 1))
        for feature, content in sorted(self.features.items()):
            head.record(80, self.pack("Q", feature) + content)
        return self._magic() + self.pack("Q", 16) + b"".join(head.records + self.records)

    def file_bytes(self, finished=True):
        ids = b"".join(self.pack("Q", index + 1) for index in range(len(self.attrs)))
        attrs = b"".join(
            attr + self.pack("QQ", 104 + 8 * index, 8) for index, attr in enumerate(self.attrs)
        )
        data = b"".join(self.records)
        features = sorted(self.features.items()) if finished else []
        data_offset = 104 + len(ids) + len(attrs)
        table, offset = b"", data_offset + len(data) + 16 * len(features)
        for _, content in features:
            table += self.pack("QQ", offset, len(content))
            offset += len(content)
        header = self._magic() + self.pack(
            "6Q16x4Q", 104, len(self.attrs[0]) + 16, 104 + len(ids), len(attrs), data_offset,
            len(data) if finished else 0,
            *(sum(1 << bit % 64 for bit, _ in features if bit // 64 == word) for word in range(4)),
        )
        return header + ids + attrs + data + table + b"".join(content for _, content in features)

    def save(self, path="perf.data", **options):
        with open(path, "wb") as file:
            file.write(self.file_bytes(**options))
        return path
