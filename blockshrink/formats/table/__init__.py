"""Text tables, as instruments and spreadsheets write them.

Reading goes from bytes to meaning, and `reader` calls each step in turn:

1. `text`, `dialect`: the encoding, the delimiter and the decimal mark.
2. `cells`, `shapes`, `aligned`: where each cell lies, and the number in it.
3. `layout`, `edges`, `header`: which lines are rows, and what the columns are called.
4. `rowwise`, `wrapped`: whether the signals run along the lines instead.
5. `columns`, `times`, `names`: what each column holds, and what its name says.
6. `rulers`, `keys`, `axis`, `arrangement`: the axis, the groups, and the order of the rows.
7. `roles`, `uncertainties`, `signals`: which columns are measurements.

`writer` then splices new numbers into the old bytes, in the `style` of their column.
`live` does all this for a table that is still being written.
"""

from pathlib import Path

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writing
from blockshrink.formats.table.reader import describe, read_sheet
from blockshrink.formats.table.writer import TableWriter

MAX_BYTES = 2**31 - 2**20
"""Offsets are 32-bit integers."""


def read(path: Path, reading: Reading, scratch: Path) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise DataError("text tables are limited to 2 GiB. Split it, or save the data as NPY")
    sheet = read_sheet(path.read_bytes(), reading)

    def writer(target: Path, writing: Writing) -> TableWriter:
        in_lines = (f.layout != "column" for s, f in sheet.fields.items() if not s.left_alone)
        if writing.mode == "append" and any(in_lines):
            raise DataError("its signals run along rows, and --append adds columns. Drop it")
        return TableWriter(sheet.text, sheet.cells, sheet.fields, target, writing)

    return Document("csv", list(sheet.fields), writer, describe(sheet), text_columns=sheet.others)
