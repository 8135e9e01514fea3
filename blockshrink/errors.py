"""The two ways in which a request can fail. Messages give the cause, then the remedy."""

import sys


class SettingsError(ValueError):
    """The options make no sense, whatever the data."""


class DataError(ValueError):
    """This signal or file cannot be read, denoised or written as asked."""


def require(holds: bool, fault: str) -> None:
    """Refuse the options, with `fault` as the message, unless the condition `holds`."""
    if not holds:
        raise SettingsError(fault)


def missing_library(subject: str, name: str) -> str:
    """The message for an optional library that the `subject` needs."""
    return (
        f"{subject} needs {name}. Add it with the tool that installed blockshrink: "
        f"`pip install {name}`, `pipx inject blockshrink {name}` or "
        f'`uv pip install --python "{sys.executable}" {name}`'
    )
