"""Before the estimate: read a window, and bring it into the form in which its noise is simplest."""

from typing import NamedTuple

from blockshrink.arrays import Integers
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.record import Window
from blockshrink.estimator.scaling import ScaledWindow, scale
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import Span
from blockshrink.noise.held import reading_starts
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.rounding import without_stairs


class Prepared(NamedTuple):
    """A window of a channel at each step of its way to the estimator.

    Attributes
    ----------
    window
        The channel's samples without hum and spikes.
    readings, starts
        The same with one sample for each held reading, and the index in `window` at which each
        starts; None if readings are not held. The stairs of a rounded slope are made ramps.
    scaled
        The readings, stabilised if the noise needs that, in units of the noise. None if there are
        too few of them, or if they have no noise.
    """

    fitted: FittedChannel
    window: Window
    readings: Window
    starts: Integers | None
    scaled: ScaledWindow | None


def prepare(fitted: FittedChannel, span: Span, settings: Settings) -> Prepared:
    window = fitted.without_interference.window(span.reads.start, span.reads.stop)
    readings, starts = window, None
    if fitted.noise.hold > 1 and len(window.values):
        starts = reading_starts(window.values, fitted.noise.hold)
        uncertainties = None if window.uncertainties is None else window.uncertainties[starts]
        readings = Window(window.start, window.values[starts], None, uncertainties)
    if fitted.noise.step and settings.strength:
        readings = readings._replace(values=without_stairs(readings.values, fitted.noise.step))
    scaled = stabilise_and_scale(readings, fitted.noise, settings.strength)
    return Prepared(fitted, window, readings, starts, scaled)


def stabilise_and_scale(window: Window, noise: NoiseModel, strength: float) -> ScaledWindow | None:
    if stabiliser := noise.stabiliser:
        window = window._replace(values=stabiliser.forward(window.values, stabiliser.knee))
        noise = stabiliser.noise
    return scale(window, noise, strength)
