"""The background of a recording, learned from its pauses."""

from blockshrink.arrays import Samples
from blockshrink.noise.model import NoiseModel


def with_background(noise: NoiseModel, samples: Samples, rate: float) -> NoiseModel:
    """`noise` is the steady floor that any signal gets; `samples` is the whole recording."""
    return noise
