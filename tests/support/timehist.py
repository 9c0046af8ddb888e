"""Reads the text of timehist, from perf or from sonde, into comparable values."""
import re

TIME = r" +(\d+\.\d{3}|-)"
SWITCH = re.compile(rf"^ *(\d+\.\d{{6}}) \[(\d+)\] +(.*?){TIME * 3}(?: +(.*?))? *$", re.M)
ACTION = re.compile(r"^ *(\d+\.\d{6}) \[(\d+)\].* (awakened|migrated): .*?\[(\d+)[\d/]*\]"
                    r"( cpu \d+ => \d+)?", re.M)
TOTAL = re.compile(r"^ *\S.*\[(\d+)[\d/]*\] +(?:-?\d+|-)((?: +[\d.]+){6,7}) *$", re.M)


def figures(text):
    """Time, CPU, wait, delay and run of each switch. perf writes an unknown time as 0."""
    return [(time, int(cpu), *(value.replace("-", "0.000") for value in times))
            for time, cpu, _, *times, _ in SWITCH.findall(text)]


def actions(text):
    return ACTION.findall(text)


def totals(text):
    return {int(tid): values.split() for tid, values in TOTAL.findall(text)}
