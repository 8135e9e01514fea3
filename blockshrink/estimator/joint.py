"""Denoise related channels together: leads, stacks of spectra, repeated sweeps or stereo.

Each channel has been denoised apart. A second estimate is made from the components that the
channels have in common, once the noise that they share is known. It gets as much weight, in each
channel and at each time, as it lowers the risk.
"""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats, Mask, Samples, group_sums, moving_mean
from blockshrink.bases.clock import has_equal_steps
from blockshrink.bases.expansion import FREQUENCIES, Variance
from blockshrink.blending import candidates as kinds
from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import estimate_windows
from blockshrink.estimator.record import Channel
from blockshrink.estimator.windows import (
    SINGLE_PRECISION,
    WINDOW,
    ScaledWindow,
    cell_means,
    per_sample,
    scale,
)
from blockshrink.noise.model import SHORTEST
from blockshrink.rules.james_stein import TINY, Estimate, removed_share

LABEL = "related channels"


def estimate_jointly(
    windows: list[ScaledWindow],
    apart: list[Blended],
    method: Method,
    *,
    inner: bool,
    threads: int | None,
) -> list[Blended]:
    """Improve the estimates `apart`. Windows of one length must cover the same times."""
    by_length = defaultdict(list)
    for number, window in enumerate(windows):
        by_length[len(window.signal)].append(number)
    results = list(apart)
    for numbers in by_length.values():
        if len(numbers) < 2:
            continue
        stack = _stacked([windows[n] for n in numbers], [apart[n] for n in numbers])
        joint = _from_components(stack, method, inner=inner, threads=threads)
        weights = _joint_weights(parabolas(stack, joint))
        for row, number in enumerate(numbers):
            if weights[row].any():
                level = stack.levels[row]
                # In the stack, a missing sample has already lost what the estimate apart removed.
                removed = joint.removed[row] * level
                if (present := windows[number].present) is not None:
                    removed += apart[number].estimate.removed * ~present
                own = Estimate(removed, joint.weighted_divergence[row] * level**2)
                results[number] = _mixed(apart[number], own, weights[row], named=not method.blended)
    return results


def joint_share(blended: Blended) -> float:
    """The share of an estimate that came from related channels."""
    return float(blended.shares[LABEL].mean()) if LABEL in blended.shares else 0.0


def _mixed(apart: Blended, joint: Estimate, weight: Floats, *, named: bool) -> Blended:
    """`joint` as one more candidate, with this `weight` in each cell.

    With a `named` rule, the shares go on telling which basis it chose.
    """
    old = apart.estimate
    joint = joint._replace(removed=joint.removed.astype(old.removed.dtype, copy=False))
    estimate = Estimate(
        old.removed + per_sample(weight, len(old.removed)) * (joint.removed - old.removed),
        old.weighted_divergence + weight * (joint.weighted_divergence - old.weighted_divergence),
    )
    shares = apart.shares
    if not named:
        shares = {label: share * (1 - weight) for label, share in shares.items()} | {LABEL: weight}
    if not apart.candidates:
        return Blended(estimate, shares, [old, joint], np.array((1 - weight, weight)))
    weights = np.vstack((apart.weights * (1 - weight), weight))
    return Blended(estimate, shares, [*apart.candidates, joint], weights)


# --------------------------------------------------------------------------------------------------
# The windows of a group of channels, and their estimates apart, as rows of arrays.


class Stack(NamedTuple):
    """Channels whose noise has a mean variance of 1. Arrays have one row for each.

    Attributes
    ----------
    signals
        Shaped (channels, n). The estimate apart stands in for missing samples.
    apart
        The estimates apart. They remove nothing where a sample has no noise.
    spectra, profiles
        As in `Variance`; None if every channel's is flat.
    noisy
        As in `ScaledWindow`; None if every sample of every channel is noisy.
    present
        Which samples some channel has, shaped (n,); None for all.
    levels
        What each window was divided by, shaped (channels, 1).
    units
        One unit of each row in its channel's own units, shaped (channels,).
    times
        The times that the channels share, if they have any.
    """

    signals: Floats
    apart: Estimate
    spectra: Floats | None
    profiles: Floats | None
    noisy: Mask | None
    present: Mask | None
    levels: Floats
    units: Floats
    times: Floats | None


