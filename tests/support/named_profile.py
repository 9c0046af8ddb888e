"""Recordings whose functions have names, with no program having run."""
from pathlib import Path

from support import perfdata
from support.tools import need, run

MS = 1_000_000


def profile(path, counts, period=MS, config=0, lost=0, **options):
    """A recording of {"caller;callee": samples}, with a program and addresses of its own."""
    names = sorted({name for stack in counts for name in stack.split(";")})
    Path(f"{path}.s").write_text(f".skip {len(path) * 64}\n" + "".join(
        f'.type "{name}", @function\n"{name}": .skip 16\n.size "{name}", 16\n' for name in names))
    run(need("clang"), "--target=x86_64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-Ttext=0x401000,-e,0", f"{path}.s", "-o", f"{path}.elf")
    recording = perfdata.Recording().event(config=config)
    recording.comm(1, path)
    recording.mmap(1, 0x401000, 0x1000, str(Path(f"{path}.elf").resolve()), offset=0x1000)
    for stack, count in counts.items():
        chain = [0x401008 + len(path) * 64 + 16 * names.index(name)
                 for name in reversed(stack.split(";"))]
        for _ in range(count):
            recording.sample(1, chain[0], 1, period, [perfdata.CONTEXT_USER, *chain])
    if lost:
        recording.lost(lost, 2)
    return recording.save(path, **options)
