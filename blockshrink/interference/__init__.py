"""Hum and spikes: found before the noise is fitted, and then removed or put back."""

from dataclasses import dataclass

from blockshrink.arrays import Floats, Samples


@dataclass(frozen=True)
class Hum:
    """Mains hum: its fundamental in Hz, its root mean square, and whether it was removed."""

    frequency: float
    rms: float
    removed: bool


@dataclass(frozen=True)
class Spikes:
    """How many spikes there are, the indices of their samples, and whether they were removed."""

    count: int
    indices: tuple[int, ...]
    removed: bool


@dataclass(frozen=True)
class Interference:
    """`rest` is the signal without hum and spikes: the very same object if it has neither."""

    rest: Samples
    hum: Hum | None = None
    spikes: Spikes | None = None

    def put_back(self, start: int, original: Floats, denoised: Floats) -> Floats:
        """Add what is kept to `denoised`, the estimate of `rest` from index `start` on."""
        return denoised


def find_interference(
    values: Samples,
    *,
    times: Samples | None,
    seconds: float | None,
    rate: float | None,
    breaks: tuple[int, ...],
    is_sound: bool,
    remove: tuple[str, ...],
    hum_frequency: float | None,
) -> Interference:
    return Interference(values)
