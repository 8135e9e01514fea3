"""The small fitted functions that turn measurements into judgements about noise.

Each is a perceptron with two hidden layers. `benchmarks/noise_fit/fit.py` fits their weights on
generated mixtures of signal and noise, and writes them to `weights.npy` with the names of
their inputs.
"""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats

WEIGHTS = Path(__file__).with_name("weights.npy")
LAYERS = 3


class Features(NamedTuple):
    """A network's inputs: `values` of shape (rows, columns), and the name of each column."""

    names: list[str]
    values: Floats


def named(blocks: dict[str, Floats], dtype: type = float) -> Features:
    """Join `blocks`, each shaped (rows, ...). The columns of a block share its name."""
    parts = [block.reshape(len(block), -1) for block in blocks.values()]
    names = []
    for name, part in zip(blocks, parts, strict=True):
        names += [name] * part.shape[1]
    return Features(names, np.concatenate(parts, axis=1, dtype=dtype))


def predict(name: str, features: Features, stored_in: Path = WEIGHTS) -> Floats:
    """The outputs of the network `name`, as float64 with a row for each row of `features`.

    Raises RuntimeError unless the features are those that it was fitted to, in the same order.
    """
    inputs, limits, layers = _network(name, stored_in)
    if features.names != inputs:
        given, fitted = Counter(features.names), Counter(inputs)
        changes = [f"{each!r} was added or widened" for each in given - fitted]
        changes += [f"{each!r} was dropped or narrowed" for each in fitted - given]
        raise RuntimeError(
            f"the {name} network in {stored_in} was fitted to other features: "
            f"{', '.join(changes) or 'their order has changed'}. Fit it again (docs/code.md)"
        )
    # Beyond the range that it was fitted on, a network has learned nothing.
    values = features.values.clip(*limits).astype(float)
    for layer, matrix in enumerate(layers):
        if layer:
            values = np.maximum(values, 0)
        values = values @ matrix[:-1] + matrix[-1]
    return np.asarray(values)


def probability(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


@cache
def _network(name: str, path: Path) -> tuple[list[str], Floats, list[Floats]]:
    """The inputs' names and range, and each layer's matrix with its biases as a last row."""
    stored = np.load(path)
    limits, *layers = (stored[f"{name} {part}"].astype(float) for part in ("range", *range(LAYERS)))
    return stored[f"{name} inputs"].astype(str).tolist(), limits, layers
