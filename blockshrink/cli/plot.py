"""`denoise --plot`: for each signal, a stack of panels that shows what the denoising did.

Panels are placed by hand, in inches. Matplotlib's own layout would draw everything twice.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from blockshrink.arrays import Floats, bridged, moving_mean
from blockshrink.bases.expansion import Variance, mirrored
from blockshrink.bases.wavelets import depth, wavelet_expansion
from blockshrink.cli.delivery import figure
from blockshrink.cli.files import shown
from blockshrink.cli.outcome import PLOTTED, Outcome, Treated
from blockshrink.cli.plot_data import DAY, AxisLabel, Curves, PlotData
from blockshrink.cli.summary import derivative_unit_of, subjects_of
from blockshrink.cli.terminal import printable
from blockshrink.estimator.remarks import ORDINALS, Subject, headline
from blockshrink.interference import Spikes
from blockshrink.rules.sliding import pad

WIDTH, NARROW_WIDTH = 10.0, 8.0
"""Inches for one stack, when it stands alone and when it stands beside another."""
LEFT, RIGHT, TITLE, GAP, AXIS = 1.1, 0.8, 0.62, 0.2, 0.5
"""Inches beside the panels, above the first, between two, and below one that labels its axis."""
TALL, MEDIUM, LOW = 2.2, 1.2, 0.7
"""Heights of panels in inches."""
LONGEST_NAME, LONGEST_LABEL = 50, 32


class Subplot(NamedTuple):
    """`draw` fills the axes, which show the positions between `limits`."""

    draw: Callable[[Axes], None]
    label: str
    height: float
    limits: tuple[float, float]


class SignalPlot(NamedTuple):
    """The `panels` of one signal. Those next to each other with equal limits share their `axis`."""

    title: str
    axis: AxisLabel
    panels: list[Subplot]

    def shows_axis(self, number: int) -> bool:
        below = self.panels[number + 1 :]
        return not below or below[0].limits != self.panels[number].limits

    @property
    def height(self) -> float:
        below = (AXIS + GAP if self.shows_axis(n) else GAP for n in range(len(self.panels)))
        return TITLE + sum(panel.height for panel in self.panels) + sum(below) - GAP


def plot_signals(path: Path, outcomes: list[Outcome]) -> None:
    """Draw the first signals of the `outcomes`. Nothing is written if there are none."""
    stacks: list[SignalPlot] = []
    for outcome in outcomes:
        file = printable(Path(shown(outcome.task.source)).name)
        for signal, subject in zip(outcome.signals, subjects_of(outcome.signals), strict=True):
            if signal.plot_data and len(stacks) < PLOTTED:
                stacks.append(_stack(file, signal, subject, signal.plot_data))
    if not stacks:
        return
    across, width = (1, WIDTH) if len(stacks) == 1 else (2, NARROW_WIDTH)
    rows = [stacks[start : start + across] for start in range(0, len(stacks), across)]
    heights = [max(stack.height for stack in row) for row in rows]
    total = sum(len(outcome.signals) for outcome in outcomes)
    heading = TITLE if total > len(stacks) else 0
    with figure(path, across * width, sum(heights) + heading) as drawing:
        drawing.set_layout_engine(None)
        for number, row in enumerate(rows):
            top = sum(heights[number:])
            for column, stack in enumerate(row):
                _draw_stack(drawing, stack, left=column * width, top=top, width=width)
        if heading:
            top = 1 - GAP / drawing.get_figheight()
            drawing.suptitle(f"The first {len(stacks)} of {total:,} signals", y=top)


def _stack(file: str, signal: Treated, subject: Subject, data: PlotData) -> SignalPlot:
    found, whole = signal.diagnostics, data.whole
    quantity = subject.unit or printable(signal.name)
    limits = (whole.positions[0], whole.positions[-1])
    draw_whole = partial(_draw_signal, curves=whole, data=data, spikes=found.spikes)
    stack = [Subplot(draw_whole, quantity, TALL, limits)]
    if found.derivative:
        label = (
            f"{ORDINALS[found.derivative]} derivative\n({printable(derivative_unit_of(signal))})"
        )
        draw = partial(_draw_derivative, curves=whole, data=data)
        stack.append(Subplot(draw, label, TALL, limits))
    stack.append(Subplot(partial(_draw_removed, data=data), "removed", LOW, limits))

    if data.spectrograms is not None:
        for number, name in enumerate(("input", "output", "removed")):
            draw = partial(_draw_spectrogram, data=data, number=number)
            stack.append(Subplot(draw, f"{name} (Hz)", MEDIUM, limits))
    elif whole.hold_every_sample and found.residual:
        draw = partial(_draw_share_kept, curves=whole)
        stack.append(Subplot(draw, "scale (samples)", MEDIUM, limits))
    if near := data.close_up:
        limits = (near.positions[0], near.positions[-1])
        draw = partial(_draw_signal, curves=near, data=data, spikes=found.spikes)
        stack.append(Subplot(draw, "close-up", TALL, limits))
        if found.derivative:
            draw = partial(_draw_derivative, curves=near, data=data)
            stack.append(Subplot(draw, "its derivative", MEDIUM, limits))

    title = f"{file[-LONGEST_NAME:]}: {_shortened(subject.name, LONGEST_NAME)}\n{headline(subject)}"
    return SignalPlot(title, signal.axis if data.on_axis else AxisLabel(), stack)


def _draw_stack(
    drawing: Figure, stack: SignalPlot, *, left: float, top: float, width: float
) -> None:
    """`left` and `top` are in inches from the figure's lower left corner."""
    across, down = drawing.get_size_inches()
    inner = width - LEFT - RIGHT
    top -= TITLE
    drawing.text((left + LEFT) / across, (top + GAP) / down, stack.title, va="bottom")
    for number, panel in enumerate(stack.panels):
        top -= panel.height
        axes = drawing.add_axes(
            ((left + LEFT) / across, top / down, inner / across, panel.height / down)
        )
        axes.locator_params("y", nbins=round(2 * panel.height) + 1)
        axes.ticklabel_format(axis="y", scilimits=(-3, 5))  # longer labels would not fit
        panel.draw(axes)
        if panel.limits[0] != panel.limits[1]:
            axes.set_xlim(*panel.limits)
        axes.set_ylabel(_shortened(panel.label, LONGEST_LABEL))
        if stack.shows_axis(number):
            _label_axis(axes, stack.axis)
            top -= AXIS
        else:
            axes.xaxis.set_visible(False)
        top -= GAP


