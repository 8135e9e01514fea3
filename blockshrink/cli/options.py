"""Options that several commands share."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from blockshrink.blending.methods import BASES, BASIS_HELP, BOUNDARIES, RULES
from blockshrink.cli.noise_sample import NoiseSource, parse_range
from blockshrink.errors import DataError, SettingsError, require
from blockshrink.estimator.settings import NOISES, REMOVABLE, Settings
from blockshrink.formats import FORMATS
from blockshrink.formats.document import Reading

DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "spaces": " ",
    "comma": ",",
    "semicolon": ";",
}


def option(
    panel: str | None,
    text: str,
    *names: str,
    metavar: str | None = None,
    complete: Callable[[str], list[str]] | None = None,
    **more: Any,
) -> Any:
    """An option, with its help `text` under the heading `panel`.

    Without `names`, it is named after its parameter. `complete` serves shell completion.
    """
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, autocompletion=complete, **more
    )


def one_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    """Completes an option that takes one of the `choices`."""

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return complete


def some_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    """Completes the last item of an option that takes several of the `choices`, with commas."""

    def complete(incomplete: str) -> list[str]:
        *given, last = incomplete.split(",")
        offered = (choice for choice in one_of(choices)(last) if choice not in given)
        return [",".join([*given, choice]) for choice in offered]

    return complete


Derivative = Annotated[
    int,
    option(
        "Output",
        "The first or second derivative, in place of the signal.",
        metavar="N",
        min=0,
        max=2,
        show_default=False,
    ),
]
Strength = Annotated[
    float, option("Method", "Multiplies the noise level; 0 changes nothing.", metavar="S")
]
Resolution = Annotated[
    float | None, option("Method", "Keep all that is this wide, however faint.", metavar="W")
]
Reduce = Annotated[
    float | None, option("Method", "Turn the noise down by at most this much.", metavar="DB")
]
Basis = Annotated[str, option("Method", f"{BASIS_HELP}.", metavar="NAME", complete=one_of(BASES))]
Rule = Annotated[
    str, option("Method", f"{', '.join(RULES)}.", metavar="NAME", complete=one_of(RULES))
]
Base = Annotated[
    float | None, option("Method", "Growth of geometric blocks; default 1 + 1/ln n.", metavar="B")
]
BlockLength = Annotated[
    int | None, option("Method", "For the rules blockjs and sliding.", metavar="L")
]
Joint = Annotated[bool, option("Method", "Denoise a file's signals together.", "--joint")]
Remove = Annotated[
    list[str] | None,
    option(
        "Noise",
        "Also remove hum, spikes or hum,spikes.",
        metavar="WHAT",
        complete=some_of(REMOVABLE),
    ),
]
HumFrequency = Annotated[
    float | None, option("Noise", "The hum's fundamental; default: 50 or 60.", metavar="HZ")
]
NoiseFrom = Annotated[
    Path | None, option("Noise", "A recording of the noise alone.", metavar="FILE")
]
NoiseRange = Annotated[
    str | None, option("Noise", "A stretch of noise alone: 0:500 or 0s:1.5s.", metavar="A:B")
]
Rate = Annotated[
    float | None, option("Input", "Samples per second, if the file does not say.", metavar="HZ")
]
Times = Annotated[
    str | None, option("Input", "The axis: time, wavelength or the like.", metavar="COLUMN")
]
Boundary = Annotated[
    str,
    option(
        "Method",
        "reflect, or periodic if the end runs on into the start.",
        metavar="KIND",
        complete=one_of(BOUNDARIES),
    ),
]
Sigma = Annotated[float | None, option("Noise", "Its standard deviation, if known.", metavar="S")]
NoiseModel = Annotated[
    str,
    option(
        "Noise",
        "auto, white, colored, varying, counts or quantized.",
        metavar="MODEL",
        complete=one_of(NOISES),
    ),
]
Columns = Annotated[
    list[str] | None,
    option("Input", "Name, or number from 1; repeatable.", "--column", "-c", metavar="COLUMN"),
]
GroupBy = Annotated[
    list[str] | None,
    option(
        "Input", "Rows with the same value form one signal; repeatable.", "--by", metavar="COLUMN"
    ),
]
Uncertainty = Annotated[
    str | None, option("Input", "Holds each sample's standard deviation.", metavar="COLUMN")
]
TimeAxis = Annotated[
    int | None, option("Input", "The axis that time runs along, if it is misjudged.", metavar="N")
]
Missing = Annotated[
    list[str] | None, option("Input", "A value that means no reading; repeatable.", metavar="VALUE")
]
Format = Annotated[
    str | None,
    option(
        "Input",
        f"{', '.join(FORMATS)}.",
        "--format",
        metavar="NAME",
        complete=one_of(FORMATS),
    ),
]
Delimiter = Annotated[str | None, option("Input", "One character, tab or space.", metavar="MARK")]
Decimal = Annotated[str | None, option("Input", "The decimal mark: . or ,", metavar="MARK")]
SkipRows = Annotated[int, option("Input", "Lines to pass through unread.", metavar="N", min=0)]
Encoding = Annotated[str | None, option("Input", "Such as utf-8 or cp1251.", metavar="NAME")]
Report = Annotated[
    Path | None, option("Output", "Write the figures as JSON Lines.", metavar="FILE")
]
Seed = Annotated[int, option(None, "The same seed gives the same noise.", metavar="N", min=0)]
Jobs = Annotated[
    int | None, option("Run", "Cores to use; default: all.", "--jobs", "-j", metavar="N", min=1)
]


Given = Mapping[str, Any]
"""A command's arguments by their names. It may lack those of options that it does not have."""


