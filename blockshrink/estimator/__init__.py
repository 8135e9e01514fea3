"""`denoise`: candidates, blending, risk, gaps and long signals."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blockshrink.arrays import Floats
from blockshrink.errors import DataError
from blockshrink.estimator.result import Result
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.stream import denoise_stream
from blockshrink.noise.sample import from_sample


def denoise(
    signal: ArrayLike,
    *,
    basis: str = "auto",
    rule: str = "auto",
    base: float | None = None,
    block_length: int | None = None,
    boundary: str = "reflect",
    strength: float = 1.0,
    sigma: float | None = None,
    noise: str = "auto",
    noise_from: ArrayLike | None = None,
    breaks: Sequence[int] = (),
    jobs: int | None = None,
) -> Result:
    """Remove the noise from one evenly sampled signal.

    Parameters
    ----------
    signal
        Real values, shape (n,). NaN and infinities mark missing samples, and stay as they are.
    basis, rule
        The transform and the shrinkage rule. By default many are blended by estimated risk.
    base, block_length
        Growth of the blocks of `geometric` and `aligned`; block size of `blockjs` and `sliding`.
    boundary
        "periodic" if the signal's end runs on into its start, otherwise "reflect".
    strength
        Multiplies the noise level: below 1 is gentler, and 0 changes nothing.
    sigma
        The noise's standard deviation, if known.
    noise
        "auto", "white", "colored", "varying", "counts" or "quantized".
    noise_from
        A recording of the noise alone, to learn its level and spectrum from.
    breaks
        Indices at which the signal starts afresh. Nothing is smoothed across them.
    jobs
        Threads for a long signal; one per core by default. The result does not depend on it.

    Returns
    -------
    Result
        The denoised `signal` as float64, the noise level `sigma`, the estimated mean squared
        error `risk`, and diagnostics.

    Examples
    --------
    >>> truth = np.sin(np.linspace(0, 9, 2000))
    >>> result = denoise(truth + np.random.default_rng(0).normal(0, 0.3, 2000))
    >>> round(result.sigma, 1), bool(np.std(result.signal - truth) < 0.04)
    (0.3, True)
    """
    known = None if noise_from is None else from_sample(_as_signal(noise_from))
    settings = Settings(
        basis=basis,
        rule=rule,
        base=base,
        block_length=block_length,
        boundary=boundary,
        strength=strength,
        sigma=sigma,
        noise=noise,
        known_noise=known,
    )
    return denoise_with(_as_signal(signal), settings, breaks, jobs)


def denoise_with(
    values: Floats, settings: Settings, breaks: Sequence[int] = (), jobs: int | None = None
) -> Result:
    """`denoise`, for a signal and settings that are already checked."""
    clean = np.empty(len(values))

    def put(start: int, stretch: Floats) -> None:
        clean[start : start + len(stretch)] = stretch

    inside = sorted({int(index) for index in breaks if 0 < index < len(values)})
    # Matrix products here are small; a second layer of threads only gets in the way.
    with _native_threads().limit(limits=1):
        found = denoise_stream(values, put, settings, inside, jobs)
    return Result(**vars(found), signal=clean)


@cache
def _native_threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _as_signal(signal: ArrayLike) -> Floats:
    values = np.asanyarray(signal)
    if values.dtype.kind not in "fiub":
        remedy = "Denoise .real and .imag" if values.dtype.kind == "c" else "Convert it to numbers"
        raise DataError(f"the signal holds {values.dtype}, not real numbers. {remedy}")
    if values.ndim != 1:
        raise DataError(f"the signal has shape {values.shape}. Pass one row or column at a time")
    floats = values.astype(float, copy=False)
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "filled") else floats)
