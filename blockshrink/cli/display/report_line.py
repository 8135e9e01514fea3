"""What a line of `--report` says about one signal. The reference describes each key."""

from dataclasses import asdict
from typing import Any

from blockshrink.cli.display.axis_label import AxisLabel
from blockshrink.cli.running.outcome import Outcome, Treated

FIELDS = ("samples", "missing", "noise", "sigma", "risk", "sure", "sure_error", "basis", "rule")
"""The diagnostics that go into the report as they are."""


def signal_line(signal: Treated, outcome: Outcome) -> dict[str, Any]:
    """Every key of the signal's line but `input` and `output`, which name its files."""
    found = signal.diagnostics
    return {
        "name": signal.name,
        "column": signal.column,
        "group": dict(signal.group) or None,
        **{name: getattr(found, name) for name in FIELDS},
        "weights": {name: round(share, 3) for name, share in found.weights.items()},
        "residual": asdict(found.residual) if found.residual else None,
        "hum": asdict(found.hum) if found.hum else None,
        "spikes": _spikes(signal),
        "doubtful_noise": asdict(found.doubtful_noise) if found.doubtful_noise else None,
        "largest_change": _largest_change(signal),
        "warnings": [*found.warnings, *outcome.notes],
    }


def _spikes(signal: Treated) -> dict[str, Any] | None:
    if not (spikes := signal.diagnostics.spikes):
        return None
    positions = signal.spike_positions
    return {
        "count": spikes.count,
        "removed": spikes.removed,
        "indices": spikes.indices,
        "positions": positions and [_position(each, signal.axis) for each in positions],
    }


def _largest_change(signal: Treated) -> dict[str, Any] | None:
    if not (change := signal.diagnostics.largest_change):
        return None
    return asdict(change) | {"position": _position(change.position, signal.axis)}


def _position(position: float | None, axis: AxisLabel) -> float | str | None:
    return axis.date(position) if axis.is_date and position is not None else position
