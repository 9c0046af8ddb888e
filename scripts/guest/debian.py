"""The device of ./dev guest debian, which boots a full Debian with systemd, Slurm and Podman."""
import dataclasses
import os
import shutil
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from . import HERE, GuestError, host, kernels, machine, output_of, packages, userland
from .architectures import ARCHITECTURES, Architecture
from .cache import cached

RELEASES = ("trixie", packages.TESTING)

BASE = ("?essential", "apt")
PACKAGES = (
    "dbus", "dbus-user-session", "mount", "systemd-sysv",
    "ca-certificates", "curl", "procps", "python3",
    "munge", "slurm-client", "slurmctld", "slurmd",
    "catatonit", "crun", "podman", "uidmap",
    # The device has no network, so what sonde's package needs is there already.
    "libbpf1", "libcurl4t64", "libdebuginfod1t64", "libdeflate0", "libdw1t64", "libjansson4",
    "libmicrohttpd12t64",
)
MODULES = ("virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p", "overlay")


def disk(arch: Architecture, release: str) -> Path:
    """The packages' scripts run on the host's CPU, which is far quicker than the device's."""
    def fill(folder: Path) -> None:
        with packages.apt_for(arch, release) as apt:
            base = apt.download(BASE, release)
            archives = base | apt.download(BASE + PACKAGES, release)
        # The numbers keep the order in which apt would install them.
        for number, (name, archive) in enumerate(archives.items()):
            part = folder / ("base" if name in base else "rest")
            part.mkdir(exist_ok=True)
            shutil.copy(archive, part / f"{number:03}-{archive.name}")
        output_of(*(["sudo"] if os.geteuid() else []), HERE / "make-disk", folder)

    return cached(f"debian-{release}-{arch.name}", (BASE, PACKAGES), fill) / "disk"


def quoted(path: Path) -> str:
    return str(path).replace(",", ",,")


def run_beside(release: str, kernel: kernels.Choice, command: Sequence[str]) -> int:
    # Newer instructions are slower to emulate.
    arch = dataclasses.replace(ARCHITECTURES["x86-64"], cpu="Nehalem")
    if host.architecture().name != arch.name:
        raise GuestError("a device with a full Debian needs an x86-64 host")
    image = disk(arch, release)
    kernel = dataclasses.replace(kernel, modules=MODULES + kernel.modules)
    with machine.prepared(arch, kernel) as device:
        busybox = packages.unpacked("busybox", arch, ["busybox"])
        early = userland.image("early", busybox, arch, ["busybox"])
        with device.filling_root(early, put=(), command=()) as root:
            root.copy("/init", HERE / "init-debian")
            root.copy("/etc/run-requests", HERE / "run-requests")
            root.add_file("/etc/modules", "\n".join(["virtio_pci", *kernel.modules]).encode())

        shared = device.folder / "shared"
        shared.mkdir()
        os.mkfifo(device.folder / "requests.in")
        os.mkfifo(device.folder / "requests.out")
        with device.running(
                "-m", "2048", "-serial", f"pipe:{device.folder}/requests",
                "-drive", f"file={quoted(image)},format=raw,if=virtio,snapshot=on",
                "-virtfs", f"local,path={quoted(shared)},mount_tag=host,security_model=none",
                skip_idle_time=False):
            device.wait_until((shared / "ready").exists)
            # An emulator that has stopped stays in the process table until it is waited for.
            threading.Thread(target=device.emulator.wait, daemon=True).start()
            status = subprocess.call(command, env=os.environ | {
                "GUEST_SHELL": str(HERE / "request"),
                "GUEST_FOLDER": str(shared),
                "GUEST_PID": str(device.emulator.pid),
            })
    return status if status >= 0 else 128 - status
