"""`--report`: figures as JSON Lines, which `--skip-existing` reads back."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from blockshrink.cli.delivery import EVERYONE, Audience, audience_of, deliver, delivered, drafted
from blockshrink.cli.files import is_stream, real, scratch_folder
from blockshrink.cli.interruption import afterwards, uninterrupted
from blockshrink.cli.outcome import Outcome, Treated
from blockshrink.cli.plan import Destinations, Plan, Task
from blockshrink.cli.plot_data import AxisLabel
from blockshrink.version import __version__

Line = dict[str, Any]


@contextmanager
def reporting(path: Path | None, audience: Audience = EVERYONE) -> Iterator[list[Line]]:
    """A list to add lines to. They are written at the end, also after a failure or Ctrl-C."""
    lines: list[Line] = []
    if path is None:
        yield lines
        return
    with drafted(path, audience) as draft:  # made first, so that a bad path fails before the work
        try:
            yield lines
        except BaseException:
            if lines:
                draft.path.write_bytes(encoded(lines))
                deliver([draft])
            raise
        draft.path.write_bytes(encoded(lines))
        deliver([draft])


def encoded(lines: Iterable[Line]) -> bytes:
    return "".join(json.dumps(_finite(line)) + "\n" for line in lines).encode()


def decoded(content: bytes) -> Iterator[Line]:
    """The lines that are whole. A run that was killed may have left part of one."""
    for text in content.splitlines():
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict):
            yield line


def _finite(value: Any) -> Any:
    """With null for each infinity or NaN, which JSON lacks. A huge error's square may be one."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


# --------------------------------------------------------------------------------------------------
# The report of `denoise`, kept so that every finished file has its lines however the run ends.
#
# Each process appends a file's lines to a journal in the step in which the file appears. In a batch
# the journal is the report itself, so that even a kill loses nothing. When the run ends, the report
# is written once more, in the order of the inputs.


class Journal(NamedTuple):
    """The file that lines are appended to, and the `options` that each of them records."""

    path: Path
    options: Line

    def append(self, outcome: Outcome) -> None:
        with self.path.open("ab") as file:
            file.write(encoded(self.lines(outcome)))  # one write, so that processes do not mingle

    def lines(self, outcome: Outcome) -> list[Line]:
        """One line for each signal, or one for a file that failed."""
        source = {"input": str(outcome.task.source)}
        if outcome.error:
            return [source | {"error": outcome.error}]
        files = source | {"output": str(outcome.task.target)}
        return [
            files | signal_line(signal, outcome) | {"options": self.options}
            for signal in outcome.signals
        ]


class RunReport:
    """The lines about each task, from an earlier run until this one replaces them."""

    def __init__(self, path: Path, journal: Journal, plan: Plan, where: Destinations) -> None:
        self.journal = journal
        self.lines: LinesByTask = {}
        self._path, self._plan, self._out_dir = path, plan, where.out_dir
        self._audience = audience_of(task.source for task in plan.every_task)
        self._awaited = set(plan.tasks)
        self._is_written = False
        if (where.skip_existing or where.out_dir) and not is_stream(path):
            self.lines = self._still_true(_read_back(path, plan.every_task, where.out_dir))
        if not where.skip_existing:
            self.lines.pop(None, None)

    def begin(self) -> None:
        """Start the journal. A report that cannot be written fails here, before the work."""
        if self.journal.path == self._path:
            self._write([None, *self._plan.done_before])
        else:
            with drafted(self._path, self._audience):
                self.journal.path.touch()

    def add(self, outcome: Outcome) -> None:
        self.lines[outcome.task] = self.journal.lines(outcome)
        self._awaited.discard(outcome.task)
        self._is_written &= is_stream(self._path)  # a file that was finished early is kept true

    def finish(self) -> None:
        if self._is_written:
            return
        if self._awaited:  # the run was stopped, and workers may have finished some of these
            journalled = _read_back(self.journal.path, self._plan.every_task, self._out_dir)
            self.lines |= self._still_true(journalled)
            if not self.lines:
                return
        if is_stream(self._path):
            self._is_written = True  # what has been poured cannot be taken back
            self._write([None, *self._plan.every_task])
        else:
            with uninterrupted():
                self._write([None, *self._plan.every_task])
                self._is_written = True

    def _write(self, tasks: list[Task | None]) -> None:
        with delivered(self._path, self._audience) as draft, draft.open("wb") as file:
            file.writelines(encoded(self.lines.get(task, [])) for task in tasks)

    @staticmethod
    def _still_true(lines: LinesByTask) -> LinesByTask:
        """Without the lines about outputs that are gone, or about failures to make them."""
        return {
            task: [line for line in its_lines if task is None or "error" not in line]
            for task, its_lines in lines.items()
            if task is None or is_stream(task.target) or os.path.lexists(task.target)
        }


