"""The real Fourier basis in the paper's order, and the cosine basis for non-periodic signals."""

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.bases.expansion import Band, Expansion, OrthonormalCoefficients, PaddedSignal
from blockshrink.bases.wavelet import COARSE

ROOT_TWO = 2**0.5


def fourier_coefficients(padded: PaddedSignal) -> OrthonormalCoefficients:
    """The constant, and then a cosine and a sine for each frequency."""
    n = padded.length
    unpaired = [0] if n % 2 else [0, -1]  # the constant and the Nyquist term have no sine
    spectrum = np.fft.rfft(padded.signal, norm="ortho").conj() * ROOT_TWO
    spectrum[..., unpaired] /= ROOT_TWO
    coefficients = np.delete(spectrum.view(padded.samples.dtype), 1, axis=-1)[..., :n]

    def synthesise(values: Floats) -> Floats:
        pairs = np.zeros_like(spectrum).view(values.dtype)
        pairs[..., 0], pairs[..., 2 : n + 1] = values[..., 0], values[..., 1:]
        shrunk = pairs.view(spectrum.dtype).conj() / ROOT_TWO
        shrunk[..., unpaired] *= ROOT_TWO
        return np.fft.irfft(shrunk, n, norm="ortho")

    variance = _variance(padded, frequencies=(np.arange(n) + 1) // 2 / n)
    return OrthonormalCoefficients(coefficients, variance, _octaves(n), synthesise)


def cosine_coefficients(padded: PaddedSignal) -> OrthonormalCoefficients:
    """The orthonormal DCT-II: the Fourier basis of the signal followed by its mirror image."""
    n, signal = padded.length, padded.signal
    twiddle = np.exp(-0.5j * np.pi * np.arange(n) / n)
    spectrum = np.fft.rfft(np.concatenate((signal, signal[..., ::-1]), axis=-1), norm="ortho")
    coefficients = (spectrum[..., :n] * twiddle).real.astype(signal.dtype)
    coefficients[..., 0] /= ROOT_TWO

    def synthesise(values: Floats) -> Floats:
        shrunk = values / twiddle
        shrunk[..., 0] *= ROOT_TWO
        return np.fft.irfft(shrunk, 2 * n, norm="ortho")[..., :n].astype(signal.dtype)

    variance = _variance(padded, frequencies=np.arange(n) / (2 * n))
    return OrthonormalCoefficients(coefficients, variance, _octaves(n), synthesise)


def frequency_expansion(
    transform: OrthonormalCoefficients, block: int, padded: PaddedSignal
) -> Expansion:
    """Either basis as one band, for a block of `block` coefficients that slides along frequency."""
    return Expansion(
        [Band(transform.coefficients, transform.variance, block=(block,), leverage=2 / block)],
        synthesise=lambda bands: transform.synthesise(bands[0]),
        locate=lambda amounts: padded.evenly(amounts[0].sum(axis=-1)),
    )


def line_expansion(padded: PaddedSignal) -> Expansion:
    """The complex Fourier basis, in which each frequency's cosine and sine are one block."""
    n = padded.length
    spectrum = np.fft.rfft(padded.signal, norm="ortho")
    variance = _variance(padded, np.fft.rfftfreq(n))
    return Expansion(
        [Band(spectrum, variance, block=(1,), leverage=1.0)],
        synthesise=lambda bands: np.fft.irfft(bands[0], n, norm="ortho"),
        locate=lambda amounts: padded.evenly(n * amounts[0].mean(axis=-1)),
    )


def _variance(padded: PaddedSignal, frequencies: Floats) -> Floats | float:
    """Noise variance of the coefficients at `frequencies`, each of which spans the whole signal."""
    variance = padded.variance.at(frequencies) * padded.variance.overall(padded.length)
    return variance if isinstance(variance, float) else variance.astype(padded.samples.dtype)


def _octaves(n: int) -> list[int]:
    """Where each octave ends. Octaves stand in for the resolution levels of a wavelet basis."""
    return [edge for k in range(n.bit_length()) if (edge := COARSE << k) <= n - 3] + [n]
