"""The choice of a noise model, and its level."""

import numpy as np
import pytest
from support import gaussian, left, pair

from blockshrink import DataError, denoise
from blockshrink.noise.fit import NoisyExcerpt, SharedNoise, _draft_of, _judge
from blockshrink.noise.level import NO_DEPENDENCE


@pytest.mark.parametrize("name", ["doppler", "blocks", "peaks", "drift"])
@pytest.mark.parametrize(
    ("kind", "model"),
    [(kind, kind) for kind in ("white", "colored", "varying", "counts", "quantized")],
)
def test_auto_finds_the_model_and_its_level(name, kind, model):
    truth, noisy = pair(name, 8192, 10, kind)
    result = denoise(noisy)
    assert result.noise == model
    assert result.sigma == pytest.approx(np.std(noisy - truth), rel=0.25)


@pytest.mark.parametrize("name", ["hisine", "linchirp", "tones", "ringing", "melody", "sweep"])
def test_oscillation_is_not_taken_for_noise(name):
    result = denoise(pair(name, 4096, snr=10)[1])
    assert result.noise == "white" and result.sigma == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("rule", ["geometric", "blockjs", "sureshrink", "ti", "sliding"])
@pytest.mark.parametrize("kind", ["colored", "varying", "counts"])
@pytest.mark.parametrize("name", ["peaks", "heavisine"])
def test_every_rule_uses_the_model(name, rule, kind):
    truth, noisy = pair(name, 8192, 5, kind)
    auto, white = (denoise(noisy, basis="sym8", rule=rule, noise=n) for n in ("auto", "white"))
    assert left(auto.signal, truth, noisy) < 0.9 * left(white.signal, truth, noisy)


def test_a_noise_sample_reveals_noise_that_looks_like_signal():
    def rumble(n, seed):
        return np.convolve(gaussian(n + 63, seed), np.hanning(64) * np.sin(np.arange(64)), "valid")

    truth = pair("heavisine", 4096)[0]
    noisy = truth + rumble(4096, 1)
    assert left(denoise(noisy).signal, truth, noisy) > 0.9
    assert left(denoise(noisy, noise_from=rumble(8000, 2)).signal, truth, noisy) < 0.05


def test_more_strength_removes_more():
    noisy = pair("terrain", 2000, snr=10)[1]
    removed = [np.std(noisy - denoise(noisy, strength=s).signal) for s in (0, 0.5, 1, 2)]
    assert removed[0] == 0 and np.all(np.diff(removed) > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "counts"}, "counts cannot be negative"),
        ({"noise_from": np.ones(99)}, "is constant"),
        ({"noise_from": gaussian(5)}, "only 5 values"),
    ],
)
def test_impossible_noise_is_refused(options, message):
    with pytest.raises(DataError, match=message):
        denoise(gaussian(500), **options)


def test_a_model_that_cannot_fit_is_reported():
    assert "does not fit" in denoise(gaussian(500), noise="quantized").warnings[0]


def test_a_signal_that_shares_only_its_hiss_keeps_its_own_colour():
    draft = _draft_of(NoisyExcerpt(gaussian(8000)))
    (own,) = _judge([draft])
    of_others = SharedNoise(NO_DEPENDENCE, own._replace(bands=own.bands + 5), draft.unit, 0)
    assert of_others.judgement_of(draft, own).power(1).mean() < 3 * own.power(1).mean()
