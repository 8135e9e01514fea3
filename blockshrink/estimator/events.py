"""Limit what an estimate takes from any stretch of a signal.

Noise adds up to little over a stretch, so a larger sum in the residual was signal. This is the
multiresolution criterion of Davies and Kovac (2001), with triangles for stretches. Where the
estimate follows the data, as at a peak, it has taken most of that noise along. What it still
removes there is rather a part of the peak, so the limit is tighter.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import (
    CELL,
    SQUARE_MEDIAN,
    Floats,
    Integers,
    group_sums,
    median,
    ranked,
    round_up,
    sliding_windows,
    windows_at,
    zero_padded,
)
from blockshrink.blending.methods import FRAMES, JUMPS, TONES, Blended
from blockshrink.estimator.windows import ScaledWindow, cell_means
from blockshrink.rules.james_stein import removed_share

HALF_WIDTHS = tuple(2**octave for octave in range(1, 10))
"""Of the triangles, in samples. Single samples are left to `promises`."""
FURTHEST = 4.5
"""Standard deviations by which a sample, or the sum under a triangle, may move."""
FOLLOWS, FURTHEST_IF_FOLLOWED = 1.1, 1.3
"""Under a triangle on which the estimate spends this many degrees of freedom, it is this many."""
RETURNED_NOISE = 0.3
"""The share of the noise along a triangle that comes back with its excess, as a rule."""
NO_PEAKS = {candidate.basis for candidate in (*FRAMES, TONES, JUMPS)}
"""The freedom that these candidates spend goes into waves and edges, and shrinks no peak."""
NOISE_FLOOR = 1e-4
"""White noise added to a spectrum, lest rounding pass for signal where that has no power."""


def restore_stretches(windows: list[ScaledWindow], estimates: list[Blended]) -> list[Blended]:
    """The estimates, with their events put back and no stretch moved beyond its limit."""
    by_spectrum: dict[int, list[int]] = defaultdict(list)
    for number, window in enumerate(windows):
        by_spectrum[id(window.variance.spectrum)].append(number)
    results: dict[int, Blended] = {}
    for numbers in by_spectrum.values():
        alike, covariance = [windows[n] for n in numbers], None
        if (spectrum := alike[0].variance.spectrum) is not None:
            covariance = np.fft.irfft(spectrum + NOISE_FLOOR)
        row = JoinedWindows([len(window.signal) for window in alike])
        restored = restore_events(row, alike, [estimates[n] for n in numbers], covariance)
        results.update(zip(numbers, _limited(row, alike, restored, covariance), strict=True))
    return [results[number] for number in range(len(windows))]


def _limited(
    row: JoinedWindows,
    windows: list[ScaledWindow],
    estimates: list[Blended],
    covariance: Floats | None,
) -> Iterator[Blended]:
    """From narrow triangles to wide ones, return what each has lost beyond its limit."""
    pairs = list(zip(windows, estimates, strict=True))
    residual = row.lay([_in_noise_units(each.estimate.removed, window) for window, each in pairs])
    freedom = np.cumsum(row.lay([_local_freedom(*pair) for pair in pairs]), dtype=float)
    margin, sums = 2 * row.alignment, residual
    left = zero_padded(residual, margin, margin)
    let_through = np.zeros_like(left)
    for half_width in HALF_WIDTHS:
        if (step := half_width // 2) > row.alignment:
            break
        sums, triangle = _widened(sums, spacing=min(step, 2)), _triangle(half_width)
        deviation = _deviation_along(half_width, covariance)
        # The triangles under `sums` have a height of `half_width`.
        sizes = np.abs(sums) * float(triangle[half_width - 1] / half_width / deviation)
        peaks = _peaks(sizes, FURTHEST_IF_FOLLOWED)
        centres, reach = peaks * step, half_width + 2
        spent = freedom.take(centres + reach - 1, mode="clip") - freedom.take(
            centres - reach - 1, mode="clip"
        )
        limits = np.where(spent > FOLLOWS * deviation**2, FURTHEST_IF_FOLLOWED, FURTHEST)
        beyond = (sizes[peaks] > limits) & (row.lengths[row.windows_at(centres)] >= 4 * half_width)
        if not beyond.any():
            continue
        firsts, most = centres[beyond] + margin + 1 - half_width, deviation * limits[beyond]
        lost = windows_at(left, firsts, len(triangle)) @ triangle
        excess = (lost - lost.clip(-most, most)).astype(np.float32)
        noise = RETURNED_NOISE * (deviation * triangle) ** 2
        _add_triangles(left, firsts, -excess[:, None] * triangle)
        _add_triangles(let_through, firsts, (excess != 0)[:, None] * noise)

    returned, let_through = residual - left[margin:-margin], let_through[margin:-margin]
    for start, (window, blended) in zip(row.starts.tolist(), pairs, strict=True):
        own = slice(start, start + len(window.signal))
        yield _with_returned(blended, window, returned[own], let_through[own])


def _add_triangles(totals: Floats, firsts: Integers, triangles: Floats) -> None:
    """Add each from its index in `firsts` on. Only neighbours overlap, so they take turns."""
    stretches = sliding_windows(totals, triangles.shape[1])
    for turn in (0, 1):
        stretches[firsts[turn::2]] += triangles[turn::2]


def _local_freedom(window: ScaledWindow, blended: Blended) -> Floats:
    """The noise that each sample lets through, over its own, but for that in waves and edges."""
    freedom = blended.estimate.weighted_divergence.clip(0) / CELL
    if window.variance.profile is not None:
        freedom = freedom / cell_means(window.variance.profile)
    waves = sum(share for label, share in blended.shares.items() if label in NO_PEAKS)
    return np.asarray((freedom * (1 - waves)).astype(np.float32).repeat(CELL)[: len(window.signal)])


def _with_returned(
    blended: Blended, window: ScaledWindow, returned: Floats, let_through: Floats
) -> Blended:
    """The estimate after some of what it removed is `returned`, in units of each sample's noise."""
    if not let_through.any():
        return blended
    if (profile := window.variance.profile) is not None:
        returned, let_through = returned * np.sqrt(profile), let_through * profile
    removed, divergence = blended.estimate.removed, blended.estimate.weighted_divergence
    estimate = blended.estimate._replace(
        removed=(removed - returned).astype(removed.dtype),
        weighted_divergence=divergence + group_sums(let_through),
    )
    return blended._replace(estimate=estimate)


