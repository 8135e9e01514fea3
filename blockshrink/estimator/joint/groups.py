"""Which channels can be denoised together."""

import zlib
from collections import defaultdict

import numpy as np

from blockshrink.arrays import Samples
from blockshrink.estimator.fitting import FittedChannel
from blockshrink.estimator.windows import WINDOW

MOST_SAMPLES = 2**20
"""In one window of each of a group's channels. This bounds the memory."""
MOST_CHANNELS = 256
"""The time grows with the cube of a group's size, and the gain hardly at all beyond this."""


def joint_groups(fitted: list[FittedChannel]) -> list[list[int]]:
    """The numbers of the channels that line up sample by sample. Large groups are split evenly."""
    alike: dict[object, list[int]] = defaultdict(list)
    for number, each in enumerate(fitted):
        channel = each.original
        alike[len(channel), channel.breaks, channel.rate].append(number)

    groups = []
    for numbers in alike.values():
        length = min(max(map(len, fitted[numbers[0]].original.segments())), WINDOW)
        largest = min(MOST_SAMPLES // max(length, 1), MOST_CHANNELS)
        for same in _by_times({number: fitted[number].original.times for number in numbers}):
            groups += [part.tolist() for part in np.array_split(same, -(-len(same) // largest))]
    return groups


def _by_times(times: dict[int, Samples | None]) -> list[list[int]]:
    """The keys whose times are equal. Most channels share one axis, which then is not read."""
    axes = {id(axis): axis for axis in times.values()}
    if len(axes) == 1:
        return [list(times)]
    checksums = {key: None if axis is None else _checksum(axis) for key, axis in axes.items()}
    groups = defaultdict(list)
    for number, axis in times.items():
        groups[checksums[id(axis)]].append(number)
    return list(groups.values())


def _checksum(times: Samples) -> int:
    checksum = 0
    for start in range(0, len(times), WINDOW):
        checksum = zlib.crc32(np.asarray(times[start : start + WINDOW], float).tobytes(), checksum)
    return checksum
