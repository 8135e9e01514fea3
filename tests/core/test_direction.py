"""Which way the signals in an array run."""

import numpy as np
import pytest
from support import gaussian

from blockshrink.direction import choose_axis


def spectra(heights, points=200, width=4, noise=0.05):
    x = np.arange(points)
    peaks = sum(np.exp(-0.5 * ((x - at * points) / width) ** 2) for at in (0.3, 0.7))
    return np.outer(heights, peaks) + noise * gaussian((len(heights), points))


def uniform(count):
    return np.random.default_rng(1).uniform(0.5, 1.5, count)


def with_values(array, value, share):
    return np.where(np.random.default_rng(2).random(array.shape) < share, value, array)


def recording(samples, channels, step):
    """Channels whose phase and level change gradually from one to the next."""
    phases = step * np.arange(samples)[:, None] + np.arange(channels) / 20
    return np.sin(phases) + np.arange(channels) + 0.3 * gaussian((samples, channels))


ALONG_ROWS = {
    "heights differ": spectra(uniform(500)),
    "heights differ slightly": spectra(1 + uniform(500) / 10),
    "heights drift and jitter": spectra(np.linspace(1, 9, 500) + 2 * uniform(500)),
    "two kinds in turn": spectra(np.tile([1, 2], 250)),
    "baselines differ": spectra(np.ones(500)) + uniform(500)[:, None],
    "square": spectra(uniform(200)),
    "few points": spectra(uniform(6000), points=40),
    "narrow peaks": spectra(uniform(1500), points=1000, width=2),
    "strong noise": spectra(uniform(500), noise=0.3),
    "spikes": with_values(spectra(uniform(500)), 300, 0.002),
    "markers": with_values(spectra(uniform(500)), -9999, 0.02),
    "holes": with_values(spectra(uniform(500)), np.nan, 0.2),
    "huge": spectra(uniform(500)) * 1e160,
    "counts": np.random.default_rng(0).poisson(5 + 50 * spectra(uniform(500), noise=0)),
    "few long spectra": spectra(uniform(30)),
    "slow recording": recording(50_000, 20, 1e-4).T,
    "fast recording": recording(1000, 32, np.pi / 2).T,
    "steady recording": recording(5000, 16, 0).T,
    "noise alone": gaussian((40, 300)),
    "constant": np.ones((20, 30)),
    "nothing present": np.full((20, 30), np.nan),
    "too few to denoise": spectra(uniform(500), points=12).T,
}


@pytest.mark.parametrize("name", ALONG_ROWS)
def test_the_direction_is_found_either_way_round(name):
    assert choose_axis(ALONG_ROWS[name]) == 1
    assert choose_axis(ALONG_ROWS[name].T) == 0


@pytest.mark.parametrize("axis", range(3))
def test_a_map_of_spectra_runs_along_the_spectra(axis):
    cube = spectra(uniform(50 * 50), points=40).reshape(50, 50, 40)
    assert choose_axis(np.moveaxis(cube, 2, axis)) == axis
