"""An automatic denoiser for 1-D signals, built on blockwise James-Stein shrinkage."""

from typing import TYPE_CHECKING

from blockshrink.errors import DataError, SettingsError

if TYPE_CHECKING:
    from blockshrink.api import Result, denoise

__version__ = "0.2.0"
__all__ = ["DataError", "Result", "SettingsError", "denoise"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command can set up NumPy's threads before NumPy loads.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from blockshrink import api

    return getattr(api, name)
