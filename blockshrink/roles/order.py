"""Put rows in the order of their axis, find its breaks, and check its positions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, median
from blockshrink.noise.model import SHORTEST
from blockshrink.noise.order import has_order
from blockshrink.roles.evidence import (
    CLEARLY_SMOOTHER,
    JUDGED,
    MOSTLY,
    STEP_TOLERANCE,
    follows_rows,
    judged,
    ratio,
    roughness,
    runs_on,
)
from blockshrink.signals import Axis, Group

JUMP = 10
"""Among regular steps, one that is this many times as long is a break."""
REGULAR = 0.5
"""A regular step is within this share of the usual one."""
SHORTEST_SWEEP = 8
"""This many steps in one direction are a sweep. Shuffled rows hardly ever make so many."""
STAMPS_AVERAGED = 64
"""Stamps that cannot be trusted one by one are trusted this many rows apart."""
NOWHERE = np.zeros(0, int)


class Series(NamedTuple):
    """Some `rows` in the order of their `axis`. None stands for all, in the order of the file."""

    rows: Integers | None
    axis: Axis | None
    breaks: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    group: Group = ()

    def of(self, values: Floats) -> Floats:
        return values if self.rows is None else values[self.rows]


def order_along(
    axis: Axis | None, measured: Floats, *, cuts: Integers = NOWHERE, coarse: bool = False
) -> Series:
    """Order some rows. The series has no axis if the measurements disprove it.

    Parameters
    ----------
    axis
        The position of each row, or NaN.
    measured
        A few of the rows' measurements, shaped (rows, columns).
    cuts
        The rows at which a new part is known to begin.
    coarse
        Whether rows with equal positions are known to follow each other.
    """
    as_in_file = Series(None, None, tuple(cuts.tolist()))
    if axis is None:
        return as_in_file
    positions = np.asarray(axis.positions[:], float)
    if not np.isfinite(positions).all():
        if np.count_nonzero(np.isfinite(positions)) < 2:
            return as_in_file
        positions = _filled(positions, np.flatnonzero(np.isfinite(positions)))
    steps = positions[1:] - positions[:-1]
    low, high = (steps.min(), steps.max()) if len(steps) else (1, 1)
    if high - low < STEP_TOLERANCE * abs(high):
        return as_in_file._replace(axis=axis._replace(positions=positions))

    turns = _turns(positions) if low < 0 < high else NOWHERE
    if len(cuts):
        turns = np.setdiff1d(turns, cuts)
    parts = np.sort(np.append(turns, cuts))
    order = _sorting(positions, parts) if low < 0 < high else None
    if order is not None:
        if not _file_order_is_smoother(measured, order):
            positions, measured = positions[order], measured[order]
        elif len(turns) or follows_rows(positions):  # the stamps were late, and not the samples
            positions, order = positions[order], None
        else:
            return as_in_file

    jumps = _jumps(positions, parts)
    breaks = np.sort(np.append(parts, jumps))
    positions = _believable(positions, breaks, measured, coarse)
    notes = notes_on("the axis starts again or turns", turns) + notes_on("the axis jumps", jumps)
    return Series(order, axis._replace(positions=positions), tuple(breaks.tolist()), notes)


def notes_on(event: str, rows: Integers) -> tuple[str, ...]:
    if not len(rows):
        return ()
    where = f"before sample {rows[0] + 1:,}" if len(rows) == 1 else f"{len(rows):,} times"
    return (f"{event} {where}, so the parts were treated apart",)


def _filled(positions: Floats, known: Integers) -> Floats:
    """Straight lines through the positions at the rows `known`, continued past both ends."""
    rows, values = np.arange(len(positions)), positions[known]
    usual_step = median(np.diff(values) / np.diff(known))
    beyond = rows - rows.clip(known[0], known[-1])
    return np.asarray(np.interp(rows, known, values) + usual_step * beyond)


def _turns(positions: Floats) -> Integers:
    """The rows at which the axis starts again or reverses, and so covers the same ground twice."""
    moved = np.flatnonzero(np.diff(positions))
    signs = np.sign(positions[moved + 1] - positions[moved])
    edges = np.flatnonzero(np.diff(signs, prepend=0, append=0))
    sweeps = np.diff(edges) >= SHORTEST_SWEEP
    firsts, stops = edges[:-1][sweeps], edges[1:][sweeps]
    if 2 * np.sum(stops - firsts) < len(moved):
        return np.zeros(0, int)
    last_steps, first_steps = stops[:-1] - 1, firsts[1:]
    reverses = signs[last_steps] != signs[first_steps]
    # One row out of place covers no ground twice, so each sweep's outermost row is left out.
    advance = positions[moved[first_steps] + 1] - positions[moved[last_steps]]
    restarts = advance * signs[first_steps] <= 0
    return np.asarray(moved[last_steps[reverses | restarts] + 1] + 1)


def _sorting(positions: Floats, turns: Integers) -> Integers | None:
    """The order that sorts the rows between turns, each part in its main direction."""
    parts = []
    for start, stop in pairwise([0, *turns.tolist(), len(positions)]):
        part = positions[start:stop]
        steps = np.diff(part)
        falls = np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0)
        parts.append(start + np.argsort(-part if falls else part, kind="stable"))
    order = np.concatenate(parts)
    return order if np.any(np.diff(order) != 1) else None


def _file_order_is_smoother(measured: Floats, order: Integers) -> bool:
    in_order = measured[order]
    gain = ratio(roughness(measured[:-1], measured[1:]), roughness(in_order[:-1], in_order[1:]))
    return gain < CLEARLY_SMOOTHER and any(has_order(judged(each)) for each in measured.T)


def _jumps(positions: Floats, turns: Integers) -> Integers:
    """The rows before which regular sampling was interrupted.

    Among irregular steps, a long one is just a long step. So is one that would cut off too few
    rows to denoise.
    """
    steps = np.abs(np.diff(positions))
    moves = steps[:JUDGED][steps[:JUDGED] > 0]
    if len(moves) < SHORTEST:
        return np.zeros(0, int)
    usual = median(moves)
    if np.mean(np.abs(moves - usual) <= REGULAR * usual) < MOSTLY:
        return np.zeros(0, int)
    edges = np.zeros(len(positions) + 1, bool)
    edges[1:-1] = steps > JUMP * usual
    edges[turns] = edges[0] = edges[-1] = True
    rows = np.flatnonzero(edges)
    lengths = np.diff(rows)
    rows = rows[1:-1][np.minimum(lengths[:-1], lengths[1:]) >= SHORTEST]
    edges[turns] = False
    return np.asarray(rows[edges[rows]])


def _believable(positions: Floats, breaks: Integers, measured: Floats, coarse: bool) -> Floats:
    """The positions, evened out if the measurements show that the samples were not taken there.

    A clock that ticks more slowly than the samples come gives many of them one stamp. A computer
    that stamps samples as they arrive adds jitter that is not in the samples.
    """
    ticks = np.flatnonzero(np.diff(positions, prepend=np.nan))
    if len(ticks) < len(positions) and (coarse or _clock_is_slow(ticks, measured)):
        positions = _evened(positions, breaks, ticks)
    if _steps_mislead(positions[:JUDGED], breaks, measured[:JUDGED]):
        positions = _evened(positions, breaks, ticks[::STAMPS_AVERAGED])
    return positions


def _clock_is_slow(ticks: Integers, measured: Floats) -> bool:
    """Whether rows with one stamp follow each other in time, rather than repeat a measurement."""
    if len(measured) >= SHORTEST * len(ticks):
        return True
    lasts = np.append(ticks[1:], len(measured)) - 1
    return any(runs_on(each[ticks], each[lasts]) for each in measured.T)


def _steps_mislead(positions: Floats, breaks: Integers, measured: Floats) -> bool:
    """Whether a sample is predicted clearly better as halfway between its neighbours."""
    spans = positions[2:] - positions[:-2]
    shares = (positions[1:-1] - positions[:-2]) / np.where(spans == 0, np.nan, spans)
    uneven = np.abs(shares - 0.5) > STEP_TOLERANCE
    uneven[np.append(breaks - 1, breaks - 2).clip(0, len(uneven) - 1)[: 2 * len(uneven)]] = False
    if len(rows := np.flatnonzero(uneven)) < SHORTEST:
        return False

    def misses(share: Floats) -> Floats:
        """In units in which noise alone gives the same, whatever the share."""
        predicted = (1 - share) * measured[rows] + share * measured[rows + 2]
        noise_gain = np.sqrt(1 + share**2 + (1 - share) ** 2)
        return roughness(predicted / noise_gain, measured[rows + 1] / noise_gain)

    return ratio(misses(np.array(0.5)), misses(shares[rows, None])) < CLEARLY_SMOOTHER


def _evened(positions: Floats, breaks: Integers, trusted: Integers) -> Floats:
    """Each segment's positions, on straight lines through those of its `trusted` rows."""
    evened = positions.copy()
    for start, stop in pairwise([0, *breaks.tolist(), len(positions)]):
        known = trusted[slice(*np.searchsorted(trusted, [start + 1, stop]))] - start
        if len(known) < 2:
            known = np.array([0, stop - start - 1])
        if stop - start > 1:
            evened[start:stop] = _filled(positions[start:stop], known)
    return evened
