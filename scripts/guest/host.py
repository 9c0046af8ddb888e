"""Programs for the host that are unpacked and never installed."""
from . import GuestError, output_of, packages
from .architectures import ARCHITECTURES, Architecture


def architecture() -> Architecture:
    name = output_of("dpkg", "--print-architecture").strip()
    for arch in ARCHITECTURES.values():
        if arch.debian == name:
            return arch
    raise GuestError(f"no packages are unpacked for a host of architecture {name}")


def newest_perf() -> tuple[str, ...]:
    """The command of Debian's newest perf, which needs a newer C library than the host may have."""
    arch = architecture()
    root = packages.unpacked("perf", arch, ["linux-perf"], packages.NEWEST)
    libraries = root / "usr/lib" / arch.triplet
    # Unlike LD_LIBRARY_PATH, the option does not reach the programs that perf starts.
    return (str(next(libraries.glob("ld-linux*"))), "--library-path", str(libraries),
            str(root / "usr/bin/perf"))