def _peaks(sizes: Floats, least: float) -> Integers:
    """Where `sizes` exceed `least` and both of their neighbours."""
    inner = sizes[1:-1]
    return 1 + np.flatnonzero((inner > least) & (inner > sizes[:-2]) & (inner >= sizes[2:]))


def _widened(sums: Floats, spacing: int) -> Floats:
    """From sums under triangles that reach `spacing` entries, those under twice as wide ones.

    Only every `spacing`-th is kept.
    """
    coarse = sums[::spacing]
    wider = coarse + coarse
    wider[1:] += coarse[:-1]
    wider[:-1] += coarse[1:]
    return wider


def _deviation_along(half_width: int, covariance: Floats | None) -> float:
    """The standard deviation of the noise's product with a triangle of unit length."""
    if covariance is None:
        return 1.0
    overlaps = _overlaps(half_width)
    return math.sqrt(2 * overlaps @ covariance[: len(overlaps)] - covariance[0])


@cache
def _overlaps(half_width: int) -> Floats:
    """Of a triangle with itself, at each lag from 0 on."""
    triangle = _triangle(half_width).astype(float)
    overlaps = np.correlate(triangle, triangle, "full")[len(triangle) - 1 :]
    return np.asarray(overlaps / overlaps[0])


@cache
def _triangle(half_width: int) -> Floats:
    """Of unit length."""
    triangle = half_width - np.abs(np.arange(1.0 - half_width, half_width))
    return np.asarray(triangle / np.linalg.norm(triangle), np.float32)


# --------------------------------------------------------------------------------------------------
# What is taken from every repeat alike is no noise.


FEWEST_REPEATS = 8
COMMON = 6.0
"""The James-Stein threshold for the square of the others' mean residual, in its usual squares."""


def restore_common_losses(windows: list[ScaledWindow], estimates: list[Blended]) -> list[Blended]:
    """Where windows of one length have all lost the same, each keeps more of its own sample.

    That share is Wiener's gain. Nothing of one signal enters another, so no difference shrinks.
    Noise that they share is removed all the same, since it sets what is usual.
    """
    if len(windows) < FEWEST_REPEATS:
        return estimates
    pairs = list(zip(windows, estimates, strict=True))
    residuals = np.array([_in_noise_units(each.estimate.removed, window) for window, each in pairs])
    of_others = ((residuals.sum(axis=0) - residuals) / (len(pairs) - 1)) ** 2
    usual = max(median(of_others[0]) / SQUARE_MEDIAN, 1 / (len(pairs) - 1))
    lost = of_others * (1 - removed_share(of_others, COMMON * usual))
    return [
        _with_returned(blended, window, share * residual, let_through=share / 2)
        for (window, blended), residual, share in zip(
            pairs, residuals, lost / (lost + 1), strict=True
        )
    ]


# --------------------------------------------------------------------------------------------------
# Put back one-off events that the blend took for noise.
#
# Candidates that draw on the whole signal, such as steady tones and groups of similar stretches,
# vote away what happens only once. The blend changes its weights too slowly to make up for that, so
# what the leading candidates removed is searched. Each event that is found there is then fitted to
# the data by least squares, without shrinkage.


