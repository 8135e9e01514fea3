"""Whether what an estimate would remove can be called noise.

Any signal has a noise level in this sense: that of the quietest part of its spectrum. But weather,
a random walk and a list of unrelated numbers have one too. So a window is kept whole unless what
it loses looks like noise, and there is evidence that it is.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats, Integers, median, ranked
from blockshrink.bases.clock import grid_slots, has_equal_steps, unevenness
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular.points import clock_of
from blockshrink.estimator.joint.estimate import joint_share
from blockshrink.estimator.scaling import TALLEST, ScaledWindow
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import WINDOW
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.order import correlated_share, order_on_a_grid

ORDERED = "what would be removed holds a tone, a sweep or a pattern"
STEADY = "no signal stands out from the scatter"
FAINT = "the signal is too faint or too short to show that its scatter is noise"
RESTLESS = "the scatter is large, and may be the signal's own, as in weather"
UNFOUND = "far less scatter shows than the spectrum suggests"
HIDDEN = "the signal hides nearly all of the noise"
"""The reasons to keep a window whole, in words for the data's owner."""

MOST_ORDER = 0.45
"""Removing does harm once half of what goes is signal, and measures of order understate that."""
TOO_LITTLE, LOWEST_LEVEL = 0.35, 1e-3
"""If an estimate finds only this share of the variance that was claimed, the level was wrong. At
this share, it has found no noise at all."""
CALM = 0.12
"""A third of the moves of Gaussian noise lie below 0.54 times their mean, but not below this."""
JUDGED = 4096
"""Samples in the middle of a window that are searched for order."""
LEAST_EVIDENCE, ENOUGH_SAMPLES = 3000, 600
"""The least product of an estimate's signal-to-noise ratio and its samples, which count up to about
this many. Below it, restless signals that lose to denoising outweigh the noisy ones that gain."""
PEAK, OVER_TYPICAL = 2.5, 8
"""A peak is evidence too, if three samples rise by so many deviations and typical heights."""
SMALL, NEGLIGIBLE = 0.065, 0.002
"""Shares of a signal's variance. Scatter unlike an instrument's hiss is noise only if it is small,
and removing a negligible one can do no harm worth the name."""
PACES = ((1, 2.0, 0.0), (8, 1.35, 2.0))
"""A number of steps, and how far a slow signal never moves in them: as a multiple of what the
scatter does, and of what it usually does itself.

Over several steps a season also moves far, but everywhere alike, unlike a peak or an edge.
"""
DAILY = 12 * 3600
"""Seconds between readings from which on scatter is more often the world's than a sensor's."""
LOPSIDED, HEAVY = 0.4, 4.5
"""The skewness and the kurtosis beyond which scatter is unlike hiss."""
MOST_LEFT = 0.8
"""Removing is worth no risk if it would leave this share of the noise and what is doubtful. A floor
under doubtful variation is often just its tail."""
UNEVEN, WORSE = 0.004, 1.5
"""From this `unevenness` on, which 2% of holes give, a dense signal can pass for noise. Its error
bars then exceed that noise, by more than this factor in variance."""
PLAIN, ALIKE = 0.05, 1.25
"""Noise is plain if it has under this share of the variance. It then vouches for that of a signal
of the same length, if their levels lie within this factor."""


class Split(NamedTuple):
    """The noisy samples of a window, at these `indices`, as an estimate parts them.

    `signal` and `removed` are in units of the noise's root mean square, and `levelled` is what was
    removed in units of each sample's own noise. `let_through` is a share of the noise's variance.
    """

    indices: Integers | slice
    signal: Floats
    removed: Floats
    levelled: Floats
    let_through: float


class Verdict(NamedTuple):
    """The `doubt` for which a window is kept whole, unless another try at this `level` holds.

    That is a share of the variance that was claimed. The defaults let the estimate stand.
    """

    doubt: str = ""
    level: float = 1.0


def judge(
    fitted: FittedChannel, window: ScaledWindow, blended: Blended, chunk: Chunk, settings: Settings
) -> Verdict:
    """The verdict on the estimate of a `window` of the `fitted` channel, which gave `chunk`."""
    if not fitted.spread:
        return Verdict()
    noise, channel = fitted.noise, fitted.original
    is_vouched_for = settings.insists or channel.known_noise
    if not noise.is_known or (channel.is_sound and not is_vouched_for):
        split = _split(window, blended)
        if not noise.is_known and (doubt := _doubt(fitted, window, blended, split, settings)):
            return Verdict(doubt)
        if (level := _level_found(split, noise, settings.strength)) < 1:
            # In a sound, the excess was the leakage of its tones, which nobody takes for noise.
            return Verdict(
                HIDDEN if noise.is_known else UNFOUND, level if level > LOWEST_LEVEL else 1
            )
    loses = not is_vouched_for and _loses(chunk, noise) and _is_uneven(window)
    return Verdict(HIDDEN if loses else "")


