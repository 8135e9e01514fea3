"""What `blockshrink.denoise` returns."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from blockshrink.api.layout import Layout
from blockshrink.arrays import Floats
from blockshrink.estimator.account import remarks
from blockshrink.estimator.account.diagnostics import Diagnostics
from blockshrink.text_layout import labelled, tabulated

FIGURES = ("risk", *(field.name for field in fields(Diagnostics)))
ROWS = 12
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
        subjects = self._subjects()
        lines = [f"Result of shape {self.layout.shape}"]
        if len(subjects) == 1:
            facts = remarks.facts_about(subjects[0])
        else:
            lines[0] += f", denoised along axis {self.layout.axis}"
            lines += tabulated(remarks.table_of(subjects[:ROWS]), remarks.ALIGNMENTS)
            if len(subjects) > ROWS:
                lines.append(f"... and {len(subjects) - ROWS:,} more")
            facts = remarks.facts_about_all(subjects)
        lines += labelled((label, remarks.in_python(text)) for label, text in facts)
        return "\n".join(lines)

    def _subjects(self) -> list[remarks.Subject]:
        return [
            remarks.Subject(
                name if name.isprintable() else repr(name),
                found,
                place=self._place(found.largest_change.index) if found.largest_change else "",
            )
            for name, found in zip(self.layout.names(), self.diagnostics, strict=True)
        ]

    def _place(self, index: int) -> str:
        labels = self.layout.labels(self.layout.axis)
        if labels is None:
            return f"index {index}"
        label = labels[index]
        return f"{label:.10g}" if isinstance(label, float) else str(label)
