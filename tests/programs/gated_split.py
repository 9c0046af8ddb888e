"""gated_split.c, in Python."""
import mmap
import sys
import time


def take_faults(count):
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    for _ in range(count):
        page[0] = 1
        page.madvise(mmap.MADV_DONTNEED)


def three_quarters(seconds):
    end = time.thread_time() + seconds * 0.75
    while time.thread_time() < end:
        for _ in range(50000):
            pass


def one_quarter(seconds):
    end = time.thread_time() + seconds * 0.25
    while time.thread_time() < end:
        for _ in range(50000):
            pass


def wait_at(gate):
    with open(gate, "rb") as pipe:
        pipe.read()


def main(gates, seconds, faults):
    wait_at(f"{gates}/start")
    take_faults(int(faults))
    three_quarters(float(seconds))
    one_quarter(float(seconds))
    wait_at(f"{gates}/end")


main(*sys.argv[1:])
