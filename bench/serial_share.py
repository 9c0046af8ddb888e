"""How much of a job no number of cores would shorten, from sonde's profile of itself.

Two cores cannot show that by timing, since they hide any serial stage that is under half the work.
"""
from collections import Counter

# A sample belongs to the innermost of the functions below that is on its stack. One with none is
# serial, so a function that has been renamed makes the share too high and never too low.
PARALLEL = {"work", "count_stretch", "digest_records", "format_piece"}
# These are tasks of parallel_for() too, but one of them has nearly all the work.
SERIAL = {"prepare", "resolve_binary"}
# The lanes of a phase are each serial, and run side by side.
PHASES = [
    [{"load_symbols"}, {"llvm_preload"},
     {"survey_records", "open_source", "inflate_task", "ahead_prepare_name"}],
    [{"run_sorter", "take_plain"}, {"take_batch", "take_rows", "sched_summarise"},
     {"write_piece"}],
]
KNOWN = PARALLEL.union(SERIAL, *(lane for phase in PHASES for lane in phase))


def of_folded(text: str) -> float:
    """The longest way through the job, as a share of all its work."""
    weights: Counter[str] = Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        functions = (frame.split(" ")[0].split(".")[0] for frame in reversed(stack.split(";")))
        weights[next((name for name in functions if name in KNOWN), "")] += int(weight)
    serial = sum(weights[name] for name in ("", *SERIAL))
    for phase in PHASES:
        serial += max(sum(weights[name] for name in lane) for lane in phase)
    return serial / weights.total()