def _shortened(text: str, length: int) -> str:
    lines = text.split("\n")
    return "\n".join(line if len(line) <= length else f"{line[: length - 3]}..." for line in lines)


# --------------------------------------------------------------------------------------------------
# The kinds of panel in the picture of a signal. Each function draws on the axes it is given.


INPUT, OUTPUT, BAND, REMOVED, CLOSE_UP = "#b0b6bf", "#0b5cad", "#6db1f5", "#c2571a", "#f5c542"
DYNAMIC_RANGE = 70
"""Decibels that a spectrogram's colours span."""
UNEVEN = 2
"""If a tenth of the steps are this many times another tenth, a line would hide the sampling."""
LONG_GAP = 1 / 40
"""No line is drawn across a step that is this share of the axis, and ten times the usual one."""
MOSTLY_PRESENT = 0.9
"""A line with more holes than this leaves would hardly be seen, so it gets dots too."""
LONGEST_AXIS_LABEL = 80
TICK_FORMATS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
ROUND_FORMATS = ["%Y", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S.%f"]
SHARED_FORMATS = ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"]
"""For ticks that are years, months, days, hours, minutes or seconds apart: their labels, those
of ticks at which a larger unit starts, and the part of the date that all share."""


def _draw_signal(axes: Axes, curves: Curves, data: PlotData, spikes: Spikes | None) -> None:
    """The input under the output, with the spikes marked and the close-up's place shaded."""
    if _is_sampled_unevenly(curves):
        axes.plot(curves.positions, curves.before[0], ".", color=INPUT, label="input", zorder=1)
    else:
        _curve(axes, curves, curves.before, data, color=INPUT, label="input", zorder=1)
    if curves.derivative is None:
        _band(axes, curves, data)
    name = "output" if curves.derivative is None else "denoised"
    _curve(axes, curves, curves.after, data, color=OUTPUT, label=name, zorder=3)

    if spikes:
        marked = data.spikes
        if curves is not data.whole:
            marked = marked[:, np.isin(marked[0], curves.positions)]
        label = "spikes, removed" if spikes.removed else "spikes, kept"
        axes.plot(*marked, "o", color=REMOVED, fillstyle="none", label=label, zorder=4)
    if curves is data.whole:
        if data.close_up:
            first, last = data.close_up.positions[[0, -1]]
            axes.axvspan(first, last, color=CLOSE_UP, alpha=0.6, label="close-up", zorder=0)
        _legend(axes)


def _draw_derivative(axes: Axes, curves: Curves, data: PlotData) -> None:
    assert curves.derivative is not None
    _band(axes, curves, data)
    _curve(axes, curves, curves.derivative, data, color=OUTPUT, zorder=3)
    if curves.band is not None and curves is data.whole:
        _legend(axes)


def _draw_removed(axes: Axes, data: PlotData) -> None:
    _curve(axes, data.whole, data.whole.removed, data, color=REMOVED)


def _draw_share_kept(axes: Axes, curves: Curves) -> None:
    """For `curves` that hold every sample."""
    shares, positions = _share_kept(curves.before[0], curves.after[0]), curves.positions
    levels = len(shares)
    edges = np.concatenate([positions[:1], (positions[1:] + positions[:-1]) / 2, positions[-1:]])
    mesh = axes.pcolormesh(
        edges, np.arange(levels + 1), shares, cmap="Blues", vmin=0, vmax=1, rasterized=True
    )
    marked = np.arange(0, levels, 1 + levels // 5)
    axes.set_yticks(marked + 0.5, [str(2 << level) for level in marked])
    _colour_scale(axes, mesh, "share kept")


def _draw_spectrogram(axes: Axes, data: PlotData, number: int) -> None:
    """One of the three spectrograms. All have the colour scale that stands beside the first."""
    assert data.spectrograms is not None and data.rate
    loudest = float(np.percentile(data.spectrograms[0], 99.9))
    duration = max(float(data.whole.positions[-1]), 1 / data.rate)
    image = axes.imshow(
        data.spectrograms[number],
        cmap="magma",
        vmin=loudest - DYNAMIC_RANGE,
        vmax=loudest,
        aspect="auto",
        origin="lower",
        extent=(0, duration, 0, data.rate / 2),
        interpolation_stage="data",
    )
    if number == 0:
        _colour_scale(axes, image, "dB")


def _label_axis(axes: Axes, axis: AxisLabel) -> None:
    axes.set_xlabel(printable(axis.name[:LONGEST_AXIS_LABEL]))
    if not axis.is_date:
        return
    # Positions are seconds since 1970, and Matplotlib counts days since then.
    locator: Any = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    formatter: Any = dates.ConciseDateFormatter(  # type: ignore[no-untyped-call]
        locator, formats=TICK_FORMATS, zero_formats=ROUND_FORMATS, offset_formats=SHARED_FORMATS
    )
    first, last = sorted(axes.get_xlim())
    moments = dates.num2date([first / DAY, last / DAY])  # type: ignore[no-untyped-call]
    days = [day for day in locator.tick_values(*moments) if first <= day * DAY <= last]
    axes.set_xticks(DAY * np.array(days), formatter.format_ticks(days))
    if shared_part := formatter.get_offset():
        axes.set_xlabel(f"{axes.get_xlabel()} ({shared_part})")


def _curve(axes: Axes, curves: Curves, extremes: Floats, data: PlotData, **style: Any) -> None:
    """A line through every sample, or else the area between the lowest and the highest values."""
    positions, (lowest, highest) = _cut_at_breaks(curves, extremes, data)
    if curves.hold_every_sample:
        if np.isfinite(lowest).mean() < MOSTLY_PRESENT or _is_sampled_unevenly(curves):
            axes.plot(positions, lowest, ".", markersize=2, color=style["color"])
        axes.plot(positions, lowest, linewidth=0.9, **style)
    else:
        axes.fill_between(positions, lowest, highest, linewidth=0.7, **style)


def _band(axes: Axes, curves: Curves, data: PlotData) -> None:
    if curves.band is not None:
        positions, (lower, upper) = _cut_at_breaks(curves, curves.band, data)
        style: dict[str, Any] = {"color": BAND, "alpha": 0.7, "linewidth": 0, "zorder": 2}
        axes.fill_between(positions, lower, upper, label="±1.96 standard errors", **style)


def _cut_at_breaks(curves: Curves, extremes: Floats, data: PlotData) -> tuple[Floats, Floats]:
    """The positions and the extremes, with NaN at breaks and long gaps so that lines stop there."""
    cuts = np.unique(np.searchsorted(curves.indices, data.breaks))
    cuts = cuts[(cuts > 0) & (cuts < len(curves.indices))]
    if not curves.hold_every_sample:  # an outline's point can only stand for a long segment
        cuts = cuts[np.diff(cuts, prepend=0) > 1]
    if len(steps := np.abs(np.diff(curves.positions))):
        is_gap = steps > max(LONG_GAP * steps.sum(), 10 * np.median(steps))
        cuts = np.union1d(cuts, 1 + np.flatnonzero(is_gap))
    return np.insert(curves.positions, cuts, np.nan), np.insert(extremes, cuts, np.nan, axis=1)


def _is_sampled_unevenly(curves: Curves) -> bool:
    if len(curves.indices) < 2 or not curves.hold_every_sample:
        return False
    short, long = np.quantile(np.abs(np.diff(curves.positions)), [0.1, 0.9])
    return bool(long > UNEVEN * short)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=5,
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
        handlelength=1.2,
        columnspacing=1.2,
    )


def _colour_scale(axes: Axes, colours: ScalarMappable, label: str) -> None:
    axes.figure.colorbar(colours, cax=axes.inset_axes((1.01, 0, 0.012, 1)), label=label)


# --------------------------------------------------------------------------------------------------
# Where, and at which scales, the output kept the input: for the picture of a short signal.


WAVELET, TAPS = "sym4", 8
NEGLIGIBLE = 1e-30
"""Relative to the input's largest variation, an energy that is no more than rounding error."""


def _share_kept(noisy: Floats, clean: Floats) -> Floats:
    """The output's local amplitude over the input's, from 0 to 1.

    The signals have shape (n,), and the result (wavelet levels from the finest, n).
    """
    noisy, clean = bridged(noisy), bridged(clean)
    centre, scale = noisy[0], np.ptp(noisy) or 1
    before, after = (_local_energies((each - centre) / scale) for each in (noisy, clean))
    return np.asarray(np.sqrt(((after + NEGLIGIBLE) / (before + NEGLIGIBLE)).clip(0, 1)))


def _local_energies(signal: Floats) -> Floats:
    n = len(signal)
    levels, padded = depth(n, TAPS), pad(signal, Variance(), extend=mirrored)
    energies = []
    for band in wavelet_expansion(WAVELET, 1, levels, padded).bands:
        energy = moving_mean(band.coefficients**2, 2 * band.block[0])
        energies.append(np.repeat(energy, len(padded.samples) // len(energy))[:n])
    return np.array(energies)
