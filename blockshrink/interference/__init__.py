"""Hum and spikes: found before the noise is fitted, and then removed or put back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.interference.hum import HumModel, WithoutHum, find_hum, fit_hum, model_hum
from blockshrink.interference.hum_search import Timing, timing_of
from blockshrink.interference.patches import Patched
from blockshrink.interference.spikes import repair_spikes

SLOWEST_SOUND = 8000
"""A sound file with fewer samples per second holds a measurement, such as an ECG."""


@dataclass(frozen=True)
class Hum:
    """Mains hum: its fundamental in Hz, its root mean square, and whether it was removed."""

    frequency: float
    rms: float
    removed: bool


@dataclass(frozen=True)
class Spikes:
    """How many spikes there are, the indices of their samples, and whether they were removed.

    Of a click in sound, only the peak's index is listed.
    """

    count: int
    indices: tuple[int, ...]
    removed: bool


@dataclass(frozen=True, eq=False)
class Interference:
    """What was found in a signal, and how to go on without it.

    Attributes
    ----------
    rest
        The signal without hum and spikes: the very same object if it has neither. A recording's
        hum and clicks stay in it unless they are to be removed.
    hum, spikes
        What was found of each; None if nothing was.
    added_error
        The root mean square error that taking them out adds to the output, in the signal's units.
    hum_model
        The hum that is missing from `rest`.
    kept_spikes
        The ascending indices of the spikes that are missing from `rest` but stay in the output.
    """

    rest: Samples
    hum: Hum | None = None
    spikes: Spikes | None = None
    added_error: float = 0.0
    hum_model: HumModel | None = None
    kept_spikes: Integers | None = None

    def without_spikes(self) -> "Interference":
        """The same, if the spikes that are missing from `rest` are not to be put back."""
        if self.kept_spikes is None or self.spikes is None:
            return self
        return replace(self, spikes=replace(self.spikes, removed=True), kept_spikes=None)

    def put_back(self, start: int, original: Floats, denoised: Floats) -> Floats:
        """Add what is kept to `denoised`, the estimate of `rest` from index `start` on."""
        stop = start + len(denoised)
        keeps_hum = self.hum is not None and not self.hum.removed
        if self.hum_model and keeps_hum:
            hum = self.hum_model.wave(start, stop)
            # Where nothing was denoised, rounding must not change the sample either.
            denoised = np.where(denoised == original - hum, original, denoised + hum)
        if self.kept_spikes is not None:
            if self.hum_model and not keeps_hum:
                original = original - self.hum_model.wave(start, stop)
            at = self.kept_spikes[slice(*self.kept_spikes.searchsorted((start, stop)))] - start
            denoised = denoised.copy()
            denoised[at] = original[at]
        return denoised


def find_interference(
    values: Samples,
    *,
    times: Samples | None,
    seconds: float | None,
    rate: float | None,
    breaks: tuple[int, ...],
    is_sound: bool,
    remove: tuple[str, ...],
    hum_frequency: float | None,
    uncertainties: Samples | None = None,
) -> Interference:
    """Look for hum and spikes in a signal, whether or not they are named in `remove`.

    The other arguments are those of `estimator.record.Channel` and `estimator.settings.Settings`.
    Raises `DataError` if hum is to be removed and the sample rate is unknown.
    """
    segments = [range(*ends) for ends in pairwise((0, *breaks, len(values)))]
    remove_hum, remove_spikes = "hum" in remove, "spikes" in remove
    is_sound = is_sound and (rate or 0) >= SLOWEST_SOUND
    timing = timing_of(times, seconds=seconds, rate=rate, needed=remove_hum)

    hum, model = None, None
    if timing:
        hum, model = _hum_of(
            values, segments, timing, asked=remove_hum, frequency=hum_frequency, is_sound=is_sound
        )
    rest: Samples = WithoutHum(values, model) if model else values

    spikes, repair = None, None
    if not (is_sound and rate):
        repair = repair_spikes(
            rest, segments, asked=remove_spikes, times=times, uncertainties=uncertainties
        )
    else:
        from blockshrink.interference.clicks import locate_clicks, repair_clicks

        if remove_spikes:
            repair = repair_clicks(rest, segments, rate)
        elif (peaks := locate_clicks(values, segments, rate)) is not None:
            spikes = Spikes(len(peaks), tuple(peaks.tolist()), removed=False)
    if repair:
        rest = Patched(rest, repair)
        spikes = Spikes(repair.count, tuple(repair.listed.tolist()), removed=remove_spikes)

    # The fit of hum takes up some noise. That reaches the output only if the hum is put back.
    hum_error = model.error(len(values)) if model and not remove_hum else 0.0
    spike_error = repair.error_norm / math.sqrt(len(values)) if repair else 0.0
    return Interference(
        rest=rest,
        hum=hum,
        spikes=spikes,
        added_error=math.hypot(hum_error, spike_error),
        hum_model=model,
        kept_spikes=repair.indices if repair and not remove_spikes else None,
    )


def _hum_of(
    values: Samples,
    segments: Sequence[range],
    timing: Timing,
    *,
    asked: bool,
    frequency: float | None,
    is_sound: bool,
) -> tuple[Hum | None, HumModel | None]:
    """The account of a signal's hum, and the model to subtract, if there is to be one."""
    section = find_hum(values, segments, timing, asked=asked, frequency=frequency)
    if section is None:
        return None, None
    if is_sound and not asked:
        quick_fit = fit_hum(section.frames(), rounds=2)
        if quick_fit is None or section.is_all_hum(quick_fit.wave_at(section.seconds)):
            return None, None
        return Hum(quick_fit.frequency, quick_fit.rms, removed=False), None

    model = model_hum(values, segments, timing, section.lines.nominal)
    if model is None:
        return None, None
    if not asked:
        wave = model.wave(section.span.start, section.span.stop)[
            section.indices - section.span.start
        ]
        if section.is_all_hum(wave):
            return None, None
    return Hum(model.frequency(), model.rms(len(values)), removed=asked), model
