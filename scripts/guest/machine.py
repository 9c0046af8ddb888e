"""Boots a device, whose init runs one command and sends back its output and status."""
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import HERE, GuestError, initramfs, kernels
from .architectures import Architecture

# Serial ports in the order that init expects. Each writes to a file of its name.
PORTS = ("stdout", "stderr", "status")

# The self-tests and the mitigations only cost time here. On arm64, KASLR turns page-table isolation
# back on, which empties the emulator's TLB at every system call. A panic ends the emulator. On a
# busy host, x86 would miss its first timer interrupts and conclude that the timer is broken.
KERNEL_ARGUMENTS = "quiet panic=-1 cryptomgr.notests mitigations=off kpti=0 no_timer_check"

POLL_SECONDS = 0.05
CONSOLE_LINES_SHOWN = 40


@contextmanager
def background(command: Sequence[str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that ends with the block, or with this program however that ends."""
    with log.open("wb") as output:
        process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command],
                                   stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Machine:
    def __init__(self, arch: Architecture, kernel: kernels.Choice, folder: Path) -> None:
        self.arch = arch
        self.kernel = kernels.kernel(arch, kernel)
        self.folder = folder
        for name in (*PORTS, "console"):
            (folder / name).touch()

    @contextmanager
    def filling_root(self, userland: Path, put: Sequence[Path],
                     command: Sequence[str]) -> Iterator[initramfs.Archive]:
        """Writes the root file system, to which the block adds files of its own."""
        names = [path.name for path in put]
        for name in names:
            if names.count(name) > 1:
                raise GuestError(f"two of the files to put are named {name}")
        root = self.folder / "root.cpio"
        shutil.copyfile(userland, root)
        with root.open("ab") as output:
            output.write(self.kernel.modules.read_bytes())
        with initramfs.appending_to(root) as archive:
            archive.add_file("/init", (HERE / "init").read_bytes(), 0o755)
            archive.add_link("/bin/sh", "busybox")
            archive.add_file("/etc/command", f"exec {shlex.join(command)}\n".encode(
                errors="surrogateescape"))
            archive.add_folder("/work", 0o777)
            for path in put:
                archive.copy(f"/work/{path.name}", path)
            yield archive

    def emulator_command(self, skip_idle_time: bool) -> list[str]:
        folder = str(self.folder).replace(",", ",,")
        command = [
            *self.arch.emulator.split(), "-accel", "tcg", "-m", "1024",
            "-cpu", self.arch.cpu, "-smp", str(self.arch.cpu_count),
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-kernel", str(self.kernel.image), "-initrd", f"{self.folder}/root.cpio",
            "-append", f"console={self.arch.console} {KERNEL_ARGUMENTS}",
            "-serial", f"file:{self.folder}/console",
            # Without ioeventfd a write is done when it returns, so the status arrives last.
            "-device", f"virtio-serial-pci,ioeventfd=off,max_ports={len(PORTS) + 1}",
        ]
        for number, port in enumerate(PORTS, start=1):
            command += ["-chardev", f"file,id={port},path={folder}/{port}",
                        "-device", f"virtserialport,chardev={port},nr={number}"]
        if self.arch.counts_instructions:
            command += ["-icount", f"shift=0,sleep={'off' if skip_idle_time else 'on'}"]
        return command

    @contextmanager
    def running(self, *options: str, skip_idle_time: bool) -> Iterator[None]:
        command = [*self.emulator_command(skip_idle_time), *options]
        with background(command, self.folder / "emulator") as self.emulator:
            yield

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while True:
            stopped = self.emulator.poll() is not None
            if condition():
                return
            if stopped:
                console = self.read("console").splitlines()[-CONSOLE_LINES_SHOWN:]
                raise GuestError("\n".join(["the device stopped early. Its last words:", *console,
                                            self.read("emulator")]).strip())
            time.sleep(POLL_SECONDS)


@contextmanager
def prepared(arch: Architecture, kernel: kernels.Choice) -> Iterator[Machine]:
    with tempfile.TemporaryDirectory(prefix="sonde-guest-") as folder:
        yield Machine(arch, kernel, Path(folder))
