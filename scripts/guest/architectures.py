"""What differs between the devices."""
from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    debian: str
    triplet: str
    kernel_flavour: str
    emulator: str
    cpu: str
    console: str
    counts_instructions: bool
    cpu_count: int = 2
    # Where few tests run, compiling sonde takes longer than running it.
    optimisation: str = "-O0"


ARCHITECTURES = {arch.name: arch for arch in (
    Architecture(
        name="arm64", debian="arm64", triplet="aarch64-linux-gnu", kernel_flavour="arm64",
        emulator="qemu-system-aarch64 -M virt", cpu="cortex-a72,pmu=on",
        console="ttyAMA0", counts_instructions=True, optimisation="-O2",
    ),
    Architecture(
        name="armhf", debian="armhf", triplet="arm-linux-gnueabihf", kernel_flavour="armmp",
        # Without LPAE the kernel cannot reach a PCI bus that lies above 4 GiB.
        emulator="qemu-system-arm -M virt,highmem=off", cpu="cortex-a15",
        console="ttyAMA0", counts_instructions=True,
        # With instruction counting on, two of these CPUs can wait for each other for ever.
        cpu_count=1,
    ),
    Architecture(
        name="x86-64", debian="amd64", triplet="x86_64-linux-gnu", kernel_flavour="amd64",
        emulator="qemu-system-x86_64 -M q35", cpu="max,la57=off",
        console="ttyS0", counts_instructions=False,
    ),
)}
