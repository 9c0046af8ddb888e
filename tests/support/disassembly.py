"""Reading what objdump and sonde annotate say about the same code."""
import re
from dataclasses import dataclass

from support.tools import need, run

LINE = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
TARGET = re.compile(r"[\s,]([0-9a-f]+) <[^>]*>(\s+//.*)?$")

CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
# objdump's mnemonics for the transfers that can be direct, written apart from sonde's tables.
DIRECT = {
    "x86-64": r"((bnd|notrack|data16|rex\.W|addr32|cs|ds) )*(j|call|loop|xbegin)",
    "i386": r"((bnd|notrack|addr16|cs|ds) )*(j|call|loop|xbegin)",
    "arm64": r"(b|bl|b\.\w+|[ct]bn?z)\s",
    "arm": rf"((b|bl|blx){CONDITION}?(\.[nw])?|cbn?z)\s",
    "riscv64": r"(j|jal|jalr|jr|b(eq|ne|lt|le|gt|ge)[uz]?)\s",
    "ppc64le": r"b",
    "s390x": r"(j(?!g?nop)|bras|brc|brx|cl?g?[ri]j)",
}


@dataclass
class Agreement:
    """Counts, and for each the addresses at which the two differ."""
    boundaries: int
    other_boundaries: list
    targets: int
    other_targets: list
    # Those of the other targets that both give.
    conflicting_targets: list


def objdump(path, *flags):
    """{address: text} for all of the code."""
    listing = run(need("objdump"), "-dz", "--no-show-raw-insn", *flags, path).stdout
    return {int(address, 16): text.strip() for address, text in LINE.findall(listing)}


def by_address(functions):
    return {int(instruction["address"], 16): instruction
            for function in functions for instruction in function["instructions"]}


def compare_with_objdump(path, functions):
    """Compares the bytes that `functions` cover."""
    direct = re.compile(DIRECT[functions[0]["arch"]])
    ours, everything = by_address(functions), objdump(path)
    covered = {start + offset for start, instruction in ours.items()
               for offset in range(instruction["size"])}
    theirs = {address: text for address, text in everything.items() if address in covered}
    assert len(theirs) > 0.95 * len(everything), "only padding is in no function"

    our_targets = {address: int(instruction["target"], 16)
                   for address, instruction in ours.items() if "target" in instruction}
    their_targets = {address: int(target[1], 16) for address, text in theirs.items()
                     if direct.match(text) and (target := TARGET.search(text))
                     and "*" not in text.split("<")[0]}
    jumps = our_targets.keys() | their_targets.keys()
    other = sorted(at for at in jumps if our_targets.get(at) != their_targets.get(at))
    return Agreement(len(theirs), sorted(ours.keys() ^ theirs.keys()), len(jumps), other,
                     [at for at in other if at in our_targets and at in their_targets])
