"""Real voices and music under real backgrounds: python sound.py CHECKOUTS [HALF]

CHECKOUTS holds the repositories that sound.tsv names, each as OWNER/NAME at the listed commit. No
weights were fitted on any of them. HALF is "held out", or "tuning" for the one to work on.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from pesq import pesq
from scipy import signal

from blockshrink import denoise

RATE = 16_000


def recording(path, rate=None, seconds=60):
    """The first channel, with unit variance, and its rate."""
    frames, own = soundfile.read(path, always_2d=True)
    values = signal.resample_poly(frames[: seconds * own, 0], rate or own, own)
    return (values - values.mean()) / values.std(), rate or own


def voice(path):
    """Its own rumble is filtered out, since removing that would count as an error."""
    high_pass = signal.butter(4, 70, "high", fs=RATE, output="sos")
    values = signal.sosfiltfilt(high_pass, recording(path, RATE)[0])
    return values / values.std()


def background(path, rate, n, decibels, rng):
    values, _ = recording(path, rate)
    values = np.pad(values, (0, max(n + rate - len(values), 0)), "reflect")
    part = values[rng.integers(rate // 2, len(values) - n) :][:n]
    return (part - part.mean()) / part.std() / 10 ** (decibels / 20)


def mixtures(files):
    """The kind, truth, noise and rate of each."""
    rng, voices, rooms = np.random.default_rng(0), files["voice"], files["ambience"]
    for k in range(24):
        truth, room = voice(voices[k % len(voices)]), rooms[k % len(rooms)]
        yield "Speech", truth, background(room, RATE, len(truth), (5, 10, 15)[k % 3], rng), RATE
    for k in range(16):
        truth, rate = recording(files["music"][k % len(files["music"])], seconds=12)
        noise = background(rooms[k % len(rooms)], rate, len(truth), (10, 25, 15)[k % 3], rng)
        yield "Music and birdsong", truth, noise, rate
    for _ in range(6):
        truth = np.concatenate([*map(voice, rng.permutation(voices))])[: 27 * RATE]
        chosen = rng.permutation(rooms)[:6]
        parts = [
            background(each, RATE, len(truth) // 6, rng.uniform(3, 20), rng) for each in chosen
        ]
        yield "Speech, a new background every 4.5 s", truth, np.concatenate(parts), RATE


def scores(truth, noise, rate, *, is_speech):
    result = denoise(truth + noise, rate=rate)
    error, whole = result.signal - truth, slice(len(truth) // rate * rate)
    after, before = (np.mean(each[whole].reshape(-1, rate) ** 2, axis=1) for each in (error, noise))
    gain = np.nan
    if is_speech:
        gain = pesq(rate, truth, result.signal) - pesq(rate, truth, truth + noise)
    is_honest = 0.5 < result.risk / np.mean(error**2) < 2
    return np.mean(error**2) / np.mean(noise**2), np.max(after / before), gain, is_honest


def main(checkouts, half="held out"):
    files, found = defaultdict(list), defaultdict(list)
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if row["half"] == half:
                files[row["kind"]].append(Path(checkouts, row["repository"], row["path"]))
    for kind, *mixture in mixtures(files):
        found[kind].append(scores(*mixture, is_speech=kind.startswith("Speech")))
    print("| Mixtures | Error left | Worst | Worst second | PESQ | Risk within 2x |")
    print("|---" * 6 + "|")
    for kind, rows in found.items():
        left, seconds, gains, honest = np.array(rows).T
        figures = np.exp(np.log(left).mean()), left.max(), seconds.max()
        quality = f"{gains.mean():+.2f}" if np.isfinite(gains).all() else ""
        cells = kind, *(f"{each:.2f}" for each in figures), quality
        print(f"| {' | '.join(cells)} | {honest.sum():.0f} of {len(rows)} |")
    clips = (recording(path, seconds=12) for path in files["voice"] + files["music"])
    lost = [np.var(denoise(values, rate=rate).signal - values) for values, rate in clips]
    print(
        f"\nClean clips lose {np.median(lost):.3%} of their variance, and at most {max(lost):.1%}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
