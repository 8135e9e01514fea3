"""Denoise related channels together."""

from blockshrink.blending.methods import Blended, Method
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.scaling import ScaledWindow


def joint_groups(fitted: list[FittedChannel]) -> list[list[int]]:
    """The numbers of the channels that line up sample by sample."""
    groups: dict[object, list[int]] = {}
    for number, each in enumerate(fitted):
        groups.setdefault((len(each.original), each.original.breaks), []).append(number)
    return list(groups.values())


def estimate_jointly(
    windows: list[ScaledWindow],
    apart: list[Blended],
    method: Method,
    *,
    inner: bool,
    threads: int | None,
) -> list[Blended]:
    return apart


def joint_advice(fitted: list[FittedChannel]) -> tuple[str, ...]:
    return ()
