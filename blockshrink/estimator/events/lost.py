"""Find events that lie whole in a residual: bumps, swings and bursts of a tone, of any width."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums
from blockshrink.estimator.events.evidence import Event, Row, bar

BUMP_SHIFTS = 5
BURST_SHIFTS = 3
"""Places tried per width of an atom. Bumps are the commonest events, and get the finer grid."""
MOST_ATOMS = 3
FURTHER_ATOM = 3.3
"""The score at which one more atom describes an event, rather than the noise on it."""


class Scale(NamedTuple):
    """Atoms of similar width, and the frames in which they are sought.

    The residual is first summed in blocks of `block` samples, and all else counts those blocks.
    A frame is two hops long, and holds the atoms that start within its first `hop`. The bursts
    are a hop wide.
    """

    block: int
    hop: int
    bump_widths: tuple[int, ...]


SCALES = (
    Scale(block=1, hop=8, bump_widths=(1, 3, 5, 7)),
    *(Scale(block, hop=32, bump_widths=(10, 14, 20, 28)) for block in (1, 4, 16)),
)


class Dictionary(NamedTuple):
    """The atoms of a scale, shape (atoms, 2 hops), with the bar of each.

    `autocorrelations`, shape (atoms, hop), turns the noise's covariances into their variances.
    """

    atoms: Floats
    bars: Floats
    autocorrelations: Floats


def find_lost(residuals: list[Floats], covariance: Floats | None) -> Iterator[Event]:
    """Events in `residuals`, whose noise has unit variance and this `covariance` at each lag.

    None stands for white noise. One event is often found several times.
    """
    for scale in SCALES:
        stride = scale.block * scale.hop
        numbers = [number for number, each in enumerate(residuals) if len(each) >= 2 * stride]
        if not numbers:
            return
        row = Row([len(residuals[number]) for number in numbers], alignment=stride)
        sums = row.lay([residuals[number] for number in numbers])
        if scale.block > 1:  # scaled so that white noise keeps its variance
            sums = sums.reshape(-1, scale.block) @ np.full(scale.block, scale.block**-0.5, "f4")
        dictionary, deviations = _dictionary(scale), _deviations(scale, covariance)
        least = deviations * dictionary.bars
        indices, frames = _frames(sums, scale.hop, least_norm=least.min())
        over_bar = (dictionary.atoms / least[:, None]) @ frames.T
        for frame in np.flatnonzero(np.maximum(over_bar.max(axis=0), -over_bar.min(axis=0)) > 1):
            first = int(np.abs(over_bar[:, frame]).argmax())
            shape, count = _pursue(frames[frame], first, dictionary.atoms, deviations)
            place = row.windows_at((indices[frame] + 1) * stride)
            start = int(indices[frame] * stride - row.starts[place])
            shape = _in_samples(shape, scale.block)[: row.lengths[place] - start]
            yield Event(
                window=numbers[place],
                start=max(start, 0),
                shape=shape[max(-start, 0) :],
                score=float(abs(over_bar[first, frame]) * dictionary.bars[first]),
                bar=float(dictionary.bars[first]),
                variance=float(deviations[first] ** 2),
                atoms=count,
            )


def _frames(sums: Floats, hop: int, least_norm: float) -> tuple[Integers, Floats]:
    """The indices and the values of those frames that are large enough to hold an event."""
    per_hop = group_sums(sums * sums, hop)
    indices = np.flatnonzero(per_hop[:-1] + per_hop[1:] > least_norm**2)
    pairs = sums.reshape(-1, hop).take(indices[:, None] + (0, 1), axis=0)
    return indices, pairs.reshape(len(indices), 2 * hop)


def _pursue(frame: Floats, first: int, atoms: Floats, deviations: Floats) -> tuple[Floats, int]:
    """Describe a frame by atom `first` and a few more, taken greedily (matching pursuit)."""
    shape, count = (atoms[first] @ frame) * atoms[first], 1
    while count < MOST_ATOMS:
        products = atoms @ (frame - shape)
        best = np.abs(products / deviations).argmax()
        if abs(products[best]) < FURTHER_ATOM * deviations[best]:
            break
        shape += products[best] * atoms[best]
        count += 1
    return shape, count


def _in_samples(per_block: Floats, block: int) -> Floats:
    centres = np.arange(len(per_block)) * block + (block - 1) / 2
    return np.asarray(np.interp(np.arange(len(per_block) * block), centres, per_block))


def _deviations(scale: Scale, covariance: Floats | None) -> Floats:
    """The standard deviation of the noise along each atom."""
    autocorrelations = _dictionary(scale).autocorrelations
    if covariance is None:
        return np.ones(len(autocorrelations), np.float32)
    offsets = np.arange(1 - scale.block, scale.block)
    lags = np.arange(scale.hop)[:, None] * scale.block + offsets
    of_block_sums = covariance[lags] @ (1 - np.abs(offsets) / scale.block)
    return np.asarray(np.sqrt(autocorrelations @ of_block_sums), np.float32)


@cache
def _dictionary(scale: Scale) -> Dictionary:
    hop, half = scale.hop, scale.hop // 2
    bumps = [_hann(width) for width in scale.bump_widths]
    swing = _hann(half) * np.linspace(-1, 1, half)
    phase = 2 * np.pi * (np.arange(hop) - (hop - 1) / 2) / hop
    cycles = np.arange(half)[:, None] + 0.75
    bursts = _hann(hop) * np.concatenate((np.cos(cycles * phase), np.sin(cycles * phase)))

    kinds = [*((bump[None], BUMP_SHIFTS) for bump in (*bumps, swing)), (bursts, BURST_SHIFTS)]
    atoms, bars = [], []
    for shapes, shifts in kinds:
        count, width = shapes.shape
        places = min(round(hop * shifts / width), hop)
        shifted = np.zeros((places, count, 2 * hop), np.float32)
        for place, start in enumerate(np.arange(places) * hop // places):
            shifted[place, :, start : start + width] = shapes
        atoms.append(shifted.reshape(-1, 2 * hop))
        independent = count * min(places, math.ceil(BURST_SHIFTS * hop / width))
        bars.append(np.full(places * count, bar(independent / (hop * scale.block)), np.float32))
    unit = np.concatenate(atoms)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    autocorrelations = np.fft.irfft(np.abs(np.fft.rfft(unit.astype(float))) ** 2)[:, :hop]
    autocorrelations[:, 1:] *= 2  # for the negative lags
    return Dictionary(unit, np.concatenate(bars), autocorrelations)


def _hann(width: int) -> Floats:
    return np.hanning(width + 2)[1:-1]
