"""What every basis, rule and noise model promises."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from support import gaussian, left, pair, wave

from blockshrink import DataError, SettingsError, denoise
from blockshrink.blending.methods import RULES

METHODS = [
    *({"basis": "sym8", "rule": rule} for rule in RULES),
    *(
        {"basis": basis, "rule": rule}
        for basis in ("auto", "fourier", "cosine", "haar")
        for rule in ("auto", "sliding", "geometric")
    ),
    *({"basis": "stft", "rule": rule} for rule in ("auto", "sliding")),
    *({"noise": noise} for noise in ("white", "colored", "varying", "quantized")),
    {"boundary": "periodic"},
]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda m: "-".join(m.values()))


@every_method
def test_it_removes_noise_repeatably_and_leaves_the_input_alone(method):
    truth, noisy = pair("heavisine", 1500, snr=1)
    noisy.flags.writeable = False
    result = denoise(noisy, **method)
    assert left(result.signal, truth, noisy) < (0.6 if method.get("rule") == "single" else 0.15)
    assert result.sigma == pytest.approx(10, rel=0.12) and 0 <= result.risk <= 100
    np.testing.assert_array_equal(denoise(noisy, **method).signal, result.signal)


@every_method
def test_any_length_comes_back(method):
    for n in (0, 1, 15, 16, 17, 31, 64, 127, 257, 1009):
        clean = denoise(wave(n), **method).signal
        assert clean.shape == (n,) and np.isfinite(clean).all()


@every_method
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9), (-1e-150, 0)])
def test_scale_and_offset_pass_through(method, scale, offset):
    expected = denoise(wave(700), **method).signal
    found = denoise(scale * wave(700) + offset, **method).signal
    np.testing.assert_allclose((found - offset) / scale, expected, atol=2e-3)


@every_method
def test_no_strength_and_no_noise_change_nothing(method):
    np.testing.assert_array_equal(denoise(wave(), strength=0, **method).signal, wave())
    np.testing.assert_array_equal(denoise(wave(), sigma=0, **method).signal, wave())
    for constant in (0.0, 0.1):
        assert np.all(denoise(np.full(300, constant), **method).signal == constant)


@every_method
def test_missing_values_stay_as_they_are(method):
    noisy = wave(600)
    noisy[[0, 77, 599]], noisy[300:340], noisy[9] = np.nan, np.nan, -np.inf
    result, missing = denoise(noisy, **method), ~np.isfinite(noisy)
    np.testing.assert_array_equal(result.signal[missing], noisy[missing])
    assert np.isfinite(result.signal[~missing]).all()
    assert (result.samples, result.missing) == (556, 44)


@pytest.mark.parametrize("seed", range(60))
def test_odd_signals_give_finite_results(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([20, 70, 300, 1100]))
    values = [gaussian(n, seed), rng.poisson(0.05, n), np.arange(n) % 2, rng.standard_cauchy(n)]
    signal = values[seed % 4] * 10.0 ** rng.integers(-100, 100)
    signal[rng.integers(n) :][: rng.integers(n)] = rng.choice([0, np.nan, signal[0]])
    signal[rng.random(n) < rng.choice([0, 0.1, 0.7])] = np.nan
    result = denoise(signal, **METHODS[rng.integers(len(METHODS))])
    np.testing.assert_array_equal(np.isfinite(result.signal), np.isfinite(signal))
    assert result.risk >= 0 and result.sigma >= 0


def test_lists_integers_and_masked_arrays_are_accepted():
    whole = np.rint(100 * wave())
    expected = denoise(whole).signal
    np.testing.assert_array_equal(denoise(whole.astype(">i2")).signal, expected)
    np.testing.assert_array_equal(denoise(whole.tolist()).signal, expected)
    assert denoise(np.ma.masked_greater(whole, 500)).missing == np.sum(whole > 500) > 0


def test_the_result_is_frozen():
    with pytest.raises(FrozenInstanceError):
        denoise(wave()).sigma = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "dmey"}, "no basis 'dmey'"),
        ({"rule": "best"}, "no rule 'best'. Use auto"),
        ({"basis": "stft", "rule": "geometric"}, "orthonormal"),
        ({"basis": "fourier", "rule": "ti"}, "shifts of a wavelet"),
        ({"base": 2}, "base needs the rule"),
        ({"rule": "geometric", "base": 1}, "base must lie"),
        ({"block_length": 4}, "block length needs"),
        ({"sigma": float("nan")}, "sigma must be"),
        ({"strength": -1}, "strength must be"),
        ({"sigma": 1, "noise_from": gaussian(99)}, "already sets the level"),
    ],
)
def test_senseless_settings_are_refused(options, message):
    with pytest.raises(SettingsError, match=message):
        denoise(wave(), **options)


@pytest.mark.parametrize("signal", [np.ones((0, 2)), ["a"] * 50, 3.0])
def test_what_is_no_signal_is_refused(signal):
    with pytest.raises(DataError):
        denoise(signal)
