"""Go's reader of pprof files."""
import re

from support.tools import need, run


def pprof(*arguments):
    return run(need("go"), "tool", "pprof", *arguments).stdout


def totals_by_function(path, sample_type, *flags):
    """Each function's own weight, where that is not zero."""
    table = pprof("-top", "-nodefraction=0", "-unit=ns" if sample_type == "cpu" else "-unit=count",
                  f"-sample_index={sample_type}", *flags, path)
    rows = re.findall(r"^ *([1-9]\d*)\w* +(?:\S+ +){4}(.*?)(?: \((?:partial-)?inline\))?$",
                      table.partition(" flat%")[2], re.M)
    return {name: int(weight) for weight, name in rows}
