"""`--skip-existing`: what an earlier report says about the files that are skipped."""

import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from blockshrink.cli.running.files import real
from blockshrink.cli.running.plan import Task
from blockshrink.cli.running.report import Line, decoded

LinesByTask = dict[Task | None, list[Line]]
"""Under None are the lines about files that this run was not given."""


def read_back(report: Path, tasks: list[Task], out_dir: Path | None) -> LinesByTask:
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
