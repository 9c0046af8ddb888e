"""Recordings of made-up loads and stores, which perf reads too. As a program: PATH SAMPLES."""
import random
import sys

from support.perfdata import (ADDR, ARCH, CPU, DATA_SRC, IDENTIFIER, IP, PERIOD, TID, TIME, USER,
                              WEIGHT, Recording, padded)

CPU_COUNT, NUMA_TOPOLOGY = 7, 14
MMAP_DATA = 1 << 13

# The fields of union perf_mem_data_src.
LOAD, STORE = 2, 4
(LEVEL_UNKNOWN, HIT, MISS, L1, FILL_BUFFER, L2, L3, LOCAL_RAM, REMOTE_RAM, _, REMOTE_CACHE,
 FAR_CACHE) = (1 << bit for bit in range(5, 17))
SNOOP_NONE, SNOOP_HIT, _, HITM = (1 << bit for bit in range(20, 24))
LOCKED, REMOTE, FORWARDED, PEER = 1 << 25, 1 << 37, 1 << 38, 1 << 39
NUMBER_L3, NUMBER_ANY_CACHE, NUMBER_RAM = (number << 33 for number in (3, 11, 13))
SAME_NODE, OTHER_NODE = 1 << 43, 2 << 43

LOCAL_HITM = LOAD | HIT | L3 | HITM
REMOTE_HITM = LOAD | HIT | REMOTE_CACHE | HITM
L1_LOAD = LOAD | HIT | L1
L1_STORE = STORE | HIT | L1
# Those on which perf's classes do not overlap.
SOURCES = [LOCAL_HITM, REMOTE_HITM, LOCAL_HITM | LOCKED, L1_LOAD, L1_STORE, STORE | MISS | L1,
           STORE | LEVEL_UNKNOWN, LOAD | HIT | FILL_BUFFER, LOAD | HIT | L2, LOAD | HIT | L3,
           LOAD | HIT | REMOTE_CACHE | SNOOP_HIT, LOAD | HIT | LOCAL_RAM, LOAD | HIT | REMOTE_RAM,
           LOAD | HIT | L2 | PEER, LOAD | REMOTE_CACHE | PEER]

PID, CODE, HEAP = 100, 0x400000, 0x10000000


class Memory(Recording):
    """Two nodes of two CPUs. Thread N runs on CPU N % 4."""

    def __init__(self, order="<", arch="x86_64"):
        super().__init__(IDENTIFIER | IP | TID | TIME | ADDR | CPU | PERIOD | WEIGHT | DATA_SRC,
                         order)
        self.event(type=4, config=0x1CD)
        self.string_feature(ARCH, arch)
        self.features[CPU_COUNT] = self.pack("II", 4, 4)
        self.features[NUMA_TOPOLOGY] = self.pack("I", 2) + b"".join(
            self.pack("IQQI", node, 0, 0, 8) + padded(cpus)
            for node, cpus in enumerate(("0-1", "2-3")))
        self.time = 0
        self.comm(PID, "worker")
        self.map(HEAP, 1 << 28, "[heap]")

    def map(self, start, size, path, pid=PID, offset=0, inode=0, shared=False, code=False):
        body = self.pack("iiQQQ8xQ8xII", pid, pid, start, size, offset, inode, 5 if code else 3,
                         1 if shared else 2)
        self.sideband(10, body + padded(path), pid, pid, self.time, USER | (not code) * MMAP_DATA)

    def access(self, tid, address, source, cycles=100, ip=CODE, pid=PID, times=1, **fields):
        for _ in range(times):
            self.time += 1000
            self.sample(pid, ip, self.time, tid=tid, cpu=tid % 4, address=address,
                        tail=self.pack("QQ", cycles, source), **fields)


def simulate(samples, lines=12, order="<"):
    memory, dice = Memory(order), random.Random(1)
    memory.map(CODE, 4096, "/missing/worker", code=True)
    for number in range(samples):
        line = int(lines * dice.random() ** 3)
        memory.access(PID + dice.randrange(6), HEAP + 64 * line + 16 * dice.randrange(4),
                      dice.choice(SOURCES), dice.randrange(30, 500), CODE + dice.randrange(2))
        if number % 4000 == 0:
            memory.round()
    return memory


if __name__ == "__main__":
    simulate(int(sys.argv[2]), lines=20000).save(sys.argv[1])
