"""Header cells for columns that were added, or that now hold a derivative."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from blockshrink.formats.document import Axis
from blockshrink.formats.table.cells import SPACES
from blockshrink.formats.table.fields import Field, Heading
from blockshrink.formats.table.units import derivative_unit, split_unit

_FRAME = rb"""(?s)([ \t\0#]*+["']*+ *+)(.*?)( *["']*[ \t\r\0]*)"""
"""Padding, a comment mark and quotes; then the words; then quotes and padding again."""
FORMULA_STARTS = tuple("=+-@")


class Renaming(NamedTuple):
    """How the header of `field` changes. Its values are `derivative` along `axis`, if not 0."""

    field: Field
    suffix: str
    derivative: int
    axis: Axis | None
    delimiter: bytes
    encoding: str

    def edits(self, *, added: bool) -> Iterator[tuple[int, int, bytes]]:
        """For each of the field's header cells: the start and stop of what goes, and what comes."""
        # Two spaces part names that have single spaces in them.
        separator = b"  " if self.delimiter == SPACES else self.delimiter
        for heading in self.field.headings:
            text = self.heading(heading, added=added)
            if added:
                yield heading.stop, heading.stop, separator + text
            else:
                yield heading.stop - len(heading.raw), heading.stop, text

    def heading(self, heading: Heading, *, added: bool) -> bytes:
        """The text of a new header cell, which is `added` after the old one or replaces it."""
        framed = re.fullmatch(_FRAME, heading.raw)
        assert framed
        before, words, after = framed.groups()
        old = new = words.decode(self.encoding, "surrogateescape")
        if heading.tells == "name" and old:
            new = self._name(old) + self.suffix
        elif heading.tells == "unit" and self.derivative and old:
            bare = old.strip("()[] ")
            new = old.replace(bare, self._unit(bare) or "-")
        if new.startswith(FORMULA_STARTS) and new.strip("-") and (added or new != old):
            new = "'" + new
        if added:
            before = before.replace(b"#", b"") if words else before
        return before + new.encode(self.encoding, "surrogateescape") + after

    def label(self, text: bytes) -> bytes:
        """What stands before a number in its own cell, such as `ax:`, under the new name."""
        suffix = self.suffix
        if self.derivative:
            suffix = f"_d{self.derivative}{suffix}"
        return re.sub(rb"\b(?= ?[:=])", suffix.encode(), text)

    def _name(self, old: str) -> str:
        if not self.derivative:
            return old
        quantity, unit = split_unit(old)
        along = self._plain(split_unit(self.axis.name)[0]) if self.axis else "sample"
        power = str(self.derivative) if self.derivative > 1 else ""
        name, unit = f"d{power}({quantity})/d({along}){power}", self._unit(unit)
        return f"{name} ({unit})" if unit else name

    def _unit(self, unit: str) -> str:
        along = self._plain(self.axis.unit) if self.axis else "sample"
        return derivative_unit(unit, along, self.derivative)

    def _plain(self, text: str) -> str:
        """Words from another cell, without anything that would end this one."""
        marks = r"\s" if self.delimiter == SPACES else re.escape(self.delimiter.decode())
        text = re.sub(rf"""[{marks}"'\r\n]+""", "_", text)
        return text.encode(self.encoding, "replace").decode(self.encoding)
