"""The examples in the README and the manual, and what it takes to run each."""
import re
from dataclasses import dataclass

from support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
RUNS_SONDE = re.compile(r"(^|\| |&& )(sudo |\w+=\S+ )*(build/)?sonde ")
# A sentence that names a command gives no example of it.
ONLY_A_NAME = re.compile(r"sonde (\w+|(sched|c2c|remote|store) \w+)")
# The tag of sonde's own records in perf.data.
NOT_COMMANDS = {"sonde v1"}

# What a reader fills in, where a page gives the form of a command or a part of one.
COMPLETIONS = [
    (r"build/sonde ", "sonde "),
    (r"\[(--[^]]*)\]", r"\1"),
    (r" --sort$", " --sort sym"),
    (r" -I$", " -I 100"),
    (r" -i$", " -i perf.data"),
    (r"-f PortalRun", "-f handle_request"),
    (r"^sonde compare (?=.*\./)", r"\g<0>--max-time 0.01 "),
    (r"https://pyroscope\.example\.com", "$PYROSCOPE"),
    (r"BEFORE AFTER", "old.data new.data"),
    (r"text\\\|json", "json"),
    (r"stat\\\|record FLAGS\.\.\.", "record -- ./app"),
    (r"^sonde remote \w+", r"\g<0> --target ssh://board"),
    (r"^sonde (record|stat|trace) (?!.*(-- |-[aCGpt]\b|\./)).*", r"\g<0> -- ./app"),
]


@dataclass(frozen=True)
class Rule:
    """For the lines that match `pattern`. `before` and `after` are shell commands."""
    pattern: str
    before: str = ":"
    after: str = ":"
    on_device: bool = False
    # It goes on until it is interrupted.
    endless: bool = False
    in_terminal: bool = False
    # It needs a folder of profiles, and a server to send them to.
    pushes: bool = False
    # No machine of the tests has what it needs, so it must fail with these words.
    explanation: str = ""
    # Its status depends on a measurement.
    is_statistical: bool = False


START_RUN = "sonde remote start --target ssh://board --label L record -- ./app serve"
STOP_RUN = "sonde remote stop --target ssh://board --label L"
RECORD_WRITES = "sonde record -e syscalls:sys_enter_write -- dd if=/dev/zero of=/dev/null count=9"
WHOLE_CPUS = r".* -[aCG]\b"

# The first that matches applies. Those for the device come first, so that none runs on the host.
RULES = [
    Rule(r"sonde c2c record", on_device=True, explanation="cannot sample memory accesses"),
    Rule(r"sonde stat --topdown", on_device=True, explanation="no top-down method"),
    Rule(r"sonde stat -M", on_device=True),
    Rule(r"sonde share.*&$", on_device=True, before="echo perf:x:900: >>/etc/group",
         after="until sonde share --status; do kill -0 $!; sleep 0.2; done"),
    Rule(r"sonde (exporter|top(?!.* -[pt] ))", on_device=True, endless=True),
    Rule(r"sonde (sched record|syscalls)", on_device=True),
    Rule(r"sonde (stat|record|list).*(probe:|syscalls:sys)", on_device=True),
    Rule(r"sonde report.*field:", on_device=True, before=RECORD_WRITES),
    Rule(r"sonde (sched |timeline.*sched)", on_device=True, before="sonde sched record ./app"),
    Rule(r"sonde (stat|record)(?!.*( -- |--duration))" + WHOLE_CPUS, on_device=True, endless=True),
    Rule(r"sonde (stat|record)" + WHOLE_CPUS, on_device=True),
    Rule(r"sonde stat.*cycles.* -p 1234", on_device=True, endless=True),
    Rule(r"sonde (stat|record|list).*(cycles|instructions|cache|sched:|--exact|--shared)",
         on_device=True),
    Rule(r"sudo sonde", on_device=True),
    Rule(r"sonde calls.* -p 1234", on_device=True, endless=True),
    Rule(r"sonde (calls|record.* -f |trace.* --slower-than)", on_device=True),

    Rule(r"sonde report.* -b\b", explanation="has no branch stacks"),
    Rule(r"sonde report --sort (lock|file|syscall)", before="sonde record --off-cpu sleep 0.02"),
    Rule(r"sonde report.* --tui", in_terminal=True),
    Rule(r"sonde (c2c report|report.* --mem-mode)", before="cp memory.data perf.data"),
    Rule(r"sonde annotate --vmlinux", before="cp kernel.data perf.data"),
    Rule(r"sonde report.*slow\.pack", before="sonde pack -o slow.pack"),
    Rule(r"sonde diff.*\.json", before="sonde stat -r 2 -o old.json ./old; cp old.json new.json"),
    # Three runs each of two programs that are alike would now and then fail the gate by chance.
    Rule(r"sonde compare.* --fail-above",
         before="printf '#!/bin/sh\\nfor _ in $(seq 9); do ./app; done' >old"),
    Rule(r"sonde compare"),
    Rule(r"sonde doctor --self-test", is_statistical=True),
    Rule(r"sonde push", pushes=True),
    Rule(r"sonde diff.*\.folded",
         before="sonde report --format folded -o old.folded; cp old.folded new.folded"),
    Rule(r"sonde record.* --app ", after="kill $(cat pid)",
         before="bash -c 'exec -a com.example.game sleep 60' >/dev/null 2>&1 & echo $! >pid"),
    Rule(r"sonde remote start", after=STOP_RUN),
    Rule(r"sonde remote stop", before=START_RUN),
    Rule(r"sonde remote (pause|resume|mark)", before=START_RUN, after=STOP_RUN),
    Rule(r"sonde remote (status|fetch|remove)", before=f"{START_RUN}; {STOP_RUN}"),
    Rule(r"sonde (stat|record|top).* -p 1234", endless=True),
    Rule(r"sonde (stat|record|trace).*( -- | \./| -p 1234)"),
    Rule(r"sonde (report|script|annotate|diff|timeline|pack|list|doctor|store|help|manual)\b"),
]


