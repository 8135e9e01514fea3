"""Let nothing show before an onset.

A block that reaches into a burst keeps its coefficients, and with them the noise and some ringing
from before the burst. That is slight beside the noise, but in the quiet that is left a picker takes
it for the arrival. So the samples before each onset are estimated again, by themselves.
"""

from dataclasses import replace

import numpy as np

from blockshrink.arrays import CELL, Floats, cell_count, group_sums, sliding_windows, zero_padded
from blockshrink.bases.expansion import Variance
from blockshrink.blending.methods import LIVE, Blended, Method
from blockshrink.estimator.events import restore_stretches
from blockshrink.estimator.irregular import estimate_windows, is_automatic
from blockshrink.estimator.windows import ScaledWindow, per_sample

LEAP = 4
"""At an onset, the power of the differences grows by this factor."""
QUIET, LOUD = 4, 2
"""The fewest cells of each kind that meet at an onset."""
LONGEST = 12
"""Cells before an onset that are estimated again. The first half of them fades in."""
MOST = 16
"""Onsets in a window. Hundreds would take several times as long as all the rest."""
RISING, MUCH = 2.0, 1.0
"""A factor on the noise that is let through, and so many variances of it in a cell."""
PULSES = 2
"""More onsets than this in a window of sound are the pulses of a voice, which nobody picks."""
QUIETER, CLEARLY = 0.4, 12.0
"""The new estimate is taken if it lets under this share of the noise through, unless Stein's risk
rises by so many variances, as it does at the foot of a peak."""


def without_precursors(
    windows: list[ScaledWindow], estimates: list[Blended], method: Method, *, is_sound: bool
) -> list[Blended]:
    """The estimates, in which what lies before an onset owes nothing to what follows it."""
    found = [_before_onsets(window, PULSES + 1 if is_sound else MOST) for window in windows]
    found = [[] if is_sound and len(own) > PULSES else own for own in found]
    leads = [(n, lead) for n, own in enumerate(found) for lead in own if _leaks(estimates[n], lead)]
    if not leads:
        return estimates
    quick = replace(method, candidates=LIVE) if is_automatic(method) else method
    parts = [_part(windows[n], lead) for n, lead in leads]
    alone = restore_stretches(parts, estimate_windows(parts, quick, inner=False, threads=1))
    results = list(estimates)
    for (n, lead), own in zip(leads, alone, strict=True):
        results[n] = _with_lead(results[n], own, lead, windows[n].variance)
    return results


def _before_onsets(window: ScaledWindow, most: int) -> list[slice]:
    """The quiet samples that lead up to the `most` steepest onsets, from the edge of a cell on."""
    if len(window.signal) <= (QUIET + LOUD + 1) * CELL:
        return []
    squares = zero_padded(np.square(window.signal[1:] - window.signal[:-1]), 1, 0)
    power = group_sums(squares)
    # The onset lies in a cell between the quiet ones and the loud ones.
    count = len(power) - QUIET - LOUD
    before = sliding_windows(power, count)[:QUIET].mean(axis=0)
    after = sliding_windows(power, count)[-LOUD:].min(axis=0)
    firsts, frees = [], [0]
    for first in np.flatnonzero((after > LEAP * before) & (before > 0)).tolist():
        if first >= frees[-1]:
            firsts.append(first)
            frees.append(first + QUIET + 1)
    leads = []
    for k in np.argsort(before[firsts] / after[firsts], kind="stable").tolist():
        first, start = firsts[k], firsts[k] * CELL
        onset = start + _akaike_split(squares[start : start + (QUIET + 1 + LOUD) * CELL])
        earlier = power[max(first + QUIET - LONGEST, frees[k]) : first][::-1]
        also_quiet = int(np.logical_and.accumulate(earlier < LEAP * before[first]).sum())
        lead = slice(start - also_quiet * CELL, onset)
        if window.noisy is None or np.count_nonzero(window.noisy[lead]) >= 2 * CELL:
            leads.append(lead)
        if len(leads) == most:
            break
    return sorted(leads, key=lambda lead: lead.start)


def _leaks(whole: Blended, lead: slice) -> bool:
    """Whether an estimate lets ever more noise through toward an onset, or much all along."""
    cells = whole.estimate.weighted_divergence[lead.start // CELL : cell_count(lead.stop)]
    amounts, half = cells.tolist(), (len(cells) + 1) // 2
    early, late = sum(amounts[:half]) / half, sum(amounts[half:]) / (len(cells) - half)
    return bool(late > min(RISING * early, MUCH))


def _akaike_split(squares: Floats) -> int:
    """Where a change of variance best explains the `squares` (Maeda 1985), past the first cells."""
    n, totals = len(squares), np.cumsum(squares, dtype=float)
    counts = np.arange(2 * CELL, n - CELL // 2)
    before = totals[counts - 1] + totals[-1] * 1e-12
    after = np.maximum(totals[-1] - before, totals[-1] * 1e-12)
    cost = counts * np.log(before / counts) + (n - counts) * np.log(after / (n - counts))
    return int(counts[cost.argmin()])


def _part(window: ScaledWindow, within: slice) -> ScaledWindow:
    def cut(values: Floats | None) -> Floats | None:
        return None if values is None else values[within]

    signal, present = window.signal[within], cut(window.present)
    return ScaledWindow(
        signal=signal - signal.mean(),
        variance=Variance(window.variance.spectrum, cut(window.variance.profile)),
        unit=window.unit,
        present=None if present is None or present.all() else present,
        noisy=cut(window.noisy),
        times=None,  # a quiet stretch hardly depends on them, and they would cost most of the time
    )


def _with_lead(whole: Blended, own: Blended, lead: slice, variance: Variance) -> Blended:
    """The estimate of a `whole` window, giving way to the `own` estimate of the `lead`."""
    new, count = own.estimate, len(own.estimate.weighted_divergence)
    cells = slice(lead.start // CELL, lead.start // CELL + count)
    removed, divergence = whole.estimate.removed, whole.estimate.weighted_divergence
    shares = (np.arange(count) / (count // 2)).clip(0, 1)
    change = per_sample(shares, len(new.removed)) * (new.removed - removed[lead])
    # The last cell also holds the start of the burst, whose noise is let through as before.
    shares[-1] *= (len(new.removed) - (count - 1) * CELL) / CELL
    added = shares * (new.weighted_divergence - divergence[cells])

    unit = 1.0 if variance.profile is None else float(variance.profile[lead].mean())
    unit *= 1.0 if variance.spectrum is None else float(np.mean(variance.spectrum**2))
    is_quieter = shares @ new.weighted_divergence < QUIETER * (shares @ divergence[cells])
    if not is_quieter or change @ (change + 2 * removed[lead]) + 2 * added.sum() > CLEARLY * unit:
        return whole
    removed, divergence = removed.copy(), divergence.copy()
    removed[lead] += change
    divergence[cells] += added
    return whole._replace(
        estimate=whole.estimate._replace(removed=removed, weighted_divergence=divergence)
    )