def _stacked(windows: list[ScaledWindow], apart: list[Blended]) -> Stack:
    signals = np.array([window.signal for window in windows])
    removed = np.array([each.estimate.removed for each in apart], signals.dtype)
    divergence = np.array([each.estimate.weighted_divergence for each in apart], signals.dtype)
    present = _rows([window.present for window in windows])
    if present is not None:
        signals -= removed * ~present
        present = np.asarray(present.any(axis=0))
    noisy = _rows([window.noisy for window in windows])
    if noisy is not None:
        removed *= noisy

    levels = np.ones((len(windows), 1), signals.dtype)
    profiles = _rows([window.variance.profile for window in windows])
    if profiles is not None:
        levels[:, 0] = np.sqrt(profiles.mean(axis=1))
        signals, removed = signals / levels, removed / levels
        profiles, divergence = profiles / levels**2, divergence / levels**2
    return Stack(
        signals=signals,
        apart=Estimate(removed, divergence),
        spectra=_rows([window.variance.spectrum for window in windows]),
        profiles=profiles,
        noisy=noisy,
        present=None if present is None or present.all() else present,
        levels=levels,
        units=np.array([window.unit for window in windows]) * levels[:, 0],
        times=windows[0].times,
    )


def _rows(arrays: list[Floats | None]) -> Floats | None:
    """The arrays as rows, with ones for those that are None; None if they all are."""
    like = next((each for each in arrays if each is not None), None)
    if like is None:
        return None
    return np.array([np.ones_like(like) if each is None else each for each in arrays])


# --------------------------------------------------------------------------------------------------
# Estimate channels from the few principal components that they have in common.
#
# A component that runs through many channels gathers their signal but keeps the noise of one, so it
# is much easier to denoise. Whitening the noise first makes this the maximum noise fraction
# transform of Green, Berman, Switzer and Craig (1988).


MOST_UNEQUAL = 30
"""Channels whose noise differs by more than this factor are not one series of measurements."""
PLAIN_LOADING = 9.0
"""A loading is kept if its square, or the usual one in its component, is this many variances."""
BINS = 5
"""Neighbouring frequencies that are judged together, when the components are sought."""


def _from_components(stack: Stack, method: Method, *, inner: bool, threads: int | None) -> Estimate:
    """The estimate of every channel, shaped like `stack.apart`."""
    root = _noise_root(stack)
    whitening = np.linalg.inv(root)
    directions, noise_along = _principal_directions(stack, whitening)
    weights, loadings = directions.T @ whitening, root @ directions
    sums = weights.astype(stack.signals.dtype) @ stack.signals
    components, divergences = _denoised(sums, weights, stack, method, inner=inner, threads=threads)
    weighted_divergence = loadings**2 @ divergences

    # The loadings were fitted to the data too. Each lets through the noise along its component.
    energies = group_sums(components * components)
    totals = energies.sum(axis=1, dtype=float) + TINY
    freedom = np.outer((1 - np.sum(loadings**2, axis=1)).clip(0), noise_along)
    deviations = np.sqrt(noise_along / totals)
    loadings = _refitted(loadings, stack.signals, sums, components)
    if len(loadings) >= SHORTEST and stack.units.max() / MOST_UNEQUAL < stack.units.min():
        loadings, kept = _smoothed_loadings(loadings, deviations, stack.units, method)
    else:
        loadings, kept = _sparse_loadings(loadings, deviations)
    freedom *= kept
    from_loadings = freedom / totals @ energies
    if stack.profiles is not None:
        level = cell_means(stack.profiles)
        from_loadings *= level
        weighted_divergence = level * (loadings**2 @ (divergences / (_shares(weights) @ level)))
    removed = stack.signals - loadings.astype(stack.signals.dtype) @ components
    return Estimate(removed, weighted_divergence + from_loadings)


