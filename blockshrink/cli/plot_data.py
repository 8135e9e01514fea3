"""Reduce a signal of any length to what a picture can show, as its chunks are written."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import Floats, Integers, Samples
from blockshrink.bases.fourier import hann
from blockshrink.estimator.chunk import Chunk
from blockshrink.signals import Signal

LONGEST_IN_FULL = 3000
"""Up to this many samples are drawn one by one. A longer signal is drawn as an outline."""
OUTLINE_POINTS = 1200
CLOSE_UP = 400
"""Samples in the close-up, which a signal gets if it is at least three times as long."""
BEST_CONTRAST = 2
"""Denoising shows best where the output's range is about this many times that of the noise."""
SPECTRA = 600
FRAME_SECONDS = 0.025
SHORTEST_FRAME, LONGEST_FRAME = 128, 2048
GATHERED = 2**15
"""Chunks are put together until they hold this many samples, and then reduced."""
SPIKES_MARKED = 500
Z_95 = 1.96
"""This many standard errors to each side make a 95% band."""


class Curves(NamedTuple):
    """Each curve's lowest and highest value near each of some samples: shape (2, points).

    `indices` are those samples, and `positions` their places on the axis. `band` is the 95% band
    of what was written, if errors were asked for; that is the `derivative`, if there is one.
    """

    indices: Integers
    positions: Floats
    before: Floats
    after: Floats
    removed: Floats
    derivative: Floats | None = None
    band: Floats | None = None

    @property
    def hold_every_sample(self) -> bool:
        return bool(self.indices[-1] - self.indices[0] < len(self.indices))


class PlotData(NamedTuple):
    """All that is drawn of one signal.

    Attributes
    ----------
    whole, close_up
        The whole signal and, if its samples are too close together to see, a part of it.
    on_axis
        Whether positions are on the signal's axis. Otherwise they are sample numbers.
    breaks
        The indices across which no line is drawn.
    spikes
        The position and the input value of each spike, shape (2, spikes).
    rate, spectrograms
        For sound, its rate in Hz, and the levels in dB of the input, the output and what was
        removed, shape (3, frequencies, times).
    """

    whole: Curves
    close_up: Curves | None
    on_axis: bool
    breaks: tuple[int, ...]
    spikes: Floats
    rate: int | None
    spectrograms: Floats | None


