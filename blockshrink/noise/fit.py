"""Fit the parts of the noise model, to many signals at once.

The variance of the noise is its spectrum, times its level over time, times its dependence on the
signal. The dependence is fitted first, then the level, and then the spectrum of what remains.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from blockshrink.errors import DataError
from blockshrink.noise.assembly import assemble
from blockshrink.noise.dependence import Dependence, find_dependence
from blockshrink.noise.draft import Draft, Source, draft_of
from blockshrink.noise.features import measure
from blockshrink.noise.judgement import Judgement, judge, weight_of
from blockshrink.noise.level import LevelOverTime, loud_samples
from blockshrink.noise.model import NoiseModel
from blockshrink.noise.profile import Profile

Found = TypeVar("Found")


def fit_noise(sources: Sequence[Source], part: str = "auto") -> list[NoiseModel]:
    """The noise of each source.

    `part` names a part that the user knows to be there, or is "white" to leave all of them out.
    """
    drafts = [draft_of(source) for source in sources]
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
    return [assemble(*pair, part) for pair in zip(drafts, judgements, strict=True)]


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
            draft.stabilise()
        elif dependence.kind != "none":
            draft.set_profile(Profile(counts=dependence))


def _judge(drafts: list[Draft]) -> list[Judgement]:
    signals = np.array([draft.values[draft.measured] for draft in drafts])
    scales = np.array([draft.scale for draft in drafts])
    signals = (signals - signals.mean(axis=1, keepdims=True)) / scales[:, None]
    known = [each.variances[each.measured] for each in drafts if each.variances is not None]
    profiles = np.array(known, np.float32) if known else None
    steps = np.array([draft.step for draft in drafts]) / scales
    return judge(measure(signals.astype(np.float32), steps, profiles))
