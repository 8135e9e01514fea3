"""What is asked for each file, and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from blockshrink.arrays import Floats
from blockshrink.cli.noise_sample import NoiseSource
from blockshrink.cli.plan import Task
from blockshrink.cli.plot_data import AxisLabel, PlotData
from blockshrink.estimator.account import Diagnostics
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Document, Reading
from blockshrink.signals import channel_of

PLOTTED = 8
"""Signals that a picture has room for."""

Progress = Callable[[float], None]
"""Is told each further share of the file that is done."""


@dataclass(frozen=True)
class Request:
    """What is the same for every file.

    `plotted` asks for all that a picture is made of, and `traced` only for the outline that the
    summary draws in a terminal.
    """

    settings: Settings
    reading: Reading
    noise: NoiseSource
    append: bool
    plotted: bool
    verbose: bool
    traced: bool = False
    across_files: bool = False

    @property
    def rate(self) -> float | None:
        return self.reading.rate

    def channels_of(
        self, document: Document, as_stored: Callable[[Floats], Floats] | None = None
    ) -> list[Channel]:
        """What the estimator needs of each of the document's signals."""
        rate = document.rate or self.rate
        return [
            channel_of(
                signal,
                rate=rate,
                is_sound=document.rate is not None,
                uncertainties_are_exact=self.reading.uncertainty is not None,
                known_noise=self.noise.noise_of(signal, rate),
                as_stored=as_stored,
            )
            for signal in document.signals
        ]


class Treated(NamedTuple):
    """One denoised signal of a file, without its samples.

    Attributes
    ----------
    name, column, unit, group
        As in `formats.document.Signal`.
    diagnostics
        Its indices count the values of the column in the order of the file, from 0.
    plot_data
        None unless the signal is to be drawn.
    axis
        How to name a position along the signal.
    spike_positions
        The position of each index in `diagnostics.spikes`; None if there is no axis or rate.
    verbose
        Whether the summary is to describe the method too.
    is_sound
        Whether it is a channel of a sound file.
    """

    name: str
    column: int
    unit: str
    diagnostics: Diagnostics
    plot_data: PlotData | None = None
    group: tuple[tuple[str, str], ...] = ()
    axis: AxisLabel = AxisLabel()
    spike_positions: list[float] | None = None
    verbose: bool = False
    is_sound: bool = False


@dataclass(frozen=True)
class Outcome:
    """What became of a task: an `error`, or else its `signals`.

    `description` names the file's format, `left_alone` holds the (name, reason) of each column
    that was not denoised, and `notes` are about the file as a whole.
    """

    task: Task
    error: str = ""
    description: str = ""
    signals: list[Treated] = field(default_factory=list)
    left_alone: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
