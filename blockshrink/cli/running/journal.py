"""The report of `denoise`, kept so that every finished file has its lines however the run ends.

Each process appends a file's lines to a journal in the step in which the file appears. In a batch
the journal is the report itself, so that even a kill loses nothing. When the run ends, the report
is written once more, in the order of the inputs.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.display.report_line import signal_line
from blockshrink.cli.running.delivery import delivered, drafted
from blockshrink.cli.running.files import is_stream, scratch_folder
from blockshrink.cli.running.interruption import afterwards, uninterrupted
from blockshrink.cli.running.outcome import Outcome
from blockshrink.cli.running.plan import Destinations, Plan, Task
from blockshrink.cli.running.privacy import audience_of
from blockshrink.cli.running.report import Line, encoded
from blockshrink.cli.running.resume import LinesByTask, read_back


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
            self.lines = self._still_true(read_back(path, plan.every_task, where.out_dir))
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
            journalled = read_back(self.journal.path, self._plan.every_task, self._out_dir)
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
