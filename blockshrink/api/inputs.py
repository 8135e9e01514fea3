"""What `denoise` needs of its input, and the conversions that arrays and tables share.

None of the user's libraries is imported here: their objects are known by their attributes.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.errors import DataError, require
from blockshrink.signals import Axis, Signal, breaks_within

Outputs = dict[Signal, Floats]
"""New values for some signals."""


class Arguments(NamedTuple):
    """Those of `denoise` that say how to read the input. `sigma` is None if it is one number."""

    axis: int | None = None
    times: Any = None
    rate: float | None = None
    breaks: Sequence[int] = ()
    sigma: Any = None
    columns: Sequence[Any] = ()
    by: Sequence[Any] = ()
    only_noise: bool = False
    derivative: int = 0


class Input(NamedTuple):
    """An array or a table, as signals.

    Attributes
    ----------
    signals, others
        All signals, also those that are left alone; and the (name, content) of what holds none.
    shape, axis
        The shape of its numbers, and the axis that the signals run along.
    assemble
        Gives the input in its own type with some new values, given the order of their derivative
        and whether they are errors.
    arrange
        Lays out a list with a figure for each denoised signal. It can be pickled.
    place
        Names the row at an index.
    """

    signals: list[Signal]
    others: list[tuple[str, str]]
    shape: tuple[int, ...]
    axis: int
    assemble: Callable[[Outputs, int, bool], Any]
    arrange: Callable[[list[Any]], Any]
    place: Callable[[int], str]


def listed(keys: Any) -> list[Any]:
    """One column's key or several, as a list."""
    if keys is None:
        return []
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def library_of(data: Any) -> str:
    """The package that defines the type of `data`, or its nearest base that is known here."""
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "xarray")), "")


def unit_of(data: Any) -> Any:
    """That of a quantity from astropy or pint; otherwise None."""
    if library_of(data) or not hasattr(data, "to"):
        return None
    return getattr(data, "unit", None) if hasattr(data, "value") else getattr(data, "units", None)


def stated_unit(data: Any) -> str:
    """The attribute `units` of a DataArray; empty for anything else."""
    return str(data.attrs.get("units", "")) if library_of(data) == "xarray" else ""


def magnitude(data: Any) -> Any:
    """A quantity's numbers; anything else as it is."""
    if unit_of(data) is None:
        return data
    return data.value if hasattr(data, "value") else data.magnitude


def spread_unit(data: Any) -> Any:
    """The unit of a difference between two of these quantities, such as delta_degC; or None."""
    if (unit := unit_of(data)) is None:
        return None
    zero = quantity(0.0, unit, like=data)
    return unit_of(zero - zero)


def quantity(values: Any, unit: Any, *, like: Any) -> Any:
    """Of the same library as `like`. pint refuses to multiply by a unit with an offset."""
    if hasattr(like, "magnitude"):
        return type(like)(values, unit)
    return values * unit


def unit_called(name: str, *, like: Any) -> Any:
    """In the library of the quantity `like`, which its owner has imported."""
    if hasattr(like, "magnitude"):
        return type(like)(1, name).units
    return sys.modules["astropy.units"].Unit(name)


def in_unit(given: Any, unit: Any, argument: str) -> Any:
    """A spread or a rate as numbers of `unit`. Plain numbers are taken to be in it already."""
    if (own := unit_of(given)) is None:
        return given
    require(unit is not None, f"{argument} is in {own}, and the signal has no unit. Give numbers")
    if str(own) == str(unit):  # astropy has two kinds of `mag`
        return magnitude(given)
    try:
        return magnitude(quantity(magnitude(given), spread_unit(given), like=given).to(unit))
    except (TypeError, ValueError) as error:
        raise DataError(f"{argument} is in {own}, which is no {unit}. Convert it") from error


def width_along(width: Any, axis: Axis | None, rate: float | None) -> float:
    """A number, a duration or a quantity, in the unit of the axis, or in seconds at a `rate`."""
    if isinstance(width, timedelta | np.timedelta64):
        seconds = (axis.seconds if axis.stated_unit else None) if axis else rate and 1.0
        require(bool(seconds), "resolution is a duration, and the axis is no time. Give a number")
        assert seconds
        return float(np.timedelta64(width, "ns") / np.timedelta64(1, "s")) / seconds
    if unit_of(width) is not None:
        unit = axis.stated_unit if axis else "s" if rate else ""
        require(bool(unit), "resolution has a unit, and the axis has none. Give a number")
        width = in_unit(width, unit, "resolution")
    require(isinstance(width, Real), f"resolution must be one number, not {width!r}")
    return float(width)