def _principal_directions(stack: Stack, whitening: Floats) -> tuple[Floats, Floats]:
    """The directions across the whitened channels that hold more than noise would.

    Only frequencies with signal count, each by its Wiener gain, since the others would only add
    noise to the directions.

    Returns
    -------
    directions, noise_along
        Orthonormal columns, shaped (channels, components), the strongest first; and the noise's
        mean spectrum over the frequencies of each component.
    """
    channels, n = stack.signals.shape
    whitened = whitening.astype(stack.signals.dtype) @ stack.signals
    mirrored = np.concatenate((whitened, whitened[:, ::-1]), axis=1)
    transform = np.fft.rfft(mirrored, norm="ortho")[:, 1:n]
    # But for this shift by half a sample, the transform of a mirrored signal is real.
    angles = np.arange(1, n, dtype=whitened.dtype) * (math.pi / 2 / n)
    cosines = transform.real * np.cos(angles) + transform.imag * np.sin(angles)
    noise = np.ones(n - 1)
    if stack.spectra is not None:
        noise = np.interp(angles / (2 * math.pi), FREQUENCIES, stack.spectra.mean(axis=0))

    power = moving_mean(np.mean(cosines**2, axis=0), BINS) / noise
    gains = (power - 1 - 2 * math.sqrt(2 / BINS / channels)).clip(0) / (power + TINY)
    used = np.flatnonzero(gains)
    weighted = cosines[:, used] * np.sqrt(gains[used] / noise[used])
    strengths, directions = np.linalg.eigh(weighted @ weighted.T)
    # About the largest eigenvalue that pure noise gives under these weights.
    by_chance = gains.sum() + 2 * math.sqrt(channels * gains @ gains) + channels * gains.max()
    directions = directions[:, ::-1][:, : max(np.count_nonzero(strengths > by_chance), 1)]
    energies = (directions.T @ weighted) ** 2 * noise[used]
    return directions, (energies @ noise[used] + TINY) / (energies.sum(axis=1) + TINY)


def _denoised(
    sums: Floats, weights: Floats, stack: Stack, method: Method, *, inner: bool, threads: int | None
) -> tuple[Floats, Floats]:
    """Denoise the channels' `sums` under `weights`. Also returns their weighted divergences."""
    spectra = _spectra_of_sums(stack, weights)
    profiles = None if stack.profiles is None else _shares(weights) @ stack.profiles
    windows = []
    for row, samples in enumerate(sums):
        level = 1.0 if spectra is None else float(spectra[row].mean())
        variance = Variance(
            spectrum=None if spectra is None else spectra[row] / level,
            profile=None if profiles is None else profiles[row],
        )
        signal = samples / math.sqrt(level)
        windows.append(
            ScaledWindow(
                signal=signal.astype("f4" if np.abs(signal).max() < SINGLE_PRECISION else "f8"),
                variance=variance,
                unit=math.sqrt(level),
                present=stack.present,
                noisy=stack.present,
                times=stack.times,
            )
        )
    results = estimate_windows(windows, method, inner=inner, threads=threads)
    units = np.array([[window.unit] for window in windows], sums.dtype)
    removed = np.array([each.estimate.removed for each in results], sums.dtype)
    divergences = np.array([each.estimate.weighted_divergence for each in results])
    return sums - units * removed, units**2 * divergences


def _shares(weights: Floats) -> Floats:
    """Each channel's share in the noise of each sum."""
    return np.asarray(weights**2 / np.sum(weights**2, axis=1, keepdims=True))


def _refitted(loadings: Floats, signals: Floats, sums: Floats, components: Floats) -> Floats:
    """Regress what the noisy `sums` leave of each channel on the denoised `components`.

    The first loadings also fit the noise at times when a component holds nothing.
    """
    rest = signals - loadings.astype(signals.dtype) @ sums
    overlap = np.einsum("kn,kn->k", sums, components, dtype=float)
    return np.asarray(loadings + rest @ components.T / np.maximum(overlap, 1))


def _smoothed_loadings(
    loadings: Floats, deviations: Floats, units: Floats, method: Method
) -> tuple[Floats, Floats]:
    """Denoise each column of `loadings` across the channels, given its noise's `deviations`.

    In a series of spectra, a component's height changes smoothly from one channel to the next,
    in the channels' own `units`. Channels in no such order keep their loadings nearly as they are.
    Also returns the share of its noise that each column keeps.
    """
    units = units / units.max()
    units /= math.sqrt(np.mean(units**2))
    scales = units / deviations[:, None]
    series = loadings.T * scales
    series -= series.mean(axis=1, keepdims=True)
    results = method.estimate([(each, Variance(None, units**2)) for each in series])
    removed = np.array([each.estimate.removed for each in results])
    kept = np.array([each.estimate.weighted_divergence.sum() for each in results]) / len(units)
    return loadings - (removed / scales).T, kept


