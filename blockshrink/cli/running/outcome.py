"""What is asked for each file, and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from blockshrink.cli.display.plot_data import PlotData
from blockshrink.cli.running.noise_sample import NoiseSource
from blockshrink.cli.running.plan import Task
from blockshrink.estimator.diagnostics import Diagnostics
from blockshrink.estimator.settings import Settings
from blockshrink.formats.document import Reading

PLOTTED = 8
"""Signals that a picture has room for."""

Progress = Callable[[float], None]
"""Is told each further share of the file that is done."""


@dataclass(frozen=True)
class Request:
    """What is the same for every file. `plotted` asks for the data that pictures are made of."""

    settings: Settings
    reading: Reading
    noise: NoiseSource
    append: bool
    rate: float | None
    plotted: bool
    verbose: bool


class Treated(NamedTuple):
    name: str
    column: int
    unit: str
    diagnostics: Diagnostics
    plot_data: PlotData | None


@dataclass(frozen=True)
class Outcome:
    """What became of a task. `notes` are about the file as a whole."""

    task: Task
    error: str = ""
    description: str = ""
    signals: list[Treated] = field(default_factory=list)
    left_alone: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
