"""Files of named arrays: NPZ, MAT and HDF5. Their arrays are judged like the columns of tables.

The vectors of one group and one length make a table. Each matrix makes one of its own, with a
column for each line. A table that has no axis borrows one of its length from the groups around it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.direction import choose_axis, line_name
from blockshrink.errors import DataError
from blockshrink.formats import writes_samples
from blockshrink.formats.archive import check_unpacked_size
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.grid import (
    MAX_SIGNALS,
    Coding,
    Grid,
    GridWriter,
    Lane,
    lane_indices,
    plain,
    refuse_append,
)
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import find_roles, names
from blockshrink.roles.columns import DATES, Column, Table
from blockshrink.roles.dates import stamps_of
from blockshrink.roles.measurements import UNCERTAINTY
from blockshrink.roles.stacks import TABLE_LIKE
from blockshrink.signals import NAMES_LISTED, NOT_CHOSEN, Signal
from blockshrink.text_layout import some_of

ELONGATED = 4
"""Many lines with no axis are signals if they are this many times as long as they are many."""
NO_NUMBERS = "no plain numbers"
EVENTS = "numbers that only rise, like the times of events; --column denoises it anyway"
PICTURE = "many lines with no axis, as in a picture; --column denoises it anyway"
RATES = ("fs", "sr", "srate", "sfreq", "rate", "samplerate", "samplingrate", "samplingfrequency")
"""The names of a setting that gives the samples per second, without spaces or underscores."""


class Packing(NamedTuple):
    """A stored number times `scale`, plus `offset`, is its value, unless it is in `missing`."""

    scale: float = 1.0
    offset: float = 0.0
    missing: tuple[float, ...] = ()


class Array(NamedTuple):
    """The `values` that are stored under a `path`, whose last part is their `name`.

    Arrays of one `group` belong together, and the path of a group begins like those within it.
    `is_axis` is True if the file declares it to be one.
    """

    path: str
    name: str
    group: str
    values: Floats
    unit: str = ""
    packing: Packing = Packing()
    is_axis: bool = False


Save = Callable[[Path, list[Array]], None]
"""Writes the file again, with some arrays changed. They may have become floats."""


def holds_numbers(dtype: np.dtype) -> bool:
    """Whether it is a type of numbers or dates, or of records that have such a field."""
    fields = [dtype[name].base for name in dtype.names or ()]
    return dtype.kind in "fiucMm" or any(each.kind in "fiuMm" for each in fields)


def named_document(
    kind: str, arrays: list[Array], others: list[tuple[str, str]], reading: Reading, save: Save
) -> Document:
    """`others` has the (path, content) of what holds no numbers."""
    check_unpacked_size(sum(8 * each.values.size for each in arrays))
    parts = [part for array in arrays for part in _parts(array)]
    if not any(each.is_long for each in parts):
        unread = some_of([f"{path} ({reason})" for path, reason in others])
        remedy = f"Save as plain arrays any data in {unread}" if others else "Check that it is data"
        raise DataError(f"it has no array of {SHORTEST} numbers or more. {remedy}")
    others = others + [(each.path, "a setting") for each in parts if not each.is_long]
    tables, spared = _tables(parts, reading)
    lines = [line for table in tables for line in table.lines]
    signals, dates = _judged(tables, reading) if tables else ([], [])

    def writer(target: Path, writing: Writing) -> Writer:
        return _ArraysWriter(lines, writing, lambda changed: save(target, changed))

    description = f"{kind.upper()} file of {len(arrays):,} array{'s' * (len(arrays) > 1)}"
    return Document(kind, signals, writer, description, text_columns=dates + spared + others)


@dataclass(frozen=True, eq=False)
class Part:
    """An `array`, or one `field` of it: that of its records, or "real" or "imag"."""

    array: Array
    field: str = ""

    @property
    def is_column(self) -> bool:
        return self.field not in ("", "real", "imag")

    @property
    def path(self) -> str:
        return f"{self.array.path}.{self.field}" if self.field else self.array.path

    @property
    def name(self) -> str:
        return self.field if self.is_column else self.array.name

    @property
    def group(self) -> str:
        return f"{self.array.path}." if self.is_column else self.array.group

    @cached_property
    def values(self) -> Floats:
        return self.within(self.array.values)

    @property
    def is_long(self) -> bool:
        return max(self.values.shape, default=0) >= SHORTEST and self.values.size > 0

    @cached_property
    def claim(self) -> names.Claim:
        """How far it says that it is an axis. Only a vector can."""
        if self.values.ndim != 1:
            return names.Claim(0)
        if self.values.dtype.kind in "Mm":
            return names.Claim.TIME
        claim = names.axis_claim(self.name, self.array.unit)
        return max(claim, names.Claim.AXIS) if self.array.is_axis else claim

    def is_called(self, key: str | None) -> bool:
        called = (self.path, self.name, self.array.path)
        return (key or "").strip().lstrip("/").casefold() in map(str.casefold, called)

    def within(self, stored: Floats) -> Floats:
        """A view of this part in an array like its own, without dimensions of length 1."""
        if stored.dtype.names:
            return stored[self.field].squeeze()
        return np.asarray(getattr(stored, self.field) if self.field else stored).squeeze()


def _parts(array: Array) -> list[Part]:
    dtype = array.values.dtype
    if dtype.names:
        return [Part(array, name) for name in dtype.names if dtype[name].base.kind in "fiuMm"]
    return [Part(array, "real"), Part(array, "imag")] if dtype.kind == "c" else [Part(array)]


# --------------------------------------------------------------------------------------------------
# From parts to tables, and their roles.


class Line(NamedTuple):
    """The samples of a `part` `along` one dimension, at an index `across` the others."""

    part: Part
    across: tuple[int, ...]
    along: int

    @property
    def label(self) -> str:
        return self.part.path + (line_name(self.across, (), self.along) if self.across else "")

    def lane(self, stored: Floats, packing: Packing) -> Lane:
        values = self.part.within(stored)
        grid = Grid(Path(), 0, _coding(values.dtype, packing), values.shape, self.along, values)
        return Lane(grid, self.across, range(values.shape[self.along]))


class Lines(NamedTuple):
    """The `lines` of one table, the axis that it has `borrowed`, and its stated `interval`."""

    lines: list[Line]
    borrowed: Part | None
    interval: float | None


def _tables(parts: list[Part], reading: Reading) -> tuple[list[Lines], list[tuple[str, str]]]:
    """Also gives the (path, reason) of each matrix that is left alone as a whole."""
    long = [each for each in parts if each.is_long]
    wanted = (*reading.columns, *reading.by, reading.times, reading.uncertainty)
    for key in filter(None, wanted):
        if not (any(each.is_called(key) for each in long) or key.isdigit() or key.endswith("]")):
            known = ", ".join(each.path for each in long[:NAMES_LISTED])
            raise DataError(f"no array of numbers is called {key!r}. Choose from {known}")
    axes, rates = Axes(long, reading.times), {each.group: each for each in parts if _is_rate(each)}
    measured = {names.words(each.name) for each in long}

    def table(own: list[Part], along: int) -> Lines:
        shape, group = own[0].values.shape, own[0].group
        lines = [Line(part, index, along) for part in own for index in lane_indices(shape, along)]
        axis = axes.nearest(group, shape[along])
        rate = next((rates[each] for each in _outward(group) if each in rates), None)
        return Lines(lines, None if axis in own else axis, 1 / float(rate.values) if rate else None)

    def reason_to_leave(matrix: Part, along: int) -> str:
        length, kind = matrix.values.shape[along], matrix.values.dtype.kind
        if kind in "Mm":
            return DATES
        if reading.columns:
            is_chosen = any(matrix.is_called(key.partition("[")[0]) for key in reading.columns)
            return "" if is_chosen else NOT_CHOSEN
        if matrix.values.size > MAX_SIGNALS * length:
            return f"over {MAX_SIGNALS:,} lines"
        if names.is_uncertainty(matrix.name) or measured & {*names.uncertainty_of(matrix.name)}:
            return UNCERTAINTY
        is_narrow = matrix.values.size / length <= max(TABLE_LIKE, length / ELONGATED)
        is_all = len(long) == 1 and kind == "f"
        return "" if is_narrow or is_all or axes.nearest(matrix.group, length) else PICTURE

    vectors: dict[object, list[Part]] = defaultdict(list)
    tables, spared = [], []
    for part in long:
        if part.values.ndim == 1:
            vectors[part.group, len(part.values)].append(part)
        elif reason := reason_to_leave(part, along := _direction(part, axes, reading.axis)):
            spared.append((part.path, reason))
        else:
            tables.append(table([part], along))
    # An axis comes first, as in a table of text.
    tables += [table(sorted(own, key=lambda each: -each.claim), 0) for own in vectors.values()]
    return tables, spared


class Axes:
    """The vectors that others can run along: those called `times`, or else any that claim it."""

    def __init__(self, parts: list[Part], times: str | None) -> None:
        vectors = sorted((each for each in parts if each.values.ndim == 1), key=lambda v: v.claim)
        given = [each for each in vectors if each.is_called(times)]
        claiming = (
            v for v in vectors if v.claim >= names.Claim.AXIS or (v.claim and _only_rises(v))
        )
        self._by_place = {(each.group, len(each.values)): each for each in given or claiming}
        self._given = {len(each.values): each for each in reversed(given)}

    def nearest(self, group: str, length: int) -> Part | None:
        """One of that `length` in the `group` or around it; if it was given, anywhere."""
        around = (self._by_place.get((each, length)) for each in _outward(group))
        return next(filter(None, around), self._given.get(length))


def _outward(group: str) -> list[str]:
    """The group, and then each one that holds it."""
    return [*(group[: end.end()] for end in reversed([*re.finditer("[/.{]", group)])), ""]


def _only_rises(vector: Part) -> bool:
    values = vector.values[np.isfinite(vector.values)]
    return bool(np.all(values[1:] >= values[:-1]) and np.any(values[1:] > values[:-1]))


def _is_rate(part: Part) -> bool:
    is_number = not part.values.ndim and part.values.dtype.kind in "fiu"
    is_named = is_number and names.words(part.name).replace(" ", "") in RATES
    return bool(is_named and 0 < part.values < np.inf)


def _direction(matrix: Part, axes: Axes, given: int | None) -> int:
    """The dimension that its signals run along: the one with the best axis, or the most orderly."""
    shape = matrix.values.shape
    if given is not None and -len(shape) <= given < len(shape):
        return given % len(shape)
    found = (axes.nearest(matrix.group, length) for length in shape)
    claims = [1 + axis.claim if axis else 0 for axis in found]
    best = [along for along, claim in enumerate(claims) if claim == max(claims)]
    return (
        best[0]
        if len(best) == 1 or matrix.values.dtype.kind in "Mm"
        else choose_axis(matrix.values)
    )


def _judged(tables: list[Lines], reading: Reading) -> tuple[list[Signal], list[tuple[str, str]]]:
    """The signal of each line of numbers, and the (name, content) of the others."""
    lines = [line for table in tables for line in table.lines]
    columns = [_column(number, line, reading) for number, line in enumerate(lines, 1)]
    vectors = {line.part: column for line, column in zip(lines, columns, strict=True)}
    chosen = [
        str(column.number)
        for line, column in zip(lines, columns, strict=True)
        if any(map(line.part.is_called, reading.columns))
    ]
    lone = [key for key in reading.columns if not any(line.part.is_called(key) for line in lines)]
    wishes = replace(reading, columns=(*chosen, *lone), axis=0)

    remaining, given = iter(columns), []
    for table in tables:
        own = [next(remaining) for _ in table.lines]
        axis = [replace(vectors[table.borrowed])] if table.borrowed else []
        given.append(Table(axis + own, is_upright=True, interval=table.interval))
    signals, dates = [], []
    for table, judged, roles in zip(tables, given, find_roles(given, wishes), strict=True):
        borrowed = judged.columns[0].number if table.borrowed else 0
        for signal in (each for each in roles.signals if each.column != borrowed):
            line = lines[signal.column - 1]
            is_bare = not (signal.left_alone or signal.axis or line.across or reading.columns)
            is_list = is_bare and _only_rises(line.part)
            signals.append(replace(signal, left_alone=EVENTS) if is_list else signal)
        dates += roles.others
    return signals, [*dict.fromkeys(dates)]


def _column(number: int, line: Line, reading: Reading) -> Column:
    part, array = line.part, line.part.array
    # An option finds a column by its label, and one name may stand for an array in each group.
    keys = (reading.times, reading.uncertainty, *reading.by)
    label = next(
        (key for key in keys if key and not line.across and part.is_called(key)), line.label
    )
    if part.values.dtype.kind in "Mm":
        unknown = np.full(len(part.values), np.nan)
        return Column(number, label, unknown, part.name, holds=DATES, stamps=stamps_of(part.values))
    values = line.lane(array.values, array.packing)[:]
    return Column(number, label, values, part.name, array.unit, is_index=array.is_axis)


# --------------------------------------------------------------------------------------------------
# New values, in copies of the arrays.


def _coding(dtype: np.dtype, packing: Packing) -> Coding:
    bare, (scale, offset, missing) = plain(dtype), packing
    if packing == Packing():
        return bare

    def decode(stored: Floats) -> Floats:
        values = bare.decode(stored) * scale + offset
        return np.where(np.isin(stored, missing), np.nan, values)

    # A new value must not fall on a marker at the end of the type's range.
    lowest, highest = bare.limits
    lowest, highest = lowest + (lowest in missing), highest - (round(highest) in missing)
    low, high = sorted((lowest * scale + offset, highest * scale + offset))
    return Coding(dtype, decode, lambda new: bare.encode((new - offset) / scale), (low, high))


class _ArraysWriter:
    """Samples keep the type of their array. Derivatives, residuals and errors are floats."""

    def __init__(
        self, lines: list[Line], writing: Writing, save: Callable[[list[Array]], None]
    ) -> None:
        refuse_append(writing)
        self._lines, self._writing, self._save = lines, writing, save
        self._keeps_types = writes_samples(writing) and writing.mode != "residual"
        self._new: dict[str, Array] = {}
        self._writers: dict[int, GridWriter] = {}

    def put(self, signal: Signal, start: int, clean: Floats, errors: Floats | None) -> None:
        if signal.column not in self._writers:
            line = self._lines[signal.column - 1]
            if (old := line.part.array).path not in self._new:
                self._new[old.path] = self._copy(old, signal)
            new = self._new[old.path]
            lane = line.lane(new.values, new.packing)
            self._writers[signal.column] = GridWriter([lane], self._writing)
        self._writers[signal.column].put(replace(signal, column=1), start, clean, errors)

    def finish(self) -> list[str]:
        notes = [note for writer in self._writers.values() for note in writer.finish()]
        rounded = [
            self._lines[number - 1].part.path
            for number, writer in self._writers.items()
            if writer.integer_coding and writer.has_changed
        ]
        if rounded:
            notes.append(f"{some_of(rounded)}: stored as whole numbers, so the result is rounded")
        changed = {
            self._lines[n - 1].part.array.path for n, w in self._writers.items() if w.has_changed
        }
        self._save([each for path, each in self._new.items() if path in changed])
        return notes

    def _copy(self, old: Array, signal: Signal) -> Array:
        if self._keeps_types:
            return old._replace(values=old.values.copy("K"))
        unit, dtype = old.unit, old.values.dtype
        if order := self._writing.derivative:
            along = signal.axis.stated_unit if signal.axis else ""
            unit = names.derivative_unit(unit, along, order)
        if dtype.names:
            fields = {line.part.field for line in self._lines if line.part.array is old}
            widened = [
                (name, float, dtype[name].shape)
                if name in fields and dtype[name].base.kind in "iu"
                else (name, dtype[name])
                for name in dtype.names
            ]
            return old._replace(values=old.values.astype(widened), unit=unit)
        values = (
            old.values.copy("K")
            if dtype.kind == "c"
            else _coding(dtype, old.packing).decode(old.values)
        )
        return old._replace(values=values, unit=unit, packing=Packing())