class PlotRecorder:
    """Takes a signal's chunks in order, and keeps a bounded amount of them.

    Without `details` it keeps only the outline. `sound_rate` is None unless the signal is sound.
    """

    def __init__(
        self, signal: Signal, *, sound_rate: int | None, details: bool, with_band: bool
    ) -> None:
        self._signal, self._sound_rate = signal, sound_rate
        self._details, self._with_band = details, with_band
        self._length = len(signal.samples)
        self._stride = 1
        if self._length > LONGEST_IN_FULL:
            self._stride = -(-self._length // OUTLINE_POINTS)
        self._waiting: list[Chunk] = []
        self._outline: dict[str, Floats] = {}
        self._close_up: tuple[int, dict[str, Floats]] | None = None
        self._close_up_score = -np.inf
        self._spectra: list[Floats] = []

    def add(self, chunk: Chunk) -> None:
        self._waiting.append(chunk)
        start, stop = self._waiting[0].start, chunk.start + len(chunk.original)
        # What is left must be long enough for a frame and a close-up too.
        if stop == self._length or min(stop - start, self._length - stop) >= GATHERED:
            curves = _curves_of(self._waiting, with_band=self._with_band)
            self._waiting = []
            self._add_to_outline(start, curves)
            if self._details and self._length >= 3 * CLOSE_UP:
                self._seek_close_up(start, curves)
            if self._details and self._sound_rate:
                self._add_spectra(start, curves, self._sound_rate)

    def finish(self, *, rate: float | None, spikes: tuple[int, ...]) -> PlotData | None:
        """None for an empty signal. `rate` places the samples of a signal that has no axis."""
        if not self._outline:
            return None
        signal, indices = self._signal, np.arange(0, self._length, self._stride)
        on_axis = bool(rate) and not signal.axis
        if signal.axis:  # one that doubles back would draw the signal over itself
            steps = np.diff(values_at(signal.axis.positions, indices))
            on_axis = bool(np.all(steps >= 0) or np.all(steps <= 0))

        def positions(indices: Integers) -> Floats:
            if not on_axis:
                return indices + 1.0
            return values_at(signal.axis.positions, indices) if signal.axis else indices / rate

        close_up = None
        if self._close_up:
            start, curves = self._close_up
            near = start + np.arange(CLOSE_UP)
            close_up = Curves(near, positions(near), **curves)
        marked = np.array(spikes[:: 1 + len(spikes) // SPIKES_MARKED], int)
        return PlotData(
            whole=Curves(indices, positions(indices), **self._outline),
            close_up=close_up,
            on_axis=on_axis,
            breaks=signal.breaks,
            spikes=np.array([positions(marked), values_at(signal.samples, marked)]),
            rate=self._sound_rate,
            spectrograms=np.concatenate(self._spectra, axis=2) if self._spectra else None,
        )

    def _add_to_outline(self, start: int, curves: dict[str, Floats]) -> None:
        stride, length = self._stride, curves["before"].shape[1]
        starts = np.arange(-(start % stride), length, stride).clip(0)
        points = slice(start // stride, start // stride + len(starts))
        for name, curve in curves.items():
            if name not in self._outline:
                self._outline[name] = np.full((2, -(-self._length // stride)), np.nan)
            lowest, highest = self._outline[name][:, points]
            np.fmin(lowest, np.fmin.reduceat(curve[0], starts), out=lowest)
            np.fmax(highest, np.fmax.reduceat(curve[1], starts), out=highest)

    def _seek_close_up(self, start: int, curves: dict[str, Floats]) -> None:
        """Keep the part in which much was removed, from a signal that does not dwarf it."""
        count = curves["before"].shape[1] // CLOSE_UP
        after, removed = (
            curves[name][0, : count * CLOSE_UP].reshape(count, CLOSE_UP)
            for name in ("after", "removed")
        )
        signal, noise = (np.fmax.reduce(x, 1) - np.fmin.reduce(x, 1) for x in (after, removed))
        with np.errstate(all="ignore"):
            contrast = signal / (BEST_CONTRAST * noise)
            # This peaks at a contrast of 1. The 0.01 lets parts with a flat output compete.
            scores = np.nan_to_num(noise * (0.01 + contrast / (1 + contrast**2)))
        scores *= np.isfinite(after).mean(axis=1)
        if scores[best := int(scores.argmax())] > self._close_up_score:
            part = slice(best * CLOSE_UP, (best + 1) * CLOSE_UP)
            kept = {name: curve[:, part].copy() for name, curve in curves.items()}
            self._close_up, self._close_up_score = (start + part.start, kept), scores[best]

    def _add_spectra(self, start: int, curves: dict[str, Floats], rate: int) -> None:
        """Add those of the `SPECTRA` evenly spaced frames that are centred in these samples."""
        length = curves["before"].shape[1]
        size = 1 << round(FRAME_SECONDS * rate).bit_length()
        size = min(max(size, SHORTEST_FRAME), LONGEST_FRAME, length)
        centres = (2 * np.arange(SPECTRA) + 1) * self._length // (2 * SPECTRA) - start
        centres = centres[(centres >= 0) & (centres < length)]
        places = (centres - size // 2).clip(0, length - size)[:, None] + np.arange(size)
        frames = np.nan_to_num([curves[name][0][places] for name in ("before", "after", "removed")])
        frames -= frames.mean(axis=2, keepdims=True)  # an offset would outshine the sound
        amplitudes = np.abs(np.fft.rfft(frames * hann(size), norm="ortho")).swapaxes(1, 2)
        self._spectra.append(20 * np.log10(amplitudes + np.finfo(float).tiny).astype(np.float32))


def values_at(samples: Samples, indices: Integers) -> Floats:
    """The values at ascending `indices`, read so that a long signal is never held whole."""
    if isinstance(samples, np.ndarray):
        return np.asarray(samples[indices], float)
    parts = np.split(indices, np.flatnonzero(np.diff(indices // GATHERED)) + 1)
    found = [samples[part[0] : part[-1] + 1][part - part[0]] for part in parts if len(part)]
    return np.concatenate([np.empty(0), *found])


def _curves_of(chunks: list[Chunk], *, with_band: bool) -> dict[str, Floats]:
    """The fields of `Curves` at every sample of the chunks, with NaN for missing ones."""

    def joined(name: str) -> Floats:
        parts = [getattr(chunk, name) for chunk in chunks]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    lines = {"before": joined("original"), "after": joined("restored")}
    lines["removed"] = lines["before"] - lines["after"]
    if chunks[0].derivative is not None:
        lines["derivative"] = joined("derivative")
    curves = {name: np.broadcast_to(line, (2, len(line))) for name, line in lines.items()}
    if with_band:
        written, margin = lines.get("derivative", lines["after"]), Z_95 * joined("errors")
        curves["band"] = np.array([written - margin, written + margin])
    return curves


# --------------------------------------------------------------------------------------------------
# How a position along a signal is written: in its axis's unit, as a date, or as a count.


DAY = 86_400
STEPS_SEEN = 9
MOST_DIGITS = 15
"""Significant digits that a float64 always holds."""


class AxisLabel(NamedTuple):
    """What a signal's axis measures. Without an axis, `name` says what is counted.

    `step` is the usual distance between samples, which sets how precisely a position is written.
    It is 0 if that is not known.
    """

    name: str = "sample"
    unit: str = ""
    is_date: bool = False
    step: float = 0.0

    def place(self, index: int, position: float | None) -> str:
        """Where the sample at `index` lies, given its `position` on the axis if it has one."""
        if position is None or not math.isfinite(position):
            return f"{'row' if self.name == 'row' else 'sample'} {index + 1:,}"
        if self.is_date:
            return self.date(position).replace("T", " ")
        digits = MOST_DIGITS
        if self.step and position:  # enough to show a tenth of a step
            digits = math.floor(math.log10(abs(position))) - math.floor(math.log10(self.step)) + 2
        rounded = float(f"{position:.{min(max(digits, 1), MOST_DIGITS)}g}")
        unit = f"({self.unit})" if self.unit[:1].isdigit() else self.unit  # such as 1/cm
        return f"{rounded:.{MOST_DIGITS}g} {unit}".rstrip()

    def date(self, seconds: float) -> str:
        """Seconds since 1970 in ISO 8601, without the parts that say nothing."""
        if self.step >= DAY and seconds % DAY == 0:
            return str(np.datetime64(round(seconds / DAY), "D"))
        if self.step >= 1 or seconds % 1 == 0:
            return str(np.datetime64(round(seconds), "s"))
        return str(np.datetime64(round(1000 * seconds), "ms"))


def axis_label(signal: Signal, rate: float | None) -> AxisLabel:
    """The label of the signal's own axis, or else of the time that `rate` in Hz gives it."""
    if axis := signal.axis:
        first = axis.positions[: STEPS_SEEN + 1].tolist()
        steps = sorted(abs(b - a) for a, b in pairwise(first) if a != b and math.isfinite(b - a))
        step = steps[len(steps) // 2] if steps else 0
        return AxisLabel(axis.name, axis.stated_unit, axis.is_date, step)
    if rate:
        return AxisLabel("time (s)", "s", step=1 / rate)
    return AxisLabel("sample" if signal.rows is None else "row")
