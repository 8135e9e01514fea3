"""What every format offers: signals, and a way to put new values in their place."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.signals import BLOCK, NOT_CHOSEN, Signal, Wishes

Mode = Literal["replace", "append", "residual", "errors"]
"""Where new values go: in place of the old, or beside them. With "residual" and "errors", what was
removed or the standard errors stand in place of the old."""


@dataclass(frozen=True, kw_only=True)
class Reading(Wishes):
    """What the user says about a file, where its content does not speak for itself."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str | None = None
    jobs: int = 1


class Writing(NamedTuple):
    """What a writer is given, and where it puts that.

    With `derivative` 1 or 2, the values are that derivative along the axis. `with_errors` adds a
    column of standard errors beside each appended one.
    """

    mode: Mode = "replace"
    derivative: int = 0
    with_errors: bool = False

    @property
    def reshapes(self) -> bool:
        """Whether the columns are no longer the input's, so that a header has to change."""
        return self.mode == "append" or self.derivative > 0


class Writer(Protocol):
    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        """Take the new values from index `start` on, and their standard errors if asked for."""
        ...

    def finish(self) -> list[str]:
        """Complete the file, and return any notes about damage such as clipping."""
        ...


@dataclass(frozen=True)
class Document:
    """An open file. `text_columns` names those that hold no numbers, with what they do hold.

    `text_writer` converts it to a text table with more than its numbers, if the format can.
    `tags` are those of a sound that go into another format too.
    """

    format: str
    columns: list[Signal]
    writer: Callable[[Path, Writing], Writer]
    description: str
    rate: int | None = None
    encoding: str = "FLOAT"
    text_columns: list[tuple[str, str]] = field(default_factory=list)
    text_writer: Callable[[Path, Writing], Writer] | None = None
    tags: dict[str, str] = field(default_factory=dict)
    is_gzipped: bool = False

    @property
    def signals(self) -> list[Signal]:
        return [column for column in self.columns if not column.left_alone]


def withhold_readings(document: Document, writer: Writer, writing: Writing) -> None:
    """Keep readings that are left alone from passing for residuals, errors or derivatives.

    Their residual is 0, and the other two are NaN.
    """
    for signal in document.columns:
        if not signal.left_alone or not _would_mislead(signal, document, writing):
            continue
        for start in range(0, len(signal.samples), BLOCK):
            readings = signal.samples[start : start + BLOCK]
            unknown = np.full(len(readings), np.nan)
            writer.put(signal, start, unknown if writing.derivative else readings, unknown)


def _would_mislead(signal: Signal, document: Document, writing: Writing) -> bool:
    if signal.describes_rows:
        return False
    if writing.mode == "append":  # a group shares its column's twin with those that are denoised
        return bool(signal.group)
    if writing.mode != "replace":
        return True
    # Among derivatives, a column that the user has left out is known by its name.
    has_names = document.format != "npy" and document.rate is None
    is_spared = has_names and signal.left_alone == NOT_CHOSEN
    return writing.derivative > 0 and not is_spared
