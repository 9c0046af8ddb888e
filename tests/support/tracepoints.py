"""Recordings of made-up tracepoints with formats of their own, which perf reads too."""
import struct

from support.perfdata import CPU, IDENTIFIER, IP, KERNEL, PERIOD, RAW, TID, TIME, Recording

TRACING_DATA, CPU_COUNT = 1, 7
FIRST_ID = 300
# A declaration and its code for struct. A string lies behind the fields.
COMMON = {"unsigned short common_type": "H", "unsigned char common_flags": "B",
          "unsigned char common_preempt_count": "B", "int common_pid": "i"}
STRING = "__data_loc char[] "


def field_name(declaration):
    return declaration.split()[-1].split("[")[0]


def format_text(name, identity, fields, printed):
    text, offset = f"name: {name}\nID: {identity}\nformat:\n", 0
    for declaration, code in (COMMON | fields).items():
        size = struct.calcsize("=" + code)
        text += (f"\tfield:{declaration};\toffset:{offset};\tsize:{size};"
                 f"\tsigned:{int(code.islower())};\n" + "\n" * ("common_pid" in declaration))
        offset += size
    return f"{text}\nprint fmt: {printed}\n"


class Traced(Recording):
    """`formats` is {"system:name": ({declaration: code}, print fmt)}. Times are microseconds."""

    def __init__(self, formats, order="<", strings="", long_bytes=8):
        super().__init__(IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW, order)
        self.formats = formats
        page = (f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{long_bytes};\tsigned:1;\n"
                f"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n")
        data = (b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", order == ">", 8, 4096)
                + b"header_page\0" + self._sized(page) + b"header_event\0" + self._sized("")
                + self.pack("II", 0, len(formats)))
        for identity, (event, format) in enumerate(formats.items(), FIRST_ID):
            system, name = event.split(":")
            self.event(type=2, config=identity)
            data += (system.encode() + b"\0" + self.pack("I", 1)
                     + self._sized(format_text(name, identity, *format)))
        self.features[CPU_COUNT] = self.pack("II", 2, 2)
        self.features[TRACING_DATA] = (data + self.pack("II", 0, len(strings)) + strings.encode()
                                       + bytes(8))
        self.comm(7, "app")

    def _sized(self, text):
        return self.pack("Q", len(text)) + text.encode()

    def payload(self, event, values):
        fields = COMMON | self.formats[event][0]
        size = struct.calcsize(self.order + "".join(fields.values()))
        raw = behind = b""
        for declaration, code in fields.items():
            value = values.get(field_name(declaration), 0)
            if declaration.startswith(STRING):
                text = (value or b"") + b"\0"
                value, behind = len(text) << 16 | size + len(behind), behind + text
            elif code.endswith("s"):
                value = value or b""
            raw += self.pack(code, *(value if isinstance(value, list) else [value]))
        return raw + behind

    def hit(self, event, time, cpu=0, tid=7, raw=None, **values):
        index = list(self.formats).index(event)
        if raw is None:
            raw = self.payload(event, values | {"common_type": FIRST_ID + index, "common_pid": tid})
            raw += bytes(-(4 + len(raw)) % 8)
        self.record(9, self.pack("QQiiQIIQI", index + 1, 0, tid, tid, time * 1000, cpu, 0, 1,
                                 len(raw)) + raw, KERNEL)
        return self


DISK = {"dev_t dev": "I", "sector_t sector": "Q", "unsigned int nr_sector": "I",
        "char rwbs[8]": "8s"}
POWER = ({"u32 state": "I", "u32 cpu_id": "I"}, '"state=%lu", (unsigned long)REC->state')
SOFTIRQ = ({"unsigned int vec": "I"}, '"vec=%u", REC->vec')
MACHINE = {
    "power:cpu_frequency": POWER,
    "power:cpu_idle": POWER,
    "irq:irq_handler_entry": ({"int irq": "i", STRING + "name": "I"}, '"irq=%d", REC->irq'),
    "irq:irq_handler_exit": ({"int irq": "i"}, '"irq=%d", REC->irq'),
    "irq:softirq_entry": SOFTIRQ,
    "irq:softirq_exit": SOFTIRQ,
    "block:block_rq_issue": (DISK, '"%llu", REC->sector'),
    "block:block_rq_complete": (DISK, '"%llu", REC->sector'),
    "app:send": ({"int size": "i", STRING + "peer": "I"},
                 '"%#06x to %-4s %s", REC->size, __get_str(peer), REC->size < 0 ? "failed" : '
                 '__print_flags(REC->size & 3, "|", { 1 << 0, "ODD" }, { (u8)2, "TWO" })'),
}
NASTY = b"a\n<b>\x1b[1m\xff"


def busy_machine(order="<"):
    """Each kind of track, with halves that pair up and some that do not."""
    machine, disk = Traced(MACHINE, order), {"dev": 8 << 20 | 16, "nr_sector": 8}
    machine.hit("irq:softirq_exit", 1, vec=1, common_flags=0x10)
    machine.hit("power:cpu_frequency", 2, state=1_800_000, cpu_id=1)
    machine.hit("power:cpu_idle", 3, cpu=1, tid=0, state=2, cpu_id=1)
    machine.hit("irq:softirq_entry", 4, vec=3)
    machine.hit("irq:irq_handler_entry", 5, irq=11, name=b"eth0")
    machine.hit("irq:irq_handler_exit", 6, irq=11)
    machine.hit("irq:softirq_exit", 7, vec=3)
    machine.hit("power:cpu_idle", 8, cpu=1, tid=0, state=2**32 - 1, cpu_id=1)
    machine.hit("block:block_rq_issue", 10, sector=100, rwbs=b"R", **disk)
    machine.hit("block:block_rq_issue", 11, sector=200, rwbs=b"WS", **disk)
    machine.hit("block:block_rq_complete", 12, sector=100, **disk)
    machine.hit("block:block_rq_complete", 14, sector=200, **disk)
    machine.hit("power:cpu_frequency", 15, state=600_000, cpu_id=1)
    for time, (size, peer) in enumerate([(3, b"db"), (4096, b"db"), (4096, b"web"), (-32, NASTY)]):
        machine.hit("app:send", 20 + time, size=size, peer=peer)
    machine.hit("irq:softirq_entry", 30, vec=1, common_flags=0x10)
    machine.lost(5, 31_000)
    return machine.hit("irq:softirq_exit", 90, vec=1, common_flags=0x10)
