"""Random mixtures of a foreground and a background, from which sound's weights are fitted."""

from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile

from blockshrink.study.signals import NAMES, clean_signal

RATES = {8_000: 0.1, 16_000: 0.6, 24_000: 0.1, 44_100: 0.2}
"""Sample rates and their chances. Low ones are favoured only because they are quicker."""
SECONDS = (1, 2, 3, 4, 4, 5, 6, 6, 8)
KINDS = {"voice": 0.46, "music": 0.4, "synthetic": 0.08, "ambience": 0.04, "silence": 0.02}
"""Foregrounds and their chances. An ambience alone may be what was meant to be recorded. The same
in a "silence" is known to be background, from the passages around it."""
CLEAN = {"voice": 0.1, "music": 0.35, "synthetic": 0.4, "ambience": 1}
"""The chance that each kind of foreground comes with no background."""
CUT_OFF = 0.2
"""The chance that a recording has lost its top, as to a telephone or a codec."""
BABBLE, ENGINE = 0.2, 0.1
"""The chances that a crowd talks in the room behind a voice, and that a machine runs there."""


class Mixture(NamedTuple):
    kind: str
    foreground: np.ndarray
    background: np.ndarray
    rate: int


@cache
def recording(path):
    frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return frames[:, 0] - frames[:, 0].mean(), rate


def excerpt(path, n, rate, rng, *, lowest=0.0, speeds=(0.8, 1.25)):
    """At most `n` samples from anywhere in a file, at another speed and with another timbre.

    Frequencies below `lowest`, in hertz, are filtered out.
    """
    values, own_rate = recording(path)
    step = own_rate / rate * np.exp(rng.uniform(*np.log(speeds)))
    # Lengths with small factors keep the transforms quick.
    n = min(n, int(len(values) / step) // 2000 * 2000)
    length = min(round(n * step / 2048) * 2048, len(values))
    start = rng.integers(len(values) - length + 1)
    spectrum = np.fft.rfft(values[start : start + length])[: n // 2 + 1]
    hertz = np.arange(len(spectrum), dtype=np.float32) * (rate / n)
    gain = timbre(hertz, rng, decibels=3) * hertz**4 / (hertz**4 + lowest**4 + 1e-9)
    if rng.random() < CUT_OFF:
        gain *= hertz < rng.choice([3400, 4000, 4000, 7000, 16_000])
    return np.fft.irfft(spectrum * gain.astype(np.float32), n)


def timbre(hertz, rng, decibels):
    """A gain that wanders by about `decibels` from each second octave to the next."""
    knots = np.arange(4, 17, 2)
    return np.interp(np.log2(hertz + 1), knots, 10 ** (rng.normal(0, decibels, len(knots)) / 20))


def generated_noise(n, rate, rng):
    """White, pink or otherwise colored Gaussian noise, sometimes with steady tones."""
    hertz = np.fft.rfftfreq(n, 1 / rate)
    gain = np.maximum(hertz, rng.uniform(10, 100)) ** -rng.choice([0, 0, 0, 0.5, 0.5, 0.25, 1])
    if rng.random() < 0.25:
        gain *= timbre(hertz, rng, decibels=5)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(n, np.float32)) * gain, n)
    noise /= noise.std()
    return noise + engine(n, rate, rng) * rng.uniform(0, 2) if rng.random() < 0.1 else noise


def engine(n, rate, rng):
    """Harmonics of unit variance in all, which beat with those of a second machine or not."""
    t, pitch = np.arange(n, dtype="f4") / rate, rng.uniform(25, 200)
    second, apart = rng.choice([0, 0.3, 0.8]), rng.uniform(0.1, 0.8)
    total = sum(
        rng.random()
        / k**0.5
        * (
            np.sin(2 * np.pi * k * pitch * t)
            + second * np.sin(2 * np.pi * k * (pitch + apart) * t + k)
        )
        for k in rng.integers(1, 12, 6).tolist()
    )
    return total / total.std()


def babble(voices, room, rng):
    """Each of `voices` several times over, at other moments, above the sound of a `room`."""
    crowd = sum(
        np.roll(np.resize(voice, len(room)), rng.integers(len(room))) / (voice.std() or 1)
        for voice in voices * rng.integers(3, 10)
    )
    return crowd / crowd.std() + rng.uniform(0.1, 0.7) * room / room.std()


def mixture(files, rng):
    """`files` has the paths of the "voice", "music" and "ambience" recordings."""
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    rate = int(rng.choice(list(RATES), p=list(RATES.values())))
    n = rng.choice(SECONDS) * rate // 4000 * 4000

    def recorded(kind, n, **options):
        return excerpt(files[kind][rng.integers(len(files[kind]))], n, rate, rng, **options)

    if kind == "silence":
        background = recorded("ambience", n)
        return Mixture("silence", np.zeros_like(background), background, rate)
    if kind == "synthetic":
        foreground = clean_signal(rng.choice([*NAMES, *["melody", "tones"] * 4]), 2**16, rng)
    elif kind == "ambience":
        foreground = recorded(kind, n)
    elif kind == "music":
        parts = [
            recorded(kind, n, lowest=25, speeds=(0.6, 1.3)) for _ in range(rng.choice([1, 1, 2]))
        ]
        foreground = sum(part[: min(map(len, parts))] / (part.std() or 1) for part in parts)
    else:
        # Rumble under a voice is a background of its own, which would teach the wrong lesson.
        spoken = n if rng.random() < 0.8 else max(n // 8000 * 4000, 4000)
        foreground = recorded(kind, spoken, lowest=rng.uniform(40, 90))
        if spoken < n:
            foreground = np.roll(np.pad(foreground, (0, n - len(foreground))), rng.integers(n))

    if rng.random() < CLEAN[kind]:
        background = np.zeros_like(foreground)
    else:
        real = rng.random() < {"voice": 0.8, "music": 0.5, "synthetic": 0.1}[kind]
        n = len(foreground)
        background = recorded("ambience", n) if real else generated_noise(n, rate, rng)
        if real and kind == "voice" and rng.random() < BABBLE:
            voices = [recorded("voice", n, lowest=80) for _ in range(3)]
            background = babble(voices, background, rng)
        elif kind == "voice" and rng.random() < ENGINE:
            hum = engine(len(background), rate, rng)
            background = hum + rng.uniform(0.1, 1) * background / background.std()
        foreground = foreground[: len(background)]
        decibels = rng.triangular(-3, 9, 27)
        background *= foreground.std() / background.std() / 10 ** (decibels / 20)

    fade = np.ones(len(foreground), np.float32)
    if rng.random() < 0.1:
        at = np.arange(len(fade)) / rate
        fade = np.minimum(np.minimum(at, at[::-1]) / rng.uniform(0.02, 0.5), 1)
    return Mixture(str(kind), fade * foreground, fade * background, rate)
