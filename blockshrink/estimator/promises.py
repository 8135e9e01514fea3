"""The stage that every default estimate passes, so that no data end worse than they came.

1. No sample moves further than noise could have moved it. `events` sees to stretches of samples.
2. What is removed looks like the noise that was claimed.
3. Scatter is called noise only on evidence.
4. Exact facts survive: natural limits, values that pile up at one, and a direction.

The fifth promise, that what is not known is not written as a number, is kept where errors are
computed and where files are written.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats, Integers, median, moving_mean, ranked, runs
from blockshrink.bases.clock import grid_slots, has_equal_steps, unevenness
from blockshrink.blending.methods import Blended
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.events import FURTHEST
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import clock_of
from blockshrink.estimator.joint import joint_share
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import TALLEST, WINDOW, ScaledWindow
from blockshrink.noise.discrete import pile_at
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.order import correlated_share, order_on_a_grid

# --------------------------------------------------------------------------------------------------
# Whether what an estimate would remove can be called noise.
#
# Any signal has a noise level in this sense: that of the quietest part of its spectrum. But
# weather, a random walk and a list of unrelated numbers have one too. So a window is kept whole
# unless what it loses looks like noise, and there is evidence that it is.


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


# --------------------------------------------------------------------------------------------------
# Hold each sample of an estimate within what its noise, and the facts of its signal, allow.
#
# Every bound is an interval that holds the input's own value. So they all hold together, and still
# do after two windows are cross-faded.


LEAPS = "some scatter is far louder than the rest, and nearly as large as the signal"
LOUDER, RAISED = 100, 4
"""Such scatter has this many times the usual variance somewhere, and this many times all along."""
NATURAL_LIMITS = np.array((-np.inf, -100, -1, 0, 1, 100, np.inf))
"""Amounts, shares and percentages end at these."""
BESIDE = 5
"""Samples around a value in a pile that stay. Shrinking only the others would bias their sum."""
RISES_PER_RESTART = 4
"""A meter rises at least this often for each time that it starts again."""


def within_bounds(chunk: Chunk, noise: NoiseModel, settings: Settings) -> Chunk:
    """The chunk with each sample held within its bounds, and with errors that show where it was."""
    if not chunk.treated:  # only hum and spikes may have gone
        return _within_facts(chunk, noise, settings) if _is_mended(chunk, settings) else chunk
    held = _within_noise(chunk, noise, settings.strength)
    if noise.name == "varying" and not noise.is_known:
        held = _with_leaps(held, noise)
    held = _within_facts(held, noise, settings)
    return held if held is chunk else _accounted_for(held, chunk, noise)


def with_its_direction(chunk: Chunk, times: Floats | None) -> Chunk:
    """The chunk of a first derivative, which is never negative if the signal never falls."""
    assert chunk.derivative is not None
    values = chunk.original[np.isfinite(chunk.original)]
    steps = np.diff(values) * (-1 if times is not None and times[-1] < times[0] else 1)
    low, high = (0 if np.all(steps >= 0) else -np.inf), (0 if np.all(steps <= 0) else np.inf)
    return replace(chunk, derivative=chunk.derivative.clip(low, high))


def _direction_of(values: Floats) -> int:
    """1 if the values never fall, -1 if they never rise, and else 0. A meter may start again."""
    steps = values[1:] - values[:-1]
    rises, falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if max(rises, falls) <= RISES_PER_RESTART * min(rises, falls):
        return 0
    direction = 1 if rises > falls else -1
    heights, back = direction * values, np.flatnonzero(direction * steps < 0)
    heights = heights - heights.min()
    return direction if np.all(heights[back + 1] < heights[back] / 2) else 0


def _within_noise(chunk: Chunk, noise: NoiseModel, strength: float) -> Chunk:
    """Efron and Morris's limited translation (1971). Even where counts are rare, two may fall."""
    unit, values = FURTHEST * noise.sigma * strength, chunk.without_interference
    if noise.stabiliser:  # such noise multiplies, so it has a long tail
        in_logarithms = FURTHEST * noise.stabiliser.noise.sigma * strength
        unit *= np.expm1(in_logarithms) / in_logarithms
    furthest = np.maximum(unit * np.sqrt(chunk.variance), 2 * noise.count)
    with np.errstate(invalid="ignore"):  # infinities are missing
        if not np.any(np.abs(chunk.denoised - values) > furthest):
            return chunk
    return chunk.with_denoised(chunk.denoised.clip(values - furthest, values + furthest))


