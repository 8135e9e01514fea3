"""Fit the parts of the noise model, to many signals at once.

The variance of the noise is its spectrum, times its level over time, times its dependence on the
signal. The dependence is fitted first, then the level, and then the spectrum of what remains.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked, root_mean_square
from blockshrink.errors import DataError
from blockshrink.noise.discrete import rounding_step
from blockshrink.noise.level import (
    NO_DEPENDENCE,
    Dependence,
    LevelOverTime,
    Profile,
    find_dependence,
    loud_samples,
)
from blockshrink.noise.model import NONE, UNTOLD, DoubtfulNoise, NoiseModel, Stabiliser
from blockshrink.noise.spectrum import Judgement, judge, measure, weight_of

Found = TypeVar("Found")


def fit_noise(sources: Sequence[NoisyExcerpt], part: str = "auto") -> list[NoiseModel]:
    """The noise of each source.

    `part` names a part that the user knows to be there, or is "white" to leave all of them out.
    """
    drafts = [_draft_of(source) for source in sources]
    if part == "counts":
        for draft in drafts:
            if (lowest := draft.values.min()) < 0:
                raise DataError(f"counts cannot be negative, like {lowest:g}. Try --noise auto")
        _add_dependence(drafts, known_counts=True)
    elif part in ("auto", "colored"):
        _add_dependence([each for each in drafts if not each.source.is_sound], known_counts=False)

    judgements = _by_length(_judge, drafts)
    varying = []
    for number, (draft, judgement) in enumerate(zip(drafts, judgements, strict=True)):
        weight = {"white": 0.0, "varying": 1.0}.get(part, weight_of(judgement.varying))
        if weight and draft.dependence.kind != "poisson":
            level = LevelOverTime(judgement.octave_weights, weight, draft.scale)
            draft.set_profile(draft.profile.with_level(level, draft.values))
            assert draft.variances is not None
            draft.measured = loud_samples(draft.variances)
            varying.append(number)
    again = _by_length(_judge, [drafts[number] for number in varying])
    for number, judgement in zip(varying, again, strict=True):
        judgements[number] = judgement
    return [_assemble(*pair, part) for pair in zip(drafts, judgements, strict=True)]


def _by_length(
    work: Callable[[list[PartialModel]], list[Found]], drafts: list[PartialModel]
) -> list[Found]:
    """The result for each draft, where `work` takes drafts that can be stacked into one array."""
    groups = defaultdict(list)
    for number, draft in enumerate(drafts):
        groups[len(draft.values[draft.measured]), draft.variances is None].append(number)
    found: dict[int, Found] = {}
    for numbers in groups.values():
        found.update(zip(numbers, work([drafts[number] for number in numbers]), strict=True))
    return [found[number] for number in range(len(drafts))]


def _add_dependence(drafts: list[PartialModel], *, known_counts: bool) -> None:
    def find(group: list[PartialModel]) -> list[Dependence]:
        return find_dependence(np.array([draft.values for draft in group]), counts=known_counts)

    for draft, dependence in zip(drafts, _by_length(find, drafts), strict=True):
        draft.dependence = dependence
        if dependence.kind == "proportional":
            draft.stabilise()
        elif dependence.kind != "none":
            draft.set_profile(Profile(counts=dependence))


def _judge(drafts: list[PartialModel]) -> list[Judgement]:
    signals = np.array([draft.values[draft.measured] for draft in drafts])
    scales = np.array([draft.scale for draft in drafts])
    signals = (signals - signals.mean(axis=1, keepdims=True)) / scales[:, None]
    known = [each.variances[each.measured] for each in drafts if each.variances is not None]
    profiles = np.array(known, np.float32) if known else None
    steps = np.array([draft.step for draft in drafts]) / scales
    return judge(measure(signals.astype(np.float32), steps, profiles))


# --------------------------------------------------------------------------------------------------
# One signal on its way through the fit of its noise.


WILD = 1000
"""Values this many ranges outside the rest would drown the noise in rounding error."""


class NoisyExcerpt(NamedTuple):
    """At least 16 float64 `values`, none missing or in a constant run, and where they come from.

    The noise of sound does not depend on the signal. In readings that lie minutes apart, nothing
    is left of an instrument's bandwidth, so what is colored there may well be the weather.
    Above any `cutoff`, in cycles per sample, the user wants only what stands out from the floor.
    """

    values: Floats
    is_sound: bool = False
    is_slow: bool = False
    cutoff: float = 0.0


@dataclass
class PartialModel:
    """One signal's model while its parts are being fitted.

    `values` are as recorded, unless noise in proportion was found: then they are stabilised.
    `variances` is the `profile` at those values, and averages 1. The spectrum is taken from the
    `measured` values.
    """

    values: Floats
    scale: float
    step: float
    source: NoisyExcerpt
    dependence: Dependence = NO_DEPENDENCE
    profile: Profile = field(default_factory=Profile)
    variances: Floats | None = None
    measured: slice | Integers = field(default_factory=lambda: slice(None))

    @property
    def rounding(self) -> float:
        """The variance of plain rounding to `step`, over the signal's variance."""
        return (self.step / self.scale) ** 2 / 12

    @property
    def bursts(self) -> float:
        """From 0 to 1: the weight of the level over time."""
        return self.profile.level.weight if self.profile.level else 0.0

    def stabilise(self) -> None:
        """Turn noise in proportion to the signal into steady noise."""
        self.values = Stabiliser.forward(self.values, self.dependence.knee)
        self.scale, self.step = _deviation(self.values), 0.0

    def set_profile(self, profile: Profile) -> None:
        variances = profile._replace(mean=1.0).of(self.values)
        mean = float(variances.mean())
        self.profile, self.variances = profile._replace(mean=mean), variances / mean


