"""Rank bases and rules on one signal by their estimated risk."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.blending.methods import RULES, TRIED_BASES
from blockshrink.errors import SettingsError
from blockshrink.estimator.fitting import fit_channels
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_in_memory
from blockshrink.signals import Signal, channel_of

JUDGED = 2**16
"""Samples of a long signal on which the methods are compared."""
NEGLIGIBLE = 0.02
"""A lead of this share of the risk would not show, even if it were certain."""


@dataclass(frozen=True)
class Entry:
    """One method's result.

    `risk` is the winner's estimated risk plus this method's excess over it, which Stein's estimate
    gives far more precisely than either risk. `margin` is the standard error of that excess.
    """

    basis: str
    rule: str
    risk: float
    sure: float
    margin: float
    tied: bool
    mse: float | None


def contestants(bases: list[str], rules: list[str], boundary: str) -> list[Settings]:
    """Every pair that makes sense; by default the usual bases, and the blend of them all."""
    for basis in bases:
        Settings(basis=basis)
    for rule in rules:
        Settings(rule=rule, boundary=boundary)
    pairs = [(basis, rule) for basis in bases or TRIED_BASES for rule in rules or RULES]
    if not bases and "auto" in (rules or RULES):
        pairs.insert(0, ("auto", "auto"))
    found, refusal = [], None
    for basis, rule in dict.fromkeys(pairs):
        try:
            found.append(Settings(basis=basis, rule=rule, boundary=boundary))
        except SettingsError as error:
            refusal = error
    if refusal and not found:
        raise refusal
    return found


def judged_part(signal: Signal) -> range:
    """The middle of a long signal stands for all of it."""
    return middle(len(signal.samples), JUDGED)


def middle(length: int, count: int) -> range:
    """At most `count` indices from the middle of a signal."""
    return range(length)[max(length - count, 0) // 2 :][:count]


def rank_signal(
    signal: Signal,
    truth: Floats | None,
    given: Settings,
    methods: list[Settings],
    advance: Callable[[], None],
) -> list[Entry]:
    """The methods from best to worst, all under the noise that `given` finds; none if it has none.

    `truth` covers the judged part of the signal. `advance` is called after each method.
    """
    channel = channel_of(signal, rate=None).part(judged_part(signal))
    values = channel.values[:]
    noise = fit_channels([channel], given)[0].noise
    if not noise.sigma:
        return []
    results = []
    for settings in methods:
        results += denoise_in_memory([replace(channel, known_noise=noise)], settings)
        advance()
    results.sort(key=lambda result: result.diagnostics.sure)
    (best_values, _, best), present = results[0], np.isfinite(values)

    entries = []
    for estimate, _, found in results:
        apart = float(np.mean((estimate[present] - best_values[present]) ** 2))
        # Chance moves the excess through the noise itself, and through the error in its level.
        chance = 2 * best.sigma * math.sqrt(2 * apart / best.samples)
        margin = math.hypot(chance, 2 * noise.error * (min(found.risk, best.sigma**2) - best.risk))
        excess = found.sure - best.sure
        entries.append(
            Entry(
                basis=found.basis,
                rule=found.rule,
                risk=best.risk + excess,
                sure=found.sure,
                margin=margin,
                tied=excess <= 2 * margin + NEGLIGIBLE * best.risk,
                mse=None if truth is None else float(np.nanmean((estimate - truth)[present] ** 2)),
            )
        )
    return entries
