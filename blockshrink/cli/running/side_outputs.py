"""`--residual` and `--errors` replace only what an earlier run on the same input wrote.

A recording of noise has the layout and the character of a residual. So the existing file is
compared with the one that has just been drafted to take its place.
"""

import filecmp
import math
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.cli.running.delivery import Draft
from blockshrink.cli.running.files import is_stream, opened
from blockshrink.errors import DataError, SettingsError
from blockshrink.formats.document import BLOCK, Document, Mode, Reading

JUDGED_COLUMNS = 16
BEYOND_CHANCE = 4
"""Unrelated noises agree in sign by this many standard errors once in 30,000 times."""
STRONG_AGREEMENT = 0.5
"""The mean product of signs, where three of four samples agree."""
SAME_SIZE = 10
"""As a rule, other options change the standard errors by less than this factor."""
SMOOTH = 0.1
"""A recording as small as its own errors moves by more than this share of its size at each step."""


def refuse_unless_data(path: Path | None, mode: Mode, reading: Reading) -> None:
    """Refuse, before any work, to replace a file that holds no samples at all."""
    if not (path and _has_content(path)):
        return
    for way in _ways_to_read(reading):
        with suppress(DataError), opened(path, way):
            return
    raise _refusal(path, mode)


def refuse_unless_earlier_version(draft: Draft, mode: Mode, reading: Reading) -> None:
    """Refuse a finished `draft` of a residual or of errors that would replace something else."""
    old = draft.target
    if not _has_content(old) or filecmp.cmp(old, draft.path, shallow=False):
        return
    for way in _ways_to_read(reading):
        with suppress(DataError), opened(old, way) as earlier, opened(draft.path, way) as later:
            if _layout(earlier) == _layout(later) and _values_match(earlier, later, mode):
                return
    raise _refusal(old, mode)


def _has_content(path: Path) -> bool:
    return not is_stream(path) and path.exists() and path.stat().st_size > 0


def _ways_to_read(reading: Reading) -> list[Reading]:
    """A side output is laid out like the input, perhaps with other names, or it was converted."""
    like_input = replace(reading, columns=(), uncertainty=None, only_noise=True)
    return list(dict.fromkeys([like_input, Reading(only_noise=True)]))


def _refusal(path: Path, mode: Mode) -> SettingsError:
    return SettingsError(
        f"--{mode} would replace {path}, which does not look like the {mode} of this input. "
        "Give another name, or --force to replace it"
    )


def _layout(document: Document) -> object:
    columns = [(each.name, each.group, len(each.samples)) for each in document.columns]
    return document.format, document.rate, columns


def _values_match(earlier: Document, later: Document, mode: Mode) -> bool:
    """Whether most of the columns that differ at all are versions of each other."""
    are_versions = _are_same_errors if mode == "errors" else _are_same_noise
    pairs = (
        np.array([old.samples[:BLOCK], new.samples[:BLOCK]], float)
        for old, new in zip(earlier.columns, later.columns, strict=True)
    )
    differing = (pair for pair in pairs if not np.array_equal(pair[0], pair[1], equal_nan=True))
    verdicts = []
    for pair in islice(differing, JUDGED_COLUMNS):
        present = pair[:, np.isfinite(pair).all(axis=0)]
        scale = np.abs(present).max(initial=0) or 1
        verdicts.append(present.shape[1] > 1 and are_versions(*(present / scale)))
    return 2 * sum(verdicts) > len(verdicts)


def _are_same_noise(old: Floats, new: Floats) -> bool:
    """A sign test, which a few removed spikes do not sway.

    Weak agreement is enough if the old residual is the smaller, as it is before hum is removed
    too. A larger one may be a copy of the input, which also holds that noise.
    """
    if not old.any():  # nothing was removed, so nothing can be lost
        return True
    products = np.sign(old) * np.sign(new)
    count = int(np.count_nonzero(products)) or 1
    agreement = products.sum() / count
    if agreement < BEYOND_CHANCE / math.sqrt(count):
        return False
    return bool(agreement >= STRONG_AGREEMENT or old @ old <= new @ new)


def _are_same_errors(old: Floats, new: Floats) -> bool:
    """Whether the old values are never negative, and about as large and as smooth as the new."""
    if not old.any():
        return True
    if old.min() < 0 or not new.mean() / SAME_SIZE < old.mean() < new.mean() * SAME_SIZE:
        return False
    old_steps, new_steps = (np.abs(np.diff(each)).mean() / each.mean() for each in (old, new))
    return bool(old_steps <= max(SMOOTH, 2 * new_steps))
