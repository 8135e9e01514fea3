"""The one denoising path: from windows and their channels' models to chunks.

Files, arrays and live input all come through `apply`.
"""

from collections.abc import Sequence
from dataclasses import replace

from blockshrink.blending.methods import Method
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.finishing import finish, kept_whole, with_derivative
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import estimate_windows
from blockshrink.estimator.joint import estimate_jointly
from blockshrink.estimator.preparing import prepare
from blockshrink.estimator.promises import (
    Verdict,
    judge,
    restore_stretches,
    with_its_direction,
    within_bounds,
)
from blockshrink.estimator.promises.doubt import UNFOUND
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import Span


def apply(
    work: Sequence[tuple[FittedChannel, Span]],
    method: Method,
    settings: Settings,
    *,
    threads: int | None = 1,
    may_retry: bool = True,
) -> list[Chunk]:
    """Denoise one window of each channel in `work`, and return a chunk of all that it reads.

    The windows are independent of each other, unless `settings.joint` is set. Then they must
    cover the same indices of different channels. A window that proves to hold far less noise than
    was claimed is denoised again at that level, if it `may_retry`, and is otherwise kept whole.
    """
    prepared = [prepare(fitted, span, settings) for fitted, span in work]
    scaled = [each.scaled for each in prepared if each.scaled]
    inner = all(span.is_inner for _, span in work)
    estimates = estimate_windows(scaled, method, inner=inner, threads=threads)
    if settings.joint and len(scaled) > 1:
        estimates = estimate_jointly(scaled, estimates, method, inner=inner, threads=threads)
    if method.blended:  # a named rule stays the paper's
        estimates = restore_stretches(scaled, estimates)

    chunks, remaining = [], iter(estimates)
    for each, (fitted, span) in zip(prepared, work, strict=True):
        blended, verdict = next(remaining) if each.scaled else None, Verdict()
        chunk = finish(each, blended, settings)
        if method.blended and each.scaled and blended:
            verdict = judge(fitted, each.scaled, blended, chunk, settings)
        if verdict.level < 1 and may_retry:
            quieter = replace(fitted, noise=fitted.noise.lowered(verdict.level))
            (again,) = apply([(quieter, span)], method, settings, may_retry=False)
            if again.treated:
                spared = 1 - verdict.level if verdict.doubt == UNFOUND else 0.0
                chunks.append(replace(again.in_units(verdict.level), spared=spared))
                continue
        if verdict.doubt:
            chunk = kept_whole(chunk, fitted, settings, doubt=verdict.doubt)
        if method.blended:
            chunk = within_bounds(chunk, fitted.noise, settings)
        if settings.derivative:
            chunk = with_derivative(chunk, each, None if verdict.doubt else blended, settings)
        if settings.derivative == 1 and method.blended and len(chunk.original):
            chunk = with_its_direction(chunk, each.window.times)
        chunks.append(chunk)
    return chunks
