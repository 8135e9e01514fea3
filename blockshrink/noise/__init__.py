"""Noise models, and the choice among them."""

from collections.abc import Callable

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.noise import colored, counts, quantized, varying, white
from blockshrink.noise.model import NONE, Evidence, NoiseModel

MODELS: dict[str, Callable[[Evidence, bool], NoiseModel | None]] = {
    "counts": counts.fit,
    "quantized": quantized.fit,
    "varying": varying.fit,
    "colored": colored.fit,
    "white": white.fit,
}
"""In the order they are tried. Each declines if the evidence is weak, unless told to insist."""
NEGLIGIBLE = 1e-6
"""Noise below this share of the signal's deviation is only the rounding of stored numbers."""
WILD = 1000
"""Values this many ranges outside the rest would drown the noise in rounding error."""


def learn(values: Floats, model: str = "auto") -> NoiseModel:
    """The noise in `values`, which hold no missing or still samples."""
    values = _tamed(values)
    centred = values - values.mean()
    scale = float(np.abs(centred).max())
    if not np.ptp(values):
        return NONE
    unit = (centred / scale).astype(np.float32)  # two steps, so that no square overflows
    deviation = float(unit.std())
    unit /= deviation
    evidence = Evidence(values, unit, scale * deviation, white.white_floor(unit))
    fits = MODELS.values() if model == "auto" else (MODELS[model], white.fit)
    noise = next(filter(None, (fit(evidence, model != "auto") for fit in fits)))
    return noise if noise.sigma > NEGLIGIBLE * evidence.scale else NONE


def _tamed(values: Floats) -> Floats:
    some = np.sort(values[:: 1 + len(values) // 1000])
    low, high = some[len(some) // 50 + 1], some[-2 - len(some) // 50]
    return (
        values.clip(low - WILD * (high - low), high + WILD * (high - low)) if high > low else values
    )
