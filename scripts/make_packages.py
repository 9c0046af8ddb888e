"""./dev package: the Debian package, and tarballs that bring every library with them."""
import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from guest import PROJECT, GuestError, cross, output_of, packages
from guest.architectures import ARCHITECTURES, Architecture

BUILD = PROJECT / "build"
OUTPUT = BUILD / "packages"
KINDS = ("deb", "x86-64", "arm64")

LINKED_PACKAGES = ("libdw1", "libdeflate0", "libzstd1", "liblzma5", "libgcc-s1")


def loaded_libraries(arch: Architecture) -> dict[str, str]:
    """The package of each soname, leaving out those that Debian lacks for `arch`."""
    text = (PROJECT / "packaging/loaded-libraries.txt").read_text()
    with packages.apt_for(arch) as apt:
        known = set(apt.names("lib"))
    return {soname: package for soname, package in re.findall(r"^(lib\S+) +(\S+)", text, re.M)
            if package in known}


def bundle_libraries(arch: Architecture, runtime: Path) -> None:
    loaded = loaded_libraries(arch)
    root = packages.unpacked("runtime", arch, [*LINKED_PACKAGES, *loaded.values()])
    installed = {path.name: path for path in root.glob(f"**/{arch.triplet}/*.so*")}

    def copy_with_needs(name: str) -> None:
        if not (runtime / name).exists():
            shutil.copy(installed[name], runtime)
            copy_needs(runtime / name)

    def copy_needs(path: Path) -> None:
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", path)):
            copy_with_needs(name)

    copy_needs(runtime / "sonde")
    # The C library itself loads libgcc_s, to cancel threads.
    for name in (*loaded, "libgcc_s.so.1"):
        copy_with_needs(name)
    (loader,) = runtime.glob("ld-linux*")
    (runtime / "ld.so").symlink_to(loader.name)

    (runtime / "licences").mkdir()
    for notice in root.glob("usr/share/doc/*/copyright"):
        shutil.copy(notice, runtime / "licences" / notice.parent.name)
    shutil.copytree("/usr/share/common-licenses", runtime / "licences/common-licenses")


def make_tarball(arch: Architecture) -> None:
    version = output_of(BUILD / "sonde", "--version").split()[1]
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / f"sonde-{version}-{arch.name}"
        folder = BUILD / f"tarball-{arch.name}"
        cross.configure(arch, folder, "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -DNDEBUG")
        output_of("ninja", "--quiet", "-C", folder)
        output_of("cmake", "--install", folder, "--prefix", prefix, "--strip")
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
            else:
                make_tarball(ARCHITECTURES[kind])
    except GuestError as error:
        print(f"package: {error}", file=sys.stderr)
        return 1
    print(*sorted(OUTPUT.iterdir()), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
