"""The one denoising path: from windows and their channels' models to chunks.

Files, arrays and live input all come through `apply`.
"""

from collections.abc import Sequence

from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.events import restore_events
from blockshrink.estimator.finishing import finish
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.irregular import estimate_windows
from blockshrink.estimator.joint import estimate_jointly
from blockshrink.estimator.preparing import prepare
from blockshrink.estimator.scaling import ScaledWindow
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.windows import Span


def apply(
    work: Sequence[tuple[FittedChannel, Span]],
    method: Method,
    settings: Settings,
    *,
    threads: int | None = 1,
) -> list[Chunk]:
    """Denoise one window of each channel in `work`, and return a chunk of all that it reads.

    The windows are independent of each other, unless `settings.joint` is set. Then they must
    cover the same indices of different channels.
    """
    prepared = [prepare(fitted, span, settings) for fitted, span in work]
    scaled = [each.scaled for each in prepared if each.scaled]
    inner = all(span.is_inner for _, span in work)
    estimates = iter(_estimate(scaled, method, settings, inner=inner, threads=threads))
    return [finish(each, next(estimates) if each.scaled else None, settings) for each in prepared]


def _estimate(
    windows: list[ScaledWindow],
    method: Method,
    settings: Settings,
    *,
    inner: bool,
    threads: int | None,
) -> list[Blended]:
    """An estimate for each window: alone, then with its related channels, then with its events."""
    estimates = estimate_windows(windows, method, inner=inner, threads=threads)
    if settings.joint and len(windows) > 1:
        estimates = estimate_jointly(windows, estimates, method, inner=inner, threads=threads)
    if method.blended:
        estimates = restore_events(windows, estimates)
    return estimates