def _sparse_loadings(loadings: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """Shrink the `loadings` of channels that have no part in a component, and return the gains.

    A component may be an event in one channel. The other channels' loadings are then their own
    noise, which would give each of them a faint copy of the event.
    """
    squares = (loadings / deviations) ** 2
    usual = np.sort(squares, axis=0)[len(squares) // 2] / SQUARE_MEDIAN
    shares = (removed_share(each, PLAIN_LOADING, power=2) for each in (squares, usual))
    gains = 1 - np.minimum(*shares)
    return loadings * gains, gains


# --------------------------------------------------------------------------------------------------
# The noise that channels have in common, as from one reference electrode or one lamp.
#
# Averaging channels does not reduce such noise, so unless it is known it passes for signal. It is
# measured in what was removed from each channel apart.


LEAST_VARIANCE = 1e-3
"""Channels that are sums of others leave directions with no noise. This keeps them finite."""
CHANCE = 2.0
"""Eigenvalues spread this much more, in variance, than for as many independent samples, since the
neighbouring differences of a residual share their noise."""
FEWEST_BINS = 16
"""Frequencies in the lowest band in which colored noise is compared across channels."""


def _noise_root(stack: Stack) -> Floats:
    """The symmetric square root of the noise's correlation matrix, shaped (channels, channels).

    Differences of the residuals are used, since signal that every channel lost is mostly slow.
    Eigenvalues within the range that chance gives (Marchenko and Pastur 1967) are made equal.
    """
    residuals = stack.apart.removed
    if stack.profiles is not None:
        residuals = residuals / np.sqrt(stack.profiles)
    differences = np.diff(residuals).astype(np.float32, copy=False)
    channels, n = differences.shape
    products = (differences @ differences.T).astype(float) + 1e-9 * n * np.eye(channels)
    norms = np.sqrt(products.diagonal())
    variances, directions = np.linalg.eigh(products / np.outer(norms, norms))
    variances = variances.clip(0)  # rounding can leave those of identical channels below zero

    spread = math.sqrt(CHANCE * channels / n)
    by_chance = np.ones(channels, bool)
    # A large shared part lowers all other eigenvalues, so the range is found from those.
    while (
        large := by_chance & (variances > variances[by_chance].mean() * (1 + spread) ** 2)
    ).any():
        by_chance &= ~large
    by_chance &= variances >= variances[by_chance].mean() * max(1 - spread, 0) ** 2
    variances[by_chance] = variances[by_chance].mean()
    return np.asarray(directions * np.sqrt(variances.clip(LEAST_VARIANCE)) @ directions.T)


def _spectra_of_sums(stack: Stack, weights: Floats) -> Floats | None:
    """The noise's spectrum in each sum of the channels, given `weights` shaped (sums, channels).

    The weights are scaled to give a variance of 1, were the noise equally shared at all
    frequencies. Colored noise need not be: a rumble can be common, and the hiss above it not. So
    the spectrum is raised in each octave in which the residuals add up to more than that.
    """
    if stack.spectra is None:
        return None
    squares = weights**2 / np.sum(weights**2, axis=1, keepdims=True)
    residuals = np.fft.rfft(stack.apart.removed)
    bins = residuals.shape[1]
    octaves = max(int(math.log2(bins / FEWEST_BINS)), 0)
    edges = np.concatenate(([0], bins >> np.arange(octaves, -1, -1)))
    found, expected = (
        np.add.reduceat(power, edges[:-1], axis=1)
        for power in (np.abs(weights @ residuals) ** 2, squares @ np.abs(residuals) ** 2)
    )
    ratios = np.maximum(found / (expected + 1e-9), 1)
    centres = (edges[:-1] + edges[1:]) / (4 * bins)
    raised = np.array([np.interp(FREQUENCIES, centres, row) for row in ratios])
    return np.asarray(squares @ stack.spectra * raised)


# --------------------------------------------------------------------------------------------------
# How much of the joint estimate each channel should take, and when.
#
# Stein's unbiased risk estimate of a mix of two estimates is a parabola in the weight. Its minimum
# is well known over all channels and times, and poorly within one cell of one channel. So the
# weight is found from coarse to fine, and each step moves it only as far as the evidence there
# allows.


NOISE_PRICE = 1.35
"""Stein's formula has 1. An estimate that was fitted to the data understates its own divergence."""
STIFFNESS = 8.0
"""The precision of a weight's prior: each step is expected to move it by about a third."""
REACHES = (65, 3)
"""Cells in the neighbourhoods that the weights follow: a passage, and then a single event."""
LOCAL_THRESHOLD = 2.0
"""A local step is a James-Stein block with this threshold, since most have only chance to go by."""
RELATED = (0.15, 0.35)
"""A channel stays apart up to the first of these overall weights, which chance can give, and takes
its weights in full from the second."""


class Parabolas(NamedTuple):
    """With a weight w, the risk falls by 2 w `slope` - w^2 `curvature`.

    Both are shaped (channels, cells), and scaled so that the slope's variance is the curvature.
    `apart` is the noise that the estimates apart let through, in the same units.
    """

    slope: Floats
    curvature: Floats
    apart: Floats


def parabolas(stack: Stack, joint: Estimate) -> Parabolas:
    apart = stack.apart
    difference = apart.removed - joint.removed
    if stack.noisy is not None:
        difference *= stack.noisy
    slope = group_sums(apart.removed * difference)
    slope += NOISE_PRICE * (apart.weighted_divergence - joint.weighted_divergence)

    unit = np.ones(slope.shape)
    if stack.spectra is not None:
        unit *= np.mean(stack.spectra**2, axis=1, keepdims=True)
    if stack.profiles is not None:
        unit *= cell_means(stack.profiles)
    return Parabolas(
        slope / unit, group_sums(difference**2) / unit, apart.weighted_divergence / unit
    )


def _joint_weights(risk: Parabolas) -> Floats:
    """The weight of the joint estimate, from 0 to 1, shaped (channels, cells)."""
    weights = np.zeros(risk.slope.shape)
    for pooled in (True, False):
        weights = _refined(weights, risk, pooled=pooled, reach=None)
    related = np.interp(weights[:, :1], RELATED, (0, 1))
    # An event in one channel shows faintly in the joint estimate of the others. No one of them
    # could tell, so the channels are pooled first.
    for reach in REACHES:
        for pooled in (True, False):
            weights = _refined(weights, risk, pooled=pooled, reach=reach)
    return np.asarray(weights * related)


def _refined(weights: Floats, risk: Parabolas, *, pooled: bool, reach: int | None) -> Floats:
    """Move `weights` toward the lowest risk within `reach` cells, or over the whole window."""
    sums = np.array((risk.slope - weights * risk.curvature, risk.curvature))
    if pooled:
        sums = sums.sum(axis=1, keepdims=True)
    if reach is None:
        sums = sums.sum(axis=2, keepdims=True)
    else:
        reach = min(reach, weights.shape[1] | 1)
        sums = moving_mean(sums, reach, axis=2) * reach
    slope, curvature = sums
    if reach is not None:
        slope *= 1 - removed_share(slope**2 / (curvature + TINY), LOCAL_THRESHOLD)
    return np.asarray((weights + slope / (curvature + STIFFNESS)).clip(0, 1))


# --------------------------------------------------------------------------------------------------
# Which channels can be denoised together.


MOST_SAMPLES = 2**20
"""In one window of each of a group's channels. This bounds the memory."""
MOST_CHANNELS = 256
"""The time grows with the cube of a group's size, and the gain hardly at all beyond this."""


def joint_groups(channels: Sequence[Channel]) -> list[list[int]]:
    """The numbers of the channels that line up sample by sample. Large groups are split evenly."""
    alike: dict[object, list[int]] = defaultdict(list)
    for number, channel in enumerate(channels):
        alike[channel.family, len(channel), channel.breaks, channel.rate].append(number)

    groups = []
    for numbers in alike.values():
        length = min(max(map(len, channels[numbers[0]].segments())), WINDOW)
        largest = min(MOST_SAMPLES // max(length, 1), MOST_CHANNELS)
        for same in _by_times({number: channels[number] for number in numbers}):
            groups += [part.tolist() for part in np.array_split(same, -(-len(same) // largest))]
    return groups


def _by_times(channels: dict[int, Channel]) -> list[list[int]]:
    """The keys whose times are equal. Most channels share one axis, which then is not read."""
    axes = {id(channel.times): channel for channel in channels.values()}
    if len(axes) == 1:
        return [list(channels)]
    signatures = {key: _signature(channel) for key, channel in axes.items()}
    groups = defaultdict(list)
    for number, channel in channels.items():
        groups[signatures[id(channel.times)]].append(number)
    return list(groups.values())


def _signature(channel: Channel) -> object:
    """Equal for equal times, and for sweeps at one rate whenever each began."""
    if channel.times is None:
        return None
    if channel.seconds and len(channel) <= WINDOW and has_equal_steps(channel.times[:]):
        return channel.along(channel.step_and_span()[1])
    return _checksum(channel.times)


def _checksum(times: Samples) -> int:
    checksum = 0
    for start in range(0, len(times), WINDOW):
        checksum = zlib.crc32(np.asarray(times[start : start + WINDOW], float).tobytes(), checksum)
    return checksum


# --------------------------------------------------------------------------------------------------
# Suggest joint denoising, after trying it on a small excerpt with a quick method.


QUICK = Method((kinds.wavelet("sym4", block=1, threshold=7.5),), blended=False, ends="mirror")
CHANNELS, SAMPLES = 8, 2048
"""The size of the excerpt."""
CLEAR_GAIN = 0.35
"""The share of the error that has to go, after `DOUBT` standard errors are taken off the gain."""
DOUBT = 2
SIGNAL = 4
"""A channel has signal if its estimate holds this many times the noise that was let through."""


def joint_advice(fitted: list[FittedChannel]) -> tuple[str, ...]:
    """A sentence for the data's owner if `--joint` would clearly help, and otherwise nothing."""
    noisy = [each for each in fitted if each.noise.sigma]
    if len(noisy) < 2:
        return ()
    group = max(joint_groups([each.original for each in noisy]), key=len)
    windows = _excerpt([noisy[number] for number in group[:: -(-len(group) // CHANNELS)]])
    if _gain(windows) < CLEAR_GAIN:
        return ()
    return (
        "the signals have much in common, and --joint would leave less noise in them. Small "
        "differences between them can then shrink, unless --resolution keeps them",
    )


def _excerpt(group: list[FittedChannel]) -> list[ScaledWindow]:
    """The middle of the longest segment, taken as evenly sampled."""
    segment = max(group[0].original.segments(), key=len)
    middle = segment[max(len(segment) - SAMPLES, 0) // 2 :][:SAMPLES]
    windows = (
        scale(each.without_interference.window(middle.start, middle.stop), each.noise, 1.0)
        for each in group
    )
    return [window._replace(times=None, present=None) for window in windows if window]


def _gain(windows: list[ScaledWindow]) -> float:
    """The share of the error apart that one weight for all channels would at least remove."""
    apart = QUICK.estimate([(each.signal, each.variance) for each in windows])
    rows = [row for row, window in enumerate(windows) if _has_signal(window, apart[row].estimate)]
    if len(rows) < 2:
        return 0.0
    stack = _stacked([windows[row] for row in rows], [apart[row] for row in rows])
    risk = parabolas(stack, _from_components(stack, QUICK, inner=False, threads=1))
    slope, curvature, let_through = (float(each.sum()) for each in risk)
    slope -= DOUBT * math.sqrt(curvature)
    if slope <= 0:
        return 0.0
    weight = min(slope / (curvature + 1e-9), 1)
    gain = 2 * weight * slope - weight**2 * curvature
    # The error apart is the noise let through, and a bias that accounts for part of the gain.
    return gain / (let_through + gain / 2)


def _has_signal(window: ScaledWindow, estimate: Estimate) -> bool:
    """In pure noise the quick method would gain from joining, but the default would not."""
    kept = window.signal - estimate.removed
    return bool(kept @ kept > SIGNAL * estimate.weighted_divergence.sum())
