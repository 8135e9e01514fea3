"""A signal as its owner knows it: named, placed on an axis, and drawn from some rows."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.errors import DataError
from blockshrink.estimator.account import Diagnostics
from blockshrink.estimator.record import Channel
from blockshrink.noise.model import NoiseModel

Group = tuple[tuple[str, str], ...]
"""The (key column, value)s that the rows of one series share in a long table."""
BLOCK = 2**18
"""Samples to handle at a time when walking through a whole signal."""
NAMES_LISTED = 30
NOT_CHOSEN = "not chosen"


class Axis(NamedTuple):
    """Where along time, wavelength or the like each sample was taken.

    Attributes
    ----------
    name
        Fit to label a plot: it includes the unit, unless the axis holds dates.
    positions
        They only rise or only fall between a signal's breaks, and may repeat.
    unit, seconds
        The unit of the positions, and its length if it is one of time.
    is_date
        Whether the positions are seconds since 1970.
    is_unit_guessed
        True if nothing states the unit, as for a bare `time`. It is then never written down.
    """

    name: str
    positions: Samples
    unit: str = ""
    seconds: float | None = None
    is_date: bool = False
    is_unit_guessed: bool = False

    @property
    def stated_unit(self) -> str:
        return "" if self.is_unit_guessed else self.unit


@dataclass(frozen=True, eq=False)
class Signal:
    """A column, a channel, or one group of a column's rows.

    Attributes
    ----------
    name, column, unit
        What it is called, its number counted from 1, and its unit if that is stated apart.
    samples
        In the order of the axis. Missing ones read as NaN or infinite.
    breaks
        The indices at which it starts afresh.
    left_alone
        Why it is not denoised; empty if it is.
    uncertainties, uncertainty_column
        Each sample's standard deviation, and the number of the column that states it.
    rows
        Where in the column each sample stands, counted from 0. None if they stand in order.
    describes_rows
        True for an axis, a key or a named flag, which hold no readings.
    """

    name: str
    column: int
    samples: Samples
    unit: str = ""
    axis: Axis | None = None
    breaks: tuple[int, ...] = ()
    left_alone: str = ""
    notes: tuple[str, ...] = ()
    uncertainties: Samples | None = None
    group: Group = ()
    rows: Integers | None = None
    uncertainty_column: int | None = None
    describes_rows: bool = False

    def rows_at(self, part: slice) -> slice | Integers:
        """Where in the column some of the samples stand."""
        return part if self.rows is None else self.rows[part]


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the user says about a table. A column is given by its name or its number.

    Attributes
    ----------
    columns, by, times, uncertainty
        The measurements, the keys, the axis, and the column of uncertainties.
    axis
        0 if the signals run down the columns, and 1 or -1 if along the rows.
    breaks
        The rows at which the signals start afresh.
    missing
        Further words and numbers that stand for a missing value.
    rate
        Samples per second, for an axis that only counts them.
    only_noise
        Marks a sample of noise, whose columns count although they show no order.
    is_live
        Whether the rows come as they are measured, and cannot be sorted.
    in_order
        The numbers of the columns that are known to be sequences, whatever their values.
    """

    columns: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    times: str | None = None
    uncertainty: str | None = None
    axis: int | None = None
    breaks: tuple[int, ...] = ()
    missing: tuple[str, ...] = ()
    rate: float | None = None
    only_noise: bool = False
    is_live: bool = False
    in_order: Container[int] = ()

    @property
    def is_upright(self) -> bool:
        """Whether they imply that the signals run down the columns."""
        return self.axis == 0 or bool(self.by or self.times or self.uncertainty)


def breaks_within(indices: Iterable[int], length: int) -> tuple[int, ...]:
    """Those of the indices that part a signal of that `length`, ascending and each once."""
    return tuple(sorted({at for at in indices if 0 < at < length}))


def channel_of(
    signal: Signal,
    *,
    rate: float | None,
    is_sound: bool = False,
    uncertainties_are_exact: bool = False,
    known_noise: NoiseModel | None = None,
    as_stored: Callable[[Floats], Floats] | None = None,
) -> Channel:
    """What the estimator needs of a signal. The other arguments are as in `Channel`."""
    axis = signal.axis
    return Channel(
        values=signal.samples,
        times=axis.positions if axis else None,
        seconds=axis.seconds if axis else None,
        unit=axis.stated_unit if axis else "",
        times_are_dates=bool(axis and axis.is_date),
        rate=rate,
        uncertainties=signal.uncertainties,
        uncertainties_are_exact=uncertainties_are_exact,
        breaks=signal.breaks,
        is_sound=is_sound,
        known_noise=known_noise,
        as_stored=as_stored,
    )


def with_row_indices(found: Diagnostics, signal: Signal) -> Diagnostics:
    """The account of a signal, with each index counting the rows of its column."""
    if (rows := signal.rows) is None:
        return found
    if change := found.largest_change:
        found = replace(found, largest_change=replace(change, index=int(rows[change.index])))
    if spikes := found.spikes:
        indices = tuple(np.sort(rows[list(spikes.indices)]).tolist())
        found = replace(found, spikes=replace(spikes, indices=indices))
    return found


def group_label(group: Group) -> str:
    """What follows a signal's name. Several keys are shown by their values alone."""
    if not group:
        return ""
    if len(group) == 1:
        return f" [{'='.join(group[0])}]"
    return f" [{', '.join(value for _, value in group)}]"


def choose(columns: list[Signal], wanted: tuple[str, ...]) -> list[Signal]:
    """The same columns, with exactly the `wanted` names or numbers taken, if any are given."""
    if not wanted:
        return columns
    labels = [(each.column, each.name) for each in columns]
    taken = {at for key in wanted for at in matching(labels, key, "column of numbers")}
    return [
        replace(each, left_alone="" if at in taken else NOT_CHOSEN)
        for at, each in enumerate(columns)
    ]


def matching(labels: list[tuple[int, str]], key: str, kind: str) -> list[int]:
    """The indices of the (number, name)s that `key` means. A number wins over a like name."""
    key = key.strip()
    numbered = [at for at, (number, _) in enumerate(labels) if key == str(number)]
    named = [at for at, (_, name) in enumerate(labels) if name == key]
    similar = [at for at, (_, name) in enumerate(labels) if name.casefold() == key.casefold()]
    if found := numbered or named or similar:
        return found
    known = ", ".join(f"{number} ({name})" for number, name in labels[:NAMES_LISTED])
    more = ", ..." if len(labels) > NAMES_LISTED else ""
    raise DataError(f"no {kind} is called {key!r}. Choose from {known}{more}")
