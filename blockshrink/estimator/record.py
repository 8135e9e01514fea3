"""What the estimator is given: channels that know where their samples are, and windows on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import GOLDEN, Floats, Samples, median
from blockshrink.noise.discrete import noisy_samples
from blockshrink.noise.fit import SharedNoise
from blockshrink.noise.model import Excerpt, NoiseModel
from blockshrink.text_layout import number

JUDGED_STEPS = 8192


class Window(NamedTuple):
    """Consecutive samples of a channel, from index `start` on. Arrays are float64, shape (n,)."""

    start: int
    values: Floats
    times: Floats | None = None
    uncertainties: Floats | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Channel:
    """One signal, with all that is known about it. A record is a sequence of channels.

    Attributes
    ----------
    values
        The samples. NaN and infinities are missing.
    times
        Each sample's position along time, wavelength or the like. Within a segment they only rise
        or only fall, and may repeat.
    unit, seconds
        The unit of `times` if it is stated, and its length in seconds if it is one of time.
    times_are_dates
        Whether they were read off a calendar.
    rate
        Samples per second, if known apart from `times`.
    uncertainties
        Each sample's standard deviation, in the units of `values`.
    uncertainties_are_exact
        Whether the user vouches for their scale. Otherwise it is checked against the values.
    breaks
        Ascending indices at which a new segment starts. Nothing is smoothed across them.
    is_sound
        Whether this is a recording, whose background can be heard in its pauses.
    known_noise
        A model that was learned elsewhere, such as from a sample of the noise alone.
    family, like
        Channels of one family may be like signals. `like` has the noises that several of them
        share; None until those have been sought.
    as_stored
        Rounds and clips new values as their file will, if it holds only some levels.
    """

    values: Samples
    times: Samples | None = None
    unit: str = ""
    seconds: float | None = None
    times_are_dates: bool = False
    rate: float | None = None
    uncertainties: Samples | None = None
    uncertainties_are_exact: bool = False
    breaks: tuple[int, ...] = ()
    is_sound: bool = False
    known_noise: NoiseModel | None = None
    family: str = ""
    like: tuple[SharedNoise, ...] | None = None
    as_stored: Callable[[Floats], Floats] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def segments(self) -> list[range]:
        """The indices between each two breaks."""
        return [range(*ends) for ends in pairwise((0, *self.breaks, len(self)))]

    def calendar_step(self) -> float:
        """The usual seconds between dated readings; 0 if they are not dated."""
        if not self.times_are_dates or self.times is None or len(self) < 2:
            return 0.0
        return median(np.abs(np.diff(self.times[:JUDGED_STEPS])))

    def step_and_span(self) -> tuple[float, float]:
        """The usual distance between samples, and the length of the longest segment.

        They are in the unit of the `times`, or else in seconds if there is a `rate`, or in samples.
        """
        longest = max(self.segments(), key=len)
        if self.times is None or len(longest) < 2:
            step = 1 / (self.rate or 1)
            return step, step * max(len(longest) - 1, 0)
        times = np.asarray(self.times[longest.start : longest[:JUDGED_STEPS].stop], float)
        span = abs(float(self.times[longest.stop - 1 : longest.stop][0]) - float(times[0]))
        steps = np.abs(np.diff(times))
        return median(steps) or float(steps.mean()), span

    def along(self, distance: float) -> str:
        """A `distance` in the unit of `step_and_span`, with that unit in words."""
        unit = "s" if self.times_are_dates else self.unit or "axis units"
        if self.times is None:
            unit = "s" if self.rate else "samples"
        return f"{number(distance)} {unit}"

    def part(self, samples: range) -> Channel:
        """Some consecutive samples, in memory and as a channel of their own."""
        _, values, times, uncertainties = self.window(samples.start, samples.stop)
        breaks = tuple(at - samples.start for at in self.breaks if at in samples[1:])
        return replace(self, values=values, times=times, uncertainties=uncertainties, breaks=breaks)

    def window(self, start: int, stop: int) -> Window:
        def read(samples: Samples) -> Floats:
            return np.asarray(samples[start:stop], float)

        return Window(
            start=start,
            values=read(self.values),
            times=None if self.times is None else read(self.times),
            uncertainties=None if self.uncertainties is None else read(self.uncertainties),
        )


# --------------------------------------------------------------------------------------------------
# The samples from which a channel's noise is learned.


PART = 8192
PARTS = 8
"""An excerpt of a long channel is made of `PARTS` runs of `PART` consecutive samples."""


def noise_excerpt(channel: Channel) -> Excerpt:
    """The noisy samples of a short channel, or some from all over a long one, in their order."""
    if len(channel) <= PARTS * PART:
        return _noisy_part(channel, 0, len(channel))
    # In this order, any number of the first parts is spread evenly.
    order = np.argsort((np.arange(-(-len(channel) // PART)) * GOLDEN + 0.5) % 1)
    found, count = {}, 0
    for part in order.tolist():
        found[part] = _noisy_part(channel, part * PART, (part + 1) * PART)
        count += len(found[part].values)
        if count >= PARTS * PART:
            break
    values, indices, times, uncertainties = zip(*(found[key] for key in sorted(found)), strict=True)
    return Excerpt(
        values=np.concatenate(values),
        indices=np.concatenate(indices),
        times=None if channel.times is None else np.concatenate(times),
        uncertainties=None if channel.uncertainties is None else np.concatenate(uncertainties),
    )


def _noisy_part(channel: Channel, start: int, stop: int) -> Excerpt:
    window = channel.window(start, stop)
    noisy = noisy_samples(window.values)
    kept = np.arange(len(window.values)) if noisy is None else np.flatnonzero(noisy)
    values = window.values[kept]
    if not np.any(values != values[:1]):
        kept, values = kept[:0], values[:0]

    def of_kept(each: Floats | None) -> Floats | None:
        return None if each is None else each[kept]

    return Excerpt(values, start + kept, of_kept(window.times), of_kept(window.uncertainties))
