"""What all sound files share: channels of equal length, at a sample rate."""

from collections.abc import Callable
from pathlib import Path

from blockshrink.errors import DataError
from blockshrink.formats.document import Document, Reading, Writer, Writing
from blockshrink.formats.grid import Grid
from blockshrink.markers import without_markers
from blockshrink.signals import Signal, choose


def sound_document(
    kind: str,
    grid: Grid,
    reading: Reading,
    writer: Callable[[Path, Writing], Writer],
    *,
    rate: int,
    encoding: str,
) -> Document:
    """`grid` is shaped (frames, channels), and `encoding` is libsndfile's name for its coding."""
    frames, channels = grid.shape
    if not (frames and rate):
        raise DataError(f"it holds no sound ({frames} frames at {rate} Hz). Export it again")
    if reading.by or reading.uncertainty:
        raise DataError("sound has no columns for --by or --uncertainty to name. Drop the option")
    columns = [
        without_markers(Signal(f"channel {number}", number, lane), reading.missing, search=False)
        for number, lane in enumerate(grid.lanes(), 1)
    ]
    layout = {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")
    description = f"{kind.upper()}, {encoding}, {layout}, {frames / rate:.4g} s at {rate} Hz"
    return Document(kind, choose(columns, reading.columns), writer, description, rate, encoding)
