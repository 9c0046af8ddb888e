"""SondeCollector, which takes the place of devlib's PerfCollector."""
from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, List, Sequence

from . import _layouts
from ._options import Options, translate, translate_report
from ._target import Target, TargetSession
from .session import ConnectionLost, SondeError, run

__all__ = ["CollectorOutput", "CollectorOutputEntry", "SondeCollector"]


class CollectorBase:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.logger = logging.getLogger(type(self).__name__)


class CollectorOutputEntry:
    def __init__(self, path: str, path_kind: str) -> None:
        self.path = path
        self.path_kind = path_kind

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


class CollectorOutput(List[CollectorOutputEntry]):
    pass


# Where devlib is installed, its own classes take the place of those three.
if not TYPE_CHECKING:
    with suppress(ImportError):
        from devlib.collector import (CollectorBase, CollectorOutput,  # noqa: F811
                                      CollectorOutputEntry)

DEFAULT_EVENTS = {
    "perf": ["cpu-migrations", "context-switches"],
    "simpleperf": ["raw-cpu-cycles", "raw-l1-dcache", "raw-l1-dcache-refill", "raw-br-mis-pred",
                   "raw-instruction-retired"],
}
DEFAULT_SORT_KEYS = {"perf": "comm,dso,sym", "simpleperf": "comm,pid,tid,dso,sym"}
# With these a report is no plain table, and is written as `sonde report` writes it.
OWN_LAYOUT = re.compile(r"-[bFHt]|--(branch-stack|field|format|group|header|hierarchy|show-total"
                        r"|stats|tree|weight)")