@contextmanager
def run_report(plan: Plan, where: Destinations, options: Line) -> Iterator[RunReport | None]:
    """The report, if one was asked for. It is finished when the block ends, however it ends."""
    if where.report is None:
        yield None
        return
    with ExitStack() as stack:
        path = where.report
        if where.out_dir and path.parent == where.out_dir:
            path.parent.mkdir(parents=True, exist_ok=True)
        if is_stream(path) or not where.out_dir:
            path = stack.enter_context(scratch_folder()) / "journal"
        report = RunReport(where.report, Journal(path, options), plan, where)
        report.begin()
        with afterwards(report.finish):
            yield report


# --------------------------------------------------------------------------------------------------
# `--skip-existing`: what an earlier report says about the files that are skipped.


LinesByTask = dict[Task | None, list[Line]]
"""Under None are the lines about files that this run was not given."""


def _read_back(report: Path, tasks: list[Task], out_dir: Path | None) -> LinesByTask:
    """The lines of a report, sorted to their tasks however their paths were spelled."""
    if not report.is_file():
        return {}
    by_file = {real(path): task for task in tasks for path in (task.source, task.target)}
    by_ending = {
        task.target.relative_to(out_dir or task.target.parent).parts: task for task in tasks
    }

    def task_of(name: str) -> Task | None:
        if real(name) in by_file or os.path.lexists(name):
            return by_file.get(real(name))
        # It was spelled from another working folder. The longest ending that fits decides.
        parts = PureWindowsPath(name).parts  # which splits at either kind of slash
        endings = (parts[start:] for start in range(len(parts)))
        return next((by_ending[ending] for ending in endings if ending in by_ending), None)

    lines: LinesByTask = {}
    for line in decoded(report.read_bytes()):
        name = line.get("output", line.get("input"))
        lines.setdefault(task_of(name) if isinstance(name, str) else None, []).append(line)
    return lines


def differences(skipped: list[Task], lines: LinesByTask | None, options: Line) -> Iterator[str]:
    """Warnings that the skipped files are not what this run would have made of their inputs.

    `lines` are those of the earlier report, if there is one, and `options` those of this run.
    """
    changed: dict[str, list[Task]] = {}
    for task in skipped:
        earlier = (lines or {}).get(task) or [{}]
        if (used := earlier[0].get("options", options)) != options:
            changed.setdefault(_changes(used, options), []).append(task)
    for changes, tasks in changed.items():
        yield (
            f"the options have changed since {_some(tasks)} was made: {changes}. "
            "Give --force in place of --skip-existing to make every file alike"
        )
    if unlisted := [task for task in skipped if lines is not None and not lines.get(task)]:
        yield f"{_some(unlisted)} was skipped, and the report has no earlier lines about it"
    if lacking := [task for task in skipped if not all(map(Path.exists, task.data_outputs))]:
        yield (
            f"{_some(lacking)} was skipped without the --residual or --errors asked for now. "
            "Give --force in place of --skip-existing to make them"
        )


def _changes(earlier: Line, now: Line) -> str:
    return ", ".join(
        f"--{name} was {_spelled(earlier.get(name))} and is {_spelled(now.get(name))}"
        for name in earlier | now
        if earlier.get(name) != now.get(name)
    )


def _spelled(value: object) -> str:
    if value is None:
        return "not given"
    if value is True:
        return "given"
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _some(tasks: list[Task]) -> str:
    first, *others = tasks
    return f"{first.target} (with {len(others):,} more)" if others else str(first.target)


# --------------------------------------------------------------------------------------------------
# What a line of `--report` says about one signal. The reference describes each key.


FIELDS = ("samples", "missing", "noise", "sigma", "risk", "sure", "sure_error", "basis", "rule")
"""The diagnostics that go into the report as they are."""


def signal_line(signal: Treated, outcome: Outcome) -> dict[str, Any]:
    """Every key of the signal's line but `input` and `output`, which name its files."""
    found = signal.diagnostics
    return {
        "name": signal.name,
        "column": signal.column,
        "group": dict(signal.group) or None,
        **{name: getattr(found, name) for name in FIELDS},
        "weights": {name: round(share, 3) for name, share in found.weights.items()},
        "residual": asdict(found.residual) if found.residual else None,
        "hum": asdict(found.hum) if found.hum else None,
        "spikes": _spikes(signal),
        "doubtful_noise": asdict(found.doubtful_noise) if found.doubtful_noise else None,
        "largest_change": _largest_change(signal),
        "warnings": [*found.warnings, *outcome.notes],
        "version": __version__,
        "methods": found.methods,
    }


def _spikes(signal: Treated) -> dict[str, Any] | None:
    if not (spikes := signal.diagnostics.spikes):
        return None
    positions = signal.spike_positions
    return {
        "count": spikes.count,
        "removed": spikes.removed,
        "indices": spikes.indices,
        "positions": positions and [_position(each, signal.axis) for each in positions],
    }


def _largest_change(signal: Treated) -> dict[str, Any] | None:
    if not (change := signal.diagnostics.largest_change):
        return None
    return asdict(change) | {"position": _position(change.position, signal.axis)}


def _position(position: float | None, axis: AxisLabel) -> float | str | None:
    return axis.date(position) if axis.is_date and position is not None else position
