"""Split an array, a Series or a DataFrame into signals, and put new values in their places.

pandas is never imported: an object that has an `index` and `to_numpy` is treated like one of its.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.direction import choose_axis
from blockshrink.errors import DataError, require

if TYPE_CHECKING:
    from blockshrink.api.frames import Roles


@dataclass(frozen=True)
class Layout:
    """Where the signals of an input lie.

    Attributes
    ----------
    shape, axis
        The shape of the input's numbers, and the axis that time runs along.
    labelled
        The input, if it is a Series or a DataFrame.
    columns
        The places of those columns of a DataFrame that hold the numbers.
    roles
        What a DataFrame's other columns are for.
    """

    shape: tuple[int, ...]
    axis: int
    labelled: Any = None
    columns: tuple[int, ...] = ()
    roles: "Roles | None" = None

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def across(self) -> tuple[int, ...]:
        """The shape without the axis of time: one entry for each signal."""
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    def labels(self, axis: int) -> Any:
        """The pandas labels along an axis; None for an array."""
        if self.labelled is None:
            return None
        return self.labelled.columns[list(self.columns)] if axis else self.labelled.index

    def names(self) -> list[str]:
        """A name for each signal."""
        if self.columns:
            return [str(label) for label in self.labels(1 - self.axis)]
        if not self.across:
            return [str(getattr(self.labelled, "name", None) or "signal")]
        places = ([*map(str, index)] for index in np.ndindex(self.across))
        return [f"[{', '.join([*at[: self.axis], ':', *at[self.axis :]])}]" for at in places]

    def column(self, name: str) -> Any:
        require(
            bool(self.columns) and not self.axis and name in self.labelled.columns,
            f"there is no column {name!r}. Name a column of a DataFrame, or give the values",
        )
        return self.labelled[name]

    def own_times(self) -> Any:
        """The column that plainly is a DataFrame's axis; None if there is none."""
        if self.roles is None or self.roles.times is None:
            return None
        return self.labelled.iloc[:, self.roles.times]

    def own_uncertainties(self, number: int) -> Floats | None:
        """The column that plainly holds the uncertainties of a signal, if there is one."""
        if self.roles is None or (place := self.roles.uncertainties[number]) is None:
            return None
        return _as_floats(self.labelled.iloc[:, place])

    def for_each_sample(self, given: Any, argument: str) -> Floats:
        """The positive numbers `given`, spread over the input: shape (signals, samples)."""
        values = _as_floats(self.column(given) if isinstance(given, str) else given)
        if values.shape == (self.length,):
            values = np.expand_dims(values, [k for k in range(len(self.shape)) if k != self.axis])
        elif values.shape == self.across:
            values = np.expand_dims(values, self.axis)
        require(not np.any(values < 0), f"{argument} must be 0 or more")
        try:
            return _as_rows(np.broadcast_to(values, self.shape), self.axis)
        except ValueError:
            raise DataError(
                f"{argument} has shape {values.shape}, and the signal {self.shape}. "
                "Give one number, or one for each sample"
            ) from None

    def assemble(self, signals: list[Floats]) -> Any:
        """The input with `signals` in place of its own; a DataFrame keeps its other columns."""
        stacked = signals[0] if len(signals) == 1 else np.array(signals)
        values = np.moveaxis(stacked.reshape(*self.across, self.length), -1, self.axis)
        if self.labelled is None:
            return np.ascontiguousarray(values)
        if not self.columns:
            return type(self.labelled)(values, index=self.labelled.index, name=self.labelled.name)
        frame = self.labelled.copy()
        frame.isetitem(list(self.columns), values)
        return frame

    def for_each_signal(self, figures: list[Any]) -> Any:
        """A single signal's figure as it is; otherwise an array or a Series of the figures."""
        if not self.across:
            return figures[0]
        if all(isinstance(figure, int | float | str) for figure in figures):
            values = np.array(figures)
        else:
            values = np.fromiter(figures, object)
        if not self.columns:
            return values.reshape(self.across)
        series = type(self.labelled.iloc[:, 0])
        return series(values, index=self.labels(1 - self.axis))


def split_into_signals(
    data: Any, *, axis: int | None, other_columns: Sequence[str] = ()
) -> tuple[Layout, Floats]:
    """The layout of `data`, and its signals as float64 of shape (signals, samples).

    Of a DataFrame, only the measurements are taken, and none of `other_columns`.
    """
    labelled = data if hasattr(data, "index") and hasattr(data, "to_numpy") else None
    columns: tuple[int, ...] = ()
    roles = None
    if labelled is not None and labelled.ndim == 2 and axis in (1, -1):
        columns = tuple(k for k, dtype in enumerate(labelled.dtypes) if dtype.kind in "fiu")
    elif labelled is not None and labelled.ndim == 2:
        from blockshrink.api.frames import find_roles  # which loads the vocabulary of tables

        roles = find_roles(labelled, taken=list(other_columns))
        columns = roles.signals
    if labelled is not None and labelled.ndim == 2:
        data = labelled.iloc[:, list(columns)]
    values = _as_floats(data)
    if not values.ndim or (values.ndim > 1 and not values.size):
        raise DataError(f"the signal has shape {values.shape}. Pass a series of values")
    if axis is None:
        axis = choose_axis(values) if labelled is None and values.ndim > 1 else 0
    require(
        -values.ndim <= axis < values.ndim,
        f"an array of shape {values.shape} has no axis {axis}. Count axis from 0",
    )
    axis %= values.ndim
    return Layout(values.shape, axis, labelled, columns, roles), _as_rows(values, axis)


def _as_rows(values: Floats, axis: int) -> Floats:
    rows = np.moveaxis(values, axis, -1)
    return np.ascontiguousarray(rows.reshape(-1, rows.shape[-1]) if rows.size else rows[None])


def _as_floats(data: Any) -> Floats:
    """Real numbers as float64, with NaN for what is masked or is pandas' NA."""
    if hasattr(data, "index") and hasattr(data, "to_numpy"):
        dtypes = list(data.dtypes) if data.ndim == 2 else [data.dtype]
        if all(dtype.kind in "fiub" for dtype in dtypes):
            return np.asarray(data.astype(float))
    try:
        values = np.asanyarray(data)
    except ValueError as error:
        raise DataError("the signals differ in length. Denoise them one at a time") from error
    if values.dtype.kind not in "fiub":
        remedy = "Denoise .real and .imag" if values.dtype.kind == "c" else "Convert it to numbers"
        raise DataError(f"the signal holds {values.dtype}, not real numbers. {remedy}")
    floats = values.astype(float, copy=False)
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "filled") else floats)
