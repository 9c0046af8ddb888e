"""How the source files depend on each other, and what they call their types."""
import graphlib
import re
from collections import defaultdict

from support.tools import ROOT, run


def test_no_files_call_each_other_in_a_circle():
    objects = {}
    for target in (ROOT / "build/asan/src/CMakeFiles").glob("sonde_[oc]*.dir"):
        for path in target.rglob("*.c.o"):
            name = str(path.relative_to(target)).removesuffix(".c.o")
            if (ROOT / f"src/{name}.c").exists():
                objects[str(path)] = name
    homes, uses = {}, defaultdict(set)
    for line in run("nm", "--print-file-name", "--extern-only", *objects).stdout.splitlines():
        path, rest = line.rsplit(":", 1)
        *_, kind, symbol = rest.split()
        if kind == "T":
            homes[symbol] = objects[path]
        elif kind == "U":
            uses[objects[path]].add(symbol)
    calls = {name: {homes[symbol] for symbol in symbols if symbol in homes} - {name}
             for name, symbols in uses.items()}
    assert "replay/resolver" in calls["views/profile/tally"] & calls["replay/sample_stream"]
    graphlib.TopologicalSorter(calls).prepare()


def test_no_two_headers_define_a_type_of_one_name():
    homes = defaultdict(list)
    for path in (ROOT / "src").rglob("*.h"):
        for name in re.findall(r"^(?:struct|enum|union) (\w+) \{", path.read_text(), re.M):
            homes[name].append(str(path.relative_to(ROOT)))
    assert homes["record"] == ["src/perfdata/record.h"]
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
