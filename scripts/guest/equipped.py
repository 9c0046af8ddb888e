"""The device of ./dev guest run, which has sonde and perf."""
import sys
from collections.abc import Sequence
from pathlib import Path

from . import cross, kernels, machine, packages, userland
from .architectures import Architecture

# Programs, and the libraries that sonde and the test programs link to or load.
CONTENTS = (
    "busybox", "perf", "libbpf.so.?", "libcurl.so.?", "libdebuginfod.so.?", "libdw.so.?",
    "libgcc_s.so.?", "libmicrohttpd.so.??", "libncursesw.so.?", "libpfm.so.?",
    "libzstd.so.?", "libdeflate.so.?",
)


def su(arch: Architecture) -> Path:
    """Of Debian's two builds of BusyBox, only this one has su."""
    return packages.unpacked("su", arch, ["busybox-static"]) / "bin/busybox"


def relay_until_exit(device: machine.Machine) -> int:
    with (device.folder / "stdout").open("rb") as out, (device.folder / "stderr").open("rb") as err:
        def relay() -> bool:
            finished = device.read("status").endswith("\n")
            for source, stream in ((out, sys.stdout), (err, sys.stderr)):
                stream.buffer.write(source.read())
                stream.buffer.flush()
            return finished

        device.wait_until(relay)
    return int(device.read("status"))


def run(arch: Architecture, kernel: kernels.Choice, put: Sequence[Path],
        command: Sequence[str]) -> int:
    with machine.prepared(arch, kernel) as device:
        image = userland.image("equipped", cross.sysroot(arch), arch, CONTENTS)
        with device.filling_root(image, put, command) as root, cross.built(arch, "sonde") as build:
            root.copy("/bin/su", su(arch))
            root.copy("/usr/bin/sonde", build / "sonde")
        with device.running(skip_idle_time=True):
            return relay_until_exit(device)
