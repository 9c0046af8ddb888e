"""What counting costs: the time to start, count and print."""
from harness import compare


def main() -> None:
    compare("stat -- true", ["stat", "--", "true"], {"perf": (["perf", "stat", "--", "true"], 3)})