def settings(given: Given) -> Settings:
    """The options that shape the result, checked."""
    has_sample = given["noise_from"] or given["noise_range"]
    require(
        not has_sample or (given["sigma"] is None and given["noise"] == "auto"),
        "a noise sample sets the level and the model. Drop --sigma and --noise",
    )
    chosen = {field.name: given.get(field.name) for field in fields(Settings)}
    chosen |= {"remove": tuple(dict.fromkeys(listed(given["remove"])))}
    return Settings(**chosen | {"errors": bool(given.get("errors"))})  # type: ignore[arg-type]


def reading(given: Given) -> Reading:
    """The input options, checked."""
    delimiter, decimal, encoding = given["delimiter"], given["decimal"], given["encoding"]
    if (rate := given.get("rate")) is not None and not 0 < rate < math.inf:
        raise SettingsError(f"--rate must be above 0 and finite, not {rate:g}")
    delimiter = DELIMITER_NAMES.get((delimiter or "").lower(), delimiter)
    if delimiter is not None and (
        len(delimiter.encode()) != 1 or delimiter.isalnum() or delimiter in '"\r\n_'
    ):
        raise SettingsError(f"{delimiter!r} is no delimiter. Give one mark, tab or space")
    if decimal not in (None, ".", ","):
        raise SettingsError(f"{decimal!r} is no decimal mark. Give . or ,")
    try:
        b"1234".decode(encoding or "ascii", "replace")  # also fails for codecs that give no text
    except LookupError as error:
        raise SettingsError(f"there is no encoding {encoding!r}. Try utf-8 or cp1252") from error
    return Reading(
        columns=tuple(given["column"] or ()),
        by=tuple(given["by"] or ()),
        times=given["times"],
        uncertainty=given["uncertainty"],
        axis=given["axis"],
        rate=rate,
        missing=tuple(given["missing"] or ()),
        format=format_name(given["kind"]),
        delimiter=delimiter,
        decimal=decimal,
        skip_rows=given["skip_rows"],
        encoding=encoding,
    )


def noise_source(given: Given, reading: Reading) -> NoiseSource:
    """Where the noise is known from. This reads the file of `--noise-from`."""
    quiet_range = parse_range(given["noise_range"]) if given["noise_range"] else None
    source = NoiseSource(quiet_range, rate=reading.rate)
    if not given["noise_from"]:
        return source
    path, companion = Path(given["noise_from"]), for_companion(reading)
    try:
        return source.learned_from(path, companion)
    except DataError:  # one sample may serve all groups, and then has no keys and no axis
        if not (reading.by or reading.times):
            raise
        return source.learned_from(path, replace(companion, by=(), times=None))


def recorded(settings: Settings, reading: Reading, others: dict[str, object]) -> dict[str, object]:
    """The options that shape the output and differ from their defaults, as a report holds them.

    In `others`, which are keyed by the option's name, the default is None.
    """
    given = {name: value for name, value in others.items() if value is not None}
    for choices in (settings, reading):
        for field in fields(choices):
            value = getattr(choices, field.name)
            if value != field.default and field.name != "errors":  # which only adds a file
                name = "column" if field.name == "columns" else field.name.replace("_", "-")
                given[name] = sorted(value) if isinstance(value, tuple) else value
    return given


def for_companion(reading: Reading) -> Reading:
    """How to read a truth or a noise sample, which need not have the input's format or columns."""
    return replace(reading, columns=(), uncertainty=None, format=None, only_noise=True)


def format_name(kind: str | None) -> str | None:
    """The value of `--format`, checked."""
    if kind and kind.lower() not in FORMATS:
        raise SettingsError(f"there is no format {kind!r}. Use {', '.join(FORMATS)}")
    return kind and kind.lower()


def listed(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or given with commas."""
    return [item.strip().lower() for value in values or () for item in value.split(",")]


def sizes(values: list[str] | None, least: int, most: int) -> list[int]:
    """Sample sizes, which may be written like 1e6."""
    fault = f"each size must be a number from {least:,} to {most:,}"
    try:
        found = [int(float(item)) for item in listed(values)]
    except (ValueError, OverflowError) as error:
        raise SettingsError(fault) from error
    require(all(least <= size <= most for size in found), fault)
    return found


# --------------------------------------------------------------------------------------------------
# What a shell offers when Tab is pressed after an option.


def signal_names(incomplete: str) -> list[str]:
    from blockshrink.study.signals import NAMES  # slow to import, so only when it is asked for

    return some_of(NAMES)(incomplete)


def noise_kinds(incomplete: str) -> list[str]:
    from blockshrink.study.signals import NOISES

    return one_of(NOISES)(incomplete)
