"""Arrays of any shape: plain, masked, complex, with units, or with xarray's coordinates.

Passing an array says that each of its lines is a signal, so no roles are looked for.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from blockshrink.api.inputs import (
    Arguments,
    Input,
    Outputs,
    as_lines,
    as_numbers,
    axis_from,
    check_times,
    for_each_sample,
    gathered,
    in_unit,
    library_of,
    magnitude,
    placed,
    quantity,
    spread_unit,
    stated_unit,
    unit_called,
    unit_of,
    with_deviations,
)
from blockshrink.arrays import Floats
from blockshrink.bases.clock import has_equal_steps
from blockshrink.direction import choose_axis, line_name
from blockshrink.errors import DataError, require
from blockshrink.signals import Axis, Signal, breaks_within


def read_array(data: Any, given: Arguments) -> Input:
    require(not (given.columns or given.by), "an array has no columns. Drop columns and by")
    values = as_numbers(magnitude(bare(data)))
    if not values.ndim or (values.ndim > 1 and not values.size):
        raise DataError(f"the signal has shape {values.shape}. Pass a series of values")
    along = _direction(data, values, given)
    length, across = values.shape[along], values.shape[:along] + values.shape[along + 1 :]
    parts = (2,) if values.dtype.kind == "c" else ()

    lines = as_lines(values, along)
    if parts:
        lines = np.stack((lines.real, lines.imag), axis=1).reshape(-1, length)
    names = (
        line_name(at[: len(across)], at[len(across) :], along) for at in np.ndindex(across + parts)
    )
    signals = [Signal(name, number, lines[number - 1]) for number, name in enumerate(names, 1)]
    times, axis = _axis(data, along, given)
    if axis:
        check_times(np.asarray(axis.positions), length)
    if axis and given.times is None:
        signals = _along_coordinate(signals, axis, given.breaks)
    else:
        if axis and given.derivative and not (axis.is_date or has_equal_steps(axis.positions[:])):
            signals, axis = _against_a_reading(signals, axis, given.breaks)
        signals = placed(signals, axis, given.breaks, length)
    if given.sigma is not None:
        require(not isinstance(given.sigma, str), _no_column(given.sigma))
        sigma = like_signal(given.sigma, data, "sigma")
        deviations = for_each_sample(sigma, values.shape, along).repeat(len(parts) + 1, axis=0)
        signals = list(map(with_deviations, signals, deviations))

    def assemble(outputs: Outputs, derivative: int, are_errors: bool) -> Any:
        new = np.empty(lines.shape)
        for line, signal in zip(new, signals, strict=True):
            line[signal.rows_at(slice(None))] = outputs[signal]
        if parts:
            new = np.stack((new[0::2], new[1::2]), axis=-1).view(complex)
        new = np.ascontiguousarray(np.moveaxis(new.reshape(*across, length), -1, along))
        per = unit_of(times) or (axis.unit if axis else "s" if given.rate else "")
        return _like(data, new, derivative, per, is_spread=are_errors or derivative > 0)

    arrange = partial(_arranged, across + parts)
    return Input(signals, [], values.shape, along, assemble, arrange, "index {}".format)


def bare(data: Any) -> Any:
    """The array or the quantity inside a DataArray; anything else as it is."""
    return data.data if library_of(data) == "xarray" and not hasattr(data, "data_vars") else data


def like_signal(spread: Any, data: Any, argument: str) -> Any:
    """A `spread` as numbers in the unit of `data`."""
    theirs, ours = stated_unit(spread), stated_unit(data)
    if theirs and ours and theirs != ours:
        raise DataError(f"{argument} is in {theirs}, and the signal in {ours}. Convert it")
    return in_unit(bare(spread), spread_unit(bare(data)), argument)


def _along_coordinate(signals: list[Signal], axis: Axis, breaks: Sequence[int]) -> list[Signal]:
    """Nobody vouches for a coordinate, so it may start again or mean nothing, as in a table."""
    from blockshrink.roles.arrangement import MEASUREMENTS_ASKED, order_along

    measured = np.array([each.samples for each in signals[:MEASUREMENTS_ASKED]]).T
    cuts = np.array(breaks_within(breaks, len(measured)), int)
    with np.errstate(all="ignore"):
        series = order_along(axis, measured, cuts=cuts)
    return [
        replace(
            each,
            samples=series.of(each.samples[:]),
            axis=series.axis,
            breaks=series.breaks,
            rows=series.rows,
        )
        for each in signals
    ]


def _against_a_reading(
    signals: list[Signal], axis: Axis, breaks: Sequence[int]
) -> tuple[list[Signal], Axis]:
    """The times may be measured too, as for dQ/dV. A derivative would magnify their noise."""
    from blockshrink.roles.arrangement import MEASUREMENTS_ASKED, SMOOTHED, without_own_noise
    from blockshrink.roles.evidence import CLEARLY_SMOOTHER, follows_rows, judged

    measured = np.array([each.samples for each in signals[:MEASUREMENTS_ASKED]]).T
    cuts = np.array(breaks_within(breaks, len(measured)), int)
    if follows_rows(judged(axis.positions[:])):
        with np.errstate(all="ignore"):
            if smoothed := without_own_noise(axis, cuts, measured, bar=CLEARLY_SMOOTHER):
                return [replace(each, notes=(SMOOTHED,)) for each in signals], smoothed
    return signals, axis


def _direction(data: Any, values: Floats, given: Arguments) -> int:
    """The given axis, or that of a DataArray's named or only time, or else the most orderly."""
    axis = given.axis
    if isinstance(axis, str) and axis in getattr(data, "dims", ()):
        axis = data.dims.index(axis)
    if axis is None and library_of(data) == "xarray":
        from blockshrink.roles.names import is_time

        if isinstance(given.times, str) and given.times in data.coords:
            dimensions = list(data[given.times].dims)
        else:
            dimensions = [d for d in data.dims if data[d].dtype.kind in "Mm" or is_time(str(d))]
        axis = data.dims.index(dimensions[0]) if len(dimensions) == 1 else None
    if axis is None:
        return choose_axis(values)
    require(
        axis in range(-values.ndim, values.ndim),
        f"an array of shape {values.shape} has no axis {axis}. Count axis from 0",
    )
    return axis % values.ndim


