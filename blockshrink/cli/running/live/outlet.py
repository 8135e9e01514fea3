"""Write the output as it comes, so that a reader of the file or the pipe sees it at once."""

from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from blockshrink.cli.running import files
from blockshrink.cli.running.delivery import deliver, drafted, pouring_into
from blockshrink.cli.running.privacy import Audience


class Outlet:
    """Open for as long as `stack` is. An older file at `target` stays until there is output."""

    def __init__(self, target: Path, audience: Audience, stack: ExitStack) -> None:
        self._target, self._stack = target, stack
        self._file: BinaryIO | None = None
        # The draft is made now, so that a bad path fails before anything has been read.
        self._draft = None
        if not files.is_stream(target):
            self._draft = stack.enter_context(drafted(target, audience))

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        with pouring_into(self._target):
            while rest:
                self._file = self._file or self._open()
                rest = rest[self._file.write(rest) :]

    def _open(self) -> BinaryIO:
        if self._draft:
            deliver([self._draft])
        descriptor = files.descriptor_of(self._target)
        outlet = self._target if descriptor is None else descriptor
        return self._stack.enter_context(open(outlet, "wb", 0, closefd=descriptor is None))
