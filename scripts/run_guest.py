"""The command line of ./dev guest."""
import argparse
import dataclasses
import signal
import subprocess
import sys
from pathlib import Path

from guest import GuestError, bare, cross, debian, equipped, kernels
from guest.architectures import ARCHITECTURES

USAGE = """
  ./dev guest run  [OPTION]... -- COMMAND...
  ./dev guest cc   [--arch A] ARGS...
  ./dev guest with [OPTION]... -- COMMAND...
  ./dev guest debian [OPTION]... -- COMMAND..."""


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Returns the options, and the arguments that are the compiler's."""
    parser = argparse.ArgumentParser(prog="./dev guest", usage=USAGE)
    calls = parser.add_subparsers(dest="call", required=True, prog="./dev guest")
    run = calls.add_parser("run", help="run COMMAND on a device that has sonde and perf")
    cc = calls.add_parser("cc", help="compile for the device, against libsonde",
                          add_help=False, allow_abbrev=False)
    beside = calls.add_parser("with", help="run COMMAND here, beside a bare device")
    full = calls.add_parser("debian", help="run COMMAND here, beside a device with a full Debian")
    full.add_argument("--release", choices=debian.RELEASES, default=debian.RELEASES[0])
    for call in (run, cc, beside):
        call.add_argument("--arch", choices=ARCHITECTURES, default="arm64")
    for call in (run, beside, full):
        call.add_argument("--kernel", default="6.1", metavar="V",
                          help="a series such as 6.12, a release such as 6.12.100, or newest")
        call.add_argument("--module", action="append", default=[], metavar="NAME",
                          help="a kernel module for modprobe to find, with those that it needs")
        call.add_argument("command", nargs="+", metavar="COMMAND")
    for call in (run, beside):
        call.add_argument("--cpu", metavar="MODEL", help="as for QEMU's -cpu")
        call.add_argument("--put", action="append", default=[], type=existing_path, metavar="FILE",
                          help="a file or folder to copy to /work on the device")
    options, rest = parser.parse_known_args()
    if rest and options.call != "cc":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options, rest


def main() -> int:
    options, compiler_arguments = parse_arguments()
    # As an exception, a signal stops the emulator and removes its files on the way out.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        if options.call == "cc":
            return cross.compile_program(ARCHITECTURES[options.arch], compiler_arguments)
        kernel = kernels.Choice(options.kernel, tuple(options.module))
        if options.call == "debian":
            return debian.run_beside(options.release, kernel, options.command)
        arch = ARCHITECTURES[options.arch]
        arch = dataclasses.replace(arch, cpu=options.cpu or arch.cpu)
        call = equipped.run if options.call == "run" else bare.run_beside
        return call(arch, kernel, options.put, options.command)
    except (GuestError, OSError, subprocess.SubprocessError) as error:
        print(f"guest: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
