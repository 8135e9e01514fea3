"""The samples from which a channel's noise is learned."""

import numpy as np

from blockshrink.arrays import GOLDEN, Floats
from blockshrink.estimator.record import Channel
from blockshrink.noise.constant_runs import noisy_samples
from blockshrink.noise.model import Excerpt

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
