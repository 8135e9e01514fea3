"""Estimate channels from the few principal components that they have in common.

A component that runs through many channels gathers their signal but keeps the noise of one, so it
is much easier to denoise. Whitening the noise first makes this the maximum noise fraction
transform of Green, Berman, Switzer and Craig (1988).
"""

import math

import numpy as np

from blockshrink.arrays import SQUARE_MEDIAN, Floats, group_sums, moving_mean
from blockshrink.bases.variance import FREQUENCIES, Variance
from blockshrink.blending.methods import Method
from blockshrink.estimator.cells import cell_means
from blockshrink.estimator.irregular import estimate_windows
from blockshrink.estimator.joint.shared_noise import noise_root, spectra_of_sums
from blockshrink.estimator.joint.stack import Stack
from blockshrink.estimator.scaling import SINGLE_PRECISION, ScaledWindow
from blockshrink.noise.model import SHORTEST
from blockshrink.rules.james_stein import TINY, Estimate, removed_share

MOST_UNEQUAL = 30
"""Channels whose noise differs by more than this factor are not one series of measurements."""
PLAIN_LOADING = 9.0
"""A loading is kept if its square, or the usual one in its component, is this many variances."""
BINS = 5
"""Neighbouring frequencies that are judged together, when the components are sought."""


def from_components(stack: Stack, method: Method, *, inner: bool, threads: int | None) -> Estimate:
    """The estimate of every channel, shaped like `stack.apart`."""
    root = noise_root(stack)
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
    spectra = spectra_of_sums(stack, weights)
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
