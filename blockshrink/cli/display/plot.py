"""`denoise --plot`: the input under the output, what was removed, and where signal was kept."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from blockshrink.arrays import Floats
from blockshrink.cli.display.figures import figure
from blockshrink.cli.display.plot_data import PlotData
from blockshrink.cli.messages import printable
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.outcome import PLOTTED, Outcome, Treated

INPUT, OUTPUT, REMOVED = "#b9bec6", "#0b5cad", "#c2571a"
DYNAMIC_RANGE = 70
"""Decibels that a spectrogram's colours span."""


def plot_signals(path: Path, outcomes: list[Outcome]) -> None:
    every = [(outcome, signal) for outcome in outcomes for signal in outcome.signals]
    drawn = [pair for pair in every if pair[1].plot_data][:PLOTTED]
    if not drawn:
        return
    across = 1 if len(drawn) <= 2 else 2
    down = -(-len(drawn) // across)
    height = 7.5 if any(signal.plot_data and signal.plot_data.rate for _, signal in drawn) else 5
    with figure(path, 10 if across == 1 else 16, height * down) as drawing:
        panels = drawing.subfigures(down, across, squeeze=False).ravel()
        for panel, (outcome, signal) in zip(panels, drawn, strict=False):
            _draw_signal(panel, Path(shown(outcome.task.source)).name, signal)
        if len(every) > len(drawn):
            drawing.suptitle(f"The first {len(drawn)} of {len(every):,} signals")


def _draw_signal(panel: SubFigure, file: str, signal: Treated) -> None:
    plot_data, diagnostics = signal.plot_data, signal.diagnostics
    assert plot_data
    heights = [2, 1, 2, 2, 2] if plot_data.rate else [3.2, 1, 1.4]
    top, middle, *lower = panel.subplots(len(heights), sharex=True, height_ratios=heights)
    _envelope(top, plot_data.positions, plot_data.before, INPUT, "input")
    _envelope(top, plot_data.positions, plot_data.after, OUTPUT, "output")
    _envelope(middle, plot_data.positions, plot_data.removed, REMOVED, "removed")
    found = f"{diagnostics.noise} noise of {diagnostics.sigma:.3g}, gain {diagnostics.gain:.1f} dB"
    title = (
        f"{file[-30:]}, {signal.name[:30]}: {found if diagnostics.sigma else diagnostics.finding}"
    )
    top.set_title(printable(title), loc="left", fontsize=9)
    top.set_ylabel(printable(signal.unit or signal.name[:30]))
    top.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, ncols=2, borderpad=0)
    middle.set_ylabel("removed")
    (_draw_spectrograms if plot_data.rate else _draw_kept)(panel, lower, plot_data)
    lower[-1].set_xlabel(printable(plot_data.axis[:80]))
    if plot_data.positions[0] != plot_data.positions[-1]:
        top.set_xlim(plot_data.positions[0], plot_data.positions[-1])


def _envelope(axes: Axes, positions: Floats, extremes: Floats, color: str, label: str) -> None:
    """A line through the lowest and the highest value at each position."""
    axes.plot(np.repeat(positions, 2), extremes.T.ravel(), color=color, label=label, linewidth=0.8)


def _draw_kept(panel: SubFigure, axes: list[Axes], plot_data: PlotData) -> None:
    assert plot_data.kept is not None
    levels, columns = plot_data.kept.shape
    places = np.linspace(0, len(plot_data.positions) - 1, columns + 1)
    edges = np.interp(places, np.arange(len(plot_data.positions)), plot_data.positions)
    mesh = axes[0].pcolormesh(
        edges, np.arange(levels + 1), plot_data.kept, cmap="Blues", vmin=0, vmax=1, rasterized=True
    )
    marked = np.arange(0, levels, 1 + levels // 5)
    axes[0].set_yticks(marked + 0.5, [str(2 << level) for level in marked])
    axes[0].set_ylabel("scale (samples)")
    panel.colorbar(mesh, ax=axes, label="share kept", pad=0.01, aspect=8)


def _draw_spectrograms(panel: SubFigure, axes: list[Axes], plot_data: PlotData) -> None:
    assert plot_data.spectrograms is not None and plot_data.rate
    loudest = float(np.percentile(plot_data.spectrograms[0], 99.9))
    extent = (0, max(float(plot_data.positions[-1]), 1 / plot_data.rate), 0, plot_data.rate / 2)
    names = ("input", "output", "removed")
    for place, levels, name in zip(axes, plot_data.spectrograms, names, strict=True):
        image = place.imshow(levels, "magma", aspect="auto", origin="lower", extent=extent)
        image.set_clim(loudest - DYNAMIC_RANGE, loudest)
        place.set_ylabel(f"{name} (Hz)")
    panel.colorbar(image, ax=axes, label="dB", pad=0.01, aspect=30)
