"""The option strings that devlib gives to perf and simpleperf, as flags of `sonde remote`."""
from __future__ import annotations

import re
from dataclasses import dataclass, field

SCOPE = re.compile(r"-[Adgiqv]*[apCGt]|--(all-cpus|cgroup|container|cpu|for-each-cgroup|name"
                   r"|pid|tid)(=|$)|--$")

# simpleperf's spellings, where they are not perf's.
SIMPLEPERF_FLAGS = {
    "stat": {"--duration": "--timeout", "--interval": "-I", "--per-core": "-A", "--group": "-e"},
    "record": {"-f": "-F", "--trace-offcpu": "--off-cpu", "--group": "-e"},
    "report": {"--pids": "--pid", "--tids": "--tid"},
}

# These say only where or when the other tool does its own work, or ask for what is done anyway.
NEEDLESS = re.compile(r"--(no-big-num|full-callgraph|post-unwind(=yes|=no)?|no-post-unwind"
                      r"|no-dump-symbols|no-dump-kernel-symbols)")


@dataclass
class Options:
    start: list[str] = field(default_factory=list)
    # How counts are to be written, if not as the tool's plain text.
    fetch: list[str] = field(default_factory=list)
    is_simpleperf_csv: bool = False
    app: str | None = None


def _respell(perf_type: str, command: str, words: list[str]) -> list[str]:
    words = [word for word in words if not NEEDLESS.fullmatch(word)]
    if perf_type != "simpleperf":
        return words
    spelt = []
    for before, word in zip(["", *words], words):
        if before == "--group":
            word = "{" + word + "}"
        elif before == "--duration":
            word += "s"
        spelt.append(SIMPLEPERF_FLAGS[command].get(word, word))
    return spelt


def translate(perf_type: str, command: str, words: list[str]) -> Options:
    """With no word of what to measure, that is the whole system."""
    end = words.index("--") if "--" in words else len(words)
    options = Options()
    rest = iter(_respell(perf_type, command, words[:end]))
    for word in rest:
        if word == "--app" or word.startswith("--app="):
            options.app = word.partition("=")[2] or next(rest, "")
        elif command != "stat":
            options.start.append(word)
        elif word in ("-x", "--field-separator"):
            options.fetch += [word, next(rest, "")]
        elif word.startswith(("-x", "--field-separator=")):
            options.fetch.append(word)
        elif word in ("-j", "--json", "--json-output"):
            options.fetch += ["--format", "perf-json"]
        elif word == "--csv":
            options.is_simpleperf_csv = True
        else:
            options.start.append(word)
    options.start += words[end:]
    if not options.app and not any(SCOPE.match(word) for word in options.start):
        options.start.insert(0, "-a")
    return options


def translate_report(perf_type: str, words: list[str]) -> list[str]:
    """Both tools take a library by its path, where sonde takes its name."""
    flags = _respell(perf_type, "report", words)
    return [re.sub(r"[^,=]*/", "", word)
            if before in ("-d", "--dsos") or word.startswith("--dsos=") else word
            for before, word in zip(["", *flags], flags)]
