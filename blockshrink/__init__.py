"""An automatic denoiser for 1-D signals, built on blockwise James-Stein shrinkage."""

from typing import TYPE_CHECKING

from blockshrink.errors import DataError, SettingsError
from blockshrink.version import __version__

if TYPE_CHECKING:
    from blockshrink.api import Result, denoise

__all__ = ["DataError", "Result", "SettingsError", "__version__", "denoise"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command can set up NumPy's threads before NumPy loads.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from blockshrink import api

    return getattr(api, name)
