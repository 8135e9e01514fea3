"""The kinds of panel in the picture of a signal. Each function draws on the axes it is given."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from blockshrink.arrays import Floats
from blockshrink.cli.display.axis_label import DAY, AxisLabel
from blockshrink.cli.display.plot_data import Curves, PlotData
from blockshrink.cli.display.share_kept import share_kept
from blockshrink.cli.messages import printable
from blockshrink.interference import Spikes

INPUT, OUTPUT, BAND, REMOVED, CLOSE_UP = "#b0b6bf", "#0b5cad", "#6db1f5", "#c2571a", "#f5c542"
DYNAMIC_RANGE = 70
"""Decibels that a spectrogram's colours span."""
UNEVEN = 2
"""If a tenth of the steps are this many times another tenth, a line would hide the sampling."""
LONG_GAP = 1 / 40
"""No line is drawn across a step that is this share of the axis, and ten times the usual one."""
MOSTLY_PRESENT = 0.9
"""A line with more holes than this leaves would hardly be seen, so it gets dots too."""
LONGEST_LABEL = 80
TICK_FORMATS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
ROUND_FORMATS = ["%Y", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S.%f"]
SHARED_FORMATS = ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"]
"""For ticks that are years, months, days, hours, minutes or seconds apart: their labels, those
of ticks at which a larger unit starts, and the part of the date that all share."""


def draw_signal(axes: Axes, curves: Curves, data: PlotData, spikes: Spikes | None) -> None:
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


def draw_derivative(axes: Axes, curves: Curves, data: PlotData) -> None:
    assert curves.derivative is not None
    _band(axes, curves, data)
    _curve(axes, curves, curves.derivative, data, color=OUTPUT, zorder=3)
    if curves.band is not None and curves is data.whole:
        _legend(axes)


def draw_removed(axes: Axes, data: PlotData) -> None:
    _curve(axes, data.whole, data.whole.removed, data, color=REMOVED)


def draw_share_kept(axes: Axes, curves: Curves) -> None:
    """For `curves` that hold every sample."""
    shares, positions = share_kept(curves.before[0], curves.after[0]), curves.positions
    levels = len(shares)
    edges = np.concatenate([positions[:1], (positions[1:] + positions[:-1]) / 2, positions[-1:]])
    mesh = axes.pcolormesh(
        edges, np.arange(levels + 1), shares, cmap="Blues", vmin=0, vmax=1, rasterized=True
    )
    marked = np.arange(0, levels, 1 + levels // 5)
    axes.set_yticks(marked + 0.5, [str(2 << level) for level in marked])
    _colour_scale(axes, mesh, "share kept")


def draw_spectrogram(axes: Axes, data: PlotData, number: int) -> None:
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


def label_axis(axes: Axes, axis: AxisLabel) -> None:
    axes.set_xlabel(printable(axis.name[:LONGEST_LABEL]))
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
