"""Recordings of ARM devices, annotated on the host."""
import re
from collections import Counter

import pytest

from support.disassembly import objdump

pytestmark = pytest.mark.device

# perf reads the addresses on the device, so the two counts share nothing but the file.
RECORD = """
sonde record -e %s -- ./inline_chain
perf script -F ip,sym -G | grep -E ' (outer|marker)$'
"""


@pytest.mark.parametrize("arch, name, event", [
    ("arm64", "arm64", "cycles:u -c 100003"), ("armhf", "arm", "cpu-clock:u -F 4000"),
])
def test_a_devices_recording(sonde, device, arch, name, event):
    program = device.cc("inline_chain.c", "-O1", "-g", "-no-pie", arch=arch)
    outcome = device.run({"": RECORD % event}, put=[program], fetch=["perf.data"], arch=arch)[""]
    addresses = Counter(int(line.split()[0], 16) for line in outcome.check().stdout.splitlines())
    assert addresses.total() > 100

    function = sonde.json("annotate", "-i", outcome.folder / "perf.data",
                          "--symfs", program.parent)["functions"][0]
    hot = {int(instruction["address"], 16): instruction
           for instruction in function["instructions"] if instruction["samples"]}
    assert (function["name"], function["arch"]) == ("outer", name)
    assert {address: instruction["samples"] for address, instruction in hot.items()} == addresses
    assert hot.keys() <= objdump(program).keys()

    hottest = max(function["lines"], key=lambda line: line["samples"])
    assert hottest["function"] == "inner" and re.search(r"sink \+= i|i\+\+", hottest["text"])