def _as_list(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


class SondeCollector(CollectorBase):
    """Counts or records on a devlib Target, with one run for each option string.

    The arguments are PerfCollector's. `perf_type` chooses the default events, the spelling of the
    options and the layout of the files. `force_install` has nothing to do, as the agent is
    replaced whenever it differs.
    """

    def __init__(self, target: Target, perf_type: str = "perf", command: str = "stat",
                 events: str | Sequence[str] | None = None,
                 optionstring: str | Sequence[str] | None = None,
                 report_options: str | None = None, run_report_sample: bool = False,
                 report_sample_options: str | None = None, labels: Sequence[str] | None = None,
                 force_install: bool = False, validate_events: bool = True) -> None:
        super().__init__(target)
        if perf_type not in DEFAULT_EVENTS:
            raise ValueError(f"perf_type is {perf_type!r}, and not 'perf' or 'simpleperf'")
        if command not in ("stat", "record"):
            raise ValueError(f"command is {command!r}, and not 'stat' or 'record'")
        if command != "record" and (report_options or report_sample_options):
            raise ValueError("report_options and report_sample_options need the command 'record'")
        self.perf_type = perf_type
        self.command = command
        self.events = _as_list(events or DEFAULT_EVENTS[perf_type])
        self.optionstrings = _as_list(optionstring or "")
        self.labels = _as_list(labels or [f"perf_{i}" for i in range(len(self.optionstrings))])
        if not len(self.labels) == len(set(self.labels)) == len(self.optionstrings):
            raise ValueError("each option string needs a label, and one of its own")
        self.report_options = report_options
        self.run_report_sample = run_report_sample
        self.report_sample_options = report_sample_options
        self.force_install = force_install
        self.validate_events = validate_events
        self.output_path: str | None = None
        #: After get_data(), what `sonde stat --format json` writes, for each label.
        self.counts: dict[str, _layouts.Json] = {}
        #: Likewise of `sonde report`, unless report_options ask for a layout of sonde's own.
        self.reports: dict[str, _layouts.Json] = {}

        self._runs = {label: self._name_run(label, text)
                      for label, text in zip(self.labels, self.optionstrings)}
        # Open from start() to stop(), so that no login falls between them.
        self._session: TargetSession | None = None
        if validate_events:
            self._check_events()

    def reset(self) -> None:
        """Ends and deletes this collector's runs, and no others."""
        self._close_session()
        with self._connect() as session:
            self._discard(session, list(self._runs.values()))

    def start(self) -> None:
        """Returns once all runs are measuring. They begin together, as its last step."""
        if self._session:
            raise RuntimeError("The collector has been started already.")
        planned = [self._translate(self._expand(text or "")) for text in self.optionstrings]
        session = self._connect()
        started: list[str] = []
        try:
            paused = []
            for name, options in zip(self._runs.values(), planned):
                if self._start_run(session, name, options):
                    paused += ["--label", name]
                started.append(name)
            if paused:
                session.call("resume", *paused)
        except BaseException:
            with session, suppress(SondeError):
                self._discard(session, started)
            raise
        self._session = session

    def stop(self) -> None:
        """Ends the runs together, as its first step, and returns once their data are complete."""
        if not self._session:
            return
        try:
            self._steer("stop")
        finally:
            self._close_session()

    def pause(self) -> None:
        """Leaves out all that happens until resume()."""
        self._steer("pause")

    def resume(self) -> None:
        self._steer("resume")

    def mark(self, name: str) -> None:
        """Begins a phase, which lasts until the next mark. get_data() can cut to it."""
        self._steer("mark", "--", name)

    def set_output(self, output_path: str | os.PathLike[str]) -> None:
        self.output_path = os.fspath(output_path)

    def get_data(self, phase: str | None = None) -> CollectorOutput:
        """Writes PerfCollector's files, and after those each LABEL.data and LABEL.html."""
        if self.output_path is None:
            raise RuntimeError("Output path was not set.")
        folder = Path(self.output_path)
        folder.mkdir(parents=True, exist_ok=True)
        cut = ["--phase", phase] if phase else []
        paths: list[Path] = []
        with self._connect() as session:
            for label, text in zip(self.labels, self.optionstrings):
                if self.command == "stat":
                    paths.append(folder / f"{label}.out")
                    options = self._translate(shlex.split(text or ""))
                    paths[-1].write_bytes(self._fetch_counts(session, label, options, cut))
                else:
                    recording = folder / f"{label}.data"
                    # Or it would be kept as LABEL.data.old.
                    recording.unlink(missing_ok=True)
                    session.call("fetch", "--label", self._runs[label], "-o", recording)
        if self.command == "record":
            recordings = [folder / f"{label}.data" for label in self.labels]
            for recording in recordings:
                paths += self._write_reports(recording, cut)
            for recording in recordings:
                paths += [recording, recording.with_suffix(".html")]
                run("report", "-i", str(recording), *cut, "-o", str(paths[-1]), is_quiet=True)
        return CollectorOutput(CollectorOutputEntry(str(path), "file") for path in paths)

    def __enter__(self) -> SondeCollector:
        self.reset()
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _connect(self) -> TargetSession:
        """Without root, an Android app can be measured only by its own user."""
        apps = {self._translate(shlex.split(text or "")).app for text in self.optionstrings}
        if self.target.is_rooted or apps == {None}:
            return TargetSession(self.target)
        if len(apps) > 1:
            raise ValueError("without root, all option strings need the same --app")
        return TargetSession(self.target, f"--app={apps.pop()}")

    def _name_run(self, label: str, optionstring: str) -> str:
        """Unlike other collectors' with that label, and like this one's before a crash."""
        purpose = repr((label, self.command, self.events, optionstring))
        digest = hashlib.sha256(purpose.encode()).hexdigest()[:12]
        return f"devlib-{re.sub(r'[^A-Za-z0-9_.-]', '_', label)[:32]}-{digest}"

    def _event_flags(self) -> list[str]:
        # devlib gives each to a shell, so a user may have put quotes around a group.
        return [word for event in self.events for word in ("-e", *shlex.split(event))]

    def _check_events(self) -> None:
        name = self._name_run("check", os.urandom(8).hex())
        with TargetSession(self.target) as session:
            try:
                session.call("start", "--label", name, "stat", *self._event_flags(), "--", "true")
            except ConnectionLost:
                raise
            except SondeError as error:
                # Any other refusal may be of this trial alone. If not, start() tells of it.
                if error.kind in ("usage", "not_found"):
                    raise ValueError(str(error)) from None
            self._discard(session, [name])

    def _expand(self, optionstring: str) -> list[str]:
        """devlib gives it to the device's shell, so `-p $(pidof app)` has to work."""
        if not re.search(r"[$`]", optionstring):
            return shlex.split(optionstring)
        output = self.target.execute(f"printf '@word@%s\\n' {optionstring}",
                                     as_root=self.target.is_rooted)
        return re.findall(r"@word@([^\r\n]*)", output)

    def _translate(self, words: list[str]) -> Options:
        return translate(self.perf_type, self.command, words)

    def _start_run(self, session: TargetSession, name: str, options: Options) -> bool:
        """Says whether it waits to be resumed. One with a command of its own begins with that."""
        words = [self.command, *self._event_flags(), *options.start]
        if options.app:
            words.insert(0, f"--app={options.app}")
        if "--" not in words:
            try:
                session.call("start", "--label", name, "--paused", *words)
                return True
            except SondeError as error:
                if error.kind != "unsupported":
                    raise
        session.call("start", "--label", name, *words)
        return False

    @staticmethod
    def _discard(session: TargetSession, names: list[str]) -> None:
        for name in names:
            for verb in ("stop", "remove"):
                try:
                    session.call(verb, "--label", name)
                except ConnectionLost:
                    raise
                except SondeError:
                    continue  # It has failed, or was never there.

    def _steer(self, verb: str, *rest: str) -> None:
        if not self._session:
            raise RuntimeError("The collector has not been started.")
        words = [verb, *(f"--label={name}" for name in self._runs.values()), *rest]
        try:
            self._session.call(*words)
        except ConnectionLost:
            self.logger.warning("the connection was lost, so a login comes before this %s", verb)
            self._session.close()
            self._session = self._connect()
            self._session.call(*words)

    def _close_session(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _fetch_counts(self, session: TargetSession, label: str, options: Options,
                      cut: list[str]) -> bytes:
        def fetch(*flags: str) -> bytes:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch) / "counts"
                session.call("fetch", "--label", self._runs[label], *cut, *flags, "-o", path)
                return path.read_bytes()

        counts = self.counts[label] = json.loads(fetch("--format", "json"))
        if self.perf_type == "simpleperf":
            for event, status in {counter["event"]: counter["status"] for counter
                                  in counts["counters"] if counter["value"] is None}.items():
                self.logger.warning("%s.out has no line for %s: %s", label, event, status)
            return _layouts.simpleperf_counts(counts, options.is_simpleperf_csv).encode()
        # perf writes that line only with -o, which devlib does not use.
        return re.sub(rb"\A# started on .*\n\n", b"", fetch(*options.fetch or ["--format", "perf"]))

    def _write_reports(self, recording: Path, cut: list[str]) -> list[Path]:
        source = ["-i", str(recording), *cut]
        flags = translate_report(self.perf_type, shlex.split(self.report_options or ""))
        if not any(re.match(r"-s|--sort", flag) for flag in flags):
            flags += ["--sort", DEFAULT_SORT_KEYS[self.perf_type]]
        if any(OWN_LAYOUT.match(flag) for flag in flags):
            text = run("report", *source, *flags)
        else:
            document = json.loads(run("report", *source, "--format", "json", "--percent-limit", "0",
                                      *flags))
            self.reports[recording.stem] = document
            for warning in document["quality"]["warnings"]:
                self.logger.warning("%s: %s", recording.stem, warning)
            text = _layouts.report(document, self.perf_type == "perf",
                                   not {"-n", "--show-nr-samples"}.isdisjoint(flags))
        paths = [recording.with_suffix(".rpt")]
        paths[0].write_text(text, encoding="utf-8")
        if self.run_report_sample:
            flags = shlex.split(self.report_sample_options or "")
            paths.append(recording.with_suffix(".rptsamples"))
            run("script", *source, *(flag for flag in flags if flag != "--show-callchain"),
                "-o", str(paths[1]))
        return paths
