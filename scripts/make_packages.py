"""./dev package: the Debian package, and tarballs and images that bring their libraries along."""
import argparse
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import oci_archive
from guest import PROJECT, GuestError, cross, host, output_of, packages
from guest.architectures import ARCHITECTURES, Architecture

BUILD = PROJECT / "build"
OUTPUT = BUILD / "packages"
KINDS = ("deb", "x86-64", "arm64", "image-x86-64", "image-arm64")

LINKED_PACKAGES = ("libdw1", "libdeflate0", "libzstd1", "liblzma5", "libgcc-s1")

# As packaging/exporter/daemonset.yaml has it.
IMAGE_NAME = "localhost/sonde:latest"
# The exporter disassembles nothing, and LLVM is several times as large as all the rest.
NOT_IN_IMAGE = "libLLVM"


def loaded_libraries(arch: Architecture) -> dict[str, str]:
    """The package of each soname, leaving out those that Debian lacks for `arch`."""
    text = (PROJECT / "packaging/loaded-libraries.txt").read_text()
    with packages.apt_for(arch) as apt:
        known = set(apt.names("lib"))
    return {soname: package for soname, package in re.findall(r"^(lib\S+) +(\S+)", text, re.M)
            if package in known}


def copy_libraries(arch: Architecture, root: Path, program: Path, loaded: Iterable[str],
                   folder: Path) -> None:
    """Copies from `root` what `program` links to and loads, and all that those link to."""
    installed = {path.name: path for path in root.glob(f"**/{arch.triplet}/*.so*")}

    def copy_with_needs(name: str) -> None:
        if not (folder / name).exists():
            shutil.copy(installed[name], folder)
            copy_needs(folder / name)

    def copy_needs(path: Path) -> None:
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", path)):
            copy_with_needs(name)

    copy_needs(program)
    # The C library itself loads libgcc_s, to cancel threads.
    for name in (*loaded, "libgcc_s.so.1"):
        copy_with_needs(name)


def copy_licences(root: Path, folder: Path) -> None:
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for notice in root.glob("usr/share/doc/*/copyright"):
        shutil.copy(notice, folder / notice.parent.name)


def bundle_libraries(arch: Architecture, runtime: Path) -> None:
    loaded = loaded_libraries(arch)
    root = packages.unpacked("runtime", arch, [*LINKED_PACKAGES, *loaded.values()])
    copy_libraries(arch, root, runtime / "sonde", loaded, runtime)
    (loader,) = runtime.glob("ld-linux*")
    (runtime / "ld.so").symlink_to(loader.name)
    copy_licences(root, runtime / "licences")


def build_for(arch: Architecture, target: str) -> Path:
    folder = BUILD / f"tarball-{arch.name}"
    cross.configure(arch, folder, "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -DNDEBUG")
    output_of("ninja", "--quiet", "-C", folder, target)
    return folder


def package_name(arch: Architecture) -> str:
    return f"sonde-{output_of(BUILD / 'sonde', '--version').split()[1]}-{arch.name}"


def make_tarball(arch: Architecture) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / package_name(arch)
        output_of("cmake", "--install", build_for(arch, "all"), "--prefix", prefix, "--strip")
        shutil.copytree(BUILD / "man1", prefix / "share/man/man1")
        (prefix / "libexec/sonde").mkdir(parents=True)
        for agent in BUILD.glob("agents/sonde-agent-*"):
            shutil.copy(agent, prefix / "libexec/sonde")

        (prefix / "runtime").mkdir()
        (prefix / "bin/sonde").rename(prefix / "runtime/sonde")
        shutil.copy(PROJECT / "packaging/run-bundled", prefix / "bin/sonde")
        bundle_libraries(arch, prefix / "runtime")
        output_of("tar", "--create", "--gzip", "--owner=0", "--group=0", "--directory", scratch,
                  "--file", OUTPUT / f"{prefix.name}.tar.gz", prefix.name)


def made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def add_program(arch: Architecture, root: Path, program: Path, loaded: Iterable[str],
                image: Path) -> None:
    """Puts a program in an image, with its libraries from `root` where its loader looks."""
    output_of(f"{arch.triplet}-strip", program, "-o", made(image / "usr/bin") / program.name)
    libraries = made(image / "usr/lib" / arch.triplet)
    copy_libraries(arch, root, program, loaded, libraries)
    headers = output_of("env", "LC_ALL=C", "readelf", "--segments", program)
    ((folder, loader),) = re.findall(r"interpreter: /(\w+)/(.*)\]", headers)
    (made(image / folder) / loader).symlink_to(f"../usr/lib/{arch.triplet}/{loader}")


def write_image(arch: Architecture, program: Path, path: Path) -> None:
    loaded = {soname: package for soname, package in loaded_libraries(arch).items()
              if not soname.startswith(NOT_IN_IMAGE)}
    root = packages.unpacked("image", arch, [*LINKED_PACKAGES, *loaded.values(), "ca-certificates"])
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch)
        add_program(arch, root, program, loaded, image)
        authorities = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
        (made(image / "etc/ssl/certs") / "ca-certificates.crt").write_bytes(
            b"".join(authority.read_bytes().rstrip() + b"\n" for authority in authorities))
        copy_licences(root, image / "usr/share/licences")
        shutil.copy(PROJECT / "LICENSE", image / "usr/share/licences/sonde")
        made(image / "tmp")
        oci_archive.write(path, image, IMAGE_NAME, {"os": "linux", "architecture": arch.debian},
                          {"Entrypoint": ["sonde"], "Env": ["PATH=/usr/bin"]})


def make_image(arch: Architecture) -> None:
    # On the image's own release and architecture, there is no need to build again.
    is_native = (platform.freedesktop_os_release().get("VERSION_CODENAME") == packages.RELEASE
                 and arch == host.architecture())
    folder = BUILD if is_native else build_for(arch, "sonde")
    write_image(arch, folder / "sonde", OUTPUT / f"{package_name(arch)}.oci.tar")


def make_deb() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch)
        for package in Path(scratch).glob("*.deb"):
            shutil.copy(package, OUTPUT)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev package")
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}")
    kinds = parser.parse_args().kinds or KINDS
    if not set(kinds) <= set(KINDS):
        parser.error(f"the kinds are {', '.join(KINDS)}")
    OUTPUT.mkdir(exist_ok=True)
    try:
        for kind in kinds:
            if kind == "deb":
                make_deb()
            elif kind.startswith("image-"):
                make_image(ARCHITECTURES[kind.removeprefix("image-")])
            else:
                make_tarball(ARCHITECTURES[kind])
    except GuestError as error:
        print(f"package: {error}", file=sys.stderr)
        return 1
    print(*sorted(OUTPUT.iterdir()), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
