"""What `blockshrink.denoise` returns."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from blockshrink.arrays import Floats
from blockshrink.estimator import remarks
from blockshrink.estimator.account import Diagnostics
from blockshrink.text_layout import labelled, tabulated

FIGURES = ("risk", *(field.name for field in fields(Diagnostics)))
ROWS = 12
"""Signals that are listed when a result is printed."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Denoised signals, and the account of each. `numpy.asarray(result)` is `signal`.

    Each figure of `Diagnostics`, such as `sigma`, `risk` or `noise`, is an attribute too. For
    several signals it has an entry for each: as an array, as a Series for pandas, and as a
    dictionary for other tables.

    Attributes
    ----------
    signal
        The output in the input's type, with its shape, labels, mask and unit.
    error
        The standard error of each value of `signal`, bias included, laid out like it.
    left_alone
        Why each of a table's other columns was not denoised, by its name.
    """

    signal: Any
    error: Any
    left_alone: dict[str, str]
    _subjects: list[remarks.Subject]
    _arrange: Callable[[list[Any]], Any]
    _shape: tuple[int, ...]
    _axis: int

    @property
    def diagnostics(self) -> tuple[Diagnostics, ...]:
        """The account of each signal."""
        return tuple(subject.diagnostics for subject in self._subjects)

    def __getattr__(self, name: str) -> Any:
        if name not in FIGURES:
            raise AttributeError(f"a Result has no attribute {name!r}")
        return self._arrange([getattr(each, name) for each in self.diagnostics])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *FIGURES]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.signal, dtype, copy=copy)

    def __repr__(self) -> str:
        subjects = self._subjects
        lines = [f"Result of shape {self._shape}"]
        facts = []
        if len(subjects) == 1:
            facts = list(remarks.facts_about(subjects[0]))
        elif subjects:
            lines[0] += f", denoised along axis {self._axis}"
            lines += tabulated(remarks.table_of(subjects[:ROWS]), remarks.ALIGNMENTS)
            if len(subjects) > ROWS:
                lines.append(f"... and {len(subjects) - ROWS:,} more")
            facts = list(remarks.facts_about_all(subjects))
        if spared := [f"{name} ({why})" for name, why in self.left_alone.items()]:
            more = f" and {len(spared) - ROWS:,} more" if len(spared) > ROWS else ""
            facts.append(remarks.Fact("Left alone", ", ".join(spared[:ROWS]) + more))
        lines += labelled((label, remarks.in_python(text)) for label, text in facts)
        return "\n".join(lines)
