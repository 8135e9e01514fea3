"""Denoise a signal of any length, in overlapping pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blockshrink.arrays import CELL, Floats, Samples, round_up
from blockshrink.blending.methods import Method, method_for
from blockshrink.blending.selection import narrow
from blockshrink.estimator.excerpts import noise_excerpt, trial_excerpt
from blockshrink.estimator.piece import SHORTEST, denoise_piece, scale
from blockshrink.estimator.result import Diagnostics, account
from blockshrink.estimator.settings import Settings
from blockshrink.estimator.tally import Tally
from blockshrink.noise import learn
from blockshrink.noise.model import NONE, Noise
from blockshrink.threads import ordered_map

PIECE = 2**16
"""Samples transformed at once. Longer pieces would fall out of the processor's cache."""
WHOLE_PIECE = 2**20
"""The same for blockwise rules, whose blocks depend on the length."""
WORTH_THREADS = 2**14
"""A signal of one piece runs its candidates side by side from this length on."""
OVERLAP = 4096
FADE = 1024
"""Neighbouring pieces overlap by at least `OVERLAP`, and are cross-faded in the middle of that."""
SECTION = 48
"""Pieces that share one selection of candidates."""


class Piece(NamedTuple):
    """The samples that are `read`, those of them that it `owns`, and the method for them."""

    read: range
    owns: range
    method: Method


def denoise_stream(
    samples: Samples,
    put: Callable[[int, Floats], None],
    settings: Settings,
    breaks: Sequence[int] = (),
    jobs: int | None = None,
) -> Diagnostics:
    """Denoise `samples`, handing each finished stretch and its start to `put`, in order.

    Nothing is smoothed across `breaks`, the indices at which the signal starts afresh.
    """
    # Once it has freed a block this large, glibc reuses memory instead of faulting in new pages.
    np.empty(30 * 2**20, np.uint8)
    warnings: list[str] = []
    noise = find_noise(samples, settings, warnings)
    method, strength = method_for(settings), settings.strength
    segments = [range(*ends) for ends in pairwise((0, *breaks, len(samples)))]

    def run(piece: Piece) -> tuple[Piece, Floats, Tally]:
        first = piece.read.start
        values = np.asarray(samples[first : piece.read.stop], float)
        counted = slice(piece.owns.start - first, piece.owns.stop - first)
        threads = jobs if WORTH_THREADS <= len(values) == len(samples) else 1
        return piece, *denoise_piece(values, counted, noise, strength, piece.method, threads)

    select = partial(_select, samples, noise, strength, method, jobs)
    pieces = (piece for segment in segments for piece in _pieces(segment, method, select))
    total, overhang = Tally(), np.empty(0)
    for piece, clean, tally in ordered_map(run, pieces, 1 if len(samples) <= PIECE else jobs):
        total += tally
        start = max(piece.owns.start - FADE // 2, piece.read.start)
        stop = piece.owns.stop - FADE // 2 * (piece.owns.stop < piece.read.stop)
        clean = clean[start - piece.read.start :]
        if len(overhang):
            clean = _cross_fade(overhang, clean)
        overhang = clean[stop - start :][:FADE]
        put(start, clean[: stop - start])
    return account(total, len(samples), noise, settings, warnings)


def find_noise(samples: Samples, settings: Settings, warnings: list[str]) -> Noise:
    """The noise that `settings` give or ask for. Adds to `warnings` if it cannot be had."""
    given = settings.known_noise
    if settings.sigma is not None and settings.noise in ("auto", "white"):
        given = Noise("white", settings.sigma, 0.0, "white, at the level given")
    if given and len(samples) >= SHORTEST:
        return given
    excerpt = noise_excerpt(samples)
    if len(excerpt) < SHORTEST:
        if np.isfinite(samples[: 8 * SHORTEST]).sum() < SHORTEST and len(samples) < 8 * SHORTEST:
            warnings.append(f"too short to judge (under {SHORTEST} values), so left unchanged")
            return replace(NONE, finding="not judged")
        return NONE
    noise = learn(excerpt, settings.noise)
    if settings.noise not in ("auto", noise.name) and noise.sigma:
        warnings.append(f"the {settings.noise} model does not fit, so white noise was assumed")
    return noise if settings.sigma is None else replace(noise, sigma=settings.sigma, error=0.0)


def _pieces(segment: range, method: Method, select: Callable[[range], Method]) -> Iterator[Piece]:
    size = WHOLE_PIECE if method.orthonormal else PIECE
    if len(segment) <= size:
        yield Piece(segment, segment, method)
        return
    # All pieces have the one size that transforms fastest, so they overlap as much as it takes.
    count = -(-(len(segment) - OVERLAP) // (size - OVERLAP))
    starts = np.linspace(segment.start, segment.stop - size, count).astype(int).tolist()
    seams = [round_up((size - (b - a)) // 2, CELL) + b for a, b in pairwise(starts)]
    owned = [range(*ends) for ends in pairwise((segment.start, *seams, segment.stop))]
    sections = -(-count * size // (SECTION * PIECE))
    for section in np.array_split(np.arange(count), min(sections, count)):
        chosen = select(range(starts[section[0]], starts[section[-1]] + size))
        for index in section:
            yield Piece(range(starts[index], starts[index] + size), owned[index], chosen)


def _select(
    samples: Samples, noise: Noise, strength: float, method: Method, jobs: int | None, span: range
) -> Method:
    if len(method.candidates) == 1 or not noise.sigma * strength:
        return method
    scaled = scale(trial_excerpt(samples, span), noise, strength)
    if scaled is None:
        return method
    padded = method.pad(scaled.signal, scaled.variance, inner=True)
    return narrow(method, method.estimates(padded, jobs), padded, len(span))


def _cross_fade(leaving: Floats, arriving: Floats) -> Floats:
    faded = arriving.copy()
    differ = np.flatnonzero(np.isfinite(leaving))
    faded[differ] += (leaving[differ] - faded[differ]) * (1 - (differ + 0.5) / FADE)
    return faded
