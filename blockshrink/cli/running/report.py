"""`--report`: figures as JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from blockshrink.cli.running.delivery import deliver, drafted
from blockshrink.cli.running.privacy import EVERYONE, Audience

Line = dict[str, Any]


@contextmanager
def reporting(path: Path | None, audience: Audience = EVERYONE) -> Iterator[list[Line]]:
    """A list to add lines to. They are written at the end, also after a failure or Ctrl-C."""
    lines: list[Line] = []
    if path is None:
        yield lines
        return
    with drafted(path, audience) as draft:  # made first, so that a bad path fails before the work
        try:
            yield lines
        except BaseException:
            if lines:
                draft.path.write_bytes(encoded(lines))
                deliver([draft])
            raise
        draft.path.write_bytes(encoded(lines))
        deliver([draft])


def encoded(lines: Iterable[Line]) -> bytes:
    return "".join(json.dumps(_finite(line)) + "\n" for line in lines).encode()


def decoded(content: bytes) -> Iterator[Line]:
    """The lines that are whole. A run that was killed may have left part of one."""
    for text in content.splitlines():
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict):
            yield line


def _finite(value: Any) -> Any:
    """With null for each infinity or NaN, which JSON lacks. A huge error's square may be one."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
