"""What tracing tests/programs/traced_calls.c must show, on any architecture."""
from support.timelines import shapes

FLAGS = ("-O2", "-g", "-pthread", "-Wl,-z,now", "-fno-ipa-cp")

# For each scenario: the total that it prints, and each thread's calls.
SCENARIOS = {
    "nested": (3, ["nested(leaf recurse(recurse(recurse(leaf))) leaf)"]),
    "tail_calls": (1, ["tail_calls(ping pong ping pong ping leaf)"]),
    "cold_part": (1, ["cold_part(complain complain leaf)"]),
    "long_jump": (1, ["long_jump(dive(dive(dive)) leaf)"]),
    "signals": (3, ["signals(handler(leaf) handler(leaf) recurse(leaf))"]),
    "threads": (2, ["threads"] + ["worker(recurse(recurse(leaf)))"] * 2),
    "child_process": (7, ["child_process", "child_process(recurse(leaf))"]),
    "counted": (0, ["counted"]),
}
COUNTED_INSTRUCTIONS = 202
REQUEST = "handle_request(recurse(recurse(leaf)))"

OWN_FUNCTIONS = "|".join([
    *SCENARIOS, "main", "leaf", "recurse", "ping", "pong", "complain", "dive", "handler", "worker",
    "crash", "handle_request",
])


def own_calls(timeline):
    return shapes(timeline, OWN_FUNCTIONS)
