"""`--across-files`: denoise the signals of many files as if they stood in one.

The files are cut into lots that fit in memory. How they are cut depends on the inputs alone, so the
results do not change with the number of workers, or when a run is resumed.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blockshrink.cli.files import opened
from blockshrink.cli.outcome import Request
from blockshrink.cli.plan import Task
from blockshrink.errors import DataError
from blockshrink.estimator.account import Diagnostics
from blockshrink.estimator.chunk import Chunk
from blockshrink.estimator.fitting import SAMPLED, shared_noises, spread_over
from blockshrink.estimator.joint import MOST_CHANNELS, joint_groups
from blockshrink.estimator.record import Channel
from blockshrink.estimator.resolution import refuse_unfit_width
from blockshrink.estimator.stream import denoise_record
from blockshrink.formats.document import Document
from blockshrink.noise.fit import SharedNoise

LOT_BYTES = 2**24
"""The files of a lot are about this large in all. One of over half that size has no room."""
ALONE = "denoised alone, since it is too large, or unlike the others in its names, length or axis"

Noises = dict[str, tuple[SharedNoise, ...]]
"""Those that are common in each family of signals."""


class Member(NamedTuple):
    """An open file of a lot."""

    task: Task
    document: Document
    channels: list[Channel]


class Denoised(NamedTuple):
    """An open file with the `chunks` and the `diagnostics` of each of its signals."""

    document: Document
    chunks: list[list[Chunk]]
    diagnostics: list[Diagnostics]


def lots_of(tasks: list[Task]) -> list[list[Task]]:
    """The tasks in their order, in lots of about equal size."""
    shares = np.array([max(_size(task) / LOT_BYTES, 1 / MOST_CHANNELS) for task in tasks])
    before, total = np.cumsum(shares) - shares, shares.sum()
    lots = defaultdict(list)
    for task, number in zip(tasks, before * np.ceil(total) / total + 1e-9, strict=True):
        lots[int(number)].append(task)
    return [*lots.values()]


def common_noises(tasks: list[Task], request: Request) -> Noises:
    """The noises in some files from all over the experiment, which serve every lot."""
    count = min(SAMPLED[1], LOT_BYTES // (max(map(_size, tasks)) + 1))
    families = defaultdict(list)
    with ExitStack() as stack:
        for member in _opened(spread_over(tasks, max(count, SAMPLED[0])), request, {}, stack):
            for channel in member.channels:
                families[channel.family].append(channel)
        found = {name: shared_noises(each, request.settings) for name, each in families.items()}
    return {name: noises for name, noises in found.items() if noises}


def denoise_lot(
    tasks: list[Task], request: Request, noises: Noises, jobs: int, stack: ExitStack
) -> dict[Task, Denoised]:
    """The results of those tasks that have their like. Their files stay open as long as `stack`."""
    members = _with_company([*_opened(tasks, request, noises, stack)], request)
    try:
        return _denoised(members, request, jobs)
    except DataError:  # a bad file must not stop the others, and will fail again by itself
        sound = []
        for member in members:
            with suppress(DataError):
                _denoised([member], request, jobs)
                sound.append(member)
        return _denoised(sound, request, jobs)


def _size(task: Task) -> int:
    """In bytes; 0 for what cannot be a member. That includes a pipe, which is read only once."""
    with suppress(OSError):
        if task.source.is_file() and (size := task.source.stat().st_size) <= LOT_BYTES // 2:
            return size
    return 0


def _opened(
    tasks: list[Task], request: Request, noises: Noises, stack: ExitStack
) -> Iterator[Member]:
    """The files that can be denoised. Signals of one name and length are a family."""
    room = LOT_BYTES // 2
    for task in filter(_size, tasks):
        with suppress(DataError, OSError):
            document = stack.enter_context(opened(task.source, request.reading))
            # A packed file can hold far more than its size suggests.
            if (room := room - sum(len(each.samples) for each in document.columns)) < 0:
                return
            families = [repr((s.name, s.group, len(s.samples))) for s in document.signals]
            channels = [
                replace(channel, family=family, like=noises.get(family))
                for channel, family in zip(request.channels_of(document), families, strict=True)
            ]
            if width := request.settings.resolution:
                refuse_unfit_width(channels, width)
            yield Member(task, document, channels)


def _with_company(members: list[Member], request: Request) -> list[Member]:
    """Those with a signal of another's family. For a joint estimate, the two must line up."""
    owners = [number for number, member in enumerate(members) for _ in member.channels]
    channels = [channel for member in members for channel in member.channels]
    by_family = defaultdict(list)
    for number, channel in enumerate(channels):
        by_family[channel.family].append(number)
    groups = joint_groups(channels) if request.settings.joint else by_family.values()
    company = ({owners[number] for number in group} for group in groups)
    kept = {owner for each in company if len(each) > 1 for owner in each}
    return [member for number, member in enumerate(members) if number in kept]


def _denoised(members: list[Member], request: Request, jobs: int) -> dict[Task, Denoised]:
    channels = [channel for member in members for channel in member.channels]
    chunks: list[list[Chunk]] = [[] for _ in channels]
    diagnostics = denoise_record(
        channels, request.settings, lambda number, chunk: chunks[number].append(chunk), jobs=jobs
    )
    results, start = {}, 0
    for task, document, own in members:
        part, start = slice(start, start + len(own)), start + len(own)
        results[task] = Denoised(document, chunks[part], diagnostics[part])
    return results
