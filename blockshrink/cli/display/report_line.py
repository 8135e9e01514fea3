"""What a line of `--report` says about one signal."""

from typing import Any

from blockshrink.cli.running.outcome import Outcome, Treated

FIELDS = ("samples", "missing", "noise", "sigma", "risk", "sure", "sure_error", "basis", "rule")
"""The diagnostics that go into the report as they are."""


def signal_line(signal: Treated, outcome: Outcome) -> dict[str, Any]:
    """Every key of the signal's line but `input` and `output`, which name its files."""
    diagnostics = signal.diagnostics
    return {
        "name": signal.name,
        "column": signal.column,
        **{name: getattr(diagnostics, name) for name in FIELDS},
        "weights": {name: round(share, 3) for name, share in diagnostics.weights.items()},
        "residual": diagnostics.residual and vars(diagnostics.residual),
        "warnings": [*diagnostics.warnings, *outcome.notes],
    }
