"""Rich output in which the user's text is never taken for markup."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from blockshrink.cli.messages import printable


def console(*, stderr: bool = True) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def text(content: object, style: str = "") -> Text:
    return Text(printable(content), style)


def table(headings: Iterable[str], rows: Iterable[Iterable[object]], *, words: int = 1) -> Table:
    """The first `words` columns hold words, and the rest numbers."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for at, heading in enumerate(headings):
        if at < words:
            grid.add_column(text(heading), overflow="fold")
        else:
            grid.add_column(text(heading), justify="right", no_wrap=True)
    for row in rows:
        grid.add_row(*map(text, row))
    return grid
