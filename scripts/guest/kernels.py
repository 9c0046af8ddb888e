"""Debian's kernels, each with the few modules that the devices and the tests load."""
import lzma
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import GuestError, initramfs, packages
from .architectures import Architecture
from .cache import cached

MODULES = ("virtio_pci", "virtio_console", "virtio_net", "brd", "dummy", "loop")


@dataclass(frozen=True)
class Choice:
    # "newest", a series or a release. A|B means A where Debian has it, and otherwise B.
    version: str
    # Those that are wanted besides MODULES.
    modules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path


def numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def find_release(arch: Architecture, version: str) -> tuple[str, str]:
    """The newest plain kernel whose release starts with `version`, and the suite that has it."""
    plain = re.compile(rf"linux-image-([\d.]+(?:-\d+|\+[\w.]+))-{arch.kernel_flavour}")
    prefixes = [rf"{re.escape(alternative)}\b" for alternative in version.split("|")]
    suites = [packages.RELEASE, packages.NEWEST]
    if version == "newest":
        prefixes, suites = [""], [packages.NEWEST]
    offered: list[str] = []
    for suite in suites:
        with packages.apt_for(arch, suite) as apt:
            releases = [match[1] for match in map(plain.fullmatch, apt.names("linux-image-"))
                        if match]
        for prefix in prefixes:
            if matching := [release for release in releases if re.match(prefix, release)]:
                return max(matching, key=numbers_in), suite
        offered += releases
    raise GuestError(f"Debian has no kernel {version} for {arch.name}; "
                     f"it has {', '.join(sorted(offered, key=numbers_in))}")


def module_name(file_name: str) -> str:
    return file_name.partition(".")[0].replace("-", "_")


def boot_file(root: Path, name: str) -> Path:
    """Newer packages keep these beside the modules, and copy them to /boot when installed."""
    return [*root.glob(f"boot/{name}-*"), *root.glob(f"usr/lib/modules/*/{name}")][0]


def add_modules(archive: initramfs.Archive, root: Path, names: Sequence[str]) -> None:
    """Adds modules and what they need, uncompressed since the device is slow to do that."""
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

    built_in = {module_name(Path(line).name)
                for line in (release / "modules.builtin").read_text().split()}
    for name in map(module_name, names):
        if name in files:
            add(name)
        elif name not in built_in:
            raise GuestError(f"Linux {release.name} has no module {name}")
    table = "".join(f"kernel/{name}.ko:{''.join(f' kernel/{need}.ko' for need in needed)}\n"
                    for name, needed in needs.items())
    archive.add_file(f"/lib/modules/{release.name}/modules.dep", table.encode())
    archive.copy(f"/lib/modules/{release.name}/modules.builtin", release / "modules.builtin")
    archive.copy(f"/boot/config-{release.name}", boot_file(root, "config"))


def kernel(arch: Architecture, choice: Choice) -> Kernel:
    version, modules = choice.version, MODULES + choice.modules
    if not re.fullmatch(r"newest|\d+\.\d+[\w.+|-]*", version):
        raise GuestError(f"'{version}' is not a kernel version such as 6.12, 6.12.100 or newest")

    def fill(folder: Path) -> None:
        release, suite = find_release(arch, version)
        with packages.apt_for(arch, suite) as apt:
            archives = apt.download([f"linux-image-{release}-{arch.kernel_flavour}"], suite)
        root = folder / "package"
        # Newer kernels come in several packages: the image, the modules and the configuration.
        for name, package in archives.items():
            if release in name:
                packages.unpack(package, root)
        boot_file(root, "vmlinuz").rename(folder / "image")
        with initramfs.appending_to(folder / "modules.cpio") as archive:
            add_modules(archive, root, modules)
        shutil.rmtree(root)

    inputs = modules
    if version == "newest":
        inputs += (packages.newest_version(arch, f"linux-image-{arch.kernel_flavour}"),)
    folder = cached(f"kernel-{arch.name}-{version}", inputs, fill)
    return Kernel(folder / "image", folder / "modules.cpio")
