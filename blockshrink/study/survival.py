"""How much of a peak survives in one particular signal, found by adding known peaks to it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, runs
from blockshrink.bases.expansion import Variance
from blockshrink.estimator.fitting import FittedChannel, fit_channels, with_shared_noises
from blockshrink.estimator.promises import with_like_signals
from blockshrink.estimator.record import Channel
from blockshrink.estimator.resolution import passed_noise, refuse_unfit_width
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.noise.discrete import reading_starts
from blockshrink.noise.model import NoiseModel
from blockshrink.study.comparison import middle

JUDGED, COMPANY = 2**14, 32
"""Samples of a long signal that are used, and the most signals that are fitted together."""
WIDTHS = (3, 10, 30, 100)
"""At half height, in samples."""
HEIGHTS = (0.5, 1, 2, 4, 8)
"""In deviations of the noise."""
REPEATS = 16
"""Peaks of each width and height. The mean share kept is then good to about 0.05."""
ROOM, CROWD = 8, 8
"""Each peak gets so many widths to itself. A larger crowd could pass for a rhythm."""
QUIET_SAMPLES = 2**16
"""Of noise alone, in which false peaks are counted."""


class Survival(NamedTuple):
    """What becomes of Gaussian peaks in one signal.

    Attributes
    ----------
    widths, heights
        Along the signal's axis, and in its own units.
    kept
        The mean share of the height that is in the output, shaped (widths, heights).
    false_peaks
        For each height, how often noise alone rises that far in an output of the signal's length.
    noise_left
        For each width, the deviation of the noise that this resolution would leave.
    """

    widths: list[float]
    heights: list[float]
    kept: Floats
    false_peaks: Floats
    noise_left: list[float]


def survivals(channels: Sequence[Channel], settings: Settings, count: int) -> list[Survival | None]:
    """For each of the first `count` channels of a record; None for one that has no noise."""
    if settings.resolution:
        refuse_unfit_width(channels, settings.resolution)
    judged = JUDGED
    if settings.resolution and (step := channels[0].step_and_span()[0]):
        judged = max(judged, round(ROOM * settings.resolution / step))
    shared = with_shared_noises(channels, settings)[:COMPANY]
    parts = [each.part(middle(len(each), judged)) for each in shared]
    settled = [*map(_with_its_noise, parts, with_like_signals(fit_channels(parts, settings)))]
    found = []
    for number, channel in enumerate(settled[:count]):
        others = settled[:number] + settled[number + 1 :] if settings.joint else []
        length = len(channels[number]) * len(channel) // len(parts[number])
        found.append(_survival(channel, others, settings, length=length))
    return found


def _with_its_noise(channel: Channel, fitted: FittedChannel) -> Channel:
    """The noise is fitted once. Copies of a channel are no repeats, since it is the same in all."""
    is_known = fitted.noise.is_known or fitted.expects_noise
    noise = replace(fitted.noise, is_known=is_known, is_shared=False, hold=1.0)
    values = fitted.original.values[:]  # angles are unwrapped
    channel = replace(channel, values=values, known_noise=noise, like=())
    if (hold := fitted.noise.hold) == 1:
        return channel
    # A real peak would be held too, so it is added to the readings, and not to their copies.
    starts = reading_starts(values, hold)
    return replace(
        channel,
        values=values[starts],
        times=hold * channel.step_and_span()[0] * np.arange(len(starts)),
        uncertainties=None if channel.uncertainties is None else channel.uncertainties[:][starts],
        breaks=tuple(np.unique(starts.searchsorted(channel.breaks)).tolist()),
    )


def _survival(
    channel: Channel, others: list[Channel], settings: Settings, *, length: int
) -> Survival | None:
    assert channel.known_noise
    noise, rng = channel.known_noise.without_margin(), np.random.default_rng(0)
    step, _ = channel.step_and_span()
    if not noise.sigma * step * settings.strength:
        return None
    widths = [_rounded(step * each) for each in WIDTHS if ROOM * each <= max(len(channel), 24)]
    widths = sorted({*widths, settings.resolution or widths[0]})
    heights = [_rounded(noise.sigma * each) for each in HEIGHTS]

    def outputs(additions: list[Floats]) -> list[Floats]:
        """The channel's output with each of the additions, in the company of the `others`."""
        record = [
            replace(each, family=str(number))
            for number, added in enumerate(additions)
            for each in (replace(channel, values=channel.values[:] + added), *others)
        ]
        results = denoise_in_memory(record, replace(settings, errors=False))
        return [each.values for each in results[:: 1 + len(others)]]

    (plain,), kept = outputs([np.zeros(len(channel))]), []
    for width in widths:
        copies = _peaks(channel, width, width / step, settings.derivative, rng)
        sizes = [np.take(heights, [peak.number for peak in copy]) for copy in copies]
        added = [size @ [peak.shape for peak in c] for size, c in zip(sizes, copies, strict=True)]
        shares: list[list[float]] = [[] for _ in heights]
        for copy, output in zip(copies, outputs(added), strict=True):
            for number, _, top, full in copy:
                shares[number].append((output[top] - plain[top]) / (heights[number] * full))
        kept.append([np.nanmean(each) for each in shares])

    left = [noise.sigma * math.sqrt(passed_noise(noise.spectrum, each / step)) for each in widths]
    false_peaks = length * _false_peaks(channel.known_noise, step, heights, settings, rng)
    return Survival(widths, heights, np.array(kept), false_peaks, left)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


