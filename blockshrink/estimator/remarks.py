"""What became of each signal, in sentences for its owner.

The command's summary and a printed `Result` are both made of these. Options are spelled as on the
command line, and `in_python` respells them. No figure is given that the estimator could not tell.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blockshrink.estimator.account import Diagnostics
from blockshrink.text_layout import number, some_of

MOST_GONE, SOME_GONE = 3.0, 0.5
"""Gains in decibels from which half of the noise's power is gone, and a tenth."""
NOTES_LISTED = 12
DETAILED = 3
"""More signals than this share a table, and have no account each."""
ALIGNMENTS = ">>>><"
"""Of the columns of `table_of`, after the names."""
ORDINALS = {1: "first", 2: "second"}
UNKNOWN = "?"
"""In a table, a figure that could not be told."""


class Subject(NamedTuple):
    """A denoised signal, in its owner's terms.

    Attributes
    ----------
    unit, derivative_unit
        Those of the signal and of the derivative, if one was written. Either may be empty.
    place, axis_name
        Where the largest change is, and what that measures if `place` does not say so itself.
    is_sound
        Whether it comes from a sound file, whose full scale is 1.
    """

    name: str
    diagnostics: Diagnostics
    unit: str = ""
    derivative_unit: str = ""
    place: str = ""
    axis_name: str = ""
    is_sound: bool = False

    @property
    def is_in_decibels(self) -> bool:
        return self.is_sound and self.diagnostics.is_audible and not self.diagnostics.derivative

    def figure(self, value: float, digits: int = 3, *, signed: bool = False) -> str:
        """A level or a change, without the signal's own unit."""
        if self.is_in_decibels and value:
            return f"{20 * math.log10(abs(value)):.0f} dBFS"
        return "+" * (signed and value > 0) + number(value, digits)

    def amount(self, value: float, digits: int = 3, *, signed: bool = False) -> str:
        return f"{self.figure(value, digits, signed=signed)} {self.unit}".rstrip()


class Fact(NamedTuple):
    label: str
    text: str


def facts_about(subject: Subject) -> list[Fact]:
    """The whole account of one signal."""
    found, subjects = subject.diagnostics, [subject]
    removed = [
        *_noise_removed(subject),
        *_hum(subjects, removed=True),
        *_spikes(subjects, removed=True),
    ]
    facts = [Fact("Removed", text) for text in removed or ["nothing"]]
    if found.sigma:
        facts.append(Fact("Kind of noise", found.finding))
    if found.derivative:
        facts.append(Fact("Written", f"the {ORDINALS[found.derivative]} derivative"))
    facts.append(Fact("Error left", "".join(_error_left(subject))))
    if change := found.largest_change:
        place = f"{subject.axis_name} = {subject.place}" if subject.axis_name else subject.place
        text = f"{subject.amount(change.size, signed=True)} at {place}"
        if found.derivative:
            text += ", in the signal before it was differentiated"
        facts.append(Fact("Largest change", text))
    return facts + _weakened(subjects) + _kept(subjects) + _notes(subjects)


def headline(subject: Subject) -> str:
    """The noise and the error left in a few words, for the title of a picture."""
    found = subject.diagnostics
    if not found.sigma:
        return "noise could not be told apart from the signal"
    error, _ = _error_left(subject)
    return f"noise ({found.noise}) of {subject.amount(found.sigma)}; error left: {error}"


def table_of(subjects: Sequence[Subject]) -> list[tuple[str, ...]]:
    """Headings, and a row of figures for each signal."""
    error = "Error left"
    if any(subject.diagnostics.derivative for subject in subjects):
        error = "Derivative's error"
    return [("Signal", "Noise", error, "Gain", "Max change", "at"), *map(_row, subjects)]


def facts_about_all(subjects: Sequence[Subject]) -> list[Fact]:
    """What `table_of` leaves out. Each thing is said once, with the signals that it concerns."""
    kinds = defaultdict(list)
    for subject in subjects:
        if subject.diagnostics.sigma and subject.diagnostics.largest_change:
            kinds[subject.diagnostics.noise].append(subject)
    removed = [f"noise ({kind}){_among(some, subjects, 'from')}" for kind, some in kinds.items()]
    removed += [*_hum(subjects, removed=True), *_spikes(subjects, removed=True)]
    facts = [Fact("Removed", text) for text in removed or ["nothing"]]
    if order := subjects[0].diagnostics.derivative:
        units = some_of(each.derivative_unit for each in subjects if each.derivative_unit)
        text = f"the {ORDINALS[order]} derivative" + (f" ({units})" if units else "")
        facts.append(Fact("Written", f"{text}. Noise, gain and change are the signal's own"))
    return facts + _weakened(subjects) + _kept(subjects) + _notes(subjects)


