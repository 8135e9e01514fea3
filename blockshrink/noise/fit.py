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

from blockshrink.arrays import Floats, Integers, median, ranked, root_mean_square
from blockshrink.errors import DataError
from blockshrink.noise.discrete import rounding_step
from blockshrink.noise.level import (
    KINDS,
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
    if part == "counts" and (lowest := min((each.values.min() for each in drafts), default=0)) < 0:
        raise DataError(f"counts cannot be negative, like {lowest:g}. Try --noise auto")
    shared = _joined(drafts)
    alone = [draft for number, draft in enumerate(drafts) if number not in shared]
    for draft, dependence in zip(alone, _dependences(alone, part), strict=True):
        draft.set_dependence(dependence)
    own = iter(_by_length(_judge, alone))
    judged = [shared.get(number) or (draft, next(own)) for number, draft in enumerate(drafts)]
    drafts, judgements = [draft for draft, _ in judged], [judgement for _, judgement in judged]

    varying = []
    for number, (draft, judgement) in enumerate(zip(drafts, judgements, strict=True)):
        found = 0.0 if draft.source.is_brief else weight_of(judgement.varying)
        weight = {"white": 0.0, "varying": 1.0}.get(part, found)
        if weight and draft.dependence.kind != "poisson":
            level = LevelOverTime(judgement.octave_weights, weight, draft.scale)
            draft.set_profile(draft.profile.with_level(level, draft.values))
            assert draft.variances is not None
            draft.measured = loud_samples(draft.variances)
            varying.append(number)
    again = _by_length(_judge, [drafts[number] for number in varying])
    for number, judgement in zip(varying, again, strict=True):
        judgements[number] = judgement
    models = (_assemble(*pair, part) for pair in zip(drafts, judgements, strict=True))
    return [replace(each, is_shared=True) if n in shared else each for n, each in enumerate(models)]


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


def _dependences(
    drafts: list[PartialModel], part: str, *, are_alike: bool = False
) -> list[Dependence]:
    """How the noise of each draft depends on its signal, if that is to be looked for."""

    def find(group: list[PartialModel]) -> list[Dependence]:
        signals = np.array([draft.values for draft in group])
        contrasts = _contrasts(signals) if are_alike and len(group) >= FEWEST_ALIKE else None
        return find_dependence(signals, counts=part == "counts", contrasts=contrasts)

    def may_depend(draft: PartialModel) -> bool:
        return part == "counts" or (part in ("auto", "colored") and not draft.source.is_sound)

    found = iter(_by_length(find, [*filter(may_depend, drafts)]))
    return [next(found) if may_depend(draft) else NO_DEPENDENCE for draft in drafts]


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
    `like` has the noises of like signals, one of which may be this one's too.
    In a sound that `is_brief`, only a steady hiss can be told from the sound itself.
    """

    values: Floats
    is_sound: bool = False
    is_slow: bool = False
    cutoff: float = 0.0
    like: tuple[SharedNoise, ...] = ()
    is_brief: bool = False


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

    @property
    def unit(self) -> float:
        """The logarithm of the variance that a judgement counts in, apart from any law."""
        return 2 * math.log(self.scale) - math.log(self.profile.mean)

    def set_dependence(self, dependence: Dependence) -> None:
        """Noise in proportion to the signal is turned into steady noise."""
        self.dependence = dependence
        if dependence.kind == "proportional":
            self.values = Stabiliser.forward(self.values, dependence.knee)
            self.scale, self.step = _deviation(self.values), 0.0
        elif dependence.is_count:
            self.set_profile(Profile(counts=dependence))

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
# The noise that like signals share: repeats, wells or sweeps.
#
# Each of them alone leaves its noise in some doubt, and chance would settle that differently for
# each. So all whose own measurements agree with the median judgement take that one.


FEWEST_ALIKE, RAREST = 3, 0.15
"""A noise is shared by at least this many of the signals, and this share of them."""
AGREEMENT, SLACK = 3.0, 0.1
"""Levels agree within so many standard errors, and this much more in their logarithms."""
BAND_SLACK = 1.0
"""No band's logarithm moves further. Signals can agree in their hiss, and in nothing below it."""
AROUND = 2
"""Levels within so many times that distance show how much they scatter."""
OPPOSED = 0.8
"""Beliefs that differ by this much are both sure, and of opposite things."""
FADING = 0.7
"""From this share of the way to disagreement on, a signal keeps ever more of its own judgement."""
Judged = list[tuple[PartialModel, Judgement]]


class SharedNoise(NamedTuple):
    """A `judgement` of variances whose logarithms count from `unit`, under a `dependence`.

    Each signal keeps the share `own_share` of its own judgement, or more if that nearly disagrees.
    """

    dependence: Dependence
    judgement: Judgement
    unit: float
    own_share: float

    def judgement_of(self, draft: PartialModel, own: Judgement) -> Judgement | None:
        """This one in the units of the draft; None if its `own` judgement disagrees."""
        if abs(shift := self.unit - draft.unit) > -math.log(NEGLIGIBLE**4):
            return None
        shared = self.judgement.shifted(shift)
        colour = weight_of(shared.colored)
        ratios = own.band_levels(colour) - shared.band_levels(colour)
        error = math.hypot(shared.white_error, colour * SPECTRUM_ERROR)
        distance = max(
            math.sqrt(np.mean(ratios**2)) / (AGREEMENT * error + SLACK),
            abs(own.colored - shared.colored) / OPPOSED,
            abs(own.varying - shared.varying) / OPPOSED,
        )
        if distance >= 1:
            return None
        share = max(self.own_share, (distance - FADING) / (1 - FADING))
        joined = shared.toward(own, share)
        bands = joined.bands.clip(own.bands - BAND_SLACK, own.bands + BAND_SLACK)
        return joined._replace(floor=own.floor, bands=bands)


def find_shared_noises(sources: Sequence[NoisyExcerpt], part: str) -> tuple[SharedNoise, ...]:
    """Each noise that several of the sources have, the commonest first."""
    drafts = [_draft_of(source) for source in sources]
    dependences = _dependences(drafts, part, are_alike=True)
    fewest, found = max(FEWEST_ALIKE, RAREST * len(drafts)), []
    for kind in KINDS:
        numbers = [number for number, each in enumerate(dependences) if each.kind == kind]
        if len(numbers) < max(fewest, 2 * RAREST * len(drafts)):  # which chance might give
            continue
        gains, knees = np.array([dependences[number][1:] for number in numbers]).T
        law = Dependence(kind, median(gains), median(knees))
        judged = _judged_under(law, [drafts[number] for number in numbers])
        levels = _levels(judged)
        while len(judged) >= fewest:
            noise = _commonest(law, judged, levels)
            others = [pair for pair in judged if not noise.judgement_of(*pair)]
            if len(judged) - len(others) < fewest:
                break
            if kind != "none" or noise.own_share < 1 / 2:  # else the levels only lie side by side
                found.append((len(judged) - len(others), noise))
            judged = others
    return tuple(noise for _, noise in sorted(found, key=lambda pair: -pair[0]))


def _levels(judged: Judged) -> Floats:
    return np.array([draft.unit + math.log(own.white) for draft, own in judged])


def _commonest(law: Dependence, judged: Judged, all_levels: Floats) -> SharedNoise:
    """The median judgement of the largest group that has about one level."""
    levels, error = _levels(judged), median(np.array([own.white_error for _, own in judged]))
    reach = AGREEMENT * error + SLACK
    centre = levels[(np.abs(levels - levels[:, None]) < reach).sum(axis=1).argmax()]
    members = [judged[number] for number in np.flatnonzero(np.abs(levels - centre) < reach)]
    # The judgements are shrunk together as far as chance explains their scatter (James and Stein).
    around = all_levels[np.abs(all_levels - centre) < AROUND * reach]
    by_chance = error**2 * (1 + 2 * math.sqrt(2 / len(around)))
    own_share = 1 - by_chance / max(float(around.var()), by_chance)
    unit = members[0][0].unit
    figures = zip(*(own.shifted(draft.unit - unit) for draft, own in members), strict=True)
    middle = Judgement(*(np.sort(each, axis=0)[len(each) // 2] for each in figures))
    weights = middle.octave_weights / middle.octave_weights.sum()
    return SharedNoise(law, middle._replace(octave_weights=weights), unit, own_share)


def _joined(drafts: list[PartialModel]) -> dict[int, tuple[PartialModel, Judgement]]:
    """For each draft that agrees with one of its like noises, by its number: both together."""
    joined: dict[int, tuple[PartialModel, Judgement]] = {}
    noises = {id(noise): noise for draft in drafts for noise in draft.source.like}
    for noise in noises.values():
        numbers = [
            number
            for number, draft in enumerate(drafts)
            if number not in joined
            and any(noise is each for each in draft.source.like)
            and noise.dependence.may_hold_for(draft.values)
        ]
        judged = _judged_under(noise.dependence, [drafts[number] for number in numbers])
        for number, (draft, own) in zip(numbers, judged, strict=True):
            if shared := noise.judgement_of(draft, own):
                joined[number] = draft, shared
    return joined


def _judged_under(dependence: Dependence, drafts: list[PartialModel]) -> Judged:
    copies = [replace(draft) for draft in drafts]
    for draft in copies:
        draft.set_dependence(dependence)
    return [*zip(copies, _by_length(_judge, copies), strict=True)]


def _contrasts(signals: Floats) -> Floats:
    """Each row less as much of the mean of the others as explains its fine detail.

    The flanks of a narrow peak pass for noise in one spectrum, but not in what sets it apart.
    """
    centred = signals - signals.mean(axis=1, keepdims=True)
    sizes = np.abs(np.diff(centred, 2)).mean(axis=1, keepdims=True) + np.finfo(float).tiny
    rows = centred / sizes
    others = (rows.sum(axis=0) - rows) / (len(rows) - 1)
    ours, theirs = np.diff(rows, 2), np.diff(others, 2)
    shares = np.sum(ours * theirs, axis=1) / (np.sum(theirs * theirs, axis=1) + NEGLIGIBLE)
    added_noise = np.sqrt(1 + shares**2 / (len(rows) - 1))
    return np.asarray((rows - shares[:, None] * others) * (sizes / added_noise[:, None]))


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
EMPTIED = 0.15
"""A codec may have emptied this share of the frequencies. The quietest others show the hiss."""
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
    if part == "auto" and draft.source.is_brief:
        spectrum = np.minimum(spectrum, ranked(spectrum, int(EMPTIED * len(spectrum))))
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
    if part == "white" or (part == "auto" and draft.source.is_brief):
        # If the level changes all the same, the quiet parts must not lose signal.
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
    if judgement.random_floor < 0.5:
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
