"""Emulated devices made from Debian's packages, with neither root nor KVM."""
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]


class GuestError(Exception):
    """A failure of the device or of making it, as opposed to one of the user's command."""


def output_of(*command: str | Path) -> str:
    """Runs a tool quietly. What it printed is shown only if it fails."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        raise GuestError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
