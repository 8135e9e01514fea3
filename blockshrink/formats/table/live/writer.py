"""Put new numbers into lines as they pass, and leave every other byte as it is."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.formats.document import Writing
from blockshrink.formats.table import names
from blockshrink.formats.table.cells import Cells
from blockshrink.formats.table.evidence import SHORTEST
from blockshrink.formats.table.live.layout import Layout, NumberColumn
from blockshrink.formats.table.live.lines import LINE_ENDS
from blockshrink.formats.table.live.rows import cells_of
from blockshrink.formats.table.renaming import Renaming
from blockshrink.formats.table.shapes import Kind
from blockshrink.formats.table.splice import insertions, splice
from blockshrink.formats.table.style import Precision, Style, column_style, precision

Edit = tuple[int, int, bytes]
"""The bytes from a start to a stop, and the text that they give way to."""


class NewValues(NamedTuple):
    """For the cells at `place` in some `lines`. Their last digit must be `resolution` or finer."""

    place: int
    lines: Integers
    values: Floats
    resolution: float


def reshaped_places(layout: Layout, *, are_chosen: bool) -> list[int]:
    """The columns that get a twin or a derivative.

    Too few rows cannot show which those are. Then only a name spares a column its twin.
    """
    if are_chosen or len(layout.rows) >= SHORTEST:
        return list(layout.measurements)
    has_axis = 0 in layout.axis_places and len(layout.numbers) > 1
    unmeasured = (names.is_time, names.is_key, names.is_identifier)
    return [
        place
        for place, column in layout.numbers.items()
        if (place or not has_axis) and not any(says(column.field.name) for says in unmeasured)
    ]


class LiveWriter:
    """Writes the rows of one table.

    The columns at the places `reshaped` get a twin, or hold a derivative, as `writing` says. They
    do so in every row, whatever is learned about them later, since the header cannot be recalled.
    """

    def __init__(self, layout: Layout, writing: Writing, reshaped: list[int]) -> None:
        self.reshaped = reshaped
        self._appends, self._derivative = writing.mode == "append", writing.derivative
        self._renamings = {place: self._renaming(layout, place) for place in reshaped}
        self._headers = self._renamed_lines(layout)
        self._digits: dict[int, Precision] = {}

    def write(
        self, lines: list[bytes], is_row: Mask, layout: Layout, news: list[NewValues]
    ) -> bytes:
        """The lines, with the `news`, whose line numbers count within `lines`."""
        cells, rows = cells_of(lines, layout), np.flatnonzero(is_row)
        numerals: dict[int, tuple[Style, bytes]] = {}
        for new in news:
            numerals.update(self._spelled(cells, layout, new))

        edits: list[Edit] = []
        if not self.reshaped:
            edits += (_replacement(cells, cell, *numeral) for cell, numeral in numerals.items())
        for place in self.reshaped:
            for cell in cells.column(rows[cells.counts[rows] > place], place).tolist():
                edits.append(self._reshaped(cells, cell, place, numerals.get(cell)))
        for line in np.flatnonzero(~is_row).tolist():
            if header := self._headers.get(old := lines[line].rstrip(LINE_ENDS)):
                start = int(cells.starts[cells.lines[line]])
                edits.append((start, start + len(old), header))
        return _edited(b"".join(lines), edits)

    def _spelled(
        self, cells: Cells, layout: Layout, new: NewValues
    ) -> Iterator[tuple[int, tuple[Style, bytes]]]:
        """The style and the numeral for each cell that changes."""
        index = cells.column(new.lines, new.place)
        changes = np.isfinite(new.values)
        if not self._derivative:
            changes &= new.values != cells.values[index]
        if not changes.any():
            return
        values = new.values[changes]
        style = self._style(layout, layout.numbers[new.place], values, new)
        text, lengths = style.spell(values)
        spans = pairwise(accumulate(lengths.tolist(), initial=0))
        for cell, (start, stop) in zip(index[changes].tolist(), spans, strict=True):
            yield cell, (style, text[start:stop])

    def _style(self, layout: Layout, column: NumberColumn, values: Floats, new: NewValues) -> Style:
        """A column's digits only ever grow in number, so that they do not come and go."""
        low, high = float(values.min()), float(values.max())
        needed = precision(values, np.full(len(values), new.resolution), low, high)
        needed = needed.merged(self._digits.get(new.place, needed))._replace(low=low, high=high)
        self._digits[new.place] = needed
        return column_style(
            column.shapes,
            layout.dialect,
            needed,
            new_quantity=self._derivative > 0,
            keeps_unit=not self._derivative,
        )

    def _reshaped(
        self, cells: Cells, cell: int, place: int, numeral: tuple[Style, bytes] | None
    ) -> Edit:
        """The cell's twin, or its replacement. A twin without a new value is a copy."""
        start, stop, text = int(cells.starts[cell]), int(cells.stops(cell)), cells.text(cell)
        if cells.kinds[cell] == Kind.NUMBER:
            shape = cells.shapes[cells.shape_ids[cell]]
            first, last = numeral[0].replaced(shape) if numeral else shape.span
            # An old value must not pass for a derivative that cannot be had.
            otherwise = b"nan" if self._derivative else text[first:last]
            before = self._renamings[place].label(text[:first]) if self._appends else text[:first]
            text = before + (numeral[1] if numeral else otherwise) + text[last:]
        if self._appends:
            return stop, stop, cells.dialect.delimiter + text
        return start, stop, text

    def _renaming(self, layout: Layout, place: int) -> Renaming:
        column = layout.numbers[place]
        return Renaming(
            field=column.field,
            suffix="_denoised" if self._appends and not self._derivative else "",
            derivative=self._derivative,
            axis=column.axis,
            delimiter=layout.dialect.delimiter,
            encoding=layout.encoding,
        )

    def _renamed_lines(self, layout: Layout) -> dict[bytes, bytes]:
        """What each line of the header becomes, also when a restarted device sends it again."""
        by_line: dict[int, list[Edit]] = defaultdict(list)
        for renaming in self._renamings.values():
            for start, stop, text in renaming.edits(added=self._appends):
                line = layout.text.rfind(b"\n", 0, start) + 1
                by_line[line].append((start - line, stop - line, text))
        old = {at: layout.text[at : layout.text.find(b"\n", at)].rstrip(b"\r") for at in by_line}
        return {old[at]: _edited(old[at], edits) for at, edits in by_line.items()}


def _replacement(cells: Cells, cell: int, style: Style, numeral: bytes) -> Edit:
    first, last = style.replaced(cells.shapes[cells.shape_ids[cell]])
    start = int(cells.starts[cell])
    return start + first, start + last, numeral


def _edited(data: bytes, edits: list[Edit]) -> bytes:
    if not edits:
        return data
    starts, stops, texts = zip(*sorted(edits), strict=True)
    together = insertions(np.array(starts), list(texts))._replace(stops=np.array(stops))
    return splice(data, 0, len(data), [together])