def _axis(data: Any, along: int, given: Arguments) -> tuple[Any, Axis | None]:
    """The given times, or a DataArray's coordinate, and the axis that they make."""
    times, coordinates = given.times, data.coords if library_of(data) == "xarray" else {}
    if isinstance(times, str):
        require(times in coordinates, _no_column(times))
        times = coordinates[times]
    elif times is None and coordinates and data.dims[along] in coordinates:
        own = coordinates[data.dims[along]]
        only_counts = own.dtype.kind in "iu" and given.rate and "units" not in own.attrs
        times = own if own.dtype.kind in "fiuMm" and not only_counts else None
    if times is None:
        return None, None
    unit = stated_unit(times).partition(" since ")[0]
    return bare(times), axis_from(bare(times), given.rate, unit)


def _no_column(name: str) -> str:
    return f"there is no column {name!r}. Name a column of a DataFrame, or give the values"


def _like(data: Any, values: Floats, derivative: int, per: Any, *, is_spread: bool) -> Any:
    """`values` with the labels, the unit and the mask of `data`. `per` is the axis's unit."""
    if library_of(data) == "xarray":
        array = data.copy(data=_like(data.data, values, derivative, per, is_spread=is_spread))
        array.encoding = {}  # which may pack the old numbers into integers
        if derivative and (unit := array.attrs.pop("units", "")):
            from blockshrink.roles.names import derivative_unit

            if new_unit := derivative_unit(str(unit), str(per), derivative):
                array.attrs["units"] = new_unit
        return array
    if unit_of(data) is None:
        return _masked_like(data, values)

    values, unit = _masked_like(magnitude(data), values), spread_unit(data)
    if derivative and per:
        try:
            unit = unit / unit_called(str(per), like=data) ** derivative
        except (AttributeError, TypeError, ValueError) as error:
            raise DataError(f"there is no unit {unit} per {per}. Pass plain numbers") from error
    unit = unit if is_spread else unit_of(data)
    if hasattr(data, "quantity"):  # a column of astropy's tables
        return type(data)(values, name=data.name, unit=unit, description=data.description)
    return quantity(values, unit, like=data)


def _masked_like(data: Any, values: Floats) -> Any:
    if hasattr(data, "mask") and hasattr(data, "filled"):
        mask = np.broadcast_to(data.mask, values.shape).copy()
        if hasattr(data, "unmasked"):  # astropy's
            return data.from_unmasked(values, mask)
        return np.ma.MaskedArray(values, mask)
    return values


def _arranged(shape: tuple[int, ...], figures: list[Any]) -> Any:
    return gathered(figures).reshape(shape) if shape else figures[0]
