"""Header cells for columns that were added, or that now hold a derivative."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from blockshrink.formats.table.cells import SPACES
from blockshrink.formats.table.fields import Field, Heading
from blockshrink.roles.names import derivative_name, derivative_unit, split_unit
from blockshrink.signals import Axis

_FRAME = rb"""(?s)([ \t\0#]*+["']*+ *+)(.*?)( *["']*[ \t\r\0]*)"""
"""Padding, a comment mark and quotes; then the words; then quotes and padding again."""
FORMULA_STARTS = tuple("=+-@")


Edit = tuple[int, int, bytes]
"""The bytes from a start to a stop, and the text that they give way to."""


class Renaming(NamedTuple):
    """How headers change for values that get a `suffix`, or are a `derivative` if that is not 0."""

    suffix: str
    derivative: int
    delimiter: bytes
    encoding: str

    def edits(self, field: Field, axis: Axis | None, *, added: bool) -> Iterator[Edit]:
        """A new cell for each of the field's header cells, `added` after it or in its place."""
        # Two spaces part names that have single spaces in them.
        separator = b"  " if self.delimiter == SPACES else self.delimiter
        for heading in field.headings:
            text = self._heading(heading, axis, added=added)
            if added:
                yield heading.stop, heading.stop, separator + text
            else:
                yield heading.stop - len(heading.raw), heading.stop, text

    def tagged(self, text: bytes) -> bytes:
        """The text of a cell with its tag, such as `ax:`, under the new name."""
        suffix = f"_d{self.derivative}{self.suffix}" if self.derivative else self.suffix
        return re.sub(rb"(?<=[\w)])(?= ?[:=])", suffix.encode(), text, count=1)

    def _heading(self, heading: Heading, axis: Axis | None, *, added: bool) -> bytes:
        framed = re.fullmatch(_FRAME, heading.raw)
        assert framed
        before, words, after = framed.groups()
        old = new = words.decode(self.encoding, "surrogateescape")
        if heading.tells == "name" and old:
            new = self._name(old, axis) + self.suffix
        elif heading.tells == "unit" and self.derivative and old:
            bare = old.strip("()[] ")
            new = old.replace(bare, self._unit(bare, axis) or "-")
        if new.startswith(FORMULA_STARTS) and new.strip("-") and (added or new != old):
            new = "'" + new
        if added:
            before = before.replace(b"#", b"") if words else before
        return before + new.encode(self.encoding, "surrogateescape") + after

    def _name(self, old: str, axis: Axis | None) -> str:
        if not self.derivative:
            return old
        quantity, unit = split_unit(old)
        along = self._plain(split_unit(axis.name)[0]) if axis else "sample"
        name, unit = derivative_name(quantity, along, self.derivative), self._unit(unit, axis)
        return f"{name} ({unit})" if unit else name

    def _unit(self, unit: str, axis: Axis | None) -> str:
        along = self._plain(axis.stated_unit) if axis else "sample"
        return derivative_unit(unit, along, self.derivative)

    def _plain(self, text: str) -> str:
        """Words from another cell, without anything that would end this one."""
        marks = r"\s" if self.delimiter == SPACES else re.escape(self.delimiter.decode())
        text = re.sub(rf"""[{marks}"'\r\n]+""", "_", text)
        return text.encode(self.encoding, "replace").decode(self.encoding)
