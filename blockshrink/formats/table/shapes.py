"""What a cell holds, told from its shape: its bytes with every digit replaced by 0.

A million cells have a few dozen shapes, so each shape is parsed once, and gives the weights that
turn the digits of all its cells into numbers.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Final

import numpy as np

from blockshrink.arrays import Floats

TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
PADDING = b" \t\r\0\"'\xef\xbb\xbf"
"""What may stand around a cell's content. Some loggers begin each line with a byte order mark."""
LABEL = rb"[A-Za-z]\w*(?: [A-Za-z]\w*){0,3}(?: ?\([^()]{1,9}\))? ?[:=] *"
"""What a microcontroller prints before each value."""
MONTHS = tuple(b"jan feb mar apr may jun jul aug sep oct nov dec".split())

_MISSING = re.compile(
    rb"[-+]?(nan|inf|infinity|0\.#(inf|ind|qnan)0*)|#?n/?a|n\.a\.|null|none|nat|<na>|-+|\?|\."
    rb"|#(div/0|value|num|ref|null)!",
    re.IGNORECASE,
)
_MONTH = rb"(?:%b)[a-z]*\.?" % b"|".join(MONTHS)
_DAY = rb"00?(?:st|nd|rd|th|\.)?"
_DATE = (
    rb"0{1,4}(?P<mark>[-/.])0{1,2}(?P=mark)0{1,4}|0000-00|(?P<packed>0{8})(?=[-T_ ]00)"
    rb"|(?:%b|0000)[-/ ]?%b[-/ ,]*(?:0000|00(?![0:]))"
    rb"|%b[-/ ]+%b[-/ ,]+0000|%b[- ]0000|%b +%b(?= +0+:)"
    % (_DAY, _MONTH, _MONTH, _DAY, _MONTH, _MONTH, _DAY)
)
_CLOCK = (
    rb"(?P<hour>(?(packed)00|0+))(?P<colon>(?(packed)[-.:]?|(?(date)[-.:]|:)))(?P<minute>00?)"
    rb"(?:(?P=colon)(?P<second>00?))?(?:[.,:](?P<fraction>0+))? ?(?P<half>[ap]\.?m\.?)?"
)
_ZONE = (
    rb"(?P<zone>(?-i:Z|UTC|MES?Z|[A-Z]{1,4}T))?"
    rb"(?:(?P<offset_sign>[-+])(?P<offset_hours>00?):?(?P<offset_minutes>00)?)?"
)
TIME = (
    rb"(?i)\[?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rb"(?:(?P<date>%b)|(?P<days>0+) days?,? +(?=0))?"
    rb"(?:(?(date)(?:[-T_,: ]+| at ))(?P<clock>%b))?(?<=[0m. ]) ?%b(?(date)(?: (?P<year>0000))?)\]?"
    % (_DATE, _CLOCK, _ZONE)
)
"""The shape of a date, a time of day, both, or a duration."""
LARGEST_POWER = 308


class Kind:
    """What a cell holds. Plain integers, since NumPy compares an enum's members far more slowly."""

    EMPTY: Final = 0
    MISSING: Final = 1
    TEXT: Final = 2
    TIME: Final = 3
    NUMBER: Final = 4


