"""`blockshrink.denoise`: the estimator for arrays and tables."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blockshrink.api.arrays import like_signal, read_array
from blockshrink.api.inputs import (
    Arguments,
    Input,
    in_unit,
    library_of,
    listed,
    magnitude,
    width_along,
)
from blockshrink.api.result import Result
from blockshrink.errors import DataError, require
from blockshrink.estimator.account import Diagnostics
from blockshrink.estimator.remarks import Subject, in_python
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.sample import from_sample
from blockshrink.signals import NOT_CHOSEN, Signal, channel_of, group_label, with_row_indices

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
    columns: str | Sequence[Any] | None = None,
    by: str | Sequence[Any] = (),
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    noise_from: ArrayLike | None = None,
    remove: str | Iterable[str] = (),
    hum_frequency: float | None = None,
    joint: bool = False,
    derivative: int = 0,
    resolution: Any = None,
    strength: float = 1.0,
    reduce: float | None = None,
    basis: str = "auto",
    rule: str = "auto",
    base: float | None = None,
    block_length: int | None = None,
    boundary: str = "reflect",
    jobs: int | None = None,
) -> Result:
    """Remove the noise from one signal, or from each signal of an array or a table.

    Parameters
    ----------
    signal
        An array of any shape: real or complex, masked, a quantity or a DataArray. Or a table: a
        Series or a DataFrame of pandas or polars, or a Dataset. A table is read as the command
        reads a file, so only its measurements change. NaN, infinities and masked values are
        missing, and stay so.
    axis
        The axis that time runs along. By default the one along which the values are most orderly,
        and for most tables 0.
    times
        Each sample's position along `axis`, in any order: numbers, dates, or the name of a column
        or a coordinate. By default a table's own axis, or a DataArray's coordinate.
    rate
        Samples per second. From 8,000 to 384,000, the signal is taken for sound.
    breaks
        Indices at which the signal starts afresh. Nothing is smoothed across them.
    columns, by
        The names of a table's measurements, and of the keys that part its rows into series. By
        default both are found.
    sigma
        The noise's standard deviation, if known: one number, one for each position along `axis`,
        an array that broadcasts to the input's shape, or the name of a table's column.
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
    resolution
        The width at half height from which on a feature keeps its height and area, however faint.
        It is in the unit that `derivative` is per, and may be a duration or a quantity.
    strength
        Multiplies the noise level: below 1 is gentler, and 0 removes no noise.
    reduce
        The most decibels by which noise is turned down, so that an even floor of it remains.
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
        The denoised `signal` and its standard `error`, both in the input's type, with its shape
        and labels; the noise level `sigma`, the estimated mean squared error `risk`, and more.

    Examples
    --------
    >>> truth = np.sin(np.linspace(0, 9, 2000))
    >>> result = denoise(truth + np.random.default_rng(0).normal(0, 0.3, 2000))
    >>> round(result.sigma, 1), bool(np.std(result.signal - truth) < 0.04)
    (0.3, True)
    """
    rate = in_unit(rate, "Hz", "rate")
    require(rate is None or 0 < rate < math.inf, f"rate must be above 0, and finite, not {rate}")
    require(
        noise_from is None or (sigma is None and noise == "auto"),
        "a noise sample already sets the level and the model. Drop sigma and noise",
    )
    one_sigma = (
        sigma is not None and not isinstance(sigma, str | dict) and not np.ndim(magnitude(sigma))
    )
    settings = Settings(
        basis=basis,
        rule=rule,
        base=base,
        block_length=block_length,
        boundary=boundary,
        strength=strength,
        reduce=reduce,
        sigma=np.asarray(like_signal(sigma, signal, "sigma"), float).item() if one_sigma else None,
        noise=noise,
        remove=tuple(remove.split(",") if isinstance(remove, str) else remove),
        hum_frequency=in_unit(hum_frequency, "Hz", "hum_frequency"),
        joint=joint,
        derivative=derivative,
        errors=True,
    )
    given = Arguments(
        axis=axis,
        times=times,
        rate=rate,
        breaks=[*map(int, listed(breaks))],
        sigma=None if one_sigma else sigma,
        columns=listed(columns),
        by=listed(by),
        derivative=derivative,
    )
    source = _read(signal, given)
    signals = [each for each in source.signals if not each.left_alone]
    if resolution is not None and signals:
        settings = replace(settings, resolution=width_along(resolution, signals[0].axis, rate))
    noises = _known_noises(like_signal(noise_from, signal, "noise_from"), source, signals)
    channels = [
        channel_of(
            each,
            rate=rate,
            is_sound=rate is not None and SOUND_RATES[0] <= rate <= SOUND_RATES[1],
            uncertainties_are_exact=given.sigma is not None,
            known_noise=known,
        )
        for each, known in zip(signals, noises, strict=True)
    ]
    denoised = dict(zip(signals, denoise_in_memory(channels, settings, jobs=jobs), strict=True))

    # Readings that are left alone must not pass for errors or derivatives.
    unknown = {
        each: np.full(len(each.samples), np.nan)
        for each in source.signals
        if each.left_alone and not each.describes_rows
    }
    values = {each: found.values for each, found in denoised.items()}
    if derivative:
        values |= {each: nans for each, nans in unknown.items() if each.left_alone != NOT_CHOSEN}
    errors = {each: found.errors for each, found in denoised.items() if found.errors is not None}
    subjects = [_subject(each, found.diagnostics, source) for each, found in denoised.items()]
    spared = [(_name(each), each.left_alone) for each in source.signals if each.left_alone]
    return Result(
        signal=source.assemble(values, derivative, False),
        error=source.assemble(errors | unknown, derivative, True),
        left_alone={name: in_python(reason) for name, reason in spared + source.others},
        _subjects=subjects,
        _arrange=source.arrange,
        _shape=source.shape,
        _axis=source.axis,
    )


def _read(data: Any, given: Arguments) -> Input:
    library = library_of(data)
    if library and not any(hasattr(type(data), name) for name in ("shape", "data_vars")):
        raise DataError(f"a {type(data).__name__} holds no values itself. Pass the table")
    is_table = hasattr(data, "data_vars") if library == "xarray" else hasattr(data, "describe")
    if not (library and is_table):
        return read_array(data, given)
    from blockshrink.api.tables import read_table  # which loads Roles

    return read_table(data, given)


def _known_noises(noise_from: Any, source: Input, signals: list[Signal]) -> list[NoiseModel | None]:
    """The noise of each signal, as learned from the samples in `noise_from`."""
    count = len(signals)
    if noise_from is None:
        return [None] * count
    axis = source.axis if np.ndim(noise_from) == len(source.shape) else None
    found = _read(noise_from, Arguments(axis, only_noise=True)).signals
    samples = [each.samples[:] for each in found if not each.left_alone]
    by_name = {_name(each): each.samples[:] for each in found if not each.left_alone}
    if (
        library_of(noise_from)
        and len(by_name) == len(samples)
        and all(_name(each) in by_name for each in signals)
    ):
        samples = [by_name[_name(each)] for each in signals] or samples[:1]
    require(
        len(samples) in (1, count),
        f"noise_from holds {len(samples)} signals, and the input {count}. Give one, or one each",
    )
    return [*map(from_sample, samples)] * (count // len(samples))


def _subject(signal: Signal, found: Diagnostics, source: Input) -> Subject:
    found = with_row_indices(found, signal)
    if signal.notes:
        found = replace(found, warnings=signal.notes + found.warnings)
    place = source.place(found.largest_change.index) if found.largest_change else ""
    return Subject(_name(signal), found, place=place)


def _name(signal: Signal) -> str:
    name = signal.name + group_label(signal.group)
    return name if name.isprintable() else repr(name)
