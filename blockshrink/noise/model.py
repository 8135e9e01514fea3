"""What is known about a signal's noise."""

from collections.abc import Callable
from dataclasses import dataclass

from blockshrink.arrays import Floats
from blockshrink.noise.floor import Floor


@dataclass(frozen=True)
class Noise:
    """A noise model, in the signal's units.

    `error` is the relative standard error of `sigma` squared. `spectrum` is as in `Variance`.
    `local` maps a stretch of samples to each one's variance over `sigma` squared, if that varies.
    """

    name: str
    sigma: float
    error: float
    finding: str
    spectrum: Floats | None = None
    local: Callable[[Floats], Floats] | None = None
    never_negative: bool = False


@dataclass(frozen=True)
class Evidence:
    """What every model starts from.

    `values` are samples as recorded. `unit` are the same, centred and divided by `scale`, and
    `floor` is the level of white noise in those.
    """

    values: Floats
    unit: Floats
    scale: float
    floor: Floor


NONE = Noise("none", 0.0, 0.0, "no noise was found")