@dataclass(frozen=True, eq=False)
class Shape:
    """The number, if any, lies at `span` within `text`. `exponent` is its letter, or empty.

    A `grouped` number has marks between its thousands. `weights`, shaped (2, bytes), holds what
    each byte is worth in the mantissa and in the exponent.
    """

    kind: int
    text: bytes = b""
    span: tuple[int, int] = (0, 0)
    sign: bytes = b""
    decimals: int = 0
    exponent: bytes = b""
    exponent_digits: int = 0
    grouped: bool = False
    unit: bytes = b""
    weights: Floats | None = None

    def is_foreign_to(self, tag: bytes, unit: bytes) -> bool:
        """Whether it is a number of another quantity than a column with this tag and unit holds."""
        own_tag = self.text[: self.span[0]].strip(PADDING)
        has_other_tag = tag and own_tag not in (tag.translate(TO_SHAPE), b"")
        return bool(has_other_tag or self.unit not in (unit, b""))

    def values(self, digits: Floats) -> Floats:
        """The numbers in cells of this shape, given their bytes less 48, one cell to a row."""
        assert self.weights is not None
        mantissa = digits @ self.weights[0]
        if not self.exponent:
            return np.asarray(mantissa / 10.0**self.decimals)
        power = (digits @ self.weights[1] - self.decimals).clip(-LARGEST_POWER, LARGEST_POWER)
        scale = 10.0 ** np.abs(power)  # dividing by an exact power keeps short decimals exact
        with np.errstate(over="ignore"):
            return np.asarray(np.where(power < 0, mantissa / scale, mantissa * scale))


EMPTY, MISSING, TEXT = Shape(Kind.EMPTY), Shape(Kind.MISSING), Shape(Kind.TEXT)


@cache
def _number(decimal: bytes, labelled: bool) -> re.Pattern[bytes]:
    """The shape of a number, with any padding, quotes, label and unit around it."""
    group = rb"(?:[%b' ]|\xc2?\xa0|\xe2\x80\xaf)" % (b"." if decimal == b"," else b",")
    return re.compile(
        rb"(?:\xef\xbb\xbf)?[ \t\0\"']*(?:%b)?"
        rb"(?P<number>(?P<sign>[-+]|\xe2\x88\x92|(?P<bracket>\())?(?=\%b?0)"
        rb"(?P<whole>(?P<grouped>0{1,3}(?:%b000)+)|0*)(?:\%b(?P<fraction>0*))?"
        rb"(?:(?P<letter>[eEdD])(?P<power>[-+]?0{1,4}))?"
        rb"(?(bracket)\)|(?(sign)|(?P<trailing>-)?)))"  # the negatives of bookkeepers
        rb" ?(?P<unit>[%%A-Za-z\x80-\xff][A-Za-z/\x80-\xff]{0,4})?[ \t\r\0\"';]*"
        % (LABEL if labelled else b"", decimal, group, decimal)
    )


def parse_shape(text: bytes, decimal: bytes, labelled: bool) -> Shape:
    """Read a cell whose digits are all 0."""
    core = text.strip(PADDING)
    if not core:
        return MISSING if b'""' in text else EMPTY
    if _MISSING.fullmatch(core):
        return MISSING
    if not (number := _number(decimal, labelled).fullmatch(text)):
        # The first test spares most runs the time that it takes to compile the pattern.
        may_be_time = b":" in core or (b"0" in core and (b"," not in core or b" " in core))
        return Shape(Kind.TIME, text) if may_be_time and re.fullmatch(TIME, core) else TEXT

    sign, power = number["sign"] or number["trailing"] or b"", number["power"] or b""
    mantissa_end = number.start("letter") if power else number.end("number")
    weights = np.zeros((2, len(text)))
    weights[0] = place_values(text, number.start("whole"), mantissa_end)
    weights[0] *= 1 if sign in (b"", b"+") else -1
    if power:
        weights[1] = place_values(text, *number.span("power")) * (-1 if b"-" in power else 1)
    return Shape(
        Kind.NUMBER,
        text,
        span=number.span("number"),
        sign=sign,
        decimals=len(number["fraction"] or b""),
        exponent=number["letter"] or b"",
        exponent_digits=power.count(b"0"),
        grouped=bool(number["grouped"]),
        unit=number["unit"] or b"",
        weights=weights,
    )


def place_values(text: bytes, start: int, stop: int) -> Floats:
    """What each byte is worth if the digits from `start` to `stop` are read as one integer."""
    digits = [at for at in range(start, stop) if text[at] == ord("0")]
    weights = np.zeros(len(text))
    weights[digits[::-1]] = 10.0 ** np.arange(len(digits))
    return weights
