"""Fit the parts of the noise model, to many signals at once.

The variance of the noise is its spectrum, times its level over time, times its dependence on the
signal. The dependence is fitted first, then the level, and then the spectrum of what remains.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from blockshrink.arrays import Floats, Integers, ranked
from blockshrink.errors import DataError
from blockshrink.noise.dependence import NO_DEPENDENCE, Dependence, find_dependence
from blockshrink.noise.features import measure
from blockshrink.noise.judgement import DOUBTFUL, Judgement, judge, weight_of
from blockshrink.noise.level import LevelOverTime, loud_samples
from blockshrink.noise.model import NONE, DoubtfulNoise, NoiseModel, Stabiliser
from blockshrink.noise.profile import Profile
from blockshrink.noise.rounding import rounding_step

NEGLIGIBLE = 1e-6
"""Noise below this share of the signal's deviation is only the rounding of stored numbers."""
WILD = 1000
"""Values this many ranges outside the rest would drown the noise in rounding error."""
MOSTLY_ROUNDING = 0.2
"""Noise is called quantized if the rounding alone explains this share of its variance."""
FLICKER = 4
"""Flicker between neighbouring levels has up to this many times the variance of plain rounding."""
MOSTLY_NOISE = 0.3
"""Noise of this share of the variance is checked once more, since it leaves little of the signal."""
CALM_MOVE = 0.178
"""A tenth of the moves of Gaussian noise are smaller than this many deviations."""
CALM_ALLOWANCE, CALM_SAMPLES = 4, 200
"""Chance can make them this many times calmer in variance, and twice that in so few samples."""
WORTH_DOUBT = 1.0
"""Doubtful noise is named if it has this many times the variance of the noise that is removed."""
COLORED_MARGIN, BURST_MARGIN = 0.45, 0.5
"""Colored noise is assumed to have this much more variance, and in bursts more again. Neither is
known closely, and noise that passes a threshold costs far more than a threshold that is too high."""
FEWEST_CHANGES = 12
"""A signal that changes its value less often than this holds no noise."""
POISSON_ERROR = 0.01
SPECTRUM_ERROR, BURST_ERROR = 0.1, 0.3
"""Relative errors of the variance: of counts, of a partly hidden spectrum, and more in bursts."""

Found = TypeVar("Found")


class Source(NamedTuple):
    """At least 16 float64 `values`, none missing or in a constant run, and where they come from.

    The noise of sound does not depend on the signal. In readings that lie minutes apart, nothing
    is left of an instrument's bandwidth, so what is colored there may well be the weather.
    """

    values: Floats
    is_sound: bool = False
    is_slow: bool = False


@dataclass
class Draft:
    """One signal's model while its parts are being fitted.

    `values` are as recorded, unless noise in proportion was found: then they are stabilised.
    `variances` is the `profile` at those values, and averages 1. The spectrum is taken from the
    `measured` values.
    """

    values: Floats
    scale: float
    step: float
    source: Source
    dependence: Dependence = NO_DEPENDENCE
    profile: Profile = field(default_factory=Profile)
    variances: Floats | None = None
    measured: slice | Integers = field(default_factory=lambda: slice(None))


def fit_noise(sources: Sequence[Source], part: str = "auto") -> list[NoiseModel]:
    """The noise of each source.

    `part` names a part that the user knows to be there, or is "white" to leave all of them out.
    """
    drafts = [_draft(source) for source in sources]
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
            _add_profile(draft, draft.profile.with_level(level, draft.values))
            draft.measured = loud_samples(draft.variances)
            varying.append(number)
    again = _by_length(_judge, [drafts[number] for number in varying])
    for number, judgement in zip(varying, again, strict=True):
        judgements[number] = judgement
    return [_model(*pair, part) for pair in zip(drafts, judgements, strict=True)]


