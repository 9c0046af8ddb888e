#!/usr/bin/env python3
"""Rewrites src/arch/syscall_tables.inc from the UAPI headers of the newest kernel in Debian."""
import re
from pathlib import Path

from guest import packages
from guest.architectures import ARCHITECTURES

OUTPUT = Path(__file__).resolve().parent.parent / "src/arch/syscall_tables.inc"

# In the order of the columns in src/arch/syscalls.c.
HEADERS = [["x86/asm/unistd_64.h"], ["x86/asm/unistd_32.h"], ["arm64/asm/unistd_64.h"],
           ["arm/asm/unistd-eabi.h", "arm/asm/unistd.h"], ["riscv/asm/unistd_64.h"],
           ["powerpc/asm/unistd_64.h"], ["s390/asm/unistd_64.h"]]
CALL = re.compile(r"^#define __(ARM_)?NR_([a-z_]\w*)\s+(?:\(\w+ ?\+ ?)?(\d+)\)?$", re.M)
ARM_PRIVATE_BASE = 0xf0000


def read_calls(paths: list[Path]) -> dict[str, int]:
    return {name: int(number) + (ARM_PRIVATE_BASE if is_private else 0)
            for path in paths for is_private, name, number in CALL.findall(path.read_text())}


def main() -> None:
    root = packages.unpacked("uapi", ARCHITECTURES["x86-64"], ["linux-libc-dev"], packages.NEWEST)
    uapi, include = root / "usr/lib/linux/uapi", root / "usr/include"
    columns = [read_calls([uapi / name for name in names]) for names in HEADERS]
    errors = "".join((include / "asm-generic" / name).read_text()
                     for name in ("errno-base.h", "errno.h"))
    release = ".".join(re.findall(r"(?:MAJOR|PATCHLEVEL) (\d+)",
                                  (include / "linux/version.h").read_text()))
    lines = [f"/* Made by scripts/{Path(__file__).name} from the headers of Linux {release}. */",
             "", "static const struct numbered_call calls[] = {"]
    for name in sorted(set().union(*columns)):
        numbers = ", ".join(str(column.get(name, -1)) for column in columns)
        lines.append(f'\t{{ "{name}", {{ {numbers} }} }},')
    lines += ["};", "", "static const char error_names[][ERROR_NAME_BYTES] = {"]
    lines += [f'\t[{number}] = "{name}",'
              for name, number in re.findall(r"^#define\s+(E\w+)\s+(\d+)", errors, re.M)]
    OUTPUT.write_text("\n".join([*lines, "};", ""]))


if __name__ == "__main__":
    main()
