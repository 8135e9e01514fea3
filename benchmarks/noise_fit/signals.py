"""Random signals of many kinds, none of which is a published test signal."""

import numpy as np

from blockshrink.bases.expansion import Variance
from blockshrink.rules.sliding import pilot
from blockshrink.study.signals import LOOKALIKES


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def standardised(values):
    values = values - values.mean()
    return values / (values.std() or 1)


def gaussian_process(n, rng, power):
    """Unit variance, and the spectrum `power`, a function of cycles per sample."""
    size = 2 << (n - 1).bit_length()
    gains = np.sqrt(power(np.maximum(np.fft.rfftfreq(size), 1e-9)))
    gains /= np.sqrt(np.mean(gains**2))
    return np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * gains)[:n]


def wander(n, rng, scale):
    """A smooth random curve that changes over `scale` samples."""
    return gaussian_process(n, rng, lambda f: 1 / (1 + (4 * f * scale) ** 2) ** 3)


def lookalike(n, rng):
    name = "melody" if n > 9000 and rng.random() < 0.4 else rng.choice(list(LOOKALIKES))
    if name == "melody" and n < 3000:
        name = "heartbeat"
    made = LOOKALIKES[name]
    stretch = rng.choice([0.4, 1, 1, 1, 2, 3])
    if stretch < 1:
        fine = np.fft.rfft(np.pad(made(int(n * stretch) + 16, rng), 16, "reflect"))
        return np.fft.irfft(fine, int(2 * len(fine) / stretch))[40 : 40 + n]
    return made(int(n * stretch) + 16, rng)[:: int(stretch)][:n]


def cusps(n, rng):
    t, signal = np.arange(n), np.zeros(n)
    widest, tail = log_uniform(rng, 1, n / 20 + 2), rng.uniform(1, 5)
    for _ in range(rng.integers(1, 25)):
        distance = np.abs(t - rng.uniform(0, n)) / (widest * log_uniform(rng, 0.15, 1))
        signal += log_uniform(rng, 0.2, 1) * (1 + distance) ** -tail
    return signal


def spectral_lines(n, rng):
    t, signal = np.arange(n), np.zeros(n)
    faintest = rng.choice([0.02, 1e-4])
    width, lorentzian = log_uniform(rng, 0.7, n / 40 + 2), rng.random() < 0.5
    for _ in range(int(log_uniform(rng, 1, 40))):
        square = ((t - rng.uniform(0, n)) / (width * log_uniform(rng, 0.6, 2))) ** 2
        signal += log_uniform(rng, faintest, 1) / (
            1 + square if lorentzian else np.exp(square.clip(0, 50))
        )
    return signal + log_uniform(rng, faintest / 20, 0.5) * wander(n, rng, n / 2)


def pieces(n, rng):
    count = int(log_uniform(rng, 1, 30))
    piece = np.searchsorted(np.sort(rng.integers(0, n, count)), np.arange(n))
    signal = rng.normal(size=count + 1)[piece] * log_uniform(rng, 0.1, 1)
    if rng.random() < 0.6:
        signal = signal + wander(n, rng, n / log_uniform(rng, 2, 20))
    return np.cumsum(signal) if rng.random() < 0.15 else signal


def chirps(n, rng):
    t, signal = np.linspace(0, 1, n), np.zeros(n)
    for _ in range(rng.integers(1, 5)):
        top = rng.choice([0.5, log_uniform(rng, 0.01, 0.7)])
        pitch = top * (t if rng.random() < 0.5 else 1 - t) ** rng.choice([0.5, 1, 1, 2, 8])
        if rng.random() < 0.3:
            pitch = top / (1 + t * log_uniform(rng, 3, 30)) ** 2
        swell = np.sin(np.pi * t) ** rng.choice([0, 0, 0.5, 2])
        signal += rng.uniform(0.5, 1) * swell * np.sin(2 * np.pi * np.cumsum(pitch))
    return signal


def comb(n, rng):
    """Many steady tones, whose strength falls with frequency."""
    spectrum = np.zeros(n + 1, complex)
    count = int(log_uniform(rng, 3, max(n / 25, 4)))
    places = 1 + ((n - 2) * rng.random(count) ** rng.uniform(1, 2.5)).astype(int)
    spectrum[places] = np.exp(2j * np.pi * rng.random(count)) / places ** rng.uniform(0, 1)
    return np.fft.irfft(spectrum)[:n]