RAMP = 0.4
"""An event comes back whole this far above its bar, and in part below, so that nothing jumps."""
LEADING = 0.04
"""Candidates lead if they have at least this share of the greatest mean weight."""


def restore_events(
    row: JoinedWindows,
    windows: list[ScaledWindow],
    estimates: list[Blended],
    covariance: Floats | None,
) -> list[Blended]:
    """The estimates, each with the events of its window put back.

    The windows are laid out as `row`. Their noise has this `covariance` at each lag, or is white.
    """
    pairs = list(zip(windows, estimates, strict=True))
    residual = row.lay([_in_noise_units(each.estimate.removed, window) for window, each in pairs])
    fullest = row.lay([_in_noise_units(_fullest_residual(each), window) for window, each in pairs])
    found: dict[int, list[Event]] = defaultdict(list)
    for event in _find_lost(row, fullest, residual, covariance):
        found[event.window].append(event)
    return [
        _put_back(found[number], window, blended) if number in found else blended
        for number, (window, blended) in enumerate(pairs)
    ]


def _fullest_residual(blended: Blended) -> Floats:
    """In each cell, the most that was removed by a candidate that suits the window as a whole.

    An event is clearer there than in the blend, which turns to others where the event is.
    """
    if len(blended.candidates) < 2:
        return blended.estimate.removed
    n = len(blended.estimate.removed)
    weights = blended.weights.sum(axis=1)
    leaders = np.flatnonzero(weights >= LEADING * weights.max())
    removed = np.empty((len(leaders), round_up(n, CELL)), np.float32)
    removed[:, n:] = 0
    for row, leader in zip(removed, leaders, strict=True):
        row[:n] = blended.candidates[leader].removed
    by_cell = removed.reshape(len(leaders), -1, CELL)
    energy = np.einsum("kcs,kcs->kc", by_cell, by_cell)
    nearby = 2 * energy
    nearby[:, 1:] += energy[:, :-1]
    nearby[:, :-1] += energy[:, 1:]
    cells = energy.shape[1]
    chosen = nearby.argmax(axis=0) * cells + np.arange(cells)
    return np.ravel(removed.reshape(-1, CELL).take(chosen, axis=0))[:n]


def _in_noise_units(removed: Floats, window: ScaledWindow) -> Floats:
    """Each sample over its noise's deviation, and 0 where there is no noise."""
    if window.variance.profile is not None:
        removed = removed / np.sqrt(window.variance.profile)
    if window.noisy is not None:
        removed = removed * window.noisy
    return np.asarray(removed, np.float32)


