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
COORDINATE = "a coordinate"
PICTURE = "many lines with no one axis, as in a picture; --column denoises it anyway"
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

    Attributes
    ----------
    is_axis, coordinates
        Whether the file declares it to be one, and the names of those that it declares for it.
    aliases, line_names
        Its paths, if it has several; and the names of a matrix's columns, if it has any.
    is_derived
        Whether it has come to hold a derivative, a residual or errors, as floats.
    """

    path: str
    name: str
    group: str
    values: Floats
    unit: str = ""
    packing: Packing = Packing()
    is_axis: bool = False
    coordinates: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    line_names: tuple[str, ...] = ()
    is_derived: bool = False


Save = Callable[[Path, list[Array]], None]
"""Writes the file again, with some arrays changed."""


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
    reading = _as_spelled(reading, [each for each in parts if each.is_long])
    tables, spared = _tables(parts, reading)
    lines = [line for table in tables for line in table.lines]
    signals, dates = _judged(tables, reading) if tables else ([], [])

    def writer(target: Path, writing: Writing) -> Writer:
        return _ArraysWriter(lines, signals, writing, lambda changed: save(target, changed))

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
        """How far it says that it is an axis."""
        if self.values.dtype.kind in "Mm":
            return names.Claim.TIME
        claim = names.axis_claim(self.name, self.array.unit)
        return max(claim, names.Claim.AXIS) if self.array.is_axis else claim

    @cached_property
    def keys(self) -> set[str | None]:
        """All by which an option can name it."""
        return {self.path, self.name, self.array.path, *self.array.aliases}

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
    def name(self) -> str:
        given, lines = self.part.array.line_names, self.part.values.size // self.length
        return given[sum(self.across)] if len(given) == lines else self.part.name

    @property
    def length(self) -> int:
        return int(self.part.values.shape[self.along])

    @property
    def label(self) -> str:
        if self.name != self.part.name:
            return self.part.group + self.name
        return self.part.path + (line_name(self.across, (), self.along) if self.across else "")

    def lane(self, stored: Floats, packing: Packing) -> Lane:
        values = self.part.within(stored)
        grid = Grid(Path(), 0, _coding(values.dtype, packing), values.shape, self.along, values)
        return Lane(grid, self.across, range(self.length))


class Lines(NamedTuple):
    """The `lines` of one table, the axis that it has `borrowed`, and its stated `interval`."""

    lines: list[Line]
    borrowed: Part | None
    interval: float | None


def _as_spelled(reading: Reading, parts: list[Part]) -> Reading:
    """The options, with each name as the file spells it. Another letter case is second choice."""
    known = {key for each in parts for key in each.keys if key}
    known |= {p for each in parts for n in each.array.line_names for p in (n, each.group + n)}
    folded = {key.casefold(): key for key in sorted(known)}

    def spelled(given: str) -> str:
        if (key := given.strip().lstrip("/")) in known or key.isdigit() or key.endswith("]"):
            return key
        if key.casefold() not in folded:
            listed = ", ".join(each.path for each in parts[:NAMES_LISTED])
            raise DataError(f"no array of numbers is called {given!r}. Choose from {listed}")
        return folded[key.casefold()]

    return replace(
        reading,
        columns=tuple(map(spelled, reading.columns)),
        by=tuple(map(spelled, reading.by)),
        times=reading.times and spelled(reading.times),
        uncertainty=reading.uncertainty and spelled(reading.uncertainty),
    )


def _tables(parts: list[Part], reading: Reading) -> tuple[list[Lines], list[tuple[str, str]]]:
    """Also gives the (path, reason) of each matrix that is left alone as a whole."""
    long = [each for each in parts if each.is_long]
    axes, measured = Axes(parts, reading.times), {names.words(each.name) for each in long}
    chosen = {key.partition("[")[0] for key in reading.columns}

    def table(lines: list[Line]) -> Lines:
        first = lines[0]
        axis, interval = axes.nearest(first.part.group, first.length)
        is_own = axis is first.part or (first.across and _is_axis(first.part, reading.times))
        return Lines(lines, None if is_own else axis, interval)

    def reason_to_leave(matrix: Part, along: int) -> str:
        length, kind = matrix.values.shape[along], matrix.values.dtype.kind
        if kind in "Mm":
            return DATES
        if matrix.values.size > MAX_SIGNALS * length:
            return f"over {MAX_SIGNALS:,} lines"
        if chosen & matrix.keys or matrix.array.line_names:
            return ""
        if names.is_uncertainty(matrix.name) or measured & {*names.uncertainty_of(matrix.name)}:
            return UNCERTAINTY
        is_narrow = matrix.values.size / length <= max(TABLE_LIKE, length / ELONGATED)
        is_all = len(long) == 1 and kind == "f"
        # Two axes of one kind, such as across and down, leave the direction open.
        found = {axes.nearest(matrix.group, each)[0] for each in matrix.values.shape}
        claims = sorted(each.claim for each in found if each)
        has_axis = axes.nearest(matrix.group, length)[0] and claims.count(claims[-1]) == 1
        return "" if is_narrow or is_all or has_axis else PICTURE

    alike: dict[tuple[str, tuple[int, ...]], list[Part]] = defaultdict(list)
    for part in long:
        alike[part.group, part.values.shape].append(part)
    tables, spared = [], []
    for (_, shape), own in alike.items():
        # An axis comes first, as in a table of text.
        own.sort(key=lambda each: (reading.times not in each.keys, -each.claim))
        if len(shape) == 1:
            tables += [table([Line(p, (), 0) for p in each]) for each in _by_axis(own, reading)]
            continue
        # A matrix of times or of uncertainties has a line for each line of the others.
        are_paired = len(own) > 1 and (
            _is_axis(own[0], reading.times) or any(reading.uncertainty in p.keys for p in own)
        )
        for matrices in [own] if are_paired else ([each] for each in own):
            along = _direction(matrices[0], axes, reading.axis)
            if not are_paired and (reason := reason_to_leave(matrices[0], along)):
                spared.append((matrices[0].path, reason))
                continue
            rows = [[Line(p, at, along) for p in matrices] for at in lane_indices(shape, along)]
            tables += map(table, rows if are_paired else [[line for (line,) in rows]])
    return tables, spared


def _is_axis(part: Part, times: str | None) -> bool:
    if times:
        return times in part.keys
    is_vector = part.values.ndim == 1
    return part.claim >= names.Claim.AXIS or bool(is_vector and part.claim and _only_rises(part))


def _by_axis(vectors: list[Part], reading: Reading) -> list[list[Part]]:
    """The vectors as one table, or as one for each axis if their names pair them: t1 with v1."""

    def marks(part: Part) -> set[str]:
        return set(re.findall(r"\d+|[^\W\d]+", names.words(part.name)))

    axes = [each for each in vectors if any(map(names.axis_claim, marks(each)))]
    axes = [each for each in axes if each.claim >= names.Claim.AXIS or _only_rises(each)]
    if len(axes) < 2 or reading.times:
        return [vectors]
    own = {axis: {word for word in marks(axis) if not names.axis_claim(word)} for axis in axes}
    tables: dict[Part | None, list[Part]] = defaultdict(list)
    for part in vectors:
        fitting = (axis for axis in axes if own[axis] and own[axis] <= marks(part))
        tables[next(fitting, None)].append(part)
    paired = [sorted(each, key=lambda v: v not in axes) for axis, each in tables.items() if axis]
    paired = [each for each in paired if each[-1] not in axes]
    taken = {part for each in paired for part in each}
    return [*filter(None, (*paired, [each for each in vectors if each not in taken]))]


class Axes:
    """The vectors that others can run along, and the settings that give a rate."""

    def __init__(self, parts: list[Part], times: str | None) -> None:
        vectors = (each for each in parts if each.is_long and each.values.ndim == 1)
        axes = sorted((each for each in vectors if _is_axis(each, times)), key=lambda v: v.claim)
        self._by_place = {(each.group, len(each.values)): each for each in axes}
        self._given = {len(each.values): each for each in axes if times}
        self._intervals = {each.group: 1 / float(each.values) for each in parts if _is_rate(each)}

    def nearest(self, group: str, length: int) -> tuple[Part | None, float | None]:
        """An axis of that `length` or an interval, from the `group` or else from around it."""
        for each in _outward(group):
            axis, interval = self._by_place.get((each, length)), self._intervals.get(each)
            if axis or interval:
                return axis or self._given.get(length), interval
        return self._given.get(length), None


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
    if matrix.array.line_names:
        return 0
    found = (axes.nearest(matrix.group, length)[0] for length in shape)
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
    asked, chosen, found = {*reading.columns}, [], set()
    for line, column in zip(lines, columns, strict=True):
        if keys := asked & {*line.part.keys, line.name}:
            chosen.append(str(column.number))
            found |= keys
    wishes = replace(reading, columns=(*chosen, *sorted(asked - found)), axis=0)
    coordinates = {line.part.group + key for line in lines for key in line.part.array.coordinates}

    def spared(signal: Signal) -> Signal:
        line = lines[signal.column - 1]
        if line.part.path in coordinates and not signal.describes_rows:
            return replace(signal, left_alone=COORDINATE, describes_rows=True)
        if not (signal.left_alone or signal.axis or line.across) and _only_rises(line.part):
            return replace(signal, left_alone=EVENTS)
        return signal

    remaining, given = iter(columns), []
    for table in tables:
        held = [next(remaining) for _ in table.lines]
        axis = [replace(vectors[table.borrowed])] if table.borrowed else []
        given.append(Table(axis + held, is_upright=True, interval=table.interval))
    longest = max(each.length for each in given)
    signals: list[Signal] = []
    dates: list[tuple[str, str]] = []
    for table, judged, roles in zip(tables, given, find_roles(given, wishes), strict=True):
        borrowed = judged.columns[0].number if table.borrowed else 0
        own = [each for each in roles.signals if each.column != borrowed]
        if not reading.columns:
            own = [*map(spared, own)]
        # Shorter than the data, with no axis and no measurement, it is a list of settings.
        if (
            judged.length < longest
            and not borrowed
            and all(each.left_alone and not each.axis for each in own)
        ):
            own = [replace(s, describes_rows=s.left_alone != NOT_CHOSEN) for s in own]
        signals += own
        dates += roles.others
    return signals, [*dict.fromkeys(dates)]


def _column(number: int, line: Line, reading: Reading) -> Column:
    part, array = line.part, line.part.array
    # An option finds a column by its label, and one name may stand for an array in each group.
    keys = {reading.times, reading.uncertainty, *reading.by} & {*part.keys, line.name}
    label = keys.pop() if keys else line.label
    assert label
    if part.values.dtype.kind in "Mm":
        unknown = np.full(len(part.values), np.nan)
        return Column(number, label, unknown, part.name, holds=DATES, stamps=stamps_of(part.values))
    values = line.lane(array.values, array.packing)[:]
    return Column(number, label, values, line.name, array.unit, is_index=array.is_axis)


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
        self,
        lines: list[Line],
        signals: list[Signal],
        writing: Writing,
        save: Callable[[list[Array]], None],
    ) -> None:
        refuse_append(writing)
        self._lines, self._writing, self._save = lines, writing, save
        self._keeps_types = writes_samples(writing) and writing.mode != "residual"
        self._written = {lines[s.column - 1].part.path for s in signals if not s.describes_rows}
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
        old, unit, dtype = old._replace(is_derived=True), old.unit, old.values.dtype
        if order := self._writing.derivative:
            along = signal.axis.stated_unit if signal.axis else ""
            unit = names.derivative_unit(unit, along, order)
        if dtype.names:
            widened = [
                (name, float, dtype[name].shape)
                if f"{old.path}.{name}" in self._written and dtype[name].base.kind in "iu"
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
