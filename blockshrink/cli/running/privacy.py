"""Permissions for new files: nothing is more readable than the files that it was made from."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from blockshrink.cli.running.files import STDIN, STREAM

ALL_READ = stat.S_IRGRP | stat.S_IROTH


class Audience(NamedTuple):
    """Who may read a file besides its owner: everyone, the members of one group, or nobody."""

    everyone: bool
    group: int | None = None


EVERYONE, NOBODY = Audience(everyone=True), Audience(everyone=False)


def audience_of(sources: Iterable[Path]) -> Audience:
    """Those who may read every one of the sources."""
    limited = {_audience(source) for source in sources} - {EVERYONE}
    if not limited:
        return EVERYONE
    return limited.pop() if len(limited) == 1 else NOBODY


def create_draft(draft: Path, final: Path, audience: Audience) -> None:
    """Create an empty file that is to become `final`, readable by the `audience` at most.

    If `final` exists, its owner and permissions carry over as far as the audience allows.
    """
    replaced = final.stat() if final.exists() else None
    if replaced:
        final.open("ab").close()  # raises for a write-protected file, which stays protected
    if sys.platform == "win32" or (audience.everyone and not replaced):
        draft.touch(exist_ok=False)
        return

    draft.touch(0o600, exist_ok=False)  # private until it has the right group
    mode = replaced.st_mode & 0o777 if replaced else 0o666 & ~_umask()
    group = replaced.st_gid if replaced and audience.everyone else audience.group
    if group is not None:
        with suppress(OSError):  # only its members may give a file to a group
            os.chown(draft, -1, group)
    if not audience.everyone:
        mode &= ~stat.S_IRWXO
    reaches_others = draft.stat().st_gid != group or _has_access_list(draft)
    if reaches_others and not mode & stat.S_IROTH:
        mode &= ~stat.S_IRWXG
    with suppress(OSError):  # FAT and some network drives have no permissions
        draft.chmod(mode)
        if replaced:
            os.chown(draft, replaced.st_uid, -1)


def _audience(source: Path) -> Audience:
    file = STDIN if source == STREAM else source
    try:
        found = os.stat(file)  # noqa: PTH116 - it may be a descriptor
    except OSError:
        return EVERYONE  # nothing will be made from it
    if found.st_mode & ALL_READ == ALL_READ:
        return EVERYONE
    if source == STREAM and not stat.S_ISREG(found.st_mode):
        return EVERYONE  # a pipe's permissions say nothing about what flows through it
    if found.st_mode & stat.S_IRGRP and not _has_access_list(file):
        return Audience(everyone=False, group=found.st_gid)
    return NOBODY


def _has_access_list(file: Path | int) -> bool:
    """With a POSIX access list, the group's permission bits apply to others than the group."""
    if sys.platform == "linux":
        with suppress(OSError):
            return "system.posix_acl_access" in os.listxattr(file)
    return False


def _umask() -> int:
    umask = os.umask(0o077)  # it can only be read by setting it
    os.umask(umask)
    return umask
