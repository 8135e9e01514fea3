"""`denoise --plot`: for each signal, a stack of panels that shows what the denoising did.

Panels are placed by hand, in inches. Matplotlib's own layout would draw everything twice.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blockshrink.cli.display import panels
from blockshrink.cli.display.axis_label import AxisLabel
from blockshrink.cli.display.figures import figure
from blockshrink.cli.display.plot_data import PlotData
from blockshrink.cli.display.subjects import derivative_unit_of, subjects_of
from blockshrink.cli.messages import printable
from blockshrink.cli.running.files import shown
from blockshrink.cli.running.outcome import PLOTTED, Outcome, Treated
from blockshrink.estimator.account.remarks import ORDINALS, Subject, headline

WIDTH, NARROW_WIDTH = 10.0, 8.0
"""Inches for one stack, when it stands alone and when it stands beside another."""
LEFT, RIGHT, TITLE, GAP, AXIS = 1.1, 0.8, 0.62, 0.2, 0.5
"""Inches beside the panels, above the first, between two, and below one that labels its axis."""
TALL, MEDIUM, LOW = 2.2, 1.2, 0.7
"""Heights of panels in inches."""
LONGEST_NAME, LONGEST_LABEL = 50, 32


class Panel(NamedTuple):
    """`draw` fills the axes, which show the positions between `limits`."""

    draw: Callable[[Axes], None]
    label: str
    height: float
    limits: tuple[float, float]


class Stack(NamedTuple):
    """The `panels` of one signal. Those next to each other with equal limits share their `axis`."""

    title: str
    axis: AxisLabel
    panels: list[Panel]

    def shows_axis(self, number: int) -> bool:
        below = self.panels[number + 1 :]
        return not below or below[0].limits != self.panels[number].limits

    @property
    def height(self) -> float:
        below = (AXIS + GAP if self.shows_axis(n) else GAP for n in range(len(self.panels)))
        return TITLE + sum(panel.height for panel in self.panels) + sum(below) - GAP


def plot_signals(path: Path, outcomes: list[Outcome]) -> None:
    """Draw the first signals of the `outcomes`. Nothing is written if there are none."""
    stacks: list[Stack] = []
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


def _stack(file: str, signal: Treated, subject: Subject, data: PlotData) -> Stack:
    found, whole = signal.diagnostics, data.whole
    quantity = subject.unit or printable(signal.name)
    limits = (whole.positions[0], whole.positions[-1])
    draw_whole = partial(panels.draw_signal, curves=whole, data=data, spikes=found.spikes)
    stack = [Panel(draw_whole, quantity, TALL, limits)]
    if found.derivative:
        label = (
            f"{ORDINALS[found.derivative]} derivative\n({printable(derivative_unit_of(signal))})"
        )
        draw = partial(panels.draw_derivative, curves=whole, data=data)
        stack.append(Panel(draw, label, TALL, limits))
    stack.append(Panel(partial(panels.draw_removed, data=data), "removed", LOW, limits))

    if data.spectrograms is not None:
        for number, name in enumerate(("input", "output", "removed")):
            draw = partial(panels.draw_spectrogram, data=data, number=number)
            stack.append(Panel(draw, f"{name} (Hz)", MEDIUM, limits))
    elif whole.hold_every_sample and found.residual:
        draw = partial(panels.draw_share_kept, curves=whole)
        stack.append(Panel(draw, "scale (samples)", MEDIUM, limits))
    if near := data.close_up:
        limits = (near.positions[0], near.positions[-1])
        draw = partial(panels.draw_signal, curves=near, data=data, spikes=found.spikes)
        stack.append(Panel(draw, "close-up", TALL, limits))
        if found.derivative:
            draw = partial(panels.draw_derivative, curves=near, data=data)
            stack.append(Panel(draw, "its derivative", MEDIUM, limits))

    title = f"{file[-LONGEST_NAME:]}: {_shortened(subject.name, LONGEST_NAME)}\n{headline(subject)}"
    return Stack(title, signal.axis if data.on_axis else AxisLabel(), stack)


def _draw_stack(drawing: Figure, stack: Stack, *, left: float, top: float, width: float) -> None:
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
            panels.label_axis(axes, stack.axis)
            top -= AXIS
        else:
            axes.xaxis.set_visible(False)
        top -= GAP


def _shortened(text: str, length: int) -> str:
    lines = text.split("\n")
    return "\n".join(line if len(line) <= length else f"{line[: length - 3]}..." for line in lines)
