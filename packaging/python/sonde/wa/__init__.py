"""A Workload Automation instrument. List `sonde.wa` in ~/.workload_automation/packages."""
from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from wa import Instrument, Parameter, very_fast
from wa.utils.types import list_of_strs, list_or_string

from sonde._layouts import keys
from sonde.devlib import SondeCollector

PLACES = ("cpu", "cgroup", "tid", "comm", "pmu")


class SondeInstrument(Instrument):  # type: ignore[misc]
    name = "sonde"
    description = """
    Counts events or records a profile with sonde, with the parameters of the perf instrument.

    Each counter becomes a metric called LABEL_EVENT, and each row of a report one called
    LABEL_EVENT_Overhead. The files are artifacts.
    """

    parameters = [
        Parameter("perf_type", kind=str, allowed_values=["perf", "simpleperf"], default="perf",
                  global_alias="perf_type",
                  description="Whose default events, options and layout of files to use."),
        Parameter("command", kind=str, allowed_values=["stat", "record"], default="stat",
                  global_alias="perf_command", description="Whether to count or to record."),
        Parameter("events", kind=list_of_strs, global_alias="perf_events",
                  description="The events, as `sonde list` has them."),
        Parameter("optionstring", kind=list_or_string, default="-a", global_alias="perf_options",
                  description="The flags of the command. A list makes one run of each."),
        Parameter("labels", kind=list_of_strs, global_alias="perf_labels",
                  description="A name for each option string."),
        Parameter("report_option_string", kind=str, global_alias="perf_report_options",
                  description="The flags of `sonde report`."),
        Parameter("run_report_sample", kind=bool, default=False,
                  description="Whether to list the samples too."),
        Parameter("report_sample_options", kind=str, description="The flags of `sonde script`."),
        Parameter("force_install", kind=bool, default=False,
                  description="Has nothing to do, as the agent is replaced whenever it differs."),
        Parameter("validate_events", kind=bool, default=True,
                  description="Whether to check the events before the first job."),
    ]

    def initialize(self, context: Any) -> None:
        self.collector = SondeCollector(
            self.target, self.perf_type, self.command, self.events, self.optionstring,
            self.report_option_string, self.run_report_sample or bool(self.report_sample_options),
            self.report_sample_options, self.labels, self.force_install, self.validate_events)

    def setup(self, context: Any) -> None:
        self.collector.set_output(os.path.join(context.output_directory, self.name))
        self.collector.reset()

    # The priority puts these next to the workload, so that other instruments are not measured.
    @very_fast  # type: ignore[misc]
    def start(self, context: Any) -> None:
        self.collector.start()

    @very_fast  # type: ignore[misc]
    def stop(self, context: Any) -> None:
        self.collector.stop()

    def update_output(self, context: Any) -> None:
        for entry in self.collector.get_data():
            context.add_artifact(Path(entry).name, entry.path, "raw")
        for label, counts in self.collector.counts.items():
            for counter in counts["counters"]:
                self._add_counter(context, f"{label}_{counter['event']}", counter)
        for label, report in self.collector.reports.items():
            for event in report["events"]:
                for row in event["rows"]:
                    context.add_metric(f"{label}_{event['name']}_Overhead",
                                       100 * row["period"] / max(event["period"], 1), "percent",
                                       classifiers=keys(row, self.perf_type == "perf"))

    def teardown(self, context: Any) -> None:
        self.collector.reset()

    def _add_counter(self, context: Any, name: str, counter: dict[str, Any]) -> None:
        if counter["value"] is None:
            self.logger.warning("%s has no value: %s", name, counter["status"])
            return
        classifiers = {key: counter[key] for key in PLACES if key in counter}
        if counter["running_ns"] < counter["enabled_ns"]:
            classifiers["scaled from(%)"] = round(
                100 * counter["running_ns"] / counter["enabled_ns"], 2)
        context.add_metric(name, counter["value"] * counter.get("scale", 1), counter.get("unit"),
                           classifiers=classifiers)
