"""Making and saving a figure. Matplotlib is an extra, imported only here and on demand."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from blockshrink.cli.running.delivery import delivered
from blockshrink.errors import SettingsError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNDATED: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
"""The formats, each with what keeps its bytes the same from run to run."""


def check_figure(path: Path) -> None:
    """Refuse, before any work, a picture that could not be drawn."""
    if path.suffix.lower() not in UNDATED:
        raise SettingsError(f"{path} is no picture. End its name in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise SettingsError(
            "--plot needs matplotlib. Add it with the tool that installed blockshrink: "
            "`pip install matplotlib`, `pipx inject blockshrink matplotlib` or "
            f'`uv pip install --python "{sys.executable}" matplotlib`'
        )


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure to draw on, in inches, saved at the end. A `$` in a label is a dollar sign."""
    import matplotlib.style
    from matplotlib.figure import Figure

    style = {
        "text.parse_math": False,
        "svg.hashsalt": "blockshrink",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # glyphs that the font lacks
        drawing = Figure((width, height), dpi=110, layout="constrained")
        yield drawing
        with delivered(path) as draft:
            drawing.savefig(draft, metadata=UNDATED[path.suffix.lower()])
