"""A week and an hour of the continuous profiles of a 64-core node, for the benchmark.

Five minutes are generated. All others are hard links to them, so only their names are right.
"""
import itertools
import os
import random
import sys
from pathlib import Path

from support.history import KERNEL_TEXT, SECOND, Minute, file_name, make_folder, utc

CPUS, RATE = 64, 19
# The first is the job that the benchmark asks for.
CPUS_BY_JOB = {1001: 16, 1002: 16, 1003: 8, 1004: 8, 1005: 8, 1006: 4, 1007: 2, 1008: 2}
FUNCTIONS, FUNCTION_BYTES, KERNEL_FUNCTIONS, PATHS = 3000, 512, 400, 4000
START = utc("2024-03-07 03:00:00")


class Program:
    """Its stacks branch off each other, and a few of them have most of the samples."""

    def __init__(self, dice, job):
        self.functions = [f"job{job}_part{index % 40}_routine{index}" for index in range(FUNCTIONS)]
        self.paths = [[self.call_site(dice) for _ in range(8)]]
        while len(self.paths) < PATHS:
            parent = dice.choice(self.paths)
            kept = parent[:dice.randint(max(min(len(parent), 45) - 6, 4), min(len(parent), 45))]
            self.paths.append(kept + [self.call_site(dice) for _ in range(dice.randint(1, 8))])
        dice.shuffle(self.paths)
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, PATHS + 1)))

    @staticmethod
    def call_site(dice):
        return FUNCTION_BYTES * dice.randrange(FUNCTIONS) + dice.randrange(8, FUNCTION_BYTES - 128)

    def stack(self, dice, base):
        leaf, *callers = reversed(dice.choices(self.paths, cum_weights=self.weights)[0])
        return [base + leaf + 4 * dice.randrange(32), *(base + site for site in callers)]


def write_minute(dice, start, programs, folder):
    file, processes = Minute(start, uptime=start - START + 10**6), []
    file.kernel([f"kernel_function{index}" for index in range(KERNEL_FUNCTIONS)], 64)
    for job, cpus in CPUS_BY_JOB.items():
        cgroup = f"/system.slice/slurmstepd.scope/job_{job}"
        file.job(cgroup, manager="slurm", kind="job", id=job, user=f"user{job}")
        for _ in range(cpus):
            pid = 20000 + len(processes)
            base = random.Random(pid).randrange(0x550000000, 0x560000000) << 12
            file.comm(pid, f"solver{job}")
            file.binary(pid, base, f"/absent/solver{job}", b"%20d" % job, programs[job].functions,
                        FUNCTION_BYTES)
            processes.append((pid, base, programs[job], f"{cgroup}/step_0/user/task_0"))
    for tick in range(60 * RATE):
        for cpu, (pid, base, program, cgroup) in enumerate(processes):
            kernel = [KERNEL_TEXT + 64 * dice.randrange(40 * level, 40 * level + 40 // level) + 8
                      for level in range(1, dice.randint(4, 9))] if dice.random() < 0.1 else ()
            time = start * SECOND + (tick * CPUS + cpu) * SECOND // (RATE * CPUS)
            file.take(time, pid, program.stack(dice, base), cgroup, kernel, SECOND // RATE, cpu=cpu)
    return file.write(folder, level=9)


def main(folder):
    dice = random.Random(1)
    programs = {job: Program(dice, job) for job in CPUS_BY_JOB}
    real = [write_minute(dice, START + 60 * index, programs, folder / "real") for index in range(5)]
    for name, first in ("hour", -30), ("week", 30 - 7 * 24 * 60):
        make_folder(folder / name)
        for minute in range(first, 30):
            path = folder / name / file_name(START + 60 * minute, "node1")
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(real[minute % 5], path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
