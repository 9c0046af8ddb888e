"""Debian's kernels, each with the few modules that the devices and the tests load."""
import lzma
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import GuestError, initramfs, packages
from .architectures import Architecture
from .cache import cached

MODULES = ("virtio_pci", "virtio_console", "virtio_net", "brd", "dummy", "loop")


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path


def numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def choose_package(names: list[str], arch: Architecture, version: str) -> str:
    """The newest plain kernel whose release starts with `version`."""
    plain = re.compile(rf"linux-image-(\d+\.\d+\.\d+(?:-\d+|\+[\w.]+))-{arch.kernel_flavour}")
    releases = {match[1]: match[0] for match in map(plain.fullmatch, names) if match}
    ordered = sorted(releases, key=numbers_in)
    matching = [release for release in ordered if re.match(rf"{re.escape(version)}\b", release)]
    if not matching:
        raise GuestError(f"Debian has no kernel {version} for {arch.name}; "
                         f"it has {', '.join(ordered)}")
    return releases[matching[-1]]


def module_name(file_name: str) -> str:
    return file_name.partition(".")[0].replace("-", "_")


def add_modules(archive: initramfs.Archive, root: Path) -> None:
    """Adds MODULES and what they need, uncompressed since the device is slow to do that."""
    release = next(root.glob("**/lib/modules/*"))
    files = {module_name(path.name): path for path in release.rglob("*.ko*")}
    needs: dict[str, list[str]] = {}

    def add(name: str) -> list[str]:
        if name not in needs:
            data = files[name].read_bytes()
            if files[name].suffix == ".xz":
                data = lzma.decompress(data)
            archive.add_file(f"/lib/modules/{release.name}/kernel/{name}.ko", data)
            direct = re.findall(rb"\0depends=([^\0]*)", data)[0].decode().split(",")
            needs[name] = [need for other in direct if other for need in add(module_name(other))]
        return [name, *needs[name]]

    for name in MODULES:
        if name in files:  # Otherwise it is built in.
            add(name)
    table = "".join(f"kernel/{name}.ko:{''.join(f' kernel/{need}.ko' for need in needed)}\n"
                    for name, needed in needs.items())
    archive.add_file(f"/lib/modules/{release.name}/modules.dep", table.encode())
    archive.copy(f"/lib/modules/{release.name}/modules.builtin", release / "modules.builtin")
    archive.copy(f"/boot/config-{release.name}", root / f"boot/config-{release.name}")


def kernel(arch: Architecture, version: str) -> Kernel:
    if not re.fullmatch(r"\d+\.\d+[\w.+-]*", version):
        raise GuestError(f"'{version}' is not a kernel version such as 6.12 or 6.12.100")

    def fill(folder: Path) -> None:
        with packages.apt_for(arch) as apt:
            name = choose_package(apt.names("linux-image-"), arch, version)
            package = apt.download([name])[name]
        root = folder / "package"
        packages.unpack(package, root)
        next(root.glob("boot/vmlinuz-*")).rename(folder / "image")
        with initramfs.appending_to(folder / "modules.cpio") as archive:
            add_modules(archive, root)
        shutil.rmtree(root)

    folder = cached(f"kernel-{arch.name}-{version}", MODULES, fill)
    return Kernel(folder / "image", folder / "modules.cpio")
