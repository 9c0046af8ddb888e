"""Comparing the attributes that sonde makes with those that `perf stat -vv` prints."""
import re

from support.tools import ROOT

INTERNAL_HEADERS = (f"-I{ROOT}/src", f"-I{ROOT}/include")

# exclude_guest is apart: its default has changed between versions of perf.
COMPARED = ("type", "config", "config1", "config2", "bp_type", "exclude_user", "exclude_kernel",
            "exclude_hv", "exclude_idle", "exclude_host", "pinned", "exclusive", "precise_ip")


def compared(event):
    return {field: event.get(field, 0) for field in COMPARED}


def first_perf_attribute(verbose_output):
    assert "perf_event_attr:" in verbose_output, verbose_output
    block = verbose_output.split("perf_event_attr:")[1].split("-----")[0]
    # A union is printed as "{ bp_addr, config1 }".
    fields = re.findall(r"(\w+)(?: })? +(0x[0-9a-f]+|\d+)\b", block)
    return compared({name: int(value, 0) for name, value in fields})
