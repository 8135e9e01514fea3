"""Find events that a candidate removed: bumps, swings and bursts of a tone, of any width."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, group_sums
from blockshrink.estimator.promises.events.evidence import Event, Row, bar, least_loss

BUMP_SHIFTS = 5
BURST_SHIFTS = 3
"""Places tried per width of an atom. Bumps are the commonest events, and get the finer grid."""
MOST_ATOMS = 3
FURTHER_ATOM = 3.3
"""The score at which one more atom describes an event, rather than the noise on it."""
USUAL_MISFIT = 2.3
"""What the blend kept of an event has its atom's shape, to within this many noise deviations.
Any more counts against it, since that is how a candidate's ripples around an edge look."""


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


def find_lost(
    row: Row, fullest: Floats, residual: Floats, covariance: Floats | None
) -> Iterator[Event]:
    """Events in `fullest`, of which a fair share is in `residual` too. Some come several times.

    Parameters
    ----------
    fullest, residual
        The most that a good candidate removed, and what the blend removed, laid out as `row`.
    covariance
        That of the noise at each lag, or None if it is white. Its variance is 1.
    """
    tails = np.ones(len(row.lengths))
    for scale in SCALES:
        stride = scale.block * scale.hop
        if stride > row.alignment:
            return
        dictionary, deviations = _dictionary(scale), _deviations(scale, covariance)
        sums = _block_sums(fullest.reshape(-1, stride), scale.block)
        indices, firsts = _frames_with_events(sums, dictionary.atoms, deviations * dictionary.bars)
        if not len(indices):
            continue

        frames, windows = _frames(sums, indices), row.windows_at((indices + 1) * stride)
        removed = _block_sums(_frames(residual.reshape(-1, stride), indices), scale.block)
        to_score = dictionary.atoms[firsts] / deviations[firsts, None]
        signed, losses = (np.einsum("fs,fs->f", to_score, each) for each in (frames, removed))
        scores = np.abs(signed) * (row.lengths[windows] >= 2 * stride)
        losses, bars = losses * np.sign(signed), dictionary.bars[firsts]
        # A candidate's habit belongs to one scale. Heavy tails, which the blend removes too, make
        # false events at the wider scales as well.
        tails = np.maximum(tails, row.crowding(windows, losses / bars))
        bars = bars * np.maximum(row.crowding(windows, scores / bars), tails)[windows]
        worth_it = losses > least_loss(scores)
        misfits = _misfits(frames - removed, dictionary.atoms[firsts]) / deviations[firsts]
        scores -= np.maximum(misfits - USUAL_MISFIT, 0)
        for hit in np.flatnonzero(worth_it & (scores > bars)):
            shape, count = _pursue(frames[hit], firsts[hit], dictionary.atoms, deviations)
            window = int(windows[hit])
            start = int(indices[hit] * stride - row.starts[window])
            shape = _in_samples(shape, scale.block)[: row.lengths[window] - start]
            yield Event(
                window=window,
                start=max(start, 0),
                shape=shape[max(-start, 0) :],
                score=float(scores[hit]),
                bar=float(bars[hit]),
                variance=float(deviations[firsts[hit]] ** 2),
                atoms=count,
            )


def _block_sums(samples: Floats, block: int) -> Floats:
    """Along the last axis, and scaled so that white noise keeps its variance."""
    return samples if block == 1 else group_sums(samples, block) * block**-0.5


def _frames(sums: Floats, indices: Integers) -> Floats:
    """Join the rows of `sums` at `indices` to the rows after them."""
    pairs = sums.take(np.add.outer(indices, np.arange(2)), axis=0)
    return np.reshape(pairs, (len(indices), 2 * sums.shape[1]))


def _frames_with_events(sums: Floats, atoms: Floats, least: Floats) -> tuple[Integers, Integers]:
    """The frames whose product with some atom exceeds its entry in `least`, and the best atoms."""
    energy = np.einsum("hs,hs->h", sums, sums)
    large_enough = np.flatnonzero(energy[:-1] + energy[1:] > least.min() ** 2)
    ratios = (atoms / least[:, None]) @ _frames(sums, large_enough).T
    found = np.maximum(ratios.max(axis=0), -ratios.min(axis=0)) > 1
    return large_enough[found], np.abs(ratios[:, found]).argmax(axis=0)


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


def _misfits(kept: Floats, atoms: Floats) -> Floats:
    """For each row of `kept`, the norm of what no multiple of its atom explains."""
    along = np.einsum("fs,fs->f", kept, atoms)
    return np.asarray(np.linalg.norm(kept - along[:, None] * atoms, axis=1))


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
