"""Every sample as text, beside perf script."""
from harness import Command, compare, print_serial_share, reference_recording


def main() -> None:
    command: Command = ["script", "-i", reference_recording("fp.data"), "--no-inline"]
    compare("script", command, {"perf": (["perf", *command], 12)})
    print_serial_share(command)
