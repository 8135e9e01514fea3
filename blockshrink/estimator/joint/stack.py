"""The windows of a group of channels, and their estimates apart, as rows of arrays."""

from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.blending.methods import Blended
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.rules.james_stein import Estimate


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


def stacked(windows: list[ScaledWindow], apart: list[Blended]) -> Stack:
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
