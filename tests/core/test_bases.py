"""Each transform against its definition."""

import numpy as np
import pytest
import pywt
import scipy.fft
from support import gaussian

from blockshrink.arrays import moving_mean
from blockshrink.bases import ORTHONORMAL
from blockshrink.bases.expansion import FREQUENCIES, PaddedSignal, Variance
from blockshrink.bases.fourier import stft_expansion
from blockshrink.bases.wavelets import WAVELETS, filter_taps, wavelet_expansion
from blockshrink.rules.jumps import piece_polynomials
from blockshrink.rules.repeats import match_stretches
from blockshrink.rules.sliding import pad

EXPANSIONS = {
    "haar": lambda padded_signal: wavelet_expansion("haar", 0, 7, padded_signal),
    "sym8": lambda padded_signal: wavelet_expansion("sym8", 2, 7, padded_signal),
    "stft": lambda padded_signal: stft_expansion(64, (3, 1), padded_signal),
}


def sequence(basis, signal):
    return ORTHONORMAL[basis](PaddedSignal(signal, len(signal), Variance()))


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db7", "sym8", "coif3"])
@pytest.mark.filterwarnings("ignore:Level value")
def test_wavelets_match_pywavelets_with_16_coarse_coefficients_first(wavelet):
    signal = gaussian(512)
    expected = np.concatenate(pywt.wavedec(signal, wavelet, "periodization", level=5))
    np.testing.assert_allclose(sequence(wavelet, signal).coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("n", [32, 33])
def test_fourier_runs_constant_cosine_sine(n):
    signal, t = gaussian(n), np.arange(n) / n
    rows = [np.ones(n)]
    for k in range(1, n // 2 + 1):
        rows += [np.cos(2 * np.pi * k * t), np.sin(2 * np.pi * k * t)]
    expected = [row @ signal / np.linalg.norm(row) for row in rows[:n]]
    np.testing.assert_allclose(sequence("fourier", signal).coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("n", [32, 37])
def test_cosine_is_the_orthonormal_dct(n):
    expected = scipy.fft.dct(gaussian(n), norm="ortho")
    np.testing.assert_allclose(sequence("cosine", gaussian(n)).coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("basis", ORTHONORMAL)
def test_every_basis_keeps_energy_and_reconstructs(basis):
    signal = gaussian(256)
    found = sequence(basis, signal)
    assert found.coefficients @ found.coefficients == pytest.approx(signal @ signal)
    np.testing.assert_allclose(found.synthesise(found.coefficients), signal, atol=1e-8)


def test_frames_reconstruct():
    signal = gaussian(1001)
    expansion = EXPANSIONS["stft"](pad(signal, Variance()))
    rebuilt = expansion.synthesise([band.coefficients for band in expansion.bands])
    np.testing.assert_allclose(rebuilt, signal, atol=1e-8)


@pytest.mark.parametrize("wavelet", ["haar", "db2", "sym8"])
def test_undecimated_details_are_those_of_the_stationary_transform(wavelet):
    signal = gaussian(256)
    expansion = wavelet_expansion(wavelet, 1, 4, PaddedSignal(signal, 256, Variance()))
    rebuilt = expansion.synthesise([band.coefficients for band in expansion.bands])
    _, *details = pywt.swt(signal, wavelet, 4, trim_approx=True)
    np.testing.assert_allclose(rebuilt, pywt.iswt([0 * signal, *details], wavelet), atol=1e-8)


@pytest.mark.parametrize("name", EXPANSIONS)
@pytest.mark.parametrize("kind", ["white", "colored", "varying"])
def test_coefficients_have_the_variance_that_is_claimed(name, kind):
    n = 2**15
    noise, variance = gaussian(n), Variance()
    if kind == "colored":
        noise = (noise + 0.5 * np.roll(noise, 1)) / 1.25**0.5
        variance = Variance(spectrum=1 + 0.8 * np.cos(2 * np.pi * FREQUENCIES))
    if kind == "varying":
        variance = Variance(profile=np.linspace(0.2, 3, n))
        noise = noise * np.sqrt(variance.profile)
    for band in EXPANSIONS[name](pad(noise, variance)).bands[:5]:
        assert np.mean(abs(band.coefficients) ** 2 / band.variance) == pytest.approx(1, abs=0.1)


def test_matched_stretches_line_up_to_the_sample():
    period = 251
    guide = np.tile(gaussian(period), 40)
    starts = match_stretches(guide[None], 96, wanted=np.arange(48, 9900, 48))[0]
    lags = starts[:, 1:] - starts[:, :1]
    assert lags.shape[1] == 16 and np.all(np.abs(lags) >= 24)
    assert np.mean(lags % period == 0) > 0.9


def test_polynomials_are_orthonormal_on_each_piece():
    values, scales = piece_polynomials(np.array([3, 40]), np.dtype(float))
    rows = values * scales.repeat([3, 40], axis=1)
    np.testing.assert_allclose(rows[:3, :3] @ rows[:3, :3].T, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(rows[:, 3:] @ rows[:, 3:].T, np.eye(len(rows)), atol=1e-9)
    assert not rows[3:, :3].any()


@pytest.mark.parametrize("width", [1, 2, 3, 6, 13, 64, 75])
@pytest.mark.parametrize("wrap", [False, True])
def test_moving_mean_is_a_centred_convolution(width, wrap):
    values = gaussian(30)
    weights = np.ones(width) if width % 2 else np.convolve(np.ones(width), [0.5, 0.5])
    padded = np.pad(values, width // 2, "wrap" if wrap else "symmetric")
    expected = np.convolve(padded, weights / width, "valid")
    np.testing.assert_allclose(moving_mean(values, width, wrap=wrap), expected, atol=1e-12)


def test_the_bridge_of_a_steep_noise_profile_stays_positive():
    padded = pad(gaussian(100).astype(np.float32), Variance(profile=np.geomspace(1e-5, 1e5, 100)))
    assert padded.variance.profile.min() > 0


def test_the_names_and_taps_are_those_of_pywavelets():
    families = ("haar", "db", "sym", "coif")
    assert list(WAVELETS) == [name for family in families for name in pywt.wavelist(family)]
    for name in WAVELETS:
        bank = pywt.Wavelet(name)
        np.testing.assert_allclose(filter_taps(name), (bank.rec_lo, bank.rec_hi), atol=1e-11)
