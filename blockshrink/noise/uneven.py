"""The noise of samples that lie at uneven times, or come with uncertainties."""

from blockshrink.noise.model import Excerpt, NoiseModel


def with_sampling(noise: NoiseModel, excerpt: Excerpt, *, trust_uncertainties: bool) -> NoiseModel:
    """`noise` was fitted as if the excerpt's samples were evenly spaced and equally certain."""
    return noise
