"""What every format offers: signals, and a way to put new values in their place."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.errors import DataError

Mode = Literal["replace", "append", "residual", "errors"]
"""Where new values go: in place of the old, or beside them. With "residual" and "errors", what was
removed or the standard errors stand in place of the old."""
BLOCK = 2**18
"""Samples to handle at a time when walking through a whole signal."""
NAMES_LISTED = 30
NOT_CHOSEN = "not chosen"


@dataclass(frozen=True)
class Reading:
    """What the user said about a file, where its content does not speak for itself.

    `only_noise` marks a sample of noise, whose columns count although they show no order. So do
    those of a file that `is_live`, whose rows come in the order in which they were measured.
    """

    columns: tuple[str, ...] = ()
    axis: int | None = None
    missing: tuple[str, ...] = ()
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str | None = None
    by: tuple[str, ...] = ()
    uncertainty: str | None = None
    only_noise: bool = False
    is_live: bool = False


class Axis(NamedTuple):
    """Where along time, wavelength or the like each sample was taken.

    `positions` only rise or only fall between `breaks`, and may repeat. `seconds` is the length
    of one `unit` if the axis is time in a known unit. Dates are seconds since 1970. `name` is fit
    to label a plot: it includes the unit, unless the axis holds dates.
    """

    name: str
    positions: Samples
    breaks: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    unit: str = ""
    seconds: float | None = None
    is_date: bool = False


@dataclass(frozen=True, eq=False)
class Signal:
    """A column or channel; `column` counts from 1. Missing samples read as NaN or infinite.

    `left_alone` says why it is not denoised, and is empty if it is. `uncertainties` holds each
    sample's standard deviation, as stated in `uncertainty_column`. In a long table, `group` holds
    the signal's (key column, value)s.

    Samples are in the order of the axis. If that is not the order of the file, or they are only
    some of their column's, `rows` says where in the column each one stands, counting from 0.

    One that `describes_rows`, as an axis, a key or a named flag does, holds no readings.
    """

    name: str
    column: int
    samples: Samples
    unit: str = ""
    axis: Axis | None = None
    left_alone: str = ""
    notes: tuple[str, ...] = ()
    uncertainties: Samples | None = None
    group: tuple[tuple[str, str], ...] = ()
    rows: Integers | None = None
    uncertainty_column: int | None = None
    describes_rows: bool = False

    @property
    def breaks(self) -> tuple[int, ...]:
        return tuple(at for at in self.axis.breaks if at < len(self.samples)) if self.axis else ()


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
    """An open file. `text_columns` names those that hold no numbers, with what they do hold."""

    format: str
    columns: list[Signal]
    writer: Callable[[Path, Writing], Writer]
    description: str
    rate: int | None = None
    encoding: str = "FLOAT"
    text_columns: list[tuple[str, str]] = field(default_factory=list)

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
    # In a table of derivatives, a column that the user has left out keeps its heading too.
    is_spared = document.format == "csv" and signal.left_alone == NOT_CHOSEN
    return writing.derivative > 0 and not is_spared


def choose(columns: list[Signal], wanted: tuple[str, ...]) -> list[Signal]:
    """The same columns, with exactly the `wanted` names or numbers taken, if any are given."""
    if not wanted:
        return columns
    labels = [(each.column, each.name) for each in columns]
    taken = {at for key in wanted for at in matching(labels, key, "column of numbers")}
    return [
        replace(each, left_alone="" if at in taken else NOT_CHOSEN)
        for at, each in enumerate(columns)
    ]


def matching(labels: list[tuple[int, str]], key: str, kind: str) -> list[int]:
    """The indices of the (number, name)s that `key` means. A number wins over a like name."""
    key = key.strip()
    numbered = [at for at, (number, _) in enumerate(labels) if key == str(number)]
    named = [at for at, (_, name) in enumerate(labels) if name == key]
    similar = [at for at, (_, name) in enumerate(labels) if name.casefold() == key.casefold()]
    if found := numbered or named or similar:
        return found
    known = ", ".join(f"{number} ({name})" for number, name in labels[:NAMES_LISTED])
    more = ", ..." if len(labels) > NAMES_LISTED else ""
    raise DataError(f"no {kind} is called {key!r}. Choose from {known}{more}")
