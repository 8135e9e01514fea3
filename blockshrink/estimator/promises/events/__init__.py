"""Put back one-off events that the blend took for noise.

Candidates that draw on the whole signal, such as steady tones and groups of similar stretches,
vote away what happens only once. The blend changes its weights too slowly to make up for that,
so `lost` searches what the leading candidates removed. Each event that it finds is then fitted to
the data by least squares, without shrinkage.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from blockshrink.arrays import CELL, Floats, round_up
from blockshrink.blending.methods import Blended
from blockshrink.estimator.promises.events.evidence import USUAL_LENGTH, Event, Row, least_loss
from blockshrink.estimator.promises.events.lost import find_lost
from blockshrink.estimator.scaling import ScaledWindow

RAMP = 0.4
"""An event comes back whole this far above its bar, and in part below, so that nothing jumps."""
LEADING = 0.04
"""Candidates lead if they have at least this share of the greatest mean weight."""


def restore_events(
    row: Row, windows: list[ScaledWindow], estimates: list[Blended], covariance: Floats | None
) -> list[Blended]:
    """The estimates, each with the events of its window put back.

    The windows are laid out as `row`. Their noise has this `covariance` at each lag, or is white.
    """
    pairs = list(zip(windows, estimates, strict=True))
    residual = row.lay([in_noise_units(each.estimate.removed, window) for window, each in pairs])
    fullest = row.lay([in_noise_units(_fullest_residual(each), window) for window, each in pairs])
    found: dict[int, list[Event]] = defaultdict(list)
    for event in find_lost(row, fullest, residual, covariance):
        found[event.window].append(event)
    return [
        _put_back(found[number], window, blended) if number in found else blended
        for number, (window, blended) in enumerate(pairs)
    ]


def _fullest_residual(blended: Blended) -> Floats:
    """In each cell, the most that was removed by a candidate that suits the window as a whole.

    An event is clearer there than in the blend, which turns to others where the event is.
    """
    if len(blended.candidates) < 2:
        return blended.estimate.removed
    n = len(blended.estimate.removed)
    weights = blended.weights.sum(axis=1)
    leaders = np.flatnonzero(weights >= LEADING * weights.max())
    removed = np.empty((len(leaders), round_up(n, CELL)), np.float32)
    removed[:, n:] = 0
    for row, leader in zip(removed, leaders, strict=True):
        row[:n] = blended.candidates[leader].removed
    by_cell = removed.reshape(len(leaders), -1, CELL)
    energy = np.einsum("kcs,kcs->kc", by_cell, by_cell)
    nearby = 2 * energy
    nearby[:, 1:] += energy[:, :-1]
    nearby[:, :-1] += energy[:, 1:]
    cells = energy.shape[1]
    chosen = nearby.argmax(axis=0) * cells + np.arange(cells)
    return np.ravel(removed.reshape(-1, CELL).take(chosen, axis=0))[:n]


def in_noise_units(removed: Floats, window: ScaledWindow) -> Floats:
    """Each sample over its noise's deviation, and 0 where there is no noise."""
    if window.variance.profile is not None:
        removed = removed / np.sqrt(window.variance.profile)
    if window.noisy is not None:
        removed = removed * window.noisy
    return np.asarray(removed, np.float32)


def _put_back(events: list[Event], window: ScaledWindow, blended: Blended) -> Blended:
    removed = blended.estimate.removed.copy()
    weighted_divergence = blended.estimate.weighted_divergence.copy()
    for event, confidence in _credible(events, len(removed)):
        where = np.arange(event.start, event.start + len(event.shape))
        weighted = event.shape if window.noisy is None else event.shape * window.noisy[where]
        if window.variance.profile is not None:
            weighted = weighted / window.variance.profile[where]
        if not (precision := weighted @ event.shape):
            continue
        lost = weighted @ removed[where] / precision
        loss_score = lost * math.sqrt(precision / event.variance)
        share = confidence * _ramp(loss_score, float(least_loss(event.score)))
        removed[where] -= share * lost * event.shape
        # Each atom that is fitted lets through the noise along it.
        let_through = share * event.atoms * event.variance * event.shape**2 / precision
        np.add.at(weighted_divergence, where // CELL, let_through)
    estimate = blended.estimate._replace(removed=removed, weighted_divergence=weighted_divergence)
    return blended._replace(estimate=estimate)


def _credible(events: list[Event], length: int) -> Iterator[tuple[Event, float]]:
    """The best account of each event in a window, with a confidence from 0 to 1."""
    more_tries = 2 * math.log(max(length / USUAL_LENGTH, 1))
    taken = np.zeros(length, bool)
    for event in sorted(events, key=lambda event: event.bar - event.score):
        confidence = _ramp(event.score, math.sqrt(event.bar**2 + more_tries))
        size = np.abs(event.shape)
        core = event.start + np.flatnonzero(size >= size.max() / 2)
        if confidence and not taken[core].any():
            taken[core] = True
            yield event, confidence


def _ramp(score: float, needed: float) -> float:
    return min(max((score - needed) / RAMP, 0.0), 1.0)
