"""Measure many mixtures, to give the networks their examples."""

import numpy as np
from mixtures import dependent_mixture, mixture, signal_of
from perceptron import joined
from signals import log_uniform, wander

from blockshrink.bases.expansion import FREQUENCIES
from blockshrink.noise.discrete import rounding_step
from blockshrink.noise.floor import tile_means, wavelet_octaves
from blockshrink.noise.level import KINDS, fit_laws, loud_samples
from blockshrink.noise.spectrum import BAND_EDGES, level_tiles, measure

SIGNALS, MIXTURES_EACH = 12, 4
BAND_STARTS = np.searchsorted(FREQUENCIES, BAND_EDGES[:-1])


def length(rng):
    ranges = [(16, 200), (200, 1000), (1000, 9000), (9000, 65536)]
    return int(log_uniform(rng, *ranges[rng.choice(4, p=[0.19, 0.26, 0.51, 0.04])]))


def band_levels(power):
    """The log power in each band. One that holds a steep filter's edge counts as full."""
    levels = np.log(np.add.reduceat(power, BAND_STARTS) / np.diff(BAND_STARTS, append=len(power)))
    edge = levels[2:] < levels[:-2] - np.log(300)
    levels[1:-1][edge] = np.maximum(levels[1:-1], levels[:-2])[edge]
    return levels


def best_octave(signal, profile):
    """Which of the top octaves follows the level over time most closely."""
    seen = np.log(level_tiles(wavelet_octaves(signal[None], None, 3))[0] + 1e-20)
    true = np.log(tile_means(profile, 16))[: seen.shape[1]]
    return int(tile_means(seen[:, : len(true)] - true, 3).var(axis=1).argmin())


def spectrum_examples(mixtures, profile=None):
    """A `profile` is for a single mixture, which is then measured in its loud samples only."""
    scales = np.array([each.values.std() for each in mixtures])
    measured = slice(None) if profile is None else loud_samples(profile)
    signals = np.array([each.values[measured] for each in mixtures])
    signals = (signals - signals.mean(axis=1, keepdims=True)) / scales[:, None]
    profiles = None if profile is None else profile[None, measured].astype("f4")
    steps = np.array([rounding_step(each.values) for each in mixtures]) / scales
    evidence = measure(signals.astype("f4"), steps, profiles)
    powers = np.array([each.power for each in mixtures]) / scales[:, None] ** 2
    levels = np.array([band_levels(power) for power in powers])
    varying = [profiles is None and each.profile is not None for each in mixtures]
    return {
        "features": evidence.features,
        "bands": evidence.bands,
        "white": np.log(evidence.white.level),
        "true bands": levels,
        "true variance": np.log(powers.mean(axis=1)),
        "removable": np.array([each.removable for each in mixtures]),
        "restless": np.array([each.restless for each in mixtures]),
        "swell": np.array(
            [np.log(m.profile).std() if v else 0 for m, v in zip(mixtures, varying, strict=True)]
        ),
        "octave": np.array(
            [
                best_octave(signal, each.profile) if wanted else -1
                for signal, each, wanted in zip(signals, mixtures, varying, strict=True)
            ]
        ),
        "length": np.full(len(signals), len(mixtures[0].values)),
    }


def examples(seed):
    """Examples for both networks, from mixtures that all have one length."""
    rng = np.random.default_rng(seed)
    n = length(rng)
    signals = [signal_of(n, rng) for _ in range(SIGNALS)]
    mixtures = [mixture(*signal, rng) for signal in signals for _ in range(MIXTURES_EACH)]
    parts = [spectrum_examples(mixtures)]
    # Where the level changes, the spectrum is measured again relative to an estimate of it.
    for each in mixtures:
        if each.profile is not None:
            profile = each.profile ** rng.uniform(0.75, 1) * np.exp(0.15 * wander(n, rng, 100))
            parts.append(spectrum_examples([each], profile / profile.mean()))
    found = {key: joined([part[key] for part in parts]) for key in parts[0]}

    dependent = [dependent_mixture(signal, rng) for signal, *_ in signals for _ in range(2)]
    values, kinds = zip(*(pair for pair in dependent if np.ptp(pair[0])), strict=True)
    found["law features"] = fit_laws(np.array(values)).features
    found["law"] = np.array([KINDS.index(kind) for kind in kinds])
    return found
