"""Put new numbers into lines as they pass, and leave every other byte as it is."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Mask
from blockshrink.formats.document import Writing
from blockshrink.formats.table.live.layout import Layout
from blockshrink.formats.table.live.lines import LINE_ENDS
from blockshrink.formats.table.live.rows import cells_of
from blockshrink.formats.table.renaming import Edit
from blockshrink.formats.table.style import Precision, precision
from blockshrink.formats.table.writer import NO_DIGITS, Layer, spliced
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import names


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
        self.reshaped, self._writing = reshaped, writing
        self._headers = self._header_edits(layout)
        self._digits: dict[int, Precision] = {}

    def write(
        self, lines: list[bytes], is_row: Mask, layout: Layout, news: list[NewValues]
    ) -> bytes:
        """The lines, with the `news`, whose line numbers count within `lines`."""
        cells, rows = cells_of(lines, layout), np.flatnonzero(is_row)
        layer = Layer(cells, layout.encoding, self._writing)

        def put(place: int, lines: Integers, values: Floats, needed: Precision) -> None:
            index, column = cells.column(lines, place), layout.numbers[place]
            layer.put(index, cells.values[index], values)
            layer.spell(index, layer.style(column.field, column.shapes, needed))

        for place in self.reshaped:
            filled = rows[cells.counts[rows] > place]
            put(place, filled, np.full(len(filled), np.nan), NO_DIGITS)
        for new in news:
            if needed := self._needed(new, cells.values[cells.column(new.lines, new.place)]):
                put(new.place, new.lines, new.values, needed)
        for line in np.flatnonzero(~is_row).tolist():
            at = int(cells.starts[cells.lines[line]])
            edits = self._headers.get(lines[line].rstrip(LINE_ENDS), [])
            layer.edit_text((at + start, at + stop, text) for start, stop, text in edits)
        return b"".join(spliced(b"".join(lines), [layer]))

    def _needed(self, new: NewValues, old: Floats) -> Precision | None:
        """A column's digits only ever grow in number, so that they do not come and go."""
        changes = np.isfinite(new.values) & ((new.values != old) | (self._writing.derivative > 0))
        if not len(values := new.values[changes]):
            return None
        low, high = float(values.min()), float(values.max())
        needed = precision(values, np.full(len(values), new.resolution), low, high)
        needed = needed.merged(self._digits.get(new.place, needed))._replace(low=low, high=high)
        self._digits[new.place] = needed
        return needed

    def _header_edits(self, layout: Layout) -> dict[bytes, list[Edit]]:
        """For each line of the header, which a restarted device may send again."""
        layer, text = Layer(cells_of([], layout), layout.encoding, self._writing), layout.text
        by_line: dict[int, list[Edit]] = defaultdict(list)
        for column in (layout.numbers[place] for place in self.reshaped):
            for start, stop, new in layer.renamed_headings(column.field, column.axis):
                line = text.rfind(b"\n", 0, start) + 1
                by_line[line].append((start - line, stop - line, new))
        return {text[at : text.find(b"\n", at)].rstrip(b"\r"): each for at, each in by_line.items()}
