"""What `blockshrink.denoise` returns."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from blockshrink.api.layout import Layout
from blockshrink.arrays import Floats
from blockshrink.estimator.diagnostics import Diagnostics
from blockshrink.estimator.remarks import remarks

FIGURES = ("risk", *(field.name for field in fields(Diagnostics)))
SHOWN = 12
"""Signals that are listed when a result is printed."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Denoised signals, and the account of each. `numpy.asarray(result)` is `signal`.

    Each figure of `Diagnostics`, such as `sigma`, `risk` or `noise`, is an attribute too. For
    several signals it is an array with an entry for each, or a Series for a DataFrame.

    Attributes
    ----------
    signal
        The output as float64, with the input's shape and labels.
    error
        The standard error of each value of `signal`, bias included, laid out like it.
    diagnostics
        The account of each signal.
    """

    signal: Any
    error: Any
    diagnostics: tuple[Diagnostics, ...]
    layout: Layout

    def __getattr__(self, name: str) -> Any:
        if name not in FIGURES:
            raise AttributeError(f"a Result has no attribute {name!r}")
        return self.layout.for_each_signal([getattr(each, name) for each in self.diagnostics])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *FIGURES]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.signal, dtype, copy=copy)

    def __repr__(self) -> str:
        named = list(zip(self.layout.names(), self.diagnostics, strict=True))
        rows = [("signal", "noise", "sigma", "error left", "gain")]
        rows += [
            (name, each.noise, f"{each.sigma:.3g}", f"{each.rms_error:.3g}", f"{each.gain:.1f} dB")
            for name, each in named[:SHOWN]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [f"Result of shape {self.layout.shape}, denoised along axis {self.layout.axis}"]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if named[SHOWN:]:
            lines.append(f"... and {len(named) - SHOWN:,} more")
        for name, each in named[:SHOWN]:
            lines += [f"{name}: {remark}" for remark in remarks(each)]
        return "\n".join(lines)