def _put_back(events: list[Event], window: ScaledWindow, blended: Blended) -> Blended:
    removed = blended.estimate.removed.copy()
    weighted_divergence = blended.estimate.weighted_divergence.copy()
    for event, confidence in _credible(events, len(removed)):
        where = np.arange(event.start, event.start + len(event.shape))
        weighted = event.shape if window.noisy is None else event.shape * window.noisy[where]
        if window.variance.profile is not None:
            weighted = weighted / window.variance.profile[where]
        if not (precision := weighted @ event.shape):
            continue
        lost = weighted @ removed[where] / precision
        loss_score = lost * math.sqrt(precision / event.variance)
        share = confidence * _ramp(loss_score, float(_least_loss(event.score)))
        removed[where] -= share * lost * event.shape
        # Each atom that is fitted lets through the noise along it.
        let_through = share * event.atoms * event.variance * event.shape**2 / precision
        np.add.at(weighted_divergence, where // CELL, let_through)
    estimate = blended.estimate._replace(removed=removed, weighted_divergence=weighted_divergence)
    return blended._replace(estimate=estimate)


def _credible(events: list[Event], length: int) -> Iterator[tuple[Event, float]]:
    """The best account of each event in a window, with a confidence from 0 to 1."""
    more_tries = 2 * math.log(max(length / USUAL_LENGTH, 1))
    taken = np.zeros(length, bool)
    for event in sorted(events, key=lambda event: event.bar - event.score):
        confidence = _ramp(event.score, math.sqrt(event.bar**2 + more_tries))
        size = np.abs(event.shape)
        core = event.start + np.flatnonzero(size >= size.max() / 2)
        if confidence and not taken[core].any():
            taken[core] = True
            yield event, confidence


def _ramp(score: float, needed: float) -> float:
    return min(max((score - needed) / RAMP, 0.0), 1.0)


# --------------------------------------------------------------------------------------------------
# What counts as evidence of an event, and the layout in which many windows are searched at once.
#
# An *atom* is a short waveform of unit length. Its *score* is its inner product with a residual,
# over the standard deviation that the noise gives that: standard normal, if there is only noise.


USUAL_LENGTH = 8192
"""The window for which `bar` is set. Shorter ones keep it, since they have less to lose."""
MARGIN = 9.5
"""With this, noise reaches the bar of one kind of atom in about 1 window of 1,500."""
LEAST_LOSS = 1.3
LEAST_SHARE = 0.19
"""An event that seems to have lost a smaller score, or share, has lost only the noise on it."""
LONGEST_STEP = 512
"""Samples between two places that are searched, at the widest scale."""
FEW = 4
SAMPLES_PER_FIND = 1000
"""More finds at one scale than `FEW`, and one in each so many samples, are not one-off events.
They are heavy tails of the noise, or a systematic error of a candidate."""
STANDS_OUT = 1.15
"""An event then has to exceed those by this factor."""


class Event(NamedTuple):
    """Something in window number `window` that noise would not produce.

    Attributes
    ----------
    start, shape
        Its waveform from index `start` on, up to a positive factor. It lies within the window.
    score, bar
        The evidence for it, and what it has to exceed in a window of `USUAL_LENGTH`.
    variance
        The variance of the noise along its first atom, where the noise's profile is 1.
    atoms
        How many atoms were fitted.
    """

    window: int
    start: int
    shape: Floats
    score: float
    bar: float
    variance: float
    atoms: int = 1


def _bar(density: Floats | float) -> Floats:
    """The score that noise seldom reaches, given `density` independent tries per sample.

    Wide atoms fit in fewer places, so less is asked of them, as in the multiscale tests of
    Dümbgen and Spokoiny (2001).
    """
    return np.asarray(np.sqrt(2 * np.log(density * USUAL_LENGTH) + MARGIN))


def _least_loss(score: Floats | float) -> Floats:
    """How much of an event with this score must be in the residual, for it to be put back."""
    return np.asarray(np.maximum(LEAST_SHARE * score, LEAST_LOSS))


class JoinedWindows:
    """Windows laid end to end, with a gap before each, and starts at multiples of `alignment`.

    That is a multiple of every step by which a search goes through even the longest window, so what
    is found in a window does not depend on the others.
    """

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = np.array(lengths)
        self.alignment = alignment = min(1 << max(lengths).bit_length() - 2, LONGEST_STEP)
        spans = (-(-self.lengths // alignment) + 1) * alignment
        self.starts = alignment + np.cumsum(spans) - spans
        self.size = alignment + int(spans.sum())

    def lay(self, arrays: Sequence[Floats]) -> Floats:
        """One array of each window, with zeros in the gaps."""
        row = np.zeros(self.size, np.result_type(*{each.dtype for each in arrays}))
        for start, each in zip(self.starts.tolist(), arrays, strict=True):
            row[start : start + len(each)] = each
        return row

    def windows_at(self, places: Integers) -> Integers:
        """The window in which, or in the gap after which, each place lies."""
        return np.maximum(np.searchsorted(self.starts, places, "right") - 1, 0)

    def crowding(self, windows: Integers, over_bar: Floats) -> Floats:
        """The factor by which to raise the bar in each window, from 1 up.

        For each find at one scale, `windows` tells where it is, and `over_bar` its score / bar.
        """
        counts = np.bincount(windows, minlength=len(self.lengths))
        allowed = FEW + self.lengths // SAMPLES_PER_FIND
        factors = np.ones(len(counts))
        for window in np.flatnonzero(counts > allowed):
            factors[window] = STANDS_OUT * ranked(over_bar[windows == window], -1 - allowed[window])
        return factors.clip(1)


# --------------------------------------------------------------------------------------------------
# Find events that a candidate removed: bumps, swings and bursts of a tone, of any width.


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


def _find_lost(
    row: JoinedWindows, fullest: Floats, residual: Floats, covariance: Floats | None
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
        # A candidate's systematic errors show at one scale only. Heavy tails, which the blend
        # removes too, make false events at the wider scales as well.
        tails = np.maximum(tails, row.crowding(windows, losses / bars))
        bars = bars * np.maximum(row.crowding(windows, scores / bars), tails)[windows]
        worth_it = losses > _least_loss(scores)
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
    found = np.abs(ratios, out=ratios).max(axis=0) > 1
    return large_enough[found], ratios[:, found].argmax(axis=0)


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
        bars.append(np.full(places * count, _bar(independent / (hop * scale.block)), np.float32))
    unit = np.concatenate(atoms)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    autocorrelations = np.fft.irfft(np.abs(np.fft.rfft(unit.astype(float))) ** 2)[:, :hop]
    autocorrelations[:, 1:] *= 2  # for the negative lags
    return Dictionary(unit, np.concatenate(bars), autocorrelations)


def _hann(width: int) -> Floats:
    return np.hanning(width + 2)[1:-1]