def in_python(text: str) -> str:
    """The same with each option spelled as an argument of `blockshrink.denoise`."""
    text = re.sub(r"--(noise|remove) ([a-z,]+[a-z])", r'\1="\2"', text)
    text = re.sub(r"--([a-z-]+) (\d[\d.e+-]*\d|\d)", r"--\1=\2", text)
    text = text.replace("--joint", "joint=True").replace("--noise-from FILE", "--noise-from")
    text = text.replace("--column", "--columns").replace("--uncertainty", "--sigma")
    text = re.sub(
        r"(--noise-from|--sigma|--rate|--resolution|--columns|--by)(?![=\w-])", r"\1=", text
    )
    return re.sub(r"--([a-z][a-z-]*)", lambda option: option[1].replace("-", "_"), text)


def _noise_removed(subject: Subject) -> Iterator[str]:
    found = subject.diagnostics
    if not (found.sigma and found.largest_change and found.residual):
        return
    noise = f"noise of {subject.amount(found.sigma)}"
    if found.doubtful_noise:
        yield f"some of the noise, which is at least {subject.amount(found.sigma)}"
    elif found.gain >= MOST_GONE:
        yield f"most of the {noise} (a gain of {found.gain:.1f} dB)"
    elif found.gain >= SOME_GONE:
        yield f"some of the {noise} (a gain of {found.gain:.1f} dB)"
    else:
        yield f"hardly any of the {noise}"


def _error_bound(found: Diagnostics) -> float | None:
    """The error if all that was kept in doubt is noise. None if even that cannot be told."""
    if found.doubtful_noise and not found.derivative:
        return (
            math.hypot(found.rms_error, found.doubtful_noise.sigma)
            if found.sigma
            else max(found.rms_error, found.doubtful_noise.sigma)
        )
    return None


def _error_left(subject: Subject) -> tuple[str, str]:
    """The error in a few words, and the words that qualify it."""
    found = subject.diagnostics
    if bound := _error_bound(found):
        return f"up to {subject.amount(bound, 2)}", ", if all that is in doubt is noise"
    if found.doubtful_noise or not found.sigma:
        return "not known", ""
    if found.derivative:
        error = f"{number(found.rms_error, 2)} {subject.derivative_unit}".rstrip()
        return f"about {error} in the derivative", ""
    error = f"about {subject.amount(found.rms_error, 2)}"
    if found.gain < SOME_GONE:
        return error, ", plus any noise that looks like signal"
    return error, " at a typical sample"


def _row(subject: Subject) -> tuple[str, ...]:
    found = subject.diagnostics
    noise = subject.figure(found.sigma) if found.sigma else UNKNOWN
    error = gain = UNKNOWN
    if bound := _error_bound(found):
        error = f"up to {subject.figure(bound, 2)}"
    elif found.sigma and not found.doubtful_noise:
        error, gain = subject.figure(found.rms_error, 2), f"{found.gain:.1f} dB"
    largest = found.largest_change
    change = subject.figure(largest.size, signed=True) if largest else "none"
    name = f"{subject.name} ({subject.unit})" if subject.unit else subject.name
    return name, noise, error, gain, change, subject.place


def _weakened(subjects: Sequence[Subject]) -> list[Fact]:
    """Below what size peaks come out low. For several signals, the median in their own noise."""
    concerned = [each for each in subjects if each.diagnostics.weakened and each.diagnostics.sigma]
    if not concerned:
        return []
    found = concerned[0].diagnostics
    (narrow, high), *wider = found.weakened
    if len(subjects) == 1 and not found.noise_varies:
        text = f"under {subjects[0].amount(high, 2)} if {narrow:g} samples wide"
        text += "".join(f", or {number(height, 2)} if {width:g}" for width, height in wider)
    else:
        ratios = sorted(
            each.diagnostics.weakened[0][1] / each.diagnostics.sigma for each in concerned
        )
        noise = "local noise" if any(s.diagnostics.noise_varies for s in concerned) else "noise"
        text = f"under {ratios[len(ratios) // 2]:.2g}x the {noise} if {narrow:g} samples wide"
    remedy = "" if found.resolution else "; see --resolution"
    return [Fact("Weakened peaks", text + remedy)]


