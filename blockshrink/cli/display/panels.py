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
LONGEST_LABEL = 80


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
    locator: Any = dates.AutoDateLocator(minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    formatter: Any = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    first, last = sorted(axes.get_xlim())
    moments = dates.num2date([first / DAY, last / DAY])  # type: ignore[no-untyped-call]
    days = [day for day in locator.tick_values(*moments) if first <= day * DAY <= last]
    axes.set_xticks(DAY * np.array(days), formatter.format_ticks(days))
    if shared_part := formatter.get_offset():
        axes.set_xlabel(f"{axes.get_xlabel()} ({shared_part})")


def _curve(axes: Axes, curves: Curves, extremes: Floats, data: PlotData, **style: Any) -> None:
    """A line through every sample, or else the area between the lowest and the highest values."""
    positions, (lowest, highest) = _cut_at_breaks(curves, extremes, data)
    if _holds_every_sample(curves):
        present = np.isfinite(lowest) | np.isnan(positions)
        if present.mean() < 0.9:  # a line with so many holes would hardly be seen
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
    """The positions and the extremes, with NaN between segments so that no line joins them."""
    cuts = np.unique(np.searchsorted(curves.indices, data.breaks))
    if not _holds_every_sample(curves):  # an outline's point can only stand for a long segment
        cuts = cuts[np.diff(cuts, prepend=0) > 1]
    return np.insert(curves.positions, cuts, np.nan), np.insert(extremes, cuts, np.nan, axis=1)


def _holds_every_sample(curves: Curves) -> bool:
    return bool(curves.indices[-1] - curves.indices[0] < len(curves.indices))


def _is_sampled_unevenly(curves: Curves) -> bool:
    if len(curves.indices) < 2 or not _holds_every_sample(curves):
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
