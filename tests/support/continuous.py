"""Reading the files of `sonde exporter --profile-dir` one by one, as ordinary recordings."""
import re
import struct

from support.runtimes import stacks

FACT = re.compile(rb"sonde v1job\0([^\0]*)\0")


def files_in(folder):
    return sorted(folder.glob("*/*/*.data"))


def stacks_in(sonde, folder, *flags):
    return [stack for path in files_in(folder) for stack in stacks(sonde, "-i", path, *flags)]


def jobs_in(path):
    """Each job's labels, by its cgroup."""
    jobs = (dict(line.split("=", 1) for line in fact.decode().splitlines())
            for fact in FACT.findall(path.read_bytes()))
    return {labels["cgroup"]: labels for labels in jobs}


def is_finished(path):
    """Whether its header gives the size of its data."""
    return struct.unpack_from("<Q", path.read_bytes(), 48) != (0,)
