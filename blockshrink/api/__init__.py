"""`blockshrink.denoise`: the estimator for arrays, Series and DataFrames."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blockshrink.api.layout import Layout, split_into_signals
from blockshrink.api.result import Result
from blockshrink.api.sampling import Sampling, sampling_of
from blockshrink.arrays import Floats
from blockshrink.errors import require
from blockshrink.estimator.in_memory import denoise_in_memory
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.sample import from_sample

__all__ = ["Result", "denoise"]

SOUND_RATES = (8_000, 384_000)
"""Samples per second between which a signal is taken for sound."""


def denoise(
    signal: ArrayLike,
    *,
    axis: int | None = None,
    times: ArrayLike | None = None,
    rate: float | None = None,
    breaks: Sequence[int] = (),
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    noise_from: ArrayLike | None = None,
    remove: str | Iterable[str] = (),
    hum_frequency: float | None = None,
    joint: bool = False,
    derivative: int = 0,
    strength: float = 1.0,
    basis: str = "auto",
    rule: str = "auto",
    base: float | None = None,
    block_length: int | None = None,
    boundary: str = "reflect",
    jobs: int | None = None,
) -> Result:
    """Remove the noise from one signal, or from each signal of an array or a DataFrame.

    Parameters
    ----------
    signal
        Real values: a sequence, an array of any number of dimensions, a Series or a DataFrame.
        NaN, infinities and masked values are missing, and stay as they are. Columns that are
        named as an axis, an identifier, a flag or an uncertainty are left alone.
    axis
        The axis that time runs along. By default a DataFrame's index, and for an array the axis
        along which the values are most orderly.
    times
        Each sample's position along `axis`, in any order: numbers, dates, or the name of a
        DataFrame's column. By default a column that is named as the axis, or else an index
        of dates or of ordered numbers.
    rate
        Samples per second. From 8,000 to 384,000, the signal is taken for sound.
    breaks
        Indices at which the signal starts afresh. Nothing is smoothed across them.
    sigma
        The noise's standard deviation, if known: one number, one for each position along `axis`,
        an array that broadcasts to the input's shape, or the name of a DataFrame's column.
    noise
        "auto", "white", "colored", "varying", "counts" or "quantized".
    noise_from
        A recording of the noise alone, to learn its level and spectrum from: one signal, or one
        for each of the input's.
    remove
        "hum", "spikes" or both. Otherwise they are kept, and only named in the result.
    hum_frequency
        The hum's fundamental in Hz, if it is not 50 or 60.
    joint
        Denoise the signals together, which helps where they are related.
    derivative
        1 or 2 gives that derivative in place of the signal: per unit of `times`, per second if
        there are dates or a `rate`, and otherwise per sample.
    strength
        Multiplies the noise level: below 1 is gentler, and 0 removes no noise.
    basis, rule
        The transform and the shrinkage rule. By default many are blended by estimated risk.
    base, block_length
        Growth of the blocks of `geometric` and `aligned`; block size of `blockjs` and `sliding`.
    boundary
        "periodic" if the signal's end runs on into its start, otherwise "reflect".
    jobs
        Threads to use; one per core by default. The result does not depend on it.

    Returns
    -------
    Result
        The denoised `signal` and its standard `error`, both as float64 with the input's shape and
        labels; the noise level `sigma`, the estimated mean squared error `risk`, and more.

    Examples
    --------
    >>> truth = np.sin(np.linspace(0, 9, 2000))
    >>> result = denoise(truth + np.random.default_rng(0).normal(0, 0.3, 2000))
    >>> round(result.sigma, 1), bool(np.std(result.signal - truth) < 0.04)
    (0.3, True)
    """
    require(rate is None or 0 < rate < math.inf, f"rate must be above 0, and finite, not {rate}")
    require(
        noise_from is None or (sigma is None and noise == "auto"),
        "a noise sample already sets the level and the model. Drop sigma and noise",
    )
    one_sigma = sigma is not None and not isinstance(sigma, str) and np.ndim(sigma) == 0
    settings = Settings(
        basis=basis,
        rule=rule,
        base=base,
        block_length=block_length,
        boundary=boundary,
        strength=strength,
        sigma=np.asarray(sigma, float).item() if one_sigma else None,
        noise=noise,
        remove=tuple(remove.split(",") if isinstance(remove, str) else remove),
        hum_frequency=hum_frequency,
        joint=joint,
        derivative=derivative,
        errors=True,
    )
    named = [column for column in (times, sigma) if isinstance(column, str)]
    layout, rows = split_into_signals(signal, axis=axis, other_columns=named)
    sampling = sampling_of(layout, rows, times=times, breaks=breaks)
    deviations = None if sigma is None or one_sigma else layout.for_each_sample(sigma, "sigma")
    known_noises = _known_noises(noise_from, layout, count=len(rows))

    channels = [
        _channel(
            values,
            sampling,
            rate=rate,
            uncertainties=layout.own_uncertainties(number)
            if deviations is None
            else deviations[number],
            exact=deviations is not None,
            known_noise=known_noises[number],
        )
        for number, values in enumerate(rows)
    ]
    denoised = denoise_in_memory(channels, settings, jobs=jobs)
    errors = [sampling.in_given_order(each.errors) for each in denoised if each.errors is not None]
    return Result(
        signal=layout.assemble([sampling.in_given_order(each.values) for each in denoised]),
        error=layout.assemble(errors),
        diagnostics=tuple(sampling.with_given_indices(each.diagnostics) for each in denoised),
        layout=layout,
    )


def _channel(
    values: Floats,
    sampling: Sampling,
    *,
    rate: float | None,
    uncertainties: Floats | None,
    exact: bool,
    known_noise: NoiseModel | None,
) -> Channel:
    return Channel(
        values=sampling.in_time_order(values),
        times=sampling.times,
        seconds=None if rate and not sampling.are_dates else sampling.seconds,
        times_are_dates=sampling.are_dates,
        rate=rate,
        uncertainties=None if uncertainties is None else sampling.in_time_order(uncertainties),
        uncertainties_are_exact=exact,
        breaks=sampling.breaks,
        is_sound=rate is not None and SOUND_RATES[0] <= rate <= SOUND_RATES[1],
        known_noise=known_noise,
    )


def _known_noises(noise_from: Any, layout: Layout, *, count: int) -> list[NoiseModel | None]:
    """The noise of each of `count` signals, as learned from the samples in `noise_from`."""
    if noise_from is None:
        return [None] * count
    axis = layout.axis if np.ndim(noise_from) == len(layout.shape) else None
    _, samples = split_into_signals(noise_from, axis=axis)
    require(
        len(samples) in (1, count),
        f"noise_from holds {len(samples)} signals, and the input {count}. Give one, or one each",
    )
    return [*map(from_sample, samples)] * (count // len(samples))