class Peak(NamedTuple):
    """The `shape` of a peak that is to get the height with this `number`.

    It is measured at the index `top`, where it or its derivative has the value `full`.
    """

    number: int
    shape: Floats
    top: int
    full: float


def _peaks(
    channel: Channel, width: float, samples: float, derivative: int, rng: np.random.Generator
) -> list[list[Peak]]:
    """For each of some copies of the channel, peaks at random places that keep their distance."""
    present = np.flatnonzero(np.isfinite(channel.values[:]))
    positions = np.arange(len(channel)) / (channel.rate or 1)
    positions = positions if channel.times is None else channel.times[:]
    slots = int(np.clip(len(present) // (ROOM * samples), 1, CROWD))
    numbers = rng.permutation(np.arange(REPEATS * len(HEIGHTS)) % len(HEIGHTS)).tolist()
    copies: list[list[Peak]] = [[] for _ in range(math.ceil(len(numbers) / slots))]
    segments = np.searchsorted(channel.breaks, np.arange(len(channel)), "right")
    for count, number in enumerate(numbers):
        top = present[int((count % slots + rng.uniform(0.2, 0.8)) / slots * len(present))]
        distances = (positions - positions[top]) / width
        shape, full = 2 ** -(4 * distances**2) * (segments == segments[top]), 1.0
        if derivative:
            rate = 8 * math.log(2) / width
            factor = (
                -rate * distances if derivative == 1 else (rate * distances) ** 2 - rate / width
            )
            top = present[np.abs(factor * shape)[present].argmax()]
            full = factor[top] * shape[top]
        copies[count // slots].append(Peak(number, shape, int(top), full))
    return copies


def _false_peaks(
    noise: NoiseModel,
    step: float,
    heights: list[float],
    settings: Settings,
    rng: np.random.Generator,
) -> Floats:
    """Per sample, the rises to each height in denoised Gaussian noise of the model's spectrum."""
    gains = np.sqrt(Variance(noise.spectrum).at(np.fft.rfftfreq(QUIET_SAMPLES)))
    values = np.fft.irfft(gains * np.fft.rfft(rng.normal(size=QUIET_SAMPLES)))
    steady = NoiseModel(noise.name, noise.sigma, 0.0, "", noise.spectrum, is_known=True)
    quiet = Channel(
        values=noise.without_margin().sigma * values,
        times=step * np.arange(QUIET_SAMPLES),
        known_noise=steady,
    )
    ((output, _, _),) = denoise_in_memory([quiet], replace(settings, derivative=0, remove=()))
    return np.array([len(runs(output > height)) / QUIET_SAMPLES for height in heights])