def waveform(n, rng):
    phase = np.arange(n) / log_uniform(rng, 6, n / 2) + rng.random()
    shapes = [phase % 1, phase % 1 < rng.uniform(0.05, 0.5), np.sin(2 * np.pi * phase)]
    shapes += [np.abs(phase % 1 - 0.5), shapes[2], shapes[2].clip(rng.uniform(-1, 0.5))]
    return shapes[rng.integers(len(shapes))] * 1.0


def season(n, rng):
    period = rng.integers(3, min(n // 2, 30) + 1)
    return np.resize(rng.normal(size=period), n) + rng.normal() * np.linspace(0, 2, n)


def curve(n, rng):
    t = np.linspace(0, 1, n)
    shapes = [t, np.exp(-t * rng.uniform(1, 15)), np.tanh((t - rng.random()) * rng.uniform(3, 40))]
    shapes += [wander(n, rng, n / log_uniform(rng, 1, n / 8))] * 2
    return shapes[rng.integers(len(shapes))]


def switching(n, rng):
    levels = rng.integers(0, rng.choice([2, 2, 3, 4]), n)
    dwell = log_uniform(rng, 1.5, 40)
    if rng.random() < 0.5:
        return levels[np.arange(n) // round(dwell)] * 1.0
    return levels[np.cumsum(rng.random(n) < 1 / dwell) - 1] * 1.0


def showers(n, rng):
    wet = gaussian_process(n, rng, lambda f: 1 / (1 + (f * rng.uniform(0, 20)) ** 2))
    return (wet > rng.uniform(0.2, 2)) * rng.normal(size=n) ** 2


def resonance(n, rng):
    def power(f):
        peaks = rng.uniform(0.01, 0.45, (rng.integers(1, 5), 1))
        return (1 / (1 + ((f / peaks - peaks / f) * log_uniform(rng, 2, 40)) ** 2)).sum(axis=0)

    return gaussian_process(n, rng, power)


def syllables(n, rng):
    """Bursts, each with a colour of its own."""
    signal, length = np.zeros(n), log_uniform(rng, 8, n / 2 + 1)
    for _ in range(int(log_uniform(rng, 1, min(n / length, 20) + 1))):
        count = min(int(length * rng.uniform(0.5, 1.5)) + 3, n)
        start = rng.integers(n - count + 1)
        burst = resonance(count, rng) if count > 60 else rng.normal(size=count)
        signal[start : start + count] += log_uniform(rng, 0.1, 1) * np.hanning(count) * burst
    return signal


def denoised(n, rng):
    """An output, which must not be taken for an input."""
    noisy = standardised(lookalike(n, rng)) * log_uniform(rng, 1, 20) + rng.normal(size=n)
    return pilot(noisy.astype(np.float32), Variance(), rng.choice(["sym4", "sym8"])) * 1.0


def weather(n, rng):
    """Random by nature, with a long memory, and often a cycle on top."""
    memory, slope = 1 - log_uniform(rng, 1e-3, 0.12), rng.uniform(0.65, 1.3)
    signal = gaussian_process(
        n, rng, lambda f: np.abs(1 - memory * np.exp(2j * np.pi * f)) ** (-2 * slope)
    )
    if rng.random() < 0.4:
        signal *= np.exp(rng.uniform(0, 0.5) * wander(n, rng, log_uniform(rng, 10, n)))
    if rng.random() < 0.7:
        period = log_uniform(rng, 4, 300)
        cycle = np.sin(2 * np.pi * np.arange(n) / period).clip(rng.choice([-1, -1, 0]))
        swell = np.exp(rng.choice([0, 0.2, 0.5]) * wander(n, rng, period * rng.uniform(1, 5)))
        if rng.random() < 0.3:  # as clouds dim the sun
            swell *= np.exp(rng.uniform(0.05, 0.4) * signal * (cycle > cycle.min() + 0.05))
        signal += log_uniform(rng, 0.3, 12) * swell * cycle
    return signal


def brain(n, rng):
    """Activity that climbs toward low frequencies, with a rhythm, behind a filter."""
    knee, slope = log_uniform(rng, 0.002, 0.03), rng.uniform(0.9, 2.4)
    rhythm, edge = log_uniform(rng, 0.01, 0.1), rng.uniform(0.15, 0.45)
    broadband, order = log_uniform(rng, 1e-3, 0.1), rng.uniform(3, 16)

    def power(f):
        bump = rng.uniform(0, 4) * np.exp(-((np.log(f / rhythm) / 0.2) ** 2))
        return ((1 + bump) / (1 + (f / knee) ** slope) + broadband) / (1 + (f / edge) ** order)

    signal = gaussian_process(n, rng, power)
    signal *= np.exp(rng.uniform(0, 0.3) * wander(n, rng, log_uniform(rng, 30, 1000)))
    if rng.random() < 0.4:
        signal += log_uniform(rng, 0.1, 3) * np.sin(np.arange(n) * rng.uniform(0.3, 2))
    if rng.random() < 0.2:
        signal += standardised(spectral_lines(n, rng))
    return signal


def pulse_wave(n, rng):
    """Smooth beats, no two of which are quite alike."""
    period = log_uniform(rng, 12, 300)
    pace = np.exp(rng.uniform(0.02, 0.2) * wander(n, rng, period * log_uniform(rng, 1, 10)))
    phase, unsteady = 2 * np.pi * np.cumsum(pace) / period, rng.uniform(0.05, 0.5)
    signal = log_uniform(rng, 0.02, 1) * wander(n, rng, 3 * period)
    for overtone in range(1, min(rng.integers(3, 9), int(period / 3))):
        size = rng.uniform(0.3, 1) / overtone ** rng.uniform(0.5, 2)
        swell = np.exp(unsteady * wander(n, rng, period * rng.uniform(0.5, 3)))
        signal += size * swell * np.sin(overtone * phase + 7 * rng.random())
    if rng.random() < 0.5:
        signal += log_uniform(rng, 0.1, 2) * standardised(motion(n, rng))
    return signal.clip(None, np.quantile(signal, rng.choice([1, 1, 0.95])))


def motion(n, rng):
    """Smooth random movement, with rests."""
    edge, order = log_uniform(rng, 0.004, 0.1), log_uniform(rng, 2, 8)
    moving = gaussian_process(n, rng, lambda f: 1 / (1 + (f / edge) ** order))
    effort = wander(n, rng, log_uniform(rng, 1, 30) / edge) + rng.uniform(-0.5, 2)
    return moving * effort.clip(rng.choice([0, 0.03]))


def ripples(n, rng):
    """An edge, and the faint, irregular oscillation that dies away after it."""
    after = np.arange(n) - rng.uniform(0.05, 0.5) * n
    phase = np.abs(after / n) ** rng.uniform(0.5, 1) * log_uniform(rng, 10, n / 3 + 10)
    waves = sum(rng.random() * np.sin(phase * rng.uniform(0.5, 2) + k) for k in range(4))
    fading = log_uniform(rng, 0.02, 0.5) * np.exp(-np.abs(after) / n * rng.uniform(1, 8))
    edge = 1 + np.tanh(after / log_uniform(rng, 0.5, n / 30 + 1))
    return edge * (1 + fading * waves) + rng.normal() * after / n


STRUCTURED = {
    lookalike: 30,
    cusps: 7,
    spectral_lines: 8,
    pieces: 10,
    chirps: 10,
    comb: 4,
    waveform: 7,
    pulse_wave: 6,
    ripples: 3,
    season: 4,
    curve: 10,
    switching: 4,
    showers: 1,
    syllables: 4,
    denoised: 3,
}
RESTLESS = {weather: 6, brain: 3, resonance: 1, motion: 2.5, pulse_wave: 2.5}
"""How often each kind is drawn. The restless ones look like noise, and must be kept."""
OFTEN_CLEAN = (denoised, switching, showers)
ADDED = {kind: odds for kind, odds in STRUCTURED.items() if kind not in OFTEN_CLEAN} | {motion: 8}
"""What a structured signal may carry as a weaker second part."""


def draw(kinds, n, rng):
    """A signal of unit variance, and which of `kinds` made it."""
    odds = np.array(list(kinds.values()))
    while True:
        kind = list(kinds)[rng.choice(len(odds), p=odds / odds.sum())]
        signal = kind(n, rng)
        if len(signal) == n and signal.std() > 1e-9:
            return standardised(signal), kind
