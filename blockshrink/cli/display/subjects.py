"""A file's denoised signals under the names, units and places that their owner knows."""

from collections import Counter

from blockshrink.cli.messages import printable
from blockshrink.cli.running.outcome import Treated
from blockshrink.estimator.account.remarks import Subject
from blockshrink.signals import group_label


def subjects_of(signals: list[Treated]) -> list[Subject]:
    """The subject of each signal, with all of the user's text made safe to show."""
    uses = Counter((signal.name, signal.group) for signal in signals)
    subjects = []
    for signal in signals:
        name = signal.name
        if uses[signal.name, signal.group] > 1:
            name += f" #{signal.column}"
        subjects.append(_subject(name + group_label(signal.group), signal))
    return subjects


def derivative_unit_of(signal: Treated) -> str:
    """Such as `m/s`, or `per s` where the signal's own unit is not known."""
    from blockshrink.roles.names import derivative_unit, split_unit

    order, axis = signal.diagnostics.derivative, signal.axis
    along = axis.unit or ("sample" if axis.name in ("sample", "row") else "")
    if known := derivative_unit(signal.unit or split_unit(signal.name)[1], along, order):
        return known
    squared = " squared" if order == 2 else ""
    return f"{signal.unit} per {along or f'unit of {axis.name}'}{squared}".lstrip()


def _subject(name: str, signal: Treated) -> Subject:
    found, axis = signal.diagnostics, signal.axis
    place = axis_name = ""
    if change := found.largest_change:
        place = axis.place(change.index, change.position)
        if change.position is not None and not axis.unit:
            axis_name = axis.name
    return Subject(
        name=printable(name),
        diagnostics=found,
        unit=printable(signal.unit),
        derivative_unit=printable(derivative_unit_of(signal)) if found.derivative else "",
        place=printable(place),
        axis_name=printable(axis_name),
    )
