"""Small tables, and what the reader makes of them."""

from pathlib import Path

import numpy as np
from support import gaussian, write

from blockshrink.formats import read
from blockshrink.formats.document import Reading, Writing

N = 200
ROW = np.arange(N)


def curve(positions=ROW, noise=0.1, seed=0):
    return 5 * np.sin(positions / 30) + noise * gaussian(len(positions), seed)


def table(header, *columns, delimiter=",", order=slice(None)):
    """The columns as text, with four decimals for floats, and the rows in the given order."""
    cells = [[f"{x:.4f}" if isinstance(x, float) else str(x) for x in each] for each in columns]
    rows = np.array([delimiter.join(row) for row in zip(*cells, strict=True)])[order]
    return "".join(f"{line}\n" for line in ([header] if header else []) + list(rows))


def opened(content, **reading):
    return read(write("in.txt", content), Reading(**reading), Path())


def only_signal(content, **reading):
    (signal,) = opened(content, **reading).signals
    return signal


def reasons(content, **reading):
    """Why each column of numbers is left alone, by its name; "" for a signal."""
    return {each.name: each.left_alone for each in opened(content, **reading).columns}


def rewritten(content, change, **reading):
    """The file once each signal has been replaced by `change(signal)`."""
    document = opened(content, **reading)
    writer = document.writer(Path("out.txt"), Writing())
    for signal in document.signals:
        writer.put(signal, 0, change(signal), None)
    writer.finish()
    return Path("out.txt").read_text(encoding="utf-8")


def changed_cells(content, delimiter=",", **reading):
    """The (line, position) of each cell that changes if all signals do, counting from 0."""
    output = rewritten(content, lambda signal: signal.samples[:] + 0.25, **reading)
    pairs = zip(content.splitlines(), output.splitlines(), strict=True)
    return {
        (line, position)
        for line, (old, new) in enumerate(pairs)
        for position, cells in enumerate(
            zip(old.split(delimiter), new.split(delimiter), strict=True)
        )
        if cells[0] != cells[1]
    }


def block(lines, positions):
    return {(line, position) for line in lines for position in positions}
