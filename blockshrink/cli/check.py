"""`blockshrink check`: how much of a peak would survive in the user's own signal."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blockshrink.cli import options
from blockshrink.cli.delivery import audience_of, check_figure, figure
from blockshrink.cli.files import STDOUT, blaming, descriptor_of, opened
from blockshrink.cli.options import option
from blockshrink.cli.outcome import Request
from blockshrink.cli.plan import Output, refuse_clashes, refuse_unless_picture, refuse_unless_report
from blockshrink.cli.report import Line, reporting
from blockshrink.cli.terminal import printable
from blockshrink.errors import DataError
from blockshrink.estimator.record import Channel
from blockshrink.estimator.remarks import DETAILED
from blockshrink.estimator.settings import Settings
from blockshrink.signals import Signal, group_label
from blockshrink.study.survival import Survival, survivals
from blockshrink.text_layout import WIDTH, number, tabulated, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INTACT = 0.9
"""A peak that keeps this share of its height is not worth another option."""
OF_DERIVATIVE = 0.7
"""The resolution that keeps the derivatives of a peak, over the peak's width."""
LEGEND = (
    "Widths are at half height, and shares are good to about 5 points, but much rougher for a "
    "derivative. Noise left is the deviation that remains if --resolution is set to that width, "
    "which keeps 95% of such peaks. "
    "False peaks counts how often noise alone rises to that height in the whole output."
)


def check(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The noisy file, or - for stdin.")],
    plot: Annotated[
        Path | None, option("Output", "Draw a PNG, SVG or PDF.", metavar="FILE")
    ] = None,
    report: options.Report = None,
    derivative: options.Derivative = 0,
    strength: options.Strength = 1.0,
    reduce: options.Reduce = None,
    resolution: options.Resolution = None,
    basis: options.Basis = "auto",
    rule: options.Rule = "auto",
    base: options.Base = None,
    block_length: options.BlockLength = None,
    boundary: options.Boundary = "reflect",
    joint: options.Joint = False,
    remove: options.Remove = None,
    hum_frequency: options.HumFrequency = None,
    sigma: options.Sigma = None,
    noise: options.NoiseModel = "auto",
    noise_from: options.NoiseFrom = None,
    noise_range: options.NoiseRange = None,
    column: options.Columns = None,
    by: options.GroupBy = None,
    times: options.Times = None,
    uncertainty: options.Uncertainty = None,
    axis: options.TimeAxis = None,
    rate: options.Rate = None,
    missing: options.Missing = None,
    kind: options.Format = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    skip_rows: options.SkipRows = 0,
    encoding: options.Encoding = None,
) -> None:
    """Add known peaks to your own signal, and show how much of each survives.

    \b
    blockshrink check in.csv
    blockshrink check in.csv --resolution 0.5 --plot check.png
    """
    settings, reading = options.settings(context.params), options.reading(context.params)
    if plot:
        check_figure(plot)
    sources = [file, noise_from] if noise_from else [file]
    refuse_clashes(sources, [Output(path) for path in (plot, report) if path])
    refuse_unless_picture(plot)
    refuse_unless_report(report)
    source = options.noise_source(context.params, reading)
    request = Request(settings, reading, source, append=False, plotted=False, verbose=False)

    audience = audience_of(sources)
    with reporting(report, audience) as lines, blaming(file), opened(file, reading) as document:
        if not (signals := document.signals):
            raise DataError("no column looks like a measurement. Name one with --column")
        channels = request.channels_of(document)
        results = survivals(channels, settings, len(signals) if column else DETAILED)
        checked = [*zip(signals, channels, results, strict=False)]
        paragraphs = [_described(*each, settings) for each in checked]
        if more := len(signals) - len(checked):
            paragraphs.append([f"... and {more:,} more signals, which --column would check."])
        if any(results):
            paragraphs.append(wrapped(LEGEND, WIDTH))
        for signal, _, found in checked:
            lines += ({"input": str(file)} | line for line in _lines(signal, found))
        if plot and any(results):
            with figure(plot, 7, 3.2 * sum(map(bool, results)), audience) as drawing:
                drawn = [(signal, channel, found) for signal, channel, found in checked if found]
                for axes, each in zip(
                    drawing.subplots(len(drawn), squeeze=False), drawn, strict=True
                ):
                    _draw(axes[0], *each)
    text = "\n\n".join("\n".join(paragraph) for paragraph in paragraphs)
    typer.echo(text, err=descriptor_of(report) == STDOUT)


def _name(signal: Signal) -> str:
    return printable(signal.name + group_label(signal.group))


def _described(
    signal: Signal, channel: Channel, found: Survival | None, settings: Settings
) -> list[str]:
    if not found:
        return wrapped(f"{_name(signal)}: no noise is removed, so every peak survives.", WIDTH)
    unit = f" ({printable(signal.unit)})" if signal.unit else ""
    rows = [(f"Width / height{unit}", *map(number, found.heights), "Noise left")]
    for width, kept, left in zip(found.widths, found.kept, found.noise_left, strict=True):
        shares = (f"{max(share, 0):.0%}" for share in kept)
        rows.append((printable(channel.along(width)), *shares, number(left, 2)))
    rows.append(("False peaks", *(number(count, 2) for count in found.false_peaks), ""))
    headings, *table = tabulated(rows, ">" * (len(found.heights) + 1))

    weakened = [w for w, kept in zip(found.widths, found.kept, strict=True) if min(kept) < INTACT]
    advice = "No peak in the table loses more than a tenth."
    if weakened:
        width = weakened[0] * (OF_DERIVATIVE if settings.derivative else 1)
        advice = f"--resolution {width:.2g} would keep them all"
        advice += "." if settings.resolution else ", or give the width of your own."
    if settings.derivative:
        advice += (
            f" A derivative is narrower than its peak, and needs {OF_DERIVATIVE} of the width."
        )
    title = wrapped(f"{_name(signal)}: the share of a peak's height that survives", WIDTH)
    bold = [typer.style(line, bold=True) for line in (*title, headings)]
    return [*bold, *table, *wrapped(advice, WIDTH)]


def _lines(signal: Signal, found: Survival | None) -> Iterator[Line]:
    about = {"name": signal.name, "column": signal.column, "group": dict(signal.group) or None}
    for width, shares in zip(found.widths, found.kept, strict=True) if found else ():
        assert found
        for height, kept, false_peaks in zip(found.heights, shares, found.false_peaks, strict=True):
            figures = {"width": width, "height": height, "kept": round(float(kept), 3)}
            yield about | figures | {"false_peaks": float(false_peaks)}


def _draw(axes: "Axes", signal: Signal, channel: Channel, found: Survival) -> None:
    for width, kept in zip(found.widths, found.kept, strict=True):
        axes.plot(found.heights, 100 * kept, "o-", label=printable(channel.along(width)))
    axes.axhline(100, color="gray", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(found.heights, map(number, found.heights))
    axes.minorticks_off()
    axes.set_ylim(bottom=0)
    unit = f" ({printable(signal.unit)})" if signal.unit else ""
    axes.set(title=_name(signal), xlabel=f"height of the peak{unit}", ylabel="height kept (%)")
    axes.legend(title="width at half height", frameon=False, loc="lower right")
