"""Denoise a record whose output fits in memory."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from blockshrink.arrays import Floats
from blockshrink.estimator.account.diagnostics import Diagnostics
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.record import Channel
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_record


class Denoised(NamedTuple):
    """One channel's output, and its standard errors if they were asked for; shape (n,)."""

    values: Floats
    errors: Floats | None
    diagnostics: Diagnostics


def denoise_in_memory(
    channels: Sequence[Channel], settings: Settings, *, jobs: int | None = None
) -> list[Denoised]:
    values = [np.empty(len(channel)) for channel in channels]
    errors = [np.empty(len(channel)) if settings.errors else None for channel in channels]

    def write(number: int, chunk: Chunk) -> None:
        place = slice(chunk.start, chunk.start + len(chunk.values))
        values[number][place] = chunk.values
        if (own_errors := errors[number]) is not None:
            own_errors[place] = chunk.errors

    # Matrix products here are small; a second layer of threads only gets in the way.
    with _native_threads().limit(limits=1):
        diagnostics = denoise_record(channels, settings, write, jobs=jobs)
    return [Denoised(*parts) for parts in zip(values, errors, diagnostics, strict=True)]


@cache
def _native_threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
