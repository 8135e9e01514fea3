"""Find where a recording's background changes at once, as at an edit or when a machine starts.

In each band, a frame's power either rests on the background's level or lies anywhere above it. A
step is where two such levels explain the frames around it far better than one.
"""

from functools import cache

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples, sliding_windows, zero_padded
from blockshrink.noise.background.spectrogram import FEWEST_FRAMES, HIGHEST_BIN, Bands, spectrogram

SIDE, APART = 62, 31
"""In frames: those that are compared on each side, about 2 s; and the fewest between two steps."""
PLAIN = 28
"""What a step must add to the log likelihood of the mean band."""
READ, SEARCHED = 128, 1024
"""Frames that are read, and searched, at once."""
GRID, SPAN = 0.4, 20.0
"""Levels are tried at this spacing, down to this far below the highest; in natural logarithms."""
RESTING, DRIFT, RISE, BELOW = 0.7, 0.35, 4.0, 0.0025
"""The share of frames that rest on the level, and its own unsteadiness; how far the others rise on
average; and the density just below it. Distances are in natural logarithms."""


def find_steps(samples: Samples, bands: Bands) -> list[int]:
    """The ascending indices at which the background changes."""
    hop, frames, logs = bands.frame // 2, [], []
    for first in range(0, len(samples) // hop, READ):
        values = np.asarray(samples[first * hop : (first + READ + 1) * hop], float)
        if found := spectrogram(values, bands):
            energy = bands.means(found.power)[:, bands.centres < HIGHEST_BIN]
            frames += (first + found.frames).tolist()
            logs += [np.log(energy) + np.float32(2 * np.log(found.unit))]
    levels, margin, steps = np.concatenate(logs) if logs else np.zeros(0), SIDE + APART, []
    for first in range(0, len(frames), SEARCHED):
        start = max(first - margin, 0)
        found_here = start + _steps_among(levels[start : first + SEARCHED + margin], bands)
        steps += [at for at in found_here.tolist() if first <= at < first + SEARCHED]
    return [hop * frames[at] + hop // 2 for at in steps]


def _steps_among(logs: Floats, bands: Bands) -> Integers:
    """The first frame after each step, in logarithms of power that are shaped (frames, bands)."""
    n, count = logs.shape
    depths = (logs.max() - logs).clip(0, SPAN)
    # For each frame and band, the log likelihood of each level; then its totals over the frames.
    likelihoods = _likelihoods(tuple(bands.widths[:count].tolist()))
    gains, cuts = np.zeros(n + 1, np.float32), np.arange(n + 1)
    for by_depth, its_depths in zip(likelihoods, (depths.T / GRID).astype(int), strict=True):
        totals = zero_padded(by_depth.T[:, its_depths], SIDE + 1, SIDE).cumsum(axis=1)
        one_side = (totals[:, SIDE:] - totals[:, :-SIDE]).max(axis=0)
        both_sides = (totals[:, 2 * SIDE :] - totals[:, : -2 * SIDE]).max(axis=0)
        gains += (one_side[:-SIDE] + one_side[SIDE:] - both_sides) / count
    gains *= np.minimum(cuts, n - cuts) > FEWEST_FRAMES + 2
    around = sliding_windows(np.pad(gains, APART), 2 * APART + 1)
    return np.flatnonzero((around.argmax(axis=1) == APART) & (gains > PLAIN))


@cache
def _likelihoods(widths: tuple[int, ...]) -> Floats:
    """Shaped (bands, depths, levels): the logarithm of the density of a power at each depth."""
    depths = np.arange(0, SPAN + GRID, GRID)
    above = depths - depths[:, None]
    spread = np.sqrt(DRIFT**2 + 1 / (0.6 * np.array(widths) + 0.5))[:, None, None]
    resting = np.exp(-((above / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi))
    others = np.where(
        above > 0, (1 - RESTING) / RISE * np.exp(-above / RISE), BELOW * np.exp(above)
    )
    return np.asarray(np.log(RESTING * resting + others), np.float32)
