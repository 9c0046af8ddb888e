"""Reading a page in Prometheus's text format."""
import re

from guest import host, packages

from support.tools import need, run

SAMPLE = re.compile(r'(\w+)(?:\{(.*)\})? (\S+)')
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def prometheus_program(name):
    """From Debian's package, which is only unpacked: installing it would start a public server."""
    need("dpkg")
    return packages.unpacked("prometheus", host.architecture(), ["prometheus"]) / "usr/bin" / name


class Page:
    def __init__(self, text):
        self.text = text
        self.samples = {}
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("#"):
                continue
            name, labels, value = SAMPLE.fullmatch(line).groups()
            key = name, frozenset((label, re.sub(r"\\(.)", r"\1", text))
                                  for label, text in LABEL.findall(labels or ""))
            assert key not in self.samples, f"twice: {line}"
            self.samples[key] = float(value)

    def select(self, metric, **wanted):
        """The labels and the value of each sample that has the wanted labels."""
        return [(dict(labels), value) for (name, labels), value in self.samples.items()
                if name == metric and labels >= set(wanted.items())]

    def value(self, metric, **wanted):
        (_, value), = self.select(metric, **wanted)
        return value

    def by(self, label, metric, **wanted):
        return {labels[label]: value for labels, value in self.select(metric, **wanted)}

    def states(self):
        return {labels["cgroup"]: labels["state"]
                for labels, _ in self.select("sonde_cgroup_state")}

    def errors(self):
        counts = self.by("stage", "sonde_exporter_errors_total")
        return {stage: count for stage, count in counts.items() if count}

    def check_with_promtool(self):
        run(prometheus_program("promtool"), "check", "metrics", input=self.text)