def _kept(subjects: Sequence[Subject]) -> list[Fact]:
    """What is still in the output, each with the option that removes it."""
    facts = [
        Fact("Kept", f"{hum}; --remove hum removes it") for hum in _hum(subjects, removed=False)
    ]
    for spikes in _spikes(subjects, removed=False):
        pronoun = "it" if spikes.startswith("1 ") else "them"
        facts.append(Fact("Kept", f"{spikes}; --remove spikes removes {pronoun}"))

    sizes_by_option: dict[str, list[tuple[float, Subject]]] = defaultdict(list)
    for subject in subjects:
        if doubt := subject.diagnostics.doubtful_noise:
            sizes_by_option[doubt.option].append((doubt.sigma, subject))
    for option, sizes in list(sizes_by_option.items())[:NOTES_LISTED]:
        where = _among([subject for _, subject in sizes], subjects, "in")
        text = f"variation of {_largest(sizes)}{where}, which may be noise or signal"
        facts.append(Fact("Kept in doubt", f"{text}; {_remedy(option)}"))
    return facts


def _remedy(option: str) -> str:
    if option.startswith("--noise-from"):
        return "--noise-from removes it, given a recording of the noise alone"
    if option.startswith("--noise "):  # a doubt about the model, and not about stated errors
        return f"{option} removes it. If you can record the noise alone, --noise-from settles this"
    return f"{option} removes it"


def _hum(subjects: Sequence[Subject], *, removed: bool) -> Iterator[str]:
    """A phrase for each frequency of the hum that was `removed`, or else of that which was kept."""
    sizes_by_frequency: dict[str, list[tuple[float, Subject]]] = defaultdict(list)
    for subject in subjects:
        if (hum := subject.diagnostics.hum) and hum.removed == removed:
            digits = 4 if len(subjects) == 1 else 2  # so that signals with one hum share a phrase
            sizes_by_frequency[number(hum.frequency, digits)].append((hum.rms, subject))
    for frequency, sizes in sizes_by_frequency.items():
        where = _among([subject for _, subject in sizes], subjects, "from" if removed else "in")
        yield f"{frequency} Hz hum of {_largest(sizes)}{where}"


def _spikes(subjects: Sequence[Subject], *, removed: bool) -> Iterator[str]:
    """A phrase for the spikes that were `removed`, or else for those that were kept, if any."""
    count, spiky = 0, []
    for subject in subjects:
        if (spikes := subject.diagnostics.spikes) and spikes.removed == removed:
            count += spikes.count
            spiky.append(subject)
    if count:
        where = _among(spiky, subjects, "from" if removed else "in")
        yield f"{count:,} {'spike' if count == 1 else 'spikes'}{where}"


def _largest(sizes: list[tuple[float, Subject]]) -> str:
    size, subject = max(sizes, key=lambda pair: pair[0])
    if len(sizes) == 1:
        return subject.amount(size)
    whose = f" ({subject.name})" if len({each.unit for _, each in sizes}) > 1 else ""
    return f"up to {subject.amount(size)}{whose}"


def _among(some: Sequence[Subject], subjects: Sequence[Subject], preposition: str) -> str:
    """Words that say which of the `subjects` are meant; none if there is only one."""
    if len(subjects) == 1:
        return ""
    if len(some) == len(subjects):
        return f" {preposition} every signal"
    return f" {preposition} {some_of(subject.name for subject in some)}"


def _notes(subjects: Sequence[Subject]) -> list[Fact]:
    concerned = defaultdict(list)
    for subject in subjects:
        for note in dict.fromkeys(_notes_on(subject, with_counts=len(subjects) == 1)):
            concerned[note].append(subject)
    notes = [
        note if len(some) == len(subjects) else f"{some_of(each.name for each in some)}: {note}"
        for note, some in list(concerned.items())[:NOTES_LISTED]
    ]
    if len(concerned) > NOTES_LISTED:
        notes.append(f"and {len(concerned) - NOTES_LISTED:,} more notes")
    return [Fact("Note", note) for note in notes]


def _notes_on(subject: Subject, *, with_counts: bool) -> Iterator[str]:
    found = subject.diagnostics
    if not (found.sigma or found.doubtful_noise or found.warnings):
        yield (
            "noise could not be told apart from the signal. If there is some, give its level "
            "with --sigma, or a sample of it with --noise-from"
        )
    if found.missing:
        count = f" ({found.missing:,})" if with_counts else ""
        yield f"missing values{count} were left as they are"
    yield from found.warnings
    if found.residual:
        yield from found.residual.advice