def _draft(source: Source) -> Draft:
    values = source.values
    some = np.sort(values[:: 1 + len(values) // 1000])
    low, high = some[len(some) // 50 + 1], some[-2 - len(some) // 50]
    if high > low and np.ptp(values) > WILD * (high - low):
        values = values.clip(low - WILD * (high - low), high + WILD * (high - low))
    return Draft(values, scale=_deviation(values), step=rounding_step(values), source=source)


def _deviation(values: Floats) -> float:
    """The standard deviation, in two steps so that no square overflows."""
    centred = values - values.mean()
    largest = float(np.abs(centred).max())
    centred /= largest
    return largest * math.sqrt(centred @ centred / len(centred))


def _by_length(work: Callable[[list[Draft]], list[Found]], drafts: list[Draft]) -> list[Found]:
    """The result for each draft, where `work` takes drafts that can be stacked into one array."""
    groups = defaultdict(list)
    for number, draft in enumerate(drafts):
        groups[len(draft.values[draft.measured]), draft.variances is None].append(number)
    found: dict[int, Found] = {}
    for numbers in groups.values():
        found.update(zip(numbers, work([drafts[number] for number in numbers]), strict=True))
    return [found[number] for number in range(len(drafts))]


def _add_dependence(drafts: list[Draft], *, known_counts: bool) -> None:
    def find(group: list[Draft]) -> list[Dependence]:
        return find_dependence(np.array([draft.values for draft in group]), counts=known_counts)

    for draft, dependence in zip(drafts, _by_length(find, drafts), strict=True):
        draft.dependence = dependence
        if dependence.kind == "proportional":
            draft.values = Stabiliser.forward(draft.values, dependence.knee)
            draft.scale, draft.step = _deviation(draft.values), 0.0
        elif dependence.kind != "none":
            _add_profile(draft, Profile(counts=dependence))


def _add_profile(draft: Draft, profile: Profile) -> None:
    variances = profile._replace(mean=1.0).of(draft.values)
    mean = float(variances.mean())
    draft.profile, draft.variances = profile._replace(mean=mean), variances / mean


def _judge(drafts: list[Draft]) -> list[Judgement]:
    signals = np.array([draft.values[draft.measured] for draft in drafts])
    scales = np.array([draft.scale for draft in drafts])
    signals = (signals - signals.mean(axis=1, keepdims=True)) / scales[:, None]
    known = [each.variances[each.measured] for each in drafts if each.variances is not None]
    profiles = np.array(known, np.float32) if known else None
    steps = np.array([draft.step for draft in drafts]) / scales
    return judge(measure(signals.astype(np.float32), steps, profiles))


def _model(draft: Draft, judgement: Judgement, part: str) -> NoiseModel:
    """Put the parts together."""
    if np.count_nonzero(draft.values[1:] != draft.values[:-1]) < FEWEST_CHANGES:
        return NONE
    rounding = (draft.step / draft.scale) ** 2 / 12
    if draft.source.is_slow and judgement.power(1).mean() > FLICKER * rounding:
        judgement = judgement._replace(colored=min(judgement.colored, DOUBTFUL))
    weight = {"white": 0.0, "colored": 1.0}.get(part, weight_of(judgement.colored))
    power: Floats | float = judgement.power(weight) if weight else judgement.white
    bursts = draft.profile.level.weight if draft.profile.level else 0
    error = math.hypot(judgement.white_error, weight * (SPECTRUM_ERROR + bursts * BURST_ERROR))
    if not weight and draft.variances is None and judgement.white > MOSTLY_NOISE:
        power = judgement.white * min(_calm_variance(draft) / judgement.white, 1) ** 2
    if part == "white":  # under a level that changes, the quiet parts must not lose signal
        power = min(float(np.mean(power)), judgement.floor * (1 + judgement.white_error))
    if part == "quantized" and np.mean(power) < rounding:
        power = np.maximum(power, rounding) if weight else rounding
    if draft.dependence.kind == "poisson" and part != "colored":
        power, weight, error = draft.profile.mean / draft.scale**2, 0.0, POISSON_ERROR
    variance = power if isinstance(power, float) else float(power.mean())

    doubtful, missed = None, 0.0
    if weight < 1 and judgement.random_floor > 0.5 and part != "white":
        excess = float(judgement.power(1).mean()) - variance
        if excess > WORTH_DOUBT * variance + NEGLIGIBLE**2:
            doubtful = DoubtfulNoise(draft.scale * math.sqrt(excess), "--noise colored")
            missed = max(judgement.colored, 0.5) * excess
    if variance < NEGLIGIBLE**2:
        if doubtful or judgement.floor > NEGLIGIBLE:
            return replace(
                NONE, finding="none that could be told from the signal", doubtful=doubtful
            )
        return NONE

    name, finding = _describe(draft, part, colored=weight > 0, rounding_share=rounding / variance)
    spectrum = None if isinstance(power, float) else np.maximum(power / variance, 1e-5)
    margin = 1 + weight * (COLORED_MARGIN + bursts * BURST_MARGIN)
    model = NoiseModel(
        name=name,
        sigma=draft.scale * math.sqrt(margin * variance),
        error=error,
        finding=finding,
        spectrum=spectrum,
        local=None if draft.variances is None else draft.profile.with_spectrum(spectrum),
        never_negative=draft.dependence.is_count
        and (not draft.dependence.knee or draft.values.min() >= 0),
        doubtful=doubtful,
        missed=missed / (margin * variance),
        margin=margin,
        step=draft.step if MOSTLY_ROUNDING * variance < rounding < FLICKER * variance else 0.0,
    )
    return _in_proportion(model, draft) if draft.dependence.kind == "proportional" else model


def _calm_variance(draft: Draft) -> float:
    """The most that the noise's variance can be, going by the calmest tenth of the moves.

    A logic line has the spectrum of white noise, but rests on its levels far more often.
    """
    n = len(draft.values)
    moves = np.abs(np.diff(draft.values)) / draft.scale
    calm = (ranked(moves, n // 10) + draft.step / draft.scale / 2) / CALM_MOVE
    return calm * calm * CALM_ALLOWANCE * (1 + CALM_SAMPLES / n)


def _in_proportion(stabilised: NoiseModel, draft: Draft) -> NoiseModel:
    """The model in the signal's own units, given that of its stabilised values."""
    stabiliser = Stabiliser(draft.dependence.knee, stabilised)
    slopes = stabiliser.slope(draft.values)
    size = float(slopes.max()) * math.sqrt(np.mean((slopes / slopes.max()) ** 2))
    doubtful = stabilised.doubtful and replace(
        stabilised.doubtful, sigma=size * stabilised.doubtful.sigma
    )
    return replace(
        stabilised,
        sigma=size * stabilised.sigma,
        finding=f"about {100 * stabilised.sigma / stabilised.margin**0.5:.2g}% of the signal, {stabilised.finding}",
        local=None,
        doubtful=doubtful,
        stabiliser=stabiliser,
    )


def _describe(draft: Draft, part: str, *, colored: bool, rounding_share: float) -> tuple[str, str]:
    """The name of the model's leading part, and all its parts in plain words."""
    parts = {}
    if draft.dependence.is_count:
        parts["counts"] = "counts, noisier where the signal is higher"
    if draft.dependence.kind == "proportional":
        parts["proportional"] = "in proportion to it"
    if draft.profile.level:
        parts["varying"] = "changing over time"
    mostly_rounding = rounding_share > MOSTLY_ROUNDING and not draft.dependence.is_count
    if draft.step and (part == "quantized" or (mostly_rounding and part != "white")):
        parts["quantized"] = f"flicker and rounding to steps of {draft.step:.3g}"
    if colored:
        parts["colored"] = "colored, stronger at some frequencies"
    parts = parts or {"white": "white, the same at all frequencies"}
    return part if part in parts else next(iter(parts)), "; ".join(parts.values())
