"""Tell a DataFrame's measurements from its other columns, by their types and their names."""

import re
from typing import Any, NamedTuple

from blockshrink.errors import DataError
from blockshrink.formats.table import names

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Roles(NamedTuple):
    """Columns by their place, counted from 0.

    Attributes
    ----------
    signals
        The measurements.
    times
        The axis, if a column plainly is one.
    uncertainties
        For each signal, the column that plainly holds its uncertainties, or None.
    """

    signals: tuple[int, ...]
    times: int | None
    uncertainties: tuple[int | None, ...]


def find_roles(frame: Any, taken: list[str]) -> Roles:
    """The roles of the columns of `frame`. Those named in `taken` already have another use."""
    if not len(frame):
        raise DataError("the DataFrame has no rows. Pass one with values")
    labels = [label if isinstance(label, str) else "" for label in frame.columns]
    kinds = [dtype.kind for dtype in frame.dtypes]
    numbers = [place for place, kind in enumerate(kinds) if kind in "fiu"]
    axes = [
        place
        for place, (label, kind) in enumerate(zip(labels, kinds, strict=True))
        if kind == "M" or (kind != "b" and _is_axis(label, frame.iloc[:, place]))
    ]
    owners = {place: _owner(place, labels) for place in numbers}
    signals = tuple(
        place
        for place in numbers
        if place not in axes
        and labels[place] not in taken
        and owners[place] is None
        and not _is_no_measurement(labels[place], whole=kinds[place] != "f")
    )
    if not signals:
        raise DataError("no column of the DataFrame looks like a measurement. Pass one as a Series")
    times = next((place for place in axes if not frame.iloc[:, place].hasnans), None)
    _refuse_several_series(
        frame, labels, others=[k for k in range(len(labels)) if k not in signals], times=times
    )
    belonging = {owner: place for place, owner in owners.items()}
    return Roles(signals, times, tuple(belonging.get(place) for place in signals))


def _is_axis(label: str, column: Any) -> bool:
    if column.dtype.kind == "O":
        return names.is_time(label) and bool(ISO_DATE.match(str(column.iloc[0])))
    if names.is_time(label):
        return True
    if not names.axis_claim(label) or not (
        column.is_monotonic_increasing or column.is_monotonic_decreasing
    ):
        return False
    return bool(names.axis_claim(label) >= names.Claim.AXIS or names.is_only_an_axis(label))


def _owner(place: int, labels: list[str]) -> int | None:
    """The column whose uncertainties this one holds, going by its name."""
    if place and names.is_bare_uncertainty(labels[place]):
        return place - 1
    if owners := labels[place] and names.uncertainty_of(labels[place]):
        return next((k for k, label in enumerate(labels) if names.words(label) in owners), None)
    return None


def _is_no_measurement(label: str, *, whole: bool) -> bool:
    if names.is_uncertainty(label) or names.is_confidence_limit(label) or names.is_set_point(label):
        return True
    roles = (names.is_identifier, names.is_state, names.is_tally, names.is_key, names.date_parts)
    return whole and any(role(label) for role in roles)


def _refuse_several_series(
    frame: Any, labels: list[str], *, others: list[int], times: int | None
) -> None:
    """A long table's rows must not be denoised as one signal."""
    stamps = frame.index if times is None else frame.iloc[:, times]
    for place in others:
        keys = frame.iloc[:, place]
        if place == times or keys.dtype.kind == "f" or not 1 < keys.nunique() <= len(frame) / 4:
            continue
        parts_repeats = not stamps.is_unique and len(set(zip(stamps, keys, strict=True))) == len(
            frame
        )
        if parts_repeats or names.is_key(labels[place]):
            raise DataError(
                f"the column {frame.columns[place]!r} parts the rows into several series. "
                "Denoise each group of a groupby, or drop that column"
            )
