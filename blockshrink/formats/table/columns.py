"""Turn a table's columns, or a file's few long rows, into signals."""

import re
from dataclasses import replace

import numpy as np

from blockshrink.formats.document import Axis, Reading, Signal
from blockshrink.formats.markers import with_shared_markers, without_markers
from blockshrink.formats.table import roles, times
from blockshrink.formats.table.axis import describe_axis
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.edges import SHORTEST_TABLE
from blockshrink.formats.table.fields import Field, Heading
from blockshrink.formats.table.header import find_header, unquote
from blockshrink.formats.table.layout import Table
from blockshrink.formats.table.shapes import LABEL, Kind
from blockshrink.formats.table.units import seconds_in, split_unit
from blockshrink.formats.table.wrapped import wrapped_cells

SPARSE = 0.05
"""A column this empty, with words among its numbers, is metadata beside the data."""


def table_series(table: Table, encoding: str, *, forced: bool) -> list[Field]:
    """One series for each column; unless that is `forced`, one for all if they run on."""
    if not forced and (index := wrapped_cells(table)) is not None:
        return [Field(1, index, layout="wrapped")]
    header, cells, series = find_header(table, encoding), table.cells, []
    for at, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        if cells.dialect.labelled:
            cell = cells.lines[table.rows[len(table.rows) // 2]] + at
            if own := re.match(rb"\s*" + LABEL, cells.text(cell)):
                name = own[0].strip(b" \t:=").decode()
        labels = header.labels[at]
        headings = tuple(
            Heading(
                *label,
                "name"
                if label.raw == labels[0].raw
                else "unit"
                if unit and unit.encode(encoding, "replace") in label.raw
                else "",
            )
            for label in labels
        )
        series.append(Field(at + 1, table.column(at), name, unit, headings))
    return series


def row_series(cells: Cells, encoding: str, *, forced: bool) -> list[Field]:
    """One series for each line of numbers, if a few long lines are all there is."""
    if not forced and np.diff(cells.lines).max() < SHORTEST_TABLE:
        return []
    numbers = np.add.reduceat(cells.kinds[:-1] == Kind.NUMBER, cells.lines[:-1], dtype=np.int32)
    long = numbers >= max(numbers.max() // 4, 2 if forced else SHORTEST_TABLE)
    if not forced and (long.sum() >= SHORTEST_TABLE or numbers[~long].sum() > numbers.max()):
        return []
    words = np.add.reduceat(cells.kinds[:-1] == Kind.TEXT, cells.lines[:-1], dtype=np.int32)
    if not forced and 2 * words.max() >= numbers.max():  # a header names the columns
        return []
    series = []
    for number, line in enumerate(np.flatnonzero(long).tolist(), 1):
        row = cells.line(line)
        kinds = cells.kinds[row.start : row.stop]
        filled = np.flatnonzero(kinds)
        first = row.start + int(np.argmax((kinds != Kind.TEXT) & (kinds != Kind.TIME)))
        name = unquote(cells.text(row.start).decode(encoding, "replace")) * (first > row.start)
        index = slice(first, row.start + int(filled[-1]) + 1)
        series.append(Field(number, index, name, layout="row"))
    return series


def to_signals(
    cells: Cells, series: list[Field], reading: Reading, encoding: str
) -> tuple[dict[Signal, Field], list[tuple[str, str]]]:
    """The numeric series as signals, and the names of the others with what they hold."""
    numeric, dated, others = [], [], []
    for each in series:
        held = _content(cells, each)
        if held == "numbers":
            numeric.append(each)
        elif held:
            others.append((each.label, held))
            dated += [each] * (held == "dates or times")

    signals = with_shared_markers([_signal(cells, each, reading, encoding) for each in numeric])
    judged = [(each.name, signal.samples[:]) for each, signal in zip(numeric, signals, strict=True)]
    periods = any(held == "text" and roles.names_time(name) for name, held in others)
    reasons = roles.assign_roles(judged, bool(dated) or periods)
    axes = _axes(cells, numeric, reasons, dated)
    placed = [
        replace(signal, left_alone=signal.left_alone or reason, axis=axis)
        for signal, reason, axis in zip(signals, reasons, axes, strict=True)
    ]
    return dict(zip(placed, numeric, strict=True)), others


def _content(cells: Cells, series: Field) -> str:
    kinds = cells.kinds[series.index]
    counted = (Kind.TEXT, Kind.TIME, Kind.NUMBER)
    words, dates, numbers = (int(np.count_nonzero(kinds == kind)) for kind in counted)
    if numbers > words + dates:
        sparse = numbers < SPARSE * len(kinds) and (words or numbers < SHORTEST_TABLE)
        return "metadata" if sparse else "numbers"
    if dates > max(words, len(kinds) / 2):
        return "dates or times"
    return "text" if words + dates else "empty" * bool(series.name)


def _signal(cells: Cells, series: Field, reading: Reading, encoding: str) -> Signal:
    values, kinds = cells.values[series.index], cells.kinds[series.index]
    length = len(kinds) - int(np.argmax(kinds[::-1] > Kind.EMPTY))  # columns may end early
    shapes = cells.shapes_in(series.index)
    unit = next(iter(shapes)).unit
    odd_unit = np.array([shape.unit not in (unit, b"") for shape in cells.shapes])
    stray = (kinds == Kind.TEXT) | (kinds == Kind.TIME)
    if any(shape.unit not in (unit, b"") for shape in shapes):
        stray |= odd_unit[cells.shape_ids[series.index]]
        values = np.where(stray, np.nan, values)

    notes = []
    if stray.any():
        found = np.arange(len(cells.kinds), dtype=np.int32)[series.index][stray]
        texts = ((cell, unquote(cells.text(cell).decode(encoding, "replace"))) for cell in found)
        odd = [(cell, text) for cell, text in texts if text not in reading.missing]
        shown = ", ".join(f"{text[:20]!r} on line {cells.line_number(at)}" for at, text in odd[:3])
        more = f" and {len(odd) - 3:,} more" if odd[3:] else ""
        notes += [f"text among the numbers was left as it is: {shown}{more}"] * bool(odd)
    unit_name = series.unit or unit.decode(encoding, "replace")
    signal = Signal(series.label, series.number, values[:length], unit_name, notes=tuple(notes))
    missing = tuple(text.replace(cells.dialect.decimal.decode(), ".") for text in reading.missing)
    return without_markers(signal, missing)


def _axes(
    cells: Cells, numeric: list[Field], reasons: list[str], dated: list[Field]
) -> list[Axis | None]:
    """Each column's axis: the dates if there are any, else the nearest axis to its left."""
    if dated:
        elapsed = times.seconds(cells, [each.index for each in dated])
        return [describe_axis(dated[0].label, elapsed)._replace(unit="s", seconds=1.0)] * len(
            numeric
        )
    axes: list[Axis | None] = []
    for at, (each, reason) in enumerate(zip(numeric, reasons, strict=True)):
        # Of several axes in a row, the first speaks for all, unless it only counts the rows.
        leads = at == 0 or reasons[at - 1] not in (roles.AXIS, roles.COUNTER) or axes[-1] is None
        if reason == roles.AXIS and (leads or _counts_rows(cells, numeric[at - 1])):
            values = cells.values[each.index]
            label = f"{each.label} ({each.unit})" if each.unit else each.label
            as_dates = times.compact_dates(values)
            axis = describe_axis(label, values if as_dates is None else as_dates)
            unit = each.unit or split_unit(each.name)[1]
            seconds = seconds_in(unit) if unit else 1.0 if roles.names_time(each.name) else None
            axes.append(axis._replace(unit=unit, seconds=seconds))
        else:
            axes.append(axes[-1] if axes else None)
    first = next(filter(None, axes), None)
    return [axis or first for axis in axes]


def _counts_rows(cells: Cells, series: Field) -> bool:
    return bool(np.all(np.diff(cells.values[series.index][: roles.JUDGED]) == 1))