def _with_leaps(chunk: Chunk, noise: NoiseModel) -> Chunk:
    """Keep passages that are taken for bursts of noise, if no signal stands out above them."""
    variance, signal = np.asarray(chunk.variance), chunk.denoised[np.isfinite(chunk.denoised)]
    usual = median(variance)
    loud = variance > max(LOUDER * usual, float(np.var(signal / noise.sigma)) / 8)
    if not loud.any():
        return chunk
    kept = np.zeros(len(loud), bool)
    with np.errstate(invalid="ignore"):
        moves = np.abs(chunk.without_interference - chunk.denoised)
    moves_far = moves > FURTHEST * noise.sigma * math.sqrt(usual)
    for start, stop in runs(variance > RAISED * usual):
        # The level is known only roughly in time, and the quiet before an onset must not be kept.
        if loud[start:stop].any() and len(far := start + np.flatnonzero(moves_far[start:stop])):
            kept[far[0] : far[-1] + 1] = True
    chunk = chunk.with_denoised(np.where(kept, chunk.without_interference, chunk.denoised))
    return replace(chunk, doubt=LEAPS, doubted=kept)


def _within_facts(chunk: Chunk, noise: NoiseModel, settings: Settings) -> Chunk:
    finite = np.isfinite(chunk.original)
    present = slice(None) if finite.all() else finite
    values, output = chunk.original[present], chunk.restored[present]
    lowest, highest = float(values.min()), float(values.max())
    low: Floats | float = NATURAL_LIMITS[NATURAL_LIMITS.searchsorted(lowest, "right") - 1]
    high: Floats | float = NATURAL_LIMITS[NATURAL_LIMITS.searchsorted(highest)]

    # Zeros are common among counts, and the user may want a dropout or rounding mended.
    stays = None
    if (
        not (noise.count and noise.is_known)
        and not _is_mended(chunk, settings)
        and settings.noise != "quantized"
    ):
        if (pile := pile_at(values, lowest)) is not None:
            low, stays = lowest, pile
        if (pile := pile_at(values, highest)) is not None:
            high, stays = highest, pile if stays is None else pile | stays
        if direction := _direction_of(values):
            below, above = _midpoints(values, direction)
            low, high = np.maximum(low, below), np.minimum(high, above)
    if stays is None and np.all(low <= output) and np.all(output <= high):
        return chunk

    held = output.clip(low, high)
    if stays is not None:
        np.copyto(held, values, where=moving_mean(stays.astype(np.float32), BESIDE) > 0)
    restored = chunk.restored.copy()
    restored[present] = held
    denoised = restored
    if chunk.restored is not chunk.denoised:
        denoised = chunk.denoised.copy()
        denoised[present] += held - output
    return replace(chunk, denoised=denoised, restored=restored)


def _is_mended(chunk: Chunk, settings: Settings) -> bool:
    """Whether hum or spikes were taken out of the chunk, when the user asked to remove some."""
    before, after = chunk.original, chunk.without_interference
    return bool(settings.remove) and not np.array_equal(before, after, equal_nan=True)


def _midpoints(values: Floats, direction: int) -> tuple[Floats, Floats]:
    """Bounds halfway to each value's neighbours. Whatever lies within them keeps their order."""
    halves = (direction * np.diff(values)).clip(0) / 2 * direction
    back, forth = values - np.append(0, halves), values + np.append(halves, 0)
    forth[:-1] = np.where(halves, back[1:], forth[:-1])  # the very same number, despite rounding
    return (back, forth) if direction > 0 else (forth, back)


def _accounted_for(held: Chunk, estimate: Chunk, noise: NoiseModel) -> Chunk:
    """A sample keeps its noise as far as it was held back from the `estimate`.

    Where it stops halfway, either end may be the truth, which adds to its error.
    """
    with np.errstate(invalid="ignore"):
        at = np.flatnonzero(np.abs(held.denoised - estimate.denoised) > 0)
    values, new, old = held.without_interference[at], held.denoised[at], estimate.denoised[at]
    moved, held_back = np.abs(new - values) / noise.sigma, np.abs(new - old) / noise.sigma
    followed = moved / (moved + held_back)
    variance = np.broadcast_to(held.variance, len(held.original))[at]

    divergence = np.array(held.weighted_divergence)
    divergence[at] = followed * divergence[at] + (1 - followed) * variance
    if held.errors is None:
        return replace(held, weighted_divergence=divergence)
    errors = held.errors.copy()
    squares = (followed * errors[at] / noise.sigma) ** 2 + (1 - followed**2) * variance
    errors[at] = noise.sigma * np.sqrt(squares + np.minimum(moved, held_back) ** 2)
    return replace(held, weighted_divergence=divergence, errors=errors)