def as_numbers(data: Any) -> Floats:
    """As float64 or complex128, with NaN for what is masked or is a table's null."""
    if library_of(data) == "pandas" and hasattr(data, "shape"):
        dtypes = data.dtypes if data.ndim == 2 else [data.dtype]
        data = data.astype(float) if all(each.kind in "fiub" for each in dtypes) else data
    is_list = isinstance(data, list | tuple) and len(data)
    if is_list and (unit_of(data[0]) is not None or np.ndim(getattr(data[0], "mask", 0))):
        raise DataError("a list would lose its units or masks. Stack it into one array")
    try:
        values = np.asanyarray(data)
    except (TypeError, ValueError) as error:
        raise DataError("the signals differ in length. Denoise them one at a time") from error
    if values.dtype.kind not in "fiubc":
        raise DataError(f"the signal holds {values.dtype}, not numbers. Convert it to numbers")
    numbers = values.astype(complex if values.dtype.kind == "c" else float, copy=False)
    return np.asarray(numbers.filled(np.nan) if hasattr(numbers, "filled") else numbers)


def as_array(data: Any) -> Floats:
    """Labels or a column, with dates as datetime64 also if they have a time zone or are periods."""
    if library_of(data) == "pandas" and str(data.dtype).startswith("period"):
        data = getattr(data, "dt", data).to_timestamp()
    is_zoned = getattr(getattr(data, "dtype", None), "tz", None) is not None
    array = np.asarray(data, f"M8[{data.dtype.unit}]" if is_zoned else None)
    is_coarse = array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] in ("Y", "M")
    return array.astype("M8[D]") if is_coarse else array


def axis_from(times: Any, rate: float | None, unit: str = "") -> Axis:
    """The axis at the given numbers, quantities, dates or durations. Dates count from the first."""
    array = as_array(magnitude(times))
    if array.dtype.kind in "fiu":
        # Without a unit or a rate they are taken for seconds, which only hum relies on.
        seconds = None if rate else 1.0
        if unit := unit or str(unit_of(times) or ""):
            from blockshrink.roles.names import seconds_in

            seconds = seconds_in(unit)
        return Axis("times", array.astype(float), unit, seconds)
    if array.dtype.kind in "Mm":
        elapsed = array - array.ravel()[:1] if array.dtype.kind == "M" else array
        return Axis("times", elapsed / np.timedelta64(1, "s"), "s", 1.0, is_date=True)
    try:
        dates = [datetime.fromisoformat(str(each)) for each in array]
        positions = np.array([(each - dates[0]).total_seconds() for each in dates])
    except (ValueError, TypeError) as error:
        raise DataError(
            f"the times are neither numbers nor ISO dates ({error}). Convert them to datetime64"
        ) from error
    return Axis("times", positions, "s", 1.0, is_date=True)


def placed(
    signals: list[Signal], axis: Axis | None, breaks: Sequence[int], length: int
) -> list[Signal]:
    """Signals of one `length`, sorted along an axis that the user vouches for between `breaks`."""
    inside = breaks_within(breaks, length)
    if axis is None:
        return [replace(each, breaks=inside) for each in signals] if inside else signals
    positions = np.asarray(axis.positions)
    check_times(positions, length)
    if not np.isfinite(positions).all():
        raise DataError("some times are missing. Drop those samples, or give each a time")
    steps = [np.diff(part) for part in np.split(positions, inside)]
    if all(np.all(each >= 0) or np.all(each <= 0) for each in steps):
        return [replace(each, axis=axis, breaks=inside) for each in signals]
    order = np.lexsort((positions, np.searchsorted(inside, np.arange(length), side="right")))
    axis = axis._replace(positions=positions[order])
    return [
        replace(each, samples=each.samples[:][order], rows=order, axis=axis, breaks=inside)
        for each in signals
    ]


def check_times(times: Floats, length: int) -> None:
    if times.shape != (length,):
        raise DataError(
            f"times has shape {times.shape}, and a signal has {length:,} samples. "
            "Give one time for each"
        )


def for_each_sample(sigma: Any, shape: tuple[int, ...], axis: int) -> Floats:
    """The deviations `sigma`, spread over an array of that `shape`, as (signals, samples)."""
    values = as_numbers(sigma)
    if values.shape == (shape[axis],):
        values = np.expand_dims(values, [k for k in range(len(shape)) if k != axis])
    elif values.shape == shape[:axis] + shape[axis + 1 :]:
        values = np.expand_dims(values, axis)
    require(not np.any(values < 0), "sigma must be 0 or more")
    try:
        return as_lines(np.broadcast_to(values, shape), axis)
    except ValueError:
        raise DataError(
            f"sigma has shape {values.shape}, and the signal {shape}. "
            "Give one number, or one for each sample"
        ) from None


def with_deviations(signal: Signal, deviations: Floats) -> Signal:
    """The signal with its own among the `deviations` of its column's rows."""
    return replace(signal, uncertainties=deviations[signal.rows_at(slice(len(signal.samples)))])


def as_lines(values: Floats, axis: int) -> Floats:
    """Shaped (signals, samples)."""
    lines = np.moveaxis(values, axis, -1)
    return np.ascontiguousarray(lines.reshape(-1, lines.shape[-1]) if lines.size else lines[None])


def gathered(figures: list[Any]) -> Floats:
    """An array of numbers or words, or else of objects."""
    is_plain = all(isinstance(figure, int | float | str) for figure in figures)
    return np.array(figures) if is_plain else np.fromiter(figures, object)
