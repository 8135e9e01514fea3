"""Fit a perceptron by Adam (Kingma and Ba 2015), on whitened features."""

from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from blockshrink.noise.network import Features

BATCH = 256
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.03
RIDGE = 0.02
"""Added to each direction's variance before whitening, so that rounding is not blown up."""


def joined(parts: list) -> np.ndarray | Features:
    """The rows of several arrays, or of several `Features`, one after another."""
    if isinstance(parts[0], Features):
        return Features(parts[0].names, np.concatenate([each.values for each in parts], dtype="f4"))
    return np.concatenate(parts)


def fit_perceptron(features, gradient, *, hidden, outputs, epochs, seed=0):
    """The names and range of the `Features`, and each layer's matrix with biases as a last row.

    `gradient(rows, predictions)` is that of the loss, for the examples numbered `rows`.
    """
    rng = np.random.default_rng(seed)
    names, features = features
    limits = np.quantile(features, [0.0005, 0.9995], axis=0).astype("f4")
    features = features.clip(*limits)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    variances, directions = np.linalg.eigh(np.cov((features - mean) / scale, rowvar=False))
    whitening = (directions * (variances + RIDGE) ** -0.35) @ directions.T / scale[:, None]
    inputs = ((features - mean) @ whitening).astype("f4")

    layers = [
        np.vstack((rng.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns))).astype("f4")
        for rows, columns in pairwise((inputs.shape[1], *hidden, outputs))
    ]
    layers[-1] *= 0.1
    moments = [np.zeros((2, *layer.shape), "f4") for layer in layers]
    steps = epochs * (len(inputs) // BATCH)
    for step in range(steps):
        rows = rng.integers(len(inputs), size=BATCH)
        values = [inputs[rows]]
        for layer in layers:
            values.append(values[-1] @ layer[:-1] + layer[-1])
            if layer is not layers[-1]:
                np.maximum(values[-1], 0, out=values[-1])
        slope = (gradient(rows, values.pop()) / BATCH).astype("f4")
        rate = LEARNING_RATE * min(step / 300, 1 - step / steps)
        for layer, (first, second), below in reversed([*zip(layers, moments, values, strict=True)]):
            change = np.vstack((below.T @ slope, slope.sum(axis=0)))
            if layer is not layers[0]:
                slope = slope @ layer[:-1].T * (below > 0)
            first += 0.1 * (change - first)
            second += 0.01 * (change * change + 1e-16 - second)
            first[np.abs(first) < 1e-20] = 0  # subnormal numbers are very slow
            layer[:-1] *= 1 - rate * WEIGHT_DECAY
            layer -= rate * first / np.sqrt(second)

    matrix = whitening @ layers[0][:-1]
    layers[0] = np.vstack((matrix, layers[0][-1] - mean @ matrix)).astype("f4")
    return names, limits, layers


def average(networks):
    """One wider perceptron whose output is the mean of theirs, which errs less by chance."""
    (names, *_), (limits, *_), members = zip(*networks, strict=True)
    first, middle, last = zip(*members, strict=True)
    biases = np.concatenate([layer[-1] for layer in middle])
    return (
        names,
        limits,
        [
            np.hstack(first),
            np.vstack((block_diag(*(layer[:-1] for layer in middle)), biases)),
            np.vstack([*(layer[:-1] for layer in last), sum(layer[-1] for layer in last)])
            / len(last),
        ],
    )


def save(path, networks):
    """Write what `fit_perceptron` gave for each name, as one structured array."""
    arrays = {}
    for name, (inputs, limits, layers) in networks.items():
        arrays |= {f"{name} inputs": np.array(inputs, bytes), f"{name} range": limits}
        arrays |= {f"{name} {k}": matrix.astype("<f4") for k, matrix in enumerate(layers)}
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.array(tuple(arrays.values()), fields))
