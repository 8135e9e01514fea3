"""Running totals over the pieces of a signal, in units of its noise."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from blockshrink.arrays import Floats, Mask
from blockshrink.rules.james_stein import Blocks


class Credit(dict[str, float]):
    """Samples served by each kind of candidate; credits add up."""

    @classmethod
    def of(cls, amounts: Iterable[tuple[str, float]]) -> Self:
        totals = cls()
        for name, amount in amounts:
            totals[name] = totals.get(name, 0.0) + amount
        return totals

    def __add__(self, other: Self) -> Self:
        return self.of((*self.items(), *other.items()))


@dataclass(frozen=True)
class Tally:
    """Sums over samples; tallies add up.

    `noise`, `removed` and `passed` are the three terms of Stein's estimate. `squares`, `lagged`
    and `fourths` are moments of the residual, each sample divided by its noise's deviation.
    """

    samples: int = 0
    noisy: int = 0
    noise: float = 0.0
    removed: float = 0.0
    passed: float = 0.0
    squares: float = 0.0
    lagged: float = 0.0
    fourths: float = 0.0
    weights: Credit = field(default_factory=Credit)
    blocks: tuple[Blocks, ...] = ()

    def __add__(self, other: Self) -> Self:
        sums = (getattr(self, each.name) + getattr(other, each.name) for each in fields(self))
        return type(self)(*sums)

    def credited(
        self, samples: int, shares: Iterable[tuple[str, float]], blocks: Blocks | None
    ) -> Self:
        """This tally, with the count of present samples and the candidates that served them."""
        weights = Credit.of((name, share * samples) for name, share in shares if share)
        return replace(self, samples=samples, weights=weights, blocks=(blocks,) if blocks else ())

    def shares(self) -> dict[str, float]:
        """The share of the result that each kind of candidate carried, the largest first."""
        whole, ordered = (
            sum(self.weights.values()),
            sorted(self.weights.items(), key=lambda w: -w[1]),
        )
        return {name: weight / whole for name, weight in ordered}


def tally_residual(
    removed: Floats, profile: Floats | None, noisy: Mask | None, passed: float
) -> Tally:
    if noisy is not None:
        removed, profile = removed[noisy], None if profile is None else profile[noisy]
    standard = removed if profile is None else removed / np.sqrt(profile)
    squares = standard * standard
    return Tally(
        noisy=len(removed),
        noise=len(removed) if profile is None else float(profile.sum()),
        removed=float(removed @ removed),
        passed=passed,
        squares=float(squares.sum()),
        lagged=float(standard[1:] @ standard[:-1]),
        fourths=float(squares @ squares),
    )