def _level_found(split: Split, noise: NoiseModel, strength: float) -> float:
    """The share of the claimed variance that the estimate finds, if that is small; else 1."""
    squares = split.levelled**2 * (noise.margin * strength**2)
    mean = float(squares.mean())
    # Cutting coefficients removes all that is not let through, and scaling them its square.
    rest = max(1 - split.let_through, 0)
    if strength < 1 or not 0 < mean < TOO_LITTLE * rest**1.5:
        return 1.0
    # Most of what did go was signal, from the few places where the estimate misses it.
    return min(max(median(squares) / SQUARE_MEDIAN, mean / 4), mean) / rest


def _doubt(
    fitted: FittedChannel, window: ScaledWindow, blended: Blended, split: Split, settings: Settings
) -> str:
    noise, channel = fitted.noise, fitted.original
    if _order_in(split, window) > MOST_ORDER:
        return ORDERED
    if settings.derivative:  # whoever asks for a slope says that the signal is smooth
        return ""

    share = (noise.without_margin().sigma * settings.strength / fitted.spread) ** 2
    is_pooled = joint_share(blended) > 1 / 2
    has_evidence = fitted.expects_noise or channel.is_sound or is_pooled
    if not has_evidence and (doubt := _lack_of_signal(fitted, split, settings.strength)):
        return doubt
    doubtful = (noise.doubtful.sigma / noise.sigma) ** 2 if noise.doubtful else 0
    if share > SMALL:
        if not noise.step and _rests(split, window):
            return ORDERED
        is_colored = window.variance.spectrum is not None
        if channel.calendar_step() >= DAILY or (is_colored and (doubtful or _is_slow(split))):
            return RESTLESS
    left = (split.let_through + doubtful) / (1 + doubtful)
    return HIDDEN if doubtful and left > MOST_LEFT and share > NEGLIGIBLE else ""


def _loses(chunk: Chunk, noise: NoiseModel) -> bool:
    """Whether, by its own error bars, the estimate is plainly worse than its input."""
    assert chunk.errors is not None
    noisy = slice(None) if chunk.noisy is None else chunk.noisy
    errors, variance = chunk.errors[noisy] / noise.sigma, chunk.variance
    level = float(np.mean(variance[noisy] if isinstance(variance, np.ndarray) else variance))
    return bool(errors @ errors / len(errors) > level * (WORSE / noise.margin + noise.missed))


def _is_uneven(window: ScaledWindow) -> bool:
    """Whether the samples are, by their true clock and not just by their stamps."""
    indices = np.arange(len(window.signal))
    present = indices if window.present is None else indices[window.present]
    positions = np.unique(clock_of(window.times, window.signal, present).positions)
    return len(positions) > 2 and unevenness(positions) > UNEVEN


def with_like_signals(fitted: list[FittedChannel]) -> list[FittedChannel]:
    """The channels, of which those expect noise that have as much as most with a plain signal."""
    if len(fitted) < 2:
        return fitted
    plain: dict[int, list[float]] = defaultdict(list)
    for each in fitted:
        if 0 < each.noise.sigma < math.sqrt(PLAIN) * each.spread and not each.noise.doubtful:
            plain[len(each.original)].append(each.noise.sigma)
    levels = {length: np.sort(sigmas) for length, sigmas in plain.items()}

    def is_vouched_for(each: FittedChannel) -> bool:
        sigma, known = each.noise.sigma, levels.get(len(each.original), np.zeros(0))
        first, stop = known.searchsorted((sigma / ALIKE, sigma * ALIKE))
        is_shared = stop - first >= max(len(known) / 2, 2)  # one could be in other units
        return bool(is_shared and sigma >= math.sqrt(PLAIN) * each.spread)

    return [replace(each, expects_noise=True) if is_vouched_for(each) else each for each in fitted]


def _split(window: ScaledWindow, blended: Blended) -> Split:
    indices = slice(None) if window.noisy is None else np.flatnonzero(window.noisy)
    levelled = removed = blended.estimate.removed[indices]
    signal, level = window.signal[indices] - removed, 1.0
    if window.variance.profile is not None:
        profile = window.variance.profile[indices]
        levelled, level = removed / np.sqrt(profile), float(profile.mean())
        signal, removed = signal / math.sqrt(level), removed / math.sqrt(level)
    let_through = float(blended.estimate.weighted_divergence.sum()) / (level * len(signal))
    return Split(indices, signal, removed, levelled, max(let_through, 1 / len(signal)))


