"""`--report`: figures as JSON Lines."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from blockshrink.cli.display.report_line import signal_line
from blockshrink.cli.running.files import delivered
from blockshrink.cli.running.outcome import Outcome
from blockshrink.cli.running.plan import Task

Line = dict[str, Any]


@contextmanager
def reporting(path: Path | None) -> Iterator[list[Line]]:
    """A list to add lines to. They are written at the end, even if the run is interrupted."""
    lines: list[Line] = []
    if path is None:
        yield lines
        return
    stopped = None
    with delivered(path) as draft:
        try:
            yield lines
        except (KeyboardInterrupt, Exception) as error:
            if not lines:
                raise
            stopped = error
        draft.write_text("".join(json.dumps(_finite(line)) + "\n" for line in lines))
    if stopped:
        raise stopped


def _finite(line: Line) -> Line:
    """JSON has no infinity, which the square of a huge error may be."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in line.items()
    }


def outcome_lines(outcome: Outcome) -> list[Line]:
    source = {"input": str(outcome.task.source)}
    if outcome.error:
        return [source | {"error": outcome.error}]
    files = source | {"output": str(outcome.task.target)}
    return [files | signal_line(signal, outcome) for signal in outcome.signals]


def earlier_lines(path: Path, skipped: list[Task]) -> list[Line]:
    """What an existing report says of the inputs that a resumed batch skips."""
    names, lines = {str(task.source) for task in skipped}, []
    for text in path.read_bytes().splitlines() if names and path.is_file() else ():
        with suppress(ValueError, TypeError, KeyError):
            if (line := json.loads(text))["input"] in names and "error" not in line:
                lines.append(line)
    return lines