def _draft_of(source: NoisyExcerpt) -> PartialModel:
    """A draft with no part fitted yet but the rounding step."""
    values = source.values
    some = np.sort(values[:: 1 + len(values) // 1000])
    low, high = some[len(some) // 50 + 1], some[-2 - len(some) // 50]
    if high > low and np.ptp(values) > WILD * (high - low):
        values = values.clip(low - WILD * (high - low), high + WILD * (high - low))
    return PartialModel(values, scale=_deviation(values), step=rounding_step(values), source=source)


def _deviation(values: Floats) -> float:
    return root_mean_square(values - values.mean())


# --------------------------------------------------------------------------------------------------
# Put the fitted parts together into a noise model, and name what is left in doubt.
#
# Variances here are shares of the signal's variance.


NEGLIGIBLE = 1e-6
"""Noise below this share of the signal's deviation is only the rounding of stored numbers."""
MOSTLY_ROUNDING = 0.2
"""Noise is called quantized if the rounding alone explains this share of its variance."""
FLICKER = 4
"""Flicker between neighbouring levels has up to this many times the variance of plain rounding."""
MOSTLY_NOISE = 0.3
"""A floor of this share of the variance would leave little, and so is checked once more."""
CALM_MOVE = 0.178
"""A tenth of the moves of Gaussian noise are smaller than this many deviations."""
CALM_ALLOWANCE, CALM_SAMPLES = 4, 200
"""Chance can make them this many times calmer in variance, and twice that in so few samples."""
WORTH_DOUBT = 1.0
"""Doubtful noise is named if it has this many times the variance of the noise that is removed."""
SETTLED = 2.0
"""Above a cut-off, a floor with this many times the model's power is added to the model."""
DOUBTED, UNNAMED = 0.75, 0.2
"""The error counts this share of a doubt, and this share of a colored floor too faint to name."""
COLORED_MARGIN, BURST_MARGIN = 0.45, 0.5
"""Colored noise is assumed to have this much more variance, and in bursts more again. It is never
known closely, and noise that passes a threshold costs more than a threshold that is too high."""
FEWEST_CHANGES = 12
"""A signal that changes its value less often than this holds no noise."""
SAME_GAIN = 1.5
"""The factor within which the gain of counts is fitted."""
POISSON_ERROR = 0.01
SPECTRUM_ERROR, BURST_ERROR = 0.1, 0.3
"""Relative errors of the variance: of counts, of a partly hidden spectrum, and more in bursts."""
WEAKEST = 1e-5
"""No frequency has less than this share of the mean power, which single precision could lose."""


class Power(NamedTuple):
    """The noise's `variance`, its relative `error`, and the weight and shape of its colour."""

    variance: float
    error: float
    colour: float = 0.0
    spectrum: Floats | None = None

    def at_frequencies(self) -> Floats | float:
        return self.variance * (1 if self.spectrum is None else self.spectrum)


def _assemble(draft: PartialModel, judgement: Judgement, part: str) -> NoiseModel:
    """The model of one signal. `part` is the one that the user named, or "auto"."""
    if np.count_nonzero(draft.values[1:] != draft.values[:-1]) < FEWEST_CHANGES:
        return NONE
    power = _power(draft, judgement, part)
    if draft.source.cutoff and part != "white":
        settled = judgement.with_floors_above(draft.source.cutoff)
        if np.max(settled.power(1) / power.at_frequencies()) > SETTLED:
            judgement, power = settled, _power(draft, settled, "colored")
    doubt = 0.0 if part == "white" else _doubtful_variance(judgement, power)
    doubtful = DoubtfulNoise(draft.scale * math.sqrt(doubt), "--noise colored") if doubt else None
    if power.variance < NEGLIGIBLE**2:
        if not doubtful and judgement.floor <= NEGLIGIBLE:
            return NONE
        return _in_proportion(replace(UNTOLD, doubtful=doubtful), draft)

    name, finding = _describe(draft, power, part)
    margin = 1 + power.colour * (COLORED_MARGIN + draft.bursts * BURST_MARGIN)
    has_stairs = MOSTLY_ROUNDING < draft.rounding / power.variance < FLICKER
    dependence = draft.dependence
    is_count = dependence.is_count and (not dependence.knee or draft.values.min() >= 0)
    # Counts that were multiplied by a constant have it as their step, and as their gain.
    is_scaled = is_count and draft.step / SAME_GAIN < dependence.gain < draft.step * SAME_GAIN
    is_known = dependence.kind == "poisson" or is_scaled
    missed = 0.0 if is_known and not doubt else _missed_variance(judgement, power, doubt)
    model = NoiseModel(
        name=name,
        sigma=draft.scale * math.sqrt(margin * power.variance),
        error=power.error,
        finding=finding,
        spectrum=power.spectrum,
        local=None if draft.variances is None else draft.profile.with_spectrum(power.spectrum),
        count=dependence.gain if is_count else 0.0,
        is_known=is_known,
        doubtful=doubtful,
        missed=missed / (margin * power.variance),
        hidden=0.0 if is_known else (1 - power.colour) * judgement.random_floor,
        margin=margin,
        step=draft.step if has_stairs else 0.0,
    )
    return _in_proportion(model, draft)


def _power(draft: PartialModel, judgement: Judgement, part: str) -> Power:
    if draft.dependence.kind == "poisson" and part != "colored":
        return Power(variance=draft.profile.mean / draft.scale**2, error=POISSON_ERROR)
    least = draft.rounding if part == "quantized" else 0.0
    colour = _colour_weight(draft, judgement, part)
    if not colour:
        variance = max(_white_variance(draft, judgement, part), least)
        return Power(variance=variance, error=judgement.white_error)

    spectrum = judgement.power(colour)
    variance = float(spectrum.mean())
    hidden = colour * (SPECTRUM_ERROR + draft.bursts * BURST_ERROR)
    return Power(
        variance=max(variance, least),
        error=math.hypot(judgement.white_error, hidden),
        colour=colour,
        spectrum=np.maximum(spectrum / variance, WEAKEST),
    )


def _colour_weight(draft: PartialModel, judgement: Judgement, part: str) -> float:
    """From 0 for white noise to 1 for the whole colored floor."""
    if part in ("white", "colored"):
        return float(part == "colored")
    if draft.source.is_slow and judgement.power(1).mean() > FLICKER * draft.rounding:
        return 0.0
    return weight_of(judgement.colored)


def _white_variance(draft: PartialModel, judgement: Judgement, part: str) -> float:
    variance = judgement.white
    if draft.variances is None and judgement.floor > MOSTLY_NOISE:
        # A floor beyond what the calm moves allow is mostly signal, so the level falls below both.
        variance = min(variance, _calm_variance(draft) ** 2 / judgement.floor)
    if part == "white":  # if the level changes all the same, the quiet parts must not lose signal
        variance = min(variance, judgement.floor * (1 + judgement.white_error))
    return variance


def _calm_variance(draft: PartialModel) -> float:
    """The most that the noise's variance can be, going by the calmest tenth of the moves.

    A logic line has the spectrum of white noise, but rests on its levels far more often.
    """
    n = len(draft.values)
    moves = np.abs(np.diff(draft.values)) / draft.scale
    calm = (ranked(moves, n // 10) + draft.step / draft.scale / 2) / CALM_MOVE
    return calm * calm * CALM_ALLOWANCE * (1 + CALM_SAMPLES / n)


def _doubtful_variance(judgement: Judgement, power: Power) -> float:
    """What the whole colored floor holds beyond the model, if that is worth naming; else 0."""
    if power.colour == 1 or judgement.random_floor < 0.5:
        return 0.0
    excess = float(judgement.power(1).mean()) - power.variance
    return excess if excess > WORTH_DOUBT * power.variance + NEGLIGIBLE**2 else 0.0


def _missed_variance(judgement: Judgement, power: Power, doubt: float) -> float:
    """The noise that is expected beyond the model: part of a `doubt`, or of a fainter excess."""
    if doubt:
        return DOUBTED * doubt
    excess = max(float(judgement.power(1).mean()) - power.variance, 0)
    return UNNAMED * judgement.random_floor * excess


def _in_proportion(model: NoiseModel, draft: PartialModel) -> NoiseModel:
    """The model in the signal's own units, if it was fitted to stabilised values."""
    if draft.dependence.kind != "proportional":
        return model
    stabiliser = Stabiliser(draft.dependence.knee, model)
    slopes = stabiliser.slope(draft.values)
    size = root_mean_square(slopes)
    doubtful = model.doubtful and replace(model.doubtful, sigma=size * model.doubtful.sigma)
    if not model.sigma:
        return replace(model, doubtful=doubtful)
    return replace(
        model,
        sigma=size * model.sigma,
        finding=f"{stabiliser.in_words()}, {model.finding}",
        local=None,
        doubtful=doubtful,
        stabiliser=stabiliser,
    )


def _describe(draft: PartialModel, power: Power, part: str) -> tuple[str, str]:
    """The name of the model's leading part, and all its parts in plain words."""
    parts = {}
    if draft.dependence.is_count:
        parts["counts"] = "counts, noisier where the signal is higher"
    if draft.dependence.kind == "proportional":
        parts["proportional"] = "in proportion to it"
    if draft.profile.level:
        parts["varying"] = "changing over time"
    mostly_rounding = (
        draft.rounding > MOSTLY_ROUNDING * power.variance and not draft.dependence.is_count
    )
    if draft.step and (part == "quantized" or (mostly_rounding and part != "white")):
        parts["quantized"] = f"flicker and rounding to steps of {draft.step:.3g}"
    if power.colour:
        parts["colored"] = "colored, stronger at some frequencies"
    parts = parts or {"white": "white, the same at all frequencies"}
    return part if part in parts else next(iter(parts)), "; ".join(parts.values())