def _order_in(split: Split, window: ScaledWindow) -> float:
    """The share of what would be removed that shows order on the true times."""
    start = max(len(split.levelled) - JUDGED, 0) // 2
    middle = slice(start, start + JUDGED)
    levelled, spectrum = split.levelled[middle], window.variance.spectrum
    covariance = None if spectrum is None else np.fft.irfft(spectrum)
    indices = np.arange(len(window.signal))[split.indices][middle]
    clock = clock_of(window.times, window.signal, indices)
    order = order_on_a_grid(levelled, covariance) if clock.is_even else 0.0
    if window.times is not None and not has_equal_steps(window.times):
        # A slow signal cannot tell whether jitter is in the samples, so the stamps get their say.
        stamps = np.abs(window.times[indices] - window.times[indices[0]])
        order = max(order, _order_at(stamps, levelled, covariance))
    elif not clock.is_even:
        order = _order_at(clock.positions, levelled, covariance)
    return order


def _order_at(positions: Floats, levelled: Floats, covariance: Floats | None) -> float:
    """At uneven `positions`. The noise has this `covariance` at each number of samples apart."""
    distinct = np.diff(positions, prepend=-1) > 0  # repeats have no time between them
    positions, levelled = positions[distinct], levelled[distinct]
    if len(positions) < 2:
        return 0.0
    order = correlated_share(positions, levelled) if covariance is None else 0.0
    if (slots := grid_slots(positions)) is None:  # any fine grid will do
        fine = ranked(np.diff(positions), len(positions) // 5)
        slots = np.rint(positions / fine).clip(0, JUDGED).astype(int)
        if covariance is not None:
            apart = np.ceil(np.arange(JUDGED) * fine * (len(positions) - 1) / positions[-1])
            covariance = covariance[apart.astype(int).clip(0, len(covariance) // 2)]
    on_grid = np.bincount(slots[slots < JUDGED], levelled[slots < JUDGED])
    return max(order, order_on_a_grid(on_grid, covariance))


def _rests(split: Split, window: ScaledWindow) -> bool:
    """Whether what would be removed stands still far more often than noise, like a logic line."""
    changes = np.diff(window.signal[split.indices][:JUDGED]) != 0  # rounded noise rests too
    moves = np.abs(np.diff(split.levelled[:JUDGED]))[changes]
    return len(moves) > 0 and ranked(moves, len(moves) // 3) < CALM * moves.mean()


def _lack_of_signal(fitted: FittedChannel, split: Split, strength: float) -> str:
    """STEADY or FAINT if too little stands out from the scatter to vouch for it; else ""."""
    noise, samples = fitted.noise, len(fitted.original)
    # The signal may also lie in another segment, or in the hum and spikes that were set aside.
    whole = min(fitted.whole_spread / (noise.without_margin().sigma * strength), TALLEST) ** 2
    power = max(float(split.signal.var()), whole - 2)
    counted = 1 / (noise.hold / samples + 1 / ENOUGH_SAMPLES)
    is_faint = counted * power / split.let_through < LEAST_EVIDENCE

    heights, is_hiss = np.abs(split.signal - median(split.signal)), _is_bell_shaped(split.removed)
    typical = median(heights)
    if is_hiss and ranked(heights, -3) > max(PEAK, OVER_TYPICAL * typical) and fitted.has_order:
        return ""
    # Outliers stay in the estimate of any list of numbers, so a typical sample is looked at.
    if median(np.abs(split.removed)) < typical:
        return FAINT if is_faint and samples <= WINDOW else ""
    if not fitted.has_order and (is_faint or not is_hiss):
        return STEADY
    is_faint |= power < 1 / 2 and not is_hiss
    return FAINT if is_faint and samples <= WINDOW else ""


def _is_bell_shaped(values: Floats) -> bool:
    """Whether their skewness and kurtosis are about those of an instrument's noise."""
    standard = values / (float(values.std()) or 1)
    squares = standard * standard
    skewness, kurtosis = squares @ standard / len(values), squares @ squares / len(values)
    return bool(abs(skewness) < LOPSIDED and kurtosis < HEAVY)


def _is_slow(split: Split) -> bool:
    """Whether the signal never moves at the pace of the scatter, like the seasons under weather."""
    for lag, times_scatter, times_usual in PACES:
        moves, scatter = (each[lag:] - each[:-lag] for each in (split.signal, split.removed))
        far = ranked(np.abs(moves), max(len(moves) - 3 * lag, 0))  # past any one stray event
        if far > max(times_scatter * scatter.std(), times_usual * moves.std()):
            return False
    return True
