"""The tutorial's steps, as they are written, lead to what it says."""
import os
import re
from pathlib import Path

import pytest

from support.manual import FENCED
from support.tools import ROOT, run


def edited(source, diff):
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] == sign)
                for sign in "-+")
    assert old in source
    return source.replace(old, new)


@pytest.mark.statistical
def test_the_tutorial(sonde_release, monkeypatch):
    monkeypatch.setenv("PATH", f"{sonde_release.path.parent}:{os.environ['PATH']}")
    source = Path("word_count.c")
    source.write_text((ROOT / "examples/word_count.c").read_text())
    printed = []
    for language, block in FENCED.findall((ROOT / "docs/tutorial.md").read_text()):
        if language == "diff":
            source.write_text(edited(source.read_text(), block))
        else:
            script = block.replace("compare", "compare --max-time 3")
            printed.append(run("sh", "-ec", script).stdout)

    _, flat, own, tree, lines, _, compared, _ = printed
    assert "strcmp" in re.search(r"Function\n(?:-.*\n)?(.*)", flat)[1]
    assert re.search(r"Function\n(-.*\n)? *[5-9]\d\.\d+%.* find_entry\n", own)
    assert re.search(r"(?s)main.*count_words.*find_entry.*strcmp", tree)
    assert "entry = entry->next" in lines
    assert re.search(r"(?s)The new command is faster.*strcmp", compared)
