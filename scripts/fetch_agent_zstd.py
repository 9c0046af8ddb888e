"""usage: fetch_agent_zstd.py FOLDER

Links FOLDER/zstd-ARCH to Debian's libzstd for each architecture other than the host's.
"""
import sys
from pathlib import Path

from guest import GuestError, output_of, packages
from guest.architectures import ARCHITECTURES


def main(folder: Path) -> None:
    host = output_of("dpkg", "--print-architecture").strip()
    folder.mkdir(parents=True, exist_ok=True)
    for arch in ARCHITECTURES.values():
        link = folder / f"zstd-{arch.name}"
        if arch.debian == host or link.exists():
            continue
        link.unlink(missing_ok=True)
        link.symlink_to(packages.unpacked("zstd", arch, ["libzstd-dev"]) / "usr/")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (GuestError, OSError) as error:
        print(f"Agents for other architectures may not compress: {error}", file=sys.stderr)
