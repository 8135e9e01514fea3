"""Columns of uncertainties, and the measurements that they belong to."""

import numpy as np

from blockshrink.arrays import Floats, median
from blockshrink.noise.model import SHORTEST
from blockshrink.roles import names
from blockshrink.roles.columns import Column
from blockshrink.roles.evidence import MOSTLY, judged, scatter_over
from blockshrink.roles.names import split_unit

UNCERTAINTY = "an uncertainty"
PERHAPS = "perhaps an uncertainty; say so with --uncertainty, or denoise it with --column"
LEAST_SCATTER = 0.7
"""Values that scatter less than this, in stated uncertainties, have a smaller random error."""
SAME_SIZE = 2
"""An unnamed column within this factor of the scatter in the column before it may describe that."""
FOLLOWS, SIMILAR_SIZE = 0.5, 8
"""If it correlates this well with the size of the values, this factor is enough."""


def named_uncertainties(columns: list[Column]) -> dict[Column, Column | None]:
    """The columns of numbers whose names call them uncertainties, each with its owner if known."""
    by_words = {names.words(column.name): column for column in reversed(columns)}
    found: dict[Column, Column | None] = {}
    for before, column in zip([None, *columns], columns, strict=False):
        owner = None
        for words in names.uncertainty_of(column.name):
            follows_owner = before and f"{names.words(before.name)} ".startswith(f"{words} ")
            owner = owner or (before if follows_owner else by_words.get(words))
        if not owner and names.is_bare_uncertainty(column.name):
            owner = before
        if (owner or names.is_uncertainty(column.name)) and np.mean(column.head >= 0) >= MOSTLY:
            found[column] = owner
    return found


def is_usable(uncertainty: Column, owner: Column, stated: Floats, values: Floats) -> bool:
    """Whether it is the noise of each value, and not a tolerance or a percentage."""
    ours, theirs = (c.unit or split_unit(c.name)[1] for c in (uncertainty, owner))
    same_unit = ours == theirs or not ((ours and theirs) or "%" in ours)
    mostly_given = np.mean(stated[np.isfinite(values)] > 0) >= MOSTLY
    return bool(same_unit and mostly_given and scatter_over(values, stated) >= LEAST_SCATTER)


def describes_scatter(stated: Floats, values: Floats) -> bool:
    """Whether unnamed numbers are of the size of the noise in `values`, and smaller than those."""
    head = judged(stated)
    if len(head) < SHORTEST or head.min() < 0 or not head.any():
        return False
    smaller = median(head) < median(np.abs(judged(values))) / 2
    both = (stated > 0) & (np.abs(values) > 0)
    if not smaller or np.count_nonzero(both) < SHORTEST:
        return False
    follows = abs(np.corrcoef(np.log([stated[both], np.abs(values[both])]))[0, 1]) >= FOLLOWS
    factor = SIMILAR_SIZE if follows else SAME_SIZE
    return 1 / factor < scatter_over(values, stated) < factor


def completed(stated: Floats) -> Floats:
    """Uncertainties that are all above zero: the usual one stands in where none is given."""
    given = np.isfinite(stated) & (stated > 0)
    return stated if given.all() else np.where(given, stated, median(stated[given]))
