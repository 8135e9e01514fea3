"""The small fitted functions that turn measurements into judgements about noise.

Each is a perceptron with two hidden layers. `benchmarks/noise_fit/fit.py` fits their weights on
generated mixtures of signal and noise, and writes them to `weights.npy`.
"""

from functools import cache
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats

WEIGHTS = Path(__file__).with_name("weights.npy")
LAYERS = 3


def predict(name: str, features: Floats, stored_in: Path = WEIGHTS) -> Floats:
    """The outputs of the network `name`, as float64 with a row for each row of `features`."""
    weights = _weights(stored_in)
    # Beyond the range that it was fitted on, a network has learned nothing.
    values = features.clip(*weights[f"{name} range"]).astype(float)
    for layer in range(LAYERS):
        if layer:
            values = np.maximum(values, 0)
        matrix = weights[f"{name} {layer}"]
        values = values @ matrix[:-1] + matrix[-1]
    return np.asarray(values)


def probability(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


@cache
def _weights(path: Path) -> dict[str, Floats]:
    """Each layer's matrix, with its biases as a last row."""
    stored = np.load(path)
    return {name: stored[name].astype(float) for name in stored.dtype.names}