def prose_and_code(page):
    """The text outside any block of code, and the lines of the blocks that may hold commands."""
    text = page.read_text()
    lines = [line for language, block in FENCED.findall(text)
             if language in ("", "sh", "bash", "console") for line in block.splitlines()]
    text = FENCED.sub("", text)
    indented = re.compile(r"^ {4,}(.*)", re.M)
    return indented.sub("", text), lines + indented.findall(text)


def code_blocks(language):
    return [block for page in PAGES for name, block in FENCED.findall(page.read_text())
            if name == language]


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_and_code(page)[0])]


def named_commands():
    return sorted({span for page in PAGES for span in spans(page) if ONLY_A_NAME.fullmatch(span)}
                  - NOT_COMMANDS)


def complete(line):
    line = re.sub(r"^\$ |\s+#.*", "", line)
    for form, filling in COMPLETIONS:
        line = re.sub(form, filling, line)
    return line


def find_examples():
    """{command line: its rule, or None}, in the order of the pages."""
    lines = [complete(line) for page in PAGES for line in prose_and_code(page)[1] + [
        span for span in spans(page) if not ONLY_A_NAME.fullmatch(span)]]
    return {line: next((rule for rule in RULES if re.search(rule.pattern, line)), None)
            for line in lines if RUNS_SONDE.search(line)}


EXAMPLES = find_examples()


def examples(on_device):
    return [line for line, rule in EXAMPLES.items() if rule and rule.on_device == on_device]


def check_outcome(line, status, output):
    explanation = EXAMPLES[line].explanation
    assert status == (1 if explanation else 0) and explanation in output, output


