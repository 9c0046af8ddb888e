"""Builds sonde and other programs for a device."""
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import PROJECT, output_of, packages
from .architectures import Architecture
from .cache import locked

SYSROOT_PACKAGES = (
    "busybox", "libbpf-dev", "libc6-dev", "libcurl4-openssl-dev", "libdebuginfod-dev",
    "libdeflate-dev", "libdw-dev", "libelf-dev", "libiberty-dev", "libjansson-dev", "liblzma-dev",
    "libmicrohttpd-dev", "libncurses-dev", "libpfm4-dev", "libzstd-dev", "linux-perf", "zlib1g-dev",
)

# What the library needs: see cmake/dependencies.cmake.
LIBRARIES = ("-ldw", "-lelf", "-ldeflate", "-lzstd", "-lz", "-llzma", "-liberty", "-lm")

TOOLCHAIN = """\
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {processor})
set(CMAKE_SYSROOT "{root}")
set(CMAKE_C_COMPILER {triplet}-gcc)
set(CMAKE_C_FLAGS_INIT "{flags}")
set(CMAKE_LIBRARY_ARCHITECTURE {triplet})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{{PKG_CONFIG_SYSROOT_DIR}} "{root}")
set(ENV{{PKG_CONFIG_LIBDIR}} "{root}/usr/lib/{triplet}/pkgconfig:{root}/usr/share/pkgconfig")
"""


def sysroot(arch: Architecture) -> Path:
    only_here = ("libipt-dev",) if arch.debian == "amd64" else ()
    return packages.unpacked("sysroot", arch, SYSROOT_PACKAGES + only_here)


def sysroot_flags(arch: Architecture) -> list[str]:
    """Debian's cross compilers look at their own C library before that of the sysroot."""
    root = sysroot(arch)
    return [f"-B{root}/usr/lib/{arch.triplet}",
            f"-isystem{root}/usr/include/{arch.triplet}", f"-isystem{root}/usr/include"]


def configure(arch: Architecture, folder: Path, *options: str) -> None:
    text = TOOLCHAIN.format(processor=arch.triplet.partition("-")[0], root=sysroot(arch),
                            triplet=arch.triplet, flags=shlex.join(sysroot_flags(arch)))
    toolchain = folder / "toolchain.cmake"
    if (folder / "build.ninja").exists() and toolchain.exists() and toolchain.read_text() == text:
        return
    # CMake keeps the paths that it found in an earlier sysroot.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    toolchain.write_text(text)
    output_of("cmake", "-S", PROJECT, "-B", folder, "-G", "Ninja", "--toolchain", toolchain,
              "-DSONDE_AGENTS=OFF", *options)


@contextmanager
def built(arch: Architecture, target: str) -> Iterator[Path]:
    """Brings a target up to date and yields the build folder, which no one changes meanwhile."""
    folder = PROJECT / "build" / arch.name
    with locked(folder):
        configure(arch, folder, "-DSONDE_WERROR=ON",
                  f"-DCMAKE_C_FLAGS_RELWITHDEBINFO={arch.optimisation} -g1")
        output_of("ninja", "--quiet", "-C", folder, target)
        yield folder


def compile_program(arch: Architecture, arguments: list[str]) -> int:
    """libsonde is linked statically, so that the program is the only file to copy."""
    command = [f"{arch.triplet}-gcc", f"--sysroot={sysroot(arch)}", *sysroot_flags(arch),
               f"-I{PROJECT}/include", *(word for word in arguments if word != "-lsonde")]
    if {"-c", "-S", "-E"}.intersection(arguments):
        return subprocess.call(command)
    with built(arch, "sonde_internal") as folder:
        return subprocess.call([*command, f"-L{folder}", "-Wl,--as-needed", "-lsonde_internal",
                                *LIBRARIES])
