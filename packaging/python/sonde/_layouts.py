"""sonde's JSON in the layouts of perf and simpleperf, for parsers that were written for those."""
from __future__ import annotations

import itertools
from typing import Any, Dict, Iterator

Json = Dict[str, Any]

HEADINGS = {"comm": "Command", "pid": "Pid", "tid": "Tid", "cpu": "CPU", "dso": "Shared Object",
            "sym": "Symbol", "srcfile": "Source File", "srcline": "Source:Line"}
NOT_KEYS = {"samples", "period", "children_samples", "children_period", "inlined_in",
            "inlined_in_count", "graph"}


def _printable(value: object) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in str(value))


def _share(part: int, event: Json) -> str:
    return f"{100 * part / max(event['period'], 1):.2f}%"


def keys(row: Json, is_perf: bool) -> dict[str, str]:
    """What tells a row of a report from the others, by its headings."""
    texts = {HEADINGS.get(key, key): _printable(value)
             for key, value in row.items() if key not in NOT_KEYS}
    if is_perf and "sym" in row and "dso" in row:
        is_kernel = row["dso"].startswith("[kernel") or row["dso"].endswith(".ko")
        texts["Symbol"] = f"[{'k' if is_kernel else '.'}] {texts['Symbol']}"
    return texts


def _cells(row: Json, event: Json, is_perf: bool, shows_samples: bool) -> dict[str, str]:
    own = _share(row["period"], event).rjust(7 if is_perf else 0)
    if "children_period" in row:
        cells = {"Children": _share(row["children_period"], event).rjust(7 if is_perf else 0),
                 "Self": own}
    else:
        cells = {"Overhead": own}
    if shows_samples:
        cells["Samples" if is_perf else "Sample"] = str(row["samples"])
    return {**cells, **keys(row, is_perf)}


def _table(event: Json, rows: list[dict[str, str]], widths: dict[str, int],
           is_perf: bool) -> Iterator[str]:
    def line(start: str, texts: dict[str, str]) -> str:
        padded = "  ".join(text.ljust(widths[heading]) for heading, text in texts.items())
        return (start if is_perf else "") + padded

    if not rows:
        return
    yield line("# ", {heading: heading for heading in rows[0]})
    if is_perf:
        yield line("# ", {heading: "." * widths[heading] for heading in rows[0]})
        yield "#"
    for texts, row in zip(rows, event["rows"]):
        yield line("  ", texts)
        for step in row.get("graph", ()):
            indent = "   " * step["depth"]
            yield f"{'|':>12} {indent}--{_share(step['period'], event)}--{_printable(step['sym'])}"


def report(document: Json, is_perf: bool, shows_samples: bool) -> str:
    """Workload Automation cuts the rows of every table where the first one's headings start."""
    tables = [[_cells(row, event, is_perf, shows_samples) for row in event["rows"]]
              for event in document["events"]]
    widths: dict[str, int] = {}
    for texts in itertools.chain(*tables):
        for heading, text in texts.items():
            widths[heading] = max(widths.get(heading, len(heading)), len(text))
    lines = []
    for event, rows in zip(document["events"], tables):
        if is_perf:
            lines += ["#", f"# Samples: {event['samples']}  of event '{event['name']}'",
                      f"# Event count (approx.): {event['period']}", "#"]
        else:
            lines += [f"Event: {event['name']}", f"Samples: {event['samples']}",
                      f"Event count: {event['period']}", ""]
        lines += [*_table(event, rows, widths, is_perf), ""]
    return "\n".join(lines) + "\n"


def simpleperf_counts(document: Json, is_csv: bool) -> str:
    """A counter with no value has no line, as simpleperf has no way to say so but a zero."""
    seconds = document["elapsed_ns"] / 1e9
    lines = ["Performance counter statistics,"] if is_csv else [
        "Performance counter statistics:", ""]
    for counter in document["counters"]:
        if counter["value"] is None:
            continue
        enabled_ns = counter["enabled_ns"]
        share = f"({100 * counter['running_ns'] / enabled_ns if enabled_ns else 100:.0f}%)"
        place = " ".join(f"{key} {counter[key]}" for key in ("cpu", "tid") if key in counter)
        if counter.get("unit") == "ns":
            count = f"{counter['value'] / 1e6:f}(ms)"
        else:
            count = format(counter["value"], "" if is_csv else ",")
        lines.append(f"{count},{counter['event']},{place},{share}," if is_csv else
                     f"{count:>18}  {counter['event']:<24} # {place:<12} {share}")
    lines += [f"Total test time,{seconds:f},seconds,"] if is_csv else [
        "", f"Total test time: {seconds:f} seconds."]
    return "\n".join(lines) + "\n"