# Each block of printed output, by its page and a word of its own: the commands that print such
# lines, and the names in it that another program would not have.
PRINTED = {
    ("README.md", "Samples: "): (
        "sonde record -- ./app; sonde report; "
        "sonde report -i many.data --sort dso,sym --percent-limit 3",
        r"cpu-clock|libc\.so\.6|word_count|__\w+|find_entry|random|strcmp@plt"),
    ("annotate.md", "Percent"): (
        "sonde annotate -i loop.data --percent-limit 1",
        r"sum\.c|total \+=.*|weights\+0x4|0x2ffa|flush@plt"),
    ("calls.md", "PortalRun"): (
        "sonde calls --method breakpoint -f handle_request --slower-than 3ms -- ./slow_calls serve",
        r"PortalRun|calls, of which.*|#+|(?<= )-(?= )|(running|blocked|preempted) .*|postgres .*"),
    ("compare.md", "Before"): (
        "sonde compare --max-time 1 -e cpu-time ./old './new; ./new; ./new'",
        r"\./\w+|app|parse|~|(?<=~).*|(?<=% ) *\w+ +\w+$"),
    ("diff.md", "Before"): ("sonde diff few.data more.data", r"app|parse|steady"),
    ("events.md", "Kernel time"): (
        "sysctl -qw kernel.perf_event_paranoid=2; su user -c 'sonde doctor'", "$^"),
    ("off-cpu.md", "Waiting for"): (
        "sonde record --off-cpu ./known_locks 60; sonde report", "$^"),
    ("off-cpu.md", "released by"): (
        "sonde record --off-cpu ./known_locks 20; sonde report --sort lock",
        r"pthread_mutex_unlock.*"),
    # A shorter run can end before sonde has begun to sample the stacks of its frequent call.
    ("syscalls.md", "getppid"): ("taskset 1 sonde syscalls ./known_syscalls 30000", "$^"),
    ("report.md", "|- first"): (
        "sonde report -i more.data -g caller", r"main|first|touch|descend"),
    ("stat.md", "CPUs utilized"): (
        "sonde stat -e task-clock,cycles,instructions,branches ./app; sonde stat -e "
        + ",".join(["'{cycles,instructions}'"] * 6) + " timeout 0.3 ./app serve || :", "$^"),
    ("timeline.md", "Duration"): ("sonde timeline -i calls.txt", r"main  app\.c:40|brk"),
    ("top.md", "*Self"): ("sonde report --tui", r"cpu-clock|perf\.data|app|spin|compare|descend|"
                          r"\[vdso\]|clock_gettime"),
    ("tracepoints.md", "buf: "): (f"{RECORD_WRITES}; sonde script -G", r"0x\w+"),
    ("trace.md", "Instructions"): (
        "sonde trace --engine step --trigger nested -- ./traced_calls nested", "$^"),
}
PRINTED_ON_DEVICE = [("events.md", "Kernel time"), ("stat.md", "CPUs utilized"),
                     ("tracepoints.md", "buf: "),
                     ("off-cpu.md", "released by"), ("syscalls.md", "getppid")]
# Drawings, and the forms of lines and documents.
NOT_PRINTED = ["─", "sch delay --|", "[CPU or thread]", '{"version"', "setfattr", "-node1.data",
               "[rare callers]"]
IS_COMMAND = re.compile(r"^\$ |^(sudo )?(\./dev|perf|cmake|cc|kill|scripts/\S+) |"
                        + RUNS_SONDE.pattern)


def printed_blocks():
    """(page, lines) for each indented block, without commands."""
    for page in PAGES:
        text = FENCED.sub("", page.read_text())
        for block in re.findall(r"(?:^ {4,}.*\n(?:\n(?= {4}))?)+", text, re.M):
            lines = [line.strip() for line in block.splitlines()]
            lines = [line for line in lines if line and not IS_COMMAND.search(line)]
            if lines and not any(word in block for word in NOT_PRINTED):
                yield page.name, lines


def shape(line, names):
    """A pattern for `line` with any figures, units, spacing and `names`."""
    parts = {"name": (names, r"\S.*"), "space": (" +", " +"),
             "figure": (r"(?<![a-z])[-+]?\d[\d,.]*", r"[-+~]?[\da-f,.]+"),
             "unit": (r"\b([mun]?s|[kM]B|[GM]Hz)\b", r"\w+"), "plural": (r"(?<=row)s", "s?")}
    pattern = "|".join(f"(?P<{kind}>{found})" for kind, (found, _) in parts.items()) + "|."
    return re.sub(pattern, lambda match: parts[match.lastgroup][1] if match.lastgroup
                  else re.escape(match[0]), line)


def check_shape(key, output):
    (lines,) = [lines for page, lines in printed_blocks()
                if page == key[0] and key[1] in "\n".join(lines)]
    printed = [line.strip() for line in output.splitlines()]
    assert [line for line in lines if not any(
        re.fullmatch(shape(line, PRINTED[key][1]), other) for other in printed)] == [], output
